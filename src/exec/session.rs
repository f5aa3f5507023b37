//! Watches over a gated agent while it works. It meters the agent, and has it stopped at a cap, or
//! if its hook has not loaded. `tool_gate` answers that hook.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use fs_err as fs;
use tempfile::TempDir;

use super::proxy::ProxiedCommand;
use super::{AgentCall, CallContext, CommandRoom};
use crate::agent::LaunchOptions;
use crate::agent::stream::{Stream, StreamEvent};
use crate::hook::{self, install};
use crate::model::{Failure, FailureClass, Spent};
use crate::process::Cancel;
use crate::process::supervise::{Monitor, MonitorStatus};
use crate::spend::meter::Meter;
use crate::spend::transcript::Tokens;
use crate::{Error, Result, clock};

/// How often the agent's transcripts are read when nothing else gives cause.
const TRANSCRIPT_POLL: Duration = Duration::from_millis(500);

pub(super) struct AgentSession<'a> {
    pub call: &'a AgentCall,
    pub context: &'a CallContext<'a>,
    pub worktree: &'a Path,
    /// Why the agent's commands are not confined, if they are not.
    pub sandbox_fault: Option<String>,
    /// Where the agent's commands run. There is none unless the agent's own sandbox works too.
    pub room: Option<&'a dyn CommandRoom>,
    /// The hook connects to this. A socket's path in the store would be too long for the system.
    pub listener: TcpListener,
    /// The secret by which the agent's hook shows that it is not some other process of this machine.
    pub token: String,
    /// This is raised once the agent has gone.
    pub ended: Cancel,
    scratch: TempDir,
    state: Mutex<SessionState<'a>>,
}

/// What the reader of the agent's output and the threads that answer its hooks all share.
pub(super) struct SessionState<'a> {
    pub stream: Stream,
    pub meter: Meter<'a>,
    pub transcript: Option<PathBuf>,
    /// The hook has reported the start of the session.
    pub has_hook_loaded: bool,
    /// How many gates the agent is waiting at.
    pub open_gates: usize,
    /// Tool calls that a person has allowed, for which the agent's own rules may yet ask again.
    pub approved_calls: Vec<String>,
    /// The commands that loopdeck runs, or has run, in the agent's place.
    pub proxied: Vec<Arc<ProxiedCommand<'a>>>,
    /// How many responses the agent had made when a cap was first seen to be reached.
    responses_at_cap: Option<usize>,
    /// The agent's own count for each model. It is compared with ours once the transcripts are whole.
    reported_totals: Vec<(String, Tokens)>,
    transcript_read_at: Instant,
    /// Why loopdeck has had the agent stopped.
    failure: Option<Failure>,
}

/// What a cap that is reached means for the agent at this moment.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AtCap {
    /// The agent is about to ask for another response, so it is stopped at once.
    StopNow,
    /// A response may be under way. That is paid for and may be the answer, so it may finish.
    LetResponseFinish,
}

