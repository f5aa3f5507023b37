//! The driven run that amends or updates a merge gate's branch.

use std::sync::Arc;

use super::action::{Done, Handover};
use super::checks::CheckCommands;
use super::gate;
use super::session::{DecisionSession, run_version};
use crate::board::Project;
use crate::git::{program, refs};
use crate::kernel::check::ProjectCommands;
use crate::kernel::launch::{self, Adoption};
use crate::model::{Act, Board, Decision, Gate, Merge, Origin, Run, RunSpec, RunVersion};
use crate::{Error, Result};

#[derive(Debug)]
pub enum BranchRun {
    /// The branch is this run's own.
    Existing(Arc<Run>),
    New(Box<Adoption>),
}

/// Finds the driven run whose own branch waits at the gate.
pub fn own_run(gate: &Gate) -> Option<&Arc<Run>> {
    let is_own = |run: &&Arc<Run>| {
        run.run_log()
            .is_some_and(|log| log.spec.branch == gate.name())
    };
    gate.runs.iter().find(is_own)
}

impl BranchRun {
    /// Refuses if no run could work on the branch now.
    pub fn find(project: &Project, board: &Board, gate: &Gate, merge: &Merge) -> Result<Self> {
        let context = project.context()?;
        if let Some(run) = own_run(gate)
            && let Some(log) = run.run_log()
        {
            if !log.ending().is_some_and(|ending| ending.is_final()) {
                return Err(Error::new(format!("{} has not reached its end", log.id))
                    .hint("resume it first"));
            }
            let run_dir = context.open_store()?.run_dir(&log.id);
            context.require_branch_free(&merge.branch, Some(&run_dir))?;
            return Ok(Self::Existing(run.clone()));
        }

        context.require_branch_free(&merge.branch, None)?;
        let (_, found) = CheckCommands::for_gate(project, board, gate)?;
        // Nobody has chosen a proposal, so it is not run.
        let commands = if found.is_proposal {
            ProjectCommands::default()
        } else {
            found.commands
        };
        Ok(Self::New(
            Adoption::new(&context, gate, merge, commands)?.into(),
        ))
    }

    pub fn spec(&self) -> Result<&RunSpec> {
        match self {
            Self::New(adoption) => Ok(&adoption.spec),
            Self::Existing(run) => {
                let log = run
                    .run_log()
                    .ok_or_else(|| Error::new("the run is not driven"))?;
                Ok(&log.spec)
            }
        }
    }

    /// Returns the names of its maker and its reviewer, and refuses unless both can be started.
    pub fn agents(&self, project: &Project) -> Result<(String, String)> {
        project.context()?.require_agents(self.spec()?)
    }

    /// Records a decision on the gate that sets this run going, and hands the run over to be driven.
    pub fn go_on(
        &self,
        session: &DecisionSession,
        gate: &Gate,
        act: Act,
        message: String,
    ) -> Result<Done> {
        gate::require_unchanged(session, gate)?;
        if let Some(merge) = gate.merge() {
            catch_up_with_remote(session, merge)?;
        }
        let (lock, version) = match self {
            Self::Existing(run) => (session.lock_run(run)?, run_version(run)),
            Self::New(adoption) => {
                let Adoption { locked_loop, spec } = &**adoption;
                let context = session.project.context()?;
                let run = launch::record_start(
                    &context,
                    session.writer(),
                    locked_loop,
                    spec,
                    Origin::Gate,
                )?;
                let version = RunVersion {
                    id: run.lock.id.clone(),
                    verdict: None,
                    confidence: None,
                    dropped: vec![],
                };
                (run.lock, version)
            }
        };
        session.record(&Decision {
            runs: vec![version],
            ..gate::decision(session, gate, act)
        })?;
        Ok(Done {
            message,
            then: Some(Handover::Drive(lock)),
        })
    }
}

/// A gate may show a commit that so far only a remote has, and a run works on the local branch.
fn catch_up_with_remote(session: &DecisionSession, merge: &Merge) -> Result<()> {
    let repo = session.repo()?;
    let name = refs::local_ref(&merge.branch);
    let local_tip = repo.tip(&name);
    if local_tip.as_ref() == Some(&merge.tip) {
        return Ok(());
    }
    program::move_ref(
        repo.git_dir(),
        &name,
        local_tip.as_ref(),
        &merge.tip,
        session.lock_file(),
    )
}
