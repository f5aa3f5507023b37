//! Sorts a line of shell by the gravest command in it, wherever that command hides: in a chain, in
//! a substitution, or behind a wrapper such as `sudo` or `xargs`.

use std::iter::once;
use std::path::Path;

use super::git::GitCommand;
use super::paths::{PathAccess, resolve};
use super::shell::{self, SimpleCommand, UNKNOWN};
use super::{CallClass, ToolPolicy, is_option, program_name, rules};

/// Shells and interpreters that are nested deeper than this are not followed.
const MAX_NESTING_DEPTH: usize = 8;

/// A wrapper's command is looked for among this many of its arguments. With more, it is unclear.
const MAX_WRAPPER_ARGS: usize = 200;

/// What a command is run with, apart from its words.
#[derive(Clone, Copy)]
pub struct CommandContext<'a> {
    /// The working directory.
    pub folder: &'a Path,
    /// The text of a here-document or a here-string.
    pub stdin: Option<&'a str>,
    /// The number of shells and interpreters around the command.
    depth: usize,
}

impl CommandContext<'_> {
    /// Returns the context of a script that this command runs, unless that would be too deep.
    pub fn for_script(self) -> Option<Self> {
        (self.depth < MAX_NESTING_DEPTH).then_some(Self {
            depth: self.depth + 1,
            ..self
        })
    }
}

impl ToolPolicy<'_> {
    /// Sorts a line of shell. `folder` is the agent's working directory.
    pub fn sort_line(&self, line: &str, folder: &Path) -> CallClass {
        self.sort_line_at_depth(line, folder, 0)
    }

    /// Sorts a line that a command hands to a shell, as `sh -c` and `eval` do.
    pub(super) fn sort_nested_line(&self, line: &str, context: CommandContext) -> CallClass {
        // What the outer shell would fill in has to be unknown to the inner parse too.
        let line = line.replace(UNKNOWN, "$x");
        self.sort_line_at_depth(&line, context.folder, context.depth + 1)
    }

    fn sort_line_at_depth(&self, line: &str, folder: &Path, depth: usize) -> CallClass {
        let commands = match shell::parse(line, self.home()) {
            Some(commands) if depth < MAX_NESTING_DEPTH => commands,
            _ => return CallClass::unclear().or_worse(self.check_mentions(line)),
        };

        let mut folder = folder.to_owned();
        let mut sorted = CallClass::Reads;
        for command in &commands {
            sorted = sorted.or_worse(self.sort_simple_command(command, &folder, depth));
            if let [program, args @ ..] = &command.words[..]
                && matches!(program.as_str(), "cd" | "pushd")
            {
                folder = resolve(&folder, args.last().map_or(self.home(), String::as_str));
            }
        }

        let is_run_command = depth == 0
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

    fn home(&self) -> &str {
        self.config
            .home
            .as_deref()
            .and_then(Path::to_str)
            .unwrap_or("/")
    }

    /// Sorts one command together with its redirects and its variables.
    fn sort_simple_command(
        &self,
        command: &SimpleCommand,
        folder: &Path,
        depth: usize,
    ) -> CallClass {
        let context = CommandContext {
            folder,
            stdin: command.stdin.as_deref(),
            depth,
        };
        let mut sorted = self.sort_words(&command.words, context);
        if sorted == CallClass::Ordinary
            && folder == self.worktree
            && self.is_run_command(&command.words)
        {
            sorted = CallClass::Reads;
        }

        if !command.is_plain() {
            sorted = sorted.or_worse(CallClass::Ordinary);
        }
        for file in &command.output_files {
            sorted = sorted.or_worse(self.check_access(&resolve(folder, file), PathAccess::Write));
        }
        sorted
    }

    /// Returns whether these words are the whole of one of the run's setup commands or checks.
    fn is_run_command(&self, words: &[String]) -> bool {
        self.run_commands
            .iter()
            .filter_map(|line| shell::parse(line, self.home()))
            .any(|commands| matches!(&commands[..], [only] if only.words == words))
    }

    /// Sorts a program with its arguments, and any command that it wraps.
    fn sort_words(&self, words: &[String], context: CommandContext) -> CallClass {
        let [program, args @ ..] = words else {
            return CallClass::Reads;
        };
        let sorted = self.sort_program(words, context);

        let name = program_name(program);
        let wraps_command = rules::is_wrapper(name, args)
            || (name == "git"
                && GitCommand::parse(args).is_some_and(|git| git.runs_other_commands()));
        if !wraps_command || sorted == CallClass::Reads {
            return sorted;
        }
        sorted.or_worse(self.sort_wrapped(name, args, context))
    }

    /// Sorts whatever a wrapper may run.
    fn sort_wrapped(&self, wrapper: &str, args: &[String], context: CommandContext) -> CallClass {
        let mut args = args.to_vec();
        if matches!(wrapper, "xargs" | "parallel") {
            // These add arguments from their input.
            args.push(UNKNOWN.to_string());
        }

        let is_find = wrapper == "find";
        let is_unclear = args.len() > MAX_WRAPPER_ARGS || (!is_find && hides_command(&args));
        let mut sorted = if is_unclear {
            CallClass::unclear()
        } else {
            CallClass::Ordinary
        };

        // Each wrapper has options of its own, so every argument is tried as the command's start.
        let mut has_asked = false;
        for (index, arg) in args.iter().enumerate().take(MAX_WRAPPER_ARGS) {
            if arg.starts_with(UNKNOWN) || (is_find && !follows_find_action(&args, index)) {
                continue;
            }

            let text = without_key(arg);
            if text.contains([' ', ';', '\n']) {
                sorted = sorted.or_worse(self.sort_nested_line(text, context));
            } else if !is_option(arg) && !text.contains(UNKNOWN) && text != "." {
                let words: Vec<_> = once(text.to_owned())
                    .chain(args[index + 1..].iter().cloned())
                    .collect();
                let candidate = self.sort_program(&words, context);

                // Once a known command has been found, the words after it are its arguments, and
                // ask for nothing more. Only `find` can run several commands.
                if matches!(candidate, CallClass::Asks(..)) && !is_find {
                    if has_asked {
                        continue;
                    }
                    has_asked = true;
                }
                sorted = sorted.or_worse(candidate);
            }
        }
        sorted
    }
}

/// Returns whether only the shell knows what a wrapper runs, as in `sudo $COMMAND`.
fn hides_command(args: &[String]) -> bool {
    args.iter()
        .find(|arg| !may_precede_command(arg))
        .is_some_and(|command| command.starts_with(UNKNOWN))
}

/// Recognises an option, a number, a variable or another wrapper, as in `env -i A=1 timeout 5 ...`.
fn may_precede_command(arg: &str) -> bool {
    is_option(arg)
        || arg.starts_with(|c: char| c.is_ascii_digit())
        || arg.contains('=')
        || rules::is_wrapper(arg, &[])
}

/// Returns whether `find` would run this argument, directly or through `sh -c`.
fn follows_find_action(args: &[String], index: usize) -> bool {
    args[..index].last().is_some_and(|previous| {
        previous.starts_with("-exec") || previous.starts_with("-ok") || previous == "-c"
    })
}

/// Returns the `value` of `key=value` or `--option=value`, and any other argument as it is.
fn without_key(arg: &str) -> &str {
    match arg.split_once('=') {
        Some((key, value)) if !key.contains(' ') => value,
        _ => arg,
    }
}
