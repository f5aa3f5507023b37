//! Keeps the board current. File events say where to look again, and one slow rescan covers
//! whatever they miss: an exhausted watch limit, or a mount that sends none.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use notify::Event;

use super::books::SpendSummary;
use super::reader::RepoReader;
use super::survey::{Ask, Survey, Surveyor};
use super::watches::Watches;
use super::{Project, assemble};
use crate::git::Location;
use crate::model::{Board, Problem, Run, RunState};
use crate::sources::loopstate::Purpose;

const POLL: Duration = Duration::from_millis(250);
/// The first reading shows what it has after the first of these, and then after each of the second.
const FIRST_SLICE: Duration = Duration::from_millis(12);
const SLICE: Duration = Duration::from_millis(80);
/// Where watching is known to have failed, the rescan comes at least this often.
const UNWATCHED_RESCAN: Duration = Duration::from_secs(5);
/// Rescans are spaced out until they take no more than this part of the time.
const RESCAN_SHARE: u32 = 200;
/// Spend is counted this often while anything goes on, unless that would take over this part of the time.
const RECKON: Duration = Duration::from_secs(1);
const RECKON_SHARE: u32 = 50;

enum Input {
    Event(notify::Result<Event>),
    Surveyed(usize, Survey),
    /// With how long that took.
    Reckoned(SpendSummary, Duration),
    Rescan,
    Stop,
}

/// Watching stops when this is dropped.
pub struct Watch(Sender<Input>);

impl Watch {
    /// Calls `show` with each new board, from another thread.
    pub fn start(projects: Vec<Project>, mut show: impl FnMut(Board) + Send + 'static) -> Self {
        let (inputs, inbox) = mpsc::channel();
        let sender = inputs.clone();
        std::thread::spawn(move || keep_current(projects, &sender, &inbox, &mut show));
        Self(inputs)
    }

    pub fn rescan(&self) {
        let _ = self.0.send(Input::Rescan);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.0.send(Input::Stop);
    }
}

/// Git is asked on a thread of its own, so a long search never delays a file's way to the screen.
fn start_surveyor(answers: Sender<Input>) -> Sender<(usize, Location, Ask)> {
    let (asks, inbox) = mpsc::channel::<(usize, Location, Ask)>();
    std::thread::spawn(move || {
        let mut surveyors: HashMap<usize, Surveyor> = HashMap::new();
        for (at, location, ask) in inbox {
            let _ = answers.send(Input::Surveyed(
                at,
                surveyors.entry(at).or_default().survey(&location, &ask),
            ));
        }
    });
    asks
}

/// When spend is counted. There may be gigabytes of transcripts, so they too are read on a thread of their own.
struct Reckoner {
    latest: SpendSummary,
    is_unshown: bool,
    /// When the last count ended and what it took, unless one is under way.
    ended: Option<(Instant, Duration)>,
    /// Something has gone on since.
    is_dirty: bool,
}

impl Reckoner {
    fn new() -> Self {
        let ended = Some((Instant::now() - RECKON, Duration::ZERO));
        Self {
            latest: SpendSummary::default(),
            is_unshown: false,
            ended,
            is_dirty: true,
        }
    }

    fn due(&self, readers: &[RepoReader], interval: Duration) -> Option<Instant> {
        let (at, took) = self
            .ended
            .filter(|_| readers.iter().all(RepoReader::has_settled))?;
        let (soon, late) = (
            RECKON.max(took * RECKON_SHARE).min(interval),
            interval.max(took * RESCAN_SHARE),
        );
        Some(at + if self.is_dirty { soon } else { late })
    }

    fn start(&mut self, projects: Vec<Project>, runs: Vec<Arc<Run>>, answers: Sender<Input>) {
        (self.ended, self.is_dirty) = (None, false);
        std::thread::spawn(move || {
            let started = Instant::now();
            drop(answers.send(Input::Reckoned(
                SpendSummary::of(&projects, &runs),
                started.elapsed(),
            )));
        });
    }

    fn take(&mut self, new: SpendSummary, took: Duration) {
        (self.is_unshown, self.ended) = (new != self.latest, Some((Instant::now(), took)));
        self.latest = new;
    }
}

