//! Answers a gated agent's hook. A tool call runs only if the answer allows it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fs_err as fs;

use super::proxy::ProxiedCommand;
use super::session::{AgentSession, AtCap};
use crate::Result;
use crate::agent::Metering;
use crate::hook::sort::{CallClass, ToolPolicy, is_gate_command};
use crate::hook::watched::base_names;
use crate::hook::{HookEvent, HookInput, HookReply, MAX_INPUT_BYTES, ToolCall};
use crate::log::OrLog;
use crate::model::{Act, ApprovalClass, ApprovalNeed, Decision, Question};
use crate::process::has_input;
use crate::record::live_gates;
use crate::spend::transcript::has_metered;

/// How long a hook may take to send its request.
const REQUEST_PATIENCE: Duration = Duration::from_secs(10);

const MAX_TOKEN_BYTES: u64 = 64;

/// How long a tool call is held for the usage of the response that made it.
const USAGE_PATIENCE: Duration = Duration::from_secs(3);

/// It is held for this long if the stream shows that the response is still coming in.
const OPEN_RESPONSE_PATIENCE: Duration = Duration::from_secs(300);

const USAGE_POLL: Duration = Duration::from_millis(10);

/// At a cap, the hook gets no answer for this long, in which time its agent is ended.
const STOP_PATIENCE: Duration = Duration::from_secs(60);

/// What is to be done about a tool call.
enum Treatment {
    /// The hook gets this reply, and no person is asked.
    Reply(HookReply),
    /// It runs once a person has approved it.
    Ask(ApprovalNeed),
    /// It runs outside the sandbox, unasked.
    LetOut,
}

impl Treatment {
    fn ask_operator(why: &str) -> Self {
        Self::Ask(ApprovalNeed {
            class: ApprovalClass::Operator,
            why: why.into(),
        })
    }
}

/// The reply to a hook, and the command that loopdeck then runs in the agent's place.
struct HookAnswer {
    reply: HookReply,
    proxied: Option<ProxiedCommand>,
}

impl From<HookReply> for HookAnswer {
    fn from(reply: HookReply) -> Self {
        Self {
            reply,
            proxied: None,
        }
    }
}

