//! Kills, stops, rollbacks and resumes of a driven run.

use std::os::unix::process::ExitStatusExt;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{LOOP, Pty, Sandbox, assert_contains, binary, each, finish, is_alive};

const THREE: &[&str] = &["Look", "Change", "Finish"];

/// Every program that the driver starts goes through this: git, the agent, the setup and the
/// checks. The driver is killed just before or just after the one whose number is in `$HOME/at`.
const KILLER: &str = r#"
name=$1; shift
[ "$PPID" = "$(cat "$HOME/driver")" ] || exec "$@"
echo "$name" >>"$HOME/steps"
count=0; while read -r _; do count=$((count + 1)); done <"$HOME/steps"
read -r at when <"$HOME/at"
[ "$count" -ge "$at" ] || exec "$@"
[ "$when" = before ] || "$@"
kill -9 "$PPID""#;

fn arm_killer(sandbox: &Sandbox, step: usize, when: &str) {
    let git = sandbox.aside("bin/git");
    let killer = sandbox.aside("bin/killer");
    let real = std::fs::read_link(&git).unwrap();
    std::fs::remove_file(&git).unwrap();
    sandbox.script(&killer, KILLER);
    sandbox.script(
        &git,
        &format!("exec killer git '{}' \"$@\"", real.display()),
    );
    sandbox.script(sandbox.aside("bin/step"), "exec killer step sh -c \"$1\"");
    sandbox.configure("[agents.a]\ncommand = [\"killer\", \"agent\", \"agent\"]");
    sandbox.write(sandbox.home.join("at"), format!("{step} {when}\n"));
    sandbox.write(sandbox.home.join("driver"), "");
}

