//! A driven run from its start to its merge: the graph, the prompts, the commits and the records.

use crate::support::*;

const THREE: &[&str] = &["Look", "Change", "Finish"];

#[test]
fn a_run_works_on_a_branch_of_its_own_and_waits_to_be_merged() {
    let sandbox = Sandbox::driven(THREE, "");
    sandbox.write("notes.txt", "my own edit\n");
    let (before, main) = (
        sandbox.git("status --porcelain --branch"),
        sandbox.tip("main"),
    );
    sandbox
        .drive(&["Mend the till"])
        .exited(0, "waits at a merge gate");
    assert_eq!(
        (
            sandbox.git("status --porcelain --branch"),
            sandbox.tip("main"),
            sandbox.worktrees()
        ),
        (before, main.clone(), 1)
    );
    let (run, name) = (
        sandbox.driven_run(),
        sandbox.driven_field("id").replace("LOOP-70/", ""),
    );
    assert_eq!(run["branch"], format!("loop/LOOP-70-{name}"));
    let (date, handle) = name.rsplit_once('-').unwrap();
    assert!(
        chrono::NaiveDate::parse_from_str(date, "%F").is_ok() && handle.len() == 4,
        "{name}"
    );
    assert_eq!(
        [&run["state"], &run["verdict"], &run["outcome"]],
        ["waiting", "PASS", "pass"]
    );
    assert_eq!(
        sandbox.subjects(),
        [
            "node 1 — Did node 1",
            "node 2 — Did node 2",
            "node 3 — Did node 3",
            "record — PASS"
        ]
    );
    let second = sandbox.tip(&format!("loop/LOOP-70-{name}~2"));
    assert!(
        sandbox
            .git(&format!("log -1 --format=%b {second}"))
            .contains("Confidence: 0.90")
    );
    assert!(
        sandbox.record("node-2.json").contains(&second)
            && sandbox.record("starting-state.json").contains(&main)
    );
    let gate = &sandbox.status()["gates"][0];
    assert_eq!(
        (
            each(&gate["flags"], "kind"),
            each(&gate["checks"], "passed")
        ),
        (vec![], vec!["true".to_owned()])
    );
    let brief = sandbox.decide(&["approve", LOOP]).succeeded();
    assert!(
        brief.contains("check passed: true") && brief.contains("passed all 3 agent nodes"),
        "{brief}"
    );
    assert_eq!(
        (sandbox.read("node-3.txt"), sandbox.read("notes.txt")),
        ("round 1\n".into(), "my own edit\n".into())
    );
    assert_eq!(
        (sandbox.driven_field("state"), sandbox.gate_kinds()),
        ("ended".into(), "".into())
    );
    sandbox
        .decide(&["resume", LOOP])
        .refused("has reached the base");
}

#[test]
fn each_call_gets_the_whole_loop_and_summaries_and_no_transcript() {
    let sandbox = Sandbox::driven(
        &["Look", "Change\n- Check: `echo all well`\n- Tier: cheap"],
        "",
    );
    sandbox
        .drive(&["Mend the till", "--goal", "It adds up"])
        .succeeded();
    assert_eq!(sandbox.calls("maker"), ["1 1 mid", "2 1 cheap"]);
    assert_eq!(
        (sandbox.calls("reviewer"), sandbox.calls("judge")),
        (
            vec!["1 1 cheap".into(), "2 1 cheap".into()],
            vec!["0 1 reasoning".into()]
        )
    );
    for call in ["maker 2 1", "reviewer 2 1", "judge 0 1"] {
        let prompt = sandbox.prompt(call);
        let parts = [
            &sandbox.read("loops/LOOP-70-trial.md"),
            "Mend the till",
            "It adds up",
            "Did node 1.",
        ];
        assert!(
            parts.iter().all(|part| prompt.contains(part.trim_end()))
                && !prompt.contains("private thoughts"),
            "{prompt}"
        );
    }
    let review = sandbox.prompt("reviewer 2 1");
    let order = [
        "attack first\n\n- load",
        "\"confidence\": 0.9",
        "> all well",
        "=== node-2.txt",
        "+round 1",
    ]
    .map(|part| review.find(part).unwrap());
    assert!(
        order.is_sorted()
            && !review.contains("=== node-1.txt")
            && !review.contains("=== _loopstate"),
        "{review}"
    );
}

