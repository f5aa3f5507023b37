//! Puts the hook into a repository's local agent settings, and takes it out again.

use std::fs;
use std::io::Write;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::MAX_WAIT_SECONDS;
use crate::error::AtPath;
use crate::{Error, Result};

/// A comment of the shell's, by which the entry is known wherever the program has moved.
const MARK: &str = " hook # loopdeck";

/// This program, as a word of the shell's.
pub fn program() -> Result<String> {
    let path = std::env::current_exe()?;
    // Linux says so once an upgrade has replaced the file.
    let path = path.to_string_lossy();
    Ok(shlex::try_quote(path.trim_end_matches(" (deleted)"))
        .map_err(std::io::Error::other)?
        .into_owned())
}

fn is_ours(hook: &Value) -> bool {
    hook["command"]
        .as_str()
        .is_some_and(|command| command.ends_with(MARK))
}

fn read(path: &Path) -> Result<Map<String, Value>> {
    let bytes = if path.exists() {
        fs::read(path).at(path)?
    } else {
        vec![]
    };
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let faulty = |error| {
        Error::new(format!("{}: {error}", path.display())).hint("correct it; nothing was changed")
    };
    if text.trim().is_empty() {
        Ok(Map::new())
    } else {
        serde_json::from_str(&text).map_err(faulty)
    }
}

pub fn is_installed(root: &Path, file: &str) -> Result<bool> {
    let settings = Value::Object(read(&root.join(file))?);
    let groups = settings["hooks"]["PreToolUse"]
        .as_array()
        .into_iter()
        .flatten();
    Ok(groups
        .filter_map(|group| group["hooks"].as_array())
        .flatten()
        .any(is_ours))
}

/// `None` where the settings are not of the form that the agents read.
fn with(mut settings: Map<String, Value>, entry: Option<Value>) -> Option<Map<String, Value>> {
    let hooks = settings
        .entry("hooks")
        .or_insert(json!({}))
        .as_object_mut()?;
    let groups = hooks
        .entry("PreToolUse")
        .or_insert(json!([]))
        .as_array_mut()?;
    groups.retain_mut(|group| {
        let Some(own) = group
            .get_mut("hooks")
            .and_then(Value::as_array_mut)
            .filter(|own| own.iter().any(is_ours))
        else {
            return true;
        };
        own.retain(|hook| !is_ours(hook));
        !own.is_empty()
    });
    groups.extend(entry);
    if groups.is_empty() {
        hooks.shift_remove("PreToolUse");
    }
    if hooks.is_empty() {
        settings.shift_remove("hooks");
    }
    Some(settings)
}

/// Changes both files or neither. Returns those that it changed.
pub fn set(root: &Path, files: &[&'static str], is_wanted: bool) -> Result<Vec<&'static str>> {
    let entry = json!({"hooks": [{"type": "command", "command": program()? + MARK, "timeout": MAX_WAIT_SECONDS}]});
    let mut changes = Vec::new();
    for &file in files {
        let old = read(&root.join(file))?;
        let faulty = || {
            Error::new(format!("{file}: `hooks.PreToolUse` is not a list"))
                .hint("correct it; nothing was changed")
        };
        let new = with(old.clone(), is_wanted.then(|| entry.clone())).ok_or_else(faulty)?;
        changes.extend(
            (new != old && (is_wanted || is_installed(root, file)?)).then_some((file, new)),
        );
    }
    for (file, settings) in &changes {
        write(&root.join(file), settings).at(&root.join(file))?;
    }
    Ok(changes.into_iter().map(|(file, _)| file).collect())
}

fn write(path: &Path, settings: &Map<String, Value>) -> std::io::Result<()> {
    if settings.is_empty() && !path.is_symlink() {
        return fs::remove_file(path).map(|()| drop(path.parent().map(fs::remove_dir)));
    }
    let path = path.canonicalize().unwrap_or(path.into());
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", serde_json::to_string_pretty(settings)?)?;
    path.metadata().map_or(Ok(()), |old| {
        file.as_file().set_permissions(old.permissions())
    })?;
    Ok(file.persist(&path).map(drop)?)
}
