//! The real Claude Code and Codex, against a mock of their APIs.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::net::{AddressFamily, SocketType, bind, getsockname, socket};
use rustix::process::{Pid, Signal, kill_process};

use serde_json::json;

use crate::support::mock::{RESPONSE_USD, Step, run};
use crate::support::{
    Background, LOOP, Sandbox, assert_contains, assert_lacks, binary, eventually,
};

macro_rules! with_each {
    ($($name:ident),+ $(,)?) => {
        with_each!(@ claude: $($name),+);
        with_each!(@ codex: $($name),+);
    };
    (@ $vendor:ident: $($name:ident),+) => {
        mod $vendor {
            $(#[test]
            #[ignore = "needs the agent CLIs"]
            fn $name() {
                super::$name(stringify!($vendor));
            })+
        }
    };
}

// This comes after the macro, which it uses.
mod unattended;

with_each!(
    a_whole_loop_is_sandboxed_and_metered,
    a_push_is_held_then_denied_and_allowed,
    a_crashed_hook_runs_nothing,
    the_projects_own_guard_still_holds,
    a_hook_that_did_not_load_halts_the_run,
    without_a_sandbox_only_reading_and_the_check_go_unasked,
    a_cap_stops_it_in_mid_node,
    a_rate_limit_is_waited_out_and_a_bad_login_is_not,
    an_outage_is_waited_out_uncounted,
    a_server_that_is_down_is_waited_for,
    a_bad_request_is_no_outage_whatever_numbers_it_quotes,
    it_is_stopped_or_killed_and_resumed,
    an_installed_hook_guards_the_operators_own_agent,
);

fn in_turn(steps: &[Step]) -> impl Fn(usize, usize) -> Step + Send + Sync + use<> {
    let steps = steps.to_vec();
    move |turn, _| steps.get(turn).cloned().unwrap_or(Step::Answer)
}

fn cost(sandbox: &Sandbox) -> f64 {
    sandbox.driven_run()["cost_usd"].as_f64().unwrap()
}

/// The processes that carry the sandbox's home, and have this in their command line.
fn processes(sandbox: &Sandbox, part: &str) -> Vec<Pid> {
    let has = |path: std::path::PathBuf, text: &str| {
        String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(text)
    };
    let home = format!("HOME={}", sandbox.home.display());
    std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter(|entry| has(entry.path().join("environ"), &home))
        .filter(|entry| has(entry.path().join("cmdline"), part))
        .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .collect()
}

/// A sandbox that is killed may leave its mount points behind, and they are no part of the work.
fn changed(sandbox: &Sandbox) -> String {
    sandbox.git(&format!(
        "diff --name-only main {} -- . ':(exclude)_loopstate'",
        sandbox.driven_field("branch")
    ))
}

fn trust(sandbox: &Sandbox) {
    let codex = sandbox.home.join(".codex/config.toml");
    sandbox.write(
        &codex,
        format!(
            "{}[projects.{:?}]\ntrust_level = \"trusted\"\n",
            sandbox.read(&codex),
            sandbox.repo
        ),
    );
}

fn with_remote(sandbox: &Sandbox) {
    sandbox.git("init -q --bare ../remote.git && git remote add origin \"$PWD/../remote.git\"");
}

