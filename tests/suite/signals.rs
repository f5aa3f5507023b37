//! Stop signals and changes of approach: each where it applies, and a near miss where it does not.

use crate::support::{LOOP, RUN, Sandbox, assert_contains, assert_lacks, each};

const CHECKED: &str = "One\n- Check: `sh \"$HOME/check\"`";

fn driven(check: &str, arms: &str) -> Sandbox {
    let sandbox = Sandbox::driven(&[if check.is_empty() { "One" } else { CHECKED }], arms);
    sandbox.write(sandbox.home.join("check"), check);
    sandbox
}

/// How many times the maker was called.
#[track_caller]
fn attempts(check: &str, arms: &str, code: i32, part: &str) -> usize {
    let sandbox = driven(check, arms);
    sandbox.drive(&[]).exited(code, part);
    sandbox.calls("maker").len()
}

fn statuses(sandbox: &Sandbox) -> Vec<String> {
    each(&sandbox.driven_run()["findings"], "status")
}

#[test]
fn the_same_missing_evidence_twice_halts() {
    let lacking = |first: &str, later: &str| {
        let answer = |missing| {
            format!(
                r#"work
                echo "{{\"result\": \"Logic Failure\", \"summary\": \"Guess $LOOPDECK_ATTEMPT\"," \
                    "\"confidence_block\": {{\"missing_evidence\": [{missing}]}}}}"
                exit"#
            )
        };
        format!(
            "'maker 1 1') {} ;; 'maker 1 2') {} ;;",
            answer(first),
            answer(later)
        )
    };
    let halted = "node 1 lacked the same evidence twice (A trace of the request.)";
    assert_eq!(
        attempts(
            "",
            &lacking(
                r#"\"A trace of the request.\""#,
                r#"\"a Trace of the request\""#
            ),
            3,
            halted
        ),
        2
    );
    assert_eq!(
        attempts(
            "",
            &lacking(r#"\"a trace\", \"the log\""#, r#"\"a trace\""#),
            0,
            "PASS"
        ),
        3
    );
}

#[test]
fn two_failed_attempts_that_change_nothing_halt() {
    let failing = |does| {
        format!("'maker 1 '[123]) {does}; answer 'Logic Failure' \"Guess $LOOPDECK_ATTEMPT\" ;;")
    };
    assert_eq!(
        attempts(
            "",
            &failing(":"),
            3,
            "node 1 failed twice and changed nothing: Guess 2"
        ),
        2
    );
    assert_eq!(
        attempts(
            "",
            &failing("echo same >work.txt"),
            3,
            "changed nothing: Guess 3"
        ),
        3
    );
    assert_eq!(
        attempts(
            "",
            &failing("[ $LOOPDECK_ATTEMPT != 2 ] || work"),
            0,
            "PASS"
        ),
        4
    );
}

#[test]
fn a_run_that_closes_findings_goes_on_and_a_claim_alone_closes_none() {
    let reviews = concat!(
        r#"'reviewer 1 1') verdict REVISE same ', "findings": [{"id": "F-1", "text": "a"}, "#,
        r#"{"id": "F-2", "text": "b"}]' ;; "#,
        r#"'maker 1 2') answer PASS Done. 0.9 ', "findings": [{"id": "F-1", "#,
        r#""status": "fixed"}]' ;; "#,
        "maker*) answer PASS Done. ;; ",
        r#"'reviewer 1 2') verdict REVISE same ', "findings": [{"id": "F-1", "text": "a", "#,
        r#""status": "STATUS"}, {"id": "F-2", "text": "b"}]' ;;"#
    );
    assert_eq!(
        attempts("", &reviews.replace("STATUS", "fixed"), 0, "PASS"),
        3
    );
    assert_eq!(
        attempts(
            "",
            &reviews.replace("STATUS", "open"),
            3,
            "failed the same way twice"
        ),
        2
    );
}

#[test]
fn a_fix_stays_in_escrow_until_it_is_confirmed() {
    let arms = concat!(
        r#"'reviewer 1 1') object '{"id": "F-1", "text": "a"}' ;; "#,
        "'maker 1 2') claim F-1 ;; ",
        "'reviewer 1 2') hold review ;;"
    );
    let sandbox = driven("", arms);
    let mut driver = sandbox.drive_behind();
    sandbox.holding("review");
    assert_eq!(statuses(&sandbox), ["open, fix in escrow"]);
    assert_eq!(sandbox.driven_run()["findings"][0]["open"], true);
    sandbox.release("review");
    assert_eq!(driver.code(), Some(0));
    assert_eq!(statuses(&sandbox), ["fixed"]);
}

#[test]
fn a_failing_check_is_run_again_to_tell_a_flaky_one() {
    let sandbox = driven(
        "[ -e \"$HOME/ran\" ] || { touch \"$HOME/ran\"; exit 1; }",
        "",
    );
    sandbox.drive(&[]).exited(0, "PASS-FLAKY-CHECK");
    assert_eq!(sandbox.calls("maker").len(), 1);
    assert_eq!(each(&sandbox.driven_run()["findings"], "tag"), ["FLAKY"]);
    let sandbox = driven("echo >>\"$HOME/runs\"; [ $LOOPDECK_ATTEMPT = 2 ]", "");
    sandbox.drive(&[]).exited(0, "PASS: ");
    assert_eq!(sandbox.read(sandbox.home.join("runs")).len(), 3);
    assert_eq!(statuses(&sandbox).len(), 0);
}

const LIMITED: &str = concat!(
    r#"'maker 1 '[12]) work; answer PASS Done. 0.9 ", \"findings\": [{\"id\": \"ID\", "#,
    r#"\"tag\": \"ENV_LIMIT\", \"text\": \"No GPU here\", "#,
    r#"\"verify_instead\": \"Run on the CPU\", \"verify_command\": \"test -e work.txt\"}]" ;;"#
);

#[test]
fn a_limit_of_the_environment_twice_halts_with_another_way_that_can_be_accepted() {
    let check = "echo try $LOOPDECK_ATTEMPT; exit 1";
    assert_eq!(
        attempts(
            &format!("[ $LOOPDECK_ATTEMPT = 3 ] || {{ {check}; }}"),
            &LIMITED.replace("ID", "E-$LOOPDECK_ATTEMPT"),
            0,
            "PASS"
        ),
        3
    );
    let sandbox = driven(check, &LIMITED.replace("ID", "E-1"));
    sandbox
        .drive(&[])
        .exited(3, "met a limit of this environment twice (E-1, ENV_LIMIT)");
    assert_eq!(sandbox.calls("maker").len(), 2);
    assert_contains(&sandbox.prompt("maker 1 2"), "Do not work around it");
    let asked = sandbox.decide(&["approve", "halt/"]).succeeded();
    assert_contains(&asked, "No GPU here");
    assert_contains(&asked, "Run on the CPU");
    assert_contains(&asked, "test -e work.txt");
    sandbox.wait_for_gate("merge");
    assert_eq!(sandbox.driven_field("verdict"), "PASS-ENV-LIMIT");
    sandbox
        .loopdeck(&["show", "merge/"])
        .exited(0, "you accepted E-1");
}

#[test]
fn a_check_shows_a_limit_by_itself_and_then_the_operator_names_the_other_way() {
    let sandbox = driven(
        "echo try $LOOPDECK_ATTEMPT; echo connect ECONNREFUSED; exit 1",
        "maker*) work ;;",
    );
    sandbox.drive(&[]).exited(3, "ENV_LIMIT");
    sandbox
        .decide(&["approve", "halt/", "-m", "CI has the database"])
        .succeeded();
    sandbox.wait_for_gate("merge");
    assert_contains(&sandbox.prompt("maker 1 1"), "Instead: CI has the database");
}

const STUBBORN: &str = concat!(
    "maker*) claim F-1 ;; ",
    r#"reviewer*) object '{"id": "F-1", "severity": "high", "text": "It leaks", "#,
    r#""diagnosis": "The guard is dropped early"}' ;;"#
);

#[test]
fn a_finding_refuted_twice_is_set_aside_and_comes_back_with_a_diagnosis() {
    let sandbox = driven(
        "",
        &format!(
            "'maker 1 1') ! first || {{ work; answer PASS Done.; }} ; claim F-1 ;; {STUBBORN}"
        ),
    );
    sandbox
        .drive(&[])
        .exited(0, "PASS-OPEN-HIGH-FINDING-WITH-DEFERRALS");
    assert_eq!(sandbox.calls("maker").len(), 4);
    assert_eq!(statuses(&sandbox), ["open, set aside to clarify"]);
    let is_left = |call| sandbox.prompt(call).contains("Left for the operator");
    assert!(!is_left("maker 1 3"));
    assert!(is_left("maker 1 4"));
    assert_lacks(&sandbox.prompt("maker 1 4"), "own diagnosis");
    sandbox
        .loopdeck(&["show", "merge/"])
        .exited(0, "F-1 is open, set aside to clarify");
    let flags = each(&sandbox.status()["gates"][0]["flags"], "text").concat();
    assert_contains(&flags, "the last review of node 1 said REVISE");
    sandbox
        .decide(&["resume", LOOP, "--all-nodes", "-m", "It matters"])
        .exited(0, "PASS");
    assert_lacks(&sandbox.prompt("maker 1 1"), "own diagnosis");
    assert_contains(&sandbox.prompt("maker 1 2"), "refuted 3 times");
    assert_contains(&sandbox.prompt("maker 1 2"), "> The guard is dropped early");
}

#[test]
fn a_disputed_finding_is_set_aside_as_wont_fix_and_a_new_one_still_counts() {
    let arms = concat!(
        "'maker 1 1') work ;; ",
        "maker*) claim F-1 refuted ;; ",
        r#"'reviewer 1 4') object '{"id": "F-1"}, {"id": "F-2", "text": "b"}' ;; "#,
        r#"reviewer*) object '{"id": "F-1", "text": "a"}' ;;"#
    );
    let sandbox = driven("", arms);
    sandbox.drive(&[]).exited(3, "failed four times");
    assert_eq!(statuses(&sandbox), ["open, set aside as won't-fix", "open"]);
}

#[test]
fn a_reject_is_never_passed_over_without_the_operator() {
    let rejects =
        r#"'reviewer 1 4') verdict REJECT "it drops the table" ', "findings": [{"id": "F-1"}]' ;;"#;
    let sandbox = driven(
        "",
        &format!("'maker 1 1') work ;; maker*) claim F-1 ;; {rejects} {STUBBORN}"),
    );
    sandbox.drive(&[]).exited(3, "loopdeck defer");
}

#[test]
fn after_two_failed_fixes_a_probe_comes_first() {
    let wants = |sandbox: &Sandbox| {
        [2, 3].map(|attempt| {
            sandbox
                .prompt(&format!("maker 1 {attempt}"))
                .contains("minimal probe")
        })
    };
    let arms =
        r#"'maker 1 3') answer PASS Done. 0.9 ', "probe": "round(2.5) gave 2"' ;; maker*) work ;;"#;
    let sandbox = driven(
        "echo try $LOOPDECK_ATTEMPT; [ $LOOPDECK_ATTEMPT = 3 ]",
        arms,
    );
    sandbox.drive(&[]).succeeded();
    assert_eq!(wants(&sandbox), [false, true]);
    assert_contains(&sandbox.prompt("reviewer 1 3"), "> round(2.5) gave 2");
    let sandbox = driven(
        "[ $LOOPDECK_ATTEMPT = 3 ]",
        "'maker 1 1') work; answer Timeout Slow. ;;",
    );
    sandbox.drive(&[]).succeeded();
    assert_eq!(wants(&sandbox), [false, false]);
}

#[test]
fn slow_progress_narrows_the_third_attempt_to_one_finding() {
    for (closed, narrows) in [(2, true), (3, false)] {
        let finding = |number: usize, status| {
            format!(
                r#"{{"id": "F-{number}", "text": "t{number}", "status": "{status}", "severity": "{}"}}"#,
                if number == 5 { "high" } else { "low" }
            )
        };
        let list = |closed| {
            (1..=5)
                .map(|number| finding(number, if number <= closed { "refuted" } else { "open" }))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let sandbox = driven(
            "",
            &format!(
                "maker*) work ;; 'reviewer 1 1') object '{}' ;; 'reviewer 1 2') object '{}' ;;",
                list(0),
                list(closed)
            ),
        );
        sandbox.drive(&[]).succeeded();
        let is_narrowed = |call| {
            sandbox
                .prompt(call)
                .contains("Take only F-5 in this attempt. Compare three")
        };
        assert!(!is_narrowed("maker 1 2"));
        assert_eq!(is_narrowed("maker 1 3"), narrows);
    }
}

#[test]
fn findings_in_one_test_file_get_three_tries_against_the_check_alone() {
    let calls = |second: &str, good: usize| {
        let first = r#"{"id": "F-1", "text": "a", "location": "tests/cart.py:3"}"#;
        let second = format!(r#"{{"id": "F-2", "text": "b", "location": "{second}"}}"#);
        let arms = format!(
            r#"maker*) work; echo >>"$HOME/made" ;;
            'reviewer 1 1') object '{first}, {second}' ;;"#
        );
        let check = format!(
            "made=$(tr '\\n' x <\"$HOME/made\"); echo $made; [ $made = x ] || [ $made = {} ]",
            "x".repeat(good)
        );
        let sandbox = driven(&check, &arms);
        sandbox.drive(&[]).succeeded();
        assert_eq!(sandbox.calls("reviewer").len(), 2);
        sandbox
            .calls("maker")
            .iter()
            .map(|call| &call[2..3])
            .collect::<String>()
    };
    assert_eq!(calls("tests/cart.py:9", 4), "1222");
    assert_eq!(calls("tests/cart.py:9", 5), "12223");
    assert_eq!(calls("src/cart.py:9", 4), "1234");
}

#[test]
fn a_finding_is_deferred_at_a_halt_by_key() {
    let arms = concat!(
        r#"reviewer*) verdict REVISE same ', "findings": [{"id": "F-1", "#,
        r#""severity": "critical", "text": "Slow"}]' ;; "#,
        r#"maker*) answer PASS Done. 0.9 ', "findings": [{"id": "F-2", "severity": "low", "#,
        r#""text": "Typo"}]' ;;"#
    );
    let sandbox = driven("", &arms.replace("maker*)", "maker*) work;"));
    sandbox.drive(&[]).exited(3, "same way twice");
    sandbox
        .decide(&["defer", "halt/", "-m", "Later"])
        .refused("the open ones are F-2, F-1");
    let mut console = sandbox.console(100, 30);
    console.press("f", "Defer which finding?");
    console.press("j\r", "Why can it wait?");
    console.see("enter confirm");
    console.press("Next release\r", "Deferred F-1");
    sandbox.wait_for_gate("merge");
    assert_eq!(sandbox.driven_field("verdict"), "PASS-WITH-DEFERRALS");
    let brief = sandbox.loopdeck(&["show", "merge/"]).succeeded();
    assert_contains(&brief, "F-1 is open, deferred: Slow · “Next release”");
    assert_contains(&brief, "open critical: F-1");
}

#[test]
fn the_signals_flag_a_watched_run() {
    let flag = |first: &str, second: &str| {
        let sandbox = Sandbox::bare("plain");
        for (name, fields) in [("node-3-attempt-1", first), ("node-3-attempt-2", second)] {
            sandbox.write(
                format!("_loopstate/{RUN}/{name}.json"),
                format!(r#"{{"node": 3, "result": "FAIL", {fields}}}"#),
            );
        }
        let flags = &sandbox.run(RUN)["flags"];
        format!(
            "{} {}",
            each(flags, "kind").join(" "),
            each(flags, "text").join(" ")
        )
    };
    let same = [
        r#""summary": "refused 127.0.0.1:5432""#,
        r#""summary": "refused 127.0.0.1:5433""#,
    ];
    assert!(flag(same[0], same[1]).starts_with("stalled node 3 failed the same way twice"));
    let lacks = |summary| {
        let block = r#"{"confidence": 0.5, "missing_evidence": ["a trace"]}"#;
        format!(r#""summary": "{summary}", "confidence_block": {block}"#)
    };
    assert_contains(
        &flag(&lacks("One guess"), &lacks("Another")),
        "lacked the same evidence twice (a trace)",
    );
    assert_contains(
        &flag(
            r#""summary": "ENV_LIMIT: no GPU""#,
            r#""summary": "Still ENV_LIMIT""#,
        ),
        "met a limit",
    );
    let with = |status| {
        format!(
            r#"{}, "findings": [{{"id": "F-1", "severity": "high", "status": "{status}"}}]"#,
            same[0]
        )
    };
    assert_eq!(flag(same[0], r#""summary": "3 failed""#), " ");
    assert_eq!(flag(&with("open"), &with("fixed")), " ");
    assert_eq!(flag(r#""a": 1"#, r#""a": 2"#), " ");
}
