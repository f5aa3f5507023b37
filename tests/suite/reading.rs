//! Where runs are found, and what is made of their files.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{
    BRANCH, RUN, Sandbox, artifact, assert_contains, assert_lacks, checkpoint, each,
};

const LOOP: &str = "---\n\
     name: loop-tidy\n\
     loop-id: LOOP-01\n\
     ---\n\
     # Execution DAG\n\
     1. Map\n\
     2. [P] Left\n\
     3. [P] Right\n\
     4. Fix\n\
     # Exit Criteria\n\
     - Final confidence ≥ 0.95.\n";

fn file(name: &str) -> String {
    format!("_loopstate/{RUN}/{name}")
}

fn age(sandbox: &Sandbox, path: &str) {
    let touched = sandbox
        .command("touch")
        .args(["-t", "202601010000", path])
        .status();
    assert!(touched.unwrap().success());
}

#[test]
fn an_empty_folder_has_empty_lists_and_a_word_of_help() {
    let sandbox = Sandbox::bare("empty");
    assert_eq!(
        sandbox.status(),
        json!({"runs": [], "gates": [], "problems": []})
    );
    sandbox
        .loopdeck(&["status"])
        .exited(0, "_loopstate/<loop>/<run>/");
    sandbox.git("init -q");
    assert_eq!(sandbox.status()["problems"], json!([]));
    sandbox
        .loopdeck(&["-C", "missing", "status"])
        .refused("name a folder that exists");
}

#[test]
fn what_is_unknown_is_null() {
    let sandbox = Sandbox::bare("plain");
    sandbox.write(file("node-1-map.md"), "# Node 1\n\nMapped.\n");
    let run = &sandbox.status()["runs"][0];
    for field in [
        "verdict",
        "outcome",
        "confidence",
        "branch",
        "cost_usd",
        "nodes_total",
    ] {
        assert_eq!(run.get(field), Some(&json!(null)), "{field}");
    }
    assert_eq!(
        run["nodes"],
        json!([{"number": 1, "state": "done", "confidence": null}])
    );
}

