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
    sandbox.wait_for_items("waiting done");
    console.see("1 ready to merge · 1 waiting");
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

#[test]
fn a_triage_ranks_an_earlier_finding_by_its_id_alone() {
    let by_id = r#"'again '*) rm again.txt; answer PASS Looked. 0.9 ', "findings": [
        {"id": "T-3", "status": "open", "loop": "LOOP-70", "task": "See to the remark", "rank": 1}]' ;;"#;
    let sandbox = Sandbox::queueing(&ONE_NODE, &format!("{TRIAGE} {by_id}"));
    for task in ["task:look", "task:again"] {
        sandbox.loopdeck(&["run", "triage", task]).succeeded();
    }
    let first = &sandbox.queue()["suggestions"][0];
    assert_eq!(first["task"], "See to the remark");
    assert_eq!(first["finding"], "Only a remark");
    assert_eq!(first["severity"], "low");
}

#[test]
fn an_edited_item_is_not_added_again_and_runs_alone_once_its_predecessor_is_dismissed() {
    let sandbox = Sandbox::queueing(&ONE_NODE, "'halts 1') exit 1 ;;");
    let first = sandbox.enqueue("halts", &[]);
    sandbox.write("TODO.md", "- [ ] task:b\n");
    let add = ["queue", "add", LOOP, "--tasks=TODO.md", "--after", &first];
    sandbox.loopdeck(&add).succeeded();
    sandbox.start_queue();
    sandbox.wait_for_items("blocked blocked");
    sandbox.decide(&["dismiss", &first]).succeeded();

    let mut console = sandbox.console(160, 45);
    console.press("6", "edit it to run it alone");
    console.press("e", "Edit ");
    console.confirm("2\r", "Changed ");
    sandbox.wait_for_items("done done");
    assert_eq!(sandbox.task_calls().last().unwrap(), "b2 1");
    sandbox.loopdeck(&add).exited(0, "1 had been added before");
}

#[test]
fn a_branch_that_conflicts_is_not_ready() {
    let sandbox = Sandbox::queueing(&ONE_NODE, "*) echo $task >app.txt ;;");
    let first = sandbox.enqueue("a", &[]);
    sandbox.enqueue("b", &[]);
    sandbox.start_queue();
    sandbox.wait_for_items("done done");
    sandbox.decide(&["approve", &first]).succeeded();

    let list = sandbox.loopdeck(&["queue", "list"]).succeeded();
    assert_contains(&list, "1 needs you · 1 done");
    assert_contains(&list, "conflicts · check passed");
}

#[test]
fn an_open_console_follows_the_settings() {
    let sandbox = Sandbox::queueing(&ONE_NODE, "");
    sandbox.enqueue("a", &[]);
    sandbox.enqueue("b", &[]);
    let mut console = sandbox.console(160, 45);
    console.press("6", "$0.00/$40");
    sandbox.add_settings("max_runs = 1\nmax_usd_day = 9");
    sandbox.hold_task("a");
    console.press("\x0c", "$0.00/$9");
    console.press("Q", "1 at a time?");
    console.press("n", "2 waiting");
    console.confirm("Q", "1 running · 1 waiting");
    sandbox.release("a");
    sandbox.wait_for_items("done done");
}
