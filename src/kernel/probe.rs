//! Asks a reviewer about one unchanged commit several times, to see how often it agrees with itself.
//! The calls have the same caps and tool gates as a run's.

use std::path::Path;
use std::sync::Arc;

use super::prompt::{self, ShownDiff};
use super::scratch::{self, ScratchWorktree};
use super::{RepoContext, saved_refs};
use crate::agent::Agent;
use crate::exec::{AgentCall, CallBudget, CallContext, Caller, GuardedCall};
use crate::model::{CallEnd, CallId, CapReached, Job, LiveGate, ObjectId, Question, Tier};
use crate::process::Cancel;
use crate::room::AgentFolders;
use crate::{Error, Result};

pub struct ProbeRequest<'a> {
    pub reviewer: &'a str,
    pub tier: Tier,
    /// What the change is for.
    pub task: String,
    /// The change is what lies between this commit and `commit`.
    pub since: ObjectId,
    pub commit: ObjectId,
    pub times: u32,
}

/// Makes the calls, and gives each to `on_end` as it ends. Returns the cap that cut them short, if one did.
pub fn probe(
    context: &RepoContext,
    request: &ProbeRequest,
    cancel: &Cancel,
    on_end: &mut dyn FnMut(CallEnd),
) -> Result<Option<CapReached>> {
    let name = format!("probe/{}", request.commit.short());
    let files = context
        .repo
        .diff(&context.dirs, &request.since, &request.commit, |path| {
            context.dirs.contains(path)
        })?;
    let probe = Probe {
        context,
        budget: CallBudget::open(
            context.config.clone(),
            &context.checkout,
            name.clone(),
            None,
        )?
        .into(),
        agent: Agent::find(&context.config, request.reviewer, &context.checkout)?,
        prompt: prompt::probe(&request.task, &ShownDiff::new(files, &request.since)),
        base: request.since.clone(),
        tier: request.tier,
        name,
        cancel,
    };

    scratch::with_worktree(context, &request.commit, |mut scratch| {
        for number in 1..=request.times {
            if let Some(reached) = probe.budget.cap_in_the_way()? {
                return Ok(Some(reached));
            }
            match probe.review(&mut scratch, CallId(number)) {
                GuardedCall {
                    error: Some(error), ..
                } => return Err(error),
                GuardedCall { end: Some(end), .. } => on_end(end),
                _ if cancel.is_raised() => return Err(Error::new("the probe was stopped")),
                _ => return Ok(probe.budget.stopped_at()),
            }
        }
        Ok(None)
    })
}

struct Probe<'a> {
    context: &'a RepoContext,
    /// It stands where a run's id would: in the spend ledger, at gates and in `LOOPDECK_RUN`.
    name: String,
    agent: Agent,
    /// The commit that the change under review builds on.
    base: ObjectId,
    tier: Tier,
    prompt: String,
    budget: Arc<CallBudget>,
    cancel: &'a Cancel,
}

impl Probe<'_> {
    fn review(&self, scratch: &mut ScratchWorktree, id: CallId) -> GuardedCall {
        let folders = AgentFolders {
            worktree: scratch.workspace.path.clone(),
            outputs: scratch.folder.join("outputs"),
            lasting: scratch.folder.join("agents-home"),
        };
        let call = AgentCall {
            room: self.context.room_for(&self.agent, &self.base, folders),
            gate_patience: None,
            agent: self.agent.clone(),
            tier: self.tier,
            prompt: self.prompt.clone(),
            prompt_file: scratch.folder.join("prompt.md"),
            outputs: scratch.folder.join("outputs"),
            scratch_parent: scratch.folder.into(),
            git_dir: self.context.git_dir.clone(),
            trusted_commands: vec![],
            store: scratch.store.clone(),
            budget: self.budget.clone(),
            id,
            caller: Box::new(ProbeCaller {
                name: self.name.clone(),
            }),
        };
        let context = CallContext {
            job: Job::Reviewer,
            variables: vec![
                ("LOOPDECK_RUN".into(), self.name.clone().into()),
                ("LOOPDECK_ROLE".into(), Job::Reviewer.into_str().into()),
                ("LOOPDECK_NODE".into(), "0".into()),
                ("LOOPDECK_ATTEMPT".into(), id.to_string().into()),
                ("LOOPDECK_TIER".into(), self.tier.into_str().into()),
            ],
            checkout: self.context.checkout.clone(),
            log_file: scratch.folder.join("log"),
            mark: scratch.mark.child(id),
            limits: self.context.config.settings.limits,
            cancel: self.cancel,
        };
        context.run_guarded(
            &|workspace| context.call_agent(&call, &workspace.path),
            &mut scratch.workspace,
            &saved_refs(&self.name),
        )
    }
}

struct ProbeCaller {
    name: String,
}

impl Caller for ProbeCaller {
    fn gate(&self, folder: &Path, question: Question) -> LiveGate {
        LiveGate::new(self.name.clone(), folder, question)
    }
}
