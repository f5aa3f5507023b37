//! Attends one call to Claude Code or Codex: meters it, and stops it at a cap or if it is not gated.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::purse::RunBudget;
use crate::agent::Agent;
use crate::agent::launch::Bay;
use crate::agent::stream::{Heard, Stream};
use crate::config::Vendor;
use crate::hook::{self, install};
use crate::model::{Failure, FailureClass, RunLog, Spent, Tier};
use crate::process::supervise::{Attendant, Cancel, Pulse};
use crate::spend::meter::Meter;
use crate::spend::transcript::Tokens;
use crate::{Error, Result};

/// How often the transcripts are read when nothing else gives cause.
const FOLLOW: Duration = Duration::from_millis(500);

/// A call's place in its run.
pub struct Post<'a> {
    pub purse: Arc<RunBudget<'a>>,
    pub drive: Arc<RunLog>,
    pub number: u32,
    pub tier: Tier,
    pub outputs: PathBuf,
    /// Where the run keeps its logs.
    pub folder: PathBuf,
}

pub(super) struct Seen<'a> {
    pub stream: Stream,
    pub meter: Meter<'a>,
    pub transcript: Option<PathBuf>,
    pub is_hooked: bool,
    /// How many gates it waits at.
    pub waiting: usize,
    /// Calls that a person has allowed, and for which the agent may yet ask its own permission.
    pub permitted: Vec<String>,
    /// How many responses it had made when a cap was first seen to be reached.
    capped_after: Option<usize>,
    /// Its own counts, which are compared with ours only once its transcripts are whole.
    totals: Vec<(String, Tokens)>,
    followed: Instant,
    fault: Option<Failure>,
}

pub struct Attended<'a> {
    pub(super) post: &'a Post<'a>,
    pub(super) vendor: Vendor,
    pub(super) has_sandbox: bool,
    pub(super) worktree: &'a Path,
    pub(super) listener: TcpListener,
    pub(super) token: String,
    scratch: tempfile::TempDir,
    /// Raised once the agent has gone.
    pub(super) ended: Cancel,
    seen: Mutex<Seen<'a>>,
}

impl<'a> Attended<'a> {
    pub fn new(
        post: &'a Post<'a>,
        agent: &Agent,
        vendor: Vendor,
        worktree: &'a Path,
        mark: &str,
    ) -> Result<Self> {
        let seen = Seen {
            stream: Stream::default(),
            meter: post.purse.meter(mark),
            transcript: None,
            is_hooked: false,
            waiting: 0,
            permitted: vec![],
            capped_after: None,
            totals: vec![],
            followed: Instant::now(),
            fault: None,
        };
        Ok(Self {
            post,
            vendor,
            has_sandbox: agent.sandbox().is_ok(),
            worktree,
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?,
            token: uuid::Uuid::new_v4().to_string(),
            scratch: tempfile::tempdir_in(&post.folder)?,
            ended: Cancel::new()?,
            seen: seen.into(),
        })
    }

    pub(super) fn seen(&self) -> MutexGuard<'_, Seen<'a>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn git_dir(&self) -> &Path {
        self.post
            .purse
            .location
            .common_dir
            .as_deref()
            .unwrap_or(self.worktree)
    }

    pub fn command(&self, agent: &Agent) -> Result<Command> {
        // Older versions ignore `onFailure`, and block only at this exit code with a reason.
        // The hook outlives a stop's first signal, or the agent would take its end for a denial and buy another response.
        let port = self.listener.local_addr()?.port();
        let hook = format!(
            "trap '' TERM; {} hook --port {port} || {{ echo 'loopdeck: its hook failed' >&2; exit 2; }}",
            install::program()?
        );
        let bay = Bay {
            tier: self.post.tier,
            hook: &hook,
            has_sandbox: self.has_sandbox,
            git_dir: self.git_dir(),
            outputs: &self.post.outputs,
            scratch: self.scratch.path(),
        };
        std::fs::create_dir_all(bay.outputs)?;
        let mut command = agent.headless(self.post.purse.config, self.vendor, &bay);
        command.env(hook::TOKEN, &self.token);
        Ok(command)
    }