/// Returns whether the kill came before the run's end.
fn killed_at(step: usize, when: &str) -> bool {
    let sandbox = Sandbox::driven(
        &["First", "[P] Left\n- Check: `exec step true`", "[P] Right"],
        "'maker 1 1') answer 'Model Hallucination' No. ;;",
    );
    arm_killer(&sandbox, step, when);
    let start = concat!(
        r#"echo $$ >"$HOME/driver"; "#,
        r#"exec "$0" run LOOP-70 --check 'exec step "test -e node-3.txt"'"#
    );
    let first = sandbox
        .command("sh")
        .args(["-c", start, binary()])
        .output()
        .unwrap();
    if first.status.signal().is_none() {
        assert!(first.status.success(), "{first:?}");
        return false;
    }
    let context = format!(
        "killed {when} step {step}: {}",
        sandbox.read(sandbox.home.join("steps")).replace('\n', " ")
    );
    sandbox.write(sandbox.home.join("driver"), "");
    let Some(run) = sandbox.status()["runs"].get(0).cloned() else {
        assert_eq!(sandbox.git("branch --list 'loop/*'"), "", "{context}");
        return true;
    };
    assert_eq!(run["state"].as_str(), Some("interrupted"), "{context}");
    assert_eq!(sandbox.gate_kinds(), "", "{context}");
    let done: Vec<_> = (1..=3)
        .filter(|node| run["nodes"][node - 1]["state"] == "done")
        .collect();
    let calls = || {
        done.iter()
            .map(|node| sandbox.calls(&format!("maker {node}")).len())
            .collect::<Vec<_>>()
    };
    let before = calls();
    let resumed = sandbox.loopdeck(&["resume", LOOP]);
    assert_eq!(resumed.code, 0, "{context}\n{}", resumed.text);
    assert!(
        resumed.text.contains("\nPASS: "),
        "{context}\n{}",
        resumed.text
    );
    let subjects = [
        "node 1 — Did node 1",
        "node 2 — Did node 2",
        "node 3 — Did node 3",
    ];
    assert_eq!(calls(), before, "{context}\n{}", resumed.text);
    assert_eq!(sandbox.subjects(), subjects, "{context}\n{}", resumed.text);
    assert_eq!(sandbox.worktrees(), 1, "{context}\n{}", resumed.text);
    let ledger = sandbox.ledger();
    assert_eq!(ledger.matches("| LOOP-70 |").count(), 1, "{context}");
    assert!(
        sandbox.record("node-3.json").contains("Did node 3"),
        "{context}"
    );
    true
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn a_run_works_in_a_container_whose_session_began_outside_it() {
    let sandbox = Sandbox::driven(&["One"], "");
    let contained = [
        "-Ur",
        "--pid",
        "--fork",
        "--mount-proc",
        binary(),
        "run",
        LOOP,
    ];
    finish(sandbox.command("unshare").args(contained)).exited(0, "PASS");
}

#[test]
fn a_kill_before_any_step_is_resumed() {
    assert!((1..).take_while(|step| killed_at(*step, "before")).count() > 30);
}

#[test]
fn a_kill_after_any_step_is_resumed() {
    assert!((1..).take_while(|step| killed_at(*step, "after")).count() > 30);
}

/// Does the same to a run whose items go side by side in two passes. One of them always fails.
fn items_killed_at(step: usize, when: &str, bullets: &str) -> bool {
    let node = format!("[P] Do\n- For each: item of 1\n- Attempts: 1\n{bullets}");
    let sandbox = crate::children::family(&node, &["a", "bad"], "bad) answer Architecture No. ;;");
    arm_killer(&sandbox, step, when);
    let start = r#"echo $$ >"$HOME/driver"; exec "$0" run LOOP-70"#;
    let first = sandbox
        .command("sh")
        .args(["-c", start, binary()])
        .output()
        .unwrap();
    let was_killed = first.status.signal().is_some();
    let context = format!("killed {when} step {step}");
    sandbox.write(sandbox.home.join("driver"), "");
    if sandbox.status()["runs"].get(0).is_none() {
        return true;
    }
    if was_killed {
        let resumed = sandbox.loopdeck(&["resume", LOOP]);
        assert_eq!(resumed.code, 0, "{context}\n{}", resumed.text);
    }

    let passes = if bullets.contains("Repeat") { 2 } else { 1 };
    let run = sandbox.driven_run();
    assert_eq!(run["verdict"], "PASS-ITEMS-SET-ASIDE", "{context}");
    assert_eq!(
        sandbox.changed_on(run["branch"].as_str().unwrap()),
        "a.txt",
        "{context}"
    );
    assert_eq!(sandbox.subjects().len(), passes, "{context}");
    assert_eq!(
        sandbox.gate_kinds().matches("merge").count(),
        1,
        "{context}"
    );
    // Only the calls that were cut off are made again, and no child is started twice.
    assert!(
        sandbox.item_calls().split(' ').count() <= 2 * passes + 2,
        "{context}"
    );
    let runs = if bullets.contains("Loop") { 3 } else { 1 };
    assert_eq!(
        sandbox.status()["runs"].as_array().unwrap().len(),
        runs,
        "{context}"
    );
    was_killed
}

fn count_kills(bullets: &str) -> usize {
    let is_killed = |step: &usize| items_killed_at(*step, ["before", "after"][step % 2], bullets);
    (1..).take_while(is_killed).count()
}

#[test]
#[ignore = "slow"]
fn a_kill_at_any_step_of_repeated_items_is_resumed() {
    assert!(count_kills("- Repeat: at most 2") > 30);
}

#[test]
#[ignore = "slow"]
fn a_kill_at_any_step_of_a_parent_is_resumed() {
    assert!(count_kills("- Loop: LOOP-71") > 30);
}

/// Does the same to an update that conflicts. No kill may lose either side's work.
fn update_killed_at(step: usize, when: &str) -> bool {
    let arms = r#"'maker 1 1') echo branch >app.txt ;; 'maker 0 '*) echo both >app.txt ;;"#;
    let sandbox = Sandbox::driven(&["One"], arms);
    arm_killer(&sandbox, step, when);
    sandbox.drive(&[]).succeeded();
    let main = sandbox.commit("Clash", &[("app.txt", "base\n"), ("other.txt", "new\n")]);
    let start = r#"echo $$ >"$HOME/driver"; exec "$0" update LOOP-70"#;
    let mut first = Pty::start(&sandbox, "sh", &["-c", start, binary()], 100, 30);
    if first.asks("[y/N] ") {
        first.send("y\r");
    }
    let context = format!("killed {when} step {step}: {}", first.end().text);
    sandbox.write(sandbox.home.join("driver"), "");

    let was_killed = first.was_killed();
    if sandbox.driven_field("state") == "interrupted" {
        sandbox.loopdeck(&["resume", LOOP]).exited(0, "PASS");
    } else if was_killed {
        sandbox.decide(&["update", LOOP]).exited(0, "PASS");
    }
    assert_eq!(sandbox.flag_kinds(), [""; 0], "{context}");
    let files = ["app.txt", "other.txt", "node-1.txt"].map(|file| sandbox.on_branch(file));
    assert_eq!(files, ["both", "new", "round 1"], "{context}");
    assert_eq!(sandbox.subjects().len(), 2, "{context}");
    assert_eq!(
        sandbox.tip(&format!("{}^2", sandbox.driven_field("branch"))),
        main
    );
    // Only the call that was cut off is paid for again.
    assert!(sandbox.calls("").len() <= 5, "{context}");
    was_killed
}

#[test]
fn a_kill_before_or_after_any_step_of_an_update_is_resumed() {
    for when in ["before", "after"] {
        assert!(
            (1..)
                .take_while(|step| update_killed_at(*step, when))
                .count()
                > 20
        );
    }
}

#[test]
fn resume_first_ends_what_a_killed_driver_left_and_the_counts_survive() {
    let arms = concat!(
        "'maker 2 3') ! first || { echo half >half.txt; hold three; } ; ",
        "answer Timeout 'try 3' ;; ",
        r#"'maker 2'*) work; answer Timeout "try $LOOPDECK_ATTEMPT" ;;"#
    );
    let sandbox = Sandbox::driven(THREE, arms);
    let driver = sandbox.drive_behind();
    let agent = sandbox.holding("three");
    sandbox.loopdeck(&["resume", LOOP]).refused("is running");
    drop(driver);
    assert!(is_alive(&agent));
    assert_eq!(sandbox.driven_field("state"), "interrupted");
    sandbox
        .loopdeck(&["resume", LOOP])
        .exited(3, "failed four times");
    assert!(!is_alive(&agent));
    assert_eq!(sandbox.read(sandbox.worktree().join("half.txt")), "half\n");
    assert_eq!(
        sandbox.calls("maker"),
        [
            "1 1 mid", "2 1 mid", "2 2 mid", "2 3 mid", "2 3 mid", "2 4 mid"
        ]
    );
}

#[test]
fn only_a_person_resumes_past_a_halt_and_that_renews_the_counts() {
    let mut sandbox = Sandbox::driven(THREE, "'maker 2'*) answer 'Tool Failure' 'no database' ;;");
    sandbox.drive(&[]).exited(3, "halt gate");
    sandbox
        .loopdeck(&["resume", LOOP])
        .refused("only a person decides");
    sandbox
        .loopdeck(&["drive", &sandbox.driven_field("id")])
        .refused("only loopdeck itself");
    sandbox
        .loopdeck(&["approve", LOOP])
        .refused("only a person decides");
    sandbox.agent("");
    sandbox.git("switch -q --detach");
    let moved = sandbox.aside("moved");
    std::fs::rename(&sandbox.repo, &moved).unwrap();

    sandbox.repo = moved;
    sandbox
        .decide(&["resume", LOOP, "-m", "It is up now"])
        .exited(0, "PASS");
    assert_eq!(
        sandbox.calls("maker"),
        ["1 1 mid", "2 1 mid", "2 2 mid", "2 1 mid", "3 1 mid"]
    );
    assert_contains(&sandbox.prompt("maker 2 1"), "- It is up now");
    assert_eq!(sandbox.metric("human_overrides"), "1");
    assert_eq!(sandbox.ledger().matches("| LOOP-70 |").count(), 1);
}

#[test]
fn stop_leaves_no_process_and_the_run_can_go_on() {
    let stubborn = r#"'maker 2 1') ! first || { echo half >half.txt
        (setsid sh -c 'trap "" TERM; echo $$ >"$HOME/holds daemon"; while :; do sleep 1; done' &)
        env -i PATH="$PATH" HOME="$HOME" sh -c 'echo $$ >"$HOME/holds bare"; exec sleep 600' &
        hold two; } ;;"#;
    for how in ["stop", "interrupt", "kill, then stop"] {
        let sandbox = Sandbox::driven(THREE, stubborn);
        let mut driver = sandbox.drive_behind();
        let pids = ["two", "daemon", "bare"].map(|name| sandbox.holding(name));
        let signal = |signal| kill_process(Pid::from_child(&driver.0), signal).unwrap();
        match how {
            "interrupt" => signal(Signal::INT),
            "stop" => signal(Signal::HUP),
            _ => signal(Signal::KILL),
        }
        if how.ends_with("stop") {
            sandbox.loopdeck(&["stop", LOOP]).exited(0, "Stopped");
        }
        assert_eq!(driver.code(), (!how.starts_with("kill")).then_some(1));
        assert!(!pids.iter().any(|pid| is_alive(pid)), "{how}");
        assert_eq!(sandbox.metric("verdict"), "HALTED-Stopped");
        assert_eq!(sandbox.node_states(), "done pending pending");
        sandbox.loopdeck(&["stop", LOOP]).refused("is not running");
        sandbox.loopdeck(&["resume", LOOP]).exited(0, "PASS");
        assert_eq!(sandbox.on_branch("half.txt"), "half");
        assert_eq!(sandbox.calls("maker 1").len(), 1);
    }
}

