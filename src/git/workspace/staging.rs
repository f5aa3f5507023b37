//! Turns the files of a worktree into a tree, and decides which files belong in it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fs_err as fs;
use memchr::memmem;

use super::{Workspace, WorktreeNote};
use crate::git::submodules::SUBMODULES_FILE;
use crate::git::{is_sparse_checkout, path_of, read_users_file};
use crate::model::ObjectId;
use crate::{Result, disk};

/// One git command gets at most this many paths, to stay within the system's limit on arguments.
const MAX_PATHS_PER_COMMAND: usize = 500;

/// `git ls-files -v` tags a file with one of these letters if it is marked "assume unchanged".
const ASSUME_UNCHANGED_TAGS: &[u8] = b"hs";

/// `git ls-files -v` tags a file with one of these letters if it is marked "skip worktree".
const SKIP_WORKTREE_TAGS: &[u8] = b"Ss";

/// These characters need a backslash to stand for themselves in an ignore rule.
const GLOB_CHARS: &str = "\\*?[ ";

/// Tells one version of the index from the next. That works because git always writes a new file.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct IndexStamp {
    inode: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

/// The index as a tree, and the stamp that the index had when the tree was written.
pub(super) struct StagedTree {
    tree: ObjectId,
    index: Option<IndexStamp>,
}

impl Workspace {
    /// Keeps these paths out of our commits, as if they were ignored.
    pub(super) fn exclude(&self, paths: &[String]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }

        let repo = self.repo()?;
        let mut rules = self
            .read_note(WorktreeNote::Excludes)
            .unwrap_or_else(|| read_users_file(repo, "core.excludesFile", "ignore"));
        for path in paths {
            rules.push_str("\n/");
            for c in path.chars() {
                if GLOB_CHARS.contains(c) {
                    rules.push('\\');
                }
                rules.push(c);
            }
        }
        self.write_note(WorktreeNote::Excludes, &rules)
    }

    /// Puts every file that is not ignored in the index, and returns the index as a tree.
    pub fn stage(&mut self) -> Result<ObjectId> {
        let index_before = self.index_stamp();
        let mut last_staged = self
            .staged
            .take()
            .filter(|staged| staged.index.is_some() && staged.index == index_before);
        if self.index_without_hidden_files != index_before {
            self.unhide_files()?;
        }

        let mut added_files = self.add_all();
        // Git refuses a new repository that has no commit, and lists any other with a slash.
        if !added_files
            .as_ref()
            .is_ok_and(|added| memmem::find(added, b"/'\n").is_none())
        {
            self.dissolve_new_repositories()?;
            added_files = self.add_all();
            last_staged = None;
        }
        let added_files = added_files?;
        // If neither the index nor a file has changed, the last tree saves one run of git.
        let tree = match last_staged {
            Some(staged) if added_files.is_empty() => staged.tree,
            _ => self.git().arg("write-tree").run_for_id()?,
        };

        let index = self.index_stamp();
        self.index_without_hidden_files = index;
        self.staged = Some(StagedTree {
            tree: tree.clone(),
            index,
        });
        Ok(tree)
    }

    fn add_all(&self) -> Result<Vec<u8>> {
        let add = self.git().args(["add", "--all", "--sparse", "--verbose"]);
        add.arg("--no-warn-embedded-repo").run()
    }

    /// A scaffolder may leave a repository of its own, of which a commit would hold only a pointer
    /// to nowhere. This moves its git folder beside the worktree, so that its files count as work.
    fn dissolve_new_repositories(&self) -> Result<()> {
        let untracked = self
            .git()
            .args(["ls-files", "--others", "--exclude-standard", "-z"]);
        let mut folders = untracked.run_for_entries()?;
        folders.retain(|path| path.ends_with('/'));
        let added = self
            .git()
            .args(["diff", "--cached", "--name-only", "--diff-filter=A", "-z"]);
        folders.extend(added.run_for_entries()?);

        let declared = fs::read_to_string(self.path.join(SUBMODULES_FILE)).unwrap_or_default();
        for folder in folders.iter().map(|folder| folder.trim_end_matches('/')) {
            let git_dir = self.path.join(folder).join(".git");
            let is_submodule = declared
                .lines()
                .any(|line| line.trim() == format!("path = {folder}"));
            if is_submodule || self.path.join(folder).is_symlink() || !git_dir.exists() {
                continue;
            }
            let kept = self.path.with_extension("repositories");
            let kept = kept.join(uuid::Uuid::new_v4().simple().to_string());
            disk::create_parent(&kept)?;
            fs::rename(git_dir, kept)?;
            self.update_index("--force-remove", &[Path::new(folder)])?;
        }
        Ok(())
    }

    /// Returns the tree of the last [`Self::stage`], and stages only if there is none. The caller
    /// must know that nothing has written to the worktree since.
    pub fn staged(&mut self) -> Result<ObjectId> {
        match &self.staged {
            Some(staged) => Ok(staged.tree.clone()),
            None => self.stage(),
        }
    }

    /// Makes the next [`Self::staged`] look at the files again. Call it after writing a file.
    pub fn forget_staged(&mut self) {
        self.staged = None;
    }

    /// Clears the marks in the index that make git overlook edits to a file. A check would see
    /// such edits, and so could pass on something other than what is committed.
    fn unhide_files(&self) -> Result<()> {
        let is_sparse = is_sparse_checkout(self.repo()?.raw())?;
        let listing = self.git().args(["ls-files", "-v", "-z"]).run()?;

        let assumed_unchanged = paths_tagged(&listing, ASSUME_UNCHANGED_TAGS);
        self.update_index("--no-assume-unchanged", &assumed_unchanged)?;
        // A sparse checkout needs this mark for the files that it leaves out.
        if !is_sparse {
            let skipped = paths_tagged(&listing, SKIP_WORKTREE_TAGS);
            self.update_index("--no-skip-worktree", &skipped)?;
        }
        Ok(())
    }

    fn update_index(&self, option: &str, paths: &[&Path]) -> Result<()> {
        for batch in paths.chunks(MAX_PATHS_PER_COMMAND) {
            let git = self.git().args(["update-index", option, "--"]);
            git.args(batch).run()?;
        }
        Ok(())
    }

    pub(super) fn index_stamp(&self) -> Option<IndexStamp> {
        let metadata = self.index().metadata().ok()?;
        Some(IndexStamp {
            inode: metadata.ino(),
            changed_seconds: metadata.ctime(),
            changed_nanoseconds: metadata.ctime_nsec(),
        })
    }
}

/// Returns the paths that have one of the `tags` in the output of `git ls-files -v -z`.
fn paths_tagged<'a>(listing: &'a [u8], tags: &[u8]) -> Vec<&'a Path> {
    let mut paths = Vec::new();
    for entry in listing.split(|byte| *byte == 0) {
        if let [tag, b' ', path @ ..] = entry
            && tags.contains(tag)
        {
            paths.push(path_of(path));
        }
    }
    paths
}
