//! Recognises the places where a test swallows an error, in each language's way of catching one.

use std::iter::successors;

use crate::rules::weakening::assertion::Assertion;
use crate::rules::weakening::source::{Code, Language, TokenKind, TokenRange};

/// In Python, catching one of these also catches a failed assertion.
const BROAD_PYTHON_ERRORS: [&str; 5] = [
    "Exception",
    "BaseException",
    "AssertionError",
    "Throwable",
    "Error",
];

/// In Java a failed assertion is an `Error`, so catching `Exception` lets it through.
const BROAD_JAVA_ERRORS: [&str; 3] = ["AssertionError", "Throwable", "Error"];

/// A handler with one of these words passes the error on, or ends the test in a way that shows.
const PROPAGATING_WORDS: [&str; 9] = [
    "raise",
    "throw",
    "reject",
    "done",
    "panic",
    "resume_unwind",
    "exit",
    "skip",
    "skipTest",
];

/// A place where an error ends without failing the test.
pub struct Catch {
    /// The index of the word that catches, such as `except`.
    pub token: usize,
    /// The code whose errors are caught.
    pub protected: TokenRange,
    /// A failed assertion would be caught too.
    pub is_broad: bool,
}

impl Catch {
    /// Returns the catch that this word introduces, if there is one and it swallows the error.
    pub(super) fn parse(code: &Code, index: usize) -> Option<Self> {
        match (code.language, code.text(index)) {
            (Language::Python | Language::JavaScript | Language::Java, "try") => {
                try_statement(code, index)
            }
            (Language::Python, "with") => with_suppress(code, index),
            (Language::JavaScript, "catch") => promise_catch(code, index),
            (Language::Rust, "catch_unwind") => catch_unwind(code, index),
            (Language::Rust, "match") => ignored_err_arm(code, index),
            (Language::Go, "defer") => deferred_recover(code, index),
            _ => None,
        }
    }
}

/// Returns whether this code passes an error on, fails the test or at least asserts something.
fn can_fail_test(code: &Code, mut range: TokenRange) -> bool {
    range.any(|index| {
        PROPAGATING_WORDS.contains(&code.text(index))
            || Assertion::parse_alone(code, index).is_some_and(|assertion| !assertion.cannot_fail())
    })
}

/// Returns whether this code keeps the error or a flag, and so leaves the judging to later lines.
fn keeps_result(code: &Code, range: TokenRange) -> bool {
    code.contains_any(range, &["=", "return"])
}

/// One `catch` or `except` clause of a `try`.
struct CatchClause {
    keyword: usize,
    body: TokenRange,
}

impl CatchClause {
    fn after(code: &Code, block: &TokenRange) -> Option<Self> {
        let keyword = code.after_block(block);
        if !matches!(code.text(keyword), "catch" | "except") {
            return None;
        }
        Some(Self {
            keyword,
            body: code.block(keyword)?,
        })
    }

    fn is_broad(&self, code: &Code) -> bool {
        let broad_errors: &[&str] = match code.language {
            Language::JavaScript => return true,
            Language::Java => &BROAD_JAVA_ERRORS,
            _ => &BROAD_PYTHON_ERRORS,
        };
        let is_bare_except = code.text(self.keyword + 1) == ":";
        is_bare_except || code.contains_any(self.keyword..self.body.start, broad_errors)
    }
}

fn try_statement(code: &Code, keyword: usize) -> Option<Catch> {
    let protected = code.block(keyword)?;
    let mut clauses = successors(CatchClause::after(code, &protected), |clause| {
        CatchClause::after(code, &clause.body)
    });
    let clause = clauses.find(|clause| !can_fail_test(code, clause.body.clone()))?;
    let is_broad = clause.is_broad(code);

    if keeps_result(code, clause.body.clone()) && !can_fail_test(code, protected.clone()) {
        return None;
    }

    // `try: f()`, `except E: pass`, `else: fail()` is a way to expect an error.
    let has_else = code.language == Language::Python
        && clauses.next().is_none()
        && code.text(clause.body.end) == "else";
    if has_else {
        return None;
    }

    // So is `try { f(); fail(); } catch (E e) {}`, unless the clause catches the `fail()` too. In
    // JavaScript a clause cannot name a type, so the idiom is let pass there.
    let expects_error =
        Assertion::all_in(code, protected.clone()).any(|assertion| assertion.always_fails());
    if expects_error && (!is_broad || code.language == Language::JavaScript) {
        return None;
    }

    Some(Catch {
        token: clause.keyword,
        protected,
        is_broad,
    })
}

