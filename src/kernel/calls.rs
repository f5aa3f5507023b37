//! How a driver hands a call to `exec`, and what it records when the call comes back.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fs_err as fs;

use super::children::AwaitedChild;
use super::commands::ShellCall;
use super::driver::Driver;
use super::memory;
use super::next::PlannedCall;
use super::prompt::{self, ShownDiff};
use super::review::{self, ReviewScope};
use super::saved_refs;
use super::worktrees::WorktreeId;
use crate::agent::Agent;
use crate::config::STATE_DIR;
use crate::disk::{self, Readers};
use crate::exec::{
    AgentCall, CallContext, Caller, GuardedCall, OUTPUTS_VARIABLE, RECORDS_VARIABLE,
};
use crate::git::edits::Edit;
use crate::git::workspace::Workspace;
use crate::log::OrLog;
use crate::model::{
    Attempt, CallEnd, CallId, CallReply, Event, Failure, FailureClass, Input, Inspection, Job,
    LiveGate, ObjectId, Question, RunId, Spent, Stage, Tier, Time, UnansweredCall,
};
use crate::process::Mark;
use crate::record::{RepoStore, events, files};
use crate::room::AgentFolders;
use crate::{Result, audit, clock};

/// A call's event keeps this many of the gravest weakenings. The merge gate finds them all again.
const MAX_WEAKENINGS: usize = 100;

/// It names this many of the files that the call should not have changed.
const MAX_STRAY_FILES: usize = 100;

/// A call that waits looks at the time of day this often, since timers stop while the machine sleeps.
const CLOCK_POLL: Duration = Duration::from_secs(1);

enum Callee {
    Agent {
        call: Box<AgentCall>,
        /// The files of the diff that its prompt had no room for.
        cut_files: Vec<String>,
    },
    Shell(Box<ShellCall>),
    Child(AwaitedChild),
}

/// A call that has been recorded as begun, with all that its thread needs.
pub(super) struct BegunCall<'a> {
    id: CallId,
    attempt: Attempt,
    context: CallContext<'a>,
    callee: Callee,
    not_before: Option<Time>,
    /// The base is checked before the attempt has a worktree.
    workspace: Option<Workspace>,
    saved_refs: String,
}

pub(super) struct ReturnedCall {
    id: CallId,
    attempt: Attempt,
    job: Job,
    workspace: Option<Workspace>,
    outcome: GuardedCall,
}

impl BegunCall<'_> {
    pub fn run(mut self) -> ReturnedCall {
        let may_call = self.wait_until_due();
        let context = &self.context;
        let outcome = match (&self.callee, self.workspace.as_mut()) {
            (Callee::Shell(call), workspace) if may_call => {
                call.run(context, workspace, &self.saved_refs)
            }
            (Callee::Agent { call, cut_files }, Some(workspace)) if may_call => {
                let call_agent = |workspace: &mut Workspace| {
                    let end = context.call_agent(call, &workspace.path)?;
                    Ok(end.map(|end| CallEnd {
                        left_out_files: cut_files.clone(),
                        ..end
                    }))
                };
                context.run_guarded(&call_agent, workspace, &self.saved_refs)
            }
            (Callee::Child(child), _) => GuardedCall {
                end: child.wait(context.cancel),
                ..GuardedCall::default()
            },
            _ => GuardedCall::default(),
        };
        ReturnedCall {
            id: self.id,
            attempt: self.attempt,
            job: self.context.job,
            workspace: self.workspace,
            outcome,
        }
    }

    /// Returns whether the call may still be made after the wait.
    fn wait_until_due(&self) -> bool {
        let Some(not_before) = self.not_before else {
            return true;
        };
        while let Ok(time_left) = (not_before - clock::now()).to_std() {
            if self
                .context
                .cancel
                .is_raised_within(time_left.min(CLOCK_POLL))
            {
                return false;
            }
        }
        // Other runs may have used up the day's cap meanwhile.
        if let Callee::Agent { call, .. } = &self.callee
            && let Ok(Some(reached)) = call.budget.cap_in_the_way()
        {
            call.budget.stop_at(reached);
            return false;
        }
        true
    }
}

/// Ties an agent's call to its run, whose events and gates it then shares.
pub(super) struct RunCaller {
    store: RepoStore,
    run: RunId,
    branch: String,
    call: CallId,
}

impl Caller for RunCaller {
    fn gate(&self, folder: &Path, question: Question) -> LiveGate {
        LiveGate {
            run: Some(self.run.clone()),
            branch: Some(self.branch.clone()),
            ..LiveGate::new(self.run.to_string(), folder, question)
        }
    }

