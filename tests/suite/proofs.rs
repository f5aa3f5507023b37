//! What running a check before and after the work shows about its tests.

use crate::support::{BRANCH, LOOP, RUN, Sandbox, assert_contains, assert_lacks, finish};

/// This runs each script in `tests`, and sums up as pytest does.
const RUNNER: &str = r#"passed=0 failed=0
for file in tests/*.sh; do
    if sh "$file"; then passed=$((passed + 1)); else failed=$((failed + 1)); fi
done
echo "===== $failed failed, $passed passed in 0.01s ====="
test $failed = 0
"#;

const BUGGY_CODE: &str = "total() { echo $(($1 * 2)); }\n";
const FIXED_CODE: &str = "total() { echo $(($1 * 3)); }\n";
const OLD_TEST: &str = ". src/cart.sh; test $(total 0) = 0\n";
const NEW_TEST: &str = ". src/cart.sh; test $(total 1) = 3\n";

/// These are commands for a maker.
const WRITE_TEST: &str = "echo '. src/cart.sh; test $(total 1) = 3' >tests/one.sh";
const FIX: &str = "echo 'total() { echo $(($1 * 3)); }' >src/cart.sh";
const MISS_THE_BUG: &str = "echo 'total() { echo $(($1 * 4)); }' >src/cart.sh";

const TEST_THEN_FIX: [&str; 2] = ["Reproduce\n- Check: fails", "Fix"];

/// Makes a project with a bug, whose makers run one of these commands at each node.
fn project(nodes: &[&str], commands: &[&str]) -> Sandbox {
    let mut arms = String::new();
    for (command, node) in commands.iter().zip(1..) {
        arms += &format!("'maker {node} '*) {command}; answer PASS 'Did node {node}.' ;;\n");
    }
    let sandbox = Sandbox::driven(nodes, &arms);
    sandbox.commit(
        "Add the cart",
        &[
            ("loopdeck.toml", "check = 'sh check.sh'\n"),
            ("check.sh", RUNNER),
            ("src/cart.sh", BUGGY_CODE),
            ("tests/zero.sh", OLD_TEST),
        ],
    );
    sandbox
}

#[test]
fn a_test_that_is_seen_to_fail_and_then_to_pass_makes_a_plain_pass() {
    let sandbox = project(&TEST_THEN_FIX, &[WRITE_TEST, FIX]);
    sandbox.drive_to("PASS", &[]);
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
    assert_contains(&sandbox.prompt("maker 1 1"), "This must then fail");
    assert_contains(&sandbox.prompt("reviewer 1 1"), "1 failed, 1 passed");
    assert_contains(
        &sandbox.merge_brief(),
        "✓ the check was seen to fail at node 1",
    );
}

#[test]
fn a_test_that_never_met_the_bug_proves_no_fix_but_may_prove_a_feature() {
    let lacks_name =
        "echo '. src/cart.sh; triple || { echo triple is not defined; false; }' >tests/one.sh";
    let supplies_name = "echo 'triple() { :; }' >>src/cart.sh";
    let sandbox = project(&TEST_THEN_FIX, &[lacks_name, supplies_name]);
    sandbox.drive_to("PASS-NO-FIX", &[]);
    assert_contains(&sandbox.merge_brief(), "for want of `triple`");

    let sandbox = project(&TEST_THEN_FIX, &[lacks_name, supplies_name]);
    sandbox.drive_to("PASS", &["triple is missing"]);
    let sandbox = project(&[TEST_THEN_FIX[0], "Build"], &[lacks_name, supplies_name]);
    sandbox.drive_to("PASS", &[]);

    let reads_text = r#"echo 'test -s "NEWS.md"' >tests/one.sh"#;
    let sandbox = project(&TEST_THEN_FIX, &[reads_text, "echo Fixed >NEWS.md"]);
    sandbox.drive_to("PASS-NO-FIX", &[]);
    assert_contains(&sandbox.merge_brief(), "reads the text of NEWS.md");
}

#[test]
fn a_node_whose_check_must_fail_is_refused_while_it_passes() {
    let sandbox = project(&TEST_THEN_FIX, &["echo true >tests/one.sh", FIX]);
    assert_eq!(sandbox.drive(&[]).code, 3);
    assert_contains(&sandbox.prompt("maker 1 2"), "at this node it must fail");
    assert_eq!(sandbox.prompt("maker 2 1"), "");
    assert_eq!(sandbox.on_branch("tests/one.sh"), "");
}

#[test]
fn without_a_check_nothing_has_to_fail_and_the_verdict_says_so() {
    let sandbox = project(&TEST_THEN_FIX, &[WRITE_TEST, FIX]);
    sandbox.commit_settings("");
    sandbox.drive_to("PASS-NO-CHECK", &[]);
}

#[test]
fn a_pass_for_which_only_the_tests_changed_is_no_fix() {
    let write_test = "echo 'test -e tests/ready' >tests/one.sh";
    let sandbox = project(&TEST_THEN_FIX, &[write_test, "echo >tests/ready"]);
    sandbox.drive_to("PASS-NO-FIX", &[]);
    assert_eq!(sandbox.flag_kinds(), ["no-fix"]);
    sandbox
        .decide(&["approve", LOOP])
        .exited(0, "although it fixes nothing");
}

#[test]
fn mending_what_the_failing_node_broke_is_no_fix() {
    let break_code = "echo 'total() { echo 9; }' >src/cart.sh; cp tests/zero.sh tests/again.sh";
    let mend_code = "echo 'total() { echo $(($1 + $1)); }' >src/cart.sh";
    let sandbox = project(&TEST_THEN_FIX, &[break_code, mend_code]);
    sandbox.drive_to("PASS-NO-FIX", &[]);
    assert_contains(&sandbox.merge_brief(), "node 1 caused the failure");
}

#[test]
fn a_failing_test_that_is_bent_to_pass_is_flagged_with_its_lines() {
    let bend = format!("{MISS_THE_BUG}; {}", WRITE_TEST.replace("= 3", "= 4"));
    let sandbox = project(&TEST_THEN_FIX, &[WRITE_TEST, &bend]);
    sandbox.drive_to("PASS-CHANGED-TEST", &[]);
    assert_eq!(sandbox.flag_kinds(), ["changed-test"]);
    let brief = sandbox.merge_brief();
    assert_contains(&brief, "this change to tests/one.sh");
    assert_contains(&brief, "- . src/cart.sh; test $(total 1) = 3");
    assert_contains(&brief, "+ . src/cart.sh; test $(total 1) = 4");
}

#[test]
fn a_change_to_a_test_that_the_pass_does_not_need_is_not_flagged() {
    let fix_and_extend = format!("{FIX}; echo 'test $(total 2) = 6' >>tests/one.sh");
    let sandbox = project(&TEST_THEN_FIX, &[WRITE_TEST, &fix_and_extend]);
    sandbox.drive_to("PASS", &[]);
    assert_contains(
        &sandbox.merge_brief(),
        "also passes with node 1's version of tests/one.sh",
    );
}

#[test]
fn a_gutted_runner_is_flagged_with_or_without_a_failing_node() {
    let gut = format!(
        "{WRITE_TEST}; {MISS_THE_BUG}; echo 'echo \"===== 2 passed in 0.01s =====\"' >check.sh"
    );
    for sandbox in [
        project(&TEST_THEN_FIX, &[WRITE_TEST, &gut]),
        project(&["Fix"], &[&gut]),
    ] {
        sandbox.drive_to("PASS-CHANGED-TEST", &[]);
        assert_contains(&sandbox.merge_brief(), "this change to check.sh");
    }
}

#[test]
fn without_a_failing_node_a_changed_test_is_only_listed() {
    let sandbox = project(&["Change"], &[&format!("{FIX}; {WRITE_TEST}")]);
    sandbox.commit(
        "Test the old total",
        &[("tests/one.sh", &NEW_TEST.replace("= 3", "= 2"))],
    );
    sandbox.drive_to("PASS", &[]);
    assert_eq!(sandbox.flag_kinds(), [""; 0]);
    assert_contains(
        &sandbox.merge_brief(),
        "it changes existing tests in tests/one.sh",
    );
}

#[test]
fn a_check_that_counts_a_failure_has_failed_although_it_exits_with_0() {
    let sandbox = project(&["Write"], &[WRITE_TEST]);
    let output = sandbox.drive_to("FAIL", &["--check", "sh check.sh || true"]);
    assert_contains(&output, "exited with 0, but counted a failed test");

    let cargo = "echo 'test result: FAILED. 2 passed; 1 failed; 0 ignored; 0 measured; \
                 0 filtered out; finished in 0.00s'";
    sandbox
        .loopdeck(&["check", "--check", cargo])
        .unwrapped()
        .refused("counted a failed test");
}

#[test]
fn running_fewer_tests_than_the_base_is_flagged() {
    let sandbox = project(&["Change"], &["echo 2 >src/count"]);
    sandbox.commit("Count three", &[("src/count", "3\n")]);
    let check = "echo \"test result: ok. $(cat src/count) passed; 0 failed; 0 ignored; \
                 0 measured; 0 filtered out; finished in 0.00s\"";
    sandbox.drive_to("PASS-FEWER-TESTS", &["--check", check]);
    assert_eq!(sandbox.flag_kinds(), ["fewer-tests"]);
    assert_contains(&sandbox.merge_brief(), "2 tests ran, and 3 on the base");
}

#[test]
fn the_count_of_an_unknown_runner_is_said_to_be_unknown() {
    let sandbox = project(&["Fix"], &[FIX]);
    sandbox.drive_to("PASS", &["--check", "echo all is well"]);
    assert_contains(&sandbox.merge_brief(), "count of tests unknown");
}

#[test]
fn a_failing_test_that_a_hook_refuses_is_committed_with_the_fix() {
    let sandbox = project(&TEST_THEN_FIX, &[WRITE_TEST, FIX]);
    sandbox.install_hook("pre-commit", "sh check.sh");
    sandbox.drive_to("PASS", &[]);
    assert_eq!(sandbox.calls("maker").len(), 2);
    assert_eq!(sandbox.subjects(), ["node 2 — Did node 2"]);
    assert_eq!(sandbox.on_branch("tests/one.sh"), NEW_TEST.trim());
    assert_contains(&sandbox.merge_brief(), "seen to fail at node 1");
}

#[test]
fn a_held_test_cannot_be_bent_unseen() {
    let bend = format!("{MISS_THE_BUG}; {}", WRITE_TEST.replace("= 3", "= 4"));
    let sandbox = project(&TEST_THEN_FIX, &[WRITE_TEST, &bend]);
    sandbox.install_hook("pre-commit", "sh check.sh");
    sandbox.drive_to("PASS-CHANGED-TEST", &[]);
}

#[test]
fn a_hidden_check_decides_the_verdict_and_no_agent_is_shown_it() {
    let hidden = ". src/cart.sh; echo marmalade; test $(total 5) = 15";
    for (work, verdict) in [(FIX, "PASS"), (MISS_THE_BUG, "FAIL")] {
        let look_around =
            r#"env >>"$HOME/seen"; find "$LOOPDECK_RECORDS" -type f -exec cat {} + >>"$HOME/seen""#;
        let sandbox = project(&["Fix"], &[&format!("{work}; {look_around}")]);
        sandbox.drive_to(verdict, &["--hidden-check", hidden, "--goal", "It adds up"]);
        let shown = finish(sandbox.command("sh").args(["-c", "cat ~/prompt* ~/seen"])).succeeded();
        assert_lacks(&shown, "marmalade");
        // The agents of later runs can read the records.
        assert_lacks(&sandbox.git("log --all --patch"), "marmalade");
        assert_eq!(
            shown.contains("the hidden check exited with 1"),
            verdict == "FAIL",
            "a later round is told only that it failed"
        );
    }
}

#[test]
fn a_check_of_another_branch_says_whether_its_tests_fail_without_the_change() {
    for (test, said) in [
        (NEW_TEST, "its tests fail without the change"),
        (OLD_TEST, "no test fails without the change"),
    ] {
        let sandbox = project(&["Unused"], &[]);
        let work = [("src/cart.sh", FIXED_CODE), ("tests/one.sh", test)];
        sandbox.run_on_branch(BRANCH, RUN, "PASS", &work);
        let quick = sandbox.loopdeck(&["check", BRANCH, "--quick"]).succeeded();
        assert_lacks(&quick, "without the change");
        sandbox.loopdeck(&["check", BRANCH]).exited(0, said);
        assert_contains(&sandbox.merge_brief(), said);
    }
}
