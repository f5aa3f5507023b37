//! What the commands print.

use std::fs::File;
use std::process::Stdio;

use crate::fixture::{
    self, CONTRACT, DISMISSED, HALTED, LIMITED, OVER_BUDGET, PARALLEL, REJECTED, RETRIED, RLCR,
    ROLLED_BACK, RUNS, STEP_AFTER, STEP_BEFORE, WATCHED, WATCHED_HALT, gate_id, gate_in,
};
use crate::masks::{QUESTION_ID, assert_filtered, assert_snapshot, mask};
use crate::support::{Background, Sandbox, binary, each};

#[track_caller]
fn assert_printed(sandbox: &Sandbox, name: &str, args: &[&str]) {
    assert_snapshot(sandbox, name, &sandbox.loopdeck(args).succeeded());
}

#[track_caller]
fn assert_text_and_json(sandbox: &Sandbox, name: &str, args: &[&str]) {
    assert_printed(sandbox, name, args);
    assert_printed(
        sandbox,
        &format!("{name}_json"),
        &[args, &["--json"]].concat(),
    );
}

#[test]
fn overviews() {
    let sandbox = fixture::release();
    assert_text_and_json(&sandbox, "commands/status", &["status"]);
    assert_text_and_json(&sandbox, "commands/history", &["history"]);
    assert_text_and_json(&sandbox, "commands/spend", &["spend"]);
    assert_text_and_json(&sandbox, "commands/digest", &["digest"]);
    assert_text_and_json(&sandbox, "commands/schedule_list", &["schedule", "list"]);
    assert_text_and_json(&sandbox, "commands/loops", &["loops"]);
    let audit = sandbox.loopdeck(&["audit", "main..loop/fix"]).exited(1, "");
    assert_snapshot(&sandbox, "commands/audit", &audit);
}

#[test]
fn overviews_of_journal_format_1() {
    let sandbox = fixture::format_1();
    assert_text_and_json(&sandbox, "commands/format_1_status", &["status"]);
    assert_text_and_json(&sandbox, "commands/format_1_history", &["history"]);
    assert_text_and_json(
        &sandbox,
        "commands/format_1_show",
        &["show", "LOOP-03/rolled-back"],
    );
}

#[test]
fn runs() {
    let sandbox = fixture::release();
    for (name, run) in RUNS {
        assert_text_and_json(&sandbox, &format!("runs/{name}"), &["show", run]);
    }
}

#[test]
fn briefs() {
    let sandbox = fixture::release();
    let status = sandbox.status();
    for (name, run) in RUNS {
        let Some(gate) = gate_in(&status, run) else {
            continue;
        };
        let name = format!("briefs/{}_{name}", gate["kind"].as_str().unwrap());
        let args = ["show", gate["id"].as_str().unwrap()];
        // The JSON is the same gate as in `status --json`, and the same text as here.
        if [RETRIED, LIMITED].contains(&run) {
            assert_text_and_json(&sandbox, &name, &args);
        } else {
            assert_printed(&sandbox, &name, &args);
        }
    }
}

/// What a deciding command shows before it asks. The answer is no.
#[track_caller]
fn question(sandbox: &Sandbox, args: &[&str]) -> String {
    let mut pty = sandbox.start(args);
    assert!(pty.asks("[y/N] "), "{args:?} did not ask: {}", pty.output());
    pty.send("n\r");
    pty.end().refused("nothing was changed")
}

/// Lets `pr` get as far as its question. Nothing is pushed, since the answer is no.
pub fn allow_pull_requests(sandbox: &Sandbox) {
    sandbox.git("remote add origin ../origin.git");
    sandbox.script(sandbox.aside("bin/gh"), "exit 1");
}

