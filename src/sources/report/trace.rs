//! Rows of a trace table.

use crate::model::{Source, TraceRow};
use crate::sources::table::{cell, column};
use crate::sources::values::{self, Key, stated};

pub struct Columns {
    step: usize,
    role: Option<usize>,
    summary: Option<usize>,
    tools: Option<usize>,
    duration: Option<usize>,
    confidence: Option<usize>,
    result: Option<usize>,
}

impl Columns {
    /// A table of nodes is a trace if it says how they went, and otherwise a plan.
    pub fn of(headers: &[Key]) -> Option<Self> {
        let named = |names| column(headers, names);
        let columns = Self {
            step: named(&["node", "nodes", "nodetrack", "nodeid", "step"])?,
            role: named(&["role", "agentrole", "agent"]),
            summary: named(&["reasoningsummary", "summary", "reasoning", "action", "notes"]),
            tools: named(&["toolsused", "tools"]),
            duration: named(&["duration", "time", "elapsed"]),
            confidence: named(&["confidence", "conf"]),
            result: named(&["result", "outcome", "status", "verdict"]),
        };
        (columns.result.is_some() || columns.confidence.is_some()).then_some(columns)
    }

    pub fn row(&self, cells: &[&str], source: Source) -> Option<TraceRow> {
        let step = stated(cell(cells, Some(self.step)))?;
        Some(TraceRow {
            nodes: values::node_numbers(&step).0,
            step,
            role: stated(cell(cells, self.role)),
            summary: stated(cell(cells, self.summary)),
            tools: stated(cell(cells, self.tools)),
            duration: stated(cell(cells, self.duration)),
            confidence: values::score(cell(cells, self.confidence)),
            result: stated(cell(cells, self.result)),
            source,
        })
    }
}