impl AgentSession<'_> {
    /// Answers hooks for as long as `run_agent` runs. Each has a thread, since an agent may call
    /// several tools at once.
    pub(super) fn serve_hooks_during<T>(&self, run_agent: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while self.ended.wait_for_input(&self.listener) {
                    if let Ok((hook, _)) = self.listener.accept() {
                        scope
                            .spawn(move || self.serve_hook(&hook).or_log("answer an agent's hook"));
                    }
                }
            });
            let result = run_agent();
            self.ended.raise();
            result
        })
    }

    fn serve_hook(&self, mut hook: &TcpStream) -> Result<()> {
        let Some(request) = self.read_request(hook)? else {
            return Ok(());
        };
        let input = HookInput::parse(&request);
        let event = input
            .as_ref()
            .map_or(HookEvent::PreToolUse, |input| input.event);
        let answer = input
            .and_then(|input| self.answer(&input, hook))
            .unwrap_or_else(|error| HookReply::Deny(error.to_string()).into());

        writeln!(
            hook,
            "{}",
            self.call
                .agent
                .adapter
                .render_hook_reply(answer.reply, event)
        )?;
        hook.shutdown(Shutdown::Both)?;
        match answer.proxied {
            Some(command) => command.run(self.context, &self.ended),
            None => Ok(()),
        }
    }

    /// Reads the hook's input, or returns `None` if whoever connected does not have the token.
    fn read_request(&self, hook: &TcpStream) -> Result<Option<Vec<u8>>> {
        hook.set_read_timeout(Some(REQUEST_PATIENCE))?;
        let mut lines = BufReader::new(hook);
        let mut token = String::new();
        lines.by_ref().take(MAX_TOKEN_BYTES).read_line(&mut token)?;
        if token.trim_end() != self.token {
            return Ok(None);
        }
        let mut request = Vec::new();
        lines
            .take(MAX_INPUT_BYTES)
            .read_until(b'\n', &mut request)?;
        Ok(Some(request))
    }

    fn answer(&self, input: &HookInput, hook: &TcpStream) -> Result<HookAnswer> {
        let tool_call = input.tool_call();
        let description = tool_call.describe();
        let treatment = match input.event {
            HookEvent::SessionStart | HookEvent::Other => {
                self.note_session(input)?;
                Treatment::Reply(HookReply::Nothing)
            }
            HookEvent::PermissionRequest if self.state().approved_calls.contains(&description) => {
                Treatment::Reply(HookReply::Allow)
            }
            HookEvent::PermissionRequest => {
                Treatment::ask_operator("the agent's own rules ask for a person")
            }
            HookEvent::PreToolUse => {
                // An approval is good for one call, and this is a new one.
                self.state()
                    .approved_calls
                    .retain(|approved| *approved != description);
                self.treat(input, &tool_call, &description)?
            }
        };

        let confined_command = if self.sandbox_fault.is_none() {
            tool_call.sandboxed_command()
        } else {
            None
        };
        match treatment {
            Treatment::Reply(reply) => return Ok(reply.into()),
            Treatment::LetOut => {}
            Treatment::Ask(need) => {
                let leaves_sandbox = confined_command.is_some();
                let question = Question::Tool {
                    need,
                    command: description.clone(),
                    leaves_sandbox,
                };
                match self.ask_person(input, question, hook)? {
                    Some(decision) if matches!(decision.act, Act::Permit { .. }) => {}
                    Some(decision) => return Ok(HookReply::denied(&decision).into()),
                    None => return Ok(HookReply::Deny("nobody answered".into()).into()),
                }
            }
        }
        match confined_command {
            Some(command) if input.event == HookEvent::PreToolUse => {
                self.let_out_of_sandbox(input, command)
            }
            _ => {
                self.state().approved_calls.push(description);
                Ok(HookReply::Allow.into())
            }
        }
    }

    fn note_session(&self, input: &HookInput) -> Result<()> {
        let mut state = self.state();
        state.has_hook_loaded = true;
        state.transcript = input.transcript_path.clone();
        state.meter.session = input.session_id.clone();
        match &input.transcript_path {
            Some(path) => self.call.caller.note_transcript(path),
            None => Ok(()),
        }
    }

    fn treat(
        &self,
        input: &HookInput,
        tool_call: &ToolCall,
        description: &str,
    ) -> Result<Treatment> {
        if self.is_stopped_after_counting(input) {
            // A denial would only make the agent buy another response.
            self.ended.is_raised_within(STOP_PATIENCE);
            return Ok(Treatment::Reply(HookReply::Halt(
                "the run has stopped".into(),
            )));
        }
        Ok(match self.sort(input, tool_call)? {
            CallClass::Forbidden(why) => Treatment::Reply(HookReply::Deny(why)),
            CallClass::Asks(class, why) => Treatment::Ask(ApprovalNeed { class, why }),
            // `loopdeck gate` asks a person itself, and must reach the journal to do so.
            _ if is_gate_command(description) => Treatment::LetOut,
            _ if self.sandbox_fault.is_none() && tool_call.asks_to_leave_sandbox => {
                Treatment::ask_operator("it asks to leave the sandbox")
            }
            CallClass::Ordinary => match &self.sandbox_fault {
                Some(fault) => Treatment::ask_operator(&format!(
                    "there is no sandbox, and it does more than read ({fault})"
                )),
                None => Treatment::Reply(HookReply::Allow),
            },
            CallClass::Reads => Treatment::Reply(HookReply::Allow),
        })
    }

    /// Holds the tool call until the response that made it has been counted, so that no further
    /// response is bought past a cap. Returns whether the agent is then to be stopped.
    fn is_stopped_after_counting(&self, input: &HookInput) -> bool {
        let started = Instant::now();
        while self.awaits_usage(input, started.elapsed())
            && !self.ended.is_raised_within(USAGE_POLL)
        {}

        let mut state = self.state();
        if let Err(error) = self.enforce_caps(&mut state, AtCap::StopNow) {
            state.fail(&error);
            return true;
        }
        self.call.budget.stopped_at().is_some()
    }

    fn awaits_usage(&self, input: &HookInput, waited: Duration) -> bool {
        let tool_call_id = input.tool_use_id.as_deref().unwrap_or_default();
        let is_by_subagent = input.agent_id.is_some();
        if self.call.agent.abilities().metering == Metering::Stream && !is_by_subagent {
            let stream = &self.state().stream;
            if stream.tool_call_ids.contains(tool_call_id) {
                return stream.open_response.is_some() && waited < OPEN_RESPONSE_PATIENCE;
            }
            return waited <= USAGE_PATIENCE;
        }
        let is_in_transcript = |path| has_metered(path, tool_call_id);
        waited <= USAGE_PATIENCE
            && !input
                .transcript_path
                .as_deref()
                .is_some_and(is_in_transcript)
    }

    fn sort(&self, input: &HookInput, tool_call: &ToolCall) -> Result<CallClass> {
        let call = self.call;
        let policy = ToolPolicy {
            config: &call.budget.config,
            worktree: &fs::canonicalize(self.worktree)?,
            outputs: Some(&call.outputs),
            git_dir: &call.git_dir,
            checkout: Some(&self.context.checkout),
            base: &base_names(&call.budget.config, &self.context.checkout, &call.git_dir)?,
            is_on_base: false,
            run_commands: &call.trusted_commands,
        };
        Ok(policy.sort_tool(
            tool_call,
            &fs::canonicalize(self.worktree.join(&input.cwd))?,
        ))
    }

    /// Raises a tool gate and waits. Returns `None` if the agent or its hook goes before an answer.
    fn ask_person(
        &self,
        input: &HookInput,
        question: Question,
        hook: &TcpStream,
    ) -> Result<Option<Arc<Decision>>> {
        // The folder is given from the worktree's top, so that an answer for the whole run also
        // holds for a node that has a worktree of its own.
        let mut folder = fs::canonicalize(&input.cwd)?;
        if let Ok(inner) = folder.strip_prefix(fs::canonicalize(self.worktree)?) {
            folder = Path::new(".").join(inner);
        }
        let gate = self.call.caller.gate(&folder, question);

        // A hook sends nothing after its request, so anything to read means that it has gone.
        let gives_up = || self.ended.is_raised() || has_input(hook);
        self.state().open_gates += 1;
        let on_raise = crate::notice::on_raise(&self.call.budget.config, &self.context.checkout);
        let answer = live_gates::ask(&self.call.store, gate, gives_up, on_raise);
        self.state().open_gates -= 1;
        answer
    }

    /// Has an approved command run without the sandbox: by the agent if a hook can tell it to, and
    /// otherwise by loopdeck.
    fn let_out_of_sandbox(&self, input: &HookInput, command: &str) -> Result<HookAnswer> {
        if let Some(changed) = self
            .call
            .agent
            .adapter
            .input_without_sandbox(&input.tool_input)
        {
            self.state().approved_calls.push(command.into());
            return Ok(HookReply::AllowChanged(changed).into());
        }
        let proxied =
            ProxiedCommand::new(command, &input.cwd, &self.call.scratch_parent, self.context)?;
        let stand_in = proxied.stand_in()?;
        let reply = HookReply::AllowChanged(ToolCall::shell_input(&stand_in));
        self.state().approved_calls.push(stand_in);
        Ok(HookAnswer {
            reply,
            proxied: Some(proxied),
        })
    }
}
