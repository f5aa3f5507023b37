//! Sorts a git command by the repository that it acts on. In a driven run git's folder is
//! read-only, so a command that would write there is refused with what to do instead.

use std::path::Path;

use super::git::{BaseBranch, GitCommand, GitEffect};
use super::line::CommandContext;
use super::paths::resolve;
use super::risk::Risk;
use super::{CallClass, ToolPolicy};
use crate::model::ApprovalClass::Operator;

const LEAVE_CHANGES: &str = "Leave your changes in the worktree: loopdeck commits them, new files \
    too. `git status` and `git diff HEAD` show them";
const RESTORE_FILE: &str = "`git show HEAD:PATH > PATH` restores a file, and \
    `git diff HEAD | git apply -R` restores all that are tracked";
const STAY_ON_BRANCH: &str = "Stay on this branch. `git show COMMIT:PATH` prints a file from \
    another commit, and `git archive COMMIT | tar -xC FOLDER` copies all of them";

impl ToolPolicy<'_> {
    pub(super) fn sort_git(&self, args: &[String], context: CommandContext) -> CallClass {
        let Some(git) = GitCommand::parse(args) else {
            return CallClass::Reads;
        };
        let mut repository = context.folder.to_owned();
        for next in &git.folders {
            repository = resolve(&repository, next);
        }
        if matches!(git.verb, "init" | "clone") {
            context.git_notes.has_made_repository.set(true);
        }

        let is_in_worktree = self.belongs_to_agent(&repository);
        let is_in_operators_checkout = !is_in_worktree
            && (repository.starts_with(self.git_dir)
                || self
                    .checkout
                    .is_some_and(|checkout| repository.starts_with(checkout)));
        let base = BaseBranch {
            names: self.base,
            is_checked_out: self.is_on_base && is_in_worktree,
        };

        match git.effect(&base) {
            GitEffect::Reads => CallClass::Reads,
            GitEffect::Pushes => Risk::Pushes.into(),
            GitEffect::ReadsCredential => Risk::ReadsSecret.into(),
            _ if is_in_operators_checkout => CallClass::forbidden("change the operator's checkout"),
            _ if self.is_driven() && self.is_scratch_repository(&repository, context) => {
                CallClass::Ordinary
            }
            GitEffect::TouchesBase => {
                CallClass::forbidden("touch the base branch: the operator merges")
            }
            _ if self.is_driven() => {
                if let Some(advice) = advice_for(&git, &repository) {
                    context.git_notes.refusal.get_or_init(|| {
                        let verb = git.verb;
                        format!(
                            "`git {verb}` cannot work here, since git's folder is read-only, so \
                             no part of this command was run. {advice}."
                        )
                    });
                }
                CallClass::Ordinary
            }
            GitEffect::Merges => Risk::Merges.into(),
            // In a watched session the hook is installed in an ignored file.
            GitEffect::Writes if git.removes_ignored_files() => CallClass::asks(
                Operator,
                "removes ignored files, and with them loopdeck's hook",
            ),
            GitEffect::Writes => CallClass::Ordinary,
            GitEffect::Unclear => self.unclear(),
        }
    }

    /// Returns whether the folder is in a repository that the agent made for itself, as tests do.
    fn is_scratch_repository(&self, folder: &Path, context: CommandContext) -> bool {
        if !folder.starts_with(self.worktree) {
            return !self.is_outside(folder);
        }
        // A submodule has a `.git` too, but it is a file.
        folder
            .ancestors()
            .take_while(|inner| *inner != self.worktree)
            .any(|inner| context.git_notes.has_made_repository.get() || inner.join(".git").is_dir())
    }
}

/// Returns what to do instead, if the command would write in git's folder.
fn advice_for(git: &GitCommand, folder: &Path) -> Option<&'static str> {
    if git.only_lists() || git.has_option(&["--help", "-h", "--dry-run"]) {
        return None;
    }
    Some(match (git.verb, &git.operands()[..]) {
        ("add" | "stage" | "commit" | "commit-tree" | "update-index" | "write-tree", _) => {
            LEAVE_CHANGES
        }
        ("mv", _) => "Use plain `mv`: loopdeck commits the change",
        ("rm", _) if git.has_option(&["--cached"]) => {
            "Delete the file with plain `rm`, or say in your answer that it should be untracked"
        }
        ("rm", _) => "Use plain `rm`: loopdeck commits the change",
        ("stash", _) => {
            "To set changes aside, run `git diff HEAD > \"$TMPDIR/aside.patch\"` and \
             `git apply -R` on that file. `git apply` brings them back"
        }
        ("restore", _) if git.has_option(&["--staged", "-S"]) => LEAVE_CHANGES,
        ("checkout", _) if git.has_option(&["-b", "-B", "--detach", "--orphan"]) => STAY_ON_BRANCH,
        ("checkout", [branch]) if !git.has_option(&["--"]) && !folder.join(branch).exists() => {
            STAY_ON_BRANCH
        }
        ("checkout" | "restore" | "reset" | "read-tree" | "checkout-index", _) => RESTORE_FILE,
        ("switch" | "branch" | "worktree" | "bisect" | "sparse-checkout", _) => STAY_ON_BRANCH,
        ("apply", _) if git.has_option(&["--index", "--cached", "--3way", "-3"]) => {
            "Use `git apply` without that option, so that it changes only the files"
        }
        ("am", _) => "`git apply PATCH` makes the same change to the files",
        ("cherry-pick", _) => "`git show COMMIT | git apply` makes the same change to the files",
        ("revert", _) => "`git show COMMIT | git apply -R` makes the same change to the files",
        ("rebase" | "filter-branch" | "filter-repo" | "replace", _) => {
            "Leave the history as it is, and edit the files: loopdeck commits them"
        }
        ("merge" | "pull", _) => {
            "Work on this branch as it is: the operator has loopdeck bring in the base. \
             `git diff HEAD...BRANCH` shows what another branch has changed"
        }
        ("fetch", _) => "Work from the commits that are here: `git branch -a` lists the branches",
        ("config", _) => "`git -c NAME=VALUE ...` sets a value for one command",
        ("submodule", ["add" | "update" | "init" | "deinit" | "sync", ..])
        | (
            "remote",
            [
                "add" | "remove" | "rm" | "rename" | "set-url" | "update" | "prune",
                ..,
            ],
        )
        | ("notes", ["add" | "append" | "edit" | "remove", ..])
        | ("reflog", ["expire" | "delete", ..])
        | ("tag" | "update-ref" | "symbolic-ref" | "gc" | "prune" | "repack", _) => {
            "Go on without it, and say in your answer if the operator should run it"
        }
        _ => return None,
    })
}
