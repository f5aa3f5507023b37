//! Runs the console: feeds messages to the [`App`], performs its effects and shows its frames.

mod programs;
mod signals;
mod tasks;
mod tty;

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use crossterm::clipboard::CopyToClipboard;
use crossterm::execute;
use crossterm::style::Print;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

use super::app::App;
use super::header;
use super::keys::Keymap;
use super::message::{Effect, Msg};
use super::shared::{Absence, Clock, IndexedBoard, Shared};
use super::terminal::Terminal;
use super::theme::Theme;
use crate::actions::{self, comment, explain};
use crate::board::watch::Watch;
use crate::board::{self, Project};
use crate::config::Config;
use crate::log::OrLog;
use crate::model::{DigestScope, Gate, RepoIndex, Time};
use crate::record::live_gates::announce_console;
use crate::record::visit::Visit;
use crate::{Error, Result, clock};
use signals::{SignalListener, SignalMeaning};
use tty::Tty;

/// The screen is drawn again after at most this many messages, even if more are waiting.
const MAX_MESSAGES_PER_FRAME: usize = 64;
/// A fetch may bring a hundred gates at once, and nobody wants a hundred notifications.
const MAX_NOTIFICATIONS: usize = 5;
const BELL: char = '\x07';

/// Runs the console until the operator quits. With a `digest` scope, it opens on the Digest screen.
pub fn run(projects: Vec<Project>, config: &Config, digest: Option<DigestScope>) -> Result<()> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Error::new("the console needs a terminal")
            .hint("in scripts, use `loopdeck status --json`"));
    }
    // The watcher starts first, so that it reads the repositories while the rest is set up.
    let (sender, inbox) = unbounded_channel();
    let watch = watch_boards(projects.clone(), sender.clone());
    let theme = load_theme(config)?;
    let mut app = new_app(&projects, config)?;
    if let Some(scope) = digest {
        app.show_digest(scope);
    }

    // While these locks are held, a hooked agent waits for a decision from the console, and does
    // not ask at its own prompt.
    let mut presence_locks = Vec::new();
    if app.shared().decision_ban.is_none() {
        for project in &projects {
            presence_locks.extend(announce_console(&project.location));
        }
    }

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        let mut driver = ConsoleDriver {
            app,
            theme,
            projects: projects.into(),
            watch,
            sender,
            inbox,
            signals: SignalListener::new()?,
            tty: Some(Tty::open(config.settings.mouse)?),
            uses_mouse: config.settings.mouse,
            foreground_task: None,
        };
        let result = driver.run().await;
        driver.save_last_seen();
        result
    });
    // Quitting does not wait for tasks that are still running.
    runtime.shutdown_background();
    result
}

/// Starts the watcher, which posts a message for each new board.
fn watch_boards(projects: Vec<Project>, sender: UnboundedSender<Msg>) -> Watch {
    let mut previous = IndexedBoard::default();
    Watch::start(projects, move |board| {
        let indexed = IndexedBoard::new(board, &previous, clock::now());
        sender.send(Msg::Board(indexed.clone())).ok();
        previous = indexed;
    })
}

fn load_theme(config: &Config) -> Result<Theme> {
    let theme = Theme::load(&config.settings.theme, &config.config_dir)?;
    let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    Ok(if no_colour {
        theme.without_colour()
    } else {
        theme
    })
}

fn new_app(projects: &[Project], config: &Config) -> Result<App> {
    let keymap = Keymap::new(&config.settings.keys)?;
    let mut shared = Shared::new(keymap, Terminal::size()?, read_clock());
    shared.decision_ban = actions::require_person().err();
    shared.absence = Absence::new(earliest_last_seen(projects).unwrap_or(shared.clock.wall));
    Ok(App::new(shared))
}

/// Returns when the operator last saw the repository that they have not seen for longest.
fn earliest_last_seen(projects: &[Project]) -> Option<Time> {
    projects
        .iter()
        .filter_map(|project| Visit::read(&project.config.state_dir, &project.location).seen_at)
        .min()
}

