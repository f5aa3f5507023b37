//! Classifies a verdict's words, and picks the run's verdict among several statements.
//!
//! The worst fault is to show a pass that the run did not claim, so every doubt goes the other way.

use super::values::{Key, falls_short, has_any, is_any, words};
use crate::model::{NodeState, Outcome, Verdict};

const PASS: &[&str] = &["pass", "passed", "converged", "success", "succeeded"];
const FAIL: &[&str] = &["fail", "failed", "fails", "failing", "failure"];
/// A reviewer's objections, which a later round may have answered.
const OBJECTION: &[&str] = &["revise", "reject", "rejected"];
const HALT: &[&str] = &[
    "halt",
    "halted",
    "blocked",
    "aborted",
    "stopped",
    "suspended",
];
const PARTLY: &[&str] = &[
    "conditional",
    "conditionally",
    "partial",
    "partially",
    "qualified",
    "provisional",
    "soft",
];
const HEDGE: &[&str] = &[
    "with", "but", "except", "pending", "only", "subject", "for", "unless", "if", "assuming",
    "although", "though", "however",
];
const DENIAL: &[&str] = &[
    "not",
    "never",
    "cannot",
    "denied",
    "refused",
    "withheld",
    "withdrawn",
    "revoked",
    "retracted",
    "false",
    "expected",
    "requires",
    "needs",
    "unverified",
    "would",
    "rate",
    "criteria",
    "threshold",
];
const UNDER_WAY: &[&str] = &[
    "running",
    "started",
    "continue",
    "continuing",
    "ongoing",
    "wip",
    "active",
    "inprogress",
];
const NOT_BEGUN: &[&str] = &["pending", "tbd", "todo", "queued", "draft"];

/// A verdict's label proper, and the remarks after it.
fn head_and_tail(text: &str) -> (&str, &str) {
    let lower = text.to_ascii_lowercase();
    let marks = [
        "—",
        "–",
        " - ",
        " -- ",
        ". ",
        "(",
        ";",
        ",",
        " with confidence",
        " at confidence",
        " confidence",
    ];
    text.split_at(
        marks
            .iter()
            .filter_map(|mark| lower.find(mark))
            .filter(|at| *at > 0)
            .min()
            .unwrap_or(text.len()),
    )
}

/// Words such as `in progress`, which say that there is no verdict yet.
pub fn is_unfinished(text: &str) -> bool {
    matches!(node_state(text), NodeState::Running | NodeState::Pending)
        || matches!(&*Key::of(text), "na" | "none" | "noneyet")
        || words(text).next().is_none()
}

pub fn classify(text: &str) -> Outcome {
    let (head, tail) = head_and_tail(text);
    // `Passed: 12` and `Pass 2 of 3` count something.
    let is_tally = falls_short(head)
        || head
            .split_once(':')
            .is_some_and(|(_, count)| count.trim().parse::<u32>().is_ok());
    let head: Vec<_> = words(head)
        .filter(|word| word.starts_with(char::is_alphabetic))
        .collect();
    let [first, rest @ ..] = &head[..] else {
        return Outcome::Unclear;
    };
    let follows = |list| rest.iter().any(|word| is_any(word, list));
    if is_any(first, HALT) {
        return Outcome::Halted;
    }
    if is_any(first, FAIL) || is_any(first, OBJECTION) {
        // `FAIL | PASS | HALTED` is the template, left unfilled.
        return if text.contains('|') && follows(PASS) {
            Outcome::Unclear
        } else {
            Outcome::Fail
        };
    }
    let negated = is_any(first, &["not", "no", "did"]) && follows(PASS);
    // One of the protocol's classes, such as `Tool Failure`.
    let is_class = matches!(rest, [word] if word.eq_ignore_ascii_case("failure"))
        && !is_any(first, PASS)
        && !is_any(first, &["no"]);
    if negated || is_class {
        return if shouts(tail, HALT) {
            Outcome::Halted
        } else {
            Outcome::Fail
        };
    }
    let partly = is_any(first, PARTLY) && follows(PASS);
    if !(partly || is_any(first, PASS)) {
        return Outcome::Unclear;
    }
    let refused = matches!(rest, [.., last] if last.eq_ignore_ascii_case("no"))
        || text.contains(['?', '❌'])
        || text.starts_with("~~");
    if refused
        || is_tally
        || [FAIL, OBJECTION, HALT, DENIAL].into_iter().any(follows)
        || tail_contradicts(tail)
    {
        return Outcome::Unclear;
    }
    let is_score = words(tail)
        .nth(1)
        .is_some_and(|word| word.eq_ignore_ascii_case("confidence"));
    let hedged = !is_score
        && words(tail)
            .next()
            .is_some_and(|word| is_any(word, HEDGE) || is_any(word, PARTLY));
    let has_footnote = text.matches('*').count() == 1;
    if hedged || has_footnote || has_reservation(tail) || !rest.is_empty() {
        Outcome::Qualified
    } else {
        Outcome::Pass
    }
}

