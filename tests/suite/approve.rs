//! Approving merges exactly what was shown, or changes nothing.

use crate::support::{BRANCH, RUN, Sandbox, artifact, assert_contains, assert_lacks};

const APPROVE: [&str; 2] = ["approve", BRANCH];

/// Approves, expecting a refusal that leaves everything as it was.
#[track_caller]
fn refused(sandbox: &Sandbox, cause: &str) -> String {
    let before = sandbox.everything();
    let text = sandbox.decide(&APPROVE).refused(cause);
    assert_eq!(sandbox.everything(), before);
    assert!(sandbox.gates().contains(&"merge/loop/fix".into()));
    text
}

#[test]
fn the_merge_names_its_runs_and_approver_and_keeps_the_operators_edits() {
    let sandbox = Sandbox::finished_run();
    let parents = format!("{} {}", sandbox.tip("main"), sandbox.tip(BRANCH));
    sandbox.write("notes.txt", "mine\n");
    sandbox.git("add notes.txt");
    sandbox.decide(&APPROVE).succeeded();
    assert_eq!(sandbox.git("log -1 --format=%P"), parents);
    assert_eq!(
        sandbox.git("log -1 --format=%b"),
        format!("Loop-Run: {RUN}\nApproved-by: Operator <operator@example.invalid>")
    );
    assert_eq!(sandbox.git("status --porcelain"), "M  notes.txt");
    assert_eq!(sandbox.git("worktree list").lines().count(), 1);
    let decision = &sandbox.run(RUN)["decisions"][0];
    assert_eq!(decision["action"], "approve");
    assert_eq!(decision["commit"], sandbox.tip(BRANCH));
    assert_contains(sandbox.journal()[0]["brief"].as_str().unwrap(), "fix.txt");
}

#[test]
fn the_base_moves_wherever_it_is_checked_out() {
    let sandbox = Sandbox::finished_run();
    sandbox.git("switch -q loop/fix");
    sandbox.decide(&APPROVE).succeeded();
    assert_eq!(sandbox.tip("main^2"), sandbox.tip(BRANCH));
    assert_eq!(sandbox.git("status -sb"), "## loop/fix");
    sandbox.decide(&["undo"]).succeeded();
    sandbox.git("worktree add -q ../linked main");
    sandbox.decide(&APPROVE).succeeded();
    assert_eq!(sandbox.read("../linked/fix.txt"), "fixed\n");
    assert_eq!(sandbox.git("-C ../linked status --porcelain"), "");
}

#[test]
fn a_base_and_a_branch_that_are_only_remote_are_merged_locally() {
    let sandbox = Sandbox::finished_run();
    sandbox.git("clone -q --bare . ../origin && git remote add origin ../origin && git fetch -q");
    sandbox.git("switch -q --detach && git branch -qD main loop/fix");
    let remote = sandbox.git("ls-remote origin");
    sandbox.decide(&APPROVE).succeeded();
    assert_eq!(
        sandbox.tip("refs/heads/main^2"),
        sandbox.tip("origin/loop/fix")
    );
    assert_eq!(sandbox.git("ls-remote origin"), remote);
}

#[test]
fn two_branches_keep_both_ledgers_rows() {
    let sandbox = Sandbox::new();
    for name in ["a", "b"] {
        let row = format!("| 2026-03-01 | LOOP-01 | {name} | PASS |");
        let work = [(name, "work\n"), ("_loopstate/governance-ledger.md", &row)];
        sandbox.run_on_branch(
            &format!("loop/{name}"),
            &format!("LOOP-01/{name}"),
            "PASS",
            &work,
        );
    }
    sandbox.decide(&["approve", "loop/a"]).succeeded();
    assert_lacks(
        &sandbox.decide(&["approve", "loop/b"]).succeeded(),
        "conflict",
    );
    assert_eq!(
        sandbox.read("_loopstate/governance-ledger.md"),
        "| 2026-03-01 | LOOP-01 | a | PASS |\n| 2026-03-01 | LOOP-01 | b | PASS |"
    );
}

