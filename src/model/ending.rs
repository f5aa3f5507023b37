//! How a driven run ends, or stops to wait for a person. These types are stored in its events file.

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{ApprovalNeed, CapReached, EnvironmentLimit, Failure, ObjectId, Outcome, Stage, Time};

/// What makes a pass a qualified one. Its word is added to the verdict, as in `PASS-NO-CHECK`.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Display,
    IntoStaticStr,
    VariantArray,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "SCREAMING-KEBAB-CASE", const_into_str)]
pub enum Reservation {
    NoCheck,
    OpenHighFinding,
    SilentReview,
    WeakenedTest,
    ChangedTest,
    FewerTests,
    NoFix,
    FlakyCheck,
    EnvLimit,
    /// Only runs that were stored in format 2 have this. Their checks ran in the agent's worktree.
    IgnoredFiles,
    ChangedCriterion,
    WithDeferrals,
    Unfinished,
    UntilUnmet,
    ItemsSetAside,
    NoGain,
    QualifiedChild,
    NotRepeated,
}

impl Reservation {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoCheck => "no objective check ran",
            Self::OpenHighFinding => "a high finding is still open",
            Self::SilentReview => "a node passed review without any evidence",
            Self::WeakenedTest => "a test was weakened",
            Self::ChangedTest => "the check needs a change to its tests or their runner",
            Self::FewerTests => "fewer tests ran than before",
            Self::NoFix => "no change to the code made the failing test pass",
            Self::FlakyCheck => "a check failed before it passed",
            Self::EnvLimit => "a part could not be verified here",
            Self::IgnoredFiles => "ignored files lay beside the commit when it was checked",
            Self::ChangedCriterion => "a criterion of the contract was changed",
            Self::WithDeferrals => "something was deferred or set aside",
            Self::Unfinished => "a part of the loop was never done",
            Self::UntilUnmet => "a repeat used up its passes before its condition was met",
            Self::ItemsSetAside => "an item failed, and was set aside",
            Self::NoGain => "no gain was measured",
            Self::QualifiedChild => "a child run passed with reservations",
            Self::NotRepeated => {
                "the loop's text repeats nodes or starts other loops, and it has no bullet for that"
            }
        }
    }
}

/// What a step gate asks the operator to approve.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepApproval {
    #[serde(rename = "node")]
    pub stage: Stage,
    pub need: ApprovalNeed,
    /// The gate asks whether the node may start. Otherwise it asks whether its work may be committed.
    pub is_before: bool,
    /// The gate holds a maker's question. The reply is a note, with which a maker goes on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_question: bool,
}

/// Why a driver stopped driving.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Passed(Vec<Reservation>),
    /// The exit criteria were not met. The text is one line on why, and then any output.
    Failed(String),
    /// A stage kept failing, or failed in a way that needs a person.
    Halted {
        stage: Stage,
        /// What the stage did to be halted, such as "failed four times".
        why: String,
        failure: Failure,
        /// The limit of this machine that the operator may accept in order to go on.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        limit: Option<Box<EnvironmentLimit>>,
    },
    /// The run waits at a step gate.
    Asks(StepApproval),
    /// The run waits at a budget gate.
    Capped(CapReached),
    /// Nothing can be done until a child run goes on. The text says which, and why.
    Waits(String),
    Stopped,
    RolledBack,
}

impl Ending {
    /// The run's verdict. It holds none of an agent's words, so whoever reads it in the artifact
    /// classifies it as loopdeck does.
    pub fn verdict(&self) -> String {
        match self {
            Self::Passed(reservations) => {
                let mut words = vec!["PASS"];
                words.extend(reservations.iter().map(Reservation::into_str));
                words.join("-")
            }
            Self::Failed(_) => "FAIL".into(),
            Self::Halted { failure, .. } => format!("HALTED-{}", failure.class),
            Self::Asks(_) => "HALTED-Approval".into(),
            Self::Capped(_) => "HALTED-Budget".into(),
            Self::Waits(_) => "HALTED-Child".into(),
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
            | Self::Waits(_)
            | Self::Stopped
            | Self::RolledBack => Outcome::Halted,
        }
    }

    /// Whether every node was done and the exit criteria were decided.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Passed(_) | Self::Failed(_))
    }

    /// Whether the run waits at a halt, step or budget gate, be that its own or a child's, and so at
    /// no merge gate.
    pub fn is_at_gate(&self) -> bool {
        matches!(
            self,
            Self::Halted { .. } | Self::Asks(_) | Self::Capped(_) | Self::Waits(_)
        )
    }

    /// Says in one line why the run ended so. Any output that shows it follows on further lines.
    pub fn reason(&self) -> String {
        match self {
            Self::Passed(reservations) if reservations.is_empty() => {
                "the exit criteria are met".into()
            }
            Self::Passed(reservations) => {
                let explanations: Vec<_> = reservations
                    .iter()
                    .copied()
                    .map(Reservation::explanation)
                    .collect();
                let achieved = if reservations.contains(&Reservation::Unfinished) {
                    "nothing has failed"
                } else {
                    "the exit criteria are met"
                };
                format!("{achieved}, but {}", explanations.join(", and "))
            }
            Self::Failed(why) | Self::Waits(why) => why.clone(),
            Self::Halted {
                stage,
                why,
                failure,
                ..
            } => format!("{stage} {why}: {}", failure.text),
            Self::Asks(step) if step.is_question => {
                format!("{} asks: {}", step.stage, step.need.why)
            }
            Self::Asks(StepApproval {
                stage,
                need,
                is_before,
                ..
            }) => {
                let purpose = if *is_before { "to start" } else { "to commit" };
                format!(
                    "{stage} needs {} approval {purpose}: {}",
                    need.class, need.why
                )
            }
            Self::Capped(reached) => reached.to_string(),
            Self::Stopped => "it was stopped".into(),
            Self::RolledBack => "it was rolled back".into(),
        }
    }
}

/// The last thing that a driver records before it exits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Closing {
    pub at: Time,
    pub ending: Ending,
    /// The branch's last commit. After a pass or a fail, that is the commit that was checked.
    pub tip: ObjectId,
    /// The commit that holds the run's records. A run of format 2 has them in `tip`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub records: Option<ObjectId>,
    /// The branch changes something outside the state folders.
    pub has_work: bool,
    /// A commit that holds the uncommitted work of the stage at which the run stopped.
    pub pending: Option<ObjectId>,
    /// What could not be cleaned up, for the operator to read.
    pub remarks: Vec<String>,
}
