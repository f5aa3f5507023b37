//! Shows what running the tests on the trees around a gate's work has found.

use super::{MAX_OUTPUT_LINES, fact};
use crate::model::{CommandExit, Proof, TestFileKind, list_some};
use crate::pages::{Page, Role, launch, span};
use crate::rules::proof;

/// The changed lines of this many files are shown.
const MAX_SHOWN_FILES: usize = 5;

pub fn proof(page: &mut Page, proof: &Proof) {
    if let Some(on_base) = proof.on_base.as_ref().filter(|exit| !exit.has_passed()) {
        fact(
            page,
            format!("the base was red already: {}", result(on_base)),
            Role::Warn,
        );
    }
    if let (Some(node), Some(failed)) = (proof.changes.since_node, &proof.at_failing_node) {
        let is_proven = proof.on_work.as_ref().is_some_and(CommandExit::has_passed)
            && proof::flags(proof).is_empty();
        let text = format!(
            "the check was seen to fail at node {node}: {}",
            result(failed)
        );
        fact(page, text, if is_proven { Role::Good } else { Role::Text });
    } else if let Some(without_change) = &proof.without_change {
        tests_without_change(page, proof, without_change);
    }
    changed_files(page, proof);
}

fn result(exit: &CommandExit) -> String {
    match exit.tests {
        Some(tests) if tests.failed > 0 => tests.to_string(),
        Some(_) => format!("it {}, and counted no failed test", exit.status),
        None => format!("it {}", exit.status),
    }
}

fn tests_without_change(page: &mut Page, proof: &Proof, exit: &CommandExit) {
    let failed_tests = |exit: &CommandExit| Some(exit.tests?.failed);
    let red_base = proof
        .on_base
        .as_ref()
        .filter(|on_base| !on_base.has_passed());
    let fails_more = red_base.is_none_or(|on_base| {
        failed_tests(on_base).is_some() && failed_tests(exit) > failed_tests(on_base)
    });
    if exit.has_passed() {
        fact(
            page,
            "no test fails without the change: they all pass on the base's code",
            Role::Warn,
        );
    } else if exit.has_run_and_failed() && fails_more {
        fact(
            page,
            format!("its tests fail without the change: {}", result(exit)),
            Role::Good,
        );
    } else {
        fact(
            page,
            "it is unknown whether a test fails without the change, since the base fails too",
            Role::Warn,
        );
    }
}

fn changed_files(page: &mut Page, proof: &Proof) {
    let needed = proof::needed_changes(proof);
    for file in needed.iter().take(MAX_SHOWN_FILES) {
        fact(
            page,
            format!("the pass may rest on this change to {}:", file.path),
            Role::Bad,
        );
        for line in &file.lines {
            let role = if line.starts_with('-') {
                Role::Removed
            } else {
                Role::Added
            };
            let role = if file.kind == TestFileKind::InlineTests {
                Role::Text
            } else {
                role
            };
            page.hang([span("    ", Role::Text)], [span(line, role)]);
        }
    }
    if let Some(put_back) = proof.put_back.as_ref().filter(|exit| !exit.has_passed()) {
        page.indented(
            2,
            format!("With that put back, the check {}:", put_back.status),
            Role::Dim,
        );
        launch::output(page, &put_back.output, MAX_OUTPUT_LINES);
    }

    let others = proof
        .changes
        .files
        .iter()
        .filter(|file| !needed.contains(file));
    let (passing, untried): (Vec<_>, Vec<_>) = others.partition(|file| {
        let was_put_back = file.kind == TestFileKind::Runner || proof.changes.since_node.is_some();
        was_put_back && proof.put_back.as_ref().is_some_and(CommandExit::has_passed)
    });
    let also_passes = match proof.changes.since_node {
        Some(node) => format!("the check also passes with node {node}'s version of"),
        None => "the check also passes with the base's version of".into(),
    };
    for (files, start, role) in [
        (passing, &*also_passes, Role::Text),
        (untried, "it changes existing tests in", Role::Warn),
    ] {
        let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
        if !paths.is_empty() {
            fact(page, format!("{start} {}", list_some(&paths)), role);
        }
    }
}
