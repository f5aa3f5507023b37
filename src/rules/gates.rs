//! When a gate is raised, and when a decision has closed it.

use std::sync::Arc;

use chrono::TimeDelta;

use super::ownership::Standing;
use super::runs;
use crate::model::{
    Act, Decision, Ending, Evidence, Finding, Flag, FlagKind, Gate, GateSubject, LiveGate, Merge,
    ObjectId, Outcome, Question, RepoIndex, Run, RunState, Time, count, first_line, one_line,
    truncate,
};

/// A run without a verdict that has been quiet this long no longer holds back its branch's gate.
const ABANDONED_AFTER: TimeDelta = TimeDelta::hours(24);

/// A branch that holds work, with the runs that vouch for it.
pub struct Candidate<'a> {
    pub merge: Merge,
    pub committed_at: Time,
    pub standing: &'a Standing,
    pub runs: Vec<Arc<Run>>,
}

/// Of a run as its branch holds it and as edited since, the one for the branch's gate. An edit can
/// bring the first verdict or a worse one, but cannot improve on what would be merged.
pub fn copy_to_show(committed: Option<Arc<Run>>, edited: Option<Arc<Run>>) -> Option<Arc<Run>> {
    match (committed, edited) {
        (Some(committed), Some(edited)) => {
            let improves = committed.verdict.is_some() && edited.outcome() > committed.outcome();
            Some(if improves && edited.state != RunState::Running {
                committed
            } else {
                edited
            })
        }
        (committed, edited) => committed.or(edited),
    }
}

fn have_ended(runs: &[Arc<Run>], merge: &Merge, now: Time) -> bool {
    // A driven run says for itself whether its branch is done with, whatever folders its agents have made there.
    for drive in runs
        .iter()
        .filter_map(|run| run.drive())
        .filter(|drive| *drive.spec.branch == *merge.branch)
    {
        match drive
            .closing
            .as_ref()
            .filter(|closing| !closing.ending.is_at_gate())
        {
            Some(closing) if closing.tip == merge.tip => return true,
            Some(_) => {}
            None => return false,
        }
    }
    let Some(last_end) = runs
        .iter()
        .filter(|run| run.outcome().is_some())
        .map(|run| run.changed_at)
        .max()
    else {
        return false;
    };
    runs.iter().all(|run| match run.outcome() {
        _ if run.state == RunState::Running => false,
        Some(_) => true,
        None => run.changed_at <= last_end || now - run.changed_at > ABANDONED_AFTER,
    })
}

pub fn merge(candidate: Candidate, decisions: &[Arc<Decision>], now: Time) -> Option<Gate> {
    let Candidate {
        merge,
        committed_at,
        standing,
        mut runs,
    } = candidate;
    if !have_ended(&runs, &merge, now) {
        return None;
    }
    let is_critical = |run: &Run| run.open_findings().any(Finding::is_open_critical);
    runs.sort_by_cached_key(|run| {
        (
            !is_critical(run),
            run.outcome().unwrap_or(Outcome::Unclear),
            run.flags.is_empty(),
            run.id().clone(),
        )
    });
    let was_rejected = |commit: &ObjectId| {
        let mut standing = decisions.iter().filter(|decision| !decision.undone);
        standing.any(
            |decision| matches!(&decision.act, Act::Reject { commits } if commits.contains(commit)),
        )
    };
    let rejected: Vec<_> = merge
        .commits
        .iter()
        .map(|commit| commit.id.clone())
        .filter(was_rejected)
        .collect();
    Some(Gate {
        repo: runs.first()?.repo,
        id: format!("merge/{}@{}", merge.branch, &merge.tip.as_str()[..10]),
        reason: format!(
            "{} · {} → {}",
            outcomes(&runs),
            count(merge.commits.len(), "commit"),
            merge.base
        ),
        flags: merge_flags(&merge, standing, &runs, rejected.len()),
        evidence: Evidence {
            audit: standing.audit.clone(),
            ..Evidence::default()
        },
        proposal: None,
        rejected,
        raised_at: runs
            .iter()
            .map(|run| run.changed_at)
            .fold(committed_at, Time::max),
        subject: GateSubject::Merge(merge),
        runs,
    })
}

/// `says PASS` for one run, and `1 fail, 2 pass` for several.
fn outcomes(runs: &[Arc<Run>]) -> String {
    if let [run] = runs {
        let says = if run.driven.is_some() { "" } else { "says " };
        return run
            .verdict
            .as_ref()
            .map_or("gives no verdict".into(), |verdict| {
                format!(
                    "{says}{}",
                    verdict
                        .words
                        .split(['(', '—', ';'])
                        .next()
                        .unwrap_or_default()
                        .trim()
                )
            });
    }
    let mut outcomes: Vec<_> = runs.iter().map(|run| run.outcome()).collect();
    outcomes.sort();
    let tally = outcomes.chunk_by(|a, b| a == b).map(|same| {
        format!(
            "{} {}",
            same.len(),
            same[0].map_or("unfinished", |value| value.into_str())
        )
    });
    tally.collect::<Vec<_>>().join(", ")
}

fn run_flags(runs: &[Arc<Run>]) -> Vec<Flag> {
    let mut flags = Vec::new();
    for run in runs {
        // On a gate an open critical finding counts whatever the verdict.
        let critical = runs::open_critical(run).map(|text| Flag {
            kind: FlagKind::OpenCritical,
            text,
        });
        let own = run
            .flags
            .iter()
            .filter(|flag| flag.kind != FlagKind::OpenCritical)
            .cloned();
        let name = |flag: Flag| {
            if runs.len() > 1 {
                Flag {
                    text: format!("{}: {}", run.id(), flag.text),
                    ..flag
                }
            } else {
                flag
            }
        };
        flags.extend(critical.into_iter().chain(own).map(name));
    }
    flags
}

