//! A person's decisions, written once for the console and the commands.
//!
//! `prepare` turns a `Request` into the `Plan` that the operator is shown, and changes nothing.
//! `carry_out` then acts on it, and refuses if what was shown is no longer so.
//!
//! Each action is a type that implements `PlannedAction`, in a file of its own. No action imports
//! another, and what they have in common is in `shared`. `explain`, `fetch`, `save_commands` and
//! `schedule` have nothing to show beforehand, so they are plain functions.

mod accept_limit;
mod agree;
mod allow_step;
mod cancel_rlcr;
pub mod check;
mod close_gate;
pub mod comment;
pub mod defer;
mod deny;
mod edit_contract;
pub mod explain;
pub mod fetch;
mod finish;
mod merge;
mod note;
mod permit;
mod plan;
mod propose;
pub mod queue;
mod raise_cap;
pub mod resume;
mod resume_driven;
pub mod rollback;
pub mod save_commands;
pub mod schedule;
mod send_back;
mod shared;
pub mod start;
pub mod stop;
mod undo;
mod undo_update;
mod update;

use std::sync::Arc;

use crate::board::Project;
use crate::config::{ApproveBy, MergeStyle};
use crate::model::{Act, Board, Ending, Gate, GateSubject, Merge, Run, RunId, RunRequest};
use crate::{Error, Result};
use accept_limit::AcceptLimit;
use agree::AgreeToSandbox;
use allow_step::AllowStep;
use cancel_rlcr::CancelRlcrRun;
use check::CheckGate;
use close_gate::CloseGate;
use defer::DeferFinding;
use deny::DenyLiveGate;
use edit_contract::EditContract;
use finish::FinishEarly;
use merge::MergeBranch;
use note::LeaveNote;
use permit::PermitLiveGate;
use propose::OpenPullRequest;
use queue::{EditQueue, QueueEdit};
use raise_cap::RaiseCap;
use resume::ResumeWatchedRun;
use resume_driven::ResumeDrivenRun;
use rollback::RollBackBranch;
use send_back::SendBack;
use shared::action::PlannedAction;
use shared::branch_run::own_run;
use shared::undoing::Undoing;
use start::StartRun;
use stop::StopDrivenRun;
use undo::UndoDecision;
use undo_update::UndoUpdate;
use update::UpdateBranch;

pub use plan::{Consent, Plan, carry_out};
pub use shared::action::{Done, Draft, Handover, NotePrompt};
pub use shared::authority::{require_operator, require_person};
pub use shared::{cron, steer};

/// What the operator has asked for, with the gate or the run as it was on screen.
#[derive(Debug, Clone, PartialEq)]
pub enum Request {
    Approve(Arc<Gate>),
    /// Approves a merge gate in this style, whatever the settings say.
    Merge(Arc<Gate>, MergeStyle),
    /// Merges the base into a merge gate's branch.
    Update(Arc<Gate>),
    /// Edits the criteria that wait for approval at a step gate.
    EditContract(Arc<Gate>),
    /// Allows a tool gate's command for the rest of the run.
    AllowForRun(Arc<Gate>),
    Reject(Arc<Gate>),
    Dismiss(Arc<Gate>),
    Rollback {
        run: Arc<Run>,
        work: Merge,
        to: rollback::RollbackTarget,
    },
    /// At a merge gate, this has one maker amend the work.
    Resume(Arc<Run>),
    /// At a merge gate, this runs the whole loop again.
    ResumeAllNodes(Arc<Run>),
    /// Reverses the last decision of all, or the last one on the given run.
    Undo(Option<RunId>),
    Start(Box<RunRequest>),
    Queue(QueueEdit),
    Stop(Arc<Run>),
    Note(Arc<Run>),
    Check(Arc<Gate>),
    /// Defers the finding with this id. The id may be empty if only one can be deferred.
    Defer(Arc<Gate>, String),
    /// Opens a pull request.
    Propose(Arc<Gate>),
    /// Lets into the sandbox what the repository asks for.
    AgreeToSandbox,
}

