//! Rows of a trace table.

use crate::model::{Source, TextList, TraceRow};
use crate::sources::table::{cell, column};
use crate::sources::values::{self, Key, stated_in};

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
            summary: named(&[
                "reasoningsummary",
                "summary",
                "reasoning",
                "action",
                "notes",
            ]),
            tools: named(&["toolsused", "tools"]),
            duration: named(&["duration", "time", "elapsed"]),
            confidence: named(&["confidence", "conf"]),
            result: named(&["result", "outcome", "status", "verdict"]),
        };
        (columns.result.is_some() || columns.confidence.is_some()).then_some(columns)
    }

    pub fn row(&self, cells: &[&str], source: Source) -> Option<TraceRow> {
        let texts = [
            Some(self.step),
            self.role,
            self.summary,
            self.tools,
            self.duration,
            self.result,
        ]
        .map(|at| stated_in(cell(cells, at)));
        let (nodes, mut own) = (
            values::node_numbers(texts[0].as_ref()?).0.into(),
            TextList::default(),
        );
        own.extend(texts.map(Option::unwrap_or_default));
        Some(TraceRow {
            cells: own,
            nodes,
            confidence: values::score(cell(cells, self.confidence)),
            source,
        })
    }
}