fn read_clock() -> Clock {
    Clock {
        wall: clock::now(),
        instant: Instant::now(),
    }
}

/// The app, and everything outside it that its effects need.
struct ConsoleDriver {
    app: App,
    theme: Theme,
    projects: Arc<[Project]>,
    watch: Watch,
    sender: UnboundedSender<Msg>,
    inbox: UnboundedReceiver<Msg>,
    signals: SignalListener,
    /// This is `None` while another program has the terminal.
    tty: Option<Tty>,
    uses_mouse: bool,
    /// The task that has the terminal, such as an editor.
    foreground_task: Option<JoinHandle<()>>,
}

impl ConsoleDriver {
    /// Handles messages until the console quits. It goes on while another program has the terminal,
    /// so that new gates are still announced.
    async fn run(&mut self) -> Result<()> {
        loop {
            self.show_frame()?;
            let Some(msg) = self.wait_for_message().await? else {
                return Ok(());
            };
            if self.handle(msg)?.is_break() {
                return Ok(());
            }
            for _ in 1..MAX_MESSAGES_PER_FRAME {
                let Some(msg) = self.waiting_message().await? else {
                    break;
                };
                if self.handle(msg)?.is_break() {
                    return Ok(());
                }
            }
        }
    }

    fn show_frame(&mut self) -> io::Result<()> {
        let Some(tty) = &mut self.tty else {
            return Ok(());
        };
        let shared = self.app.shared();
        let title = header::window_title(shared);
        tty.terminal.show(shared.size, title, |buffer| {
            self.app.draw(&self.theme, buffer)
        })
    }

    /// Waits for the next message. Returns `None` if a signal ends the console.
    async fn wait_for_message(&mut self) -> Result<Option<Msg>> {
        let wake_at = self.app.next_wake();
        let msg = tokio::select! {
            biased;
            signal = self.signals.next() => match signal {
                SignalMeaning::Suspend => self.suspend()?,
                SignalMeaning::Interrupt if self.tty.is_none() => Msg::Tick,
                SignalMeaning::Interrupt | SignalMeaning::Terminate => return Ok(None),
            },
            input = tty::wait_for_input(self.tty.as_mut()) => input?,
            () = wait_for_end(self.foreground_task.as_mut()) => self.take_terminal_back()?,
            Some(msg) = self.inbox.recv() => msg,
            () = tokio::time::sleep_until(wake_at.into()) => Msg::Tick,
        };
        Ok(Some(msg))
    }

    /// Returns a message that has already arrived, without waiting for one.
    async fn waiting_message(&mut self) -> Result<Option<Msg>> {
        if let Ok(msg) = self.inbox.try_recv() {
            return Ok(Some(msg));
        }
        match &mut self.tty {
            Some(tty) => tty.waiting_input().await,
            None => Ok(None),
        }
    }

