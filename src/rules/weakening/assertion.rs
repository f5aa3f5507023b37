//! Recognises an assertion in any of the usual libraries, and takes it apart.

use super::code::{Bag, Code, Kind, Language, Span};

/// What tape, tap, ava and their like offer on `t`.
const SCRIPT_VERBS: [&str; 17] = [
    "equal", "same", "ok", "is", "not", "true", "false", "truthy", "falsy", "throw", "reject",
    "match", "regex", "like", "has", "error", "snapshot",
];
/// Those that are known by their name alone, whatever they are called on.
const PLAIN_VERBS: [&str; 16] = [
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
const GO_FAILURES: [&str; 6] = ["Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow"];

pub struct Assertion<'c> {
    pub code: &'c Code<'c>,
    pub at: usize,
    /// Its names run together in lower case, such as `tobecloseto`, without those that only introduce it.
    pub verb: String,
    /// Without any message.
    pub operands: Vec<Span>,
    /// Its one operand is the condition under which it fails, as in Go.
    pub is_inverted: bool,
    /// It is a call to a function of the project's, whose meaning is not known.
    pub helper: Option<&'c str>,
    /// How many conditions must hold for it to run at all.
    pub guards: usize,
    pub digest: u64,
    pub bag: Bag,
}

impl<'c> Assertion<'c> {
    fn new(code: &'c Code<'c>, at: usize, verb: String, operands: Vec<Span>) -> Self {
        let tokens = || operands.iter().cloned().flatten();
        let digest = code.digest(tokens()) ^ xxhash_rust::xxh3::xxh3_64(verb.as_bytes());
        Self {
            code,
            at,
            digest,
            bag: code.bag(tokens()),
            verb,
            operands,
            is_inverted: false,
            helper: None,
            guards: 0,
        }
    }

    pub fn tokens(&self) -> impl Iterator<Item = usize> + Clone {
        self.operands.iter().cloned().flatten()
    }

    pub fn says(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.verb.contains(word))
    }

    /// The other stands in the block of this `with raises`, and so was never reached.
    pub fn ends_before(&self, other: &Self) -> bool {
        self.says(&["raises"])
            && self.code.before(self.at) == "with"
            && self
                .code
                .block(self.at - 1)
                .is_some_and(|block| block.contains(&other.at))
    }

    /// It names nothing that the code under test could change.
    pub fn is_constant(&self) -> bool {
        let is_fixed = |at: usize| !self.code.is(at, Kind::Word) && !self.code.is(at, Kind::Text);
        self.helper.is_none() && self.tokens().count() > 1 && self.tokens().all(is_fixed)
    }

    /// It fails whenever it is reached.
    pub fn is_failure(&self) -> bool {
        self.verb == "fail" && !self.is_inverted
    }

    /// The one that starts at this token. `condition` is that of the `if` around it.
    pub fn at(
        code: &'c Code<'c>,
        at: usize,
        condition: Option<Span>,
        is_helper: &dyn Fn(&str) -> bool,
    ) -> Option<Self> {
        if !code.starts_chain(at)
            || matches!(
                code.before(at),
                "fn" | "def" | "func" | "function" | "void" | "@"
            )
        {
            return None;
        }
        if let Some(end) = statement_end(code, at) {
            let tested = code
                .split(at + 1..end, &[",", ":"])
                .into_iter()
                .take(1)
                .collect();
            return Some(Self::new(code, at, String::new(), tested));
        }
        // A matcher, such as `expect.any(Set)`, is a part of the assertion around it.
        if (code.at(at), code.at(at + 1)) == ("expect", ".")
            && matches!(code.before(at), "(" | "," | ":" | "[")
        {
            return None;
        }
        let chain = code.chain(at);
        let calls: Vec<_> = code
            .outer(chain.clone())
            .filter(|open| matches!(code.at(*open), "(" | "{") || code.before(*open) == "!")
            .collect();
        let names: Vec<_> = code.names(chain.clone()).collect();
        if calls.is_empty() && !names[1..].contains(&"should") {
            return None;
        }
        let arguments = || {
            calls
                .iter()
                .flat_map(|open| code.split(code.inside(*open), &[","]))
                .collect::<Vec<_>>()
        };
        let is_thrown = names == ["AssertionError"] && matches!(code.before(at), "raise" | "new");
        if is_thrown || is_failure(code.language, &names) {
            return Some(match condition.filter(|_| code.language == Language::Go) {
                Some(condition) => Self {
                    is_inverted: true,
                    ..Self::new(code, at, String::new(), vec![condition])
                },
                None => Self::new(code, at, "fail".into(), vec![]),
            });
        }
        if code.language == Language::Rust
            && matches!(names.last(), Some(&"expect_err" | &"unwrap_err"))
            && code.before(at) != "("
        {
            return Some(Self::new(code, at, "error".into(), vec![chain]));
        }
        let Some(lead) = library_call(
            code.language,
            &names,
            code.line(at.wrapping_sub(1)) != code.line(at),
        ) else {
            let name = *names.last().filter(|_| {
                names.len() == 1 || matches!(names[..], ["self" | "this" | "suite", _])
            })?;
            let is_checking = ["check", "verify", "ensure"]
                .iter()
                .any(|lead| name.starts_with(lead))
                || (name.starts_with("test") && !matches!(code.before(at), "(" | "," | "=" | "["));
            // The assertions in its callback are read by themselves.
            let takes_block = chain
                .clone()
                .any(|at| code.at(at) == "{" && matches!(code.before(at), "=>" | ")" | "|" | "||"));
            return ((is_checking || is_helper(name)) && !takes_block).then(|| Self {
                helper: Some(name),
                ..Self::new(code, at, name.into(), arguments())
            });
        };
        let verb = names[lead..].concat().to_ascii_lowercase().replace('_', "");
        let introductions = [
            "debug",
            "prop",
            "assertions",
            "assertthat",
            "assert",
            "expect",
            "require",
            "should",
        ];
        let verb = introductions
            .iter()
            .fold(&*verb, |verb, word| verb.strip_prefix(word).unwrap_or(verb))
            .to_owned();
        let mut operands = arguments();
        if names[lead] == "should" {
            let subject = code
                .outer(chain)
                .find(|at| code.at(*at) == "should")
                .map(|should| at..should.max(at + 1) - 1);
            operands.retain(|own| {
                subject
                    .as_ref()
                    .is_none_or(|subject| own.start > subject.end)
            });
            operands.splice(..0, subject);
        } else if lead > 0 && verb.contains("called") {
            operands.insert(0, at..at + 2 * lead - 1);
        } else if calls.len() == 1 {
            drop_messages(code, &verb, &mut operands);
        }
        let is_plain = ["delta", "close", "approx", "near"]
            .iter()
            .any(|word| verb.contains(word));
        let helper = Some(names[lead]).filter(|name| {
            (names.len() == 1 && is_helper(name) && !is_plain) || name.ends_with("Test")
        });
        Some(Self {
            helper,
            ..Self::new(code, at, verb, operands)
        })
    }
}

