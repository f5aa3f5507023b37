//! The console. `App` decides, `draw` reads, and the driver in this file does what they ask.

mod absence;
mod announce;
mod app;
mod arrange;
mod dialog;
mod dialog_keys;
mod diff;
mod digest;
mod draw;
mod fetch;
mod highlight;
mod history;
mod input;
mod keys;
mod launcher;
mod layout;
mod lists;
mod message;
mod obstacles;
mod outside;
mod scroll;
mod shown;
pub mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod view;

use std::future::poll_fn;
use std::io::{IsTerminal, Write};
use std::pin::Pin;
use std::process::Command;
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{Event, EventStream, KeyEventKind};
use futures_core::Stream;
use rustix::process::{Signal, getpid, kill_current_process_group, kill_process};
use tokio::signal::unix::{self, SignalKind};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

use crate::actions::{self, Consent, Done, Handover, Plan, explain, rollback, start, steer};
use crate::board::watch::Watch;
use crate::board::{self, Project};
use crate::config::Config;
use crate::model::{DigestScope, RepoIndex};
use crate::record::visit::Visit;
use crate::{Error, Result, process};
use app::{App, Clock};
use keys::Keymap;
use message::{Effect, Msg};
use shown::Shown;
use terminal::Terminal;
use theme::Theme;

/// How many messages are taken before the screen is drawn again.
const BATCH: usize = 64;
/// A fetch may bring a hundred gates at once, and nobody wants a hundred notifications.
const MAX_NOTIFIED: usize = 5;

/// With `digest`, it opens on that screen.
pub fn run(projects: Vec<Project>, config: &Config, digest: Option<DigestScope>) -> Result<()> {
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        return Err(Error::new("the console needs a terminal")
            .hint("in scripts, use `loopdeck status --json`"));
    }
    let (sender, inbox) = unbounded_channel();
    let boards = sender.clone();
    let mut last = Shown::default();
    let watch = Watch::start(projects.clone(), move |board| {
        let shown = Shown::new(board, &last, crate::clock::now());
        drop(boards.send(Msg::Board(shown.clone())));
        last = shown;
    });
    let theme = Theme::load(&config.settings.theme, &config.config_dir)?;
    let theme = if std::env::var_os("NO_COLOR").is_some_and(|set| !set.is_empty()) {
        theme.without_colour()
    } else {
        theme
    };
    let mut app = App::new(
        Keymap::new(&config.settings.keys)?,
        Terminal::size()?,
        clock(),
        actions::require_person().err(),
    );
    digest.into_iter().for_each(|scope| app.show_digest(scope));
    let visits = projects
        .iter()
        .filter_map(|own| Visit::read(&own.config.state_dir, &own.location).seen_at);
    app.absence.seen_at = visits.min().or(Some(app.clock.wall));
    // While these are held, a hooked agent waits for the console and does not ask at its own prompt.
    let deciding = projects.iter().filter(|_| app.refusal.is_none());
    let _open: Vec<_> = deciding
        .map(|project| crate::record::live_gates::announce_console(&project.location))
        .collect();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let ended = runtime.block_on(async {
        let signals = Signals::listen()?;
        let mut driver = Driver {
            app,
            theme,
            projects: projects.into(),
            watch,
            sender,
            inbox,
            signals,
            aside: None,
            console: Some(Console::open()?),
        };
        let ended = driver.run().await;
        driver.keep_visit();
        ended
    });
    runtime.shutdown_background();
    ended
}

fn clock() -> Clock {
    Clock {
        wall: crate::clock::now(),
        instant: Instant::now(),
    }
}

/// The terminal and its input, which are given up together.
struct Console {
    events: EventStream,
    terminal: Terminal,
}

impl Console {
    fn open() -> Result<Self> {
        let terminal = Terminal::take()?;
        Ok(Self {
            events: EventStream::new(),
            terminal,
        })
    }
}

struct Signals {
    terminate: unix::Signal,
    hang_up: unix::Signal,
    interrupt: unix::Signal,
    quit: unix::Signal,
    suspend: unix::Signal,
}

