//! Recognises an assertion in any of the usual libraries, and splits it into a verb and operands.

use super::{Assertion, FAIL_VERB};
use crate::rules::weakening::source::{Code, Language, TokenKind, TokenRange};
use crate::rules::weakening::{contains_any, starts_with_any};

/// The usual names of the object that tape, tap, ava and their like pass to a test.
const TAP_OBJECTS: [&str; 9] = ["t", "tt", "st", "s2t", "t2", "ct", "tap", "test", "plan"];

/// A method of such an object is an assertion if its name contains one of these.
const TAP_VERB_PARTS: [&str; 17] = [
    "equal", "same", "ok", "is", "not", "true", "false", "truthy", "falsy", "throw", "reject",
    "match", "regex", "like", "has", "error", "snapshot",
];

/// In JavaScript these are assertions whatever they are called on.
const UNMISTAKABLE_VERBS: [&str; 16] = [
    "equal",
    "equals",
    "notEqual",
    "strictEqual",
    "deepEqual",
    "deepEquals",
    "notDeepEqual",
    "deepStrictEqual",
    "same",
    "strictSame",
    "notSame",
    "ok",
    "notOk",
    "throws",
    "doesNotThrow",
    "rejects",
];

/// The methods of Go's `testing.T` that fail the test.
const GO_FAILING_METHODS: [&str; 6] = ["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow"];

/// These only introduce an assertion. They are stripped from the start of its verb, in this order.
const VERB_PREFIXES: [&str; 8] = [
    "debug",
    "prop",
    "assertions",
    "assertthat",
    "assert",
    "expect",
    "require",
    "should",
];

impl<'c> Assertion<'c> {
    /// Returns the assertion that starts at this token, if any.
    ///
    /// `condition` is that of the innermost `if` around it. `is_helper` says whether a function of
    /// the file asserts.
    pub fn parse(
        code: &'c Code<'c>,
        start: usize,
        condition: Option<TokenRange>,
        is_helper: &dyn Fn(&str) -> bool,
    ) -> Option<Self> {
        let previous = code.text_before(start);
        let is_declaration = matches!(previous, "fn" | "def" | "func" | "function" | "void" | "@");
        if !code.starts_chain(start) || is_declaration {
            return None;
        }
        if let Some(assertion) = Self::parse_statement(code, start) {
            return Some(assertion);
        }

        // A matcher, such as `expect.any(Set)`, is a part of the assertion around it.
        let is_matcher = code.text(start) == "expect"
            && code.text(start + 1) == "."
            && matches!(previous, "(" | "," | ":" | "[");
        if is_matcher {
            return None;
        }

        let chain = CallChain::parse(code, start)?;
        if chain.fails_test() {
            return Some(chain.failure(condition));
        }
        if chain.unwraps_error() {
            return Some(Self::new(code, start, "error".into(), vec![chain.range]));
        }
        match chain.verb_position() {
            Some(position) => Some(chain.library_assertion(position, is_helper)),
            None => chain.helper_assertion(is_helper),
        }
    }

    /// Parses an assertion without knowing the conditions around it or the file's helpers.
    pub fn parse_alone(code: &'c Code<'c>, start: usize) -> Option<Self> {
        Self::parse(code, start, None, &|_| false)
    }

    /// Returns every assertion that [`Self::parse_alone`] finds in a range.
    pub fn all_in(code: &'c Code<'c>, range: TokenRange) -> impl Iterator<Item = Self> {
        range.filter_map(move |start| Self::parse_alone(code, start))
    }

    /// Recognises Python's `assert condition, message` and Java's `assert condition : message;`.
    fn parse_statement(code: &'c Code<'c>, start: usize) -> Option<Self> {
        let end = match (code.language, code.text(start)) {
            (Language::Python, "assert") => code.statement_end(start),
            (Language::Java, "assert") => code.find_ahead(start, &[";"])?,
            _ => return None,
        };
        let mut operands = code.split(start + 1..end, &[",", ":"]);
        operands.truncate(1);
        Some(Self::new(code, start, String::new(), operands))
    }
}

/// A name with all that is called on it, such as `expect(a).to.equal(b)`.
struct CallChain<'c> {
    code: &'c Code<'c>,
    range: TokenRange,
    /// The names outside the brackets: `expect`, `to` and `equal`. There is at least one.
    names: Vec<&'c str>,
    /// The opening bracket of each call.
    calls: Vec<usize>,
}

