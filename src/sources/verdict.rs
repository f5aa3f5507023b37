//! Classifies the words of a verdict, such as `PASS WITH NOTES` or `HALTED-Timeout`.
//!
//! The worst fault is to show a pass that the run did not claim, so every doubt counts against a
//! pass.

use std::iter;

use super::numbers::has_partial_count;
use super::text::{LabelKey, before_first, first_word_is_one_of, has_any_word, is_one_of, words};
use crate::model::{NodeState, Outcome};

const PASS_WORDS: &[&str] = &["pass", "passed", "converged", "success", "succeeded"];

const FAIL_WORDS: &[&str] = &["fail", "failed", "fails", "failing", "failure"];

/// A reviewer objects with these words. Unlike a failure, a later round may have answered that.
const OBJECTION_WORDS: &[&str] = &["revise", "reject", "rejected"];

const HALT_WORDS: &[&str] = &[
    "halt",
    "halted",
    "blocked",
    "aborted",
    "stopped",
    "suspended",
];

/// These words limit a pass, as in `CONDITIONAL PASS`.
const PARTIAL_WORDS: &[&str] = &[
    "conditional",
    "conditionally",
    "partial",
    "partially",
    "qualified",
    "provisional",
    "soft",
];

/// These words limit a pass if its remarks start with one, as in `PASS, pending CI`.
const HEDGE_WORDS: &[&str] = &[
    "with", "but", "except", "pending", "only", "subject", "for", "unless", "if", "assuming",
    "although", "though", "however",
];

/// These words limit a pass anywhere in its remarks, as in `PASS — 2 tests still failing`.
const RESERVATION_WORDS: &[&str] = &[
    "failing",
    "but",
    "except",
    "pending",
    "caveat",
    "caveats",
    "unverified",
    "untested",
];

