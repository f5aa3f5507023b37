//! Follows the runs that loopdeck drives: whether each has a live driver, what that is printing, and
//! where its files and its branch are.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::{Context, LazyRepo};
use super::copies::Slot;
use crate::git::{self, history::StoredFolder};
use crate::model::Problem;
use crate::model::{Ending, Place, RunClaims, RunId, RunLog, Source};
use crate::record::RepoStore;
use crate::record::events::EventFiles;
use crate::record::files;
use crate::record::run_dir::{self, RunDir};
use crate::rules::driven::{self, Setting};

/// This much of a live log is read for its last lines.
const LIVE_BYTES: u64 = 2_000;
const LIVE_LINES: usize = 8;

pub struct Followed {
    drive: Arc<RunLog>,
    home: RunDir,
    is_live: bool,
    /// The length of the logs being written.
    printed: u64,
}

/// The driven runs of one repository.
#[derive(Default)]
pub struct DrivenRuns {
    files: EventFiles,
    followed: HashMap<RunId, Followed>,
}

/// The events files that may have changed.
#[derive(Default)]
pub struct StaleEvents {
    /// Any of them may have, and there may be new ones.
    pub all: bool,
    pub paths: HashSet<PathBuf>,
}

/// What a look at the driven runs has shown.
#[derive(Default)]
pub struct News {
    pub changed: Vec<RunId>,
    /// A run has closed. It made its last commit before it said so, so git must be asked again.
    pub has_one_closed: bool,
    /// Some file has changed, and so perhaps its problems have.
    pub has_read: bool,
}

impl DrivenRuns {
    pub fn get(&self, id: &RunId) -> Option<&Followed> {
        self.followed.get(id)
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.files.problems()
    }

    /// Neither a driver's death nor its output is a file event, so live runs must be polled.
    pub fn any_live(&self) -> bool {
        self.followed.values().any(|run| run.is_live)
    }

    /// Reads on in the stale files, and in those of the runs that have not closed.
    pub fn follow(&mut self, store: Option<&RepoStore>, stale: StaleEvents) -> News {
        let mut news = News::default();
        if stale.all {
            news.has_read = self.files.refresh_all(store);
        }
        let Some(store) = store else {
            news.changed.extend(self.followed.drain().map(|(id, _)| id));
            return news;
        };
        for name in stale.paths.iter().filter_map(|path| path.file_name()) {
            news.has_read |= self.files.refresh_one(&store.events_folder().join(name));
        }
        let live = self.live_runs(store);

        let ids: HashSet<_> = self.files.logs().map(|log| &log.id).collect();
        news.changed.extend(
            self.followed
                .extract_if(|id, _| !ids.contains(id))
                .map(|(id, _)| id),
        );
        for log in self.files.logs() {
            let known = self.followed.get(&log.id);
            let is_live = live.contains(&log.id);
            let is_same = known
                .is_some_and(|known| Arc::ptr_eq(&known.drive, log) && known.is_live == is_live);
            if is_same && !is_live {
                continue;
            }
            let home = store.run_dir(&log.id);
            let printed = if is_live {
                bytes_printed(log, &home)
            } else {
                0
            };
            if is_same && known.is_some_and(|known| known.printed == printed) {
                continue;
            }
            news.has_one_closed |= log.closing.is_some()
                && known.is_none_or(|known| known.drive.closing != log.closing);
            news.changed.push(log.id.clone());
            self.followed.insert(
                log.id.clone(),
                Followed {
                    drive: log.clone(),
                    home,
                    is_live,
                    printed,
                },
            );
        }
        news
    }

    /// Finds the runs that have a driver. A driver writes its run's ending before it frees the
    /// lock, so a file is read after its lock has been looked at, or a run that has just ended
    /// would seem to be interrupted.
    fn live_runs(&mut self, store: &RepoStore) -> HashSet<RunId> {
        let mut live = HashSet::new();
        let unclosed: Vec<_> = self
            .files
            .logs()
            .filter(|log| log.closing.is_none())
            .map(|log| log.id.clone())
            .collect();
        for id in unclosed {
            loop {
                let is_locked = store.run_dir(&id).is_locked();
                let has_grown = self.files.refresh_one(&store.events_path(&id));
                if is_locked {
                    live.insert(id);
                    break;
                }
                if !has_grown {
                    break;
                }
            }
        }
        let open: HashSet<_> = self
            .files
            .logs()
            .filter(|log| log.closing.is_none())
            .map(|log| &log.id)
            .collect();
        live.retain(|id| open.contains(id));
        live
    }
}

