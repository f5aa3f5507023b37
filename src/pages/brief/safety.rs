//! The line of a merge brief that says whether the work is safe to merge, and what to do if the base
//! has moved on.

use crate::Result;
use crate::model::{Changes, FlagKind, Gate, Merge};
use crate::pages::lists::{alarm_label, short_id};
use crate::pages::{Page, Role, span};
use crate::rules::safety::{self, Danger, Gap, Safety};

/// The answer takes no more rows than this, so that what changed stays on a small screen. Each of
/// its reasons is given in full further down.
const MAX_ROWS: usize = 2;

pub fn safety(page: &mut Page, gate: &Gate, merge: &Merge, changes: Option<&Result<Changes>>) {
    let (mark, answer, role, reasons) = match safety::assess(gate, changes) {
        Safety::Safe => {
            let reasons = vec!["this commit is checked and reviewed, with no alarm".into()];
            ("✓ ", "Safe to merge: ", Role::Good, reasons)
        }
        Safety::Unknown(gaps) => {
            let reasons = gaps.into_iter().map(|gap| gap_words(gap, merge));
            (
                "? ",
                "Not known to be safe: ",
                Role::Warn,
                reasons.collect(),
            )
        }
        Safety::Unsafe(dangers) => {
            let reasons = dangers
                .into_iter()
                .map(|danger| danger_words(danger, gate, merge));
            ("✗ ", "Not safe to merge: ", Role::Bad, reasons.collect())
        }
    };
    page.clipped(MAX_ROWS, |page| {
        page.hang(
            [span(mark, role)],
            [span(answer, role), span(reasons.join("; "), Role::Text)],
        );
    });

    if safety::has_conflicts(changes) {
        update_hint(page, gate, "has one maker resolve the conflict");
    } else if gate.would_break_base() {
        update_hint(
            page,
            gate,
            &format!("merges {} in, so that it can be mended", merge.base),
        );
    } else if gate.has_flag(FlagKind::Unfinished) {
        resume_hint(
            page,
            "has one maker finish it. With tab, it runs the whole loop again",
        );
    } else if gate.has_flag(FlagKind::CheckFailed) {
        resume_hint(page, "sends the failure to a maker");
    } else if safety::is_behind_and_unchecked(gate) {
        update_hint(
            page,
            gate,
            &format!("merges {} in and checks it", merge.base),
        );
    }
}

fn resume_hint(page: &mut Page, effect: &str) {
    page.hang(
        [span("→ ", Role::Dim)],
        [
            span("Key ", Role::Text),
            span("r", Role::Key),
            span(format!(" {effect}."), Role::Text),
        ],
    );
}

fn update_hint(page: &mut Page, gate: &Gate, effect: &str) {
    let name = gate
        .maker_log()
        .map_or(gate.name(), |log| short_id(&log.id));
    let name = shlex::try_quote(name).unwrap_or_default();
    page.hang(
        [span("→ ", Role::Dim)],
        [
            span("Key ", Role::Text),
            span("i", Role::Key),
            span(" or ", Role::Text),
            span(format!("loopdeck update {name}"), Role::Code),
            span(format!(" {effect}."), Role::Text),
        ],
    );
}

fn danger_words(danger: Danger, gate: &Gate, merge: &Merge) -> String {
    let run = if gate.runs.len() > 1 {
        "a run"
    } else {
        "its run"
    };
    match danger {
        Danger::Conflict => format!("it conflicts with {}", merge.base),
        Danger::Alarm(kind) => alarm_label(kind).unwrap_or(kind.into_str()).into(),
        Danger::RunFailed => format!("{run} failed"),
        Danger::RunHalted => format!("{run} did not reach its end"),
    }
}

fn gap_words(gap: Gap, merge: &Merge) -> String {
    match gap {
        Gap::NoCheck => "no check ran on this commit".into(),
        Gap::NoReview => "no review covers it".into(),
        Gap::PartialReview => "a review did not get all of the diff".into(),
        Gap::Behind => format!("{} has moved on since", merge.base),
        Gap::Reservation(reservation) => reservation.explanation().into(),
        Gap::NoPlainPass => "no plain pass is claimed".into(),
        Gap::UnverifiedCriterion => "a criterion is yours to verify".into(),
        Gap::UnreadTests => "some tests could not be read".into(),
        Gap::UnreadDiff => "the diff cannot be read".into(),
        Gap::UnsentComment => "a comment of yours is not sent yet".into(),
    }
}
