//! Reads a trace table, which says how each node of a run went:
//!
//! ```text
//! | Node | Role    | Summary          | Confidence | Result |
//! |------|---------|------------------|------------|--------|
//! | 2-4  | auditor | Scanned the API. | 0.9        | PASS   |
//! ```

use crate::model::{Source, TextList, TraceRow};
use crate::sources::numbers::{leading_node_numbers, parse_score};
use crate::sources::table::{cell, find_column};
use crate::sources::text::{LabelKey, plain_value_cow};

/// The index of each column of a trace table.
pub struct TraceColumns {
    step: usize,
    role: Option<usize>,
    summary: Option<usize>,
    tools: Option<usize>,
    duration: Option<usize>,
    confidence: Option<usize>,
    result: Option<usize>,
}

impl TraceColumns {
    /// Returns the columns if this is the header of a trace. A table of nodes that has neither
    /// results nor confidences is only a plan.
    pub fn from_header(headers: &[LabelKey]) -> Option<Self> {
        let column = |names| find_column(headers, names);
        let columns = Self {
            step: column(&["node", "nodes", "nodetrack", "nodeid", "step"])?,
            role: column(&["role", "agentrole", "agent"]),
            summary: column(&[
                "reasoningsummary",
                "summary",
                "reasoning",
                "action",
                "notes",
            ]),
            tools: column(&["toolsused", "tools"]),
            duration: column(&["duration", "time", "elapsed"]),
            confidence: column(&["confidence", "conf"]),
            result: column(&["result", "outcome", "status", "verdict"]),
        };
        (columns.result.is_some() || columns.confidence.is_some()).then_some(columns)
    }

    /// Returns `None` for a row whose step is blank.
    pub fn read_row(&self, cells: &[&str], source: Source) -> Option<TraceRow> {
        let value = |column| plain_value_cow(cell(cells, column));
        let step = value(Some(self.step))?;
        let (nodes, _) = leading_node_numbers(&step);

        // The order is that of `TraceCell`.
        let mut texts = TextList::default();
        texts.extend([
            step,
            value(self.role).unwrap_or_default(),
            value(self.summary).unwrap_or_default(),
            value(self.tools).unwrap_or_default(),
            value(self.duration).unwrap_or_default(),
            value(self.result).unwrap_or_default(),
        ]);

        Some(TraceRow {
            cells: texts,
            nodes: nodes.into(),
            confidence: parse_score(cell(cells, self.confidence)),
            source,
        })
    }
}
