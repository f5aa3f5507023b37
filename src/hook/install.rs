//! Puts the hook into a repository's local agent settings, and takes it out again.
//!
//! Claude Code and Codex read the same form, in which each item of the outer list is a group:
//!
//! ```text
//! {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "…"}]}]}}
//! ```

use std::io;
use std::path::Path;

use fs_err as fs;
use serde_json::{Map, Value, json};

use super::MAX_WAIT_SECONDS;
use crate::disk::{self, Readers};
use crate::log::OrLog;
use crate::{Error, Result};

/// This follows the program's path in our hook's command. It ends in a shell comment, by which the
/// hook is recognised wherever the program has moved.
const COMMAND_SUFFIX: &str = " hook # loopdeck";

const NOTHING_CHANGED_HINT: &str = "correct it; nothing was changed";

type JsonSettings = Map<String, Value>;

/// Returns the path of this program, quoted for a shell.
pub fn program() -> Result<String> {
    let path = crate::process::own_program()?;
    let path = path.to_string_lossy();
    let quoted = shlex::try_quote(&path).map_err(io::Error::other)?;
    Ok(quoted.into_owned())
}

/// Whether one of a repository's settings files has our hook.
pub fn is_installed(root: &Path, file: &str) -> Result<bool> {
    let settings = Value::Object(read(&root.join(file))?);
    let Some(groups) = settings["hooks"]["PreToolUse"].as_array() else {
        return Ok(false);
    };
    Ok(groups
        .iter()
        .filter_map(|group| group["hooks"].as_array())
        .any(|hooks| hooks.iter().any(is_our_hook)))
}

/// Installs the hook in a repository's settings files if it `is_wanted`, and removes it otherwise.
/// If any file is faulty, none is changed. Returns the files that were changed.
pub fn set(root: &Path, files: &[&'static str], is_wanted: bool) -> Result<Vec<&'static str>> {
    let command = program()? + COMMAND_SUFFIX;
    let our_group = is_wanted.then(
        || json!({"hooks": [{"type": "command", "command": command, "timeout": MAX_WAIT_SECONDS}]}),
    );

    let mut changes = Vec::new();
    for &file in files {
        let old = read(&root.join(file))?;
        let Some(new) = replace_our_hook(old.clone(), our_group.as_ref()) else {
            let cause = format!("{file}: `hooks.PreToolUse` is not a list");
            return Err(Error::new(cause).hint(NOTHING_CHANGED_HINT));
        };
        // A file that never had our hook is left alone, even if it has an empty list to tidy away.
        if new != old && (is_wanted || is_installed(root, file)?) {
            changes.push((file, new));
        }
    }

    for (file, settings) in &changes {
        write(&root.join(file), settings)?;
    }
    Ok(changes.into_iter().map(|(file, _)| file).collect())
}

fn is_our_hook(hook: &Value) -> bool {
    hook["command"]
        .as_str()
        .is_some_and(|command| command.ends_with(COMMAND_SUFFIX))
}

/// Takes our hook out of the settings, adds `our_group` if there is one, and removes the keys that
/// are left empty. Returns `None` if the settings are not of the form that the agents read.
fn replace_our_hook(mut settings: JsonSettings, our_group: Option<&Value>) -> Option<JsonSettings> {
    let events = settings.entry("hooks").or_insert(json!({}));
    let events = events.as_object_mut()?;
    let groups = events.entry("PreToolUse").or_insert(json!([]));
    let groups = groups.as_array_mut()?;

    groups.retain_mut(|group| match group.get_mut("hooks") {
        Some(Value::Array(hooks)) if hooks.iter().any(is_our_hook) => {
            hooks.retain(|hook| !is_our_hook(hook));
            !hooks.is_empty()
        }
        _ => true,
    });
    if let Some(group) = our_group {
        groups.push(group.clone());
    }

    if groups.is_empty() {
        events.shift_remove("PreToolUse");
    }
    if events.is_empty() {
        settings.shift_remove("hooks");
    }
    Some(settings)
}

/// Reads a settings file. One that is missing or blank has no settings.
fn read(path: &Path) -> Result<JsonSettings> {
    if !path.exists() {
        return Ok(Map::new());
    }
    let bytes = fs::read(path)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    serde_json::from_str(&text)
        .map_err(|error| Error::in_file(path, error).hint(NOTHING_CHANGED_HINT))
}

/// Writes a settings file, or removes it if no settings are left.
fn write(path: &Path, settings: &JsonSettings) -> Result<()> {
    if settings.is_empty() && !path.is_symlink() {
        fs::remove_file(path)?;
        if let Some(folder) = path.parent() {
            remove_if_empty(folder).or_log("remove an agent's empty settings folder");
        }
        return Ok(());
    }

    // If the file is a link, the link stays and its target is replaced.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    fs::create_dir_all(path.parent().unwrap_or(&path))?;
    let readers = if path.exists() {
        Readers::Unchanged
    } else {
        Readers::Owner
    };
    let text = serde_json::to_string_pretty(settings)? + "\n";
    Ok(disk::write_atomically(&path, text.as_bytes(), readers)?)
}

fn remove_if_empty(folder: &Path) -> io::Result<()> {
    match fs::remove_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
        result => result,
    }
}
