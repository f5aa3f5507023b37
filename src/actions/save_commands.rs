//! Saves the launcher's setup and check in `loopdeck.toml`, and leaves the rest of the file as it is.

use std::io::ErrorKind;
use std::path::Path;

use toml_edit::{DocumentMut, Item, Value};

use crate::board::Project;
use crate::config::{REPO_SETTINGS, RepoSettings, read_toml};
use crate::disk::{self, Readers};
use crate::kernel::check::ProjectCommands;
use crate::{Error, Result};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Writes the commands to the checkout's file, where they count at once. Nothing is committed.
pub fn save(project: &Project, commands: &ProjectCommands) -> Result<()> {
    let path = project.context()?.checkout.join(REPO_SETTINGS);
    let old_text = read(&path)?;
    let new_text = with_commands(&old_text, commands)
        .map_err(|error| Error::in_file(&path, error.message()))?;
    if new_text != old_text {
        disk::write_atomically(&path, new_text.as_bytes(), Readers::Unchanged)?;
    }
    Ok(())
}

fn read(path: &Path) -> Result<String> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        // Writing would put a plain file in the place of a link.
        Ok(metadata) if !metadata.is_file() => {
            return Err(Error::in_file(path, "it is not a plain file").hint("edit it by hand"));
        }
        _ => {}
    }
    // This names the line of any mistake, and refuses a file that is too large.
    read_toml::<RepoSettings>(path)?;
    Ok(fs_err::read_to_string(path)?)
}

fn with_commands(text: &str, commands: &ProjectCommands) -> Result<String, toml_edit::TomlError> {
    let body = text.trim_start_matches(BYTE_ORDER_MARK);
    let mark = &text[..text.len() - body.len()];
    let mut document: DocumentMut = body.replace("\r\n", "\n").parse()?;

    let check = commands.checks.join(" && ");
    set(
        &mut document,
        "setup",
        commands.setup.as_deref().unwrap_or_default(),
    );
    set(&mut document, "check", &check);

    let line_break = if text.contains("\r\n") { "\r\n" } else { "\n" };
    Ok(format!(
        "{mark}{}",
        document.to_string().replace('\n', line_break)
    ))
}

/// An empty command stands for none. Its key stays if it is there, since the comments around it
/// would go with it.
fn set(document: &mut DocumentMut, key: &str, command: &str) {
    match document.get_mut(key).and_then(Item::as_value_mut) {
        Some(value) if value.as_str() == Some(command) => {}
        Some(value) => {
            let comments = value.decor().clone();
            *value = Value::from(command);
            *value.decor_mut() = comments;
        }
        None if command.is_empty() => {}
        None => document[key] = toml_edit::value(command),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved(text: &str, setup: Option<&str>, check: &str) -> String {
        let commands = ProjectCommands {
            setup: setup.map(Into::into),
            checks: vec![check.into()],
            hidden_check: None,
        };
        with_commands(text, &commands).unwrap()
    }

    #[test]
    fn comments_and_other_keys_stay() {
        let old = "# Ours\ncheck = 'old' # slow\n\n[sandbox]\n# Why\nnetwork = true\n";
        assert_eq!(
            saved(old, Some("npm ci"), "npm test"),
            "# Ours\ncheck = \"npm test\" # slow\nsetup = \"npm ci\"\n\n[sandbox]\n# Why\nnetwork = true\n"
        );
    }

    #[test]
    fn a_file_from_windows_stays_one() {
        assert_eq!(
            saved("\u{feff}# Why\r\nsetup = 'make'\r\n", None, "true"),
            "\u{feff}# Why\r\nsetup = \"\"\r\ncheck = \"true\"\r\n"
        );
    }
}
