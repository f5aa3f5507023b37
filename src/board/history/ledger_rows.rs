//! Collects the rows of every ledger that a repository has, in any checkout or on any branch.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use crate::board::checkout::{has_linked_state_folder, ledger_files};
use crate::config::StateDirs;
use crate::git::{ContentId, Repo, refs};
use crate::model::{Fingerprint, FullRow, Problem};
use crate::sources::files::{
    Committed, Disk, FileKind, FileSource, FileStamp, SPECIAL_FILE_REASON,
};
use crate::sources::ledger;

/// Ledgers are read from the branches, and from the refs that keep the records of driven runs.
const REF_PREFIXES: [&str; 3] = ["refs/heads/", "refs/remotes/", refs::RECORDS_PREFIX];

/// The rows that have been read, each of them once.
#[derive(Default)]
pub struct CollectedRows {
    pub rows: Vec<FullRow>,
    pub problems: Vec<Problem>,
    /// Most branches hold the same rows, so a line that has been seen is skipped.
    seen_lines: HashSet<Fingerprint>,
    /// Many hold the very same file, which need not even be read.
    seen_files: HashSet<ContentId>,
}

/// Reads the ledgers in the checkout at `root`, then in the other worktrees, and then in git.
pub fn collect(root: &Path, repo: Option<&Repo>, dirs: &StateDirs) -> CollectedRows {
    let mut collected = CollectedRows::default();
    collected.read_checkout(root, dirs);
    let Some(repo) = repo else {
        return collected;
    };

    for worktree in refs::worktrees(repo).unwrap_or_default() {
        if *worktree.path != *root {
            collected.read_checkout(&worktree.path, dirs);
        }
    }
    for (branch, tip) in refs::with_prefixes(repo, &REF_PREFIXES).unwrap_or_default() {
        if let Ok(files) = Committed::new(repo, &tip) {
            collected.read_ledgers(&files, dirs, Some(&branch));
        }
    }
    collected
}

impl CollectedRows {
    fn read_checkout(&mut self, root: &Path, dirs: &StateDirs) {
        if !has_linked_state_folder(root, dirs) {
            self.read_ledgers(&Disk(root), dirs, None);
        }
    }

    /// A problem in a ledger on a `branch` names its file as `<branch>:<path>`.
    fn read_ledgers(&mut self, store: &impl FileSource, dirs: &StateDirs, branch: Option<&str>) {
        for file in ledger_files(store, dirs) {
            let text = match file.kind {
                FileKind::File { stamp, .. } => {
                    if let FileStamp::Blob(id) = stamp
                        && !self.seen_files.insert(id)
                    {
                        continue;
                    }
                    store.text(&file.path)
                }
                FileKind::Folder | FileKind::Special => Err(io::Error::other(SPECIAL_FILE_REASON)),
            };
            let (rows, problems) = match text {
                Ok(text) => ledger::read_full_rows(&text, &file.path.into(), &mut self.seen_lines),
                Err(error) => (Vec::new(), vec![Problem::new(&file.path, error)]),
            };

            self.rows.extend(rows);
            for mut problem in problems {
                if let Some(branch) = branch {
                    problem.path = format!("{branch}:{}", problem.path);
                }
                self.problems.push(problem);
            }
        }
    }
}
