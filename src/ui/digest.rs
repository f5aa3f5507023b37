//! The Digest screen, and the quiz on one change.

use std::collections::HashMap;
use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use strum::VariantArray;

use super::app::App;
use super::dialog::{ARMING, Input};
use super::diff::DiffView;
use super::keys::Action;
use super::layout;
use super::message::Effect;
use super::scroll::moved;
use super::view::{Content, View};
use crate::Result;
use crate::model::{
    Board, Changes, Digest, DigestScope, Grade, MergedChange, ObjectId, QuizQuestion, QuizStep,
    Rationale, RepoIndex,
};
use crate::pages::Role;

#[derive(Debug, Default)]
pub struct DigestScreen {
    pub scope: DigestScope,
    pub repo: RepoIndex,
    pub selected: usize,
    pub found: HashMap<RepoIndex, Result<Digest>>,
    /// The revision at which each repository was last read, and whether that was for the screen itself.
    read_at: HashMap<RepoIndex, (u64, bool)>,
    is_loading: bool,
}

impl DigestScreen {
    pub fn digest(&self) -> Option<&Digest> {
        self.found.get(&self.repo)?.as_ref().ok()
    }

    pub fn asked(&self) -> Option<&QuizQuestion> {
        self.digest()?.sample.get(self.selected)
    }

    /// How many changes wait, in the repositories where the operator has begun.
    pub fn waiting(&self) -> usize {
        self.found
            .values()
            .flatten()
            .map(|own| own.unreviewed + own.due)
            .sum()
    }

    /// Reads that repository again, since missed changes come back with time alone.
    pub fn show(&mut self, repo: RepoIndex) {
        self.selected = if repo == self.repo { self.selected } else { 0 };
        self.repo = repo;
        self.read_at.remove(&repo);
    }

    pub fn take(&mut self, repo: RepoIndex, found: Option<Result<Digest>>) {
        self.is_loading = false;
        // It was begun before an answer was recorded.
        if !self.read_at.contains_key(&repo) {
            return;
        }
        let chosen = self.asked().map(|own| own.change.commit.id.clone());
        self.found.extend(found.map(|found| (repo, found)));
        let sample = self.digest().map_or(&[][..], |own| &own.sample);
        let same = sample
            .iter()
            .position(|own| Some(&own.change.commit.id) == chosen.as_ref());
        self.selected = same
            .unwrap_or(self.selected)
            .min(sample.len().saturating_sub(1));
    }

    /// The repository on show is read whenever it changes, and the others only `now_and_then`.
    pub fn wanted(&mut self, board: &Board, is_shown: bool, now_and_then: bool) -> Option<Effect> {
        let mut repos = board
            .repos
            .iter()
            .enumerate()
            .map(|(at, own)| (RepoIndex(at), own));
        let (repo, state) = repos.find_map(|(repo, own)| {
            let state = (own.revision, is_shown && repo == self.repo);
            let is_due = match self.read_at.get(&repo) {
                Some(read) if state.1 => *read != state,
                Some(read) => now_and_then && read.0 != state.0,
                None => true,
            };
            (is_due && board.complete && !self.is_loading).then_some((repo, state))
        })?;
        self.read_at.insert(repo, state);
        self.is_loading = true;
        Some(Effect::LoadDigest {
            repo,
            scope: self.scope,
            begins: state.1,
        })
    }

    pub fn go(&mut self, action: Action, repos: usize) {
        let last = self
            .digest()
            .map_or(0, |own| own.sample.len().saturating_sub(1));
        match action {
            Action::Right if repos > 1 => self.show(RepoIndex((self.repo.0 + 1) % repos)),
            Action::Left if repos > 1 => self.show(RepoIndex((self.repo.0 + repos - 1) % repos)),
            _ => self.selected = moved(action, self.selected, last, last).unwrap_or(self.selected),
        }
    }

    /// Keeps the list true until it has been read again.
    fn amend(&mut self, quiz: &Quiz, is_graded: bool) {
        if let Some(Ok(digest)) = self.found.get_mut(&quiz.repo) {
            digest.sample.retain_mut(|own| {
                let is_same = own.change.commit.id == quiz.diff.commit;
                if is_same {
                    (own.draft, own.answer) = (quiz.input.text(), quiz.answer.clone());
                }
                !(is_same && is_graded)
            });
        }
        self.read_at.remove(&quiz.repo);
    }
}

#[derive(Debug)]
pub struct Quiz {
    pub repo: RepoIndex,
    pub change: MergedChange,
    pub diff: DiffView,
    pub rationale: Option<Rationale>,
    pub input: Input,
    /// Once it is in the journal, the record is shown.
    pub answer: Option<String>,
    /// The operator has gone back to the diff after answering.
    pub is_rereading: bool,
    /// Grades count from then on.
    pub armed_at: Instant,
}

impl Quiz {
    pub fn shows_diff(&self) -> bool {
        self.answer.is_none() || self.is_rereading
    }
}

impl App {
    pub fn quiz(&self) -> Option<&Quiz> {
        if let Content::Quiz(quiz) = &self.views.last()?.content {
            Some(quiz)
        } else {
            None
        }
    }

    pub(super) fn show_digest(&mut self, scope: DigestScope) {
        self.digest.scope = scope;
        self.digest.show(self.digest.repo);
        self.views = vec![View::new(Content::Digest)];
    }