#[test]
fn a_rollback_is_undone_or_resumed_from_its_node() {
    let sandbox = Sandbox::driven(THREE, "");
    sandbox.drive(&[]).succeeded();
    let status_before = sandbox.status();
    let subjects_before = sandbox.subjects();
    sandbox.decide(&["rollback", LOOP, "--to", "1"]).succeeded();
    assert_eq!(sandbox.node_states(), "done pending pending");
    assert_eq!(sandbox.on_branch("node-2.txt"), "");
    assert_eq!(
        each(&sandbox.status()["gates"][0]["flags"], "kind"),
        ["rolled-back", "no-review", "no-check"]
    );
    sandbox.decide(&["undo"]).succeeded();
    assert_eq!(sandbox.status(), status_before);
    assert_eq!(sandbox.subjects(), subjects_before);
    sandbox
        .decide(&[
            "rollback",
            LOOP,
            "--to",
            &sandbox.tip(&format!("{}~", sandbox.driven_field("branch"))),
        ])
        .succeeded();
    sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    assert_eq!(
        sandbox.calls("maker"),
        ["1 1 mid", "2 1 mid", "3 1 mid", "3 1 mid"]
    );
    assert_eq!(sandbox.metric("rollbacks"), "1");
    assert_eq!(sandbox.gate_kinds(), "merge");
    sandbox
        .decide(&["undo"])
        .refused("has been resumed since the rollback");
}

