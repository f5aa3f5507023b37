//! What running a change's tests has shown, beyond that the check passes. These types are stored:
//! see docs/reference/stored-state.md.

use serde::{Deserialize, Serialize};

use super::{CommandExit, ObjectId};

/// What a file has to do with the check.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestFileKind {
    /// It is a test, a fixture or a snapshot, or a source file that ends in a module of tests.
    Test,
    /// It is a source file with tests among its code, which cannot be put back without that.
    InlineTests,
    /// It decides how the tests are run: the runner's settings, a hook of the runner, or a script
    /// that the check names.
    Runner,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangedTestFile {
    pub path: String,
    pub kind: TestFileKind,
    /// The first lines that changed, each behind `+` or `-`. For inline tests, these name the tests.
    pub lines: Vec<String>,
}

/// How a change has touched what its check relies on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TestChanges {
    /// The node at which the check was seen to fail. The changes count from there, or else from
    /// the base.
    pub since_node: Option<u32>,
    /// A new test is not among these. Without a failing node, nor is one that has only gained lines.
    pub files: Vec<ChangedTestFile>,
    /// Something has changed that is no test and no part of the runner.
    pub changes_code: bool,
    /// In a run that is to fix a bug, how the test failed without meeting it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hollow_test: Option<HollowTest>,
    /// How many tests were folded into others, or went with their code.
    pub retired_tests: u32,
    /// A commit of the work with the changed tests and runner put back, if there are any.
    pub put_back: Option<ObjectId>,
    /// A commit of the base's code with the work's tests, if that is worth a run.
    pub without_change: Option<ObjectId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HollowTest {
    /// It failed for want of this name, which neither the base nor the task has.
    MissingName(String),
    /// It looks at the text of this file, which the fix then changed.
    ReadsText(String),
}

/// The runs of one check on the trees around a change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub changes: TestChanges,
    pub on_base: Option<CommandExit>,
    /// The run at the node where the check had to fail.
    pub at_failing_node: Option<CommandExit>,
    pub on_work: Option<CommandExit>,
    /// The run on `TestChanges::put_back`.
    pub put_back: Option<CommandExit>,
    /// The run on `TestChanges::without_change`.
    pub without_change: Option<CommandExit>,
}
