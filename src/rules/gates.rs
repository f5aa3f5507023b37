//! Decides when a gate is raised, and when a decision has closed it.

use std::sync::Arc;

use chrono::TimeDelta;

use super::ownership::BranchStanding;
use super::{contract, runs};
use crate::model::{
    Act, ApprovalClass, ApprovalNeed, BranchReview, Decision, Ending, EndingKind, Evidence,
    Finding, Flag, FlagKind, Gate, GateSubject, LiveGate, Merge, ObjectId, Outcome, Predecessor,
    Question, RepoIndex, Run, RunState, Time, count, first_line, one_line, truncate,
};

/// A run without a verdict that has been quiet this long no longer holds back its branch's gate.
const ABANDONED_AFTER: TimeDelta = TimeDelta::hours(24);

/// A merge gate's id ends with this much of the branch's tip.
const TIP_CHARS_IN_ID: usize = 10;

/// The id of a stopped run's gate ends with this much of its verdict's fingerprint.
const FINGERPRINT_CHARS_IN_ID: usize = 7;

/// A tool gate's one-line reason quotes this much of the command. Its brief shows all of it.
const MAX_COMMAND_BYTES: usize = 400;

/// A branch that holds unmerged work, and so may get a merge gate.
pub struct MergeCandidate<'a> {
    pub merge: Merge,
    /// When its tip was committed.
    pub committed_at: Time,
    pub standing: &'a BranchStanding,
    /// The runs that made its work.
    pub runs: Vec<Arc<Run>>,
}

/// Chooses which copy of a run its branch's gate shows: the committed one, or the one that has been
/// edited since. An edit can bring the first verdict or a worse one, but it cannot improve on what
/// would be merged.
pub fn copy_to_show(committed: Option<Arc<Run>>, edited: Option<Arc<Run>>) -> Option<Arc<Run>> {
    if let Some(committed_run) = &committed
        && let Some(edited_run) = &edited
        && committed_run.verdict.is_some()
        && edited_run.outcome() > committed_run.outcome()
        && edited_run.state != RunState::Running
    {
        return committed;
    }
    edited.or(committed)
}

/// Returns the branch's merge gate, once its runs have ended. `evidence::add` completes it.
pub fn merge(candidate: MergeCandidate, decisions: &[Arc<Decision>], now: Time) -> Option<Gate> {
    let MergeCandidate {
        merge,
        committed_at,
        standing,
        mut runs,
    } = candidate;
    if !have_ended(&runs, &merge, now) {
        return None;
    }
    sort_worst_first(&mut runs);

    let rejected: Vec<_> = merge
        .commits
        .iter()
        .filter(|commit| was_rejected(&commit.id, decisions))
        .map(|commit| commit.id.clone())
        .collect();
    let raised_at = runs
        .iter()
        .map(|run| run.changed_at)
        .fold(committed_at, Time::max);
    Some(Gate {
        repo: runs.first()?.repo,
        id: format!(
            "merge/{}@{}",
            merge.branch,
            &merge.tip.as_str()[..TIP_CHARS_IN_ID]
        ),
        reason: merge_reason(&merge, &runs, MergeProgress::default()),
        flags: merge_flags(&merge, standing, &runs, rejected.len()),
        evidence: Evidence {
            audit: standing.audit.clone(),
            ..Evidence::default()
        },
        review: BranchReview::default(),
        proposal: None,
        rejected,
        raised_at,
        subject: GateSubject::Merge(merge),
        runs,
    })
}

/// Whether no run is still at work on the branch.
fn have_ended(runs: &[Arc<Run>], merge: &Merge, now: Time) -> bool {
    // A driven run's log settles this for its own branch, whatever run folders its agents made there.
    for log in runs.iter().filter_map(|run| run.run_log()) {
        if *log.spec.branch != *merge.branch {
            continue;
        }
        let Some(closing) = &log.closing else {
            return false;
        };
        if closing.ending.is_at_gate() || (log.is_awaited() && log.lands_on_parent()) {
            return false;
        }
        if closing.tip == merge.tip {
            return true;
        }
    }

    let ended_runs = runs.iter().filter(|run| run.outcome().is_some());
    let Some(last_end) = ended_runs.map(|run| run.changed_at).max() else {
        return false;
    };
    runs.iter().all(|run| {
        let is_abandoned = run.changed_at <= last_end || now - run.changed_at > ABANDONED_AFTER;
        run.state != RunState::Running && (run.outcome().is_some() || is_abandoned)
    })
}

