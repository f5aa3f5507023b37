//! Keeps one repository's runs up to date.
//!
//! The work has three steps, each in a file of its own. `marks` notes what may have changed,
//! `refresh` reads those things again, and `publish` puts the result on a board. This file has the
//! reader's state, and its dealings with the surveyor, which may run on another thread.

mod marks;
mod publish;
mod queue;
mod refresh;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::Project;
use super::checkout::CheckoutState;
use super::context::PlaceCache;
use super::copies::RunCopies;
use super::driven::{DrivenRuns, StaleEvents};
use super::survey::{DrivenHere, Survey, SurveyRequest};
use crate::config::{RepoSettings, StateDirs};
use crate::model::{Decision, LiveGate, Problem, Queue, RunId, ScheduleStatus};
use crate::record::RepoStore;
use crate::record::journal::Journal;
use crate::sources::loop_file::LoopsById;
use crate::sources::loopstate::{RefreshMode, run_id};

/// A folder in one of the repository's checkouts.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CheckoutFolder {
    root: Arc<Path>,
    /// The folder's path in the checkout.
    path: PathBuf,
}

impl CheckoutFolder {
    fn new(root: &Arc<Path>, path: impl Into<PathBuf>) -> Self {
        Self {
            root: root.clone(),
            path: path.into(),
        }
    }
}

/// What is to be done about one run.
#[derive(Default)]
struct RunTask {
    folders_to_read: Vec<CheckoutFolder>,
    /// The run must be assessed again even if none of its files has changed.
    needs_assessing: bool,
}

/// The runs that need another look.
#[derive(Default)]
struct RunTasks(BTreeMap<RunId, RunTask>);

impl RunTasks {
    fn of(&mut self, id: RunId) -> &mut RunTask {
        self.0.entry(id).or_default()
    }

    fn assess(&mut self, id: &RunId) {
        self.of(id.clone()).needs_assessing = true;
    }

    /// Asks for a folder to be read again, if it is one in which a run may lie.
    fn read_folder(&mut self, folder: CheckoutFolder) {
        let Some(id) = run_id(&folder.path) else {
            return;
        };
        let folders = &mut self.of(id).folders_to_read;
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn pop(&mut self) -> Option<(RunId, RunTask)> {
        self.0.pop_last()
    }
}

/// The things that need another look, apart from single runs.
#[derive(Default)]
struct StaleParts {
    settings: bool,
    refs: bool,
    journal: bool,
    events: StaleEvents,
    loops: bool,
    ledgers: bool,
    schedules: bool,
    queue: bool,
    /// The state folders and the loops' folders to list again.
    folders: BTreeSet<CheckoutFolder>,
}

impl StaleParts {
    fn add_state_folders(&mut self, root: &Arc<Path>, dirs: &StateDirs) {
        let folders = dirs.iter().map(|dir| CheckoutFolder::new(root, dir));
        self.folders.extend(folders);
    }
}

pub struct RepoReader {
    pub project: Project,
    mode: RefreshMode,
    settings: RepoSettings,
    settings_problem: Option<Problem>,

    survey: Survey,
    last_survey_request: Option<SurveyRequest>,
    is_awaiting_survey: bool,
    /// Every branch that some run has named.
    named_branches: BTreeSet<Arc<str>>,

    checkouts: HashMap<Arc<Path>, CheckoutState>,
    /// The loops in the operator's own checkout and settings.
    loops: LoopsById,
    place_cache: Mutex<PlaceCache>,

    store: Option<RepoStore>,
    journal: Journal,
    decisions: Arc<[Arc<Decision>]>,
    decisions_by_run: HashMap<RunId, Vec<Arc<Decision>>>,
    driven_runs: DrivenRuns,
    /// The gates at which some process is still waiting.
    live_gates: Vec<Arc<LiveGate>>,
    schedules: Vec<ScheduleStatus>,
    schedule_problems: Vec<Problem>,
    queue: Queue,
    queue_problem: Option<Problem>,

    runs: BTreeMap<RunId, RunCopies>,
    /// The runs that have a file which looks half written.
    half_written_runs: HashSet<RunId>,

    tasks: RunTasks,
    stale: StaleParts,
    /// Everything has been read once. No gate shows before that, since it might be a false one.
    has_loaded: bool,
    /// A board made now would differ from the last one.
    has_changed: bool,
    /// This number grows whenever the refs, the ledgers or the decisions change.
    revision: u64,
}

impl RepoReader {
    pub fn new(project: Project, mode: RefreshMode, driven_runs: DrivenRuns) -> Self {
        let root: Arc<Path> = project.location.root.as_path().into();
        let mut reader = Self {
            project,
            mode,
            settings: RepoSettings::default(),
            settings_problem: None,
            survey: Survey::default(),
            last_survey_request: None,
            is_awaiting_survey: false,
            named_branches: BTreeSet::new(),
            checkouts: HashMap::from([(root, CheckoutState::default())]),
            loops: LoopsById::new(),
            place_cache: Mutex::default(),
            store: None,
            journal: Journal::default(),
            decisions: Arc::new([]),
            decisions_by_run: HashMap::new(),
            driven_runs,
            live_gates: Vec::new(),
            schedules: Vec::new(),
            schedule_problems: Vec::new(),
            queue: Queue::default(),
            queue_problem: None,
            runs: BTreeMap::new(),
            half_written_runs: HashSet::new(),
            tasks: RunTasks::default(),
            stale: StaleParts::default(),
            has_loaded: false,
            has_changed: true,
            revision: 0,
        };
        reader.mark_all();
        // The first survey request needs the settings and the decisions.
        reader.refresh_settings_and_records();
        reader
    }

