//! The inbox holds only real decisions.

use crate::support::{BRANCH, RUN, Sandbox, artifact, assert_contains, assert_lacks, each};

const MERGE: [&str; 1] = ["merge/loop/fix"];
const NONE: [&str; 0] = [];
const EDITED: &str = "ONE\ntwo\nthree\nfour\nfive\nsix\nseven\n";

fn squash(sandbox: &Sandbox) {
    sandbox.git("merge -q --squash loop/fix");
    sandbox.commit("Squash", &[]);
}

fn more_work(sandbox: &Sandbox, branch: &str) {
    sandbox.git(&format!("switch -q {branch}"));
    sandbox.commit("More", &[("more.txt", "more\n")]);
    sandbox.git("switch -q main");
}

#[test]
fn a_branch_whose_runs_have_ended_has_one_gate_with_the_worst_run_first() {
    let sandbox = Sandbox::finished_run();
    sandbox.git("switch -q loop/fix");
    sandbox.commit(
        "Second run",
        &[(
            "_loopstate/LOOP-02/b/AUDIT-ARTIFACT.md",
            &artifact(BRANCH, "HALTED-Timeout"),
        )],
    );
    let status = sandbox.status();
    assert_eq!(sandbox.gates(), MERGE);
    assert_eq!(
        status["gates"][0]["runs"],
        serde_json::json!(["LOOP-02/b", RUN])
    );
    assert_eq!(
        each(&status["gates"][0]["flags"], "kind"),
        ["no-review", "no-check"]
    );
    assert_eq!(each(&status["runs"], "state"), ["waiting", "waiting"]);
}

#[test]
fn a_live_run_holds_the_gate_back() {
    let sandbox = Sandbox::finished_run();
    sandbox.git("switch -q loop/fix");
    sandbox.write(
        "_loopstate/LOOP-02/b/node-1.json",
        format!("{{\"branch\": \"{BRANCH}\"}}"),
    );
    assert_eq!(sandbox.gates(), NONE);
}

#[test]
fn a_branch_without_work_has_no_merge_gate() {
    let sandbox = Sandbox::new();
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &[]);
    sandbox.run_on_branch("loop/stuck", "LOOP-02/b", "HALTED-Timeout", &[]);
    assert_eq!(sandbox.gates(), ["halt/LOOP-02/b"]);
}

#[test]
fn an_ignored_run_vouches_for_the_branch_that_it_names() {
    let sandbox = Sandbox::new();
    sandbox.commit("Ignore", &[(".gitignore", "_loopstate/\n")]);
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("fix.txt", "fixed\n")]);
    sandbox.git("switch -qc feature");
    sandbox.commit("A person at work", &[("feature.txt", "x\n")]);
    sandbox.write("_loopstate/LOOP-02/b/verdict.md", "Verdict: PASS\n");
    assert_eq!(sandbox.gates(), MERGE);
}

#[test]
fn inherited_runs_raise_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run_on_branch(BRANCH, RUN, "HALTED-Timeout", &[("fix.txt", "fixed\n")]);
    sandbox.git("merge -q loop/fix && git branch feature");
    more_work(&sandbox, "feature");
    sandbox.git("rm -qr _loopstate");
    sandbox.commit("Drop the records", &[]);
    assert_eq!(each(&sandbox.status()["runs"], "state"), ["ended"]);
    assert_eq!(sandbox.gates(), NONE);
}

#[test]
fn a_squash_counts_as_merged_after_the_base_has_rewritten_it() {
    let sandbox = Sandbox::new();
    sandbox.run_on_branch(BRANCH, RUN, "HALTED-Timeout", &[("app.txt", EDITED)]);
    sandbox.git("mv app.txt moved.txt");
    sandbox.commit(
        "Move and edit",
        &[("moved.txt", "one\ntwo\nthree\nfour\nfive\nsix\nSEVEN\n")],
    );
    assert_eq!(sandbox.gates(), MERGE);
    squash(&sandbox);
    sandbox.git("rm -qr _loopstate");
    sandbox.commit("Rewrite", &[("moved.txt", "something else\n")]);
    assert_eq!(sandbox.gates(), NONE);
}

#[test]
fn a_reused_branch_raises_no_gate_on_its_old_run() {
    let merges: [fn(&Sandbox); 3] = [
        squash,
        |sandbox| {
            sandbox.git("merge -q loop/fix");
        },
        |sandbox| {
            sandbox.git("merge -q --no-ff --no-edit loop/fix");
        },
    ];
    for merge in merges {
        let sandbox = Sandbox::finished_run();
        merge(&sandbox);
        more_work(&sandbox, BRANCH);
        assert_eq!(sandbox.gates(), NONE);
        sandbox.git("switch -q loop/fix");
        sandbox.commit(
            "A new run",
            &[(
                "_loopstate/LOOP-01/new/AUDIT-ARTIFACT.md",
                &artifact(BRANCH, "PASS"),
            )],
        );
        assert_eq!(
            sandbox.status()["gates"][0]["runs"],
            serde_json::json!(["LOOP-01/new"])
        );
    }
}

#[test]
fn nor_on_an_old_run_that_git_ignores() {
    let mut sandbox = Sandbox::new();
    sandbox.commit("Ignore", &[(".gitignore", "_loopstate/\n")]);
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("fix.txt", "fixed\n")]);
    squash(&sandbox);
    sandbox.set_env(
        "GIT_AUTHOR_DATE",
        (chrono::Utc::now() + chrono::TimeDelta::hours(1)).to_rfc3339(),
    );
    more_work(&sandbox, BRANCH);
    assert_eq!(sandbox.gates(), NONE);
}

