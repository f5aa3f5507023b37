//! What keys do.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::app::{App, Effect};
use super::dialog::{self, Choice, Choose, Dialog, Input, Reply};
use super::diff::{DiffRow, DiffView};
use super::keys::{Action, Key};
use super::launcher;
use super::layout;
use super::lists::Screen;
use super::scroll::{Cursor, moved};
use super::view::{Content, Tab, View};
use crate::actions::rollback::{self, Target};
use crate::actions::{Request, steer, waive};
use crate::model::*;
use crate::pages::{Role, span};

impl App {
    pub(super) fn key(&mut self, event: KeyEvent) -> Option<Effect> {
        let key = Key::from(event);
        (self.status, self.lists.is_pinned, self.lists.awaited) = (None, true, None);
        let effect = match (self.dialog.take(), self.keymap.action(key)) {
            (dialog, Some(Action::Suspend))
                if (dialog.is_none() && self.quiz().is_none()) || !key.modifiers.is_empty() =>
            {
                self.dialog = dialog;
                Some(Effect::Suspend)
            }
            (Some(dialog), _) => self.dialog_key(dialog, event),
            (None, _) if self.quiz().is_some() => self.quiz_key(event),
            (None, Some(action)) => self.act(action),
            (None, None) => None,
        };
        self.absence.take_key(&self.lists.shown.board, self.clock.wall);
        self.last_press = Some((key, self.clock.instant));
        effect
    }

    pub(super) fn paste(&mut self, text: &str) -> Option<Effect> {
        match &mut self.dialog {
            None => return self.quiz_paste(text),
            Some(Dialog::Filter(input)) => {
                input.paste(text);
                let filter = input.text();
                self.set_filter(filter);
            }
            // A production run's name is typed, and never pasted.
            Some(Dialog::Confirm(confirm)) if confirm.name.is_none() => {
                confirm.note.iter_mut().for_each(|note| note.paste(text))
            }
            Some(Dialog::Launch(launcher)) => launcher.paste(text),
            _ => {}
        }
        None
    }

    pub fn top(&self) -> Option<&Content> {
        self.views.last().map(|view| &view.content)
    }

    /// That of the list on screen, if there is one.
    pub fn filter(&self) -> Option<&str> {
        match self.top() {
            None => Some(&self.lists.filter),
            Some(Content::History) => Some(&self.history.filter),
            Some(_) => None,
        }
    }

    fn set_filter(&mut self, filter: String) {
        if self.views.is_empty() { self.lists.set_filter(filter) } else { self.history.filter = filter }
    }

