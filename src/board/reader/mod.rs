//! Keeps one repository's runs up to date.

mod inbox;
mod marks;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rayon::prelude::*;

use super::Project;
use super::checkout::{self, Checkout};
use super::context::{Around, Context, LazyRepo};
use super::copies::Slot;
use super::driven::{DrivenRuns, StaleEvents};
use super::survey::{self, Survey};
use crate::config::{REPO_SETTINGS, RepoSettings};
use crate::git::{Location, refs};
use crate::model::{Decision, LiveGate, Problem, RunId, ScheduleStatus};
use crate::record::live_gates;
use crate::record::{FileChange, RepoStore, journal::Journal};
use crate::sources::files::Disk;
use crate::sources::loop_file::Loops;
use crate::sources::loopstate::{Purpose, run_id};

/// How many runs are read between two looks at the clock.
const BATCH: usize = 128;

#[derive(Default)]
struct Task {
    /// Folders to read again, each as a checkout and a path in it.
    look: Vec<(Arc<Path>, PathBuf)>,
    /// Something other than its files has changed.
    assess: bool,
}

/// What needs another look, apart from single runs.
#[derive(Default)]
struct Stale {
    settings: bool,
    refs: bool,
    journal: bool,
    events: StaleEvents,
    loops: bool,
    ledgers: bool,
    schedules: bool,
    /// State folders and loops' folders to list again.
    folders: BTreeSet<(Arc<Path>, PathBuf)>,
}

pub struct RepoReader {
    pub project: Project,
    purpose: Purpose,
    settings: RepoSettings,
    settings_problem: Option<Problem>,
    survey: Survey,
    /// The last question put to git, and whether its answer is still to come.
    asked: Option<survey::Ask>,
    awaiting: bool,
    named: BTreeSet<Arc<str>>,
    checkouts: HashMap<Arc<Path>, Checkout>,
    loops: Loops,
    around: Mutex<Around>,
    store: Option<RepoStore>,
    journal: Journal,
    decisions: Arc<[Arc<Decision>]>,
    decisions_by_run: HashMap<RunId, Vec<Arc<Decision>>>,
    drives: DrivenRuns,
    /// The questions at which some process still waits.
    asks: Vec<Arc<LiveGate>>,
    schedules: (Vec<ScheduleStatus>, Vec<Problem>),
    slots: BTreeMap<RunId, Slot>,
    tasks: BTreeMap<RunId, Task>,
    in_doubt: HashSet<RunId>,
    stale: Stale,
    /// Everything has been read once. No gate shows before that, since it might be a false one.
    has_settled: bool,
    changed: bool,
    revision: u64,
}

impl RepoReader {
    pub fn new(project: Project, purpose: Purpose) -> Self {
        let root: Arc<Path> = project.location.root.as_path().into();
        let mut reader = Self {
            project,
            purpose,
            settings: RepoSettings::default(),
            settings_problem: None,
            survey: Survey::default(),
            asked: None,
            awaiting: false,
            named: BTreeSet::new(),
            checkouts: HashMap::from([(root, Checkout::default())]),
            loops: Loops::new(),
            around: Mutex::default(),
            store: None,
            journal: Journal::default(),
            decisions: Arc::new([]),
            decisions_by_run: HashMap::new(),
            drives: DrivenRuns::default(),
            asks: vec![],
            schedules: Default::default(),
            slots: BTreeMap::new(),
            tasks: BTreeMap::new(),
            in_doubt: HashSet::new(),
            stale: Stale::default(),
            has_settled: false,
            changed: true,
            revision: 0,
        };
        reader.mark_all();
        reader.read_facts();
        reader
    }

    pub fn has_settled(&self) -> bool {
        self.has_settled
    }

    pub fn is_in_doubt(&self) -> bool {
        !self.in_doubt.is_empty()
    }

    /// Something may change without a file event.
    pub fn needs_polling(&self) -> bool {
        self.is_in_doubt() || self.drives.any_live() || !self.asks.is_empty()
    }

    pub fn has_work(&self) -> bool {
        !self.tasks.is_empty() || !self.stale.folders.is_empty() || self.stale.ledgers
    }

    pub fn is_settled(&self) -> bool {
        !self.has_work()
            && !self.awaiting
            && !self.stale.refs
            && self.asked.as_ref() == Some(&self.ask())
    }

    /// Whether the board would differ from when this was last asked.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }

    fn ask(&self) -> survey::Ask {
        survey::Ask {
            settings: self.settings.clone(),
            named: self.named.clone(),
            rolled_back: super::rolled_back_tips(&self.decisions),
        }
    }

    /// The next question for git, if there is one and the last has been answered.
    pub fn next_ask(&mut self) -> Option<survey::Ask> {
        let ask = Some(self.ask()).filter(|ask| {
            !self.awaiting && (self.stale.refs || self.asked.as_ref() != Some(ask))
        })?;
        (self.asked, self.awaiting, self.stale.refs) = (Some(ask.clone()), true, false);
        Some(ask)
    }