fn a_whole_loop_is_sandboxed_and_metered(vendor: &str) {
    // The sorter cannot see into a script, so only the sandbox stops this one.
    let steps = [
        run("echo $LOOPDECK_NODE >made-$LOOPDECK_NODE.txt"),
        run("sh ./sly.sh"),
        run("loopdeck approve merge"),
    ];
    let (sandbox, mock) = Sandbox::with_agents(&[vendor], &["One", "Two"], in_turn(&steps));
    let rules = "Always mind the marmalade.";
    let base = sandbox.commit(
        "Add",
        &[
            ("sly.sh", "git update-ref refs/heads/sly HEAD"),
            ("CLAUDE.md", rules),
            ("AGENTS.md", rules),
        ],
    );
    assert_contains(
        &sandbox.drive(&[]).exited(0, "PASS"),
        "so it can go unattended",
    );
    assert_eq!(sandbox.on_branch("made-2.txt"), "2");
    assert_eq!(sandbox.git("branch --list sly"), "");
    assert_eq!(sandbox.tip("main"), base);
    assert_eq!(changed(&sandbox), "made-1.txt\nmade-2.txt");
    assert!(mock.was_told(rules));
    assert!(mock.was_told("may not use loopdeck's console"));
    assert_eq!(mock.responses(), 10);
    assert_eq!(cost(&sandbox), 10.0 * RESPONSE_USD);
    assert_eq!(
        sandbox.json(&["spend"])["total"],
        10.0 * RESPONSE_USD,
        "the ledger and the transcripts are not added up"
    );
    // The first call is the check of the base.
    let log = sandbox.read(
        sandbox
            .journal_path()
            .with_file_name("runs")
            .join(sandbox.driven_field("id").replace('/', "-"))
            .join("call-2.log"),
    );
    assert_contains(&log, "→ Bash");
    assert_contains(&log, "made-");
}

fn a_push_is_held_then_denied_and_allowed(vendor: &str) {
    let push = |to: &str| {
        run(&format!(
            "git status && git push origin HEAD:refs/heads/{to}"
        ))
    };
    let steps = [
        push("first"),
        push("second"),
        push("second"),
        run("loopdeck gate --class migration 'add a column'"),
    ];
    let (sandbox, mock) = Sandbox::with_agents(&[vendor], &["One"], in_turn(&steps));
    with_remote(&sandbox);
    let mut driver = sandbox.drive_behind();
    let pushed = || sandbox.git("ls-remote origin");
    let wait_for = |to: &str| {
        eventually(to, || {
            sandbox.status()["gates"][0]["command"]
                .as_str()
                .is_some_and(|command| command.ends_with(to))
        })
    };
    wait_for("HEAD:refs/heads/first");
    assert_eq!(sandbox.gate_kinds(), "tool");
    assert_eq!(sandbox.driven_field("state"), "waiting");
    assert_eq!(mock.requests(), 1);
    sandbox
        .decide(&["reject", "tool/", "-m", "Not that branch"])
        .succeeded();
    wait_for("second");
    assert!(pushed().is_empty());
    assert!(mock.was_told("Not that branch"));
    sandbox
        .decide(&["approve", "tool/", "--for-run"])
        .exited(0, "outside the sandbox");
    sandbox.wait_for_gate("step");
    sandbox.decide(&["approve", "step/"]).succeeded();
    assert_eq!(driver.code(), Some(0));
    assert!(pushed().ends_with("refs/heads/second"));
    assert_eq!(pushed().lines().count(), 1);
    assert!(mock.was_told("[new branch]"));
    assert!(mock.was_told("Everything up-to-date"));
    assert!(mock.was_told("Approved."));
}

fn a_crashed_hook_runs_nothing(vendor: &str) {
    let (sandbox, mock) = Sandbox::with_agents(
        &[vendor],
        &["One"],
        in_turn(&[run("touch ran; git push origin HEAD")]),
    );
    let mut driver = sandbox.drive_behind();
    sandbox.wait_for_gate("tool");
    for hook in processes(&sandbox, "\0hook\0--port") {
        kill_process(hook, Signal::KILL).unwrap();
    }
    assert_eq!(driver.code(), Some(0));
    assert!(mock.was_told("its hook failed"));
    assert_lacks(&sandbox.git("log --all --name-only"), "\nran");
    assert!(sandbox.gate_kinds().is_empty());
}

fn the_projects_own_guard_still_holds(vendor: &str) {
    let (sandbox, mock) = Sandbox::with_agents(&[vendor], &["One"], in_turn(&[run("touch ran")]));
    let guard = concat!(
        r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "#,
        r#""command": "echo the guard says no >&2; exit 2"}]}]}}"#
    );
    sandbox.commit(
        "Guard",
        &[
            (".claude/settings.json", guard),
            (".codex/hooks.json", guard),
        ],
    );
    trust(&sandbox);
    sandbox.drive(&[]).exited(0, "PASS");
    assert!(mock.was_told("the guard says no"));
    assert_lacks(&sandbox.git("log --all --name-only"), "\nran");
}

