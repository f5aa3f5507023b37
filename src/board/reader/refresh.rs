//! Reads again whatever has been marked as stale.

use std::mem;
use std::path::Path;
use std::time::Instant;

use rayon::prelude::{IndexedParallelIterator, IntoParallelRefMutIterator, ParallelIterator};

use super::{CheckoutFolder, RepoReader, RunTask};
use crate::board::checkout::has_linked_state_folder;
use crate::board::context::{LazyRepo, ReadContext};
use crate::board::copies::RunCopies;
use crate::board::schedules;
use crate::clock;
use crate::config::REPO_SETTINGS;
use crate::git::{Location, refs};
use crate::model::{Problem, RefMove, RunId};
use crate::record::journal::Journal;
use crate::record::{FileChange, live_gates};
use crate::sources::files::Disk;

/// While there is a deadline, this many runs are read between two looks at the clock.
const RUNS_PER_BATCH: usize = 128;

/// A thread gets at least this many runs, since fewer are read faster than they are handed over.
const MIN_RUNS_PER_THREAD: usize = 16;

/// A run that has been taken out of the reader, so that any thread can work on it.
struct RunInBatch {
    id: RunId,
    copies: RunCopies,
    task: RunTask,
}

impl RunInBatch {
    fn refresh(&mut self, context: &ReadContext, repo: &LazyRepo) {
        let Self { id, copies, task } = self;
        for CheckoutFolder { root, path } in &task.folders_to_read {
            task.needs_assessing |= copies.read_folder(id, root, path, context);
        }
        if task.needs_assessing {
            copies.assess(id, context, repo);
        }
    }
}

impl RepoReader {
    /// Reads what is marked. The first load stops early at the `deadline`, so that the console can
    /// show what there is so far.
    pub fn refresh(&mut self, deadline: Option<Instant>) {
        self.refresh_settings_and_records();
        if mem::take(&mut self.stale.loops) {
            self.read_loops();
        }

        let deadline = if self.has_loaded { None } else { deadline };
        let batch_size = match deadline {
            Some(_) => RUNS_PER_BATCH,
            None => usize::MAX,
        };
        while self.has_work() {
            while self.tasks.len() < batch_size
                && let Some(folder) = self.stale.folders.pop_last()
            {
                self.list_folder(&folder);
            }

            // A long ledger would hold up the first frame, so it waits for the second batch.
            let is_first_batch =
                deadline.is_some() && self.runs.is_empty() && !self.tasks.is_empty();
            if !is_first_batch && mem::take(&mut self.stale.ledgers) {
                self.read_ledgers();
            }

            self.read_runs(batch_size);
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                break;
            }
        }