    pub fn take_survey(&mut self, survey: Survey) {
        let old = std::mem::replace(&mut self.survey, survey);
        self.awaiting = false;
        let holdings = self.survey.holdings.clone();
        if Arc::ptr_eq(&old.holdings, &holdings) || self.project.location.common_dir.is_none() {
            let is_new = |name: &Arc<str>| {
                self.survey.branches.contains_key(name) && !old.branches.contains_key(name)
            };
            for (id, _) in self
                .slots
                .iter()
                .filter(|(_, slot)| slot.named.as_ref().is_some_and(is_new))
            {
                self.tasks.entry(id.clone()).or_default().assess = true;
            }
            return;
        }
        self.revision += 1;
        let own_root = &self.project.location.root;
        self.checkouts.retain(|root, _| {
            **root == **own_root
                || holdings
                    .worktrees
                    .iter()
                    .any(|worktree| worktree.path == *root)
        });
        for worktree in &holdings.worktrees {
            self.checkouts
                .entry(worktree.path.clone())
                .or_insert_with(|| {
                    self.stale.folders.extend(
                        self.settings
                            .state_dirs
                            .iter()
                            .map(|dir| (worktree.path.clone(), dir.to_owned())),
                    );
                    self.stale.ledgers = true;
                    Checkout::default()
                });
        }
        if let Ok(around) = self.around.get_mut() {
            let tips: HashSet<_> = holdings
                .copies
                .values()
                .flatten()
                .map(|copy| &copy.tip)
                .collect();
            around.ledgers.retain(|commit, _| tips.contains(commit));
            around.loops.clear();
        }
        self.stale.journal = true;
        for id in holdings.copies.keys() {
            self.tasks.entry(id.clone()).or_default().assess = true;
        }
        self.assess_all();
    }

    fn assess_all(&mut self) {
        for (id, slot) in &self.slots {
            let task = self.tasks.entry(id.clone()).or_default();
            task.assess = true;
            let gone = slot.folders().filter(|(root, path)| {
                !self.checkouts.contains_key(*root) || !self.settings.state_dirs.hold(path)
            });
            task.look
                .extend(gone.map(|(root, path)| (root.clone(), path.to_owned())));
        }
        self.changed = true;
    }

    /// Does the marked work. During the first reading it stops at `pause`, to show what it has.
    pub fn advance(&mut self, pause: Option<Instant>) {
        self.read_facts();
        if std::mem::take(&mut self.stale.loops) {
            self.read_loops();
        }
        let pause = pause.filter(|_| !self.has_settled);
        let most = if pause.is_some() { BATCH } else { usize::MAX };
        while self.has_work() {
            while self.tasks.len() < most && self.list_a_folder() {}
            // A long ledger would hold up the first picture.
            if pause.is_none() || !self.slots.is_empty() || self.tasks.is_empty() {
                self.read_ledgers();
            }
            self.read_runs(most);
            if pause.is_some_and(|pause| Instant::now() >= pause) {
                break;
            }
        }
        if !self.has_settled && self.is_settled() {
            (self.has_settled, self.changed) = (true, true);
        }
    }

    fn read_facts(&mut self) {
        if self.stale.settings {
            let project = self.project.as_it_is_now();
            self.stale.refs |= project.location != self.project.location;
            self.project = project;
            let settings = self.project.settings();
            let Location { root, common_dir } = &self.project.location;
            let unopened = common_dir
                .is_none()
                .then(|| Location::find(root, |_| false).err())
                .flatten();
            let problem = settings
                .as_ref()
                .err()
                .map(|error| Problem::new(Path::new(REPO_SETTINGS), error));
            let problem = unopened
                .map(|error| Problem::new(Path::new("repositories"), error.cause))
                .or(problem);
            self.changed |= problem != self.settings_problem;
            self.settings_problem = problem;
            if let Some(settings) = settings.ok().filter(|settings| *settings != self.settings) {
                self.settings = settings;
                self.mark_all();
                self.assess_all();
            }
            self.stale.settings = false;
        }
        if std::mem::take(&mut self.stale.schedules) {
            let Project {
                index,
                location,
                config,
            } = &self.project;
            let found =
                super::schedules::read(&config.state_dir, *index, |root| root == location.root);
            self.changed |= std::mem::replace(&mut self.schedules, found) != self.schedules;
        }
        if std::mem::take(&mut self.stale.journal) {
            self.read_journal();
        }
    }