fn keep_current(
    projects: Vec<Project>,
    inputs: &Sender<Input>,
    inbox: &Receiver<Input>,
    show: &mut dyn FnMut(Board),
) {
    let Some(seconds) = projects
        .first()
        .map(|project| project.config.settings.rescan_seconds.get())
    else {
        return;
    };
    let interval = Duration::from_secs(seconds.into());
    let asks = start_surveyor(inputs.clone());
    let ask_git = |readers: &mut [RepoReader]| {
        for (at, reader) in readers.iter_mut().enumerate() {
            if let Some(ask) = reader.next_ask() {
                let _ = asks.send((at, reader.project.location.clone(), ask));
            }
        }
    };
    let started = Instant::now();
    let mut readers: Vec<_> = projects
        .iter()
        .cloned()
        .map(|project| RepoReader::new(project, Purpose::Watching))
        .collect();
    let (mut watches, mut is_unshown) = (None::<Watches>, false);
    let (mut pause, mut is_rescan) = (started + FIRST_SLICE, false);
    let (mut rescanned, mut rescan_took, mut polled) = (started, Duration::ZERO, started);
    let mut reckoner = Reckoner::new();
    loop {
        let began = Instant::now();
        // Before reading, so that nothing falls between a reading and its watch.
        is_unshown |= watches
            .as_mut()
            .is_some_and(|watches| watches.sync(&mut readers));
        let trouble = watches.as_ref().and_then(|watches| watches.trouble.clone());
        let interval = if trouble.is_some() {
            interval.min(UNWATCHED_RESCAN)
        } else {
            interval
        };
        ask_git(&mut readers);
        for reader in &mut readers {
            reader.advance(Some(pause));
            is_unshown |= reader.take_changed();
        }
        ask_git(&mut readers);
        // A small repository is read so soon that a partial picture would only delay the whole.
        let is_early =
            started.elapsed() < FIRST_SLICE && !readers.iter().all(RepoReader::has_settled);
        reckoner.is_dirty |= is_unshown;
        let is_due = reckoner
            .due(&readers, interval)
            .is_some_and(|at| at <= Instant::now());
        if !is_early
            && (std::mem::take(&mut is_unshown) | std::mem::take(&mut reckoner.is_unshown)
                || is_due)
        {
            let mut board = assemble(&readers);
            if is_due {
                reckoner.start(projects.clone(), board.runs.clone(), inputs.clone());
            }
            reckoner.latest.add_to(&mut board, &projects);
            reckoner.is_dirty |= board
                .runs
                .first()
                .is_some_and(|run| run.state == RunState::Running);
            let remedy = format!(
                "not watched, so changes show within {} s",
                interval.as_secs()
            );
            board.problems.extend(
                trouble.map(|(path, cause)| Problem::new(&path, format!("{remedy}: {cause}"))),
            );
            // Setting watches is slow on a large tree, and the first picture need not wait for it.
            if board.complete && watches.is_none() {
                let inputs = inputs.clone();
                watches = Some(Watches::new(move |event| {
                    drop(inputs.send(Input::Event(event)))
                }));
            }
            show(board);
        }
        if is_rescan {
            (rescanned, rescan_took) = (Instant::now(), began.elapsed());
        }
        let next_rescan = rescanned + interval.max(rescan_took * RESCAN_SHARE);
        let unwatched = watches
            .as_ref()
            .is_some_and(|watches| watches.is_behind(&readers));
        let next_look = if readers.iter().any(RepoReader::needs_polling) {
            next_rescan.min(polled + POLL)
        } else {
            next_rescan
        };
        let next_wake = reckoner
            .due(&readers, interval)
            .map_or(next_look, |at| at.min(next_look));
        let wait = match next_wake.saturating_duration_since(Instant::now()) {
            _ if unwatched || readers.iter().any(RepoReader::has_work) => Duration::ZERO,
            _ if is_unshown => (started + FIRST_SLICE).saturating_duration_since(Instant::now()),
            wait => wait,
        };
        let first = inbox.recv_timeout(wait);
        is_rescan = Instant::now() >= next_rescan;
        if Instant::now() >= next_look {
            polled = Instant::now();
            readers.iter_mut().for_each(RepoReader::expire);
        }
        let mut look_everywhere = is_rescan;
        for input in first.into_iter().chain(inbox.try_iter().take(10_000)) {
            match (input, &mut watches) {
                (Input::Stop, _) => return,
                (Input::Reckoned(new, took), _) => reckoner.take(new, took),
                (Input::Surveyed(at, survey), _) => readers[at].take_survey(survey),
                (Input::Event(Ok(event)), Some(watches)) if !event.need_rescan() => {
                    watches.take(&event, &mut readers)
                }
                (Input::Event(Ok(_overflow)), Some(watches)) => {
                    watches.forget_all();
                    look_everywhere = true;
                }
                (Input::Event(Err(error)), Some(watches)) => {
                    watches.fail(error.paths.first().cloned().unwrap_or_default(), &error);
                    look_everywhere = true;
                }
                (Input::Rescan | Input::Event(_), _) => look_everywhere = true,
            }
        }
        if look_everywhere {
            readers.iter_mut().for_each(RepoReader::mark_all);
        }
        pause = if is_early {
            pause
        } else {
            Instant::now() + SLICE
        };
    }
}