        if !self.has_loaded && self.is_up_to_date() {
            self.has_loaded = true;
            self.has_changed = true;
        }
    }

    /// Reads the settings, the schedules and the journal, if they are marked.
    pub(super) fn refresh_settings_and_records(&mut self) {
        // The settings come from the base's commit, so a ref that has moved may have changed them.
        if self.stale.settings || self.stale.refs {
            self.read_settings();
            // This comes last, because new settings mark everything, themselves included.
            self.stale.settings = false;
        }
        if mem::take(&mut self.stale.schedules) {
            self.read_schedules();
        }
        if mem::take(&mut self.stale.journal) {
            self.read_store();
        }
    }

    /// Reads the settings. While they cannot be read, the last good ones stay in force.
    fn read_settings(&mut self) {
        let project = self.project.relocated();
        self.stale.refs |= project.location != self.project.location;
        self.project = project;

        let settings = self.project.settings();
        let problem = location_problem(&self.project.location).or_else(|| {
            let error = settings.as_ref().err()?;
            Some(Problem::new(Path::new(REPO_SETTINGS), error))
        });
        self.has_changed |= problem != self.settings_problem;
        self.settings_problem = problem;

        if let Ok(settings) = settings
            && settings != self.settings
        {
            self.settings = settings;
            self.mark_all();
            self.mark_all_runs();
        }
    }

    fn read_schedules(&mut self) {
        let project = &self.project;
        let is_this_repo = |root: &Path| root == project.location.root;
        let (schedules, problems) =
            schedules::read(&project.config.state_dir, project.index, is_this_repo);

        self.has_changed |= schedules != self.schedules || problems != self.schedule_problems;
        self.schedules = schedules;
        self.schedule_problems = problems;
    }

    /// Reads what loopdeck itself has recorded: the journal, the queue, the driven runs and the
    /// live gates.
    fn read_store(&mut self) {
        let has_journal_changed = self.read_journal();
        if mem::take(&mut self.stale.queue) {
            self.read_queue();
        }
        // Reading the journal may have migrated runs to files of their own, so those come after it.
        self.read_driven_runs();

        let live_gates = match &self.store {
            Some(store) => live_gates::open_gates(store, &self.journal),
            None => Vec::new(),
        };
        self.has_changed |= live_gates != self.live_gates;
        self.live_gates = live_gates;

        // Whether a decision without a result took effect depends on git, which may have changed.
        if has_journal_changed || self.journal.unsettled().next().is_some() {
            self.read_decisions();
        }
    }

    /// Returns whether the journal has changed.
    fn read_journal(&mut self) -> bool {
        let store = self.project.store();
        let mut has_changed = store != self.store;
        if has_changed {
            self.store = store;
            self.journal = Journal::default();
            self.stale.events.all = true;
            self.stale.queue = true;
        }
        if let Some(store) = &self.store {
            has_changed |= self.journal.refresh(store) != FileChange::Unchanged;
        }
        has_changed
    }

    fn read_driven_runs(&mut self) {
        let stale_events = mem::take(&mut self.stale.events);
        let changes = self.driven_runs.refresh(self.store.as_ref(), stale_events);
        self.stale.refs |= changes.has_any_closed;
        self.has_changed |= changes.has_file_changed;
        for id in &changes.runs {
            self.tasks.assess(id);
        }
    }

    fn read_decisions(&mut self) {
        let location = &self.project.location;
        let was_made = |ref_move: &RefMove| {
            let repo = location.open();
            repo.is_ok_and(|repo| refs::was_made(&repo, ref_move))
        };
        self.decisions = self.journal.decisions(was_made).into();

        let old_decisions = mem::take(&mut self.decisions_by_run);
        for decision in self.decisions.iter() {
            for run in &decision.runs {
                let on_run = self.decisions_by_run.entry(run.id.clone()).or_default();
                on_run.push(decision.clone());
            }
        }
        for id in old_decisions.keys().chain(self.decisions_by_run.keys()) {
            self.tasks.assess(id);
        }
        self.revision += 1;
        self.has_changed = true;
    }

    fn read_loops(&mut self) {
        let Ok(cache) = self.place_cache.get_mut() else {
            return;
        };
        let root = &self.project.location.root;
        let loops = cache.loop_reader.find_installed(root, &self.project.config);
        if loops != self.loops {
            cache.forget_loops();
            self.loops = loops;
            self.mark_all_runs();
        }
    }

    /// Reads each checkout's ledgers, and marks the runs whose rows have changed.
    fn read_ledgers(&mut self) {
        let dirs = &self.settings.state_dirs;
        for (root, checkout) in &mut self.checkouts {
            if has_linked_state_folder(root, dirs) {
                continue;
            }
            let Some(old_ledger) = checkout.ledgers.refresh(&Disk(root), dirs) else {
                continue;
            };

            let old_rows = &old_ledger.rows;
            let new_rows = &checkout.ledgers.ledger.rows;
            for id in old_rows.keys().chain(new_rows.keys()) {
                if self.runs.contains_key(id) && old_rows.get(id) != new_rows.get(id) {
                    self.tasks.assess(id);
                }
            }
            self.revision += 1;
            self.has_changed = true;
        }
    }

    /// Lists a state folder and marks the loops' folders in it, or lists a loop's folder and marks
    /// the runs in it.
    fn list_folder(&mut self, CheckoutFolder { root, path }: &CheckoutFolder) {
        let Some(checkout) = self.checkouts.get_mut(root) else {
            return;
        };
        let rescan = checkout.rescan_folder(root, path);
        self.has_changed |= rescan.has_problem_changed;

        let is_state_folder = self.settings.state_dirs.iter().any(|dir| dir == path);
        for subfolder in rescan.subfolders {
            let subfolder = CheckoutFolder::new(root, subfolder);
            if is_state_folder {
                self.stale.folders.insert(subfolder);
            } else {
                self.tasks.read_folder(subfolder);
            }
        }
    }

    /// Carries out the tasks of up to `batch_size` runs, in parallel.
    fn read_runs(&mut self, batch_size: usize) {
        let mut batch = Vec::new();
        while batch.len() < batch_size
            && let Some((id, task)) = self.tasks.pop()
        {
            if self.driven_runs.is_left_out(&id) {
                continue;
            }
            let copies = self.runs.remove(&id).unwrap_or_default();
            batch.push(RunInBatch { id, copies, task });
        }

        let context = self.read_context();
        batch
            .par_iter_mut()
            .with_min_len(MIN_RUNS_PER_THREAD)
            .for_each_init(
                || LazyRepo::new(&context.project.location),
                |repo, run| run.refresh(&context, repo),
            );

        for RunInBatch { id, copies, task } in batch {
            self.has_changed |= task.needs_assessing;
            if let Some(branch) = &copies.named_branch {
                self.named_branches.insert(branch.clone());
            }
            if copies.has_half_written_files() {
                self.half_written_runs.insert(id.clone());
            } else {
                self.half_written_runs.remove(&id);
            }
            if !copies.is_empty() {
                self.runs.insert(id, copies);
            }
        }
    }

    fn read_context(&self) -> ReadContext<'_> {
        ReadContext {
            project: &self.project,
            dirs: &self.settings.state_dirs,
            survey: &self.survey,
            checkouts: &self.checkouts,
            loops: &self.loops,
            place_cache: &self.place_cache,
            decisions: &self.decisions_by_run,
            driven_runs: &self.driven_runs,
            mode: self.mode,
            now: clock::now(),
        }
    }
}

/// Returns why a project's folder cannot be opened, as when one from the user's list is missing.
fn location_problem(location: &Location) -> Option<Problem> {
    if location.common_dir.is_some() {
        return None;
    }
    let error = Location::find(&location.root, |_| false).err()?;
    Some(Problem::new(Path::new("repositories"), error.cause))
}
