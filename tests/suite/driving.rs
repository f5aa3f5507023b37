//! A driven run from its start to its merge: the graph, the prompts, the commits and the records.

use serde_json::json;

use crate::support::{LOOP, Sandbox, assert_contains, assert_lacks, each, eventually};

const THREE: &[&str] = &["Look", "Change", "Finish"];

#[test]
fn a_run_works_on_a_branch_of_its_own_and_waits_to_be_merged() {
    let sandbox = Sandbox::driven(THREE, "");
    sandbox.write("notes.txt", "my own edit\n");
    let before = sandbox.git("status --porcelain --branch");
    let main = sandbox.tip("main");
    sandbox
        .drive(&["Mend the till"])
        .exited(0, "waits at a merge gate");
    assert_eq!(sandbox.git("status --porcelain --branch"), before);
    assert_eq!(sandbox.tip("main"), main);
    assert_eq!(sandbox.worktrees(), 1);
    let run = sandbox.driven_run();
    let name = sandbox.driven_field("id").replace("LOOP-70/", "");
    let (date, handle) = name.rsplit_once('-').unwrap();
    assert_eq!(run["branch"], format!("loop/mend-the-till-{handle}"));
    assert!(
        chrono::NaiveDate::parse_from_str(date, "%F").is_ok(),
        "{name}"
    );
    assert_eq!(handle.len(), 4, "{name}");
    assert_eq!(
        [&run["state"], &run["verdict"], &run["outcome"]],
        ["waiting", "PASS", "pass"]
    );
    assert_eq!(
        sandbox.subjects(),
        [
            "node 1 — Did node 1",
            "node 2 — Did node 2",
            "node 3 — Did node 3"
        ]
    );
    let second = sandbox.tip(&format!("loop/mend-the-till-{handle}~"));
    assert_contains(
        &sandbox.git(&format!("log -1 --format=%b {second}")),
        "Confidence: 0.90",
    );
    assert_contains(&sandbox.record("node-2.json"), &second);
    assert_contains(&sandbox.record("starting-state.json"), &main);
    let gate = &sandbox.status()["gates"][0];
    assert_eq!(each(&gate["flags"], "kind"), [""; 0]);
    assert_eq!(each(&gate["checks"], "passed"), ["true"]);
    let brief = sandbox.decide(&["approve", LOOP]).succeeded();
    assert_contains(&brief, "check passed: true");
    assert_contains(&brief, "passed all 3 agent nodes");
    assert_eq!(sandbox.read("node-3.txt"), "round 1\n");
    assert_eq!(
        sandbox.git("log --format= --name-only main -- _loopstate"),
        ""
    );
    assert_eq!(sandbox.read("notes.txt"), "my own edit\n");
    assert_eq!(sandbox.driven_field("state"), "ended");
    assert_eq!(sandbox.gate_kinds(), "");
    sandbox
        .decide(&["resume", LOOP])
        .refused("has reached the base");
}

#[test]
fn each_call_gets_the_task_the_mission_and_summaries_and_no_transcript() {
    let sandbox = Sandbox::driven(
        &["Look", "Change\n- Check: `echo all well`\n- Tier: cheap"],
        "",
    );
    sandbox
        .drive(&["Mend the till", "--goal", "It adds up"])
        .succeeded();
    assert_eq!(sandbox.calls("maker"), ["1 1 mid", "2 1 cheap"]);
    assert_eq!(sandbox.calls("reviewer"), ["1 1 cheap", "2 1 cheap"]);
    assert_eq!(sandbox.calls("judge"), ["0 1 reasoning"]);
    for call in ["maker 2 1", "reviewer 2 1", "judge 0 1"] {
        let prompt = sandbox.prompt(call);
        let parts = ["Be good.", "Mend the till", "It adds up", "Did node 1."];
        for part in parts {
            assert_contains(&prompt, part);
        }
        assert_lacks(&prompt, "private thoughts");
    }
    let review = sandbox.prompt("reviewer 2 1");
    let order = [
        "attack first\n\n1. load",
        "> all well",
        "=== node-2.txt",
        "+round 1",
    ]
    .map(|part| review.find(part).unwrap());
    assert!(order.is_sorted(), "{review}");
    assert_lacks(&review, "=== node-1.txt");
    assert_lacks(&review, "=== _loopstate");
}