/// Recognises Python's `with suppress(Error):`.
fn with_suppress(code: &Code, keyword: usize) -> Option<Catch> {
    let protected = code.block(keyword)?;
    let head = keyword..protected.start;
    if !code.contains_any(head.clone(), &["suppress"]) {
        return None;
    }
    Some(Catch {
        token: keyword,
        protected,
        is_broad: code.contains_any(head, &BROAD_PYTHON_ERRORS),
    })
}

/// Recognises `promise.catch(() => {})`.
fn promise_catch(code: &Code, method: usize) -> Option<Catch> {
    if code.text_before(method) != "." || code.text(method + 1) != "(" {
        return None;
    }

    let handler = code.inside(method + 1);
    let swallows = code.contains_any(handler.clone(), &["=>", "function", "noop"])
        && !keeps_result(code, handler.clone())
        && !returns_its_argument(code, &handler)
        && !can_fail_test(code, handler);
    swallows.then(|| Catch {
        token: method,
        protected: receiver_start(code, method)..method,
        is_broad: true,
    })
}

/// Recognises `error => error` and `(error) => error`, which hand the error to the test as a value.
fn returns_its_argument(code: &Code, handler: &TokenRange) -> bool {
    let last = handler.end - 1;
    handler.len() > 1
        && code.is(last, TokenKind::Word)
        && [code.text(handler.start), code.text(handler.start + 1)].contains(&code.text(last))
}

/// Goes back from a method's name to the start of the expression that it is called on.
fn receiver_start(code: &Code, method: usize) -> usize {
    let mut start = method - 1;
    while start > 0
        && (code.is(start - 1, TokenKind::CloseBracket)
            || code.text_before(start) == "."
            || matches!(code.text(start), "." | "("))
    {
        start = code.step_back(start);
    }
    start
}

/// Recognises a `catch_unwind(...)` whose result is dropped.
fn catch_unwind(code: &Code, name: usize) -> Option<Catch> {
    let open = name + 1;
    if code.text(open) != "(" {
        return None;
    }

    let mut path_start = name;
    while code.text_before(path_start) == "::" {
        path_start = path_start.saturating_sub(2);
    }
    let is_bound_to_underscore = code.text_two_before(path_start).starts_with('_');
    let is_statement = matches!(code.text_before(path_start), ";" | "{" | "}");
    let is_unwrapped = code.contains_any(
        code.step_over(open)..code.chain(name).end,
        &["unwrap", "unwrap_err", "expect", "expect_err"],
    );

    let is_dropped = (is_bound_to_underscore || is_statement) && !is_unwrapped;
    is_dropped.then(|| Catch {
        token: name,
        protected: code.inside(open),
        is_broad: true,
    })
}

/// Recognises a `match` whose `Err(error) =>` arm does nothing, only logs, or leaves.
fn ignored_err_arm(code: &Code, keyword: usize) -> Option<Catch> {
    let arms = code.block(keyword)?;
    let pattern = code
        .top_level(arms.clone())
        .find(|&index| code.text(index) == "Err" && code.text(code.step_over(index + 1)) == "=>")?;

    let body_start = code.step_over(pattern + 1) + 1;
    let (first_token, body_end) = if code.text(body_start) == "{" {
        (body_start + 1, code.step_over(body_start))
    } else {
        (
            body_start,
            code.split(body_start..arms.end, &[","]).first()?.end,
        )
    };
    let body = body_start..body_end;

    let matches_any_error = code.inside(pattern + 1).len() == 1;
    let is_idle = matches!(
        code.text(first_token),
        "println" | "eprintln" | "return" | "continue"
    ) || !code.is(first_token, TokenKind::Word);
    let swallows = matches_any_error
        && is_idle
        && !code.contains_any(body.clone(), &["Err"])
        && !can_fail_test(code, body);
    swallows.then_some(Catch {
        token: pattern,
        protected: arms,
        is_broad: false,
    })
}

/// Recognises Go's `defer func() { recover() }()`, which protects the rest of its block.
fn deferred_recover(code: &Code, keyword: usize) -> Option<Catch> {
    if code.text(keyword + 1) != "func" {
        return None;
    }

    let handler = code.block(keyword + 1)?;
    let block_end = code
        .top_level_from(keyword)
        .find(|&index| code.is(index, TokenKind::CloseBracket))?;
    let protected = handler.end..block_end;

    let swallows =
        code.contains_any(handler.clone(), &["recover"]) && !can_fail_test(code, handler);
    swallows.then_some(Catch {
        token: keyword,
        protected,
        is_broad: false,
    })
}
