//! The console, by key.

use crate::support::{
    BRANCH, ESC, RUN, Sandbox, artifact, assert_contains, assert_lacks, checkpoint, each,
    eventually,
};

/// Two branches that need a decision, one that was squashed long ago, and one that only
/// inherited its run.
fn two_gates() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_on_branch(
        "loop/old",
        "LOOP-09/2026-01-01",
        "HALTED-Timeout",
        &[("old.txt", "old\n")],
    );
    sandbox.git(
        "merge -q --squash loop/old && git commit -qm Squash && git branch feature && \
         git rm -qr _loopstate",
    );
    sandbox.commit("Rework", &[("old.txt", "rewritten\n")]);
    for (name, run) in [
        ("api", "LOOP-01/2026-03-02"),
        ("release", "LOOP-02/2026-03-01"),
    ] {
        let row = format!("| {} | PASS |\n", run.replace('/', " | "));
        let node = format!("_loopstate/{run}/node-1.json");
        let work = [
            (&*format!("{name}.rs"), "fn main() {}\n"),
            ("_loopstate/governance-ledger.md", &row),
            (&node, &checkpoint(1)),
        ];
        sandbox.run_on_branch(&format!("loop/{name}"), run, "PASS", &work);
    }
    sandbox
}

#[test]
fn reject_roll_back_undo_resume_and_approve_both() {
    let sandbox = two_gates();
    sandbox.script(
        sandbox.aside("bin/claude"),
        "git branch --show-current >\"$HOME/resumed\"",
    );
    let tip = sandbox.tip("loop/api");
    let mut console = sandbox.console(80, 24);
    console.see("[1 Runs] 2 Gates 2  3 Budget  4 Digest  5 History");

    console.press("x", "enter confirm");
    console.press("\r", "A reason is needed");
    console.press("Not yet\r", "Gates 1");
    console.see("“Not yet”");
    console.press("a", "closed by a rejection");
    console.confirm("u", "Undid the rejection of loop/api");
    console.see("Gates 2");

    console.press("b", "Pick the last commit to keep");
    console.press("j\r", "Drops 2 commits");
    console.confirm("", "Rolled loop/api back");
    assert_eq!(sandbox.git("ls-tree --name-only loop/api api.rs"), "");
    console.see("Rolled back to");
    console.confirm("u", "Undid the rollback");
    assert_eq!(sandbox.tip("loop/api"), tip);
    console.see("Undid the rollback by");

    console.press("r", "tab your agent");
    console.press("Check the limits\t", "tab one maker");
    console.see("> Check the limits");
    console.press("\r", "Resumed LOOP-01/2026-03-02 with claude");
    assert_eq!(sandbox.read(sandbox.home.join("resumed")), "loop/api\n");

    console.press("2", "Gates 2]");
    console.confirm("a", "Gates 1]");
    console.see("Merged 2 commits");
    console.confirm("ja", "Nothing waits for you");
    let ledger = sandbox.read("_loopstate/governance-ledger.md");
    assert_contains(&ledger, "LOOP-01");
    assert_contains(&ledger, "LOOP-02");
    assert_eq!(ledger.lines().count(), 2, "{ledger}");
    let intents = sandbox
        .journal()
        .into_iter()
        .filter(|line| line["type"] == "intent")
        .collect();
    assert_eq!(
        each(&serde_json::Value::Array(intents), "act"),
        [
            "reject", "undo", "rollback", "undo", "resume", "approve", "approve"
        ]
    );
}