/// These words show that no pass is claimed, as in `PASS not reached` or `Pass rate 97%`.
const DENIAL_WORDS: &[&str] = &[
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

/// These words show that a sentence is about the past, as in `Round 1 was a FAIL`.
const PAST_WORDS: &[&str] = &[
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

const RUNNING_WORDS: &[&str] = &[
    "running",
    "started",
    "continue",
    "continuing",
    "ongoing",
    "wip",
    "active",
    "inprogress",
];

const PENDING_WORDS: &[&str] = &["pending", "tbd", "todo", "queued", "draft"];

/// Each of these ends a verdict's headline and starts its remarks.
const REMARK_STARTS: [&str; 11] = [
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

/// Splits a verdict into its headline and the remarks after it. `PASS WITH NOTES (see below)` has
/// the headline `PASS WITH NOTES `.
fn split_off_remarks(verdict: &str) -> (&str, &str) {
    let lowercase = verdict.to_ascii_lowercase();
    let remarks_start = REMARK_STARTS
        .iter()
        .filter_map(|mark| lowercase.find(mark))
        .filter(|offset| *offset > 0)
        .min();
    verdict.split_at(remarks_start.unwrap_or(verdict.len()))
}

/// Returns whether the text says that there is no verdict yet, as `in progress` or `none` does.
pub fn is_unfinished(text: &str) -> bool {
    matches!(node_state(text), NodeState::Running | NodeState::Pending)
        || matches!(LabelKey::of(text).as_str(), "na" | "none" | "noneyet")
        || words(text).next().is_none()
}

/// Returns whether the verdict is a reviewer's objection, such as `REVISE`.
pub fn is_objection(verdict: &str) -> bool {
    let (headline, _) = split_off_remarks(verdict);
    has_any_word(headline, OBJECTION_WORDS)
}

/// Classifies a verdict. Its first word sets the outcome, and the rest can only make a pass worse.
///
/// | Verdict                         | Outcome     |
/// |---------------------------------|-------------|
/// | `PASS — 12 passed, 0 failed`    | `Pass`      |
/// | `PASS-NO-LOAD-TEST`             | `Qualified` |
/// | `PASS (tests FAIL)`, `all good` | `Unclear`   |
/// | `REVISE`, `did not pass`        | `Fail`      |
/// | `HALTED-Rate Limit`             | `Halted`    |
pub fn classify(verdict: &str) -> Outcome {
    let (headline, remarks) = split_off_remarks(verdict);
    let headline_words: Vec<_> = words(headline)
        .filter(|word| word.starts_with(char::is_alphabetic))
        .collect();
    let [first, later_words @ ..] = &headline_words[..] else {
        return Outcome::Unclear;
    };
    let is_followed_by = |list| later_words.iter().any(|word| is_one_of(word, list));

    if is_one_of(first, HALT_WORDS) {
        return Outcome::Halted;
    }
    if is_one_of(first, FAIL_WORDS) || is_one_of(first, OBJECTION_WORDS) {
        // `FAIL | PASS | HALTED` is the template, left unfilled.
        if verdict.contains('|') && is_followed_by(PASS_WORDS) {
            return Outcome::Unclear;
        }
        return Outcome::Fail;
    }

    let is_negated_pass = is_one_of(first, &["not", "no", "did"]) && is_followed_by(PASS_WORDS);
    if is_negated_pass || is_failure_class(&headline_words) {
        if mentions_in_capitals(remarks, HALT_WORDS) {
            return Outcome::Halted;
        }
        return Outcome::Fail;
    }

    let is_partial_pass = is_one_of(first, PARTIAL_WORDS) && is_followed_by(PASS_WORDS);
    if !is_partial_pass && !is_one_of(first, PASS_WORDS) {
        return Outcome::Unclear;
    }

    let is_contradicted = [FAIL_WORDS, OBJECTION_WORDS, HALT_WORDS, DENIAL_WORDS]
        .into_iter()
        .any(is_followed_by);
    if is_contradicted
        || is_taken_back(verdict, later_words)
        || is_count(headline)
        || remarks_contradict_pass(remarks)
    {
        return Outcome::Unclear;
    }

    let has_footnote = verdict.matches('*').count() == 1;
    if !later_words.is_empty() || has_footnote || remarks_limit_pass(remarks) {
        Outcome::Qualified
    } else {
        Outcome::Pass
    }
}

/// Returns whether the headline is one of the protocol's classes of failure, such as
/// `Tool Failure`.
fn is_failure_class(headline_words: &[&str]) -> bool {
    let [kind, noun] = headline_words else {
        return false;
    };
    noun.eq_ignore_ascii_case("failure")
        && !is_one_of(kind, PASS_WORDS)
        && !kind.eq_ignore_ascii_case("no")
}

/// Returns whether a pass is questioned or struck out, as in `PASS?`, `PASS: no` or `~~PASS~~`.
fn is_taken_back(verdict: &str, later_words: &[&str]) -> bool {
    matches!(later_words, [.., last] if last.eq_ignore_ascii_case("no"))
        || verdict.contains(['?', '❌'])
        || verdict.starts_with("~~")
}

/// Returns whether the headline only counts something, as `Passed: 12` and `Pass 2 of 3` do.
fn is_count(headline: &str) -> bool {
    has_partial_count(headline)
        || headline
            .split_once(':')
            .is_some_and(|(_, count)| count.trim().parse::<u32>().is_ok())
}

fn remarks_contradict_pass(remarks: &str) -> bool {
    // An objection in brackets is history: `PASS (review said REVISE, since fixed)`.
    let before_brackets = before_first(remarks, '(');
    mentions_in_capitals(remarks, FAIL_WORDS)
        || mentions_in_capitals(remarks, HALT_WORDS)
        || mentions_in_capitals(before_brackets, OBJECTION_WORDS)
        || first_word_is_one_of(remarks, DENIAL_WORDS)
}

fn remarks_limit_pass(remarks: &str) -> bool {
    let mut remark_words = words(remarks);
    let starts_with_hedge = remark_words
        .next()
        .is_some_and(|word| is_one_of(word, HEDGE_WORDS) || is_one_of(word, PARTIAL_WORDS));
    // The `with` in `PASS with confidence 0.9` is no hedge.
    let gives_score = remark_words
        .next()
        .is_some_and(|word| word.eq_ignore_ascii_case("confidence"));

    (starts_with_hedge && !gives_score) || mentions(remarks, RESERVATION_WORDS).next().is_some()
}

/// Returns the words of the text that are in `list`, except after a negation, as in `0 failed`.
fn mentions<'a>(text: &'a str, list: &'a [&str]) -> impl Iterator<Item = &'a str> {
    const NEGATIONS: &[&str] = &["0", "no", "zero", "none"];

    let previous_words = iter::once("").chain(words(text));
    previous_words
        .zip(words(text))
        .filter(|(previous, word)| is_one_of(word, list) && !is_one_of(previous, NEGATIONS))
        .map(|(_, word)| word)
}

/// In prose only a word in capitals is a verdict: `FAIL` is one, and `a test may fail` has none.
fn mentions_in_capitals(text: &str, list: &[&str]) -> bool {
    mentions(text, list).any(|word| !word.contains(char::is_lowercase))
}

/// Where a line of prose stands in its report.
#[derive(Clone, Copy, PartialEq)]
pub enum ProseContext {
    /// The line is under a heading such as `## Verdict`, so it is about the whole run.
    UnderVerdictHeading,
    Elsewhere,
}

/// Returns the line from its `FAIL` or `HALTED` onward, if it says that the whole run failed.
///
/// `Verdict revised to FAIL after the rerun` says so, and `Round 1 was a FAIL` does not.
pub fn failure_in_prose(line: &str, context: ProseContext) -> Option<&str> {
    let start = line.find("FAIL").or_else(|| line.find("HALTED"))?;
    let (before, failure) = line.split_at(start);

    let follows_past_tense = words(before)
        .last()
        .is_some_and(|word| is_one_of(word, &["was", "were", "from"]));
    if follows_past_tense || has_any_word(line, PAST_WORDS) {
        return None;
    }
    if context == ProseContext::Elsewhere && !has_any_word(line, &["verdict", "overall"]) {
        return None;
    }

    let is_failure =
        mentions_in_capitals(line, FAIL_WORDS) || mentions_in_capitals(line, HALT_WORDS);
    is_failure.then_some(failure)
}

/// Classifies a node's result, such as `complete`, `in_progress` or `Tool Failure`.
///
/// A checkpoint exists because its node ran, so the node is done unless the words say otherwise.
pub fn node_state(result: &str) -> NodeState {
    let mut result_words = words(result);
    let first = result_words.next().unwrap_or_default();
    let second = result_words.next().unwrap_or_default();
    let starts_with = |phrase: [&str; 2]| {
        first.eq_ignore_ascii_case(phrase[0]) && second.eq_ignore_ascii_case(phrase[1])
    };

    if is_one_of(first, &["skip", "skipped", "na"])
        || starts_with(["n", "a"])
        || starts_with(["not", "applicable"])
    {
        NodeState::Skipped
    } else if is_one_of(first, RUNNING_WORDS) || starts_with(["in", "progress"]) {
        NodeState::Running
    } else if is_one_of(first, PENDING_WORDS)
        || starts_with(["not", "started"])
        || starts_with(["not", "run"])
    {
        NodeState::Pending
    } else if is_one_of(first, &["error", "timeout"])
        || starts_with(["rate", "limit"])
        || starts_with(["context", "overflow"])
        || starts_with(["model", "hallucination"])
        || classify(result).denies_pass()
    {
        NodeState::Failed
    } else {
        NodeState::Done
    }
}

#[cfg(test)]
mod tests {
    use super::{classify, node_state};
    use crate::model::{NodeState, Outcome};

    #[track_caller]
    fn assert_outcome(outcome: Outcome, verdicts: &[&str]) {
        for verdict in verdicts {
            assert_eq!(classify(verdict), outcome, "{verdict}");
        }
    }

    #[test]
    fn plain_passes() {
        assert_outcome(
            Outcome::Pass,
            &[
                "PASS",
                "pass",
                "✅ PASS",
                "CONVERGED",
                "Passed.",
                "PASS — 12 passed, 0 failed",
                "PASS 10/10",
                "PASS (review said REVISE, since fixed)",
                "PASS with confidence 0.9",
            ],
        );
    }

    #[test]
    fn qualified_passes() {
        assert_outcome(
            Outcome::Qualified,
            &[
                "PASS-NO-LOAD-TEST",
                "PASS WITH NOTES",
                "pass_with_debt",
                "CONDITIONAL PASS",
                "PASS (with caveats)",
                "PASS, pending CI",
                "CONVERGED for the local surface",
                "PASS*",
                "PASS — 2 tests still failing",
            ],
        );
    }

    #[test]
    fn failures() {
        assert_outcome(
            Outcome::Fail,
            &[
                "FAIL",
                "FAIL-WITH-ARTIFACT",
                "REVISE",
                "REJECT-PASS / ACCEPT-HALT",
                "NOT PASS",
                "did not pass",
            ],
        );
    }

    #[test]
    fn halts() {
        assert_outcome(
            Outcome::Halted,
            &[
                "HALTED-Rate Limit",
                "HALTED_PRECONDITION",
                "BLOCKED-ON-REVIEW — no code yet",
                "halted",
            ],
        );
    }

    #[test]
    fn doubtful_words_are_unclear() {
        assert_outcome(
            Outcome::Unclear,
            &[
                "",
                "looks good",
                "PASS / FAIL",
                "PASS | FAIL | HALTED-<class>",
                "PASS?",
                "PASS: no",
                "PASS not reached",
                "PASS for lint; REVISE for the rest",
                "PASS (tests FAIL)",
                "~~PASS~~ FAIL",
                "Pass rate 97%",
                "PASSWORD leak found",
                "BYPASS",
                "PASS (not verified)",
            ],
        );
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
