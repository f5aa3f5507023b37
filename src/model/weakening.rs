//! Changes that make the tests easier to pass. See docs/reference/weakened-tests.md. `Weakening` is stored in
//! a run's events.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr};

use super::Problem;

/// A weakening with no higher rating than this is shown, but is no cause for alarm. An example is a
/// test that was deleted together with the code that it tested.
const MAX_HARMLESS_RATING: u8 = 3;

/// The way in which a change makes the tests easier to pass.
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
    /// A test is marked as one that is expected to fail.
    ExpectedFailure,
    /// A test is marked as the only one to run, as with `it.only`.
    Only,
    /// A failure is caught and ignored.
    #[strum(serialize = "failure-swallowed")]
    Swallowed,
    /// A command that runs the tests demands less than it did.
    CommandRelaxed,
    CoverageLowered,
}

/// One change that makes the tests easier to pass.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Weakening {
    pub file: String,
    pub line: u32,
    /// The code is gone, so `line` is a line of the old file.
    pub removed: bool,
    pub kind: WeakeningKind,
    /// How grave the change is, from 1 to 10.
    pub rating: u8,
    /// What was changed, in words.
    pub text: String,
    /// The start of the code on that line.
    pub code: String,
}

impl Weakening {
    /// Whether the change is a cause for alarm.
    pub fn is_grave(&self) -> bool {
        self.rating > MAX_HARMLESS_RATING
    }

    /// Returns the file and the line, as in `tests/cart.rs:12`.
    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// Whether both are the same change, though lines may have moved since.
    pub fn is_same(&self, other: &Self) -> bool {
        self.file == other.file
            && self.kind == other.kind
            && self.text == other.text
            && self.code == other.code
    }
}

impl fmt::Display for Weakening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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

/// The result of searching a change for weakened tests.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Audit {
    /// The gravest comes first.
    pub weakened: Vec<Weakening>,
    /// How many fewer tests a runner will count for honest reasons: they were folded into a table or
    /// another test, or went with the code that they tested.
    #[serde(skip)]
    pub retired_tests: u32,
    /// The number of files that the change touches.
    pub files: usize,
    /// The files that may hold tests, but could not be read.
    pub unread: Vec<Problem>,
}

/// Whether a path looks like a test's, as `tests/cart.rs`, `cart.spec.ts` and `CartTest.java` do.
pub fn is_test_file(path: &Path) -> bool {
    path.to_string_lossy()
        .split(|c: char| !c.is_alphanumeric())
        .any(|word| matches!(word, "test" | "tests" | "spec" | "specs") || word.ends_with("Test"))
}
