//! What one scope holds: assertions, marks that keep it from counting, catches and rows of cases.

use super::assertion::Assertion;
use super::code::{Code, Kind, Language, Span};
use super::scopes::{Role, Scope};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    Skips,
    MaySkip,
    ExpectsFailure,
    SinglesOut,
}

#[derive(Debug, Clone, Copy)]
pub struct Mark {
    pub effect: Effect,
    pub at: usize,
    /// Tells it from the scope's other marks.
    pub digest: u64,
}

/// A place where an error ends without failing the test.
pub struct Catch {
    pub at: usize,
    pub covers: Span,
    /// It would also catch a failed assertion.
    pub is_broad: bool,
}

#[derive(Default)]
pub struct Contents<'c> {
    pub assertions: Vec<Assertion<'c>>,
    pub marks: Vec<Mark>,
    pub catches: Vec<Catch>,
    pub rows: Vec<Span>,
    /// The names to which a tolerance is given, as in `EPSILON = 1e-9`, and those numbers.
    pub tolerances: Vec<(usize, f64)>,
    /// What a `should_panic` or an `expected =` names.
    pub expected_error: Option<Span>,
}

/// An `if` that the scan is inside.
struct Branch {
    condition: Span,
    end: usize,
    has_else: bool,
}

pub fn read<'c>(
    code: &'c Code<'c>,
    scope: &Scope,
    is_helper: &dyn Fn(&str) -> bool,
) -> Contents<'c> {
    const DEEPEST: usize = 32;
    let (mut found, mut branches, mut returns) =
        (Contents::default(), Vec::<Branch>::new(), vec![]);
    let mut dead = 0..0;
    for at in scope.own().filter(|at| code.is(*at, Kind::Word)) {
        if dead.contains(&at) {
            continue;
        }
        dead = unreached(code, at, scope).unwrap_or(dead);
        while branches.pop_if(|branch| branch.end <= at).is_some() {}
        let inside = || branches.iter().filter(|branch| branch.condition.end <= at);
        let is_in_head = at < scope.head.end;
        if let Some(effect) = effect(code, at, is_in_head) {
            let effect = if effect == Effect::Skips && inside().next().is_some() {
                Effect::MaySkip
            } else {
                effect
            };
            let around = code.inside(at + if code.at(at + 1) == "=" { 0 } else { 1 });
            found.marks.push(Mark {
                effect,
                at,
                digest: code.digest(at..around.end.min(scope.end)),
            });
            found.expected_error = expected_error(code, at).or(found.expected_error.take());
        }
        found
            .rows
            .extend(table(code, at, is_helper).into_iter().flatten());
        if is_in_head {
            continue;
        }
        found.catches.extend(catch(code, at));
        found.tolerances.extend(tolerance(code, at));
        match code.at(at) {
            "if" | "elif" if branches.len() < DEEPEST => branches.extend(branch(code, at)),
            "return" | "continue"
                if scope.role == Role::Test && leaves_test(code, at, scope, branches.last()) =>
            {
                let has_failed = |own: &Assertion| {
                    branches
                        .last()
                        .is_some_and(|last| own.at > last.condition.start)
                };
                let effect = if branches.is_empty() {
                    Effect::Skips
                } else {
                    Effect::MaySkip
                };
                returns.extend(
                    (!found.assertions.last().is_some_and(has_failed)).then_some(Mark {
                        effect,
                        at,
                        digest: 0,
                    }),
                );
            }
            _ => {
                let condition = inside().next_back().map(|branch| branch.condition.clone());
                found
                    .assertions
                    .extend(Assertion::at(code, at, condition, is_helper).map(|own| {
                        let guards = inside().filter(|branch| !branch.has_else).count();
                        Assertion {
                            guards: guards.saturating_sub(own.is_inverted.into()),
                            ..own
                        }
                    }));
            }
        }
    }
    let last = found.assertions.last().map_or(0, |own| own.at);
    let is_lone = found.marks.is_empty();
    found.marks.extend(
        returns
            .into_iter()
            .filter(|mark| is_lone && (mark.at < last || scope.parts.len() > 1)),
    );
    found
}

