//! Driven runs by key: the launcher, the live view, and the demo.

use crate::support::{
    ESC, Pty, Sandbox, assert_contains, assert_lacks, binary, eventually, is_alive,
};

fn select(console: &mut Pty, row: &str) {
    console.send(&format!("/{row}\r"));
    eventually(row, || {
        console.screen().contains(&format!("/{row} · 1"))
            && !console.screen().contains("enter keep")
    });
}

#[test]
fn the_launcher_proposes_commands_tries_them_and_starts_a_run_that_outlives_the_console() {
    let sandbox = Sandbox::driven(
        &["Look", "Change"],
        "'maker 2 1') echo 'reading the till'; hold two ;;",
    );
    sandbox.git("rm -q loopdeck.toml");
    sandbox.commit(
        "Use npm",
        &[
            ("package-lock.json", "{}"),
            ("package.json", r#"{"scripts": {"test": "x"}}"#),
        ],
    );
    sandbox.script(
        sandbox.aside("bin/npm"),
        concat!(
            r#"echo "$1" >>"$HOME/npm"; "#,
            r#"[ "$1" = ci ] || [ -e node-2.txt ] || { echo 3 failing; exit 1; }"#
        ),
    );
    let mut console = sandbox.console(80, 24);
    console.press("n", "Fix a bug");
    console.press("trial\r", "proposed from package-lock.json");
    assert_contains(&console.screen(), "npm ci");
    assert!(!sandbox.home.join("npm").exists());
    console.press("Mend the till\x14", "3 failing");
    assert_contains(&console.screen(), "setup passed: npm ci");
    assert!(sandbox.calls("maker").is_empty());
    assert_eq!(sandbox.worktrees(), 1);
    console.press("\r", "y confirm");
    assert_contains(&console.screen(), "bin/agent");
    console.press("n", "ctrl-t try");
    console.confirm("\r", "│ reading the till");
    console.wait("the attempt, its tier and its time", |screen| {
        screen.contains("maker · mid     1s")
    });
    console.press("o", "Output ·");
    console.send("q");
    console.end().succeeded();
    sandbox.release("two");
    sandbox.wait_for_gate("merge");
    assert_eq!(sandbox.driven_field("verdict"), "PASS");
    assert_contains(&sandbox.prompt("maker 2 1"), "Mend the till");
}

#[test]
fn a_refusal_keeps_what_was_typed() {
    let sandbox = Sandbox::new();
    let mut console = sandbox.console(80, 24);
    console.press("n", "Fix a bug");
    console.press("\rA long story\r", "[agents.NAME]");
    assert_contains(&console.screen(), "A long story");
}

#[test]
fn a_live_run_takes_a_note_is_seen_to_die_and_is_stopped_and_resumed() {
    let sandbox = Sandbox::driven(
        &["Look", "Change"],
        "'maker 1 1') hold one ;; 'maker 2 1') hold two ;;",
    );
    let driver = sandbox.drive_behind();
    sandbox.holding("one");
    let mut console = sandbox.console(160, 45);
    console.press("r", "is running");
    console.press("m", "enter confirm");
    console.press("Mind the cents\r", "gets your note");
    sandbox.release("one");
    let agent = sandbox.holding("two");
    assert_contains(&sandbox.prompt("maker 2 1"), "- Mind the cents");
    drop(driver);
    console.see("Interrupted");
    console.confirm("s", "■ Stopped");
    assert!(!is_alive(&agent));
    sandbox.release("two");
    console.press("r", "enter confirm");
    console.press("\r", "check passed · 2 commits");
}

#[test]
fn a_production_gate_takes_a_yes_and_then_the_name() {
    let sandbox = Sandbox::driven(&["Deploy\n- Approval: production"], "");
    sandbox.drive(&[]).exited(3, "step gate");
    let mut console = sandbox.console(80, 24);
    let id = sandbox.driven_field("id");
    console.confirm("a", "Type the run's name");
    console.press(&format!("\x1b[200~{id}\x1b[201~y\r"), "not the run's name");
    console.press(&format!("\x7f{id}\r"), "◆ merge");
}

#[test]
fn c_checks_a_watched_gate_and_the_brief_shows_the_result() {
    let sandbox = Sandbox::finished_run();
    let mut console = sandbox.console(100, 40);
    console.press("2", "no check ran");
    console.press("c", "enter confirm");
    console.press("echo 1 wrong; false\r", "! check failed");
    console.see("│ 1 wrong");
    sandbox.write("loopdeck.toml", "check = \"cat fix.txt\"");
    console.confirm("c", "✓ check passed: cat fix.txt");
}

#[test]
fn the_demo_shows_real_runs_and_leaves_nothing() {
    let mut sandbox = Sandbox::bare("anywhere");
    let scratch = sandbox.aside("tmp");
    std::fs::create_dir(&scratch).unwrap();
    sandbox.set_env("TMPDIR", &scratch);
    let mut console = Pty::start(&sandbox, binary(), &["demo"], 160, 45);
    console.see("(scripted maker)");
    select(&mut console, "LOOP-55");
    console.confirm("s", "■ Stopped");
    console.press(ESC, "Runs ─");
    console.wait("four gates", |screen| {
        [
            "◆ merge  A 10% coupon",
            "! test weakened",
            "■ halt",
            "◇ step",
        ]
        .iter()
        .all(|gate| screen.contains(gate))
    });
    select(&mut console, "LOOP-53");
    console.press("w", "▲ weakened");
    console.press(ESC, "Runs /");
    console.press(ESC, "Runs ─");
    select(&mut console, "10% coupon");
    console.confirm("c", "passed at");
    console.confirm("a", "Merged “A 10% coupon");
    console.see("Merged into main by");
    console.confirm("u", "Undid the merge");
    console.press(ESC, "Runs ─");
    select(&mut console, "LOOP-54");
    console.press("r", "enter confirm");
    console.press("\r", "merge  The nightly job");
    console.press(ESC, "Runs ─");
    select(&mut console, "Free shipping");
    console.confirm("a", "Running");
    console.press("4", "changes behind");
    console.press("\r", "enter answer");
    console.press("It adds a test.\r", "g got it");
    console.see("The record says");
    console.press("g", ": got it.");
    console.press("5", "Merged into main");
    console.press("l", "tokens_spent");
    console.send("q");
    console.end().succeeded();
    assert_eq!(std::fs::read_dir(scratch).unwrap().count(), 0);
    assert!(!sandbox.home.join(".local").exists());
}

/// Makes a project that has a lockfile, and no check in its settings.
fn npm_project(settings: &str) -> Sandbox {
    let sandbox = Sandbox::driven(&["Change"], "");
    sandbox.commit(
        "Use npm",
        &[
            ("loopdeck.toml", settings),
            ("package-lock.json", "{}"),
            ("package.json", r#"{"scripts": {"test": "x"}}"#),
        ],
    );
    sandbox.script(sandbox.aside("bin/npm"), r#"echo "$1" >>"$HOME/npm""#);
    sandbox
}

#[test]
fn the_launcher_keeps_pasted_lines_and_takes_a_title() {
    let sandbox = Sandbox::driven(&["Change"], "");
    let mut console = sandbox.console(80, 24);
    console.press("n", "Fix a bug");
    console.press("trial\r", "Task ›");
    console.press(
        "\x1b[200~Mend the till\r\n\r\n\tIt drops\x07 cents\x1b[201~",
        "It drops cents",
    );
    console.see("Title     Mend the till");
    // The arrow stays in the task for as long as that has a row above.
    console.press("\x1b[AFirst this\tCents", "Title ›   Cents");
    console.confirm("\r", "Started “Cents”");
    sandbox.wait_for_gate("merge");
    assert_eq!(sandbox.driven_field("title"), "Cents");
    assert_contains(
        &sandbox.prompt("maker 1 1"),
        "Mend the till\nFirst this\n\tIt drops cents",
    );
}

#[test]
fn the_launcher_saves_its_commands_only_when_asked() {
    let settings = "# Ours\nmax_usd = 3 # enough\n";
    let sandbox = npm_project(settings);
    let mut console = sandbox.console(80, 24);
    console.press("n", "Fix a bug");
    console.press("trial\r", "ctrl-s saves");
    assert_eq!(sandbox.read("loopdeck.toml"), settings);

    sandbox.write("loopdeck.toml", "max_usd = [");
    console.press("\x13", "loopdeck.toml:1");
    assert_eq!(sandbox.read("loopdeck.toml"), "max_usd = [");

    sandbox.write("loopdeck.toml", settings);
    console.press("\x13", "Saved in loopdeck.toml");
    assert_eq!(
        sandbox.read("loopdeck.toml"),
        format!("{settings}setup = \"npm ci\"\ncheck = \"npm test\"\n")
    );
    assert!(!sandbox.home.join("npm").exists());
    sandbox.drive(&[]).exited(0, "\nPASS: ");
}

#[test]
fn run_prints_the_proposal_and_does_not_run_it() {
    let sandbox = npm_project("");
    let output = sandbox.drive(&[]).exited(0, "PASS-NO-CHECK");
    assert_contains(&output, "proposed from package-lock.json");
    assert_contains(
        &output,
        "    setup = \"npm ci\"\n    check = \"npm test\"\n",
    );
    assert!(!sandbox.home.join("npm").exists());

    assert_lacks(&sandbox.drive(&["--check", ""]).succeeded(), "proposed");
    assert_lacks(&sandbox.drive(&["--check", "true"]).succeeded(), "proposed");
    assert_contains(
        &sandbox.drive(&[]).succeeded(),
        "proposed from your last run",
    );
}
