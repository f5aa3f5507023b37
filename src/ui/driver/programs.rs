//! Runs the user's other programs: their editor, their agent and their notifier.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::actions::resume::AgentLaunch;
use crate::board::Project;
use crate::model::{Gate, Place, Source};
use crate::notice::{self, Notice};
use crate::process::editor;
use crate::{Error, Result};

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

/// Whether no process of loopdeck's has told of the gate. A live gate's asker has, and so has the
/// driver of a run that was the last to work on the gate's branch.
pub fn is_left_to_consoles(gate: &Gate) -> bool {
    let last_run = gate
        .runs
        .iter()
        .max_by_key(|run| (run.changed_at, run.driven.is_some()));
    gate.live_gate().is_none() && last_run.is_some_and(|run| run.driven.is_none())
}

/// Runs the user's `notify` command for a new gate, unless another console has.
pub fn notify(project: &Project, gate: &Gate) -> Result<()> {
    let location = &project.location;
    let repository = location.common_dir.as_ref().unwrap_or(&location.root);
    let key = format!("{}\0{}", repository.display(), gate.id);
    if !notice::claim(&project.config, &key) {
        return Ok(());
    }
    Notice::of_gate(gate).send_and_wait(&project.config, &location.root)
}
