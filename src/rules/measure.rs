//! Decides whether a change has improved a benchmark's number, or only met its noise.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{
    Attempt, Direction, Input, Job, Measure, Measurement, NodeDef, RunLog, Samples, Stage, one_line,
};
use crate::secrets;

/// How often the benchmark runs for the first baseline.
pub const BASELINE_RUNS: usize = 5;

/// A comparison runs the benchmark this often on each side.
const PAIRS: usize = 6;

/// A change that is no better after this many pairs is not measured further.
const EARLY_PAIRS: usize = 3;

/// Noise alone exceeds this value of Student's t once in 200 comparisons of six pairs.
const CRITICAL_T: f64 = 3.169;

/// The files that a benchmark runs on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Before,
    After,
}

#[derive(Default)]
pub struct Comparison {
    pub before: Samples,
    pub after: Samples,
    pub is_gain: bool,
}

/// Runs the benchmark on both sides in turn. Each pair has the other order than the last, so that a
/// machine which grows faster or slower favours neither.
pub fn compare<E>(
    better: Direction,
    mut run: impl FnMut(Side) -> Result<f64, E>,
) -> Result<Comparison, E> {
    let mut seen = Comparison::default();
    let gain = |seen: &Comparison| match better {
        Direction::Lower => seen.before.mean() - seen.after.mean(),
        Direction::Higher => seen.after.mean() - seen.before.mean(),
    };
    for pair in 0..PAIRS {
        if pair == EARLY_PAIRS && gain(&seen) <= 0.0 {
            return Ok(seen);
        }
        let mut sides = [
            (Side::After, &mut seen.after),
            (Side::Before, &mut seen.before),
        ];
        sides.rotate_left(pair % 2);
        for (side, samples) in sides {
            samples.0.push(run(side)?);
        }
    }
    let standard_error = seen.before.noise().hypot(seen.after.noise()) / (PAIRS as f64).sqrt();
    seen.is_gain = gain(&seen) > CRITICAL_T * standard_error;
    Ok(seen)
}

/// Finds the last number in what a benchmark has printed. Digits within a word, as in `p99`, are none.
pub fn last_number(output: &str) -> Option<f64> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let whole = r"[0-9]{1,3}(?:[,_][0-9]{3})+\b|[0-9]+";
        let number = format!(r"[-−]?(?:(?:{whole})(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?");
        Regex::new(&format!(r"(?:^|[^0-9A-Za-z_.])({number})")).expect("the pattern is sound")
    });
    let text = NUMBER.captures_iter(output).last()?.get(1)?.as_str();
    let number: f64 = text
        .replace([',', '_'], "")
        .replace('−', "-")
        .parse()
        .ok()?;
    number.is_finite().then_some(number)
}

/// This round's attempts at a node and its items, of every pass, oldest first.
fn attempts_of(log: &RunLog, node: u32) -> impl DoubleEndedIterator<Item = &Attempt> {
    log.standing_attempts()
        .filter(move |attempt| attempt.round == log.round && attempt.stage.node() == Some(node))
}

/// What a node's benchmark gave before the node's first change of this round.
pub fn baseline(log: &RunLog, node: u32) -> Option<&Measurement> {
    attempts_of(log, node).find_map(|attempt| attempt.measurements(Job::Baseline).next())
}

/// Whether the last thing done at this stage was to try for a baseline, in vain.
pub fn has_failed_baseline(log: &RunLog, stage: Stage) -> bool {
    log.attempts_at(stage).next_back().is_some_and(|attempt| {
        attempt.calls.last().map(|call| call.job) == Some(Job::Baseline)
            && attempt.measurements(Job::Baseline).next().is_none()
    })
}

/// One change that was measured.
pub struct Trial<'a> {
    pub attempt: &'a Attempt,
    pub measurement: &'a Measurement,
    pub is_kept: bool,
}

/// The changes of a node that have been measured in this round, oldest first.
pub fn trials(log: &RunLog, node: u32) -> Vec<Trial<'_>> {
    let mut trials = Vec::new();
    for attempt in attempts_of(log, node) {
        if let Some(measurement) = attempt.measurements(Job::Measure).next_back() {
            trials.push(Trial {
                attempt,
                measurement,
                is_kept: attempt.landing().is_some(),
            });
        }
    }
    trials
}

/// Each trial's samples before and after its change, as they would be on the machine of the baseline.
/// A machine's speed drifts between trials, and that must not look like a gain or a loss.
pub fn without_drift(baseline: &Samples, trials: &[(&Measurement, bool)]) -> Vec<[Samples; 2]> {
    let mut level = baseline.mean();
    let mut scaled = Vec::new();
    for (measurement, is_kept) in trials {
        let ratio = level / measurement.before.mean();
        let ratio = if ratio.is_normal() && ratio > 0.0 {
            ratio
        } else {
            1.0
        };
        let sides = [&measurement.before, &measurement.after]
            .map(|samples| Samples(samples.0.iter().map(|value| value * ratio).collect()));
        if *is_kept {
            level = sides[1].mean();
        }
        scaled.push(sides);
    }
    scaled
}

/// A benchmark's command with its inputs' values in the place of their variables. It is only for show.
pub fn shown_command(log: &RunLog, benchmark: &Measure) -> String {
    let mut command = benchmark.command.clone();
    // In this order, a name comes before any that is only its start.
    for (name, value) in log.spec.inputs.iter().rev() {
        let variable = Input::variable(name);
        for usage in [format!("${{{variable}}}"), format!("${variable}")] {
            command = command.replace(&usage, &one_line(&secrets::mask(value)));
        }
    }
    command
}

