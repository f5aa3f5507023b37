//! A change that makes the tests easier to pass. These types are part of the journal's format.

use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr};

use serde::{Deserialize, Serialize};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    IntoStaticStr,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum WeakeningKind {
    AssertionDeleted,
    AssertionLoosened,
    TestDeleted,
    TestSkipped,
    ExpectedFailure,
    Only,
    #[strum(serialize = "failure-swallowed")]
    Swallowed,
    CommandRelaxed,
    CoverageLowered,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Weakening {
    pub file: String,
    pub line: u32,
    /// What it names is gone, so the line is one of the old file's.
    pub removed: bool,
    pub kind: WeakeningKind,
    /// From 1 to 10.
    pub rating: u8,
    pub text: String,
    /// The start of that line.
    pub code: String,
}

impl Weakening {
    /// A test that went with the code that it tested is shown, and is no cause for alarm.
    pub fn is_grave(&self) -> bool {
        self.rating > 3
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// Whether both are the same change, though lines may have moved since.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.file, self.kind, &self.text, &self.code)
            == (&other.file, other.kind, &other.text, &other.code)
    }
}

impl std::fmt::Display for Weakening {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} ({}/10) {}: {}",
            self.place(),
            self.rating,
            self.text,
            self.code
        )
    }
}

/// What a look at a change's tests has shown.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Audit {
    /// Gravest first.
    pub weakened: Vec<Weakening>,
    /// How many files the change touches.
    pub files: usize,
    /// The files that may hold tests, and could not be read.
    pub unread: Vec<super::Problem>,
}

pub fn is_test_file(path: &std::path::Path) -> bool {
    let path = path.to_string_lossy();
    let is_marked =
        |word: &str| ["test", "tests", "spec", "specs"].contains(&word) || word.ends_with("Test");
    path.split(|c: char| !c.is_alphanumeric()).any(is_marked)
}
