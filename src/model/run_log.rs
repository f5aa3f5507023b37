//! A driven run, as its events add up. The kernel and the board both read this, and only
//! `record::fold` changes it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{
    Attempt, AttemptId, BaseMerge, Call, CallId, CallReply, Cap, Closing, CommandExit, Comment,
    ConfidenceBlock, Ending, EnvironmentLimit, Job, Judgement, LockedLoop, LoopDef, NodeDef,
    ObjectId, Origin, Release, Rework, ReworkCause, RunId, RunSpec, Stage, Time, UnansweredCall,
    Weakening, total_cost_usd,
};

/// A stage gets this many attempts before a person is asked, unless its loop says otherwise.
pub const MAX_ATTEMPTS: u32 = 4;

/// A run whose goal stays unmet goes through its nodes at most this often.
pub const MAX_ROUNDS: u32 = 3;

/// The risks that a confidence block may name, mildest first.
const RISKS: [&str; 4] = ["low", "medium", "high", "critical"];

#[derive(Debug, Clone, PartialEq)]
pub struct RunLog {
    pub id: RunId,
    pub title: String,
    pub origin: Option<Origin>,
    pub spec: Arc<RunSpec>,
    pub locked_loop: Arc<LockedLoop>,
    pub started: Time,
    /// When its driver last recorded something.
    pub changed_at: Time,
    pub round: u32,
    /// The round in which a person last resumed it. The limit on rounds counts from there.
    pub first_counted_round: u32,
    /// Why the round before this one was not enough.
    pub unmet: Option<String>,
    /// All of its attempts, oldest first.
    pub attempts: Vec<Arc<Attempt>>,
    /// The greatest id that any event has named, so that none is given out twice.
    pub last_attempt_id: AttemptId,
    pub last_call_id: CallId,
    /// The pass that each range is in, by its last node, once that is not the first.
    pub passes: BTreeMap<u32, u32>,
    /// The nodes whose work is done in this round, for their present pass.
    pub finished_nodes: BTreeSet<u32>,
    /// The nodes that a person has allowed to start in this round.
    pub allowed_nodes: BTreeSet<u32>,
    /// What has been done to the work after this round's nodes, oldest first.
    pub reworks: Vec<Rework>,
    /// The spec's cap, or what a person has raised that to.
    pub cap: Cap,
    /// The operator's notes for the agents, oldest first.
    pub notes: Vec<String>,
    pub rulings: Vec<Ruling>,
    /// The tool calls that were denied for want of an answer, each once.
    pub unanswered: Vec<UnansweredCall>,
    /// The refs that hold discarded or unfinished work.
    pub saved_refs: Vec<String>,
    /// The uncommitted work with which it last stopped, until that is committed or discarded.
    pub pending: Option<ObjectId>,
    /// The ids of the decisions that have been applied to it.
    pub decision_ids: Vec<String>,
    /// How often a person has overruled or redirected it.
    pub overrides: u32,
    pub rollbacks: u32,
    /// A driver has taken it up and has not closed it, so that one is either at work or dead.
    pub has_driver: bool,
    /// It waits for the queue to give it a driver.
    pub is_queued: bool,
    /// For a child, this says that its parent no longer waits for it.
    pub release: Option<Release>,
    /// The decision that has closed its last gate, unless that was undone or the run has gone on.
    pub settlement: Option<Settlement>,
    /// This is `None` while it runs, and also if its driver died.
    pub closing: Option<Closing>,
    /// The latest rollback or update, for as long as it can be undone.
    pub undoable: Option<UndoableDecision>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Settlement {
    pub decision_id: String,
    pub at: Time,
    pub how: Settled,
}

/// How the operator has had the last word on a run.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Settled {
    Merged,
    Rejected,
    Dismissed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct UndoableDecision {
    pub decision_id: String,
    /// The run as it was before the decision.
    pub before: Arc<RunLog>,
}

/// Something that the operator said about the run's findings when they resumed it.
#[derive(Debug, Clone, PartialEq)]
pub struct Ruling {
    /// It holds for this attempt and for later ones.
    pub from_attempt: AttemptId,
    pub kind: RulingKind,
}

#[derive(Debug, Clone, PartialEq)]
pub enum RulingKind {
    /// The findings that were set aside are to be worked on again.
    SentBack,
    /// The run goes on without this finding.
    Deferred { finding: String, why: String },
    /// The run goes on although this machine cannot verify something.
    Accepted(EnvironmentLimit),
    /// The comment is a finding from now on.
    Commented { comment: Comment, at: Time },
}

impl RunLog {
    pub fn definition(&self) -> &LoopDef {
        &self.locked_loop.definition
    }

