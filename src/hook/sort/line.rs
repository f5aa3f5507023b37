//! Sorts a line of shell by the gravest command in it, wherever that command hides: in a chain, in
//! a substitution, or behind a wrapper such as `sudo` or `xargs`.

use std::cell::{Cell, OnceCell};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::paths::{PathAccess, resolve};
use super::program::file_run_by;
use super::risk::Risk;
use super::shell::{self, SimpleCommand, UNKNOWN};
use super::{CallClass, ToolPolicy, is_option, program_name, requests, salvage};
use crate::model::ApprovalClass;

/// Shells, interpreters and wrappers that are nested deeper than this are not followed.
const MAX_NESTING_DEPTH: usize = 32;

/// What has been learned about git from the commands so far.
#[derive(Default)]
pub struct GitNotes {
    /// One of them was `git init` or `git clone`.
    pub has_made_repository: Cell<bool>,
    /// What to tell the agent about the first that would write in git's read-only folder.
    pub refusal: OnceCell<String>,
}

/// What a command is run with, apart from its words.
#[derive(Clone, Copy)]
pub struct CommandContext<'a> {
    /// The working directory.
    pub folder: &'a Path,
    /// The text of a here-document, a here-string or an `echo` that is piped in.
    pub stdin: Option<&'a str>,
    /// A download reaches it, through a pipe or a substitution.
    pub is_fed_download: bool,
    pub git_notes: &'a GitNotes,
    /// The number of shells, interpreters and wrappers around the command.
    depth: usize,
}

impl CommandContext<'_> {
    /// Sorts something that this command runs in its turn.
    pub fn sort_inner(self, sort: impl FnOnce(Self) -> CallClass) -> CallClass {
        if self.depth >= MAX_NESTING_DEPTH {
            return CallClass::asks(
                ApprovalClass::Operator,
                "nests commands too deeply to follow",
            );
        }
        sort(Self {
            depth: self.depth + 1,
            ..self
        })
    }
}

impl ToolPolicy<'_> {
    /// Sorts a line of shell. `folder` is the agent's working directory.
    pub fn sort_line(&self, line: &str, folder: &Path) -> CallClass {
        let git_notes = GitNotes::default();
        let context = CommandContext {
            folder,
            stdin: None,
            is_fed_download: false,
            git_notes: &git_notes,
            depth: 0,
        };
        let sorted = self.sort_commands(line, context);

        // A line that a person allows runs outside the sandbox, where git can write.
        match git_notes.refusal.into_inner() {
            Some(refusal) if sorted <= CallClass::Ordinary => CallClass::Forbidden(refusal),
            _ => sorted,
        }
    }

    /// Sorts a line that a command hands to a shell, as `sh -c` and `eval` do.
    pub(super) fn sort_nested_line(&self, line: &str, context: CommandContext) -> CallClass {
        // What the outer shell would fill in has to be unknown to the inner parse too.
        let line = line.replace(UNKNOWN, "${__}");
        context.sort_inner(|context| self.sort_commands(&line, context))
    }

    fn sort_commands(&self, line: &str, context: CommandContext) -> CallClass {
        let (commands, mut sorted) = match shell::parse(line, self.home()) {
            Some(commands) => (commands, CallClass::Reads),
            None => (salvage::commands_in(line, self.home()), self.unclear()),
        };
        let downloads: Vec<_> = (0..commands.len())
            .filter(|&index| requests::downloads(&commands[index].words))
            .collect();
        let saved_names: HashSet<_> = downloads
            .iter()
            .flat_map(|&index| requests::saved_names(&commands[index]))
            .collect();

        // For each `cd`, these are the folder that it left and the one that it entered.
        let mut moves: HashMap<usize, (PathBuf, PathBuf)> = HashMap::new();
        for (index, command) in commands.iter().enumerate() {
            let (previous_folder, folder) = match command.last_cd.and_then(|cd| moves.get(&cd)) {
                Some((left, entered)) => (left.as_path(), entered.as_path()),
                None => (context.folder, context.folder),
            };
            let next_download = downloads.partition_point(|&at| at < command.fed_by.start);
            let is_fed_download = downloads
                .get(next_download)
                .is_some_and(|at| command.fed_by.contains(at));
            let context = CommandContext {
                folder,
                stdin: command.stdin.as_deref(),
                is_fed_download: is_fed_download || context.is_fed_download,
                ..context
            };
            sorted = sorted.or_worse(self.sort_simple_command(command, context));
            // A downloaded `jq` is not the `jq` on the `PATH`.
            let runs_saved_file = file_run_by(&command.words).is_some_and(|file| {
                file.contains(['/', '.']) && saved_names.contains(program_name(file))
            });
            if runs_saved_file {
                sorted = sorted.or_worse(Risk::RunsDownload.into());
            }

            if command.changes_folder() {
                let entered = self.folder_after(&command.words, folder, previous_folder);
                moves.insert(index, (folder.to_owned(), entered));
            }
        }

        let is_run_command = context.depth == 0
            && self
                .run_commands
                .iter()
                .any(|command| command == line.trim());
        match sorted {
            CallClass::Reads => CallClass::Reads,
            CallClass::Ordinary if is_run_command => CallClass::Reads,
            _ => sorted.or_worse(self.check_mentions(line)),
        }
    }

    /// Returns where a `cd`, a `pushd` or a `popd` leads.
    fn folder_after(&self, words: &[String], folder: &Path, previous_folder: &Path) -> PathBuf {
        match words {
            [program, ..] if program == "popd" => previous_folder.to_owned(),
            [_, .., target] if target == "-" => previous_folder.to_owned(),
            [_, .., target] if !is_option(target) => resolve(folder, target),
            _ => resolve(folder, self.home()),
        }
    }

    fn home(&self) -> &str {
        self.config
            .home
            .as_deref()
            .and_then(Path::to_str)
            .unwrap_or("/")
    }

    /// Sorts one command together with its redirects and its variables.
    fn sort_simple_command(&self, command: &SimpleCommand, context: CommandContext) -> CallClass {
        let mut sorted = self.sort_program(&command.words, context);
        if sorted == CallClass::Ordinary
            && context.folder == self.worktree
            && self.is_run_command(&command.words)
        {
            sorted = CallClass::Reads;
        }

        if let Some(hint) = &command.program_hint {
            // The variable may hold something else by the time that the command runs.
            sorted = sorted.or_worse(self.unclear());
            if let [program, args @ ..] = &command.words[..]
                && program.contains(UNKNOWN)
                && self.is_known_program(hint)
            {
                let words = [std::slice::from_ref(hint), args].concat();
                sorted = sorted.or_worse(self.sort_program(&words, context));
            }
        }

        if !command.is_plain() {
            sorted = sorted.or_worse(CallClass::Ordinary);
        }
        for file in &command.input_files {
            sorted = sorted.or_worse(self.sort_read(file, context.folder));
        }
        for file in &command.output_files {
            let path = resolve(context.folder, file);
            sorted = sorted
                .or_worse(self.check_access(&path, PathAccess::Write))
                .or_worse(self.check_overwrite(&path));
        }
        sorted
    }

    /// Returns whether these words are the whole of one of the run's setup commands or checks.
    fn is_run_command(&self, words: &[String]) -> bool {
        // Two words that only the shell knows look alike, and need not be the same.
        let hides_program = words.first().is_some_and(|word| word.contains(UNKNOWN));
        !hides_program
            && self
                .run_commands
                .iter()
                .filter_map(|line| shell::parse(line, self.home()))
                .any(|commands| matches!(&commands[..], [only] if only.words == words))
    }
}
