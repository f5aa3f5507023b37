//! Reads what `rules::weakening` needs of a change.

use std::path::Path;

use git2::{Oid, Repository, Tree};

use super::work::{self, Edit};
use crate::Result;
use crate::config::StateDirs;
use crate::model::{Audit, Problem};
use crate::rules::weakening::{self, Revision};

const MAX_FILE_BYTES: usize = 4 << 20;

pub fn audit(repo: &Repository, dirs: &StateDirs, old: &Tree, new: &Tree) -> Result<Audit> {
    Ok(of_edits(repo, &work::work(repo, dirs, old, new)?))
}

pub fn of_edits(repo: &Repository, edits: &[Edit]) -> Audit {
    let (telling, others): (Vec<_>, Vec<_>) = edits
        .iter()
        .partition(|edit| weakening::may_matter(&edit.path));
    let mut unread = vec![];
    let read = |edit: &&Edit| {
        revision(repo, edit)
            .map_err(|error| unread.push(Problem::new(&edit.path, error)))
            .ok()
    };
    let revisions: Vec<_> = telling.iter().filter_map(read).collect();
    let others = || {
        others
            .iter()
            .filter(|edit| is_source(&edit.path))
            .filter_map(|edit| revision(repo, edit).ok())
            .collect()
    };
    let weakened = if revisions.is_empty() {
        vec![]
    } else {
        weakening::find(&revisions, others)
    };
    Audit {
        weakened,
        files: edits.len(),
        unread,
    }
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|own| {
        ["py", "go", "js", "jsx", "mjs", "cjs", "ts", "tsx"]
            .iter()
            .any(|other| own == *other)
    })
}

fn revision(repo: &Repository, edit: &Edit) -> Result<Revision> {
    let text = |blob: Option<Oid>| -> Result<String> {
        let Some(blob) = blob else {
            return Ok(String::new());
        };
        if repo.odb()?.read_header(blob)?.0 > MAX_FILE_BYTES {
            return Err(crate::Error::new(format!(
                "it is over {} MiB",
                MAX_FILE_BYTES >> 20
            )));
        }
        Ok(encoding_rs::UTF_8
            .decode(repo.find_blob(blob)?.content())
            .0
            .into_owned())
    };
    let [old, new] = edit.blobs();
    Ok(Revision {
        path: edit.path.clone(),
        old: text(old)?,
        new: text(new)?,
    })
}