#[test]
fn a_rollback_waits_for_a_stop_and_drops_what_a_killed_attempt_left() {
    let sandbox = Sandbox::driven(
        THREE,
        "'maker 3 1') ! first || { echo half >half.txt; hold three; } ;;",
    );
    let driver = sandbox.drive_behind();
    let agent = sandbox.holding("three");
    sandbox
        .decide(&["rollback", LOOP, "--to", "1"])
        .refused("stop it before you roll");
    drop(driver);
    sandbox.decide(&["rollback", LOOP, "--to", "1"]).succeeded();
    assert!(!is_alive(&agent));
    assert_eq!(
        sandbox
            .git("show $(git for-each-ref --format='%(refname)' refs/loopdeck/rollback):half.txt"),
        "half"
    );
    sandbox.loopdeck(&["resume", LOOP]).exited(0, "PASS");
    assert_eq!(sandbox.calls("maker 2").len(), 2);
    assert_eq!(sandbox.on_branch("half.txt"), "");
}

#[test]
fn an_ended_run_is_resumed_for_another_round() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox
        .drive(&["--check", "test \"$(cat node-1.txt)\" = 'round 2'"])
        .exited(1, "FAIL");
    let branch = sandbox.driven_field("branch");
    sandbox.git(&format!("switch -q {branch}"));
    sandbox
        .decide(&["resume", LOOP])
        .refused("is checked out in");
    sandbox.git("switch -q main");
    sandbox
        .decide(&["resume", LOOP, "--all-nodes"])
        .exited(0, "PASS");
    assert_contains(&sandbox.prompt("maker 1 1"), "The last fell short");
    sandbox.git(&format!("switch -q {branch}"));
    sandbox.commit("By hand", &[("extra.txt", "")]);
    assert_eq!(
        each(&sandbox.status()["gates"][0]["flags"], "kind"),
        ["no-review", "no-check"],
        "the run does not vouch for later commits"
    );
}