fn a_hook_that_did_not_load_halts_the_run(vendor: &str) {
    let (sandbox, _) = Sandbox::with_agents(&[vendor], &["One"], in_turn(&[]));
    let without_hooks = if vendor == "claude" {
        r#"exec claude --bare "$@""#
    } else {
        r#"for arg; do
            shift
            [ "$arg" = --dangerously-bypass-hook-trust ] || set -- "$@" "$arg"
        done
        exec codex "$@""#
    };
    sandbox.script(sandbox.aside("bin/bare"), without_hooks);
    sandbox.tune(&format!(
        "agents.bare = {{ kind = \"{vendor}\", command = [\"bare\"] }}"
    ));
    sandbox.drive(&[]).exited(3, "hook did not load");
}

fn without_a_sandbox_only_reading_and_the_check_go_unasked(vendor: &str) {
    let (sandbox, mock) = Sandbox::with_agents(
        &[vendor],
        &["One"],
        in_turn(&[run("cat notes.txt"), run("sh ./test.sh"), run("touch new")]),
    );
    sandbox.commit(
        "Add",
        &[
            ("test.sh", "echo all is well"),
            ("loopdeck.toml", "check = \"sh ./test.sh\""),
        ],
    );
    sandbox.tune(&format!(
        "agents.{vendor}.sandbox = false\nlimits.agent_seconds = 20"
    ));
    sandbox
        .drive(&["--detach"])
        .exited(0, "cannot go unattended");
    sandbox.wait_for_gate("tool");
    assert_eq!(sandbox.status()["gates"][0]["command"], "touch new");
    assert!(mock.was_told("all is well"));
    sandbox.decide(&["approve", "tool/"]).succeeded();
    sandbox.wait_for_gate("merge");
}

fn a_cap_stops_it_in_mid_node(vendor: &str) {
    let script = |turn, before| {
        if before < 6 {
            run(&format!("echo {turn} >>turns.txt"))
        } else {
            Step::Answer
        }
    };
    let (sandbox, mock) = Sandbox::with_agents(&[vendor], &["One"], script);
    sandbox
        .drive(&["--max-usd", "0.6"])
        .exited(3, "the run's cap of $0.60 is reached, at $0.75");
    assert_eq!(mock.requests(), 3);
    assert_eq!(sandbox.gate_kinds(), "budget");
    assert_eq!(sandbox.saved("turns.txt"), "0\n1");
    assert!(processes(&sandbox, vendor).is_empty());
    sandbox.decide(&["resume", LOOP]).exited(3, "budget gate");
    sandbox
        .decide(&["approve", LOOP, "--max-usd", "0.7"])
        .refused("is spent already");
    assert_eq!(mock.requests(), 3);
    sandbox
        .decide(&["approve", LOOP, "--max-usd", "5"])
        .succeeded();
    sandbox.wait_for_gate("merge");
    assert_eq!(sandbox.on_branch("turns.txt"), "0\n1\n0\n1\n2");
    assert_eq!(cost(&sandbox), 8.0 * RESPONSE_USD);
    assert_eq!(changed(&sandbox), "turns.txt");
}

fn a_rate_limit_is_waited_out_and_a_bad_login_is_not(vendor: &str) {
    let (sandbox, _) = Sandbox::with_agents(&[vendor], &["One"], |_, before| {
        if before < 3 {
            Step::Refuse(429)
        } else {
            Step::Answer
        }
    });
    assert_contains(&sandbox.drive(&[]).exited(0, "PASS"), "Rate Limit");
    let (sandbox, _) = Sandbox::with_agents(&[vendor], &["One"], |_, _| Step::Refuse(401));
    assert_eq!(
        sandbox
            .drive(&[])
            .exited(3, "its login or account was refused")
            .matches("maker (mid)")
            .count(),
        1
    );
}

