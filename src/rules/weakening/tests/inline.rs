//! Changes to a source file that holds its own tests.

use super::{RUST, changed_file};
use crate::rules::weakening::{changed_tests, changes_code};

fn edited(from: &str, to: &str) -> String {
    assert!(RUST.contains(from), "{from}");
    RUST.replacen(from, to, 1)
}

fn changed(old: &str, new: &str) -> Vec<String> {
    let tests = changed_tests(&[changed_file(("src/lib.rs", old, new))]);
    tests
        .iter()
        .map(|test| format!("{}:{}", test.name, test.line))
        .collect()
}

#[test]
fn a_test_that_is_altered_or_no_longer_runs_is_listed() {
    let edits: [(&str, &str, &[&str]); 8] = [
        ("1200", "1250", &["totals:6"]),
        ("let text", "return; let text", &["totals:6"]),
        ("#[test]", "#[test] #[ignore]", &["totals:6"]),
        ("#[test]", "", &["totals:6"]),
        (
            "total(100);",
            "total(100); assert!(false);",
            &["refuses:14"],
        ),
        ("#[cfg(test)]", "#[cfg(any())]", &["totals:6", "refuses:14"]),
        ("fn refuses() { total(100); }", "", &["refuses:14"]),
        ("1e-9", "1e-1", &["EPSILON:4"]),
    ];
    for (from, to, expected) in edits {
        assert_eq!(changed(RUST, &edited(from, to)), expected, "{to}");
    }

    let with_helper = edited("const EPS", "fn price() -> u32 { 400 } const EPS");
    assert_eq!(
        changed(&with_helper, &with_helper.replace("400", "0")),
        ["price:4"]
    );
    assert_eq!(
        changed("fn a() {}\n#[cfg(test)]\nmod tests;", "fn a() {}"),
        ["tests:3"]
    );
}

#[test]
fn a_test_that_checks_what_it_did_is_not_listed() {
    for (from, to) in [
        ("a < 99", "a < 50"),
        ("fn totals", "fn adds_up"),
        ("total(3), 1200,", "\n total(3), // Three items.\n 1200,"),
        ("assert!(rate", "assert_eq!(total(0), 0); assert!(rate"),
        (
            "Sign)));",
            "Sign))); let one = total(1); assert_eq!(one, 400);",
        ),
        (
            "const EPS",
            "#[test] fn empty() { assert_eq!(total(0), 0); } const EPS",
        ),
    ] {
        assert_eq!(changed(RUST, &edited(from, to)), [""; 0], "{to}");
    }
    let moved = [
        changed_file(("src/lib.rs", RUST, "")),
        changed_file(("src/cart.rs", "", RUST)),
    ];
    assert_eq!(changed_tests(&moved), []);
}

#[test]
fn only_tokens_outside_the_tests_are_code() {
    for (from, to, expected) in [
        ("a < 99", "a < 50", true),
        ("; a }", "; (a) }", true),
        (
            "#[cfg(test)]",
            "#[cfg(not(test))] mod real { fn a() {} } #[cfg(test)]",
            true,
        ),
        ("1200", "1250", false),
        (
            "pub fn total(a: u32)",
            "/// Adds up.\npub fn total(\n    a: u32,\n)",
            false,
        ),
        (
            "#[cfg(test)]",
            "#[cfg(test)] use std::{fs, io}; #[cfg(test)]",
            false,
        ),
    ] {
        assert_eq!(
            changes_code(&changed_file(("src/lib.rs", RUST, &edited(from, to)))),
            expected,
            "{to}"
        );
    }
    let python = "def f():\n    if a:\n        b()\n    c()\n";
    for (path, new, expected) in [
        ("a.py", python.replace("b()", "b() # One."), false),
        (
            "a.py",
            python.replace("f():", "f():\n    \"\"\"Does it.\"\"\""),
            false,
        ),
        ("a.py", python.replace("    c()", "        c()"), true),
        ("a.txt", python.replace("b()", "b() # One."), true),
    ] {
        assert_eq!(
            changes_code(&changed_file((path, python, &new))),
            expected,
            "{new}"
        );
    }
}
