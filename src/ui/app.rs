//! Routes each message to the part of the console that it concerns, and draws the parts in order.
//! Nothing here touches the disk, git or the clock.

use std::time::{Duration, Instant};

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;

use super::announcer::Announcer;
use super::availability::Availability;
use super::body::Body;
use super::component::{AppCommand, StaleCause};
use super::dialogs::{ChoiceDialog, Dialog, Dialogs, FilterPrompt, MessageDialog, Palette};
use super::footer::{self, StatusLine, StatusMessage};
use super::keys::{Action, Keystroke};
use super::message::{BlockingTask, Effect, Msg};
use super::mouse::MouseInput;
use super::screens::{Screen, queue};
use super::shared::{Clock, IndexedBoard, Shared};
use super::theme::Theme;
use super::views::InfoTopic;
use super::widgets::{Canvas, layout};
use super::{header, requests};
use crate::Result;
use crate::actions::{Done, Handover};
use crate::model::{DigestScope, RepoIndex, ReviewMarkKind};
use crate::pages::Role;

/// Ages such as "3m ago" are brought up to date this often.
const AGE_INTERVAL: Duration = Duration::from_secs(30);
/// A run that is being driven shows its clocks to the second.
const LIVE_AGE_INTERVAL: Duration = Duration::from_secs(1);

/// All of the console's state.
pub struct App {
    shared: Shared,
    body: Body,
    dialogs: Dialogs,
    status: StatusLine,
    announcer: Announcer,
    ages_updated_at: Instant,
}

impl App {
    pub fn new(shared: Shared) -> Self {
        Self {
            ages_updated_at: shared.clock.instant,
            shared,
            body: Body::default(),
            dialogs: Dialogs::default(),
            status: StatusLine::default(),
            announcer: Announcer::default(),
        }
    }

    /// Opens the Digest screen on the given changes.
    pub fn show_digest(&mut self, scope: DigestScope) {
        self.body.screens.digest.set_scope(scope);
        self.body.show_screen(Screen::Digest);
    }

    pub fn shared(&self) -> &Shared {
        &self.shared
    }

    #[cfg(test)]
    pub fn dialog(&self) -> Option<&Dialog> {
        self.dialogs.current()
    }

    /// Applies a message, and returns what the driver must do about it.
    pub fn update(&mut self, msg: Msg, clock: Clock) -> Vec<Effect> {
        self.shared.clock = clock;
        let mut effects = Vec::new();
        if let Some(command) = self.route(msg) {
            self.execute(command, &mut effects);
        }

        self.pass_time();
        let board = self.shared.board();
        effects.extend(self.announcer.announce_if_due(board, clock.instant));

        self.body.lay_out(&mut self.shared);
        self.dialogs.lay_out(&self.shared);

        effects.extend(self.body.top_mut().load_missing(&mut self.shared));
        // The digests that only feed the header are read again no more often than the ages change.
        let ages_were_updated = self.ages_updated_at == clock.instant;
        effects.extend(self.body.load_digests(&self.shared, ages_were_updated));
        effects
    }

    pub fn draw(&self, theme: &Theme, buffer: &mut Buffer) {
        let window = buffer.area;
        let canvas = &mut Canvas::new(buffer, theme);
        canvas.clear(window);
        if layout::is_too_small(window.as_size()) {
            let warning = "loopdeck needs a window of at least 40×10.";
            canvas.paragraph(window, warning, Role::Warn);
            return;
        }

        header::draw(canvas, &self.shared, &self.body.screens);
        self.body.top().draw(canvas, &self.shared);

        let availability = Availability::new(&self.shared, &self.body);
        if let Some(dialog) = self.dialogs.current() {
            dialog.draw(canvas, &self.shared, &availability);
        } else if let Some(message) = self.status.message() {
            footer::draw_status(canvas, self.shared.size, message);
        } else {
            let hints = self.body.top().hints(&self.shared);
            footer::draw_hints(canvas, &self.shared, hints, &availability);
        }
    }

    /// Returns when something on screen will next change without a message.
    pub fn next_wake(&self) -> Instant {
        let deadlines = [
            self.dialogs.armed_at().or(self.body.quiz_armed_at()),
            self.announcer.due_at(),
            self.status.expires_at(),
        ];
        deadlines
            .into_iter()
            .flatten()
            .filter(|deadline| *deadline > self.shared.clock.instant)
            .fold(self.next_age_update(), Instant::min)
    }