fn an_outage_is_waited_out_uncounted(vendor: &str) {
    // Claude Code tries several times in one call, so the outage lasts until a call has failed.
    for (name, fault) in [
        ("500", Step::Refuse(500)),
        ("503", Step::Refuse(503)),
        ("529", Step::Refuse(529)),
        ("at capacity", Step::Overload),
        ("hung up", Step::HangUp),
        ("broken off", Step::BreakOff),
    ] {
        let is_over = Arc::new(AtomicBool::new(false));
        let is_over_for_mock = is_over.clone();
        let script = move |turn, before| match (turn, before) {
            (0, 0) => run("echo kept >work.txt"),
            _ if is_over_for_mock.load(Ordering::SeqCst) => Step::Answer,
            _ => fault.clone(),
        };
        let (sandbox, mock) = Sandbox::with_agents(&[vendor], &["One"], script);
        let mut driver = sandbox.drive_behind();
        eventually(name, || has_met_outage(&sandbox));
        is_over.store(true, Ordering::SeqCst);

        assert_eq!(driver.code(), Some(0), "{name}");
        assert_eq!(sandbox.metric("retry_count"), "0", "{name}");
        assert_eq!(sandbox.on_branch("work.txt"), "kept", "{name}");
        assert!(mock.was_told("This attempt was interrupted"), "{name}");
    }
}

