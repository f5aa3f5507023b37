//! Findings as the agents of a driven run report them. These types are stored: see
//! docs/reference/stored-state.md.

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{ProposedWork, Severity};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Display,
    IntoStaticStr,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum FindingStatus {
    Open,
    Fixed,
    /// The finding turned out to be wrong.
    Refuted,
}

/// What kind of trouble a finding is, which decides what can be done about it.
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
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", const_into_str)]
pub enum FindingTag {
    /// A change of the code can fix it.
    Defect,
    /// This machine cannot verify the work, as when a check needs a database that is not there.
    EnvLimit,
    /// It comes and goes.
    Flaky,
}

/// What an agent has to say about getting past a finding.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    /// A reviewer's account of the cause.
    pub diagnosis: Option<String>,
    /// Another way to verify the work, in words.
    pub instead: Option<String>,
    /// The command for that other way.
    pub command: Option<String>,
}

/// A finding as one answer reports it. It is new, unless an earlier finding has the same id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportedFinding {
    pub id: Option<String>,
    pub severity: Option<Severity>,
    pub status: FindingStatus,
    pub text: String,
    /// The place in the code that the finding is about.
    pub location: Option<String>,
    /// The field that the finding belongs to, such as security.
    pub domain: Option<String>,
    #[serde(default)]
    pub tag: Option<FindingTag>,
    #[serde(default)]
    pub advice: Advice,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<ProposedWork>,
    /// The id of an earlier finding of which this one is another case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant_of: Option<String>,
}

impl ReportedFinding {
    /// Makes an open finding of which only the text is known.
    pub fn open(text: String) -> Self {
        Self {
            id: None,
            severity: None,
            status: FindingStatus::Open,
            text,
            location: None,
            domain: None,
            tag: None,
            advice: Advice::default(),
            work: None,
            variant_of: None,
        }
    }
}
