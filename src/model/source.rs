//! Places in files: where a value was read, and where reading failed.

use std::borrow::Cow;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use serde::{Serialize, Serializer};

/// The place from which a value was read.
#[derive(Debug, Clone, PartialEq)]
pub struct Source {
    /// The path starts at the top of the repository.
    pub file: Arc<Path>,
    /// Lines count from 1.
    pub line: u32,
}

impl Source {
    pub fn new(file: &Arc<Path>, line: u32) -> Self {
        Self {
            file: file.clone(),
            line,
        }
    }

    pub fn file_name(&self) -> Cow<'_, str> {
        self.file.file_name().unwrap_or_default().to_string_lossy()
    }
}

impl Serialize for Source {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}:{}", self.file.display(), self.line))
    }
}

/// A file that could not be read, and why.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    pub path: String,
    pub cause: String,
}

impl Problem {
    pub fn new(path: &Path, cause: impl Display) -> Self {
        Self {
            path: path.display().to_string(),
            cause: cause.to_string(),
        }
    }
}
