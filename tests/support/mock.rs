//! Both vendors' APIs on loopback, and the real Claude Code and Codex set up to use them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::Sandbox;

/// Every response costs this much, from either vendor.
pub const RESPONSE_USD: f64 = 0.25;
const MODEL: &str = "mock-model";
/// `.ci/run` installs the agents in this folder.
const AGENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/agents/node_modules");

/// Its numbers must not be taken for the status.
const REFUSAL: &str = "mock: expected 401 items at line 429";

const REVIEWER_ANSWER: &str = r#"{"verdict": "PASS", "evidence": ["read the diff"]}"#;
const MAKER_ANSWER: &str =
    r#"Done. {"result": "PASS", "summary": "Did it.", "confidence_block": {"confidence": 0.9}}"#;

/// A request holds its vendor's mark once for each tool result in the conversation.
const TOOL_RESULT_MARKS: [&str; 2] = [
    r#""type":"tool_result""#,
    r#""type":"function_call_output""#,
];

/// A step is the mock's response to one request of the maker.
#[derive(Clone)]
pub enum Step {
    /// The model runs this shell command.
    Run(String),
    /// The model asks to run this shell command outside its sandbox.
    RunOutside(String),
    /// The model calls the tool of this name with this input.
    Call(&'static str, Value),
    /// The model hands the work to a subagent of Claude Code.
    Delegate,
    /// The API refuses the request with this HTTP status.
    Refuse(u16),
    /// The API begins its response, and then says that the model is at capacity.
    Overload,
    /// The connection closes without a response.
    HangUp,
    /// The connection closes in the middle of the response.
    BreakOff,
    /// The model gives its final answer.
    Answer,
}

pub fn run(command: &str) -> Step {
    Step::Run(command.into())
}

/// A script picks the next step from the number of tool results that the maker has had, and the
/// number of requests that have come before.
type Script = dyn Fn(usize, usize) -> Step + Send + Sync;

/// The mock keeps every request that it gets.
#[derive(Clone, Default)]
pub struct Mock {
    /// Each entry is a request's body, and whether it got a response.
    requests: Arc<Mutex<Vec<(String, bool)>>>,
}

impl Mock {
    pub fn requests(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    pub fn responses(&self) -> usize {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|(_, is_answered)| *is_answered)
            .count()
    }

    /// Returns whether any request held this text.
    pub fn was_told(&self, text: &str) -> bool {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .any(|(body, _)| body.contains(text))
    }

    /// Answers one request. A reviewer always passes the work, and a maker follows the script.
    fn serve(&self, client: &TcpStream, script: &Script) -> io::Result<()> {
        let (request_line, body) = read_request(client)?;
        if !request_line.starts_with("POST") || request_line.contains("count_tokens") {
            return reply(client, 404, "application/json", "{}");
        }

        let is_reviewer = body.contains(r#"\"verdict\""#);
        let tool_results = TOOL_RESULT_MARKS
            .iter()
            .map(|mark| body.matches(mark).count())
            .sum();
        let (step, number) = {
            let mut requests = self.requests.lock().unwrap();
            let step = if is_reviewer {
                Step::Answer
            } else {
                script(tool_results, requests.len())
            };
            let is_answered = matches!(step, Step::Run(_) | Step::Delegate | Step::Answer);
            requests.push((body, is_answered));
            (step, requests.len())
        };

        let is_openai = request_line.contains("/responses");
        let breaks_off = matches!(step, Step::BreakOff);
        let tool = match step {
            Step::Refuse(status) => {
                let error =
                    json!({"type": "error", "error": {"type": "error", "message": REFUSAL}});
                return reply(client, status, "application/json", &error.to_string());
            }
            Step::Overload => {
                let event = server_sent_event(&overload_event(is_openai));
                return reply(client, 200, "text/event-stream", &event);
            }
            Step::HangUp => return Ok(()),
            Step::Run(command) if is_openai => Some(("exec_command", json!({ "cmd": command }))),
            Step::Run(command) => Some(("Bash", json!({ "command": command }))),
            Step::RunOutside(command) if is_openai => Some((
                "exec_command",
                json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "It failed"}),
            )),
            Step::RunOutside(command) => Some((
                "Bash",
                json!({"command": command, "dangerouslyDisableSandbox": true}),
            )),
            Step::Call(name, input) => Some((name, input)),
            Step::Delegate => Some((
                "Agent",
                json!({"description": "Help", "prompt": "Help out", "run_in_background": false}),
            )),
            Step::Answer | Step::BreakOff => None,
        };
        let text = if is_reviewer {
            REVIEWER_ANSWER
        } else {
            MAKER_ANSWER
        };
        let mut events = if is_openai {
            openai_events(number, tool, text)
        } else {
            anthropic_events(number, tool, text)
        };
        if breaks_off {
            events.truncate(events.len() / 2);
        }
        let stream: String = events.iter().map(server_sent_event).collect();
        reply(client, 200, "text/event-stream", &stream)
    }
}

/// Returns the first line and the body of an HTTP request.
fn read_request(client: &TcpStream) -> io::Result<(String, String)> {
    let mut reader = BufReader::new(client);
    let head: Vec<_> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head.iter().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    });
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    Ok((head.first().cloned().unwrap_or_default(), body))
}

