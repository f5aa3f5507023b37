//! The bundled loops that repeat, fan out, measure and start other runs, each from end to end.

use crate::support::{Sandbox, assert_contains, assert_lacks, each, eventually};

fn branch_of(sandbox: &Sandbox, run: &str) -> String {
    sandbox.run(run)["branch"].as_str().unwrap().to_owned()
}

/// The values that a file has had in the commits of a run's branch, oldest first.
fn versions(sandbox: &Sandbox, run: &str, path: &str) -> Vec<String> {
    let branch = branch_of(sandbox, run);
    let commits = sandbox.git(&format!("rev-list --reverse main..{branch}"));
    commits
        .lines()
        .map(|commit| sandbox.git(&format!("show {commit}:{path}")))
        .collect()
}

fn optimizing(arms: &str) -> Sandbox {
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox.commit(
        "Add a program",
        &[
            ("src/cost", "100\n"),
            ("bench.sh", "cat src/cost\n"),
            ("loopdeck.toml", "check = \"[ ! -e src/broken ]\"\n"),
        ],
    );
    sandbox
}

const OPTIMIZE: [&str; 6] = [
    "run",
    "optimize",
    "--set",
    "benchmark=sh bench.sh",
    "--set",
    "paths=src/**",
];

#[test]
fn optimize_keeps_only_gains_that_pass_the_check() {
    let sandbox = optimizing(
        r#"maker*) case $LOOPDECK_PASS.$LOOPDECK_ATTEMPT in
            1.*) echo 120 >src/cost; answer PASS "Add a cache." ;;
            2.1) echo 1 >src/cost; touch src/broken; answer PASS "Drop the work." ;;
            2.*) echo 80 >src/cost; rm src/broken; answer PASS "Sort once." ;;
            3.*) echo 60 >src/cost; answer PASS "Use a set." ;;
            *) answer PASS "No idea is left." 0.9 ', "done": true' ;;
        esac ;;"#,
    );
    sandbox.loopdeck(&OPTIMIZE).exited(0, "PASS: ");

    assert_eq!(versions(&sandbox, "LOOP-57", "src/cost"), ["80", "60"]);
    assert_eq!(sandbox.calls("maker").len(), 5);
    assert_eq!(sandbox.calls("reviewer").len(), 1);
    let last_prompt = sandbox.prompt("maker 1 1");
    assert_contains(&last_prompt, "Rewound, 100 → 120");
    assert_lacks(&last_prompt, "100 → 1 ");
}

#[test]
fn optimize_follows_its_inputs_and_is_no_plain_pass_without_a_gain() {
    let sandbox = optimizing(r#"maker*) echo 90 >src/cost; answer PASS "Lower it." ;;"#);
    sandbox.loopdeck(&["run", "optimize"]).refused("benchmark");

    let inputs = ["--set", "better=higher", "--set", "passes=2"];
    let ended = sandbox.loopdeck(&[&OPTIMIZE[..], &inputs].concat());
    assert_contains(&ended.text, "no gain was measured");
    assert_eq!(sandbox.calls("").len(), 2);
    assert_eq!(sandbox.gate_kinds(), "");
}

#[test]
fn work_through_commits_each_task_and_leaves_a_failed_one_open() {
    let sandbox = Sandbox::driven(
        &["One"],
        r#""maker 2 "*) answer PASS "Four tasks." 0.9 ', "items": [
            {"id": "US-1", "task": "Add a cart"}, {"id": "US-2", "task": "Add tax"},
            {"id": "US-3", "task": "Show tax", "needs": ["US-2"]}, {"id": "US-4", "task": "Add a till"}]' ;;
        "maker 3 "*)
            echo "$LOOPDECK_ITEM" >>"$LOOPDECK_INPUT_PLAN"
            [ "$LOOPDECK_ITEM" != US-2 ] || touch broken
            answer PASS "Do $LOOPDECK_ITEM." ;;"#,
    );
    sandbox.commit(
        "Add a plan",
        &[
            ("plan.md", "Done:\n"),
            ("loopdeck.toml", "check = \"[ ! -e broken ]\"\n"),
        ],
    );
    let ended = sandbox.loopdeck(&["run", "work-through", "--set", "plan=plan.md"]);

    assert_contains(&ended.text, "an item failed, and was set aside");
    assert_eq!(
        versions(&sandbox, "LOOP-58", "plan.md"),
        ["Done:\nUS-1", "Done:\nUS-1\nUS-4"]
    );
    assert_eq!(sandbox.gate_kinds(), "merge");
}

