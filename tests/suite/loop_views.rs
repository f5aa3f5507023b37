//! How passes, items, measures, panels, questions and child runs are shown.

use serde_json::{Value, json};

use crate::children::family;
use crate::support::{LOOP, Sandbox, assert_contains, assert_lacks, each, eventually, loop_text};

const EACH: &str = "Do\n- For each: item of 1";
const EACH_BY_A_CHILD: &str = "Do\n- For each: item of 1\n- Loop: LOOP-71";

/// Returns what a command prints, with one space for each run of blanks and line breaks.
fn printed(sandbox: &Sandbox, args: &[&str]) -> String {
    words(&sandbox.loopdeck(args).succeeded())
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn brief(sandbox: &Sandbox) -> String {
    let gates = each(&sandbox.status()["gates"], "id");
    printed(sandbox, &["show", &gates[0]])
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        match rest.split_once(part) {
            Some((_, after)) => rest = after,
            None => panic!("{part:?} is missing or out of order in:\n{text}"),
        }
    }
}

/// Its four passes make the benchmark print 80, 90, 80 and 60, where it printed 100.
fn measured() -> Sandbox {
    let node = "Tune\n- Measure: `sh timing.sh`, lower\n- Repeat: at most 4";
    let arms = r#"maker*) case $LOOPDECK_PASS in
        1) echo 80 >cost.txt ;; 2) echo 90 >cost.txt ;; 3) work ;; 4) echo 60 >cost.txt ;; esac
        answer PASS "Idea $LOOPDECK_PASS." ;;"#;
    let sandbox = Sandbox::driven(&[node], arms);
    let files = [("timing.sh", "cat cost.txt"), ("cost.txt", "100\n")];
    sandbox.commit("Add a benchmark", &files);
    sandbox
}

#[test]
fn a_measured_run_gives_its_trials_in_its_lines_its_artifact_and_json() {
    let sandbox = measured();
    let output = sandbox.drive(&[]).exited(0, "\nPASS: ");
    let lines = [
        "Tune, pass 1 of 4",
        "kept: 100 → 80 (−20%)",
        "↻ node 1: pass 2 of 4, since no maker has said that it is done",
        "○ no gain beyond the noise, so it is rewound",
        "after pass 4 of 4 it is over, since its passes are used up",
    ];
    assert_in_order(&output, &lines);
    assert_lacks(&output, "done again");
    let rows = [
        "| node 1, pass 2 | no gain: 80 → 90",
        "overall gain: 100 → 60",
    ];
    assert_in_order(&sandbox.record("AUDIT-ARTIFACT.md"), &rows);

    let run = sandbox.driven_run();
    assert_eq!(run["measures"], sandbox.status()["runs"][0]["measures"]);
    let trials = run["measures"].as_array().unwrap().iter();
    let trials: Vec<_> = trials
        .map(|trial| {
            json!([
                trial["pass"],
                trial["baseline"],
                trial["value"],
                trial["kept"]
            ])
        })
        .collect();
    let expected = json!([
        [1, 100.0, 80.0, true],
        [2, 80.0, 90.0, false],
        [3, 80.0, 80.0, false],
        [4, 80.0, 60.0, true]
    ]);
    assert_eq!(Value::from(trials), expected);
    let tip = sandbox.tip(&sandbox.driven_field("branch"));
    assert_eq!(run["measures"][1]["commit"], Value::Null);
    assert_eq!(run["measures"][3]["commit"], tip);
    assert_eq!(run["overall_measures"][0]["baseline"], 100.0);
    assert_eq!(run["overall_measures"][0]["commit"], tip);
    assert_eq!(run["nodes"][0]["pass"], 4);
    assert_eq!(run["parent"], Value::Null);
}

#[test]
fn the_chart_fits_a_small_terminal_without_colour_and_the_picker_names_passes() {
    let mut sandbox = measured();
    sandbox.drive(&[]).exited(0, "\nPASS: ");
    sandbox.set_env("NO_COLOR", "1");
    let mut console = sandbox.console(80, 24);
    console.press("1\r", "Overview");
    console.see("pass 4 of 4");
    let parts = [
        "100 → 60 (−40%) · 2 of 4 trials kept",
        "100 ┤░░░◆░░░░░░░░",
        "80 ┤         ●  ░░░░░░░░░○░░░░░░░░",
        "60 ┤                           ●",
        "● kept  ○ no gain  ░ noise",
    ];
    assert_in_order(&console.screen(), &parts);

    console.press("b", "Pick the last commit");
    assert_in_order(&console.screen(), &["(node 1, pass 4)", "(node 1, pass 1)"]);
}