#[test]
fn a_runs_tabs_lead_to_its_files() {
    let mut sandbox = Sandbox::bare("plain");
    let report = format!(
        "{}\n\
         ## Findings\n\n\
         | id | severity | description |\n\
         |-|-|-|\n\
         | F-1 | HIGH | A **slow** query |\n",
        artifact("x", "PASS")
    );
    sandbox.write(format!("_loopstate/{RUN}/AUDIT-ARTIFACT.md"), report);
    sandbox.write(
        format!("_loopstate/{RUN}/node-1.json"),
        r#"{"confidence": {"score": 0.6, "evidence": ["tests"], "unknown": ["the schema"]}}"#,
    );
    sandbox.write(
        format!("_loopstate/{RUN}/trace.md"),
        "| node | role | result |\n|-|-|-|\n| 1 | planner | PASS |\n",
    );
    sandbox.script(sandbox.aside("bin/edit"), "echo \"$@\" >\"$HOME/edited\"");
    sandbox.set_env("EDITOR", "edit --wait");
    let mut console = sandbox.console(80, 24);
    console.press("\rl", "Confidence 0.60↓");
    let screen = console.screen();
    assert_contains(&screen, "needs 0.70");
    assert!(screen.find("the schema") < screen.find("tests"), "{screen}");
    console.press("l", "F-1 A slow query");
    console.send("e");
    let expected = format!(
        "--wait +16 {}/_loopstate/{RUN}/AUDIT-ARTIFACT.md\n",
        sandbox.repo.display()
    );
    eventually("the editor", || {
        sandbox.read(sandbox.home.join("edited")) == expected
    });
    console.see("[Findings");
    console.press("l", "1 · planner · PASS");
    console.press("l", "node-1.json");
    console.press("\r", "F-1  HIGH      A slow query");
    console.press(ESC, "[Files 3]");
}

#[test]
fn a_diff_is_highlighted_and_walked_by_file() {
    let sandbox = Sandbox::new();
    let long = format!("{}end of the line\n", "x".repeat(400));
    sandbox.run_on_branch(
        BRANCH,
        RUN,
        "PASS",
        &[("a.rs", &"fn one() {}\n".repeat(300)), ("b.txt", &long)],
    );
    let mut console = sandbox.console(80, 24);
    console.press("d", "1 + fn one() {}");
    console.wait_until("a keyword's colour", |seen| {
        seen.parser
            .screen()
            .cell(4, 9)
            .is_some_and(|cell| cell.fgcolor() == vt100::Color::Idx(5))
    });
    console.press("l", "file 2 of 3");
    console.see("end of the line");
    console.press("h", "file 1 of 3");
}

#[test]
fn the_filter_the_palette_and_help() {
    let sandbox = two_gates();
    let mut console = sandbox.console(80, 24);
    console.press("/HALTED loop-09", "/HALTED loop-09 · 1");
    console.press("\ra", "this run's work has reached the base");
    console.press("/zzz", "Nothing matches");
    console.press(ESC, "LOOP-02 2026-03-01");
    console.press("?", "Close the gate without a verdict");
    console.press("?g:dismiss", "Actions");
    console.confirm("\r", "Dismissed loop/api");
}

#[test]
fn a_dialog_ignores_type_ahead_and_paste() {
    let sandbox = Sandbox::finished_run();
    let mut console = sandbox.console(80, 24);
    console.press("ay", "y confirm");
    console.send("\x1b[200~y\ry\x1b[201~");
    console.press("n", "a approve");
    console.press("x", "enter confirm");
    console.press("\x1b[200~pasted\rtext\x1b[201~", "pasted text");
    console.press(ESC, "a approve");
    assert_eq!(sandbox.journal().len(), 0);
}

#[test]
fn a_branch_that_moves_under_the_dialog_is_shown_afresh() {
    let sandbox = Sandbox::finished_run();
    let mut console = sandbox.console(100, 40);
    console.press("a", "y confirm");
    sandbox.git("switch -q loop/fix");
    sandbox.commit("Slipped in", &[("unseen.txt", "x\n")]);
    console.press("y", "Not done: loop/fix has moved");
    console.see("Slipped in");
    assert_eq!(sandbox.git("log --merges --oneline main"), "");
}

#[test]
fn a_failure_says_why_and_the_gate_stays() {
    let sandbox = Sandbox::finished_run();
    sandbox.script(".git/hooks/commit-msg", "echo the linter objects; exit 1");
    let mut console = sandbox.console(80, 24);
    console.confirm("a", "the linter objects");
    console.press(ESC, "a approve");
}

