//! Append-only JSON Lines files, which the journal and the runs' events both are.
//!
//! Any number of processes may append and read at once, and any of them may be killed. A person may
//! also save such a file from an editor, so nobody keeps one open.

use std::fs::Metadata;
use std::io::{self, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use bstr::io::BufReadExt;
use fs_err::{self as fs, File};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::disk::FileLock;
use crate::model::Problem;

/// The version of the stored format. Every line has it as `v`.
pub const FORMAT: u32 = 3;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A reader keeps this much of the end of what it has read, to notice if the file is rewritten.
const REMEMBERED_BYTES: usize = 128;

/// A journal has several megabytes after a thousand runs.
const BUFFER_BYTES: usize = 64 << 10;

/// The sole right to append to a file.
pub struct Appender(FileLock);

impl Appender {
    /// Waits for other appenders. The file is made if it is missing.
    pub fn lock(path: &Path) -> Result<Self> {
        loop {
            let lock = FileLock::acquire(path)?;
            // The file may have been replaced during the wait, and nobody reads the old one.
            if lock.file().metadata()?.ino() == fs::metadata(path)?.ino() {
                return Ok(Self(lock));
            }
        }
    }

    /// Adds a line. It outlasts a kill, but only `sync` makes it outlast a loss of power.
    pub fn append(&self, line: &impl Serialize) -> Result<()> {
        let mut bytes = Vec::new();
        if self.ends_in_mid_line()? {
            bytes.push(b'\n');
        }
        serde_json::to_writer(&mut bytes, line)?;
        bytes.push(b'\n');
        Ok(self.0.file().write_all(&bytes)?)
    }

    /// Puts the lines, and the file's name in its folder, on the disk.
    pub fn sync(&self) -> Result<()> {
        let file = self.0.file();
        file.sync_data()?;
        if let Some(folder) = file.path().parent() {
            File::open(folder)?.sync_all()?;
        }
        Ok(())
    }

    /// A kill or a full disk can cut a line short, and that must not spoil the next.
    fn ends_in_mid_line(&self) -> io::Result<bool> {
        let file = self.0.file();
        let Some(last_position) = file.metadata()?.len().checked_sub(1) else {
            return Ok(false);
        };
        let mut last_byte = [0];
        file.file().read_exact_at(&mut last_byte, last_position)?;
        Ok(last_byte != *b"\n")
    }
}

/// Why a line could not be used.
#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error("written by a newer loopdeck (format {0}); upgrade to read it")]
    NewerFormat(u32),
    /// Its writer was killed before the write returned, so nothing was done on the strength of it.
    #[error("it ends early")]
    CutShort,
    #[error("{0}")]
    Damaged(String),
}

/// Parses a line. `format_of` gives its `v`.
pub fn parse<'a, T: Deserialize<'a>>(
    line: &'a [u8],
    format_of: impl Fn(&T) -> u32,
) -> Result<T, LineError> {
    #[derive(Deserialize)]
    struct FormatOnly {
        v: u32,
    }
    let error = match serde_json::from_slice(line) {
        Ok(parsed) if format_of(&parsed) > FORMAT => {
            return Err(LineError::NewerFormat(format_of(&parsed)));
        }
        Ok(parsed) => return Ok(parsed),
        Err(error) => error,
    };
    Err(match serde_json::from_slice(line) {
        Ok(FormatOnly { v }) if v > FORMAT => LineError::NewerFormat(v),
        Err(error) if error.is_eof() => LineError::CutShort,
        _ => LineError::Damaged(error.to_string()),
    })
}

/// What the lines of a file add up to.
pub trait Fold: Default {
    fn take_line(&mut self, line: &[u8]) -> Result<(), LineError>;

    /// Returns the fold as it was before its first line.
    fn emptied(&self) -> Self {
        Self::default()
    }
}

/// What a reader found when it looked at its file again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FileChange {
    Unchanged,
    Grew,
    /// What had been read is no longer there, so the file was read from its start.
    Replaced,
}

/// Keeps a fold up to date with its file, and reads only what was appended since the last time.
#[derive(Debug, Default)]
pub struct LineReader<F> {
    pub fold: F,
    /// There is one for each line that could not be used.
    pub problems: Vec<Problem>,
    /// Some line has a format that this version does not know.
    pub has_newer_lines: bool,
    inode: u64,
    bytes_read: u64,
    lines_read: usize,
    last_bytes: Vec<u8>,
}

impl<F: Fold> LineReader<F> {
    pub fn new(fold: F) -> Self {
        Self {
            fold,
            ..Self::default()
        }
    }

    /// Reads on. A missing file counts as an empty one.
    pub fn refresh(&mut self, path: &Path) -> FileChange {
        self.read_on(path).unwrap_or_else(|error| {
            let before = std::mem::replace(self, Self::new(self.fold.emptied()));
            if error.kind() != io::ErrorKind::NotFound {
                self.problems.push(Problem::new(path, error));
            }
            if before.bytes_read == 0 && before.problems == self.problems {
                FileChange::Unchanged
            } else {
                FileChange::Replaced
            }
        })
    }