    fn read_journal(&mut self) {
        let store = self.project.store();
        let mut has_journal_changed = store != self.store;
        if has_journal_changed {
            self.store = store;
            self.journal = Journal::default();
            self.stale.events.all = true;
        }
        if let Some(store) = &self.store {
            has_journal_changed |= self.journal.refresh(store) != FileChange::Unchanged;
        }

        // Reading the journal may have migrated runs, so their files come after it.
        let news = self
            .drives
            .follow(self.store.as_ref(), std::mem::take(&mut self.stale.events));
        self.stale.refs |= news.has_one_closed;
        self.changed |= news.has_read;
        for id in news.changed {
            self.tasks.entry(id).or_default().assess = true;
        }
        let asks = self
            .store
            .as_ref()
            .map(|store| live_gates::open_gates(store, &self.journal))
            .unwrap_or_default();
        self.changed |= asks != self.asks;
        self.asks = asks;
        // Whether a decision without a result took effect depends on git, which may have changed.
        if !has_journal_changed && self.journal.unsettled().next().is_none() {
            return;
        }
        let location = &self.project.location;
        self.decisions = self
            .journal
            .decisions(|movement| {
                location
                    .open()
                    .is_ok_and(|repo| refs::was_made(&repo, movement))
            })
            .into();
        self.revision += 1;
        let before = std::mem::take(&mut self.decisions_by_run);
        for decision in self.decisions.iter() {
            for run in &decision.runs {
                self.decisions_by_run
                    .entry(run.id.clone())
                    .or_default()
                    .push(decision.clone());
            }
        }
        for id in before.keys().chain(self.decisions_by_run.keys()) {
            self.tasks.entry(id.clone()).or_default().assess = true;
        }
        self.changed = true;
    }

    fn read_ledgers(&mut self) {
        if !std::mem::take(&mut self.stale.ledgers) {
            return;
        }
        let dirs = &self.settings.state_dirs;
        for (root, checkout) in &mut self.checkouts {
            let is_linked = dirs.iter().any(|dir| Disk(root).is_linked(dir));
            let Some(old) = (!is_linked)
                .then(|| checkout.ledgers.refresh(&Disk(root), dirs))
                .flatten()
            else {
                continue;
            };
            self.revision += 1;
            let (old, new) = (&old.rows, &checkout.ledgers.ledger.rows);
            for id in old
                .keys()
                .chain(new.keys())
                .filter(|id| self.slots.contains_key(id) && old.get(id) != new.get(id))
            {
                self.tasks.entry(id.clone()).or_default().assess = true;
            }
            self.changed = true;
        }
    }

    /// Lists one state folder or one loop's folder. Returns whether there was one to list.
    fn list_a_folder(&mut self) -> bool {
        let Some((root, path)) = self.stale.folders.pop_last() else {
            return false;
        };
        let Some(checkout) = self.checkouts.get_mut(&root) else {
            return true;
        };
        let listed = checkout::folders_in(&root, &path);
        let problem = listed
            .as_ref()
            .err()
            .map(|error| Problem::new(&path, error));
        self.changed |= checkout.problems.get(&path) != problem.as_ref();
        checkout.problems.remove(&path);
        checkout
            .problems
            .extend(problem.map(|problem| (path.clone(), problem)));
        // What was there before is looked at too, to learn that it has gone.
        let listed = BTreeSet::from_iter(listed.unwrap_or_default());
        let before = checkout
            .listed
            .insert(path.clone(), listed.clone())
            .unwrap_or_default();
        let holds_loops = self.settings.state_dirs.iter().any(|dir| dir == path);
        for folder in listed.union(&before).map(|name| path.join(name)) {
            if holds_loops {
                self.stale.folders.insert((root.clone(), folder));
            } else {
                queue(&mut self.tasks, &root, folder);
            }
        }
        true
    }

    fn read_loops(&mut self) {
        let Ok(around) = self.around.get_mut() else {
            return;
        };
        let loops = around
            .reader
            .find_own(&self.project.location.root, &self.project.config);
        if loops != self.loops {
            around.loops.clear();
            self.loops = loops;
            self.assess_all();
        }
    }

    fn read_runs(&mut self, most: usize) {
        let tasks = std::iter::from_fn(|| self.tasks.pop_last()).take(most);
        let mut batch: Vec<_> = tasks
            .map(|(id, task)| (self.slots.remove(&id).unwrap_or_default(), id, task))
            .collect();
        let context = Context {
            project: &self.project,
            dirs: &self.settings.state_dirs,
            survey: &self.survey,
            checkouts: &self.checkouts,
            loops: &self.loops,
            around: &self.around,
            decisions: &self.decisions_by_run,
            drives: &self.drives,
            purpose: self.purpose,
            now: crate::clock::now(),
        };
        let open = || LazyRepo::new(Box::new(|| context.project.location.open().ok()));
        batch
            .par_iter_mut()
            .with_min_len(16)
            .for_each_init(open, |repo, (slot, id, task)| {
                for (root, path) in &task.look {
                    task.assess |= slot.look(id, root, path, &context);
                }
                if task.assess {
                    slot.assess(id, &context, repo);
                }
            });
        for (slot, id, task) in batch {
            self.changed |= task.assess;
            self.named.extend(slot.named.clone());
            if slot.is_in_doubt() {
                self.in_doubt.insert(id.clone());
            } else {
                self.in_doubt.remove(&id);
            }
            if !slot.is_empty() {
                self.slots.insert(id, slot);
            }
        }
    }
}

fn queue(tasks: &mut BTreeMap<RunId, Task>, root: &Arc<Path>, folder: PathBuf) {
    let Some(id) = run_id(&folder) else { return };
    let look = &mut tasks.entry(id).or_default().look;
    if !look
        .iter()
        .any(|(own, path)| own == root && *path == folder)
    {
        look.push((root.clone(), folder));
    }
}
