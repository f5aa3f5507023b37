//! The end of a driver: unfinished work is saved, the records are written, and what is no longer
//! needed is cleared away.

use std::fs;
use std::path::{Path, PathBuf};

use git2::Repository;

use super::driver::Driver;
use super::{RepoContext, kept_ref, saved_refs};
use crate::config::STATE_DIR;
use crate::git::history::{self, Parents};
use crate::git::program::Git;
use crate::git::workspace::Workspace;
use crate::git::{self, refs, work};
use crate::model::{Closing, Ending, Event, ObjectId, RunLog, Stage, first_line};
use crate::process::strays;
use crate::record::files::{self, Work};
use crate::record::home::{RunDir, take_turn};
use crate::{Error, Result};

impl Driver<'_> {
    /// Whatever cannot be done is remarked on, and the run still gets its ending.
    pub fn close(&mut self, ending: Ending) -> Result<Closing> {
        let stage = match &ending {
            Ending::Halted { stage, .. } => *stage,
            Ending::Asks(approval) => Some(approval.node),
            _ => None,
        };
        let (mut remarks, mut pending) = (Vec::new(), None);
        let mut remark = |what: &str, done: Result<Option<String>>| {
            remarks.extend(done.unwrap_or_else(|error| Some(format!("{what}: {error}"))));
        };
        let lanes = self
            .drive
            .attempts
            .iter()
            .filter(|own| own.in_lane)
            .map(|own| own.stage);
        for place in lanes
            .chain([None])
            .collect::<std::collections::BTreeSet<_>>()
        {
            let is_done =
                place.is_some_and(|node| ending.is_final() || self.drive.finished.contains(&node));
            if is_done {
                remark("a node's worktree could not be removed", self.tidy(place));
            } else {
                let saved = self.save_unfinished(place, &ending);
                pending = pending.or(saved
                    .clone()
                    .ok()
                    .flatten()
                    .filter(|_| place == self.place(stage)));
                remark(
                    "unfinished work could not be saved, and is only in its worktree",
                    saved.map(|_| None),
                );
            }
        }
        let written = self.write_records(&ending);
        let (tip, is_written) = (self.tip(), written.is_ok());
        remark("its records could not be written", written.map(|()| None));
        let has_work = self
            .differ(&self.drive.spec.start.commit, &tip)
            .unwrap_or(true);
        if ending.is_final() && is_written {
            remark(
                "its worktree could not be removed",
                self.finish(&tip, has_work),
            );
        }
        Ok(Closing {
            at: crate::clock::now(),
            ending,
            tip,
            has_work,
            pending,
            remarks,
        })
    }

    /// Returns a commit of the work that is not on the branch, if there is any.
    fn save_unfinished(&mut self, place: Stage, ending: &Ending) -> Result<Option<ObjectId>> {
        if place.is_some_and(|node| !self.home.lane(node).exists()) {
            return Ok(None);
        }
        let mut workspace = self.workspace(place)?;
        let (files, tip) = (workspace.stage()?, self.tip());
        let checked = self
            .drive
            .latest(None)
            .and_then(|own| own.head.clone())
            .filter(|_| ending.is_final());
        let fork = if place.is_none() {
            tip
        } else {
            self.fork(&workspace, &tip)?
        };
        let saved = match checked {
            // The verdict is about the commit that was checked, so nothing may come after that.
            Some(checked) if self.differ(&checked, &files)? || self.differ(&checked, &fork)? => {
                self.rewind(&mut workspace, place, &checked)?;
                None
            }
            _ if self.differ(&fork, &files)? => Some(workspace.save(&saved_refs(&self.drive.id))?),
            _ => None,
        };
        self.workspaces.insert(place, workspace);
        saved
            .map(|(name, commit)| self.record(Event::Saved(name)).map(|()| commit))
            .transpose()
    }

    fn fork(&self, lane: &Workspace, tip: &ObjectId) -> Result<ObjectId> {
        let repo = &self.site.repo;
        Ok(repo
            .merge_base(
                git::oid(repo, &lane.head()?.map_err(Error::new)?)?,
                git::oid(repo, tip)?,
            )?
            .into())
    }

    fn write_records(&mut self, ending: &Ending) -> Result<()> {
        let mut main = self.workspace(None)?;
        let (repo, spec, tip) = (&self.site.repo, &self.drive.spec, self.tip());
        let commits = history::between(
            repo,
            &[git::oid(repo, &spec.start.commit)?],
            git::oid(repo, &tip)?,
            Parents::All,
        )?;
        let edits = work::work(
            repo,
            &self.site.dirs,
            &git::tree(repo, &spec.start.commit)?,
            &git::tree(repo, &tip)?,
        )?;
        let work = Work {
            commits: commits.iter().map(history::describe).collect(),
            files: edits
                .into_iter()
                .filter(|edit| !edit.removes())
                .map(|edit| edit.path)
                .collect(),
            tip,
        };
        let turn = take_turn(self.home.journal_folder())?;
        self.files(&main.path).close(ending, &work)?;
        drop(turn);
        let own = [
            (files::folder(&self.drive.id), spec.ignores_records),
            (files::ledger(), spec.ignores_ledger),
        ];
        let tracked: Vec<_> = own
            .into_iter()
            .filter(|(_, is_ignored)| !is_ignored)
            .map(|(path, _)| path)
            .collect();
        let (subject, reason) = (format!("record — {}", ending.verdict()), ending.reason());
        main.commit_only(
            &self.message(&subject, first_line(&reason), self.drive.block().confidence),
            &tracked,
        )?;
        self.workspaces.insert(None, main);
        Ok(())
    }

    /// Returns why the worktree stays, if it does.
    pub fn tidy(&mut self, place: Stage) -> Result<Option<String>> {
        let Some(workspace) = self.existing(place) else {
            return Ok(None);
        };
        let _turn = take_turn(self.home.journal_folder())?;
        // A lane that was landed again after a kill may hold copies of the run's own files.
        let is_a_copy = |path: &Path| place.is_some() && files::is_ours(&self.drive.id, path);
        workspace.tidy(&self.site.repo, |path| {
            is_a_copy(path) || rescue(&workspace.path, path, &self.site.checkout, &self.drive)
        })
    }

    fn finish(&mut self, tip: &ObjectId, has_work: bool) -> Result<Option<String>> {
        let git = || {
            Git::at(self.site.repo.path())
                .without_hooks()
                .args(["update-ref"])
        };
        if !has_work {
            git()
                .args([&kept_ref(&self.drive.id), tip.as_str()])
                .run()?;
        }
        let delete = git().args([
            "-d",
            &refs::local_ref(&self.drive.spec.branch),
            tip.as_str(),
        ]);
        let stays = self.tidy(None)?;
        if !has_work && stays.is_none() {
            delete.run()?;
        }
        Ok(stays)
    }
}

