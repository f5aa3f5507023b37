//! Keeps the console's board current.
//!
//! File events say where to look again. A slow rescan of everything covers whatever they miss, as
//! when the system's limit on watches is reached, or a mount sends no events.

mod folders;
mod timers;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use notify::Event;

use super::driven::DrivenRuns;
use super::reader::RepoReader;
use super::spend::SpendSummary;
use super::survey::{Survey, SurveyRequest, Surveyor};
use super::{Project, assemble};
use crate::git::Location;
use crate::model::{Board, Problem, RunState};
use crate::sources::loopstate::RefreshMode;
use folders::FolderWatches;
use timers::{ReadSchedule, SpendSchedule};

/// At most this many inputs are taken in between two boards, so that a flood of events cannot
/// keep the screen from changing.
const MAX_INPUTS_PER_TURN: usize = 10_000;

/// Something that wakes the watching thread.
enum WatchInput {
    FileEvent(notify::Result<Event>),
    Surveyed {
        reader_index: usize,
        survey: Survey,
    },
    SpendCounted {
        summary: SpendSummary,
        took: Duration,
    },
    Rescan,
    Stop,
}

/// A handle on the thread that watches the projects. Watching stops when it is dropped.
pub struct Watch(Sender<WatchInput>);

impl Watch {
    /// Starts watching. `show` is called with each new board, on another thread.
    pub fn start(projects: Vec<Project>, mut show: impl FnMut(Board) + Send + 'static) -> Self {
        let (inputs, inbox) = mpsc::channel();
        let handle = Self(inputs.clone());
        thread::spawn(move || {
            if let Some(watch_loop) = WatchLoop::new(projects, inputs) {
                watch_loop.run(&inbox, &mut show);
            }
        });
        handle
    }

    /// Asks for everything to be looked at again.
    pub fn rescan(&self) {
        self.0.send(WatchInput::Rescan).ok();
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.send(WatchInput::Stop).ok();
    }
}

/// One reader's request to the surveying thread.
struct SurveyJob {
    reader_index: usize,
    location: Location,
    request: SurveyRequest,
}

/// Starts the thread that reads git. With that on its own thread, a long search for a squash never
/// delays a file's way to the screen.
fn start_surveying(answers: Sender<WatchInput>) -> Sender<SurveyJob> {
    let (jobs, inbox) = mpsc::channel::<SurveyJob>();
    thread::spawn(move || {
        let mut surveyors: HashMap<usize, Surveyor> = HashMap::new();
        for job in inbox {
            let surveyor = surveyors.entry(job.reader_index).or_default();
            let answer = WatchInput::Surveyed {
                reader_index: job.reader_index,
                survey: surveyor.survey(&job.location, &job.request),
            };
            answers.send(answer).ok();
        }
    });
    jobs
}

/// The state of the watching thread.
struct WatchLoop {
    projects: Vec<Project>,
    /// There is one reader for each project.
    readers: Vec<RepoReader>,
    /// The other threads send their results here.
    inputs: Sender<WatchInput>,
    survey_jobs: Sender<SurveyJob>,
    /// The watches are set only after the first complete board, since that is slow on a large tree.
    watches: Option<FolderWatches>,
    schedule: ReadSchedule,
    spend_schedule: SpendSchedule,
    spend: SpendSummary,
    /// The readers or the watches have changed since the last board.
    has_unshown_change: bool,
    /// `spend` has changed since the last board.
    has_unshown_spend: bool,
}

impl WatchLoop {
    /// Returns `None` if there is no project to watch.
    fn new(projects: Vec<Project>, inputs: Sender<WatchInput>) -> Option<Self> {
        let rescan_seconds = projects.first()?.config.settings.rescan_seconds.get();
        let survey_jobs = start_surveying(inputs.clone());
        let schedule = ReadSchedule::new(Duration::from_secs(rescan_seconds.into()));
        let readers = projects
            .iter()
            .map(|project| {
                RepoReader::new(
                    project.clone(),
                    RefreshMode::Watching,
                    DrivenRuns::default(),
                )
            })
            .collect();
        Some(Self {
            projects,
            readers,
            inputs,
            survey_jobs,
            watches: None,
            schedule,
            spend_schedule: SpendSchedule::new(),
            spend: SpendSummary::default(),
            has_unshown_change: false,
            has_unshown_spend: false,
        })
    }

    /// Reads, shows and waits, in turn, until it is told to stop.
    fn run(mut self, inbox: &Receiver<WatchInput>, show: &mut dyn FnMut(Board)) {
        loop {
            let turn_began = Instant::now();
            // This comes before the reading, so that no change falls between that and its watch.
            self.sync_watches();
            self.read();

            // A small repository loads so soon that a partial board would only delay the whole one.
            let holds_board_back = self.schedule.is_before_first_board() && !self.has_loaded();
            if !holds_board_back && let Some(board) = self.next_board() {
                show(board);
            }
            self.schedule.end_turn(turn_began);

            if self.wait_for_inputs(inbox).is_break() {
                return;
            }
            if !holds_board_back {
                self.schedule.extend_deadline();
            }
        }
    }

    fn has_loaded(&self) -> bool {
        self.readers.iter().all(RepoReader::has_loaded)
    }

    fn sync_watches(&mut self) {
        let Some(watches) = &mut self.watches else {
            return;
        };
        let had_failed = watches.failure().is_some();
        watches.sync(&mut self.readers);
        if watches.failure().is_some() {
            self.has_unshown_change |= !had_failed;
            self.schedule.make_up_for_missing_events();
        }
    }

