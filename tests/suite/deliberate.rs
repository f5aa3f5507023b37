//! Keys decide only what was meant. `src/ui/tests.rs` has the cases that depend on the rhythm of
//! typing.

use crate::support::{ESC, Sandbox, artifact, assert_contains, assert_lacks, checkpoint};

fn two_gates() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, run) in [("one", "LOOP-01/one"), ("two", "LOOP-02/two")] {
        sandbox.run_on_branch(&format!("loop/{name}"), run, "PASS", &[(name, "work\n")]);
    }
    sandbox
}

#[test]
fn after_a_stray_letter_a_dialog_only_takes_escape() {
    let sandbox = Sandbox::finished_run();
    let before = sandbox.everything();
    let mut console = sandbox.console(80, 24);
    console.press("a", "y confirm");
    console.press("lwaysnqy", "A stray key was pressed");
    assert_lacks(&console.screen(), "y confirm");
    console.press(ESC, "a approve");
    assert_eq!(sandbox.everything(), before);
    console.confirm("a", "Merged");
}

#[test]
fn after_a_decision_no_other_gate_is_selected() {
    let sandbox = two_gates();
    let mut console = sandbox.console(80, 24);
    console.press("2", "Gates 2]");
    console.confirm("z", "Nothing is selected");
    console.press("a", "Select a run or a gate first");
    console.confirm("u", "Gates 2]");
    console.see("Brief");
    console.confirm("z", "Nothing is selected");
    console.confirm("ja", "Merged");
}

#[test]
fn a_window_too_small_for_the_brief_decides_nothing() {
    let sandbox = Sandbox::finished_run();
    let before = sandbox.everything();
    let mut console = sandbox.console(80, 24);
    console.press("a", "y confirm");
    console.resize(30, 8);
    console.see("needs a window");
    console.send("y");
    console.resize(40, 10);
    console.see("too small");
    console.send("y");
    console.press(ESC, "a approve");
    assert_eq!(sandbox.everything(), before);
}

#[test]
fn a_new_run_shows_above_a_list_that_was_not_scrolled() {
    let sandbox = Sandbox::bare("plain");
    for number in 0..40 {
        let path = format!("_loopstate/LOOP-01/old-{number}/AUDIT-ARTIFACT.md");
        sandbox.write(path, artifact("x", "PASS"));
    }
    let console = sandbox.console(80, 24);
    let selected = console.selected();
    // These are enough to push the selected run off the screen.
    for number in 0..15 {
        sandbox.write(
            format!("_loopstate/LOOP-77/new-{number}/node-1.json"),
            checkpoint(1),
        );
    }
    console.wait("only new runs in the list", |screen| {
        screen.matches(" new-").count() >= 9 && !screen.contains('▸')
    });
    let name = selected
        .split_whitespace()
        .find(|word| word.contains("old-"));
    assert_contains(&console.screen(), name.unwrap());
}

#[test]
fn a_cap_that_is_too_low_keeps_its_dialog() {
    let spends = r#"maker*) work; answer PASS Did. 0.9 ', "cost_usd": 3' ;;"#;
    let sandbox = Sandbox::driven(&["One", "Two"], spends);
    sandbox.drive(&["--max-usd", "2"]).exited(3, "cap");
    let mut console = sandbox.console(80, 24);
    console.press("a", "enter confirm");
    console.press("1\r", "is spent already");
    console.see("> 1");
    console.see("enter confirm");
    console.press("0\r", "is now $10");
    sandbox.wait_for_gate("merge");
}

#[test]
fn undo_right_after_a_decision_is_about_that_one() {
    let sandbox = two_gates();
    sandbox.decide(&["dismiss", "loop/one"]).succeeded();
    let mut console = sandbox.console(80, 24);
    console.press("2", "Gates 1]");
    console.press("a", "y confirm");
    console.press("yu", "Undo the");
    console.confirm("", "Undid the");
    assert_eq!(sandbox.gates(), ["merge/loop/two"]);
}