impl<'c> CallChain<'c> {
    /// Returns the chain that starts at this word, unless it calls nothing.
    fn parse(code: &'c Code<'c>, start: usize) -> Option<Self> {
        let range = code.chain(start);
        let calls: Vec<_> = code
            .top_level(range.clone())
            .filter(|&open| matches!(code.text(open), "(" | "{") || code.text_before(open) == "!")
            .collect();
        let names: Vec<_> = code.names(range.clone()).collect();

        // Chai's `value.should.be.true` asserts without a call.
        if calls.is_empty() && !names[1..].contains(&"should") {
            return None;
        }
        Some(Self {
            code,
            range,
            names,
            calls,
        })
    }

    /// Returns the token before the chain.
    fn previous(&self) -> &'c str {
        self.code.text_before(self.range.start)
    }

    fn arguments(&self) -> Vec<TokenRange> {
        self.calls
            .iter()
            .flat_map(|&open| self.code.list_items(open))
            .collect()
    }

    fn assertion(&self, verb: String, operands: Vec<TokenRange>) -> Assertion<'c> {
        Assertion::new(self.code, self.range.start, verb, operands)
    }

    /// Returns whether the call fails the test outright.
    fn fails_test(&self) -> bool {
        match (self.code.language, &self.names[..]) {
            (_, ["AssertionError"]) => matches!(self.previous(), "raise" | "new"),
            (Language::Go, [receiver, method]) => {
                // A `testing.T` has a name such as `t` or `tb`. An error has a method `Error` too.
                let is_test_handle = receiver.len() <= 2 && !matches!(*receiver, "e" | "ve" | "pe");
                is_test_handle && GO_FAILING_METHODS.contains(method)
            }
            (Language::Rust, [name]) => *name == "panic",
            (_, ["fail"] | [_, "fail"]) => true,
            _ => false,
        }
    }

    /// Returns the assertion that an outright failure makes. Go has no assertions of its own, so
    /// there the `if` around the failure is read as one.
    fn failure(&self, condition: Option<TokenRange>) -> Assertion<'c> {
        match condition {
            Some(condition) if self.code.language == Language::Go => Assertion {
                is_inverted: true,
                ..self.assertion(String::new(), vec![condition])
            },
            _ => self.assertion(FAIL_VERB.into(), Vec::new()),
        }
    }

    /// Recognises Rust's `result.unwrap_err()`, unless it is an argument of something else.
    fn unwraps_error(&self) -> bool {
        self.code.language == Language::Rust
            && matches!(self.names[..], [.., "expect_err" | "unwrap_err"])
            && self.previous() != "("
    }

    /// Returns the position among the names at which the verb starts, if the chain is an assertion
    /// of a known library.
    fn verb_position(&self) -> Option<usize> {
        use Language::{Go, Java, JavaScript, Python};

        let names = &self.names[..];
        match (self.code.language, names) {
            (JavaScript, ["expect", "assertions" | "hasAssertions" | "extend"]) => None,
            (JavaScript, ["expect" | "expectTypeOf" | "expectType", ..]) => Some(0),
            (JavaScript, ["chai", "expect", ..]) => Some(1),
            (JavaScript, _) if names.contains(&"should") => {
                names.iter().position(|&name| name == "should")
            }
            (JavaScript, [object, method]) if TAP_OBJECTS.contains(object) => {
                let is_verb = *method == "pass"
                    || contains_any(&method.to_ascii_lowercase(), &TAP_VERB_PARTS);
                is_verb.then_some(1)
            }
            // These are common names for other functions too, whose results are used.
            (JavaScript, ["is" | "not" | "match" | "has"]) => self.starts_line().then_some(0),
            (JavaScript, [name]) if UNMISTAKABLE_VERBS.contains(name) => Some(0),
            (JavaScript, [_, name]) if UNMISTAKABLE_VERBS.contains(name) && *name != "equals" => {
                Some(1)
            }
            (Go, ["require" | "assert", "New"]) => None,
            (Go, ["require" | "is" | "qt" | "suite" | "Expect", _, ..]) => Some(1),
            (Go, [_, "Require", _] | [_, "Check"]) => Some(1),
            (Java, ["verify" | "Mockito", ..]) => {
                names.iter().position(|name| name.starts_with("verify"))
            }
            (Java, [_, "expect" | "expectMessage"]) => Some(1),
            (Python, ["pytest", "raises" | "warns" | "deprecated_call"]) => Some(1),
            (Python, ["raises" | "warns"]) => Some(0),
            _ => names.iter().rposition(|name| {
                name.contains("assert") || (name.starts_with("Assert") && !name.ends_with("Error"))
            }),
        }
    }

    fn starts_line(&self) -> bool {
        let start = self.range.start;
        self.code.line(start.wrapping_sub(1)) != self.code.line(start)
    }

    fn library_assertion(
        &self,
        verb_position: usize,
        is_helper: &dyn Fn(&str) -> bool,
    ) -> Assertion<'c> {
        let name = self.names[verb_position];
        let verb = verb_of(&self.names[verb_position..]);

        let mut operands = self.arguments();
        if name == "should" {
            if let Some(subject) = self.subject_of_should() {
                operands.retain(|argument| argument.start > subject.end);
                operands.insert(0, subject);
            }
        } else if verb_position > 0 && verb.contains("called") {
            // In `a.mock.assert_called_with(x)` the mock is an operand: names with dots between.
            let start = self.range.start;
            operands.insert(0, start..start + 2 * verb_position - 1);
        } else if self.calls.len() == 1 {
            drop_messages(self.code, &verb, &mut operands);
        }

        // A function of the project's may have a name like a library's. Its meaning is then
        // unknown, unless it is plainly a comparison with a tolerance, such as `assert_close`.
        let is_approximate = contains_any(&verb, &["delta", "close", "approx", "near"]);
        let is_projects_function =
            (self.names.len() == 1 && is_helper(name) && !is_approximate) || name.ends_with("Test");
        Assertion {
            helper: is_projects_function.then_some(name),
            ..self.assertion(verb, operands)
        }
    }

    /// Returns the `value` of `value.should.equal(1)`.
    fn subject_of_should(&self) -> Option<TokenRange> {
        let start = self.range.start;
        let should = self
            .code
            .top_level(self.range.clone())
            .find(|&index| self.code.text(index) == "should")?;
        Some(start..should.saturating_sub(1).max(start))
    }

    /// Returns the call as an assertion, if it is to a function of the project's that checks.
    fn helper_assertion(&self, is_helper: &dyn Fn(&str) -> bool) -> Option<Assertion<'c>> {
        let ([name] | ["self" | "this" | "suite", name]) = self.names[..] else {
            return None;
        };
        let is_used_as_value = matches!(self.previous(), "(" | "," | "=" | "[");
        let asserts = starts_with_any(name, &["check", "verify", "ensure"])
            || (name.starts_with("test") && !is_used_as_value)
            || is_helper(name);
        // The assertions in a callback are read by themselves.
        if !asserts || self.takes_callback() {
            return None;
        }
        Some(Assertion {
            helper: Some(name),
            ..self.assertion(name.into(), self.arguments())
        })
    }

    fn takes_callback(&self) -> bool {
        self.range.clone().any(|index| {
            self.code.text(index) == "{"
                && matches!(self.code.text_before(index), "=>" | ")" | "|" | "||")
        })
    }
}