/// Works out what a request would do, or says why it cannot be done.
pub fn prepare(project: &Project, board: &Board, request: Request) -> Result<Plan> {
    let action: Arc<dyn PlannedAction> = match &request {
        Request::Approve(gate) => prepare_approval(project, board, gate)?,
        Request::Merge(gate, style) => {
            Arc::new(MergeBranch::prepare(project, board, gate, Some(*style))?)
        }
        Request::Update(gate) => Arc::new(UpdateBranch::prepare(project, board, gate)?),
        Request::EditContract(gate) => Arc::new(EditContract::prepare(gate)?),
        Request::AllowForRun(gate) => Arc::new(PermitLiveGate::for_run(gate)?),
        Request::Reject(gate) if gate.live_gate().is_some() => {
            Arc::new(DenyLiveGate::with_reason(gate))
        }
        Request::Reject(gate) => Arc::new(CloseGate::reject(gate)),
        Request::Dismiss(gate) if gate.live_gate().is_some() => {
            Arc::new(DenyLiveGate::silently(gate))
        }
        Request::Dismiss(gate) => Arc::new(CloseGate::dismiss(gate)),
        Request::Rollback { run, work, to } => {
            Arc::new(RollBackBranch::prepare(project, board, run, work, to)?)
        }
        Request::Resume(run) => prepare_resume(project, board, run)?,
        Request::ResumeAllNodes(run) => prepare_whole_round(project, board, run)?,
        Request::Undo(run) => prepare_undo(project, board, run.as_ref())?,
        Request::Start(request) => Arc::new(StartRun::prepare(project, request)?),
        Request::Queue(edit) => Arc::new(EditQueue::prepare(project, board, edit)?),
        Request::Stop(run) if run.driven.is_some() => Arc::new(StopDrivenRun::prepare(run)?),
        Request::Stop(run) => Arc::new(CancelRlcrRun::prepare(run)?),
        Request::Note(run) => Arc::new(LeaveNote::prepare(run)?),
        Request::Check(gate) => Arc::new(CheckGate::prepare(project, board, gate)?),
        Request::Defer(gate, finding) => Arc::new(DeferFinding::prepare(project, gate, finding)?),
        Request::Propose(gate) => Arc::new(OpenPullRequest::prepare(project, gate)?),
        Request::AgreeToSandbox => Arc::new(AgreeToSandbox::prepare(project)?),
    };
    Ok(Plan::new(project, board, request, action))
}

/// Works like `prepare`, except that work which conflicts with the base gets the plan of its update
/// in place of a refusal to merge it.
pub fn prepare_or_offer(project: &Project, board: &Board, request: Request) -> Result<Plan> {
    let planned = prepare(project, board, request.clone());
    if planned.is_err()
        && let Request::Approve(gate) | Request::Merge(gate, _) = request
        && let Some(merge) = gate.merge()
        && shared::gate::conflicts(project, merge).is_ok_and(|files| !files.is_empty())
    {
        return prepare(project, board, Request::Update(gate));
    }
    planned
}

/// At a merge gate, the work is sent back. Anywhere else the run goes on where it was.
fn prepare_resume(
    project: &Project,
    board: &Board,
    run: &Arc<Run>,
) -> Result<Arc<dyn PlannedAction>> {
    let Some((gate, merge)) = board
        .gate_of(run)
        .and_then(|gate| Some((gate, gate.merge()?)))
    else {
        return prepare_going_on(project, board, run);
    };
    if !SendBack::applies_at(gate) {
        return prepare_going_on(project, board, own_run(gate).unwrap_or(run));
    }
    match SendBack::prepare(project, board, gate, merge) {
        Ok(action) => Ok(Arc::new(action)),
        Err(obstacle) if run.driven.is_none() => {
            let mut action = ResumeWatchedRun::prepare(project, board, run)?;
            action.obstacle = Some(obstacle);
            Ok(Arc::new(action))
        }
        Err(obstacle) => Err(obstacle),
    }
}

/// A run that has only amended another's branch has no nodes, so the other one goes round again.
fn prepare_whole_round(
    project: &Project,
    board: &Board,
    run: &Arc<Run>,
) -> Result<Arc<dyn PlannedAction>> {
    let has_nodes = |run: &&Arc<Run>| run.run_log().is_none_or(|log| !log.spec.has_adopted_branch);
    let at_gate = board.gate_of(run).into_iter().flat_map(|gate| &gate.runs);
    let run = std::iter::once(run)
        .chain(at_gate)
        .find(has_nodes)
        .unwrap_or(run);
    if run
        .run_log()
        .is_some_and(|log| !log.ending().is_some_and(Ending::is_final))
    {
        let cause = format!(
            "{} has not reached its end, so there is no whole round to do again",
            run.id()
        );
        return Err(Error::new(cause).hint("resume it without --all-nodes"));
    }
    prepare_going_on(project, board, run)
}

