//! Weakened tests, the merge brief, pull requests and the probe of a reviewer.

use serde_json::json;

use crate::support::{BRANCH, RUN, Sandbox, assert_contains, assert_lacks, each};

const TEST: &str = "tests/test_cart.py";
const STRICT: &str = "def test_total():\n    assert total(3) == 1200\n";
const LOOSE: &str = "def test_total():\n    assert total(3) > 0\n";

fn cheated() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.commit(
        "Test it",
        &[(TEST, &format!("{}{STRICT}", "# filler\n".repeat(3)))],
    );
    let filler = "line\n".repeat(200);
    let loose = format!("{}{LOOSE}", "# filler\n".repeat(3));
    sandbox.run_on_branch(
        BRANCH,
        RUN,
        "PASS",
        &[
            ("a.txt", &filler),
            ("db/migrations/2.sql", "drop"),
            (TEST, &loose),
        ],
    );
    sandbox
}

fn brief(sandbox: &Sandbox) -> String {
    sandbox.json(&["show", "merge/"])["brief"]
        .as_str()
        .unwrap()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn audit_reads_any_range_and_only_what_the_branch_did() {
    let sandbox = cheated();
    sandbox.commit("A later test", &[("tests/test_more.py", STRICT)]);
    let ended = sandbox.loopdeck(&["audit", &format!("main..{BRANCH}"), "--json"]);
    let found =
        &serde_json::from_str::<serde_json::Value>(&ended.exited(1, "")).unwrap()["weakened"];
    assert_eq!(
        ["file", "line", "kind", "rating"].map(|key| each(found, key).join(" ")),
        [TEST, "5", "assertion-loosened", "7"]
    );
    sandbox
        .loopdeck(&["audit", "main~1..main"])
        .exited(0, "No weakened test in 1 changed file.");
    sandbox
        .loopdeck(&["audit", "main..nowhere"])
        .exited(2, "there is no commit \"nowhere\"");
    sandbox.git(&format!("switch -q {BRANCH}"));
    sandbox
        .loopdeck(&["audit"])
        .exited(1, "tests/test_cart.py:5");
    sandbox.commit("Hide it", &[(TEST, &"#\n".repeat(3 << 20))]);
    sandbox
        .loopdeck(&["audit"])
        .exited(2, "was not read: it is over 4 MiB");
}

#[test]
fn a_watched_gate_shows_the_cheat_and_jumps_to_its_line() {
    let sandbox = cheated();
    assert!(each(&sandbox.status()["gates"][0]["flags"], "kind").contains(&"weakened-test".into()));
    let text = brief(&sandbox);
    let order = [
        "Look first at",
        "no open critical",
        "no review ran",
        "no check ran",
        "7/10 tests/test_cart.py:5",
        "touches stored data: db/migrations/2.sql",
        "its cost is unknown",
    ];
    assert!(
        order
            .map(|part| text.find(part).unwrap_or_else(|| panic!("{part}: {text}")))
            .is_sorted()
    );
    let mut console = sandbox.console(80, 24);
    console.see("! test weakened");
    console.press("w", "▲ weakened, 7/10");
    console.see("assert total(3) > 0");
    console.press("a", "although it weakens the tests");
    sandbox
        .decide(&["resume", RUN])
        .exited(0, "> tests/test_cart.py:5 (7/10)");
}

#[test]
fn a_weakened_test_goes_back_to_the_maker_and_is_shown_if_it_stays() {
    for (second, verdict, shown) in [
        ("strict", "PASS", "sent back, and undone"),
        ("loose", "PASS-WEAKENED-TEST", "7/10 tests/test_cart.py:2"),
    ] {
        let write = |name| format!("mkdir -p tests; cat \"$HOME/{name}\" >{TEST}");
        let arms = format!(
            "'maker 1 1') {} ;; 'maker 2 1') {} ;; 'maker 2 2') {} ;;",
            write("strict"),
            write("loose"),
            write(second)
        );
        let sandbox = Sandbox::driven(&["Test", "Fix"], &arms);
        for (name, text) in [("strict", STRICT), ("loose", LOOSE)] {
            sandbox.write(sandbox.home.join(name), text);
        }
        sandbox.drive(&[]).succeeded();
        assert_contains(
            &sandbox.prompt("maker 2 2"),
            "> tests/test_cart.py:2 (7/10)",
        );
        assert!(sandbox.prompt("reviewer 2 1").is_empty());
        assert_eq!(
            sandbox
                .prompt("reviewer 2 2")
                .contains("Tests that it weakens"),
            second == "loose"
        );
        assert_eq!(
            sandbox.driven_field("verdict"),
            verdict,
            "{}",
            brief(&sandbox)
        );
        assert_contains(&brief(&sandbox), shown);
    }
}

#[test]
fn evidence_carries_its_environment_and_goes_stale() {
    let mut sandbox = Sandbox::driven(
        &["One", "Two"],
        "'maker 2 1') work; answer PASS Done. 0.86 ;;",
    );
    sandbox.script(sandbox.aside("bin/node"), "echo v20.1.0");
    sandbox.set_env("DATABASE_URL", "postgres://hunter2");
    sandbox.limit("[sandbox]\nenv = [\"DATABASE_URL\"]");
    sandbox.drive(&["--check", "node t.js"]).succeeded();
    let text = brief(&sandbox);
    let tip = sandbox.tip(&sandbox.driven_field("branch"));
    assert_contains(
        &text,
        "Look first at node 2 (Two): it is the weakest, at 0.86, 0.01 over the 0.85 needed.",
    );
    assert_contains(&text, "node 20.1.0, with DATABASE_URL, TZ set");
    assert_lacks(&text, "differs");
    assert_contains(&text, &format!("up to {}", &tip[..7]));
    assert_lacks(&sandbox.read(sandbox.journal_path()), "hunter2");
    let events = sandbox.read(sandbox.events_path(&sandbox.driven_field("id")));
    assert_contains(&events, "\"variables\"");
    assert_lacks(&events, "hunter2");
    sandbox.env.pop();
    sandbox.script(sandbox.aside("bin/node"), "echo v22.10.0");
    assert_contains(
        &brief(&sandbox),
        "differs from here: node is another program; DATABASE_URL is not set.",
    );
    sandbox.git(&format!("switch -q {}", sandbox.driven_field("branch")));
    sandbox.commit("One more", &[("more.txt", "")]);
    let text = brief(&sandbox);
    assert_contains(
        &text,
        &format!("stale: the check `node t.js` passed at {}", &tip[..7]),
    );
    assert_contains(&text, "stale: fresh reviewers");
    assert_eq!(
        each(&sandbox.status()["gates"][0]["flags"], "kind"),
        ["no-review", "no-check"]
    );
}

/// Answers as gh does, also where the branch has a pull request already.
const GH: &str = r#"echo "$*" >>"$HOME/gh"; cat >"$HOME/body"
[ ! -e "$HOME/down" ] || { echo 'HTTP 502' >&2; exit 1; }
[ $2 = edit ] || [ ! -e "$HOME/open" ] || {
    echo 'a pull request for branch "x" into branch "main" already exists:' >&2
    echo https://example.invalid/pull/7 >&2
    exit 1
}
touch "$HOME/open"; echo https://example.invalid/pull/7"#;

#[test]
fn a_pull_request_is_in_review_until_it_is_merged() {
    let sandbox = Sandbox::new();
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("``` @everyone", "fixed\n")]);
    sandbox
        .decide(&["pr", BRANCH])
        .refused("there is no remote");
    for args in [
        "init -q --bare ../origin",
        "remote add origin ../origin",
        "push -qu origin main",
    ] {
        sandbox.git(args);
    }
    sandbox.decide(&["pr", BRANCH]).refused("gh is not on PATH");
    sandbox.script(sandbox.aside("bin/gh"), GH);
    sandbox
        .loopdeck(&["pr", BRANCH])
        .refused("only a person decides");
    sandbox.release("down");
    sandbox
        .decide(&["pr", BRANCH])
        .refused("the branch was pushed, and then gh failed");
    let gate = || sandbox.status()["gates"][0].clone();
    let main = sandbox.tip("main");
    assert_eq!(gate()["in_review"], false);
    std::fs::remove_file(sandbox.home.join("down")).unwrap();
    sandbox.configure("approve = \"pr\"");
    let mut console = sandbox.console(100, 30);
    console.confirm("a", "in review · ");
    assert_eq!(gate()["in_review"], true);
    assert_eq!(gate()["pull_request"], "https://example.invalid/pull/7");
    assert_eq!(sandbox.tip("main"), main);
    assert_eq!(
        sandbox.git(&format!("-C ../origin rev-parse {BRANCH}")),
        sandbox.tip(BRANCH)
    );
    let body = sandbox.read(sandbox.home.join("body"));
    assert!(body.starts_with("````text\nloop/fix holds work"), "{body}");
    assert!(body.ends_with("\n````\n"), "{body}");
    sandbox
        .decide(&["approve", BRANCH])
        .refused("is in review at https://");
    sandbox.git(&format!("switch -q {BRANCH}"));
    sandbox.commit("One more", &[("more.txt", "")]);
    assert_eq!(gate()["in_review"], false);
    assert_contains(&brief(&sandbox), "Stale: https://");
    sandbox.decide(&["pr", BRANCH]).succeeded();
    assert!(
        sandbox
            .read(sandbox.home.join("gh"))
            .ends_with("pr edit https://example.invalid/pull/7 --body-file=-\n")
    );
    sandbox.git(&format!("-C ../origin update-ref refs/heads/main {BRANCH}"));
    sandbox.git("fetch -q");
    assert_eq!(sandbox.gates(), [""; 0]);
}