/// Puts runs with an open critical finding first, then those with a worse outcome, then flagged ones.
fn sort_worst_first(runs: &mut [Arc<Run>]) {
    runs.sort_by_cached_key(|run| {
        let has_critical = run.open_findings().any(Finding::is_open_critical);
        let outcome = run.outcome().unwrap_or(Outcome::Unclear);
        (
            !has_critical,
            outcome,
            run.flags.is_empty(),
            run.id().clone(),
        )
    });
}

fn was_rejected(commit: &ObjectId, decisions: &[Arc<Decision>]) -> bool {
    decisions.iter().any(|decision| match &decision.act {
        Act::Reject { commits } => !decision.undone && commits.contains(commit),
        _ => false,
    })
}

/// How far a branch's tip has come toward being merged.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct MergeProgress {
    /// At least one check ran on it, and all that ran have passed.
    pub has_passed_checks: bool,
    /// A pull request holds it.
    pub is_in_review: bool,
}

/// Writes a merge gate's reason, such as
/// `in review · says PASS · check passed · 3 commits → main`.
pub(super) fn merge_reason(merge: &Merge, runs: &[Arc<Run>], progress: MergeProgress) -> String {
    let mut parts = Vec::new();
    if progress.is_in_review {
        parts.push("in review".to_owned());
    }
    match runs {
        // "passed · check passed" would say one thing twice, in a row that is short of room.
        [run] if progress.has_passed_checks && run.ending() == Some(&Ending::Passed(vec![])) => {}
        [run] => parts.push(short_verdict(run)),
        _ => parts.push(tally_outcomes(runs)),
    }
    if progress.has_passed_checks {
        parts.push("check passed".into());
    }
    let commits = count(merge.commits.len(), "commit");
    parts.push(format!("{commits} → {}", merge.base));
    parts.join(" · ")
}

/// Gives a run's verdict without its remarks. A watched run only "says" it, since it is a claim.
fn short_verdict(run: &Run) -> String {
    if let Some(ending) = run.ending() {
        return EndingKind::of(ending).words().into();
    }
    let Some(verdict) = &run.verdict else {
        return "gives no verdict".into();
    };
    let label = verdict
        .words
        .split(['(', '—', ';'])
        .next()
        .unwrap_or_default();
    format!("says {}", label.trim())
}

/// Counts the runs by outcome, as in `1 fail, 2 pass`.
fn tally_outcomes(runs: &[Arc<Run>]) -> String {
    let mut outcomes: Vec<_> = runs.iter().map(|run| run.outcome()).collect();
    outcomes.sort();

    let mut counts = Vec::new();
    for group in outcomes.chunk_by(PartialEq::eq) {
        let word = group[0].map_or("unfinished", |outcome| outcome.into_str());
        counts.push(format!("{} {word}", group.len()));
    }
    counts.join(", ")
}

/// Collects the flags of a gate's runs. Where there are several runs, each flag names its own.
fn run_flags(runs: &[Arc<Run>]) -> Vec<Flag> {
    let mut flags = Vec::new();
    for run in runs {
        let mut add = |kind, text: &str| {
            let text = if runs.len() > 1 {
                format!("{}: {text}", run.id())
            } else {
                text.into()
            };
            flags.push(Flag { kind, text });
        };
        // A run flags an open critical finding only if it claims a pass, but a gate always does.
        if let Some(text) = runs::describe_open_critical(run) {
            add(FlagKind::OpenCritical, &text);
        }
        for flag in &run.flags {
            if flag.kind != FlagKind::OpenCritical {
                add(flag.kind, &flag.text);
            }
        }
    }
    flags
}