    /// Whether it was started for a time when nobody would be there.
    pub fn is_unattended(&self) -> bool {
        match &self.spec.parent {
            Some(parent) => parent.is_unattended,
            None => matches!(self.origin, Some(Origin::Queue | Origin::Schedule(_))),
        }
    }

    /// The loop's node at a stage.
    pub fn node_at(&self, stage: Stage) -> Option<&NodeDef> {
        self.definition().node(stage.node()?)
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.closing.as_ref().map(|closing| &closing.ending)
    }

    pub fn settled(&self) -> Option<Settled> {
        self.settlement.as_ref().map(|settlement| settlement.how)
    }

    /// Whether it has come to a close with work on its branch.
    pub fn has_left_work(&self) -> bool {
        self.closing
            .as_ref()
            .is_some_and(|closing| closing.has_work)
    }

    /// Where the attempt is in `attempts`.
    pub fn attempt_index(&self, id: AttemptId) -> Option<usize> {
        self.attempts
            .binary_search_by_key(&id, |attempt| attempt.id)
            .ok()
    }

    pub fn attempt(&self, id: AttemptId) -> Option<&Arc<Attempt>> {
        self.attempts.get(self.attempt_index(id)?)
    }

    /// The attempts that no rollback has taken away, oldest first.
    pub fn standing_attempts(&self) -> impl DoubleEndedIterator<Item = &Attempt> + Clone {
        self.attempts
            .iter()
            .map(Arc::as_ref)
            .filter(|attempt| !attempt.is_rolled_back)
    }

    /// The standing attempts at a stage in this round and pass, oldest first.
    pub fn attempts_at(&self, stage: Stage) -> impl DoubleEndedIterator<Item = &Attempt> + Clone {
        let turn = (stage, self.round, self.pass_at(stage));
        self.standing_attempts()
            .filter(move |attempt| (attempt.stage, attempt.round, attempt.pass) == turn)
    }

    /// The newest standing attempt at a stage in this round.
    pub fn latest_attempt(&self, stage: Stage) -> Option<&Attempt> {
        self.attempts_at(stage).next_back()
    }

    /// The attempts that finished this round's nodes and reworks.
    pub fn landed_attempts(&self) -> impl DoubleEndedIterator<Item = &Attempt> + Clone {
        self.standing_attempts()
            .filter(|attempt| attempt.round == self.round && attempt.landing().is_some())
    }

    /// The landed attempts that speak for the work, oldest first. One of an earlier round does so
    /// until its node is done again, and a node that is skipped is not done again.
    pub fn contributing_attempts(&self) -> Vec<&Attempt> {
        let mut attempts: Vec<&Attempt> = Vec::new();
        for attempt in self.standing_attempts() {
            if attempt.landing().is_none() {
                continue;
            }
            if !attempt.stage.is_rework() && !attempt.was_skipped() {
                attempts.retain(|earlier| {
                    earlier.stage != attempt.stage || earlier.round == attempt.round
                });
            }
            attempts.push(attempt);
        }
        attempts
    }

    /// The rework that has been asked for and has not landed.
    pub fn pending_rework(&self) -> Option<&Rework> {
        let rework = self.reworks.last()?;
        let landing = self.latest_attempt(rework.stage).and_then(Attempt::landing);
        landing.is_none().then_some(rework)
    }

    pub fn rework_at(&self, stage: Stage) -> Option<&Rework> {
        self.reworks.iter().find(|rework| rework.stage == stage)
    }

    /// Whether some nodes will not be done: the operator has taken the work at a halt, or asked for
    /// only the first ones.
    pub fn lacks_nodes(&self) -> bool {
        let mut nodes = self.definition().nodes.iter();
        self.was_cut_short() || nodes.any(|node| self.leaves_out(node.number))
    }

