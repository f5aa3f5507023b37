//! The screen follows the disk.

use std::fs;

use rustix::process::Signal;

use crate::support::{
    BRANCH, Pty, RUN, Sandbox, artifact, assert_contains, assert_lacks, binary, checkpoint,
    eventually,
};

/// With the rescan out of the way, only an event can bring a change to the screen.
fn by_events(sandbox: &Sandbox) -> Pty {
    sandbox.configure(
        "rescan_seconds = 3600\nnotify = 'echo \"$LOOPDECK_GATE_KIND $1\" >>\"$HOME/notified\"'",
    );
    sandbox.console(100, 30)
}

fn write_node(sandbox: &Sandbox, run: &str, node: u32) {
    sandbox.write(
        format!("_loopstate/{run}/node-{node}.json"),
        checkpoint(node),
    );
}

#[test]
fn the_state_folder_may_come_late_and_be_replaced() {
    let sandbox = Sandbox::bare("plain");
    let console = by_events(&sandbox);
    console.see("No runs yet");
    for round in 1..=3 {
        write_node(&sandbox, &format!("LOOP-01/round{round}"), 1);
        console.see(&format!("round{round}"));
        write_node(&sandbox, &format!("LOOP-01/round{round}"), 2);
        console.see("Step 2 is done");
        match round {
            1 => fs::remove_dir_all(sandbox.repo.join("_loopstate")).unwrap(),
            _ => fs::rename(
                sandbox.repo.join("_loopstate"),
                sandbox.aside(&format!("old{round}")),
            )
            .unwrap(),
        }
    }
    console.see("No runs yet");
    fs::rename(sandbox.aside("old2"), sandbox.repo.join("_loopstate")).unwrap();
    console.see("round2");
    write_node(&sandbox, "LOOP-01/round2", 3);
    console.see("Step 3 is done");
}

#[test]
fn no_file_in_a_new_folder_is_missed() {
    let sandbox = Sandbox::bare("plain");
    write_node(&sandbox, RUN, 1);
    let mut console = by_events(&sandbox);
    for run in 0..200 {
        sandbox.write(
            format!("_loopstate/LOOP-{}/run{run}/verdict.md", run % 40 + 2),
            "Verdict: FAIL\n",
        );
    }
    console.press("/fail", "/fail · 200");
}

#[test]
fn a_half_written_file_keeps_its_last_reading_until_it_stays_broken() {
    let sandbox = Sandbox::bare("plain");
    let report = format!("_loopstate/{RUN}/AUDIT-ARTIFACT.md");
    sandbox.write(&report, artifact("x", "PASS-NO-LOAD"));
    write_node(&sandbox, RUN, 1);
    let console = by_events(&sandbox);
    sandbox.write(&report, "# Run\n\n## Verdict: PASS");
    sandbox.write(
        format!("_loopstate/{RUN}/node-1.json"),
        "{\"summary\": \"Ste",
    );
    write_node(&sandbox, RUN, 2);
    console.see("Step 2 is done");
    let screen = console.screen();
    assert_contains(&screen, "PASS-NO-LOAD");
    assert_contains(&screen, "Step 1 is done");
    assert_lacks(&screen, "problem");
    console.see("the JSON ends early");
    console.see("Step 1 is done");
    write_node(&sandbox, RUN, 1);
    console.see_no("problem");
}

#[test]
fn a_new_gate_rings_shows_in_the_title_and_notifies_without_taking_the_selection() {
    let sandbox = Sandbox::finished_run();
    let console = by_events(&sandbox);
    sandbox.git("worktree add -q ../linked -b loop/new");
    sandbox.write(
        "../linked/_loopstate/LOOP-02/2026-04-01/AUDIT-ARTIFACT.md",
        artifact("loop/new", "HALTED $(touch pwned)"),
    );
    console.see("Gates 2");
    let notified = || sandbox.read(sandbox.home.join("notified"));
    eventually("the notifier", || !notified().is_empty());
    assert_eq!(
        notified(),
        "halt loopdeck: halt gate in the shop: LOOP-02/2026-04-01, HALTED $(touch pwned)\n"
    );
    // A title ends with the same byte as the bell.
    let bells =
        || console.output().matches('\x07').count() - console.output().matches("\x1b]0;").count();
    eventually("the bell", || bells() == 1);
    assert_contains(
        &console.output(),
        "\x1b]0;2 waiting · the shop · loopdeck\x07",
    );
    assert_contains(&console.selected(), "LOOP-01");
    assert!(!sandbox.repo.join("pwned").exists());
}

