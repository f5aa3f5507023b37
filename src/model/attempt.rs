//! One attempt of a driven run, and its calls to agents and commands.

use std::sync::Arc;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{
    Answer, ApprovalNeed, BaseMerge, CallEnd, CallReply, ChildReport, CommandExit, Criterion,
    DropCause, Failure, FailureClass, Fingerprint, Inspection, Item, Job, Measurement, NodeResult,
    ObjectId, PassOutcome, ReportedFinding, Review, RunId, Spent, Stage, TestChanges, Tier, Time,
    Weakening,
};

/// Names an attempt within its run. Ids count from 1, and a later attempt has a greater one.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct AttemptId(pub u32);

impl AttemptId {
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// The name by which a rollback's decision lists the attempt. Stored decisions count from 0.
    pub fn fingerprint(self) -> Fingerprint {
        Fingerprint::of(format!("attempt {}", self.0.saturating_sub(1)))
    }
}

/// Names a call within its run, and so the call's log and prompt files. Ids count from 1.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct CallId(pub u32);

impl CallId {
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

impl std::fmt::Display for CallId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// One start of an agent or of a shell command.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub id: CallId,
    pub job: Job,
    /// The tier of the agent's model. A command has none.
    pub tier: Option<Tier>,
    pub began: Time,
    /// This is `None` while the call runs, and stays so if its driver died.
    pub end: Option<CallEnd>,
    /// What loopdeck metered itself. `CallEnd::cost_usd` may be only an agent's word.
    pub spent: Option<Spent>,
    /// The path of the agent's own transcript of the call.
    pub transcript: Option<String>,
}

impl Call {
    pub fn begun(id: CallId, job: Job, tier: Option<Tier>, began: Time) -> Self {
        Self {
            id,
            job,
            tier,
            began,
            end: None,
            spent: None,
            transcript: None,
        }
    }

    /// What the call cost, as metered or else as its agent reported.
    pub fn cost_usd(&self) -> Option<f64> {
        match self.spent {
            Some(spent) => spent.priced(),
            None => self.end.as_ref()?.cost_usd,
        }
    }

    /// The dollars that this call counts for toward a cap.
    pub fn counted_usd(&self) -> f64 {
        match self.spent {
            Some(spent) => spent.counted(),
            None => self.cost_usd().unwrap_or(0.0),
        }
    }

    pub fn ended_at(&self) -> Option<Time> {
        let millis = i64::try_from(self.end.as_ref()?.millis).ok()?;
        self.began
            .checked_add_signed(TimeDelta::try_milliseconds(millis)?)
    }

    pub fn reply(&self) -> Option<&CallReply> {
        self.end.as_ref().map(|end| &end.reply)
    }

    /// The limit of the agent's account that ended the call, if one did. A busy server is not that.
    pub fn rate_limit(&self) -> Option<&Failure> {
        self.interruption().filter(|failure| !failure.is_outage())
    }

    /// The rate limit or the outage that ended the call, if one did. Such a call is made again.
    pub fn interruption(&self) -> Option<&Failure> {
        match self.reply()? {
            CallReply::Fault(failure)
                if failure.class == FailureClass::RateLimit || failure.is_outage() =>
            {
                Some(failure)
            }
            _ => None,
        }
    }
}

/// Adds up what the calls cost, or returns `None` if no call's cost is known.
pub fn total_cost_usd<'a>(calls: impl Iterator<Item = &'a Call>) -> Option<f64> {
    // Rounding to billionths makes 0.1 and 0.2 add up to 0.3.
    const BILLION: f64 = 1e9;
    let total = calls
        .filter_map(Call::cost_usd)
        .reduce(|sum, usd| sum + usd)?;
    Some((total * BILLION).round() / BILLION)
}

/// The commit by which an attempt's work reached the run's branch.
#[derive(Debug, Clone, PartialEq)]
pub struct Landing {
    /// This is 1 for the run's first landing, 2 for its second, and so on.
    pub order: u32,
    pub commit: ObjectId,
    /// `commit` lacks the work, which waits in the worktree for the next node's commit.
    pub is_held: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum AttemptState {
    Open(Phase),
    Failed(Failure),
    Dropped(DropCause),
    Landed(Landing),
}

/// How far an open attempt has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// The present driver has not yet made its worktree ready.
    Unprepared,
    /// Its worktree is ready, but the run's setup command has not yet passed there.
    NeedsSetup,
    /// It is between two calls.
    Ready,
    /// Its last call is under way.
    Calling,
    /// Its child run waits for a person. The next driver looks again.
    Parked,
}

