//! The console's state, and how messages change it. No disk, git or clock is used in here.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::KeyEvent;
use ratatui::layout::Size;

use super::absence::Absence;
use super::announce::Announcer;
use super::dialog::{self, Confirm, Dialog, Pick, Press};
use super::diff::{Chunk, DiffView};
use super::digest::DigestScreen;
use super::history::HistoryScreen;
use super::keys::{Action, Keymap};
use super::launcher::Launcher;
use super::layout::{self, Panes};
use super::lists::{Lists, Screen};
use super::scroll::Cursor;
use super::shown::Shown;
use super::view::{Around, Content, Tab, View};
use crate::actions::check::{Trial, Tried};
use crate::actions::resume::Launch;
use crate::actions::start::Offer;
use crate::actions::{Consent, Done, Handover, Plan, Request};
use crate::model::*;
use crate::pages::{Role, Row};
use crate::rules::rollback::Line;
use crate::rules::sieve::Sieve;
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

/// Replies name their question, so that one to an outdated question is dropped.
#[derive(Debug)]
pub enum Msg {
    Board(Shown),
    Key(KeyEvent),
    Paste(String),
    Resize(Size),
    Tick,
    Changes(Merge, Result<Changes>),
    Text(Source, Result<String>),
    Highlighted(ObjectId, Chunk, Vec<Row>),
    Line(u64, Arc<Run>, Merge, Result<Line>),
    Planned(u64, RepoIndex, Result<Box<Plan>>),
    Offered(u64, RepoIndex, Result<Box<Offer>>),
    Done(RepoIndex, Result<Done>),
    /// A run has been handed to its driver.
    Driving(RepoIndex, RunId, String),
    Tried(Trial, Result<Tried>),
    /// A plan went stale, and this is how things stand now. The operator's note is kept.
    Afresh(RepoIndex, Box<Plan>, Error, String),
    /// `None` where the operator has not begun one.
    Digest(RepoIndex, Option<Result<Digest>>),
    Change(ObjectId, Result<(Changes, Rationale)>),
    Recorded(Quizzed),
    History(Arc<History>),
    /// Whether there was a remote.
    Fetched(Result<bool>),
    Failed(Error),
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    LoadChanges(RepoIndex, Merge),
    LoadText(Arc<Run>, Source),
    Highlight(ObjectId, Arc<Result<Changes>>, Chunk),
    LoadLine(u64, Arc<Board>, Arc<Run>, Merge),
    Prepare(u64, Arc<Board>, RepoIndex, Request),
    LoadOffer(u64, Arc<Board>, RepoIndex),
    LoadDigest { repo: RepoIndex, scope: DigestScope, begins: bool },
    LoadChange(RepoIndex, ObjectId),
    LoadHistory(Arc<Board>, Sieve),
    KeepDraft(RepoIndex, ObjectId, String),
    Record(RepoIndex, Quizzed),
    CarryOut(RepoIndex, Arc<Plan>, Consent),
    Try(RepoIndex, Trial),
    Launch(Launch),
    Edit(RepoIndex, Place, Source),
    Copy(String),
    Announce(Vec<Arc<Gate>>),
    Fetch(RepoIndex),
    Rescan,
    Suspend,
    Quit,
}

/// What a key would act on.
#[derive(Debug, Default)]
pub struct Focus {
    pub run: Option<Arc<Run>>,
    pub gate: Option<Arc<Gate>>,
}

