//! Resuming hands the run to the operator's agent.

use crate::support::{BRANCH, Pty, RUN, Sandbox, artifact, assert_contains, binary, eventually};

const RECORD: &str = concat!(
    r##"printf '%s\n' "$0" "$PWD" "$(git branch --show-current)" "$LOOPDECK_RUN" "$#" "$@" "##,
    r#">"$HOME/started""#
);

/// A run that halted at node 2, on a branch that is not checked out.
fn halted(branch: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let node = |number| format!("_loopstate/{RUN}/node-{number}.json");
    let files = [
        (
            &*node(1),
            r#"{"summary": "Mapped; $(touch pwned) `touch pwned`"}"#,
        ),
        (&node(2), r#"{"result": "Tool Failure"}"#),
    ];
    sandbox.run_on_branch(branch, RUN, "HALTED-Tool Failure", &files);
    sandbox
}

fn started(sandbox: &Sandbox) -> Vec<String> {
    let path = sandbox.home.join("started");
    eventually("the agent", || {
        sandbox.read(&path).contains("do not merge or push")
    });
    let lines: Vec<_> = sandbox.read(path).lines().map(str::to_owned).collect();
    assert!(!std::path::Path::new(&lines[1]).join("pwned").exists());
    lines
}

#[test]
fn the_agent_opens_on_the_runs_branch_with_the_prompt() {
    let sandbox = halted(BRANCH);
    for agent in ["claude", "codex"] {
        sandbox.script(sandbox.aside("bin").join(agent), RECORD);
    }
    sandbox
        .decide(&["resume", RUN, "-m", "The scanner is installed now"])
        .succeeded();
    let lines = started(&sandbox);
    assert!(lines[0].ends_with("claude"), "{lines:?}");
    assert_eq!(lines[2..5], [BRANCH, RUN, "1"], "{lines:?}");
    for part in [
        "Redo node 2",
        "Last good checkpoint: node 1",
        "Mapped; $(touch pwned)",
        "The scanner is installed now",
    ] {
        assert!(lines.join("\n").contains(part), "{part}: {lines:?}");
    }
    assert_eq!(sandbox.git("branch --show-current"), "main");
    assert_eq!(sandbox.gates().len(), 0);
    sandbox
        .decide(&["resume", RUN])
        .exited(0, "may still be live: it was resumed");
    assert_eq!(
        sandbox.git("worktree list").lines().count(),
        2,
        "the worktree is used again"
    );
    sandbox.write(
        format!("{}/_loopstate/{RUN}/AUDIT-ARTIFACT.md", lines[1]),
        artifact(BRANCH, "HALTED-Timeout"),
    );
    assert_eq!(sandbox.gates(), [format!("halt/{RUN}")]);
}

#[test]
fn the_setting_may_be_a_list_or_a_line_for_the_shell() {
    for setting in ["[\"mine\", \"--fast\"]", "\"mine --fast\""] {
        let sandbox = halted(BRANCH);
        sandbox.script(sandbox.aside("bin/mine"), RECORD);
        sandbox.configure(&format!("resume_command = {setting}"));
        sandbox.decide(&["resume", RUN]).succeeded();
        assert_eq!(started(&sandbox)[4..6], ["2", "--fast"]);
    }
}

#[test]
fn an_agent_that_is_missing_leaves_the_gate_open() {
    for setting in ["[\"gone\"]", "\"gone --fast\""] {
        let sandbox = halted(BRANCH);
        sandbox.configure(&format!("resume_command = {setting}"));
        sandbox
            .decide(&["resume", RUN])
            .refused("resume_command names gone");
        assert_eq!(sandbox.gates().len(), 1);
    }
}

#[test]
fn without_an_agent_the_prompt_is_shown_and_copied() {
    let sandbox = halted(BRANCH);
    let mut console = sandbox.console(80, 24);
    console.press("r", "enter confirm");
    console.press("\r", "Give your agent this prompt");
    console.see("Redo node 2");
    // "Resume the loop run" in base 64.
    assert_contains(&console.output(), "\x1b]52;c;UmVzdW1lIHRoZSBsb29wIHJ1");
    assert_eq!(sandbox.git("worktree list").lines().count(), 1);
}

#[test]
fn the_console_steps_aside_for_the_agent_and_comes_back() {
    let sandbox = halted(BRANCH);
    sandbox.script(
        sandbox.aside("bin/codex"),
        "trap 'echo interrupted' INT; echo agent here; until read -r reply; do :; done; \
         echo \"$reply\" >\"$HOME/reply\"",
    );
    let mut console = sandbox.console(80, 24);
    console.press("r", "enter confirm");
    console.press("\r", "agent here");
    assert!(console.is_restored());
    console.press("\x03", "interrupted");
    console.press("every key\r", "Resumed at node 2");
    assert_eq!(sandbox.read(sandbox.home.join("reply")), "every key\n");
    console.press("?", "Keys");
}

#[test]
#[ignore = "needs tmux"]
fn in_tmux_the_agent_gets_a_window() {
    let branch = "loop/#(touch${IFS}pwned);";
    let sandbox = halted(branch);
    sandbox.git(&format!("worktree add -q '../#(touch pwned);' '{branch}'"));
    sandbox.script(
        sandbox.aside("bin/claude"),
        &format!("{RECORD}; echo agent here; read -r _"),
    );
    let socket = sandbox.aside("tmux");
    let mut tmux = Pty::start(
        &sandbox,
        sandbox.aside("bin/tmux"),
        &["-u", "-S", socket.to_str().unwrap(), "new", binary()],
        100,
        30,
    );
    tmux.see("r resume");
    tmux.press("r", "enter confirm");
    tmux.press("\r", "agent here");
    let lines = started(&sandbox);
    assert_eq!(
        lines[1..5],
        [
            sandbox.aside("#(touch pwned);").to_str().unwrap(),
            branch,
            RUN,
            "1"
        ]
    );
    tmux.press("\r", "Resumed at node 2");
    tmux.send("q");
    tmux.end().succeeded();
    assert!(!sandbox.repo.join("pwned").exists());
}