#[test]
fn merged_into_the_bases_upstream_counts() {
    let sandbox = Sandbox::finished_run();
    sandbox.git("switch -q --detach");
    squash(&sandbox);
    sandbox.git("update-ref refs/remotes/origin/main HEAD && git switch -q main");
    assert_eq!(sandbox.gates(), NONE);
}

#[test]
fn the_base_is_the_setting_else_origins_head() {
    let sandbox = Sandbox::finished_run();
    sandbox.git("branch trunk loop/fix && git update-ref refs/remotes/origin/trunk trunk");
    sandbox.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/trunk");
    assert_eq!(sandbox.gates(), NONE);
    sandbox.git("branch -qD trunk && git update-ref refs/remotes/origin/trunk main");
    assert_eq!(sandbox.gates(), MERGE);
    sandbox.write("loopdeck.toml", "base = \"gone\"");
    assert_contains(
        &each(&sandbox.status()["problems"], "cause")[0],
        "the base branch gone does not exist",
    );
}

#[test]
fn a_gate_shows_its_own_branchs_copy_of_a_run() {
    let sandbox = Sandbox::new();
    sandbox.run_on_branch("loop/a", RUN, "FAIL", &[("a.txt", "a\n")]);
    sandbox.run_on_branch("loop/b", RUN, "PASS", &[("b.txt", "b\n")]);
    assert_eq!(
        sandbox.json(&["show", "merge/loop/a"])["reason"],
        "says FAIL · 2 commits → main"
    );
    assert_eq!(
        sandbox.json(&["show", "merge/loop/b"])["reason"],
        "says PASS · 2 commits → main"
    );
}

#[test]
fn an_uncommitted_pass_does_not_vouch_for_a_commit_that_says_fail() {
    let sandbox = Sandbox::new();
    sandbox.run_on_branch(BRANCH, RUN, "FAIL", &[("fix.txt", "wrong\n")]);
    sandbox.git("switch -q loop/fix");
    sandbox.write("fix.txt", "right\n");
    sandbox.write(
        format!("_loopstate/{RUN}/AUDIT-ARTIFACT.md"),
        artifact(BRANCH, "PASS"),
    );
    let brief = sandbox.loopdeck(&["show", "merge/"]).succeeded();
    assert_contains(&brief, "Says FAIL");
    assert_contains(&brief, "left out of a merge");
    assert_contains(&brief, "fix.txt");
    sandbox.commit("The rest", &[]);
    let brief = sandbox.loopdeck(&["show", "merge/"]).succeeded();
    assert_contains(&brief, "Says PASS");
    assert_lacks(&brief, "left out");
}

#[test]
fn an_untracked_run_belongs_to_the_loop_branch_on_which_it_was_written() {
    let sandbox = Sandbox::new();
    sandbox.git("switch -qc loop/fix");
    sandbox.commit("Work", &[("fix.txt", "x\n")]);
    sandbox.write(format!("_loopstate/{RUN}/verdict.md"), "Verdict: PASS\n");
    assert_eq!(sandbox.gates(), MERGE);
    sandbox.git("switch -qc loop/other");
    assert_eq!(sandbox.gates(), NONE);
}

#[test]
fn a_halt_on_the_base_itself_waits() {
    let sandbox = Sandbox::new();
    sandbox.commit(
        "Run",
        &[(
            &format!("_loopstate/{RUN}/AUDIT-ARTIFACT.md"),
            &artifact("main", "BLOCKED-ON-ACCESS"),
        )],
    );
    assert_eq!(sandbox.gates(), [format!("halt/{RUN}")]);
    sandbox
        .decide(&["approve", RUN])
        .refused("nothing to merge");
    sandbox
        .decide(&["rollback", RUN, "--to", &sandbox.tip("main~")])
        .refused("no loop branch");
}

#[test]
fn the_brief_shows_what_attributes_would_hide_and_folds_line_endings() {
    let sandbox = Sandbox::new();
    let work = [
        (".gitattributes", "* -diff\n"),
        ("app.txt", &EDITED.replace('\n', "\r\n")),
    ];
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &work);
    let brief = sandbox.loopdeck(&["show", "merge/"]).succeeded();
    let row = brief
        .lines()
        .find(|line| line.starts_with("app.txt"))
        .unwrap();
    assert_contains(row, "line endings changed to CRLF, folded");
    assert!(row.ends_with("+1 −1"), "{row}");
}

#[test]
fn other_object_and_ref_formats_work() {
    for options in ["--object-format=sha256", "--ref-format=reftable"] {
        let sandbox = Sandbox::bare("shop");
        // Reftable came with git 2.45.
        if sandbox
            .command("git")
            .args(["init", "-q", "../probe", options])
            .output()
            .unwrap()
            .status
            .success()
        {
            let sandbox = sandbox.initialised(options);
            sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("fix.txt", "fixed\n")]);
            sandbox.decide(&["approve", BRANCH]).succeeded();
            assert_eq!(sandbox.read("fix.txt"), "fixed\n");
            assert_eq!(sandbox.gates(), NONE);
            sandbox.decide(&["undo"]).succeeded();
            assert_eq!(sandbox.gates(), MERGE);
        }
    }
}
