//! The console's state, and how messages change it. No disk, git or clock is used in here.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::layout::Size;

use super::absence::Absence;
use super::announce::Announcer;
use super::dialog::{Confirm, Dialog, Pick, Press};
use super::diff::DiffView;
use super::digest::DigestScreen;
use super::fetch::Fetching;
use super::history::HistoryScreen;
use super::keys::{Action, Keymap};
use super::launcher::Launcher;
use super::lists::{Lists, Screen};
use super::message::{Effect, Msg};
use super::scroll::Cursor;
use super::shown::Shown;
use super::view::{Content, Tab, View};
use crate::actions::check::{CheckReport, Trial};
use crate::actions::{Done, Handover, Plan, Request};
use crate::model::{Board, Changes, Gate, Merge, ObjectId, RepoIndex, Run, Source, Time};
use crate::pages::Role;
use crate::{Error, Result};

/// How often ages on screen are brought up to date.
const AGE_TICK: Duration = Duration::from_secs(30);
/// And the clocks of a run that is being driven.
const LIVE_TICK: Duration = Duration::from_secs(1);
const STATUS_SHOWN: Duration = Duration::from_secs(8);
pub const NOTE_ROWS: usize = 3;

#[derive(Debug, Clone, Copy)]
pub struct Clock {
    pub wall: Time,
    pub instant: Instant,
}

/// What a key would act on.
#[derive(Debug, Default)]
pub struct Focus {
    pub run: Option<Arc<Run>>,
    pub gate: Option<Arc<Gate>>,
}

pub struct App {
    pub keymap: Keymap,
    pub clock: Clock,
    pub size: Size,
    pub screen: Screen,
    pub lists: Lists,
    pub absence: Absence,
    pub fetching: Option<Fetching>,
    pub digest: DigestScreen,
    pub history: HistoryScreen,
    /// The details beside the list.
    pub detail: Option<View>,
    pub views: Vec<View>,
    pub dialog: Option<Dialog>,
    pub focus: Focus,
    pub status: Option<(String, Role, Instant)>,
    /// Why this process may not decide, if it may not.
    pub refusal: Option<Error>,
    /// The checks of gates that are under way.
    pub checking: Vec<Trial>,
    /// The launcher, from when it is left until its run has started.
    pub(super) draft: Option<Box<Launcher>>,
    pub(super) last_press: Option<Press>,
    pub(super) questions: u64,
    /// The commit at which each branch's diff was last opened.
    pub(super) diffs_read: HashMap<(RepoIndex, Arc<str>), ObjectId>,
    pub(super) changes: Option<(Merge, Arc<Result<Changes>>)>,
    /// One of each kind of reading is under way at a time; the next is whatever is wanted then.
    is_loading_changes: bool,
    is_highlighting: bool,
    announcer: Announcer,
    aged_at: Instant,
}

impl App {
    pub fn new(keymap: Keymap, size: Size, clock: Clock, refusal: Option<Error>) -> Self {
        Self {
            keymap,
            clock,
            size,
            screen: Screen::Runs,
            lists: Lists::default(),
            absence: Absence::default(),
            fetching: None,
            digest: DigestScreen::default(),
            history: HistoryScreen::default(),
            detail: None,
            views: vec![],
            dialog: None,
            focus: Focus::default(),
            status: None,
            refusal,
            checking: vec![],
            draft: None,
            last_press: None,
            questions: 0,
            diffs_read: HashMap::new(),
            changes: None,
            is_loading_changes: false,
            is_highlighting: false,
            announcer: Announcer::default(),
            aged_at: clock.instant,
        }
    }

    pub fn board(&self) -> &Arc<Board> {
        &self.lists.shown.board
    }