    fn note_transcript(&self, path: &Path) -> Result<()> {
        let transcript = path.display().to_string();
        events::append(
            &self.store,
            &self.run,
            Event::Session {
                call: self.call,
                transcript,
            },
        )
    }

    fn note_unanswered(&self, asked: UnansweredCall) -> Result<()> {
        let call = self.call;
        events::append(&self.store, &self.run, Event::Unanswered { call, asked })
    }

    fn note_spent(&self, spent: Spent) -> Result<()> {
        events::append(
            &self.store,
            &self.run,
            Event::Spent {
                call: self.call,
                spent,
            },
        )
    }
}

impl<'a> Driver<'a> {
    /// Gets a call ready, and records that it has begun.
    pub(super) fn begin_call(
        &mut self,
        attempt: &Attempt,
        planned: PlannedCall,
    ) -> Result<BegunCall<'a>> {
        let PlannedCall {
            job,
            tier,
            not_before,
        } = planned;
        let mut workspace = None;
        if job != Job::BaseCheck {
            workspace = Some(self.take_workspace(WorktreeId::of(attempt))?);
        }
        let id = self.log.last_call_id.next();
        let outputs = self.outputs_folder();
        if job.does_the_work() || job == Job::List {
            fs::create_dir_all(&outputs)?;
        }

        let model_tier = tier.unwrap_or(attempt.tier);
        let callee = match &mut workspace {
            _ if job == Job::Child => Callee::Child(self.set_child_going(attempt)?),
            Some(workspace) if job.is_for_agent() => {
                let (prompt, cut_files) = self.prompt(job, attempt, workspace, &outputs)?;
                let call = self
                    .agent_call(id, job, model_tier, prompt, &outputs, &workspace.path)?
                    .into();
                Callee::Agent { call, cut_files }
            }
            workspace => {
                let caller = Box::new(self.caller(id));
                Callee::Shell(
                    self.shell_call(job, attempt, workspace.as_mut(), caller)?
                        .into(),
                )
            }
        };
        let context = self.call_context(job, id, model_tier, attempt);
        self.may_have_left_locks |= !job.is_check();

