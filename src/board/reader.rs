//! Keeps one repository's runs up to date. An event only marks what to look at again.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use chrono::Utc;
use rayon::prelude::*;

use super::Project;
use super::checkout::{self, Checkout};
use super::copies::{Around, Context, LazyRepo, Slot};
use super::survey::{Ask, Survey};
use crate::config::{REPO_SETTINGS, RepoSettings};
use crate::git::{Location, refs};
use crate::model::*;
use crate::record::journal::{self, Journal};
use crate::rules::gates::{self, Candidate};
use crate::sources::files::Disk;
use crate::sources::ledger::is_ledger;
use crate::sources::loop_file::{self, Loops};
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
    loops: bool,
    ledgers: bool,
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
    asked: Option<Ask>,
    awaiting: bool,
    named: BTreeSet<Arc<str>>,
    checkouts: HashMap<Arc<Path>, Checkout>,
    loops: Loops,
    around: Mutex<Around>,
    journal_folder: Option<PathBuf>,
    journal: Journal,
    decisions: Arc<[Arc<Decision>]>,
    decisions_by_run: HashMap<RunId, Vec<Arc<Decision>>>,
    slots: BTreeMap<RunId, Slot>,
    tasks: BTreeMap<RunId, Task>,
    in_doubt: HashSet<RunId>,
    stale: Stale,
    /// Everything has been read once. No gate shows before that, since it might be a false one.
    has_settled: bool,
    changed: bool,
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
            journal_folder: None,
            journal: Journal::default(),
            decisions: Arc::new([]),
            decisions_by_run: HashMap::new(),
            slots: BTreeMap::new(),
            tasks: BTreeMap::new(),
            in_doubt: HashSet::new(),
            stale: Stale::default(),
            has_settled: false,
            changed: true,
        };
        reader.mark_all();
        reader.read_facts();
        reader
    }

    pub fn mark_all(&mut self) {
        let roots = self
            .checkouts
            .keys()
            .flat_map(|root| self.settings.state_dirs.iter().map(|dir| (root.clone(), dir.to_owned())));
        self.stale =
            Stale { settings: true, refs: true, journal: true, loops: true, ledgers: true, folders: roots.collect() };
        self.changed = true;
    }

    /// Notes that something happened at an absolute path.
    pub fn mark(&mut self, path: &Path) {
        // By name, since the state folder may be reached through a link.
        let journal_name = self.journal_folder.as_ref().and_then(|folder| folder.file_name());
        self.stale.journal |= journal_name.is_some_and(|name| path.iter().rev().take(2).any(|part| part == name));
        if let Some(inner) = self.project.location.common_dir.as_ref().and_then(|dir| path.strip_prefix(dir).ok()) {
            let is_noise = inner.extension().is_some_and(|ending| ending == "lock")
                || (inner.ends_with("index") && !inner.starts_with("refs"));
            self.stale.refs |= !is_noise;
            self.stale.journal |= Path::new(journal::ID_FILE).starts_with(inner);
        }
        let inside = self.checkouts.keys().filter_map(|root| Some((root.clone(), path.strip_prefix(root).ok()?)));
        for (root, inner) in inside.collect::<Vec<_>>() {
            self.stale.settings |= [REPO_SETTINGS, ".git"].iter().any(|name| Path::new(name).starts_with(inner));
            self.stale.loops |= loop_file::FOLDERS
                .iter()
                .any(|folder| inner.starts_with(folder) || Path::new(folder).starts_with(inner));
            for dir in self.settings.state_dirs.iter() {
                let depth = inner.strip_prefix(dir).map(|below| below.components().count());
                match depth {
                    Ok(1) if is_ledger(inner) => self.stale.ledgers = true,
                    Ok(1) => {
                        self.checkouts.get_mut(&root).into_iter().for_each(|checkout| checkout.note(inner));
                        self.stale.folders.insert((root.clone(), inner.to_owned()));
                    }
                    Ok(depth @ 2..) => {
                        let folder = inner.ancestors().nth(depth - 2).unwrap_or(inner);
                        self.checkouts.get_mut(&root).into_iter().for_each(|checkout| checkout.note(folder));
                        queue(&mut self.tasks, &root, folder.to_owned());
                    }
                    _ if dir.starts_with(inner) => {
                        self.stale.folders.insert((root.clone(), dir.to_owned()));
                        self.stale.ledgers = true;
                    }
                    _ => {}
                }
            }
        }
    }

    /// Every folder whose events `mark` wants, and whether those below it are wanted too.
    pub fn watch_list(&self) -> Vec<(PathBuf, bool)> {
        let mut list = Vec::new();
        for root in self.checkouts.keys() {
            for dir in self.settings.state_dirs.iter() {
                list.extend(dir.ancestors().map(|folder| (root.join(folder), folder == dir)));
            }
        }
        let Location { root, common_dir } = &self.project.location;
        list.extend(loop_file::FOLDERS.map(|folder| (root.join(folder), false)));
        if let Some(dir) = common_dir {
            list.push((dir.clone(), false));
            list.extend(["refs", "reftable", "worktrees"].map(|folder| (dir.join(folder), true)));
        }
        // Until the first decision makes the journal's folder, the nearest one above it stands in.
        let nearest = self
            .journal_folder
            .iter()
            .flat_map(|folder| folder.ancestors())
            .find_map(|folder| folder.canonicalize().ok());
        list.extend(nearest.map(|folder| (folder, false)));
        list
    }

    /// Marks what time alone has changed: half-written files, and runs that have gone quiet.
    pub fn expire(&mut self) {
        for slot in self.in_doubt.iter().filter_map(|id| self.slots.get(id)) {
            slot.folders().for_each(|(root, path)| queue(&mut self.tasks, root, path.to_owned()));
        }
        let cutoff = Utc::now() - self.project.config.settings.quiet_after();
        let runs = self.slots.iter().filter_map(|(id, slot)| Some((id, slot.run.as_ref()?)));
        for (id, _) in runs.filter(|(_, run)| run.state == RunState::Running && run.changed_at <= cutoff) {
            self.tasks.entry(id.clone()).or_default().assess = true;
        }
    }

    pub fn has_settled(&self) -> bool {
        self.has_settled
    }

    pub fn is_in_doubt(&self) -> bool {
        !self.in_doubt.is_empty()
    }

    pub fn has_work(&self) -> bool {
        !self.tasks.is_empty() || !self.stale.folders.is_empty() || self.stale.ledgers
    }

    pub fn is_settled(&self) -> bool {
        !self.has_work() && !self.awaiting && !self.stale.refs && self.asked.as_ref() == Some(&self.ask())
    }

    /// Whether the board would differ from when this was last asked.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }

    fn ask(&self) -> Ask {
        Ask {
            settings: self.settings.clone(),
            named: self.named.clone(),
            rolled_back: super::rolled_back_tips(&self.decisions),
        }
    }

    /// The next question for git, if there is one and the last has been answered.
    pub fn next_ask(&mut self) -> Option<Ask> {
        let ask =
            Some(self.ask()).filter(|ask| !self.awaiting && (self.stale.refs || self.asked.as_ref() != Some(ask)))?;
        (self.asked, self.awaiting, self.stale.refs) = (Some(ask.clone()), true, false);
        Some(ask)
    }

    pub fn take_survey(&mut self, survey: Survey) {
        let old = std::mem::replace(&mut self.survey, survey);
        self.awaiting = false;
        let holdings = self.survey.holdings.clone();
        if Arc::ptr_eq(&old.holdings, &holdings) || self.project.location.common_dir.is_none() {
            let is_new = |name: &Arc<str>| self.survey.branches.contains_key(name) && !old.branches.contains_key(name);
            for (id, _) in self.slots.iter().filter(|(_, slot)| slot.named.as_ref().is_some_and(is_new)) {
                self.tasks.entry(id.clone()).or_default().assess = true;
            }
            return;
        }
        let own_root = &self.project.location.root;
        self.checkouts
            .retain(|root, _| **root == **own_root || holdings.worktrees.iter().any(|worktree| worktree.path == *root));
        for worktree in &holdings.worktrees {
            self.checkouts.entry(worktree.path.clone()).or_insert_with(|| {
                self.stale
                    .folders
                    .extend(self.settings.state_dirs.iter().map(|dir| (worktree.path.clone(), dir.to_owned())));
                self.stale.ledgers = true;
                Checkout::default()
            });
        }
        if let Ok(around) = self.around.get_mut() {
            let tips: HashSet<_> = holdings.copies.values().flatten().map(|copy| &copy.tip).collect();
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
            let gone = slot
                .folders()
                .filter(|(root, path)| !self.checkouts.contains_key(*root) || !self.settings.state_dirs.hold(path));
            task.look.extend(gone.map(|(root, path)| (root.clone(), path.to_owned())));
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
            let problem = settings.as_ref().err().map(|error| Problem::new(Path::new(REPO_SETTINGS), error));
            self.changed |= problem != self.settings_problem;
            self.settings_problem = problem;
            if let Some(settings) = settings.ok().filter(|settings| *settings != self.settings) {
                self.settings = settings;
                self.mark_all();
                self.assess_all();
            }
            self.stale.settings = false;
        }
        if std::mem::take(&mut self.stale.journal) {
            self.read_journal();
        }
    }

    fn read_journal(&mut self) {
        let location = &self.project.location;
        self.journal_folder = journal::folder(&self.project.config.state_dir, location);
        let grew = self.journal.refresh(self.journal_folder.as_deref());
        if !grew && self.journal.unsettled().next().is_none() {
            return;
        }
        self.decisions =
            self.journal.decisions(|movement| location.open().is_ok_and(|repo| refs::was_made(&repo, movement))).into();
        let before = std::mem::take(&mut self.decisions_by_run);
        for decision in self.decisions.iter() {
            for run in &decision.runs {
                self.decisions_by_run.entry(run.id.clone()).or_default().push(decision.clone());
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
            let Some(old) = (!is_linked).then(|| checkout.ledgers.refresh(&Disk(root), dirs)).flatten() else {
                continue;
            };
            let (old, new) = (&old.rows, &checkout.ledgers.ledger.rows);
            for id in
                old.keys().chain(new.keys()).filter(|id| self.slots.contains_key(id) && old.get(id) != new.get(id))
            {
                self.tasks.entry(id.clone()).or_default().assess = true;
            }
            self.changed = true;
        }
    }

    /// Lists one state folder or one loop's folder. Returns whether there was one to list.
    fn list_a_folder(&mut self) -> bool {
        let Some((root, path)) = self.stale.folders.pop_last() else { return false };
        let Some(checkout) = self.checkouts.get_mut(&root) else { return true };
        let listed = checkout::folders_in(&root, &path);
        let problem = listed.as_ref().err().map(|error| Problem::new(&path, error));
        self.changed |= checkout.problems.get(&path) != problem.as_ref();
        checkout.problems.remove(&path);
        checkout.problems.extend(problem.map(|problem| (path.clone(), problem)));
        // What was there before is looked at too, to learn that it has gone.
        let listed = BTreeSet::from_iter(listed.unwrap_or_default());
        let before = checkout.listed.insert(path.clone(), listed.clone()).unwrap_or_default();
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
        let Ok(around) = self.around.get_mut() else { return };
        let (root, config) = (&self.project.location.root, &self.project.config);
        let mut loops = Loops::new();
        around.reader.find(&Disk(root), root, &loop_file::FOLDERS, &mut loops);
        around.reader.find(&Disk(&config.config_dir), &config.config_dir, &["loops", "skills"], &mut loops);
        if let Some(home) = &config.home {
            around.reader.find(&Disk(home), home, &[".claude/skills"], &mut loops);
        }
        if loops != self.loops {
            around.loops.clear();
            self.loops = loops;
            self.assess_all();
        }
    }

    fn read_runs(&mut self, most: usize) {
        let tasks = std::iter::from_fn(|| self.tasks.pop_last()).take(most);
        let mut batch: Vec<_> =
            tasks.map(|(id, task)| (self.slots.remove(&id).unwrap_or_default(), id, task)).collect();
        let context = Context {
            project: &self.project,
            dirs: &self.settings.state_dirs,
            survey: &self.survey,
            checkouts: &self.checkouts,
            loops: &self.loops,
            around: &self.around,
            decisions: &self.decisions_by_run,
            purpose: self.purpose,
            now: Utc::now(),
        };
        let open = || LazyRepo::new(Box::new(|| context.project.location.open().ok()));
        batch.par_iter_mut().with_min_len(16).for_each_init(open, |repo, (slot, id, task)| {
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

    pub fn add_to(&self, board: &mut Board) {
        let (location, holdings) = (&self.project.location, &self.survey.holdings);
        let gates = if self.has_settled { self.gates() } else { vec![] };
        let waiting: HashMap<_, _> = gates.iter().flat_map(|gate| &gate.runs).map(|run| (run.id(), run)).collect();
        for run in self.slots.values().filter_map(|slot| slot.run.as_ref()) {
            board.problems.extend(run.account.problems.iter().cloned());
            let may_wait = !run.owners.is_empty() || !run.is_history;
            board.runs.push(match may_wait.then(|| waiting.get(run.id())).flatten() {
                Some(shown) if Arc::ptr_eq(&shown.account, &run.account) => Arc::clone(shown),
                Some(_) if run.state != RunState::Running => waits(run),
                _ => run.clone(),
            });
        }
        let own = self
            .checkouts
            .values()
            .flat_map(|checkout| checkout.problems.values().chain(&checkout.ledgers.ledger.problems));
        board
            .problems
            .extend(own.chain(&self.settings_problem).chain(&holdings.problems).chain(&self.journal.problems).cloned());
        if let Ok(around) = self.around.lock() {
            board.problems.extend(around.ledgers.values().flat_map(|ledgers| &ledgers.ledger.problems).cloned());
        }
        board.gates.extend(gates.into_iter().map(Arc::new));
        board.complete &= self.has_settled;
        board.repos.push(Repo {
            name: location.root.file_name().unwrap_or(location.root.as_os_str()).to_string_lossy().into_owned(),
            root: location.root.clone(),
            in_git: location.common_dir.is_some(),
            base: holdings.base.as_ref().map(|base| base.name.clone()),
            decisions: self.decisions.clone(),
        });
    }

    fn gates(&self) -> Vec<Gate> {
        let mut by_branch: BTreeMap<&Arc<str>, Vec<Arc<Run>>> = BTreeMap::new();
        let slots = || self.slots.values().filter_map(|slot| Some((slot, slot.run.as_ref()?)));
        for (slot, run) in slots() {
            for owner in &run.owners {
                let there = slot.on_branch.iter().find(|(branch, _)| branch == owner).map_or(run, |(_, there)| there);
                by_branch.entry(owner).or_default().push(there.clone());
            }
        }
        let now = Utc::now();
        let merge = |(name, runs): (&Arc<str>, _)| {
            let (merge, branch) = (self.survey.merge(name)?, self.survey.branches.get(name)?);
            let candidate =
                Candidate { merge, committed_at: branch.committed_at, standing: branch.standing.as_ref()?, runs };
            gates::merge(candidate, &self.decisions, now)
        };
        let mut all: Vec<_> = by_branch.into_iter().filter_map(merge).collect();
        let gated: HashSet<_> = all.iter().filter_map(|gate| Some(gate.merge()?.branch.clone())).collect();
        let uncovered = slots().filter(|(_, run)| !run.owners.iter().any(|owner| gated.contains(owner)));
        all.extend(uncovered.filter_map(|(_, run)| gates::halt(run)));
        all.retain(|gate| !gates::is_decided(gate, &self.decisions));
        all.iter_mut().flat_map(|gate| &mut gate.runs).for_each(|run| *run = waits(run));
        all
    }
}

fn waits(run: &Run) -> Arc<Run> {
    Arc::new(Run { state: RunState::Waiting, ..run.clone() })
}

fn queue(tasks: &mut BTreeMap<RunId, Task>, root: &Arc<Path>, folder: PathBuf) {
    let Some(id) = run_id(&folder) else { return };
    let look = &mut tasks.entry(id).or_default().look;
    if !look.iter().any(|(own, path)| own == root && *path == folder) {
        look.push((root.clone(), folder));
    }
}
