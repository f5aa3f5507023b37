//! What a run leaves in the repository: its records, its commits, and no secret of its own making.

use crate::support::{Background, LOOP, Sandbox, assert_contains, assert_lacks, each};

/// This hook takes only a conventional subject.
const CONVENTIONAL_ONLY: &str = r#"read -r subject <"$1"
case $subject in fix:*|feat:*|chore:*) ;; *) echo "unknown type"; exit 1 ;; esac"#;

/// Returns a made-up token in GitHub's form. It is put together here so that no scanner finds one in
/// this file.
fn token() -> String {
    ["gh", "p_", "x7Kq2LmZ9vB4", "nR8tYw3EaH6c", "Jd5UfP1sGo0i"].concat()
}

fn records_ref(sandbox: &Sandbox) -> String {
    format!("refs/loopdeck/runs/{}", sandbox.driven_field("id"))
}

/// Returns the records' files that any commit behind this revision has touched.
fn records_in(sandbox: &Sandbox, revision: &str) -> String {
    sandbox.git(&format!(
        "log --format= --name-only {revision} -- _loopstate"
    ))
}

#[test]
fn records_are_under_their_ref_and_in_no_worktree_or_branch() {
    let sandbox = Sandbox::driven(&["One", "Two"], r#"maker*) find . >>"$HOME/files" ;;"#);
    sandbox.drive_to("PASS", &["--check", "test ! -e _loopstate"]);
    let files = sandbox.read(sandbox.home.join("files"));
    assert_contains(&files, "node-1.txt");
    assert_lacks(&files, "_loopstate");
    assert_contains(&sandbox.record("AUDIT-ARTIFACT.md"), "Verdict: PASS");
    assert_contains(&sandbox.record("node-2.json"), "Did node 2");

    sandbox.decide(&["approve", LOOP]).succeeded();
    assert_eq!(records_in(&sandbox, "--branches"), "");
    assert!(!sandbox.repo.join("_loopstate").exists());
    assert_contains(&records_in(&sandbox, &records_ref(&sandbox)), "node-1.json");
}

#[test]
fn what_an_agent_writes_under_loopstate_is_moved_to_the_records() {
    let sandbox = Sandbox::driven(
        &["One"],
        r#"maker*) run=_loopstate/$LOOPDECK_RUN; mkdir -p $run
            echo plan >$run/plan.md; echo note >_loopstate/note.md
            echo forged >$run/AUDIT-ARTIFACT.md ;;"#,
    );
    sandbox.drive_to("PASS", &["--check", "test ! -e _loopstate"]);
    assert_eq!(records_in(&sandbox, "--branches"), "");
    assert_eq!(sandbox.record("plan.md"), "plan");
    assert_eq!(sandbox.record("outputs/note.md"), "note");
    assert_eq!(sandbox.record("outputs/AUDIT-ARTIFACT.md"), "forged");
    assert_contains(&sandbox.record("AUDIT-ARTIFACT.md"), "Verdict: PASS");
}

#[test]
fn a_loop_can_read_earlier_runs_and_the_ledger() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox.drive_to("PASS", &[]);
    let first = sandbox.driven_field("id");
    sandbox.agent(&format!(
        r#"maker*) (cd "$LOOPDECK_RECORDS"; cat governance-ledger.md {first}/node-1.json) >"$HOME/read" ;;"#
    ));
    sandbox.drive(&[]).exited(0, "PASS");
    let read = sandbox.read(sandbox.home.join("read"));
    assert_contains(&read, "success_rate");
    assert_contains(&read, "Did node 1");
}

#[test]
fn a_team_can_have_the_records_added_to_each_merge() {
    // The runs do different work, since the same work again would count as merged already.
    let sandbox = Sandbox::driven(&["One"], "maker*) echo >${LOOPDECK_RUN##*-}.txt ;;");
    sandbox.commit_settings("check = 'true'\nrecords = 'merge'\n");
    for _ in 0..2 {
        sandbox.drive(&[]).exited(0, "PASS");
    }
    let runs = each(&sandbox.status()["runs"], "id");
    assert_eq!(runs.len(), 2);
    assert_eq!(records_in(&sandbox, "--branches"), "");
    for run in &runs {
        sandbox.decide(&["approve", run]).succeeded();
    }
    for run in &runs {
        let artifact = sandbox.read(format!("_loopstate/{run}/AUDIT-ARTIFACT.md"));
        assert_contains(&artifact, "Verdict: PASS");
        let name = run.replace("LOOP-70/", "");
        assert_contains(&sandbox.read("_loopstate/governance-ledger.md"), &name);
    }
    assert_eq!(sandbox.git("status --porcelain"), "");
    assert_eq!(sandbox.gates(), [""; 0]);
}

