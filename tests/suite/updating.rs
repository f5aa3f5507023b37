//! Bringing a branch up to date with the base, and landing it.

use crate::amending::watched_with_agent;
use crate::support::{BRANCH, LOOP, Sandbox, assert_contains, assert_lacks, each};

const MAKER: &str = r#"'maker 1 1') echo branch >app.txt ;;"#;
const RESOLVER: &str =
    r#"'maker 0 '*) printf 'base\nbranch\n' >app.txt; answer PASS 'Kept both.' ;;"#;

/// Makes a run that has passed, after which the base gets these files.
fn behind(arms: &str, base_files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::driven(&["One"], &format!("{MAKER} {arms}"));
    sandbox.drive_to("PASS", &["Mend the till", "--goal", "It adds up"]);
    sandbox.commit("Go on", base_files);
    sandbox.write(sandbox.home.join("calls"), "");
    sandbox
}

fn conflicting(arms: &str) -> Sandbox {
    behind(
        arms,
        &[("app.txt", "base\n"), ("other.txt", "from the base\n")],
    )
}

fn branch_tip(sandbox: &Sandbox) -> String {
    sandbox.tip(&sandbox.driven_field("branch"))
}

#[test]
fn a_clean_update_calls_no_agent_and_keeps_the_review() {
    let sandbox = behind(
        "",
        &[("other.txt", "new\n"), ("_loopstate/notes.md", "kept\n")],
    );
    let before = branch_tip(&sandbox);
    let main = sandbox.tip("main");
    sandbox.loopdeck(&["update", LOOP]).refused("only a person");
    sandbox.decide(&["update", LOOP]).exited(0, "PASS");

    assert_eq!(sandbox.calls(""), [""; 0]);
    let tip = branch_tip(&sandbox);
    assert_eq!(
        sandbox.git(&format!("log -1 --format=%P {tip}")),
        format!("{before} {main}")
    );
    assert_eq!(sandbox.on_branch("_loopstate/notes.md"), "kept");
    assert_eq!(sandbox.driven_field("verdict"), "PASS");
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
    assert_eq!(
        each(&sandbox.status()["gates"][0]["checks"], "commit"),
        [tip]
    );
    assert_eq!((sandbox.tip("main"), sandbox.worktrees()), (main, 1));
    sandbox
        .decide(&["update", LOOP])
        .refused("has all of main already");
}

#[test]
fn an_update_does_not_vouch_for_commits_that_no_reviewer_saw() {
    let sandbox = behind("", &[("other.txt", "new\n")]);
    sandbox.git(&format!("switch -q {}", sandbox.driven_field("branch")));
    sandbox.commit("By hand", &[("extra.txt", "")]);
    sandbox
        .decide(&["update", LOOP])
        .refused("is checked out in");
    sandbox.git("switch -q main");
    sandbox.decide(&["update", LOOP]).exited(0, "PASS");
    assert_eq!(sandbox.flag_kinds(), ["no-review"]);
}

#[test]
fn a_conflict_takes_one_maker_and_one_reviewer_who_sees_only_the_resolution() {
    let sandbox = conflicting(RESOLVER);
    let output = sandbox
        .decide(&["approve", LOOP])
        .refused("conflicts with main in app.txt");
    let hint = format!("`loopdeck update {}`", sandbox.driven_field("branch"));
    assert_contains(&output, &hint);

    sandbox
        .decide(&["update", &sandbox.driven_field("branch")])
        .exited(0, "PASS");
    assert_eq!(
        sandbox.calls(""),
        ["maker 0 1 mid", "reviewer 0 1 reasoning"]
    );
    assert_contains(&sandbox.prompt("maker 0 1"), "- app.txt");
    let review = sandbox.prompt("reviewer 0 1");
    assert_contains(&review, "\n-<<<<<<< ");
    assert_lacks(&review, "=== other.txt");
    assert_lacks(&review, "=== node-1.txt");
    assert_eq!(sandbox.flag_kinds(), [""; 0]);

    sandbox.decide(&["approve", LOOP]).succeeded();
    assert_eq!(sandbox.read("app.txt"), "base\nbranch\n");
    assert_eq!(sandbox.read("other.txt"), "from the base\n");
}

#[test]
fn markers_that_are_left_go_back_to_the_maker_before_any_review() {
    let sandbox = conflicting(&format!("'maker 0 1') answer PASS Done. ;; {RESOLVER}"));
    sandbox.decide(&["update", LOOP]).exited(0, "PASS");
    assert_eq!(
        sandbox.calls(""),
        ["maker 0 1 mid", "maker 0 2 mid", "reviewer 0 2 reasoning"]
    );
    assert_contains(&sandbox.prompt("maker 0 2"), "markers are still in app.txt");
}

