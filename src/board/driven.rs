//! Follows the runs that loopdeck drives: whether each has a live driver, what that is printing, and
//! where its files and its branch are.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::context::{Context, LazyRepo};
use super::copies::Slot;
use crate::git::{self, history::StoredFolder};
use crate::model::{Ending, Place, RunClaims, RunId, RunLog, Source};
use crate::record::files;
use crate::record::home::{self, RunDir};
use crate::record::journal::Journal;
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

#[derive(Default)]
pub struct Drives(pub HashMap<RunId, Followed>);

/// What a look at the driven runs has shown.
#[derive(Default)]
pub struct News {
    pub changed: Vec<RunId>,
    /// Its last commit was made before it said so, and git must be asked again.
    pub has_one_closed: bool,
}

impl Drives {
    /// Neither a driver's death nor its output is a file event, so these must be looked at in turn.
    pub fn any_live(&self) -> bool {
        self.0.values().any(|own| own.is_live)
    }

    /// Also reads on in the journal.
    pub fn follow(&mut self, journal: &mut Journal, folder: Option<&Path>) -> News {
        let mut news = News::default();
        journal.refresh(folder);
        let Some(folder) = folder else { return news };
        // A driver that ends in good order has written its ending by the time its lock is free.
        let live = loop {
            let open = journal
                .drives
                .values()
                .filter(|drive| drive.closing.is_none());
            let live: HashMap<_, _> = open
                .map(|drive| (drive.id.clone(), RunDir::new(folder, &drive.id).is_locked()))
                .collect();
            if live.values().all(|is_live| *is_live) || !journal.refresh(Some(folder)) {
                break live;
            }
        };
        news.changed.extend(
            self.0
                .extract_if(|id, _| !journal.drives.contains_key(id))
                .map(|(id, _)| id),
        );
        for (id, drive) in &journal.drives {
            let (known, is_live) = (self.0.get(id), live.get(id) == Some(&true));
            let is_same = known
                .is_some_and(|known| Arc::ptr_eq(&known.drive, drive) && known.is_live == is_live);
            if is_same && !is_live {
                continue;
            }
            let home = RunDir::new(folder, id);
            let calls = drive
                .standing()
                .filter(|own| is_live && own.is_calling)
                .filter_map(|own| own.calls.last());
            let printed = calls
                .filter_map(|call| home.log(call.number).metadata().ok())
                .map(|meta| meta.len())
                .sum();
            if is_same && known.is_some_and(|known| known.printed == printed) {
                continue;
            }
            news.has_one_closed |= drive.closing.is_some()
                && known.is_none_or(|known| known.drive.closing != drive.closing);
            news.changed.push(id.clone());
            self.0.insert(
                id.clone(),
                Followed {
                    drive: drive.clone(),
                    home,
                    is_live,
                    printed,
                },
            );
        }
        news
    }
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
            let tail = home::tail(&home.log(call), LIVE_BYTES).unwrap_or_default();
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
            log: &|call| Source::new(&home.log(call).into(), 1),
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
