//! A worktree of one commit that is thrown away afterwards, for calls outside any run.

use std::path::{Path, PathBuf};

use fs_err as fs;

use super::RepoContext;
use crate::Result;
use crate::disk::FileLock;
use crate::git::refs::SCRATCH_EXTENSION;
use crate::git::workspace::Workspace;
use crate::log::OrLog;
use crate::model::ObjectId;
use crate::process::{Mark, ProcessSet};
use crate::record::RepoStore;

pub(super) struct ScratchWorktree<'a> {
    pub workspace: Workspace,
    pub store: &'a RepoStore,
    /// A folder around the worktree, for logs and prompts.
    pub folder: &'a Path,
    /// The mark that any process started here must carry.
    pub mark: Mark,
}

/// Gives `work` a fresh worktree of the commit, and removes that and its processes afterwards.
pub(super) fn with_worktree<T>(
    context: &RepoContext,
    commit: &ObjectId,
    work: impl FnOnce(ScratchWorktree) -> Result<T>,
) -> Result<T> {
    let store = context.open_store()?;
    let parent = store.folder().join("checks");
    let folder = parent.join(uuid::Uuid::new_v4().simple().to_string());

    let worktrees_lock = store.lock_worktrees()?;
    remove_abandoned(context, &parent);
    fs::create_dir_all(&folder)?;
    let _in_use = FileLock::acquire(&folder)?;
    let workspace = Workspace::add(&context.repo, &worktree_in(&folder), None, commit);
    drop(worktrees_lock);

    let result = workspace.and_then(|workspace| {
        work(ScratchWorktree {
            workspace,
            store: &store,
            folder: &folder,
            mark: mark_of(&folder),
        })
    });
    let _worktrees_lock = store.lock_worktrees()?;
    remove(context, &folder);
    result
}

/// A folder that nobody has locked was left by a process that was killed.
fn remove_abandoned(context: &RepoContext, parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if !FileLock::is_acquired(&entry.path()) {
            remove(context, &entry.path());
        }
    }
}

fn remove(context: &RepoContext, folder: &Path) {
    ProcessSet::marked(&mark_of(folder)).end();
    if let Some(workspace) = Workspace::open(&context.repo, &worktree_in(folder), None) {
        workspace
            .remove(&context.repo)
            .or_log("remove a scratch worktree");
    }
    fs::remove_dir_all(folder).or_log("remove a scratch folder");
}

fn worktree_in(folder: &Path) -> PathBuf {
    folder.join("check").with_extension(SCRATCH_EXTENSION)
}

fn mark_of(folder: &Path) -> Mark {
    Mark::new(folder.file_name().unwrap_or_default().display())
}