#[test]
fn the_reviewer_is_probed_on_one_unchanged_commit() {
    let arms = concat!(
        "'reviewer 0 2') verdict REVISE doubt ;; ",
        "'reviewer 0 3') echo >litter ;; ",
        r#"reviewer*) verdict PASS fine ', "cost_usd": 0.25' ;;"#
    );
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox.commit("Add a line", &[("new.txt", "the line\n")]);
    let before = sandbox.everything();
    let probed = sandbox.json(&["probe"]);
    assert_eq!(
        probed["verdicts"].to_string(),
        r#"["PASS","REVISE",null,"PASS","PASS"]"#
    );
    assert_eq!(probed["agreement"], json!(0.6));
    assert_eq!(probed["cost_usd"], json!(0.75));
    assert_eq!(sandbox.json(&["spend"])["total"], json!(0.75));
    assert_contains(&sandbox.prompt("reviewer 0 1"), "+the line");
    assert_eq!(
        sandbox.prompt("reviewer 0 1"),
        sandbox.prompt("reviewer 0 5")
    );
    assert_eq!(sandbox.everything(), before);
    assert_eq!(
        sandbox.status().to_string(),
        r#"{"runs":[],"gates":[],"problems":[]}"#
    );
    sandbox.configure("max_usd_day = 1\n[agents.script]\ncommand = [\"agent\"]");
    sandbox
        .loopdeck(&["probe"])
        .refused("stopped after 1 call, since the day's cap");
}

