//! Gathers what loopdeck itself saw of the work at a gate, and flags what failed or is missing.
//!
//! A check or a review counts only if it was of exactly the commit that the gate shows. One of an
//! older commit is shown as stale.

use std::cmp::Reverse;
use std::sync::Arc;

use super::gates::{self, MergeProgress};
use super::reviews::{self, ReviewCoverage};
use super::{contract, measure, proof};
use crate::model::{
    Act, AssessedCriterion, Attempt, Audit, CheckRecord, CriterionState, Decision, Ending,
    Evidence, Flag, FlagKind, Gate, GateSubject, Job, Measurement, Merge, ObjectId, Proof,
    Reservation, RunLog, Stage, Weakening, list_some,
};

/// The commit at which a driven run has stopped, with the attempt whose checks ran on it.
#[derive(Clone, Copy)]
pub struct TestedCommit<'a> {
    pub log: &'a RunLog,
    pub commit: &'a ObjectId,
    pub attempt: &'a Attempt,
}

impl<'a> TestedCommit<'a> {
    /// Returns `None` unless the run stopped right after its checks: at its verdict, or to ask
    /// whether a node's work may be committed.
    pub fn of_run(log: &'a RunLog) -> Option<Self> {
        let closing = log.closing.as_ref()?;
        let stage = match &closing.ending {
            Ending::Passed(_) | Ending::Failed(_) => Stage::ExitCriteria,
            Ending::Asks(step) if !step.is_before => step.stage,
            _ => return None,
        };
        Some(Self {
            log,
            commit: closing.pending.as_ref().unwrap_or(&closing.tip),
            attempt: log.latest_attempt(stage)?,
        })
    }

    /// The results of the attempt's checks that say something about the commit. A pass does not if
    /// it may owe something to ignored files, which the commit lacks.
    fn check_records(self) -> impl Iterator<Item = CheckRecord> {
        let attempt = self.attempt;
        let checked_at = attempt
            .calls
            .last()
            .map(|call| call.began)
            .unwrap_or_default();
        let had_ignored_files = matches!(self.log.ending(), Some(Ending::Passed(reservations)) if reservations.contains(&Reservation::IgnoredFiles));
        attempt
            .checks()
            .into_iter()
            .map(|check| check.exit)
            .chain(attempt.exits(Job::HiddenCheck))
            .filter(move |exit| !had_ignored_files || !exit.has_passed())
            .map(move |exit| CheckRecord {
                at: checked_at,
                commit: self.commit.clone(),
                merged_into: None,
                exit: exit.clone(),
                proof: None,
            })
    }
}

/// The comparison of a node's first baseline with the finished work, and the commit that it holds for.
pub fn overall_measurement(log: &RunLog, node: u32) -> Option<(&ObjectId, &Measurement)> {
    let tested = TestedCommit::of_run(log)?;
    if tested.attempt.stage != Stage::ExitCriteria {
        return None;
    }
    let overall = measure::overall(log, node, tested.attempt)?;
    Some((tested.attempt.start_commit.as_ref()?, overall))
}

/// Fills in the gate's evidence, and flags what failed or is missing. `operator_checks` are the
/// results of the checks that the operator has asked for, on any commit.
pub fn add(gate: &mut Gate, operator_checks: &[CheckRecord], decisions: &[Arc<Decision>]) {
    let Some(work) = gate.work() else {
        return;
    };
    let tested_tip = gate
        .run_logs()
        .filter_map(TestedCommit::of_run)
        .find(|tested| *tested.commit == work.tip);

    let (checks, stale_checks) = latest_checks(gate, work, operator_checks)
        .into_iter()
        .partition(|check| check.commit == work.tip);
    let mut evidence = Evidence {
        checks,
        stale_checks,
        merged_checks: merged_checks(work, operator_checks),
        proof: latest_proof(work, tested_tip, operator_checks),
        reviews: None,
        contract: assess_contracts(gate, tested_tip),
        audit: audit_with_run_weakenings(gate),
    };

    let mut flags = failure_flags(&evidence, work);
    match reviews::at_gate(gate, work, tested_tip) {
        ReviewCoverage::Covered(result) => evidence.reviews = Some(result),
        ReviewCoverage::Missing(text) if gate.merge().is_some() => {
            flags.push(Flag {
                kind: FlagKind::NoReview,
                text,
            });
        }
        ReviewCoverage::Missing(_) => {}
    }
    if let Some(merge) = gate.merge() {
        flags.extend(
            gate.run_logs()
                .filter_map(|log| unapproved_flag(log, merge)),
        );
        if evidence.checks.is_empty() && evidence.merged_checks.is_empty() {
            flags.push(Flag {
                kind: FlagKind::NoCheck,
                text: format!("no check ran at {}", merge.tip.short()),
            });
        }
    }

    gate.flags.extend(flags);
    gate.flags.sort_by_key(|flag| flag.kind);
    gate.evidence = evidence;
    add_merge_progress(gate, decisions);
}

