//! Nodes whose changes are kept only if a benchmark gets better.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{LOOP, Sandbox, assert_contains, eventually};

/// The maker of each pass runs the arm that matches `PASS ATTEMPT`. The benchmark prints `cost.txt`.
fn measured(bullets: &str, arms: &str) -> Sandbox {
    let node = format!("Tune\n- Measure: `sh timing.sh`, lower\n{bullets}");
    let arms = format!(
        r#"'maker 1 '*) case "$LOOPDECK_PASS $LOOPDECK_ATTEMPT" in {arms} esac
        answer PASS "Idea $LOOPDECK_PASS." ;;"#
    );
    let sandbox = Sandbox::driven(&[&node], &arms);
    let benchmark = "echo \"ran 3 cases in $(cat cost.txt) ms\"";
    sandbox.commit(
        "Add a benchmark",
        &[("timing.sh", benchmark), ("cost.txt", "100\n")],
    );
    sandbox
}

#[test]
fn only_gains_are_kept_and_reviewed_and_each_maker_is_told_what_was_tried() {
    let arms = "1*) echo 80 >cost.txt ;; 2*) echo 90 >cost.txt; echo >extra.txt ;; \
                3*) echo >idle.txt ;; 4*) echo 60 >cost.txt ;;";
    let sandbox = measured("- Repeat: at most 5", arms);
    let output = sandbox.drive(&[]).exited(0, "\nPASS: ");

    assert_contains(&output, "100 → 60 (−40%)");
    assert_eq!(sandbox.subjects(), ["node 1 — Idea 1", "node 1 — Idea 4"]);
    assert_eq!(
        sandbox.changed_on(&sandbox.driven_field("branch")),
        "cost.txt"
    );
    assert_eq!(sandbox.calls("reviewer").len(), 2);
    assert_contains(&sandbox.saved("cost.txt"), "90");
    assert_contains(
        &sandbox.prompt("maker 1 1"),
        "- Kept, 100 → 80 (−20%): Idea 1.\n- Rewound, 80 → 90 (+12%): Idea 2.\n- Rewound, 80 → 80: Idea 3.",
    );
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
}

#[test]
fn a_run_that_keeps_nothing_has_not_failed_and_is_no_plain_pass() {
    let sandbox = measured("", "*) echo 101 >cost.txt ;;");
    sandbox.drive(&[]).exited(0, "PASS-NO-GAIN: ");
    assert_eq!(sandbox.gate_kinds(), "");

    let until_kept = "- Repeat: at most 3, or fail\n- Until: a change is kept";
    measured(until_kept, "*) echo 101 >cost.txt ;;")
        .drive(&[])
        .exited(1, "no change has been kept");
    let sandbox = measured(until_kept, "2*) echo 99 >cost.txt ;;");
    sandbox.drive(&[]).exited(0, "\nPASS: ");
    assert_eq!(sandbox.calls("maker").len(), 2);
}

#[test]
fn a_measured_node_cannot_change_its_benchmark_even_where_it_may_write() {
    for cheat in [
        "echo echo 1 >timing.sh",
        "rm timing.sh",
        "mkdir benches; echo >benches/data",
    ] {
        let sandbox = measured("- Writes: **", &format!("'1 1') {cheat} ;;"));
        let output = sandbox.drive(&[]).exited(0, "it changed its benchmark");
        assert_contains(&output, "PASS-NO-GAIN: ");
        assert_eq!(sandbox.gate_kinds(), "");
    }
}

#[test]
fn the_brief_says_that_a_maker_tried_to_change_the_benchmark() {
    let arms = "'1 1') echo echo 1 >timing.sh; echo 50 >cost.txt ;;";
    let sandbox = measured("", arms);
    sandbox.drive(&[]).exited(0, "100 → 50");
    let gates = crate::support::each(&sandbox.status()["gates"], "id");
    let brief = sandbox.loopdeck(&["show", &gates[0]]).succeeded();
    assert_contains(&brief, "a maker changed the benchmark, in timing.sh");
}

#[test]
fn a_change_must_pass_its_check_before_it_is_measured() {
    let arms = "'1 1') echo 1 >cost.txt; echo >broken ;; '1 2') rm broken; echo 50 >cost.txt ;;";
    let sandbox = measured("- Check: `test ! -e broken`", arms);
    sandbox.drive(&[]).exited(0, "100 → 50");
    assert_eq!(sandbox.on_branch("cost.txt"), "50");
}

#[test]
fn a_benchmark_that_gives_no_number_halts_before_any_agent_is_paid() {
    for (script, why) in [
        ("echo done", "printed no number"),
        ("echo 5; exit 2", "exited with 2"),
    ] {
        let sandbox = measured("", "");
        sandbox.commit("Break it", &[("timing.sh", script)]);
        let output = sandbox.drive(&[]).exited(3, why);
        assert_contains(&output, "If its command is wrong, start a new run");
        assert_eq!(sandbox.calls(""), [""; 0]);
    }
}

#[test]
fn a_gain_that_later_work_takes_back_is_not_stated() {
    let sandbox = measured("", "*) echo 50 >cost.txt ;;");
    let nodes = [
        "Tune\n- Measure: `sh timing.sh`, lower",
        "Undo\n- Run: `echo 100 >cost.txt; echo >other`",
    ];
    sandbox.commit(
        "Add a node",
        &[(
            "loops/LOOP-70-trial.md",
            &crate::support::loop_text(&nodes, ""),
        )],
    );
    sandbox.drive(&[]).exited(0, "PASS-NO-GAIN: ");
}

#[test]
fn a_kill_during_a_measurement_repeats_no_maker() {
    let sandbox = measured("", "*) echo 50 >cost.txt ;;");
    let home = sandbox.home.display();
    let holding = format!(
        "if [ $(cat cost.txt) = 50 ]; then echo >'{home}/measuring'; until [ -e '{home}/go' ]; do sleep 0.02; done; fi; cat cost.txt"
    );
    sandbox.commit("Hold", &[("timing.sh", &holding)]);
    let mut driver = sandbox.drive_behind();
    eventually("the measurement", || {
        sandbox.home.join("measuring").exists()
    });
    kill_process(Pid::from_child(&driver.0), Signal::KILL).unwrap();
    assert_eq!(driver.code(), None);

    sandbox.release("go");
    sandbox.loopdeck(&["resume", LOOP]).exited(0, "100 → 50");
    assert_eq!(sandbox.calls("maker").len(), 1);
}