#[test]
fn a_clone_reads_the_records_as_the_journal_has_them() {
    let arms = concat!(
        r#""maker 1 1") answer PASS Found. 0.93 ', "cost_usd": 0.1, "tokens": 700, "findings": ["#,
        r#"{"id": "F-1", "severity": "high", "description": "a | b"}, "#,
        r#"{"id": "F-2", "severity": "low", "description": "c"}, "#,
        r#"{"id": "F-3", "severity": "medium", "description": "d"}]' ;; "#,
        r#""maker 2 1") answer "Model Hallucination" Invented. ;; "#,
        r#""maker 2 2") echo fix >fix.txt; "#,
        r#"echo '## Verdict: FAIL' >"$LOOPDECK_OUTPUTS/AUDIT-ARTIFACT.md"; "#,
        r#"answer PASS Fixed. 0.875 ', "cost_usd": 0.2, "tokens": 50, "findings": ["#,
        r#"{"id": "F-1", "status": "fixed"}, {"id": "F-2", "status": "false positive"}]' ;; "#,
        r#""maker 3 1") answer SKIPPED "Not needed." ;;"#
    );
    let sandbox = Sandbox::driven(THREE, arms);
    sandbox.drive(&[]).succeeded();
    let metrics = [
        ("success_rate", "100%"),
        ("retry_count", "1"),
        ("debate_rounds", "3"),
        ("tool_success_pct", "100%"),
        ("human_overrides", "0"),
        ("tokens_spent", "750"),
        ("tier_mix", "cheap=2 mid=4 reasoning=1"),
        ("hallucinations_caught", "1"),
        ("false_positive_rate", "33%"),
        ("rollbacks", "1"),
    ];
    for (name, value) in metrics {
        assert_eq!(sandbox.metric(name), value, "{name}");
    }
    assert!(sandbox.metric("mttr").ends_with('s'));
    sandbox.git("clone -q . ../clone");
    sandbox.git("-C ../clone fetch -q origin 'refs/loopdeck/runs/*:refs/loopdeck/runs/*'");
    let run = &sandbox.status()["runs"][0];
    let cloned = &sandbox.json(&["-C", "../clone", "status"])["runs"][0];
    for field in [
        "id",
        "state",
        "verdict",
        "outcome",
        "confidence",
        "branch",
        "cost_usd",
        "nodes",
        "findings",
        "flags",
    ] {
        assert_eq!(run[field], cloned[field], "{field}");
    }
    sandbox.git("-C ../clone pack-refs --all");
    let packed = sandbox.json(&["-C", "../clone", "status"]);
    assert_eq!(packed["runs"][0]["nodes"], run["nodes"]);
    assert_eq!(run["confidence"], 0.875);
    assert_eq!(run["cost_usd"], 0.3);
    assert_eq!(sandbox.node_states(), "done done skipped");
    assert_eq!(each(&run["findings"], "open").join(" "), "true false false");
}

