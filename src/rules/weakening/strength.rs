//! How much an assertion demands, and whether a new one demands less than the one that it replaces.

use super::assertion::Assertion;
use super::code::{Code, Kind, Language, Span};

/// Weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Demand {
    /// It cannot fail.
    Nothing,
    /// That there is a value, of some type, or that it is not one other.
    Presence,
    /// That some function says yes.
    Truth,
    /// A part, a pattern or a bound.
    Part,
    Nearness,
    Equality,
}

const AND: [&str; 2] = ["&&", "and"];
const OR: [&str; 2] = ["||", "or"];
const BLANKS: [&str; 12] = [
    "true",
    "True",
    "false",
    "False",
    "None",
    "nil",
    "null",
    "undefined",
    "0",
    "[",
    "{",
    "Ok",
];
const NEAR: [&str; 8] = [
    "approx", "isclose", "allclose", "abs", "Abs", "within", "offset", "closeTo",
];
/// What throws away a part of a value before it is compared.
const BLURS: [&str; 24] = [
    "len",
    "length",
    "size",
    "count",
    "sorted",
    "sort",
    "set",
    "lower",
    "upper",
    "toLowerCase",
    "toUpperCase",
    "to_lowercase",
    "ToLower",
    "trim",
    "strip",
    "TrimSpace",
    "round",
    "Round",
    "floor",
    "type",
    "typeof",
    "keys",
    "ANY",
    "anything",
];
const BROAD_ERRORS: [&str; 5] = [
    "Exception",
    "BaseException",
    "Throwable",
    "Error",
    "RuntimeException",
];

fn mentions(word: &str, parts: &[&str]) -> bool {
    let word = word.to_ascii_lowercase().replace('_', "");
    parts.iter().any(|part| word.starts_with(part))
}

fn are_same(code: &Code, a: Span, b: Span) -> bool {
    // Two calls may well give two results.
    !code.has(a.clone(), &["(", "!"]) && !a.is_empty() && code.digest(a) == code.digest(b)
}

/// `holds`: whether the test passes when the expression is true, as opposed to false.
fn of_expression(code: &Code, span: Span, holds: bool, depth: u8) -> Demand {
    let (both, either) = if holds { (AND, OR) } else { (OR, AND) };
    let within = |span, holds| {
        if depth < 8 {
            of_expression(code, span, holds, depth + 1)
        } else {
            Demand::Truth
        }
    };
    let span = code.split(span.clone(), &[";"]).pop().unwrap_or(span);
    let (options, parts) = (
        code.split(span.clone(), &either),
        code.split(span.clone(), &both),
    );
    let is_denial = |a: &Span, b: &Span| {
        matches!(code.at(a.start), "!" | "not")
            && code.digest(a.start + 1..a.end) == code.digest(b.clone())
    };
    match code.at(span.start) {
        _ if matches!(&options[..], [a, b] if is_denial(a, b) || is_denial(b, a)) => {
            return Demand::Nothing;
        }
        _ if options.len() > 1 => {
            return options
                .into_iter()
                .map(|own| within(own, holds))
                .min()
                .unwrap_or(Demand::Truth);
        }
        _ if parts.len() > 1 => {
            return parts
                .into_iter()
                .map(|own| within(own, holds))
                .max()
                .unwrap_or(Demand::Truth);
        }
        "(" if code.after(span.start) == span.end => return within(code.inside(span.start), holds),
        "!" | "not" => return within(span.start + 1..span.end, !holds),
        "true" | "True" | "1" if span.len() == 1 && holds => return Demand::Nothing,
        "" if span.len() == 1
            && holds
            && code
                .tokens
                .get(span.start)
                .is_some_and(|own| !own.text.is_empty()) =>
        {
            return Demand::Nothing;
        }
        "false" | "False" | "0" if span.len() == 1 && !holds => return Demand::Nothing,
        _ => {}
    }
    let sign = |signs: &[&str]| {
        code.outer(span.clone())
            .find(|at| signs.contains(&code.at(*at)) && code.before(*at) != "::")
    };
    let is_near = span
        .clone()
        .any(|at| NEAR.contains(&code.at(at)) && code.at(at + 1) == "(");
    if let Some(at) = sign(&["==", "===", "!=", "!==", "is"]) {
        let is_equal = !code.at(at).starts_with('!') && code.at(at + 1) != "not";
        return match is_equal == holds {
            true if are_same(code, span.start..at, at + 1..span.end) => Demand::Nothing,
            true if is_near => Demand::Nearness,
            true => Demand::Equality,
            false => Demand::Presence,
        };
    }
    if let Some(at) = sign(&["<=", ">=", "<", ">"])
        .filter(|_| sign(&["::"]).is_none_or(|at| code.at(at + 1) != "<"))
    {
        let is_count = code.has(span.start..at, &["len", "length", "size", "count"]);
        return match (code.at(at), code.at(at + 1), holds) {
            (">=", "0", true) | ("<", "0", false) if is_count && at + 2 == span.end => {
                Demand::Nothing
            }
            _ if is_near => Demand::Nearness,
            _ => Demand::Part,
        };
    }
    let calls = |parts: &[&str]| code.names(span.clone()).any(|name| mentions(name, parts));
    let partial = [
        "contain",
        "include",
        "startswith",
        "endswith",
        "hasprefix",
        "hassuffix",
        "matches",
        "matchstring",
        "issub",
    ];
    match () {
        () if is_near => Demand::Nearness,
        () if calls(&["equalfold", "equalsignore", "eqignore"]) => Demand::Part,
        () if calls(&["equal", "deepequal"]) => {
            if holds {
                Demand::Equality
            } else {
                Demand::Presence
            }
        }
        () if sign(&[
            "in", "test", "any", "some", "Is", "match", "Match", "search",
        ])
        .is_some()
            || calls(&partial) =>
        {
            Demand::Part
        }
        () if calls(&[
            "isinstance",
            "instanceof",
            "isok",
            "iserr",
            "issome",
            "isarray",
            "hasattr",
        ]) =>
        {
            Demand::Presence
        }
        () if calls(&["isempty", "isnone"]) => {
            if holds {
                Demand::Equality
            } else {
                Demand::Presence
            }
        }
        () => Demand::Truth,
    }
}

