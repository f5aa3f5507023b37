//! Answers a gated agent's hook. A tool call runs only if the answer allows it.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};

use fs_err as fs;

use super::CommandRoom;
use super::rerouting::{HookAnswer, with_temporary_paths};
use super::session::{AgentSession, AtCap};
use crate::agent::Metering;
use crate::clock::Stopwatch;
use crate::hook::sort::{CallClass, Install, ToolPolicy, commands_of, install_in, is_gate_command};
use crate::hook::watched::base_names;
use crate::hook::{HookEvent, HookInput, HookReply, MAX_INPUT_BYTES, ToolAction, ToolCall};
use crate::log::OrLog;
use crate::model::{Act, ApprovalClass, ApprovalNeed, Question, UnansweredCall, truncate};
use crate::process::has_input;
use crate::record::live_gates;
use crate::spend::transcript::has_metered;
use crate::{Error, Result, secrets};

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

/// The brief shows this much of a call that nobody answered.
const MAX_UNANSWERED_BYTES: usize = 400;

/// An agent is told this, so that it spends no response on finding it out.
const ROOM_NOTICE: &str = include_str!("room_notice.md");

/// Whatever is in these can give an agent new hooks, tools or rights.
const GOVERNING_FOLDERS: [&str; 4] = [".claude", ".codex", ".agents", ".git"];

/// What is to be done about a tool call.
enum Treatment<'a> {
    /// The hook gets this reply, and no person is asked.
    Reply(HookReply),
    /// It runs once a person has approved it.
    Ask(ApprovalNeed),
    /// It runs outside the sandbox, unasked.
    LetOut,
    /// It runs in loopdeck's sandbox.
    Confine {
        room: &'a dyn CommandRoom,
        has_network: bool,
    },
}

impl Treatment<'_> {
    fn ask_operator(why: &str) -> Self {
        Self::Ask(ApprovalNeed {
            class: ApprovalClass::Operator,
            why: why.into(),
        })
    }
}

impl<'a> AgentSession<'a> {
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
        let keeps_folder = self.call.agent.adapter.keeps_working_folder();
        let kept_within = keeps_folder.then_some(self.worktree);
        match answer.proxied {
            Some(command) => command.run(self.context, &self.ended, kept_within),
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

    fn answer(&self, input: &HookInput, hook: &TcpStream) -> Result<HookAnswer<'a>> {
        let reply = match input.event {
            HookEvent::PreToolUse => return self.answer_tool_call(input, hook),
            HookEvent::PermissionRequest => self.answer_permission_request(input, hook)?,
            HookEvent::SessionStart if self.room.is_some() => {
                self.note_session(input)?;
                HookReply::Inform(ROOM_NOTICE.trim_end().into())
            }
            HookEvent::SessionStart | HookEvent::Other => {
                self.note_session(input)?;
                HookReply::Nothing
            }
        };
        Ok(reply.into())
    }

    fn answer_tool_call(&self, input: &HookInput, hook: &TcpStream) -> Result<HookAnswer<'a>> {
        let tool_call = input.tool_call();
        let description = tool_call.describe();
        // An approval is good for one call, and this is a new one.
        self.state()
            .approved_calls
            .retain(|approved| *approved != description);