#[test]
fn a_gain_is_a_fact_only_for_the_commit_that_was_measured() {
    let sandbox = measured();
    sandbox.drive(&[]).exited(0, "\nPASS: ");
    let parts = [
        "Safe to merge",
        "✓ Measured: 100 → 60 (−40%), where lower is better",
        "What changed",
        "Known",
        "✓ a gain beyond the noise: 100 → 60",
        "2 of 4 trials kept",
    ];
    assert_in_order(&brief(&sandbox), &parts);

    let branch = sandbox.driven_field("branch");
    sandbox.git(&format!("checkout -q {branch}"));
    sandbox.commit("Slow it down", &[("cost.txt", "500\n")]);
    sandbox.git("checkout -q main");
    let brief = brief(&sandbox);
    assert_contains(&brief, "stale: measured 100 → 60");
    assert_lacks(&brief, "Measured:");
    assert_lacks(&brief, "a gain beyond");
}

#[test]
fn an_unmet_condition_is_not_safe_to_merge_and_the_brief_says_why() {
    let node = "Try\n- Repeat: at most 2\n- Until: `test -e never`";
    let sandbox = Sandbox::driven(&[node], "");
    sandbox.drive(&[]).exited(0, "PASS-UNTIL-UNMET");
    let parts = [
        "? Not known to be safe: a repeat used up its passes",
        "node 1: pass 2 of 2, until `test -e never` passes. It is out of passes, although",
    ];
    assert_in_order(&brief(&sandbox), &parts);
}

#[test]
fn items_stand_under_their_node_with_their_output_and_their_reasons() {
    let node = format!("{EACH}\n- Attempts: 2");
    let nodes = ["List", &node, "Merge\n- Skip: a person merges"];
    let items = ["a", "b", r#"c, "needs": ["b"]"#, "d"];
    let arms = r#"b) answer Logic "No way to do b." ;;
        d) [ $LOOPDECK_ATTEMPT = 2 ] || answer Logic No.; echo 'at it'; hold d ;;"#;
    let sandbox = Sandbox::listing(&nodes, &items, arms);
    let mut driver = sandbox.drive_behind();
    sandbox.holding("d");
    let parts = [
        "◐ 2 Do 1/4 items · 2 set aside",
        "├ ✓ a",
        "├ ✗ b set aside",
        "No way to do b.",
        "├ – c set aside",
        "it needs b, which was set aside",
        "└ ◐ d maker · try 2/2",
        "│ at it",
        "Merge no call is made: a person merges",
    ];
    eventually("its output", || {
        printed(&sandbox, &["show", LOOP]).contains("at it")
    });
    assert_in_order(&printed(&sandbox, &["show", LOOP]), &parts);

    sandbox.release("d");
    assert_eq!(driver.code(), Some(0));
    let parts = [
        "? Not known to be safe: an item failed",
        "says Did a. says Did d.",
        "Look first at item b, which was set aside",
        "2 items done, and 2 set aside",
        "No way to do b.",
        "– c: it needs b",
    ];
    assert_in_order(&brief(&sandbox), &parts);
    let states = each(&sandbox.driven_run()["nodes"][1]["items"], "state");
    assert_eq!(states, ["done", "set_aside", "stranded", "done"]);
    assert_contains(
        &sandbox.record("AUDIT-ARTIFACT.md"),
        "| node 2, item c | it needs b",
    );
}

