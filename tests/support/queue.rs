//! A queue of tasks for the scripted agent, and a stand-in for cron.

use std::process::Command;

use serde_json::Value;

use super::{LOOP, Sandbox, each, eventually};

/// These come before a test's own arms. They set `$task` to the word after `task:` in the prompt.
/// A maker logs that, holds if the test has called `hold_task`, and writes a file of that name.
const TASK_ARMS: &str = r#"maker*)
    task=${prompt#*task:}
    task=${task%%[!a-z0-9]*}
    echo "$task $LOOPDECK_NODE" >>"$HOME/tasks"
    if [ -e "$HOME/hold $task" ]; then hold "$task"; fi
    echo "$task" >>"$task.txt"
    case "$task $LOOPDECK_NODE" in ARMS esac
    answer PASS "Did $task." 0.9 ', "cost_usd": 1' ;;"#;

impl Sandbox {
    /// Makes a sandbox as `driven` does. Its `arms` match `TASK NODE`, and its `crontab` is a file.
    pub fn queueing(nodes: &[&str], arms: &str) -> Self {
        let sandbox = Self::driven(nodes, &TASK_ARMS.replace("ARMS", arms));
        sandbox.script(
            sandbox.aside("bin/crontab"),
            r#"if [ "$1" = -l ]; then cat "$HOME/crontab"; else cat >"$HOME/crontab"; fi"#,
        );
        sandbox.write(sandbox.home.join("crontab"), "");
        sandbox
    }

    /// Puts settings at the top of the operator's `config.toml`.
    pub fn add_settings(&self, lines: &str) {
        let others = self.read(self.home.join(".config/loopdeck/config.toml"));
        self.configure(&format!("{lines}\n{others}"));
    }

    /// Queues `task:NAME`, and returns the item's id.
    pub fn enqueue(&self, name: &str, options: &[&str]) -> String {
        let task = format!("task:{name}");
        let added = self.json(&[&["queue", "add", LOOP, &task], options].concat());
        added["items"][0]["id"].as_str().unwrap().into()
    }

    pub fn hold_task(&self, name: &str) {
        self.write(self.home.join(format!("hold {name}")), "");
    }

    pub fn start_queue(&self) -> String {
        self.loopdeck(&["queue", "start"]).unwrapped().succeeded()
    }

    pub fn queue(&self) -> Value {
        self.json(&["queue", "list"])
    }

    /// Waits until the items have these states, in the queue's order, and returns the items.
    #[track_caller]
    pub fn wait_for_items(&self, states: &str) -> Value {
        let mut items = Value::Null;
        let mut last_states = String::new();
        eventually(states, || {
            items = self.queue()["items"].take();
            let current = each(&items, "state").join(" ");
            if current != last_states {
                println!("the queue: {items}");
                last_states = current;
            }
            last_states == states
        });
        items
    }

    /// Returns the makers' calls in order, each as `TASK NODE`.
    pub fn task_calls(&self) -> Vec<String> {
        let calls = self.read(self.home.join("tasks"));
        calls.lines().map(str::to_owned).collect()
    }

    /// Returns the queue's line of the crontab, as cron would start it, if there is one.
    pub fn wake_up_call(&self) -> Option<Command> {
        let crontab = self.read(self.home.join("crontab"));
        let line = crontab
            .lines()
            .find_map(|line| line.strip_prefix("* * * * * "))?;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", line])
            .env_clear()
            .env("PATH", "/nowhere")
            .current_dir("/");
        Some(command)
    }
}