    /// Updates the app and performs its effects. It breaks if the console is to quit.
    fn handle(&mut self, msg: Msg) -> Result<ControlFlow<()>> {
        for effect in self.app.update(msg, read_clock()) {
            if self.perform(effect)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn perform(&mut self, effect: Effect) -> Result<ControlFlow<()>> {
        match effect {
            Effect::Spawn(repo, task) if task.needs_terminal() => {
                self.tty = None;
                let handle = self.spawn(repo, move |project| tasks::run(*task, repo, project));
                self.foreground_task = Some(handle);
            }
            Effect::Spawn(repo, task) => {
                self.spawn(repo, move |project| tasks::run(*task, repo, project));
            }
            Effect::LoadHistory(board, filter) => {
                let projects: Vec<_> = self.projects.iter().map(Project::relocated).collect();
                self.spawn(RepoIndex::default(), move |_| {
                    let history =
                        board::history::read(&projects, &board, &|entry| filter.keeps(entry));
                    Msg::HistoryLoaded(Arc::new(history))
                });
            }
            // A quiz's steps and a review's marks are written on this thread, so that they keep
            // their order and are not lost to a quit.
            Effect::SaveDraft { repo, commit, text } => {
                if let Err(error) = explain::keep_draft(&self.project(repo), commit, text) {
                    self.post(Msg::Failed(error));
                }
            }
            Effect::RecordQuizStep(repo, step) => {
                match explain::record(&self.project(repo), step.clone()) {
                    Ok(()) => self.post(Msg::QuizStepRecorded(step)),
                    Err(error) => self.post(Msg::Failed(error)),
                }
            }
            Effect::RecordReview(repo, branch, edit) => {
                let recorded = comment::record(&self.project(repo), &branch, edit);
                self.post(Msg::ReviewRecorded(recorded));
            }
            Effect::CopyToClipboard(text) => {
                execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))?;
            }
            Effect::Announce(gates) => self.announce(gates)?,
            Effect::Rescan => {
                self.watch.rescan();
                if let Some(tty) = &mut self.tty {
                    tty.terminal.forget();
                }
            }
            Effect::Suspend => signals::suspend_process_group()?,
            Effect::Quit => return Ok(ControlFlow::Break(())),
        }
        Ok(ControlFlow::Continue(()))
    }

    fn project(&self, repo: RepoIndex) -> Project {
        self.projects[repo.0].relocated()
    }

    fn post(&self, msg: Msg) {
        self.sender.send(msg).ok();
    }

    /// Does blocking work for one repository on another thread, and posts its reply.
    fn spawn(
        &self,
        repo: RepoIndex,
        work: impl FnOnce(&Project) -> Msg + Send + 'static,
    ) -> JoinHandle<()> {
        let projects = self.projects.clone();
        let sender = self.sender.clone();
        tokio::task::spawn_blocking(move || {
            let reply = work(&projects[repo.0].relocated());
            sender.send(reply).ok();
        })
    }

    fn announce(&self, mut gates: Vec<Arc<Gate>>) -> io::Result<()> {
        let settings = &self.projects[0].config.settings;
        if settings.bell {
            execute!(io::stdout(), Print(BELL))?;
        }
        if settings.notify.is_some() {
            gates.retain(|gate| programs::is_left_to_consoles(gate));
            for gate in gates.into_iter().take(MAX_NOTIFICATIONS) {
                self.spawn(gate.repo, move |project| {
                    tasks::report_failure(programs::notify(project, &gate))
                });
            }
        }
        Ok(())
    }

    /// Gives the terminal back to the shell, and stops until the shell resumes the process.
    fn suspend(&mut self) -> Result<Msg> {
        self.tty = None;
        signals::stop_this_process()?;
        if self.foreground_task.is_some() {
            return Ok(Msg::Tick);
        }
        self.take_terminal_back()
    }

    /// Opens the terminal again. The window may have been resized in the meantime.
    fn take_terminal_back(&mut self) -> Result<Msg> {
        self.tty = Some(Tty::open(self.uses_mouse)?);
        self.foreground_task = None;
        Ok(Msg::Resize(Terminal::size()?))
    }

    /// Saves when the operator was last here. A failure costs only one summary of what they have
    /// missed, so it is not shown.
    fn save_last_seen(&self) {
        let last_seen = self.app.shared().absence.last_seen();
        for project in self.projects.iter() {
            Visit::change(&project.config.state_dir, &project.location, |visit| {
                visit.seen_at = visit.seen_at.max(last_seen);
            })
            .or_log("save the time of this visit");
        }
    }
}

/// Waits until a task has ended. Without a task, it waits for ever.
async fn wait_for_end(task: Option<&mut JoinHandle<()>>) {
    match task {
        Some(task) => {
            task.await
                .or_log("wait for the program that had the terminal");
        }
        None => std::future::pending().await,
    }
}