fn merge_flags(
    merge: &Merge,
    standing: &Standing,
    runs: &[Arc<Run>],
    rejected: usize,
) -> Vec<Flag> {
    let mut flags = run_flags(runs);
    let mut add = |kind, text| flags.push(Flag { kind, text });
    if rejected > 0 {
        add(
            FlagKind::RejectedCommits,
            format!("brings in {} that you rejected", count(rejected, "commit")),
        );
    }
    if standing.changes_hooks {
        add(
            FlagKind::ChangesHooks,
            format!("changes git hooks; the merge runs those of {}", merge.base),
        );
    }
    let is_read_only = |run: &Arc<Run>| {
        run.drive()
            .is_some_and(|drive| drive.definition().is_read_only)
    };
    if runs.iter().all(is_read_only) {
        add(
            FlagKind::ReadOnlyChanged,
            "its loop is read-only, and yet it changes files".into(),
        );
    }
    flags
}

/// The gate at which a run has stopped before its end. `is_covered`: a merge gate holds the run.
pub fn stop(run: &Arc<Run>, is_covered: bool) -> Option<Gate> {
    let verdict = run
        .verdict
        .as_ref()
        .filter(|verdict| verdict.outcome == Outcome::Halted && !run.is_history)?;
    let (subject, reason) = match run.ending() {
        Some(ending @ Ending::Asks(asked)) => (GateSubject::Step(asked.clone()), ending.reason()),
        Some(ending @ Ending::Capped(reached)) => (GateSubject::Budget(*reached), ending.reason()),
        Some(ending @ Ending::Halted { .. }) => (GateSubject::Halt, ending.reason()),
        None if !is_covered
            && !run.was_cancelled()
            && run.state != RunState::Running
            && run.resumed_at.is_none() =>
        {
            (GateSubject::Halt, verdict.words.clone())
        }
        _ => return None,
    };
    // A command's last words are most often its cause.
    let last_line = reason
        .lines()
        .skip(1)
        .filter(|line| !line.trim().is_empty())
        .last();
    let runs = vec![run.clone()];
    let mut gate = Gate {
        repo: run.repo,
        id: String::new(),
        reason: last_line.map_or(reason.clone(), |last| {
            format!("{}: {}", first_line(&reason), last.trim())
        }),
        subject,
        flags: run_flags(&runs),
        evidence: Evidence::default(),
        proposal: None,
        rejected: vec![],
        raised_at: run.changed_at,
        runs,
    };
    gate.id = format!(
        "{}/{}@{}",
        gate.kind(),
        run.id(),
        &verdict.fingerprint.to_string()[..7]
    );
    Some(gate)
}

/// The gate at which a process waits. `runs` are all of the repository's.
pub fn live<'a>(
    repo: RepoIndex,
    ask: &Arc<LiveGate>,
    runs: impl Iterator<Item = &'a Arc<Run>>,
) -> Gate {
    let is_its = |run: &&Arc<Run>| match &ask.run {
        Some(id) => run.id() == id,
        None => {
            run.driven.is_none()
                && run.verdict.is_none()
                && ask.branch.is_some()
                && run.branch() == ask.branch.as_deref()
        }
    };
    let reason = match &ask.question {
        Question::Tool { need, command, .. } => {
            format!("{} · {}", truncate(&one_line(command), 400), need.why)
        }
        Question::Step(need) => format!(
            "needs {} approval: {}",
            need.class.into_str(),
            one_line(&need.why)
        ),
        Question::Budget(reached) => reached.to_string(),
    };
    Gate {
        repo,
        id: ask.gate_id(),
        subject: GateSubject::Ask(ask.clone()),
        runs: Vec::from_iter(
            runs.filter(is_its)
                .max_by_key(|run| run.changed_at)
                .cloned(),
        ),
        reason,
        flags: vec![],
        evidence: Evidence::default(),
        proposal: None,
        rejected: vec![],
        raised_at: ask.at,
    }
}

/// Whether the decision closes a gate, and so those of its runs' halts that it was made on.
fn closes(decision: &Decision) -> bool {
    !decision.undone && matches!(decision.act, Act::Reject { .. } | Act::Dismiss)
}

pub fn is_decided(gate: &Gate, decisions: &[Arc<Decision>]) -> bool {
    match &gate.subject {
        GateSubject::Merge(merge) => decisions.iter().any(|decision| {
            closes(decision)
                && decision.gate.as_ref() == Some(&gate.id)
                && decision.commit.as_ref() == Some(&merge.tip)
        }),
        GateSubject::Ask(_) => false,
        GateSubject::Halt | GateSubject::Step(_) | GateSubject::Budget(_) => {
            gate.runs.iter().any(|run| {
                let verdict = run.verdict.as_ref().map(|verdict| verdict.fingerprint);
                let same_halt = |decision: &Decision| {
                    decision
                        .version_of(run.id())
                        .is_some_and(|then| then.verdict == verdict)
                };
                run.decisions
                    .iter()
                    .any(|decision| closes(decision) && same_halt(decision))
            })
        }
    }
}

/// Whether two readings of a gate show the operator the same commits and the same claims.
pub fn is_unchanged(shown: &Gate, now: &Gate) -> bool {
    let same_claims = |(a, b): (&Arc<Run>, &Arc<Run>)| {
        a.id() == b.id() && a.verdict == b.verdict && a.score() == b.score()
    };
    shown.id == now.id
        && shown.subject == now.subject
        && shown.work().map(|work| &work.tip) == now.work().map(|work| &work.tip)
        && shown.flags == now.flags
        && shown.proposal == now.proposal
        && shown.runs.len() == now.runs.len()
        && shown.runs.iter().zip(&now.runs).all(same_claims)
}
