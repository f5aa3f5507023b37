//! Changes of approach: how a node that keeps failing is told to work differently, short of a halt.

use crate::model::{
    Attempt, AttemptState, DropCause, FindingTag, RunLog, Severity, Stage, TrackedFinding,
    is_test_file,
};

/// How often the maker may try against the check alone before that counts as a failed attempt.
pub const MAX_QUICK_TRIES: usize = 3;

/// After this many fixes have failed, the maker must first try its idea in isolation.
const FAILED_FIXES_BEFORE_PROBE: usize = 2;

/// From this attempt on, a maker that closes findings slowly is told to take one at a time.
const FIRST_FOCUSED_ATTEMPT: u32 = 3;

/// An attempt that closes this many findings is fast enough.
const GOOD_PACE: usize = 3;

/// After this many failed fixes of one finding, the maker is given the reviewer's diagnosis.
const FAILED_FIXES_BEFORE_DIAGNOSIS: u32 = 3;

pub enum Approach<'a> {
    /// Run a small experiment before changing anything.
    ProbeFirst,
    /// Work on this finding alone, and compare several ways to fix it.
    Focus(&'a TrackedFinding),
    /// All that is left lies in one test file, so try against the check without a review.
    QuickTries { file: &'a str, try_number: usize },
    /// Start from the reviewer's account of this finding's cause.
    FollowDiagnosis(&'a TrackedFinding),
    /// This finding is a limit of the machine, so propose another way to verify the work.
    ReportLimit(&'a TrackedFinding),
}

/// Lists the changes of approach that the attempt's maker is asked for.
pub fn changes<'a>(
    log: &RunLog,
    attempt: &Attempt,
    findings: &'a [TrackedFinding],
) -> Vec<Approach<'a>> {
    let mut changes = Vec::new();
    if needs_probe(log, attempt.stage) {
        changes.push(Approach::ProbeFirst);
    }
    if let Some(finding) = finding_to_focus_on(log, attempt, findings) {
        changes.push(Approach::Focus(finding));
    }
    if let Some(file) = only_test_file_left(log, attempt, findings) {
        changes.push(Approach::QuickTries {
            file,
            try_number: quick_try_number(log, attempt),
        });
    }
    let active = findings.iter().filter(|finding| finding.is_active());
    let stubborn = active
        .clone()
        .filter(|finding| finding.failed_fixes >= FAILED_FIXES_BEFORE_DIAGNOSIS);
    changes.extend(stubborn.map(Approach::FollowDiagnosis));
    let limits = active.filter(|finding| finding.tag == FindingTag::EnvLimit);
    changes.extend(limits.map(Approach::ReportLimit));
    changes
}

/// Whether the maker must run a probe. A fix has failed when the maker stood by it, and a check or
/// a reviewer did not.
pub fn needs_probe(log: &RunLog, stage: Stage) -> bool {
    failed_attempts(log, stage)
        .filter(|attempt| attempt.was_tested())
        .count()
        >= FAILED_FIXES_BEFORE_PROBE
}

/// Whether a failed check sends the maker straight back, without an attempt being counted.
pub fn gets_quick_retry(log: &RunLog, attempt: &Attempt, findings: &[TrackedFinding]) -> bool {
    attempt.answer().is_some()
        && quick_try_number(log, attempt) < MAX_QUICK_TRIES
        && only_test_file_left(log, attempt, findings).is_some()
}

fn failed_attempts(log: &RunLog, stage: Stage) -> impl DoubleEndedIterator<Item = &Attempt> {
    log.attempts_at(stage)
        .filter(|attempt| attempt.failure().is_some())
}

/// The one test file that holds every open defect of a node that has a check and has failed before.
fn only_test_file_left<'a>(
    log: &RunLog,
    attempt: &Attempt,
    findings: &'a [TrackedFinding],
) -> Option<&'a str> {
    let has_check = !log.required_checks(attempt.stage).is_empty();
    let has_failed_before = failed_attempts(log, attempt.stage).next().is_some();
    if !has_check || !has_failed_before {
        return None;
    }
    let mut defects = findings
        .iter()
        .filter(|finding| finding.is_active() && finding.tag == FindingTag::Defect);
    let file = defects.next()?.file()?;
    let holds_all = defects.all(|defect| defect.file() == Some(file));
    (holds_all && is_test_file(file.as_ref())).then_some(file)
}

/// Which quick try the stage's latest attempt is, counting from 1.
fn quick_try_number(log: &RunLog, attempt: &Attempt) -> usize {
    let earlier = log.attempts_at(attempt.stage).rev().skip(1);
    1 + earlier
        .take_while(|earlier| earlier.state == AttemptState::Dropped(DropCause::TriesAgain))
        .count()
}

/// Where findings are closing slowly, this picks the gravest, and prefers the node's own.
fn finding_to_focus_on<'a>(
    log: &RunLog,
    attempt: &Attempt,
    findings: &'a [TrackedFinding],
) -> Option<&'a TrackedFinding> {
    let last_failed = failed_attempts(log, attempt.stage).next_back()?;
    let closed_by_last = findings
        .iter()
        .filter(|finding| finding.was_closed_by(last_failed.id))
        .count();
    if attempt.number < FIRST_FOCUSED_ATTEMPT || closed_by_last >= GOOD_PACE {
        return None;
    }
    findings
        .iter()
        .filter(|finding| finding.is_active() && finding.tag != FindingTag::Flaky)
        .min_by_key(|finding| {
            (
                finding.stage != attempt.stage,
                finding.severity.unwrap_or(Severity::Medium),
            )
        })
}
