//! The ids of runs, repositories and git objects, and hashes of content.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use chrono::{NaiveDate, NaiveTime};
use serde::{Deserialize, Serialize};

use crate::Error;

/// An object's id has this many digits with SHA-1 and with SHA-256.
const OBJECT_ID_LENGTHS: [usize; 2] = [40, 64];
const SHORT_OBJECT_ID_CHARS: usize = 7;

use super::Time;

/// A run's id, which is `<loop>/<run>` as its folders are named. Ids that differ only in the letter
/// case of the loop are equal.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "String", into = "Arc<str>")]
pub struct RunId {
    text: Arc<str>,
    /// The id with its loop in upper case, by which ids are compared.
    key: Arc<str>,
}

impl RunId {
    /// A driven run's branch is this, followed by words of its title and by its handle.
    pub const BRANCH_PREFIX: &str = "loop/";

    pub fn new(loop_id: &str, name: &str) -> Self {
        let text: Arc<str> = format!("{loop_id}/{name}").into();
        let key = if loop_id.bytes().any(|byte| byte.is_ascii_lowercase()) {
            format!("{}/{name}", loop_id.to_ascii_uppercase()).into()
        } else {
            text.clone()
        };
        Self { text, key }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns the id in a form that can name a file: `LOOP-51/2027-01-04-k3x9` gives
    /// `LOOP-51-2027-01-04-k3x9`.
    pub fn file_name(&self) -> String {
        self.text.replace('/', "-")
    }

    /// Returns the part after the last `-`. For a driven run that is random, so it is enough to
    /// name the run.
    pub fn handle(&self) -> &str {
        self.text.rsplit('-').next().unwrap_or_default()
    }

    /// A driven run's name begins with the day on which it started, in some time zone or other.
    pub fn earliest_start(&self) -> Option<Time> {
        let (day, _) = NaiveDate::parse_and_remainder(self.name(), "%F").ok()?;
        Some(day.pred_opt()?.and_time(NaiveTime::MIN).and_utc())
    }

    /// Whether a driven run's handle could be this. A handle starts with a letter, so `03` goes on
    /// matching `LOOP-03`, and the ids of format 2 have none.
    pub fn may_be_handle(typed: &str) -> bool {
        typed.starts_with(|c: char| c.is_ascii_alphabetic()) && !typed.contains('-')
    }

    /// Returns what a run's [`Self::file_name`] has in common with the name of its branch: the
    /// handle, or all of it for a run of format 2.
    pub fn branch_key(name: &str) -> &str {
        let name = name.strip_prefix(Self::BRANCH_PREFIX).unwrap_or(name);
        let last_part = name.rsplit('-').next().unwrap_or_default();
        if Self::may_be_handle(last_part) {
            last_part
        } else {
            name
        }
    }

    pub fn loop_id(&self) -> &str {
        self.text.split_once('/').map_or("", |(loop_id, _)| loop_id)
    }

    /// Returns the part after the loop's id.
    pub fn name(&self) -> &str {
        self.text.split_once('/').map_or("", |(_, name)| name)
    }
}

impl From<String> for RunId {
    fn from(text: String) -> Self {
        let (loop_id, name) = text.split_once('/').unwrap_or((&text, ""));
        Self::new(loop_id, name)
    }
}

impl From<RunId> for Arc<str> {
    fn from(id: RunId) -> Self {
        id.text
    }
}

impl PartialEq for RunId {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for RunId {}

impl Hash for RunId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl Ord for RunId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl PartialOrd for RunId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// A repository's position in the list that the board was given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RepoIndex(pub usize);

/// A full git object id. It holds hex digits only, so it is safe as any program's argument.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ObjectId(Arc<str>);

impl ObjectId {
    /// Wraps an id that git itself has given, which needs no checking.
    pub fn from_hex(id: impl Display) -> Self {
        Self(id.to_string().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..SHORT_OBJECT_ID_CHARS]
    }
}

impl TryFrom<String> for ObjectId {
    type Error = Error;

    fn try_from(hex: String) -> Result<Self, Error> {
        let is_hex = hex.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_hex || !OBJECT_ID_LENGTHS.contains(&hex.len()) {
            return Err(Error::new(format!("{hex:?} is not a git object id")));
        }
        Ok(Self(hex.into()))
    }
}

impl Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A hash of some content. The journal stores these, so the hash function may never change.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(into = "String", try_from = "String")]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(content: impl AsRef<[u8]>) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(content.as_ref()))
    }
}

impl Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Fingerprint> for String {
    fn from(fingerprint: Fingerprint) -> Self {
        fingerprint.to_string()
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = std::num::ParseIntError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&hex, 16).map(Self)
    }
}