    /// Why the action does not apply here, if it does not.
    pub fn obstacle(&self, action: Action) -> Option<String> {
        let (run, gate) = (self.focus.run.as_deref(), self.focus.gate.as_deref());
        let decides = matches!(
            action,
            Action::Approve
                | Action::AllowForRun
                | Action::Propose
                | Action::Defer
                | Action::Reject
                | Action::Dismiss
                | Action::Rollback
                | Action::Resume
                | Action::Undo
                | Action::UndoHere
                | Action::Note
                | Action::Check
        );
        let undoable =
            |repo: RepoIndex, run| self.board().repos.get(repo.0).is_some_and(|repo| repo.last_undoable(run).is_some());
        let unless = |applies: bool, why: &str| (!applies).then(|| why.to_owned());
        let refused = |run, what| Some(format!("Cannot {what}: {}.", steer::refusal(run, what)));
        match (action, run) {
            _ if decides && self.refusal.is_some() => self.refusal.as_ref().map(ToString::to_string),
            (Action::Open, _) if matches!(self.top(), Some(Content::Digest)) && self.refusal.is_some() => {
                self.refusal.as_ref().map(ToString::to_string)
            }
            (Action::Undo, _) => unless(undoable(self.board().last_decided(), None), "There is no decision to undo."),
            (Action::Open, _) => unless(self.can_open(), "There is nothing to open here."),
            (Action::Repository, _) => unless(
                self.board().repos.len() > 1,
                "Only one repository is open. Name several, or list them as `repositories` in config.toml.",
            ),
            (Action::Fetch, _) => unless(self.fetching.is_none(), "A fetch is under way."),
            (Action::Filter, _) => unless(self.filter().is_some(), "Only the lists can be filtered."),
            (Action::Edit, _) => unless(self.editable().is_some(), "There is no file to open here."),
            (Action::Diff | Action::Stop | Action::Output, None) => Some("Select a run or a gate first.".into()),
            (Action::AllowForRun, _) => unless(
                gate.is_some_and(|gate| gate.kind() == "tool" && !gate.is_production()),
                "Only a tool gate's command can be allowed for the run, and not a production one.",
            ),
            (Action::Propose, _) => unless(
                gate.is_some_and(|gate| gate.merge().is_some() && !gate.is_in_review()),
                "Only a merge gate that is not yet in review can become a pull request.",
            ),
            (Action::Defer, _) => unless(
                gate.is_some_and(|gate| !waive::deferrable(gate).is_empty()),
                "Only an open finding of a halted, driven run can be deferred.",
            ),
            (Action::Weakened, _) => unless(
                gate.is_some_and(|gate| !gate.evidence.audit.weakened.is_empty()),
                "No weakened test is known here.",
            ),
            (Action::Approve | Action::Reject | Action::Dismiss, None) if gate.is_some() => None,
            (_, None) if decides => Some("Select a run or a gate first.".into()),
            (Action::Approve | Action::Reject | Action::Dismiss | Action::Check, Some(run)) if gate.is_none() => {
                Some(self.why_no_gate(run))
            }
            (Action::Approve, _) => unless(
                gate.is_some_and(|gate| gate.subject != Subject::Halt || gate.limit().is_some()),
                "A halt has nothing to merge: resume, reject or dismiss it.",
            ),
            (Action::Rollback, Some(run)) if !run.controls.roll_back => {
                Some(format!("Cannot roll back: {}.", rollback::refusal(run)))
            }
            (Action::Resume, Some(run)) if !run.controls.resume => refused(run, "resume"),
            (Action::Resume, _) => unless(
                !gate.is_some_and(|gate| matches!(&gate.subject, Subject::Step(asked) if asked.is_before)),
                "This node waits for approval: approve or reject that.",
            ),
            (Action::Stop, Some(run)) if !run.controls.stop => refused(run, "stop"),
            (Action::Note, Some(run)) if !run.controls.note => refused(run, "steer"),
            (Action::Check, _) => unless(self.work().is_some(), "This run has no commits to check."),
            (Action::Output, Some(run)) => unless(
                run.driven.as_ref().is_some_and(|driven| driven.log.is_some()),
                "There is no output: loopdeck has made no call for this run.",
            ),
            (Action::UndoHere, Some(run)) => {
                unless(undoable(run.repo, Some(run.id())), "There is no decision on this run to undo.")
            }
            (Action::Diff, _) if matches!(self.top(), Some(Content::Diff(..))) => Some("This is the diff.".into()),
            (Action::Diff, _) => {
                unless(self.work().is_some(), "This run has no unmerged commits, so there is no diff.")
            }
            _ => None,
        }
    }

    fn why_no_gate(&self, run: &Run) -> String {
        let closed = run
            .decisions
            .iter()
            .rfind(|decision| !decision.undone && matches!(decision.act, Act::Reject { .. } | Act::Dismiss));
        let why = match (run.state, closed) {
            _ if !self.board().complete => "the repository is still being read".into(),
            (RunState::Running, _) => "this run is still going".into(),
            (RunState::Interrupted, _) => "this run was cut off, and can be resumed".into(),
            _ if run.is_history => "this run's work has reached the base".into(),
            (_, Some(closed)) => {
                format!("it was closed by a {}, which {} undoes", closed.act.noun(), self.key_name(Action::UndoHere))
            }
            _ if run.outcome().is_none() => "this run has given no verdict".into(),
            _ if run.owners.is_empty() => "this run has no unmerged work".into(),
            _ => "another run on its branch has not ended".into(),
        };
        format!("No gate: {why}.")
    }