/// The words of `list` in the text, except those that a `0` or a `no` takes back.
fn mentions<'t>(text: &'t str, list: &'t [&str]) -> impl Iterator<Item = &'t str> {
    let pairs = [""].into_iter().chain(words(text)).zip(words(text));
    pairs
        .filter(|(before, word)| {
            is_any(word, list) && !is_any(before, &["0", "no", "zero", "none"])
        })
        .map(|(_, word)| word)
}

/// In prose, only capitals make a verdict.
fn shouts(text: &str, list: &[&str]) -> bool {
    mentions(text, list).any(|word| !word.contains(char::is_lowercase))
}

fn has_reservation(tail: &str) -> bool {
    const RESERVATIONS: &[&str] = &[
        "failing",
        "but",
        "except",
        "pending",
        "caveat",
        "caveats",
        "unverified",
        "untested",
    ];
    mentions(tail, RESERVATIONS).next().is_some()
}

/// The failure that a line of prose states of the whole, unless it tells of an earlier one.
pub fn denial_in_prose(line: &str, under_verdict: bool) -> Option<&str> {
    const EARLIER: &[&str] = &[
        "round",
        "earlier",
        "initial",
        "initially",
        "previous",
        "previously",
        "before",
        "baseline",
        "first",
    ];
    let at = line.find("FAIL").or_else(|| line.find("HALTED"))?;
    let is_past = words(&line[..at])
        .last()
        .is_some_and(|word| is_any(word, &["was", "were", "from"]))
        || has_any(line, EARLIER);
    let is_of_whole = under_verdict || has_any(line, &["verdict", "overall"]);
    (is_of_whole && !is_past && (shouts(line, FAIL) || shouts(line, HALT))).then(|| &line[at..])
}

/// An objection in brackets is history.
fn tail_contradicts(tail: &str) -> bool {
    let unbracketed = tail.split('(').next().unwrap_or_default();
    shouts(tail, FAIL)
        || shouts(tail, HALT)
        || shouts(unbracketed, OBJECTION)
        || words(tail).next().is_some_and(|word| is_any(word, DENIAL))
}

/// A checkpoint exists because its node ran, so only words to the contrary make it anything else.
pub fn node_state(result: &str) -> NodeState {
    let mut leading = words(result);
    let (first, second) = (
        leading.next().unwrap_or_default(),
        leading.next().unwrap_or_default(),
    );
    let pair = |a: &str, b: &str| first.eq_ignore_ascii_case(a) && second.eq_ignore_ascii_case(b);
    let failure_class = is_any(first, &["error", "timeout"])
        || pair("rate", "limit")
        || pair("context", "overflow")
        || pair("model", "hallucination");
    if is_any(first, &["skip", "skipped", "na"]) || pair("n", "a") || pair("not", "applicable") {
        NodeState::Skipped
    } else if is_any(first, UNDER_WAY) || pair("in", "progress") {
        NodeState::Running
    } else if is_any(first, NOT_BEGUN) || pair("not", "started") || pair("not", "run") {
        NodeState::Pending
    } else if failure_class || classify(result).denies_pass() {
        NodeState::Failed
    } else {
        NodeState::Done
    }
}

