//! The queue: runs that are to be started one after another, with nobody there. `Queue` is stored:
//! see docs/reference/stored-state.md.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_with::SerializeDisplay;
use strum::Display;

use super::{Fingerprint, Gate, RepoIndex, Run, RunId, RunRequest, Settled, Suggestion, Time};

/// One repository's queue. What has become of a started item is not stored here, since its run's
/// events say that.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Queue {
    pub mode: QueueMode,
    /// The items in the order in which they start.
    pub items: Vec<QueueItem>,
    /// What kept items from starting when that was last tried.
    pub hold: Option<QueueHold>,
    /// The forge's issues that have been added, so that none is added twice.
    pub issues: BTreeSet<String>,
    /// The suggestions that the operator does not want.
    pub declined: BTreeSet<Fingerprint>,
    pub wake_up: WakeUp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueMode {
    /// It has not been started, or has come to its end.
    #[default]
    Idle,
    Paused,
    /// It starts at this time.
    At(Time),
    Working,
}

/// A cap or a limit that holds the queue.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QueueHold {
    pub until: Time,
    pub why: String,
}

/// What cron needs in order to wake the queue.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WakeUp {
    /// The top of the repository.
    pub root: PathBuf,
    /// The variables that a run needs and cron does not set.
    pub variables: BTreeMap<String, String>,
    pub is_in_crontab: bool,
    /// Why the crontab could not be changed.
    pub fault: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QueueItem {
    /// Its run gets this as its handle, so one name serves for both.
    pub id: String,
    pub title: String,
    pub loop_id: String,
    pub request: RunRequest,
    pub asks_for_contract: bool,
    /// The id of the item from whose branch it starts.
    pub after: Option<String>,
    /// The forge's issue from which it was made.
    pub issue: Option<String>,
    /// The task as a list had it, by which the item is known even after it was edited.
    pub listed_as: Option<Fingerprint>,
    /// The operator has started the queue since the item was added, and has not paused it since.
    pub is_released: bool,
    pub launch: ItemLaunch,
}

/// How far an item has come toward having a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemLaunch {
    NotYet,
    /// The id is stored before the run is started. After a kill, the run's events file then shows
    /// whether it was, so that the item is neither lost nor run twice.
    Starting(RunId),
    Started(RunId),
    /// Its run could not be started, for this reason.
    Refused(String),
}

impl QueueItem {
    pub fn run(&self) -> Option<&RunId> {
        match &self.launch {
            ItemLaunch::Starting(run) | ItemLaunch::Started(run) => Some(run),
            ItemLaunch::NotYet | ItemLaunch::Refused(_) => None,
        }
    }
}

impl Queue {
    pub fn position(&self, id: &str) -> Option<usize> {
        self.items.iter().position(|item| item.id == id)
    }

    /// Whether it waits for a time, so that no run's end would set it going.
    pub fn needs_waking(&self) -> bool {
        matches!(self.mode, QueueMode::At(_)) || self.hold.is_some()
    }
}

/// Where an item stands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ItemStanding {
    /// It has no run yet, and could have one.
    Ready,
    /// The item that it comes after has yet to pass.
    WaitsForPredecessor,
    /// Its run has begun, and goes on when there is a place.
    WaitsForPlace,
    /// The day's cap has stopped its run, which goes on when that lifts.
    WaitsForCap,
    Running,
    /// Its agent or command waits for a person's answer.
    Asking,
    /// Its run waits at a halt, step or budget gate.
    AtGate,
    CutOff,
    /// The operator has stopped its run, or rolled that back.
    Stopped,
    Failed,
    Refused,
    /// The item that it comes after will not pass without a person.
    Stranded,
    /// Its run's events cannot be read.
    Lost,
    Passed,
    Settled(Settled),
}

/// The four words that sum the standings up.
#[derive(Debug, Clone, Copy, PartialEq, Display, SerializeDisplay)]
#[strum(serialize_all = "lowercase")]
pub enum ItemState {
    Waiting,
    Running,
    Done,
    Blocked,
}

impl ItemStanding {
    /// Whether its run has a driver.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Running | Self::Asking)
    }

    /// Whether its run waits at a halt, step or budget gate.
    pub fn is_at_gate(self) -> bool {
        matches!(self, Self::AtGate | Self::WaitsForCap)
    }

    pub fn state(self) -> ItemState {
        match self {
            Self::Ready | Self::WaitsForPredecessor | Self::WaitsForPlace | Self::WaitsForCap => {
                ItemState::Waiting
            }
            Self::Running => ItemState::Running,
            Self::Passed | Self::Settled(_) => ItemState::Done,
            Self::Asking
            | Self::AtGate
            | Self::CutOff
            | Self::Stopped
            | Self::Failed
            | Self::Refused
            | Self::Stranded
            | Self::Lost => ItemState::Blocked,
        }
    }
}

/// An item as the board shows it.
#[derive(Debug, Clone, PartialEq)]
pub struct ItemStatus {
    pub item: QueueItem,
    pub standing: ItemStanding,
    /// Why it waits, is blocked or is done. A running item has one only while it waits for its agent.
    pub reason: Option<String>,
    pub run: Option<Arc<Run>>,
    pub gate: Option<Arc<Gate>>,
}

/// A repository's queue as the board shows it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct QueueStatus {
    pub repo: RepoIndex,
    pub mode: QueueMode,
    pub hold: Option<QueueHold>,
    /// Why cron will not wake it.
    pub wake_up_fault: Option<String>,
    pub items: Vec<ItemStatus>,
    /// The work that findings call for, in rank order.
    pub suggestions: Vec<Suggestion>,
}

impl QueueStatus {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.suggestions.is_empty()
    }

    /// Whether it is at work or will be, so that there is something to pause.
    pub fn is_going(&self) -> bool {
        match self.mode {
            QueueMode::Idle | QueueMode::Paused => false,
            QueueMode::At(_) => true,
            // A reboot leaves the mode as it was.
            QueueMode::Working => {
                self.hold.is_some() || self.items.iter().any(|item| item.standing.is_live())
            }
        }
    }
}
