//! Makes a call in a worktree, and afterwards sees to what the call has done there.
//!
//! A maker or a command node may change the files, but must stay on its branch. Any other call must
//! leave the work as it is, so that what is committed is what was checked and reviewed.

use super::CallContext;
use crate::git::workspace::{Head, Workspace};
use crate::model::{CallEnd, CallReply, Failure, FailureClass, Job, ObjectId};
use crate::{Error, Result};

/// What came of a call in a worktree.
#[derive(Default)]
pub struct GuardedCall {
    /// This is `None` if the call was cancelled, or never began.
    pub end: Option<CallEnd>,
    /// The ref that holds changes which had to be taken out of the worktree.
    pub saved_ref: Option<String>,
    /// Git or the disk failed, so the worktree's state is not known. The call may still have an end.
    pub error: Option<Error>,
}

impl GuardedCall {
    fn replace_reply(&mut self, class: FailureClass, text: String) {
        if let Some(end) = &mut self.end {
            end.reply = CallReply::Fault(Failure::new(class, text));
        }
    }
}

/// Makes the call itself. It returns `None` if it was cancelled.
type MakeCall<'a> = &'a dyn Fn(&mut Workspace) -> Result<Option<CallEnd>>;

impl CallContext<'_> {
    /// Makes the call in the worktree. Whatever has to be taken out of that afterwards is first
    /// saved under the refs that start with `saved_refs`.
    pub fn run_guarded(
        &self,
        make_call: MakeCall,
        workspace: &mut Workspace,
        saved_refs: &str,
    ) -> GuardedCall {
        let mut guard = Guard {
            context: self,
            make_call,
            workspace,
            saved_refs,
            outcome: GuardedCall::default(),
        };
        let result = if self.job.does_the_work() {
            guard.keep_changes()
        } else {
            guard.forbid_changes()
        };
        GuardedCall {
            error: result.err(),
            ..guard.outcome
        }
    }
}

struct Guard<'a> {
    context: &'a CallContext<'a>,
    make_call: MakeCall<'a>,
    workspace: &'a mut Workspace,
    saved_refs: &'a str,
    outcome: GuardedCall,
}

impl Guard<'_> {
    fn call(&mut self) -> Result<()> {
        self.outcome.end = (self.make_call)(self.workspace)?;
        self.workspace.follow_move()
    }

    /// The call's changes are the work, whether or not it has committed them itself.
    fn keep_changes(&mut self) -> Result<()> {
        let start = self.workspace.head_commit()?;
        self.call()?;
        let tree = self.workspace.stage()?;
        let misdeed = match self.workspace.head()? {
            Head::InPlace(commit) if self.workspace.repo()?.descends(&commit, &start) => {
                if let Some(end) = &mut self.outcome.end {
                    end.tree = Some(tree);
                }
                return Ok(());
            }
            Head::InPlace(_) => "moved its branch back, or rewrote its history".into(),
            Head::Strayed(how) => how,
        };

        let saved_ref = reclaim(self.workspace, &start, self.saved_refs)?;
        let text = format!(
            "the {} {misdeed}; its work is kept as {saved_ref}",
            self.context.job
        );
        self.outcome.saved_ref = Some(saved_ref);
        self.outcome.replace_reply(FailureClass::Permission, text);
        Ok(())
    }

    /// The call's changes are undone. A reviewer or a judge that made any has no say.
    fn forbid_changes(&mut self) -> Result<()> {
        let job = self.context.job;
        let head = self.workspace.head_commit()?;
        let files = self.workspace.staged()?;
        if job == Job::Setup {
            // What a setup leaves, such as `node_modules`, it can make again.
            let began = self.workspace.now()?;
            self.call()?;
            self.workspace.disown_files_made(began)?;
        } else {
            self.call()?;
        }

        if self.workspace.stage()? != files || self.workspace.head()? != Head::InPlace(head.clone())
        {
            if job.is_for_agent() {
                let saved_ref = self.workspace.save(self.saved_refs)?.name;
                let text = format!(
                    "the {job} changed the files, so its verdict is void; the changes are kept as {saved_ref}"
                );
                self.outcome.saved_ref = Some(saved_ref);
                self.outcome.replace_reply(FailureClass::Workflow, text);
            }
            self.workspace.restore(&head, &files)?;
        }

        let reply = self.outcome.end.as_ref().map(|end| &end.reply);
        if job == Job::Setup && matches!(reply, Some(CallReply::Exit(exit)) if exit.has_passed()) {
            self.workspace.mark_set_up()?;
        }
        Ok(())
    }
}

/// Puts a worktree that has left its branch back on it, and returns the ref that holds what was
/// staged there. Commits on the branch stay if they descend from `floor`.
pub fn reclaim(workspace: &mut Workspace, floor: &ObjectId, saved_refs: &str) -> Result<String> {
    let saved = workspace.save(saved_refs)?;
    let head = match workspace.tip()? {
        Some(tip) if workspace.repo()?.descends(&tip, floor) => tip,
        _ => floor.clone(),
    };
    workspace.restore(&head, &head)?;
    Ok(saved.name)
}