    /// Returns whether everything has been read at least once.
    pub fn has_loaded(&self) -> bool {
        self.has_loaded
    }

    /// Returns whether a run that this reader leaves out was driven on the branch, or was changed
    /// there.
    pub fn leaves_out_work_on(&self, branch: &str) -> bool {
        if self
            .driven_runs
            .left_out_keys()
            .contains(RunId::branch_key(branch))
        {
            return true;
        }
        let standing = self.survey.standing(branch);
        if standing.is_some_and(|standing| {
            standing
                .named_runs
                .iter()
                .any(|run| self.driven_runs.is_left_out(run))
        }) {
            return true;
        }
        self.survey.refs.copies.iter().any(|(id, copies)| {
            let mut copies = copies.iter();
            copies.any(|copy| copy.is_changed_on_branch() && *copy.branch == *branch)
                && self.driven_runs.is_left_out(id)
        })
    }

    pub fn has_half_written_files(&self) -> bool {
        !self.half_written_runs.is_empty()
    }

    /// Returns whether something may change without a file event.
    pub fn needs_polling(&self) -> bool {
        self.has_half_written_files() || self.has_live_processes()
    }

    /// Returns whether a driver is at work, or a process waits at a gate.
    fn has_live_processes(&self) -> bool {
        self.driven_runs.any_live() || !self.live_gates.is_empty()
    }

    /// Returns whether any run, folder or ledger is marked to be read.
    pub fn has_work(&self) -> bool {
        !self.tasks.is_empty() || !self.stale.folders.is_empty() || self.stale.ledgers
    }

    /// Returns whether nothing is left to read, or to ask of git.
    pub fn is_up_to_date(&self) -> bool {
        !self.has_work() && !self.is_awaiting_survey && !self.needs_survey(&self.survey_request())
    }

    /// Returns whether the board would differ from when this was last called.
    pub fn take_has_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    fn survey_request(&self) -> SurveyRequest {
        SurveyRequest {
            settings: self.settings.clone(),
            named_branches: self.named_branches.clone(),
            rolled_back: super::rolled_back_tips(&self.decisions),
            driven: DrivenHere {
                store: self.store.clone(),
                left_out_keys: self.driven_runs.left_out_keys().clone(),
                damaged: self
                    .driven_runs
                    .problems()
                    .map(|problem| problem.path.clone())
                    .collect(),
                since: self
                    .journal
                    .started_runs()
                    .first()
                    .and_then(RunId::earliest_start),
            },
        }
    }

    fn needs_survey(&self, request: &SurveyRequest) -> bool {
        self.stale.refs || self.last_survey_request.as_ref() != Some(request)
    }

    /// Returns a request if a new survey is needed and the last request has been answered. The
    /// caller must pass the answer to [`Self::accept_survey`].
    pub fn next_survey_request(&mut self) -> Option<SurveyRequest> {
        if self.is_awaiting_survey {
            return None;
        }
        let request = self.survey_request();
        if !self.needs_survey(&request) {
            return None;
        }

        self.last_survey_request = Some(request.clone());
        self.is_awaiting_survey = true;
        self.stale.refs = false;
        Some(request)
    }

    /// Takes a new survey in, and marks what depends on it.
    pub fn accept_survey(&mut self, survey: Survey) {
        let old_survey = std::mem::replace(&mut self.survey, survey);
        self.is_awaiting_survey = false;

        let is_in_git = self.project.location.common_dir.is_some();
        if is_in_git && !Arc::ptr_eq(&old_survey.refs, &self.survey.refs) {
            self.follow_refs();
            return;
        }

        // No ref has moved, so all that is new are the branches that runs have named since.
        for (id, copies) in &self.runs {
            let is_new = |branch| {
                self.survey.branches.contains_key(branch)
                    && !old_survey.branches.contains_key(branch)
            };
            if copies
                .named_branch
                .iter()
                .chain(self.survey.branches_naming(id))
                .any(is_new)
            {
                self.tasks.assess(id);
            }
        }
    }

    /// Marks all that may have changed with the refs or the worktrees.
    fn follow_refs(&mut self) {
        self.revision += 1;
        self.follow_worktrees();

        let copies = &self.survey.refs.copies;
        if let Ok(cache) = self.place_cache.get_mut() {
            let tips = copies.values().flatten().map(|copy| &copy.tip).collect();
            cache.keep_only_ledgers_of(&tips);
            cache.forget_loops();
        }
        // Whether a decision without a result took effect depends on the refs.
        self.stale.journal = true;
        for id in copies.keys() {
            self.tasks.assess(id);
        }
        self.mark_all_runs();
    }

    /// Forgets the checkouts that are gone, and marks the new ones to be read.
    fn follow_worktrees(&mut self) {
        let refs = &self.survey.refs;
        let project_root = &self.project.location.root;
        self.checkouts
            .retain(|root, _| **root == **project_root || refs.worktree_at(root).is_some());

        for worktree in &refs.worktrees {
            let root = &worktree.path;
            if !self.checkouts.contains_key(root) {
                self.checkouts
                    .insert(root.clone(), CheckoutState::default());
                self.stale
                    .add_state_folders(root, &self.settings.state_dirs);
                self.stale.ledgers = true;
            }
        }
    }
}