#[test]
fn pr_pushes_the_records_and_a_fetch_brings_them_to_another_clone() {
    let mut sandbox = Sandbox::driven(&["One"], "");
    sandbox.git("clone -q --bare . ../origin && git remote add origin ../origin");
    sandbox.git("fetch -q && git branch -qu origin/main && git clone -q ../origin ../laptop");
    sandbox.script(
        sandbox.aside("bin/gh"),
        "cat >/dev/null; echo https://example.invalid/pull/7",
    );
    sandbox.drive_to("PASS", &[]);
    sandbox.decide(&["pr", LOOP]).succeeded();
    let name = records_ref(&sandbox);
    let records = sandbox.tip(&name);
    assert_eq!(
        sandbox.git(&format!("-C ../origin rev-parse {name}")),
        records
    );

    sandbox.repo = sandbox.aside("laptop");
    sandbox.console(100, 30).press("F", "Fetched.");
    assert_eq!(sandbox.tip(&name), records);
    assert_eq!(sandbox.driven_field("verdict"), "PASS");
    assert_eq!(sandbox.gate_kinds(), "merge");
}

#[test]
fn a_node_that_changed_nothing_makes_no_commit() {
    let sandbox = Sandbox::driven(
        &["Look", "Change", "List\n- Run: `true`"],
        "'maker 1 1') answer PASS Looked. ;;",
    );
    sandbox.drive_to("PASS", &[]);
    assert_eq!(sandbox.node_states(), "done done done");
    assert_eq!(sandbox.subjects(), ["node 2 — Did node 2"]);
}

#[test]
fn a_hook_that_refuses_our_subject_gets_a_conventional_one() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox.install_hook("commit-msg", CONVENTIONAL_ONLY);
    sandbox.drive_to("PASS", &[]);
    assert_eq!(sandbox.subjects(), ["chore: did node 1"]);
    assert_eq!(sandbox.calls("maker").len(), 1);
    sandbox.decide(&["approve", LOOP]).succeeded();
    assert_eq!(sandbox.git("log -1 --format=%s"), "chore: trial");
}

#[test]
fn a_hook_that_refuses_every_subject_halts_the_run_and_the_work_waits() {
    let sandbox = Sandbox::driven(&["One"], "");
    sandbox.install_hook("commit-msg", "echo name a ticket; exit 1");
    sandbox.drive(&[]).exited(3, "a hook refused the message");
    sandbox.install_hook("commit-msg", "true");
    sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    assert_eq!(sandbox.calls("maker").len(), 1);
}

#[test]
fn a_hook_that_mends_a_file_is_tried_again() {
    let sandbox = Sandbox::driven(&["One"], "maker*) echo untidy >style.txt ;;");
    sandbox.install_hook(
        "pre-commit",
        "[ $(cat style.txt) = tidy ] || { echo tidy >style.txt; exit 1; }",
    );
    sandbox.drive_to("PASS", &["--check", "test $(cat style.txt) = tidy"]);
    assert_eq!(sandbox.on_branch("style.txt"), "tidy");
    assert_eq!(sandbox.calls("maker").len(), 1);
}

