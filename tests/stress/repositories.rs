//! The whole way from a run to its merge and back, in repositories as people really have them.

use std::os::unix::fs::symlink;

use crate::support::{LOOP, Sandbox, loop_text};

const MAKER: &str = concat!(
    r#"maker*) echo "$LOOPDECK_NODE" >>app.txt; "#,
    r#"echo "data $LOOPDECK_NODE" >"picture-$LOOPDECK_NODE.bin"; mkdir -p far; "#,
    r#"echo x >"far/$LOOPDECK_NODE.txt" ;;"#
);

fn prepared(mut sandbox: Sandbox) -> Sandbox {
    let text = loop_text(
        &[
            "One",
            "Two",
            "[P] Three\n- Run: `echo 3 >three.txt`",
            "[P] Four\n- Run: `echo 4 >four.txt`",
        ],
        "",
    );
    sandbox.commit(
        "Add the loop",
        &[
            ("loops/LOOP-70-trial.md", &text),
            ("loopdeck.toml", "check = \"true\"\n"),
        ],
    );
    sandbox.agent(MAKER);
    sandbox.limit("");
    // `git submodule` is a script.
    for tool in ["git-lfs", "sed", "basename", "uname"] {
        symlink(
            which::which(tool).expect(tool),
            sandbox.aside("bin").join(tool),
        )
        .unwrap();
    }
    sandbox.set_env("LOOPDECK_HOME", sandbox.aside("my state"));
    sandbox.write(
        sandbox.aside("my state/config.toml"),
        sandbox.read(sandbox.home.join(".config/loopdeck/config.toml")),
    );
    sandbox
}

fn plain() -> Sandbox {
    prepared(Sandbox::new())
}

/// Returns with the run at its merge gate, after a rollback, its undoing, another one and a resume.
fn drive(sandbox: &Sandbox) {
    sandbox.drive(&[]).exited(0, "PASS");
    let subjects = sandbox.subjects();
    sandbox.decide(&["rollback", LOOP, "--to", "1"]).succeeded();
    sandbox.decide(&["undo"]).succeeded();
    assert_eq!(sandbox.subjects(), subjects);
    sandbox.decide(&["rollback", LOOP, "--to", "1"]).succeeded();
    sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    sandbox.loopdeck(&["check", LOOP]).succeeded();
    assert_eq!(sandbox.gate_kinds(), "merge");
    assert_eq!(sandbox.worktrees(), 1);
}

/// Merges by key, with an edit in the checkout.
fn merge(sandbox: &Sandbox) {
    sandbox.write("notes.txt", "edited\n");
    let before = sandbox.everything();
    let status = sandbox.git("status --porcelain");
    let mut console = sandbox.console(100, 30);
    console.confirm("a", "Merged");
    console.see("» Merged into main");
    console.confirm("u", "Undid");
    assert_eq!(sandbox.everything(), before);
    sandbox.decide(&["approve", LOOP]).succeeded();
    assert_eq!(sandbox.git("status --porcelain"), status);
    assert_eq!(sandbox.gate_kinds(), "");
    assert!(sandbox.git("show main:app.txt").ends_with("seven\n1\n2"));
    assert_eq!(sandbox.git("show main:far/2.txt"), "x");
    assert_eq!(sandbox.json(&["digest"])["sample"][0]["agent"], true);
    assert_eq!(
        sandbox.json(&["audit", "main~1..main"])["weakened"],
        serde_json::json!([])
    );
    assert_eq!(sandbox.status()["problems"], serde_json::json!([]));
    sandbox.git("fsck --no-dangling");
}

fn all_the_way(sandbox: &Sandbox) {
    drive(sandbox);
    merge(sandbox);
}

#[test]
fn spaces_quotes_and_accents_in_the_path() {
    all_the_way(&prepared(
        Sandbox::bare("l'été \"en\" $ville *").initialised(""),
    ));
}

#[test]
fn sha_256() {
    all_the_way(&prepared(
        Sandbox::bare("shop").initialised("--object-format=sha256"),
    ));
}

#[test]
fn hooks() {
    let sandbox = plain();
    for name in [
        "pre-commit",
        "commit-msg",
        "pre-merge-commit",
        "post-merge",
        "post-checkout",
        "reference-transaction",
    ] {
        sandbox.script(
            format!(".git/hooks/{name}"),
            &format!("echo {name} >>\"$HOME/hooks\"; echo noise"),
        );
    }
    all_the_way(&sandbox);
    let ran = sandbox.read(sandbox.home.join("hooks"));
    assert_eq!(
        ["pre-commit", "pre-merge-commit", "post-merge"].map(|name| ran.matches(name).count()),
        [7, 2, 2]
    );
}

