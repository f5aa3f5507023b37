//! Every build opens both fixtures whole, and looking at them changes nothing.

use serde_json::json;

use crate::archive::worktrees;
use crate::fixture::{
    self, CONTRACT, DISMISSED, HALTED, INTERRUPTED, LAST_MERGED, LIMITED, MERGED, NO_WORK,
    OVER_BUDGET, PARALLEL, REJECTED, RETRIED, RLCR, ROLLED_BACK, RUNS, STEP_AFTER, STEP_BEFORE,
    STOPPED, WATCHED, WATCHED_HALT, decisions, gate_in,
};
use crate::support::{Sandbox, each};

/// Each is a run's id, its state, the kind of its gate, and the decisions on it.
#[track_caller]
fn assert_board(sandbox: &Sandbox, wanted: &[(&str, &str, &str, &str)]) {
    let status = sandbox.status();
    assert_eq!(status["problems"], json!([]));
    assert_eq!(each(&status["runs"], "id").len(), wanted.len());
    let mut found = Vec::new();
    for (id, ..) in wanted {
        let run = sandbox.run(id);
        assert_eq!(run["problems"], json!([]), "{id}");
        let gate = gate_in(&status, id).map_or("", |gate| gate["kind"].as_str().unwrap());
        let decided = each(&run["decisions"], "action").join(" ");
        found.push(format!(
            "{id}: {}, {gate}, {decided}",
            run["state"].as_str().unwrap()
        ));
    }
    let wanted: Vec<_> = wanted
        .iter()
        .map(|(id, state, gate, decided)| format!("{id}: {state}, {gate}, {decided}"))
        .collect();
    assert_eq!(found, wanted);
}

#[test]
fn every_run_gate_and_decision_of_the_release_is_there() {
    assert_board(
        &fixture::release(),
        &[
            (MERGED, "ended", "", "approve"),
            (REJECTED, "ended", "", "reject"),
            (PARALLEL, "waiting", "merge", "rollback undo"),
            (RETRIED, "waiting", "merge", ""),
            (HALTED, "waiting", "halt", ""),
            (LIMITED, "waiting", "halt", ""),
            (STEP_BEFORE, "waiting", "step", ""),
            (STEP_AFTER, "waiting", "step", ""),
            (CONTRACT, "waiting", "step", ""),
            (OVER_BUDGET, "waiting", "budget", "raise"),
            (INTERRUPTED, "interrupted", "", ""),
            (STOPPED, "waiting", "merge", "note"),
            (NO_WORK, "ended", "", ""),
            (DISMISSED, "ended", "", "defer dismiss"),
            (ROLLED_BACK, "waiting", "merge", "rollback"),
            (LAST_MERGED, "ended", "", "accept approve resume approve"),
            (WATCHED, "waiting", "merge", ""),
            (WATCHED_HALT, "waiting", "halt", ""),
            (RLCR, "waiting", "halt", ""),
        ],
    );
}

#[test]
fn every_run_gate_and_decision_of_journal_format_1_is_there() {
    let sandbox = fixture::format_1();
    assert_board(
        &sandbox,
        &[
            ("LOOP-01/rejected", "ended", "", "reject"),
            ("LOOP-02/dismissed", "ended", "", "dismiss"),
            ("LOOP-03/rolled-back", "waiting", "merge", "rollback"),
            ("LOOP-04/restored", "waiting", "merge", "rollback undo"),
            ("LOOP-05/resumed", "waiting", "merge", "resume"),
            ("LOOP-06/merged", "ended", "", "approve"),
        ],
    );
    assert_eq!(
        each(&sandbox.run("LOOP-01/rejected")["decisions"], "why"),
        ["Wrong place"]
    );
    assert_eq!(
        each(&sandbox.run("LOOP-04/restored")["decisions"], "undone"),
        ["true", "false"]
    );
}

