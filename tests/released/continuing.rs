//! Every build goes on from where the old one left each run.

use crate::fixture::{
    self, CONTRACT, DISMISSED, HALTED, INTERRUPTED, LAST_MERGED, LIMITED, NO_WORK, OVER_BUDGET,
    PARALLEL, REJECTED, RETRIED, ROLLED_BACK, STEP_AFTER, STEP_BEFORE, STOPPED, WATCHED, branch,
    decisions, gate_id, gate_in, gate_kind,
};
use crate::support::{Sandbox, each, eventually, finish};

fn approve(sandbox: &Sandbox, run: &str) {
    sandbox
        .decide(&["approve", &gate_id(sandbox, run)])
        .succeeded();
}

/// Waits for the run's merge gate, and returns its verdict.
#[track_caller]
fn verdict_at_merge_gate(sandbox: &Sandbox, run: &str) -> String {
    eventually("the merge gate", || gate_kind(sandbox, run) == "merge");
    assert_eq!(sandbox.status()["problems"], serde_json::json!([]));
    sandbox.run(run)["verdict"].as_str().unwrap().to_owned()
}

fn on_branch(sandbox: &Sandbox, run: &str, path: &str) -> String {
    sandbox.git(&format!("show '{}:{path}'", branch(run)))
}

#[test]
fn merge_gates_are_approved() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    for (run, name) in [
        (PARALLEL, branch(PARALLEL)),
        (RETRIED, branch(RETRIED)),
        (WATCHED, "loop/fix".to_owned()),
    ] {
        let tip = sandbox.tip(&name);
        approve(&sandbox, run);
        assert_eq!(sandbox.tip("main^2"), tip);
        assert_eq!(gate_kind(&sandbox, run), "");
    }
    assert_eq!(
        decisions(&sandbox, PARALLEL),
        ["rollback", "undo", "approve"]
    );
}

#[test]
fn a_halted_run_is_resumed_with_its_uncommitted_work() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    let progress = sandbox
        .decide(&["resume", HALTED, "-m", "The key is a dummy"])
        .exited(0, "PASS");
    assert_eq!(sandbox.calls("maker"), ["2 1 mid"], "{progress}");
    for part in [
        "The key is a dummy",
        "A key is in the log.",
        "S-1 (high)",
        "Did step 1.",
    ] {
        assert!(sandbox.prompt("maker 2 1").contains(part), "{part}");
    }
    assert_eq!(on_branch(&sandbox, HALTED, "half.txt"), "half");
    assert_eq!(on_branch(&sandbox, HALTED, "loose.txt"), "loose");
    assert_eq!(
        verdict_at_merge_gate(&sandbox, HALTED),
        "PASS-OPEN-HIGH-FINDING"
    );
}

#[test]
fn a_finding_of_a_halted_run_is_deferred() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    sandbox
        .decide(&["defer", &gate_id(&sandbox, HALTED), "S-1", "-m", "Later"])
        .succeeded();
    assert!(verdict_at_merge_gate(&sandbox, HALTED).ends_with("WITH-DEFERRALS"));
}

#[test]
fn a_limit_is_accepted() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    approve(&sandbox, LIMITED);
    assert_eq!(verdict_at_merge_gate(&sandbox, LIMITED), "PASS-ENV-LIMIT");
}

#[test]
fn stopped_interrupted_and_rolled_back_runs_go_on_at_their_second_node() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    for run in [INTERRUPTED, ROLLED_BACK, STOPPED] {
        sandbox.loopdeck(&["resume", run]).exited(0, "PASS");
        assert_eq!(verdict_at_merge_gate(&sandbox, run), "PASS");
        assert_eq!(
            each(&sandbox.run(run)["nodes"], "summary"),
            ["Did step 1.", "Did node 2."]
        );
    }
    assert_eq!(sandbox.calls("maker"), ["2 1 mid"; 3]);
    assert!(
        sandbox.prompt("maker 2 1").contains("Sort by date"),
        "the stored note is given to the agent"
    );
    assert_eq!(on_branch(&sandbox, INTERRUPTED, "cut-off.txt"), "half");
    assert_eq!(on_branch(&sandbox, STOPPED, "paused.txt"), "half");
}

