//! The two lists: which rows they show, and which is selected.

use std::sync::Arc;

use super::scroll::Cursor;
use super::shown::Shown;
use crate::model::{Gate, RepoIndex, Run, RunId, ScheduleStatus};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Screen {
    Runs,
    Gates,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum GateRow {
    Gate(usize),
    /// The fold over this many older gates.
    Older(usize),
}

#[derive(Debug, Default)]
pub struct Lists {
    pub shown: Shown,
    pub filter: String,
    /// The one repository on show, if it is not all.
    pub repo: Option<RepoIndex>,
    pub show_older: bool,
    /// Positions on the board.
    pub runs: Vec<usize>,
    /// Of the repositories on show, whatever is typed in the filter.
    pub run_count: usize,
    pub gates: Vec<GateRow>,
    /// The recent gates, whatever is typed in the filter.
    pub waiting: Vec<GateRow>,
    pub run_cursor: Cursor,
    pub gate_cursor: Cursor,
    /// Until the first key or the end of the first reading, the selection stays at the top.
    pub is_pinned: bool,
    /// A run that the operator has just started, to select when it shows, unless a key comes first.
    pub awaited: Option<(RepoIndex, RunId)>,
}

impl Lists {
    pub fn run(&self) -> Option<&Arc<Run>> {
        self.shown
            .board
            .runs
            .get(*self.runs.get(self.run_cursor.at)?)
    }

    pub fn gate(&self) -> Option<&Arc<Gate>> {
        match self.gates.get(self.gate_cursor.at)? {
            GateRow::Gate(at) => self.shown.board.gates.get(*at),
            GateRow::Older(_) => None,
        }
    }

    pub fn shows(&self, repo: RepoIndex) -> bool {
        self.repo.is_none_or(|own| own == repo)
    }

    pub fn schedules(&self) -> impl Iterator<Item = &ScheduleStatus> + Clone {
        self.shown
            .board
            .schedules
            .iter()
            .filter(|own| self.shows(own.repo))
    }

    pub fn is_on_fold(&self) -> bool {
        matches!(self.gates.get(self.gate_cursor.at), Some(GateRow::Older(_)))
    }

    /// Takes a new board. The selection stays on its run and gate, wherever they have gone.
    pub fn show(&mut self, shown: Shown) {
        let place = |runs: &[Arc<Run>], own: &Arc<Run>| {
            runs.iter()
                .position(|run| Arc::ptr_eq(run, own) || run.is_version_of(own))
        };
        let run = self.run().and_then(|own| place(&shown.board.runs, own));
        let gate = self.gate().and_then(|own| {
            shown
                .board
                .gates
                .iter()
                .position(|gate| gate.is_version_of(own))
        });
        let (was_pinned, was_on_fold) = (self.is_pinned, self.is_on_fold());
        self.is_pinned |= shown.board.complete;
        self.shown = shown;
        self.list(run.filter(|_| was_pinned), gate);
        if let Some(fold) = self
            .gates
            .iter()
            .position(|row| matches!(row, GateRow::Older(_)))
            .filter(|_| was_on_fold)
        {
            self.gate_cursor.follow(fold);
        }
        self.awaited
            .take()
            .into_iter()
            .for_each(|(repo, id)| self.go_to(repo, id));
    }

    pub fn go_to(&mut self, repo: RepoIndex, id: RunId) {
        match self
            .shown
            .board
            .runs
            .iter()
            .position(|run| run.repo == repo && *run.id() == id)
        {
            Some(at) => {
                self.filter.clear();
                self.repo.take_if(|own| *own != repo);
                self.list(Some(at), None);
            }
            None => self.awaited = Some((repo, id)),
        }
    }

    pub fn set_filter(&mut self, filter: String) {
        let run = self.runs.get(self.run_cursor.at).copied();
        let gate = if let Some(GateRow::Gate(at)) = self.gates.get(self.gate_cursor.at) {
            Some(*at)
        } else {
            None
        };
        self.filter = filter;
        (self.run_cursor, self.gate_cursor) = Default::default();
        self.list(run, gate);
        (self.run_cursor.top, self.gate_cursor.top) = (0, 0);
    }

    pub fn toggle_older(&mut self) {
        self.show_older ^= true;
        self.list(None, None);
    }

    /// Makes the rows, and selects these positions of the board where they are among them.
    fn list(&mut self, run: Option<usize>, gate: Option<usize>) {
        let (mut runs, mut gates) = (
            self.shown.runs.matching(&self.filter),
            self.shown.gates.matching(&self.filter),
        );
        let board = &self.shown.board;
        runs.retain(|at| self.repo.is_none() || self.shows(board.runs[*at].repo));
        gates.retain(|at| self.shows(board.gates[*at].repo));
        self.waiting = (0..self.shown.recent_gates)
            .filter(|at| self.shows(board.gates[*at].repo))
            .map(GateRow::Gate)
            .collect();
        self.runs = runs;
        self.run_count = self.repo.map_or(board.runs.len(), |repo| {
            board.runs.iter().filter(|run| run.repo == repo).count()
        });
        let (recent, older) =
            gates.split_at(gates.partition_point(|at| *at < self.shown.recent_gates));
        self.gates = recent.iter().copied().map(GateRow::Gate).collect();
        self.gates
            .extend((!older.is_empty()).then_some(GateRow::Older(older.len())));
        if self.show_older {
            self.gates.extend(older.iter().copied().map(GateRow::Gate));
        }
        if let Some(at) = run.and_then(|run| self.runs.binary_search(&run).ok()) {
            self.run_cursor.follow(at);
        }
        if let Some(at) = gate.and_then(|gate| {
            self.gates
                .iter()
                .position(|row| *row == GateRow::Gate(gate))
        }) {
            self.gate_cursor.follow(at);
        }
    }
}
