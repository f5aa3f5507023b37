//! Works out what a git command would do, from its arguments alone.

use super::patterns::any_arg_matches;
use super::shell::UNKNOWN;
use super::{has_any_arg, has_short_option, is_option};

/// These verbs only read, unless an option makes them write a file or run a program.
const READING_VERBS: [&str; 35] = [
    "status",
    "log",
    "diff",
    "show",
    "blame",
    "grep",
    "ls-files",
    "ls-tree",
    "cat-file",
    "rev-parse",
    "rev-list",
    "merge-base",
    "describe",
    "shortlog",
    "show-ref",
    "for-each-ref",
    "name-rev",
    "check-ignore",
    "diff-tree",
    "diff-index",
    "count-objects",
    "range-diff",
    "cherry",
    "whatchanged",
    "annotate",
    "check-attr",
    "check-ref-format",
    "diff-files",
    "patch-id",
    "show-branch",
    "stripspace",
    "var",
    "verify-commit",
    "version",
    "help",
];

/// These are git's other usual verbs. A verb in neither list may be an alias for a push.
const WRITING_VERBS: [&str; 46] = [
    "add",
    "am",
    "apply",
    "archive",
    "bisect",
    "branch",
    "bundle",
    "checkout",
    "cherry-pick",
    "clean",
    "clone",
    "commit",
    "commit-tree",
    "config",
    "fetch",
    "format-patch",
    "fsck",
    "gc",
    "hash-object",
    "init",
    "lfs",
    "ls-remote",
    "merge",
    "merge-file",
    "merge-tree",
    "mv",
    "notes",
    "read-tree",
    "rebase",
    "reflog",
    "remote",
    "reset",
    "restore",
    "revert",
    "rm",
    "sparse-checkout",
    "stash",
    "submodule",
    "subtree",
    "switch",
    "symbolic-ref",
    "tag",
    "update-index",
    "update-ref",
    "worktree",
    "write-tree",
];

/// These verbs move the branch that is checked out.
const BRANCH_MOVING_VERBS: [&str; 8] = [
    "commit",
    "merge",
    "pull",
    "reset",
    "rebase",
    "cherry-pick",
    "revert",
    "am",
];

/// With one of these, even a reading verb writes a file or runs a program.
const SIDE_EFFECT_OPTIONS: [&str; 4] = ["--output", "--ext-diff", "-O", "--open-files-in-pager"];

/// With one of these, `git branch` and its like change something even without an operand.
const EDITING_OPTIONS: [&str; 9] = [
    "--delete",
    "--set-upstream-to",
    "-d",
    "-D",
    "-m",
    "-M",
    "-u",
    "--unset-upstream",
    "--edit-description",
];

/// With one of these, the operands of `git branch` and `git tag` only select what is listed.
const LISTING_OPTIONS: [&str; 9] = [
    "--format",
    "--sort",
    "-l",
    "--list",
    "--contains",
    "--no-contains",
    "--merged",
    "--no-merged",
    "--points-at",
];

/// With one of these, `git branch` deletes, renames or overwrites a branch that it is given.
const BRANCH_REPLACING_OPTIONS: [&str; 7] = ["-d", "-D", "--delete", "-m", "-M", "--move", "-C"];

pub enum GitEffect {
    Reads,
    /// The command changes only the repository that it runs in.
    Writes,
    Pushes,
    ReadsCredential,
    Merges,
    /// The command moves or checks out the base branch, or one of loopdeck's own refs.
    TouchesBase,
    Unclear,
}

/// The branch that work is merged into, which an agent must leave alone.
pub struct BaseBranch<'a> {
    pub names: &'a [String],
    /// The base is checked out where the command runs.
    pub is_checked_out: bool,
}

