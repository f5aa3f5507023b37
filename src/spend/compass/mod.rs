//! Reads the files of compass, another tool that runs agents and caps their spend. Someone who uses
//! both tools gets one total, one set of caps, and one list of reviewed changes.

mod digest;
mod ledger;

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::model::Cap;
use crate::sources::files::decode;
use crate::{Error, Result};
pub use digest::{pull_request, pull_request_of, read_marked};
pub(super) use ledger::{CompassRow, CountedSessions, read_ledger};

/// One of compass's files. If it does not exist, its text is empty.
#[derive(Default)]
struct CompassFile {
    path: PathBuf,
    text: String,
}

impl CompassFile {
    fn read(path: PathBuf) -> Result<Self> {
        let mut text = String::new();
        if path.is_file() {
            let bytes = std::fs::read(&path).map_err(|error| Error::in_file(&path, error))?;
            text = decode(&bytes).into_owned();
        }
        Ok(Self { path, text })
    }

    /// Reads a file in the user's compass folder.
    fn of_user(config: &Config, name: &str) -> Result<Self> {
        match &config.other_tools.compass {
            Some(folder) => Self::read(folder.join(name)),
            None => Ok(Self::default()),
        }
    }
}

/// Splits a row into its fields. A spreadsheet may have put quotes around them.
fn split_fields(line: &str, separator: char) -> Vec<&str> {
    line.split(separator)
        .map(|field| field.trim().trim_matches('"'))
        .collect()
}

/// A file of `key=value` lines.
pub(super) struct CompassSettings(CompassFile);

impl CompassSettings {
    pub fn of_user(config: &Config) -> Result<Self> {
        CompassFile::of_user(config, "config").map(Self)
    }

    pub fn of_repo(root: &Path) -> Result<Self> {
        CompassFile::read(root.join(".compass/policy.conf")).map(Self)
    }

    /// Returns the cap on the first line that has this key. An empty value sets no cap.
    pub fn cap(&self, key: &str) -> Result<Option<Cap>> {
        let CompassFile { path, text } = &self.0;
        for (line, number) in text.lines().zip(1..) {
            let Some((name, value)) = line.split_once('=') else {
                continue;
            };
            if !name.trim().eq_ignore_ascii_case(key) {
                continue;
            }
            if value.trim().is_empty() {
                break;
            }
            return value.parse().map(Some).map_err(|cause| {
                Error::new(format!("{}:{number}: {key}: {cause}", path.display()))
                    .hint("correct or remove that line")
            });
        }
        Ok(None)
    }
}