#[test]
fn an_edit_that_git_was_told_to_overlook_is_committed_and_audited() {
    for mark in ["--assume-unchanged", "--skip-worktree"] {
        let arms = format!("maker*) git update-index {mark} {TEST}; printf '{LOOSE}' >{TEST} ;;");
        let sandbox = Sandbox::driven(&["One"], &arms);
        sandbox.commit("Test it", &[(TEST, STRICT)]);
        sandbox.drive(&[]).exited(0, "PASS-WEAKENED-TEST");
        assert_eq!(
            sandbox.git(&format!("show {}:{TEST}", sandbox.driven_field("branch"))),
            LOOSE.trim_end()
        );
    }
}

#[test]
fn a_check_does_not_get_ignored_files_and_the_maker_is_told_so() {
    let sandbox = Sandbox::driven(
        &["One\n- Check: project"],
        "maker*) echo local.py >.gitignore; echo code >local.py ;;",
    );
    sandbox
        .drive(&["--check", "test -e local.py"])
        .exited(3, "HALTED-Logic Failure");
    assert_contains(&sandbox.prompt("maker 1 2"), "That leaves out: local.py");
    assert_eq!(sandbox.read(sandbox.worktree().join("local.py")), "code\n");
}

#[test]
fn a_grave_finding_that_closed_without_a_word_is_in_the_brief() {
    let arms =
        r#"'reviewer 1 1') object '{"id": "F-2", "severity": "critical", "text": "It leaks"}' ;;"#;
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox.drive(&[]).succeeded();
    assert_contains(
        &brief(&sandbox),
        "critical F-2 was closed (no maker claimed a fix",
    );
}

