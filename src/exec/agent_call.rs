//! One call to an agent: it gets a prompt on its standard input, and must end with an answer.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use fs_err::{self as fs, File};

use super::session::AgentSession;
use super::{CallBudget, CallContext, CommandRoom, not_started, status_of};
use crate::agent::{Agent, answer, outage_of_command};
use crate::model::{
    CallEnd, CallId, CallReply, CommandStatus, Failure, FailureClass, LiveGate, NodeResult,
    Question, ReviewVerdict, Spent, Tier, UnansweredCall,
};
use crate::process::supervise::{Finished, ProgramEnd, Supervision, supervise};
use crate::record::RepoStore;
use crate::{Result, clock, secrets};

/// Whoever has asked for an agent's call. They hear of what must outlast a kill as it happens.
pub trait Caller: Send + Sync {
    /// Makes the gate at which the agent asks a person, for a tool call in `folder`.
    fn gate(&self, folder: &Path, question: Question) -> LiveGate;

    /// The agent keeps its transcript in this file.
    fn note_transcript(&self, _path: &Path) -> Result<()> {
        Ok(())
    }

    /// A tool call was denied, since nobody answered its gate in time.
    fn note_unanswered(&self, _asked: UnansweredCall) -> Result<()> {
        Ok(())
    }

    /// The call has spent this much in all so far.
    fn note_spent(&self, _spent: Spent) -> Result<()> {
        Ok(())
    }
}

pub struct AgentCall {
    pub agent: Agent,
    pub tier: Tier,
    pub prompt: String,
    /// The prompt is kept in this file, which the agent gets as its standard input.
    pub prompt_file: PathBuf,
    /// The folder for the agent's notes and reports. It may lie outside the worktree.
    pub outputs: PathBuf,
    /// A folder in the store, in which the call makes its temporary ones.
    pub scratch_parent: PathBuf,
    /// Git's common folder, which the agent must leave alone.
    pub git_dir: PathBuf,
    /// Commands that the operator has chosen, such as the check. The agent may run them unasked.
    pub trusted_commands: Vec<String>,
    /// loopdeck's sandbox for the agent's commands, or why there is none.
    pub room: Result<Box<dyn CommandRoom>>,
    /// A tool gate is denied after this long without an answer. `None` lets it wait.
    pub gate_patience: Option<Duration>,
    /// The store in whose journal the call raises its tool gates.
    pub store: RepoStore,
    pub budget: Arc<CallBudget>,
    /// The name under which the budget counts this call.
    pub id: CallId,
    pub caller: Box<dyn Caller>,
}

impl AgentCall {
    /// Returns `None` if the call was cancelled.
    pub(super) fn run(&self, context: &CallContext, dir: &Path) -> Result<Option<CallEnd>> {
        fs::write(&self.prompt_file, &self.prompt)?;
        let prompt = File::open(&self.prompt_file)?.into_file().into();
        let supervision = Supervision {
            ends_at_flood: true,
            ..context.supervision(context.limits.agent_seconds.get())
        };
        if self.agent.abilities().is_gated {
            self.run_gated(context, dir, prompt, supervision)
        } else {
            self.run_ungated(context, dir, prompt, &supervision)
        }
    }

    /// loopdeck sees nothing of such an agent but its answer, and takes its word for the cost.
    fn run_ungated(
        &self,
        context: &CallContext,
        dir: &Path,
        prompt: Stdio,
        supervision: &Supervision,
    ) -> Result<Option<CallEnd>> {
        let mut command = self.agent.command();
        context.prepare(&mut command, dir);
        let finished = match supervise(command, prompt, context.open_log()?, supervision) {
            Ok(finished) => finished,
            Err(error) => return Ok(Some(CallEnd::with_reply(not_started(&error)))),
        };
        let Some(status) = status_of(finished.end, supervision) else {
            return Ok(None);
        };

        let answered = read_answer(context, &String::from_utf8_lossy(&finished.stdout));
        if let Some(usd) = answered.cost_usd {
            let spent = Spent {
                usd,
                unpriced: 0.0,
                tokens: answered.tokens.unwrap_or(0),
            };
            self.budget.count(self.id, usd);
            self.budget
                .meter(&context.mark)
                .count_reported(&self.agent.name, spent)?;
        }
        let reply = match outage_behind(&answered.reply, status, &finished) {
            Some(outage) => CallReply::Fault(outage),
            None => believed_reply(context, answered.reply, status, &finished),
        };
        Ok(Some(CallEnd {
            cost_usd: answered.cost_usd,
            tokens: answered.tokens,
            ..CallEnd::with_reply(reply)
        }))
    }

