//! Rolling back loses nothing.

use crate::support::{BRANCH, Ended, RUN, Sandbox, artifact, assert_contains, checkpoint, each};

/// Three nodes on `BRANCH`, which stays checked out. Each is one commit with its checkpoint.
fn three_nodes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.git("switch -qc loop/fix");
    for node in 1..=3 {
        let files = [
            (&*format!("work-{node}.txt"), "work\n"),
            (
                &format!("_loopstate/{RUN}/node-{node}.json"),
                &checkpoint(node),
            ),
        ];
        sandbox.commit(&format!("Step {node}"), &files);
    }
    sandbox.commit(
        "Record",
        &[(
            &format!("_loopstate/{RUN}/AUDIT-ARTIFACT.md"),
            &artifact(BRANCH, "PASS"),
        )],
    );
    sandbox
}

fn roll_back(sandbox: &Sandbox, to: &str) -> Ended {
    sandbox.decide(&["rollback", RUN, "--to", to])
}

fn nodes(sandbox: &Sandbox) -> Vec<String> {
    each(&sandbox.run(RUN)["nodes"], "state")
}

#[test]
fn later_nodes_count_as_not_done_until_they_are_written_again() {
    let sandbox = three_nodes();
    let preview = roll_back(&sandbox, "1").succeeded();
    assert_contains(&preview, "Drops 3 commits");
    assert_contains(&preview, &format!("from {RUN}"));
    assert_contains(&preview, "nodes 2, 3");
    assert_eq!(sandbox.git("ls-files '*work*'"), "work-1.txt");
    assert_eq!(
        sandbox.git("ls-files _loopstate").lines().count(),
        4,
        "the run's files stay"
    );
    assert_eq!(sandbox.git("status --porcelain"), "");
    assert_eq!(nodes(&sandbox), ["done", "pending", "pending"]);
    assert_eq!(
        each(&sandbox.status()["gates"][0]["flags"], "kind")[0],
        "rolled-back"
    );
    sandbox.write(
        format!("_loopstate/{RUN}/node-2.json"),
        r#"{"summary": "Done again."}"#,
    );
    assert_eq!(nodes(&sandbox)[1], "done");
    assert_eq!(sandbox.gates().len(), 0);
    sandbox.write(
        format!("_loopstate/{RUN}/AUDIT-ARTIFACT.md"),
        artifact(BRANCH, "PASS"),
    );
    assert_eq!(
        each(&sandbox.status()["gates"][0]["flags"], "kind"),
        ["no-review", "no-check"],
        "the same words, said anew"
    );
}

#[test]
fn undo_brings_back_commits_and_edits_staged_or_not() {
    let sandbox = three_nodes();
    sandbox.write("app.txt", "staged\n");
    sandbox.write("added.txt", "staged and new\n");
    sandbox.git("add app.txt added.txt && git init -q nested");
    sandbox.write("app.txt", "differs from the staged one\n");
    sandbox.write("untracked.txt", "mine\n");
    sandbox.write(
        format!("_loopstate/{RUN}/node-1.json"),
        "{\"summary\": \"Edited.\"}",
    );
    std::fs::remove_file(sandbox.repo.join("notes.txt")).unwrap();
    let before = sandbox.everything();
    roll_back(&sandbox, &sandbox.tip("main")).exited(0, "Drops uncommitted edits to 3 files");
    assert_eq!(
        sandbox.git("status --porcelain"),
        format!(" M _loopstate/{RUN}/node-1.json\n?? nested/\n?? untracked.txt")
    );
    sandbox.git("reflog expire --expire=now --all && git gc -q --prune=now");
    sandbox.decide(&["undo"]).succeeded();
    assert_eq!(sandbox.everything(), before);
    assert_eq!(nodes(&sandbox), ["done"; 3]);
}

#[test]
fn untracked_and_ignored_files_are_never_overwritten() {
    for (mine, cause) in [
        ("notes.txt", "notes.txt"),
        ("notes.txt/inner", "notes.txt/inner"),
        ("folder", "folder"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.commit("Folder", &[("folder/file", "x\n")]);
        sandbox.git("switch -qc prepare && git rm -qr notes.txt folder");
        sandbox.run_on_branch(BRANCH, RUN, "PASS", &[(".gitignore", "notes.txt\n")]);
        sandbox.git("switch -q loop/fix");
        sandbox.write(mine, "mine\n");
        let before = sandbox.everything();
        roll_back(&sandbox, &sandbox.tip("main"))
            .refused(&format!("overwrite the untracked or ignored {cause}"));
        assert_eq!(sandbox.everything(), before);
    }
}

#[test]
fn a_repeated_commit_in_checkpoints_is_never_guessed_from() {
    let sandbox = Sandbox::new();
    let sha = |node, commit: &str| {
        sandbox.write(
            format!("_loopstate/{RUN}/node-{node}.json"),
            format!("{{\"git_sha\": \"{}\"}}", &commit[..8]),
        )
    };
    sandbox.write(".git/info/exclude", "_loopstate\n");
    sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("fix.txt", "x\n")]);
    for node in 1..=2 {
        sha(node, &sandbox.tip("main"));
    }
    assert!(
        roll_back(&sandbox, "1")
            .refused("does not guess")
            .contains("Do the work"),
        "the commits to pick from are listed"
    );
    let first = sandbox.tip("loop/fix~");
    sha(1, &first);
    sha(2, &sandbox.tip(BRANCH));
    roll_back(&sandbox, "node-1").succeeded();
    assert_eq!(sandbox.tip(BRANCH), first);
}

