//! Reads TOML files, with errors that name the file and the line.

use std::io::Read;
use std::path::Path;

use fs_err::File;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// An agent can write some of these files, so their size is limited.
const MAX_TOML_KIB: usize = 256;
const MAX_TOML_BYTES: usize = MAX_TOML_KIB << 10;

/// The limit is on the decoded text, and a file in UTF-16 takes twice as many bytes.
const MAX_READ_BYTES: u64 = 2 * MAX_TOML_BYTES as u64;

/// Reads and parses a file. Returns `None` if there is no such file.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    if !path.is_file() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_READ_BYTES)
        .read_to_end(&mut bytes)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    parse_toml(&text, path).map(Some)
}

/// Parses a file's text. `path` only serves to name the file in an error.
pub fn parse_toml<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    if text.len() > MAX_TOML_BYTES {
        let cause = format!("it is over the limit of {MAX_TOML_KIB} KiB");
        return Err(Error::in_file(path, cause).hint("shorten it"));
    }

    toml::from_str(text).map_err(|error| {
        let text_before = error.span().and_then(|span| text.get(..span.start));
        let line = text_before.unwrap_or_default().matches('\n').count() + 1;
        let cause = format!("{}:{line}: {}", path.display(), error.message().trim());
        Error::new(cause).hint("correct or remove that line")
    })
}