    /// Hands a message to the part that it concerns, and returns what that part asks for.
    fn route(&mut self, msg: Msg) -> Option<AppCommand> {
        let Self {
            shared,
            body,
            dialogs,
            ..
        } = self;
        match msg {
            Msg::Board(board) => self.receive_board(board),
            Msg::Key(event) => return self.press_key(event),
            Msg::Paste(_) | Msg::Mouse(_) if layout::is_too_small(shared.size) => {}
            Msg::Mouse(input) => return self.use_mouse(input),
            Msg::Paste(text) if dialogs.is_open() => return dialogs.paste(&text),
            Msg::Paste(text) => return body.paste(&text),
            Msg::Resize(size) => shared.size = size,
            Msg::Tick => {}
            Msg::ChangesLoaded(work, changes) => {
                shared.diffs.receive_changes(work, changes);
                body.invalidate(StaleCause::ChangesLoaded);
            }
            Msg::TextLoaded(source, text) => body.receive_text(&source, text),
            Msg::Highlighted(changes, chunk, lines) => {
                shared.diffs.finish_highlighting();
                body.receive_highlights(&changes, chunk, lines);
            }
            Msg::PastLoaded(work, past) => body.diffs_mut().last()?.receive_past(&work, *past),
            Msg::ReviewRecorded(recorded) => return self.finish_review_edit(recorded),
            Msg::DialogLoaded(ticket, content) => dialogs.receive_content(ticket, content, shared),
            Msg::CarriedOut(repo, Ok(done)) => {
                // A launcher that has started no run has added to the queue, or changed it.
                if dialogs.take_submitted_launcher().is_some() {
                    body.show_screen(Screen::Queue);
                }
                return Some(self.finish_plan(repo, done));
            }
            Msg::QueueEdited(message) => {
                return Some(StatusMessage::new(message?, Role::Good).into());
            }
            Msg::CarriedOut(_, Err(error)) => {
                shared.expect_no_decision();
                dialogs.show_refusal(error, shared);
            }
            Msg::RunDetached(repo, run_id, done) => {
                // A run that the operator has started from the launcher is brought into view.
                if dialogs.take_submitted_launcher().is_some() {
                    body.show_screen(Screen::Runs);
                    body.screens.select_run(repo, run_id, shared);
                }
                return Some(self.finish_plan(repo, done));
            }
            Msg::PlanOutdated(replacement) => {
                shared.expect_no_decision();
                dialogs.confirm_again(replacement, shared);
            }
            Msg::TrialEnded(trial, report) if shared.jobs.is_gate_check(&trial) => {
                return Some(shared.jobs.finish_gate_check(&trial, *report).into());
            }
            Msg::TrialEnded(trial, report) => dialogs.receive_trial_report(&trial, *report),
            Msg::CommandsSaved(commands, result) => dialogs.receive_saved(commands, result),
            Msg::DigestLoaded(repo, digest) => body.screens.digest.receive_digest(repo, digest),
            Msg::MergedChangeLoaded(commit, change) => body.receive_merged_change(&commit, change),
            Msg::QuizStepRecorded(step) => return body.receive_recorded_step(step, shared),
            Msg::HistoryLoaded(history) => body.screens.history.receive_history(history),
            Msg::Fetched(result) => return shared.jobs.receive_fetch_result(result),
            Msg::Failed(error) => {
                return Some(StatusMessage::new(error.to_string(), Role::Bad).into());
            }
        }
        None
    }

    fn execute(&mut self, command: AppCommand, effects: &mut Vec<Effect>) {
        let Self {
            shared,
            body,
            dialogs,
            ..
        } = self;
        match command {
            AppCommand::Perform(effect) => effects.push(effect),
            AppCommand::CarryOut(repo, plan, consent) => {
                if requests::is_journalled(&plan.request) {
                    shared.expect_decision(repo);
                }
                effects.push(BlockingTask::CarryOut(plan, consent).in_repo(repo));
            }
            AppCommand::Act(action) => {
                if let Some(command) = self.act(action) {
                    self.execute(command, effects);
                }
            }
            AppCommand::ShowStatus(message) => self.status.show(message, shared.clock.instant),
            AppCommand::Push(view) => body.push(*view),
            AppCommand::Close => body.close_top(),
            AppCommand::OpenDialog(dialog) => dialogs.open(*dialog),
            AppCommand::LoadDialog(repo, query) => effects.push(dialogs.load(repo, *query, shared)),
            AppCommand::SetFilter(filter) => body.screens.set_filter(filter, shared),
            AppCommand::ShowRepository(repo) => body.screens.show_repository(repo, shared),
            AppCommand::Batch(commands) => {
                for command in commands {
                    self.execute(command, effects);
                }
            }
        }
    }