    fn can_open(&self) -> bool {
        match self.top() {
            None => self.detail.is_some() || (self.screen == Screen::Gates && self.lists.is_on_fold()),
            Some(Content::Run(..) | Content::Gate(_)) => self.editable().is_some(),
            Some(Content::Digest) => self.digest.asked().is_some(),
            Some(Content::History) => self.history.moment().is_some(),
            Some(_) => false,
        }
    }

    /// The place in a file that the screen is showing.
    fn editable(&self) -> Option<(RepoIndex, Place, Source)> {
        let view = self.views.last();
        if let Some(View { content: Content::Diff(repo, work, diff), .. }) = view {
            let (file, row) = diff.row(diff.top)?;
            let file = &diff.files()[file];
            let from = if let DiffRow::Line(line) = row { line } else { 0 };
            let line = file.lines[from..]
                .iter()
                .find(|line| line.kind != LineKind::Removed && line.number > 0)
                .map_or(1, |line| line.number);
            let place = Place::Branch { name: work.branch.clone(), commit: work.tip.clone() };
            return Some((*repo, place, Source::new(&file.path.as_path().into(), line)));
        }
        let run = self.focus.run.as_ref()?;
        let source = match view.map(|view| (&view.content, view.pager.source())) {
            Some((Content::File(file), shown)) => shown.unwrap_or(&file.source).clone(),
            Some((Content::Run(_, tab), selected)) if *tab != Tab::Overview => selected?.clone(),
            _ => {
                let last_checkpoint = || run.account.attempts.last().map(|attempt| attempt.claims.source.clone());
                let any_file = || run.account.files.first().map(|file| Source::new(&file.path, 1));
                run.verdict.as_ref().map(|verdict| verdict.source.clone()).or_else(last_checkpoint).or_else(any_file)?
            }
        };
        Some((run.repo, run.place.clone(), source))
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        if let Some(why) = self.obstacle(action) {
            self.say(why, Role::Warn);
            return None;
        }
        let (run, gate) = (self.focus.run.clone(), self.focus.gate.clone());
        let repo = run
            .as_ref()
            .map(|run| run.repo)
            .or(gate.as_ref().map(|gate| gate.repo))
            .or(self.lists.repo)
            .unwrap_or_default();
        match action {
            Action::Approve => return Some(self.prepare(repo, Request::Approve(gate?))),
            Action::AllowForRun => return Some(self.prepare(repo, Request::AllowForRun(gate?))),
            Action::Reject => return Some(self.prepare(repo, Request::Reject(gate?))),
            Action::Propose => return Some(self.prepare(repo, Request::Propose(gate?))),
            Action::Defer => {
                let gate = gate?;
                let options = waive::deferrable(&gate).into_iter().map(|own| {
                    let (id, severity) =
                        (own.id.clone().unwrap_or_default(), own.severity.map_or("unrated", Severity::word));
                    let row = vec![
                        span(format!("{severity:9}"), Role::Warn),
                        span(format!("{id} "), Role::Strong),
                        span(&own.text, Role::Text),
                    ];
                    (row, Choice::Request(repo, Request::Defer(gate.clone(), id)))
                });
                let mut options: Vec<_> = options.collect();
                if options.len() == 1 {
                    return self.choose(options.pop()?.1);
                }
                self.dialog =
                    Some(Dialog::Choose(Choose { title: "Defer which finding?", options, cursor: Cursor::default() }));
            }
            Action::Dismiss => return Some(self.prepare(repo, Request::Dismiss(gate?))),
            Action::Resume => return Some(self.prepare(repo, Request::Resume(run?))),
            Action::Stop => return Some(self.prepare(repo, Request::Stop(run?))),
            Action::Note => return Some(self.prepare(repo, Request::Note(run?))),
            Action::Check => return Some(self.prepare(repo, Request::Check(gate?))),
            Action::New => return Some(Effect::LoadOffer(self.ask(), self.board().clone(), repo)),
            Action::Output => {
                let log = run.as_ref()?.driven.as_ref()?.log.clone()?;
                self.views.pop_if(|view| matches!(view.content, Content::File(_)));
                self.views.push(View::file(run?, log, true));
            }
            Action::Undo => return Some(self.prepare(self.board().last_decided(), Request::Undo(None))),
            Action::UndoHere => return Some(self.prepare(repo, Request::Undo(Some(run?.id().clone())))),
            Action::Rollback => {
                // A gate's work may hold uncommitted changes too, and a rollback is among commits.
                let work = gate.as_ref().and_then(|gate| gate.merge()).or(run.as_ref()?.work.as_ref())?.clone();
                let run = run?;
                return Some(Effect::LoadLine(self.ask(), self.board().clone(), run, work));
            }
            Action::Edit => return self.editable().map(|(repo, place, source)| Effect::Edit(repo, place, source)),
            Action::Rescan => return Some(Effect::Rescan),
            Action::Suspend => return Some(Effect::Suspend),
            Action::Quit => return Some(Effect::Quit),
            Action::Open if matches!(self.top(), Some(Content::Digest)) => return self.open_quiz(),
            Action::Open => self.open(),
            Action::Back if self.filter().is_some_and(|own| !own.is_empty()) => self.set_filter(String::new()),
            Action::Back if self.views.is_empty() => self.absence.mark_read(),
            Action::Back => drop(self.views.pop()),
            Action::Repository => self.offer_repositories(),
            Action::Fetch => return self.fetch(),
            Action::Diff | Action::Weakened => {
                if !matches!(self.top(), Some(Content::Diff(..))) {
                    let (work, audit) = (self.work()?.clone(), gate.map(|gate| gate.evidence.audit.clone()));
                    self.diffs_read.insert((repo, work.branch.clone()), work.tip.clone());
                    let diff = DiffView::new(work.tip.clone(), audit.unwrap_or_default());
                    self.views.push(View::new(Content::Diff(repo, work, diff)));
                }
                if let (Action::Weakened, Content::Diff(_, _, diff)) = (action, &mut self.views.last_mut()?.content) {
                    diff.go_to_next_weakening();
                }
            }
            Action::Help | Action::Problems | Action::Schedules | Action::Meanwhile => {
                let content = match action {
                    Action::Help => Content::Help,
                    Action::Problems => Content::Problems,
                    Action::Schedules => Content::Schedules,
                    _ => {
                        self.absence.mark_read();
                        Content::Meanwhile(self.absence.since.unwrap_or(self.clock.wall - chrono::TimeDelta::days(1)))
                    }
                };
                let is_open =
                    |view: &mut View| std::mem::discriminant(&view.content) == std::mem::discriminant(&content);
                if self.views.pop_if(is_open).is_none() {
                    self.views.push(View::new(content));
                }
            }
            Action::Filter => self.dialog = Some(Dialog::Filter(Input::new(self.filter()?))),
            Action::Palette => self.dialog = Some(Dialog::Palette(Input::new(""), Cursor::default())),
            Action::NextScreen => {
                let all = [Action::Runs, Action::Gates, Action::Budget, Action::Digest, Action::History, Action::Runs];
                return self.act(all.into_iter().skip_while(|own| *own != self.tab()).nth(1)?);
            }
            Action::Budget => self.views = vec![View::new(Content::Budget)],
            Action::Digest => self.show_digest(self.digest.scope),
            Action::History => self.views = vec![View::new(Content::History)],
            Action::Runs | Action::Gates => {
                self.screen = if action == Action::Runs { Screen::Runs } else { Screen::Gates };
                self.views.clear();
            }
            _ => self.go(action),
        }
        None
    }

