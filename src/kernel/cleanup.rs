//! Tidies up after a run that has no driver, and never loses anything in doing so.

use std::path::Path;

use super::RepoContext;
use crate::Result;
use crate::git::refs;
use crate::git::workspace::{Head, Workspace};
use crate::model::{ObjectId, RunLog};
use crate::process::{self, ProcessSet};

/// Ends whatever a killed driver has left running, and stages the files that it has left, so that
/// git shows all of the run's work.
pub fn settle_after_kill(context: &RepoContext, log: &RunLog) -> Result<()> {
    let run_dir = context.open_store()?.run_dir(&log.id);
    ProcessSet::marked(&run_dir.mark()).end();
    if log.has_driver {
        Workspace::remove_stale_locks(&context.repo, &run_dir.worktree(), Some(&log.spec.branch));
    }
    if let Some(mut workspace) =
        Workspace::recover(&context.repo, &run_dir.worktree(), Some(&log.spec.branch))
    {
        workspace.stage()?;
    }
    Ok(())
}

/// Removes the worktrees of a run that the operator is done with. One stays if a process is at work
/// in it, or if it holds anything that is not safe in git.
pub fn remove_worktrees(context: &RepoContext, log: &RunLog) -> Result<()> {
    let run_dir = context.open_store()?.run_dir(&log.id);
    let _lock = run_dir.store().lock_worktrees()?;
    for stage in log.stages_with_worktrees() {
        remove_if_safe(context, log, &run_dir.node_worktree(stage), None)?;
    }
    remove_if_safe(context, log, &run_dir.worktree(), Some(&log.spec.branch))
}

fn remove_if_safe(
    context: &RepoContext,
    log: &RunLog,
    path: &Path,
    branch: Option<&str>,
) -> Result<()> {
    let repo = &context.repo;
    let is_idle = path
        .canonicalize()
        .is_ok_and(|path| !process::is_in_use(&path));
    if !is_idle {
        return Ok(());
    }
    let Some(mut workspace) = Workspace::recover(repo, path, branch) else {
        return Ok(());
    };
    let files = workspace.stage()?;
    let Head::InPlace(head) = workspace.head()? else {
        return Ok(());
    };

    let has_these_files =
        |commit: ObjectId| repo.work_differs(&context.dirs, &commit, &files) == Ok(false);
    let is_saved = log
        .saved_refs
        .iter()
        .filter_map(|name| repo.tip(name))
        .any(has_these_files);
    let is_on_branch = repo
        .tip(&refs::local_ref(&log.spec.branch))
        .is_some_and(|tip| repo.descends(&tip, &head));
    if !is_saved && !is_on_branch {
        return Ok(());
    }
    let edited = workspace.loose_files()?.edited;
    let keep_in = context.open_store()?.run_dir(&log.id).ignored_files();
    workspace.remove_if_nothing_lost(repo, &keep_in, |path| {
        is_saved && edited.iter().any(|edit| Path::new(edit) == path)
    })?;
    Ok(())
}
