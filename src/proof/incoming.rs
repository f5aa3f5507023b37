//! Looks through a branch's commits for what must not get into the base's history. Each commit
//! counts, since a later one cannot take anything out of that.

use std::collections::BTreeSet;

use super::MAX_FILE_BYTES;
use crate::config::StateDirs;
use crate::git::Repo;
use crate::git::edits::{self, Edit};
use crate::model::{Commit, Flag, FlagKind, count, list_some};
use crate::{Result, secrets};

const LARGE_FILE_MIB: usize = 5;

/// No change by hand adds this many files, but a committed `node_modules` or build folder does.
const FLOOD_FILES: usize = 500;

/// Flags the secrets, the very large files and any flood of files in these commits.
pub fn hazards(repo: &Repo, dirs: &StateDirs, commits: &[Commit]) -> Result<Vec<Flag>> {
    let mut secrets_found = BTreeSet::new();
    let mut too_much = BTreeSet::new();
    let mut added_files = 0;
    for commit in commits {
        let short = commit.id.short();
        let edits = edits::of_commit(repo, &commit.id)?;
        for secret in secrets::find(&repo.commit_message(&commit.id)?) {
            secrets_found.insert(format!("{} in the message of {short}", secret.kind));
        }
        for edit in &edits {
            let path = edit.path.display();
            if let Some((kind, line)) = new_secret(repo, edit, &edits) {
                secrets_found.insert(format!("{kind} at {path}:{line} of {short}"));
            }
            let mib = edit.new_size(repo) >> 20;
            if mib >= LARGE_FILE_MIB {
                too_much.insert(format!("{path} ({mib} MiB)"));
            }
        }
        let work = || edits.iter().filter(|edit| !dirs.contains(&edit.path));
        // A folder that was only moved is no flood.
        let removed = work().filter(|edit| edit.removes_file()).count();
        added_files += work()
            .filter(|edit| edit.adds_file())
            .count()
            .saturating_sub(removed);
    }
    if added_files >= FLOOD_FILES {
        too_much.insert(count(added_files, "new file"));
    }

    let mut flags = Vec::new();
    for (kind, start, found) in [
        (
            FlagKind::Secret,
            "its commits hold a secret:",
            secrets_found,
        ),
        (FlagKind::LargeFile, "its commits bring in", too_much),
    ] {
        if !found.is_empty() {
            let text = format!("{start} {}", list_some(&Vec::from_iter(found)));
            flags.push(Flag { kind, text });
        }
    }
    Ok(flags)
}

/// The kind and the line of the first secret in a file that none of the commit's files had before.
fn new_secret(repo: &Repo, edit: &Edit, all_edits: &[Edit]) -> Option<(&'static str, usize)> {
    let text = edit.new_text(repo, MAX_FILE_BYTES).unwrap_or_default();
    let was_there = |token: &str| {
        let mut old_versions =
            std::iter::once(edit).chain(all_edits.iter().filter(|edit| edit.removes_file()));
        old_versions.any(|edit| {
            edit.old_text(repo, MAX_FILE_BYTES)
                .is_ok_and(|old| old.contains(token))
        })
    };
    let secret = secrets::find(&text)
        .into_iter()
        .find(|secret| !was_there(&text[secret.range.clone()]))?;
    Some((
        secret.kind,
        text[..secret.range.start].matches('\n').count() + 1,
    ))
}