    fn read(&mut self) {
        // Git is read while the files are, and again if the files raise new questions.
        self.request_surveys();
        for reader in &mut self.readers {
            reader.refresh(Some(self.schedule.deadline()));
            self.has_unshown_change |= reader.take_has_changed();
        }
        self.request_surveys();

        if self.has_unshown_change {
            self.spend_schedule.note_activity();
        }
    }

    fn request_surveys(&mut self) {
        for (reader_index, reader) in self.readers.iter_mut().enumerate() {
            if let Some(request) = reader.next_survey_request() {
                let job = SurveyJob {
                    reader_index,
                    location: reader.project.location.clone(),
                    request,
                };
                self.survey_jobs.send(job).ok();
            }
        }
    }

    /// Makes a board if anything has changed, or if spend is due to be counted, which needs the runs.
    fn next_board(&mut self) -> Option<Board> {
        let is_spend_due = self
            .next_spend_count()
            .is_some_and(|due| due <= Instant::now());
        if !self.has_unshown_change && !self.has_unshown_spend && !is_spend_due {
            return None;
        }
        self.has_unshown_change = false;
        self.has_unshown_spend = false;

        let mut board = assemble(&self.readers);
        if is_spend_due {
            self.start_counting_spend(&board);
        }
        self.spend.add_to(&mut board, &self.projects);
        // Running runs sort first. While there is one, its agent is probably spending.
        let first_run = board.runs.first();
        if first_run.is_some_and(|run| run.state == RunState::Running) {
            self.spend_schedule.note_activity();
        }

        if let Some(problem) = self.watch_problem() {
            board.problems.push(problem);
        }
        if board.complete && self.watches.is_none() {
            let inputs = self.inputs.clone();
            self.watches = Some(FolderWatches::new(move |event| {
                inputs.send(WatchInput::FileEvent(event)).ok();
            }));
        }
        Some(board)
    }

    fn watch_problem(&self) -> Option<Problem> {
        let failure = self.watches.as_ref()?.failure()?;
        let seconds = self.schedule.rescan_interval().as_secs();
        let cause = &failure.cause;
        let text = format!("not watched, so changes show within {seconds} s: {cause}");
        Some(Problem::new(&failure.path, text))
    }

    /// Returns when spend is next counted. That waits for the first load, and for any count that
    /// is under way.
    fn next_spend_count(&self) -> Option<Instant> {
        if !self.has_loaded() {
            return None;
        }
        self.spend_schedule
            .next_count(self.schedule.rescan_interval())
    }

    /// There may be gigabytes of transcripts, so they are read on a thread of their own.
    fn start_counting_spend(&mut self, board: &Board) {
        self.spend_schedule.begin_count();
        let projects = self.projects.clone();
        let runs = board.runs.clone();
        let answers = self.inputs.clone();
        thread::spawn(move || {
            let began = Instant::now();
            let summary = SpendSummary::read(&projects, &runs);
            let took = began.elapsed();
            answers
                .send(WatchInput::SpendCounted { summary, took })
                .ok();
        });
    }

    /// Sleeps until an input comes or a timer is due, and marks what is to be read next.
    fn wait_for_inputs(&mut self, inbox: &Receiver<WatchInput>) -> ControlFlow<()> {
        let next_expiry = if self.readers.iter().any(RepoReader::needs_polling) {
            self.schedule.next_rescan().min(self.schedule.next_poll())
        } else {
            self.schedule.next_rescan()
        };
        let wake_time = self.wake_time(next_expiry);
        let first_input = inbox.recv_timeout(wake_time.saturating_duration_since(Instant::now()));

        let mut needs_rescan = self.schedule.begin_rescan_if_due();
        if Instant::now() >= next_expiry {
            self.schedule.note_poll();
            for reader in &mut self.readers {
                reader.mark_expired();
            }
        }

        let further_inputs = inbox.try_iter().take(MAX_INPUTS_PER_TURN);
        for input in first_input.into_iter().chain(further_inputs) {
            match input {
                WatchInput::Stop => return ControlFlow::Break(()),
                WatchInput::Rescan => needs_rescan = true,
                WatchInput::FileEvent(event) => needs_rescan |= !self.mark_event(event),
                WatchInput::Surveyed {
                    reader_index,
                    survey,
                } => self.readers[reader_index].accept_survey(survey),
                WatchInput::SpendCounted { summary, took } => {
                    self.spend_schedule.end_count(took);
                    self.has_unshown_spend = summary != self.spend;
                    self.spend = summary;
                }
            }
        }

        if needs_rescan {
            for reader in &mut self.readers {
                reader.mark_all();
            }
        }
        ControlFlow::Continue(())
    }

    /// Returns when the next turn begins if no input comes before.
    fn wake_time(&self, next_expiry: Instant) -> Instant {
        let watches = self.watches.as_ref();
        let lacks_watches = watches.is_some_and(|watches| watches.is_behind(&self.readers));
        if lacks_watches || self.readers.iter().any(RepoReader::has_work) {
            return Instant::now();
        }
        // A change stays unshown only while the first board is held back.
        if self.has_unshown_change {
            return self.schedule.first_board_time();
        }
        match self.next_spend_count() {
            Some(next_count) => next_count.min(next_expiry),
            None => next_expiry,
        }
    }

    /// Marks what a file event is about. Returns false if events may have been lost.
    fn mark_event(&mut self, event: notify::Result<Event>) -> bool {
        let Some(watches) = &mut self.watches else {
            return false;
        };
        match event {
            Ok(event) if event.need_rescan() => {
                // The system's queue has overflowed, so the folders made meanwhile have no watch.
                watches.unwatch_all();
                false
            }
            Ok(event) => {
                watches.handle_event(&event, &mut self.readers);
                true
            }
            Err(error) => {
                let path = error.paths.first().cloned().unwrap_or_default();
                watches.record_failure(path, &error);
                false
            }
        }
    }
}
