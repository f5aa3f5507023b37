//! How a driver runs a setup, a command node or a check, which all go through the clean room.

use std::time::Instant;

use super::benchmark::Benchmark;
use super::driver::Driver;
use super::{attempt, items};
use crate::exec::{CallContext, Caller, GuardedCall, millis_since};
use crate::git::workspace::Workspace;
use crate::log::OrLog;
use crate::model::{
    ApprovalClass, ApprovalNeed, Attempt, CallEnd, CallReply, CommandExit, CommandStatus, Failure,
    FailureClass, HIDDEN_CHECK, ItemSource, Job, ObjectId, Question, Stage, Until,
};
use crate::process::Cancel;
use crate::record::live_gates;
use crate::room::relay::GateAnswer;
use crate::room::{CleanRoom, Subject};
use crate::rules::contract;
use crate::{Error, Result, notice};

/// A maker is told of at most this many files that its check did not get.
const MAX_LEFT_OUT_FILES: usize = 10;

/// A command with all that its thread needs.
pub(super) struct ShellCall {
    room: CleanRoom,
    line: String,
    /// The tree that a check runs on. Any other command runs in the worktree.
    subject: Option<Subject>,
    benchmark: Option<Benchmark>,
    /// The node whose items the command prints.
    lists_for: Option<u32>,
    /// What earlier base checks have told the operator to let in.
    advice_given: Vec<String>,
    caller: Box<dyn Caller>,
}

impl Driver<'_> {
    pub(super) fn shell_call(
        &self,
        job: Job,
        attempt: &Attempt,
        mut workspace: Option<&mut Workspace>,
        caller: Box<dyn Caller>,
    ) -> Result<ShellCall> {
        let missing = || Error::new(format!("there is no {job} to run"));
        let base_checks = self
            .log
            .all_calls()
            .filter(|call| call.job == Job::BaseCheck);
        let benchmark = match (job, &mut workspace) {
            (Job::Baseline | Job::Measure, Some(workspace)) => {
                Some(self.benchmark(job, attempt, workspace)?)
            }
            _ => None,
        };
        let of_benchmark = benchmark
            .as_ref()
            .map(|benchmark| benchmark.measure.command.clone());
        Ok(ShellCall {
            room: self.clean_room()?,
            line: of_benchmark
                .or(self.command_line(job, attempt))
                .ok_or_else(missing)?,
            benchmark,
            lists_for: attempt.stage.node().filter(|_| job == Job::List),
            subject: self.subject(job, attempt, workspace)?,
            advice_given: base_checks
                .filter_map(|call| match call.reply()? {
                    CallReply::Fault(failure) => {
                        Some(crate::model::first_line(&failure.text).to_owned())
                    }
                    _ => None,
                })
                .collect(),
            caller,
        })
    }

    /// The run's clean room. A run may start from an agent's branch, of which only the part that the
    /// base has is trusted.
    pub(super) fn clean_room(&self) -> Result<CleanRoom> {
        let spec = &self.log.spec;
        let base = self.log.base_commit();
        let trusted = self.context.shared_with_base(base);
        self.context
            .clean_room(trusted.as_ref().unwrap_or(base), spec.setup.clone())
    }

    fn command_line(&self, job: Job, attempt: &Attempt) -> Option<String> {
        let log = &self.log;
        match job {
            Job::Setup => log.spec.setup.clone(),
            Job::Command => log.node_at(attempt.stage)?.command().cloned(),
            Job::Check => attempt::next_check(log, attempt).cloned(),
            Job::Recheck => attempt.check_to_rerun().map(|exit| exit.command.clone()),
            Job::Criterion => contract::next_command(log, attempt),
            Job::HiddenCheck => log.spec.hidden_check.clone(),
            Job::BaseCheck | Job::FailingCheck | Job::PutBackCheck | Job::WithoutChangeCheck => {
                log.main_check().cloned()
            }
            Job::List => match log.node_at(attempt.stage)?.for_each.as_ref()? {
                ItemSource::Lines(command) => Some(command.clone()),
                _ => None,
            },
            Job::Until => match log
                .definition()
                .repeat_around(attempt.stage.number())?
                .until
                .as_ref()?
            {
                Until::Passes(command) => Some(command.clone()),
                _ => None,
            },
            Job::Baseline | Job::Measure | Job::Child | Job::Maker | Job::Reviewer | Job::Judge => {
                None
            }
        }
    }

    fn subject(
        &self,
        job: Job,
        attempt: &Attempt,
        workspace: Option<&mut Workspace>,
    ) -> Result<Option<Subject>> {
        let changes = attempt.test_changes.as_deref();
        let commit: Option<&ObjectId> = match (job, workspace) {
            (Job::Setup | Job::Command | Job::List, _) => None,
            (Job::BaseCheck, _) => Some(self.log.base_commit()),
            (Job::PutBackCheck, _) => changes.and_then(|changes| changes.put_back.as_ref()),
            (Job::WithoutChangeCheck, _) => {
                changes.and_then(|changes| changes.without_change.as_ref())
            }
            (_, Some(workspace)) if attempt.stage != Stage::ExitCriteria => {
                return Ok(Some(Subject {
                    head: workspace.head_commit()?,
                    tree: workspace.staged()?,
                }));
            }
            _ => attempt.start_commit.as_ref(),
        };
        Ok(commit.map(Subject::commit))
    }
}