    /// Whether the operator has taken the work at a halt, so that the remaining nodes are left out.
    pub fn was_cut_short(&self) -> bool {
        let mut reworks = self.reworks.iter();
        reworks.any(|rework| rework.cause == ReworkCause::Halt)
    }

    /// The last attempt whose maker answered before the operator took the work at a halt. What it
    /// left is in the commit that was then made.
    pub fn halted_attempt(&self) -> Option<&Attempt> {
        let taking = self
            .standing_attempts()
            .rfind(|attempt| matches!(attempt.stage, Stage::Leftover(_)))?;
        let mut before = self.standing_attempts().rev();
        let last = before.find(|attempt| attempt.id < taking.id && attempt.answer().is_some())?;
        (last.landing().is_none() && !last.is_discarded).then_some(last)
    }

    /// What the makers have said of the work that an attempt commits, oldest first. An attempt that
    /// failed leaves its changes to the next one.
    pub fn summaries_behind<'a>(&'a self, attempt: &'a Attempt) -> Vec<&'a str> {
        let last = match attempt.stage {
            Stage::Leftover(_) => self.halted_attempt().unwrap_or(attempt),
            _ => attempt,
        };
        let mut summaries = Vec::new();
        for earlier in self.standing_attempts() {
            let has_left_changes = matches!(last.stage, Stage::Amendment(_))
                && (earlier.stage, earlier.round) == (last.stage, last.round)
                && earlier.id < last.id
                && !earlier.is_discarded
                && earlier.inspection().is_some_and(|seen| seen.has_changed);
            if let Some(answer) = earlier.answer()
                && (earlier.id == last.id || has_left_changes)
                && !summaries.contains(&answer.summary.as_str())
            {
                summaries.push(answer.summary.as_str());
            }
        }
        summaries
    }

    /// The latest merge of the base into the branch, even one that is still being resolved.
    pub fn last_base_merge(&self) -> Option<&BaseMerge> {
        let mut attempts = self.standing_attempts().rev();
        attempts.find_map(|attempt| attempt.merged.as_deref())
    }

    /// The commit that the work builds on: the run's start, or the base as of the last update.
    pub fn base_commit(&self) -> &ObjectId {
        self.last_base_merge()
            .map_or(&self.spec.start.commit, |merged| &merged.commit)
    }

    /// The judge's last word in this round, with the attempt in which it was given.
    pub fn judgement(&self) -> Option<(&Attempt, &Judgement)> {
        self.attempts_at(Stage::ExitCriteria)
            .rev()
            .find_map(|attempt| match attempt.replies(Job::Judge).next()? {
                CallReply::Judgement(judgement) => Some((attempt, judgement)),
                _ => None,
            })
    }

    pub fn all_calls(&self) -> impl Iterator<Item = &Call> + Clone {
        self.attempts.iter().flat_map(|attempt| &attempt.calls)
    }

    /// Finds a call, and the attempt that made it.
    pub fn call(&self, id: CallId) -> Option<(&Attempt, &Call)> {
        self.attempts.iter().rev().find_map(|attempt| {
            let call = attempt.calls.iter().find(|call| call.id == id)?;
            Some((attempt.as_ref(), call))
        })
    }

    /// The commands that must pass at a stage, in order. A limit that the operator has accepted
    /// replaces the check that cannot pass here, or adds a check of its own.
    pub fn required_checks(&self, stage: Stage) -> Vec<&String> {
        let node = self.node_at(stage);
        let only_lists =
            matches!(stage, Stage::Node(_)) && node.is_some_and(|node| node.for_each.is_some());
        if only_lists || matches!(stage, Stage::PassEnd(_)) {
            return vec![];
        }
        let mut wanted = Vec::new();
        if let Some(node) = node {
            wanted.extend(&node.checks);
        }
        if node.is_none_or(|node| node.checks_project) {
            wanted.extend(&self.spec.checks);
        }

        let mut required = Vec::new();
        for check in wanted {
            match self
                .accepted_limits()
                .find(|limit| limit.replaces.as_ref() == Some(check))
            {
                Some(limit) => required.extend(&limit.command),
                None => required.push(check),
            }
        }
        for limit in self.accepted_limits() {
            if limit.stage == stage && limit.replaces.is_none() {
                required.extend(&limit.command);
            }
        }
        required
    }

