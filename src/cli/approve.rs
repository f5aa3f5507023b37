//! `loopdeck approve` says yes to whatever a gate asks.

use std::process::ExitCode;

use clap::Args;

use super::decide::{self, ReasonFlag};
use super::drive::DriveMode;
use super::lookup;
use crate::actions::Request;
use crate::board::Project;
use crate::config::MergeStyle;
use crate::rules::contract;
use crate::{Error, Result};

#[derive(Args)]
pub struct ApproveArgs {
    gate: String,
    /// At a tool gate: allow exactly this command for the rest of the run
    #[arg(long)]
    for_run: bool,
    /// At a budget gate: the new cap
    #[arg(long, value_name = "USD", conflicts_with_all = ["for_run", "message"])]
    max_usd: Option<String>,
    /// At a merge gate: land the work as one commit [default: `merge` in the settings]
    #[arg(long, conflicts_with_all = ["for_run", "max_usd"])]
    squash: bool,
    /// At a merge gate: make a merge commit, whatever the settings say
    #[arg(long, conflicts_with_all = ["for_run", "max_usd", "squash"])]
    no_squash: bool,
    /// First edit the squash's message, or the contract's criteria, in $EDITOR
    #[arg(long, conflicts_with_all = ["for_run", "max_usd", "no_squash"])]
    edit: bool,
    #[command(flatten)]
    reason: ReasonFlag,
}

pub fn run(projects: &[Project], args: ApproveArgs) -> Result<ExitCode> {
    if let Some(cap) = args.max_usd {
        return raise_cap(projects, &args.gate, cap);
    }
    let project_and_gate = || -> Result<_> {
        let board = decide::read_gate_as_person(projects, &args.gate)?;
        let gate = lookup::gate(&board, &args.gate)?.clone();
        Ok((&projects[gate.repo.0], board, gate))
    };
    let (project, mut board, mut gate) = project_and_gate()?;
    let mut wants_editor = args.edit;
    if wants_editor && contract::waits_for_approval(&gate) {
        decide::carry_out_edited(project, &board, Request::EditContract(gate), None)?;
        (_, board, gate) = project_and_gate()?;
        wants_editor = false;
    }

    let request = if args.for_run {
        Request::AllowForRun(gate)
    } else if args.squash {
        Request::Merge(gate, MergeStyle::Squash)
    } else if args.no_squash {
        Request::Merge(gate, MergeStyle::Commit)
    } else {
        Request::Approve(gate)
    };
    if wants_editor {
        decide::carry_out_edited(project, &board, request, args.reason.message)
    } else {
        decide::carry_out(
            project,
            &board,
            request,
            args.reason.message,
            DriveMode::DETACHED,
        )
    }
}

/// The new cap is the note of a budget gate's approval. At any other gate it would pass for a
/// reason.
fn raise_cap(projects: &[Project], name: &str, cap: String) -> Result<ExitCode> {
    let board = decide::read_gate_as_person(projects, name)?;
    let gate = lookup::gate(&board, name)?;
    if gate.cap_reached().is_none() {
        let cause = format!("{name} is not at a budget gate");
        return Err(Error::new(cause).hint("leave out --max-usd"));
    }

    let project = &projects[gate.repo.0];
    let request = Request::Approve(gate.clone());
    decide::carry_out(project, &board, request, Some(cap), DriveMode::DETACHED)
}
