//! One call to an agent or a command, and what is done about the worktree after it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::attend::{Attended, Post};
use crate::agent::{Agent, answer};
use crate::config::Limits;
use crate::error::AtPath;
use crate::git::workspace::Workspace;
use crate::git::{self, program};
use crate::model::{
    CallEnd, CallReply, CommandExit, CommandStatus, Failure, FailureClass, Job, NodeResult,
    ObjectId, ReviewVerdict, Spent, Time,
};
use crate::process::environment;
use crate::process::supervise::{Bounds, Cancel, End, Outcome, supervise};
use crate::{Error, Result};

pub enum Callee<'a> {
    Agent {
        agent: Box<Agent>,
        prompt: String,
        prompt_file: PathBuf,
        post: Post<'a>,
    },
    Shell(String),
}

pub struct Order<'a> {
    pub job: Job,
    pub callee: Callee<'a>,
    pub variables: Vec<(&'static str, OsString)>,
    pub not_before: Option<Time>,
    pub log: PathBuf,
    pub mark: String,
    pub limits: Limits,
    pub cancel: &'a Cancel,
    /// Where work is saved before it is taken out of the worktree.
    pub saved_refs: String,
}

#[derive(Default)]
pub struct Served {
    /// `None` where it was cancelled, or never began.
    pub end: Option<CallEnd>,
    pub saved: Option<String>,
    /// The worktree is not known to be as the journal says, so the attempt cannot go on.
    pub trouble: Option<Error>,
}

