//! One console on several repositories, the runs of other machines, and coming back after a while.

use crate::support::{BRANCH, ESC, Pty, RUN, Sandbox, assert_contains, assert_lacks, each};

/// A second repository beside the sandbox's own, with the same run waiting in it.
fn beside(sandbox: &mut Sandbox, path: &str) {
    let first_repo = std::mem::replace(&mut sandbox.repo, sandbox.home.join(path));
    std::fs::create_dir_all(&sandbox.repo).unwrap();
    sandbox.git("init -q -b main");
    sandbox.commit("Start", &[("a", "a")]);
    sandbox.run_on_branch(BRANCH, RUN, "FAIL", &[("fix.txt", "other\n")]);
    sandbox.repo = first_repo;
}

#[test]
fn the_list_in_the_settings_gives_one_inbox_and_one_history() {
    let mut sandbox = Sandbox::finished_run();
    for path in ["work/api", "play/api"] {
        beside(&mut sandbox, path);
    }
    sandbox.configure(&format!(
        "repositories = ['~/work/api', 'play/api', '~/gone', '{}']",
        sandbox.repo.display()
    ));
    let status = sandbox.status();
    let mut names = each(&status["gates"], "repo");
    names.sort();
    assert_eq!(names, ["play/api", "the shop", "work/api"]);
    assert_contains(
        &each(&status["problems"], "cause").concat(),
        "gone: No such file",
    );
    assert_eq!(
        sandbox.json(&["history"])["runs_without_row"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    assert_eq!(
        sandbox.json(&["-C", ".", "status"])["gates"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    sandbox.decide(&["approve", BRANCH]).refused("match");
    sandbox.decide(&["show", RUN]).refused("-C DIR");

    let mut console = sandbox.console(120, 30);
    console.see("2 Gates 3");
    console.press("R", "Show which repository?");
    console.press("jj\r", " work/api ");
    console.see_no("the shop");
    console.see("[1 Runs 1]  2 Gates 1");
    console.confirm("a", "Merged 2 commits");
    assert_eq!(
        sandbox.read(sandbox.home.join("work/api/fix.txt")),
        "other\n"
    );
    assert_eq!(sandbox.read("fix.txt"), "");
    console.press("5", "Merged into main");
    assert_lacks(&console.screen(), "play/api");
    console.press("R", "Show which repository?");
    console.press("g\r", "play/api");
}

#[test]
fn a_key_fetches_the_runs_of_another_machine() {
    let mut sandbox = Sandbox::new();
    sandbox.git("clone -q . ../laptop");
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("fix.txt", "fixed\n")]);
    sandbox.console(80, 24).press("F", "There is no remote");
    sandbox.repo = sandbox.aside("laptop");
    let mut console = sandbox.console(80, 24);
    console.see("No runs yet");
    console.press("F", "◆ merge  loop/fix");
    console.see("Fetched.");
    // As ssh does for a passphrase, it tries the terminal itself.
    sandbox.script(
        sandbox.aside("bin/asks"),
        "echo Passphrase >/dev/tty; exit 1",
    );
    sandbox.git("config core.sshCommand asks && git remote set-url origin nowhere.invalid:x");
    console.press("F", "The fetch failed");
    assert_lacks(&console.output(), "Passphrase");
}

#[test]
fn after_an_absence_the_console_says_what_happened() {
    let sandbox = Sandbox::new();
    let leave = |mut console: Pty| {
        console.send("q");
        console.end().succeeded();
    };
    leave(sandbox.console(100, 24));
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("fix.txt", "fixed\n")]);
    let console = sandbox.console(100, 24);
    assert_lacks(&console.screen(), "In the last");
    leave(console);

    let visit = std::fs::read_dir(sandbox.home.join(".local/state/loopdeck/visits"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let last_night = chrono::Utc::now() - chrono::TimeDelta::minutes(9 * 60 + 5);
    sandbox.write(
        visit,
        serde_json::json!({ "seen_at": last_night }).to_string(),
    );
    let mut console = sandbox.console(100, 24);
    console.see("» In the last 9h: 1 new gate · 1 run (1 pass)");
    console.press("W", "New gates");
    console.press(ESC, "Waiting for you");
    assert_lacks(&console.screen(), "In the last");
}

#[test]
fn there_are_completions_and_a_manual_page() {
    let sandbox = Sandbox::bare("anywhere");
    for shell in ["bash", "zsh", "fish"] {
        let script = sandbox.loopdeck(&["completions", shell]).succeeded();
        assert!(script.contains("rollback"), "{shell}");
        assert!(script.contains("max-usd"), "{shell}");
        assert!(!script.contains("demo-agent"), "{shell}");
    }
    sandbox.loopdeck(&["man"]).exited(0, ".TH loopdeck 1");
    sandbox.loopdeck(&["man", "man1"]).succeeded();
    assert_contains(&sandbox.read("man1/loopdeck-schedule-add.1"), "weekly");
}