    pub fn update(&mut self, msg: Msg, clock: Clock) -> Vec<Effect> {
        self.clock = clock;
        let mut effects = Vec::new();
        let awaits =
            |question| matches!(self.dialog, Some(Dialog::Preparing(own)) if own == question);
        match msg {
            Msg::Board(shown) => self.take_board(shown),
            Msg::Key(key) => effects.extend(self.key(key)),
            Msg::Paste(text) => effects.extend(self.paste(&text)),
            Msg::Resize(size) => self.size = size,
            Msg::Tick => {}
            Msg::Changes(work, changes) => {
                (self.changes, self.is_loading_changes) = (Some((work, changes.into())), false);
                self.refresh(|content| matches!(content, Content::Gate(_)));
            }
            Msg::Text(source, text) => self.take_text(&source, text),
            Msg::Highlighted(tip, chunk, rows) => {
                self.is_highlighting = false;
                if let Some(diff) = self
                    .views
                    .last_mut()
                    .and_then(View::diff)
                    .filter(|diff| diff.commit == tip)
                {
                    diff.highlights.insert(chunk, rows);
                }
            }
            Msg::Line(question, run, work, line) if awaits(question) => {
                self.dialog = Some(line.map_or_else(Dialog::error, |line| {
                    Dialog::Pick(Pick {
                        run,
                        work,
                        line,
                        cursor: Cursor { at: 1, top: 0 },
                    })
                }));
            }
            Msg::Planned(question, repo, Ok(plan)) if awaits(question) => {
                let notice = self.unread_commits(repo, &plan.request);
                self.confirm(repo, *plan, notice, "");
            }
            Msg::Planned(question, _, Err(error)) if awaits(question) => self.refuse(error),
            Msg::Offered(question, repo, offer) if awaits(question) => {
                let earlier = self.draft.take();
                let launcher = offer.map(|offer| Launcher::new(repo, *offer, earlier.as_deref()));
                self.dialog = Some(
                    launcher.map_or_else(Dialog::error, |launcher| Dialog::Launch(launcher.into())),
                );
            }
            Msg::Line(..) | Msg::Planned(..) | Msg::Offered(..) => {}
            Msg::Driving(repo, id, message) => {
                if self.draft.take_if(|draft| draft.chosen.is_some()).is_some() {
                    self.views.clear();
                    self.screen = Screen::Runs;
                    self.lists.go_to(repo, id);
                }
                self.finish(repo, message.into());
            }
            Msg::Tried(trial, tried) => self.take_trial(&trial, tried),
            Msg::Afresh(repo, plan, error, note) => self.confirm(
                repo,
                *plan,
                Some(format!(
                    "Not done: {}. This is how it stands now.",
                    error.cause
                )),
                &note,
            ),
            Msg::Done(repo, Ok(done)) => effects.extend(self.finish(repo, done)),
            Msg::Done(_, Err(error)) => self.refuse(error),
            Msg::Digest(repo, found) => self.digest.take(repo, found),
            Msg::Change(commit, change) => self.take_change(&commit, change),
            Msg::Recorded(step) => self.take_recorded(step),
            Msg::History(found) => {
                self.history.take(found);
                self.refresh(|content| matches!(content, Content::History));
            }
            Msg::Fetched(done) => effects.extend(self.take_fetched(done)),
            Msg::Failed(error) => self.say(error.to_string(), Role::Bad),
        }
        effects.extend(self.pass_time());
        self.lay_out();
        effects.extend(self.wanted_readings());
        let top = self.views.last().map(|view| &view.content);
        let (board, has_aged) = (&self.lists.shown.board, self.aged_at == clock.instant);
        effects.extend(
            self.digest
                .wanted(board, matches!(top, Some(Content::Digest)), has_aged),
        );
        if matches!(top, Some(Content::History)) {
            effects.extend(self.history.wanted(&self.lists.shown, self.lists.repo));
        }
        effects
    }

    /// When something on screen next changes by itself.
    pub fn next_wake(&self) -> Instant {
        let arming = if let Some(Dialog::Confirm(confirm)) = &self.dialog {
            Some(confirm.armed_at)
        } else {
            self.quiz().map(|quiz| quiz.armed_at)
        };
        let times = [
            arming,
            self.announcer.due,
            self.status.as_ref().map(|(_, _, until)| *until),
        ];
        times
            .into_iter()
            .flatten()
            .filter(|time| *time > self.clock.instant)
            .fold(self.next_age_tick(), Instant::min)
    }

    fn next_age_tick(&self) -> Instant {
        let is_live = self
            .focus
            .run
            .as_ref()
            .is_some_and(|run| run.driven.as_ref().is_some_and(|driven| driven.is_live));
        self.aged_at + if is_live { LIVE_TICK } else { AGE_TICK }
    }

