use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::model::CriteriaCount;

fn review(text: &str) -> Review {
    Review::read(text, &Path::new("review.md").into())
}

#[test]
fn only_the_last_line_and_the_verdict_line_speak() {
    for (text, words) in [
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
        assert_eq!(review(text).words(), words, "{text}");
    }
}

#[test]
fn findings_are_read_once_and_a_denial_is_none() {
    let one = "- [P1] Close the file — /shop/a.rs:3-9\n  It leaks.\n";
    let text = format!(
        "- No `[P0]` issue.\n{one}{one}## Mainline Gaps\n1. **AC-2 fails**\n   - detail\n## Blocking Side Issues\n- None.\n## Notes\n- Nice\n"
    );
    let found: Vec<_> = review(&text)
        .findings
        .iter()
        .map(|own| (own.severity, own.text.clone(), own.location.clone()))
        .collect();
    let first = (
        Some(Severity::High),
        "Close the file".into(),
        Some("/shop/a.rs:3-9".into()),
    );
    assert_eq!(found, [first, (None, "AC-2 fails".into(), None)]);
}

#[test]
fn a_question_must_ask_something() {
    let asks = [
        "## Open Questions\n- Which region?",
        "Open Question: EU or US?",
        "## Open Questions\nNone.",
        "## Open Questions\n## Next",
    ];
    assert_eq!(
        asks.map(|text| review(text).asks_a_person),
        [true, true, false, false]
    );
}

#[test]
fn criteria_are_counted_claimed_apart_from_verified() {
    let plan = "## Acceptance Criteria\n- AC-1: a\n  - Positive: AC-9\n- AC2: b\n- **AC-3**: c\n  - AC-3.1: d\n  - AC-3.2: e\n- AC-4: f\n## Steps\n- AC-7\n";
    let copy = "### Acceptance Criteria\n- AC-1: a\n";
    let own = "### Acceptance Criteria\n1. Mine\n2. Other\n";
    for (list, rows, said, wanted) in [
        (copy, "", "", (0, 0, 4)),
        (
            copy,
            "| AC-1, AC2 | x | 0 | pending verification |",
            "",
            (0, 0, 4),
        ),
        (
            copy,
            "| AC-1 | x | 0 | 0 |\n| AC-2 | x | 1 | 1 |",
            "ACs: 4/4 addressed",
            (2, 1, 4),
        ),
        (copy, "| AC-1..AC-3 | x | 0 | 0 |", "", (3, 0, 4)),
        (copy, "| AC-3.1 | x | 0 | 0 |", "", (0, 0, 4)),
        (
            copy,
            "| AC-3.1, AC-3.2 | x | 0 | Round 0 |",
            "Go on",
            (1, 1, 4),
        ),
        (copy, "| All | x | 0 | 0 |", "", (4, 0, 4)),
        (
            copy,
            "",
            "ACs: 1/4 addressed | Forgotten items: 0",
            (1, 0, 4),
        ),
        (copy, "", "COMPLETE", (4, 4, 4)),
        (own, "| AC-2 | x | 0 | 0 |", "", (1, 0, 2)),
    ] {
        let tracker = format!(
            "{list}### Completed and Verified\n| AC | Task | Completed Round | Verified Round |\n|-|-|-|-|\n{rows}\n"
        );
        let reviews = BTreeMap::from_iter((!said.is_empty()).then(|| (0, review(said))));
        let CriteriaCount {
            done,
            verified,
            total,
        } = criteria::count(plan, &tracker, &reviews).expect("criteria");
        assert_eq!((done, verified, total), wanted, "{rows} {said}");
    }
}

#[test]
fn a_state_keeps_its_other_lines() {
    let mut state =
        State("---\ncurrent_round: 3\nsession_id: abc\n---\nsession_id: prose\n".into());
    state.set("session_id", "");
    state.set("resumed_at", "now");
    assert_eq!(
        state.0,
        "---\ncurrent_round: 3\nsession_id:\nresumed_at: now\n---\nsession_id: prose\n"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), cases: 1_000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_counts_that_fit(
        text in "(## Acceptance Criteria|### Completed and Verified|## Findings|AC-|4294967295|[0-9]|\\.\\.|[-|\n /.é*]|\\[P|\\] |ACs: |Open Question|All){0,60}",
    ) {
        let reviews = BTreeMap::from([(0, review(&text))]);
        if let Some(own) = criteria::count(&text, &text, &reviews) {
            prop_assert!(own.verified <= own.done && own.done <= own.total);
        }
    }
}