/// Where `assert` is a keyword.
fn statement_end(code: &Code, at: usize) -> Option<usize> {
    match (code.language, code.at(at)) {
        (Language::Python, "assert") => Some(code.statement_end(at, u16::MAX)),
        (Language::Java, "assert") => code.ahead(at, &[";"]),
        _ => None,
    }
}

fn is_failure(language: Language, names: &[&str]) -> bool {
    match (language, names) {
        (Language::Go, [receiver, name]) => {
            GO_FAILURES.contains(name)
                && receiver.len() <= 2
                && !matches!(*receiver, "e" | "ve" | "pe")
        }
        (Language::Rust, [name]) => *name == "panic",
        (_, [.., "fail"]) => names.len() <= 2,
        _ => false,
    }
}

/// Which of the names is the first that says what is asserted.
fn library_call(language: Language, names: &[&str], starts_line: bool) -> Option<usize> {
    let has_assert = |name: &&str| {
        name.contains("assert") || name.starts_with("Assert") && !name.ends_with("Error")
    };
    let is_verb = |name: &str| {
        SCRIPT_VERBS
            .iter()
            .any(|verb| name.to_ascii_lowercase().contains(verb))
    };
    match (language, names) {
        (Language::Script, ["expect", "assertions" | "hasAssertions" | "extend"]) => None,
        (Language::Script, ["expect" | "expectTypeOf" | "expectType", ..]) => Some(0),
        (Language::Script, ["chai", "expect", ..]) => Some(1),
        (Language::Script, _) if names.contains(&"should") => {
            names.iter().position(|name| *name == "should")
        }
        (
            Language::Script,
            [
                "t" | "tt" | "st" | "s2t" | "t2" | "ct" | "tap" | "test" | "plan",
                name,
            ],
        ) => (is_verb(name) || *name == "pass").then_some(1),
        (Language::Script, ["is" | "not" | "match" | "has"]) => starts_line.then_some(0),
        (Language::Script, [name]) if PLAIN_VERBS.contains(name) => Some(0),
        (Language::Script, [_, name]) if PLAIN_VERBS.contains(name) && *name != "equals" => Some(1),
        (Language::Go, ["require" | "assert", "New"]) => None,
        (Language::Go, ["require" | "is" | "qt" | "suite" | "Expect", _, ..]) => Some(1),
        (Language::Go, [_, "Require", _] | [_, "Check"]) => Some(1),
        (Language::Java, ["verify" | "Mockito", ..]) => {
            names.iter().position(|name| name.starts_with("verify"))
        }
        (Language::Java, [_, "expect" | "expectMessage"]) => Some(1),
        (Language::Python, ["pytest", "raises" | "warns" | "deprecated_call"]) => Some(1),
        (Language::Python, ["raises" | "warns"]) => Some(0),
        _ => names.iter().rposition(has_assert),
    }
}

fn drop_messages(code: &Code, verb: &str, operands: &mut Vec<Span>) {
    let is_text = |span: &Span| code.is(span.start, Kind::Text);
    let wanted = match verb {
        "" | "true" | "false" | "ok" | "notok" | "null" | "notnull" | "nil" | "notnil"
        | "noerror" | "error" => 1,
        _ => 2,
    };
    let is_handle = |span: &Span| {
        code.language == Language::Go && span.len() == 1 && code.at(span.start) == "t"
    };
    // JUnit 4 puts the message first.
    let is_message_first =
        |all: &[Span]| code.language == Language::Java && all.len() > wanted && is_text(&all[0]);
    let is_last_text = operands.last().is_some_and(is_text);
    if operands.first().is_some_and(is_handle)
        || (is_message_first(operands)
            && !(wanted == 2 && is_last_text && operands.len() == 3 && !is_text(&operands[1])))
    {
        operands.remove(0);
    }
    let takes_text = ["raise", "throw", "reject", "warn", "called"]
        .iter()
        .any(|word| verb.contains(word));
    let is_message = |span: &Span| (is_text(span) && !takes_text) || code.at(span.start) == "msg";
    let first_message = operands.iter().skip(wanted).position(is_message);
    operands.truncate(first_message.map_or(
        if wanted == 1 && code.language != Language::Go {
            1
        } else {
            usize::MAX
        },
        |at| at + wanted,
    ));
}