/// What this word starts, where the test will have ended without running that.
fn unreached(code: &Code, at: usize, scope: &Scope) -> Option<Span> {
    (scope.role == Role::Test && at >= scope.head.end).then_some(())?;
    let whole = scope.head.start..scope.end;
    let is_unused = || {
        whole
            .clone()
            .filter(|other| code.at(*other) == code.at(at + 1))
            .nth(1)
            .is_none()
    };
    let is_decorated = || {
        (0..at)
            .rfind(|at| code.tokens[*at].indent.is_some())
            .is_some_and(|at| code.at(at) == "@")
    };
    // A method is called by its name from elsewhere.
    let is_method = || code.has(scope.head.end..at, &["class", "impl", "trait"]);
    match code.at(at) {
        "def" | "fn" | "function"
            if code.is(at + 1, Kind::Word) && code.tokens[at].indent.is_some() =>
        {
            let is_statement = !matches!(code.before(at), "," | "(" | "=" | ":" | "]")
                || code.language == Language::Python;
            code.block(at)
                .filter(|_| is_statement && is_unused() && !is_decorated() && !is_method())
        }
        "for" => {
            let source = (at + 1..at + 6).find(|at| matches!(code.at(*at), "in" | "of"))? + 1;
            code.block(at)
                .filter(|_| code.is(source, Kind::Open) && code.inside(source).is_empty())
        }
        "setTimeout" if code.before(at) != "." && code.at(at + 1) == "(" => {
            let waits = [
                "done", "Promise", "await", "end", "plan", "cb", "next", "callback", "jest", "vi",
                "clock",
            ];
            (!code.has(whole, &waits)).then(|| code.inside(at + 1))
        }
        _ => None,
    }
}

fn tolerance(code: &Code, at: usize) -> Option<(usize, f64)> {
    let value = (at + 2..at + 5)
        .find(|at| matches!(code.before(*at), "=" | ":=") && code.is(*at, Kind::Number))?;
    let name = code.at(at).to_ascii_lowercase();
    let is_named = name.split('_').any(|word| {
        ["eps", "tol", "delta", "margin"]
            .iter()
            .any(|start| word.starts_with(start))
    });
    let is_declared =
        !matches!(code.before(at), "," | "(") && matches!(code.at(at + 1), "=" | ":=" | ":");
    (is_named && is_declared).then_some((at, code.at(value).parse().ok()?))
}

fn branch(code: &Code, at: usize) -> Option<Branch> {
    let block = code.block(at)?;
    let next = if code.language == Language::Python {
        block.end
    } else {
        block.end + 1
    };
    let has_else = matches!(code.at(next), "else" | "elif")
        || code.before(at) == "else"
        || code.at(at) == "elif";
    let is_bare = !matches!(code.before(block.start), "{" | ":");
    Some(Branch {
        condition: at + 1..block.start - usize::from(!is_bare),
        end: block.end,
        has_else,
    })
}

/// Whether the `return` gives nothing back, and ends the test and not some function inside it.
fn leaves_test(code: &Code, at: usize, scope: &Scope, branch: Option<&Branch>) -> bool {
    let is_bare = matches!(code.at(at + 1), ";" | "}" | "Ok")
        || (code.at(at + 1), code.at(at + 3)) == ("done", ")")
        || code.line(at + 1) > code.line(at)
        || code.at(at + 3) == "end";
    let statement = branch.map_or(at, |own| own.condition.start - 1);
    let is_outermost = match code.language {
        Language::Python => {
            code.tokens[statement].indent
                == code
                    .tokens
                    .get(scope.head.end)
                    .and_then(|first| first.indent)
        }
        _ => code
            .ahead(scope.head.end, &["{"])
            .is_some_and(|body| code.outer(code.inside(body)).any(|own| own == statement)),
    };
    let skips_assertion = || {
        let mut loops = (scope.head.end..at)
            .rev()
            .filter(|own| code.at(*own) == "for")
            .take(8)
            .filter_map(|own| code.block(own));
        let asserts = |body: Span| {
            (at..body.end).any(|own| Assertion::at(code, own, None, &|_| false).is_some())
        };
        loops.find(|body| body.contains(&at)).is_none_or(asserts)
    };
    if code.at(at) == "continue" {
        skips_assertion()
    } else {
        is_bare && is_outermost
    }
}

fn expected_error(code: &Code, at: usize) -> Option<Span> {
    match code.at(at) {
        "should_panic" if code.at(at + 1) == "(" => Some(code.inside(at + 1)),
        "should_panic" => Some(at..at),
        "expected" => Some(code.chain(at + 2)),
        _ => None,
    }
}

