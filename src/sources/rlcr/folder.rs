//! Looks up the files of an RLCR run by name, and notes each one that cannot be read.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::model::Problem;
use crate::sources::files::{FileKind, FileSource, ListedFile, SPECIAL_FILE_REASON};

pub struct RlcrFolder<'a, S> {
    store: &'a S,
    /// The files at the top of the folder, by their names in lower case.
    files: BTreeMap<String, &'a ListedFile>,
    pub problems: Vec<Problem>,
}

impl<'a, S: FileSource> RlcrFolder<'a, S> {
    pub fn new(store: &'a S, path: &Path, entries: &'a [ListedFile]) -> Self {
        let files = entries
            .iter()
            .filter(|entry| entry.path.parent() == Some(path))
            .filter_map(|entry| Some((entry.path.file_name()?.to_str()?.to_lowercase(), entry)))
            .collect();
        Self {
            store,
            files,
            problems: Vec::new(),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    pub fn path(&self, name: &str) -> Option<Arc<Path>> {
        Some(self.files.get(name)?.path.as_path().into())
    }

    /// Returns the file's text. A file that is there but cannot be read is added to `problems`.
    pub fn read(&mut self, name: &str) -> Option<String> {
        let ListedFile { path, kind } = self.files.get(name)?;
        if *kind == FileKind::Special {
            self.problems.push(Problem::new(path, SPECIAL_FILE_REASON));
            return None;
        }
        match self.store.text(path) {
            Ok(text) => Some(text),
            Err(error) => {
                self.problems.push(Problem::new(path, error));
                None
            }
        }
    }

    /// Returns each round `N` for which there is a file named `round-N` and then `suffix`.
    pub fn rounds_with(&self, suffix: &str) -> Vec<u32> {
        self.files
            .keys()
            .filter_map(|name| name.strip_prefix("round-")?.strip_suffix(suffix))
            .filter_map(|round| round.parse().ok())
            .collect()
    }
}