    pub(super) fn say(&mut self, text: String, role: Role) {
        self.status = Some((text, role, self.clock.instant + STATUS_SHOWN));
    }

    fn confirm(&mut self, repo: RepoIndex, plan: Plan, notice: Option<String>, note: &str) {
        self.dialog = Some(Dialog::Confirm(
            Confirm::new(
                repo,
                plan,
                notice,
                note,
                self.last_press,
                self.clock.instant,
            )
            .into(),
        ));
    }

    fn unread_commits(&self, repo: RepoIndex, request: &Request) -> Option<String> {
        let Request::Approve(gate) = request else {
            return None;
        };
        let merge = gate.merge()?;
        let read = self
            .diffs_read
            .get(&(repo, merge.branch.clone()))
            .filter(|read| **read != merge.tip)?;
        Some(format!(
            "The branch has moved since you read its diff at {}.",
            read.short()
        ))
    }

    /// A run that cannot start goes back to its form, with all that was typed.
    fn refuse(&mut self, error: Error) {
        self.dialog = Some(match self.draft.take_if(|draft| draft.chosen.is_some()) {
            Some(mut draft) => {
                (draft.refusal, draft.pager) = (Some(error), Default::default());
                Dialog::Launch(draft)
            }
            None => Dialog::error(error),
        });
    }

    fn take_trial(&mut self, trial: &Trial, tried: Result<CheckReport>) {
        if let Some(at) = self.checking.iter().position(|own| own == trial) {
            self.checking.remove(at);
            let last = tried.and_then(|tried| {
                Ok((
                    tried
                        .commands
                        .last()
                        .cloned()
                        .ok_or(Error::new("nothing ran"))?,
                    tried,
                ))
            });
            return match last {
                Ok((last, tried)) => {
                    let cause = last
                        .exit
                        .output
                        .lines()
                        .last()
                        .filter(|_| !tried.passed)
                        .map(|line| format!(": {line}"));
                    let (what, at) = (
                        format!("{} {}", last.role.into_str(), last.exit.headline()),
                        tried.commit.short(),
                    );
                    self.say(
                        format!("The {what} at {at}{}", cause.unwrap_or(".".into())),
                        if tried.passed { Role::Good } else { Role::Bad },
                    )
                }
                Err(error) => self.say(format!("The check could not run: {error}"), Role::Bad),
            };
        }
        let open = if let Some(Dialog::Launch(launcher)) = &mut self.dialog {
            Some(launcher)
        } else {
            self.draft.as_mut()
        };
        if let Some(launcher) = open
            && let Some((_, result)) = launcher.trial.as_mut().filter(|(own, _)| own == trial)
        {
            (*result, launcher.pager) = (Some(tried), Default::default());
        }
    }

    fn finish(&mut self, repo: RepoIndex, done: Done) -> Option<Effect> {
        self.dialog = None;
        if let Some(Handover::Try(trial)) = done.then {
            self.checking.push(trial.clone());
            self.say(done.message, Role::Live);
            return Some(Effect::Try(repo, trial));
        }
        if matches!(
            self.views.last(),
            Some(View {
                content: Content::Diff(..),
                ..
            })
        ) {
            self.views.pop();
        }
        match done.then {
            Some(Handover::Prompt(prompt)) => {
                self.dialog = Some(Dialog::message(
                    "Give your agent this prompt",
                    vec![(done.message, Role::Good), (prompt.clone(), Role::Text)],
                ));
                Some(Effect::Copy(prompt))
            }
            then => {
                self.say(done.message, Role::Good);
                if let Some(Handover::Start(launch)) = then {
                    Some(Effect::Launch(launch))
                } else {
                    None
                }
            }
        }
    }

    fn take_board(&mut self, shown: Shown) {
        self.lists.show(shown);
        let board = self.board().clone();
        self.absence.see(&board);
        self.announcer.see(&board, self.clock.instant);
        let gone = self.views.iter_mut().position(|view| !view.follow(&board));
        self.views.truncate(gone.unwrap_or(self.views.len()));
        self.detail.take_if(|view| !view.follow(&board));
    }