    fn go(&mut self, action: Action) {
        let (list_height, body_height) =
            (layout::inner(self.panes().list).height, layout::inner(layout::body(self.size)).height);
        let scroll = match action {
            Action::DetailDown => Some(Action::Down),
            Action::DetailUp => Some(Action::Up),
            _ => None,
        };
        if let Some(view) = self.views.last_mut() {
            let (action, height) = (scroll.unwrap_or(action), body_height.into());
            match view.content {
                Content::Digest => self.digest.go(action, self.lists.shown.board.repos.len()),
                Content::History if self.history.go(action, height) => *view = View::new(Content::History),
                _ => {
                    if !view.go(action, height) && action == Action::Left {
                        self.views.pop();
                    }
                }
            }
        } else if let Some((scroll, detail)) = scroll.zip(self.detail.as_mut()) {
            for _ in 0..3 {
                detail.pager.scroll(scroll);
            }
        } else if action == Action::Right {
            self.open();
        } else {
            let (cursor, len) = match self.screen {
                Screen::Runs => (&mut self.lists.run_cursor, self.lists.runs.len()),
                Screen::Gates => (&mut self.lists.gate_cursor, self.lists.gates.len()),
            };
            cursor.at = moved(action, cursor.at, len.saturating_sub(1), list_height.into()).unwrap_or(cursor.at);
        }
    }