/// The repositories are fetched one after another.
#[derive(Debug, Default)]
pub struct Fetching {
    pub left: Vec<RepoIndex>,
    fetched: usize,
    errors: Vec<String>,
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
    changes: Option<(Merge, Arc<Result<Changes>>)>,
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
        let awaits = |question| matches!(self.dialog, Some(Dialog::Preparing(own)) if own == question);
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
                if let Some(diff) = self.views.last_mut().and_then(View::diff).filter(|diff| diff.commit == tip) {
                    diff.highlights.insert(chunk, rows);
                }
            }
            Msg::Line(question, run, work, line) if awaits(question) => {
                self.dialog = Some(line.map_or_else(Dialog::error, |line| {
                    Dialog::Pick(Pick { run, work, line, cursor: Cursor { at: 1, top: 0 } })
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
                self.dialog = Some(launcher.map_or_else(Dialog::error, |launcher| Dialog::Launch(launcher.into())));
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
            Msg::Afresh(repo, plan, error, note) => {
                self.confirm(repo, *plan, Some(format!("Not done: {}. This is how it stands now.", error.cause)), &note)
            }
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
        effects.extend(self.digest.wanted(board, matches!(top, Some(Content::Digest)), has_aged));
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
        let times = [arming, self.announcer.due, self.status.as_ref().map(|(_, _, until)| *until)];
        times.into_iter().flatten().filter(|time| *time > self.clock.instant).fold(self.next_age_tick(), Instant::min)
    }

    fn next_age_tick(&self) -> Instant {
        let is_live =
            self.focus.run.as_ref().is_some_and(|run| run.driven.as_ref().is_some_and(|driven| driven.is_live));
        self.aged_at + if is_live { LIVE_TICK } else { AGE_TICK }
    }

    pub(super) fn say(&mut self, text: String, role: Role) {
        self.status = Some((text, role, self.clock.instant + STATUS_SHOWN));
    }

    fn confirm(&mut self, repo: RepoIndex, plan: Plan, notice: Option<String>, note: &str) {
        self.dialog =
            Some(Dialog::Confirm(Confirm::new(repo, plan, notice, note, self.last_press, self.clock.instant).into()));
    }

    fn unread_commits(&self, repo: RepoIndex, request: &Request) -> Option<String> {
        let Request::Approve(gate) = request else { return None };
        let merge = gate.merge()?;
        let read = self.diffs_read.get(&(repo, merge.branch.clone())).filter(|read| **read != merge.tip)?;
        Some(format!("The branch has moved since you read its diff at {}.", read.short()))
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

    fn take_trial(&mut self, trial: &Trial, tried: Result<Tried>) {
        if let Some(at) = self.checking.iter().position(|own| own == trial) {
            self.checking.remove(at);
            let last =
                tried.and_then(|tried| Ok((tried.commands.last().cloned().ok_or(Error::new("nothing ran"))?, tried)));
            return match last {
                Ok((last, tried)) => {
                    let cause =
                        last.exit.output.lines().last().filter(|_| !tried.passed).map(|line| format!(": {line}"));
                    let (what, at) = (format!("{} {}", last.role.word(), last.exit.headline()), tried.commit.short());
                    self.say(
                        format!("The {what} at {at}{}", cause.unwrap_or(".".into())),
                        if tried.passed { Role::Good } else { Role::Bad },
                    )
                }
                Err(error) => self.say(format!("The check could not run: {error}"), Role::Bad),
            };
        }
        let open =
            if let Some(Dialog::Launch(launcher)) = &mut self.dialog { Some(launcher) } else { self.draft.as_mut() };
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
        if matches!(self.views.last(), Some(View { content: Content::Diff(..), .. })) {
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
                if let Some(Handover::Start(launch)) = then { Some(Effect::Launch(launch)) } else { None }
            }
        }
    }

    pub(super) fn fetch(&mut self) -> Option<Effect> {
        let mut left: Vec<_> =
            (0..self.board().repos.len()).rev().map(RepoIndex).filter(|repo| self.lists.shows(*repo)).collect();
        let first = left.pop()?;
        self.fetching = Some(Fetching { left, ..Fetching::default() });
        Some(Effect::Fetch(first))
    }

    fn take_fetched(&mut self, done: Result<bool>) -> Option<Effect> {
        let own = self.fetching.as_mut()?;
        own.fetched += usize::from(done == Ok(true));
        own.errors.extend(done.err().map(|error| one_line(&error.to_string())));
        if let Some(next) = own.left.pop() {
            return Some(Effect::Fetch(next));
        }
        match self.fetching.take()? {
            Fetching { errors, .. } if !errors.is_empty() => {
                self.say(format!("The fetch failed. {}", errors.join(" · ")), Role::Bad)
            }
            Fetching { fetched: 0, .. } => self.say("There is no remote to fetch from.".into(), Role::Warn),
            _ => self.say("Fetched.".into(), Role::Good),
        }
        None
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
        self.views.iter_mut().chain(&mut self.detail).for_each(|view| view.pager.is_stale |= which(&view.content));
    }

    fn pass_time(&mut self) -> Option<Effect> {
        let now = self.clock.instant;
        self.absence.pass_time(&self.lists.shown.board, self.clock.wall);
        self.status.take_if(|(_, _, until)| *until <= now);
        if now >= self.next_age_tick() {
            self.aged_at = now;
            self.refresh(|content| {
                matches!(content, Content::Run(_, Tab::Overview | Tab::Nodes) | Content::Gate(_) | Content::Schedules)
            });
        }
        Some(self.announcer.take(&self.lists.shown.board, now)).filter(|gates| !gates.is_empty()).map(Effect::Announce)
    }

    pub fn panes(&self) -> Panes {
        match self.screen {
            Screen::Runs => {
                let notices =
                    usize::from(self.absence.news.is_some()) + usize::from(self.lists.schedules().next().is_some());
                layout::panes(self.size, notices, self.lists.waiting.len(), self.board().runs.len())
            }
            Screen::Gates => layout::panes(self.size, 0, 0, self.lists.gates.len()),
        }
    }

    /// Brings the focus, the pages and the scroll positions in line with everything else.
    fn lay_out(&mut self) {
        let panes = self.panes();
        let lists = &mut self.lists;
        let height = usize::from(layout::inner(panes.list).height);
        match self.screen {
            Screen::Runs => lists.run_cursor.keep_in_view(lists.runs.len(), height),
            Screen::Gates => lists.gate_cursor.keep_in_view(lists.gates.len(), height),
        }
        self.detail = match (self.screen, self.detail.take()) {
            (Screen::Runs, Some(view)) if matches!((&view.content, lists.run()), (Content::Run(own, _), Some(run)) if own.is_version_of(run)) => {
                Some(view)
            }
            (Screen::Gates, Some(view)) if matches!((&view.content, lists.gate()), (Content::Gate(own), Some(gate)) if own.is_version_of(gate)) => {
                Some(view)
            }
            (Screen::Runs, _) => lists.run().map(|run| View::new(Content::Run(run.clone(), Tab::Overview))),
            (Screen::Gates, _) => lists.gate().map(|gate| View::new(Content::Gate(gate.clone()))),
        };
        let body = layout::body(self.size);
        self.history.cursor.keep_in_view(self.history.timeline().len(), layout::inner(body).height.into());
        self.focus = self.find_focus();
        let work = self.work().cloned();
        let changes =
            self.changes.as_ref().filter(|(own, _)| Some(own) == work.as_ref()).map(|(_, changes)| &**changes);
        let around = Around {
            board: &self.lists.shown.board,
            keymap: &self.keymap,
            changes,
            history: &self.history,
            now: self.clock.wall,
        };
        let (view, pane) = match self.views.last_mut() {
            Some(view @ View { content: Content::Quiz(_), .. }) => (Some(view), layout::quiz(self.size, false).0),
            Some(view) => (Some(view), body),
            None => (self.detail.as_mut(), panes.detail),
        };
        if let Some(view) = view {
            let area = layout::inner(pane);
            view.lay_out(area.width.min(120).into(), area.height.into(), &around);
        }
        self.lay_out_dialog();
    }

    fn find_focus(&self) -> Focus {
        let mut contents = self.views.iter().rev().chain(&self.detail).map(|view| &view.content);
        let of_run = |run: &Arc<Run>| Focus { run: Some(run.clone()), gate: self.board().gate_of(run).cloned() };
        let focus = contents.find_map(|content| match content {
            Content::Run(run, _) => Some(of_run(run)),
            Content::File(file) => Some(of_run(&file.run)),
            // A gate's runs are worst first, and the worst is the one to resume.
            Content::Gate(gate) => Some(Focus { run: gate.runs.first().cloned(), gate: Some(gate.clone()) }),
            Content::Diff(..) => None,
            _ => Some(Focus::default()),
        });
        // Under a diff, the list's selection may have moved on to another branch.
        let diffed = if let Some(View { content: Content::Diff(_, work, _), .. }) = self.views.last() {
            Some(&work.branch)
        } else {
            None
        };
        focus.filter(|focus| diffed.is_none() || focus.work().map(|work| &work.branch) == diffed).unwrap_or_default()
    }

    pub(super) fn work(&self) -> Option<&Merge> {
        self.focus.work()
    }

    fn lay_out_dialog(&mut self) {
        let (width, room) =
            (usize::from(layout::dialog_width(self.size).saturating_sub(4)), layout::dialog_room(self.size));
        match &mut self.dialog {
            Some(Dialog::Confirm(confirm)) => {
                let room = room.saturating_sub(
                    super::draw::question_rows(confirm, width).len() + confirm.input().map_or(0, |_| NOTE_ROWS),
                );
                confirm.pager.lay_out(width, room, |page| *page = confirm.plan.page(width));
            }
            Some(Dialog::Message(message)) => {
                message.pager.lay_out(width, room, |page| dialog::fill_message(page, &message.parts))
            }
            Some(Dialog::Launch(launcher)) => {
                let (top, below) = super::draw::launcher_split(self.size, launcher);
                launcher.cursor.keep_in_view(launcher.matching().len(), top.saturating_sub(1));
                let mut pager = std::mem::take(&mut launcher.pager);
                pager.lay_out(width, below, |page| launcher.fill(page));
                launcher.pager = pager;
            }
            Some(Dialog::Choose(own)) => own.cursor.keep_in_view(own.options.len(), room),
            Some(Dialog::Pick(pick)) => pick.cursor.keep_in_view(pick.line.0.len(), room.saturating_sub(2)),
            Some(Dialog::Palette(input, cursor)) => {
                cursor.keep_in_view(dialog::palette(&input.text()).len(), room.saturating_sub(1))
            }
            _ => {}
        }
    }

    /// Asks for whatever the view on screen lacks.
    fn wanted_readings(&mut self) -> Option<Effect> {
        let height = usize::from(self.size.height);
        let loaded =
            |work: &Merge| self.changes.as_ref().filter(|(own, _)| own == work).map(|(_, changes)| changes.clone());
        let view = self.views.last_mut().or(self.detail.as_mut())?;
        if let Content::Diff(_, work, diff @ DiffView { changes: None, .. }) = &mut view.content {
            loaded(work).into_iter().for_each(|changes| diff.fill(changes));
        }
        if let Some((changes, diff)) = view.diff().and_then(|diff| Some((diff.changes.clone()?, diff))) {
            let chunk = diff.plain_chunk(height).filter(|_| !self.is_highlighting)?;
            self.is_highlighting = true;
            return Some(Effect::Highlight(diff.commit.clone(), changes, chunk));
        }
        let (repo, work) = match &mut view.content {
            Content::File(file) => {
                return std::mem::take(&mut file.is_wanted)
                    .then(|| Effect::LoadText(file.run.clone(), file.source.clone()));
            }
            Content::Gate(gate) => (gate.repo, gate.work().filter(|work| loaded(work).is_none())?),
            Content::Diff(repo, work, _) => (*repo, &*work),
            _ => return None,
        };
        (!std::mem::replace(&mut self.is_loading_changes, true)).then(|| Effect::LoadChanges(repo, work.clone()))
    }

    /// The window's title, which says how many gates wait.
    pub fn title(&self) -> String {
        let names: Vec<_> = self.board().repos.iter().map(|repo| repo.name.as_str()).collect();
        let waiting =
            Some(self.lists.shown.recent_gates).filter(|count| *count > 0).map(|count| format!("{count} waiting · "));
        format!("{}{} · loopdeck", waiting.unwrap_or_default(), names.join(", "))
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
    fn work(&self) -> Option<&Merge> {
        self.gate.as_ref().and_then(|gate| gate.work()).or_else(|| self.run.as_ref()?.shown_work())
    }
}
