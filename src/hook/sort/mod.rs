//! Sorts an agent's tool call: forbidden, in need of a person, ordinary, or only reading.
//!
//! This reads what a command says, and cannot see into the programs that it runs. It stops an
//! agent's shortcuts. Only a sandbox stops what is hidden in a script.
//!
//! `tools` takes the call apart. A shell line goes on to `line`, which has `shell` split it into
//! commands, or `salvage` if it cannot be parsed. `program` then sorts each command, and whatever
//! `wrappers` finds inside it. `risk` applies the `rules`, `names` judges the project's own tasks
//! and scripts, and `paths` says which files may be touched.

mod databases;
mod git;
mod git_writes;
mod installs;
mod line;
mod names;
mod operands;
mod paths;
mod patterns;
mod program;
mod queries;
mod readers;
mod requests;
mod risk;
mod rules;
mod salvage;
mod server_tools;
mod shell;
mod tasks;
#[cfg(test)]
mod tests;
mod tools;
mod wrappers;

use std::path::Path;

use crate::config::Config;
use crate::model::{ApprovalClass, ApprovalNeed};

pub use installs::{Install, commands_of, install_in};
pub use queries::is_gate_command;
pub use tools::{branch_switches, writes_loopstate};

/// What is to be done about a tool call. The variants are ordered from the mildest to the gravest.
#[derive(Debug, Clone, PartialEq, PartialOrd)]
pub enum CallClass {
    /// The call may run even without a sandbox. It only reads, edits the agent's own files, or is
    /// one of the run's own commands.
    Reads,
    /// The call may run in a sandbox.
    Ordinary,
    /// A person must approve the call. The text tells them why.
    Asks(ApprovalClass, String),
    /// Nobody can approve the call. The text tells the agent why.
    Forbidden(String),
}

impl CallClass {
    /// `action` completes the sentence "it ...", as "deploys" does.
    fn asks(class: ApprovalClass, action: &str) -> Self {
        Self::Asks(class, format!("it {action}"))
    }

    fn unclear() -> Self {
        Self::Asks(
            ApprovalClass::Operator,
            "what it would run cannot be told from its text".into(),
        )
    }

    /// `action` completes the sentence "an agent in a loop may not ...".
    fn forbidden(action: &str) -> Self {
        Self::Forbidden(format!("an agent in a loop may not {action}"))
    }

    /// Returns the graver of the two.
    fn or_worse(self, other: Self) -> Self {
        if other > self { other } else { self }
    }

    /// Returns the gravest of these, or `Reads` if there are none.
    fn worst_of(all: impl IntoIterator<Item = Self>) -> Self {
        all.into_iter().fold(Self::Reads, Self::or_worse)
    }

    /// Returns the approval that the call needs, if it needs one and can be given one.
    pub fn need(&self) -> Option<ApprovalNeed> {
        match self {
            Self::Asks(class, why) => Some(ApprovalNeed {
                class: *class,
                why: why.clone(),
            }),
            _ => None,
        }
    }
}

/// Where the agent works, and what it must leave alone.
pub struct ToolPolicy<'a> {
    pub config: &'a Config,
    pub worktree: &'a Path,
    /// The run's folder for outputs. The agent may write there as in its worktree, wherever it
    /// lies.
    pub outputs: Option<&'a Path>,
    pub git_dir: &'a Path,
    /// The operator's checkout, if the agent works elsewhere, as it does in a driven run.
    pub checkout: Option<&'a Path>,
    /// The names that the base branch may have.
    pub base: &'a [String],
    /// The base branch is checked out in the agent's worktree.
    pub is_on_base: bool,
    /// The run's setup and checks. loopdeck runs them anyway, so the agent may run them too.
    pub run_commands: &'a [String],
}

impl ToolPolicy<'_> {
    /// Returns whether loopdeck started the agent, as opposed to watching the operator's own.
    fn is_driven(&self) -> bool {
        self.checkout.is_some()
    }

    /// Sorts a command whose text does not say what it runs. A driven run's sandbox confines it, as
    /// it does any script. The operator's own agent may have no sandbox.
    fn unclear(&self) -> CallClass {
        if self.is_driven() {
            CallClass::Ordinary
        } else {
            CallClass::unclear()
        }
    }
}

/// Returns the name of a program without its folder or version: `lerna` for `bin/lerna@8`.
fn program_name(program: &str) -> &str {
    let file_name = program.rsplit('/').next().unwrap_or(program);
    file_name
        .split_once('@')
        .map_or(file_name, |(name, _version)| name)
}

fn is_option(arg: &str) -> bool {
    arg.starts_with('-')
}

/// Returns whether this is a group of short options, such as `-lc`, that has one of these letters.
fn has_short_option(arg: &str, letters: &[char]) -> bool {
    is_option(arg) && !arg.starts_with("--") && arg.contains(letters)
}

/// Returns whether one of the arguments is exactly one of these words.
fn has_any_arg(args: &[String], words: &[&str]) -> bool {
    args.iter().any(|arg| words.contains(&arg.as_str()))
}