impl Order<'_> {
    pub fn serve(&self, workspace: &mut Workspace) -> Served {
        // By the clock on the wall, which also runs while the machine sleeps.
        while let Some(left) = self
            .not_before
            .and_then(|then| (then - crate::clock::now()).to_std().ok())
        {
            if self.cancel.comes_within(left.min(Duration::from_secs(30))) {
                return Served::default();
            }
        }
        let mut served = Served::default();
        // The day's cap may have been reached during that wait.
        if let (Some(_), Callee::Agent { post, .. }) = (self.not_before, &self.callee)
            && let Ok(Some(reached)) = post.purse.reached()
        {
            let _ = post.purse.stopped_at.set(reached);
            return served;
        }
        let done = match self.job {
            Job::Make | Job::Run => self.work(workspace, &mut served),
            _ => self.look(workspace, &mut served),
        };
        Served {
            trouble: done.err(),
            ..served
        }
    }

    /// A call whose changes are the attempt's work, whether or not it commits them itself.
    fn work(&self, workspace: &mut Workspace, served: &mut Served) -> Result<()> {
        let before = workspace.head()?.map_err(Error::new)?;
        served.end = self.call(&workspace.path)?;
        let tree = workspace.stage()?;
        let strayed = match workspace.head()? {
            Ok(head) if git::descends(workspace.repo()?, &head, &before) => None,
            Ok(_) => Some("moved its branch back, or rewrote its history".into()),
            Err(how) => Some(how),
        };
        let Some(how) = strayed else {
            served
                .end
                .iter_mut()
                .for_each(|end| end.tree = Some(tree.clone()));
            return Ok(());
        };
        let name = served
            .saved
            .insert(reclaim(workspace, &before, &self.saved_refs)?);
        let fault = Failure::new(
            FailureClass::Permission,
            format!(
                "the {} {how}; its work is kept as {name}",
                self.job.into_str()
            ),
        );
        served
            .end
            .iter_mut()
            .for_each(|end| end.reply = CallReply::Fault(fault.clone()));
        Ok(())
    }

    /// A call that must leave the work as it is, so that what is committed is what was checked and reviewed.
    fn look(&self, workspace: &mut Workspace, served: &mut Served) -> Result<()> {
        let (head, files) = (workspace.head()?.map_err(Error::new)?, workspace.staged()?);
        let is_command = matches!(self.callee, Callee::Shell(_));
        let before = is_command.then(|| workspace.loose_files()).transpose()?;
        served.end = self.call(&workspace.path)?;
        if let Some(before) = before {
            let after = workspace.loose_files()?;
            let installed = if self.job == Job::Setup {
                &after.untracked[..]
            } else {
                &[]
            };
            workspace.exclude(installed)?;
            workspace
                .add_by_products(after.ignored.difference(&before.ignored).chain(installed))?;
        }
        if workspace.stage()? != files || workspace.head()? != Ok(head.clone()) {
            if !is_command {
                let name = served.saved.insert(workspace.save(&self.saved_refs)?.0);
                let text = format!(
                    "the {} changed the files, so its verdict is void; the changes are kept as {name}",
                    self.job.into_str()
                );
                served.end.iter_mut().for_each(|end| {
                    end.reply = CallReply::Fault(Failure::new(FailureClass::Workflow, &text))
                });
            }
            workspace.restore(&head, &files)?;
        }
        match served.end.as_ref().map(|end| &end.reply) {
            Some(CallReply::Exit(exit)) if self.job == Job::Setup && exit.has_passed() => {
                workspace.mark_set_up()
            }
            _ => Ok(()),
        }
    }

    pub fn place(&self, command: &mut Command, dir: &Path) {
        command
            .current_dir(dir)
            .env("PWD", dir)
            .envs(self.variables.iter().cloned());
        for name in program::REDIRECTS {
            command.env_remove(name);
        }
    }

    /// `None` where it was cancelled.
    pub fn call(&self, dir: &Path) -> Result<Option<CallEnd>> {
        let (started, mut attended) = (Instant::now(), None);
        let (mut command, input, seconds) = match &self.callee {
            Callee::Agent {
                agent,
                prompt,
                prompt_file,
                post,
            } => {
                let input = fs::write(prompt_file, prompt)
                    .and_then(|()| File::open(prompt_file))
                    .at(prompt_file)?;
                attended = agent
                    .vendor
                    .map(|vendor| Attended::new(post, agent, vendor, dir, &self.mark))
                    .transpose()?;
                let command = attended
                    .as_ref()
                    .map_or_else(|| Ok(agent.command()), |own| own.command(agent))?;
                (command, input.into(), self.limits.agent_seconds)
            }
            Callee::Shell(line) => {
                let mut shell = Command::new("sh");
                shell.args(["-c", "--", line]);
                (shell, Stdio::null(), self.limits.command_seconds)
            }
        };
        self.place(&mut command, dir);
        let bounds = Bounds {
            time: Duration::from_secs(seconds.get().into()),
            output: u64::from(self.limits.output_mib.get()) << 20,
            stops_at_flood: matches!(self.callee, Callee::Agent { .. }),
            mark: self.mark.clone(),
            cancel: self.cancel,
            attendant: attended.as_ref().map(|own| own as _),
        };
        let log = File::create(&self.log).at(&self.log)?;
        let outcome = std::thread::scope(|scope| {
            attended
                .iter()
                .for_each(|own| drop(scope.spawn(|| own.answer_hooks(scope, self))));
            let outcome = supervise(command, input, log, &bounds);
            attended.iter().for_each(Attended::end);
            outcome
        });
        let has_exited_well = outcome
            .as_ref()
            .is_ok_and(|own| matches!(own.end, End::Exited(status) if status.success()));
        let (spent, said) = attended
            .as_ref()
            .map(|own| own.finish(has_exited_well))
            .unzip();
        let millis = started.elapsed().as_millis() as u64;
        // A metered call that made no response has still cost a known amount.
        let end = |reply| CallEnd {
            millis,
            cost_usd: spent.and_then(|own| own.priced()),
            tokens: None,
            reply,
            tree: None,
            seen: None,
        };
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(error) => {
                return Ok(Some(end(CallReply::Fault(Failure::new(
                    FailureClass::Tool,
                    error.to_string(),
                )))));
            }
        };
        let status = match outcome.end {
            End::Cancelled => return Ok(None),
            End::Exited(status) => status.code().map_or(
                CommandStatus::Signal(status.signal().unwrap_or(0)),
                CommandStatus::Code,
            ),
            End::TimedOut | End::Flooded | End::Stopped => {
                CommandStatus::TimedOut(bounds.time.as_secs())
            }
        };
        let read = |output: &[u8]| answer::read(self.job, output, crate::clock::now());
        Ok(Some(match (&self.callee, said) {
            (Callee::Shell(line), _) => {
                let is_check = matches!(self.job, Job::Check | Job::Recheck | Job::Accept);
                let environment = is_check.then(|| environment::of_check(line, dir));
                end(CallReply::Exit(CommandExit {
                    command: line.clone(),
                    status,
                    output: outcome.output,
                    environment,
                }))
            }
            (_, Some(Err(failure))) if outcome.end != End::TimedOut => {
                end(CallReply::Fault(failure))
            }
            (_, Some(said)) => end(self.believed(
                read(said.unwrap_or_default().as_bytes()).reply,
                status,
                &outcome,
            )),
            (Callee::Agent { agent, post, .. }, None) => {
                let answered = read(&outcome.stdout);
                if let Some(usd) = answered.cost_usd {
                    let spent = Spent {
                        usd,
                        unpriced: 0.0,
                        tokens: answered.tokens.unwrap_or(0),
                    };
                    post.purse.count(post.number, spent);
                    post.purse
                        .meter(&self.mark)
                        .take_reported(&agent.name, spent)?;
                }
                CallEnd {
                    cost_usd: answered.cost_usd,
                    tokens: answered.tokens,
                    ..end(self.believed(answered.reply, status, &outcome))
                }
            }
        }))
    }

    /// Bad news is believed however the agent ended, and good news only if it ended well.
    fn believed(
        &self,
        reply: Result<CallReply, String>,
        status: CommandStatus,
        outcome: &Outcome,
    ) -> CallReply {
        let who = self.job.into_str();
        let fault = |class, text: String| {
            CallReply::Fault(Failure::new(
                class,
                format!("{text}\n{}", outcome.output).trim_end(),
            ))
        };
        let is_bad_news = |reply: &CallReply| match reply {
            CallReply::Answer(answer) => matches!(answer.result, NodeResult::Failed(_)),
            CallReply::Review(review) => review.verdict != ReviewVerdict::Pass,
            CallReply::Judgement(judgement) => !judgement.is_met,
            CallReply::Exit(_) | CallReply::Fault(_) => true,
        };
        match (reply, outcome.end) {
            (_, End::Flooded) => {
                let text = format!(
                    "the {who} was stopped after printing {} MiB",
                    self.limits.output_mib
                );
                CallReply::Fault(Failure::new(FailureClass::ContextOverflow, text))
            }
            (Ok(reply), _) if status == CommandStatus::Code(0) || is_bad_news(&reply) => reply,
            (_, End::TimedOut) => CallReply::Fault(Failure::new(
                FailureClass::Timeout,
                format!("the {who} {status}"),
            )),
            (Err(why), _) if status == CommandStatus::Code(0) => fault(
                FailureClass::Syntax,
                format!("the {who} gave no usable answer: {why}"),
            ),
            _ => fault(FailureClass::Tool, format!("the {who} {status}")),
        }
    }
}

/// Saves what is staged, then puts the worktree back in its place, with any commits made there since
/// `floor`. Returns the ref that holds the rest.
pub fn reclaim(workspace: &mut Workspace, floor: &ObjectId, saved_refs: &str) -> Result<String> {
    let (name, _) = workspace.save(saved_refs)?;
    let repo = workspace.repo()?;
    let head = workspace
        .tip()?
        .filter(|tip| git::descends(repo, tip, floor))
        .unwrap_or(floor.clone());
    workspace.restore(&head, &head).map(|()| name)
}