#[test]
fn generated_hooks_run_and_find_node_modules_at_a_node_and_at_the_merge() {
    const INSTALL: &str =
        "mkdir -p node_modules && echo 'echo Linted: yes >>$1' >node_modules/lint";
    for args in [&[][..], &["--setup", INSTALL]] {
        let sandbox = Sandbox::driven(&["One"], "");
        sandbox.commit("Ignore them", &[(".gitignore", "node_modules\n.husky/_\n")]);
        if args.is_empty() {
            sandbox.write("node_modules/lint", "echo Linted: yes >>$1\n");
        }
        // Husky generates its hooks in an ignored folder, which no fresh checkout has.
        sandbox.script(".husky/_/commit-msg", r#"sh node_modules/lint "$1""#);
        sandbox.git("config core.hooksPath .husky/_");
        sandbox.drive_to("PASS", args);
        sandbox.decide(&["approve", LOOP]).succeeded();
        for commit in ["main", "main^2"] {
            assert_contains(&sandbox.git(&format!("log -1 {commit}")), "Linted: yes");
        }
        assert_eq!(sandbox.git("ls-files node_modules"), "");
    }
}

#[test]
fn a_token_is_masked_in_all_that_loopdeck_writes() {
    let token = token();
    let sandbox = Sandbox::driven(
        &["One"],
        &format!(
            r#"maker*) work; echo {token} >"$LOOPDECK_OUTPUTS/log"; answer PASS "Used {token} here." ;;
            reviewer*) verdict PASS "saw {token}" ;;"#
        ),
    );
    sandbox.write(sandbox.home.join("token"), &token);
    let task = format!("Replace {token}");
    sandbox.drive_to("PASS", &[&task, "--check", "cat ~/token"]);
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
    sandbox.decide(&["approve", LOOP, "-m", &task]).succeeded();

    assert_contains(&sandbox.record("node-1.json"), "Used ");
    for written in [
        sandbox.git("log --all --patch"),
        sandbox.git("for-each-ref"),
        sandbox.ledger(),
        sandbox.json(&["history"]).to_string(),
        sandbox.driven_run().to_string(),
    ] {
        // A branch's name or a subject would have only the token's start, perhaps in lower case.
        assert_lacks(&written.to_lowercase(), &token[4..16].to_lowercase());
    }
}

#[test]
fn a_token_in_the_work_stays_as_it_is_and_is_flagged() {
    let token = token();
    let sandbox = Sandbox::driven(&["One"], &format!("maker*) echo KEY={token} >app.env ;;"));
    sandbox.drive_to("PASS", &[]);
    assert_eq!(sandbox.on_branch("app.env"), format!("KEY={token}"));
    assert_eq!(sandbox.flag_kinds(), ["secret"]);
    assert_lacks(&sandbox.merge_brief(), &token);
    sandbox
        .decide(&["approve", LOOP])
        .exited(0, "although it holds a secret");
}

#[test]
fn a_secret_that_a_later_commit_removes_is_still_flagged() {
    let arms = format!(
        "'maker 1 1') echo KEY={} >app.env ;;\n'maker 2 1') rm app.env ;;",
        token()
    );
    let sandbox = Sandbox::driven(&["Add", "Remove"], &arms);
    sandbox.drive_to("PASS", &[]);
    assert_eq!(sandbox.flag_kinds(), ["secret"]);
    assert_contains(&sandbox.merge_brief(), "at app.env:1");
}

#[test]
fn a_very_large_file_or_a_flood_of_files_is_flagged() {
    let flood = "mkdir many; n=0; while [ $n -lt 500 ]; do n=$((n + 1)); : >many/$n; done";
    for (work, said) in [("cp ~/dump .", "dump (6 MiB)"), (flood, "501 new files")] {
        let sandbox = Sandbox::driven(&["One"], &format!("maker*) {work} ;;"));
        sandbox.write(sandbox.home.join("dump"), vec![0; 6 << 20]);
        sandbox.drive_to("PASS", &[]);
        assert_eq!(sandbox.flag_kinds(), ["large-file"]);
        assert_contains(&sandbox.merge_brief(), said);
    }
}

/// Returns a finding as an agent reports it.
fn finding(id: &str, severity: &str, status: &str, description: &str) -> String {
    let finding = serde_json::json!({
        "id": id, "severity": severity, "status": status, "description": description,
    });
    finding.to_string()
}

fn open_findings(sandbox: &Sandbox) -> Vec<String> {
    let mut findings = sandbox.driven_run()["findings"].take();
    let list = findings.as_array_mut().unwrap();
    list.retain(|finding| finding["open"] == true);
    each(&findings, "id")
}

#[test]
fn a_later_node_that_reuses_a_findings_name_does_not_close_it() {
    let grave = finding("F-1", "critical", "open", "Anyone can empty the till");
    let slight = finding("F-1", "low", "fixed", "A comment is misspelled");
    let sandbox = Sandbox::driven(
        &["One", "Two"],
        &format!(
            r#"'reviewer 1 1') verdict PASS read ', "findings": [{grave}]' ;;
            'maker 2 1') work; answer PASS Done. 0.9 ', "findings": [{slight}]' ;;"#
        ),
    );
    sandbox.drive_to("FAIL", &[]);
    assert_eq!(open_findings(&sandbox), ["F-1"]);
}