    pub(super) fn open_quiz(&mut self) -> Option<Effect> {
        let (
            repo,
            QuizQuestion {
                change,
                draft,
                answer,
                ..
            },
        ) = (self.digest.repo, self.digest.asked()?.clone());
        let commit = change.commit.id.clone();
        self.views.push(View::new(Content::Quiz(Box::new(Quiz {
            repo,
            change,
            diff: DiffView::new(commit.clone(), Default::default()),
            rationale: None,
            input: Input::wrapping(&draft),
            answer,
            is_rereading: false,
            armed_at: self.clock.instant + ARMING,
        }))));
        Some(Effect::LoadChange(repo, commit))
    }

    pub(super) fn take_change(&mut self, commit: &ObjectId, change: Result<(Changes, Rationale)>) {
        if let Some(View {
            content: Content::Quiz(quiz),
            pager,
        }) = self.views.last_mut()
            && quiz.diff.commit == *commit
        {
            quiz.rationale = Some(
                change
                    .as_ref()
                    .map(|(_, own)| own.clone())
                    .unwrap_or_default(),
            );
            quiz.diff.fill(change.map(|(changes, _)| changes).into());
            pager.is_stale = true;
        }
    }

    /// The screen moves on only when the step is in the journal.
    pub(super) fn take_recorded(&mut self, step: QuizStep) {
        let Some(View {
            content: Content::Quiz(quiz),
            pager,
        }) = self.views.last_mut()
        else {
            return;
        };
        match step {
            QuizStep::Answer { text, .. } => {
                (quiz.answer, quiz.armed_at, pager.is_stale) =
                    (Some(text), self.clock.instant + ARMING, true);
                quiz.input = Input::wrapping("");
            }
            QuizStep::Grade { grade, .. } => {
                let said = format!("{}: {}.", quiz.diff.commit.short(), grade.into_str());
                self.digest.amend(quiz, true);
                self.views.pop();
                self.say(said, Role::Good);
            }
            QuizStep::Mark { .. } | QuizStep::Reset => {}
        }
    }

    pub(super) fn quiz_paste(&mut self, text: &str) -> Option<Effect> {
        let Content::Quiz(quiz) = &mut self.views.last_mut()?.content else {
            return None;
        };
        quiz.answer.is_none().then(|| {
            for (at, line) in text.replace("\r\n", "\n").split(['\r', '\n']).enumerate() {
                if at > 0 {
                    quiz.input.0.insert_newline();
                }
                quiz.input.paste(line);
            }
            Effect::KeepDraft(quiz.repo, quiz.diff.commit.clone(), quiz.input.text())
        })
    }

    pub(super) fn quiz_key(&mut self, event: KeyEvent) -> Option<Effect> {
        let (action, height) = (
            self.keymap.action(event.into()),
            layout::quiz(self.size, true).0.height.into(),
        );
        let View {
            content: Content::Quiz(quiz),
            pager,
        } = self.views.last_mut()?
        else {
            return None;
        };
        let (repo, commit) = (quiz.repo, quiz.diff.commit.clone());
        let is_deliberate = self.clock.instant >= quiz.armed_at;
        let is_typed = matches!(event.code, KeyCode::Char(_))
            && !event.modifiers.contains(KeyModifiers::CONTROL);
        match (&quiz.answer, event.code, action) {
            (None, _, Some(Action::Quit)) if !is_typed => return Some(Effect::Quit),
            (Some(_), _, Some(Action::Quit)) if is_deliberate => return Some(Effect::Quit),
            (_, KeyCode::Esc, _) => {
                self.digest.amend(quiz, false);
                self.views.pop();
            }
            (_, KeyCode::Tab, _) => drop(quiz.diff.go(Action::Right, height)),
            (_, KeyCode::BackTab, _) => drop(quiz.diff.go(Action::Left, height)),
            (
                None,
                KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown,
                Some(action),
            ) => {
                quiz.diff.go(action, height);
            }
            (None, KeyCode::Enter, _) if event.modifiers != KeyModifiers::ALT => {
                match quiz.input.text() {
                    text if text.trim().is_empty() => {
                        self.say("Type an answer first. A guess will do.".into(), Role::Warn)
                    }
                    text => {
                        let horizon = self.digest.digest().and_then(|own| own.horizon.clone());
                        return Some(Effect::Record(
                            repo,
                            QuizStep::Answer {
                                commit,
                                text,
                                horizon,
                            },
                        ));
                    }
                }
            }
            (None, code, _) => {
                if code == KeyCode::Enter {
                    quiz.input.0.insert_newline()
                } else {
                    quiz.input.key(event)
                };
                return Some(Effect::KeepDraft(repo, commit, quiz.input.text()));
            }
            // What was typed past the Enter is no grade.
            (Some(_), ..) if !is_deliberate => quiz.armed_at = self.clock.instant + ARMING,
            (Some(_), KeyCode::Char(letter @ ('g' | 'p' | 'm')), _)
                if is_typed && quiz.rationale.is_some() =>
            {
                let grade = *Grade::VARIANTS
                    .iter()
                    .find(|own| own.into_str().starts_with(letter))?;
                return Some(Effect::Record(repo, QuizStep::Grade { commit, grade }));
            }
            (Some(_), _, Some(Action::Diff)) => quiz.is_rereading ^= true,
            (Some(_), _, Some(action)) if quiz.is_rereading => drop(quiz.diff.go(action, height)),
            (Some(_), _, action) => drop(action.map(|action| pager.scroll(action))),
        }
        None
    }
}
