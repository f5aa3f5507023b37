//! What Claude Code writes, and what it gives a hook.

use std::path::PathBuf;

use serde_json::json;

use super::Sandbox;

impl Sandbox {
    /// Returns the path of this session's transcript.
    pub fn transcript(&self, session: &str) -> PathBuf {
        self.home
            .join(format!(".claude/projects/shop/{session}.jsonl"))
    }

    /// Returns a transcript's line for a response that has just come. 10,000 tokens cost $0.25.
    pub fn response(&self, id: &str, branch: &str, tokens: u32) -> String {
        let tool_use = json!({
            "type": "tool_use",
            "id": "toolu_1",
            "name": "Bash",
            "input": {"command": "cargo test"},
        });
        let line = json!({
            "cwd": self.repo,
            "gitBranch": branch,
            "type": "assistant",
            "message": {
                "model": "claude-opus-4-5",
                "id": format!("msg_{id}"),
                "content": [tool_use],
                "usage": {"input_tokens": 0, "output_tokens": tokens},
            },
            "requestId": format!("req_{id}"),
            "timestamp": chrono::Utc::now().format("%FT%T%.3fZ").to_string(),
        });
        format!("{line}\n")
    }

    /// Writes what a hook is given before this command runs, and returns the file's path.
    pub fn hook_input(&self, session: &str, command: &str) -> PathBuf {
        let path = self.aside(&format!("{session}.json"));
        let transcript = self.transcript(session);
        let input = json!({
            "hook_event_name": "PreToolUse",
            "session_id": session,
            "transcript_path": transcript,
            "cwd": self.repo,
            "tool_name": "Bash",
            "tool_input": {"command": command},
            "tool_use_id": "toolu_1",
        });
        self.write(&path, input.to_string());
        path
    }
}