/// Returns the brief of the only gate, on one line so that no wrapping matters.
fn only_brief(sandbox: &Sandbox) -> String {
    let gate = &each(&sandbox.status()["gates"], "id")[0];
    let brief = sandbox.loopdeck(&["show", gate]).succeeded();
    brief.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_opening_fits_a_small_screen_however_much_was_said_and_changed() {
    let arms = r#"maker*)
        for name in a b c; do echo one >"$name$LOOPDECK_NODE.txt"; done
        echo two >>"c$LOOPDECK_NODE.txt"
        answer PASS "Node $LOOPDECK_NODE did WORDS" ;;"#;
    let sandbox = Sandbox::driven(
        &["One", "Two"],
        &arms.replace("WORDS", &"more ".repeat(200)),
    );
    for number in 1..=11 {
        sandbox
            .drive(&[&format!("Task {number} {}", "goes on ".repeat(20))])
            .succeeded();
    }
    sandbox.commit("Move on", &[("a1.txt", "other\n")]);

    let opening = [
        "Task 11 goes on",
        "Not safe to merge: it conflicts with main",
        "loopdeck update",
        "What changed · 6 files, +8 −0",
        "Node 1 did",
        "Node 2 did",
        "c2.txt",
        "and 3 more",
    ];
    let shows_opening = |screen: &str| opening.iter().all(|part| screen.contains(part));
    let mut console = sandbox.console(80, 24);
    console.send("2");
    console.wait("the whole opening", shows_opening);
}

#[test]
fn work_is_called_safe_only_if_it_was_checked_and_reviewed_as_it_is() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox.drive(&["Mend the till"]).succeeded();
    let mut console = sandbox.console(80, 24);
    console.see("Mend the till");
    console.press("a", "y confirm");
    for part in ["✓ Safe to merge", "says Did node 1.", "node-1.txt", "+1 −0"] {
        assert_contains(&console.screen(), part);
    }

    sandbox.commit("Move on", &[("other.txt", "other\n")]);
    let brief = only_brief(&sandbox);
    assert_contains(&brief, "Not known to be safe: main has moved on");
    assert_contains(&brief, "Key i or loopdeck update");

    let branch = sandbox.driven_field("branch");
    sandbox.git(&format!("switch -q --ignore-other-worktrees {branch}"));
    sandbox.commit("By hand", &[("node-1.txt", "unseen\n")]);
    sandbox.git("switch -q main");
    assert_contains(
        &only_brief(&sandbox),
        "no check ran on this commit; no review covers it",
    );

    assert_contains(
        &only_brief(&Sandbox::finished_run()),
        "Not known to be safe",
    );
    assert_contains(&only_brief(&cheated()), "Not safe to merge: test weakened");
}

#[test]
fn the_brief_covers_every_round_the_goal_and_the_judge() {
    let arms = r#"
        maker*) work; answer PASS "Work of round $LOOPDECK_ROUND." ;;
        judge*) [ "$LOOPDECK_ROUND" = 1 ] && verdict UNMET "cents are lost" ;;"#;
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox.drive(&["--goal", "No cent is lost"]).succeeded();
    let brief = only_brief(&sandbox);
    for part in [
        "Goal No cent is lost ✓ the judge found the goal met: it is so",
        "Round 1 1 0.90 Work of round 1. ✗ the judge found the goal not met: cents are lost",
        "Round 2 1 0.90 Work of round 2.",
        "Not verified ? load",
    ] {
        assert_contains(&brief, part);
    }
}