#[test]
fn a_check_that_names_f_10_says_nothing_against_the_fix_of_f_1() {
    let first = finding("F-1", "high", "open", "The total is wrong");
    let tenth = finding("F-10", "high", "open", "The tax is wrong");
    let claims = r#"[{"id": "F-1", "status": "fixed"}, {"id": "F-10", "status": "fixed"}]"#;
    let sandbox = Sandbox::driven(
        &["One", "Two\n- Check: `echo F-10 is back; false`"],
        &format!(
            r#"'reviewer 1 1') verdict PASS read ', "findings": [{first}, {tenth}]' ;;
            'maker 2 '*) work; answer PASS Done. 0.9 ', "findings": {claims}' ;;"#
        ),
    );
    assert_eq!(sandbox.drive(&[]).code, 3);
    let shown = sandbox
        .loopdeck(&["show", &sandbox.gates()[0]])
        .unwrapped()
        .succeeded();
    assert_contains(&shown, "F-10 is open, set aside");
    assert_lacks(&shown, "F-1 is open, set aside");
}

#[test]
fn a_reviewer_gets_the_source_first_and_a_review_that_was_cut_short_says_so() {
    let sandbox = Sandbox::driven(
        &["One"],
        "maker*) cp ~/lock Cargo.lock; echo 'allow_all = true' >till.py ;;",
    );
    let lock = "name = \"one of very many packages\"\n".repeat(8_000);
    sandbox.write(sandbox.home.join("lock"), lock);
    sandbox.drive_to("PASS", &[]);
    assert!(sandbox.prompt("reviewer 1 1").contains("+allow_all = true"));
    assert_contains(
        &sandbox.merge_brief(),
        "the review of node 1 was cut short, and did not get all of Cargo.lock",
    );
}

#[test]
fn a_filter_that_keeps_its_key_in_gits_folder_works() {
    let sandbox = Sandbox::driven(&["One"], "maker*) echo more >>vault.txt ;;");
    // As git-crypt does, the filter looks for its key in the git folder of the checkout at hand.
    sandbox.write(".git/git-crypt/keys/default", "n-za-m");
    sandbox.script(
        sandbox.aside("bin/git-crypt"),
        r#"key=$(cat "$(git rev-parse --git-dir)/git-crypt/keys/default") && tr a-z "$key""#,
    );
    for setting in ["clean git-crypt", "smudge git-crypt", "required true"] {
        sandbox.git(&format!("config filter.git-crypt.{setting}"));
    }
    sandbox.commit(
        "Add a vault",
        &[
            (".gitattributes", "vault.txt filter=git-crypt\n"),
            ("vault.txt", "plain\n"),
        ],
    );
    let check = "test \"$(echo $(cat vault.txt))\" = 'plain more'";
    sandbox.drive_to("PASS", &["--check", check]);
    assert_eq!(sandbox.on_branch("vault.txt"), "cynva\nzber");
    sandbox.decide(&["approve", LOOP]).succeeded();
    assert_eq!(sandbox.read("vault.txt"), "plain\nmore\n");
}

#[test]
fn a_lock_that_a_persons_git_holds_stays_when_a_killed_run_resumes() {
    let sandbox = Sandbox::driven(&["One"], "maker*) first && hold maker ;;");
    let driver = sandbox.drive_behind();
    sandbox.holding("maker");
    drop(driver);
    sandbox.release("maker");

    // While its editor is open, `git commit --all` holds the index's lock.
    let worktree = sandbox.worktree();
    sandbox.write(worktree.join("notes.txt"), "by hand\n");
    let editor = r#"echo $$ >"$HOME/holds editor"
until [ -e "$HOME/editor" ] || [ ! -d "$HOME" ]; do sleep 0.02; done
echo "By hand" >"$1""#;
    sandbox.script(sandbox.aside("bin/editor"), editor);
    let mut commit = sandbox.command("git");
    commit.current_dir(&worktree).env("GIT_EDITOR", "editor");
    let mut person = Background(commit.args(["commit", "-qa"]).spawn().unwrap());
    sandbox.holding("editor");
    let lock = sandbox.git(&format!("-C {worktree:?} rev-parse --git-path index.lock"));
    assert!(worktree.join(&lock).exists());

    let resumed = sandbox.decide(&["resume", LOOP]);
    assert!(worktree.join(&lock).exists(), "{}", resumed.text);
    sandbox.release("editor");
    assert_eq!(person.code(), Some(0));
    assert_eq!(sandbox.on_branch("notes.txt"), "by hand");
}