fn reply(mut client: &TcpStream, status: u16, content_type: &str, body: &str) -> io::Result<()> {
    write!(
        client,
        "HTTP/1.1 {status} X\r\n\
         content-type: {content_type}\r\n\
         retry-after: 0\r\n\
         connection: close\r\n\
         content-length: {}\r\n\r\n\
         {body}",
        body.len()
    )
}

fn overload_event(is_openai: bool) -> Value {
    if is_openai {
        let error = json!({"code": "server_is_overloaded", "message": REFUSAL});
        json!({"type": "response.failed", "response": {"id": "resp_0", "error": error}})
    } else {
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})
    }
}

fn server_sent_event(event: &Value) -> String {
    let kind = event["type"].as_str().unwrap();
    format!("event: {kind}\ndata: {event}\n\n")
}

/// Returns the events of a response that calls the tool, or says `text` if there is no tool.
fn anthropic_events(number: usize, tool: Option<(&str, Value)>, text: &str) -> Vec<Value> {
    let (block, delta, stop) = match tool {
        Some((name, input)) => (
            json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        None => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
    };
    let message = json!({
        "id": format!("msg_{number}"),
        "type": "message",
        "role": "assistant",
        "model": MODEL,
        "content": [],
        "usage": {"input_tokens": 1_000, "output_tokens": 1},
    });
    let usage = json!({"output_tokens": 500});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

/// Returns the events of a response that calls the tool, or says `text` if there is no tool.
fn openai_events(number: usize, tool: Option<(&str, Value)>, text: &str) -> Vec<Value> {
    let item = match tool {
        Some((name, input)) => json!({
            "type": "function_call",
            "id": format!("fc_{number}"),
            "call_id": format!("call_{number}"),
            "name": name,
            "arguments": input.to_string(),
        }),
        None => json!({
            "type": "message",
            "id": format!("msg_{number}"),
            "role": "assistant",
            "content": [{"type": "output_text", "text": text}],
        }),
    };
    let id = format!("resp_{number}");
    let usage = json!({"input_tokens": 1_000, "output_tokens": 500, "total_tokens": 1_500});
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

impl Sandbox {
    /// Makes a sandbox as `driven` does, with these vendors' agents on PATH and no other. The maker
    /// follows the script.
    pub fn with_agents(
        vendors: &[&str],
        nodes: &[&str],
        script: impl Fn(usize, usize) -> Step + Send + Sync + 'static,
    ) -> (Self, Mock) {
        let mut sandbox = Self::driven(nodes, "");
        let mock = Mock::default();
        let script = Arc::new(script);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = mock.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = server.clone();
                let script = script.clone();
                std::thread::spawn(move || server.serve(&client, &*script));
            }
        });
        for vendor in vendors {
            let installed = match *vendor {
                "claude" => "@anthropic-ai/claude-code-linux-x64/claude",
                _ => "@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex",
            };
            let program = Path::new(AGENTS)
                .join(installed)
                .canonicalize()
                .expect("`.ci/run` installs the agents");
            symlink(program, sandbox.aside("bin").join(vendor)).unwrap();
        }
        for tool in ["bash", "bwrap", "socat", "mkfifo", "true"] {
            symlink(
                which::which(tool).expect(tool),
                sandbox.aside("bin").join(tool),
            )
            .unwrap();
        }
        symlink(super::binary(), sandbox.aside("bin/loopdeck")).unwrap();
        for name in [
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
            "DISABLE_TELEMETRY",
            "DISABLE_AUTOUPDATER",
            "DISABLE_ERROR_REPORTING",
        ] {
            sandbox.set_env(name, "1");
        }
        for (name, value) in [
            ("ANTHROPIC_API_KEY", "dummy"),
            ("MOCK_API_KEY", "dummy"),
            ("ANTHROPIC_BASE_URL", &url),
            ("SHELL", "/bin/bash"),
        ] {
            sandbox.set_env(name, value);
        }
        sandbox.write(
            sandbox.home.join(".codex/config.toml"),
            format!(
                "model = \"{MODEL}\"\n\
                 model_provider = \"mock\"\n\
                 check_for_update_on_startup = false\n\
                 [analytics]\n\
                 enabled = false\n\
                 [feedback]\n\
                 enabled = false\n\
                 [features]\n\
                 plugins = false\n\
                 apps = false\n\
                 daemon_auto_start = false\n\
                 [model_providers.mock]\n\
                 name = \"mock\"\n\
                 base_url = \"{url}/v1\"\n\
                 env_key = \"MOCK_API_KEY\"\n\
                 wire_api = \"responses\"\n\
                 request_max_retries = 0\n\
                 stream_max_retries = 0\n"
            ),
        );
        sandbox.tune("");
        (sandbox, mock)
    }

    /// Writes the settings that the mock needs, followed by these.
    pub fn tune(&self, settings: &str) {
        let models =
            format!("{{ cheap = \"{MODEL}\", mid = \"{MODEL}\", reasoning = \"{MODEL}\" }}");
        self.configure(&format!(
            "agents.claude.models = {models}\n\
             limits.backoff_seconds = 0\n\
             prices.{MODEL} = {{ input = 50, output = 400 }}\n\
             {settings}"
        ));
    }
}
