//! Work that a finding calls for.

use serde::{Deserialize, Serialize};

use super::{Fingerprint, RunId, RunRequest, Severity, title_of};

/// The run that an agent proposes for one of its findings. This is stored with the finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProposedWork {
    /// The name of a listed loop, and never a path.
    #[serde(rename = "loop")]
    pub loop_name: Option<String>,
    pub task: Option<String>,
    /// The first thing to do has the rank 1.
    pub rank: Option<u32>,
}

/// An open finding that one key turns into a run.
#[derive(Debug, Clone, PartialEq)]
pub struct Suggestion {
    /// This is the same in every run that reports the finding in the same words.
    pub key: Fingerprint,
    pub loop_name: String,
    pub task: String,
    pub severity: Option<Severity>,
    pub finding: String,
    pub location: Option<String>,
    /// The latest run to report it.
    pub found_by: RunId,
}

impl Suggestion {
    pub fn title(&self) -> String {
        title_of(&self.task).unwrap_or_default()
    }

    pub fn request(&self) -> RunRequest {
        RunRequest {
            name: self.loop_name.clone(),
            task: self.task.clone(),
            finding: Some(self.key),
            ..RunRequest::default()
        }
    }
}
