//! The log of failures that loopdeck survives, such as a scratch folder that could not be removed.
//! It is the file `loopdeck.log` in the state folder.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;

use fs_err as fs;

use crate::disk;
use crate::model::one_line;

const FILE_NAME: &str = "loopdeck.log";

/// A log of this size is renamed to `loopdeck.log.old`, so the two never grow without bound.
const MAX_LOG_BYTES: u64 = 1 << 20;

/// Sends this process's `tracing` events to the log. The file is only made once there is one.
/// A process that reads its settings again keeps the log that it has.
pub fn start(state_dir: &Path) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let path = state_dir.join(FILE_NAME);
        let subscriber = tracing_subscriber::fmt()
            .with_target(false)
            .log_internal_errors(false)
            .with_writer(move || LogFile(path.clone()))
            .finish();
        tracing::subscriber::set_global_default(subscriber).or_log("start the log");
    });
}

/// Opens the file for each event, since many processes share it and any of them may rename it.
struct LogFile(PathBuf);

impl Write for LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let path = &self.0;
        if let Some(folder) = path.parent() {
            disk::create_private_dir(folder)?;
        }
        if fs::metadata(path).is_ok_and(|metadata| metadata.len() > MAX_LOG_BYTES) {
            fs::rename(path, path.with_added_extension("old"))?;
        }
        disk::open_to_append(path)?.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// For a step whose failure should not stop the work.
pub trait OrLog<T> {
    /// Logs a failure as "could not `action`", and goes on without the value.
    fn or_log(self, action: &str) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    fn or_log(self, action: &str) -> Option<T> {
        match self {
            Ok(value) => Some(value),
            Err(error) => {
                warn(action, &error);
                None
            }
        }
    }
}

/// An error may quote a run's text, which must not steer the terminal of whoever reads the log.
fn warn(action: &str, error: &dyn Display) {
    let pid = std::process::id();
    tracing::warn!(pid, "could not {action}: {}", one_line(&error.to_string()));
}
