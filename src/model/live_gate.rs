//! Gates at which a process waits, and goes on once it has the answer. These types are stored: see
//! docs/reference/stored-state.md.

use std::path::Path;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{ApprovalNeed, CapReached, GateKind, RunId, Time};
use crate::clock;

/// An id is short enough to type, and long enough not to clash.
const ID_CHARS: usize = 10;

/// A question for the operator from a process that is waiting for the answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LiveGate {
    /// A random id. The one that the operator sees is `gate_id`.
    pub id: String,
    /// The time at which the question was asked.
    pub at: Time,
    /// Who asks: a driven run, an agent's session, or a script's process.
    pub asker: String,
    pub run: Option<RunId>,
    pub branch: Option<String>,
    /// The folder in which the asker works.
    pub folder: String,
    pub question: Question,
}

/// What a live gate asks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// An agent wants to make a tool call that needs approval.
    Tool {
        need: ApprovalNeed,
        /// The call, as it is shown to the operator.
        command: String,
        /// The call would run outside the agent's sandbox.
        leaves_sandbox: bool,
    },
    /// An agent or a script has asked for approval itself, with `loopdeck gate`.
    Step(ApprovalNeed),
    /// A cap is reached, and the work can go on only if it is raised.
    Budget(CapReached),
}

/// A tool call that was denied, since nobody answered its gate in time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UnansweredCall {
    /// The call, with any token in it masked.
    pub command: String,
    /// Why it needed a person.
    pub why: String,
}

impl LiveGate {
    /// Makes a gate that belongs to no run and no branch.
    pub fn new(asker: String, folder: &Path, question: Question) -> Self {
        Self {
            id: Uuid::new_v4().simple().to_string()[..ID_CHARS].into(),
            at: clock::now(),
            asker,
            run: None,
            branch: None,
            folder: folder.display().to_string(),
            question,
        }
    }

    pub fn kind(&self) -> GateKind {
        match self.question {
            Question::Tool { .. } => GateKind::Tool,
            Question::Step(_) => GateKind::Step,
            Question::Budget(_) => GateKind::Budget,
        }
    }

    /// Returns the name under which the gate is shown: its run, its branch, or else its asker.
    pub fn name(&self) -> &str {
        self.run
            .as_ref()
            .map(RunId::as_str)
            .or(self.branch.as_deref())
            .unwrap_or(&self.asker)
    }

    /// Returns the id that commands take, such as `tool/loop/fix@3f9a0c12de`.
    pub fn gate_id(&self) -> String {
        format!("{}/{}@{}", self.kind(), self.name(), self.id)
    }

    /// Returns the approval that is asked for. A budget gate asks for none.
    pub fn need(&self) -> Option<&ApprovalNeed> {
        match &self.question {
            Question::Tool { need, .. } | Question::Step(need) => Some(need),
            Question::Budget(_) => None,
        }
    }

    /// Whether both gates ask the same, so that an approval "for this run" of one holds for the
    /// other.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.asker == other.asker && self.folder == other.folder && self.question == other.question
    }
}