/// How much the run's calls that are under way have printed.
fn bytes_printed(log: &RunLog, run_dir: &RunDir) -> u64 {
    let calls = log
        .standing_attempts()
        .filter_map(|attempt| attempt.call_under_way());
    calls
        .filter_map(|call| run_dir.call_log(call.id).metadata().ok())
        .map(|metadata| metadata.len())
        .sum()
}

impl Slot {
    pub(super) fn assess_driven(
        &mut self,
        followed: &Followed,
        context: &Context,
        repo: &LazyRepo,
    ) {
        let Followed {
            drive,
            home,
            is_live,
            ..
        } = followed;
        let survey = context.survey;
        let worktree: Option<Arc<Path>> = home.worktree().canonicalize().ok().map(Arc::from);
        let (place, read) = self.files_of(drive, worktree.as_ref(), context, repo);
        self.named = survey
            .holdings
            .names
            .get(drive.spec.branch.as_str())
            .cloned();
        let standing = |name: &Arc<str>| survey.branches.get(name)?.standing.as_deref();
        let held = survey
            .holdings
            .copies
            .get(&drive.id)
            .map_or(&[][..], Vec::as_slice);
        let has_reached_base = drive
            .closing
            .as_ref()
            .filter(|closing| closing.has_work)
            .is_some_and(|closing| match &self.named {
                Some(name) => standing(name)
                    .zip(repo.as_ref())
                    .is_some_and(|(own, repo)| git::descends(repo, &own.shared, &closing.tip)),
                None => held.iter().any(|copy| copy.is_base),
            });
        // Once it has ended, a branch that was built on it holds its work too.
        let others = held
            .iter()
            .filter(|copy| copy.is_own && drive.ending().is_some_and(Ending::is_final));
        let others = others
            .map(|copy| &copy.branch)
            .filter(|name| Some(*name) != self.named.as_ref());
        let owners = self
            .named
            .iter()
            .chain(others)
            .filter(|name| standing(name).is_some_and(|own| own.holds_work));
        let output = |call| {
            let tail = run_dir::tail(&home.call_log(call), LIVE_BYTES).unwrap_or_default();
            let lines: Vec<_> = tail
                .lines()
                .filter(|line| !line.trim().is_empty())
                .map(str::to_owned)
                .collect();
            lines[lines.len().saturating_sub(LIVE_LINES)..].to_vec()
        };
        let setting = Setting {
            repo: context.project.index,
            place,
            read,
            is_live: *is_live,
            log: &|call| Source::new(&home.call_log(call).into(), 1),
            output: &output,
            worktree,
            merge: self.named.as_ref().and_then(|name| survey.merge(name)),
            owners: owners.cloned().collect(),
            has_reached_base,
            decisions: context
                .decisions
                .get(&drive.id)
                .cloned()
                .unwrap_or_default(),
        };
        (self.run, self.on_branch) = (Some(driven::assess(drive, setting).into()), vec![]);
    }

    /// Where the run writes, or else its last commit, or else any checkout that has its folder.
    fn files_of(
        &mut self,
        drive: &RunLog,
        worktree: Option<&Arc<Path>>,
        context: &Context,
        repo: &LazyRepo,
    ) -> (Place, Option<Arc<RunClaims>>) {
        let root: Arc<Path> = context.project.location.root.as_path().into();
        let own = if drive.spec.ignores_records {
            Some(&root)
        } else {
            worktree
        };
        let on_disk = |wanted: Option<&Arc<Path>>| {
            let (root, claims) = self
                .accounts_on_disk()
                .find(|(root, _)| wanted.is_none_or(|wanted| wanted == *root))?;
            Some((Place::Checkout(root.clone()), Some(claims.clone())))
        };
        let (at_home, anywhere) = (own.and_then(|own| on_disk(Some(own))), on_disk(None));
        let committed = || {
            let (tip, path) = (&drive.closing.as_ref()?.tip, files::folder(&drive.id));
            let tree = git::tree(repo.as_ref()?, tip)
                .ok()?
                .get_path(&path)
                .ok()?
                .id();
            let place = Place::Branch {
                name: drive.spec.branch.as_str().into(),
                commit: tip.clone(),
            };
            Some((
                place,
                self.stored_account(&StoredFolder { path, tree }, context, repo),
            ))
        };
        at_home
            .or_else(committed)
            .or(anywhere)
            .unwrap_or((Place::Checkout(own.unwrap_or(&root).clone()), None))
    }
}
