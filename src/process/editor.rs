//! Runs the user's editor, and other programs that take over the terminal.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Error, Result, process};

/// Opens a file at a line, and waits until the editor exits.
pub fn edit(path: &Path, line: u32) -> Result<()> {
    // The variable holds a shell command, as it does for git. The path is only its parameter.
    let editor = editor_command();
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("{editor} \"$@\""), "sh"])
        .args(editor_arguments(&editor, path.into(), line));
    run_in_terminal("The editor ($EDITOR)", command)
}

fn editor_command() -> String {
    ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|variable| std::env::var(variable).ok())
        .find(|editor| !editor.trim().is_empty())
        .unwrap_or_else(|| "vi".into())
}

/// Returns the arguments that make this editor open a file at a line.
fn editor_arguments(editor: &str, path: PathBuf, line: u32) -> Vec<OsString> {
    let mut path_and_line = path.clone().into_os_string();
    path_and_line.push(format!(":{line}"));

    let program = editor.split_whitespace().next().unwrap_or_default();
    match program.rsplit('/').next() {
        Some("code" | "codium" | "cursor") => vec!["--goto".into(), path_and_line],
        Some("subl" | "zed" | "hx") => vec![path_and_line],
        _ => vec![format!("+{line}").into(), path.into()],
    }
}

/// Runs a program that uses the terminal. `name` stands for it in an error.
pub fn run_in_terminal(name: &str, mut command: Command) -> Result<()> {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Error::new(format!("{name} ended with {status}."))),
        Err(error) => {
            let program = command.get_program().to_string_lossy();
            Err(process::cannot_start(&program, &error))
        }
    }
}
