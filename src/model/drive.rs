//! A driven run as the journal has it. The kernel and the board both read this, and only the fold in
//! `record` changes it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{
    Answer, ApprovalNeed, CallEnd, CallReply, Cap, Closing, CommandExit, ConfidenceBlock,
    DropCause, Ending, EnvironmentLimit, Failure, FailureClass, Inspection, Job, LockedLoop,
    LoopDef, NodeResult, ObjectId, Outcome, Reservation, Review, RunId, RunSpec, Spent, Stage,
    StepApproval, Tier, Time, Weakening,
};

/// No node gets more attempts than this before a person is asked.
pub const MAX_ATTEMPTS: u32 = 4;
pub const MAX_ROUNDS: u32 = 3;

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    /// Counts through the whole run, and names the call's log.
    pub number: u32,
    pub job: Job,
    pub tier: Option<Tier>,
    pub began: Time,
    /// `None` while it runs, and for good if its driver died.
    pub end: Option<CallEnd>,
    /// What loopdeck metered, as opposed to what an agent reported.
    pub spent: Option<Spent>,
    pub transcript: Option<String>,
}

impl Call {
    pub fn cost_usd(&self) -> Option<f64> {
        self.spent
            .map_or_else(|| self.end.as_ref()?.cost_usd, |spent| spent.priced())
    }

    /// Toward a cap.
    pub fn counted(&self) -> f64 {
        self.spent
            .map(|spent| spent.counted())
            .or(self.cost_usd())
            .unwrap_or(0.0)
    }

    pub fn reply(&self) -> Option<&CallReply> {
        self.end.as_ref().map(|end| &end.reply)
    }

    pub fn rate_limit(&self) -> Option<&Failure> {
        match self.reply()? {
            CallReply::Fault(failure) if failure.class == FailureClass::RateLimit => Some(failure),
            _ => None,
        }
    }

    pub fn is_agent_call(&self) -> bool {
        matches!(self.job, Job::Make | Job::Review | Job::Judge)
    }
}

/// A node's commit, and its place in the order in which the run's nodes were committed.
#[derive(Debug, Clone, PartialEq)]
pub struct Landing {
    pub order: u32,
    pub commit: ObjectId,
}

#[derive(Debug, Clone, PartialEq)]
pub enum AttemptState {
    Open,
    Failed(Failure),
    Dropped(DropCause),
    Landed(Landing),
}

/// One attempt at a node, or at the exit criteria.
#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub round: u32,
    pub stage: Stage,
    /// From 1, among those that count.
    pub number: u32,
    pub tier: Tier,
    /// It has a worktree of its own, beside other nodes.
    pub in_lane: bool,
    /// It begins by discarding what the attempts before it did.
    pub rewinds: bool,
    /// The commit at which it began.
    pub head: Option<ObjectId>,
    /// The present driver has made its worktree ready.
    pub is_prepared: bool,
    pub needs_setup: bool,
    /// Ignored files that its checks could use, and that its commit lacks.
    pub beside: Vec<String>,
    pub calls: Vec<Call>,
    /// The last call is under way.
    pub is_calling: bool,
    pub state: AttemptState,
    /// It counts toward the limits, which a person's resume renews.
    pub counts: bool,
    pub is_approved: bool,
    /// Its work is no longer in the worktree.
    pub is_discarded: bool,
    pub is_rolled_back: bool,
}

pub struct CheckResult<'a> {
    pub exit: &'a CommandExit,
    /// It failed, and then passed.
    pub is_flaky: bool,
}

/// What the operator has said of the run's findings.
#[derive(Debug, Clone, PartialEq)]
pub enum Ruling {
    /// Those that were set aside are to be worked on again.
    SentBack,
    Deferred {
        finding: String,
        why: String,
    },
    Accepted(EnvironmentLimit),
}

impl Attempt {
    /// The replies to one kind of call, apart from rate limits.
    pub fn replies(&self, job: Job) -> impl DoubleEndedIterator<Item = &CallReply> {
        self.calls
            .iter()
            .filter(move |call| call.job == job && call.rate_limit().is_none())
            .filter_map(Call::reply)
    }