fn merge_flags(
    merge: &Merge,
    standing: &BranchStanding,
    runs: &[Arc<Run>],
    rejected_commits: usize,
) -> Vec<Flag> {
    let mut flags = run_flags(runs);
    if rejected_commits > 0 {
        flags.push(Flag {
            kind: FlagKind::RejectedCommits,
            text: format!(
                "brings in {} that you rejected",
                count(rejected_commits, "commit")
            ),
        });
    }
    flags.extend(standing.hazards.iter().cloned());
    if standing.is_behind {
        flags.push(Flag {
            kind: FlagKind::Behind,
            text: format!("{} has moved on since this work left it", merge.base),
        });
    }
    if standing.has_conflicts {
        flags.push(Flag {
            kind: FlagKind::Conflict,
            text: format!("it conflicts with {}", merge.base),
        });
    }
    if standing.changes_hooks {
        flags.push(Flag {
            kind: FlagKind::ChangesHooks,
            text: format!("changes git hooks; the merge runs those of {}", merge.base),
        });
    }
    let is_read_only = |run: &Arc<Run>| {
        run.run_log()
            .is_some_and(|log| log.definition().is_read_only)
    };
    if runs.iter().all(is_read_only) {
        flags.push(Flag {
            kind: FlagKind::ReadOnlyChanged,
            text: "its loop is read-only, and yet it changes files".into(),
        });
    }
    flags
}

/// Says what must be merged before work that builds on it.
pub fn stacked_flag(predecessor: &Predecessor) -> Flag {
    Flag {
        kind: FlagKind::Stacked,
        text: format!(
            "builds on “{}” ({}), which must be merged first",
            predecessor.title,
            predecessor.run.handle()
        ),
    }
}

/// Returns the halt, step or budget gate of a run that has stopped before its end. A watched run
/// gets none if it already waits at a merge gate.
pub fn stop(run: &Arc<Run>, has_merge_gate: bool) -> Option<Gate> {
    let verdict = run.verdict.as_ref()?;
    if verdict.outcome != Outcome::Halted || run.has_reached_base {
        return None;
    }

    // One cap covers a family, so the run at its top has the one budget gate.
    if matches!(run.ending(), Some(Ending::Capped(_)))
        && run.run_log().is_some_and(|log| log.is_awaited())
    {
        return None;
    }

    let (subject, reason) = if let Some(ending) = run.ending() {
        (subject_of_ending(ending)?, stop_reason(ending))
    } else {
        let has_gone_on = run.state == RunState::Running || run.resumed_at.is_some();
        if has_merge_gate || has_gone_on || run.was_cancelled() {
            return None;
        }
        (GateSubject::Halt, verdict.words.clone())
    };

    let runs = vec![run.clone()];
    let mut gate = Gate {
        repo: run.repo,
        id: String::new(),
        reason: first_and_last_line(reason),
        subject,
        flags: run_flags(&runs),
        evidence: Evidence::default(),
        review: BranchReview::default(),
        proposal: None,
        rejected: vec![],
        raised_at: run.changed_at,
        runs,
    };
    let version = &verdict.fingerprint.to_string()[..FINGERPRINT_CHARS_IN_ID];
    gate.id = format!("{}/{}@{version}", gate.kind(), run.id());
    Some(gate)
}

fn stop_reason(ending: &Ending) -> String {
    match ending {
        Ending::Asks(step) if !step.is_question => format!(
            "{} {}: {}",
            step.stage,
            waits_for(&step.need),
            step.need.why
        ),
        _ => ending.reason(),
    }
}

/// Says what a step waits for. Only a class that is graver than the usual one is named.
pub fn waits_for(need: &ApprovalNeed) -> String {
    match need.class {
        ApprovalClass::Operator => "waits for your approval".into(),
        graver => format!("waits for your {graver} approval"),
    }
}

fn subject_of_ending(ending: &Ending) -> Option<GateSubject> {
    match ending {
        Ending::Asks(step) => Some(GateSubject::Step(step.clone())),
        Ending::Capped(reached) => Some(GateSubject::Budget(*reached)),
        Ending::Halted { .. } => Some(GateSubject::Halt),
        Ending::Passed(_)
        | Ending::Failed(_)
        | Ending::Waits(_)
        | Ending::Stopped
        | Ending::RolledBack => None,
    }
}

/// Shortens a reason that is followed by a command's output. The output's last line most often
/// gives the cause.
fn first_and_last_line(reason: String) -> String {
    let output = reason.lines().skip(1).map(str::trim);
    match output.filter(|line| !line.is_empty()).last() {
        Some(last_line) => format!("{}: {last_line}", first_line(&reason)),
        None => reason,
    }
}

