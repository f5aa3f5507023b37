//! Finds out whether the user has told Claude Code to ask before any tool call.
//!
//! It asks in the same words for such a rule and out of its own caution, as before `rm .npmrc`.
//! Where there is no rule, it can only be the caution.

use std::path::{Path, PathBuf};

use fs_err as fs;
use serde_json::Value;

use crate::hook::HookInput;

/// An organisation puts its settings here, and in the folder `managed-settings.d` below.
const MANAGED_FOLDER: &str = "/etc/claude-code";

/// In doubt, there is a rule. `checkout` is the operator's, whose local settings may count too.
pub(super) fn has_ask_rule(request: &HookInput, checkout: &Path) -> bool {
    let Some(own_folder) = request.transcript_path.as_deref().and_then(own_folder) else {
        return true;
    };
    let managed = Path::new(MANAGED_FOLDER);
    let mut files = vec![
        own_folder.join("settings.json"),
        own_folder.join("remote-settings.json"),
        managed.join("managed-settings.json"),
    ];
    files.extend(files_in(&managed.join("managed-settings.d")));
    for project in request.cwd.ancestors().chain([checkout]) {
        files.push(project.join(".claude/settings.json"));
        files.push(project.join(".claude/settings.local.json"));
    }
    files.iter().any(|file| holds_ask_rule(file))
}

/// A transcript lies below `projects` in Claude Code's own folder, wherever that has been moved.
fn own_folder(transcript: &Path) -> Option<&Path> {
    let mut folders = transcript.ancestors();
    folders.find(|path| path.ends_with("projects"))?.parent()
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

fn holds_ask_rule(file: &Path) -> bool {
    if !file.is_file() {
        return false;
    }
    let text = fs::read(file).unwrap_or_default();
    let Ok(settings) = serde_json::from_slice::<Value>(&text) else {
        return true;
    };
    let rules = settings["permissions"]["ask"].as_array();
    rules.is_some_and(|rules| !rules.is_empty())
}
