//! A board with what the console derives from all of it. This is made on the watcher's thread, so
//! that no key costs more on ten thousand runs than on ten.

use std::sync::Arc;

use memchr::memmem::Finder;

use crate::model::Board;
use crate::pages::lists;

/// Changes when the history may have: the repositories' revisions, the number of runs, and their states.
pub type Stamp = (u64, usize, usize);

#[derive(Debug, Clone, Default)]
pub struct Shown {
    pub stamp: Stamp,
    pub board: Arc<Board>,
    pub runs: Arc<Index>,
    pub gates: Arc<Index>,
    /// Gates are newest first, so those from here on are the older ones.
    pub recent_gates: usize,
}

impl Shown {
    /// What changes is nearly always at the top, so the words of the runs below that are taken from `earlier`.
    pub fn new(board: Board, earlier: &Self, now: crate::model::Time) -> Self {
        let from_end = board.runs.iter().rev().zip(earlier.board.runs.iter().rev());
        let same = from_end
            .take_while(|(own, other)| Arc::ptr_eq(own, other))
            .count();
        let (mut runs, mut gates) = (Index::default(), Index::default());
        let repo = |at: usize| {
            if board.repos.len() > 1 {
                board.repos[at].name.as_str()
            } else {
                ""
            }
        };
        for run in &board.runs[..board.runs.len() - same] {
            let title = run
                .definition
                .as_ref()
                .map_or("", |definition| &definition.title);
            let verdict = run.verdict.as_ref().map_or("", |verdict| &verdict.words);
            let words = [
                run.id().as_str(),
                title,
                run.branch().unwrap_or(""),
                run.state.into_str(),
                lists::standing(run).0,
                repo(run.repo.0),
            ];
            // Only a verdict's label: its remarks may mention any outcome.
            runs.add(
                words
                    .into_iter()
                    .chain(verdict.split(' ').next())
                    .chain(run.flags.iter().map(|flag| flag.kind.into_str())),
            );
        }
        runs.add_last(same, &earlier.runs);
        for gate in &board.gates {
            let alarms = gate
                .flags
                .iter()
                .filter(|flag| flag.kind.is_alarm())
                .map(|flag| flag.kind.into_str());
            gates.add(
                [&gate.id, &gate.reason, repo(gate.repo.0)]
                    .into_iter()
                    .chain(alarms)
                    .chain(gate.runs.iter().map(|run| run.id().as_str())),
            );
        }
        let recent_gates = board.gates.partition_point(|gate| !gate.is_older(now));
        let states = board.runs.iter().map(|run| run.state as usize).sum();
        let stamp = (
            board.repos.iter().map(|own| own.revision).sum(),
            board.runs.len(),
            states,
        );
        Self {
            stamp,
            board: board.into(),
            runs: runs.into(),
            gates: gates.into(),
            recent_gates,
        }
    }
}

/// The words that each row can be found by, in lower case and in one piece of memory.
#[derive(Debug, Default)]
pub struct Index {
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Index {
    fn add<'a>(&mut self, words: impl Iterator<Item = &'a str>) {
        for word in words {
            match word.is_ascii() {
                true => self
                    .text
                    .extend(word.bytes().map(|byte| byte.to_ascii_lowercase())),
                false => self.text.extend(word.to_lowercase().bytes()),
            }
            self.text.push(b' ');
        }
        self.ends.push(self.text.len());
    }

    fn add_last(&mut self, rows: usize, of: &Self) {
        let first = of.ends.len() - rows;
        let (start, here) = (of.start(first), self.text.len());
        self.text.extend(&of.text[start..]);
        self.ends
            .extend(of.ends[first..].iter().map(|end| end - start + here));
    }

    fn start(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    /// The rows that hold every word of the filter.
    pub fn matching(&self, filter: &str) -> Vec<usize> {
        let filter = filter.to_lowercase();
        let finders: Vec<_> = filter.split_whitespace().map(Finder::new).collect();
        let row = |at: usize| &self.text[self.start(at)..self.ends[at]];
        (0..self.ends.len())
            .filter(|at| finders.iter().all(|finder| finder.find(row(*at)).is_some()))
            .collect()
    }
}