#[test]
fn a_clone_reads_the_records_as_the_journal_has_them() {
    let arms = r#"
        "maker 1 1") answer PASS Found. 0.93 ', "cost_usd": 0.1, "tokens": 700, "findings": [{"id": "F-1", "severity": "high", "description": "a | b"}, {"id": "F-2", "severity": "low", "description": "c"}, {"id": "F-3", "severity": "medium", "description": "d"}]' ;;
        "maker 2 1") answer "Model Hallucination" Invented. ;;
        "maker 2 2") echo fix >fix.txt; echo '## Verdict: FAIL' >"$LOOPDECK_OUTPUTS/AUDIT-ARTIFACT.md"
            answer PASS Fixed. 0.875 ', "cost_usd": 0.2, "tokens": 50, "findings": [{"id": "F-1", "status": "fixed"}, {"id": "F-2", "status": "false positive"}]' ;;
        "maker 3 1") answer SKIPPED "Not needed." ;;"#;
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
    assert_eq!(
        metrics.map(|(name, _)| (name, sandbox.metric(name))),
        metrics.map(|(name, value)| (name, value.to_owned()))
    );
    assert!(sandbox.metric("mttr").ends_with('s'));
    sandbox.git("clone -q . ../clone");
    let (own, cloned) = (
        &sandbox.status()["runs"][0],
        &sandbox.json(&["-C", "../clone", "status"])["runs"][0],
    );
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
        assert_eq!(own[field], cloned[field], "{field}");
    }
    assert_eq!([&own["confidence"], &own["cost_usd"]], [0.875, 0.3]);
    assert_eq!(
        (
            sandbox.node_states(),
            each(&own["findings"], "open").join(" ")
        ),
        ("done done skipped".into(), "true false false".into())
    );
}

#[test]
fn the_checks_the_threshold_and_open_findings_decide_the_verdict() {
    let finding = |severity| {
        format!(
            r#""maker 1 1") echo >a; answer PASS Ok. 0.9 ', "findings": [{{"severity": "{severity}", "text": "x"}}]' ;;"#
        )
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
            r#""maker 1 1") echo >a; answer PASS Unsure. 0.8 ;;"#,
            "true",
            1,
            "the confidence of node 1 is 0.80, and a pass needs 0.85",
            "fail",
        ),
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
        assert_eq!(
            (sandbox.driven_field("outcome"), sandbox.gate_kinds()),
            (outcome.into(), "merge".into()),
            "{verdict}"
        );
        assert!(
            sandbox
                .record("AUDIT-ARTIFACT.md")
                .contains(&format!("## Verdict: {}\n", sandbox.metric("verdict")))
        );
        let flags = each(&sandbox.status()["gates"][0]["flags"], "kind");
        assert_eq!(
            [
                flags.contains(&"check-failed".into()),
                flags.contains(&"no-check".into())
            ],
            [check.ends_with("false"), check.is_empty()]
        );
    }
}