    fn open(&mut self) {
        let view = match (self.views.is_empty(), self.screen) {
            (true, Screen::Gates) if self.lists.is_on_fold() => return self.lists.toggle_older(),
            (true, Screen::Gates) => self.lists.gate().map(|gate| View::new(Content::Gate(gate.clone()))),
            (true, Screen::Runs) => self.lists.run().map(|run| View::new(Content::Run(run.clone(), Tab::Overview))),
            (false, _) if matches!(self.top(), Some(Content::History)) => self.history.moment().map(|own| {
                let run =
                    own.run.as_ref().and_then(|run| self.board().run_now(run)).filter(|_| own.decision().is_none());
                View::new(run.map_or_else(
                    || Content::Moment(own.clone().into()),
                    |run| Content::Run(run.clone(), Tab::Overview),
                ))
            }),
            (false, _) => {
                self.focus.run.clone().zip(self.editable()).map(|(run, (_, _, source))| View::file(run, source, false))
            }
        };
        self.views.extend(view);
    }

    fn choose(&mut self, choice: Choice) -> Option<Effect> {
        match choice {
            Choice::Request(repo, request) => return Some(self.prepare(repo, request)),
            Choice::Repository(repo) => {
                self.lists.repo = repo;
                self.lists.set_filter(self.lists.filter.clone());
                repo.into_iter().for_each(|repo| self.digest.show(repo));
            }
        }
        None
    }

    fn offer_repositories(&mut self) {
        let board = self.board();
        let option = |repo: Option<RepoIndex>| {
            let gates = board.gates[..self.lists.shown.recent_gates]
                .iter()
                .filter(|own| repo.is_none_or(|repo| repo == own.repo));
            let waiting = Some(gates.count()).filter(|gates| *gates > 0).map(|gates| format!(" · {} waiting", gates));
            let own = repo.map(|repo| &board.repos[repo.0]);
            let row = vec![
                span(own.map_or("All", |own| &own.name), Role::Strong),
                span(waiting.unwrap_or_default(), Role::Warn),
                span(own.map(|own| format!(" · {}", own.root.display())).unwrap_or_default(), Role::Dim),
            ];
            (row, Choice::Repository(repo))
        };
        let options = [None].into_iter().chain((0..board.repos.len()).map(RepoIndex).map(Some)).map(option).collect();
        let cursor = Cursor { at: self.lists.repo.map_or(0, |own| own.0 + 1), top: 0 };
        self.dialog = Some(Dialog::Choose(Choose { title: "Show which repository?", options, cursor }));
    }

    fn ask(&mut self) -> u64 {
        self.questions += 1;
        self.dialog = Some(Dialog::Preparing(self.questions));
        self.questions
    }

    fn prepare(&mut self, repo: RepoIndex, request: Request) -> Effect {
        Effect::Prepare(self.ask(), self.board().clone(), repo, request)
    }

    fn back_to_form(&mut self) -> Option<Effect> {
        self.dialog = self.draft.take_if(|draft| draft.chosen.is_some()).map(Dialog::Launch);
        None
    }