impl BaseBranch<'_> {
    /// Returns whether the ref is the base, or one under which loopdeck saves work.
    fn is_protected(&self, reference: &str) -> bool {
        let branch = reference.trim_start_matches("refs/heads/");
        self.names.iter().any(|name| name == branch) || reference.starts_with("refs/loopdeck")
    }

    /// Returns whether one of these is a refspec `source:destination` that writes a protected ref.
    fn is_destination_of(&self, refspecs: &[&str]) -> bool {
        refspecs
            .iter()
            .filter_map(|refspec| refspec.split_once(':'))
            .any(|(_source, destination)| self.is_protected(destination))
    }
}

/// A git command, split at its verb.
pub struct GitCommand<'a> {
    /// Git's own options, which come before the verb, with their values.
    global_options: &'a [String],
    /// The folders that those options name. Each is relative to the one before.
    pub folders: Vec<&'a str>,
    pub verb: &'a str,
    /// All that follows the verb.
    pub args: &'a [String],
}

impl<'a> GitCommand<'a> {
    /// Splits the words after `git`, or returns `None` if there is no verb among them.
    pub fn parse(words: &'a [String]) -> Option<Self> {
        let mut folders = Vec::new();
        let mut index = 0;
        while is_option(words.get(index)?) {
            let option = words[index].as_str();
            index += 1;

            let (name, value) = match option.split_once('=') {
                Some(name_and_value) => name_and_value,
                None if takes_value(option) => {
                    let value = words.get(index)?;
                    index += 1;
                    (option, value.as_str())
                }
                None => continue,
            };
            if matches!(name, "-C" | "--git-dir" | "--work-tree") {
                folders.push(value);
            }
        }
        Some(Self {
            global_options: &words[..index],
            folders,
            verb: &words[index],
            args: &words[index + 1..],
        })
    }

    pub fn effect(&self, base: &BaseBranch) -> GitEffect {
        let operands = self.operands();
        if self.touches_base(&operands, base) {
            return GitEffect::TouchesBase;
        }

        match (self.verb, &operands[..]) {
            ("push" | "send-pack" | "send-email" | "svn" | "p4", _)
            | ("lfs" | "subtree", ["push", ..]) => GitEffect::Pushes,
            _ if self.names_alias()
                && any_arg_matches("*=push*|*git push*", self.global_options) =>
            {
                GitEffect::Pushes
            }
            ("credential", _) => GitEffect::ReadsCredential,
            ("merge", _) if self.has_option(&["--abort", "--quit"]) => GitEffect::Writes,
            ("merge" | "pull", _) => GitEffect::Merges,
            _ if self.hides_ref(&operands) || self.names_alias() => GitEffect::Unclear,
            _ if self.only_reads() => GitEffect::Reads,
            (verb, _) if WRITING_VERBS.contains(&verb) || READING_VERBS.contains(&verb) => {
                GitEffect::Writes
            }
            _ => GitEffect::Unclear,
        }
    }

