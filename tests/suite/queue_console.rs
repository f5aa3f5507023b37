//! The Queue screen, and the work that findings suggest.

use crate::support::{LOOP, Sandbox, assert_contains, each, eventually};

const ONE_NODE: [&str; 1] = ["One"];

/// The triage's makers report three findings, of which two call for work.
const TRIAGE: &str = r#"'look '*) rm look.txt; answer PASS Looked. 0.9 ', "findings": [
    {"id": "T-1", "severity": "high", "description": "Totals are off", "loop": "LOOP-70", "task": "Mend task:totals", "rank": 2},
    {"id": "T-2", "severity": "low", "description": "A typo", "loop": "LOOP-70", "task": "Mend task:typo", "rank": 1},
    {"id": "T-3", "severity": "low", "description": "Only a remark"}]' ;;"#;

fn titles(sandbox: &Sandbox, list: &str) -> Vec<String> {
    each(&sandbox.queue()[list], "title")
}

#[test]
fn items_are_added_moved_edited_removed_and_started_by_keys() {
    let sandbox = Sandbox::queueing(&ONE_NODE, "");
    sandbox.add_settings("max_runs = 1");
    let mut console = sandbox.console(80, 24);
    console.press("6", "The queue is empty.");
    console.press("n", "Add to the queue");
    console.press("70\r", "Add to the queue · LOOP-70");
    console.confirm("task:a\r", "Queued “task:a”");
    sandbox.enqueue("b", &["--hidden-check", "test -e b2.txt"]);
    sandbox.enqueue("c", &[]);
    console.see("3 waiting");

    console.send("j<");
    eventually("the move", || {
        titles(&sandbox, "items") == ["task:b", "task:a", "task:c"]
    });
    console.press("e", "Edit ");
    console.confirm("2\r", "Changed ");
    console.see("task:b2");
    console.see("hidden-check test -e b2.txt");
    console.confirm("G-", "Took “task:c” off the queue.");

    console.confirm("Q", "Started the queue.");
    console.see("$2.00 · 2 ready to merge");
    assert_eq!(sandbox.task_calls(), ["b2 1", "a 1"]);
}

#[test]
fn the_morning_screen_says_what_is_ready_what_needs_you_and_what_it_cost() {
    let sandbox = Sandbox::queueing(&ONE_NODE, "'halts 1') exit 1 ;;");
    for name in ["halts", "a", "b"] {
        sandbox.enqueue(name, &[]);
    }
    sandbox.start_queue();
    sandbox.wait_for_items("blocked done done");

    let mut console = sandbox.console(80, 24);
    console.see("Queue: $2.00");
    console.press("6", "needs you task:halts");
    console.see("2 ready to merge · 1 needs you");
    assert_contains(&console.selected(), "ready     task:a");

    // The row that moves into its place is not selected, so a second `a` cannot land on it.
    console.confirm("a", "Merged");
    console.see("Nothing is selected");
    console.send("j");
    console.see_no("Nothing is selected");
    assert_contains(&console.selected(), "task:b");
    assert_eq!(sandbox.read("a.txt"), "a\n");
}

#[test]
fn a_finding_suggests_work_that_closes_it_when_merged_and_the_next_triage_knows() {
    let sandbox = Sandbox::queueing(&ONE_NODE, TRIAGE);
    let triage = ["run", "triage", "task:look"];
    sandbox.loopdeck(&triage).succeeded();
    assert_eq!(
        titles(&sandbox, "suggestions"),
        ["Mend task:typo", "Mend task:totals"]
    );
    let found_by = sandbox.queue()["suggestions"][0]["found_by"].clone();
    let findings = || sandbox.run(found_by.as_str().unwrap())["findings"].take();
    assert_eq!(findings()[0]["loop"], LOOP);
    assert_eq!(findings()[0]["task"], "Mend task:totals");

    let mut console = sandbox.console(160, 45);
    console.press("6", "2 suggested");
    console.press("+", "Queued “Mend task:typo”");
    console.see("1 waiting · 1 suggested");
    console.confirm("G\r", "Started “Mend task:totals”");
    sandbox.wait_for_gate("merge");
    assert_eq!(titles(&sandbox, "suggestions"), [""; 0]);
    assert_eq!(findings()[0]["open"], true);

    sandbox.decide(&["approve", "merge/"]).succeeded();
    let totals = findings()
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["id"] == "T-1")
        .cloned()
        .unwrap();
    assert_eq!(totals["open"], false);
    sandbox.loopdeck(&triage).succeeded();
    let prompt = sandbox.prompt("maker 1 1");
    assert_contains(&prompt, "which is merged");
    assert_contains(&prompt, "open, and queued");
}

#[test]
fn what_a_merged_run_left_open_is_suggested_until_it_is_declined() {
    let left_open = r#"'a 1') answer PASS Done. 0.9 ', "findings": [
        {"id": "L-1", "severity": "low", "description": "The name misleads", "location": "a.txt:1"}]' ;;"#;
    let sandbox = Sandbox::queueing(&ONE_NODE, left_open);
    sandbox.drive(&["task:a"]).succeeded();
    assert_eq!(titles(&sandbox, "suggestions"), [""; 0]);

    sandbox.decide(&["approve", "merge/"]).succeeded();
    assert_eq!(
        sandbox.queue()["suggestions"][0]["task"],
        "The name misleads\n\nIt is at a.txt:1."
    );

    let mut console = sandbox.console(80, 24);
    console.press("6", "1 suggested");
    console.confirm("-", "will not be suggested again");
    console.see("The queue is empty.");
}
