//! The steps that change the repository: making a worktree ready, and committing a node's work.

use std::path::Path;

use super::call::reclaim;
use super::driver::Driver;
use super::{kept_ref, saved_refs};
use crate::config::STATE_DIR;
use crate::git::audit::audit;
use crate::git::workspace::Workspace;
use crate::git::{self, refs, work};
use crate::model::{
    Attempt, DropCause, Event, Inspection, ObjectId, Stage, one_line, score, stage_name, truncate,
};
use crate::record::files::{self, Files};
use crate::record::home::take_turn;
use crate::rules::contract;
use crate::{Error, Result};

const LONGEST_CHANGE: usize = 60;
/// The journal keeps the gravest of a node's. The merge gate finds them all again.
const MAX_WEAKENINGS: usize = 100;

const MAX_BESIDE: usize = 3;

impl Driver<'_> {
    pub fn files<'s>(&'s self, worktree: &'s Path) -> Files<'s> {
        Files::new(&self.drive, worktree, &self.site.checkout)
    }

    pub fn differ(&self, old: &ObjectId, new: &ObjectId) -> Result<bool> {
        git::differ(&self.site.repo, &self.site.dirs, old, new)
    }

    /// Where the first attempt began whose work is still here, so that no commit escapes review.
    pub fn node_start(&self, own: &Attempt) -> &ObjectId {
        let standing = self
            .drive
            .attempts_at(own.stage)
            .filter(|other| other.in_lane == own.in_lane);
        standing
            .filter_map(|other| other.head.as_ref())
            .next()
            .unwrap_or(&self.drive.spec.start.commit)
    }

    /// What the files show that the stage's maker or command has left.
    pub fn inspect(&self, stage: Stage, files: &ObjectId) -> Result<Inspection> {
        let (repo, own) = (&self.site.repo, self.attempt(stage)?);
        let (start, now) = (
            git::tree(repo, self.node_start(&own))?,
            git::tree(repo, files)?,
        );
        let earlier = self
            .drive
            .attempts_at(stage)
            .rev()
            .filter(|other| !other.is_discarded)
            .find_map(Attempt::tree);
        let before = earlier.map_or(Ok(start.clone()), |tree| git::tree(repo, tree))?;
        let has_changed = !work::edits(repo, &before, &now, &|path| {
            files::is_ours(&self.drive.id, path)
        })?
        .is_empty();
        let may_have_weakened = has_changed || earlier.is_some();
        let audit = may_have_weakened
            .then(|| audit(repo, &self.site.dirs, &start, &now))
            .transpose()?;
        Ok(Inspection {
            has_changed,
            weakened: audit
                .unwrap_or_default()
                .weakened
                .into_iter()
                .take(MAX_WEAKENINGS)
                .collect(),
        })
    }

    /// The branch's tip, or the best that there is to make the branch from.
    pub fn tip(&self) -> ObjectId {
        let (drive, repo) = (&self.drive, &self.site.repo);
        let landings = drive.standing().filter_map(Attempt::landing);
        let landed = landings
            .max_by_key(|own| own.order)
            .map_or(&drive.spec.start.commit, |own| &own.commit);
        let kept = || {
            refs::tip(repo, &kept_ref(&drive.id)).filter(|kept| git::descends(repo, kept, landed))
        };
        refs::tip(repo, &refs::local_ref(&drive.spec.branch))
            .or_else(kept)
            .unwrap_or(landed.clone())
    }

    pub fn existing(&mut self, place: Stage) -> Option<Workspace> {
        let find = |path: &Path, branch| Workspace::find(&self.site.repo, path, branch);
        self.workspaces.remove(&place).or_else(|| match place {
            Some(node) => find(&self.home.lane(node), None),
            None => find(&self.home.worktree(), Some(&self.drive.spec.branch)),
        })
    }

    /// Takes a worktree out for use, in its place, making it if need be.
    pub fn workspace(&mut self, place: Stage) -> Result<Workspace> {
        if let Some(workspace) = self.workspaces.remove(&place) {
            return Ok(workspace);
        }
        let existing = self.existing(place);
        let was_there = existing.is_some();
        let mut workspace = existing.map_or_else(|| self.add(place), Ok)?;
        if workspace.head()?.is_err() {
            // An agent was killed while it was away from its branch.
            let name = reclaim(&mut workspace, &self.tip(), &saved_refs(&self.drive.id))?;
            self.record(Event::Saved(name))?;
        } else if was_there {
            self.save_edits(&mut workspace)?;
        }
        if place.is_none() {
            let _turn = take_turn(self.home.journal_folder())?;
            self.files(&workspace.path).open()?;
            workspace.forget_staged();
        }
        Ok(workspace)
    }

    /// The operator may have worked there during a pause, and the next agent may write over that.
    fn save_edits(&mut self, workspace: &mut Workspace) -> Result<()> {
        let files = workspace.stage()?;
        let saved = self
            .drive
            .saved
            .iter()
            .filter_map(|name| refs::tip(&self.site.repo, name));
        let mut known = workspace.head()?.ok().into_iter().chain(saved);
        if known.any(|commit| self.differ(&commit, &files).is_ok_and(|differs| !differs)) {
            return Ok(());
        }
        let (name, _) = workspace.save(&saved_refs(&self.drive.id))?;
        self.record(Event::Saved(name))
    }

    fn add(&self, place: Stage) -> Result<Workspace> {
        let (repo, spec, tip) = (&self.site.repo, &self.drive.spec, self.tip());
        let _turn = take_turn(self.home.journal_folder())?;
        let mut workspace = match place {
            Some(node) => Workspace::add(repo, &self.home.lane(node), None, &tip)?,
            None => {
                super::close::require_free(repo, &spec.branch, &self.home)?;
                Workspace::add(repo, &self.home.worktree(), Some(&spec.branch), &tip)?
            }
        };
        if spec.ignores_records && spec.ignores_ledger {
            workspace.exclude(&[STATE_DIR.into()])?;
        }
        // Its last worktree was cleared away with work in it.
        let was_in_lane = self
            .drive
            .standing()
            .any(|own| own.in_lane && !self.drive.finished.contains(&own.stage.unwrap_or(0)));
        if let Some(pending) = self
            .drive
            .pending
            .as_ref()
            .filter(|_| place.is_none() && !was_in_lane)
            && !self.differ(&git::commit(repo, pending)?.parent_id(0)?.into(), &tip)?
        {
            workspace.restore(&tip, pending)?;
        }
        Ok(workspace)
    }

    /// Saves all that the worktree holds beyond `target`, and goes back to that.
    pub fn rewind(
        &mut self,
        workspace: &mut Workspace,
        place: Stage,
        target: &ObjectId,
    ) -> Result<()> {
        let (files, head) = (workspace.stage()?, workspace.tip()?);
        if head.as_ref() != Some(target)
            || git::tree(&self.site.repo, target)?.id().to_string() != files.as_str()
        {
            let (name, _) = workspace.save(&saved_refs(&self.drive.id))?;
            self.record(Event::Saved(name))?;
            workspace.restore(target, target)?;
        }
        if place.is_none() {
            self.files(&workspace.path).open()?;
            workspace.forget_staged();
        }
        Ok(())
    }

    pub fn prepare(&mut self, stage: Stage) -> Result<()> {
        let (own, place) = (self.attempt(stage)?, self.place(stage));
        if place.is_some() {
            let main = self.workspace(None)?;
            self.workspaces.insert(None, main);
        }
        let is_reused = place.is_some_and(|node| self.home.lane(node).exists());
        let mut workspace = self.workspace(place)?;
        let head = |workspace: &Workspace| workspace.head()?.map_err(Error::new);
        let now = head(&workspace)?;
        let floor = self
            .drive
            .attempts_at(stage)
            .filter(|other| other.counts && other.in_lane == own.in_lane)
            .find_map(|other| other.head.clone());
        // A driver that was killed while it landed the lane may have rebased that, which is no change to its work.
        let is_own = |commit| {
            own.tree()
                .is_some_and(|seen| self.differ(seen, commit).is_ok_and(|differs| !differs))
        };
        let (before, after) = workspace.rebased().unzip();
        let before = before.as_ref().filter(|commit| is_own(commit));
        let has_landed = before
            .and(after.flatten())
            .is_some_and(|commit| git::descends(&self.site.repo, &self.tip(), &commit));
        let target = match floor {
            _ if before.is_some() => {
                if has_landed {
                    Some(self.tip())
                } else {
                    before.cloned()
                }
            }
            _ if stage.is_none() && self.differ(&now, &workspace.stage()?)? => Some(now),
            _ if own.head.is_some() => None,
            Some(floor) if own.rewinds && git::descends(&self.site.repo, &now, &floor) => {
                Some(floor)
            }
            _ if own.rewinds => Some(now),
            // A lane from before a rollback, or from another round.
            _ if is_reused && self.drive.attempts_at(stage).count() == 1 => Some(self.tip()),
            _ => None,
        };
        target.map_or(Ok(()), |target| self.rewind(&mut workspace, place, &target))?;
        // What was checked, reviewed or approved before a pause must be what is there now.
        let seen = if stage.is_none() {
            own.head.as_ref()
        } else {
            own.tree().filter(|_| !has_landed)
        };
        let has_changed = seen
            .map(|seen| self.differ(seen, &workspace.stage()?))
            .transpose()?
            .unwrap_or(false);
        let spec = &self.drive.spec;
        let is_idle = stage.is_none()
            && spec.checks.is_empty()
            && spec.goal.is_none()
            && contract::assess(&self.drive, None).is_empty();
        let is_checked = stage.is_none() && self.drive.checks(None).next().is_some();
        let mut beside = if is_checked {
            workspace.foreign_files(&workspace.loose_files()?)
        } else {
            vec![]
        };
        beside.retain(|path| !self.site.dirs.hold(path.as_ref()));
        beside.truncate(MAX_BESIDE);
        let event = match has_changed {
            true => Event::Dropped {
                stage,
                cause: DropCause::Changed,
            },
            false => Event::Prepared {
                stage,
                head: head(&workspace)?,
                needs_setup: spec.setup.is_some() && !is_idle && !workspace.is_set_up(),
                beside,
            },
        };
        self.workspaces.insert(place, workspace);
        self.record(event)
    }

    pub fn land(&mut self, stage: Stage) -> Result<()> {
        let (own, place, node) = (
            self.attempt(stage)?,
            self.place(stage),
            stage.unwrap_or_default(),
        );
        let mut workspace = self.workspace(place)?;
        self.commit(&mut workspace, &own)?;
        let mut main = match place {
            None => workspace,
            Some(_) => {
                let mut main = self.workspace(None)?;
                if !main.take_from(&mut workspace)? {
                    let (name, _) = workspace.save(&saved_refs(&self.drive.id))?;
                    self.workspaces.insert(None, main);
                    self.record(Event::Saved(name))?;
                    return self.record(Event::Dropped {
                        stage,
                        cause: DropCause::Conflict,
                    });
                }
                main
            }
        };
        self.record(Event::Landed {
            node,
            commit: main.head()?.map_err(Error::new)?,
        })?;
        self.files(&main.path).after_node(node)?;
        main.forget_staged();
        self.workspaces.insert(None, main);
        // One that must stay is named when the run closes.
        if place.is_some() {
            self.tidy(place).map(drop)
        } else {
            Ok(())
        }
    }

    /// The checkpoint of the node before goes in too.
    fn commit(&self, workspace: &mut Workspace, own: &Attempt) -> Result<()> {
        let (head, files) = (workspace.head()?.map_err(Error::new)?, workspace.staged()?);
        let (repo, is_record) = (&self.site.repo, |path: &Path| {
            files::is_ours(&self.drive.id, path)
        });
        let (old, new) = (git::tree(repo, &head)?, git::tree(repo, &files)?);
        let edits = work::edits(repo, &old, &new, &is_record)?;
        // The agent has committed it all, or a driver did so just before it was killed.
        if old.id() == new.id() || (edits.is_empty() && own.head.as_ref() != Some(&head)) {
            return Ok(());
        }
        let title = own
            .stage
            .and_then(|node| self.drive.definition().node(node))
            .map_or("", |node| &node.title);
        let summary = own.summary().unwrap_or_default();
        let change = own.answer().map_or(title, |_| {
            summary
                .split(". ")
                .next()
                .unwrap_or_default()
                .trim_end_matches('.')
        });
        let message = self.message(
            &format!(
                "{} — {}",
                stage_name(own.stage),
                truncate(&one_line(change), LONGEST_CHANGE)
            ),
            &format!("{title}: {summary}"),
            own.answer().and_then(|answer| answer.block.confidence),
        );
        let runs_hooks = self.site.config.settings.commit_hooks
            && edits.iter().any(|edit| !self.site.dirs.hold(&edit.path));
        let mark = runs_hooks.then(|| format!("{}commit.", self.home.mark()));
        let committed = workspace.commit(&message, &[], mark.as_deref());
        committed.map_err(|error| {
            Error::new(format!(
                "git or one of its hooks refused the commit\n{error}"
            ))
        })
    }

    pub fn message(&self, subject: &str, body: &str, confidence: Option<f64>) -> String {
        let (id, confidence) = (&self.drive.id, confidence.map_or("n/a".into(), score));
        format!(
            "loop({}): {subject}\n\n{}\n\nConfidence: {confidence}\nLoop-Run: {id}\n",
            id.loop_id(),
            one_line(body)
        )
    }
}
