//! The hook in the operator's own agent, and `loopdeck gate`.

use std::io::Read;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{Background, Sandbox, assert_contains, binary};

fn printed(mut hook: Child) -> String {
    let mut text = String::new();
    hook.stdout
        .take()
        .unwrap()
        .read_to_string(&mut text)
        .unwrap();
    assert!(hook.wait().unwrap().success());
    text
}

fn decision(hook: Child) -> String {
    let text = printed(hook);
    let output: Value = if text.is_empty() {
        Value::Null
    } else {
        serde_json::from_str(&text).unwrap()
    };
    output["hookSpecificOutput"]["permissionDecision"]
        .as_str()
        .unwrap_or_default()
        .into()
}

impl Sandbox {
    fn hook(&self, session: &str, command: &str) -> Child {
        let input = std::fs::File::open(self.hook_input(session, command)).unwrap();
        self.command(binary())
            .arg("hook")
            .stdin(input)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    }
}

#[test]
fn only_a_session_that_runs_a_loop_is_gated() {
    let sandbox = Sandbox::new();
    sandbox.configure("max_usd_day = \"broken\"");
    assert_eq!(printed(sandbox.hook("daily", "git push")), "");
    sandbox.configure("rules = [{ command = \"make ship\", class = \"deny\" }]");
    assert_eq!(
        printed(sandbox.hook("loop", "echo {} >_loopstate/LOOP-01/a/node-1.json")),
        ""
    );
    let decisions = |session| {
        ["git push", "cargo build", "make ship", "loopdeck approve x"]
            .map(|line| decision(sandbox.hook(session, line)))
    };
    assert_eq!(decisions("loop"), ["ask", "", "deny", "deny"]);
    assert_eq!(decisions("daily"), [""; 4]);
    sandbox.git("switch -qc loop/x");
    assert_eq!(decision(sandbox.hook("daily", "git push")), "ask");
    assert_eq!(decision(sandbox.hook("daily", "git clean -fdx")), "ask");
    assert_eq!(
        decision(sandbox.hook("leaver", "git checkout -b other")),
        ""
    );
    sandbox.git("switch -qc other");
    assert_eq!(
        ["leaver", "daily"].map(|session| decision(sandbox.hook(session, "git push"))),
        ["ask", ""]
    );
    assert_eq!(
        decision(sandbox.hook("starter", "git checkout -qb loop/y && git push")),
        "ask"
    );
    sandbox.git("switch -q loop/x");
    assert_eq!(decision(sandbox.hook("rollout-codex", "git push")), "deny");
    sandbox.configure("max_usd_day = \"broken\"");
    assert_contains(&printed(sandbox.hook("daily", "ls")), "config.toml:1");
}

#[test]
fn with_a_console_open_the_hook_waits_for_a_key() {
    let sandbox = Sandbox::new();
    sandbox.git("switch -qc loop/x");
    let mut console = sandbox.console(80, 24);
    let hook = sandbox.hook("s", "git push origin \u{1b}[2Jx");
    console.press("2", "A allow for run");
    console.confirm("A", "Allowed");
    assert_eq!(printed(hook), "");
    assert_eq!(printed(sandbox.hook("s", "git push origin \u{1b}[2Jx")), "");
    let hook = sandbox.hook("other", "git push origin \u{1b}[2Jx");
    console.see("◇ tool");
    console.press("j", "other waits in");
    console.press("x", "enter confirm");
    console.press("Not tonight\r", "Denied");
    assert_contains(&printed(hook), "Not tonight");
    let hook = sandbox.hook("s", "terraform apply");
    console.see("terraform apply");
    console.press("j", "needs production approval");
    console.press("A", "Only a tool gate");
    console.send("q");
    assert_eq!(decision(hook), "ask");
    assert_eq!(sandbox.gates(), [""; 0]);
}

#[test]
fn hooked_sessions_are_capped_each_and_together() {
    let sandbox = Sandbox::new();
    sandbox.git("switch -qc loop/x");
    sandbox.write(
        sandbox.home.join(".compass/config"),
        "max_usd = 1\r\nmax_usd_day=2\r\n",
    );
    let after = |session: &str, responses: usize| {
        let old = sandbox
            .response("old", "loop/x", 1)
            .replace(&chrono::Utc::now().format("%F").to_string(), "2020-01-01");
        let lines: String = (0..responses)
            .map(|index| {
                sandbox
                    .response(&format!("{session}{index}"), "loop/x", 10_000)
                    .repeat(2)
            })
            .collect();
        sandbox.write(sandbox.transcript(session), old + &lines);
        printed(sandbox.hook(session, "ls"))
    };
    assert_eq!([after("a", 2), after("a", 3), after("b", 3)], ["", "", ""]);
    assert_contains(&after("a", 4), "the session's cap of $1 is reached");
    let stopped = after("c", 1);
    assert_contains(&stopped, "the day's cap of $2 is reached, at $2.00");
    assert_contains(&stopped, "\"continue\":false");
    assert_eq!(sandbox.json(&["spend", "--today"])["total"], 2.0);
    let _console = sandbox.console(80, 24);
    let hook = sandbox.hook("c", "ls");
    sandbox.wait_for_gate("budget");
    sandbox
        .decide(&["approve", "budget/", "--max-usd", "3"])
        .succeeded();
    assert_eq!(printed(hook), "");
}

#[test]
fn a_script_asks_and_waits() {
    let sandbox = Sandbox::new();
    let ask = || {
        Background(
            sandbox
                .command(binary())
                .args(["gate", "--class", "migration", "Drop a column"])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    };
    for (verb, code) in [("approve", 0), ("reject", 1)] {
        let mut script = ask();
        sandbox.wait_for_gate("step");
        sandbox
            .loopdeck(&[verb, "step/", "-m", "So"])
            .refused("only a person decides");
        sandbox.decide(&[verb, "step/", "-m", "So"]).succeeded();
        assert_eq!(script.code(), Some(code));
    }
    let script = ask();
    sandbox.wait_for_gate("step");
    drop(script);
    assert_eq!(sandbox.gate_kinds(), "");
    sandbox
        .loopdeck(&["gate", "--class", "grave", "Why"])
        .exited(2, "use operator, migration or production");
}

#[test]
fn installing_keeps_the_rest_of_the_settings() {
    let sandbox = Sandbox::new();
    let path = ".claude/settings.local.json";
    let guard = json!({"matcher": "Bash", "hooks": [{"type": "command", "command": "guard"}]});
    let settings = json!({"z": 1, "hooks": {"PreToolUse": [guard]}, "a": "é"});
    sandbox.write(path, format!("\u{feff}{settings:#}").replace('\n', "\r\n"));
    sandbox.loopdeck(&["hook", "install"]).exited(0, "Added");
    sandbox
        .loopdeck(&["hook", "install"])
        .exited(0, "installed already");
    assert_eq!(sandbox.read(path).matches("# loopdeck").count(), 1);
    assert_eq!(sandbox.git("status --porcelain"), "");
    sandbox.loopdeck(&["doctor"]).exited(0, "✓ hook");
    sandbox.loopdeck(&["hook", "uninstall"]).exited(0, "Took");
    assert_eq!(sandbox.read(path), format!("{settings:#}\n"));
    assert!(!sandbox.repo.join(".codex").exists());
    sandbox.write(".codex/hooks.json", "{\"hooks\": ");
    sandbox.loopdeck(&["hook", "install"]).refused("hooks.json");
    assert_eq!(sandbox.read(path), format!("{settings:#}\n"));
}