    fn press_key(&mut self, event: KeyEvent) -> Option<AppCommand> {
        self.status.clear();
        self.body.screens.runs.stop_selecting_automatically();

        let key = Keystroke::from(event);
        let action = self.shared.keymap.action(key);
        // `ctrl-z` suspends from anywhere. A plain letter that is bound to suspend may be typing.
        let command = if action == Some(Action::Suspend) && !key.modifiers.is_empty() {
            Some(Effect::Suspend.into())
        } else if layout::is_too_small(self.shared.size) {
            // Nothing is on screen, so no key may act on it. A letter could be part of a note.
            let is_typing = self.dialogs.is_open() || self.body.takes_all_keys();
            let may_quit = !is_typing || !key.modifiers.is_empty();
            (action == Some(Action::Quit) && may_quit).then(|| Effect::Quit.into())
        } else if self.dialogs.is_open() {
            self.dialogs.press_key(event, &self.shared)
        } else if self.body.takes_all_keys() {
            self.body.press_key(event, &self.shared)
        } else {
            action.map(AppCommand::Act)
        };

        self.shared.record_key_press(key);
        command
    }

    fn use_mouse(&mut self, input: MouseInput) -> Option<AppCommand> {
        let Self {
            shared,
            body,
            dialogs,
            ..
        } = self;
        match input {
            MouseInput::Wheel(wheel, _) if dialogs.is_open() => dialogs.turn_wheel(wheel, shared),
            MouseInput::Wheel(_, _) if body.is_typing_comment() => {}
            MouseInput::Wheel(wheel, point) => body.top_mut().turn_wheel(wheel, point, shared),
            MouseInput::Click(_) if dialogs.is_open() || body.takes_all_keys() => {}
            MouseInput::Click(point) if layout::header(shared.size).contains(point) => {
                body.show_screen(header::screen_at(point.x, shared, &body.screens)?);
            }
            MouseInput::Click(point) => {
                self.status.clear();
                body.screens.runs.stop_selecting_automatically();
                return body.top_mut().click(point, shared);
            }
        }
        None
    }

    /// Does what an action's key does, or says why the action does not apply.
    fn act(&mut self, action: Action) -> Option<AppCommand> {
        let Self {
            shared,
            body,
            dialogs,
            ..
        } = self;
        let availability = Availability::new(shared, body);
        if let Err(obstacle) = availability.check(action) {
            return Some(StatusMessage::new(obstacle, Role::Warn).into());
        }
        match action {
            Action::Note if availability.comments() => {
                return body.diff_mut()?.begin_comment(shared);
            }
            Action::Edit if availability.edits_contract() => {
                return requests::begin(action, shared);
            }
            Action::Edit if availability.item_edit().is_some() => return availability.item_edit(),
            Action::New if body.queue().is_some() => {
                return Some(queue::keys::add_item(body.queue()?, shared));
            }
            Action::Queue(action) => return availability.queue_command(action).ok(),
            Action::Review(action) => return body.diff_mut()?.act(action),
            Action::Approve
            | Action::AllowForRun
            | Action::Propose
            | Action::Defer
            | Action::Reject
            | Action::Dismiss
            | Action::Rollback
            | Action::Resume
            | Action::Update
            | Action::Undo
            | Action::UndoHere
            | Action::New
            | Action::Stop
            | Action::Note
            | Action::Check => return requests::begin(action, shared),
            Action::Move(movement) => return body.navigate(movement, shared),
            Action::Open => return body.top_mut().open(shared),
            Action::Back => body.go_back(shared),
            Action::Show(screen) => body.show_screen(screen),
            Action::NextScreen => body.show_screen(body.screens.current().next()),
            Action::Output => body.show_output(&shared.focus),
            Action::Diff => return body.show_diff(shared),
            Action::Weakened => return body.show_next_weakening(shared),
            Action::Help => body.toggle_info(InfoTopic::Help),
            Action::Problems => body.toggle_info(InfoTopic::Problems),
            Action::Schedules => body.toggle_info(InfoTopic::Schedules),
            Action::Meanwhile => {
                let since = shared.absence.news_start(shared.clock.wall);
                shared.absence.mark_read();
                body.toggle_info(InfoTopic::Meanwhile { since });
            }
            Action::Filter => {
                let filter = body.top().filter(shared)?;
                let syntax = body.screens.current().filter_syntax();
                dialogs.open(Dialog::Filter(FilterPrompt::new(filter, syntax)));
            }
            Action::Palette => dialogs.open(Dialog::Palette(Palette::new())),
            Action::Repository => dialogs.open(Dialog::Choice(ChoiceDialog::repositories(shared))),
            Action::Edit => {
                let target = body.top().edit_target()?;
                let task = BlockingTask::RunEditor(target.place, target.source);
                return Some(task.in_repo(target.repo).into());
            }
            Action::Fetch => {
                let repos = shared.shown_repos().collect();
                return shared.jobs.start_fetch(repos);
            }
            Action::Rescan => return Some(Effect::Rescan.into()),
            Action::Suspend => return Some(Effect::Suspend.into()),
            Action::Quit => return Some(Effect::Quit.into()),
        }
        None
    }