    fn launcher_reply(&mut self, dialog: Dialog, repo: RepoIndex, reply: launcher::Reply) -> Option<Effect> {
        match (dialog, &reply) {
            (Dialog::Launch(launcher), launcher::Reply::Closed | launcher::Reply::Start(_)) => {
                self.draft = Some(launcher)
            }
            (dialog, _) => self.dialog = Some(dialog),
        }
        match reply {
            launcher::Reply::Start(wish) => Some(self.prepare(repo, Request::Start(wish.into()))),
            launcher::Reply::Try(trial) => Some(Effect::Try(repo, trial)),
            launcher::Reply::Undecided | launcher::Reply::Closed => None,
        }
    }

    /// The dialog has been taken out, and is put back unless the key closes it.
    fn dialog_key(&mut self, mut dialog: Dialog, mut event: KeyEvent) -> Option<Effect> {
        if (event.code, event.modifiers) == (KeyCode::Char('c'), KeyModifiers::CONTROL) {
            // A hook may hang. Leaving is as safe as being killed.
            if matches!(dialog, Dialog::Working(_)) {
                return Some(Effect::Quit);
            }
            event = KeyCode::Esc.into();
        }
        let action = self.keymap.action(event.into());
        let room = layout::dialog_room(self.size);
        let step = |cursor: &mut Cursor, len: usize| {
            cursor.at =
                action.and_then(|action| moved(action, cursor.at, len.saturating_sub(1), room)).unwrap_or(cursor.at);
        };
        match (&mut dialog, event.code) {
            (Dialog::Working(_), _) => {}
            (Dialog::Confirm(confirm), _) => match confirm.key(event, action, self.last_press, self.clock.instant) {
                Reply::Undecided => {}
                Reply::Cancelled => return self.back_to_form(),
                Reply::Confirmed(consent) => {
                    self.dialog = Some(Dialog::Working(confirm.plan.question.clone()));
                    return Some(Effect::CarryOut(confirm.repo, confirm.plan.clone(), consent));
                }
            },
            (Dialog::Launch(launcher), _) => {
                let (repo, reply) = (launcher.repo, launcher.key(event));
                return self.launcher_reply(dialog, repo, reply);
            }
            (Dialog::Preparing(_), KeyCode::Esc) => return self.back_to_form(),
            (Dialog::Filter(_), KeyCode::Esc) => {
                self.set_filter(String::new());
                return None;
            }
            (_, KeyCode::Esc) | (Dialog::Filter(_) | Dialog::Message(_), KeyCode::Enter) => return None,
            (Dialog::Message(_) | Dialog::Pick(_) | Dialog::Choose(_), KeyCode::Char('q')) => return None,
            (Dialog::Filter(_), KeyCode::Up | KeyCode::Down) => action.into_iter().for_each(|action| self.go(action)),
            (Dialog::Filter(input), _) => {
                input.key(event);
                self.set_filter(input.text());
            }
            (Dialog::Palette(input, cursor), KeyCode::Enter) => {
                return self.act(dialog::palette(&input.text()).get(cursor.at)?.action);
            }
            (Dialog::Palette(input, cursor), KeyCode::Up | KeyCode::Down) => {
                step(cursor, dialog::palette(&input.text()).len())
            }
            (Dialog::Palette(input, cursor), _) => {
                input.key(event);
                *cursor = Cursor::default();
            }
            (Dialog::Pick(pick), KeyCode::Enter) => {
                let to = Target::Commit(pick.line.0.get(pick.cursor.at)?.commit.id.to_string());
                return Some(
                    self.prepare(
                        pick.run.repo,
                        Request::Rollback { run: pick.run.clone(), work: pick.work.clone(), to },
                    ),
                );
            }
            (Dialog::Choose(own), KeyCode::Enter) => {
                return self.choose(own.options.swap_remove(own.cursor.at).1);
            }
            (Dialog::Choose(own), _) => step(&mut own.cursor, own.options.len()),
            (Dialog::Pick(pick), _) => step(&mut pick.cursor, pick.line.0.len()),
            (Dialog::Message(message), _) => drop(action.map(|action| message.pager.scroll(action))),
            (Dialog::Preparing(_), _) => {}
        }
        self.dialog = Some(dialog);
        None
    }
}