/// One maker call or command for a node, with its checks and review. The exit criteria are worked
/// through in attempts too.
#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub id: AttemptId,
    pub round: u32,
    /// The pass of the repeat that it is in, or 1 outside any.
    pub pass: u32,
    pub stage: Stage,
    /// The 2 in "attempt 2 of 4". It goes up with each failure, and a resume takes it back to 1.
    pub number: u32,
    pub tier: Tier,
    /// It works in a worktree of its own, while other `[P]` nodes work in theirs.
    pub has_own_worktree: bool,
    /// It begins by discarding what the attempts before it did.
    pub rewinds: bool,
    /// The commit at which it began, once its worktree has been prepared.
    pub start_commit: Option<ObjectId>,
    /// At the exit criteria, this is how the work has touched what its check relies on.
    pub test_changes: Option<Box<TestChanges>>,
    /// At the exit criteria, this says that the branch changes no file.
    pub is_empty: bool,
    /// At an update, this is the merge that its worktree began with.
    pub merged: Option<Box<BaseMerge>>,
    /// The operator's version of the contract that it proposes.
    pub edited_criteria: Option<Vec<Criterion>>,
    /// At a node that has items, these are what it has listed.
    pub items: Option<Arc<[Item]>>,
    /// At an item, this is the item.
    pub item: Option<Item>,
    /// At the end of a pass, this is what came of that.
    pub pass_outcome: Option<PassOutcome>,
    /// The run that does its work.
    pub child: Option<RunId>,
    pub calls: Vec<Call>,
    /// How many calls it had made when the operator last resumed the run. The wait for a server
    /// starts afresh there.
    pub calls_before_resume: usize,
    pub state: AttemptState,
    /// It counts toward the limit of attempts. A resume by the operator starts the count afresh.
    pub is_counted: bool,
    /// The operator has approved its work at a step gate.
    pub is_approved: bool,
    /// Its work is no longer in the worktree.
    pub is_discarded: bool,
    /// It was the last at an item that has been given up.
    pub is_set_aside: bool,
    pub is_rolled_back: bool,
}

/// How one check came out in the end, after any second run.
pub struct CheckResult<'a> {
    pub exit: &'a CommandExit,
    /// It failed, and then passed on the same files.
    pub is_flaky: bool,
}

impl Attempt {
    pub fn is_open(&self) -> bool {
        matches!(self.state, AttemptState::Open(_))
    }

    pub fn call_under_way(&self) -> Option<&Call> {
        match self.state {
            AttemptState::Open(Phase::Calling) => self.calls.last(),
            _ => None,
        }
    }

    /// The rate limit or the outage that ended the last of its calls to have ended, if one did.
    pub fn interruption(&self) -> Option<&Failure> {
        self.calls
            .iter()
            .rfind(|call| call.end.is_some())?
            .interruption()
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.state {
            AttemptState::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    pub fn landing(&self) -> Option<&Landing> {
        match &self.state {
            AttemptState::Landed(landing) => Some(landing),
            _ => None,
        }
    }

    /// Whether its change was measured, found no better and rewound.
    pub fn is_miss(&self) -> bool {
        self.state == AttemptState::Dropped(DropCause::Missed)
    }

    /// Whether it has brought its stage to an end without a failure.
    pub fn has_finished(&self) -> bool {
        self.landing().is_some() || self.is_miss()
    }

    /// What its calls for one job have measured, oldest first.
    pub fn measurements(&self, job: Job) -> impl DoubleEndedIterator<Item = &Measurement> {
        self.replies(job).filter_map(|reply| match reply {
            CallReply::Measurement(measurement) => Some(measurement),
            _ => None,
        })
    }

    /// How its child run last stood.
    pub fn child_report(&self) -> Option<&ChildReport> {
        self.replies(Job::Child)
            .rev()
            .find_map(|reply| match reply {
                CallReply::Child(report) => Some(report.as_ref()),
                _ => None,
            })
    }

    /// The findings that its maker has reported, or that its child run has left open.
    pub fn reported_findings(&self) -> &[ReportedFinding] {
        match (
            self.answer(),
            self.child_report().and_then(ChildReport::work),
        ) {
            (Some(answer), _) => &answer.findings,
            (None, Some(work)) => &work.open_findings,
            (None, None) => &[],
        }
    }

    /// What its maker has asked the operator.
    pub fn question(&self) -> Option<&String> {
        self.answer()?.question.as_ref()
    }

    /// The replies to its calls for one job, oldest first. An interrupted call is left out.
    pub fn replies(&self, job: Job) -> impl DoubleEndedIterator<Item = &CallReply> {
        self.calls
            .iter()
            .filter(move |call| call.job == job && call.interruption().is_none())
            .filter_map(Call::reply)
    }

    /// Whether a call for this job has come back.
    pub fn has_called(&self, job: Job) -> bool {
        self.replies(job).next().is_some()
    }

    /// The maker's answer.
    pub fn answer(&self) -> Option<&Answer> {
        self.replies(Job::Maker).find_map(|reply| match reply {
            CallReply::Answer(answer) => Some(answer),
            _ => None,
        })
    }

    /// The confidence that its maker stated.
    pub fn confidence(&self) -> Option<f64> {
        self.answer()?.block.confidence
    }

    pub fn was_skipped(&self) -> bool {
        self.answer()
            .is_some_and(|answer| answer.result == NodeResult::Skipped)
    }

    /// The files in which its update conflicts with the base.
    pub fn conflicts(&self) -> &[String] {
        self.merged.as_ref().map_or(&[], |merged| &merged.conflicts)
    }

    pub fn reviews(&self) -> impl DoubleEndedIterator<Item = &Review> {
        self.replies(Job::Reviewer).filter_map(|reply| match reply {
            CallReply::Review(review) => Some(review),
            _ => None,
        })
    }

    /// How each of its commands for one job ended, oldest first.
    pub fn exits(&self, job: Job) -> impl DoubleEndedIterator<Item = &CommandExit> {
        self.replies(job).filter_map(|reply| match reply {
            CallReply::Exit(exit) => Some(exit),
            _ => None,
        })
    }

    /// The result of each check. One that has failed and is about to run again is left out.
    pub fn checks(&self) -> Vec<CheckResult<'_>> {
        let mut rechecks = self.exits(Job::Recheck);
        let mut results = Vec::new();
        for exit in self.exits(Job::Check) {
            if !exit.deserves_rerun() {
                results.push(CheckResult {
                    exit,
                    is_flaky: false,
                });
            } else if let Some(recheck) = rechecks.next() {
                results.push(CheckResult {
                    exit: recheck,
                    is_flaky: recheck.has_passed() && exit.has_run_and_failed(),
                });
            } else if !self.is_open() {
                results.push(CheckResult {
                    exit,
                    is_flaky: false,
                });
            }
        }
        results
    }

    /// The first check that failed for good.
    pub fn failed_check(&self) -> Option<CheckResult<'_>> {
        self.checks()
            .into_iter()
            .find(|check| !check.exit.has_passed())
    }