#[test]
fn the_bases_files_survive_a_maker_that_commits_and_a_rewind() {
    let arms = r#"'maker 0 '*) echo "try $LOOPDECK_ATTEMPT" >app.txt; git commit -qam Mine; answer PASS Done. ;;
        'reviewer 0 1') verdict REVISE 'One side is lost' ;; 'reviewer 0 2') verdict REJECT 'Begin afresh with other words' ;;"#;
    let sandbox = conflicting(arms);
    sandbox.decide(&["update", LOOP]).exited(0, "PASS");
    assert_eq!(sandbox.on_branch("app.txt"), "try 3");
    assert_eq!(sandbox.on_branch("other.txt"), "from the base");
    sandbox.git(&format!(
        "merge-base --is-ancestor main {}",
        branch_tip(&sandbox)
    ));
}

#[test]
fn a_setup_that_the_conflict_breaks_does_not_keep_the_maker_away() {
    let sandbox = Sandbox::driven(&["One"], &format!("{MAKER} {RESOLVER}"));
    sandbox.drive_to("PASS", &["--setup", "! git grep -q '^<<<<<<<' -- app.txt"]);
    sandbox.commit("Clash", &[("app.txt", "base\n")]);
    sandbox.decide(&["update", LOOP]).exited(0, "PASS");
}

#[test]
fn undo_reverses_an_update_whether_it_was_clean_resolved_or_halted() {
    for (sandbox, code) in [
        (behind("", &[("other.txt", "new\n")]), 0),
        (conflicting(RESOLVER), 0),
        (
            conflicting("'maker 0 '*) answer 'Architecture Failure' 'They disagree.' ;;"),
            3,
        ),
    ] {
        let gate = sandbox.status()["gates"][0].clone();
        assert_eq!(sandbox.decide(&["update", LOOP]).code, code);
        sandbox
            .decide(&["undo"])
            .exited(0, "Undid the update of “Mend the till”");
        assert_eq!(sandbox.status()["gates"][0], gate);
        assert_eq!(sandbox.worktrees(), 1);

        sandbox.agent(RESOLVER);
        sandbox.decide(&["update", LOOP]).exited(0, "PASS");
        assert_eq!(sandbox.flag_kinds(), [""; 0]);
    }
}

#[test]
fn an_update_that_was_built_on_is_not_undone() {
    let sandbox = behind("", &[("other.txt", "new\n")]);
    sandbox.decide(&["update", LOOP]).succeeded();
    sandbox.git(&format!("branch mine {}", branch_tip(&sandbox)));
    sandbox
        .decide(&["undo"])
        .refused("refs/heads/mine builds on it");
    sandbox.git("branch -D mine");
    sandbox.decide(&["resume", LOOP, "-m", "More"]).succeeded();
    sandbox
        .decide(&["undo"])
        .refused("its run has gone on since");
}

#[test]
fn an_update_that_turns_the_check_red_fails_and_is_sent_back_with_the_output() {
    let sandbox = Sandbox::driven(&["One"], "'maker 0 1') git rm -q ban.txt ;;");
    let check = "! test -e ban.txt || ! test -e node-1.txt || { echo it is banned; false; }";
    sandbox.drive_to("PASS", &["--check", check, "--goal", "It adds up"]);
    sandbox.commit("Ban it", &[("ban.txt", "")]);
    sandbox.write(sandbox.home.join("calls"), "");
    sandbox.decide(&["update", LOOP]).exited(1, "it is banned");
    assert_eq!(sandbox.calls(""), [""; 0]);
    sandbox.decide(&["resume", LOOP]).exited(0, "PASS");
    assert_contains(&sandbox.prompt("maker 0 1"), "> it is banned");
    assert_eq!(sandbox.calls("").len(), 2);
}

#[test]
fn the_bases_changes_to_the_tests_are_not_taken_for_the_runs() {
    let arms = r#"'maker 1 1') echo 'test "$(cat app.txt)" = mended' >>tests/app.sh; answer PASS Test. ;;
        'maker 2 1') echo mended >app.txt; answer PASS Fix. ;;
        'maker 0 1') { git show main:tests/app.sh; git show HEAD:tests/app.sh; } >tests/app.sh; answer PASS Both. ;;"#;
    let sandbox = Sandbox::driven(&["Test\n- Check: fails", "Mend"], arms);
    let check = "n=0; for t in tests/*.sh; do sh -e $t || exit; n=$((n + 1)); done\n\
        echo \"test result: ok. $n passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\"";
    sandbox.commit(
        "Add tests",
        &[
            ("check.sh", check),
            ("rate.txt", "1\n"),
            ("tests/app.sh", "true\n"),
            ("tests/old.sh", "true\n"),
            ("tests/rate.sh", "test $(cat rate.txt) = 1\n"),
        ],
    );
    sandbox.drive_to("PASS", &["--check", "sh check.sh"]);
    sandbox.git("rm -q tests/old.sh");
    sandbox.commit(
        "Raise the rate",
        &[
            ("rate.txt", "2\n"),
            ("tests/rate.sh", "test $(cat rate.txt) = 2\n"),
            ("tests/app.sh", "true\ntest -e rate.txt\n"),
        ],
    );
    sandbox.decide(&["update", LOOP]).succeeded();
    assert_eq!(sandbox.driven_field("verdict"), "PASS");
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
}