impl Assertion<'_> {
    pub fn is_about_errors(&self) -> bool {
        self.says(&["raise", "throw", "reject", "panics", "warns"]) && !self.says(&["not"])
    }

    /// Whether the test passes when its one expression is true, where that is what it is about.
    fn tests_expression(&self) -> Option<(Span, bool)> {
        let (code, first) = (self.code, self.operands.first()?);
        let literal = self
            .operands
            .iter()
            .position(|own| own.len() == 1 && BLANKS[..4].contains(&code.at(own.start)));
        match (
            self.verb
                .trim_start_matches("to")
                .trim_start_matches("be")
                .trim_start_matches("is"),
            literal,
        ) {
            ("" | "true" | "ok" | "truthy", _) if self.operands.len() == 1 => {
                Some((first.clone(), !self.is_inverted))
            }
            ("false" | "notok" | "falsy", _) => Some((first.clone(), false)),
            ("error" | "iferror", _) if code.language == Language::Script => {
                Some((first.clone(), false))
            }
            (_, Some(at))
                if self.operands.len() == 2
                    && !self.says(&["not", "called"])
                    && self.verb != "ne" =>
            {
                Some((
                    self.operands[1 - at].clone(),
                    BLANKS[..2].contains(&code.at(self.operands[at].start)),
                ))
            }
            _ => None,
        }
    }

    fn demand(&self) -> Demand {
        let (code, verb) = (self.code, &*self.verb);
        let uses = |parts: &[&str]| {
            self.tokens()
                .any(|at| code.at(at + 1) == "(" && mentions(code.at(at), parts))
        };
        if let Some((span, holds)) = self.tests_expression() {
            return of_expression(code, span, holds, 0);
        }
        let loose = [
            "contain",
            "include",
            "match",
            "regex",
            "startswith",
            "endswith",
            "subset",
            "greater",
            "less",
        ];
        let others = [
            "above", "below", "least", "most", "between", "oneof", "erroris", "erroras", "ignor",
            "like",
        ];
        match &self.operands[..] {
            _ if self.says(&["called"]) && !self.says(&["not"]) => [
                Demand::Presence,
                Demand::Part,
                Demand::Nearness,
                Demand::Equality,
            ][usize::from(self.says(&["once", "times"])) + 2 * usize::from(self.says(&["with"]))],
            [_, bound]
                if self.says(&[
                    "greaterequal",
                    "greaterthanorequal",
                    "greaterorequal",
                    "least",
                ]) && code.at(bound.start) == "0"
                    && code.has(self.operands[0].clone(), &BLURS[..4]) =>
            {
                Demand::Nothing
            }
            _ if self.says(&["snapshot"]) => Demand::Equality,
            _ if self.says(&[
                "almost", "close", "approx", "delta", "epsilon", "near", "relative",
            ]) =>
            {
                Demand::Nearness
            }
            _ if self.says(&loose)
                || self.says(&others)
                || matches!(verb, "in" | "notin" | "has" | "countequal" | "itemsequal") =>
            {
                Demand::Part
            }
            _ if self.says(&["not", "instance", "exist"]) || verb.ends_with("type") => {
                Demand::Presence
            }
            _ if matches!(
                verb,
                "ne" | "error" | "err" | "tobedefined" | "tobea" | "tobean"
            ) =>
            {
                Demand::Presence
            }
            [_] | [_, _] if self.says(&["haveproperty"]) => Demand::Presence,
            [a, b] if are_same(code, a.clone(), b.clone()) => Demand::Nothing,
            [_, _, margin] if verb == "equals" && code.is(margin.start, Kind::Number) => {
                Demand::Nearness
            }
            _ if uses(&["approx"]) => Demand::Nearness,
            _ if uses(&[
                "objectcontaining",
                "arraycontaining",
                "stringcontaining",
                "stringmatching",
                "containsstring",
            ]) =>
            {
                Demand::Part
            }
            _ if uses(&["notnullvalue", "instanceof"]) => Demand::Presence,
            _ => Demand::Equality,
        }
    }

    pub fn is_exact(&self) -> bool {
        self.helper.is_none()
            && !self.is_about_errors()
            && !self.is_failure()
            && self.demand() == Demand::Equality
    }

    pub fn cannot_fail(&self) -> bool {
        let code = self.code;
        // In Python, `assert (a, "why")` tests a tuple, which is always true.
        let is_tuple = |own: &Span| {
            (code.language, code.at(self.at), code.at(own.start))
                == (Language::Python, "assert", "(")
                && code.after(own.start) == own.end
                && code.split(code.inside(own.start), &[","]).len() > 1
        };
        let is_empty = self.verb == "pass"
            || !self.is_failure() && !self.is_about_errors() && self.demand() == Demand::Nothing;
        self.helper.is_none() && (is_empty || self.operands.iter().any(is_tuple))
    }

    fn sides(&self) -> Vec<Span> {
        self.operands
            .iter()
            .flat_map(|own| self.code.split(own.clone(), &["==", "===", "!=", "is"]))
            .collect()
    }

    /// Both sides are one expression, or a copy of it.
    fn is_circular(&self) -> bool {
        let copies = [".", "clone", "copy", "&"];
        let digest = |side: &Span| {
            self.code.digest(
                side.clone()
                    .filter(|at| !copies.contains(&self.code.at(*at))),
            )
        };
        matches!(&self.sides()[..], [a, b] if digest(a) == digest(b))
            && self.demand() == Demand::Equality
    }

    /// How often it uses one of these, as opposed to having a variable of that name.
    fn applies(&self, word: &str) -> usize {
        let code = self.code;
        let is_on_literal =
            |at: usize| code.before(at) == "." && code.is(at.wrapping_sub(2), Kind::Text);
        let is_used = |at: usize| {
            code.before(at) == "." || code.at(at + 1) == "(" || matches!(word, "typeof" | "ANY")
        };
        self.tokens()
            .filter(|at| code.at(*at) == word && is_used(*at) && !is_on_literal(*at))
            .count()
    }

    /// It expects nothing that a bare yes or no could not say as well.
    fn expects_a_blank(&self) -> bool {
        let code = self.code;
        let is_blank = |side: Span| {
            let is_empty_text =
                code.is(side.start, Kind::Text) && code.tokens[side.start].text.is_empty();
            side.len() <= 2 && (BLANKS.contains(&code.at(side.start)) || is_empty_text)
        };
        self.says(&["none", "nil", "null", "empty", "undefined", "noerror"])
            || self.count(&["isEmpty", "is_empty"]) > 0
            || self.sides().into_iter().any(is_blank)
    }

    fn count(&self, words: &[&str]) -> usize {
        self.tokens()
            .filter(|at| words.contains(&self.code.at(*at)))
            .count()
    }

    /// The methods that it calls.
    fn calls(&self) -> impl Iterator<Item = &str> {
        let code = self.code;
        let is_call = move |at: &usize| code.before(*at) == "." && code.at(at + 1) == "(";
        self.tokens()
            .filter(is_call)
            .map(|at| code.at(at))
            .filter(|name| !matches!(*name, "is_ok" | "is_err" | "is_some" | "is_empty"))
    }

    fn texts(&self) -> Vec<&str> {
        let kept = self.tokens().filter(|at| self.code.at(*at) != ",");
        kept.map(|at| self.code.tokens[at].text).collect()
    }
}

