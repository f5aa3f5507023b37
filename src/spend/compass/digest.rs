//! Reads compass's `digest.tsv`, which lists the changes that its digest has shown to the user.

use std::collections::HashSet;
use std::path::Path;

use super::{CompassFile, split_fields};
use crate::Result;
use crate::config::Config;
use crate::model::{Commit, Time};
use crate::sources::parse_time;

/// git abbreviates a commit's id to no fewer digits than this.
const MIN_COMMIT_ID_CHARS: usize = 7;

/// The changes that compass's digest has shown.
#[derive(Default)]
pub struct MarkedChanges {
    /// The ids are in lower case, and may be abbreviated.
    commits: HashSet<String>,
    pull_requests: HashSet<u32>,
}

impl MarkedChanges {
    /// Whether a commit is among them, by its id or by the pull request that it merged.
    pub fn contains(&self, commit: &Commit) -> bool {
        let id = commit.id.as_str();
        let mut abbreviations = (MIN_COMMIT_ID_CHARS..=id.len()).map(|length| &id[..length]);
        if !self.commits.is_empty() && abbreviations.any(|id| self.commits.contains(id)) {
            return true;
        }
        pull_request_of(&commit.subject).is_some_and(|number| self.pull_requests.contains(&number))
    }
}

/// Reads the changes that compass has marked as shown in a repository. With `after`, only those that
/// were marked later count.
pub fn read_marked(config: &Config, root: &Path, after: Option<Time>) -> Result<MarkedChanges> {
    // compass knows a repository by its folder's name.
    let repo_name = root.file_name().unwrap_or_default().to_string_lossy();
    let file = CompassFile::of_user(config, "digest.tsv")?;

    let mut marked = MarkedChanges::default();
    for line in file.text.lines() {
        let separator = ['\t', ';', ',']
            .into_iter()
            .find(|separator| line.contains(*separator))
            .unwrap_or('\t');
        let [date, repo, change, ..] = split_fields(line, separator)[..] else {
            continue;
        };
        if !repo.eq_ignore_ascii_case(&repo_name) || (after.is_some() && parse_time(date) <= after)
        {
            continue;
        }

        if let Some(number) = pull_request(change) {
            marked.pull_requests.insert(number);
        }
        marked.commits.insert(change.to_ascii_lowercase());
    }
    Ok(marked)
}

/// Returns the number in a name such as `PR#12` or `#12`.
pub fn pull_request(name: &str) -> Option<u32> {
    let (prefix, number) = name.split_once('#')?;
    if !prefix.is_empty() && !prefix.trim().eq_ignore_ascii_case("pr") {
        return None;
    }
    number.parse().ok()
}

/// Returns the number of the pull request that a forge has named in a commit's subject. That is
/// `Merge pull request #12 from …` for a merge, and `… (#12)` for a squash.
pub fn pull_request_of(subject: &str) -> Option<u32> {
    let number = match subject.strip_prefix("Merge pull request #") {
        Some(rest) => rest.split(' ').next()?,
        None => subject.strip_suffix(')')?.rsplit_once("(#")?.1,
    };
    number.parse().ok()
}