/// Copies ignored files of `_loopstate` to the operator's checkout, where the run's own are.
/// Returns whether all of them are there now. It overwrites nothing.
fn rescue(worktree: &Path, path: &Path, checkout: &Path, drive: &RunLog) -> bool {
    let (from, to) = (worktree.join(path), checkout.join(path));
    match from.symlink_metadata() {
        _ if !drive.spec.ignores_records || !path.starts_with(STATE_DIR) => false,
        Ok(meta) if meta.is_dir() => fs::read_dir(from).is_ok_and(|entries| {
            let lost = entries.filter(|entry| {
                !entry
                    .as_ref()
                    .is_ok_and(|own| rescue(worktree, &path.join(own.file_name()), checkout, drive))
            });
            lost.count() == 0
        }),
        Ok(meta) if meta.is_file() && to.symlink_metadata().is_err() => {
            to.parent()
                .is_some_and(|folder| fs::create_dir_all(folder).is_ok())
                && fs::copy(from, to).is_ok()
        }
        Ok(meta) => {
            meta.is_file()
                && to.is_file()
                && fs::read(from).is_ok_and(|own| fs::read(to).is_ok_and(|there| own == there))
        }
        Err(_) => false,
    }
}

/// A branch that is checked out twice would be moved under the operator's feet.
pub(super) fn require_free(repo: &Repository, branch: &str, home: &RunDir) -> Result<()> {
    let own = home.worktree().canonicalize().ok();
    let holders = refs::worktrees(repo)?
        .into_iter()
        .filter(|tree| tree.branch.as_deref() == Some(branch));
    match holders
        .map(|tree| tree.path)
        .find(|path| own.as_deref() != Some(path))
    {
        Some(path) => Err(
            Error::new(format!("{branch} is checked out in {}", path.display()))
                .hint("switch that to another branch; a run works in a worktree of its own"),
        ),
        None => Ok(()),
    }
}

impl RepoContext<'_> {
    /// Refuses a run that could not go on as things stand.
    pub fn require_ready(&self, drive: &RunLog, home: &RunDir) -> Result<()> {
        for name in drive.spec.agent.iter().chain(&drive.spec.reviewer) {
            crate::agent::Agent::find(self.config, name, &self.checkout)?;
        }
        crate::spend::caps::Caps::read(self.config, &self.checkout)?;
        require_free(&self.repo, &drive.spec.branch, home)
    }
}

/// For a run without a driver: ends what a killed one left running, and stages what that left
/// lying, so that git shows all of its work.
pub fn settle(site: &RepoContext, drive: &RunLog, home: &RunDir) -> Result<()> {
    strays::end(&home.mark(), None);
    let found = Workspace::find(&site.repo, &home.worktree(), Some(&drive.spec.branch));
    found.map_or(Ok(()), |mut workspace| workspace.stage().map(drop))
}

/// Removes the worktrees of a run that the operator is done with, if all in them is safe in git.
pub fn clear_away(site: &RepoContext, drive: &RunLog, home: &RunDir) -> Result<()> {
    let _turn = take_turn(home.journal_folder())?;
    let lanes = drive
        .definition()
        .nodes
        .iter()
        .map(|node| (home.lane(node.number), None));
    let places: Vec<(PathBuf, _)> = lanes
        .chain([(home.worktree(), Some(&*drive.spec.branch))])
        .collect();
    let saved: Vec<_> = drive
        .saved
        .iter()
        .filter_map(|name| refs::tip(&site.repo, name))
        .collect();
    let free = places.iter().filter(|(path, _)| {
        path.canonicalize()
            .is_ok_and(|path| !strays::is_in_use(&path))
    });
    for mut workspace in
        free.filter_map(|(path, branch)| Workspace::find(&site.repo, path, *branch))
    {
        let (Ok(head), files) = (workspace.head()?, workspace.stage()?) else {
            continue;
        };
        let holds = |commit: &ObjectId| {
            git::differ(&site.repo, &site.dirs, commit, &files).is_ok_and(|differs| !differs)
        };
        let is_saved = saved.iter().any(holds);
        let branch_tip = refs::tip(&site.repo, &refs::local_ref(&drive.spec.branch));
        if is_saved || branch_tip.is_some_and(|tip| git::descends(&site.repo, &tip, &head)) {
            let edited = workspace.loose_files()?.edited;
            let is_kept = |path: &Path| {
                (is_saved
                    && !site.dirs.hold(path)
                    && edited.iter().any(|own| Path::new(own) == path))
                    || rescue(&workspace.path, path, &site.checkout, drive)
            };
            workspace.tidy(&site.repo, is_kept)?;
        }
    }
    Ok(())
}
