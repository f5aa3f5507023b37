//! Keeps a run's records out of its worktree and its branch. They are written in the store, and
//! committed under a ref of their own when the run stops.

use std::path::Path;

use fs_err as fs;

use super::driver::Driver;
use crate::config::STATE_DIR;
use crate::git::workspace::Workspace;
use crate::git::{EntryKind, refs};
use crate::model::{Ending, ObjectId};
use crate::record::files::{self, RunFileWriter, RunWork};
use crate::rules::findings;
use crate::{Result, disk, secrets};

/// A larger file among the outputs stays in the store, and is left out of the ref.
const MAX_COMMITTED_BYTES: u64 = 5 << 20;

impl Driver<'_> {
    pub(super) fn records(&self) -> RunFileWriter<'_> {
        RunFileWriter::new(&self.log, self.run_dir.store().records_root())
    }

    /// Moves what has been written under `_loopstate` in a worktree to the run's records.
    pub(super) fn collect_records(&self, workspace: &mut Workspace) -> Result<()> {
        let repo = &self.context.repo;
        let folder = Path::new(STATE_DIR);
        let at_start = repo.entry_kind(self.log.base_commit(), folder)?;
        if at_start == Some(EntryKind::Other)
            || (at_start.is_none() && workspace.path.join(folder).symlink_metadata().is_err())
        {
            return Ok(());
        }

        let original = &self.source_of_records(workspace)?;
        let records = self.records();
        workspace.reset_folder(folder, original, &mut |path, content| {
            records.adopt(path, content)
        })
    }

    /// The commit or tree whose `_loopstate` the worktree is meant to have.
    fn source_of_records(&self, workspace: &Workspace) -> Result<ObjectId> {
        let log = &self.log;
        let attempt = log
            .pending_rework()
            .and_then(|rework| log.latest_attempt(rework.stage));
        if let Some(merged) = attempt.and_then(|attempt| attempt.merged.as_ref()) {
            Ok(merged.tree.clone())
        } else if log.spec.has_adopted_branch {
            // The records of the runs that made the branch are a part of it.
            workspace.head_commit()
        } else {
            self.original_of(workspace)
        }
    }

    /// Writes the artifact and the ledger's row, and returns a commit of all the run's records.
    pub(super) fn commit_records(&self, ending: &Ending) -> Result<ObjectId> {
        let log = &self.log;
        let repo = &self.context.repo;
        let tip = self.branch_tip();
        let work = RunWork {
            commits: repo.commits_between(log.base_commit(), &tip)?,
            files: repo.written_paths(&self.context.dirs, log.base_commit(), &tip)?,
            tip,
        };
        let ledger = self.records().close(ending, &work, &findings::track(log))?;

        let root = self.run_dir.store().records_root();
        let mut paths = Vec::new();
        disk::walk(&root.join(files::folder(&log.id)), &mut |path, metadata| {
            if metadata.is_file() && metadata.len() <= MAX_COMMITTED_BYTES {
                paths.push(path.to_owned());
            }
        })?;
        let mut changes = vec![repo.written_file(&files::ledger(), ledger.as_bytes())?];
        for path in paths {
            let content = match String::from_utf8(fs::read(&path)?) {
                Ok(text) => secrets::mask(&text).into_owned().into_bytes(),
                Err(not_text) => not_text.into_bytes(),
            };
            changes.push(repo.written_file(path.strip_prefix(&root).unwrap_or(&path), &content)?);
        }

        let ref_name = refs::records_ref(&log.id);
        let earlier = repo.tip(&ref_name);
        let message = format!(
            "loop({}): record — {}\n\nLoop-Run: {}",
            log.id.loop_id(),
            ending.verdict(),
            log.id
        );
        let commit = repo.commit_aside(
            &repo.tree_with(None, &changes)?,
            &Vec::from_iter(&earlier),
            &message,
        )?;
        repo.set_ref(&ref_name, &commit)?;
        Ok(commit)
    }
}
