use proptest::prelude::{any, proptest};
use proptest::sample::select;

use super::{RunnerReport, read};
use crate::model::TestCounts;
use crate::testing::seeded_cases;

/// Each output, with the tests that passed, failed and were skipped in it.
const OUTPUTS: &[(&str, [u32; 3])] = &[
    (
        "running 4 tests\ntest result: FAILED. 1 passed; 2 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.09s\n\nrunning 1 test\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 7 filtered out; finished in 0.00s",
        [2, 2, 1],
    ),
    (
        "     Summary [   0.182s] 3 tests run: 2 passed (1 slow, 1 flaky), 1 failed, 1 skipped",
        [2, 1, 1],
    ),
    (
        "==== 4 failed, 3 passed, 1 skipped, 2 xfailed, 1 xpassed, 1 error in 0.05s =====",
        [4, 5, 3],
    ),
    (
        "2 passed, 1 deselected, 3 warnings, 1 rerun in 64.04s (0:01:04)",
        [2, 0, 1],
    ),
    ("no tests ran in 0.01s", [0, 0, 0]),
    (
        "Ran 6 tests in 0.001s\n\nFAILED (failures=1, errors=1, skipped=1, expected failures=1)",
        [2, 2, 2],
    ),
    ("Ran 1 test in 0.001s\r\n\r\nOK\r\n", [1, 0, 0]),
    (
        "=== RUN   TestA\n--- FAIL: TestA (0.00s)\n    --- PASS: TestA/x (0.00s)\n    --- FAIL: TestA/y (0.00s)\n--- SKIP: TestB (0.00s)\nFAIL\nFAIL\tshop/cart\t0.002s",
        [1, 2, 1],
    ),
    (
        "Test Suites: 1 failed, 1 total\nTests:       1 failed, 1 skipped, 1 todo, 1 passed, 4 total",
        [1, 1, 2],
    ),
    (
        " Test Files  1 failed (1)\n      Tests  1 failed | 1 passed | 1 expected fail | 1 skipped | 1 todo (5)",
        [1, 1, 3],
    ),
    ("  5 passing (4ms)\n  2 pending\n  1 failing", [5, 1, 2]),
    (
        "TAP version 13\nnot ok 1 - cart\n1..1\n# tests 4\n# suites 1\n# pass 1\n# fail 1\n# cancelled 0\n# skipped 1\n# todo 1\n# duration_ms 108.4",
        [1, 1, 2],
    ),
    (
        "ℹ tests 3\nℹ suites 0\nℹ pass 3\nℹ fail 0\nℹ cancelled 0\nℹ skipped 0\nℹ todo 0\nℹ duration_ms 9.3",
        [3, 0, 0],
    ),
    (
        "  ─\n\n  3 tests passed\n  1 known failure\n  1 test skipped",
        [3, 0, 2],
    ),
    (
        " 4 pass\n 1 skip\n 1 todo\n 1 fail\n 9 expect() calls\nRan 7 tests across 1 file. [28.00ms]",
        [4, 1, 2],
    ),
    (
        "TAP version 13\nok 1 a\nnot ok 2 b\nok 3 c # SKIP\nnot ok 4 d # TODO\n\n1..4\n# tests 4\n# pass  3\n# skip  1\n# todo  1\n# fail  1",
        [1, 1, 2],
    ),
    ("1..2\nok 1 adds\nok 2 prints # skip no printer", [1, 0, 1]),
    (
        "TAP version 14\n1..1\nok 1 - cart.js\n# { total: 6, pass: 5, skip: 1 }",
        [5, 0, 1],
    ),
    (
        "[INFO] Tests run: 5, Failures: 0, Errors: 0, Skipped: 1, Time elapsed: 0.1 s -- in CartTest\n[WARNING] Tests run: 5, Failures: 0, Errors: 0, Skipped: 1, Flakes: 1",
        [4, 0, 1],
    ),
    (
        "5 tests completed, 1 failed, 1 skipped\nBUILD FAILED in 2s",
        [3, 1, 1],
    ),
    (
        "Finished in 0.01 seconds (files took 0.1 seconds to load)\n5 examples, 1 failure, 2 pending",
        [2, 1, 2],
    ),
    (
        "Finished in 0.001s, 9.1 runs/s, 9.1 assertions/s.\n\n5 runs, 6 assertions, 1 failures, 1 errors, 1 skips",
        [2, 2, 1],
    ),
    (
        "Finished in 0.03 seconds (0.00s async, 0.03s sync)\n1 doctest, 5 tests, 0 failures, 1 skipped",
        [5, 0, 1],
    ),
    ("OK (5 tests, 6 assertions)", [5, 0, 0]),
    (
        "FAILURES!\nTests: 5, Assertions: 6, Failures: 1, Skipped: 1.",
        [3, 1, 1],
    ),
    (
        "Failed!  - Failed:     1, Passed:     5, Skipped:     2, Total:     8, Duration: 9 ms - Shop.dll (net8.0)",
        [5, 1, 2],
    ),
    (
        "Test summary: total: 5, failed: 0, succeeded: 5, skipped: 0, duration: 1.1s",
        [5, 0, 0],
    ),
    (
        "75% tests passed, 1 tests failed out of 4\nThe following tests did not run:\n\t  2 - print (Skipped)",
        [2, 1, 1],
    ),
];

