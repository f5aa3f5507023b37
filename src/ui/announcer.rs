//! Notices new gates, so that the bell rings once for each.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::message::Effect;
use crate::model::{Board, Decision, Gate, RepoIndex};

/// Files and refs do not change at the same instant, so a gate may appear for a moment and go
/// again. Waiting this long keeps such a gate from being announced.
const SETTLING_TIME: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub struct Announcer {
    /// The gates that need no announcement. This is `None` until the first complete board, whose
    /// gates are not news.
    seen_gates: Option<HashSet<(RepoIndex, String)>>,
    due_at: Option<Instant>,
}

impl Announcer {
    /// Returns when the board is next to be searched for new gates.
    pub fn due_at(&self) -> Option<Instant> {
        self.due_at
    }

    pub fn receive_board(&mut self, board: &Board, now: Instant) {
        if self.seen_gates.is_none() {
            if board.complete {
                self.seen_gates = Some(board.gates.iter().map(|gate| gate_key(gate)).collect());
            }
        } else if self.due_at.is_none() && !board.gates.is_empty() {
            self.due_at = Some(now + SETTLING_TIME);
        }
    }

    /// Returns the effect that announces the new gates, once they have had time to settle.
    pub fn announce_if_due(&mut self, board: &Board, now: Instant) -> Option<Effect> {
        self.due_at.take_if(|due_at| *due_at <= now)?;
        let seen_gates = self.seen_gates.as_mut()?;

        let mut new_gates = Vec::new();
        for gate in &board.gates {
            let is_new = seen_gates.insert(gate_key(gate));
            if is_new && !was_opened_by_operator(gate, board) {
                new_gates.push(gate.clone());
            }
        }
        (!new_gates.is_empty()).then_some(Effect::Announce(new_gates))
    }
}

fn gate_key(gate: &Gate) -> (RepoIndex, String) {
    (gate.repo, gate.id.clone())
}

/// A gate that comes from the operator's own rollback or undo is no news to them.
fn was_opened_by_operator(gate: &Gate, board: &Board) -> bool {
    let decisions = &board.repos[gate.repo.0].decisions;
    decisions.iter().rev().any(|decision| {
        decision.gate.as_ref() == Some(&gate.id) || moved_branch_to_gate(decision, gate)
    })
}

fn moved_branch_to_gate(decision: &Decision, gate: &Gate) -> bool {
    match (&decision.moves, gate.merge()) {
        (Some(ref_move), Some(merge)) => ref_move.new == merge.tip,
        _ => false,
    }
}