#[test]
fn questions() {
    let sandbox = fixture::release();
    allow_pull_requests(&sandbox);
    let status = sandbox.status();
    let gate = |run| gate_in(&status, run).unwrap()["id"].as_str().unwrap();
    let ask = |name: &str, args: &[&str]| {
        let name = format!("questions/{name}");
        assert_snapshot(&sandbox, &name, &question(&sandbox, args));
    };

    // These check the merged result before they ask, and the gates keep what that found.
    ask("approve_driven_merge", &["approve", gate(RETRIED)]);
    ask("approve_watched_merge", &["approve", gate(WATCHED)]);
    let mut checked = sandbox.status();
    let status_once_checked = checked.clone();
    for (index, gate) in checked["gates"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .enumerate()
    {
        for field in ["merged_checks", "flags"] {
            gate[field] = status["gates"][index][field].clone();
        }
    }
    assert_eq!(checked, status);

    let questions: [(&str, &[&str]); 17] = [
        ("approve_limit", &["approve", gate(LIMITED)]),
        ("approve_step_before", &["approve", gate(STEP_BEFORE)]),
        ("approve_step_after", &["approve", gate(STEP_AFTER)]),
        ("approve_contract", &["approve", gate(CONTRACT)]),
        (
            "approve_budget",
            &["approve", gate(OVER_BUDGET), "--max-usd", "5"],
        ),
        ("pr", &["pr", gate(PARALLEL)]),
        ("defer", &["defer", gate(HALTED), "S-1", "-m", "Later"]),
        ("rollback_driven", &["rollback", PARALLEL, "--to", "1"]),
        ("rollback_with_edits", &["rollback", HALTED, "--to", "1"]),
        ("rollback_watched", &["rollback", WATCHED, "--to", "1"]),
        ("resume_halted", &["resume", HALTED]),
        ("resume_passed", &["resume", RETRIED]),
        ("resume_step_after", &["resume", STEP_AFTER]),
        ("undo_merge", &["undo"]),
        ("undo_rollback", &["undo", ROLLED_BACK]),
        ("undo_dismissal", &["undo", DISMISSED]),
        ("undo_rejection", &["undo", REJECTED]),
    ];
    for (name, args) in questions {
        ask(name, args);
    }
    assert_eq!(sandbox.status(), status_once_checked);
}

#[test]
fn decisions_that_do_not_ask() {
    let sandbox = fixture::release();
    let rejected = sandbox
        .decide(&["reject", &gate_id(&sandbox, RETRIED), "-m", "No"])
        .succeeded();
    let dismissed = sandbox
        .decide(&["dismiss", &gate_id(&sandbox, WATCHED_HALT)])
        .succeeded();
    let dismissed_rlcr = sandbox
        .decide(&["dismiss", &gate_id(&sandbox, RLCR)])
        .succeeded();
    assert_snapshot(
        &sandbox,
        "questions/not_asked",
        &(rejected + &dismissed + &dismissed_rlcr),
    );
}

fn assert_live_question(sandbox: &Sandbox, name: &str, kind: &str) {
    let filters = [QUESTION_ID, (r"The process \d+", "The process [pid]")];
    sandbox.wait_for_gate(kind);
    let gate = each(&sandbox.status()["gates"], "id").remove(0);
    let brief = sandbox.loopdeck(&["show", &gate]).succeeded();
    assert_filtered(&format!("briefs/{name}"), &mask(sandbox, &brief), &filters);
    let asked = question(sandbox, &["approve", &gate]);
    assert_filtered(
        &format!("questions/approve_{name}"),
        &mask(sandbox, &asked),
        &filters,
    );
}

#[test]
fn the_question_of_a_script() {
    let sandbox = fixture::empty_sandbox().initialised("");
    let mut command = sandbox.command(binary());
    command
        .args(["gate", "--class", "migration", "Drop a column"])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let _script = Background(command.spawn().unwrap());
    assert_live_question(&sandbox, "live_step", "step");
}

/// Raises a tool gate through the hook, which waits for an answer only while a console is open.
pub fn ask_to_push(sandbox: &Sandbox) -> Background {
    sandbox.git("switch -qc loop/live");
    let input = File::open(sandbox.hook_input("abc", "git push origin loop/live")).unwrap();
    Background(
        sandbox
            .command(binary())
            .arg("hook")
            .stdin(input)
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    )
}

#[test]
fn the_question_of_a_hooked_agent() {
    let sandbox = fixture::empty_sandbox().initialised("");
    let _console = sandbox.console(80, 24);
    let _hook = ask_to_push(&sandbox);
    assert_live_question(&sandbox, "live_tool", "tool");
}

/// Adds the help of this command, and then of each command that it lists.
fn add_help(sandbox: &Sandbox, command: &[&str], text: &mut String) {
    let args = [command, &["--help"]].concat();
    let help = sandbox.loopdeck(&args).succeeded();
    text.push_str(&format!("$ loopdeck {}\n{help}\n", args.join(" ")));
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    for name in listed
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
    {
        add_help(sandbox, &[command, &[name]].concat(), text);
    }
}

#[test]
fn the_help_of_every_command() {
    let sandbox = fixture::empty_sandbox();
    let mut text = String::new();
    add_help(&sandbox, &[], &mut text);
    assert_snapshot(&sandbox, "commands/help", &text);
}
