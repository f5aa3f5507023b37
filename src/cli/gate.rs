//! `loopdeck gate` lets an agent or a script ask a person, and waits for the answer.

use std::path::Path;
use std::process::ExitCode;

use clap::Args;
use strum::VariantArray;

use super::output;
use super::startup::RepoSelection;
use crate::board::Project;
use crate::model::{ApprovalClass, ApprovalNeed, LiveGate, Question, RunId, truncate};
use crate::pages::text::clean;
use crate::record::{RepoStore, live_gates};
use crate::room::relay::{self, GateAnswer};
use crate::{Error, Result, notice};

const MAX_REASON_CHARS: usize = 10_000;

/// A sandbox keeps the command from writing its question. The hook lets it out only if it stands
/// alone.
const SANDBOX_HINT: &str =
    "in a sandbox, give `loopdeck gate …` as a command by itself, with no && or script around it";

#[derive(Args)]
pub struct GateArgs {
    /// operator, migration or production
    #[arg(long, default_value = "operator", value_parser = parse_class)]
    class: ApprovalClass,
    /// What you want to do, and why
    why: String,
}

fn parse_class(word: &str) -> Result<ApprovalClass, &'static str> {
    ApprovalClass::VARIANTS
        .iter()
        .copied()
        .find(|class| class.into_str().eq_ignore_ascii_case(word))
        .ok_or("use operator, migration or production")
}

pub fn run(repos: &RepoSelection, args: &GateArgs) -> Result<ExitCode> {
    if args.why.trim().is_empty() {
        return Err(Error::new("a gate needs a reason").hint("say what you want to do"));
    }
    let need = ApprovalNeed {
        class: args.class,
        why: truncate(&args.why, MAX_REASON_CHARS).into(),
    };
    // A confined command cannot reach the journal, so its driver asks for it.
    let answer = match std::env::var_os(relay::GATE_VARIABLE) {
        Some(socket) => {
            eprintln!("Waiting for a person.");
            relay::ask_at(socket.as_ref(), &need)?
        }
        None => ask(&repos.project()?, repos.current_dir(), need)?,
    };

    let verdict = if answer.is_approved {
        "Approved"
    } else {
        "Rejected"
    };
    let message = match &answer.why {
        Some(reason) => format!("{verdict}: {}", clean(reason)),
        None => format!("{verdict}."),
    };
    output::print_line(&message)?;
    Ok(output::success_if(answer.is_approved))
}

fn ask(project: &Project, current_dir: &Path, need: ApprovalNeed) -> Result<GateAnswer> {
    let gate = new_gate(project, current_dir, need)?;
    let checkout = match project.context() {
        Ok(context) => context.checkout,
        Err(_) => project.location.root.clone(),
    };
    eprintln!(
        "Waiting for a person in {}: loopdeck approve {}",
        clean(&checkout.to_string_lossy()),
        clean(&gate.gate_id())
    );
    let never_give_up = || false;
    let on_raise = notice::on_raise(&project.config, &checkout);
    let answer = RepoStore::open(&project.config.state_dir, &project.location)
        .and_then(|store| live_gates::ask(&store, gate, never_give_up, on_raise))
        .map_err(|error| error.hint(SANDBOX_HINT))?;
    Ok(GateAnswer::of(answer.as_deref()))
}

/// The gate is shown under its run if the caller works for one, else under the checked-out branch.
fn new_gate(project: &Project, current_dir: &Path, need: ApprovalNeed) -> Result<LiveGate> {
    let asker = format!("process {}", std::process::id());
    let run_id = std::env::var("LOOPDECK_RUN").ok();
    let repo = project.location.open().ok();
    Ok(LiveGate {
        run: run_id.filter(|id| id.contains('/')).map(RunId::from),
        branch: repo.and_then(|repo| repo.checked_out_branch()),
        ..LiveGate::new(asker, &current_dir.canonicalize()?, Question::Step(need))
    })
}