    /// Brings the count up to date. `is_final`: the agent may not make another response if a cap is reached.
    pub(super) fn settle(&self, seen: &mut Seen, is_final: bool) -> Result<()> {
        let purse = &self.post.purse;
        self.follow(seen)?;
        let Some(reached) = purse.reached()? else {
            return Ok(());
        };
        // A response that may be its answer is paid for already, and so may finish.
        let responses = seen.meter.responses();
        if is_final || responses > *seen.capped_after.get_or_insert(responses) + 1 {
            let _ = purse.stopped_at.set(reached);
        }
        Ok(())
    }

    fn follow(&self, seen: &mut Seen) -> Result<()> {
        seen.followed = Instant::now();
        seen.transcript
            .as_ref()
            .map_or(Ok(()), |path| seen.meter.follow(path))?;
        self.post.purse.enter(self.post.number, seen.meter.spent())
    }

    /// Whatever keeps it from being metered or gated ends it.
    pub(super) fn fail(&self, seen: &mut Seen, error: &Error) {
        seen.fault.get_or_insert(Failure::new(
            FailureClass::Permission,
            format!("the agent was stopped, since {error}"),
        ));
    }

    /// What it spent, and its last words or why it has none.
    pub fn finish(&self, has_exited_well: bool) -> (Spent, Result<String, Failure>) {
        let seen = &mut *self.seen();
        seen.stream.has_begun |= has_exited_well;
        self.count_the_rest(seen)
            .and_then(|()| self.require_hook(seen))
            .unwrap_or_else(|error| self.fail(seen, &error));
        let failure = seen.fault.take().or(seen.stream.failure.take());
        (
            seen.meter.spent(),
            failure.map_or(Ok(std::mem::take(&mut seen.stream.answer)), Err),
        )
    }

    fn count_the_rest(&self, seen: &mut Seen) -> Result<()> {
        self.follow(seen)?;
        seen.totals
            .iter()
            .try_for_each(|(model, tokens)| seen.meter.take_total(model, *tokens))?;
        self.post.purse.enter(self.post.number, seen.meter.spent())
    }

    fn require_hook(&self, seen: &Seen) -> Result<()> {
        match seen.stream.has_begun && !seen.is_hooked {
            true => Err(Error::new("loopdeck's hook did not load in it").hint(
                "update the agent, and remove any option or managed setting that turns hooks off",
            )),
            false => Ok(()),
        }
    }

    fn take(&self, seen: &mut Seen, line: &[u8], shown: &mut String) -> Result<()> {
        for heard in seen.stream.hear(self.vendor, line) {
            match heard {
                Heard::Activity(text) => shown.extend([&text, "\n"]),
                Heard::Response { id, model, tokens } => {
                    seen.meter
                        .take(id, &model, tokens, crate::clock::now().timestamp())?;
                    self.settle(seen, seen.stream.open.is_none() && seen.stream.goes_on)?;
                }
                Heard::Total { model, tokens } => seen.totals.push((model, tokens)),
            }
        }
        self.require_hook(seen)
    }
}

impl Attendant for Attended<'_> {
    fn hear(&self, line: &[u8]) -> String {
        let (seen, mut shown) = (&mut *self.seen(), String::new());
        self.take(seen, line, &mut shown)
            .unwrap_or_else(|error| self.fail(seen, &error));
        shown
    }

    fn pulse(&self) -> Pulse {
        let seen = &mut *self.seen();
        if seen.followed.elapsed() > FOLLOW {
            self.settle(seen, false)
                .unwrap_or_else(|error| self.fail(seen, &error));
        }
        let is_refused = seen
            .stream
            .failure
            .as_ref()
            .is_some_and(|own| own.class == FailureClass::Permission);
        match () {
            () if seen.fault.is_some() || is_refused => Pulse::Stop,
            () if self.post.purse.stopped_at.get().is_some() => Pulse::Cancel,
            () if seen.waiting > 0 => Pulse::Waiting,
            () => Pulse::Working,
        }
    }
}