fn report([passed, failed, skipped]: [u32; 3]) -> RunnerReport {
    TestCounts {
        passed,
        failed,
        skipped,
    }
    .into()
}

#[test]
fn each_runner_is_read() {
    for (output, counts) in OUTPUTS {
        assert_eq!(read(output), report(*counts), "{output}");
    }
}

#[test]
fn the_summaries_of_several_runners_add_up() {
    let mut whole = String::new();
    let mut sum = [0; 3];
    for (output, counts) in OUTPUTS {
        whole += &format!("{output}\n");
        sum = [0, 1, 2].map(|index| sum[index] + counts[index]);
    }
    assert_eq!(read(&whole), report(sum));
}

#[test]
fn an_indented_or_quoted_summary_is_not_read() {
    for (output, _) in OUTPUTS {
        for margin in ["  ", "    ", "> ", "E   ", "\""] {
            let lines: Vec<_> = output
                .lines()
                .map(|line| format!("{margin}{line}"))
                .collect();
            assert_eq!(
                read(&lines.join("\n")),
                RunnerReport::default(),
                "{lines:?}"
            );
        }
    }
}

#[test]
fn a_run_inside_another_is_not_counted() {
    let outer_runs = [
        (
            "running 9 tests",
            "test result: ok. 9 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out",
        ),
        (
            "    Starting 9 tests across 1 binary",
            "     Summary [   0.1s] 9 tests run: 9 passed (1 flaky), 0 skipped",
        ),
        (
            "=== test session starts ===\n--- Captured stdout call ---",
            "=== 9 passed in 0.10s ===",
        ),
        (
            ".........  [100%]\n--- Captured stdout call ---",
            "9 passed in 0.10s",
        ),
        (
            "Test project /shop",
            "100% tests passed, 0 tests failed out of 9",
        ),
    ];
    let inner_runs = [
        "running 1 test\ntest result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out",
        "=== test session starts ===\n=== 1 failed in 0.01s ===",
        "=== 1 failed in 0.01s ===",
        "F  [100%]\n1 failed in 0.01s",
        "1 failed in 0.01s",
        "1..1\nnot ok 1 adds",
        "--- FAIL: TestA (0.00s)\nFAIL\tshop\t0.1s",
        "--- FAIL: TestA (0.00s)",
    ];
    for (start, end) in outer_runs {
        for inner in inner_runs {
            let output = format!("{start}\n{inner}\n{end}\n");
            assert_eq!(read(&output), report([9, 0, 0]), "{output}");
        }
    }
}

#[test]
fn a_failure_that_passed_on_a_retry_is_none() {
    let pytest = "=== 1 failed, 2 passed in 0.10s ===\n=== test session starts ===\nrun-last-failure: rerun previous 1 failure\n=== 1 passed in 0.10s ===";
    assert_eq!(read(pytest), report([3, 0, 0]));
    assert!(!read("3 tests completed, 1 failed\nBUILD SUCCESSFUL in 2s").has_failure);
}

#[test]
fn lines_of_a_log_are_no_summary() {
    let log = "3 failed logins\n2 failed in 5s\n  1 failing\n  2 tests failed\nnot ok 1\nFAIL\tdisk\n5 tests, 1 failure\nFAILED (errors=1)\n# fail 2\n 1 fail";
    assert_eq!(read(log), RunnerReport::default());
}

#[test]
fn a_run_can_fail_without_a_failed_test() {
    let failure = RunnerReport {
        counts: None,
        has_failure: true,
    };
    assert_eq!(read("--- FAIL: TestA (0.00s)\nFAIL"), failure);
    assert_eq!(
        read("ok  \tshop\t0.1s\nFAIL\tshop/cart [build failed]"),
        failure
    );
    assert_eq!(read("ok  \tshop\t(cached)"), RunnerReport::default());
    assert!(read("Test Suites: 1 failed, 1 total\nTests:       0 total").has_failure);
}

proptest! {
    #![proptest_config(seeded_cases(500))]

    #[test]
    fn mangled_output_is_read_without_a_panic(
        (output, _) in select(OUTPUTS),
        cut in any::<proptest::sample::Index>(),
        insertion in "4294967295|[0-9]{0,12}|\\PC{0,4}|\n",
    ) {
        let position = output.floor_char_boundary(cut.index(output.len()));
        let mangled = format!("{}{insertion}{}\n", &output[..position], &output[position..]);
        let report = read(&mangled.repeat(2));
        assert!(report.counts.is_none_or(|counts| counts.ran() >= counts.failed));
    }
}
