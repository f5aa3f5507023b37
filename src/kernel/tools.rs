//! Answers a driven agent's hook. A call runs only if the answer says so.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::Scope;
use std::time::{Duration, Instant};

use rustix::fs::OFlags;
use serde_json::json;

use super::attend::Attended;
use super::call::Order;
use crate::config::Vendor;
use crate::hook::sort::{Sorted, ToolPolicy, command_of, is_gate_command};
use crate::hook::watched::base_names;
use crate::hook::{Input, LONGEST_INPUT, Moment, Output};
use crate::model::{Act, ApprovalClass, ApprovalNeed, Decision, Event, LiveGate, Question};
use crate::process::supervise::{Bounds, End, has_input, supervise};
use crate::record::asks;
use crate::spend::transcript::has_metered;
use crate::{Result, process};

const GLANCE: Duration = Duration::from_millis(10);
/// How long a tool call is held for the count of the response that made it.
const COUNT_WAIT: Duration = Duration::from_secs(3);
const REQUEST_WAIT: Duration = Duration::from_secs(10);

/// An approved command of Codex's, which no hook can let out of its sandbox. The driver runs it
/// instead, and the agent reads its output from a pipe.
struct Errand {
    folder: tempfile::TempDir,
    command: Command,
}

impl Attended<'_> {
    /// Until the agent has gone. It may call several tools at once.
    pub fn answer_hooks<'s>(&'s self, scope: &'s Scope<'s, '_>, order: &'s Order) {
        while self.ended.waits_for(&self.listener) {
            let Ok((hook, _)) = self.listener.accept() else {
                continue;
            };
            scope.spawn(move || self.converse(&hook, order));
        }
    }

    pub fn end(&self) {
        self.ended.raise();
    }

    fn converse(&self, mut hook: &TcpStream, order: &Order) -> Option<()> {
        hook.set_read_timeout(Some(REQUEST_WAIT)).ok()?;
        let (mut lines, mut token, mut request) = (BufReader::new(hook), String::new(), Vec::new());
        lines
            .by_ref()
            .take(64)
            .read_line(&mut token)
            .ok()
            .filter(|_| token.trim_end() == self.token)?;
        lines
            .take(LONGEST_INPUT)
            .read_until(b'\n', &mut request)
            .ok()?;
        let (input, mut errand) = (Input::parse(&request), None);
        let moment = input
            .as_ref()
            .map_or(Moment::PreToolUse, |input| input.moment);
        let output = input.and_then(|input| self.decide(&input, hook, order, &mut errand));
        writeln!(
            hook,
            "{}",
            output
                .unwrap_or_else(|error| Output::Deny(error.to_string()))
                .render(moment, self.vendor)
        )
        .ok()?;
        hook.shutdown(std::net::Shutdown::Both).ok()?;
        self.run(errand?, order).ok()
    }

    fn decide(
        &self,
        input: &Input,
        hook: &TcpStream,
        order: &Order,
        errand: &mut Option<Errand>,
    ) -> Result<Output> {
        let shown = input.shown();
        let need = match input.moment {
            Moment::SessionStart | Moment::Other => {
                return self.greet(input).map(|()| Output::Nothing);
            }
            Moment::PermissionRequest if self.seen().permitted.contains(&shown) => {
                return Ok(Output::Allow(None));
            }
            Moment::PermissionRequest => Some(ApprovalNeed {
                class: ApprovalClass::Operator,
                why: "the agent's own rules ask for a person".into(),
            }),
            Moment::PreToolUse => {
                self.seen().permitted.retain(|own| *own != shown);
                if let Some(refusal) = self.hold_at_cap(input) {
                    return Ok(refusal);
                }
                let asks = |why: &str| {
                    Some(ApprovalNeed {
                        class: ApprovalClass::Operator,
                        why: why.into(),
                    })
                };
                match self.sort(input)? {
                    Sorted::Forbidden(why) => return Ok(Output::Deny(why)),
                    Sorted::Asks(class, why) => Some(ApprovalNeed { class, why }),
                    // It raises a gate of its own, for which it must reach the journal.
                    _ if is_gate_command(&shown) => None,
                    _ if self.has_sandbox
                        && input.tool_input["dangerouslyDisableSandbox"] == true =>
                    {
                        asks("it asks to leave the sandbox")
                    }
                    Sorted::Ordinary if !self.has_sandbox => {
                        asks("there is no sandbox, and it does more than read")
                    }
                    Sorted::Ordinary | Sorted::Reads => return Ok(Output::Allow(None)),
                }
            }
        };
        let line =
            command_of(&input.tool_input).filter(|_| self.has_sandbox && input.tool_name == "Bash");
        if let Some(need) = need {
            match self.ask(
                input,
                Question::Tool {
                    need,
                    command: shown.clone(),
                    leaves_sandbox: line.is_some(),
                },
                hook,
            )? {
                Some(answer) if matches!(answer.act, Act::Permit { .. }) => {}
                answer => {
                    return Ok(
                        answer.map_or(Output::Deny("nobody answered".into()), |answer| {
                            Output::denied(&answer)
                        }),
                    );
                }
            }
        }
        let mut changed = input.tool_input.clone();
        let (permitted, changed) = match (
            line.filter(|_| input.moment == Moment::PreToolUse),
            self.vendor,
        ) {
            (None, _) => (shown, None),
            (Some(_), Vendor::Claude) => (
                shown,
                Some((changed["dangerouslyDisableSandbox"] = json!(true), changed).1),
            ),
            (Some(line), Vendor::Codex) => {
                let reader = errand
                    .insert(Errand::new(&line, &input.cwd, &self.post.folder, order)?)
                    .reader()?;
                (reader.clone(), Some(json!({ "command": reader })))
            }
        };
        self.seen().permitted.push(permitted);
        Ok(Output::Allow(changed))
    }

    fn greet(&self, input: &Input) -> Result<()> {
        let mut seen = self.seen();
        (seen.is_hooked, seen.transcript) = (true, input.transcript_path.clone());
        seen.meter.session = input.session_id.clone();
        let session = |transcript: &Path| Event::Session {
            call: self.post.number,
            transcript: transcript.display().to_string(),
        };
        input
            .transcript_path
            .as_deref()
            .map_or(Ok(()), |path| self.post.purse.record(session(path)))
    }

    /// No tool runs, and so no further response is asked for, until the last one has been counted.
    fn hold_at_cap(&self, input: &Input) -> Option<Output> {
        let (started, id) = (
            Instant::now(),
            input.tool_use_id.as_deref().unwrap_or_default(),
        );
        let is_streamed = self.vendor == Vendor::Claude && input.agent_id.is_none();
        let is_awaited = || match (&*self.seen(), &input.transcript_path) {
            (seen, _) if is_streamed && seen.stream.tools.contains(id) => {
                seen.stream.open.is_some() && started.elapsed() < COUNT_WAIT * 100
            }
            _ if started.elapsed() > COUNT_WAIT => false,
            (_, Some(transcript)) if !is_streamed => !has_metered(transcript, id),
            _ => true,
        };
        while is_awaited() && !self.ended.comes_within(GLANCE) {}
        let mut seen = self.seen();
        let settled = self
            .settle(&mut seen, true)
            .inspect_err(|error| self.fail(&mut seen, error));
        drop(seen);
        (settled.is_err() || self.post.purse.stopped_at.get().is_some()).then(|| {
            // A denial would only buy another response.
            self.ended.comes_within(Duration::from_secs(60));
            Output::Halt("the run has stopped".into())
        })
    }

    fn sort(&self, input: &Input) -> Result<Sorted> {
        let (purse, drive) = (&self.post.purse, &self.post.drive);
        let of_nodes = drive
            .definition()
            .nodes
            .iter()
            .flat_map(|node| &node.checks);
        let own_commands: Vec<_> = drive
            .spec
            .setup
            .iter()
            .chain(&drive.spec.checks)
            .chain(of_nodes)
            .cloned()
            .collect();
        let ground = ToolPolicy {
            config: purse.config,
            worktree: &self.worktree.canonicalize()?,
            outputs: Some(&self.post.outputs),
            git_dir: self.git_dir(),
            checkout: Some(purse.checkout),
            base: &base_names(purse.config, purse.checkout, self.git_dir())?,
            is_on_base: false,
            own_commands: &own_commands,
        };
        Ok(ground.sort_tool(
            &input.tool_name,
            &input.tool_input,
            &self.worktree.join(&input.cwd).canonicalize()?,
        ))
    }

    fn ask(
        &self,
        input: &Input,
        question: Question,
        hook: &TcpStream,
    ) -> Result<Option<std::sync::Arc<Decision>>> {
        let (purse, drive) = (&self.post.purse, &self.post.drive);
        let folder = input.cwd.canonicalize()?;
        // Nodes that run side by side have worktrees of their own.
        let folder = folder
            .strip_prefix(self.worktree.canonicalize()?)
            .map_or(folder.clone(), |inner| Path::new(".").join(inner));
        let ask = LiveGate {
            run: Some(drive.id.clone()),
            branch: Some(drive.spec.branch.clone()),
            ..LiveGate::new(drive.id.to_string(), &folder, question)
        };
        self.seen().waiting += 1;
        // A hook says nothing more, so anything to read is its end.
        let answer = asks::put(&purse.config.state_dir, purse.location, ask, || {
            self.ended.is_raised() || has_input(hook)
        });
        self.seen().waiting -= 1;
        answer
    }

    /// It starts once the agent opens the pipe, and so never if another hook has refused the call.
    fn run(&self, errand: Errand, order: &Order) -> Result<()> {
        let Errand { folder, command } = errand;
        let open = || {
            File::options()
                .write(true)
                .custom_flags(OFlags::NONBLOCK.bits() as i32)
                .open(folder.path().join("output"))
        };
        let started = Instant::now();
        let pipe = loop {
            match open() {
                Ok(pipe) => break pipe,
                Err(error)
                    if self.ended.comes_within(GLANCE)
                        || started.elapsed() > Duration::from_secs(600) =>
                {
                    return Err(error.into());
                }
                Err(_) => {}
            }
        };
        rustix::fs::fcntl_setfl(&pipe, OFlags::empty()).map_err(std::io::Error::from)?;
        let bounds = Bounds {
            time: Duration::MAX,
            output: u64::MAX,
            stops_at_flood: false,
            mark: order.mark.clone(),
            cancel: &self.ended,
            attendant: None,
        };
        let code = match supervise(command, Stdio::null(), pipe.try_clone()?, &bounds)?.end {
            End::Exited(status) => status.code().unwrap_or(128 + status.signal().unwrap_or(0)),
            _ => 1,
        };
        fs::write(folder.path().join("status"), code.to_string())?;
        drop(pipe);
        while !self.ended.comes_within(Duration::from_secs(60)) {}
        Ok(())
    }
}

impl Errand {
    fn new(line: &str, cwd: &Path, run_folder: &Path, order: &Order) -> Result<Self> {
        // Beside the call's log, which the sandbox can read and cannot write.
        let folder = tempfile::tempdir_in(run_folder)?;
        process::run_quietly(
            Command::new("mkfifo").arg(folder.path().join("output")),
            REQUEST_WAIT,
        )?;
        let mut command = Command::new(std::env::var_os("SHELL").unwrap_or("sh".into()));
        order.place(command.args(["-c", line]), cwd);
        Ok(Self { folder, command })
    }

    fn reader(&self) -> Result<String> {
        let folder = self.folder.path().to_string_lossy();
        let folder = shlex::try_quote(&folder).map_err(std::io::Error::other)?;
        Ok(format!(
            "cat {folder}/output && exit $(cat {folder}/status)"
        ))
    }
}
