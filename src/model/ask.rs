//! A live question: a process waits at it, and goes on with the answer. These types are part of the journal's format.

use serde::{Deserialize, Serialize};

use super::{ApprovalNeed, CapReached, GateKind, RunId, Time};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LiveGate {
    pub id: String,
    pub at: Time,
    /// The driven run that asks, or else the agent's session or the script's process.
    pub asker: String,
    pub run: Option<RunId>,
    pub branch: Option<String>,
    pub folder: String,
    pub question: Question,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Tool {
        need: ApprovalNeed,
        command: String,
        leaves_sandbox: bool,
    },
    Step(ApprovalNeed),
    Budget(CapReached),
}

impl LiveGate {
    pub fn new(asker: String, folder: &std::path::Path, question: Question) -> Self {
        let id = uuid::Uuid::new_v4().simple().to_string()[..10].into();
        Self {
            id,
            at: crate::clock::now(),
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

    pub fn name(&self) -> &str {
        self.run
            .as_ref()
            .map(RunId::as_str)
            .or(self.branch.as_deref())
            .unwrap_or(&self.asker)
    }

    pub fn gate_id(&self) -> String {
        format!("{}/{}@{}", self.kind(), self.name(), self.id)
    }

    pub fn need(&self) -> Option<&ApprovalNeed> {
        match &self.question {
            Question::Tool { need, .. } | Question::Step(need) => Some(need),
            Question::Budget(_) => None,
        }
    }

    /// Whether an answer "for this run" to one holds for the other.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.asker, &self.folder, &self.question)
            == (&other.asker, &other.folder, &other.question)
    }
}
