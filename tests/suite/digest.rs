//! The digest: which changes it asks about, and the quiz by key.

use serde_json::{Value, json};

use crate::support::{BRANCH, ESC, Sandbox, assert_contains, assert_lacks, each};

fn titles(digest: &Value) -> Vec<String> {
    each(&digest["sample"], "title")
}

fn counts(sandbox: &Sandbox) -> (u64, u64) {
    let digest = sandbox.json(&["digest"]);
    (
        digest["considered"].as_u64().unwrap(),
        digest["unreviewed"].as_u64().unwrap(),
    )
}

fn many(sandbox: &Sandbox, commits: usize) {
    sandbox.git(&format!(
        "--version; n=0; while [ $n -lt {commits} ]; do n=$((n+1)); \
         git commit -q --allow-empty -m \"Step $n\"; done"
    ));
}

#[test]
fn agents_changes_come_first_and_bumps_last() {
    let sandbox = Sandbox::new();
    sandbox.commit(
        "By trailer\n\nCo-Authored-By: Claude Opus 4.5 <noreply@anthropic.com>",
        &[("docs/a.md", "a\n")],
    );
    sandbox.commit("loop(LOOP-01): by subject", &[("src/auth/login.rs", "a\n")]);
    sandbox.git("switch -qc loop/tidy");
    sandbox.commit("One", &[("src/one.rs", "1\n")]);
    sandbox.commit("Two", &[("src/two.rs", "2\n")]);
    sandbox.git("switch -q main && git merge -q --no-ff --no-edit loop/tidy");
    sandbox.commit(
        "By a namesake\n\nCo-authored-by: Claude Operator <c@example.invalid>",
        &[("src/b.rs", "b\n")],
    );
    sandbox.write("Cargo.lock", "new\n");
    sandbox.git(
        "add -A && git commit -qm 'Bump serde' --author 'dependabot[bot] <bot@example.invalid>'",
    );
    let digest = sandbox.json(&["digest", "-n", "10"]);
    assert_eq!(
        titles(&digest)[..3],
        [
            "loop(LOOP-01): by subject",
            "Merge branch 'loop/tidy'",
            "By trailer"
        ]
    );
    assert_eq!(titles(&digest)[5], "Bump serde");
    assert_eq!(
        each(&digest["sample"], "agent"),
        ["true", "true", "true", "false", "false", "false"]
    );
    assert_eq!([&digest["repo"], &digest["source"]], ["the shop", "git"]);
    assert_eq!(counts(&sandbox), (6, 6));
    assert_eq!(each(&digest["folders"], "folder").len(), 4);
    assert!(!sandbox.repo.join(".git/loopdeck-id").exists());
}

#[test]
fn the_lag_starts_at_sixty_and_has_no_ceiling() {
    let sandbox = Sandbox::new();
    many(&sandbox, 70);
    assert_eq!(counts(&sandbox), (60, 60));
    many(&sandbox, 15);
    assert_eq!(counts(&sandbox), (75, 75));
    assert_eq!(
        sandbox.json(&["digest", "--since", "2 weeks ago"])["considered"],
        86
    );
    sandbox
        .loopdeck(&["digest", "--mark", "HEAD~1"])
        .succeeded();
    assert_eq!(counts(&sandbox), (75, 74));
    sandbox.loopdeck(&["digest", "--reset"]).succeeded();
    assert_eq!(counts(&sandbox), (60, 60));
}

#[test]
fn what_compass_has_marked_counts_as_reviewed() {
    let sandbox = Sandbox::new();
    let first = sandbox.commit("First", &[("a", "a")]);
    sandbox.commit("Second (#12)", &[("b", "b")]);
    let start = sandbox.tip("HEAD~2");
    let rows = [
        ("the shop", &*first),
        ("the shop", "PR#12"),
        ("another", &start),
    ];
    let rows = rows.map(|(repo, change)| format!("2026-05-01T10:00:00Z\t{repo}\t{change}\r\n"));
    sandbox.write(
        sandbox.home.join(".compass/digest.tsv"),
        format!("\u{feff}{}", rows.concat()),
    );
    assert_eq!(titles(&sandbox.json(&["digest"])), ["Start"]);
    assert_eq!(titles(&sandbox.json(&["digest", "--all"])).len(), 3);
}