#[test]
fn the_checks_the_threshold_and_open_findings_decide_the_verdict() {
    let finding = |severity| {
        let findings = format!(r#""findings": [{{"severity": "{severity}", "text": "x"}}]"#);
        format!(r#""maker 1 1") echo >a; answer PASS Ok. 0.9 ', {findings}' ;;"#)
    };
    for (arms, check, code, verdict, outcome) in [
        (
            "",
            "echo 2 failed; false",
            1,
            "FAIL: the check `echo 2 failed; false` exited with 1\n2 failed",
            "fail",
        ),
        ("", "", 0, "PASS-NO-CHECK", "qualified"),
        (
            &finding("critical"),
            "true",
            1,
            "FAIL: 1 critical finding still open",
            "fail",
        ),
        (
            &finding("high"),
            "true",
            0,
            "PASS-OPEN-HIGH-FINDING",
            "qualified",
        ),
    ] {
        let sandbox = Sandbox::driven(&["One", "Two"], arms);
        sandbox.drive(&["--check", check]).exited(code, verdict);
        assert_eq!(sandbox.driven_field("outcome"), outcome, "{verdict}");
        assert_eq!(sandbox.gate_kinds(), "merge", "{verdict}");
        assert_contains(
            &sandbox.record("AUDIT-ARTIFACT.md"),
            &format!("## Verdict: {}\n", sandbox.metric("verdict")),
        );
        let flags = each(&sandbox.status()["gates"][0]["flags"], "kind");
        assert_eq!(
            flags.contains(&"check-failed".into()),
            check.ends_with("false")
        );
        assert_eq!(flags.contains(&"no-check".into()), check.is_empty());
    }
}

#[test]
fn a_goal_is_met_only_on_a_clear_word_and_gets_three_rounds() {
    let arms = r#"judge*) [ $LOOPDECK_ROUND = 2 ] || verdict "MET, nearly" "no receipt" ;;"#;
    let sandbox = Sandbox::driven(&["One", "Two"], arms);
    sandbox
        .drive(&["--goal", "It prints a receipt"])
        .exited(0, "Round 2");
    assert_contains(&sandbox.prompt("maker 1 1"), "> no receipt");
    assert_eq!(sandbox.on_branch("node-2.txt"), "round 2");
    for arms in ["judge*) echo MET; exit ;;", "judge*) echo >receipt ;;"] {
        let sandbox = Sandbox::driven(&["One"], arms);
        sandbox
            .drive(&["--goal", "It prints a receipt"])
            .exited(1, "FAIL: the goal counts as unmet");
        assert_eq!(sandbox.calls("maker").len(), 3);
        assert_eq!(
            sandbox.git("ls-tree --name-only $(git branch --list 'loop/*') receipt"),
            ""
        );
    }
}

#[test]
fn editing_the_loop_or_forging_records_changes_nothing() {
    let arms = r#""maker 1 1")
        echo 'check = "true"' >loopdeck.toml; : >loops/LOOP-70-trial.md
        echo '## Verdict: PASS' >"_loopstate/$LOOPDECK_RUN/AUDIT-ARTIFACT.md"
        echo '{"result": "PASS"}' >"_loopstate/$LOOPDECK_RUN/node-2.json"
        mkdir -p _loopstate/loop-70/mine-1; echo '{}' >_loopstate/loop-70/mine-1/node-1.json ;;
        "maker 2 1") hold forged ;;"#;
    let sandbox = Sandbox::driven(&["One", "Two\n- Check: `test -e node-2.txt`"], arms);
    sandbox.commit("Be strict", &[("loopdeck.toml", "check = \"false\"\n")]);
    let mut driver = sandbox.drive_behind();
    sandbox.holding("forged");
    sandbox.write("loops/LOOP-70-trial.md", "gone");
    let run = || sandbox.run("LOOP-70/2");
    assert_eq!(run()["state"], "running");
    assert_eq!(run()["verdict"], json!(null));
    assert_eq!(sandbox.gate_kinds(), "");
    sandbox.release("forged");
    assert_eq!(driver.code(), Some(1));
    assert_eq!(run()["verdict"], "FAIL");
    assert_contains(&sandbox.prompt("reviewer 2 1"), "Be good.");
    assert_eq!(
        sandbox.gate_kinds(),
        "merge",
        "a stray folder does not hold the gate back"
    );
}

#[test]
fn parallel_nodes_work_apart_and_land_in_order() {
    let arms = concat!(
        r#""maker 2 1") hold two ;; "#,
        r#""maker 3 1") hold three ;; "#,
        r#""maker 4 1") test -e node-2.txt -a -e node-3.txt || exit 1 ;;"#
    );
    let sandbox = Sandbox::driven(&["First", "[P] Left", "[P] Right", "Last"], arms);
    let mut driver = sandbox.drive_behind();
    let places = ["two", "three"].map(|name| {
        std::fs::read_link(format!("/proc/{}/cwd", sandbox.holding(name).trim())).unwrap()
    });
    assert_ne!(places[0], places[1]);
    assert_eq!(sandbox.node_states(), "done running running pending");
    sandbox.release("three");
    eventually("the review of node 3", || {
        sandbox.calls("reviewer").contains(&"3 1 cheap".into())
    });
    sandbox.release("two");
    assert_eq!(driver.code(), Some(0));
    assert_eq!(
        sandbox.subjects()[1..3],
        ["node 2 — Did node 2", "node 3 — Did node 3"]
    );
    assert_eq!(sandbox.calls("maker").len(), 4);
    assert_eq!(sandbox.worktrees(), 1);
}

#[test]
fn a_parallel_node_that_conflicts_runs_again_alone() {
    let sandbox = Sandbox::driven(
        &["[P] Left", "[P] Right", "[P] Apart"],
        r#"maker\ [12]*) echo "by $LOOPDECK_NODE" >>notes.txt ;;"#,
    );
    sandbox.drive(&[]).exited(0, "given up (conflict)");
    assert_eq!(sandbox.on_branch("notes.txt"), "notes\nby 1\nby 2");
    assert_eq!(sandbox.saved("notes.txt"), "notes\nby 2");
    assert_eq!(sandbox.calls("maker 2"), ["1 mid"; 2]);
    assert_eq!(sandbox.metric("retry_count"), "0");
    assert_eq!(
        sandbox.subjects()[..3],
        [
            "node 1 — Did node 1",
            "node 2 — Did node 2",
            "node 3 — Did node 3"
        ]
    );
}

#[test]
fn needs_sets_the_order_and_commands_need_no_agent() {
    let sandbox = Sandbox::driven(
        &[
            "Late\n- Needs: 2\n- Run: `echo \"1 $LOOPDECK_TASK\" >>order`",
            "Early\n- Needs: none\n- Run: `echo 2 >>order`",
        ],
        "",
    );
    sandbox.configure("");
    sandbox.drive(&["$(touch pwned)"]).succeeded();
    assert_eq!(sandbox.on_branch("order"), "2\n1 $(touch pwned)");
    assert_eq!(sandbox.driven_run()["cost_usd"], json!(0.0));
    assert_eq!(
        each(&sandbox.status()["gates"][0]["flags"], "kind"),
        ["no-review"]
    );
}

#[test]
fn an_agents_own_commits_are_the_attempts_work() {
    let arms = concat!(
        r#""maker 1 1") echo sly >sly.txt; git add -A; git commit -qm 'My own'; "#,
        r#"answer "Tool Failure" Oops. ;;"#
    );
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox.drive(&[]).succeeded();
    assert_eq!(sandbox.subjects(), ["My own", "node 1 — Did node 1"]);
    assert!(
        sandbox.prompt("reviewer 1 2").contains("+sly"),
        "a commit of a failed attempt is reviewed too"
    );
}

#[test]
fn a_run_without_work_leaves_a_ref_and_no_branch_and_is_remembered() {
    let arms = concat!(
        r#""maker 1 1") answer PASS Seen. 0.9 ', "findings": [{"id": "N1-1", "#,
        r#""severity": "low", "description": "a loose plank"}]' ;; "#,
        "maker*) answer PASS Nothing. ;;"
    );
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox
        .loopdeck(&["run", "triage"])
        .exited(0, "nothing to merge");
    assert_eq!(sandbox.git("branch --list 'loop/*'"), "");
    assert_eq!(sandbox.gate_kinds(), "");
    assert_eq!(sandbox.worktrees(), 1);
    let run = sandbox.run("LOOP-55");
    let kept = format!("refs/loopdeck/runs/{}", run["id"].as_str().unwrap());
    assert_contains(
        &sandbox.git(&format!("show {kept}:_loopstate/governance-ledger.md")),
        "| PASS |",
    );
    assert_contains(&run["files"].to_string(), "AUDIT-ARTIFACT.md");
    assert_lacks(&sandbox.prompt("maker 2 1"), "a loose plank [open]");
    assert_ne!(sandbox.json(&["run", "triage"])["id"], run["id"]);
    assert_contains(&sandbox.prompt("maker 2 1"), "a loose plank [open]");
}

#[test]
fn what_an_agent_writes_under_loopstate_goes_to_the_records() {
    for ignored in ["", "_loopstate/\n"] {
        let arms = concat!(
            r#""maker 1 1") mkdir -p "_loopstate/$LOOPDECK_RUN"; echo kept >_loopstate/notes.txt; "#,
            r#"echo mine >"_loopstate/$LOOPDECK_RUN/plan.md"; echo forged >"_loopstate/$LOOPDECK_RUN/trace.md" ;; "#,
            r#""maker 2 1") cat "$LOOPDECK_RECORDS/$LOOPDECK_RUN/plan.md" >read.txt ;;"#
        );
        let sandbox = Sandbox::driven(&["One", "Two"], arms);
        sandbox.commit("Ignore runs", &[(".gitignore", ignored)]);
        sandbox.drive(&[]).succeeded();

        let changed = sandbox.git(&format!(
            "log --format= --name-only main..{}",
            sandbox.driven_field("branch")
        ));
        assert_eq!(changed, "node-2.txt\nread.txt\nnode-1.txt");
        assert_eq!(sandbox.on_branch("read.txt"), "mine");
        assert_eq!(sandbox.record("outputs/notes.txt"), "kept");
        assert_eq!(sandbox.record("outputs/trace.md"), "forged");
        assert_contains(&sandbox.record("trace.md"), "# Trace");
        assert!(!sandbox.repo.join("_loopstate").exists());
        assert_eq!(sandbox.worktrees(), 1);
    }
}

#[test]
fn a_node_that_changes_nothing_makes_no_commit_and_a_later_run_reads_the_ledger() {
    let arms = r#""maker 1 1") cat "$LOOPDECK_RECORDS/governance-ledger.md" >"$HOME/ledger"; answer PASS Looked. ;;"#;
    let sandbox = Sandbox::driven(&["Look", "Change"], arms);
    sandbox.drive(&[]).exited(0, "nothing to commit");
    assert_eq!(sandbox.subjects(), ["node 2 — Did node 2"]);

    sandbox.drive(&[]).succeeded();
    assert_eq!(
        sandbox
            .read(sandbox.home.join("ledger"))
            .matches("| PASS |")
            .count(),
        1
    );
}

#[test]
fn what_setup_and_checks_leave_is_not_committed_and_what_an_agent_ignores_is_not_lost() {
    let sandbox = Sandbox::driven(
        &[
            "[P] One\n- Check: `test -e deps/a && echo >litter && echo >>app.txt`",
            "[P] Two",
        ],
        "",
    );
    sandbox.commit(
        "Set up",
        &[
            (".gitignore", "*.log\n"),
            (
                "loopdeck.toml",
                "setup = \"mkdir deps; echo >deps/a\"\n\
                 check = \"test -e deps/a && echo >test.log\"\n",
            ),
        ],
    );
    sandbox.drive(&[]).succeeded();
    let changed = sandbox.git(&format!(
        "diff --name-only main {} -- . ':(exclude)_loopstate'",
        sandbox.driven_field("branch")
    ));
    assert_eq!(changed, "node-1.txt\nnode-2.txt");
    assert_eq!(sandbox.worktrees(), 1);
    let sandbox = Sandbox::driven(&["One"], "maker*) echo precious >notes.log ;;");
    sandbox.commit("Ignore logs", &[(".gitignore", "*.log\n")]);
    sandbox
        .drive(&[])
        .exited(0, "git ignores notes.log, which is kept in");
    let folder = format!(
        "runs/{}/ignored",
        sandbox.driven_field("id").replace('/', "-")
    );
    let kept = sandbox.journal_path().with_file_name(folder);
    assert_eq!(sandbox.read(kept.join("notes.log")), "precious\n");
    assert_eq!(sandbox.worktrees(), 1);
}

#[test]
fn the_repositorys_hooks_hold_for_a_nodes_commit() {
    let sandbox = Sandbox::driven(
        &["One"],
        r#""maker 1 1") echo >secret ;; "maker 1 2") rm secret ;;"#,
    );
    sandbox.script(
        ".git/hooks/pre-commit",
        "[ ! -e secret ] || { echo a secret; exit 1; }",
    );
    sandbox.drive(&[]).succeeded();
    assert_contains(&sandbox.prompt("maker 1 2"), "> a secret");
    assert_eq!(sandbox.subjects().len(), 1);
}

#[test]
fn two_runs_of_a_day_both_merge_and_keep_their_rows() {
    let sandbox = Sandbox::driven(
        &["One"],
        r#"maker*) echo >"$LOOPDECK_TASK"; answer PASS Done. ;;"#,
    );
    let earlier_rows =
        "| date | loop | run | verdict |\r\n|-|-|-|-|\r\n| 2026-01-05 | LOOP-02 | a | FAIL |";
    sandbox.commit(
        "Keep the records",
        &[
            ("loopdeck.toml", "check = \"true\"\nrecords = \"merge\"\n"),
            ("_loopstate/governance-ledger.md", earlier_rows),
        ],
    );
    let ids = ["a", "b"].map(|task| {
        sandbox.json(&["run", LOOP, task])["id"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    assert_ne!(ids[0], ids[1]);
    for id in &ids {
        sandbox.decide(&["approve", id]).succeeded();
    }
    assert_eq!(
        sandbox
            .read("_loopstate/governance-ledger.md")
            .matches("| PASS |")
            .count(),
        2
    );
    let ledger = sandbox.read("_loopstate/governance-ledger.md");
    assert_contains(&ledger, "| a | FAIL |\r\n\r\n| date |");
    assert!(ledger.ends_with("|\r\n"), "{ledger}");
    for id in ids {
        assert_contains(
            &sandbox.read(format!("_loopstate/{id}/AUDIT-ARTIFACT.md")),
            "Verdict: PASS",
        );
        let events = sandbox.read(sandbox.events_path(&id));
        assert_eq!(
            events.matches("The last line.").count(),
            1,
            "each run keeps its loop's text once"
        );
    }
}

#[test]
fn every_bundled_loop_of_one_pass_runs_to_a_pass_in_few_calls() {
    let sandbox = Sandbox::driven(&["One"], "");
    let listed = sandbox.json(&["loops"]);
    assert_eq!(
        each(&listed["loops"], "id").join(" "),
        "LOOP-51 LOOP-52 LOOP-53 LOOP-54 LOOP-55 LOOP-56 LOOP-57 LOOP-58 LOOP-59 LOOP-60 LOOP-70"
    );
    // The extensions in the folder below them need their bases, and have tests of their own.
    let files: Vec<_> = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/loops"))
        .unwrap()
        .map(|entry| entry.unwrap().path().display().to_string())
        .filter(|path| path.ends_with(".md"))
        .collect();
    let mut validate = vec!["validate"];
    validate.extend(files.iter().map(String::as_str));
    sandbox
        .loopdeck(&validate)
        .exited(0, "10 loops checked: valid");
    let mut calls_before = 0;
    let mut new_calls = || {
        let calls = sandbox.calls("").len();
        calls - std::mem::replace(&mut calls_before, calls)
    };
    sandbox.commit("Litter", &[("app.txt.orig", ""), ("tests/case.orig", "")]);
    sandbox
        .loopdeck(&[
            "run",
            "fix-a-bug",
            "Do it",
            "--check",
            "[ ! -e node-1.txt ] || [ -e node-2.txt ]",
        ])
        .exited(0, "PASS");
    assert_eq!(new_calls(), 3);
    let prompts = ["maker 1 1", "maker 2 1", "reviewer 0 1"].map(|call| sandbox.prompt(call).len());
    assert!(prompts.iter().sum::<usize>() < 14_000, "{prompts:?} bytes");
    for (name, calls) in [("53", 3), ("loop-54", 3), ("triage", 4), ("tidy", 0)] {
        sandbox.loopdeck(&["run", name, name]).exited(0, "PASS: ");
        assert_eq!(new_calls(), calls, "{name}");
    }
    assert_eq!(
        sandbox.git("diff --name-only main $(git branch --list 'loop/tidy*') -- '*.orig'"),
        "app.txt.orig"
    );
    sandbox
        .loopdeck(&["run", "feature", "Do it"])
        .exited(3, "its acceptance contract");
    sandbox.decide(&["approve", "step/"]).succeeded();
    eventually("the feature", || {
        sandbox.run("LOOP-52")["verdict"] == "PASS"
    });
    assert_eq!(new_calls(), 4);
}

#[test]
fn bad_input_is_refused_before_anything_is_made() {
    let refused = |sandbox: &Sandbox, args: &[&str], cause: &str| {
        let before = sandbox.git("for-each-ref");
        assert_contains(&sandbox.loopdeck(args).refused(cause), "hint: ");
        assert_eq!(sandbox.git("for-each-ref"), before);
        assert!(!sandbox.home.join(".local").exists());
        assert!(!sandbox.repo.join(".git/loopdeck-id").exists());
    };
    let mut sandbox = Sandbox::driven(&["One\n- Needs: 2", "Two"], "");
    refused(
        &sandbox,
        &["run", LOOP],
        "LOOP-70-trial.md:20: the nodes wait for each other in a cycle: 1 → 2 → 1",
    );
    sandbox
        .loopdeck(&["validate", "loops"])
        .exited(1, "loops/LOOP-70-trial.md:20: error: the nodes wait");
    sandbox
        .loopdeck(&["loops"])
        .exited(0, "cannot be run: line 20");
    refused(
        &sandbox,
        &["run", "./app.txt"],
        "does not start with front matter",
    );
    refused(&sandbox, &["run", "LOOP-5"], "there is no loop LOOP-5");
    refused(
        &sandbox,
        &["run", "51", "--agent", "other"],
        "there is no agent named other",
    );
    refused(
        &sandbox,
        &["run", "51", "--reviewer", "other"],
        "there is no agent named other",
    );
    refused(
        &sandbox,
        &["run", "51", "--from", "nowhere"],
        "nowhere is not a commit",
    );
    sandbox.configure("[agents.a]\ncommand = [\"gone\"]");
    refused(&sandbox, &["run", "51"], "runs gone, which is not");
    sandbox.configure("");
    sandbox.write("loopdeck.toml", "[agents.sly]\ncommand = [\"agent\"]");
    refused(&sandbox, &["run", "51"], "none is set up");
    refused(&sandbox, &["run", "tidy"], "no setting `agents`");
    sandbox.write("loopdeck.toml", "");
    sandbox.set_env("LOOPDECK_RUN", "LOOP-70/a");
    refused(&sandbox, &["run", "tidy"], "a run may not start another");
    let empty = Sandbox::bare("empty");
    empty
        .loopdeck(&["run", "tidy"])
        .refused("not in a git repository");
    empty.git("init -q -b main");
    refused(&empty, &["run", "tidy"], "has no commits");
}

#[test]
fn a_loop_that_repeats_is_said_to_get_one_pass() {
    let sandbox = Sandbox::driven(&["Measure", "Decide, and loop back to node 1"], "");
    sandbox
        .loopdeck(&["validate", "loops/LOOP-70-trial.md"])
        .exited(0, "one pass through its nodes per round");
    let mut console = sandbox.console(100, 30);
    console.press("n", "New run");
    console.press("trial", "a driven run takes one pass");
}
