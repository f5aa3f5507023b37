//! Sorts a command by what it does to the paths among its arguments.

use std::path::{Path, PathBuf};

use super::paths::{PathAccess, resolve};
use super::patterns::{any_arg_matches, is_listed};
use super::risk::Risk;
use super::shell::UNKNOWN;
use super::{CallClass, ToolPolicy, has_any_arg, has_short_option, is_option};
use crate::model::ApprovalClass;

/// Linux allows no path of this length or more, so such an argument is something else.
const PATH_LIMIT_BYTES: usize = 4_096;

/// To remove one of these folders removes the agent's hooks or caps with it.
const GOVERNING_FOLDERS: [&str; 3] = [".claude", ".codex", ".compass"];

/// What a program does to one of its operands.
#[derive(Clone, Copy, PartialEq)]
enum OperandUse {
    /// The operand is only read, as a source of `cp` is.
    Read,
    /// The operand is given another name, as a source of `mv` is.
    Moved,
    /// The operand is deleted, as with `rm`.
    Deleted,
    /// Some of what is inside the operand is deleted, as with `find -delete`.
    Pruned,
    /// The operand is written over, as the target of `cp` is.
    Overwritten,
    /// The operand gets another owner or mode, or is emptied.
    Altered,
    /// Nothing in particular is known.
    Unknown,
}

impl OperandUse {
    /// Returns the use of the operand at `index`, out of `count` operands.
    fn of(program: &str, args: &[String], operand: &str, index: usize, count: usize) -> Self {
        let is_last = index + 1 == count;
        match program {
            "rm" | "shred" | "rmdir" | "unlink" | "rimraf" | "trash" => Self::Deleted,
            "mv" if !is_last => Self::Moved,
            "cp" | "rsync" | "install"
                if !is_last && !has_any_arg(args, &["-t", "--remove-source-files"]) =>
            {
                Self::Read
            }
            "rsync" if is_last && any_arg_matches("--delete*", args) => Self::Pruned,
            "cp" | "mv" | "rsync" | "ln" | "install" if is_last => Self::Overwritten,
            "tee" => Self::Overwritten,
            "dd" if args
                .iter()
                .any(|arg| arg.strip_prefix("of=") == Some(operand)) =>
            {
                Self::Overwritten
            }
            "sed" if !edits_in_place(args) || is_sed_script(args, operand) => Self::Read,
            "sed" => Self::Overwritten,
            "awk" if !any_arg_matches("inplace", args) => Self::Read,
            "chmod" | "chown" | "chgrp" | "chattr" | "truncate" => Self::Altered,
            "find" if has_any_arg(args, &["-delete", "rm"]) && index < count_find_roots(args) => {
                Self::Pruned
            }
            // What git does is judged by its verb, and `git add loopdeck.toml` changes no setting.
            "git" => Self::Read,
            _ => Self::Unknown,
        }
    }
}

/// Returns the folder in which `ln -s` makes its link, since the link's target counts from there.
fn symbolic_link_folder(
    program: &str,
    args: &[String],
    operands: &[&str],
    folder: &Path,
) -> Option<PathBuf> {
    let has_option = |letters| args.iter().any(|arg| has_short_option(arg, letters));
    if program != "ln" || !has_option(&['s']) || has_option(&['r', 't']) {
        return None;
    }
    let link = resolve(folder, operands.last()?);
    if link.is_dir() {
        Some(link)
    } else {
        link.parent().map(Path::to_owned)
    }
}

fn edits_in_place(args: &[String]) -> bool {
    args.iter()
        .any(|arg| has_short_option(arg, &['i', 'I']) || arg.starts_with("--in-place"))
}