/// How far a statement's label and position make it the verdict of the whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Of some part, as in `Test result:`. It can cast doubt on a pass, and never grant one.
    Partial,
    /// A `Verdict:` line under some other heading.
    Section,
    Status,
    Verdict,
    Final,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    pub weight: Weight,
    pub verdict: Verdict,
}

/// The weightiest statement, made `unclear` where it claims a pass that another denies.
pub fn settle<'a>(statements: impl Iterator<Item = &'a Statement> + Clone) -> Option<Verdict> {
    let top = statements.clone().map(|statement| statement.weight).max()?;
    // A final verdict supersedes plain ones, which are earlier rounds'.
    let standing = statements.filter(|statement| {
        !(top == Weight::Final && matches!(statement.weight, Weight::Verdict | Weight::Section))
    });
    let all = |weight| {
        standing
            .clone()
            .filter(move |said| said.weight == weight)
            .map(|said| &said.verdict)
    };
    let denial = standing.clone().find(|said| {
        let answered =
            said.weight < top && has_any(head_and_tail(&said.verdict.words).0, OBJECTION);
        said.verdict.outcome.denies_pass() && !answered
    });
    let pass = all(top).find(|verdict| verdict.outcome.claims_pass());
    match (pass, denial) {
        (Some(pass), Some(denial)) => Some(Verdict {
            words: format!("{} / {}", denial.verdict.words, pass.words),
            outcome: Outcome::Unclear,
            ..denial.verdict.clone()
        }),
        _ if top == Weight::Partial => None,
        _ => all(top).min_by_key(|verdict| verdict.outcome).cloned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Outcome::*;

    #[test]
    fn words_are_classified() {
        let cases: &[(Outcome, &[&str])] = &[
            (
                Pass,
                &[
                    "PASS",
                    "pass",
                    "✅ PASS",
                    "CONVERGED",
                    "Passed.",
                    "PASS — 12 passed, 0 failed",
                    "PASS 10/10",
                ],
            ),
            (
                Pass,
                &[
                    "PASS (review said REVISE, since fixed)",
                    "PASS with confidence 0.9",
                ],
            ),
            (
                Qualified,
                &[
                    "PASS-NO-LOAD-TEST",
                    "PASS WITH NOTES",
                    "pass_with_debt",
                    "CONDITIONAL PASS",
                ],
            ),
            (
                Qualified,
                &[
                    "PASS (with caveats)",
                    "PASS, pending CI",
                    "CONVERGED for the local surface",
                    "PASS*",
                    "PASS — 2 tests still failing",
                ],
            ),
            (
                Fail,
                &[
                    "FAIL",
                    "FAIL-WITH-ARTIFACT",
                    "REVISE",
                    "REJECT-PASS / ACCEPT-HALT",
                    "NOT PASS",
                    "did not pass",
                ],
            ),
            (
                Halted,
                &[
                    "HALTED-Rate Limit",
                    "HALTED_PRECONDITION",
                    "BLOCKED-ON-REVIEW — no code yet",
                    "halted",
                ],
            ),
            (
                Unclear,
                &[
                    "",
                    "looks good",
                    "PASS / FAIL",
                    "PASS | FAIL | HALTED-<class>",
                    "PASS?",
                    "PASS: no",
                ],
            ),
            (
                Unclear,
                &[
                    "PASS not reached",
                    "PASS for lint; REVISE for the rest",
                    "PASS (tests FAIL)",
                    "~~PASS~~ FAIL",
                ],
            ),
            (
                Unclear,
                &[
                    "Pass rate 97%",
                    "PASSWORD leak found",
                    "BYPASS",
                    "PASS (not verified)",
                ],
            ),
        ];
        for (outcome, texts) in cases {
            for text in *texts {
                assert_eq!(classify(text), *outcome, "{text}");
            }
        }
    }

    #[test]
    fn node_results_are_classified() {
        for (text, state) in [
            ("complete", NodeState::Done),
            ("no failure", NodeState::Done),
            ("Tool Failure", NodeState::Failed),
            ("Timeout", NodeState::Failed),
            ("SKIPPED-WITH-NODE-2", NodeState::Skipped),
            ("N/A", NodeState::Skipped),
            ("in_progress", NodeState::Running),
        ] {
            assert_eq!(node_state(text), state, "{text}");
        }
    }
}
