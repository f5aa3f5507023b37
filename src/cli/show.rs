//! `loopdeck show`

use std::io::Write;

use super::{json, lookup};
use crate::Result;
use crate::board::{self, Project};
use crate::model::{Board, Gate, Run};
use crate::pages::{self, Page, Role, brief, lists, span};

pub fn run(projects: &[Project], name: &str, as_json: bool) -> Result<()> {
    let board = board::read_with_spend(projects);
    // A part of a branch's name may match several runs and yet one gate.
    let gate = || lookup::gate_by_id(&board, name);
    let page = match lookup::run(&board, name) {
        Ok(run) if as_json => return json::print(&json::RunDetail::of(run, &board)),
        Ok(run) => run_page(run, &board),
        Err(error) => {
            let gate = gate().map_err(|_| error)?;
            let page = gate_page(&projects[gate.repo.0], gate);
            if as_json {
                return json::print(&json::GateDetail::of(gate, page.to_string()));
            }
            page
        }
    };
    super::print(|out| write!(out, "{page}"))
}

fn gate_page(project: &Project, gate: &Gate) -> Page {
    let mut page = Page::new(super::width());
    page.line([span(&gate.id, Role::Title)]);
    brief::brief(
        &mut page,
        gate,
        gate.work().map(|work| project.changes(work)).as_ref(),
        crate::clock::now(),
    );
    page
}

fn run_page(run: &Run, board: &Board) -> Page {
    let mut page = Page::new(super::width());
    page.line([
        span(
            format!("{} · {} · spend ", run.id(), run.state.into_str()),
            Role::Title,
        ),
        lists::dollars(run.cost_usd),
    ]);
    if let Some(gate) = board.gate_of(run) {
        page.line([span(format!("Waits at {}", gate.id), Role::Warn)]);
    }
    pages::run::overview(&mut page, run, crate::clock::now());
    type Fill = fn(&mut Page, &Run);
    let sections: [(&str, Fill); 4] = [
        ("Nodes", pages::run::nodes),
        ("Findings", pages::run::findings),
        ("Trace", pages::run::trace),
        ("Files", pages::run::files),
    ];
    for (title, fill) in sections {
        page.heading(&format!("── {title} ──"));
        fill(&mut page, run);
    }
    page
}