    pub fn answer(&self) -> Option<&Answer> {
        self.replies(Job::Make).find_map(|reply| {
            if let CallReply::Answer(answer) = reply {
                Some(answer)
            } else {
                None
            }
        })
    }

    pub fn exits(&self, job: Job) -> impl DoubleEndedIterator<Item = &CommandExit> {
        self.replies(job).filter_map(|reply| {
            if let CallReply::Exit(exit) = reply {
                Some(exit)
            } else {
                None
            }
        })
    }

    /// Each check once, as it came out in the end. One that has failed and not yet run again is left out.
    pub fn checks(&self) -> Vec<CheckResult<'_>> {
        let mut again = self.exits(Job::Recheck);
        let tested = |exit| match CommandExit::deserves_rerun(exit) {
            true => {
                let over = (self.state != AttemptState::Open).then_some(CheckResult {
                    exit,
                    is_flaky: false,
                });
                again
                    .next()
                    .map(|exit| CheckResult {
                        exit,
                        is_flaky: exit.has_passed(),
                    })
                    .or(over)
            }
            false => Some(CheckResult {
                exit,
                is_flaky: false,
            }),
        };
        self.exits(Job::Check).filter_map(tested).collect()
    }

    /// The check that has just failed, and must run once more.
    pub fn to_recheck(&self) -> Option<&CommandExit> {
        self.exits(Job::Check)
            .filter(|exit| exit.deserves_rerun())
            .nth(self.replies(Job::Recheck).count())
    }

    pub fn seen(&self) -> Option<&Inspection> {
        self.calls
            .iter()
            .rev()
            .find_map(|call| call.end.as_ref()?.seen.as_ref())
    }

    pub fn weakened(&self) -> &[Weakening] {
        self.seen().map_or(&[], |seen| &seen.weakened)
    }

    pub fn reviews(&self) -> impl DoubleEndedIterator<Item = &Review> {
        self.replies(Job::Review).filter_map(|reply| {
            if let CallReply::Review(review) = reply {
                Some(review)
            } else {
                None
            }
        })
    }

    pub fn tree(&self) -> Option<&ObjectId> {
        self.calls
            .iter()
            .rev()
            .find_map(|call| call.end.as_ref()?.tree.as_ref())
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let AttemptState::Failed(failure) = &self.state {
            Some(failure)
        } else {
            None
        }
    }

    pub fn landing(&self) -> Option<&Landing> {
        if let AttemptState::Landed(landing) = &self.state {
            Some(landing)
        } else {
            None
        }
    }

    /// The gravest thing for which its maker or a reviewer asked for a person.
    pub fn need(&self) -> Option<&ApprovalNeed> {
        let by_reviewers = self
            .reviews()
            .filter_map(|review| review.needs_approval.as_ref());
        by_reviewers
            .chain(
                self.answer()
                    .and_then(|answer| answer.needs_approval.as_ref()),
            )
            .max_by_key(|need| need.class)
    }

    /// What it did, in the maker's words or by its command's ending.
    pub fn summary(&self) -> Option<String> {
        let said = self.answer().map(|answer| answer.summary.clone());
        said.or_else(|| self.exits(Job::Run).next().map(CommandExit::headline))
    }

    /// `PASS`, `SKIPPED`, a failure's class, or `pending`.
    pub fn result(&self) -> &'static str {
        match &self.state {
            AttemptState::Landed(_) => self
                .answer()
                .map_or(NodeResult::Pass, |answer| answer.result)
                .into_str(),
            AttemptState::Failed(failure) => failure.class.into_str(),
            AttemptState::Open | AttemptState::Dropped(_) => "pending",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct RunLog {
    pub id: RunId,
    pub spec: Arc<RunSpec>,
    pub locked: Arc<LockedLoop>,
    pub started: Time,
    pub changed_at: Time,
    pub round: u32,
    /// The round in which a person last resumed it. The cap on rounds counts from there.
    pub first_round: u32,
    /// Why the round before this one was not enough.
    pub unmet: Option<String>,
    /// Oldest first.
    pub attempts: Vec<Arc<Attempt>>,
    /// In this round: the nodes that have landed, and those that a person has let start.
    pub finished: BTreeSet<u32>,
    pub allowed: BTreeSet<u32>,
    pub calls: u32,
    /// That of its terms, until a person raises it.
    pub cap: Cap,
    /// The operator's, oldest first.
    pub notes: Vec<String>,
    /// Each with the position of the first attempt that came after it.
    pub rulings: Vec<(usize, Ruling)>,
    /// The refs that hold discarded or unfinished work.
    pub saved: Vec<String>,
    /// The uncommitted work with which it last stopped, until that is committed or discarded.
    pub pending: Option<ObjectId>,
    /// How often a person has overruled or redirected it, and rolled it back.
    pub overrides: u32,
    pub rollbacks: u32,
    /// `None` while it runs, and if its driver died.
    pub closing: Option<Closing>,
    /// A rollback's id and how things stood before it, for as long as it can be undone.
    pub before_rollback: Option<(String, Arc<RunLog>)>,
}

impl RunLog {
    pub fn definition(&self) -> &LoopDef {
        &self.locked.definition
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.closing.as_ref().map(|closing| &closing.ending)
    }

    /// Those that no rollback has taken away.
    pub fn standing(&self) -> impl DoubleEndedIterator<Item = &Attempt> + Clone {
        self.attempts
            .iter()
            .map(|own| &**own)
            .filter(|own| !own.is_rolled_back)
    }

    /// The attempts at a stage in this round.
    pub fn attempts_at(&self, stage: Stage) -> impl DoubleEndedIterator<Item = &Attempt> + Clone {
        self.standing()
            .filter(move |own| own.stage == stage && own.round == self.round)
    }

    pub fn latest(&self, stage: Stage) -> Option<&Attempt> {
        self.attempts_at(stage).next_back()
    }

    /// The attempts that finished this round's nodes.
    pub fn landed(&self) -> impl DoubleEndedIterator<Item = &Attempt> + Clone {
        self.standing()
            .filter(|own| own.round == self.round && own.landing().is_some())
    }

    /// The commands that must pass at a stage, in order.
    pub fn checks(&self, stage: Stage) -> impl Iterator<Item = &String> {
        let node = stage.and_then(|number| self.definition().node(number));
        let objective = self
            .spec
            .checks
            .iter()
            .filter(move |_| node.is_none_or(|node| node.checks_project));
        let in_force = |check| match self
            .limits()
            .find(|limit| limit.replaces.as_ref() == Some(check))
        {
            Some(limit) => limit.command.as_ref(),
            None => Some(check),
        };
        let added = self
            .limits()
            .filter(move |limit| limit.stage == stage && limit.replaces.is_none());
        let own = node
            .into_iter()
            .flat_map(|node| &node.checks)
            .chain(objective);
        own.filter_map(in_force)
            .chain(added.filter_map(|limit| limit.command.as_ref()))
    }

    /// Those that the operator has accepted.
    pub fn limits(&self) -> impl Iterator<Item = &EnvironmentLimit> {
        self.rulings.iter().filter_map(|(_, own)| {
            if let Ruling::Accepted(limit) = own {
                Some(limit)
            } else {
                None
            }
        })
    }

    /// The weakenings with which nodes were committed.
    pub fn weakened(&self) -> impl Iterator<Item = &Weakening> {
        self.standing()
            .filter(|own| own.landing().is_some())
            .flat_map(Attempt::weakened)
    }

    pub fn all_calls(&self) -> impl Iterator<Item = &Call> + Clone {
        self.attempts.iter().flat_map(|own| &own.calls)
    }

    /// What its agents have reported. Unknown if they were called and reported nothing.
    pub fn cost_usd(&self) -> Option<f64> {
        let reported = sum_dollars(self.all_calls());
        reported
            .or((self.definition().agent_nodes() == 0 && self.spec.goal.is_none()).then_some(0.0))
    }

    /// The whole run's block: its weakest node's score, with what any node left unverified.
    pub fn block(&self) -> ConfidenceBlock {
        const RISKS: [&str; 4] = ["low", "medium", "high", "critical"];
        let blocks = || {
            self.landed()
                .filter_map(Attempt::answer)
                .map(|answer| &answer.block)
        };
        let gather = |list: fn(&ConfidenceBlock) -> &Vec<String>| {
            let mut seen = BTreeSet::new();
            blocks()
                .flat_map(list)
                .filter(|item| seen.insert(*item))
                .cloned()
                .collect()
        };
        let risks = blocks().filter_map(|block| block.risk.as_ref());
        ConfidenceBlock {
            confidence: blocks()
                .filter_map(|block| block.confidence)
                .reduce(f64::min),
            risk: risks
                .max_by_key(|risk| {
                    RISKS
                        .iter()
                        .position(|known| risk.eq_ignore_ascii_case(known))
                })
                .cloned(),
            evidence: gather(|block| &block.evidence),
            unknown: gather(|block| &block.unknown),
            missing_evidence: gather(|block| &block.missing_evidence),
        }
    }
}

/// Rounded, so that 0.1 and 0.2 make 0.3.
pub fn sum_dollars<'a>(calls: impl Iterator<Item = &'a Call>) -> Option<f64> {
    let sum = calls.filter_map(Call::cost_usd).reduce(|a, b| a + b)?;
    Some((sum * 1e9).round() / 1e9)
}

