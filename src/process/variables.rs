//! Keeps the operator's checkout out of the variables of agents and commands.
//!
//! An active virtual environment imports the checkout's code, and an install into it would break it
//! for the operator. A shared build folder does the same for compiled code.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use fs_err as fs;

/// These name an environment or a build folder of the operator's, wherever that lies.
const OPERATORS_OWN: [&str; 6] = [
    "VIRTUAL_ENV",
    "VIRTUAL_ENV_PROMPT",
    "POETRY_ACTIVE",
    "UV_PROJECT_ENVIRONMENT",
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
];

/// These say where the agents and loopdeck keep their own data, which must not move.
const KEPT_PREFIXES: [&str; 5] = ["HOME", "XDG_", "LOOPDECK_", "CLAUDE_", "CODEX_"];

/// Takes out of a command's inherited variables all that leads into the checkout.
pub fn keep_out_of(command: &mut Command, checkout: &Path) {
    for (name, value) in std::env::vars_os() {
        let is_set_on_purpose = command.get_envs().any(|(set, _)| set == name);
        if is_set_on_purpose {
            continue;
        }
        match without_checkout(&name, &value, checkout) {
            None => command.env_remove(name),
            Some(kept) if kept != value => command.env(name, kept),
            Some(_) => command,
        };
    }
}

/// Returns a variable's value without the folders that lead into the checkout, if anything is left.
pub fn without_checkout(name: &OsStr, value: &OsStr, checkout: &Path) -> Option<OsString> {
    let name = name.to_string_lossy();
    if OPERATORS_OWN.contains(&&*name) {
        return None;
    }
    if KEPT_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
        return Some(value.into());
    }

    let all: Vec<_> = std::env::split_paths(value).collect();
    let is_kept = |entry: &&PathBuf| {
        let is_venv = name == "PATH" && is_operators_venv(entry, checkout);
        !is_venv && !is_in_checkout(entry, checkout)
    };
    let kept: Vec<_> = all.iter().filter(is_kept).collect();
    if kept.len() == all.len() {
        return Some(value.into());
    }
    std::env::join_paths(kept)
        .ok()
        .filter(|joined| !joined.is_empty())
}

/// A single file, such as an agent's key, leads nowhere. Nor does a checkout that is the whole home.
fn is_in_checkout(entry: &Path, checkout: &Path) -> bool {
    if !entry.is_absolute() || std::env::home_dir().is_some_and(|home| home.starts_with(checkout)) {
        return false;
    }
    let resolved = entry.canonicalize().unwrap_or(entry.into());
    (entry.starts_with(checkout) || resolved.starts_with(checkout)) && !resolved.is_file()
}

/// Whether a folder on `PATH` is that of the active virtual environment, or of one into which the
/// checkout is installed.
fn is_operators_venv(bin: &Path, checkout: &Path) -> bool {
    let Some(venv) = bin
        .parent()
        .filter(|venv| venv.join("pyvenv.cfg").is_file())
    else {
        return false;
    };
    if std::env::var_os("VIRTUAL_ENV").is_some_and(|active| Path::new(&active) == venv) {
        return true;
    }
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let checkout = checkout.to_string_lossy();
    entries(venv.join("lib"))
        .flat_map(|python| entries(python.path().join("site-packages")))
        .filter(|entry| is_editable_install(&entry.file_name().to_string_lossy()))
        .any(|entry| fs::read_to_string(entry.path()).is_ok_and(|text| text.contains(&*checkout)))
}

fn is_editable_install(name: &str) -> bool {
    name.ends_with(".pth") || name.ends_with(".egg-link") || name.starts_with("__editable__")
}