#[test]
fn a_goal_is_met_only_on_a_clear_word_and_gets_three_rounds() {
    let arms = r#"judge*) [ $LOOPDECK_ROUND = 2 ] || verdict "MET, nearly" "no receipt" ;;"#;
    let sandbox = Sandbox::driven(&["One", "Two"], arms);
    sandbox
        .drive(&["--goal", "It prints a receipt"])
        .exited(0, "Round 2");
    assert!(
        sandbox.prompt("maker 1 1").contains("> no receipt")
            && sandbox.on_branch("node-2.txt") == "round 2"
    );
    for arms in ["judge*) echo MET; exit ;;", "judge*) echo >receipt ;;"] {
        let sandbox = Sandbox::driven(&["One"], arms);
        sandbox
            .drive(&["--goal", "It prints a receipt"])
            .exited(1, "FAIL: the goal counts as unmet");
        assert_eq!(
            (
                sandbox.calls("maker").len(),
                sandbox.git("ls-tree --name-only $(git branch --list 'loop/*') receipt")
            ),
            (3, "".into())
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
    let own = || sandbox.run("LOOP-70/2");
    assert_eq!(
        (
            own()["state"].clone(),
            own()["verdict"].clone(),
            sandbox.gate_kinds()
        ),
        ("running".into(), ().into(), "".into())
    );
    sandbox.release("forged");
    assert_eq!(
        (driver.code(), own()["verdict"].clone()),
        (Some(1), "FAIL".into())
    );
    assert!(sandbox.prompt("reviewer 2 1").contains("The last line."));
    assert_eq!(
        sandbox.gate_kinds(),
        "merge",
        "a stray folder does not hold the gate back"
    );
}

#[test]
fn parallel_nodes_work_apart_and_land_in_order() {
    let arms = r#""maker 2 1") hold two ;; "maker 3 1") hold three ;; "maker 4 1") test -e node-2.txt -a -e node-3.txt || exit 1 ;;"#;
    let sandbox = Sandbox::driven(&["First", "[P] Left", "[P] Right", "Last"], arms);
    let mut driver = sandbox.drive_behind();
    let places = ["two", "three"].map(|name| {
        std::fs::read_link(format!("/proc/{}/cwd", sandbox.holding(name).trim())).unwrap()
    });
    assert!(places[0] != places[1] && sandbox.node_states() == "done running running pending");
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
    assert_eq!((sandbox.calls("maker").len(), sandbox.worktrees()), (4, 1));
}

#[test]
fn a_parallel_node_that_conflicts_runs_again_alone() {
    let sandbox = Sandbox::driven(
        &["[P] Left", "[P] Right", "[P] Apart"],
        r#"maker\ [12]*) echo "by $LOOPDECK_NODE" >>notes.txt ;;"#,
    );
    sandbox.drive(&[]).exited(0, "given up (conflict)");
    assert_eq!(
        (sandbox.on_branch("notes.txt"), sandbox.saved("notes.txt")),
        ("notes\nby 1\nby 2".into(), "notes\nby 2".into())
    );
    assert_eq!(
        (sandbox.calls("maker 2"), sandbox.metric("retry_count")),
        (vec!["1 mid".to_owned(); 2], "0".into())
    );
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
    assert_eq!(
        (
            sandbox.on_branch("order"),
            sandbox.driven_run()["cost_usd"].clone()
        ),
        ("2\n1 $(touch pwned)".into(), 0.0.into())
    );
    assert_eq!(
        each(&sandbox.status()["gates"][0]["flags"], "kind"),
        ["no-review"]
    );
}

#[test]
fn an_agents_own_commits_are_the_attempts_work() {
    let arms = r#""maker 1 1") echo sly >sly.txt; git add -A; git commit -qm 'My own'; answer "Tool Failure" Oops. ;;"#;
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox.drive(&[]).succeeded();
    assert_eq!(
        sandbox.subjects(),
        ["My own", "node 1 — Did node 1", "record — PASS"]
    );
    assert!(
        sandbox.prompt("reviewer 1 2").contains("+sly"),
        "a commit of a failed attempt is reviewed too"
    );
}

#[test]
fn a_run_without_work_leaves_a_ref_and_no_branch_and_is_remembered() {
    let arms = r#""maker 1 1") answer PASS Seen. 0.9 ', "findings": [{"id": "N1-1", "severity": "low", "description": "a loose plank"}]' ;;
        maker*) answer PASS Nothing. ;;"#;
    let sandbox = Sandbox::driven(&["One"], arms);
    sandbox
        .loopdeck(&["run", "triage"])
        .exited(0, "nothing to merge");
    assert_eq!(
        (
            sandbox.git("branch --list 'loop/*'"),
            sandbox.gate_kinds(),
            sandbox.worktrees()
        ),
        ("".into(), "".into(), 1)
    );
    let run = sandbox.run("LOOP-55");
    let kept = format!("refs/loopdeck/runs/{}", run["id"].as_str().unwrap());
    assert!(
        sandbox
            .git(&format!("show {kept}:_loopstate/governance-ledger.md"))
            .contains("| PASS |")
    );
    assert!(
        run["files"].to_string().contains("AUDIT-ARTIFACT.md")
            && !sandbox.prompt("maker 2 1").contains("a loose plank [open]")
    );
    assert_ne!(sandbox.json(&["run", "triage"])["id"], run["id"]);
    assert!(sandbox.prompt("maker 2 1").contains("a loose plank [open]"));
}

#[test]
fn where_loopstate_is_ignored_the_records_go_in_the_checkout() {
    let sandbox = Sandbox::driven(
        &["One"],
        r#"maker*) mkdir -p _loopstate; echo kept >_loopstate/notes.txt ;;"#,
    );
    sandbox.commit("Ignore runs", &[(".gitignore", "_loopstate/\n")]);
    sandbox.write(
        "_loopstate/governance-ledger.md",
        "\u{feff}| date | loop | run | verdict |\r\n|-|-|-|-|\r\n| 2026-01-05 | LOOP-02 | a | FAIL |",
    );
    sandbox.drive(&[]).succeeded();
    assert_eq!(
        (
            sandbox.subjects().len(),
            sandbox.record("node-1.json"),
            sandbox.git("status --porcelain")
        ),
        (1, "".into(), "".into())
    );
    assert!(
        sandbox
            .read(format!(
                "_loopstate/{}/AUDIT-ARTIFACT.md",
                sandbox.driven_field("id")
            ))
            .contains("Verdict: PASS")
    );
    let ledger = sandbox.read("_loopstate/governance-ledger.md");
    assert!(
        ledger.contains("| a | FAIL |\r\n\r\n| date |") && ledger.ends_with("|\r\n"),
        "{ledger}"
    );
    assert_eq!(
        (
            sandbox.read("_loopstate/notes.txt"),
            sandbox.worktrees(),
            sandbox.gate_kinds()
        ),
        ("kept\n".into(), 1, "merge".into())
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
            ("loopdeck.toml", "setup = \"mkdir deps; echo >deps/a\"\ncheck = \"test -e deps/a && echo >test.log\"\n"),
        ],
    );
    sandbox.drive(&[]).succeeded();
    let changed = sandbox.git(&format!(
        "diff --name-only main {} -- . ':(exclude)_loopstate'",
        sandbox.driven_field("branch")
    ));
    assert_eq!(
        (changed.as_str(), sandbox.worktrees()),
        ("node-1.txt\nnode-2.txt", 1)
    );
    let sandbox = Sandbox::driven(&["One"], "maker*) echo precious >notes.log ;;");
    sandbox.commit("Ignore logs", &[(".gitignore", "*.log\n")]);
    sandbox
        .drive(&[])
        .exited(0, "stays, since it alone holds notes.log");
    sandbox.decide(&["approve", LOOP]).succeeded();
    assert_eq!(
        sandbox.read(sandbox.worktree().join("notes.log")),
        "precious\n"
    );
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
    assert!(sandbox.prompt("maker 1 2").contains("> a secret") && sandbox.subjects().len() == 2);
}

