//! The step that commits a node's work to the run's branch.

use super::commands::ask_operator;
use super::driver::Driver;
use super::message;
use super::worktrees::WorktreeId;
use crate::git::workspace::Workspace;
use crate::model::{
    Attempt, CallId, CommandExit, DropCause, Event, Failure, FailureClass, Job, NodeKind,
};
use crate::room::Subject;
use crate::room::hooks::{HookVerdict, PlannedCommit};
use crate::{Error, Result};

/// What became of a node's commit.
#[derive(PartialEq)]
enum Commit {
    /// It was made, or there was nothing to commit.
    Made,
    /// A hook has refused the node's failing test, which waits for the next node's commit.
    Held,
    /// The run stops here, and the work waits as it is.
    Interrupted,
}

impl Driver<'_> {
    pub(super) fn land(&mut self, attempt: &Attempt) -> Result<()> {
        let id = WorktreeId::of(attempt);
        let mut workspace = self.take_workspace(id)?;
        self.collect_records(&mut workspace)?;
        let commit = self.commit(&mut workspace, attempt)?;
        if commit == Commit::Interrupted {
            self.workspaces.insert(id, workspace);
            return Ok(());
        }
        if commit == Commit::Held {
            self.save(&mut workspace)?;
        }
        if id == WorktreeId::Run {
            return self.record_landing(attempt, workspace, commit == Commit::Held);
        }

        let mut runs_workspace = self.take_workspace(WorktreeId::Run)?;
        match runs_workspace.take_from(&mut workspace) {
            Ok(true) => {}
            Ok(false) => {
                self.workspaces.insert(WorktreeId::Run, runs_workspace);
                self.save(&mut workspace)?;
                return self.record(Event::Dropped {
                    attempt: attempt.id,
                    cause: DropCause::Conflict,
                });
            }
            Err(error) => return self.halt_at_fault(attempt, "could not be committed", &error),
        }
        self.record_landing(attempt, runs_workspace, false)?;
        // If the node's worktree must stay, the run says so when it closes.
        self.remove_worktree(id)?;
        Ok(())
    }

    /// Takes away the work of a miss, or of an item that is set aside. It is saved first.
    pub(super) fn discard(&mut self, attempt: &Attempt) -> Result<()> {
        let id = WorktreeId::of(attempt);
        if let Some(start) = self.first_start(attempt).cloned() {
            let rewound = self.take_workspace(id).and_then(|mut workspace| {
                self.rewind(&mut workspace, &start)?;
                self.workspaces.insert(id, workspace);
                Ok(())
            });
            if let Err(error) = rewound {
                return self.halt_at_fault(attempt, "could not be rewound", &error);
            }
        }
        self.record(match attempt.failure() {
            Some(_) => Event::SetAside(attempt.id),
            None => Event::Dropped {
                attempt: attempt.id,
                cause: DropCause::Missed,
            },
        })?;
        if id != WorktreeId::Run {
            self.remove_worktree(id)?;
        }
        self.records().after_node(attempt.stage.number())
    }

    fn record_landing(
        &mut self,
        attempt: &Attempt,
        runs_workspace: Workspace,
        is_held: bool,
    ) -> Result<()> {
        self.record(Event::Landed {
            attempt: attempt.id,
            commit: runs_workspace.head_commit()?,
            is_held,
        })?;
        self.workspaces.insert(WorktreeId::Run, runs_workspace);
        self.records().after_node(attempt.stage.number())
    }

    fn commit(&mut self, workspace: &mut Workspace, attempt: &Attempt) -> Result<Commit> {
        let repo = &self.context.repo;
        let head = workspace.head_commit()?;
        let merged = attempt.merged.as_deref();
        let clean_merge = merged.filter(|merged| merged.conflicts.is_empty());
        let mut tree = match clean_merge {
            Some(merged) => merged.tree.clone(),
            None => workspace.staged()?,
        };
        // The node has changed nothing, or has committed its work, or a driver did before a kill.
        let is_committed = repo.tree_id(&head)? == tree;
        if is_committed && merged.is_none_or(|merged| repo.descends(&head, &merged.commit)) {
            return Ok(Commit::Made);
        }

        let planned = PlannedCommit {
            subject: Subject {
                head,
                tree: tree.clone(),
            },
            // As in git, a merge that needed a resolution meets the hooks of an ordinary commit.
            merged: clean_merge.map(|merged| &merged.commit),
            messages: &message::for_attempt(&self.log, attempt),
        };
        let fault = match self.run_hooks(&planned, attempt) {
            Ok(HookVerdict::Accepted { message, mends }) => {
                if !mends.is_empty() {
                    workspace.apply(&mends)?;
                    tree = workspace.stage()?;
                }
                let result = match merged {
                    Some(merged) => workspace.commit_merge(&tree, &merged.commit, &message),
                    None => workspace.commit(&message),
                };
                match result {
                    Ok(()) => return Ok(Commit::Made),
                    Err(error) => Error::new(format!("git refused the commit\n{error}")),
                }
            }
            Ok(HookVerdict::RefusedFiles(_)) if self.may_hold(attempt) => return Ok(Commit::Held),
            Ok(HookVerdict::RefusedFiles(output)) => {
                return Err(Error::new(format!("a hook refused the commit\n{output}")));
            }
            Ok(HookVerdict::Stuck(why)) => Error::new(why),
            Ok(HookVerdict::Cancelled) => return Ok(Commit::Interrupted),
            Err(error) => error,
        };
        self.halt_at_fault(attempt, "could not be committed", &fault)?;
        Ok(Commit::Interrupted)
    }

    fn run_hooks(&self, commit: &PlannedCommit, attempt: &Attempt) -> Result<HookVerdict> {
        let context = &self.context;
        let has_hooks = context.config.settings.commit_hooks
            && context.has_hooks(self.log.base_commit(), commit.merged.is_some());
        if !has_hooks {
            return Ok(HookVerdict::Accepted {
                message: commit.messages[0].clone(),
                mends: vec![],
            });
        }
        let room = self.clean_room()?;
        let mut call = self.call_context(Job::Check, CallId::default(), attempt.tier, attempt);
        call.log_file = self.run_dir.hooks_log();
        call.mark = self.run_dir.mark().child("commit");
        let caller = self.caller(CallId::default());
        room.run_hooks(commit, &call, &|why| {
            ask_operator(&room, &caller, why, self.cancel)
        })
    }

    /// A hook that runs the tests must refuse one that fails. Its work can wait if the next node
    /// will go on in the same worktree.
    fn may_hold(&self, attempt: &Attempt) -> bool {
        let log = &self.log;
        let nodes = &log.definition().nodes;
        let next_node = nodes
            .iter()
            .find(|node| node.number > attempt.stage.number());
        attempt
            .exits(Job::FailingCheck)
            .any(CommandExit::has_run_and_failed)
            && !attempt.has_own_worktree
            && log
                .node_at(attempt.stage)
                .is_some_and(|node| node.for_each.is_none() && node.repeat.is_none())
            && next_node.is_some_and(|node| {
                let works_in_place = matches!(node.kind, NodeKind::Agent | NodeKind::Command(_));
                works_in_place
                    && !node.parallel
                    && node.for_each.is_none()
                    && node.measure.is_none()
                    && !log.leaves_out(node.number)
            })
    }

    /// Halts the run for a fault that no maker could mend. The attempt stays open, so that a resume
    /// goes on with the work that has been paid for.
    pub(super) fn halt_at_fault(
        &mut self,
        attempt: &Attempt,
        why: &str,
        error: &Error,
    ) -> Result<()> {
        if self.follow_move()? {
            self.must_reopen = true;
        } else if !self.cancel.is_raised() {
            self.halt(
                attempt,
                why,
                Failure::new(FailureClass::Workflow, error.to_string()),
            );
        }
        Ok(())
    }
}