/// `node 3`, or `the exit criteria`.
pub fn stage_name(stage: Stage) -> String {
    stage.map_or("the exit criteria".into(), |node| format!("node {node}"))
}

impl Ending {
    /// Only our own words, so that a reader of the artifact classifies them as we do.
    pub fn verdict(&self) -> String {
        match self {
            Self::Passed(reservations) => ["PASS"]
                .into_iter()
                .chain(reservations.iter().map(|own| own.into_str()))
                .collect::<Vec<_>>()
                .join("-"),
            Self::Failed(_) => "FAIL".into(),
            Self::Halted { failure, .. } => format!("HALTED-{}", failure.class.into_str()),
            Self::Asks(_) => "HALTED-Approval".into(),
            Self::Capped(_) => "HALTED-Budget".into(),
            Self::Stopped => "HALTED-Stopped".into(),
            Self::RolledBack => "HALTED-Rolled Back".into(),
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Passed(reservations) if reservations.is_empty() => Outcome::Pass,
            Self::Passed(_) => Outcome::Qualified,
            Self::Failed(_) => Outcome::Fail,
            Self::Halted { .. }
            | Self::Asks(_)
            | Self::Capped(_)
            | Self::Stopped
            | Self::RolledBack => Outcome::Halted,
        }
    }