#[test]
fn spend_is_summed_only_where_every_node_records_it() {
    let sandbox = Sandbox::bare("plain");
    sandbox.write(file("node-1.json"), r#"{"cost_usd": 0.25}"#);
    sandbox.write(file("node-2.json"), r#"{"cost_usd": 0.5}"#);
    assert_eq!(sandbox.run(RUN)["cost_usd"], 0.75);
    sandbox.write(file("node-3.json"), checkpoint(3));
    assert_eq!(sandbox.run(RUN)["cost_usd"], json!(null));
}

#[test]
fn storage_and_loose_files_are_not_runs() {
    let sandbox = Sandbox::bare("plain");
    for path in [
        "LOOP-01/baselines/report.md",
        "baselines/2026-03-01/sizes.md",
        "LOOP-01/trend.md",
        "notes.md",
        "LOOP-01/shots/a.png",
    ] {
        sandbox.write(format!("_loopstate/{path}"), "Some figures.\n");
    }
    sandbox.write("_loopstate/loop-02/nightly/verdict.md", "Verdict: PASS\n");
    assert_eq!(each(&sandbox.status()["runs"], "id"), ["loop-02/nightly"]);
}

#[test]
fn the_loop_file_gives_nodes_and_the_threshold() {
    for place in [
        "loops/tidy.md",
        ".claude/skills/tidy/SKILL.md",
        "../home/.config/loopdeck/loops/tidy.md",
        "../home/.claude/skills/tidy/SKILL.md",
    ] {
        let sandbox = Sandbox::bare("plain");
        sandbox.write(place, LOOP);
        sandbox.write(file("node-1.json"), checkpoint(1));
        assert_eq!(
            each(&sandbox.run(RUN)["nodes"], "state"),
            ["done", "running", "running", "pending"],
            "{place}"
        );
        sandbox.write(file("AUDIT-ARTIFACT.md"), artifact("main", "PASS"));
        assert_eq!(
            sandbox.run(RUN)["flags"][0]["text"],
            "says PASS at 0.90, below the loop's 0.95"
        );
    }
}

#[test]
fn a_branch_brings_its_loop_and_ledger_but_cannot_lower_the_operators_threshold() {
    let sandbox = Sandbox::new();
    sandbox.git("switch -qc loop/fix");
    let row = "| 2026-03-01 | LOOP-01 | 2026-03-01 | PASS | confidence 0.6 |\n";
    sandbox.commit(
        "Run",
        &[
            ("loops/a.md", &LOOP.replace("0.95", "0.5")),
            (&file("node-1.json"), "{}"),
            ("_loopstate/governance-ledger.md", row),
        ],
    );
    sandbox.git("switch -q main");
    let run = sandbox.run(RUN);
    assert_eq!(run["outcome"], json!("pass"));
    assert_eq!(run["threshold"], json!(0.5));
    assert_eq!(run["flags"], json!([]));
    sandbox.write("loops/a.md", LOOP);
    assert_eq!(
        each(&sandbox.run(RUN)["flags"], "kind"),
        ["pass-below-threshold"]
    );
}

#[test]
fn a_pass_with_an_open_critical_finding_is_flagged() {
    let sandbox = Sandbox::bare("plain");
    let report = |status| {
        format!(
            "{}\n| id | severity | status |\n|-|-|-|\n| F-1 | CRITICAL | {status} |\n",
            artifact("main", "PASS")
        )
    };
    sandbox.write(
        file("round-1-review.md"),
        "- F-1 CRITICAL: the token is logged\n",
    );
    sandbox.write(file("AUDIT-ARTIFACT.md"), report("OPERATOR-DEFERRED"));
    assert_eq!(each(&sandbox.run(RUN)["flags"], "kind"), ["open-critical"]);
    sandbox.write(file("AUDIT-ARTIFACT.md"), report("RESOLVED"));
    assert_eq!(sandbox.run(RUN)["flags"], json!([]));
}

#[test]
fn a_closed_finding_does_not_hide_an_open_critical_with_its_id() {
    for id in ["1", "F-1"] {
        let sandbox = Sandbox::bare("plain");
        let table =
            |row| format!("\n| id | severity | issue | status |\n|-|-|-|-|\n| {id} | {row} |\n");
        sandbox.write(
            file("AUDIT-ARTIFACT.md"),
            artifact("main", "PASS") + &table("low | typo | fixed"),
        );
        sandbox.write(file("security.md"), table("critical | injection | open"));
        assert_eq!(
            each(&sandbox.run(RUN)["flags"], "kind"),
            ["open-critical"],
            "{id}"
        );
    }
}

#[test]
fn a_rounds_verdict_does_not_end_the_run() {
    let sandbox = Sandbox::bare("plain");
    sandbox.write(file("round-1-critique.md"), "# Critique\n\nVerdict: PASS\n");
    sandbox.write(file("plan.md"), "# Review of the plan\n\nVerdict: PASS\n");
    assert_eq!(sandbox.run(RUN)["state"], json!("running"));
    assert_eq!(sandbox.run(RUN)["outcome"], json!(null));
    for name in ["round-1-critique.md", "plan.md"] {
        age(&sandbox, &file(name));
    }
    assert_eq!(sandbox.run(RUN)["state"], "quiet");
}

#[test]
fn a_retry_stands_over_the_attempt_before_it() {
    let sandbox = Sandbox::bare("plain");
    sandbox.write(
        file("node-1.json"),
        r#"{"result": "Tool Failure", "confidence": 0.3}"#,
    );
    sandbox.write(file("node-1-notes.md"), "Some notes.\n");
    assert_eq!(
        sandbox.status()["runs"][0]["nodes"],
        json!([{"number": 1, "state": "failed", "confidence": 0.3}])
    );
    sandbox.write(
        file("node-1-attempt-2.json"),
        r#"{"result": "PASS", "confidence": 0.8}"#,
    );
    assert_eq!(
        sandbox.status()["runs"][0]["nodes"],
        json!([{"number": 1, "state": "done", "confidence": 0.8}])
    );
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let report = artifact("loop/a", "PASS-NO-LOAD");
    let utf16: Vec<u8> = format!("\u{feff}{report}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let forms = [
        format!("\u{feff}{}", report.replace('\n', "\r\n")).into_bytes(),
        utf16,
        report.replace('\n', "  \r\r").into_bytes(),
    ];
    for (name, bytes) in [
        "AUDIT-ARTIFACT.md",
        "audit-artifact.md",
        "Audit_Artifact.MD",
    ]
    .into_iter()
    .zip(forms)
    {
        let sandbox = Sandbox::bare("plain");
        sandbox.write(file(name), bytes);
        let run = sandbox.run(RUN);
        assert_eq!(run["outcome"], "qualified", "{name}");
        assert_eq!(run["confidence"], json!(0.9), "{name}");
        assert_eq!(run["branch"], "loop/a", "{name}");
    }
}

#[test]
fn a_fresh_clone_does_not_make_old_runs_live() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("GIT_AUTHOR_DATE", "2026-01-05T10:00:00Z");
    sandbox.commit(
        "Run",
        &[("_loopstate/LOOP-01/undated/node-1.json", &checkpoint(1))],
    );
    sandbox.git("clone -q . ../clone");
    let run = || sandbox.json(&["-C", "../clone", "show", "undated"]);
    assert_eq!(run()["state"], json!("quiet"));
    assert_eq!(run()["changed_at"], json!("2026-01-05T10:00:00Z"));
    sandbox.write(
        "../clone/_loopstate/LOOP-01/undated/node-2.json",
        checkpoint(2),
    );
    assert_eq!(run()["state"], "running");
}

#[test]
fn runs_are_found_in_worktrees_and_on_any_branch_and_shown_once() {
    let sandbox = Sandbox::finished_run();
    sandbox.run_on_branch("any-name", "LOOP-02/remote", "PASS", &[]);
    sandbox.git("update-ref refs/remotes/origin/any-name any-name && git branch -qD any-name");
    sandbox.write(".git/info/exclude", "_loopstate/LOOP-03\n");
    sandbox.git("worktree add -q ../linked loop/fix");
    sandbox.write(
        "../linked/_loopstate/LOOP-03/ignored/node-1.json",
        checkpoint(1),
    );
    let mut ids = each(&sandbox.status()["runs"], "id");
    ids.sort();
    assert_eq!(ids, [RUN, "LOOP-02/remote", "LOOP-03/ignored"]);
    sandbox.write(
        format!("../linked/{}", file("AUDIT-ARTIFACT.md")),
        artifact(BRANCH, "FAIL"),
    );
    assert_eq!(
        sandbox.run(RUN)["outcome"],
        "fail",
        "the newest copy is the one on show"
    );
}

#[test]
fn state_dirs_adds_folders_inside_the_repository_only() {
    let sandbox = Sandbox::new();
    sandbox.write("web/_loopstate/LOOP-01/a/node-1.json", checkpoint(1));
    sandbox.write("loopdeck.toml", "state_dirs = [\"./web/_loopstate\"]");
    assert_eq!(each(&sandbox.status()["runs"], "id"), ["LOOP-01/a"]);
    sandbox.write("loopdeck.toml", "state_dirs = [\"../home\"]");
    assert_contains(
        &each(&sandbox.status()["problems"], "cause")[0],
        "not a folder inside the repository",
    );
}

#[test]
fn one_bad_file_spoils_one_row() {
    let sandbox = Sandbox::bare("plain");
    sandbox.write(file("node-1.json"), checkpoint(1));
    sandbox.write(file("node-2.json"), "{\"node\": 2,\n");
    sandbox.write(file("node-3.json"), "[".repeat(200_000));
    sandbox.write(file("node-4.md"), vec![b'x'; 9 << 20]);
    sandbox.write(sandbox.aside("secret.md"), "Verdict: PASS\n");
    symlink(
        sandbox.aside("secret.md"),
        sandbox.repo.join(file("AUDIT-ARTIFACT.md")),
    )
    .unwrap();
    symlink(".", sandbox.repo.join(file("again"))).unwrap();
    let fifo = sandbox.repo.join(file("node-5.json"));
    let mkfifo = std::process::Command::new("mkfifo").arg(fifo).status();
    assert!(mkfifo.unwrap().success());
    if cfg!(target_os = "linux") {
        sandbox.write(
            sandbox
                .repo
                .join(file(""))
                .join(std::ffi::OsStr::from_bytes(b"\xff.md")),
            "x",
        );
    }
    let status = sandbox.status();
    assert_eq!(status["runs"][0]["outcome"], json!(null));
    assert_eq!(each(&status["runs"][0]["nodes"], "number"), ["1"]);
    assert_eq!(
        each(&status["problems"], "path"),
        [
            "AUDIT-ARTIFACT.md",
            "node-2.json",
            "node-3.json",
            "node-4.md",
            "node-5.json"
        ]
        .map(file)
    );
    let expected = [
        "link",
        "ends early (line 2)",
        "recursion limit",
        "over the limit of 8 MiB",
        "special file",
    ];
    for (cause, expected) in each(&status["problems"], "cause").iter().zip(expected) {
        assert_contains(cause, expected);
    }
}

#[test]
fn text_from_a_run_stays_text() {
    let sandbox = Sandbox::bare("plain");
    let verdict = "HALTED \x1b]0;owned\x07 \u{9b}2J \u{202e}";
    sandbox.write(
        "_loopstate/LOOP-01/a\x1b[31m1/AUDIT-ARTIFACT.md",
        artifact("main", verdict),
    );
    for args in [
        &["status"][..],
        &["status", "--json"],
        &["show", "LOOP-01"],
        &["show", "halt/"],
        &["show", "\x1b"],
    ] {
        let text = sandbox.loopdeck(args).text;
        assert!(text.contains("owned"), "{args:?}: {text:?}");
        assert!(
            !text.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
            "{args:?}: {text:?}"
        );
    }
    assert_eq!(
        sandbox.status()["runs"][0]["verdict"],
        verdict,
        "JSON keeps the value"
    );
    let output = sandbox.console(80, 24).output();
    assert_contains(&output, "␛]0;owned");
    assert_lacks(&output, "\x1b]0;owned");
    assert!(!output.contains(['\u{9b}', '\u{202e}']));
}

#[test]
fn looking_changes_nothing_and_runs_nothing() {
    let sandbox = Sandbox::new();
    sandbox.commit(
        "Drivers",
        &[(".gitattributes", "* merge=trap filter=trap diff=trap\n")],
    );
    sandbox.run_on_branch(
        BRANCH,
        RUN,
        "PASS",
        &[("app.txt", "ONE\ntwo\nthree\nfour\nfive\nsix\nseven\n")],
    );
    sandbox.commit(
        "Go on",
        &[("app.txt", "one\ntwo\nthree\nfour\nfive\nsix\nSEVEN\n")],
    );
    sandbox.git("switch -q loop/fix");
    for setting in [
        "merge.trap.driver",
        "filter.trap.clean",
        "filter.trap.smudge",
        "diff.trap.textconv",
        "core.fsmonitor",
    ] {
        sandbox.git(&format!("config {setting} 'touch ran; cat'"));
    }
    sandbox.write("notes.txt", "edited\n");
    let listing = || {
        sandbox
            .command("find")
            .args([".", "-printf", "%p %T@ %s\n"])
            .output()
            .unwrap()
            .stdout
    };
    let before = listing();
    sandbox
        .loopdeck(&["show", "merge/"])
        .exited(0, "left out of a merge: notes.txt");
    sandbox.console(80, 24).press("d", "+ ONE");
    assert_eq!(before, listing());
    assert!(!before.is_empty());
    assert!(!sandbox.home.join(".local").exists());
}

#[test]
fn runs_are_named_by_any_unique_part() {
    let sandbox = Sandbox::bare("plain");
    for run in ["LOOP-01/a1", "LOOP-01/a12"] {
        sandbox.write(format!("_loopstate/{run}/node-1.json"), checkpoint(1));
    }
    assert_eq!(
        [&sandbox.run("A12")["id"], &sandbox.run("LOOP-01/a1")["id"]],
        ["LOOP-01/a12", "LOOP-01/a1"]
    );
    sandbox
        .loopdeck(&["show", "loop-01"])
        .refused("2 runs match");
    sandbox
        .loopdeck(&["show", "b"])
        .refused("`loopdeck status` lists them");
}

#[test]
fn a_fault_in_the_settings_names_its_line() {
    let mut sandbox = Sandbox::bare("plain");
    sandbox.configure("bell = true\nthem = \"dark\"\n");
    sandbox
        .loopdeck(&["status"])
        .refused("config.toml:2: unknown field `them`");
    sandbox.set_env("LOOPDECK_HOME", sandbox.aside("own"));
    sandbox.loopdeck(&["status"]).succeeded();
}