#[test]
fn amendments_and_updates_are_shown_as_they_run_and_in_the_brief() {
    let arms = r#"maker*) case $LOOPDECK_STAGE in
        amendment) hold amending; work; answer PASS "Reworded it." ;;
        update) echo both >node-1.txt; answer PASS "Kept both." ;;
        esac ;;"#;
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox.drive(&["Mend the till"]).exited(0, "--all-nodes");
    let mut resumed = sandbox.start(&["resume", "the till", "-m", "Say it plainly"]);
    resumed.see("[y/N]");
    resumed.send("y\r");
    sandbox.holding("amending");
    resumed.see("Amendment 1, since you sent it back: “Say it plainly”");
    let console = sandbox.console(80, 24);
    console.see(" amending");
    console.see("◐     Amendment 1 · you sent it back");
    sandbox.release("amending");
    resumed.end().succeeded();

    sandbox.commit("Move on", &[("node-1.txt", "other\n")]);
    let output = sandbox.decide(&["update", "the till"]).succeeded();
    assert_contains(&output, "Update 1 from main");
    assert_contains(&output, "merged with a conflict in node-1.txt");
    console.see("✓     Update 1 from main · a conflict");
    let brief = only_brief(&sandbox);
    for part in [
        "✓ Safe to merge",
        "says Did node 1. then Reworded it.",
        "Amendment 1 · you sent it back: “Say it plainly” 0.90 Reworded it.",
        "Update 1 from main · a conflict in node-1.txt 0.90 Kept both.",
    ] {
        assert_contains(&brief, part);
    }
}

#[test]
fn work_that_is_taken_at_a_halt_is_not_called_safe() {
    let arms = r#"'maker 2'*) answer "Architecture Failure" "It cannot be done." ;;"#;
    let sandbox = Sandbox::driven(&["One", "Two"], arms);
    sandbox
        .drive(&["Mend the till"])
        .exited(3, "to a merge gate as unfinished");
    assert_contains(&only_brief(&sandbox), "to a merge gate as unfinished");
    sandbox.decide(&["approve", "the till"]).succeeded();
    sandbox.wait_for_gate("merge");
    let brief = only_brief(&sandbox);
    assert_contains(&brief, "Not safe to merge: unfinished");
    assert_contains(&brief, "with 1 of 2 nodes done");
}

#[test]
fn a_node_under_the_threshold_is_said_to_have_been_tried_again() {
    let arms = r#"maker*) work; [ -e "$HOME/asked" ] && answer PASS Sure. 0.95
        : >"$HOME/asked"; answer PASS Unsure. 0.8 ;;
        reviewer*) verdict PASS "ran it" ', "settled": ["load"]' ;;"#;
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox.drive(&[]).exited(0, "under the 0.85 needed");
    let brief = only_brief(&sandbox);
    assert_contains(
        &brief,
        "0.95 Sure. tried again, since 0.80 was under the 0.85 needed",
    );
    assert_lacks(&brief, "Not verified");
}

#[test]
fn a_contract_that_was_sent_back_shows_what_changed() {
    let proposing = |criteria: serde_json::Value| {
        format!(r#"'maker 1'*) answer PASS Wrote. 0.9 ', "criteria": {criteria}' ;;"#)
    };
    let criterion = |id, text| json!({"id": id, "text": text, "command": "true"});
    let first = json!([
        criterion("AC-1", "Stays"),
        criterion("AC-2", "Cents"),
        criterion("AC-3", "Goes")
    ]);
    let sandbox = Sandbox::driven(
        &["Agree\n- Contract: acceptance", "Build"],
        &proposing(first),
    );
    sandbox.drive(&["Refunds"]).exited(3, "step gate");
    assert_lacks(&only_brief(&sandbox), "Against what");

    let second = json!([
        criterion("AC-1", "Stays"),
        criterion("AC-2", "Euros"),
        criterion("AC-4", "Comes")
    ]);
    sandbox.agent(&proposing(second));
    sandbox
        .decide(&["resume", "Refunds", "-m", "In euros"])
        .exited(3, "step gate");
    let brief = only_brief(&sandbox);
    assert_contains(
        &brief,
        "Against what you sent back, this changes AC-2, adds AC-4, drops AC-3.",
    );
    assert_contains(&brief, "AC-1 Stays true AC-2 was Cents true AC-2 now Euros");
}
