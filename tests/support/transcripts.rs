//! What Claude Code writes, and what it gives a hook.

use std::path::PathBuf;

use serde_json::json;

use super::Sandbox;

impl Sandbox {
    pub fn transcript(&self, session: &str) -> PathBuf {
        self.home
            .join(format!(".claude/projects/shop/{session}.jsonl"))
    }

    /// A line for a response that has just come. 10,000 tokens cost $0.25.
    pub fn response(&self, id: &str, branch: &str, tokens: u32) -> String {
        let content = json!([{"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "cargo test"}}]);
        let message = json!({"model": "claude-opus-4-5", "id": format!("msg_{id}"), "content": content, "usage": {"input_tokens": 0, "output_tokens": tokens}});
        let (at, request) = (
            chrono::Utc::now().format("%FT%T%.3fZ").to_string(),
            format!("req_{id}"),
        );
        format!(
            "{}\n",
            json!({"cwd": self.repo, "gitBranch": branch, "type": "assistant", "message": message, "requestId": request, "timestamp": at})
        )
    }

    /// A file that holds it.
    pub fn hook_input(&self, session: &str, command: &str) -> PathBuf {
        let (path, transcript) = (
            self.aside(&format!("{session}.json")),
            self.transcript(session),
        );
        let input = json!({
            "hook_event_name": "PreToolUse", "session_id": session, "transcript_path": transcript, "cwd": self.repo,
            "tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "toolu_1",
        });
        self.write(&path, input.to_string());
        path
    }
}