enum Signalled {
    End,
    /// Ctrl-C or Ctrl-\, which are meant for whichever program has the terminal.
    Interrupt,
    Suspend,
}

impl Signals {
    fn listen() -> std::io::Result<Self> {
        let on = |signal: Signal| unix::signal(SignalKind::from_raw(signal.as_raw()));
        Ok(Self {
            terminate: on(Signal::TERM)?,
            hang_up: on(Signal::HUP)?,
            interrupt: on(Signal::INT)?,
            quit: on(Signal::QUIT)?,
            suspend: on(Signal::TSTP)?,
        })
    }

    async fn next(&mut self) -> Signalled {
        tokio::select! {
            _ = self.terminate.recv() => Signalled::End,
            _ = self.hang_up.recv() => Signalled::End,
            _ = self.interrupt.recv() => Signalled::Interrupt,
            _ = self.quit.recv() => Signalled::Interrupt,
            _ = self.suspend.recv() => Signalled::Suspend,
        }
    }
}

/// Whether the console goes on.
type Flow = std::ops::ControlFlow<()>;

struct Driver {
    app: App,
    theme: Theme,
    projects: Arc<[Project]>,
    watch: Watch,
    sender: UnboundedSender<Msg>,
    inbox: UnboundedReceiver<Msg>,
    signals: Signals,
    /// `None` while another program has the terminal.
    console: Option<Console>,
    aside: Option<JoinHandle<()>>,
}

/// Never ready while another program has the terminal.
fn poll_input(
    console: &mut Option<Console>,
    context: &mut std::task::Context,
) -> Poll<Result<Msg>> {
    let Some(console) = console else {
        return Poll::Pending;
    };
    Pin::new(&mut console.events)
        .poll_next(context)
        .map(|event| match event.transpose()? {
            Some(Event::Key(key)) if key.kind == KeyEventKind::Press => Ok(Msg::Key(key)),
            Some(Event::Paste(text)) => Ok(Msg::Paste(text)),
            Some(Event::Resize(width, height)) => Ok(Msg::Resize((width, height).into())),
            Some(_) => Ok(Msg::Tick),
            None => Err(Error::new("the terminal has closed")),
        })
}

impl Driver {
    /// Goes on while another program has the terminal, so that new gates are still announced.
    async fn run(&mut self) -> Result<()> {
        loop {
            if let Some(console) = &mut self.console {
                console
                    .terminal
                    .show(self.app.size, self.app.title(), |buffer| {
                        draw::draw(&self.app, &self.theme, buffer)
                    })?;
            }
            let wake = self.app.next_wake();
            let mut next = Some(tokio::select! {
                biased;
                signal = self.signals.next() => match signal {
                    Signalled::Suspend => self.suspend()?,
                    Signalled::Interrupt if self.console.is_none() => Msg::Tick,
                    Signalled::End | Signalled::Interrupt => return Ok(()),
                },
                input = poll_fn(|context| poll_input(&mut self.console, context)) => input?,
                _ = async { self.aside.as_mut()?.await.ok() }, if self.aside.is_some() => self.come_back()?,
                Some(msg) = self.inbox.recv() => msg,
                () = tokio::time::sleep_until(wake.into()) => Msg::Tick,
            });
            for taken in 1.. {
                let Some(msg) = next else { break };
                for effect in self.app.update(msg, clock()) {
                    if self.perform(effect)?.is_break() {
                        return Ok(());
                    }
                }
                next = if taken < BATCH {
                    self.waiting_message().await?
                } else {
                    None
                };
            }
        }
    }

    /// Losing this costs only one summary, so a failure is not worth a word.
    fn keep_visit(&self) {
        for Project {
            config, location, ..
        } in self.projects.iter()
        {
            let _ = Visit::change(&config.state_dir, location, |own| {
                own.seen_at = own.seen_at.max(self.app.absence.seen_at)
            });
        }
    }