pub fn measured_nodes(log: &RunLog) -> impl Iterator<Item = &NodeDef> {
    log.definition()
        .nodes
        .iter()
        .filter(|node| node.measure.is_some())
}

/// The comparison of a node's first baseline with the commit at which the exit criteria are tried.
pub fn overall<'a>(
    log: &'a RunLog,
    node: u32,
    exit_attempt: &'a Attempt,
) -> Option<&'a Measurement> {
    let mut at_exit = exit_attempt.measurements(Job::Measure);
    if let Some(measurement) = at_exit.find(|measurement| measurement.node == node) {
        return Some(measurement);
    }
    // Where one change is all that the branch has, its own comparison is that very one.
    let start = &baseline(log, node)?.base;
    let trial = trials(log, node).into_iter().find(|trial| {
        let landed_at = trial.attempt.landing().map(|landing| &landing.commit);
        trial.is_kept && landed_at == exit_attempt.start_commit.as_ref()
    })?;
    (trial.measurement.base == *start).then_some(trial.measurement)
}

/// The next node whose kept changes must be measured together, on the finished work.
pub fn next_to_confirm<'a>(log: &'a RunLog, exit_attempt: &Attempt) -> Option<&'a NodeDef> {
    if exit_attempt.exits(Job::Measure).next().is_some() {
        // A benchmark has failed there.
        return None;
    }
    measured_nodes(log).find(|node| {
        trials(log, node.number).iter().any(|trial| trial.is_kept)
            && overall(log, node.number, exit_attempt).is_none()
    })
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use fastrand::Rng;

    use super::*;

    const TRIALS: u64 = 200;

    /// Each kind of noise has a standard deviation of 1.
    type Noise = fn(&mut Rng) -> f64;

    fn bell(random: &mut Rng) -> f64 {
        (0..12).map(|_| random.f64()).sum::<f64>() - 6.0
    }

    fn flat(random: &mut Rng) -> f64 {
        (random.f64() - 0.5) * 12f64.sqrt()
    }

    /// Most runs are quick, and a few are much slower, as on a busy machine.
    fn long_tailed(random: &mut Rng) -> f64 {
        -(1.0 - random.f64()).ln()
    }

    fn kept(noise: Noise, gain: f64, drift: f64) -> usize {
        let is_kept = |seed: &u64| {
            let mut random = Rng::with_seed(*seed);
            let mut level = 100.0;
            let run = |side| {
                level += drift;
                let effect = if side == Side::After { gain } else { 0.0 };
                Ok::<_, Infallible>(level - effect + noise(&mut random))
            };
            compare(Direction::Lower, run).unwrap().is_gain
        };
        (0..TRIALS).filter(is_kept).count()
    }

    #[test]
    fn noise_is_hardly_ever_kept_and_four_times_the_noise_nearly_always() {
        for noise in [bell, flat, long_tailed] {
            for drift in [0.0, -0.1, 0.1] {
                let (idle, real) = (kept(noise, 0.0, drift), kept(noise, 4.0, drift));
                println!("drift {drift}: kept {idle} idle and {real} real changes of {TRIALS}");
                assert!(idle <= 4 && real >= 180);
                assert_eq!(kept(noise, -4.0, drift), 0);
            }
        }
    }

    #[test]
    fn a_machine_that_speeds_up_shows_as_no_gain() {
        let measured = |before, after| Measurement {
            node: 1,
            base: crate::model::ObjectId::from_hex(0),
            before: Samples(vec![before]),
            after: Samples(vec![after]),
            is_gain: after < before,
        };
        let trials = [
            (&measured(50.0, 25.0), true),
            (&measured(100.0, 200.0), false),
            (&measured(12.5, 12.5), false),
            (&measured(0.0, -1.0), false),
        ];
        let scaled = without_drift(&Samples(vec![100.0]), &trials);
        let values: Vec<_> = scaled.iter().map(|[_, after]| after.mean()).collect();
        assert_eq!(values, [50.0, 100.0, 50.0, -1.0]);
    }

    #[test]
    fn without_noise_any_gain_counts_and_nothing_else() {
        let is_gain = |better, after| {
            let run = |side| Ok::<_, Infallible>(if side == Side::After { after } else { 0.3 });
            compare(better, run).unwrap().is_gain
        };
        assert!(is_gain(Direction::Lower, 0.29) && is_gain(Direction::Higher, 0.31));
        assert!(!is_gain(Direction::Lower, 0.3) && !is_gain(Direction::Higher, 0.3));
        assert!(!is_gain(Direction::Lower, 0.31));
    }

    #[test]
    fn the_last_number_is_read_as_people_print_it() {
        for (output, number) in [
            ("12\n", Some(12.0)),
            ("ran 3 times\nmean: 1.25ms\n", Some(1.25)),
            ("1,234,567 ns/iter", Some(1_234_567.0)),
            ("3,14", Some(14.0)),
            ("score=-2.5e-3.", Some(-0.0025)),
            ("run-7", Some(7.0)),
            ("took .5 s at p99", Some(0.5)),
            ("92.4%", Some(92.4)),
            ("1e999", None),
            ("no number in sha256", None),
        ] {
            assert_eq!(last_number(output), number, "{output}");
        }
    }
}