    fn read_on(&mut self, path: &Path) -> io::Result<FileChange> {
        // A problem names its file already, which an error of `fs_err` would do again.
        let mut file = std::fs::File::open(path)?;
        let metadata = file.metadata()?;
        let mut change = FileChange::Unchanged;
        if !self.is_same_file(&file, &metadata) {
            if self.bytes_read > 0 || !self.problems.is_empty() {
                change = FileChange::Replaced;
            }
            *self = Self {
                inode: metadata.ino(),
                ..Self::new(self.fold.emptied())
            };
        }
        if metadata.len() == self.bytes_read {
            return Ok(change);
        }

        file.seek(SeekFrom::Start(self.bytes_read))?;
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, file);
        reader.for_byte_line_with_terminator(|line| {
            if !is_complete(line) {
                return Ok(false);
            }
            self.take_line(path, line);
            if change == FileChange::Unchanged {
                change = FileChange::Grew;
            }
            Ok(true)
        })?;
        Ok(change)
    }

    /// Editors save either by replacing a file or by rewriting it in place.
    fn is_same_file(&self, file: &std::fs::File, metadata: &Metadata) -> bool {
        let mut there = vec![0; self.last_bytes.len()];
        let position = self.bytes_read - there.len() as u64;
        metadata.ino() == self.inode
            && file.read_exact_at(&mut there, position).is_ok()
            && there == self.last_bytes
    }

    fn take_line(&mut self, path: &Path, line: &[u8]) {
        let number = self.lines_read + 1;
        self.bytes_read += line.len() as u64;
        self.lines_read += usize::from(line.ends_with(b"\n"));
        line[line.len().saturating_sub(REMEMBERED_BYTES)..].clone_into(&mut self.last_bytes);

        match self.fold.take_line(json_of(line)) {
            Ok(()) | Err(LineError::CutShort) => {}
            Err(error) => {
                self.has_newer_lines |= matches!(error, LineError::NewerFormat(_));
                self.problems
                    .push(Problem::new(path, format!("line {number}: {error}")));
            }
        }
    }
}

/// Strips what an editor may have added around a line's JSON.
pub fn json_of(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK)
        .unwrap_or(line)
        .trim_ascii()
}

/// A last line without a line break is still being written, unless an editor has dropped the break.
fn is_complete(line: &[u8]) -> bool {
    line.ends_with(b"\n") || serde_json::from_slice::<serde::de::IgnoredAny>(json_of(line)).is_ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// It collects the field `n` of each line.
    #[derive(Default)]
    struct Numbers(Vec<u64>);

    impl Fold for Numbers {
        fn take_line(&mut self, line: &[u8]) -> Result<(), LineError> {
            let value: Value = parse(line, |_| FORMAT)?;
            self.0.extend(value["n"].as_u64());
            Ok(())
        }
    }

    fn append(path: &Path, number: u64) {
        Appender::lock(path)
            .unwrap()
            .append(&json!({ "n": number }))
            .unwrap();
    }

    #[test]
    fn a_file_reads_the_same_however_an_editor_saves_it() {
        let savings = [
            "{\"n\":1}\r\n{\"n\":2}\r\n",
            "\u{feff}{\"n\":1}\n{\"n\":2}\n",
            "{\"n\":1}\n{\"n\":2}",
            "\n{ \"n\": 1 }\n\n{ \"n\": 2 }\n\n",
        ];
        for saved in savings {
            for is_in_place in [true, false] {
                let folder = tempfile::tempdir().unwrap();
                let path = folder.path().join("lines");
                let mut reader = LineReader::<Numbers>::default();
                append(&path, 1);
                append(&path, 2);
                assert_eq!(reader.refresh(&path), FileChange::Grew);

                if !is_in_place {
                    fs::rename(&path, folder.path().join("backup")).unwrap();
                }
                fs::write(&path, saved).unwrap();
                assert_eq!(reader.refresh(&path), FileChange::Replaced, "{saved:?}");
                assert_eq!(reader.fold.0, [1, 2], "{saved:?}");

                append(&path, 3);
                assert_eq!(reader.refresh(&path), FileChange::Grew);
                assert_eq!((reader.fold.0, reader.problems), (vec![1, 2, 3], vec![]));
            }
        }
    }

    #[test]
    fn a_line_that_was_cut_short_spoils_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lines");
        fs::write(&path, "{\"n\":1}\n{\"n\":").unwrap();
        let mut reader = LineReader::<Numbers>::default();
        reader.refresh(&path);

        append(&path, 3);
        reader.refresh(&path);

        assert_eq!((reader.fold.0, reader.problems), (vec![1, 3], vec![]));
    }
}