fn effect(code: &Code, at: usize, is_in_head: bool) -> Option<Effect> {
    use Effect::*;
    let (word, before, next) = (code.at(at), code.before(at), code.at(at + 1));
    let is_set = matches!(next, ":" | "=") && !matches!(code.at(at + 2), "false" | "False");
    let unless_always = |words: &[&str]| {
        if words.contains(&code.at(at + 2)) {
            Skips
        } else {
            MaySkip
        }
    };
    let is_named_marker = || {
        let name = code
            .tokens
            .get(at.wrapping_sub(6))
            .filter(|own| own.indent == Some(0));
        name.is_some_and(|own| own.text != "pytestmark") && code.at(at - 5) == "="
    };
    Some(match (code.language, word) {
        (Language::Rust, "ignore") if before == "[" && code.at(at - 2) == "#" => Skips,
        (Language::Rust, "ignore") if is_in_head && before == "," => MaySkip,
        (Language::Rust, "should_panic") if is_in_head => ExpectsFailure,
        (Language::Rust, "cfg")
            if before == "[" && (is_in_head || code.at(at.wrapping_sub(2)) == "!") =>
        {
            match code
                .inside(at + 1)
                .map(|at| code.at(at))
                .collect::<Vec<_>>()[..]
            {
                _ if usually_holds(code, code.inside(at + 1), 0) == Some(true) => return None,
                ["any", "(", ")"] | ["FALSE" | "false" | "never"] | ["not", "(", "test", ")"] => {
                    Skips
                }
                _ => MaySkip,
            }
        }
        (Language::Python, "skip" | "skipTest" | "SkipTest")
            if before != "import"
                && (before == "@"
                    || before == "raise"
                    || matches!(
                        code.at(at.wrapping_sub(2)),
                        "pytest" | "mark" | "unittest" | "self"
                    )) =>
        {
            Skips
        }
        // A marker with a name of its own skips only the tests that use it.
        (Language::Python, "skipif" | "xfail") if is_named_marker() => return None,
        (Language::Python, "skipif" | "skipIf") if next == "(" => unless_always(&["True"]),
        (Language::Python, "skipUnless") if next == "(" => unless_always(&["False"]),
        (Language::Python, "importorskip") => MaySkip,
        (Language::Python, "xfail" | "expectedFailure") if matches!(before, "." | "@") => {
            ExpectsFailure
        }
        (Language::Python, "__test__") if code.at(at + 2) == "False" => Skips,
        (Language::Script, "xit" | "xtest" | "xdescribe" | "xcontext" | "xspecify")
            if is_in_head =>
        {
            Skips
        }
        (Language::Script, "describe" | "it" | "test")
            if is_in_head && (code.at(at.wrapping_sub(2)), before) == ("false", ")") =>
        {
            Skips
        }
        (Language::Script, "fit" | "fdescribe") if is_in_head => SinglesOut,
        (Language::Script, "skip" | "todo" | "fixme") if is_in_head && before == "." => Skips,
        (Language::Script, "skip" | "todo") if is_in_head && is_set => {
            if code.at(at + 2) == "true" || (code.is(at + 2, Kind::Text) && code.at(at + 3) != ".")
            {
                Skips
            } else {
                MaySkip
            }
        }
        (Language::Script, "skip")
            if next == "("
                && matches!(
                    code.at(at.wrapping_sub(2)),
                    "this" | "t" | "ctx" | "context" | "test"
                ) =>
        {
            Skips
        }
        (Language::Script, "skipIf" | "runIf") if is_in_head => MaySkip,
        (Language::Script, "only") if is_in_head && (before == "." || is_set) => SinglesOut,
        (Language::Script, "failing" | "fails" | "fail")
            if is_in_head && (before == "." || is_set) =>
        {
            ExpectsFailure
        }
        (Language::Go, "Skip" | "Skipf" | "SkipNow") if before == "." && next == "(" => Skips,
        (Language::Go, "build") if before == ":" && code.at(at.wrapping_sub(2)) == "go" => {
            if next == "ignore" { Skips } else { MaySkip }
        }
        (Language::Java, "Disabled" | "Ignore") if is_in_head && matches!(before, "@" | ".") => {
            Skips
        }
        (Language::Java, "enabled") if is_in_head && code.at(at + 2) == "false" => Skips,
        (Language::Java, "expected") if is_in_head && next == "=" => ExpectsFailure,
        (Language::Java, _)
            if before == "@" && (word.starts_with("Disabled") || word.starts_with("Enabled")) =>
        {
            MaySkip
        }
        (Language::Java, _) if word.starts_with("assume") && next == "(" => {
            unless_always(&["false"])
        }
        _ => return None,
    })
}