/// Notes a merge gate's pull request, and says in its reason if it has one or has passed its checks.
fn add_merge_progress(gate: &mut Gate, decisions: &[Arc<Decision>]) {
    let GateSubject::Merge(merge) = &gate.subject else {
        return;
    };
    let proposal = decisions.iter().rfind(|decision| {
        matches!(decision.act, Act::Propose { .. })
            && decision.branch.as_deref() == Some(&merge.branch)
    });
    gate.proposal = proposal.cloned();

    let checks: Vec<_> = gate
        .evidence
        .checks
        .iter()
        .chain(&gate.evidence.merged_checks)
        .collect();
    let progress = MergeProgress {
        has_passed_checks: !checks.is_empty() && checks.iter().all(|check| check.exit.has_passed()),
        is_in_review: gate.is_in_review(),
    };
    if progress != MergeProgress::default() {
        gate.reason = gates::merge_reason(merge, &gate.runs, progress);
    }
}

/// Returns one result for each command that has run on the branch: its latest at the tip, or else
/// its latest at an older commit.
fn latest_checks(gate: &Gate, work: &Merge, operator_checks: &[CheckRecord]) -> Vec<CheckRecord> {
    let is_on_branch =
        |check: &CheckRecord| check.commit == work.tip || work.brings_in(&check.commit);
    let mut checks: Vec<_> = gate
        .run_logs()
        .filter_map(TestedCommit::of_run)
        .flat_map(TestedCommit::check_records)
        .filter(is_on_branch)
        .collect();
    checks.extend(
        operator_checks
            .iter()
            .filter(|check| is_on_branch(check) && check.merged_into.is_none())
            .cloned(),
    );
    checks.sort_by_key(|check| (check.commit == work.tip, check.at));

    last_of_each_command(checks)
}

/// The results for exactly the merge that approving would make now.
fn merged_checks(work: &Merge, operator_checks: &[CheckRecord]) -> Vec<CheckRecord> {
    let is_of_merge = |check: &&CheckRecord| {
        check.commit == work.tip && check.merged_into.as_ref() == Some(&work.base_tip)
    };
    last_of_each_command(
        operator_checks
            .iter()
            .filter(is_of_merge)
            .cloned()
            .collect(),
    )
}

/// A run that saw its check fail has the better proof. Otherwise the operator's has more in it.
fn latest_proof(
    work: &Merge,
    tested_tip: Option<TestedCommit>,
    operator_checks: &[CheckRecord],
) -> Option<Proof> {
    let of_run = tested_tip.and_then(|tested| proof::of_run(tested.log, tested.attempt));
    if of_run
        .as_ref()
        .is_some_and(|proof| proof.changes.since_node.is_some())
    {
        return of_run;
    }
    let mut at_tip = operator_checks
        .iter()
        .rev()
        .filter(|check| check.commit == work.tip);
    at_tip
        .find_map(|check| check.proof.as_deref().cloned())
        .or(of_run)
}

fn last_of_each_command(checks: Vec<CheckRecord>) -> Vec<CheckRecord> {
    let mut latest: Vec<CheckRecord> = Vec::new();
    for check in checks {
        latest.retain(|earlier| earlier.exit.command != check.exit.command);
        latest.push(check);
    }
    latest
}

/// Assesses the contracts of all the gate's runs. Only a run that stopped at the tip has results
/// that count.
fn assess_contracts(gate: &Gate, tested_tip: Option<TestedCommit>) -> Vec<AssessedCriterion> {
    let mut criteria = Vec::new();
    for log in gate.run_logs() {
        let tested = tested_tip.filter(|tested| tested.log.id == log.id);
        criteria.extend(contract::assess(log, tested.map(|tested| tested.attempt)));
    }
    criteria
}