    /// Every node was done, and the exit criteria decided.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Passed(_) | Self::Failed(_))
    }

    /// The run waits at a gate of its own, and so at no merge gate.
    pub fn is_at_gate(&self) -> bool {
        matches!(self, Self::Halted { .. } | Self::Asks(_) | Self::Capped(_))
    }

    /// One line on why, and then any output that shows it.
    pub fn reason(&self) -> String {
        let reservation = |own: &Reservation| match own {
            Reservation::NoCheck => "no objective check ran",
            Reservation::IgnoredFiles => "ignored files lay beside the commit when it was checked",
            Reservation::ChangedCriterion => "a criterion of the contract was changed",
            Reservation::OpenHighFinding => "a high finding is still open",
            Reservation::SilentReview => "a node passed review without any evidence",
            Reservation::WeakenedTest => "a test was weakened",
            Reservation::FlakyCheck => "a check failed before it passed",
            Reservation::EnvLimit => "a part could not be verified here",
            Reservation::LeftOpen => "something was deferred or set aside",
        };
        match self {
            Self::Passed(reservations) => {
                let all: Vec<_> = reservations.iter().map(reservation).collect();
                format!(
                    "the exit criteria are met{}{}",
                    if all.is_empty() { "" } else { ", but " },
                    all.join(", and ")
                )
            }
            Self::Failed(why) => why.clone(),
            Self::Halted {
                stage,
                why,
                failure,
                ..
            } => format!("{} {why}: {}", stage_name(*stage), failure.text),
            Self::Asks(StepApproval {
                node,
                need,
                is_before,
            }) => {
                let when = if *is_before { "to start" } else { "to commit" };
                format!(
                    "node {node} needs {} approval {when}: {}",
                    need.class.into_str(),
                    need.why
                )
            }
            Self::Capped(reached) => reached.to_string(),
            Self::Stopped => "it was stopped".into(),
            Self::RolledBack => "it was rolled back".into(),
        }
    }
}
