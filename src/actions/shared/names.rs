//! How a question or a message names the run or the gate that it is about.

use crate::model::{Gate, Run, truncate};

/// A longer title would push the rest of a question off its row.
const MAX_TITLE_BYTES: usize = 60;

/// Gives a run's title in quotes, or else its id.
pub fn of_run(run: &Run) -> String {
    run.title().map_or_else(|| run.id().to_string(), quoted)
}

/// Gives a gate's title in quotes, or else its branch or run.
pub fn of_gate(gate: &Gate) -> String {
    gate.title().map_or_else(|| gate.name().into(), quoted)
}

fn quoted(title: &str) -> String {
    format!("“{}”", truncate(title, MAX_TITLE_BYTES))
}