    async fn waiting_message(&mut self) -> Result<Option<Msg>> {
        if let Ok(msg) = self.inbox.try_recv() {
            return Ok(Some(msg));
        }
        match poll_fn(|context| Poll::Ready(poll_input(&mut self.console, context))).await {
            Poll::Ready(input) => input.map(Some),
            Poll::Pending => Ok(None),
        }
    }

    /// Does blocking work for one repository on another thread, and posts its reply.
    fn start(
        &self,
        repo: RepoIndex,
        work: impl FnOnce(&Project) -> Msg + Send + 'static,
    ) -> JoinHandle<()> {
        let (projects, sender) = (self.projects.clone(), self.sender.clone());
        tokio::task::spawn_blocking(move || {
            drop(sender.send(work(&projects[repo.0].as_it_is_now())))
        })
    }

    fn perform(&mut self, effect: Effect) -> Result<Flow> {
        match effect {
            Effect::LoadChanges(repo, work) => drop(self.start(repo, |project| {
                let changes = project.changes(&work);
                Msg::Changes(work, changes)
            })),
            Effect::LoadText(run, source) => drop(self.start(run.repo, move |project| {
                let text = project.text(&run.place, &source.file);
                Msg::Text(source, text)
            })),
            Effect::Highlight(tip, changes, chunk) => {
                drop(self.start(RepoIndex::default(), move |_| {
                    let file = changes
                        .as_ref()
                        .as_ref()
                        .ok()
                        .and_then(|changes| changes.files.get(chunk.file));
                    Msg::Highlighted(
                        tip,
                        chunk,
                        file.map(|file| highlight::chunk(file, chunk.index))
                            .unwrap_or_default(),
                    )
                }))
            }
            Effect::LoadLine(question, board, run, work) => {
                drop(self.start(run.repo, move |project| {
                    let line = rollback::line(project, &board, &work);
                    Msg::Line(question, run, work, line)
                }))
            }
            Effect::Prepare(question, board, repo, request) => {
                self.start(repo, move |project| {
                    Msg::Planned(
                        question,
                        repo,
                        actions::prepare(project, &board, request).map(Box::new),
                    )
                });
            }
            Effect::CarryOut(repo, plan, consent) if plan.needs_terminal => {
                self.step_aside(repo, move |project| {
                    let _ = writeln!(
                        std::io::stdout(),
                        "loopdeck: git may ask for your passphrase or password."
                    );
                    carry_out(project, &plan, consent)
                })
            }
            Effect::CarryOut(repo, plan, consent) => {
                drop(self.start(repo, move |project| carry_out(project, &plan, consent)))
            }
            Effect::LoadOffer(question, board, repo) => {
                self.start(repo, move |project| {
                    Msg::Offered(question, repo, start::offer(project, &board).map(Box::new))
                });
            }
            Effect::LoadDigest {
                repo,
                scope,
                begins,
            } => drop(self.start(repo, move |project| {
                let is_wanted = begins || board::digest::has_begun(project);
                Msg::Digest(repo, is_wanted.then(|| board::digest::read(project, scope)))
            })),
            Effect::LoadChange(repo, commit) => drop(self.start(repo, |project| {
                let change = board::digest::change(project, &commit);
                Msg::Change(commit, change)
            })),
            Effect::LoadHistory(shown, filter) => {
                let projects: Vec<_> = self.projects.iter().map(Project::as_it_is_now).collect();
                self.start(RepoIndex::default(), move |_| {
                    Msg::History(
                        board::history::read(&projects, &shown, &|own| filter.keeps(own)).into(),
                    )
                });
            }
            // These two are written here and now, so that they keep their order and outlast a quit.
            Effect::KeepDraft(repo, commit, text) => {
                let kept = explain::keep_draft(&self.projects[repo.0].as_it_is_now(), commit, text);
                kept.unwrap_or_else(|error| drop(self.sender.send(Msg::Failed(error))));
            }
            Effect::Record(repo, step) => {
                let recorded = explain::record(&self.projects[repo.0].as_it_is_now(), step.clone());
                drop(
                    self.sender
                        .send(recorded.map_or_else(Msg::Failed, |()| Msg::Recorded(step))),
                );
            }
            Effect::Fetch(repo) => {
                drop(self.start(repo, |project| Msg::Fetched(actions::fetch::fetch(project))))
            }
            Effect::Try(repo, trial) => drop(self.start(repo, move |project| {
                let tried = trial.run_apart(project);
                Msg::Tried(trial, tried)
            })),
            Effect::Launch(launch) => self.step_aside(RepoIndex::default(), move |_| {
                run_to_end("The agent", launch.command())
            }),
            Effect::Edit(repo, place, source) => self.step_aside(repo, move |project| {
                let edit = || {
                    let scratch = tempfile::tempdir()?;
                    Ok(run_to_end(
                        "The editor ($EDITOR)",
                        outside::editor(project, &place, &source, scratch.path())?,
                    ))
                };
                edit().unwrap_or_else(Msg::Failed)
            }),
            Effect::Copy(text) => {
                crossterm::execute!(std::io::stdout(), CopyToClipboard::to_clipboard_from(text))?
            }
            Effect::Announce(gates) => {
                let settings = &self.projects[0].config.settings;
                if settings.bell {
                    crossterm::execute!(std::io::stdout(), crossterm::style::Print('\x07'))?;
                }
                for (gate, command) in gates
                    .into_iter()
                    .take(MAX_NOTIFIED)
                    .zip(settings.notify.iter().cloned().cycle())
                {
                    self.start(gate.repo, move |project| {
                        outside::notify(&command, project, &gate)
                            .map_or_else(Msg::Failed, |()| Msg::Tick)
                    });
                }
            }
            Effect::Rescan => {
                self.watch.rescan();
                self.console
                    .iter_mut()
                    .for_each(|console| console.terminal.forget());
            }
            // As the terminal would outside raw mode, so that a wrapper script stops too.
            Effect::Suspend => {
                kill_current_process_group(Signal::TSTP).map_err(std::io::Error::from)?
            }
            Effect::Quit => return Ok(Flow::Break(())),
        }
        Ok(Flow::Continue(()))
    }