#[test]
fn commit_subjects_tell_nodes_from_a_persons_work() {
    let sandbox = Sandbox::new();
    sandbox.git("switch -qc loop/fix");
    sandbox.commit("loop(LOOP-01): node 1 — map", &[("a", "a\n")]);
    sandbox.commit("A fix by hand", &[("b", "b\n")]);
    sandbox.commit("loop(LOOP-01): 2 — mend", &[("c", "c\n")]);
    for node in 1..=2 {
        sandbox.write(
            format!("_loopstate/{RUN}/node-{node}.json"),
            format!("{{\"branch\": \"{BRANCH}\"}}"),
        );
    }
    let preview = roll_back(&sandbox, "1").succeeded();
    assert_contains(&preview, "may be a person's work");
    assert_contains(&preview, "may still be live");
    assert_eq!(
        sandbox.git("log -1 --format=%s"),
        "loop(LOOP-01): node 1 — map"
    );
}

#[test]
fn checkpoints_committed_at_the_end_do_not_drop_the_nodes_that_are_kept() {
    for to in ["2", "loop/fix~2"] {
        let sandbox = Sandbox::new();
        sandbox.git("switch -qc loop/fix");
        for node in 2..=3 {
            sandbox.commit(
                &format!("loop(LOOP-01): {node} — work"),
                &[(&node.to_string(), "x\n")],
            );
        }
        for node in 1..=3 {
            sandbox.write(
                format!("_loopstate/{RUN}/node-{node}.json"),
                checkpoint(node),
            );
        }
        sandbox.commit("Record the run", &[]);
        let target = if to == "2" {
            to.to_owned()
        } else {
            sandbox.tip(to)
        };
        roll_back(&sandbox, &target).succeeded();
        assert_eq!(nodes(&sandbox), ["done", "done", "pending"], "{to}");
    }
}

#[test]
fn a_branch_only_on_a_remote_is_made_local_and_nothing_is_pushed() {
    let sandbox = three_nodes();
    sandbox.git(
        "switch -q main && git clone -q --bare . ../origin && git remote add origin ../origin && \
         git fetch -q && git branch -qD loop/fix",
    );
    let remote = sandbox.tip("origin/loop/fix");
    roll_back(&sandbox, "2").succeeded();
    assert_eq!(
        sandbox.git("ls-tree --name-only loop/fix work-2.txt work-3.txt"),
        "work-2.txt"
    );
    assert_eq!(sandbox.git("-C ../origin rev-parse loop/fix"), remote);
    assert_eq!(
        each(&sandbox.status()["gates"], "commit"),
        [sandbox.tip(BRANCH)]
    );
    sandbox.decide(&["undo"]).succeeded();
    assert_eq!(sandbox.tip(BRANCH), remote);
}

#[test]
fn the_main_line_never_moves_back() {
    let sandbox = Sandbox::new();
    sandbox.git("branch decoy");
    sandbox.commit(
        "Run",
        &[
            ("loopdeck.toml", "base = \"decoy\""),
            (
                &format!("_loopstate/{RUN}/AUDIT-ARTIFACT.md"),
                &artifact("main", "PASS"),
            ),
        ],
    );
    roll_back(&sandbox, &sandbox.tip("decoy")).refused("never moves back");
}

#[test]
fn a_target_off_the_branch_is_refused() {
    let sandbox = three_nodes();
    roll_back(&sandbox, "deadbeef").refused("does not name one of the commits");
    roll_back(&sandbox, "9").refused("has no node 9");
    roll_back(&sandbox, &sandbox.tip(BRANCH)).refused("already");
    assert_eq!(sandbox.loopdeck(&["rollback", RUN, "--to=--hard"]).code, 2);
}

#[test]
fn undo_does_not_drop_commits_made_since() {
    let sandbox = three_nodes();
    roll_back(&sandbox, "1").succeeded();
    let later = sandbox.commit("Later", &[]);
    sandbox
        .decide(&["undo"])
        .refused("git branch rescued refs/loopdeck/rollback/");
    assert_eq!(sandbox.tip(BRANCH), later);
}

#[test]
fn sparse_checkouts_and_filters_are_honoured() {
    let sandbox = Sandbox::new();
    sandbox
        .git("config filter.flip.clean 'tr a-z A-Z' && git config filter.flip.smudge 'tr A-Z a-z'");
    sandbox.commit(
        "More",
        &[
            (".gitattributes", "*.dat filter=flip\n"),
            ("in/a.dat", "old\n"),
            ("out/b.txt", "old\n"),
        ],
    );
    sandbox.run_on_branch(
        BRANCH,
        RUN,
        "PASS",
        &[("in/a.dat", "new\n"), ("out/b.txt", "new\n")],
    );
    sandbox.git("switch -q loop/fix && git sparse-checkout set --sparse-index in");
    let before = sandbox.everything();
    roll_back(&sandbox, &sandbox.tip("main")).succeeded();
    assert_eq!(sandbox.read("in/a.dat"), "old\n");
    assert_eq!(sandbox.git("show HEAD:out/b.txt"), "old");
    assert_eq!(sandbox.git("status --porcelain"), "");
    assert!(!sandbox.repo.join("out").exists());
    sandbox.decide(&["undo"]).succeeded();
    assert_eq!(sandbox.everything(), before);
}
