//! Turns a key such as `approve` into a request about the run or gate in focus. No key acts by
//! itself: each leads to a dialog in which the operator confirms the plan.

use std::sync::Arc;

use super::component::AppCommand;
use super::dialogs::{Choice, ChoiceDialog, Dialog};
use super::keys::Action;
use super::message::DialogQuery;
use super::shared::{Focus, Shared};
use crate::actions::{Request, defer};
use crate::model::{Finding, Gate, RepoIndex, RunId};
use crate::pages::{Role, span};

/// Returns the command that opens the action's first dialog, or `None` if the focus lacks the run
/// or gate that the action needs.
pub fn begin(action: Action, shared: &Shared) -> Option<AppCommand> {
    let repo = shared.focused_repo();
    let Focus { run, gate } = shared.focus.clone();
    let request = match action {
        Action::Approve => Request::Approve(gate?),
        Action::AllowForRun => Request::AllowForRun(gate?),
        Action::Reject => Request::Reject(gate?),
        Action::Propose => Request::Propose(gate?),
        Action::Dismiss => Request::Dismiss(gate?),
        Action::Check => Request::Check(gate?),
        Action::Resume => Request::Resume(run?),
        Action::Stop => Request::Stop(run?),
        Action::Note => Request::Note(run?),
        Action::Update => Request::Update(gate?),
        Action::Edit => Request::EditContract(gate?),
        Action::UndoHere => return Some(undo(repo, Some(run?.id().clone()), shared)),
        Action::Undo => {
            let repo = shared
                .unseen_decision()
                .unwrap_or_else(|| shared.board().last_decided());
            return Some(undo(repo, None, shared));
        }
        Action::Defer => return choose_finding_to_defer(repo, &gate?),
        Action::Rollback => return choose_rollback_target(&shared.focus),
        Action::New => return Some(load_dialog(repo, DialogQuery::LauncherOffer)),
        _ => return None,
    };
    Some(confirm(repo, request))
}

/// Returns the command that plans a request and asks the operator to confirm it.
pub fn confirm(repo: RepoIndex, request: Request) -> AppCommand {
    load_dialog(repo, DialogQuery::Plan(request))
}

/// Returns whether carrying out a request adds a decision to the journal.
pub fn is_journalled(request: &Request) -> bool {
    !matches!(
        request,
        Request::Start(_)
            | Request::Queue(_)
            | Request::Stop(_)
            | Request::Check(_)
            | Request::AgreeToSandbox
    )
}

/// A board that lags would offer to undo the decision before the one that was just made.
fn undo(repo: RepoIndex, run: Option<RunId>, shared: &Shared) -> AppCommand {
    if shared.unseen_decision() == Some(repo) {
        load_dialog(repo, DialogQuery::FreshPlan(Request::Undo(run)))
    } else {
        confirm(repo, Request::Undo(run))
    }
}

fn load_dialog(repo: RepoIndex, query: DialogQuery) -> AppCommand {
    AppCommand::LoadDialog(repo, Box::new(query))
}

fn choose_rollback_target(focus: &Focus) -> Option<AppCommand> {
    let run = focus.run.as_ref()?;
    // `Focus::work` may include uncommitted changes, but a rollback chooses among commits.
    let gate_merge = focus.gate.as_ref().and_then(|gate| gate.merge());
    let work = gate_merge.or(run.work.as_ref())?;
    let query = DialogQuery::RollbackTargets(run.clone(), work.clone());
    Some(load_dialog(run.repo, query))
}

/// Asks which finding to defer, unless there is only one.
fn choose_finding_to_defer(repo: RepoIndex, gate: &Arc<Gate>) -> Option<AppCommand> {
    let mut choices: Vec<_> = defer::deferrable(gate)
        .into_iter()
        .map(|finding| deferral_choice(repo, gate, finding))
        .collect();
    if choices.len() == 1 {
        return choices.pop().map(|choice| choice.command);
    }
    Some(Dialog::Choice(ChoiceDialog::new("Defer which finding?", choices)).into())
}

fn deferral_choice(repo: RepoIndex, gate: &Arc<Gate>, finding: &Finding) -> Choice {
    let id = finding.id.clone().unwrap_or_default();
    let severity = finding
        .severity
        .map_or("unrated", |severity| severity.into_str());
    Choice {
        label: vec![
            span(format!("{severity:9}"), Role::Warn),
            span(format!("{id} "), Role::Strong),
            span(&finding.text, Role::Text),
        ],
        command: confirm(repo, Request::Defer(gate.clone(), id)),
    }
}
