//! Decides whether a range of nodes runs again, from what its passes have shown.

use std::collections::{HashMap, HashSet};

use super::suggestions::key_of;
use crate::model::{
    Attempt, FindingStatus, Job, PassOutcome, PassSignal, Repeat, RunLog, Stage, Until, count,
};

/// What the makers of one pass have raised.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct PassFindings {
    /// The findings that nobody had reported in those words, and those that have come back.
    pub new: u32,
    /// Those of them that have come back, or that are said to be another case of an earlier one.
    pub variants: u32,
}

/// Counts the findings of each pass so far, the first pass first.
pub fn findings_by_pass(log: &RunLog, repeat: &Repeat) -> Vec<PassFindings> {
    let mut passes =
        vec![PassFindings::default(); log.pass_at(Stage::PassEnd(repeat.last)) as usize];
    // A maker that reports a fix often gives only the id.
    let mut seen = HashMap::new();
    let mut fixed_ids = HashSet::new();
    for attempt in log.standing_attempts() {
        let is_in_range = attempt.round == log.round && repeat.contains(attempt.stage.number());
        for finding in attempt.reported_findings() {
            if finding.status == FindingStatus::Fixed {
                fixed_ids.extend(&finding.id);
            }
            if finding.status != FindingStatus::Open || finding.text.is_empty() {
                continue;
            }
            let earlier = seen.insert(key_of(&finding.text), finding.id.as_ref());
            let has_come_back = earlier.flatten().is_some_and(|id| fixed_ids.remove(id));
            if let Some(pass) = passes.get_mut((attempt.pass as usize).saturating_sub(1))
                && is_in_range
                && (earlier.is_none() || has_come_back)
            {
                pass.new += 1;
                pass.variants += u32::from(has_come_back || finding.variant_of.is_some());
            }
        }
    }
    passes
}

/// Says what comes of the pass that this attempt ends. Any command of the `Until` has run.
pub fn outcome(log: &RunLog, attempt: &Attempt, repeat: &Repeat) -> PassOutcome {
    let is_last = attempt.pass >= repeat.at_most;
    let mut of_this_pass = log
        .attempts_in(repeat)
        .filter(|other| other.pass == attempt.pass);
    let says_done = |other: &Attempt| {
        other.has_finished() && other.answer().is_some_and(|answer| answer.is_done)
    };
    let Some(until) = &repeat.until else {
        // One item's maker speaks only of that item.
        return if of_this_pass.any(|other| other.item.is_none() && says_done(other)) {
            PassOutcome::Done
        } else if is_last {
            PassOutcome::Last
        } else {
            PassOutcome::Again("no maker has said that it is done".into())
        };
    };
    match why_unmet(log, attempt, repeat, until) {
        None => PassOutcome::Met,
        Some(why) if is_last => PassOutcome::Unmet(why),
        Some(why) => PassOutcome::Again(why),
    }
}

fn why_unmet(log: &RunLog, attempt: &Attempt, repeat: &Repeat, until: &Until) -> Option<String> {
    match until {
        Until::Passes(_) => match attempt.exits(Job::Until).next_back() {
            Some(exit) if exit.has_passed() => None,
            Some(exit) => Some(
                format!("{}\n{}", exit.headline(), exit.output)
                    .trim_end()
                    .into(),
            ),
            None => Some("its command did not run".into()),
        },
        Until::NoNewFinding(wanted) => {
            let passes = findings_by_pass(log, repeat);
            let quiet = passes.iter().rev().take_while(|pass| pass.new == 0).count();
            (quiet < *wanted as usize).then(|| match passes.last() {
                Some(last) if quiet == 0 => format!(
                    "the pass raised {}",
                    count(last.new as usize, "new finding")
                ),
                _ => format!("only {quiet} of the {wanted} passes in a row have found nothing new"),
            })
        }
        Until::Kept => {
            let is_kept =
                |other: &Attempt| other.landing().is_some() && other.has_called(Job::Measure);
            (!log.attempts_in(repeat).any(is_kept)).then(|| "no change has been kept".into())
        }
    }
}

/// Says why the run must halt after the latest pass, if one of the range's signals fires.
pub fn signal(log: &RunLog, repeat: &Repeat) -> Option<String> {
    let passes = findings_by_pass(log, repeat);
    repeat
        .halts
        .iter()
        .find_map(|signal| describe_if_fired(*signal, &passes))
}

fn describe_if_fired(signal: PassSignal, passes: &[PassFindings]) -> Option<String> {
    match signal {
        PassSignal::NoDecline(window) => {
            let recent = &passes[passes.len().checked_sub(window as usize)?..];
            let hits: Vec<_> = (0..recent.len()).filter(|&at| recent[at].new > 0).collect();
            // The trend falls only if the passes that found something lie early, on average.
            let is_falling =
                2 * hits.iter().sum::<usize>() < hits.len() * recent.len().saturating_sub(1);
            (!hits.is_empty() && !is_falling).then(|| {
                format!(
                    "{} of the last {window} passes found something, and the trend is not falling",
                    hits.len()
                )
            })
        }
        PassSignal::Variants(percent) => {
            let all: u32 = passes.iter().map(|pass| pass.new).sum();
            let variants: u32 = passes.iter().map(|pass| pass.variants).sum();
            // A share that the operator has let pass halts the run again only at the next variant.
            (passes.last()?.variants > 0 && variants * 100 >= all * percent).then(|| {
                format!("{variants} of {all} findings are variants of earlier ones, so the fixes may miss the cause")
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A digit is a pass with that many findings, and `v` is one with a single variant.
    fn fires(signal: PassSignal, passes: &str) -> bool {
        let passes: Vec<_> = passes
            .chars()
            .map(|pass| PassFindings {
                new: pass.to_digit(10).unwrap_or(1),
                variants: u32::from(pass == 'v'),
            })
            .collect();
        describe_if_fired(signal, &passes).is_some()
    }

    #[test]
    fn a_flat_or_rising_trend_halts_and_a_falling_one_does_not() {
        for passes in ["11111", "00011", "00100", "000001"] {
            assert!(fires(PassSignal::NoDecline(5), passes), "{passes}");
        }
        for passes in ["1111", "11110", "11000", "00000", "100000"] {
            assert!(!fires(PassSignal::NoDecline(5), passes), "{passes}");
        }
    }

    #[test]
    fn variants_halt_at_their_share() {
        assert!(fires(PassSignal::Variants(30), "2v"));
        assert!(!fires(PassSignal::Variants(30), "3v"));
        assert!(!fires(PassSignal::Variants(30), "2v0"));
    }
}