#[test]
fn work_through_spends_nothing_on_a_plan_that_is_not_committed() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox.write("prd.json", "{}");
    let ended = sandbox.loopdeck(&["run", "work-through", "--set", "plan=prd.json"]);

    assert_contains(&ended.text, "HALTED");
    assert_eq!(sandbox.calls("").len(), 0);
}

#[test]
fn spar_mends_each_finding_until_a_pass_finds_nothing() {
    let sandbox = Sandbox::driven(
        &["One"],
        r#""maker 1 "*) case $LOOPDECK_PASS.$LOOPDECK_ATTEMPT in
            1.1) touch own-fix; answer PASS "Mended it myself." ;;
            1.*) answer PASS "Two faults." 0.9 ', "findings": [
                {"id": "A", "severity": "low", "status": "open", "description": "An empty cart crashes"},
                {"id": "B", "severity": "high", "status": "open", "description": "Totals overflow"}]' ;;
            2.*) answer PASS "One more." 0.9 ', "findings": [
                {"id": "C", "severity": "high", "status": "open", "description": "Counts go negative"}]' ;;
            *) answer PASS "It holds." ;;
        esac ;;
        "maker 2 "*) echo "$LOOPDECK_ITEM" >mended; claim "$LOOPDECK_ITEM" ;;"#,
    );
    sandbox.loopdeck(&["run", "spar"]).exited(0, "PASS: ");

    assert_eq!(versions(&sandbox, "LOOP-59", "mended"), ["B", "A", "C"]);
    assert_eq!(sandbox.calls("maker 1").len(), 4);
    assert_eq!(sandbox.calls("reviewer").len(), 1);
    let branch = branch_of(&sandbox, "LOOP-59");
    assert_lacks(&sandbox.git(&format!("ls-tree {branch}")), "own-fix");
}

#[test]
fn night_shift_starts_the_best_findings_and_one_gate_holds_up_no_other() {
    let sandbox = Sandbox::driven(
        &["One"],
        r#""maker 1 "*) case $LOOPDECK_RUN in LOOP-60*)
            answer PASS "Three things." 0.9 ', "findings": [
                {"id": "A", "severity": "low", "status": "open", "description": "Old docs",
                 "rank": 3, "loop": "address-review", "task": "Mend the docs"},
                {"id": "B", "severity": "high", "status": "open", "description": "No export",
                 "rank": 1, "loop": "build-a-feature", "task": "Add an export"},
                {"id": "C", "severity": "critical", "status": "open", "description": "A red build",
                 "rank": 2, "loop": "repair-ci", "task": "Mend the build"}]' ;;
        esac ;;"#,
    );
    sandbox.loopdeck(&["run", "night-shift", "--set", "runs=2"]);

    let mut kinds = each(&sandbox.status()["gates"], "kind");
    kinds.sort();
    assert_eq!(kinds, ["merge", "step"]);
    assert_eq!(sandbox.run("LOOP-54")["verdict"], "PASS");
    sandbox.loopdeck(&["show", "LOOP-53"]).refused("LOOP-53");

    sandbox.decide(&["approve", "step/"]).succeeded();
    sandbox.wait_for_gate("merge merge");
    eventually("the night's end", || {
        sandbox.run("LOOP-60")["verdict"] == "PASS"
    });
}

#[test]
fn a_night_has_its_tasks_reviewed_and_ends_by_naming_its_gates() {
    let sandbox = Sandbox::driven(
        &["One"],
        r#""maker 1 "*) case $LOOPDECK_RUN in LOOP-60*)
            answer PASS "One thing." 0.9 ', "findings": [
                {"id": "C", "severity": "critical", "status": "open", "description": "A red build",
                 "rank": 1, "loop": "repair-ci", "task": "Mend the build"}]' ;;
        esac ;;"#,
    );
    let output = sandbox
        .loopdeck(&["run", "night-shift"])
        .exited(0, "\nPASS: ");
    assert_contains(&output, "Its child runs have merge gates of their own");
    let prompt = sandbox.prompt("reviewer 1 1");
    assert_contains(&prompt, "Its loop: repair-ci");
    assert_contains(&prompt, "> Mend the build");
}

#[test]
fn a_wrong_benchmark_is_named_as_it_was_typed() {
    let sandbox = optimizing("");
    let inputs = ["--set", "benchmark=sh absent.sh", "--set", "paths=src/**"];
    let ended = sandbox.loopdeck(&[&["run", "optimize"][..], &inputs].concat());
    ended.exited(3, r#"the benchmark `sh -c "sh absent.sh"` exited"#);
}
