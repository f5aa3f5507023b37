//! What keys do.

use crossterm::event::KeyEvent;

use super::app::App;
use super::dialog::{Choice, Choose, Dialog, Input};
use super::diff::DiffView;
use super::keys::{Action, Key};
use super::layout;
use super::lists::Screen;
use super::message::Effect;
use super::scroll::{Cursor, moved};
use super::view::{Content, Tab, View};
use crate::actions::{Request, waive};
use crate::model::RepoIndex;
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
        self.absence
            .take_key(&self.lists.shown.board, self.clock.wall);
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

    pub(super) fn set_filter(&mut self, filter: String) {
        if self.views.is_empty() {
            self.lists.set_filter(filter)
        } else {
            self.history.filter = filter
        }
    }

    pub(super) fn act(&mut self, action: Action) -> Option<Effect> {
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
                    let (id, severity) = (
                        own.id.clone().unwrap_or_default(),
                        own.severity.map_or("unrated", |value| value.into_str()),
                    );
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
                self.dialog = Some(Dialog::Choose(Choose {
                    title: "Defer which finding?",
                    options,
                    cursor: Cursor::default(),
                }));
            }
            Action::Dismiss => return Some(self.prepare(repo, Request::Dismiss(gate?))),
            Action::Resume => return Some(self.prepare(repo, Request::Resume(run?))),
            Action::Stop => return Some(self.prepare(repo, Request::Stop(run?))),
            Action::Note => return Some(self.prepare(repo, Request::Note(run?))),
            Action::Check => return Some(self.prepare(repo, Request::Check(gate?))),
            Action::New => return Some(Effect::LoadOffer(self.ask(), self.board().clone(), repo)),
            Action::Output => {
                let log = run.as_ref()?.driven.as_ref()?.log.clone()?;
                self.views
                    .pop_if(|view| matches!(view.content, Content::File(_)));
                self.views.push(View::file(run?, log, true));
            }
            Action::Undo => {
                return Some(self.prepare(self.board().last_decided(), Request::Undo(None)));
            }
            Action::UndoHere => {
                return Some(self.prepare(repo, Request::Undo(Some(run?.id().clone()))));
            }
            Action::Rollback => {
                // A gate's work may hold uncommitted changes too, and a rollback is among commits.
                let work = gate
                    .as_ref()
                    .and_then(|gate| gate.merge())
                    .or(run.as_ref()?.work.as_ref())?
                    .clone();
                let run = run?;
                return Some(Effect::LoadLine(
                    self.ask(),
                    self.board().clone(),
                    run,
                    work,
                ));
            }
            Action::Edit => {
                return self
                    .editable()
                    .map(|(repo, place, source)| Effect::Edit(repo, place, source));
            }
            Action::Rescan => return Some(Effect::Rescan),
            Action::Suspend => return Some(Effect::Suspend),
            Action::Quit => return Some(Effect::Quit),
            Action::Open if matches!(self.top(), Some(Content::Digest)) => return self.open_quiz(),
            Action::Open => self.open(),
            Action::Back if self.filter().is_some_and(|own| !own.is_empty()) => {
                self.set_filter(String::new())
            }
            Action::Back if self.views.is_empty() => self.absence.mark_read(),
            Action::Back => drop(self.views.pop()),
            Action::Repository => self.offer_repositories(),
            Action::Fetch => return self.fetch(),
            Action::Diff | Action::Weakened => {
                if !matches!(self.top(), Some(Content::Diff(..))) {
                    let (work, audit) = (
                        self.work()?.clone(),
                        gate.map(|gate| gate.evidence.audit.clone()),
                    );
                    self.diffs_read
                        .insert((repo, work.branch.clone()), work.tip.clone());
                    let diff = DiffView::new(work.tip.clone(), audit.unwrap_or_default());
                    self.views.push(View::new(Content::Diff(repo, work, diff)));
                }
                if let (Action::Weakened, Content::Diff(_, _, diff)) =
                    (action, &mut self.views.last_mut()?.content)
                {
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
                        Content::Meanwhile(
                            self.absence
                                .since
                                .unwrap_or(self.clock.wall - chrono::TimeDelta::days(1)),
                        )
                    }
                };
                let is_open = |view: &mut View| {
                    std::mem::discriminant(&view.content) == std::mem::discriminant(&content)
                };
                if self.views.pop_if(is_open).is_none() {
                    self.views.push(View::new(content));
                }
            }
            Action::Filter => self.dialog = Some(Dialog::Filter(Input::new(self.filter()?))),
            Action::Palette => {
                self.dialog = Some(Dialog::Palette(Input::new(""), Cursor::default()))
            }
            Action::NextScreen => {
                let all = [
                    Action::Runs,
                    Action::Gates,
                    Action::Budget,
                    Action::Digest,
                    Action::History,
                    Action::Runs,
                ];
                return self.act(
                    all.into_iter()
                        .skip_while(|own| *own != self.tab())
                        .nth(1)?,
                );
            }
            Action::Budget => self.views = vec![View::new(Content::Budget)],
            Action::Digest => self.show_digest(self.digest.scope),
            Action::History => self.views = vec![View::new(Content::History)],
            Action::Runs | Action::Gates => {
                self.screen = if action == Action::Runs {
                    Screen::Runs
                } else {
                    Screen::Gates
                };
                self.views.clear();
            }
            _ => self.go(action),
        }
        None
    }

    pub(super) fn go(&mut self, action: Action) {
        let (list_height, body_height) = (
            layout::inner(self.panes().list).height,
            layout::inner(layout::body(self.size)).height,
        );
        let scroll = match action {
            Action::DetailDown => Some(Action::Down),
            Action::DetailUp => Some(Action::Up),
            _ => None,
        };
        if let Some(view) = self.views.last_mut() {
            let (action, height) = (scroll.unwrap_or(action), body_height.into());
            match view.content {
                Content::Digest => self.digest.go(action, self.lists.shown.board.repos.len()),
                Content::History if self.history.go(action, height) => {
                    *view = View::new(Content::History)
                }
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
            cursor.at = moved(action, cursor.at, len.saturating_sub(1), list_height.into())
                .unwrap_or(cursor.at);
        }
    }

    fn open(&mut self) {
        let view = match (self.views.is_empty(), self.screen) {
            (true, Screen::Gates) if self.lists.is_on_fold() => return self.lists.toggle_older(),
            (true, Screen::Gates) => self
                .lists
                .gate()
                .map(|gate| View::new(Content::Gate(gate.clone()))),
            (true, Screen::Runs) => self
                .lists
                .run()
                .map(|run| View::new(Content::Run(run.clone(), Tab::Overview))),
            (false, _) if matches!(self.top(), Some(Content::History)) => {
                self.history.moment().map(|own| {
                    let run = own
                        .run
                        .as_ref()
                        .and_then(|run| self.board().run_now(run))
                        .filter(|_| own.decision().is_none());
                    View::new(run.map_or_else(
                        || Content::Moment(own.clone().into()),
                        |run| Content::Run(run.clone(), Tab::Overview),
                    ))
                })
            }
            (false, _) => self
                .focus
                .run
                .clone()
                .zip(self.editable())
                .map(|(run, (_, _, source))| View::file(run, source, false)),
        };
        self.views.extend(view);
    }

    pub(super) fn choose(&mut self, choice: Choice) -> Option<Effect> {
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
            let waiting = Some(gates.count())
                .filter(|gates| *gates > 0)
                .map(|gates| format!(" · {} waiting", gates));
            let own = repo.map(|repo| &board.repos[repo.0]);
            let row = vec![
                span(own.map_or("All", |own| &own.name), Role::Strong),
                span(waiting.unwrap_or_default(), Role::Warn),
                span(
                    own.map(|own| format!(" · {}", own.root.display()))
                        .unwrap_or_default(),
                    Role::Dim,
                ),
            ];
            (row, Choice::Repository(repo))
        };
        let options = [None]
            .into_iter()
            .chain((0..board.repos.len()).map(RepoIndex).map(Some))
            .map(option)
            .collect();
        let cursor = Cursor {
            at: self.lists.repo.map_or(0, |own| own.0 + 1),
            top: 0,
        };
        self.dialog = Some(Dialog::Choose(Choose {
            title: "Show which repository?",
            options,
            cursor,
        }));
    }

    fn ask(&mut self) -> u64 {
        self.questions += 1;
        self.dialog = Some(Dialog::Preparing(self.questions));
        self.questions
    }

    pub(super) fn prepare(&mut self, repo: RepoIndex, request: Request) -> Effect {
        Effect::Prepare(self.ask(), self.board().clone(), repo, request)
    }
}
