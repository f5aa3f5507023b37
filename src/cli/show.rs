//! `loopdeck show` prints all that is known of one run, or a gate's brief.

use std::process::ExitCode;

use clap::Args;
use serde::Serialize;

use super::json::{self, GateJson, RunDetailJson};
use super::lookup;
use super::output::{self, FormatFlag};
use crate::board::{self, Project};
use crate::model::{Board, Gate, Run};
use crate::pages::{self, Page, Role, brief, lists, span};
use crate::rules::child_runs::family_cost_usd;
use crate::{Result, clock};

type WriteSection = fn(&mut Page, &Run);

const RUN_SECTIONS: [(&str, WriteSection); 4] = [
    ("Nodes", pages::run::nodes),
    ("Findings", pages::run::findings),
    ("Trace", pages::run::trace),
    ("Files", pages::run::files),
];

#[derive(Args)]
pub struct ShowArgs {
    #[arg(value_name = "RUN|GATE")]
    name: String,
    #[command(flatten)]
    format: FormatFlag,
}

#[derive(Serialize)]
struct GateDetailJson<'a> {
    #[serde(flatten)]
    gate: GateJson<'a>,
    brief: String,
}

pub fn run(projects: &[Project], args: &ShowArgs) -> Result<ExitCode> {
    let board = board::with_spend(board::read_for_name(projects, &args.name), projects);
    match lookup::run(&board, &args.name) {
        Ok(run) => show_run(run, &board, args.format)?,
        Err(run_error) => {
            // A part of a branch's name may match several runs, and yet only one gate.
            let gate = lookup::gate_by_id(&board, &args.name).map_err(|_| run_error)?;
            show_gate(&projects[gate.repo.0], gate, args.format)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn show_gate(project: &Project, gate: &Gate, format: FormatFlag) -> Result<()> {
    let changes = gate.work().map(|work| project.changes(work));
    let mut page = output::new_page();
    brief::brief(&mut page, gate, changes.as_ref(), clock::now());
    page.gap();
    page.line([span("Gate ", Role::Dim), span(&gate.id, Role::Text)]);

    if format.json {
        return json::print(&GateDetailJson {
            gate: GateJson::of(gate),
            brief: page.to_string(),
        });
    }
    output::print_page(&page)
}

fn show_run(run: &Run, board: &Board, format: FormatFlag) -> Result<()> {
    if format.json {
        return json::print(&RunDetailJson::of(run, board));
    }

    let mut page = output::new_page();
    pages::run::title(&mut page, run);
    let standing = format!("{} · {} · spend ", run.id(), run.state);
    page.line([
        span(standing, Role::Title),
        lists::dollars(family_cost_usd(run)),
    ]);
    if let Some(gate) = board.gate_of(run) {
        page.line([span(format!("Waits at {}", gate.id), Role::Warn)]);
    }
    pages::run::overview_below_title(&mut page, run, clock::now());
    for (title, write_section) in RUN_SECTIONS {
        page.heading(&format!("── {title} ──"));
        write_section(&mut page, run);
    }
    output::print_page(&page)
}