/// Adds to the audit of the branch's diff what the runs saw node by node. A test that one node adds
/// and a later one weakens is new to the base, so the diff cannot show that it was weakened.
fn audit_with_run_weakenings(gate: &Gate) -> Arc<Audit> {
    let diff_audit = &gate.evidence.audit;
    let is_in_diff = |weakening: &Weakening| {
        let mut in_diff = diff_audit.weakened.iter();
        in_diff.any(|seen| seen.file == weakening.file && seen.kind == weakening.kind)
    };
    let unseen: Vec<_> = gate
        .run_logs()
        .flat_map(|log| log.weakened().chain(uncommitted_weakenings(log)))
        .filter(|weakening| !is_in_diff(weakening))
        .cloned()
        .collect();
    if unseen.is_empty() {
        return diff_audit.clone();
    }

    let mut audit = Audit::clone(diff_audit);
    audit.weakened.extend(unseen);
    audit
        .weakened
        .sort_by_key(|weakening| Reverse(weakening.rating));
    audit.into()
}

/// The tests that were weakened by the attempt at which the run waits.
fn uncommitted_weakenings(log: &RunLog) -> &[Weakening] {
    let stage = match log.ending() {
        Some(Ending::Halted { stage, .. }) => *stage,
        Some(Ending::Asks(step)) => step.stage,
        _ => return &[],
    };
    log.latest_attempt(stage).map_or(&[], Attempt::weakened)
}

/// Flags failed checks, unmet criteria and gravely weakened tests.
fn failure_flags(evidence: &Evidence, work: &Merge) -> Vec<Flag> {
    let mut flags = Vec::new();
    for check in &evidence.checks {
        if !check.exit.has_passed() {
            flags.push(Flag {
                kind: FlagKind::CheckFailed,
                text: format!(
                    "the check {} at {}",
                    check.exit.headline(),
                    work.tip.short()
                ),
            });
        }
    }

    for check in evidence
        .merged_checks
        .iter()
        .filter(|check| !check.exit.has_passed())
    {
        flags.push(Flag {
            kind: FlagKind::CheckFailed,
            text: format!(
                "once it is merged into {}, the check {}",
                work.base,
                check.exit.headline()
            ),
        });
    }
    flags.extend(evidence.proof.iter().flat_map(proof::flags));

    let unmet_ids: Vec<_> = evidence
        .contract
        .iter()
        .filter(|assessed| assessed.state == CriterionState::Unmet)
        .map(|assessed| assessed.criterion.id.as_str())
        .collect();
    if !unmet_ids.is_empty() {
        flags.push(Flag {
            kind: FlagKind::UnmetCriterion,
            text: format!("the contract is unmet in {}", list_some(&unmet_ids)),
        });
    }

    let weakened_places: Vec<_> = evidence
        .audit
        .weakened
        .iter()
        .filter(|weakening| weakening.is_grave())
        .map(Weakening::place)
        .collect();
    if !weakened_places.is_empty() {
        flags.push(Flag {
            kind: FlagKind::WeakenedTest,
            text: format!("it weakens the tests at {}", list_some(&weakened_places)),
        });
    }
    flags
}

/// Flags work that asked for approval and never got it. An agent may commit by itself and then ask
/// for a person, and stopping the run or rolling it back must not bury that question.
fn unapproved_flag(log: &RunLog, merge: &Merge) -> Option<Flag> {
    let attempt = log.attempts.iter().find(|attempt| {
        let is_at_unfinished_node = match attempt.stage {
            Stage::Node(number) => !log.finished_nodes.contains(&number),
            Stage::ExitCriteria => false,
            Stage::Item(..) => !log.is_stage_over(attempt.stage),
            rework => log
                .latest_attempt(rework)
                .is_some_and(|latest| latest.landing().is_none()),
        };
        is_at_unfinished_node
            && !attempt.is_approved
            && !attempt.is_discarded
            && has_commits_since_start(log, attempt, merge)
            && attempt.approval_need().is_some()
    })?;
    let need = attempt.approval_need()?;
    Some(Flag {
        kind: FlagKind::Unapproved,
        text: format!(
            "{} asked for {} approval and never got it: {}",
            attempt.stage, need.class, need.why
        ),
    })
}

/// Whether the branch has commits on top of the one at which the attempt began.
fn has_commits_since_start(log: &RunLog, attempt: &Attempt, merge: &Merge) -> bool {
    let Some(start) = &attempt.start_commit else {
        return false;
    };
    *start != merge.tip && (*start == log.spec.start.commit || merge.brings_in(start))
}