#[test]
fn signing() {
    let sandbox = plain();
    sandbox.sign_commits();
    all_the_way(&sandbox);
    for commit in sandbox.git("rev-list main~1..main").lines() {
        assert!(
            sandbox
                .git(&format!("cat-file commit {commit}"))
                .contains("SSH SIGNATURE"),
            "{commit}"
        );
    }
}

#[test]
fn large_file_storage() {
    let sandbox = plain();
    sandbox.git("lfs install && git lfs track '*.bin'");
    sandbox.commit("Add a picture", &[("picture-1.bin", "old\n")]);
    all_the_way(&sandbox);
    assert!(
        sandbox
            .git("show main:picture-2.bin")
            .starts_with("version https://git-lfs")
    );
    assert_eq!(
        ["picture-1.bin", "picture-2.bin"].map(|path| sandbox.read(path)),
        ["data 1\n", "data 2\n"]
    );
}

#[test]
fn submodules() {
    let sandbox = plain();
    let library = Sandbox::new();
    sandbox.git("config --global protocol.file.allow always && git config submodule.recurse true");
    sandbox.git(&format!(
        "submodule -q add '{}' library && git commit -qm 'Add the library'",
        library.repo.display()
    ));
    sandbox.write("library/notes.txt", "edited inside\n");
    all_the_way(&sandbox);
    assert_eq!(sandbox.read("library/notes.txt"), "edited inside\n");
    assert_eq!(sandbox.tip("main:library"), library.tip("main"));
}

#[test]
fn submodules_that_the_setup_checks_out() {
    let sandbox = plain();
    let library = Sandbox::new();
    sandbox.git("config --global protocol.file.allow always");
    sandbox.git(&format!(
        "submodule -q add '{}' library",
        library.repo.display()
    ));
    sandbox.commit(
        "Add the library",
        &[(
            "loopdeck.toml",
            "setup = \"git submodule -q update --init\"\ncheck = \"test -e library/app.txt\"\n",
        )],
    );
    all_the_way(&sandbox);
}

#[test]
fn a_submodule_that_alone_holds_a_commit_keeps_its_worktree() {
    let sandbox = plain();
    let library = Sandbox::new();
    sandbox.git("config --global protocol.file.allow always");
    sandbox.git(&format!(
        "submodule -q add '{}' library && git commit -qm 'Add the library'",
        library.repo.display()
    ));
    sandbox.agent(
        "'maker 1 1') git submodule -q update --init; \
         git -C library commit -q --allow-empty -m Mine ;;",
    );
    // Nobody else could check that commit out, so it earns no pass.
    sandbox
        .drive(&[])
        .exited(3, "the exit criteria could not be checked: the submodule");
    let in_library = format!("-C '{}/library'", sandbox.worktree().display());
    sandbox.decide(&["reject", "halt/", "-m", "No"]).succeeded();
    assert_eq!(
        sandbox.git(&format!("{in_library} log -1 --format=%s")),
        "Mine"
    );
}

#[test]
fn sparse_checkout() {
    let sandbox = plain();
    sandbox.commit("Add more", &[("elsewhere/kept.txt", "kept\n")]);
    sandbox.git("sparse-checkout set --sparse-index loops");
    all_the_way(&sandbox);
    assert_eq!(sandbox.git("show main:elsewhere/kept.txt"), "kept");
    assert!(!sandbox.repo.join("elsewhere").exists());
    assert!(!sandbox.repo.join("far").exists());
}

#[test]
fn a_detached_head() {
    let sandbox = plain();
    sandbox.git("switch -q --detach");
    let head = sandbox.tip("HEAD");
    all_the_way(&sandbox);
    assert_eq!(sandbox.tip("HEAD"), head);
}

#[test]
fn a_rebase_under_way_on_another_branch() {
    let sandbox = plain();
    sandbox.git("switch -qc mine && git commit -q --allow-empty -m Mine");
    sandbox.git("rebase -q HEAD~1 --exec false || true");
    all_the_way(&sandbox);
    sandbox.git("checkout -q notes.txt && git rebase --continue");
    assert_eq!(sandbox.git("log -1 --format=%s mine"), "Mine");
}

#[test]
fn a_rebase_under_way_on_the_base() {
    let sandbox = plain();
    sandbox.git("rebase -q HEAD~1 --exec false || true");
    drive(&sandbox);
    let before = sandbox.everything();
    sandbox.decide(&["approve", LOOP]).refused("is under way");
    assert_eq!(sandbox.everything(), before);
    sandbox.git("rebase --continue");
    merge(&sandbox);
}