#[test]
fn the_spend_the_schedule_the_check_and_the_digest_are_there() {
    let sandbox = fixture::release();
    let spend = sandbox.json(&["spend", "--today"]);
    assert_eq!(spend["total"], 11.0);
    assert_eq!(spend["problems"], json!([]));
    assert_eq!(sandbox.run(OVER_BUDGET)["cost_usd"], 1.0);

    let status = sandbox.status();
    assert_eq!(
        gate_in(&status, OVER_BUDGET).unwrap()["budget"],
        json!({"scope": "run", "cap": 0.9, "spent": 1.0})
    );
    assert_eq!(
        each(&gate_in(&status, WATCHED).unwrap()["checks"], "passed"),
        ["true"]
    );

    let listed = sandbox.json(&["schedule", "list"]);
    assert_eq!(listed["problems"], json!([]));
    assert_eq!(each(&listed["schedules"], "last_run"), [NO_WORK]);
    assert_eq!(each(&listed["schedules"], "next"), ["2027-01-05T03:00:00Z"]);

    // One change was marked and another answered.
    let digest = sandbox.json(&["digest"]);
    assert_eq!([&digest["considered"], &digest["unreviewed"]], [4, 2]);
    assert!(
        sandbox
            .loopdeck(&["history"])
            .succeeded()
            .contains("It is unused"),
        "a script's question was answered"
    );
}

#[test]
fn uncommitted_and_saved_work_is_there() {
    let sandbox = fixture::release();
    let status = |run: &str| {
        let worktree = sandbox.run(run)["driven"]["worktree"]
            .as_str()
            .unwrap()
            .to_owned();
        sandbox.git(&format!("-C '{worktree}' status --porcelain"))
    };
    assert_eq!(status(HALTED), "A  half.txt\nA  loose.txt\nM  notes.txt");
    assert!(status(INTERRUPTED).contains("cut-off.txt"));
    assert!(status(STEP_AFTER).contains("schema.sql"));
    let saved = sandbox.run(STOPPED)["driven"]["saved"][0]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(sandbox.git(&format!("show '{saved}:paused.txt'")), "half");
}

/// Every ref, and the files of the checkout and of each worktree.
fn repository_state(sandbox: &Sandbox) -> String {
    let mut state =
        sandbox.everything() + &sandbox.git("for-each-ref") + &sandbox.git("config --local --list");
    for worktree in worktrees(sandbox) {
        state += &sandbox.git(&format!("-C '{worktree}' status --porcelain --ignored"));
        state += &sandbox.git(&format!("-C '{worktree}' diff HEAD"));
    }
    state
}

#[test]
fn looking_changes_nothing_in_the_repository_or_on_the_board() {
    for sandbox in [fixture::release(), fixture::format_1()] {
        let before = repository_state(&sandbox);
        let status = sandbox.status();
        for args in [
            &["history"][..],
            &["digest"],
            &["spend"],
            &["schedule", "list"],
            &["loops"],
        ] {
            sandbox.loopdeck(args).succeeded();
        }
        sandbox
            .loopdeck(&["show", &each(&status["gates"], "id")[0]])
            .succeeded();
        let mut console = sandbox.console(100, 30);
        console.press("2", "[2 Gates");
        console.press("5", "Trends");
        console.send("q");
        console.end().succeeded();
        assert_eq!(repository_state(&sandbox), before);
        assert_eq!(sandbox.status(), status);
    }
}

#[test]
fn a_new_run_and_a_new_decision_leave_the_stored_ones_as_they_were() {
    let sandbox = fixture::release();
    let shown = || RUNS.map(|(_, id)| sandbox.run(id));
    let before = shown();
    sandbox
        .loopdeck(&["run", "LOOP-61", "One more"])
        .exited(0, "PASS");
    let ids = each(&sandbox.status()["runs"], "id");
    let new: Vec<_> = ids
        .iter()
        .filter(|id| RUNS.iter().all(|(_, stored)| stored != id))
        .collect();
    assert_eq!(new.len(), 1, "{ids:?}");
    sandbox
        .decide(&["dismiss", &fixture::gate_id(&sandbox, new[0])])
        .succeeded();
    assert_eq!(decisions(&sandbox, new[0]), ["dismiss"]);
    assert_eq!(shown(), before);
}