/// Returns the gate at which a live process waits. `runs` are all of the repository's runs.
pub fn live<'a>(
    repo: RepoIndex,
    live_gate: &Arc<LiveGate>,
    runs: impl Iterator<Item = &'a Arc<Run>>,
) -> Gate {
    let asking_run = runs
        .filter(|run| may_be_asking(run, live_gate))
        .max_by_key(|run| run.changed_at);
    Gate {
        repo,
        id: live_gate.gate_id(),
        subject: GateSubject::Ask(live_gate.clone()),
        runs: asking_run.map(|run| vec![run.clone()]).unwrap_or_default(),
        reason: live_reason(live_gate),
        flags: vec![],
        evidence: Evidence::default(),
        review: BranchReview::default(),
        proposal: None,
        rejected: vec![],
        raised_at: live_gate.at,
    }
}

/// Says in one line what a live gate asks.
pub fn live_reason(live_gate: &LiveGate) -> String {
    match &live_gate.question {
        Question::Tool { need, command, .. } => {
            format!(
                "{} · {}",
                truncate(&one_line(command), MAX_COMMAND_BYTES),
                need.why
            )
        }
        Question::Step(need) => format!("needs {} approval: {}", need.class, one_line(&need.why)),
        Question::Budget(reached) => reached.to_string(),
    }
}

/// Whether the question may come from this run. A driven run names itself, but a watched session
/// knows only its branch.
fn may_be_asking(run: &Run, live_gate: &LiveGate) -> bool {
    match (&live_gate.run, &live_gate.branch) {
        (Some(id), _) => run.id() == id,
        (None, Some(branch)) => {
            run.driven.is_none() && run.verdict.is_none() && run.branch() == Some(branch)
        }
        (None, None) => false,
    }
}

/// Whether the operator has rejected or dismissed the gate as it stands. New commits, or a new
/// halt, open it again.
pub fn is_decided(gate: &Gate, decisions: &[Arc<Decision>]) -> bool {
    match &gate.subject {
        GateSubject::Merge(merge) => decisions.iter().any(|decision| {
            closes_gate(decision)
                && decision.gate.as_ref() == Some(&gate.id)
                && decision.commit.as_ref() == Some(&merge.tip)
        }),
        GateSubject::Halt | GateSubject::Step(_) | GateSubject::Budget(_) => {
            gate.runs.iter().any(|run| closing_decision(run).is_some())
        }
        GateSubject::Ask(_) => false,
    }
}

/// Finds the decision that closed any gate of the run on its present verdict. So closing a merge
/// gate also closes the halts of its runs.
pub fn closing_decision(run: &Run) -> Option<&Decision> {
    let verdict = run.verdict.as_ref().map(|verdict| verdict.fingerprint);
    let mut decisions = run.decisions.iter().map(Arc::as_ref);
    decisions
        .rfind(|decision| closes_gate(decision) && runs::was_made_on(decision, run.id(), verdict))
}

fn closes_gate(decision: &Decision) -> bool {
    !decision.undone && matches!(decision.act, Act::Reject { .. } | Act::Dismiss)
}

/// Whether two readings of a gate show the operator the same commits and the same claims.
pub fn is_unchanged(shown: &Gate, current: &Gate) -> bool {
    shown.id == current.id
        && shown.subject == current.subject
        && shown.work().map(|work| &work.tip) == current.work().map(|work| &work.tip)
        && alarms(shown).eq(alarms(current))
        && shown.proposal == current.proposal
        && shown.review.comments == current.review.comments
        && contract::at_gate(shown) == contract::at_gate(current)
        && shown.runs.len() == current.runs.len()
        && shown
            .runs
            .iter()
            .zip(&current.runs)
            .all(|(a, b)| claim_the_same(a, b))
}

/// The other flags only say that evidence is missing, and a check may have supplied that since.
fn alarms(gate: &Gate) -> impl Iterator<Item = &Flag> {
    gate.flags.iter().filter(|flag| flag.kind.is_alarm())
}

fn claim_the_same(a: &Run, b: &Run) -> bool {
    a.id() == b.id() && a.verdict == b.verdict && a.score() == b.score()
}