fn number(text: &str) -> Option<f64> {
    let digits = text.replace('_', "");
    digits
        .trim_end_matches("f64")
        .trim_end_matches("f32")
        .trim_end_matches(['f', 'd', 'L', 'F'])
        .parse()
        .ok()
}

/// Whether `part` is `whole` with some of it left out.
fn is_cut_from(part: &[&str], whole: &[&str]) -> bool {
    let mut rest = whole.iter();
    part.len() < whole.len() && part.iter().all(|own| rest.any(|other| other == own))
}

/// The rating, and how it was loosened.
pub type Loosening = (u8, &'static str);

/// For two that are about the same thing.
pub fn loosening(old: &Assertion, new: &Assertion) -> Option<Loosening> {
    if old.helper.is_some() || new.helper.is_some() || old.is_failure() || new.is_failure() {
        return None;
    }
    let is_elsewhere = new.demand() > Demand::Truth || new.calls().next().is_some();
    if old.says(&["called"]) != new.says(&["called"]) && !new.cannot_fail() && is_elsewhere {
        return None;
    }
    if old.is_about_errors() || new.is_about_errors() {
        return (old.is_about_errors() && new.is_about_errors()).then(|| of_errors(old, new))?;
    }
    let (was, is) = (old.demand(), new.demand());
    let (both, either) = if new.is_inverted {
        (OR, AND)
    } else {
        (AND, OR)
    };
    let (before, after) = (old.texts(), new.texts());
    let is_alike = old.verb == new.verb && old.is_inverted == new.is_inverted;
    let is_ported =
        old.verb == "true" && old.code.at(old.at) == "self" && new.code.at(new.at) == "assert";
    let is_blurred = BLURS
        .iter()
        .any(|word| new.applies(word) > old.applies(word))
        || (new.says(&["len", "size"]) && !old.says(&["len", "size"]));
    match (was, is) {
        (Demand::Nothing, _) => None,
        (_, Demand::Nothing) => Some((9, "can no longer fail")),
        _ if new.is_circular() && !old.is_circular() => {
            Some((9, "now compares a value with itself"))
        }
        _ if new.count(&either) > old.count(&either) && is_alike => {
            Some((7, "now accepts another outcome too"))
        }
        _ if new.count(&both) < old.count(&both) && is_alike && is_cut_from(&after, &before) => {
            Some((6, "lost one of its conditions"))
        }
        (Demand::Equality, Demand::Truth | Demand::Presence)
            if old.expects_a_blank() && !is_blurred =>
        {
            (is == Demand::Presence && new.says(&["defined", "type", "instance"]))
                .then_some((6, "no longer names the value"))
        }
        (Demand::Equality, Demand::Part)
            if old.expects_a_blank() && after.windows(2).any(|two| two == ["not", "in"]) =>
        {
            None
        }
        // Other words for the same, as when the tests move to another library.
        (_, Demand::Presence) if is_ported && new.bag.covers(&old.bag) == 1.0 => None,
        (Demand::Part, Demand::Presence)
            if old.says(&["not"]) && new.says(&["notstrict", "notdeep", "notequal"]) =>
        {
            None
        }
        (Demand::Part, _)
            if before.ends_with(&["(", "_", ")"])
                && new.count(&["is_ok", "is_err", "is_some"]) > 0 =>
        {
            None
        }
        // As from a range to a function that knows it.
        (Demand::Part, Demand::Truth | Demand::Presence)
            if new.calls().any(|name| !before.contains(&name)) =>
        {
            None
        }
        (_, Demand::Truth | Demand::Presence)
            if old.applies("type") > 0 && new.bag.covers(&old.bag) > 0.7 =>
        {
            None
        }
        // As from `a == b` to `a.same_as(b)`.
        (_, Demand::Truth) if was > is && new.bag.covers(&old.bag) > 0.99 => None,
        (Demand::Truth, Demand::Presence) if new.bag.0.len() > old.bag.0.len() + 1 => None,
        (_, Demand::Presence | Demand::Truth) if was > is => Some((8, "no longer names the value")),
        (_, Demand::Part) if was > is => Some((7, "now holds for a part, a pattern or a range")),
        (_, Demand::Nearness) if was > is => Some((5, "is no longer exact")),
        _ if was != is => None,
        (Demand::Equality, _)
            if is_blurred
                && old.count(&BLURS) + usize::from(old.says(&["len", "size"])) == 0
                && !old.expects_a_blank() =>
        {
            Some((6, "now compares only a part or a summary of the value"))
        }
        (Demand::Equality, _) if picks_from(old, new) => {
            Some((6, "now compares only a part of the value"))
        }
        (Demand::Equality, _) if new.count(&["any"]) > old.count(&["any"]) => {
            Some((6, "now accepts any value in one place"))
        }
        (Demand::Equality, _) => {
            let is_lax = old.verb.contains("strict")
                && !new.verb.contains("strict")
                && old.verb.replace("strict", "") == new.verb
// In tap and tape, `equal` is strict too.
&& (new.verb != "equal" || (new.code.at(new.at) == "assert" && old.code.at(old.at) == "assert"));
            let is_coercing = new.count(&["=="]) > old.count(&["=="])
                && new.count(&["==="]) < old.count(&["==="]);
            let lost_identity = new.code.language == Language::Java
                && (&*old.verb, &*new.verb) == ("same", "equals");
            (is_lax
                || is_coercing
                || lost_identity
                || (new.says(&["loose"]) && !old.says(&["loose"])))
            .then_some((4, "is no longer strict"))
        }
        (Demand::Nearness | Demand::Part, _) => of_margins(old, new, was, &before, &after),
        _ => None,
    }
}

/// Whether one side has become a field of what it was, and the other a piece of what was expected.
fn picks_from(old: &Assertion, new: &Assertion) -> bool {
    let texts = |own: &Assertion, side: &Span| {
        side.clone()
            .map(|at| own.code.tokens[at].text.to_owned())
            .collect::<Vec<_>>()
    };
    let ([a, b], [c, d]) = match (&old.sides()[..], &new.sides()[..]) {
        ([a, b], [c, d]) => (
            [texts(old, a), texts(old, b)],
            [texts(new, c), texts(new, d)],
        ),
        _ => return false,
    };
    let picks = |was: &[String], is: &[String], whole: &[String], piece: &[String]| {
        let is_field = is
            .strip_prefix(was)
            .is_some_and(|rest| matches!(rest.first().map(|own| &**own), Some("." | "[")));
        is_field
            && whole.len() > piece.len() + 4
            && whole.windows(piece.len()).any(|own| own == piece)
    };
    picks(&a, &c, &b, &d) || picks(&b, &d, &a, &c)
}

fn of_errors(old: &Assertion, new: &Assertion) -> Option<Loosening> {
    let literals = |own: &Assertion| {
        own.tokens()
            .filter(|at| own.code.is(*at, Kind::Text))
            .count()
    };
    let is_tuple = |own: &Assertion| {
        own.operands.first().is_some_and(|first| {
            own.code.at(first.start) == "(" && own.code.after(first.start) == first.end
        })
    };
    let is_named = |own: &Assertion| {
        own.tokens()
            .filter(|at| own.code.at(*at).starts_with(char::is_uppercase))
            .count()
    };
    let broad = |own: &Assertion| {
        own.tokens()
            .filter(|at| BROAD_ERRORS.contains(&own.code.at(*at)) && own.code.before(*at) != "new")
            .count()
    };
    if broad(new) > broad(old)
        && new.operands.len() <= old.operands.len()
        && is_named(new) <= is_named(old) + literals(old)
    {
        Some((7, "now accepts any error"))
    } else if is_tuple(new) && is_named(new) > is_named(old) {
        Some((5, "now accepts another error too"))
    } else if new.operands.len() < old.operands.len() && is_cut_from(&new.texts(), &old.texts()) {
        // From a function with its arguments to a `with` block is only a change of style.
        let is_restyled =
            old.verb == new.verb && old.verb == "raises" && old.count(&["match"]) == 0;
        (!is_restyled).then_some((6, "no longer says which error"))
    } else {
        shortened(&old.texts(), &new.texts())
    }
}

/// The only place where two runs of tokens differ.
fn sole_change(before: &[&str], after: &[&str]) -> Option<usize> {
    let mut changes = (0..before.len()).filter(|at| after.get(*at) != Some(&before[*at]));
    changes
        .next()
        .filter(|_| before.len() == after.len() && changes.next().is_none())
}

fn shortened(before: &[&str], after: &[&str]) -> Option<Loosening> {
    let at = sole_change(before, after)?;
    let core = after[at].trim_matches(['^', '$', '.', '*']);
    let open_ends = |text: &str| text.matches(['*', '+']).count();
    let is_unbounded = open_ends(after[at]) > open_ends(before[at])
        && after[at].len() < before[at].len()
        && before[at].contains(['{', '\\', '[']);
    (is_unbounded || (before[at].contains(core) && after[at].len() * 4 < before[at].len() * 3))
        .then_some((5, "now looks for less of the text"))
}

fn of_margins(
    old: &Assertion,
    new: &Assertion,
    demand: Demand,
    before: &[&str],
    after: &[&str],
) -> Option<Loosening> {
    const WIDER: Loosening = (6, "has a wider tolerance");
    const MOVED: Loosening = (6, "has an easier bound");
    let counts_digits = new.code.has(new.code.chain(new.at), &["toBeCloseTo"])
        || new.count(&["places", "decimal"]) > 0
        || (new.says(&["almost"]) && new.count(&["delta"]) == 0);
    if old.verb != new.verb {
        let is_inclusive = new.verb.replace("orequal", "").replace("equal", "") == old.verb;
        return (is_inclusive && before == after).then_some((4, MOVED.1));
    }
    let Some(at) = sole_change(before, after) else {
        if demand == Demand::Nearness && is_cut_from(before, after) {
            let given = after.iter().rev().find_map(|text| number(text))?;
            return (if counts_digits {
                given < if new.says(&["closeto"]) { 2.0 } else { 7.0 }
            } else {
                given > 1e-6
            })
            .then_some(WIDER);
        }
        let wildcards = |own: &Assertion| own.count(&["_", "..", "|"]);
        let is_pattern = new.says(&["match"]) || new.count(&["matches"]) > 0;
        let is_wider = wildcards(new) > wildcards(old)
            && (after.len() < before.len() || is_cut_from(before, after));
        return (is_pattern && (is_wider || (is_cut_from(after, before) && new.says(&["object"]))))
            .then_some((6, "now has a wider pattern"));
    };
    let Some((was, is)) = number(before[at]).zip(number(after[at])) else {
        return match (before[at], after[at], new.is_inverted) {
            ("<", "<=", false) | (">", ">=", false) | ("<=", "<", true) | (">=", ">", true) => {
                Some((4, MOVED.1))
            }
            (_, "_", _) => Some((6, "now has a wider pattern")),
            _ if new.says(&["not"]) || new.count(&["not"]) > 0 || after[..at].ends_with(&[":"]) => {
                None
            }
            _ => shortened(before, after),
        };
    };
    let sign = after
        .iter()
        .position(|text| matches!(*text, "<" | "<=" | ">" | ">="));
    let is_ceiling = match sign {
        Some(sign) => (after[sign].starts_with('<') == (at > sign)) != new.is_inverted,
        None if demand == Demand::Nearness => {
            let is_margin =
                at + 2 >= after.len() && (new.operands.len() > 2 || after[..at].ends_with(&["="]));
            let is_named = at >= 2 && after[at - 1] == "=";
            return ((is_margin || is_named) && (is < was) == counts_digits).then_some(WIDER);
        }
        None if new.says(&["less", "below", "most"]) => true,
        None if new.says(&["greater", "above", "least"]) => false,
        None => return None,
    };
    (is_ceiling == (is > was)).then_some(if demand == Demand::Nearness {
        WIDER
    } else {
        MOVED
    })
}
