//! Tells new gates from those already known.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::{Board, Gate, ObjectId, RepoIndex};

/// Files and refs do not change at the same instant, so a gate may show for a moment and go.
const SETTLING: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub struct Announcer {
    /// `None` until the first reading, whose gates are not news.
    known: Option<HashSet<(RepoIndex, String)>>,
    pub due: Option<Instant>,
}

impl Announcer {
    pub fn see(&mut self, board: &Board, now: Instant) {
        match self.known {
            None if board.complete => {
                self.known = Some(
                    board
                        .gates
                        .iter()
                        .map(|gate| (gate.repo, gate.id.clone()))
                        .collect(),
                )
            }
            None => {}
            Some(_) => {
                self.due = self
                    .due
                    .or((!board.gates.is_empty()).then_some(now + SETTLING))
            }
        }
    }

    /// The gates to announce now.
    pub fn take(&mut self, board: &Board, now: Instant) -> Vec<Arc<Gate>> {
        let (Some(known), Some(_)) = (&mut self.known, self.due.take_if(|due| *due <= now)) else {
            return vec![];
        };
        // The operator's own rollback or undo is no news to them.
        let is_own_doing = |gate: &Gate| {
            let decisions = board.repos[gate.repo.0].decisions.iter();
            let moved_here = |new: &ObjectId| gate.merge().is_some_and(|merge| merge.tip == *new);
            decisions.rev().any(|made| {
                made.gate.as_ref() == Some(&gate.id)
                    || made
                        .moves
                        .as_ref()
                        .is_some_and(|moved| moved_here(&moved.new))
            })
        };
        board
            .gates
            .iter()
            .filter(|gate| known.insert((gate.repo, gate.id.clone())) && !is_own_doing(gate))
            .cloned()
            .collect()
    }
}