fn verb_of(names: &[&str]) -> String {
    let joined = names.concat().to_ascii_lowercase().replace('_', "");
    let mut verb = joined.as_str();
    for prefix in VERB_PREFIXES {
        verb = verb.strip_prefix(prefix).unwrap_or(verb);
    }
    verb.to_owned()
}

/// Removes the arguments that have no bearing on whether the assertion holds: its failure message,
/// and the `t` that Go's libraries take first.
fn drop_messages(code: &Code, verb: &str, arguments: &mut Vec<TokenRange>) {
    let operand_count = match verb {
        "" | "true" | "false" | "ok" | "notok" | "null" | "notnull" | "nil" | "notnil"
        | "noerror" | "error" => 1,
        _ => 2,
    };
    if has_leading_extra(code, arguments, operand_count) {
        arguments.remove(0);
    }

    // For these verbs a further string is the text that is expected, and no message.
    let expects_text = contains_any(verb, &["raise", "throw", "reject", "warn", "called"]);
    let message = (operand_count..arguments.len()).find(|&position| {
        let first_token = arguments[position].start;
        (code.is(first_token, TokenKind::String) && !expects_text)
            || code.text(first_token) == "msg"
    });
    if let Some(position) = message {
        arguments.truncate(position);
    } else if operand_count == 1 && code.language != Language::Go {
        arguments.truncate(1);
    }
}

/// Returns whether the first argument is Go's `t`, or a message, which JUnit 4 puts first.
fn has_leading_extra(code: &Code, arguments: &[TokenRange], operand_count: usize) -> bool {
    let is_string = |argument: &TokenRange| code.is(argument.start, TokenKind::String);
    match (code.language, arguments) {
        (Language::Go, [first, ..]) => first.len() == 1 && code.text(first.start) == "t",
        // This is JUnit 5's `assertEquals("expected", actual, "message")`.
        (Language::Java, [_, second, third])
            if operand_count == 2 && !is_string(second) && is_string(third) =>
        {
            false
        }
        (Language::Java, [first, ..]) => arguments.len() > operand_count && is_string(first),
        _ => false,
    }
}
