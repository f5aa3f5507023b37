//! What driven runs and hooked loops have spent. There is one file for each day, which all of the
//! user's processes and repositories share. docs/reference/budgets.md gives its format.
//!
//! The hook reads and writes it before each tool call, so this uses `std::fs`, which allocates less
//! than `fs_err`.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use chrono::NaiveDate;

use super::day_of;
use crate::model::{Cap, Spent, one_line};
use crate::{Error, Result, disk};

/// A row gives its amounts as whole numbers of nanodollars.
const NANOS_PER_USD: f64 = 1e9;

/// The ledger's row for one response.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SpendRow<'a> {
    /// A response is written again, under the same key, each time that it is seen to have grown.
    pub key: u64,
    /// The hash of the response's id, by which it is matched with its copy in a transcript.
    pub id: u64,
    /// The Unix time of the response.
    pub at: i64,
    pub spent: Spent,
    pub model: &'a str,
    pub session: &'a str,
    /// The name of the repository's folder.
    pub repo: &'a str,
    /// The driven run that made the call. A hooked loop has none.
    pub run: Option<&'a str>,
}

impl<'a> SpendRow<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.split('\t');
        Some(Self {
            key: u64::from_str_radix(fields.next()?, 16).ok()?,
            id: u64::from_str_radix(fields.next()?, 16).ok()?,
            at: fields.next()?.parse().ok()?,
            spent: Spent {
                usd: parse_nanodollars(fields.next()?)?,
                unpriced: parse_nanodollars(fields.next()?)?,
                tokens: fields.next()?.parse().ok()?,
            },
            model: fields.next()?,
            session: fields.next()?,
            repo: fields.next()?,
            run: Some(fields.next()?).filter(|run| !run.is_empty()),
        })
    }

    /// Returns the row's text. The line break comes first, so that a row which was cut off spoils
    /// no other.
    fn to_line(self) -> String {
        let Self { key, id, at, .. } = self;
        let usd = to_nanodollars(self.spent.usd);
        let unpriced = to_nanodollars(self.spent.unpriced);
        let tokens = self.spent.tokens;
        let run = self.run.unwrap_or_default();
        let names = [self.model, self.session, self.repo, run]
            .map(one_line)
            .join("\t");
        format!("\n{key:x}\t{id:x}\t{at}\t{usd}\t{unpriced}\t{tokens}\t{names}")
    }
}

fn parse_nanodollars(field: &str) -> Option<f64> {
    let nanos: u64 = field.parse().ok()?;
    Some(nanos as f64 / NANOS_PER_USD)
}

fn to_nanodollars(usd: f64) -> u64 {
    (usd * NANOS_PER_USD).round() as u64
}

/// Parses a ledger's text. Of the rows that have the same key, only the costliest is returned.
pub(super) fn parse_rows(text: &str) -> Vec<SpendRow<'_>> {
    let mut rows = Vec::<SpendRow>::new();
    let mut indexes = HashMap::<u64, usize>::new();
    for row in text.lines().filter_map(SpendRow::parse) {
        match indexes.entry(row.key) {
            Entry::Occupied(index) => {
                let earlier = &mut rows[*index.get()];
                if earlier.spent.counted() < row.spent.counted() {
                    *earlier = row;
                }
            }
            Entry::Vacant(index) => {
                index.insert(rows.len());
                rows.push(row);
            }
        }
    }
    rows
}

/// The user's record of spend, and of the days whose cap was raised.
pub struct Ledger {
    folder: PathBuf,
}

impl Ledger {
    pub fn new(state_dir: &Path) -> Self {
        Self {
            folder: state_dir.join("spend"),
        }
    }

    fn rows_path(&self, day: NaiveDate) -> PathBuf {
        self.folder.join(format!("{day}.tsv"))
    }

    fn cap_path(&self, day: NaiveDate) -> PathBuf {
        self.folder.join(format!("{day}.cap"))
    }

    /// Adds each row to the file of its day.
    pub fn append(&self, rows: &[SpendRow]) -> Result<()> {
        for same_day in rows.chunk_by(|a, b| day_of(a.at) == day_of(b.at)) {
            let path = self.rows_path(day_of(same_day[0].at));
            let text: String = same_day.iter().map(|row| row.to_line()).collect();

            let open = || File::options().append(true).create(true).open(&path);
            let mut file = open();
            if file.is_err() {
                disk::create_private_dir(&self.folder)?;
                file = open();
            }
            file.and_then(|mut file| file.write_all(text.as_bytes()))
                .map_err(|error| Error::in_file(&path, error))?;
        }
        Ok(())
    }

    /// Returns a day's text, which is empty if the day has no file. A file that cannot be read is an
    /// error, and never means that nothing was spent.
    pub(super) fn read_day(&self, day: NaiveDate) -> Result<String> {
        self.read_day_from(day, 0)
    }

    /// Does as `read_day` does, but skips the first `offset` bytes.
    pub(super) fn read_day_from(&self, day: NaiveDate, offset: u64) -> Result<String> {
        let path = self.rows_path(day);
        match read_from(&path, offset) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            Err(error) => Err(Error::in_file(&path, error)),
        }
    }

    /// Returns the days that have a file, in no particular order.
    pub(super) fn days(&self) -> Vec<NaiveDate> {
        let Ok(entries) = fs::read_dir(&self.folder) else {
            return Vec::new();
        };
        entries
            .flatten()
            .map(|entry| entry.file_name())
            .filter_map(|name| name.to_str()?.strip_suffix(".tsv")?.parse().ok())
            .collect()
    }

    /// Returns the cap that a person has set for this one day, if any.
    pub(super) fn raised_cap(&self, day: NaiveDate) -> Option<Cap> {
        fs::read_to_string(self.cap_path(day)).ok()?.parse().ok()
    }

    /// Sets the cap for this one day.
    pub fn raise(&self, day: NaiveDate, cap: Cap) -> Result<()> {
        disk::create_private_dir(&self.folder)?;
        Ok(fs_err::write(self.cap_path(day), cap.usd().to_string())?)
    }
}

fn read_from(path: &Path, offset: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
