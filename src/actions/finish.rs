//! Approves a halt gate: takes the run's work to a merge gate as it stands, if that is green.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, PlannedAction};
use super::shared::checks::{CheckCommands, CheckRequest, CheckSubject};
use super::shared::session::DecisionSession;
use super::shared::{gate, names, steer};
use crate::board::Project;
use crate::model::{Act, Board, Changes, CommandExit, Ending, Gate, Stage};
use crate::pages::{Page, Role, brief, span};
use crate::{Error, Result, clock};

const OTHER_WAYS: &str = "resume the run, or reject or dismiss the gate";

#[derive(Debug)]
pub(super) struct FinishEarly {
    gate: Arc<Gate>,
    /// If the changes cannot be read, the brief says why.
    changes: Result<Changes>,
    check_first: Option<CheckRequest>,
}

impl FinishEarly {
    pub(super) fn prepare(project: &Project, board: &Board, gate: &Arc<Gate>) -> Result<Self> {
        let refusal = |cause: &str| Error::new(cause).hint(OTHER_WAYS);
        let (Some(log), Some(work)) = (gate.run_logs().next(), gate.work()) else {
            return Err(refusal("this halt has nothing to merge"));
        };
        if let Some(Ending::Halted { stage, .. }) = log.ending() {
            if matches!(stage, Stage::Update(_)) {
                return Err(Error::new("its conflicts are not resolved")
                    .hint("resume the run, or undo the update"));
            }
            let is_apart = log
                .latest_attempt(*stage)
                .is_some_and(|attempt| attempt.has_own_worktree);
            if is_apart && log.pending.is_some() {
                return Err(refusal(
                    "the halted node worked beside others, and its work is not on the branch",
                ));
            }
        }
        let checks = &gate.evidence.checks;
        if let Some(failed) = checks.iter().find(|check| !check.exit.has_passed()) {
            return Err(not_green(&failed.exit));
        }
        steer::require_ready(project, &gate.runs[0])?;

        let (_, found) = CheckCommands::for_gate(project, board, gate)?;
        let must_check =
            checks.is_empty() && !found.is_proposal && !found.commands.checks.is_empty();
        Ok(Self {
            gate: gate.clone(),
            changes: project.changes(work),
            check_first: must_check.then(|| CheckRequest {
                subject: CheckSubject::Commit(work.tip.to_string()),
                commands: found.commands,
            }),
        })
    }
}

fn not_green(failed: &CommandExit) -> Error {
    let mut cause = format!("the work is not green: {}", failed.headline());
    if let Some(tests) = failed.tests {
        cause += &format!(" ({tests})");
    }
    Error::new(cause).hint(OTHER_WAYS)
}

impl PlannedAction for FinishEarly {
    fn question(&self) -> String {
        let condition = if self.check_first.is_some() {
            ", if its check passes"
        } else {
            ""
        };
        format!(
            "Take {} to a merge gate as unfinished work{condition}?",
            names::of_gate(&self.gate)
        )
    }

    fn fill_page(&self, page: &mut Page) {
        let effect = "Its work is committed as it stands, and the rest of the loop is left out. No \
                      agent is called, and nothing is merged yet.";
        page.line([span(effect, Role::Text)]);
        page.gap();
        brief::brief(page, &self.gate, Some(&self.changes), clock::now());
    }

    fn check_first(&self) -> Option<&CheckRequest> {
        self.check_first.as_ref()
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        if let Some(request) = &self.check_first {
            let report = request.run_in_own_process(confirmation.project)?;
            if let Some((_, failed)) = report.exits().find(|(_, exit)| !exit.has_passed()) {
                return Err(not_green(failed));
            }
        }
        let session = DecisionSession::open(self, confirmation)?;
        gate::let_run_go_on(
            &session,
            &self.gate,
            Act::Finish,
            "Took its work as it stands",
        )
    }
}