    fn run_gated(
        &self,
        context: &CallContext,
        dir: &Path,
        prompt: Stdio,
        supervision: Supervision,
    ) -> Result<Option<CallEnd>> {
        let session = AgentSession::open(self, context, dir)?;
        let mut command = session.command()?;
        context.prepare(&mut command, dir);
        let log = context.open_log()?;
        let supervision = Supervision {
            monitor: Some(&session),
            ..supervision
        };
        let finished = session.serve_hooks_during(|| supervise(command, prompt, log, &supervision));
        if let Some(room) = session.room {
            room.tidy();
        }

        let has_exited_well = matches!(&finished, Ok(Finished { end: ProgramEnd::Exited(status), .. }) if status.success());
        let (spent, last_words) = session.finish(has_exited_well);
        let reply = match finished {
            Err(error) => not_started(&error),
            Ok(finished) => {
                let Some(status) = status_of(finished.end, &supervision) else {
                    return Ok(None);
                };
                match last_words {
                    Err(failure) if finished.end != ProgramEnd::TimedOut => {
                        CallReply::Fault(failure)
                    }
                    words => {
                        let answered = read_answer(context, &words.unwrap_or_default());
                        believed_reply(context, answered.reply, status, &finished)
                    }
                }
            }
        };
        // A metered call that got no response has still cost a known amount: nothing.
        Ok(Some(CallEnd {
            cost_usd: spent.priced(),
            ..CallEnd::with_reply(reply)
        }))
    }
}

/// An answer goes into records and commit messages, so any token that it quotes is masked.
fn read_answer(context: &CallContext, printed: &str) -> answer::AgentOutput {
    answer::read(context.job, secrets::mask(printed).as_bytes(), clock::now())
}

/// Returns the outage at which a command agent has given up without an answer, if it has.
fn outage_behind(
    answer: &Result<CallReply, String>,
    status: CommandStatus,
    finished: &Finished,
) -> Option<Failure> {
    let has_answered = match answer {
        // From a judge, even the JSON of a server's error reads as "not met".
        Ok(CallReply::Judgement(judgement)) => judgement.is_met || !judgement.evidence.is_empty(),
        answer => answer.is_ok(),
    };
    match status {
        CommandStatus::Code(code @ 1..) if !has_answered => {
            outage_of_command(code, &finished.output)
        }
        _ => None,
    }
}

/// Bad news is believed however the agent ended, and good news only if it exited with 0. `answer`
/// is what it printed last, or why that could not be read.
fn believed_reply(
    context: &CallContext,
    answer: Result<CallReply, String>,
    status: CommandStatus,
    finished: &Finished,
) -> CallReply {
    let role = context.job;
    let has_exited_well = status == CommandStatus::Code(0);
    let with_output = |cause: String| {
        format!("{cause}\n{}", finished.output)
            .trim_end()
            .to_owned()
    };
    let (class, text) = match (answer, finished.end) {
        (_, ProgramEnd::Flooded) => {
            let mib = context.limits.output_mib;
            (
                FailureClass::ContextOverflow,
                format!("the {role} was stopped after printing {mib} MiB"),
            )
        }
        (Ok(reply), _) if has_exited_well || is_bad_news(&reply) => return reply,
        (_, ProgramEnd::TimedOut) => (FailureClass::Timeout, format!("the {role} {status}")),
        (Err(why), _) if has_exited_well => (
            FailureClass::Syntax,
            with_output(format!("the {role} gave no usable answer: {why}")),
        ),
        _ => (
            FailureClass::Tool,
            with_output(format!("the {role} {status}")),
        ),
    };
    CallReply::Fault(Failure::new(class, text))
}

fn is_bad_news(reply: &CallReply) -> bool {
    match reply {
        CallReply::Answer(answer) => matches!(answer.result, NodeResult::Failed(_)),
        CallReply::Review(review) => review.verdict != ReviewVerdict::Pass,
        CallReply::Judgement(judgement) => !judgement.is_met,
        CallReply::Exit(_)
        | CallReply::Measurement(_)
        | CallReply::Child(_)
        | CallReply::Fault(_) => true,
    }
}
