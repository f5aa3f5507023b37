//! The board (all the runs and gates), with the search indexes and totals that take a pass over all
//! of it. They are built on the thread that watches for changes, so that a key press costs no more
//! with ten thousand runs than with ten.

use std::iter::zip;
use std::sync::Arc;

use memchr::memmem::Finder;

use crate::model::{Board, Gate, RepoIndex, Run, Time};
use crate::pages::lists;

/// A cheap fingerprint of a board. The History screen compares it with the last one, to tell
/// whether it must load the history again. The sums mean nothing by themselves.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct HistoryStamp {
    /// Grows when a repository's refs, ledgers or decisions change.
    revision_sum: u64,
    run_count: usize,
    /// The sum of the runs' `RunState` discriminants, which shifts when a run changes state.
    run_state_sum: usize,
}

#[derive(Debug, Clone, Default)]
pub struct IndexedBoard {
    pub board: Arc<Board>,
    pub history_stamp: HistoryStamp,
    /// Has one row for each of `board.runs`, in the same order.
    pub run_index: Arc<SearchIndex>,
    /// Has one row for each of `board.gates`, in the same order.
    pub gate_index: Arc<SearchIndex>,
    /// How many of the board's gates, which are newest first, are recent. The lists fold the rest
    /// away under "Older".
    pub recent_gate_count: usize,
}

impl IndexedBoard {
    /// Indexes a board. Changes are nearly always near the start of `board.runs`, so the rows for
    /// the unchanged runs at its end are copied from the index in `previous`.
    pub fn new(board: Board, previous: &Self, now: Time) -> Self {
        let unchanged_count = zip(board.runs.iter().rev(), previous.board.runs.iter().rev())
            .take_while(|(run, previous_run)| Arc::ptr_eq(run, previous_run))
            .count();
        let mut run_index = SearchIndex::default();
        for run in &board.runs[..board.runs.len() - unchanged_count] {
            run_index.push_row(run_words(run, &board));
        }
        run_index.copy_last_rows(&previous.run_index, unchanged_count);

        let mut gate_index = SearchIndex::default();
        for gate in &board.gates {
            gate_index.push_row(gate_words(gate, &board));
        }

        Self {
            history_stamp: HistoryStamp {
                revision_sum: board.repos.iter().map(|repo| repo.revision).sum(),
                run_count: board.runs.len(),
                run_state_sum: board.runs.iter().map(|run| run.state as usize).sum(),
            },
            run_index: Arc::new(run_index),
            gate_index: Arc::new(gate_index),
            recent_gate_count: board
                .gates
                .partition_point(|gate| !gate.is_folded_away(now)),
            board: Arc::new(board),
        }
    }
}

/// Returns the words by which the filter finds a run.
fn run_words<'a>(run: &'a Run, board: &'a Board) -> impl Iterator<Item = &'a str> {
    let loop_title = run
        .definition
        .as_ref()
        .map_or("", |definition| &definition.title);
    let verdict = run.verdict.as_ref().map_or("", |verdict| &verdict.words);
    // Only the verdict's first word counts, because the remarks after it may mention any outcome.
    let verdict_label = verdict.split(' ').next().unwrap_or_default();
    let (standing_word, _role) = lists::status_word(run);
    let words = [
        run.id().as_str(),
        run.title().unwrap_or(""),
        loop_title,
        run.branch().unwrap_or(""),
        run.state.into_str(),
        standing_word,
        repo_word(board, run.repo),
        verdict_label,
    ];
    words
        .into_iter()
        .chain(run.flags.iter().map(|flag| flag.kind.into_str()))
}

/// Returns the words by which the filter finds a gate.
fn gate_words<'a>(gate: &'a Gate, board: &'a Board) -> impl Iterator<Item = &'a str> {
    let alarms = gate.flags.iter().filter(|flag| flag.kind.is_alarm());
    [&gate.id, &gate.reason, repo_word(board, gate.repo)]
        .into_iter()
        .chain(alarms.map(|flag| flag.kind.into_str()))
        .chain(gate.runs.iter().map(|run| run.id().as_str()))
        .chain(gate.runs.iter().filter_map(|run| run.title()))
}

/// Returns the repository's name, or nothing if it is the only one and so would match every row.
fn repo_word(board: &Board, repo: RepoIndex) -> &str {
    if board.repos.len() > 1 {
        &board.repos[repo.0].name
    } else {
        ""
    }
}

/// The words by which each row can be found. They are in lower case and in one buffer, so that a
/// search is one pass over contiguous memory.
#[derive(Debug, Default)]
pub struct SearchIndex {
    text: Vec<u8>,
    /// The offset in `text` at which each row ends.
    row_ends: Vec<usize>,
}

impl SearchIndex {
    fn push_row<'a>(&mut self, words: impl Iterator<Item = &'a str>) {
        for word in words {
            if word.is_ascii() {
                self.text
                    .extend(word.bytes().map(|byte| byte.to_ascii_lowercase()));
            } else {
                self.text.extend(word.to_lowercase().bytes());
            }
            self.text.push(b' ');
        }
        self.row_ends.push(self.text.len());
    }

    /// Appends the last `count` rows of `source`.
    fn copy_last_rows(&mut self, source: &Self, count: usize) {
        let first_row = source.row_ends.len() - count;
        let old_start = source.row_start(first_row);
        let new_start = self.text.len();
        self.text.extend(&source.text[old_start..]);
        let old_ends = &source.row_ends[first_row..];
        self.row_ends
            .extend(old_ends.iter().map(|end| end - old_start + new_start));
    }

    fn row_start(&self, row: usize) -> usize {
        if row == 0 { 0 } else { self.row_ends[row - 1] }
    }

    fn row_text(&self, row: usize) -> &[u8] {
        &self.text[self.row_start(row)..self.row_ends[row]]
    }

    /// Returns, in ascending order, the rows that contain every word of the filter.
    pub fn search(&self, filter: &str) -> Vec<usize> {
        let filter = filter.to_lowercase();
        let finders: Vec<_> = filter.split_whitespace().map(Finder::new).collect();
        let contains = |row, word: &Finder| word.find(self.row_text(row)).is_some();
        (0..self.row_ends.len())
            .filter(|row| finders.iter().all(|word| contains(*row, word)))
            .collect()
    }
}