#[test]
fn old_gates_fold_away() {
    let mut sandbox = Sandbox::new();
    for name in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
        sandbox.set_env(name, "2026-01-05T10:00:00Z");
    }
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("fix.txt", "x\n")]);
    let mut console = sandbox.console(80, 24);
    console.press("2", "Older · 1 gate");
    assert_lacks(&console.screen(), BRANCH);
    console.press("\rj", "holds work that main lacks");
}

#[test]
fn two_repositories_share_one_inbox() {
    let first = Sandbox::finished_run();
    let second = Sandbox::bare("second").initialised("");
    second.run_on_branch(BRANCH, RUN, "FAIL", &[("fix.txt", "x\n")]);
    let mut console = first.start(&[".", second.repo.to_str().unwrap()]);
    console.see("Gates 2");
    console.confirm("/second\ra", "Merged");
    assert_eq!(first.read("fix.txt"), "");
    assert_eq!(second.read("fix.txt"), "x\n");
}

#[test]
fn every_screen_fits_small_windows_and_wide_characters() {
    let sandbox = Sandbox::new();
    sandbox.run_on_branch(
        BRANCH,
        "LOOP-01/検査の実行その一、とても長い名前がここに続きます",
        "PASS 合格",
        &[("漢.txt", "漢字漢字\n")],
    );
    sandbox.run_on_branch("loop/b", "LOOP-01/plain", "PASS", &[("b.txt", "b\n")]);
    let mut console = sandbox.console(60, 15);
    let column = |row| {
        (0..60).find(|column| {
            console
                .seen()
                .parser
                .screen()
                .cell(row, *column)
                .is_some_and(|cell| cell.contents() == "$")
        })
    };
    let rows: Vec<_> = (1..15).filter_map(column).collect();
    assert_eq!(rows.len(), 2, "{}", console.screen());
    assert_eq!(rows[0], rows[1], "{}", console.screen());
    for (keys, shown) in [
        ("\r", "[Overview]"),
        ("2\r", "Known"),
        ("d", "file 1 of 2"),
        ("b", "Pick the last"),
        ("qx", "Why reject it?"),
    ] {
        console.press(keys, shown);
        for (width, height) in [(40, 10), (200, 50), (20, 5), (60, 15)] {
            let before = console.output().matches("\x1b[2J").count();
            console.resize(width, height);
            eventually("a new frame", || {
                console.output().matches("\x1b[2J").count() > before
            });
            console.see(if width < 40 {
                "loopdeck needs"
            } else {
                "2 Gates 2"
            });
        }
        console.see(shown);
    }
}

#[test]
fn own_keys_and_themes_apply_and_no_color_wins() {
    let mut sandbox = Sandbox::finished_run();
    sandbox.configure("theme = \"mine\"\n[keys]\napprove = \"A\"\n");
    sandbox.write(
        sandbox.home.join(".config/loopdeck/themes/mine.toml"),
        "inherits = \"light\"\nwarn = { fg = \"#010203\" }\n",
    );
    let mut console = sandbox.console(80, 24);
    console.see("A approve");
    assert_contains(&console.output(), "38;2;1;2;3");
    assert_contains(&console.output(), "48;2;251;250;247");
    console.press("A", "y confirm");
    sandbox.set_env("NO_COLOR", "1");
    let plain = sandbox.console(80, 24);
    assert_lacks(&plain.output(), "8;2;");
    assert_lacks(&plain.output(), "8;5;");
    assert_contains(&plain.selected(), "◆");
    assert!(
        plain.seen().parser.screen().cell(4, 5).unwrap().inverse(),
        "the selection still shows"
    );
    sandbox.configure("theme = \"sepia\"");
    sandbox.start(&[]).end().refused("there is no theme sepia");
}