    fn receive_board(&mut self, board: IndexedBoard) {
        let previous = self.shared.replace_board(board);
        self.body.follow_board(&previous.board, &mut self.shared);
        self.announcer
            .receive_board(self.shared.board(), self.shared.clock.instant);
    }

    fn finish_review_edit(&mut self, recorded: Result<ReviewMarkKind>) -> Option<AppCommand> {
        let diff = self.body.diffs_mut().last();
        let effect = diff.and_then(|diff| diff.receive_recorded(&recorded));
        let message = match recorded {
            Ok(ReviewMarkKind::Withdrawn(id)) => {
                StatusMessage::new(format!("Deleted {id}."), Role::Good)
            }
            Ok(_) => return effect.map(AppCommand::Perform),
            Err(error) => StatusMessage::new(format!("Not kept: {error}"), Role::Bad),
        };
        Some(message.into())
    }

    /// Closes the dialog of a plan that has been carried out, and starts whatever the plan left for
    /// the console to do.
    fn finish_plan(&mut self, repo: RepoIndex, done: Done) -> AppCommand {
        let waiting_undo = self.dialogs.waiting_undo();
        self.dialogs.close();
        // A check changes nothing. After any other plan, the diff on screen may be out of date.
        if !matches!(done.then, Some(Handover::Check(_))) {
            self.body.close_diff();
        }

        match done.then {
            Some(Handover::Check(trial)) => AppCommand::Batch(vec![
                StatusMessage::new(done.message, Role::Live).into(),
                self.shared.jobs.start_gate_check(repo, trial).into(),
            ]),
            Some(Handover::Prompt(prompt)) => AppCommand::Batch(vec![
                Dialog::Message(MessageDialog::agent_prompt(done.message, prompt.clone())).into(),
                Effect::CopyToClipboard(prompt).into(),
            ]),
            Some(Handover::Start(launch)) => AppCommand::Batch(vec![
                StatusMessage::new(done.message, Role::Good).into(),
                BlockingTask::RunAgent(launch).anywhere().into(),
            ]),
            Some(Handover::Drive(_)) | None => {
                let mut commands = vec![StatusMessage::new(done.message, Role::Good).into()];
                commands.extend(waiting_undo.map(AppCommand::Act));
                AppCommand::Batch(commands)
            }
        }
    }

    fn pass_time(&mut self) {
        let now = self.shared.clock.instant;
        self.shared.detect_absence();
        self.status.expire(now);
        if now >= self.next_age_update() {
            self.ages_updated_at = now;
            self.body.invalidate(StaleCause::TimePassed);
        }
    }

    fn next_age_update(&self) -> Instant {
        if self.shared.focus.is_being_driven() || self.dialogs.counts_seconds() {
            self.ages_updated_at + LIVE_AGE_INTERVAL
        } else {
            self.ages_updated_at + AGE_INTERVAL
        }
    }
}
