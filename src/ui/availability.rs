//! Says which actions apply to what is on screen, and why the others do not. The keys, the footer
//! and the palette all ask here, so they always agree.

use std::borrow::Cow;

use super::body::Body;
use super::component::AppCommand;
use super::keys::{Action, QueueAction};
use super::screens::queue;
use super::shared::Shared;
use crate::Error;
use crate::actions::steer::RunControl;
use crate::actions::{defer, rollback};
use crate::model::{
    Act, BoardRepo, Ending, Gate, GateKind, GateSubject, Release, RepoIndex, Run, RunId, RunState,
};
use crate::rules::contract;

/// The sentence that tells the operator why an action does not apply.
pub type Obstacle = Cow<'static, str>;

pub const NOTHING_TO_OPEN: &str = "There is nothing to open here.";
const NOTHING_SELECTED: &str = "Select a run or a gate first.";

/// Fails with `obstacle` unless `condition` holds.
pub fn require(condition: bool, obstacle: &'static str) -> Result<(), Obstacle> {
    if condition {
        Ok(())
    } else {
        Err(obstacle.into())
    }
}

/// Fails if this process may not decide, as when an agent started it.
pub fn require_person(shared: &Shared) -> Result<(), Obstacle> {
    match &shared.decision_ban {
        Some(error) => Err(error.to_string().into()),
        None => Ok(()),
    }
}

/// The parts of the console's state that decide whether an action applies.
pub struct Availability<'a> {
    shared: &'a Shared,
    body: &'a Body,
}

impl<'a> Availability<'a> {
    pub fn new(shared: &'a Shared, body: &'a Body) -> Self {
        Self { shared, body }
    }

    pub fn applies(&self, action: Action) -> bool {
        self.check(action).is_ok()
    }

    /// Returns whether the `note` key comments on a line, as it does in the diff of a gate.
    pub fn comments(&self) -> bool {
        let diff = self.body.diff();
        diff.is_some_and(|diff| diff.check_reviewable(self.shared).is_ok())
    }

    /// Returns whether the `edit` key edits the criteria that wait at the gate in focus.
    pub fn edits_contract(&self) -> bool {
        let gate = self.shared.focus.gate.as_deref();
        !self.body.is_diff_on_top()
            && self.shared.decision_ban.is_none()
            && gate.is_some_and(contract::waits_for_approval)
    }

    /// Returns the command that edits the selected item of the queue, if the `edit` key does that.
    pub fn item_edit(&self) -> Option<AppCommand> {
        queue::keys::edit_item(self.body.queue()?, self.shared)
    }

    /// Returns what one of the Queue screen's keys would do.
    pub fn queue_command(&self, action: QueueAction) -> Result<AppCommand, Obstacle> {
        let screen = self
            .body
            .queue()
            .ok_or("This key is for the Queue screen.")?;
        queue::keys::command(screen, action, self.shared)
    }

    /// Returns why the action does not apply, if it does not.
    pub fn check(&self, action: Action) -> Result<(), Obstacle> {
        if is_decision(action) {
            require_person(self.shared)?;
            return self.check_decision(action);
        }
        let top = self.body.top();
        match action {
            Action::Open => top.check_open(self.shared),
            Action::Edit => require(
                self.edits_contract() || self.item_edit().is_some() || top.edit_target().is_some(),
                "There is no file to open here.",
            ),
            Action::Filter => require(
                top.filter(self.shared).is_some(),
                "Only the lists can be filtered.",
            ),
            Action::Fetch => require(!self.shared.jobs.is_fetching(), "A fetch is under way."),
            Action::Repository => require(
                self.shared.board().repos.len() > 1,
                "Only one repository is open. Name several, or list them as `repositories` in \
                 config.toml.",
            ),
            Action::Weakened => self.require_gate_where(
                |gate| !gate.evidence.audit.weakened.is_empty(),
                "No weakened test is known here.",
            ),
            Action::Stop => {
                let run = self.run()?;
                require_control(run.controls.stop, "stop", || RunControl::Stop.refusal(run))
            }
            Action::Output => {
                let driven = self.run()?.driven.as_ref();
                require(
                    driven.is_some_and(|driven| driven.latest_output.is_some()),
                    "There is no output: loopdeck has made no call for this run.",
                )
            }
            Action::Review(action) => match self.body.diff() {
                Some(diff) => diff.check(action, self.shared),
                None => Err("This key is for the diff.".into()),
            },
            Action::Queue(action) => self.queue_command(action).map(|_| ()),
            Action::Diff => {
                if let Some(diff) = self.body.diff() {
                    return require(diff.has_two_views(), "This is the diff.");
                }
                self.run()?;
                self.require_work("This run has no unmerged commits, so there is no diff.")
            }
            _ => Ok(()),
        }
    }