    fn suspend(&mut self) -> Result<Msg> {
        self.console = None;
        kill_process(getpid(), Signal::STOP).map_err(std::io::Error::from)?;
        if self.aside.is_some() {
            Ok(Msg::Tick)
        } else {
            self.come_back()
        }
    }

    /// Gives up the terminal until the work ends.
    fn step_aside(&mut self, repo: RepoIndex, work: impl FnOnce(&Project) -> Msg + Send + 'static) {
        self.console = None;
        self.aside = Some(self.start(repo, work));
    }

    fn come_back(&mut self) -> Result<Msg> {
        (self.aside, self.console) = (None, Some(Console::open()?));
        Ok(Msg::Resize(Terminal::size()?))
    }
}

fn run_to_end(name: &str, mut command: Command) -> Msg {
    match command.status() {
        Ok(status) if status.success() => Msg::Tick,
        Ok(status) => Msg::Failed(Error::new(format!("{name} ended with {status}."))),
        Err(error) => Msg::Failed(process::cannot_start(
            &command.get_program().to_string_lossy(),
            &error,
        )),
    }
}

fn carry_out(project: &Project, plan: &Plan, consent: Consent) -> Msg {
    let repo = project.index;
    match actions::carry_out(project, plan, &consent) {
        Err(error) if error.stale => match plan.afresh(project) {
            Some(plan) => Msg::Afresh(repo, plan.into(), error, consent.note),
            None => Msg::Done(repo, Err(error)),
        },
        Ok(Done {
            message,
            then: Some(Handover::Drive(lock)),
        }) => {
            let driving = Msg::Driving(repo, lock.id.clone(), message);
            steer::detach(project, lock)
                .map_or_else(|error| Msg::Done(repo, Err(error)), |()| driving)
        }
        done => Msg::Done(repo, done),
    }
}
