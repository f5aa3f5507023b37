//! Tests that stand as they were, and that a change around them keeps from running or from failing.

use super::code::{Kind, Language};
use super::contents::{Contents, Effect};
use super::scopes::Role;
use super::suite::Unit;
use crate::model::{Weakening, WeakeningKind};

fn flag(unit: &Unit, kind: WeakeningKind, text: &str) -> Weakening {
    unit.suite.flag(
        unit.scope().line,
        kind,
        9,
        format!("{} {text}", unit.name()),
    )
}

fn head_has(unit: &Unit, test: impl Fn(&str) -> bool) -> bool {
    unit.scope()
        .head
        .clone()
        .any(|at| test(unit.suite.code.at(at)))
}

/// `old` is what the scope was, if it was there.
pub fn find(
    old: Option<(&Unit, &Contents)>,
    (new, after): (&Unit, &Contents),
) -> Option<Weakening> {
    let (code, scope, name) = (&new.suite.code, new.scope(), new.scope().name);
    let body = scope.head.end..scope.end;
    let skips = |own: &Contents| own.marks.iter().any(|mark| mark.effect == Effect::Skips);
    let is_in_test_case = || {
        new.ancestors()
            .next()
            .is_some_and(|class| head_has(&class, |word| word == "TestCase"))
    };
    let awaited = |unit: &Unit| {
        let code = &unit.suite.code;
        let is_promise = |at: &usize| {
            code.at(*at) == "expect" && code.has(code.chain(*at), &["rejects", "resolves"])
        };
        let all = unit.scope().own().filter(is_promise);
        all.map(|at| {
            matches!(
                code.before(at),
                "await" | "return" | "=>" | "," | "[" | "=" | "("
            )
        })
        .collect::<Vec<_>>()
    };
    match (code.language, scope.role, old) {
        (Language::Python, Role::Helper, _)
            if name
                .to_ascii_lowercase()
                .replace('_', "")
                .starts_with("setup") =>
        {
            (skips(after) && !old.is_some_and(|(_, before)| skips(before))).then(|| {
                flag(
                    new,
                    WeakeningKind::TestSkipped,
                    "skips the tests that it sets up",
                )
            })
        }
        (Language::Python, Role::Helper, None)
            if name.starts_with("assert") && code.tokens[body.clone()].len() <= 3 =>
        {
            (code.has(body, &["pass", "return"]) && is_in_test_case()).then(|| {
                flag(
                    new,
                    WeakeningKind::AssertionLoosened,
                    "is replaced by a method that does nothing",
                )
            })
        }
        (Language::Python, Role::Test, None) => {
            let is_earlier =
                |other: &&super::scopes::Scope| (other.name, other.parent) == (name, scope.parent);
            let is_plain = code.tokens[scope.head.start].indent
                == new.suite.scopes[..new.at]
                    .iter()
                    .find(is_earlier)
                    .map(|other| code.tokens[other.head.start].indent)?;
            is_plain.then(|| {
                flag(
                    new,
                    WeakeningKind::TestDeleted,
                    "is defined again, so that only the second one runs",
                )
            })
        }
        (Language::Python, Role::Test, Some((old, _))) => {
            let is_async = |unit: &Unit| unit.suite.code.at(unit.scope().head.start) == "async";
            (is_async(new) && !is_async(old) && is_in_test_case()).then(|| {
                flag(
                    new,
                    WeakeningKind::TestSkipped,
                    "is now a coroutine that nothing awaits",
                )
            })
        }
        (Language::Python, Role::Group, Some((old, _))) if !name.starts_with("Test") => {
            let is_bare =
                !head_has(new, |word| word == "(") || head_has(new, |word| word == "object");
            let is_inherited = code
                .tokens
                .iter()
                .filter(|own| own.kind == Kind::Word && own.text == name)
                .count()
                > 1;
            (head_has(old, |word| word.ends_with("TestCase")) && is_bare && !is_inherited).then(
                || {
                    flag(
                        new,
                        WeakeningKind::TestDeleted,
                        "is no longer a test case, so its tests do not run",
                    )
                },
            )
        }
        (Language::Go, Role::Helper, _) if name == "TestMain" => {
            // It must run the tests, or hand its one argument to something that does.
            let uses = |unit: &Unit| {
                let (code, scope) = (&unit.suite.code, unit.scope());
                code.has(scope.head.end..scope.end, &[code.at(scope.head.start + 3)])
            };
            (!uses(new) && old.is_none_or(|(old, _)| uses(old)))
                .then(|| flag(new, WeakeningKind::TestSkipped, "runs no tests"))
        }
        (Language::Script, Role::Test, Some((old, _))) => {
            let (before, now) = (awaited(old), awaited(new));
            (now.contains(&false) && !before.is_empty() && !before.contains(&false)).then(|| {
                flag(
                    new,
                    WeakeningKind::AssertionLoosened,
                    "no longer waits for its assertion",
                )
            })
        }
        _ => None,
    }
}
