//! Runs the `notify` command, under a time limit, and keeps what went wrong with it.

use std::ffi::OsString;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use chrono::Local;

use crate::config::Config;
use crate::disk::{self, Readers};
use crate::log::OrLog;
use crate::model::{one_line, truncate};
use crate::process::{self, Mark};
use crate::{Error, Result, clock, secrets};

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// This file of the state folder says why the command failed, until it next succeeds.
const FAILURE_FILE: &str = "notify-failure";

const MAX_FAILURE_BYTES: usize = 500;

const BUS_VARIABLE: &str = "DBUS_SESSION_BUS_ADDRESS";

pub(super) type Variable = (&'static str, OsString);

/// Starts `loopdeck deliver`, which outlives this process and calls [`deliver`].
///
/// A run's processes are found by their mark, their parent and their session, and `loopdeck gate`
/// may be one of them. So the new process gets no mark, and a shell that exits at once starts it in
/// a session of its own.
pub(super) fn hand_over(config: &Config, message: &str, variables: &[Variable]) -> Result<()> {
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", r#""$0" deliver "$1" &"#])
        .arg(process::own_program()?)
        .arg(message)
        .envs(variables.iter().cloned())
        .env_remove(Mark::VARIABLE)
        .current_dir(working_folder(config))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // The folder may have been given as a relative path.
    if config.config_dir == config.state_dir {
        shell.env("LOOPDECK_HOME", &config.state_dir);
    }
    process::spawn_in_own_session(shell)?.wait()?;
    Ok(())
}

/// Runs the command to its end. A failure is also logged, and kept for [`last_failure`].
pub fn deliver(config: &Config, message: &str, variables: &[Variable]) -> Result<()> {
    let Some(notify) = &config.settings.notify else {
        let settings = config.config_dir.join("config.toml");
        return Err(Error::new("no notify command is set").hint(format!(
            "add a line such as notify = \"notify-send\" to {}",
            settings.display()
        )));
    };
    let mut command = Command::new(&notify.program);
    command
        .args(&notify.args)
        .arg(message)
        .envs(variables.iter().cloned())
        .current_dir(working_folder(config));
    if let Some(address) = missing_bus_address() {
        command.env(BUS_VARIABLE, address);
    }

    let failure_file = config.state_dir.join(FAILURE_FILE);
    let Err(error) = process::run_quietly(&mut command, TIME_LIMIT) else {
        disk::remove_if_present(&failure_file).or_log("forget a failure of the notify command");
        return Ok(());
    };
    let cause = one_line(&secrets::mask(&error.to_string()));
    let cause = truncate(&cause, MAX_FAILURE_BYTES);
    tracing::warn!("the notify command failed: {cause}; it was to say: {message}");
    let time = clock::now().with_timezone(&Local).format("%F %R");
    let note = format!("it failed at {time}: {cause}");
    disk::create_private_dir(&config.state_dir)
        .and_then(|()| disk::write_atomically(&failure_file, note.as_bytes(), Readers::Owner))
        .or_log("keep a failure of the notify command");
    Err(Error::new(format!("The notify command failed: {cause}")))
}

/// Says when and why the command failed, if it did the last time that it ran.
pub fn last_failure(config: &Config) -> Option<String> {
    std::fs::read_to_string(config.state_dir.join(FAILURE_FILE)).ok()
}

/// The command never runs in a worktree, where it might pick up a file that an agent wrote.
fn working_folder(config: &Config) -> &Path {
    let home = config.home.as_deref().filter(|home| home.is_dir());
    home.unwrap_or(Path::new("/"))
}

/// Cron does not say where the desktop's bus is, and `notify-send` needs that. It is looked for each
/// time, since an address that a schedule had kept would go stale at the next login.
fn missing_bus_address() -> Option<String> {
    if std::env::var_os(BUS_VARIABLE).is_some_and(|address| !address.is_empty()) {
        return None;
    }
    let runtime_dir = match std::env::var_os("XDG_RUNTIME_DIR") {
        Some(folder) => PathBuf::from(folder),
        None => format!("/run/user/{}", rustix::process::getuid().as_raw()).into(),
    };
    let bus = runtime_dir.join("bus");
    let is_socket = bus.metadata().ok()?.file_type().is_socket();
    is_socket.then(|| format!("unix:path={}", bus.display()))
}