    fn check_decision(&self, action: Action) -> Result<(), Obstacle> {
        match action {
            Action::Approve => self.check_approve(),
            Action::Resume => self.check_resume(),
            Action::Reject | Action::Dismiss => self.gate().map(|_| ()),
            Action::AllowForRun => self.require_gate_where(
                |gate| gate.kind() == GateKind::Tool && !gate.is_production(),
                "Only a tool gate's command can be allowed for the run, and not a production one.",
            ),
            Action::Propose => self.require_gate_where(
                |gate| gate.merge().is_some() && !gate.is_in_review(),
                "Only a merge gate that is not yet in review can become a pull request.",
            ),
            Action::Defer => self.require_gate_where(
                |gate| !defer::deferrable(gate).is_empty(),
                "Only an open finding of a halted, driven run can be deferred.",
            ),
            Action::Check => {
                self.run()?;
                self.gate()?;
                self.require_work("This run has no commits to check.")
            }
            Action::Rollback => {
                let run = self.run()?;
                require_control(run.controls.roll_back, "roll back", || {
                    rollback::refusal(run)
                })
            }
            Action::Update => self.require_gate_where(
                |gate| gate.merge().is_some(),
                "Only the branch of a merge gate can be updated from its base.",
            ),
            Action::Note if self.comments() => Ok(()),
            Action::Note => {
                let run = self.run()?;
                require_control(run.controls.note, "steer", || RunControl::Note.refusal(run))
            }
            // The board does not show that decision yet, so the plan will read it from the disk.
            Action::Undo | Action::UndoHere if self.shared.unseen_decision().is_some() => Ok(()),
            Action::Undo => self.check_undo(),
            Action::UndoHere => {
                let run = self.run()?;
                require(
                    self.can_undo(run.repo, Some(run.id())),
                    "There is no decision on this run to undo.",
                )
            }
            _ => Ok(()),
        }
    }

    fn check_undo(&self) -> Result<(), Obstacle> {
        let board = self.shared.board();
        if self.can_undo(board.last_decided(), None) {
            return Ok(());
        }
        let irreversible = board.repos.iter().filter_map(BoardRepo::last_irreversible);
        Err(match irreversible.max_by_key(|decision| decision.at) {
            Some(decision) => format!("The {} cannot be undone.", decision.act.noun()).into(),
            None => "There is no decision to undo.".into(),
        })
    }

    fn check_approve(&self) -> Result<(), Obstacle> {
        let gate = self.gate()?;
        let is_halted_run = gate.subject == GateSubject::Halt && self.shared.focus.run.is_some();
        let is_driven = gate.run_logs().next().is_some();
        require(
            !is_halted_run || is_driven,
            "A halt has nothing to merge: resume, reject or dismiss it.",
        )
    }

    fn check_resume(&self) -> Result<(), Obstacle> {
        let run = self.run()?;
        require_control(run.controls.resume, "resume", || {
            RunControl::Resume.refusal(run)
        })?;

        let subject = self.shared.focus.gate.as_ref().map(|gate| &gate.subject);
        let awaits_approval = matches!(subject, Some(GateSubject::Step(step)) if step.is_before);
        require(
            !awaits_approval,
            "This node waits for approval: approve or reject that.",
        )
    }

    /// Returns the run in focus, or fails if there is none.
    fn run(&self) -> Result<&Run, Obstacle> {
        self.shared
            .focus
            .run
            .as_deref()
            .ok_or(NOTHING_SELECTED.into())
    }

    /// Returns the gate in focus, or fails with the reason why there is none.
    fn gate(&self) -> Result<&Gate, Obstacle> {
        match &self.shared.focus.gate {
            Some(gate) => Ok(gate),
            None => Err(format!("No gate: {}.", self.why_no_gate(self.run()?)).into()),
        }
    }

    fn require_gate_where(
        &self,
        condition: impl FnOnce(&Gate) -> bool,
        obstacle: &'static str,
    ) -> Result<(), Obstacle> {
        require(
            self.shared.focus.gate.as_deref().is_some_and(condition),
            obstacle,
        )
    }

    fn require_work(&self, obstacle: &'static str) -> Result<(), Obstacle> {
        require(self.shared.focus.work().is_some(), obstacle)
    }

    fn can_undo(&self, repo: RepoIndex, run_id: Option<&RunId>) -> bool {
        let repo = self.shared.board().repos.get(repo.0);
        repo.is_some_and(|repo| repo.last_undoable(run_id).is_some())
    }

    fn why_no_gate(&self, run: &Run) -> Cow<'static, str> {
        let closing_decision = run.decisions.iter().rfind(|decision| {
            !decision.undone && matches!(decision.act, Act::Reject { .. } | Act::Dismiss)
        });
        if !self.shared.board().complete {
            "the repository is still being read".into()
        } else if run.state == RunState::Running {
            "this run is still going".into()
        } else if run.state == RunState::Queued {
            "this run waits for a place in the queue".into()
        } else if run.state == RunState::Interrupted {
            "this run was cut off, and can be resumed".into()
        } else if matches!(run.ending(), Some(Ending::Waits(_))) {
            "this run waits for a child run, which stands below it in the list".into()
        } else if run
            .run_log()
            .is_some_and(|log| log.release == Some(Release::Landed))
        {
            "this run's work has landed on its parent's branch".into()
        } else if run.has_reached_base {
            "this run's work has reached the base".into()
        } else if let Some(decision) = closing_decision {
            let noun = decision.act.noun();
            let undo_key = self.shared.keymap.label(Action::UndoHere);
            format!("it was closed by a {noun}, which {undo_key} undoes").into()
        } else if run.outcome().is_none() {
            "this run has given no verdict".into()
        } else if run.branches_holding_work.is_empty() {
            "this run has no unmerged work".into()
        } else {
            "another run on its branch has not ended".into()
        }
    }
}

/// Returns whether only a person may take the action.
fn is_decision(action: Action) -> bool {
    matches!(
        action,
        Action::Approve
            | Action::AllowForRun
            | Action::Propose
            | Action::Defer
            | Action::Reject
            | Action::Dismiss
            | Action::Rollback
            | Action::Resume
            | Action::Update
            | Action::Undo
            | Action::UndoHere
            | Action::Note
            | Action::Check
    )
}

/// Fails with "Cannot `verb`" and the reason, unless the run has the control for it.
fn require_control(
    has_control: bool,
    verb: &str,
    reason: impl FnOnce() -> Error,
) -> Result<(), Obstacle> {
    if has_control {
        Ok(())
    } else {
        Err(format!("Cannot {verb}: {}.", reason()).into())
    }
}