    /// The check whose runs on other trees prove the work: the project's, or else the loop's last.
    pub fn main_check(&self) -> Option<&String> {
        let check = self.spec.checks.last()?;
        let is_replaced = |limit: &EnvironmentLimit| limit.replaces.as_ref() == Some(check);
        (!self.accepted_limits().any(is_replaced)).then_some(check)
    }

    /// How the main check last ended on the base.
    pub fn base_check(&self) -> Option<&CommandExit> {
        // A rollback of the nodes leaves the base as it was, and the undoing of an update does not.
        let is_undone =
            |attempt: &&Arc<Attempt>| attempt.is_rolled_back && attempt.stage.node().is_none();
        let mut attempts = self
            .attempts
            .iter()
            .rev()
            .filter(|attempt| !is_undone(attempt));
        attempts.find_map(|attempt| attempt.exits(Job::BaseCheck).next_back())
    }

    /// The files of a node whose work waits for the next node's commit.
    pub fn held_work(&self) -> Option<&ObjectId> {
        let last_landed = self.landed_attempts().next_back()?;
        last_landed
            .tree()
            .filter(|_| last_landed.landing().is_some_and(|landing| landing.is_held))
    }

    /// The limits of this machine that the operator has accepted.
    pub fn accepted_limits(&self) -> impl Iterator<Item = &EnvironmentLimit> {
        self.rulings.iter().filter_map(|ruling| match &ruling.kind {
            RulingKind::Accepted(limit) => Some(limit),
            _ => None,
        })
    }

    /// The tests that the work on the run's branch has weakened.
    pub fn weakened(&self) -> impl Iterator<Item = &Weakening> {
        self.standing_attempts()
            .filter(|attempt| attempt.landing().is_some())
            .flat_map(Attempt::weakened)
    }

    /// What its agents have cost. That is unknown if it has agents and none has reported a cost,
    /// unless it has ended without calling one.
    pub fn cost_usd(&self) -> Option<f64> {
        let calls_no_agent = self.definition().agent_nodes() == 0
            && self.spec.goal.is_none()
            && !self.all_calls().any(|call| call.job.is_for_agent());
        let has_ended_before_any =
            self.closing.is_some() && !self.all_calls().any(|call| call.job.is_for_agent());
        total_cost_usd(self.all_calls()).or((calls_no_agent || has_ended_before_any).then_some(0.0))
    }

    /// The confidence block of the whole run. It has the lowest score and the gravest risk of any
    /// node, and all that any node gave as evidence, or left unverified and no reviewer has settled.
    pub fn confidence_block(&self) -> ConfidenceBlock {
        let blocks: Vec<_> = self
            .contributing_attempts()
            .into_iter()
            .filter_map(Attempt::answer)
            .map(|answer| &answer.block)
            .collect();
        let gravity = |risk: &&String| {
            RISKS
                .iter()
                .position(|known| risk.eq_ignore_ascii_case(known))
        };
        ConfidenceBlock {
            confidence: blocks
                .iter()
                .filter_map(|block| block.confidence)
                .reduce(f64::min),
            risk: blocks
                .iter()
                .filter_map(|block| block.risk.as_ref())
                .max_by_key(gravity)
                .cloned(),
            evidence: without_repeats(blocks.iter().flat_map(|block| &block.evidence)),
            unknown: self.unsettled(blocks.iter().flat_map(|block| &block.unknown)),
            missing_evidence: without_repeats(
                blocks.iter().flat_map(|block| &block.missing_evidence),
            ),
        }
    }

    /// Leaves out of some unknowns those that a reviewer has settled, and any repeats.
    pub fn unsettled<'a>(&self, unknowns: impl Iterator<Item = &'a String>) -> Vec<String> {
        let reviews = self
            .standing_attempts()
            .filter(|attempt| !attempt.is_discarded)
            .flat_map(Attempt::reviews);
        let settled: BTreeSet<_> = reviews.flat_map(|review| &review.settled).collect();
        without_repeats(unknowns.filter(|unknown| !settled.contains(unknown)))
    }
}

fn without_repeats<'a>(items: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(*item)).cloned().collect()
}