#[test]
fn a_watched_branch_is_updated_with_no_agent_set_up_and_undo_leaves_no_trace_at_its_gate() {
    let sandbox = Sandbox::finished_run();
    sandbox.commit(
        "Go on",
        &[
            ("other.txt", "new\n"),
            ("loopdeck.toml", "check = 'test -e other.txt'\n"),
        ],
    );
    let before = sandbox.status()["gates"][0].clone();
    sandbox.decide(&["update", BRANCH]).exited(0, "PASS");
    assert_eq!(sandbox.gates(), ["merge/loop/fix"]);
    assert_eq!(sandbox.flag_kinds(), ["no-review"]);

    sandbox.decide(&["undo"]).succeeded();
    assert_eq!(sandbox.status()["gates"][0], before);
    sandbox.commit("Clash", &[("fix.txt", "otherwise\n")]);
    sandbox
        .decide(&["update", BRANCH])
        .refused("it conflicts in fix.txt, and this needs an agent");
}

#[test]
fn a_watched_branch_that_conflicts_is_resolved() {
    let sandbox = watched_with_agent("maker*) echo both >fix.txt; answer PASS Both. ;;");
    sandbox.commit("Clash", &[("fix.txt", "otherwise\n")]);
    sandbox.decide(&["update", BRANCH]).exited(0, "PASS");
    sandbox.decide(&["approve", BRANCH]).succeeded();
    assert_eq!(sandbox.read("fix.txt"), "both\n");
}

fn passed_run() -> Sandbox {
    let sandbox = Sandbox::driven(&["One", "Two"], "");
    sandbox.drive_to("PASS", &["Mend the till\n\nIt is off by one."]);
    sandbox
}

#[test]
fn a_merge_is_led_by_the_title_and_removes_our_branch_until_it_is_undone() {
    for (option, parents) in [("--no-squash", 2), ("--squash", 1)] {
        let sandbox = passed_run();
        let branch = sandbox.driven_field("branch");
        let tip = sandbox.tip(&branch);
        let main = sandbox.tip("main");
        sandbox
            .decide(&["approve", LOOP, option])
            .exited(0, "removed its branch");
        assert_eq!(sandbox.git("log -1 --format=%s"), "Mend the till");
        assert_eq!(
            sandbox.git("log -1 --format=%p").split(' ').count(),
            parents
        );
        assert_eq!(
            sandbox.tip("main^{tree}"),
            sandbox.tip(&format!("{tip}^{{tree}}"))
        );
        assert_eq!(sandbox.git("branch --list 'loop/*'"), "");
        assert_ne!(sandbox.git(&format!("for-each-ref --contains {tip}")), "");
        assert_eq!(sandbox.gates(), [""; 0]);
        sandbox
            .decide(&["resume", LOOP])
            .refused("has reached the base");

        sandbox.decide(&["undo"]).succeeded();
        assert_eq!((sandbox.tip("main"), sandbox.tip(&branch)), (main, tip));
        assert_eq!(sandbox.gate_kinds(), "merge");
    }
}

#[test]
fn a_merged_branch_that_is_checked_out_stays() {
    let sandbox = passed_run();
    let branch = sandbox.driven_field("branch");
    sandbox.git(&format!("switch -q {branch}"));
    let output = sandbox.decide(&["approve", LOOP, "--squash"]).succeeded();
    assert_lacks(&output, "removed its branch");
    assert_eq!(sandbox.git("branch --show-current"), branch);
    assert_eq!(sandbox.gates(), [""; 0]);
}

#[test]
fn the_setting_squashes_and_the_message_can_be_edited() {
    let mut sandbox = passed_run();
    sandbox.write("loopdeck.toml", "check = 'true'\nmerge = 'squash'\n");
    sandbox.set_env("EDITOR", "edit");
    sandbox.script(
        sandbox.aside("bin/edit"),
        r#"cat "$2" >"$HOME/draft"; echo 'fix: the till' >"$2""#,
    );
    sandbox
        .decide(&["approve", LOOP, "--edit"])
        .exited(0, "Squashed");
    assert_eq!(
        sandbox.read(sandbox.home.join("draft")),
        "Mend the till\n\nDid node 1.\n\nDid node 2.\n"
    );
    let message = sandbox.git("log -1 --format=%B");
    assert!(
        message.starts_with("fix: the till\n\nLoop-Run: LOOP-70/"),
        "{message}"
    );
}

#[test]
fn a_squash_meets_the_hooks_of_an_ordinary_commit() {
    let sandbox = passed_run();
    let main = sandbox.tip("main");
    sandbox.install_hook("pre-commit", "echo no squashing; false");
    sandbox
        .decide(&["approve", LOOP, "--squash"])
        .refused("no squashing");
    sandbox.install_hook("pre-commit", "echo mended >node-1.txt; git add node-1.txt");
    sandbox
        .decide(&["approve", LOOP, "--squash"])
        .refused("would change files that were checked");
    assert_eq!(sandbox.tip("main"), main);
    assert_eq!(sandbox.gate_kinds(), "merge");
}
