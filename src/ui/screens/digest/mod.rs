//! The Digest screen: the merged changes of one repository that the operator has yet to explain.
//! Opening one of them starts its [`Quiz`].

mod draw;
mod quiz;

use std::collections::HashMap;

use crate::Result;
use crate::model::{Board, Digest, DigestScope, ObjectId, QuizQuestion, RepoIndex};
use crate::ui::availability::{NOTHING_TO_OPEN, Obstacle, require, require_person};
use crate::ui::component::{AppCommand, Component};
use crate::ui::footer::{Hint, Hints};
use crate::ui::keys::{Action, Movement};
use crate::ui::message::{BlockingTask, Effect};
use crate::ui::shared::Shared;
use crate::ui::views::View;
use crate::ui::widgets::{Canvas, cycle, destination};
pub use quiz::Quiz;

#[derive(Default)]
pub struct DigestScreen {
    scope: DigestScope,
    /// The repository on show.
    repo: RepoIndex,
    /// The index of the selected question.
    selected: usize,
    digests: HashMap<RepoIndex, Result<Digest>>,
    /// The latest request for each repository's digest. Removing one has that digest read again.
    requests: HashMap<RepoIndex, DigestRequest>,
    is_loading: bool,
}

/// The circumstances in which a digest was asked for.
#[derive(Clone, Copy, PartialEq)]
struct DigestRequest {
    revision: u64,
    /// The digest was wanted for the screen, and not only for the count in the header.
    is_for_screen: bool,
}

impl DigestScreen {
    pub fn set_scope(&mut self, scope: DigestScope) {
        self.scope = scope;
    }

    /// Returns how many changes wait, in all repositories where the operator has begun a digest.
    pub fn waiting_count(&self) -> usize {
        self.digests
            .values()
            .flatten()
            .map(|digest| digest.unreviewed + digest.due)
            .sum()
    }

    fn digest(&self) -> Option<&Digest> {
        self.digests.get(&self.repo)?.as_ref().ok()
    }

    fn questions(&self) -> &[QuizQuestion] {
        self.digest().map_or(&[], |digest| &digest.sample)
    }

    fn selected_question(&self) -> Option<&QuizQuestion> {
        self.questions().get(self.selected)
    }

    /// Has the digest on show read again. It can change while the repository does not, because a
    /// change that the operator missed comes back after a time.
    pub(super) fn reload(&mut self) {
        self.requests.remove(&self.repo);
    }

    pub(super) fn show_repo(&mut self, repo: RepoIndex) {
        if repo != self.repo {
            self.selected = 0;
        }
        self.repo = repo;
        self.reload();
    }

    /// Returns the effect that reads the next digest that is due. The digest on screen is read
    /// whenever its repository changes, and the others only when `refresh_hidden` is set.
    pub fn load_due(
        &mut self,
        board: &Board,
        is_on_top: bool,
        refresh_hidden: bool,
    ) -> Option<Effect> {
        if !board.complete || self.is_loading {
            return None;
        }
        for (index, repo) in board.repos.iter().enumerate() {
            let index = RepoIndex(index);
            let request = DigestRequest {
                revision: repo.revision,
                is_for_screen: is_on_top && index == self.repo,
            };
            let is_due = match self.requests.get(&index) {
                None => true,
                Some(latest) if request.is_for_screen => *latest != request,
                Some(latest) => refresh_hidden && latest.revision != request.revision,
            };
            if is_due {
                self.requests.insert(index, request);
                self.is_loading = true;
                let task = BlockingTask::LoadDigest {
                    scope: self.scope,
                    may_begin: request.is_for_screen,
                };
                return Some(task.in_repo(index));
            }
        }
        None
    }

    /// Takes a digest that has been read. The selection stays on its change if that is still there.
    pub fn receive_digest(&mut self, repo: RepoIndex, digest: Option<Result<Digest>>) {
        self.is_loading = false;
        // The request has been withdrawn, so this digest may lack an answer that was just recorded.
        if !self.requests.contains_key(&repo) {
            return;
        }

        let selected_commit = self
            .selected_question()
            .map(|question| question.change.commit.id.clone());
        if let Some(digest) = digest {
            self.digests.insert(repo, digest);
        }
        let questions = self.questions();
        let new_index = selected_commit.and_then(|commit| {
            questions
                .iter()
                .position(|question| is_about(question, &commit))
        });
        let last_index = questions.len().saturating_sub(1);
        self.selected = new_index.unwrap_or(self.selected).min(last_index);
    }

    /// Edits a repository's questions to match what a quiz has saved, and has its digest read
    /// again. The edit keeps the list true until that is done.
    fn amend_questions(&mut self, repo: RepoIndex, edit: impl FnOnce(&mut Vec<QuizQuestion>)) {
        if let Some(Ok(digest)) = self.digests.get_mut(&repo) {
            edit(&mut digest.sample);
        }
        self.requests.remove(&repo);
    }
}

fn is_about(question: &QuizQuestion, commit: &ObjectId) -> bool {
    question.change.commit.id == *commit
}

impl Component for DigestScreen {
    fn navigate(&mut self, movement: Movement, shared: &Shared) -> Option<AppCommand> {
        let repo_count = shared.board().repos.len();
        let last_index = self.questions().len().saturating_sub(1);
        // The questions are few, so all of them count as one page.
        let page_height = last_index;
        if matches!(movement, Movement::Left | Movement::Right) && repo_count > 1 {
            self.show_repo(RepoIndex(cycle(self.repo.0, repo_count, movement)));
        } else if let Some(index) = destination(movement, self.selected, last_index, page_height) {
            self.selected = index;
        }
        None
    }

    /// The page is short and has no scroll position, so `draw` builds it afresh.
    fn lay_out(&mut self, _shared: &Shared) {}

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        draw::screen(self, canvas, shared);
    }

    fn hints(&self, shared: &Shared) -> Hints {
        const EXPLAIN: Hint = Hint::IfApplies(Action::Open, "explain");
        if shared.board().repos.len() > 1 {
            Hints::Offered(&[EXPLAIN, Hint::Sideways("repositories"), Hint::Decisions])
        } else {
            Hints::Offered(&[EXPLAIN, Hint::Decisions])
        }
    }

    fn check_open(&self, shared: &Shared) -> Result<(), Obstacle> {
        require_person(shared)?;
        require(self.selected_question().is_some(), NOTHING_TO_OPEN)
    }

    fn open(&mut self, shared: &Shared) -> Option<AppCommand> {
        let question = self.selected_question()?;
        let quiz = Quiz::new(self.repo, question, shared.clock.instant);
        let load = BlockingTask::LoadMergedChange(question.change.commit.id.clone());
        Some(AppCommand::Batch(vec![
            View::Quiz(Box::new(quiz)).into(),
            load.in_repo(self.repo).into(),
        ]))
    }
}