    /// The check that has just failed, and must run once more.
    pub fn check_to_rerun(&self) -> Option<&CommandExit> {
        let rechecks_done = self.replies(Job::Recheck).count();
        self.exits(Job::Check)
            .filter(|exit| exit.deserves_rerun())
            .nth(rechecks_done)
    }

    /// Whether a check or a reviewer has looked at its work.
    pub fn was_tested(&self) -> bool {
        !self.checks().is_empty() || self.reviews().next().is_some()
    }

    fn ends_newest_first(&self) -> impl Iterator<Item = &CallEnd> {
        self.calls.iter().rev().filter_map(|call| call.end.as_ref())
    }

    /// The files as its maker or command left them.
    pub fn tree(&self) -> Option<&ObjectId> {
        self.ends_newest_first().find_map(|end| end.tree.as_ref())
    }

    /// The files that its last call for one of these jobs did not get.
    pub fn left_out_files(&self, jobs: &[Job]) -> &[String] {
        let call = self.calls.iter().rfind(|call| jobs.contains(&call.job));
        call.and_then(|call| call.end.as_ref())
            .map_or(&[], |end| &end.left_out_files)
    }

    pub fn inspection(&self) -> Option<&Inspection> {
        self.ends_newest_first()
            .find_map(|end| end.inspection.as_ref())
    }

    /// The tests that the node has weakened, as of this attempt.
    pub fn weakened(&self) -> &[Weakening] {
        self.inspection()
            .map_or(&[], |inspection| &inspection.weakened)
    }

    /// The gravest thing for which its maker or a reviewer has asked for a person.
    pub fn approval_need(&self) -> Option<&ApprovalNeed> {
        let by_reviewers = self
            .reviews()
            .filter_map(|review| review.needs_approval.as_ref());
        let by_maker = self
            .answer()
            .and_then(|answer| answer.needs_approval.as_ref());
        by_reviewers.chain(by_maker).max_by_key(|need| need.class)
    }

    /// What it did, in the maker's words or else by how its command ended.
    pub fn summary(&self) -> Option<String> {
        if let Some(answer) = self.answer() {
            Some(answer.summary.clone())
        } else if let Some(report) = self.child_report() {
            Some(report.headline())
        } else if let Some(items) = &self.items {
            Some(format!("listed {}", super::count(items.len(), "item")))
        } else {
            self.exits(Job::Command).next().map(CommandExit::headline)
        }
    }

    /// Whether it has landed, and with a change to some file.
    pub fn has_landed_changes(&self) -> bool {
        self.landing().is_some_and(|landing| {
            landing.is_held
                || self.start_commit.as_ref() != Some(&landing.commit)
                || self.inspection().is_some_and(|seen| seen.has_changed)
        })
    }

    /// Its result in the protocol's words: `PASS`, `SKIPPED`, a failure's class, or `pending`.
    pub fn result(&self) -> &'static str {
        match &self.state {
            AttemptState::Landed(_) => self
                .answer()
                .map_or(NodeResult::Pass, |answer| answer.result)
                .into_str(),
            AttemptState::Failed(failure) => failure.class.into_str(),
            // A miss is no failure, and has left nothing.
            AttemptState::Dropped(DropCause::Missed) => NodeResult::Skipped.into_str(),
            AttemptState::Open(_) | AttemptState::Dropped(_) => "pending",
        }
    }
}
