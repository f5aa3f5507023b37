//! What interrupts a run at night: a server that fails, and a machine that sleeps.

use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{LOOP, Sandbox, assert_contains, assert_lacks, eventually};

#[test]
fn a_command_agents_outages_use_up_no_attempt() {
    let arms = r#"maker*) echo >>"$HOME/n"
        case $(tr '\n' x <"$HOME/n") in
        x) echo half >half.txt; echo 'API Error: 500 {"type":"error"}'; exit 1 ;;
        xx) echo 'Selected model is at capacity.' >&2; exit 1 ;;
        xxx) echo 'Error: read ECONNRESET' >&2; exit 1 ;;
        xxxx) echo 'HTTP 429' >&2; exit 1 ;;
        xxxxx) exit 75 ;;
        esac ;;
        reviewer*) if first; then echo '503 Service Unavailable'; exit 1; fi ;;"#;
    let sandbox = Sandbox::driven(&["One"], arms);

    assert_contains(
        &sandbox.drive(&[]).exited(0, "PASS"),
        "waits for the server",
    );

    assert_eq!(sandbox.calls("maker"), ["1 1 mid"; 6]);
    assert_eq!(sandbox.calls("reviewer").len(), 2);
    assert_eq!(sandbox.metric("retry_count"), "0");
    assert_eq!(sandbox.on_branch("half.txt"), "half");
    assert_contains(&sandbox.prompt("maker 1 1"), "This attempt was interrupted");
}

#[test]
fn a_number_in_an_error_is_not_its_status() {
    let arms = "maker*) echo 'SyntaxError at line 503: expected 401 items, got 429'; exit 1 ;;";
    let sandbox = Sandbox::driven(&["One"], arms);
    assert_lacks(
        &sandbox.drive(&[]).exited(3, "HALTED-Tool Failure"),
        "waits for",
    );
    assert_eq!(sandbox.calls("maker"), ["1 1 mid", "1 2 mid"]);
}

#[test]
fn an_outage_that_lasts_halts_the_run_and_a_resume_repeats_no_paid_call() {
    let arms = r#"reviewer*) [ -e "$HOME/up" ] || exit 75 ;;"#;
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox
        .drive(&[])
        .exited(3, "gave up waiting for its agent");
    assert_eq!(sandbox.gate_kinds(), "halt");
    let calls = sandbox.calls("reviewer").len();

    sandbox
        .decide(&["resume", LOOP])
        .exited(3, "gave up waiting");
    assert_eq!(sandbox.calls("reviewer").len(), 2 * calls);

    sandbox.release("up");
    sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    assert_eq!(sandbox.calls("maker"), ["1 1 mid"]);
    assert_eq!(sandbox.on_branch("node-1.txt"), "round 1");
}

#[test]
fn time_asleep_does_not_count_toward_a_limit() {
    let arms = r#"maker*) hold wake; sleep 0.5 ;;"#;
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox.limit("agent_seconds = 4");
    let mut driver = sandbox.drive_behind();
    sandbox.holding("wake");

    let pid = Pid::from_child(&driver.0);
    kill_process(pid, Signal::STOP).unwrap();
    let fell_asleep = Instant::now();
    eventually("the limit to pass", || fell_asleep.elapsed().as_secs() > 4);
    kill_process(pid, Signal::CONT).unwrap();
    sandbox.release("wake");

    assert_eq!(driver.code(), Some(0));
    assert_eq!(sandbox.calls("maker"), ["1 1 mid"]);
}