impl ShellCall {
    pub fn run(
        &self,
        context: &CallContext,
        workspace: Option<&mut Workspace>,
        saved_refs: &str,
    ) -> GuardedCall {
        let started = Instant::now();
        let mut outcome = match (&self.subject, workspace) {
            (Some(subject), workspace) => match self.check(subject, context, workspace) {
                Ok(end) => GuardedCall {
                    end,
                    ..GuardedCall::default()
                },
                Err(error) => GuardedCall {
                    error: Some(error),
                    ..GuardedCall::default()
                },
            },
            (None, Some(workspace)) => context.run_guarded(
                &|workspace| self.work_in(workspace, context),
                workspace,
                saved_refs,
            ),
            (None, None) => GuardedCall::default(),
        };
        if let Some(end) = &mut outcome.end {
            end.millis = millis_since(started);
        }
        outcome
    }

    fn work_in(&self, workspace: &mut Workspace, context: &CallContext) -> Result<Option<CallEnd>> {
        let exit = if context.job == Job::Setup {
            self.room
                .set_up(workspace, context, &|why| self.ask(why, context.cancel))?
        } else {
            let gate = |need, ended: &Cancel| self.raise_gate(need, ended);
            let line = match self.lists_for {
                Some(node) => items::into_list_file(&self.line, node),
                None => self.line.clone(),
            };
            let exit = self.room.run_node(&line, workspace, context, &gate)?;
            exit.map(|exit| CommandExit {
                command: self.line.clone(),
                ..exit
            })
        };
        Ok(exit.map(|exit| CallEnd::with_reply(CallReply::Exit(exit))))
    }

    fn check(
        &self,
        subject: &Subject,
        context: &CallContext,
        workspace: Option<&mut Workspace>,
    ) -> Result<Option<CallEnd>> {
        let ask = |why: &str| self.ask(why, context.cancel);
        if let Some(benchmark) = &self.benchmark {
            let reply = benchmark.run(|subject| {
                let checked = self.room.check(&self.line, subject, context, &ask)?;
                Ok(checked.map(|checked| checked.check))
            })?;
            return Ok(reply.map(CallEnd::with_reply));
        }
        if context.job == Job::BaseCheck {
            let exit = self
                .room
                .check_start(&self.line, &subject.head, context, &ask)?;
            return Ok(
                exit.map(|exit| CallEnd::with_reply(self.reply_of_base(exit, &subject.head)))
            );
        }
        let Some(checked) = self.room.check(&self.line, subject, context, &ask)? else {
            return Ok(None);
        };

        let mut exit = checked.check;
        if context.job == Job::HiddenCheck {
            exit.command = HIDDEN_CHECK.into();
        }
        let mut left_out_files = Vec::new();
        if !exit.has_passed()
            && matches!(context.job, Job::Check | Job::Recheck)
            && let Some(workspace) = workspace
        {
            left_out_files = workspace
                .left_out_files()
                .or_log("list ignored files")
                .unwrap_or_default();
            left_out_files.truncate(MAX_LEFT_OUT_FILES);
        }
        Ok(Some(CallEnd {
            left_out_files,
            ..CallEnd::with_reply(CallReply::Exit(exit))
        }))
    }

    /// A red base is a result. It is a fault if no work could pass either: if the setup fails, or the
    /// room lacks something. The second is only a guess, so an operator who resumes overrules it.
    fn reply_of_base(&self, exit: CommandExit, base: &ObjectId) -> CallReply {
        let advice = self.room.advice(&exit, base);
        let (headline, is_guess) = match advice {
            Some(advice) if exit.status == CommandStatus::SetupFailed => {
                (format!("the setup fails on the base: {advice}"), false)
            }
            None if exit.status == CommandStatus::SetupFailed => {
                ("the setup fails on the base".into(), false)
            }
            Some(advice) => (
                format!(
                    "`{}` fails on the base: {advice}",
                    crate::model::one_line(&exit.command)
                ),
                true,
            ),
            None => return CallReply::Exit(exit),
        };
        if is_guess && self.advice_given.contains(&headline) {
            return CallReply::Exit(exit);
        }
        let text = format!("{headline}\n{}", exit.output);
        CallReply::Fault(Failure::new(FailureClass::Dependency, text.trim_end()))
    }

    fn ask(&self, why: &str, cancel: &Cancel) -> Result<bool> {
        ask_operator(&self.room, &*self.caller, why, cancel)
    }

    fn raise_gate(&self, need: ApprovalNeed, ended: &Cancel) -> Result<GateAnswer> {
        raise_gate(&self.room, &*self.caller, need, ended)
    }
}

/// Asks at a live gate whether the setup may go on.
pub(super) fn ask_operator(
    room: &CleanRoom,
    caller: &dyn Caller,
    why: &str,
    cancel: &Cancel,
) -> Result<bool> {
    let need = ApprovalNeed {
        class: ApprovalClass::Operator,
        why: why.into(),
    };
    Ok(raise_gate(room, caller, need, cancel)?.is_approved)
}

fn raise_gate(
    room: &CleanRoom,
    caller: &dyn Caller,
    need: ApprovalNeed,
    ended: &Cancel,
) -> Result<GateAnswer> {
    let gate = caller.gate(&room.checkout, Question::Step(need));
    let on_raise = notice::on_raise(&room.config, &room.checkout);
    let answer = live_gates::ask(&room.store, gate, || ended.is_raised(), on_raise)?;
    Ok(GateAnswer::of(answer.as_deref()))
}