        self.record(Event::Calling {
            attempt: attempt.id,
            call: id,
            job,
            tier,
            not_before,
        })?;
        Ok(BegunCall {
            id,
            attempt: attempt.clone(),
            context,
            callee,
            not_before,
            workspace,
            saved_refs: saved_refs(&self.log.id),
        })
    }

    fn call_mark(&self, call: CallId) -> Mark {
        self.run_dir.mark().child(call)
    }

    pub(super) fn outputs_folder(&self) -> PathBuf {
        let root = self.run_dir.store().records_root();
        root.join(files::folder(&self.log.id)).join(files::OUTPUTS)
    }

    pub(super) fn call_context(
        &self,
        job: Job,
        id: CallId,
        tier: Tier,
        attempt: &Attempt,
    ) -> CallContext<'a> {
        let records = self.run_dir.store().records_root().join(STATE_DIR);
        let item = attempt.item.as_ref();
        let for_every_call: [(&str, OsString); _] = [
            ("LOOPDECK_RUN", self.log.id.as_str().into()),
            ("LOOPDECK_ROLE", job.role().into()),
            ("LOOPDECK_NODE", attempt.stage.number().to_string().into()),
            ("LOOPDECK_STAGE", attempt.stage.kind().into()),
            ("LOOPDECK_ROUND", attempt.round.to_string().into()),
            ("LOOPDECK_PASS", attempt.pass.to_string().into()),
            ("LOOPDECK_ITEM", item.map_or("", |item| &item.id).into()),
            ("LOOPDECK_ATTEMPT", attempt.number.to_string().into()),
            ("LOOPDECK_TIER", tier.into_str().into()),
            ("LOOPDECK_TASK", self.log.spec.task_as_typed().into()),
            (OUTPUTS_VARIABLE, self.outputs_folder().into()),
            (RECORDS_VARIABLE, records.into()),
        ];
        let mut variables = Vec::from(for_every_call.map(|(name, value)| (name.to_owned(), value)));
        for (name, value) in &self.log.spec.inputs {
            variables.push((Input::variable(name), value.into()));
        }
        CallContext {
            job,
            variables,
            checkout: self.context.checkout.clone(),
            log_file: self.run_dir.call_log(id),
            mark: self.call_mark(id),
            limits: self.context.config.settings.limits,
            cancel: self.cancel,
        }
    }

    /// Returns the prompt, and the files of the diff that it had no room for.
    fn prompt(
        &self,
        job: Job,
        attempt: &Attempt,
        workspace: &mut Workspace,
        outputs: &Path,
    ) -> Result<(String, Vec<String>)> {
        let log = &self.log;
        if job == Job::Maker {
            let remembered = memory::recall(self.context, self.run_dir.store(), log);
            return Ok((prompt::maker(log, attempt, outputs, &remembered), vec![]));
        }
        let tree = workspace.staged()?;
        let diff_since = |since: &ObjectId| -> Result<ShownDiff> {
            let files = self
                .context
                .repo
                .diff(&self.context.dirs, since, &tree, |_| false)?;
            Ok(ShownDiff::new(files, since))
        };
        let diff = match ReviewScope::at(attempt.stage) {
            ReviewScope::WholeChange => diff_since(&self.original_of(workspace)?)?,
            ReviewScope::Node | ReviewScope::Resolution => diff_since(self.node_start(attempt))?,
        };
        let text = if job == Job::Judge {
            prompt::judge(log, attempt, &diff)
        } else if matches!(attempt.stage, Stage::Amendment(_)) {
            let amendment = diff_since(self.node_start(attempt))?;
            prompt::reviewer(log, attempt, &diff, Some(&amendment))
        } else {
            prompt::reviewer(log, attempt, &diff, None)
        };
        Ok((text, diff.cut_files))
    }

    /// The commit at which the node's first attempt in this worktree began. A review starts from
    /// there, so that no commit of an earlier attempt escapes it.
    pub(super) fn node_start<'s>(&'s self, attempt: &'s Attempt) -> &'s ObjectId {
        if let Some(merged) = &attempt.merged {
            return &merged.tree;
        }
        if let Some(held) = self.log.held_work() {
            return held;
        }
        self.first_start(attempt)
            .unwrap_or(&self.log.spec.start.commit)
    }

    /// The commit at which the stage's first attempt in this worktree began, if one has.
    pub(super) fn first_start(&self, attempt: &Attempt) -> Option<&ObjectId> {
        self.log
            .attempts_at(attempt.stage)
            .filter(|earlier| earlier.has_own_worktree == attempt.has_own_worktree)
            .find_map(|earlier| earlier.start_commit.as_ref())
    }

    fn agent_call(
        &self,
        id: CallId,
        job: Job,
        tier: Tier,
        prompt: String,
        outputs: &Path,
        worktree: &Path,
    ) -> Result<AgentCall> {
        let spec = &self.log.spec;
        let (maker, reviewer) = self.context.agents_of(spec)?;
        let name = if job == Job::Maker { maker } else { reviewer };
        let nodes_checks = self
            .log
            .definition()
            .nodes
            .iter()
            .flat_map(|node| &node.checks);
        let agent = Agent::find(&self.context.config, &name, &self.context.checkout)?;
        let folders = AgentFolders {
            worktree: worktree.into(),
            outputs: outputs.into(),
            lasting: self.run_dir.agents_home(),
        };
        let settings = &self.context.config.settings;
        let patience = Duration::from_secs(settings.limits.tool_gate_seconds.get().into());
        Ok(AgentCall {
            room: self.context.room_for(&agent, &spec.start.commit, folders),
            gate_patience: (self.log.is_unattended() && !settings.wait).then_some(patience),
            agent,
            tier,
            prompt,
            prompt_file: self.run_dir.prompt_file(id),
            outputs: outputs.into(),
            scratch_parent: self.run_dir.folder(),
            git_dir: self.context.git_dir.clone(),
            trusted_commands: spec
                .setup
                .iter()
                .chain(&spec.checks)
                .chain(nodes_checks)
                .cloned()
                .collect(),
            store: self.run_dir.store().clone(),
            budget: self.budget.clone()?,
            id,
            caller: Box::new(self.caller(id)),
        })
    }

    pub(super) fn caller(&self, call: CallId) -> RunCaller {
        RunCaller {
            store: self.run_dir.store().clone(),
            run: self.log.id.clone(),
            branch: self.log.spec.branch.clone(),
            call,
        }
    }

    /// Records how a call ended. One that was cancelled stays open in the log, and is made again
    /// when the run is resumed.
    pub(super) fn finish_call(&mut self, returned: ReturnedCall) -> Result<()> {
        let ReturnedCall {
            id,
            attempt,
            job,
            workspace,
            outcome,
        } = returned;
        let worktree = WorktreeId::of(&attempt);
        self.workspaces
            .extend(workspace.map(|workspace| (worktree, workspace)));
        let GuardedCall {
            end,
            saved_ref,
            mut error,
        } = outcome;
        if job.is_check()
            && let Some(error) = &error
        {
            return self.halt_at_fault(&attempt, "could not be checked", error);
        }
        self.follow_move()?;

        let end = end.or_else(|| {
            let failure = Failure::new(FailureClass::Workflow, error.as_ref()?.to_string());
            Some(CallEnd::with_reply(CallReply::Fault(failure)))
        });
        if let Some(name) = saved_ref {
            self.record(Event::Saved(name))?;
        }
        if let Some(mut end) = end {
            if let CallReply::Child(report) = &end.reply {
                match self.bring_in_child(&attempt, report) {
                    Ok(tree) => end.tree = tree,
                    Err(error) => {
                        return self.halt_at_fault(
                            &attempt,
                            "could not take its child's work",
                            &error,
                        );
                    }
                }
            }
            if job == Job::Command {
                self.keep_output(&attempt, id)
                    .or_log("keep a command's output");
            }
            if end.tree.is_some() {
                error = error.or(self.take_work(&attempt, &mut end).err());
            }
            if let CallReply::Answer(answer) = &mut end.reply {
                let remembered = memory::recall(self.context, self.run_dir.store(), &self.log);
                memory::spell_out(&mut answer.findings, &self.log, &remembered);
            }
            if let CallReply::Review(reply) = &mut end.reply {
                review::spell_out_settled(reply, &review::unknowns(&self.log, &attempt));
            }
            if let (Job::BaseCheck, CallReply::Fault(failure)) = (job, &end.reply)
                && attempt.stage != Stage::ExitCriteria
            {
                self.halt(
                    &attempt,
                    "was not begun, and nothing was spent",
                    failure.clone(),
                );
            }
            self.record(Event::Called {
                call: id,
                end: end.into(),
            })?;
        }
        match error {
            Some(error) => self.fail_attempt(&attempt, &error),
            None => Ok(()),
        }
    }

    /// Later nodes find all that a command node has printed among the outputs.
    fn keep_output(&self, attempt: &Attempt, call: CallId) -> Result<()> {
        let output = fs::read(self.run_dir.call_log(call))?;
        let path = self
            .outputs_folder()
            .join(prompt::output_file(attempt.stage));
        if !output.is_empty() || path.exists() {
            disk::write_atomically(&path, &output, Readers::Owner)?;
        }
        Ok(())
    }

    /// Parts the work of a maker or a command from its records, and looks at it.
    fn take_work(&mut self, attempt: &Attempt, end: &mut CallEnd) -> Result<()> {
        let worktree = WorktreeId::of(attempt);
        let mut workspace = self.take_workspace(worktree)?;
        self.collect_records(&mut workspace)?;
        let tree = workspace.staged()?;
        self.workspaces.insert(worktree, workspace);
        end.inspection = Some(self.inspect(attempt, &tree)?);
        end.tree = Some(tree);
        Ok(())
    }

    /// Looks at the files that the attempt's maker or command has left.
    fn inspect(&self, attempt: &Attempt, tree: &ObjectId) -> Result<Inspection> {
        let repo = &self.context.repo;
        let node_start = self.node_start(attempt);
        let earlier_tree = self
            .log
            .attempts_at(attempt.stage)
            .rev()
            // What an interrupted call of this attempt has left is this attempt's change.
            .filter(|earlier| !earlier.is_discarded && earlier.id != attempt.id)
            .find_map(Attempt::tree);
        let has_changed = repo.tree_id(earlier_tree.unwrap_or(node_start))? != *tree;

        let stray = self.stray_changes(attempt, tree)?;
        let names = |edits: &[Edit]| {
            let first = edits.iter().take(MAX_STRAY_FILES);
            first.map(|edit| edit.path.display().to_string()).collect()
        };
        let mut inspection = Inspection {
            has_changed,
            is_empty: repo.tree_id(node_start)? == *tree,
            out_of_bounds: names(&stray.out_of_bounds),
            of_benchmark: names(&stray.of_benchmark),
            ..Inspection::default()
        };
        if let Some(merged) = &attempt.merged {
            // Every resolution drops one side's lines, so its tests are audited at the merge gate.
            inspection.unresolved = self.unresolved_files(merged, tree);
        } else if has_changed || earlier_tree.is_some() {
            inspection.weakened =
                audit::between(repo, &self.context.dirs, node_start, tree)?.weakened;
            inspection.weakened.truncate(MAX_WEAKENINGS);
        }
        Ok(inspection)
    }

    /// An agent may have bought another response after its driver was killed. Its transcript shows that.
    pub(super) fn meter_orphaned_calls(&self) -> Result<()> {
        let Ok(budget) = &self.budget else {
            return Ok(());
        };
        for call in self.log.all_calls().filter(|call| call.end.is_none()) {
            let Some(transcript) = &call.transcript else {
                continue;
            };
            let mut meter = budget.meter(&self.call_mark(call.id));
            meter.follow(transcript.as_ref())?;
            if budget.count(call.id, meter.spent().counted()) {
                self.caller(call.id).note_spent(meter.spent())?;
            }
        }
        Ok(())
    }
}