/// A script such as `/usr/d` looks like a path. It follows `-e`, or else is the first operand.
fn is_sed_script(args: &[String], operand: &str) -> bool {
    let mut scripts = args
        .windows(2)
        .filter(|pair| is_listed("-e|--expression", &pair[0]))
        .map(|pair| &pair[1])
        .peekable();
    if scripts.peek().is_some() {
        return scripts.any(|script| script == operand);
    }
    let first_operand = args.iter().find(|arg| !is_option(arg) && !arg.is_empty());
    !any_arg_matches("--expression=*|--file=*", args)
        && first_operand.is_some_and(|script| script == operand)
}

/// The folders that `find` searches come before its first option.
fn count_find_roots(args: &[String]) -> usize {
    args.iter().take_while(|arg| !is_option(arg)).count()
}

impl ToolPolicy<'_> {
    /// Returns the gravest sorting of any operand. `access` is the most that the program may do.
    pub(super) fn sort_operands(
        &self,
        program: &str,
        args: &[String],
        folder: &Path,
        access: PathAccess,
    ) -> CallClass {
        let operands = possible_paths(args);
        let link_folder = symbolic_link_folder(program, args, &operands, folder);
        CallClass::worst_of(operands.iter().enumerate().map(|(index, operand)| {
            let usage = OperandUse::of(program, args, operand, index, operands.len());
            let folder = match &link_folder {
                Some(link_folder) if index + 1 < operands.len() => link_folder,
                _ => folder,
            };
            self.sort_operand(operand, usage, folder, access)
        }))
    }

    fn sort_operand(
        &self,
        operand: &str,
        usage: OperandUse,
        folder: &Path,
        access: PathAccess,
    ) -> CallClass {
        use OperandUse::{Altered, Deleted, Moved, Overwritten, Pruned, Read};

        // Of `build/*.o` only `build/` is known.
        let known_part = operand.split(UNKNOWN).next().unwrap_or_default();
        let path = resolve(folder, known_part);

        if matches!(usage, Moved | Deleted | Pruned)
            && self.is_outside(&path)
            && self
                .private_folders()
                .iter()
                .any(|private| private.starts_with(&path))
        {
            return CallClass::touches_private_folder();
        }
        if matches!(usage, Moved | Deleted) {
            if GOVERNING_FOLDERS.iter().any(|name| path.ends_with(name)) {
                return CallClass::changes_governing_file();
            }
            let holds_repository =
                self.git_dir.starts_with(&path) || self.worktree.starts_with(&path);
            if holds_repository && !operand.contains(UNKNOWN) {
                return CallClass::forbidden("remove its repository");
            }
        }

        let access = if usage == Read {
            PathAccess::Read
        } else {
            access
        };
        let sorted = self.check_access(&path, access);
        sorted.or_worse(match usage {
            Deleted | Pruned if self.is_outside(&path) => Risk::DestroysOutside.into(),
            Moved | Altered if self.is_outside(&path) => CallClass::asks(
                ApprovalClass::Production,
                "moves or alters files outside the worktree",
            ),
            Overwritten => self.check_overwrite(&path),
            _ => CallClass::Reads,
        })
    }
}

/// Returns the arguments that may be paths, and the `value` of each `key=value`. It leaves out
/// options, and the patterns of what a program is to skip.
fn possible_paths(args: &[String]) -> Vec<&str> {
    let mut paths = Vec::new();
    let mut expects_pattern = false;
    for arg in args {
        let is_pattern = expects_pattern || is_exclude_option(arg);
        expects_pattern = is_exclude_option(arg) && !arg.contains('=');

        let value = arg
            .split_once('=')
            .map_or(arg.as_str(), |(_key, value)| value);
        if !is_pattern
            && !is_option(value)
            && value.len() < PATH_LIMIT_BYTES
            && !value.contains('\n')
        {
            paths.push(value);
        }
    }
    paths
}

fn is_exclude_option(arg: &str) -> bool {
    is_listed("-x|-path|-ipath", arg)
        || ["--exclude", "--ignore", "--extend-exclude"]
            .iter()
            .any(|option| arg.starts_with(option))
}
