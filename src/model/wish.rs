//! A run as it is asked for.

use serde::{Deserialize, Serialize};

/// What is `None` comes from the settings, and an empty command means none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wish {
    /// A loop's id, a part of its id or title, or a file.
    pub name: String,
    pub task: String,
    pub goal: Option<String>,
    pub agent: Option<String>,
    pub reviewer: Option<String>,
    pub setup: Option<String>,
    pub check: Option<String>,
    pub from: Option<String>,
    /// As typed.
    pub max_usd: Option<String>,
}
