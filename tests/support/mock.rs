//! Both vendors' APIs on loopback, and the real Claude Code and Codex set up to use them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::Sandbox;

/// Every response costs this much, from either vendor.
pub const RESPONSE_USD: f64 = 0.25;
const MODEL: &str = "mock-model";
/// Where `.ci/run` installs them.
const AGENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/agents/node_modules");

#[derive(Clone)]
pub enum Step {
    Run(String),
    /// To a subagent of Claude Code's.
    Delegate,
    Refuse(u16),
    Answer,
}

pub fn run(command: &str) -> Step {
    Step::Run(command.into())
}

/// From how many tool results a maker has had, and how many requests have come before.
type Script = dyn Fn(usize, usize) -> Step + Send + Sync;

#[derive(Clone, Default)]
pub struct Mock {
    /// Each request's body, and whether it got a response.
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

    pub fn was_told(&self, text: &str) -> bool {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .any(|(body, _)| body.contains(text))
    }

    fn serve(&self, mut client: &TcpStream, script: &Script) -> std::io::Result<()> {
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
        let (mut body, path) = (String::new(), head.first().cloned().unwrap_or_default());
        reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
        let mut reply = |status: u16, kind: &str, text: String| {
            write!(
                client,
                "HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\nretry-after: 0\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{text}",
                text.len()
            )
        };
        if !path.starts_with("POST") || path.contains("count_tokens") {
            return reply(404, "application/json", "{}".into());
        }
        let results = [
            "\"type\":\"tool_result\"",
            "\"type\":\"function_call_output\"",
        ]
        .iter()
        .map(|mark| body.matches(mark).count())
        .sum();
        let is_reviewer = body.contains("\\\"verdict\\\"");
        let (step, number) = {
            let mut requests = self.requests.lock().unwrap();
            let step = if is_reviewer {
                Step::Answer
            } else {
                script(results, requests.len())
            };
            requests.push((body, !matches!(step, Step::Refuse(_))));
            (step, requests.len())
        };
        let text = match is_reviewer {
            true => r#"{"verdict": "PASS", "evidence": ["read the diff"]}"#,
            false => {
                r#"Done. {"result": "PASS", "summary": "Did it.", "confidence_block": {"confidence": 0.9}}"#
            }
        };
        let tool = match step {
            Step::Refuse(status) => {
                return reply(
                    status,
                    "application/json",
                    json!({"type": "error", "error": {"type": "error", "message": "mock"}})
                        .to_string(),
                );
            }
            Step::Run(command) if path.contains("/responses") => {
                Some(("exec_command", json!({ "cmd": command })))
            }
            Step::Run(command) => Some(("Bash", json!({ "command": command }))),
            Step::Delegate => Some((
                "Agent",
                json!({"description": "Help", "prompt": "Help out", "run_in_background": false}),
            )),
            Step::Answer => None,
        };
        let events = if path.contains("/responses") {
            openai(number, tool, text)
        } else {
            anthropic(number, tool, text)
        };
        reply(
            200,
            "text/event-stream",
            events
                .iter()
                .map(|event| {
                    format!(
                        "event: {}\ndata: {event}\n\n",
                        event["type"].as_str().unwrap()
                    )
                })
                .collect(),
        )
    }
}

fn anthropic(number: usize, tool: Option<(&str, Value)>, text: &str) -> Vec<Value> {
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
    let message = json!({"id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": MODEL, "content": [], "usage": {"input_tokens": 1_000, "output_tokens": 1}});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 500}}),
        json!({"type": "message_stop"}),
    ]
}

fn openai(number: usize, tool: Option<(&str, Value)>, text: &str) -> Vec<Value> {
    let item = match tool {
        Some((name, input)) => {
            json!({"type": "function_call", "id": format!("fc_{number}"), "call_id": format!("call_{number}"), "name": name, "arguments": input.to_string()})
        }
        None => {
            json!({"type": "message", "id": format!("msg_{number}"), "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
    };
    let (id, usage) = (
        format!("resp_{number}"),
        json!({"input_tokens": 1_000, "output_tokens": 500, "total_tokens": 1_500}),
    );
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ]
}

impl Sandbox {
    /// As `driven`, with these vendors' agents on PATH and no other. The maker follows the script.
    pub fn with_agents(
        vendors: &[&str],
        nodes: &[&str],
        script: impl Fn(usize, usize) -> Step + Send + Sync + 'static,
    ) -> (Self, Mock) {
        let (mut sandbox, mock, script) =
            (Self::driven(nodes, ""), Mock::default(), Arc::new(script));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, server) = (
            format!("http://{}", listener.local_addr().unwrap()),
            mock.clone(),
        );
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, script) = (server.clone(), script.clone());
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
                "model = \"{MODEL}\"\nmodel_provider = \"mock\"\ncheck_for_update_on_startup = false\n[analytics]\nenabled = false\n\
                 [feedback]\nenabled = false\n[features]\nplugins = false\napps = false\ndaemon_auto_start = false\n[model_providers.mock]\n\
                 name = \"mock\"\nbase_url = \"{url}/v1\"\nenv_key = \"MOCK_API_KEY\"\nwire_api = \"responses\"\nstream_max_retries = 0\n"
            ),
        );
        sandbox.tune("");
        (sandbox, mock)
    }

    /// The settings that go with the mock, after these.
    pub fn tune(&self, settings: &str) {
        let models =
            format!("{{ cheap = \"{MODEL}\", mid = \"{MODEL}\", reasoning = \"{MODEL}\" }}");
        self.configure(&format!("agents.claude.models = {models}\nlimits.backoff_seconds = 0\nprices.{MODEL} = {{ input = 50, output = 400 }}\n{settings}"));
    }
}
