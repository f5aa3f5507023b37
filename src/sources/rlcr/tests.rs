//! Tests of the reviews, the criteria and the state file of an RLCR run.

use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::ProptestConfig;
use proptest::test_runner::RngSeed;
use proptest::{prop_assert, proptest};

use super::criteria::count_criteria;
use super::review::RoundReview;
use super::state::RlcrState;
use crate::model::{CriteriaCount, Severity};

fn review(text: &str) -> RoundReview {
    RoundReview::read(text, &Path::new("review.md").into())
}

#[test]
fn only_the_last_line_and_the_verdict_line_speak() {
    for (text, expected) in [
        ("Fine.\r\n\r\n COMPLETE \r\n\r\n", "COMPLETE"),
        ("COMPLETE\nbut for one thing", "not complete"),
        ("NOT COMPLETE", "not complete"),
        ("Mainline Progress Verdict: ADVANCED\nSTOP", "STOP"),
        (
            "mainline progress verdict: advanced\n**Mainline Progress Verdict:** **Stalled**",
            "STALLED",
        ),
        (
            "Mainline Progress Verdict: ADVANCED / STALLED / REGRESSED",
            "not complete",
        ),
    ] {
        assert_eq!(review(text).decision.as_str(), expected, "{text}");
    }
}

#[test]
fn findings_are_read_once_and_a_denial_is_none() {
    let tagged = "- [P1] Close the file — /shop/a.rs:3-9\n  It leaks.\n";
    let text = format!(
        "\
- No `[P0]` issue.
{tagged}{tagged}## Mainline Gaps
1. **AC-2 fails**
   - detail
## Blocking Side Issues
- None.
## Notes
- Nice
"
    );
    let findings: Vec<_> = review(&text)
        .findings
        .iter()
        .map(|finding| {
            (
                finding.severity,
                finding.text.clone(),
                finding.location.clone(),
            )
        })
        .collect();
    let first = (
        Some(Severity::High),
        "Close the file".into(),
        Some("/shop/a.rs:3-9".into()),
    );
    assert_eq!(findings, [first, (None, "AC-2 fails".into(), None)]);
}

#[test]
fn a_question_must_ask_something() {
    let reviews = [
        "## Open Questions\n- Which region?",
        "Open Question: EU or US?",
        "## Open Questions\nNone.",
        "## Open Questions\n## Next",
    ];
    assert_eq!(
        reviews.map(|text| review(text).has_open_question),
        [true, true, false, false]
    );
}

#[test]
fn criteria_are_counted_claimed_apart_from_verified() {
    let plan = "\
## Acceptance Criteria
- AC-1: a
  - Positive: AC-9
- AC2: b
- **AC-3**: c
  - AC-3.1: d
  - AC-3.2: e
- AC-4: f
## Steps
- AC-7
";
    let copied_list = "### Acceptance Criteria\n- AC-1: a\n";
    let builders_list = "### Acceptance Criteria\n1. Mine\n2. Other\n";
    for (list, rows, review_text, expected) in [
        (copied_list, "", "", (0, 0, 4)),
        (
            copied_list,
            "| AC-1, AC2 | x | 0 | pending verification |",
            "",
            (0, 0, 4),
        ),
        (
            copied_list,
            "| AC-1 | x | 0 | 0 |\n| AC-2 | x | 1 | 1 |",
            "ACs: 4/4 addressed",
            (2, 1, 4),
        ),
        (copied_list, "| AC-1..AC-3 | x | 0 | 0 |", "", (3, 0, 4)),
        (copied_list, "| AC-3.1 | x | 0 | 0 |", "", (0, 0, 4)),
        (
            copied_list,
            "| AC-3.1, AC-3.2 | x | 0 | Round 0 |",
            "Go on",
            (1, 1, 4),
        ),
        (copied_list, "| All | x | 0 | 0 |", "", (4, 0, 4)),
        (
            copied_list,
            "",
            "ACs: 1/4 addressed | Forgotten items: 0",
            (1, 0, 4),
        ),
        (copied_list, "", "COMPLETE", (4, 4, 4)),
        (builders_list, "| AC-2 | x | 0 | 0 |", "", (1, 0, 2)),
    ] {
        let tracker = format!(
            "{list}### Completed and Verified\n| AC | Task | Completed Round | Verified Round |\n|-|-|-|-|\n{rows}\n"
        );
        let mut reviews = BTreeMap::new();
        if !review_text.is_empty() {
            reviews.insert(0, review(review_text));
        }

        let CriteriaCount {
            done,
            verified,
            total,
        } = count_criteria(plan, &tracker, &reviews).expect("criteria");
        assert_eq!((done, verified, total), expected, "{rows} {review_text}");
    }
}

#[test]
fn a_state_keeps_its_other_lines() {
    let mut state =
        RlcrState("---\ncurrent_round: 3\nsession_id: abc\n---\nsession_id: prose\n".into());
    state.set("session_id", "");
    state.set("resumed_at", "now");
    assert_eq!(
        state.0,
        "---\ncurrent_round: 3\nsession_id:\nresumed_at: now\n---\nsession_id: prose\n"
    );
}

/// A pattern for text made of pieces that the readers react to.
const JUMBLED_TEXT: &str = "(## Acceptance Criteria|### Completed and Verified|## Findings|AC-|\
    4294967295|[0-9]|\\.\\.|[-|\n /.é*]|\\[P|\\] |ACs: |Open Question|All){0,60}";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        cases: 1_000,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_counts_that_fit(text in JUMBLED_TEXT) {
        let reviews = BTreeMap::from([(0, review(&text))]);
        if let Some(count) = count_criteria(&text, &text, &reviews) {
            prop_assert!(count.verified <= count.done && count.done <= count.total);
        }
    }
}