impl<'a> AgentSession<'a> {
    pub fn open(
        call: &'a AgentCall,
        context: &'a CallContext<'a>,
        worktree: &'a Path,
    ) -> Result<Self> {
        let state = SessionState {
            stream: Stream::default(),
            meter: call.budget.meter(&context.mark),
            transcript: None,
            has_hook_loaded: false,
            open_gates: 0,
            approved_calls: vec![],
            proxied: vec![],
            responses_at_cap: None,
            reported_totals: vec![],
            transcript_read_at: Instant::now(),
            failure: None,
        };
        let sandbox_fault = call.agent.check_sandbox().err().map(|error| error.cause);
        let mut room = None;
        if let (Ok(working), None) = (&call.room, &sandbox_fault) {
            working.prepare()?;
            room = Some(&**working);
        }
        Ok(Self {
            call,
            context,
            worktree,
            sandbox_fault,
            room,
            listener: TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?,
            token: uuid::Uuid::new_v4().to_string(),
            ended: Cancel::new()?,
            scratch: tempfile::tempdir_in(&call.scratch_parent)?,
            state: state.into(),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, SessionState<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the command that starts the agent with its hook aimed at this session.
    pub fn command(&self) -> Result<Command> {
        // The hook ignores the SIGTERM of a stop. The agent would take its end for a denial, and buy
        // another response. Older agents ignore `onFailure`, and block a call only at exit code 2.
        let hook_command = format!(
            "trap '' TERM; {} hook --port {} || {{ echo 'loopdeck: its hook failed' >&2; exit 2; }}",
            install::program()?,
            self.listener.local_addr()?.port(),
        );
        fs::create_dir_all(&self.call.outputs)?;
        let options = LaunchOptions {
            tier: self.call.tier,
            hook_command: &hook_command,
            uses_sandbox: self.sandbox_fault.is_none(),
            git_dir: &self.call.git_dir,
            outputs: &self.call.outputs,
            scratch: self.scratch.path(),
            temporary: self.room.map(CommandRoom::temporary_folder),
        };
        let mut command = self
            .call
            .agent
            .gated_command(&self.call.budget.config, &options);
        command.env(hook::TOKEN_VARIABLE, &self.token);
        Ok(command)
    }

    /// Returns what the agent has spent, and its last words or why it has none.
    pub fn finish(&self, has_exited_well: bool) -> (Spent, Result<String, Failure>) {
        let mut state = self.state();
        state.stream.has_begun |= has_exited_well;
        if let Err(error) = self
            .count_final_totals(&mut state)
            .and_then(|()| state.require_hook())
        {
            state.fail(&error);
        }
        let last_words = match state.failure.take().or(state.stream.failure.take()) {
            Some(failure) => Err(failure),
            None => Ok(std::mem::take(&mut state.stream.answer)),
        };
        (state.meter.spent(), last_words)
    }

    /// Brings the count up to date, and stops the budget if that reaches a cap.
    pub fn enforce_caps(&self, state: &mut SessionState, at_cap: AtCap) -> Result<()> {
        self.read_transcripts(state)?;
        let Some(reached) = self.call.budget.reached()? else {
            return Ok(());
        };
        let responses = state.meter.response_count();
        let responses_at_cap = *state.responses_at_cap.get_or_insert(responses);
        if at_cap == AtCap::StopNow || responses > responses_at_cap + 1 {
            self.call.budget.stop_at(reached);
        }
        Ok(())
    }

    fn read_transcripts(&self, state: &mut SessionState) -> Result<()> {
        state.transcript_read_at = Instant::now();
        if let Some(path) = &state.transcript {
            state.meter.follow(path)?;
        }
        self.report_spent(state.meter.spent())
    }

    fn count_final_totals(&self, state: &mut SessionState) -> Result<()> {
        self.read_transcripts(state)?;
        for (model, tokens) in &state.reported_totals {
            state.meter.count_total(model, *tokens)?;
        }
        self.report_spent(state.meter.spent())
    }

    fn report_spent(&self, spent: Spent) -> Result<()> {
        if self.call.budget.count(self.call.id, spent.counted()) {
            self.call.caller.note_spent(spent)?;
        }
        Ok(())
    }

    /// Acts on one line of the agent's output, and adds to `shown` what the operator should read.
    fn take_events(&self, state: &mut SessionState, line: &[u8], shown: &mut String) -> Result<()> {
        for event in state.stream.read_line(self.call.agent.adapter, line) {
            match event {
                StreamEvent::Activity(text) => shown.extend([&text, "\n"]),
                StreamEvent::Response { id, model, tokens } => {
                    state
                        .meter
                        .count_response(id, &model, tokens, clock::now().timestamp())?;
                    let wants_another =
                        state.stream.open_response.is_none() && state.stream.will_respond_again;
                    self.enforce_caps(
                        state,
                        if wants_another {
                            AtCap::StopNow
                        } else {
                            AtCap::LetResponseFinish
                        },
                    )?;
                }
                StreamEvent::Total { model, tokens } => state.reported_totals.push((model, tokens)),
            }
        }
        state.require_hook()
    }
}

impl SessionState<'_> {
    /// Has the agent stopped, since it can no longer be metered or gated.
    pub fn fail(&mut self, error: &Error) {
        let text = format!("the agent was stopped, since {error}");
        self.failure
            .get_or_insert(Failure::new(FailureClass::Permission, text));
    }

    fn require_hook(&self) -> Result<()> {
        if self.stream.has_begun && !self.has_hook_loaded {
            return Err(Error::new("loopdeck's hook did not load in it").hint(
                "update the agent, and remove any option or managed setting that turns hooks off",
            ));
        }
        Ok(())
    }
}

impl Monitor for AgentSession<'_> {
    fn take_line(&self, line: &[u8]) -> String {
        let mut state = self.state();
        let mut shown = String::new();
        if let Err(error) = self.take_events(&mut state, line, &mut shown) {
            state.fail(&error);
        }
        shown
    }

    fn status(&self) -> MonitorStatus {
        let mut state = self.state();
        if state.transcript_read_at.elapsed() > TRANSCRIPT_POLL
            && let Err(error) = self.enforce_caps(&mut state, AtCap::LetResponseFinish)
        {
            state.fail(&error);
        }
        if state.failure.is_some() || state.stream.is_stuck {
            MonitorStatus::Failed
        } else if self.call.budget.stopped_at().is_some() {
            MonitorStatus::Cancelled
        } else if state.open_gates > 0 {
            MonitorStatus::Waiting
        } else {
            MonitorStatus::Working
        }
    }
}
