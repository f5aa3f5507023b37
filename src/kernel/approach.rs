//! Changes of approach: what a node's history asks of its next attempt, short of a halt.

use crate::model::{
    Attempt, AttemptState, DropCause, FindingTag, RunLog, Severity, Stage, Time, is_test_file,
};
use crate::record::findings::TrackedFinding;

/// How often the maker may try against the check alone, within one attempt.
pub const MAX_QUICK_TRIES: usize = 3;
/// An attempt that closes this many findings is doing well enough.
const GOOD_PACE: usize = 3;
const REFUTED_TOO_OFTEN: u32 = 3;

fn setbacks(drive: &RunLog, stage: Stage) -> impl DoubleEndedIterator<Item = &Attempt> {
    drive
        .attempts_at(stage)
        .filter(|own| own.failure().is_some())
}

/// A fix has failed when the maker stood by it and a check or a reviewer did not.
pub fn wants_probe(drive: &RunLog, stage: Stage) -> bool {
    let was_tested = |own: &&Attempt| !own.checks().is_empty() || own.reviews().next().is_some();
    setbacks(drive, stage).filter(was_tested).count() >= 2
}

/// The one test file in which all that is left to do lies.
fn sole_test_file<'f>(
    drive: &RunLog,
    own: &Attempt,
    findings: &'f [TrackedFinding],
) -> Option<&'f str> {
    (drive.checks(own.stage).next().is_some() && setbacks(drive, own.stage).next().is_some())
        .then_some(())?;
    let active = findings
        .iter()
        .filter(|known| known.is_active() && known.tag == FindingTag::Defect);
    let mut files = active.map(|known| known.location.as_deref()?.split(':').next());
    let first = files.next()??;
    (is_test_file(first.as_ref()) && files.all(|other| other == Some(first))).then_some(first)
}

/// From 1.
fn quick_try(drive: &RunLog, own: &Attempt) -> usize {
    let earlier = drive.attempts_at(own.stage).rev().skip(1);
    1 + earlier
        .take_while(|other| other.state == AttemptState::Dropped(DropCause::TriesAgain))
        .count()
}

/// Whether a check that has failed sends the maker straight back, with no attempt counted.
pub fn tries_again(drive: &RunLog, own: &Attempt, findings: &[TrackedFinding]) -> bool {
    own.answer().is_some()
        && quick_try(drive, own) < MAX_QUICK_TRIES
        && sole_test_file(drive, own, findings).is_some()
}

fn focus<'f>(
    drive: &RunLog,
    own: &Attempt,
    findings: &'f [TrackedFinding],
) -> Option<&'f TrackedFinding> {
    let last = setbacks(drive, own.stage)
        .next_back()
        .filter(|_| own.number >= 3)?;
    let is_by_last = |(_, by): (Time, usize)| std::ptr::eq(&*drive.attempts[by], last);
    let closed = findings
        .iter()
        .filter(|known| known.closed.is_some_and(is_by_last))
        .count();
    let active = findings
        .iter()
        .filter(|known| known.is_active() && known.tag != FindingTag::Flaky && closed < GOOD_PACE);
    active.min_by_key(|known| {
        (
            known.stage != own.stage,
            known.severity.unwrap_or(Severity::Medium),
        )
    })
}

/// A paragraph for each that applies.
pub fn paragraphs(drive: &RunLog, own: &Attempt, findings: &[TrackedFinding]) -> Vec<String> {
    let probe = wants_probe(drive, own.stage).then(|| {
        "Two fixes have failed. Before you change anything, run a minimal probe: a few lines that try, in isolation, \
         the one thing that your fix relies on. Report what you ran and what it printed under `probe`."
            .to_owned()
    });
    let focus = focus(drive, own, findings).map(|known| {
        format!(
            "Findings are closing slowly. Take only {} in this attempt. Compare three different approaches to it, say in \
             your summary why you chose one, and carry that one out.",
            known.id
        )
    });
    let quick = sole_test_file(drive, own, findings).map(|file| {
        format!(
            "All that is left lies in {file}, so you get up to {MAX_QUICK_TRIES} tries against the check alone before the \
             next review. This is try {}.",
            quick_try(drive, own)
        )
    });
    let active = || findings.iter().filter(|known| known.is_active());
    let diagnoses = active().filter(|known| known.refutations >= REFUTED_TOO_OFTEN).map(|known| {
        let diagnosis = known.advice.diagnosis.as_ref().unwrap_or(&known.text);
        format!(
            "Your fix of {} was refuted {} times. Debug with the reviewer's own diagnosis: reproduce what it describes \
             before you try again.\n> {diagnosis}",
            known.id, known.refutations
        )
    });
    let limits = active().filter(|known| known.tag == FindingTag::EnvLimit).map(|known| {
        format!(
            "{} is tagged ENV_LIMIT. Do not work around it. If it still holds, report it again with that tag, the limit in \
             writing, and another way to verify the work: `verify_instead`, and `verify_command` if a command can do it.",
            known.id
        )
    });
    probe
        .into_iter()
        .chain(focus)
        .chain(quick)
        .chain(diagnoses)
        .chain(limits)
        .collect()
}