    fn take_text(&mut self, source: &Source, text: Result<String>) {
        for view in &mut self.views {
            if let Content::File(file) = &mut view.content
                && file.source == *source
                && file.text.as_ref() != Some(&text)
            {
                // A log is read from its end, and followed for as long as that is in view.
                file.is_placed &= !(source.file.is_absolute() && view.pager.is_at_end());
                (file.text, view.pager.is_stale) = (Some(text), true);
                return;
            }
        }
    }

    fn refresh(&mut self, which: impl Fn(&Content) -> bool) {
        self.views
            .iter_mut()
            .chain(&mut self.detail)
            .for_each(|view| view.pager.is_stale |= which(&view.content));
    }

    fn pass_time(&mut self) -> Option<Effect> {
        let now = self.clock.instant;
        self.absence
            .pass_time(&self.lists.shown.board, self.clock.wall);
        self.status.take_if(|(_, _, until)| *until <= now);
        if now >= self.next_age_tick() {
            self.aged_at = now;
            self.refresh(|content| {
                matches!(
                    content,
                    Content::Run(_, Tab::Overview | Tab::Nodes)
                        | Content::Gate(_)
                        | Content::Schedules
                )
            });
        }
        Some(self.announcer.take(&self.lists.shown.board, now))
            .filter(|gates| !gates.is_empty())
            .map(Effect::Announce)
    }

    /// Asks for whatever the view on screen lacks.
    fn wanted_readings(&mut self) -> Option<Effect> {
        let height = usize::from(self.size.height);
        let loaded = |work: &Merge| {
            self.changes
                .as_ref()
                .filter(|(own, _)| own == work)
                .map(|(_, changes)| changes.clone())
        };
        let view = self.views.last_mut().or(self.detail.as_mut())?;
        if let Content::Diff(_, work, diff @ DiffView { changes: None, .. }) = &mut view.content {
            loaded(work)
                .into_iter()
                .for_each(|changes| diff.fill(changes));
        }
        if let Some((changes, diff)) = view
            .diff()
            .and_then(|diff| Some((diff.changes.clone()?, diff)))
        {
            let chunk = diff.plain_chunk(height).filter(|_| !self.is_highlighting)?;
            self.is_highlighting = true;
            return Some(Effect::Highlight(diff.commit.clone(), changes, chunk));
        }
        let (repo, work) = match &mut view.content {
            Content::File(file) => {
                return std::mem::take(&mut file.is_wanted)
                    .then(|| Effect::LoadText(file.run.clone(), file.source.clone()));
            }
            Content::Gate(gate) => (
                gate.repo,
                gate.work().filter(|work| loaded(work).is_none())?,
            ),
            Content::Diff(repo, work, _) => (*repo, &*work),
            _ => return None,
        };
        (!std::mem::replace(&mut self.is_loading_changes, true))
            .then(|| Effect::LoadChanges(repo, work.clone()))
    }

    /// The window's title, which says how many gates wait.
    pub fn title(&self) -> String {
        let names: Vec<_> = self
            .board()
            .repos
            .iter()
            .map(|repo| repo.name.as_str())
            .collect();
        let waiting = Some(self.lists.shown.recent_gates)
            .filter(|count| *count > 0)
            .map(|count| format!("{count} waiting · "));
        format!(
            "{}{} · loopdeck",
            waiting.unwrap_or_default(),
            names.join(", ")
        )
    }

    /// The action that leads to the screen that is showing.
    pub fn tab(&self) -> Action {
        match (self.views.first().map(|view| &view.content), self.screen) {
            (Some(Content::Budget), _) => Action::Budget,
            (Some(Content::Digest), _) => Action::Digest,
            (Some(Content::History), _) => Action::History,
            (_, Screen::Runs) => Action::Runs,
            (_, Screen::Gates) => Action::Gates,
        }
    }

    pub fn key_name(&self, action: Action) -> String {
        self.keymap.label(action)
    }
}

impl Focus {
    /// The unmerged commits in view: the gate's, else the run's.
    pub(super) fn work(&self) -> Option<&Merge> {
        self.gate
            .as_ref()
            .and_then(|gate| gate.work())
            .or_else(|| self.run.as_ref()?.shown_work())
    }
}