#[test]
fn an_interrupted_run_is_stopped_and_gets_its_records() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    sandbox.loopdeck(&["stop", INTERRUPTED]).succeeded();
    let artifact = sandbox.git(&format!(
        "show refs/loopdeck/runs/{INTERRUPTED}:_loopstate/{INTERRUPTED}/AUDIT-ARTIFACT.md"
    ));
    assert!(artifact.contains("HALTED-Stopped"), "{artifact}");
}

#[test]
fn step_gates_are_approved_and_no_finished_work_is_done_again() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    for run in [STEP_BEFORE, STEP_AFTER] {
        approve(&sandbox, run);
        assert_eq!(verdict_at_merge_gate(&sandbox, run), "PASS");
    }
    assert_eq!(on_branch(&sandbox, STEP_BEFORE, "migrated.txt"), "");
    assert_eq!(
        on_branch(&sandbox, STEP_AFTER, "schema.sql"),
        "drop table carts;"
    );
    assert!(sandbox.calls("maker").is_empty() && sandbox.calls("reviewer").is_empty());
}

#[test]
fn a_contract_is_approved_and_then_checked() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    // The agent's usual file is on main already, so it alone would leave nothing to merge.
    sandbox.agent("maker*) work ;;");
    approve(&sandbox, CONTRACT);
    assert_eq!(verdict_at_merge_gate(&sandbox, CONTRACT), "PASS");
    assert_eq!(
        each(
            &gate_in(&sandbox.status(), CONTRACT).unwrap()["criteria"],
            "state"
        ),
        ["met", "manual"]
    );
}

#[test]
fn a_cap_holds_until_it_is_raised_and_new_spend_adds_to_the_stored() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    let total = || {
        sandbox.json(&["spend", "--today"])["total"]
            .as_f64()
            .unwrap()
    };
    let before = total();
    sandbox.agent(r#"maker*) work; answer PASS Done. 0.9 ', "cost_usd": 2' ;;"#);
    assert_ne!(sandbox.decide(&["resume", OVER_BUDGET]).code, 0);
    assert!(sandbox.calls("maker").is_empty());
    sandbox
        .decide(&["approve", &gate_id(&sandbox, OVER_BUDGET), "--max-usd", "5"])
        .succeeded();
    assert_eq!(verdict_at_merge_gate(&sandbox, OVER_BUDGET), "PASS");
    assert_eq!(sandbox.run(OVER_BUDGET)["cost_usd"], 3.0);
    assert_eq!(total(), before + 2.0);
}

#[test]
fn a_passed_run_is_sent_back_for_another_round() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    sandbox
        .decide(&["resume", RETRIED, "--all-nodes", "-m", "Once more"])
        .exited(0, "PASS");
    assert_eq!(sandbox.run(RETRIED)["round"], 3);
}

#[test]
fn a_stored_run_is_amended_updated_and_squashed() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    sandbox
        .decide(&["resume", RETRIED, "-m", "Once more"])
        .exited(0, "PASS");
    assert_eq!(sandbox.run(RETRIED)["round"], 2);
    sandbox.commit("Go on", &[("later.txt", "")]);
    sandbox.decide(&["update", RETRIED]).exited(0, "PASS");
    sandbox
        .decide(&["approve", RETRIED, "--squash"])
        .exited(0, "Squashed");
    assert_eq!(sandbox.run(RETRIED)["state"], "ended");
}

#[test]
fn a_stored_run_is_rolled_back_to_a_node() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    sandbox
        .decide(&["rollback", PARALLEL, "--to", "2"])
        .succeeded();
    assert_eq!(
        each(&sandbox.run(PARALLEL)["nodes"], "state"),
        ["done", "done", "pending", "pending"]
    );
    sandbox.loopdeck(&["resume", PARALLEL]).exited(0, "PASS");
    assert_eq!(sandbox.calls("maker"), ["3 1 mid"]);
}