#[test]
fn two_runs_of_a_day_both_merge_and_keep_their_rows() {
    let sandbox = Sandbox::driven(
        &["One"],
        r#"maker*) echo >"$LOOPDECK_TASK"; answer PASS Done. ;;"#,
    );
    let ids = ["a", "b"].map(|task| {
        sandbox.json(&["run", LOOP, task])["id"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    assert_ne!(ids[0], ids[1]);
    ids.iter()
        .for_each(|id| drop(sandbox.decide(&["approve", id]).succeeded()));
    assert_eq!(
        sandbox
            .read("_loopstate/governance-ledger.md")
            .matches("| PASS |")
            .count(),
        2
    );
    for id in ids {
        let events = sandbox.read(sandbox.events_path(&id));
        assert_eq!(
            events.matches("The last line.").count(),
            1,
            "each run keeps its loop's text once"
        );
    }
}

#[test]
fn every_bundled_loop_runs_to_a_pass() {
    let sandbox = Sandbox::driven(&["One"], "");
    let listed = sandbox.json(&["loops"]);
    assert_eq!(
        each(&listed["loops"], "id").join(" "),
        "LOOP-51 LOOP-52 LOOP-53 LOOP-54 LOOP-55 LOOP-56 LOOP-70"
    );
    sandbox
        .loopdeck(&["validate", concat!(env!("CARGO_MANIFEST_DIR"), "/loops")])
        .exited(0, "6 loops checked: valid");
    sandbox.commit("Litter", &[("app.txt.orig", ""), ("tests/case.orig", "")]);
    for name in ["fix-a-bug", "53", "loop-54", "triage", "tidy"] {
        sandbox
            .loopdeck(&["run", name, "Do it"])
            .exited(0, "PASS: ");
    }
    assert_eq!(
        sandbox.git("diff --name-only main $(git branch --list 'loop/LOOP-56*') -- '*.orig'"),
        "app.txt.orig"
    );
    sandbox
        .loopdeck(&["run", "feature", "Do it"])
        .exited(3, "its acceptance contract");
    sandbox.decide(&["approve", "step/"]).succeeded();
    eventually("the feature", || {
        sandbox.run("LOOP-52")["verdict"] == "PASS"
    });
}

#[test]
fn bad_input_is_refused_before_anything_is_made() {
    let refused = |sandbox: &Sandbox, args: &[&str], cause: &str| {
        let before = sandbox.git("for-each-ref");
        assert!(sandbox.loopdeck(args).refused(cause).contains("hint: "));
        assert_eq!(sandbox.git("for-each-ref"), before);
        assert!(
            !sandbox.home.join(".local").exists()
                && !sandbox.repo.join(".git/loopdeck-id").exists()
        );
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
    assert!(
        sandbox
            .loopdeck(&["loops"])
            .succeeded()
            .contains("cannot be run: line 20")
    );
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
