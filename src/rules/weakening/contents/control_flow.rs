//! Follows as much of a test's control flow as decides whether its assertions run: conditions,
//! early exits and dead code.

use crate::rules::weakening::assertion::Assertion;
use crate::rules::weakening::source::{Code, Language, Scope, TokenKind, TokenRange};

/// A `continue` looks for its loop among this many of the loops before it.
const MAX_LOOPS_SEARCHED: usize = 8;

/// The `in` or `of` of a loop is looked for within this many tokens of its `for`.
const MAX_LOOP_PATTERN_TOKENS: usize = 5;

/// A JavaScript test with any of these words may wait for its timers, or run them on a fake clock.
const WAITING_WORDS: [&str; 11] = [
    "done", "Promise", "await", "end", "plan", "cb", "next", "callback", "jest", "vi", "clock",
];

/// One `if` or `elif`, with its body.
pub struct IfBranch {
    pub condition: TokenRange,
    /// The index after the body.
    pub end: usize,
    /// The branch has an `else`, or is one, so the test does something either way.
    pub has_alternative: bool,
}

impl IfBranch {
    pub fn parse(code: &Code, keyword: usize) -> Option<Self> {
        let body = code.block(keyword)?;
        let has_alternative = matches!(code.text(code.after_block(&body)), "else" | "elif")
            || code.text_before(keyword) == "else"
            || code.text(keyword) == "elif";
        let condition_end = match code.text_before(body.start) {
            "{" | ":" => body.start - 1,
            _ => body.start,
        };
        Some(Self {
            condition: keyword + 1..condition_end,
            end: body.end,
            has_alternative,
        })
    }
}

/// Returns the code that this word introduces, if the test ends without running it.
pub fn dead_code_after(code: &Code, index: usize, scope: &Scope) -> Option<TokenRange> {
    if !scope.is_test() || index < scope.head.end {
        return None;
    }
    match code.text(index) {
        "def" | "fn" | "function" => uncalled_function_body(code, index, scope),
        "for" => empty_loop_body(code, index),
        "setTimeout" => unawaited_timer_arguments(code, index, scope),
        _ => None,
    }
}

fn uncalled_function_body(code: &Code, keyword: usize, scope: &Scope) -> Option<TokenRange> {
    let name_token = keyword + 1;
    if !code.is(name_token, TokenKind::Word) || code.indent(keyword).is_none() {
        return None;
    }
    let body = code.block(keyword)?;

    let is_expression = code.language != Language::Python
        && matches!(code.text_before(keyword), "," | "(" | "=" | ":" | "]");
    let mut mentions = scope
        .whole()
        .filter(|&index| code.text(index) == code.text(name_token));
    // A decorator may call the function, and a method is called by its name from elsewhere.
    let may_be_called = is_expression
        || mentions.nth(1).is_some()
        || code.decorator_before(keyword).is_some()
        || code.contains_any(scope.head.end..keyword, &["class", "impl", "trait"]);
    (!may_be_called).then_some(body)
}

/// Returns the body of a loop such as `for _ in []`.
fn empty_loop_body(code: &Code, keyword: usize) -> Option<TokenRange> {
    let items = 1
        + (keyword + 1..=keyword + MAX_LOOP_PATTERN_TOKENS)
            .find(|&index| matches!(code.text(index), "in" | "of"))?;
    if code.is(items, TokenKind::OpenBracket) && code.inside(items).is_empty() {
        code.block(keyword)
    } else {
        None
    }
}

fn unawaited_timer_arguments(code: &Code, name: usize, scope: &Scope) -> Option<TokenRange> {
    let is_plain_call = code.text_before(name) != "." && code.text(name + 1) == "(";
    let is_unawaited = is_plain_call && !code.contains_any(scope.whole(), &WAITING_WORDS);
    is_unawaited.then(|| code.inside(name + 1))
}

/// Returns whether this `return` or `continue` can take a test past its assertions.
pub fn is_early_exit(
    code: &Code,
    keyword: usize,
    scope: &Scope,
    enclosing_if: Option<&IfBranch>,
) -> bool {
    if !scope.is_test() {
        return false;
    }
    if code.text(keyword) == "continue" {
        return continue_skips_assertion(code, keyword, scope);
    }

    // A `return` that is nested any deeper may belong to a function inside the test.
    let statement = enclosing_if.map_or(keyword, |branch| branch.condition.start - 1);
    returns_nothing(code, keyword) && is_top_level_statement(code, statement, scope)
}

/// Recognises a bare `return`, and `return Ok(())`, `return done()` and `return t.end()`.
fn returns_nothing(code: &Code, keyword: usize) -> bool {
    matches!(code.text(keyword + 1), ";" | "}" | "Ok")
        || code.line(keyword + 1) > code.line(keyword)
        || (code.text(keyword + 1) == "done" && code.text(keyword + 3) == ")")
        || code.text(keyword + 3) == "end"
}

fn is_top_level_statement(code: &Code, statement: usize, scope: &Scope) -> bool {
    if code.language == Language::Python {
        return code.indent(statement) == code.indent(scope.head.end);
    }
    code.find_ahead(scope.head.end, &["{"]).is_some_and(|open| {
        code.top_level(code.inside(open))
            .any(|index| index == statement)
    })
}

/// Returns whether an assertion follows the `continue` in its loop, or its loop cannot be found.
fn continue_skips_assertion(code: &Code, keyword: usize, scope: &Scope) -> bool {
    let loop_body = (scope.head.end..keyword)
        .rev()
        .filter(|&index| code.text(index) == "for")
        .take(MAX_LOOPS_SEARCHED)
        .filter_map(|index| code.block(index))
        .find(|body| body.contains(&keyword));
    loop_body.is_none_or(|body| Assertion::all_in(code, keyword..body.end).next().is_some())
}