#[test]
fn a_merge_is_switched_to_a_squash_whose_message_is_edited() {
    let sandbox = Sandbox::finished_run();
    let mut console = sandbox.console(80, 24);
    console.press("a", "s squash");
    console.press("s", "s merge commit");
    console.press("e", "Edit the commit's message");
    console.press("Mend the till\r\r\x13", "You have edited");
    console.confirm("", "Squashed");
    assert_eq!(sandbox.git("log -1 --format=%s main"), "Mend the till");
    assert_eq!(sandbox.git("rev-list --merges main"), "");
}

#[test]
fn a_stray_key_does_not_cost_an_edited_message() {
    let sandbox = Sandbox::finished_run();
    let mut console = sandbox.console(80, 24);
    console.press("a", "s squash");
    console.press("s", "s merge commit");
    console.press("e", "Edit the commit's message");
    console.press("Mend the till\r\r\x13", "You have edited");
    console.press("q", "back to your edit");
    console.press("\x1b", "ctrl-s");
    console.press("\x13", "You have edited");
    console.confirm("", "Squashed");
    assert_eq!(sandbox.git("log -1 --format=%s main"), "Mend the till");
}

#[test]
fn a_malformed_contract_keeps_its_dialog_and_its_text() {
    let proposal = concat!(
        r#"'maker 1 '*) answer PASS Agreed. 0.9 ', "criteria": "#,
        r#"[{"text": "It is built", "command": "true"}]' ;;"#
    );
    let sandbox = Sandbox::driven(&["Agree\n- Contract: acceptance", "Build"], proposal);
    sandbox.drive(&[]).exited(3, "contract");
    let mut console = sandbox.console(80, 24);
    console.see("e edit criteria");
    console.press("e", "ctrl-s confirm");
    console.press("  $ false\r\x13", "Not done:");
    console.see("$ false");
    console.press("\x1b[AAC-9: It is fast\r", "AC-9: It is fast");
    console.see("ctrl-s confirm");
    console.press("\x13", "Saved the contract");
    let brief = sandbox.loopdeck(&["show", "step/"]).succeeded();
    assert_contains(&brief, "It is fast");
    assert_contains(&brief, "It is built");
}

#[test]
fn a_branch_is_updated_commented_on_and_sent_back_by_key() {
    let amendment = concat!(
        r#"'maker 0 '*) work; answer PASS Done. 0.9 ', "findings": "#,
        r#"[{"id": "C-1", "status": "fixed", "description": "It says more now"}]' ;;"#
    );
    let sandbox = Sandbox::driven(&["One"], amendment);
    sandbox.drive(&[]).exited(0, "PASS");
    sandbox.commit("Move the base", &[("base.txt", "moved\n")]);
    let mut console = sandbox.console(80, 24);
    console.press("2", "i update");
    console.press("i", "y confirm");
    console.send("y");
    eventually("the update", || {
        sandbox.gate_kinds() == "merge" && sandbox.on_branch("base.txt").contains("moved")
    });

    let mut console = sandbox.console(80, 24);
    console.press("d", "+ round 1");
    console.press("mSay more\r", "r send back (1)");
    console.press(ESC, "r send back 1 comment");
    console.press("r", "enter confirm");
    console.press("\r", "r send back  ");
    console.press("d", "Since you looked");
    console.see("C-1 ✓ met");
    console.see("Maker: It says more now");
    assert_lacks(&console.screen(), "base.txt");
}

#[test]
fn enter_opens_a_reading_and_then_its_rows() {
    let sandbox = Sandbox::new();
    let rows: String = (1..=6)
        .map(|day| format!("| LOOP-01 | 2026-03-0{day} | HALTED-Timeout |\n"))
        .collect();
    let ledger = format!("| loop | run | verdict |\n|-|-|-|\n{rows}");
    sandbox.commit(
        "Keep a ledger",
        &[("_loopstate/governance-ledger.md", &ledger)],
    );
    let mut console = sandbox.console(80, 24);
    console.press("5", "6 lines");
    console.press("ll", "[Readings]");
    console.press("\r", "Reading · LOOP-01");
    console.see("It rests on");
    console.press("\r", "Ledger row");
}