/// Whether a `cfg` holds in a plain `cargo test` on a Unix. `None` where that depends on the machine or the crate.
fn usually_holds(code: &Code, span: Span, depth: u8) -> Option<bool> {
    let parts = || {
        code.split(code.inside(span.start + 1), &[","])
            .into_iter()
            .map(|own| usually_holds(code, own, depth + 1))
    };
    let value = code.tokens.get(span.start + 2).map_or("", |own| own.text);
    match code.at(span.start) {
        _ if depth > 8 => None,
        "not" => parts().next()?.map(|holds| !holds),
        "all" => parts().all(|own| own == Some(true)).then_some(true),
        "any" if parts().any(|own| own == Some(true)) => Some(true),
        "any" => parts().all(|own| own == Some(false)).then_some(false),
        "test" | "unix" => Some(true),
        "feature" => matches!(value, "std" | "alloc").then_some(true),
        "miri" | "loom" | "windows" => Some(false),
        _ => ["wasm", "wasi", "emscripten", "windows"]
            .iter()
            .any(|name| value.starts_with(name))
            .then_some(false),
    }
}

/// Whether a handler passes the error on, fails the test or at least examines the error.
fn is_heeded(code: &Code, mut handler: Span) -> bool {
    let heeds = [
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
    handler.any(|at| {
        heeds.contains(&code.at(at))
            || Assertion::at(code, at, None, &|_| false).is_some_and(|own| !own.cannot_fail())
    })
}

fn catch(code: &Code, at: usize) -> Option<Catch> {
    const BROAD: [&str; 5] = [
        "Exception",
        "BaseException",
        "AssertionError",
        "Throwable",
        "Error",
    ];
    match (code.language, code.at(at)) {
        (Language::Python | Language::Script | Language::Java, "try") => {
            let covers = code.block(at)?;
            let past = |block: &Span| block.end + usize::from(code.language != Language::Python);
            let is_handler = |at: &usize| matches!(code.at(*at), "catch" | "except");
            let with_block = |at: usize| Some((at, code.block(Some(at).filter(is_handler)?)?));
            let mut handlers = std::iter::successors(with_block(past(&covers)), |(_, block)| {
                with_block(past(block))
            });
            let (at, handler) = handlers.find(|(_, handler)| !is_heeded(code, handler.clone()))?;
            // In Java a failed assertion is no `Exception`.
            let broad = &BROAD[if code.language == Language::Java {
                2
            } else {
                0
            }..];
            let is_broad = code.language == Language::Script
                || code.at(at + 1) == ":"
                || code.has(at..handler.start, broad);
            // A handler that keeps the error, or a flag, leaves the judging to later lines.
            let keeps = code.has(handler, &["=", "return"]) && !is_heeded(code, covers.clone());
            let expects = covers.clone().any(|at| {
                Assertion::at(code, at, None, &|_| false).is_some_and(|own| own.is_failure())
            });
            let has_else = code.language == Language::Python
                && handlers.next().is_none()
                && code.at(code.block(at)?.end) == "else";
            (!keeps && !has_else && (!expects || (is_broad && code.language != Language::Script)))
                .then_some(Catch {
                    at,
                    covers,
                    is_broad,
                })
        }
        (Language::Python, "with") => {
            let covers = code.block(at)?;
            code.has(at..covers.start, &["suppress"]).then(|| Catch {
                at,
                is_broad: code.has(at..covers.start, &BROAD),
                covers,
            })
        }
        (Language::Script, "catch") if code.before(at) == "." && code.at(at + 1) == "(" => {
            let mut start = at - 1;
            while start > 0
                && (code.is(start - 1, Kind::Close)
                    || code.before(start) == "."
                    || code.at(start) == "."
                    || code.at(start) == "(")
            {
                start = code.partner(start - 1).min(start - 1);
            }
            let handler = code.inside(at + 1);
            let is_idle = code.has(handler.clone(), &["=>", "function", "noop"])
                && !code.has(handler.clone(), &["=", "return"]);
            let gives_error = code.at(handler.end - 1) == code.at(handler.start)
                || code.at(handler.end - 1) == code.at(handler.start + 1);
            (is_idle
                && !(gives_error && code.is(handler.end - 1, Kind::Word) && handler.len() > 1)
                && !is_heeded(code, handler))
            .then_some(Catch {
                at,
                covers: start..at,
                is_broad: true,
            })
        }
        (Language::Rust, "catch_unwind") if code.at(at + 1) == "(" => {
            let start = (0..at)
                .rev()
                .step_by(2)
                .take_while(|at| code.at(*at) == "::")
                .last()
                .map_or(at, |at| at - 1);
            let is_dropped = code.at(start.wrapping_sub(2)).starts_with('_')
                || matches!(code.before(start), ";" | "{" | "}");
            (is_dropped
                && !code.has(
                    code.after(at + 1)..code.chain(at).end,
                    &["unwrap", "unwrap_err", "expect", "expect_err"],
                ))
            .then(|| Catch {
                at,
                covers: code.inside(at + 1),
                is_broad: true,
            })
        }
        (Language::Rust, "match") => {
            let covers = code.block(at)?;
            let arm = code
                .outer(covers.clone())
                .find(|at| code.at(*at) == "Err" && code.at(code.after(at + 1)) == "=>")?;
            let start = code.after(arm + 1) + 1;
            let end = if code.at(start) == "{" {
                code.after(start)
            } else {
                code.split(start..covers.end, &[","]).first()?.end
            };
            let logs = |at| {
                matches!(code.at(at), "println" | "eprintln" | "return" | "continue")
                    || !code.is(at, Kind::Word)
            };
            let is_idle = code.inside(arm + 1).len() == 1
                && logs(start + usize::from(code.at(start) == "{"))
                && !code.has(start..end, &["Err"]);
            (is_idle && !is_heeded(code, start..end)).then_some(Catch {
                at: arm,
                covers,
                is_broad: false,
            })
        }
        (Language::Go, "defer") if code.at(at + 1) == "func" => {
            let handler = code.block(at + 1)?;
            let covers = handler.end
                ..code
                    .outer(at..usize::MAX)
                    .find(|at| code.is(*at, Kind::Close))?;
            let swallows = code.has(handler.clone(), &["recover"]) && !is_heeded(code, handler);
            swallows.then_some(Catch {
                at,
                covers,
                is_broad: false,
            })
        }
        _ => None,
    }
}

/// The rows of a table of cases that this word introduces.
fn table(code: &Code, at: usize, is_helper: &dyn Fn(&str) -> bool) -> Option<Vec<Span>> {
    let word = code.at(at);
    let is_named = || {
        ["cases", "Cases", "CASES", "tests", "Tests", "table"]
            .iter()
            .any(|name| word.ends_with(name))
    };
    let open = match (word, code.at(at + 1)) {
        ("case" | "test_case", "(") if code.before(at) == "[" => {
            return Some(vec![code.inside(at + 1); 1]);
        }
        ("parametrize", "(") => code.split(code.inside(at + 1), &[","]).get(1)?.start,
        ("each" | "CsvSource", "(") => at + 2,
        ("ValueSource", "(") => at + 4,
        ("in" | "of", "[") if code.at(code.after(at + 1)) != "." => at + 1,
        (_, "(") if code.at(at + 2) == "&" && code.at(at + 4) == "(" && is_helper(word) => at + 3,
        ("range", "[") => literal(code, at + 1)?,
        (_, "=" | ":=") if is_named() && code.language == Language::Go => literal(code, at + 2)?,
        (_, "=") if is_named() => {
            at + 2
                + usize::from(matches!(code.at(at + 2), "&" | "vec"))
                + usize::from(code.at(at + 3) == "!")
        }
        _ => return None,
    };
    code.is(open, Kind::Open)
        .then(|| code.split(code.inside(open), &[","]))
}

/// The values of Go's `[]struct{…}{…}`, `[]T{…}` or `map[string]T{…}`.
fn literal(code: &Code, at: usize) -> Option<usize> {
    matches!(code.at(at), "[" | "map").then_some(())?;
    let first = code.ahead(at, &["{"])?;
    Some(if code.before(first) == "struct" {
        code.after(first)
    } else {
        first
    })
}