#[test]
fn fifty_items_leave_the_brief_and_the_overview_short() {
    let ids: Vec<_> = (1..=50).map(|number| format!("i{number}")).collect();
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    let nodes = ["List", &format!("{EACH}\n- Review: none")];
    let sandbox = Sandbox::listing(&nodes, &ids, r#"*) answer PASS "Did $1." ;;"#);
    let output = sandbox.drive(&[]).exited(0, "\nPASS");
    assert_in_order(&output, &["50 items: i1, i2", "and 42 more", " 2.50 i50"]);

    let top = "47 earlier changes, listed under Claimed, and then: says Did i48.";
    assert_in_order(
        &brief(&sandbox),
        &[top, "Known", "Claimed", "2.1 0.90 Did i1."],
    );
    let shown = printed(&sandbox, &["show", LOOP]);
    assert_in_order(&shown, &["└ and 41 more", "── Nodes", "└ ✓ i50"]);
}

#[test]
fn a_plan_is_approved_with_the_items_that_will_be_worked_through() {
    let node = "Do\n- For each: item of 1, at most 2\n- Approval: operator";
    let items = ["a", r#"b, "needs": ["a"], "paths": ["b.txt"]"#, "c"];
    let sandbox = Sandbox::listing(&["List", node], &items, "");
    sandbox.drive(&[]);
    let plan = "It will work through the first 2 of 3 items 1 a 2 b └ after a · writes only b.txt";
    assert_contains(&brief(&sandbox), plan);
}

#[test]
fn a_question_is_offered_an_answer() {
    let arms = r#"maker*) answer PASS Unsure. 0.9 ', "question": "Cents or dollars?"' ;;"#;
    let sandbox = Sandbox::driven(&["Price"], arms);
    sandbox.drive(&[]);
    let asked = "waits for your answer. The maker of node 1 asks: Cents or dollars?";
    assert_contains(&brief(&sandbox), asked);

    let mut console = sandbox.console(80, 24);
    console.press("2", "a answer");
    console.press("a", "Your answer");
}

#[test]
fn a_panels_votes_are_known_with_what_the_outvoted_said() {
    let arms = r#"reviewer*) ! first || verdict REVISE "it is too slow" ;;"#;
    let sandbox = Sandbox::driven(&["Work\n- Review: 3"], arms);
    sandbox.drive(&[]).exited(0, "\nPASS");
    let votes = "the panel at node 1: 2 of 3 reviewers passed it REVISE it is too slow";
    assert_contains(&brief(&sandbox), votes);
}

#[test]
fn children_stand_under_their_parent_whose_total_has_their_cost() {
    let sandbox = family(EACH_BY_A_CHILD, &["a", "b"], "b) echo 'at it'; hold b ;;");
    let mut driver = sandbox.drive_behind();
    sandbox.holding("b");
    let runs = sandbox.status()["runs"].clone();
    assert_eq!(each(&runs, "title"), ["Trial", "a", "b"]);
    let [parent, first, second] = &each(&runs, "id")[..] else {
        panic!("{runs}")
    };
    assert_eq!(runs[2]["parent"], *parent);
    let tree = ["◐ Trial", "✓ ├ a", "landed", "◐ └ b", "running"];
    assert_in_order(&printed(&sandbox, &["status"]), &tree);

    let shown = || printed(&sandbox, &["show", parent]);
    eventually("the child's output", || shown().contains("at it"));
    let parts = [
        "passed and has landed $1.00",
        "running · 0/1 nodes",
        "◐ Work maker",
        "│ at it",
    ];
    assert_in_order(&shown(), &parts);
    let parts = ["Child of “Trial”", "its work has landed"];
    assert_in_order(&printed(&sandbox, &["show", first]), &parts);

    let mut console = sandbox.console(80, 24);
    console.press("1", "└ b");
    console.press("o", "at it");
    console.see_no("└ b");

    sandbox.release("b");
    assert_eq!(driver.code(), Some(0));
    let children = sandbox.run(parent)["children"].clone();
    assert_eq!(each(&children, "id"), [first.as_str(), second]);
    assert_eq!(each(&children, "verdict"), ["PASS", "PASS"]);
    assert_contains(&printed(&sandbox, &["status"]), "3 runs · spend $2.00");
    let parts = [
        "says Did a.",
        "Child runs did all the work",
        "(LOOP-71, for node 2, item b) passed and has landed",
        "its own cost is unknown, and its child runs cost $2.00",
    ];
    assert_in_order(&brief(&sandbox), &parts);
}

#[test]
fn a_childs_reservation_is_named_and_the_queue_gives_the_familys_cost() {
    let sandbox = family(EACH_BY_A_CHILD, &["a"], "");
    let child = "Work\n- Repeat: at most 1\n- Until: `false`";
    let text = loop_text(&[child], "").replace(LOOP, "LOOP-71");
    sandbox.commit("Ask too much", &[("loops/LOOP-71-trial.md", &text)]);
    let agent = sandbox.read(sandbox.aside("bin/agent"));
    let priced = agent.replace(r#"', "items""#, r#"', "cost_usd": 0.5, "items""#);
    sandbox.write(sandbox.aside("bin/agent"), priced);
    sandbox.json(&["queue", "add", LOOP, "Ship it"]);
    sandbox.start_queue();
    sandbox.wait_for_items("done");

    let parts = [
        "? Not known to be safe: a child run passed with reservations",
        "Look first at the work of the child run",
        "passed and has landed, but a repeat used up its passes",
        "it cost $1.50, with $1.00 by its child runs",
    ];
    assert_in_order(&brief(&sandbox), &parts);
    assert_in_order(
        &printed(&sandbox, &["queue", "list"]),
        &["Ship it", "$1.50"],
    );
    let run = sandbox.run(&each(&sandbox.status()["runs"], "id")[0]);
    assert_eq!(
        json!([run["cost_usd"], run["family_cost_usd"]]),
        json!([0.5, 1.5])
    );
}

#[test]
fn a_parent_that_waits_for_a_child_is_not_shown_as_halted() {
    let arms = r#"a) answer PASS "Did a." 0.9 ', "needs_approval": "it is risky"' ;;"#;
    let sandbox = family(EACH_BY_A_CHILD, &["a"], arms);
    assert_contains(
        &sandbox.drive(&[]).exited(3, "HALTED-Child"),
        "waits for the child run",
    );
    let status = printed(&sandbox, &["status"]);
    assert_in_order(&status, &["◷ Trial", "on a child", "└ a", "asks you"]);
    assert_contains(&brief(&sandbox), "Child of “Trial”");
    let parent = each(&sandbox.status()["runs"], "id").remove(0);
    let parts = ["◷ Waits for a child run", "asks you · node 1 needs"];
    assert_in_order(&printed(&sandbox, &["show", &parent]), &parts);
}