#[test]
fn refs_the_ledger_loop_files_and_the_journal_are_watched() {
    let sandbox = Sandbox::finished_run();
    let console = by_events(&sandbox);
    sandbox
        .decide(&["reject", BRANCH, "-m", "From elsewhere"])
        .succeeded();
    console.see("From elsewhere");
    sandbox.decide(&["undo"]).succeeded();
    console.see("Gates 1");
    sandbox.write(
        "loops/tidy.md",
        "---\nname: loop-tidy-up\nloop-id: LOOP-01\n---\n",
    );
    console.see("Tidy up");
    sandbox.git("pack-refs --all && git branch -qD loop/fix");
    console.see("No runs yet");
    write_node(&sandbox, RUN, 1);
    console.see("running");
    sandbox.write(
        "_loopstate/governance-ledger.md",
        "| 2026-03-01 | LOOP-01 | 2026-03-01 | FAIL-LATE |\n",
    );
    console.see("FAIL-LATE");
}

#[test]
fn the_first_decision_shows_although_its_journal_had_no_folder() {
    let sandbox = Sandbox::bare("plain");
    fs::create_dir(sandbox.aside("elsewhere")).unwrap();
    std::os::unix::fs::symlink(sandbox.aside("elsewhere"), sandbox.home.join(".local")).unwrap();
    sandbox.write(
        format!("_loopstate/{RUN}/AUDIT-ARTIFACT.md"),
        artifact("none", "HALTED"),
    );
    let mut console = by_events(&sandbox);
    console.confirm("z", "Dismissed by");
    console.confirm("u", "Undid the dismissal by");
}

#[test]
fn nothing_is_printed_while_the_picture_stays() {
    let sandbox = Sandbox::finished_run();
    let mut console = by_events(&sandbox);
    console.press("2", "Record the run");
    console.see("What changed · 1 file");
    let before = console.output().len();
    sandbox.write("unrelated.txt", "x");
    console.press("kkk?", "Keys");
    let frames = console.output()[before..].matches("\x1b[?2026h").count();
    assert_eq!(frames, 1, "only the help was drawn");
}

#[test]
#[cfg(target_os = "linux")]
fn an_overflow_of_the_event_queue_is_survived() {
    let sandbox = Sandbox::bare("plain");
    write_node(&sandbox, RUN, 1);
    let console = by_events(&sandbox);
    write_node(&sandbox, RUN, 2);
    console.see("Step 2 is done");
    console.signal(Signal::STOP);
    let queue: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events")
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    for index in 0..queue + 100 {
        sandbox.write(format!("noise{}", index % 2), "x");
    }
    write_node(&sandbox, "LOOP-02/unseen1", 1);
    console.signal(Signal::CONT);
    console.see("unseen1");
    sandbox.write("_loopstate/LOOP-02/unseen1/verdict.md", "Verdict: FAIL\n");
    console.see(" fail ");
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn without_any_watch_the_rescan_brings_changes() {
    let sandbox = Sandbox::bare("plain");
    write_node(&sandbox, RUN, 1);
    // The limit is that of a namespace of our own.
    let limited = "echo 0 >/proc/sys/user/max_inotify_watches && exec \"$0\"";
    let mut console = Pty::start(
        &sandbox,
        sandbox.aside("bin/unshare"),
        &["-Ur", "sh", "-c", limited, binary()],
        100,
        30,
    );
    console.see("1 problem");
    write_node(&sandbox, RUN, 2);
    console.see("Step 2 is done");
    console.press("!", "changes show within 5 s");
}
