//! The console's dealings with the user's other programs: their editor and their notifier.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::board::Project;
use crate::config::UserCommand;
use crate::error::AtPath;
use crate::model::truncate;
use crate::model::{Gate, Place, Source};
use crate::pages::text::clean;
use crate::{Error, Result, process};

const NOTIFY_LIMIT: Duration = Duration::from_secs(30);

/// The editor's command. A file that is only in git opens as a read-only copy in `scratch`.
pub fn editor(
    project: &Project,
    place: &Place,
    source: &Source,
    scratch: &Path,
) -> Result<Command> {
    // Reading it first refuses links, pipes and files that are gone.
    let text = project.text(place, &source.file)?;
    let path = match place {
        Place::Checkout(root) => root.join(&source.file),
        Place::Branch { .. } => {
            let copy = scratch.join(source.file.file_name().unwrap_or("file".as_ref()));
            std::fs::write(&copy, text)
                .and_then(|()| std::fs::set_permissions(&copy, PermissionsExt::from_mode(0o400)))
                .at(&copy)?;
            copy
        }
    };
    let set = ["VISUAL", "EDITOR"].into_iter().find_map(|name| {
        std::env::var(name)
            .ok()
            .filter(|editor| !editor.trim().is_empty())
    });
    let editor = set.unwrap_or("vi".into());
    let mut at_line = path.clone().into_os_string();
    at_line.push(format!(":{}", source.line));
    let args: Vec<OsString> = match editor
        .split_whitespace()
        .next()
        .and_then(|program| program.rsplit('/').next())
    {
        Some("code" | "codium" | "cursor") => vec!["--goto".into(), at_line],
        Some("subl" | "zed" | "hx") => vec![at_line],
        _ => vec![format!("+{}", source.line).into(), path.into()],
    };
    // As for git, the variable is a shell command, and the path is only its parameter.
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("{editor} \"$@\""), "sh"])
        .args(args);
    Ok(command)
}

/// The message starts with our own words, so it is never taken for an option.
pub fn notify(command: &UserCommand, project: &Project, gate: &Gate) -> Result<()> {
    let repo = project
        .location
        .root
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let message = format!(
        "loopdeck: {} gate in {repo}: {}, {}",
        gate.kind(),
        gate.name(),
        truncate(&gate.reason, 200)
    );
    let mut notifier = Command::new(&command.program);
    notifier.args(&command.args).arg(&*clean(&message));
    notifier
        .env("LOOPDECK_GATE", &*clean(&gate.id))
        .env("LOOPDECK_GATE_KIND", gate.kind().into_str())
        .env("LOOPDECK_REPO", &project.location.root);
    process::run_quietly(&mut notifier, NOTIFY_LIMIT)
        .map_err(|error| Error::new(format!("The notify command failed: {error}")))
}