#[test]
fn a_rejected_halt_is_cleared_away_and_undo_brings_its_work_back() {
    let sandbox = Sandbox::driven(
        &["One", "Two"],
        "'maker 2 1') ! first || { echo half >half.txt; answer 'Security Failure' No.; } ;;",
    );
    sandbox.drive(&[]).exited(3, "halt gate");
    sandbox
        .decide(&["reject", LOOP, "-m", "Not now"])
        .succeeded();
    assert_eq!(sandbox.worktrees(), 1);
    assert_eq!(sandbox.gate_kinds(), "");
    assert_eq!(sandbox.saved("half.txt"), "half");
    sandbox.decide(&["undo"]).succeeded();
    sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    assert_eq!(sandbox.on_branch("half.txt"), "half");
}

#[test]
fn the_lock_that_a_killed_git_leaves_on_packed_refs_does_not_stop_a_run() {
    let sandbox = Sandbox::driven(&["[P] Left", "[P] Right"], "");
    sandbox.git("config core.packedRefsTimeout 0");
    sandbox.write(".git/packed-refs.lock", "");
    sandbox.drive(&[]).exited(0, "PASS");
    assert_eq!(sandbox.calls("maker").len(), 2);
    assert_eq!(sandbox.worktrees(), 1);
}

#[test]
fn what_an_agent_leaves_unfinished_is_given_up_and_the_operators_own_is_not() {
    for operation in [
        "cherry-pick other",
        "merge other",
        "rebase other",
        "revert --no-edit other",
    ] {
        let clash = format!(
            "'maker 1 1') ! first || {{ \
             echo own >app.txt; git commit -qam Own; git {operation}; }} ;;"
        );
        let sandbox = Sandbox::driven(&["One"], &clash);
        sandbox.git("switch -qc other");
        let other = sandbox.commit("Theirs", &[("app.txt", "theirs\n")]);
        sandbox.git("switch -q main");
        sandbox.commit("Mine", &[("app.txt", "mine\n")]);
        sandbox.git("cherry-pick other || true");
        sandbox.drive(&[]).exited(3, "unfinished");
        sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
        assert_eq!(sandbox.tip("CHERRY_PICK_HEAD"), other, "{operation}");
    }
}
