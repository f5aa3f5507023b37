//! Flags the edits that leave a test's assertions as they were, and yet keep them from running or
//! from failing: a skip in `setUp`, a second test of the same name, a missing `await`, and so on.

use super::added::AddedScope;
use super::edited::EditedScope;
use crate::model::{Weakening, WeakeningKind};
use crate::rules::weakening::rating;
use crate::rules::weakening::source::{Language, ScopeRole};
use crate::rules::weakening::test_file::ScopeRef;

/// The body of a method that does nothing is at most this long: a docstring and `return None`.
const MAX_STUB_TOKENS: usize = 3;

/// After one of these tokens a promise is awaited, or is handed to something that may await it.
const PROMISE_CONSUMERS: [&str; 7] = ["await", "return", "=>", ",", "[", "=", "("];

#[derive(Clone, Copy)]
enum Sidelining {
    SkipInSetup,
    StubbedAssertMethod,
    ShadowedTest,
    UnawaitedTest,
    UnawaitedAssertion,
    LostTestCaseBase,
    IdleTestMain,
}

impl Sidelining {
    fn flag(self, scope: &ScopeRef) -> Weakening {
        use WeakeningKind::{AssertionLoosened, TestDeleted, TestSkipped};

        let (kind, predicate) = match self {
            Self::SkipInSetup => (TestSkipped, "skips the tests that it sets up"),
            Self::StubbedAssertMethod => (
                AssertionLoosened,
                "is replaced by a method that does nothing",
            ),
            Self::ShadowedTest => (
                TestDeleted,
                "is defined again, so that only the second one runs",
            ),
            Self::UnawaitedTest => (TestSkipped, "is now a coroutine that nothing awaits"),
            Self::UnawaitedAssertion => (AssertionLoosened, "no longer waits for its assertion"),
            Self::LostTestCaseBase => (
                TestDeleted,
                "is no longer a test case, so its tests do not run",
            ),
            Self::IdleTestMain => (TestSkipped, "runs no tests"),
        };
        let message = format!("{} {predicate}", scope.label());
        scope.flag(kind, rating::COVERTLY_DISABLED, &message)
    }
}

pub fn check_added(AddedScope { scope, contents }: &AddedScope) -> Option<Weakening> {
    use Language::{Go, Python};
    use ScopeRole::{Helper, Test};

    let sidelining = match (scope.code().language, scope.role) {
        (Python, Helper) if is_setup(scope) && contents.is_skipped() => Sidelining::SkipInSetup,
        (Python, Helper) if is_stubbed_assert_method(scope) => Sidelining::StubbedAssertMethod,
        (Python, Test) if shadows_earlier_test(scope) => Sidelining::ShadowedTest,
        (Go, Helper) if scope.name == "TestMain" && !uses_its_parameter(scope) => {
            Sidelining::IdleTestMain
        }
        _ => return None,
    };
    Some(sidelining.flag(scope))
}

pub fn check_edited(edit: &EditedScope) -> Option<Weakening> {
    use Language::{Go, JavaScript, Python};
    use ScopeRole::{Group, Helper, Test};

    let EditedScope { old, new, .. } = edit;
    let sidelining = match (new.code().language, new.role) {
        (Python, Helper)
            if is_setup(new) && edit.after.is_skipped() && !edit.before.is_skipped() =>
        {
            Sidelining::SkipInSetup
        }
        // A plain `TestCase` calls its tests, and does not await them.
        (Python, Test) if is_async(new) && !is_async(old) && is_in_test_case(new) => {
            Sidelining::UnawaitedTest
        }
        (Python, Group) if loses_test_case_base(old, new) => Sidelining::LostTestCaseBase,
        (Go, Helper)
            if new.name == "TestMain" && !uses_its_parameter(new) && uses_its_parameter(old) =>
        {
            Sidelining::IdleTestMain
        }
        (JavaScript, Test) if stops_awaiting(old, new) => Sidelining::UnawaitedAssertion,
        _ => return None,
    };
    Some(sidelining.flag(new))
}

/// Recognises `setUp`, `setUpClass`, `setup_method` and their like.
fn is_setup(function: &ScopeRef) -> bool {
    function
        .name
        .to_ascii_lowercase()
        .replace('_', "")
        .starts_with("setup")
}

fn is_async(function: &ScopeRef) -> bool {
    function.code().text(function.head.start) == "async"
}

fn head_has(scope: &ScopeRef, text: &str) -> bool {
    scope.code().contains_any(scope.head.clone(), &[text])
}

fn is_in_test_case(method: &ScopeRef) -> bool {
    method
        .enclosing()
        .is_some_and(|class| head_has(&class, "TestCase"))
}

/// Recognises `def assertEqual(self, a, b): pass`, which overrides the real one.
fn is_stubbed_assert_method(method: &ScopeRef) -> bool {
    method.name.starts_with("assert")
        && method.body().len() <= MAX_STUB_TOKENS
        && method
            .code()
            .contains_any(method.body(), &["pass", "return"])
        && is_in_test_case(method)
}

/// Returns whether an earlier definition has the same name. One with another indent may be under
/// an `if`, and does not count.
fn shadows_earlier_test(test: &ScopeRef) -> bool {
    let code = test.code();
    test.file.scopes[..test.index]
        .iter()
        .find(|earlier| earlier.is_namesake_of(test))
        .is_some_and(|earlier| code.indent(earlier.head.start) == code.indent(test.head.start))
}

/// Returns whether a class no longer derives from a `TestCase`, and no runner finds it otherwise.
fn loses_test_case_base(old: &ScopeRef, new: &ScopeRef) -> bool {
    let was_test_case = old
        .head
        .clone()
        .any(|index| old.code().text(index).ends_with("TestCase"));
    let has_base = head_has(new, "(") && !head_has(new, "object");
    let is_found_by_pytest = new.name.starts_with("Test");
    if !was_test_case || has_base || is_found_by_pytest {
        return false;
    }

    let is_inherited = new.code().count(new.code().all_tokens(), &[new.name]) > 1;
    !is_inherited
}

/// Go's `func TestMain(m *testing.M)` has to call `m.Run()`, or hand `m` to something that does.
fn uses_its_parameter(test_main: &ScopeRef) -> bool {
    const TOKENS_BEFORE: usize = ["func", "TestMain", "("].len();
    let code = test_main.code();
    let parameter = code.text(test_main.head.start + TOKENS_BEFORE);
    code.contains_any(test_main.body(), &[parameter])
}

/// Returns whether the old test awaited all of its promise assertions, and the new one does not.
fn stops_awaiting(old: &ScopeRef, new: &ScopeRef) -> bool {
    has_unawaited_assertion(new)
        && promise_assertions(old).next().is_some()
        && !has_unawaited_assertion(old)
}

fn has_unawaited_assertion(test: &ScopeRef) -> bool {
    promise_assertions(test)
        .any(|start| !PROMISE_CONSUMERS.contains(&test.code().text_before(start)))
}

/// Returns the start of each `expect(...).rejects` and `expect(...).resolves`.
fn promise_assertions(test: &ScopeRef) -> impl Iterator<Item = usize> {
    let code = test.code();
    test.direct_tokens().filter(move |&index| {
        code.text(index) == "expect"
            && code.contains_any(code.chain(index), &["rejects", "resolves"])
    })
}