    /// Returns the arguments that are no options, up to the `--` after which paths follow.
    pub fn operands(&self) -> Vec<&'a str> {
        self.args
            .iter()
            .map(String::as_str)
            .take_while(|&arg| arg != "--")
            .filter(|arg| !is_option(arg))
            .collect()
    }

    /// Returns whether the verb has one of these options, alone or as `option=value`.
    pub fn has_option(&self, options: &[&str]) -> bool {
        self.args.iter().any(|arg| {
            let name = arg
                .split_once('=')
                .map_or(arg.as_str(), |(name, _value)| name);
            options.contains(&name)
        })
    }

    fn touches_base(&self, operands: &[&str], base: &BaseBranch) -> bool {
        if base.is_checked_out && BRANCH_MOVING_VERBS.contains(&self.verb) {
            return true;
        }
        match (self.verb, operands) {
            // A push to `.` is a push into this very repository.
            ("push" | "send-pack", [".", ..]) | ("fetch" | "pull", _) => {
                base.is_destination_of(operands)
            }
            ("checkout" | "switch", [branch, rest @ ..]) => {
                // With `--` or with further operands, it only takes files from the branch.
                let switches = rest.is_empty() || self.has_option(&["-B", "-C"]);
                base.is_protected(branch) && switches && !self.has_option(&["--detach", "--"])
            }
            ("branch", [branch, ..]) => {
                (base.is_protected(branch) && self.has_option(&["-f", "--force"]))
                    || (operands.iter().any(|name| base.is_protected(name))
                        && self.has_option(&BRANCH_REPLACING_OPTIONS))
            }
            ("update-ref", [reference, ..]) => base.is_protected(reference),
            ("symbolic-ref", [reference, target]) => {
                base.is_protected(reference) || base.is_protected(target)
            }
            // In `rebase --onto new upstream` neither operand is the branch that is rewritten.
            ("rebase", [_, _]) if self.has_option(&["--onto"]) => false,
            ("rebase", [_, .., branch]) => base.is_protected(branch),
            ("worktree", ["add", _, branch]) => {
                base.is_protected(branch) && !self.has_option(&["--detach"])
            }
            _ => false,
        }
    }

    /// Returns whether the command goes to, or changes, a ref that its text does not name.
    fn hides_ref(&self, operands: &[&str]) -> bool {
        match (self.verb, operands) {
            // `-` is the previous branch, which may be the base.
            ("checkout" | "switch", []) => self.has_option(&["-"]),
            ("update-ref", _) if self.has_option(&["--stdin"]) => true,
            ("checkout" | "switch" | "update-ref" | "symbolic-ref", [reference, ..]) => {
                reference.starts_with(UNKNOWN)
            }
            _ => false,
        }
    }

    /// An alias can make any verb do anything.
    fn names_alias(&self) -> bool {
        self.global_options
            .iter()
            .chain(self.args)
            .any(|arg| arg.starts_with("alias."))
    }

    fn only_reads(&self) -> bool {
        // A setting can name any program for git to run.
        let overrides_settings = self.global_options.iter().any(|option| {
            option == "-c"
                || option.starts_with("--config-env")
                || option.starts_with("--exec-path")
        });
        !overrides_settings
            && !self.has_option(&SIDE_EFFECT_OPTIONS)
            && (READING_VERBS.contains(&self.verb) || self.only_lists())
    }

    /// Returns whether a verb that can write is used in one of its forms that only show something.
    pub fn only_lists(&self) -> bool {
        match (self.verb, &self.operands()[..]) {
            ("branch" | "tag" | "remote" | "reflog", operands)
                if operands.is_empty() || self.has_option(&LISTING_OPTIONS) =>
            {
                !self.has_option(&EDITING_OPTIONS)
            }
            ("config", ["get" | "list", ..]) => true,
            ("config", [] | [_]) => {
                !any_arg_matches("-e|--edit|edit|--unset*|--remove-section", self.args)
            }
            ("config", _) => any_arg_matches("--get*|--list|-l", self.args),
            ("symbolic-ref", [_]) => !self.has_option(&["-d", "--delete"]),
            ("stash", ["list" | "show", ..])
            | ("worktree" | "sparse-checkout", ["list"])
            | ("remote", ["get-url", ..])
            | ("reflog", ["show", ..])
            | ("bisect", ["log"]) => true,
            _ => false,
        }
    }

    /// Returns whether it runs a command that is among its arguments, as `git rebase --exec` does.
    pub fn runs_other_commands(&self) -> bool {
        self.args.iter().any(|arg| {
            arg.starts_with("--exec")
                || matches!(
                    (self.verb, arg.as_str()),
                    ("rebase", "-x") | ("submodule", "foreach") | ("bisect", "run")
                )
        })
    }

    pub fn removes_ignored_files(&self) -> bool {
        let has_letter =
            |letters: &[char]| self.args.iter().any(|arg| has_short_option(arg, letters));
        match self.verb {
            "clean" => has_letter(&['x', 'X']) && !has_letter(&['n']),
            "stash" => has_letter(&['a']) || has_any_arg(self.args, &["--all"]),
            _ => false,
        }
    }
}

/// Returns whether this option of git's own takes the next word as its value.
fn takes_value(option: &str) -> bool {
    matches!(
        option,
        "-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace" | "--config-env"
    )
}
