//! The state that belongs to no one screen, view or dialog, and that all of them may read.

mod absence;
mod diffs;
mod indexed_board;
mod jobs;
mod typing;

use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::layout::Size;

use super::keys::{Keymap, Keystroke};
use crate::Error;
use crate::model::{Board, BoardRepo, Gate, Merge, QueueStatus, RepoIndex, Run, Time};
use crate::pages::{Span, lists};
pub use absence::Absence;
use diffs::DiffLoader;
pub use indexed_board::{HistoryStamp, IndexedBoard};
use jobs::BackgroundJobs;
pub use typing::{TYPING_PAUSE, Typing};

/// The time at which a message is handled.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    /// The time of day, from which ages are worked out.
    pub wall: Time,
    /// The monotonic time, from which delays are measured.
    pub instant: Instant,
}

/// The run and the gate that a key would act on.
#[derive(Debug, Clone, Default)]
pub struct Focus {
    pub run: Option<Arc<Run>>,
    pub gate: Option<Arc<Gate>>,
}

impl Focus {
    /// Focuses on a run, and on the gate at which it waits.
    pub fn on_run(run: &Arc<Run>, board: &Board) -> Self {
        Self {
            run: Some(run.clone()),
            gate: board.gate_of(run).cloned(),
        }
    }

    /// Returns the gate's unmerged work, or else the run's.
    pub fn work(&self) -> Option<&Merge> {
        let gate_work = self.gate.as_ref().and_then(|gate| gate.work());
        gate_work.or_else(|| self.run.as_ref()?.shown_work())
    }

    /// Returns whether loopdeck is driving the run at this moment.
    pub fn is_being_driven(&self) -> bool {
        let driven = self.run.as_ref().and_then(|run| run.driven.as_ref());
        driven.is_some_and(|driven| driven.is_live)
    }
}

/// A key that was pressed, and when.
#[derive(Debug, Clone, Copy)]
pub struct KeyPress {
    pub key: Keystroke,
    pub time: Instant,
}

/// The settings, the board, and the state that several parts of the console have in common.
pub struct Shared {
    pub keymap: Keymap,
    pub clock: Clock,
    /// The size of the window.
    pub size: Size,
    /// The reason why this process may not decide, if it may not.
    pub decision_ban: Option<Error>,
    pub indexed: IndexedBoard,
    /// The one repository on show. With `None`, all of them are.
    pub repo_filter: Option<RepoIndex>,
    /// The text that filters the Runs, Gates and Queue screens.
    pub list_filter: String,
    pub focus: Focus,
    /// While a dialog handles a key, this is still the key before it.
    pub last_press: Option<KeyPress>,
    /// Like `last_press`, this lacks the key that is being handled.
    pub typing: Typing,
    /// The repository of the last decision that was confirmed here, and how many decisions the
    /// board showed for it at that moment.
    last_confirmed: Option<(RepoIndex, usize)>,
    pub absence: Absence,
    pub diffs: DiffLoader,
    pub jobs: BackgroundJobs,
}

impl Shared {
    pub fn new(keymap: Keymap, size: Size, clock: Clock) -> Self {
        Self {
            keymap,
            clock,
            size,
            decision_ban: None,
            indexed: IndexedBoard::default(),
            repo_filter: None,
            list_filter: String::new(),
            focus: Focus::default(),
            last_press: None,
            typing: Typing::default(),
            last_confirmed: None,
            absence: Absence::default(),
            diffs: DiffLoader::default(),
            jobs: BackgroundJobs::default(),
        }
    }

    pub fn board(&self) -> &Arc<Board> {
        &self.indexed.board
    }

    /// Takes a new board, and returns the previous one.
    pub fn replace_board(&mut self, indexed: IndexedBoard) -> IndexedBoard {
        self.absence.update_news(&indexed.board);
        std::mem::replace(&mut self.indexed, indexed)
    }

    pub fn shows_repo(&self, repo: RepoIndex) -> bool {
        self.repo_filter.is_none_or(|shown| shown == repo)
    }

    pub fn shown_repos(&self) -> impl Iterator<Item = RepoIndex> {
        (0..self.board().repos.len())
            .map(RepoIndex)
            .filter(|repo| self.shows_repo(*repo))
    }

    /// Returns the repositories from which a list's rows take their names. It is empty while the
    /// operator has chosen one repository, so that the rows do not repeat its name.
    pub fn repos_to_name(&self) -> &[BoardRepo] {
        if self.repo_filter.is_some() {
            &[]
        } else {
            &self.board().repos
        }
    }

    /// Returns the column that names a row's repository. It is empty while only one is on show.
    pub fn repo_name(&self, repo: RepoIndex) -> Span {
        lists::repo_name(self.repos_to_name(), repo)
    }

    pub fn shown_queues(&self) -> impl Iterator<Item = &QueueStatus> + Clone {
        let queues = self.board().queues.iter();
        queues.filter(|queue| self.shows_repo(queue.repo))
    }

    /// Returns the repository that a key acts in.
    pub fn focused_repo(&self) -> RepoIndex {
        let run_repo = self.focus.run.as_ref().map(|run| run.repo);
        let gate_repo = self.focus.gate.as_ref().map(|gate| gate.repo);
        run_repo
            .or(gate_repo)
            .or(self.repo_filter)
            .unwrap_or_default()
    }

    /// Returns the board's indexes of the recent gates in the repositories on show. The list filter
    /// does not apply to them.
    pub fn waiting_gates(&self) -> impl Iterator<Item = usize> {
        (0..self.indexed.recent_gate_count)
            .filter(|index| self.shows_repo(self.board().gates[*index].repo))
    }

    /// Returns whether the previous key was this same key, and came less than `interval` ago.
    pub fn is_repeat(&self, key: Keystroke, interval: Duration) -> bool {
        self.last_press
            .is_some_and(|press| press.key == key && self.clock.instant - press.time < interval)
    }

    pub fn record_key_press(&mut self, key: Keystroke) {
        self.absence
            .record_presence(&self.indexed.board, self.clock.wall);
        self.typing.record(key, self.clock.instant);
        self.last_press = Some(KeyPress {
            key,
            time: self.clock.instant,
        });
    }

    fn decision_count(&self, repo: RepoIndex) -> usize {
        let repo = self.board().repos.get(repo.0);
        repo.map_or(0, |repo| repo.decisions.len())
    }

    /// Notes that a decision is being made, which a later board will show.
    pub fn expect_decision(&mut self, repo: RepoIndex) {
        // An earlier decision that the board still lacks would otherwise pass for this one.
        let expected_before = match self.last_confirmed {
            Some((last_repo, count)) if last_repo == repo => count + 1,
            _ => 0,
        };
        self.last_confirmed = Some((repo, self.decision_count(repo).max(expected_before)));
    }

    /// Notes that the expected decision was refused.
    pub fn expect_no_decision(&mut self) {
        self.last_confirmed = None;
    }

    /// Returns the repository in which a decision was made that the board does not show yet.
    pub fn unseen_decision(&self) -> Option<RepoIndex> {
        let (repo, count_before) = self.last_confirmed?;
        (self.decision_count(repo) <= count_before).then_some(repo)
    }

    pub fn detect_absence(&mut self) {
        self.absence.detect(&self.indexed.board, self.clock.wall);
    }
}
