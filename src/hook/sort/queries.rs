//! Answers the questions that the hook has about a shell line, other than how it is sorted.

use super::git::GitCommand;
use super::program_name;
use super::shell::{self, SimpleCommand};
use crate::config::STATE_DIR;

/// These programs write to the path that is their last argument.
const FILE_MAKERS: [&str; 5] = ["mkdir", "tee", "touch", "cp", "mv"];

/// Returns the line's commands, or none if it cannot be parsed.
fn commands_in(line: &str) -> Vec<SimpleCommand> {
    // No answer here depends on where the home folder is.
    shell::parse(line, "/").unwrap_or_default()
}

/// Returns whether the line is one plain `loopdeck gate`, and nothing else.
pub fn is_gate_command(line: &str) -> bool {
    if !line.starts_with("loopdeck") {
        return false;
    }
    let [command] = &commands_in(line)[..] else {
        return false;
    };
    command.is_plain() && command.words.iter().take(2).eq(["loopdeck", "gate"])
}

/// Returns the arguments of each `git checkout` or `git switch` in the line.
pub fn branch_switches_in_line(line: &str) -> Vec<Vec<String>> {
    // Most lines have neither word, and those need no parse.
    if !line.contains("checkout") && !line.contains("switch") {
        return Vec::new();
    }
    commands_in(line)
        .iter()
        .filter_map(branch_switch_arguments)
        .collect()
}

fn branch_switch_arguments(command: &SimpleCommand) -> Option<Vec<String>> {
    let (program, args) = command.words.split_first()?;
    if program_name(program) != "git" {
        return None;
    }
    let git = GitCommand::parse(args)?;
    matches!(git.verb, "checkout" | "switch").then(|| git.args.to_vec())
}

pub fn is_loopstate_path(path: &str) -> bool {
    path.split('/').any(|part| part == STATE_DIR)
}

/// Returns whether the line makes or writes a file under `_loopstate`.
pub fn line_writes_loopstate(line: &str) -> bool {
    commands_in(line).iter().any(command_writes_loopstate)
}

fn command_writes_loopstate(command: &SimpleCommand) -> bool {
    let words = &command.words;
    let makes_file = words
        .first()
        .is_some_and(|program| FILE_MAKERS.contains(&program_name(program)));
    (makes_file && words.last().is_some_and(|target| is_loopstate_path(target)))
        || command
            .output_files
            .iter()
            .any(|path| is_loopstate_path(path))
}