#[test]
fn a_change_is_explained_by_key_and_a_draft_outlives_the_console() {
    let sandbox = Sandbox::finished_run();
    sandbox.decide(&["approve", BRANCH]).succeeded();
    let mut console = sandbox.start(&["digest"]);
    console.see("2 changes behind");
    console.press("\r", "+ fixed");
    console.press("\r", "Type an answer first");
    console.press("quite a fix", "> quite a fix");
    assert_lacks(&console.screen(), "Do the work");
    assert_lacks(&console.screen(), "AUDIT");
    console.signal(rustix::process::Signal::KILL);
    assert_eq!(counts(&sandbox), (2, 2));

    let mut console = sandbox.console(120, 30);
    console.press("4", "begun");
    console.press("\r", "> quite a fix");
    // The letters after the Enter are type-ahead, and no grade.
    console.press(", I think\rgood", "m missed");
    for text in ["quite a fix, I think", "Do the work", "Not verified: load"] {
        console.see(text);
    }
    assert_eq!(counts(&sandbox), (2, 1));
    console.press(ESC, "to grade");
    console.press("\r", "m missed");
    console.press("m", "A missed one comes back in 24h");
    console.see("[4 Digest 1]");
    console.send("q");
    console.end().succeeded();

    assert_eq!(sandbox.json(&["digest"])["due"], 0);
    let mut lines = sandbox.journal();
    for line in lines.iter_mut().filter(|line| line["type"] == "quiz") {
        line["at"] = "2026-01-01T00:00:00Z".into();
    }
    sandbox.write(
        sandbox.journal_path(),
        lines
            .iter()
            .map(|line| format!("{line}\n"))
            .collect::<String>(),
    );
    let digest = sandbox.json(&["digest"]);
    assert_eq!(digest["due"], json!(1));
    assert_eq!(digest["sample"][0]["ref"], sandbox.tip("main"));
    sandbox.console(120, 30).see("4 Digest 2");
}

#[test]
fn an_agent_cannot_answer_for_the_operator() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CLAUDECODE", "1");
    assert_eq!(sandbox.loopdeck(&["digest", "--mark", "HEAD"]).code, 2);
    assert_eq!(counts(&sandbox), (1, 1));
}

#[test]
fn odd_repositories_get_a_plain_word() {
    let empty = Sandbox::bare("empty");
    assert_contains(&empty.loopdeck(&["digest"]).text, "not in a git repository");
    empty.git("init -q");
    empty.loopdeck(&["digest"]).exited(0, "no commits yet");

    let sandbox = Sandbox::new();
    sandbox.write("a/logo.png", b"\x89PNG\0\0\x01");
    sandbox.write("a/dump.sql", "insert into t values (1);\n".repeat(700_000));
    sandbox.git(
        "add -A && git commit -q --allow-empty-message -m '' --author 'Codex <noreply@openai.com>'",
    );
    sandbox.git(&format!(
        "clone -q --depth 1 'file://{}' ../shallow",
        sandbox.repo.display()
    ));
    sandbox
        .loopdeck(&["digest", "../shallow"])
        .exited(0, "shallow clone");
    let mut console = sandbox.start(&["digest"]);
    console.see("To explain");
    console.press("\r", "binary");
    console.see("over 16 MiB");
    console.press("No idea.\r", "The commit has no message.");
}

#[test]
fn a_begun_answer_stays_first_when_its_commit_is_amended_and_others_land() {
    let sandbox = Sandbox::new();
    let begun = sandbox.commit("loop(LOOP-01): first", &[("a", "a")]);
    let mut console = sandbox.start(&["digest"]);
    console.see("To explain");
    console.press("\r", "enter answer");
    console.press("\x1b[200~one\rtwo\x1b[201~", "  two");
    sandbox.git("commit -q --amend -m Reworded");
    for index in 0..4 {
        sandbox.commit("loop(LOOP-01): more", &[(&format!("auth/{index}.rs"), "a")]);
    }
    assert_eq!(sandbox.json(&["digest"])["sample"][0]["ref"], begun);
}