        let confined_command = self.confined_command(&tool_call);
        match self.treat(input, &tool_call, &description)? {
            Treatment::Reply(reply) => return Ok(reply.into()),
            Treatment::Confine { room, has_network } => {
                return self.run_by_proxy(input, &description, Some(room), has_network);
            }
            Treatment::LetOut => {}
            Treatment::Ask(need) => {
                let leaves_sandbox = confined_command.is_some();
                if let Some(denial) =
                    self.ask_person(input, need, &description, leaves_sandbox, hook)?
                {
                    return Ok(denial.into());
                }
            }
        }
        if let Some(command) = confined_command {
            return self.let_out_of_sandbox(input, command);
        }
        self.state().approved_calls.push(description);
        Ok(HookReply::Allow.into())
    }

    /// The agent's own rules want a permission for a call that the hook has let pass.
    fn answer_permission_request(&self, input: &HookInput, hook: &TcpStream) -> Result<HookReply> {
        let tool_call = input.tool_call();
        let description = tool_call.describe();
        if self.state().approved_calls.contains(&description) {
            return Ok(HookReply::Allow);
        }
        let adapter = self.call.agent.adapter;
        let is_by_rule = adapter.asks_by_users_rule(input, &self.context.checkout);
        let need = ApprovalNeed {
            class: ApprovalClass::Operator,
            why: "the agent's own rules ask for a person".into(),
        };

        let command = self.confined_command(&tool_call);
        if let Some(proxied) = command.and_then(|line| self.proxied_by(line)) {
            if is_by_rule
                && let Some(denial) =
                    self.ask_person(input, need, &proxied.command.line, false, hook)?
            {
                return Ok(denial);
            }
            return self.answer_for_stand_in(&proxied);
        }
        if !is_by_rule && self.is_plain_edit(input, &tool_call)? {
            return Ok(HookReply::Allow);
        }
        let denial = self.ask_person(input, need, &description, command.is_some(), hook)?;
        Ok(denial.unwrap_or(HookReply::Allow))
    }

    /// The call's command, if the agent's own sandbox would confine it.
    fn confined_command<'c>(&self, tool_call: &'c ToolCall) -> Option<&'c str> {
        if self.sandbox_fault.is_none() {
            tool_call.sandboxed_command()
        } else {
            None
        }
    }

    /// Whether the call only writes files that a command in the sandbox could write as well.
    fn is_plain_edit(&self, input: &HookInput, tool_call: &ToolCall) -> Result<bool> {
        let ToolAction::Write(paths) = &tool_call.action else {
            return Ok(false);
        };
        let worktree = fs::canonicalize(self.worktree)?;
        let is_plain = |path: &String| {
            let path = input.cwd.join(path);
            // A link on the way counts as what it leads to.
            let real = path.ancestors().find_map(|part| part.canonicalize().ok());
            [Some(path), real].iter().flatten().all(|path| {
                let inner = path.strip_prefix(&worktree).unwrap_or(path);
                !inner
                    .iter()
                    .any(|part| GOVERNING_FOLDERS.iter().any(|name| part == *name))
            })
        };
        Ok(paths.iter().all(is_plain) && self.sort(input, tool_call)? == CallClass::Reads)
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
    ) -> Result<Treatment<'a>> {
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
            class => match &self.sandbox_fault {
                None => self.treat_in_sandbox(input, tool_call)?,
                Some(_) if class == CallClass::Reads => Treatment::Reply(HookReply::Allow),
                Some(fault) => Treatment::ask_operator(&format!(
                    "there is no sandbox, and it does more than read ({fault})"
                )),
            },
        })
    }

    /// Says where an ordinary call runs, for an agent whose own sandbox works.
    fn treat_in_sandbox(&self, input: &HookInput, tool_call: &ToolCall) -> Result<Treatment<'a>> {
        let line = tool_call.sandboxed_command();
        let commands = line.map(commands_of).unwrap_or_default();
        let install = line.and_then(install_in);
        let adapter = self.call.agent.adapter;
        let needs_shell = line.is_some() && !adapter.intercepts(&commands);

        Ok(match self.room {
            Some(_) if install == Some(Install::Global) => Treatment::Reply(HookReply::Deny(
                "an agent in a loop may not install a package globally. Add it to the project, or \
                 run it with `npx -y` or `uvx`"
                    .into(),
            )),
            Some(room) if needs_shell => Treatment::Confine {
                room,
                has_network: install.is_some(),
            },
            _ if tool_call.asks_to_leave_sandbox => {
                Treatment::ask_operator("it asks to leave the sandbox")
            }
            None if install.is_some() => {
                Treatment::ask_operator("it needs the network to fetch packages")
            }
            Some(room) => Treatment::Reply(with_temporary_paths(room, input, tool_call)?),
            None => Treatment::Reply(HookReply::Allow),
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
        let folder = fs::canonicalize(self.worktree.join(&input.cwd))
            .map_err(|error| Error::new(format!("{error}. If a command has made it, use `cd`")))?;
        Ok(policy.sort_tool(tool_call, &folder))
    }

    /// Raises a tool gate and waits. Returns the denial, unless a person has allowed the call.
    fn ask_person(
        &self,
        input: &HookInput,
        need: ApprovalNeed,
        command: &str,
        leaves_sandbox: bool,
        hook: &TcpStream,
    ) -> Result<Option<HookReply>> {
        // The folder is given from the worktree's top, so that an answer for the whole run also
        // holds for a node that has a worktree of its own.
        let mut folder = fs::canonicalize(&input.cwd)?;
        if let Ok(inner) = folder.strip_prefix(fs::canonicalize(self.worktree)?) {
            folder = Path::new(".").join(inner);
        }
        let question = Question::Tool {
            need: need.clone(),
            command: command.into(),
            leaves_sandbox,
        };
        let gate = self.call.caller.gate(&folder, question);

        let waited = RefCell::new(Stopwatch::start());
        let is_overdue = || {
            let patience = self.call.gate_patience;
            patience.is_some_and(|patience| waited.borrow_mut().elapsed() >= patience)
        };
        // A hook sends nothing after its request, so anything to read means that it has gone.
        let gives_up = || self.ended.is_raised() || has_input(hook) || is_overdue();
        self.state().open_gates += 1;
        let on_raise = crate::notice::on_raise(&self.call.budget.config, &self.context.checkout);
        let answer = live_gates::ask(&self.call.store, gate, gives_up, on_raise);
        self.state().open_gates -= 1;

        Ok(match answer? {
            Some(decision) if matches!(decision.act, Act::Permit { .. }) => None,
            Some(decision) => Some(HookReply::denied(&decision)),
            None if is_overdue() => {
                let denial = format!(
                    "this needs a person, since {}, and nobody answered in time. Do not try it \
                     again or another way. Go on without it, and say in your answer what is left",
                    need.why
                );
                self.call.caller.note_unanswered(UnansweredCall {
                    command: truncate(&secrets::mask(command), MAX_UNANSWERED_BYTES).into(),
                    why: need.why,
                })?;
                Some(HookReply::Deny(denial))
            }
            None => Some(HookReply::Deny("nobody answered".into())),
        })
    }
}
