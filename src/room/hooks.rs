//! Runs a repository's commit hooks in a room, on the tree that is about to be committed.
//!
//! Hooks run the project's linters and tests, and so an agent's code. The commit itself is made
//! outside, where the operator's key can sign it.

use std::path::Path;

use fs_err as fs;

use super::jail::Mount;
use super::shell::{Access, Shell};
use super::{Ask, BuildUse, CleanRoom, Entry, Room, Subject};
use crate::Result;
use crate::exec::CallContext;
use crate::git::Repo;
use crate::git::hooks::{self, HooksFolder};
use crate::model::ObjectId;

const COMMIT_HOOKS: [&str; 4] = [
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
];

/// `post-merge` is not among these, because it should only run once the merge has landed.
const MERGE_HOOKS: [&str; 3] = ["pre-merge-commit", "prepare-commit-msg", "commit-msg"];

/// A hook may call a tool that the operator has installed in one of these folders of the checkout.
const TOOL_FOLDERS: [&str; 3] = ["node_modules", ".venv", "venv"];

/// pre-commit installs each hook's tools here, which takes minutes.
const PRE_COMMIT_CACHE: &str = ".cache/pre-commit";

const SCRIPT: &str = include_str!("hooks.sh");

/// A commit that the hooks are to look at.
pub struct PlannedCommit<'a> {
    pub subject: Subject,
    /// For a merge, this is the second parent.
    pub merged: Option<&'a ObjectId>,
    /// The first of these that the hooks accept is used.
    pub messages: &'a [String],
}

pub enum HookVerdict {
    Accepted {
        /// The message as the hooks have left it.
        message: String,
        /// A patch of what the hooks have mended. It is empty if they changed nothing.
        mends: Vec<u8>,
    },
    /// A hook has refused the files, with this output.
    RefusedFiles(String),
    /// No change to the files would help: a hook refuses every message, or lacks a tool.
    Stuck(String),
    Cancelled,
}

/// The names of the hooks that look at a commit.
pub fn names(is_merge: bool) -> &'static [&'static str] {
    if is_merge {
        &MERGE_HOOKS
    } else {
        &COMMIT_HOOKS
    }
}

impl CleanRoom {
    pub fn run_hooks(
        &self,
        commit: &PlannedCommit,
        context: &CallContext,
        ask: Ask,
    ) -> Result<HookVerdict> {
        let repo = self.repo()?;
        let subject = Subject {
            head: commit.subject.head.clone(),
            tree: hooks::with_those_of_base(&repo, &self.base, &commit.subject.tree)?,
        };
        let room = match self.enter(&repo, &subject, BuildUse::Any, context, ask)? {
            Entry::Ready(room) => room,
            Entry::SetupFailed(exit) => {
                let output = format!("the setup {}\n{}", exit.headline(), exit.output);
                return Ok(HookVerdict::RefusedFiles(output));
            }
            Entry::Cancelled => return Ok(HookVerdict::Cancelled),
        };

        let line = self.hand_over(&repo, &room, commit)?;
        let mut shell = Shell::new(&line, Access::Online);
        self.lend_tools(&room, &mut shell)?;
        let Some(exit) = self.run(&room.place, &shell, context)? else {
            return Ok(HookVerdict::Cancelled);
        };

        let output = if exit.output.is_empty() {
            format!("a hook {} without a word", exit.status)
        } else {
            exit.output.clone()
        };
        Ok(
            match (room.place.take("mends"), room.place.take("accepted")) {
                (Some(mends), Some(message)) if exit.has_passed() => HookVerdict::Accepted {
                    message: String::from_utf8_lossy(&message).into_owned(),
                    mends,
                },
                _ if exit.has_passed() => HookVerdict::Stuck("the hooks left no message".into()),
                (mends, _) => match (self.advice_for_hook(&exit.output), mends) {
                    (Some(advice), _) => {
                        HookVerdict::Stuck(format!("a hook failed: {advice}\n{output}"))
                    }
                    (None, Some(_)) if commit.messages.len() == 1 => {
                        HookVerdict::Stuck(format!("a hook refused your message:\n{output}"))
                    }
                    (None, Some(_)) => HookVerdict::Stuck(format!(
                        "a hook refused the message, and a conventional one too\n{output}"
                    )),
                    (None, None) => HookVerdict::RefusedFiles(output),
                },
            },
        )
    }

    /// Puts the script and all that it needs in the exchange folder, and returns the line to run.
    fn hand_over(&self, repo: &Repo, room: &Room, commit: &PlannedCommit) -> Result<String> {
        let exchange = room.place.exchange.join("commit");
        // A setup has had the exchange folder before us, and may have left a link under any name.
        if room.place.exchange.exists() {
            crate::disk::remove_folder(&room.place.exchange)?;
        }
        fs::create_dir_all(&exchange)?;
        fs::write(exchange.join("hooks.sh"), SCRIPT)?;
        for (number, message) in commit.messages.iter().enumerate() {
            fs::write(exchange.join(format!("message-{number}")), message)?;
        }
        let hooks_path = match HooksFolder::of(repo) {
            HooksFolder::Fixed(folder) => {
                hooks::copy_files(&folder, &exchange.join("hooks"))?;
                ".git/hooks".into()
            }
            HooksFolder::InCheckout(path) => {
                hooks::copy_generated(repo, &self.checkout, &path, &exchange.join("hooks"))?;
                path
            }
        };

        let seen = self.seen_exchange(&room.place);
        let words = [
            Path::new("sh"),
            &seen.join("commit/hooks.sh"),
            seen,
            &hooks_path,
            &self.checkout.join("node_modules"),
            Path::new(commit.merged.map_or("", ObjectId::as_str)),
        ];
        let words = words.map(|word| word.to_string_lossy().into_owned());
        Ok(shlex::try_join(words.iter().map(String::as_str)).map_err(std::io::Error::other)?)
    }

    fn lend_tools(&self, room: &Room, shell: &mut Shell) -> Result<()> {
        for folder in TOOL_FOLDERS.map(|name| self.checkout.join(name)) {
            shell.shown.push((folder.clone(), folder));
        }
        let cache = self.home().join(PRE_COMMIT_CACHE);
        if self.sandbox.has_overlays() && cache.is_dir() {
            let mount = Mount::overlay(vec![cache.clone()], room.folder.path().join("pre-commit"))?;
            shell.mounted.push((mount, cache));
        }
        Ok(())
    }
}