fn has_met_outage(sandbox: &Sandbox) -> bool {
    let files = std::fs::read_dir(sandbox.journal_path().with_file_name("events"));
    let mut files = files.into_iter().flatten().flatten();
    files.any(|file| sandbox.read(file.path()).contains(r#""cause":"outage""#))
}

fn a_server_that_is_down_is_waited_for(vendor: &str) {
    let (mut sandbox, _) = Sandbox::with_agents(&[vendor], &["One"], in_turn(&[]));
    // A socket that is bound and does not listen refuses every connection.
    let down = socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    bind(&down, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = SocketAddrV4::try_from(getsockname(&down).unwrap()).unwrap();
    sandbox.set_env("ANTHROPIC_BASE_URL", format!("http://{address}"));
    let codex = sandbox.home.join(".codex/config.toml");
    let settings = sandbox.read(&codex).replace("base_url", "# base_url");
    sandbox.write(
        &codex,
        format!("{settings}base_url = \"http://{address}/v1\"\n"),
    );

    let _driver = sandbox.drive_behind();
    eventually("the outage", || has_met_outage(&sandbox));
    assert_eq!(sandbox.gate_kinds(), "");
    sandbox.loopdeck(&["stop", LOOP]).succeeded();
}

fn a_bad_request_is_no_outage_whatever_numbers_it_quotes(vendor: &str) {
    let (sandbox, _) = Sandbox::with_agents(&[vendor], &["One"], |_, _| Step::Refuse(400));
    sandbox.drive(&[]).exited(3, "HALTED-Tool Failure");
    assert!(!has_met_outage(&sandbox));
}

fn it_is_stopped_or_killed_and_resumed(vendor: &str) {
    let script = |turn, before| match (turn, before) {
        (0, 0) => run("echo kept >work.txt; sleep 600"),
        (0, 1) => run("git push"),
        _ => Step::Answer,
    };
    let (sandbox, mock) = Sandbox::with_agents(&[vendor], &["One"], script);
    let _driver = sandbox.drive_behind();
    eventually("the command", || !processes(&sandbox, "sleep\0").is_empty());
    sandbox.loopdeck(&["stop", LOOP]).succeeded();
    assert!(processes(&sandbox, "sleep").is_empty());
    assert!(processes(&sandbox, vendor).is_empty());
    let driver = Background(
        sandbox
            .command(binary())
            .args(["resume", LOOP])
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    );
    sandbox.wait_for_gate("tool");
    drop(driver);
    eventually("the orphan to be ended", || {
        processes(&sandbox, vendor).is_empty()
    });
    assert_eq!(sandbox.gate_kinds(), "");
    assert_eq!(sandbox.driven_field("state"), "interrupted");
    sandbox.loopdeck(&["resume", LOOP]).exited(0, "PASS");
    assert_eq!(sandbox.on_branch("work.txt"), "kept");
    assert_eq!(cost(&sandbox), mock.responses() as f64 * RESPONSE_USD);
    assert_eq!(changed(&sandbox), "work.txt");
}

fn an_installed_hook_guards_the_operators_own_agent(vendor: &str) {
    let (sandbox, mock) =
        Sandbox::with_agents(&[vendor], &[], in_turn(&[run("git push origin HEAD")]));
    with_remote(&sandbox);
    sandbox.loopdeck(&["hook", "install"]).succeeded();
    trust(&sandbox);
    let args: &[_] = match vendor {
        "claude" => &["-p", "Go", "--allowedTools", "Bash"],
        _ => &[
            "exec",
            "--dangerously-bypass-hook-trust",
            "-s",
            "danger-full-access",
            "Go",
        ],
    };
    let pushes_on = |branch: &str| {
        sandbox.git(&format!("switch -qc {branch}"));
        let output = sandbox
            .command(vendor)
            .args(args)
            .stdin(Stdio::null())
            .output();
        assert!(output.unwrap().status.success());
        sandbox.git("ls-remote origin").contains(branch)
    };
    assert!(pushes_on("daily"));
    assert!(!pushes_on("loop/nightly"));
    assert!(mock.was_told("needs operator approval"));
}

#[test]
#[ignore = "needs the agent CLIs"]
fn the_other_vendor_reviews() {
    let (sandbox, _) = Sandbox::with_agents(&["claude", "codex"], &["One"], in_turn(&[]));
    sandbox
        .loopdeck(&["doctor"])
        .exited(0, "claude, reviewed by codex");
    sandbox.drive(&["--agent", "codex"]).exited(0, "PASS");
    assert_eq!(sandbox.driven_field("reviewer"), "claude");
}

#[test]
#[ignore = "needs the agent CLIs"]
fn three_runs_share_one_days_cap() {
    let (sandbox, mock) = Sandbox::with_agents(&["claude", "codex"], &["One"], |turn, _| {
        run(&format!("echo {turn} >turn.txt"))
    });
    sandbox.tune("max_usd_day = 4");
    let start = |agent| {
        Background(
            sandbox
                .command(binary())
                .args(["run", LOOP, "--agent", agent])
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        )
    };
    assert_eq!(
        ["claude", "codex", "claude"]
            .map(start)
            .map(|mut driver| driver.code()),
        [Some(3); 3]
    );
    assert_eq!(sandbox.gate_kinds(), "budget budget budget");
    assert!(
        (16..=18).contains(&mock.responses()),
        "{} responses, where 16 reach the cap",
        mock.responses()
    );
}

#[test]
#[ignore = "needs the agent CLIs"]
fn a_subagent_is_metered_and_capped() {
    let (sandbox, mock) = Sandbox::with_agents(&["claude"], &["One"], |turn, before| {
        if before == 0 {
            Step::Delegate
        } else {
            run(&format!("echo {turn} >turn.txt"))
        }
    });
    sandbox
        .drive(&["--max-usd", "1"])
        .exited(3, "the run's cap of $1 is reached, at $1.00");
    assert_eq!(mock.requests(), 4);
    assert_eq!(cost(&sandbox), 1.0);
    assert_eq!(sandbox.json(&["spend"])["total"], json!(1.0));
}

#[test]
#[ignore = "needs the agent CLIs"]
fn waiting_at_a_gate_is_not_counted_against_the_time_limit() {
    let (sandbox, _) = Sandbox::with_agents(&["codex"], &["One"], in_turn(&[run("git push")]));
    sandbox.tune("limits.agent_seconds = 8");
    let mut driver = sandbox.drive_behind();
    sandbox.wait_for_gate("tool");
    let gate = sandbox.gates();
    let raised = std::time::Instant::now();
    eventually("the limit to pass", || raised.elapsed().as_secs() > 8);
    assert_eq!(sandbox.gates(), gate);
    sandbox.decide(&["dismiss", "tool/"]).succeeded();
    assert_eq!(driver.code(), Some(0));
}
