//! Runs the user's other programs: their editor, their agent and their notifier.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::actions::resume::AgentLaunch;
use crate::board::Project;
use crate::config::UserCommand;
use crate::model::{Gate, Place, Source, truncate};
use crate::pages::lists::named_in_sentence;
use crate::pages::text::clean;
use crate::process::editor;
use crate::{Error, Result, process};

const NOTIFY_TIME_LIMIT: Duration = Duration::from_secs(30);
/// A notification holds at most this much of the gate's reason.
const MAX_REASON_CHARS: usize = 200;
const READ_ONLY_MODE: u32 = 0o400;

/// Runs the agent that resumes a watched run, until it exits.
pub fn run_agent(launch: &AgentLaunch) -> Result<()> {
    editor::run_in_terminal("The agent", launch.command())
}

/// Opens a line in the editor, and waits until that exits. A file that is only in git opens as a
/// read-only copy.
pub fn run_editor(project: &Project, place: &Place, source: &Source) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    // Reading the file first refuses links, pipes and files that are gone.
    let text = project.text(place, &source.file)?;
    let path = match place {
        Place::Checkout(root) => root.join(&source.file),
        Place::Branch { .. } => write_read_only_copy(scratch.path(), &source.file, &text)?,
    };

    editor::edit(&path, source.line)
}

fn write_read_only_copy(folder: &Path, original: &Path, text: &str) -> Result<PathBuf> {
    let copy = folder.join(original.file_name().unwrap_or("file".as_ref()));
    fs::write(&copy, text)
        .and_then(|()| fs::set_permissions(&copy, Permissions::from_mode(READ_ONLY_MODE)))
        .map_err(|error| Error::in_file(&copy, error))?;
    Ok(copy)
}

/// Runs the user's `notify` command for a new gate.
pub fn notify(command: &UserCommand, project: &Project, gate: &Gate) -> Result<()> {
    let root = &project.location.root;
    let repo_name = root.file_name().unwrap_or_default().to_string_lossy();
    // The message starts with our own words, so that it is never taken for an option.
    let name = gate.maker_log().map(named_in_sentence);
    let message = format!(
        "loopdeck: {} gate in {repo_name}: {}, {}",
        gate.kind(),
        name.as_deref().unwrap_or(gate.name()),
        truncate(&gate.reason, MAX_REASON_CHARS)
    );

    let mut notifier = Command::new(&command.program);
    notifier
        .args(&command.args)
        .arg(&*clean(&message))
        .env("LOOPDECK_GATE", &*clean(&gate.id))
        .env("LOOPDECK_GATE_KIND", gate.kind().into_str())
        .env(
            "LOOPDECK_TITLE",
            &*clean(gate.title().unwrap_or(gate.name())),
        )
        .env("LOOPDECK_REPO", root);
    process::run_quietly(&mut notifier, NOTIFY_TIME_LIMIT)
        .map_err(|error| Error::new(format!("The notify command failed: {error}")))
}
