//! What driven runs and hooked loops have spent: one file for each day, shared by all of the user's
//! processes and repositories. See docs/budgets.md for its form.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use chrono::NaiveDate;

use super::day_of;
use crate::Result;
use crate::error::AtPath;
use crate::model::{Cap, Spent, one_line};

/// One response. A later row with the same key says how far it has grown.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Row<'a> {
    pub key: u64,
    /// The response's own id, by which a transcript's copy is known.
    pub id: u64,
    pub at: i64,
    pub spent: Spent,
    pub model: &'a str,
    pub session: &'a str,
    pub repo: &'a str,
    /// Empty for a hooked loop.
    pub run: &'a str,
}

impl<'a> Row<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.split('\t');
        let mut next = || fields.next();
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (key, id, at) = (hex(next()?)?, hex(next()?)?, next()?.parse().ok()?);
        let mut dollars = || next()?.parse::<u64>().ok().map(|nano| nano as f64 / 1e9);
        let (usd, unpriced) = (dollars()?, dollars()?);
        let spent = Spent {
            usd,
            unpriced,
            tokens: next()?.parse().ok()?,
        };
        Some(Self {
            key,
            id,
            at,
            spent,
            model: next()?,
            session: next()?,
            repo: next()?,
            run: next()?,
        })
    }
}

pub struct Ledger(PathBuf);

impl Ledger {
    pub fn new(state_dir: &Path) -> Self {
        Self(state_dir.join("spend"))
    }

    fn file(&self, day: NaiveDate) -> PathBuf {
        self.0.join(format!("{day}.tsv"))
    }

    fn make_folder(&self) -> Result<()> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .at(&self.0)
    }

    /// Each batch starts on a line of its own, so one that was cut off spoils no other.
    pub fn append(&self, rows: &[Row]) -> Result<()> {
        for same_day in rows.chunk_by(|a, b| day_of(a.at) == day_of(b.at)) {
            let line = |Row {
                            key,
                            id,
                            at,
                            spent,
                            model,
                            session,
                            repo,
                            run,
                        }: &Row| {
                let [usd, unpriced] =
                    [spent.usd, spent.unpriced].map(|usd| (usd * 1e9).round() as u64);
                let names = [model, session, repo, run]
                    .map(|name| one_line(name))
                    .join("\t");
                format!(
                    "\n{key:x}\t{id:x}\t{at}\t{usd}\t{unpriced}\t{}\t{names}",
                    spent.tokens
                )
            };
            let (path, text) = (
                self.file(day_of(same_day[0].at)),
                same_day.iter().map(line).collect::<String>(),
            );
            let open = || {
                File::options()
                    .append(true)
                    .create(true)
                    .open(&path)
                    .at(&path)
            };
            open()
                .or_else(|_| self.make_folder().and_then(|()| open()))?
                .write_all(text.as_bytes())
                .at(&path)?;
        }
        Ok(())
    }

    /// Empty for a day without a file. One that cannot be read is an error, and never "nothing spent".
    pub fn text(&self, day: NaiveDate) -> Result<String> {
        self.text_from(day, 0)
    }

    pub fn text_from(&self, day: NaiveDate, offset: u64) -> Result<String> {
        let read = |mut file: File| {
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(offset))
                .and_then(|_| file.read_to_end(&mut bytes))
                .map(|_| bytes)
        };
        match File::open(self.file(day)).and_then(read) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
            bytes => Ok(String::from_utf8_lossy(&bytes.at(&self.file(day))?).into_owned()),
        }
    }

    pub fn days(&self) -> Vec<NaiveDate> {
        let names = fs::read_dir(&self.0)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        names
            .filter_map(|name| name.to_str()?.strip_suffix(".tsv")?.parse().ok())
            .collect()
    }

    /// The cap that a person has set for this one day.
    pub fn raised(&self, day: NaiveDate) -> Option<Cap> {
        fs::read_to_string(self.file(day).with_extension("cap"))
            .ok()?
            .parse()
            .ok()
    }

    pub fn raise(&self, day: NaiveDate, cap: Cap) -> Result<()> {
        self.make_folder()?;
        fs::write(self.file(day).with_extension("cap"), cap.usd().to_string()).at(&self.0)
    }
}

/// Each response once, at its fullest.
pub fn rows(text: &str) -> Vec<Row<'_>> {
    let (mut rows, mut by_key) = (Vec::<Row>::new(), HashMap::new());
    for row in text.lines().filter_map(Row::parse) {
        let position = *by_key.entry(row.key).or_insert(rows.len());
        match rows.get_mut(position) {
            Some(known) if known.spent.counted() < row.spent.counted() => *known = row,
            Some(_) => {}
            None => rows.push(row),
        }
    }
    rows
}