#[test]
fn a_conflict_is_foretold_and_changes_nothing() {
    let sandbox = Sandbox::finished_run();
    sandbox.commit("Clash", &[("fix.txt", "otherwise\n")]);
    assert_contains(&sandbox.merge_brief(), "conflict");
    assert_contains(
        &refused(&sandbox, "conflicts with main in fix.txt"),
        "`loopdeck update loop/fix`",
    );
}

#[test]
fn a_refusal_names_only_the_first_of_many_files() {
    let sandbox = Sandbox::new();
    let names: Vec<_> = (10..22).map(|number| number.to_string()).collect();
    let files = |content| {
        names
            .iter()
            .map(|name| (name.as_str(), content))
            .collect::<Vec<_>>()
    };
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &files("theirs\n"));
    sandbox.decide(&APPROVE).succeeded();
    for name in &names {
        sandbox.write(name, "mine\n");
    }
    sandbox
        .decide(&["undo"])
        .refused("your edits to 10, 11, 12, 13, 14, 15, 16, 17 and 4 more");
}

#[test]
fn the_operators_own_files_are_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.run_on_branch(
        BRANCH,
        RUN,
        "PASS",
        &[(".env", "theirs\n"), ("notes.txt", "theirs\n")],
    );
    sandbox.commit("Ignore", &[(".gitignore", ".env\n")]);
    sandbox.git("config merge.autoStash true");
    sandbox.write("notes.txt", "mine\n");
    refused(&sandbox, "notes.txt");
    sandbox.git("restore notes.txt");
    sandbox.write(".env", "my secret\n");
    refused(&sandbox, ".env");
}

#[test]
fn a_failing_hook_is_quoted_and_changes_nothing() {
    for hook in ["pre-merge-commit", "commit-msg"] {
        let sandbox = Sandbox::finished_run();
        sandbox.script(
            format!(".git/hooks/{hook}"),
            "echo the linter objects; exit 1",
        );
        refused(&sandbox, "the linter objects");
    }
}

#[test]
fn the_bases_hooks_run_and_not_the_branchs() {
    let sandbox = Sandbox::new();
    let hooks = |whose: &str| {
        for hook in ["pre-merge-commit", "post-merge"] {
            sandbox.script(
                format!("hooks/{hook}"),
                &format!("echo {whose} {hook} >>\"$HOME/ran\""),
            );
        }
        sandbox.commit("Hooks", &[]);
    };
    hooks("base");
    sandbox.git("switch -qc loop/fix");
    hooks("branch");
    sandbox.commit(
        "Run",
        &[(
            &format!("_loopstate/{RUN}/AUDIT-ARTIFACT.md"),
            &artifact(BRANCH, "PASS"),
        )],
    );
    sandbox.git("switch -q main && git config core.hooksPath hooks");
    sandbox.decide(&APPROVE).exited(0, "changes git hooks");
    assert_eq!(
        sandbox.read(sandbox.home.join("ran")),
        "base pre-merge-commit\nbase post-merge\n"
    );
}

#[test]
fn generated_hooks_run_with_the_bases_scripts() {
    let sandbox = Sandbox::new();
    sandbox.commit(
        "Hooks",
        &[
            (".husky/commit-msg", "echo the base objects; exit 1"),
            (".gitignore", ".husky/_\n"),
        ],
    );
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &[(".husky/commit-msg", "exit 0")]);
    sandbox.script(
        ".husky/_/commit-msg",
        "sh \"$(dirname \"$0\")/../commit-msg\"",
    );
    sandbox.git("switch -q loop/fix && git config core.hooksPath .husky/_");
    refused(&sandbox, "the base objects");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn the_merge_is_signed_where_commits_are() {
    let sandbox = Sandbox::finished_run();
    sandbox.sign_commits();
    sandbox.console(80, 24).confirm("a", "Merged 2 commits");
    assert_contains(&sandbox.git("cat-file commit main"), "BEGIN SSH SIGNATURE");
}