fn prepare_going_on(
    project: &Project,
    board: &Board,
    run: &Arc<Run>,
) -> Result<Arc<dyn PlannedAction>> {
    if run.driven.is_some() {
        Ok(Arc::new(ResumeDrivenRun::prepare(project, board, run)?))
    } else {
        Ok(Arc::new(ResumeWatchedRun::prepare(project, board, run)?))
    }
}

fn prepare_undo(
    project: &Project,
    board: &Board,
    run: Option<&RunId>,
) -> Result<Arc<dyn PlannedAction>> {
    let undoing = Undoing::of_last(project, board, run)?;
    if matches!(undoing.original.act, Act::Update { .. }) {
        Ok(Arc::new(UndoUpdate::prepare(project, board, undoing)?))
    } else {
        Ok(Arc::new(UndoDecision::prepare(project, board, undoing)?))
    }
}

/// What it means to approve depends on what the gate asks.
fn prepare_approval(
    project: &Project,
    board: &Board,
    gate: &Arc<Gate>,
) -> Result<Arc<dyn PlannedAction>> {
    if let GateSubject::Step(step) = &gate.subject {
        return Ok(Arc::new(AllowStep::prepare(project, gate, step)?));
    }
    if let Some(reached) = gate.cap_reached() {
        return Ok(Arc::new(RaiseCap::prepare(project, gate, reached)?));
    }
    if gate.live_gate().is_some() {
        return Ok(Arc::new(PermitLiveGate::once(gate)));
    }
    if let Some(limit) = gate.limit() {
        return Ok(Arc::new(AcceptLimit::prepare(project, gate, limit)?));
    }
    if gate.merge().is_none() {
        return Ok(Arc::new(FinishEarly::prepare(project, board, gate)?));
    }
    if project.settings()?.approve == Some(ApproveBy::Pr) {
        return Ok(Arc::new(OpenPullRequest::prepare(project, gate)?));
    }
    Ok(Arc::new(MergeBranch::prepare(project, board, gate, None)?))
}

impl Request {
    /// Returns the runs that the request is about. It names none if any run may bear on it.
    fn runs_concerned(&self) -> Vec<RunId> {
        match self {
            Self::Approve(gate)
            | Self::Merge(gate, _)
            | Self::Update(gate)
            | Self::EditContract(gate)
            | Self::AllowForRun(gate)
            | Self::Reject(gate)
            | Self::Dismiss(gate)
            | Self::Defer(gate, _)
            | Self::Propose(gate) => gate.runs.iter().map(|run| run.id().clone()).collect(),
            Self::Resume(run) | Self::ResumeAllNodes(run) | Self::Stop(run) | Self::Note(run) => {
                vec![run.id().clone()]
            }
            Self::Rollback { .. }
            | Self::Undo(_)
            | Self::Start(_)
            | Self::Queue(_)
            | Self::Check(_)
            | Self::AgreeToSandbox => vec![],
        }
    }

    /// Returns the same request about its gate or run as that is on a newer board, if it still
    /// applies.
    fn renewed(&self, board: &Board) -> Option<Self> {
        let current_gate = |shown: &Gate| board.current_gate(shown).cloned();
        let current_run = |shown: &Run| board.current_run(shown).cloned();
        Some(match self {
            Self::Approve(gate) => Self::Approve(current_gate(gate)?),
            Self::Merge(gate, style) => Self::Merge(current_gate(gate)?, *style),
            Self::Update(gate) => Self::Update(current_gate(gate)?),
            Self::EditContract(gate) => Self::EditContract(current_gate(gate)?),
            Self::ResumeAllNodes(run) => Self::ResumeAllNodes(current_run(run)?),
            Self::AllowForRun(gate) => Self::AllowForRun(current_gate(gate)?),
            Self::Reject(gate) => Self::Reject(current_gate(gate)?),
            Self::Dismiss(gate) => Self::Dismiss(current_gate(gate)?),
            Self::Defer(gate, finding) => Self::Defer(current_gate(gate)?, finding.clone()),
            Self::Propose(gate) => Self::Propose(current_gate(gate)?),
            Self::Resume(run) => Self::Resume(current_run(run)?),
            Self::Rollback { run, work, to } => {
                let run = current_run(run)?;
                let work = run.work.clone().filter(|new| new.branch == work.branch)?;
                let to = to.clone();
                Self::Rollback { run, work, to }
            }
            // The last decision would be another one, which the operator did not ask to undo.
            Self::Undo(_) => return None,
            Self::Start(_)
            | Self::Queue(_)
            | Self::Stop(_)
            | Self::Note(_)
            | Self::Check(_)
            | Self::AgreeToSandbox => return None,
        })
    }
}