#[test]
fn stored_decisions_are_undone_from_the_last_to_the_first() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    let before_merge = sandbox.tip("main^");
    for run in [LAST_MERGED, ROLLED_BACK, DISMISSED, REJECTED] {
        sandbox.decide(&["undo"]).succeeded();
        assert_eq!(decisions(&sandbox, run).last().unwrap(), "undo", "{run}");
        assert_eq!(gate_kind(&sandbox, run), "merge", "{run}");
    }
    assert_eq!(sandbox.tip("main"), before_merge);
    assert_eq!(
        on_branch(&sandbox, ROLLED_BACK, "Move the footer 2.txt"),
        "Move the footer"
    );
    assert_eq!(sandbox.run(ROLLED_BACK)["verdict"], "PASS");
}

#[test]
fn the_stored_line_of_the_crontab_starts_a_run_and_is_removed() {
    let _turn = fixture::take_turn();
    let sandbox = fixture::release();
    let crontab = || sandbox.read(sandbox.home.join("crontab"));
    let line = crontab()
        .lines()
        .find(|line| line.contains("# loopdeck:"))
        .unwrap()
        .to_owned();
    finish(
        sandbox
            .command("sh")
            .args(["-c", line.splitn(6, ' ').last().unwrap()]),
    )
    .succeeded();
    let last_run = each(
        &sandbox.json(&["schedule", "list"])["schedules"],
        "last_run",
    )
    .remove(0);
    assert_ne!(last_run, NO_WORK);
    let run = sandbox.run(&last_run);
    assert_eq!(run["verdict"], "PASS");
    assert_eq!(run["driven"]["task"], "Look around");
    sandbox
        .loopdeck(&["schedule", "remove", "LOOP-73"])
        .succeeded();
    assert_eq!(crontab(), "");
}

#[test]
fn a_missed_answer_comes_back_on_the_next_day() {
    let _turn = fixture::take_turn();
    let mut sandbox = fixture::release();
    assert_eq!(sandbox.json(&["digest"])["due"], 0);
    let (name, offset) = sandbox
        .env
        .iter()
        .find(|(name, _)| name == "LOOPDECK_TEST_CLOCK_SECONDS")
        .unwrap()
        .clone();
    let offset: i64 = offset.to_str().unwrap().parse().unwrap();
    sandbox.set_env(
        &name,
        (offset + chrono::TimeDelta::days(1).num_seconds()).to_string(),
    );
    assert_eq!(sandbox.json(&["digest"])["due"], 1);
}

#[test]
fn decisions_of_journal_format_1_are_undone_and_new_ones_follow() {
    let sandbox = fixture::format_1();
    let before_merge = sandbox.tip("main^");
    for run in [
        "LOOP-06/merged",
        "LOOP-03/rolled-back",
        "LOOP-02/dismissed",
        "LOOP-01/rejected",
    ] {
        sandbox.decide(&["undo"]).succeeded();
        assert_eq!(decisions(&sandbox, run).last().unwrap(), "undo", "{run}");
        assert_eq!(gate_kind(&sandbox, run), "merge", "{run}");
    }
    assert_eq!(sandbox.tip("main"), before_merge);
    approve(&sandbox, "LOOP-03/rolled-back");
    assert_eq!(sandbox.read("loop/rolled-back-2.txt"), "done\n");
    assert_eq!(
        decisions(&sandbox, "LOOP-03/rolled-back"),
        ["rollback", "undo", "approve"]
    );
}

#[test]
fn a_run_is_driven_beside_a_journal_of_format_1() {
    let sandbox = fixture::format_1();
    sandbox.limit("");
    sandbox
        .loopdeck(&["run", "LOOP-53", "A remark", "--check", "true"])
        .exited(0, "PASS");
    assert_eq!(sandbox.run("LOOP-53")["verdict"], "PASS");
    assert_eq!(
        decisions(&sandbox, "LOOP-04/restored"),
        ["rollback", "undo"]
    );
    assert_eq!(sandbox.status()["problems"], serde_json::json!([]));
}