#[test]
fn a_rebase_or_a_lock_on_the_base_refuses() {
    let sandbox = Sandbox::finished_run();
    sandbox.write(".git/index.lock", "");
    refused(&sandbox, "another git is at work");
    std::fs::remove_file(sandbox.repo.join(".git/index.lock")).unwrap();
    sandbox.git("rebase -q --root --exec false || true");
    refused(&sandbox, "is under way");
}

#[test]
fn an_approval_is_bound_to_the_commits_shown() {
    for moved in [BRANCH, "main"] {
        let sandbox = Sandbox::finished_run();
        let mut approval = sandbox.start(&APPROVE);
        assert!(approval.asks("[y/N] "));
        sandbox.git(&format!("switch -q {moved}"));
        let unseen = sandbox.commit("Unseen", &[("unseen.txt", "x\n")]);
        approval.send("y\r");
        assert!(
            approval
                .end()
                .refused(&format!("{moved} has moved"))
                .contains(&unseen[..7]),
            "the brief is shown afresh"
        );
        assert_eq!(sandbox.git("log --merges --oneline main"), "");
    }
}

#[test]
fn an_open_critical_finding_needs_a_typed_reason() {
    let sandbox = Sandbox::new();
    sandbox.run_on_branch(
        BRANCH,
        RUN,
        "FAIL\n\n- F-1 CRITICAL: the token is logged",
        &[("fix.txt", "x\n")],
    );
    let asked = "open critical finding? Type your reason: ";
    let mut silent = sandbox.start(&APPROVE);
    assert!(silent.asks(asked));
    silent.send("y\r");
    silent.end().refused("a reason is needed");
    let mut approval = sandbox.start(&APPROVE);
    assert!(approval.asks(asked));
    approval.press("It is a test token\r", "[y/N]");
    approval.send("y\r");
    approval.end().succeeded();
    assert!(
        sandbox
            .git("log -1 --format=%b")
            .starts_with("It is a test token")
    );
}

#[test]
fn a_branch_stacked_on_a_rejected_one_says_so() {
    let sandbox = Sandbox::finished_run();
    sandbox.decide(&["reject", BRANCH, "-m", "no"]).succeeded();
    sandbox.git("switch -q loop/fix");
    sandbox.run_on_branch("loop/next", "LOOP-02/b", "PASS", &[("next.txt", "x\n")]);
    let brief = sandbox.loopdeck(&["show", "merge/loop/next"]).succeeded();
    assert_contains(&brief, "brings in 2 commits that you rejected");
    assert_contains(&brief, "4 commits");
    assert_eq!(brief.matches("(rejected)").count(), 2);
}

#[test]
fn undo_takes_back_an_unpushed_merge_and_keeps_later_edits() {
    let sandbox = Sandbox::finished_run();
    sandbox.write("notes.txt", "mine\n");
    let before = sandbox.everything();
    sandbox.decide(&APPROVE).succeeded();
    sandbox.git("branch -qd loop/fix");
    sandbox.write("fix.txt", "edited since\n");
    sandbox.decide(&["undo"]).refused("your edits to fix.txt");
    sandbox.git("restore fix.txt");
    sandbox.decide(&["undo"]).succeeded();
    assert_eq!(sandbox.everything(), before);
    assert_eq!(sandbox.gates(), ["merge/loop/fix"]);
}

#[test]
fn undo_leaves_a_merge_that_was_pushed_or_built_on() {
    for (since, cause) in [
        (
            "update-ref refs/remotes/origin/main main",
            "pushed to origin/main",
        ),
        ("commit -q --allow-empty -m Later", "main has moved on"),
        ("branch next", "refs/heads/next builds on it"),
        ("tag -am Release v1", "refs/tags/v1 builds on it"),
    ] {
        let sandbox = Sandbox::finished_run();
        sandbox.decide(&APPROVE).succeeded();
        sandbox.git(since);
        let before = sandbox.everything();
        sandbox.decide(&["undo"]).refused(cause);
        assert_eq!(sandbox.everything(), before);
    }
}
