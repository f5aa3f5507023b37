//! Shows how the confidence that runs stated compares with what became of their work.

use crate::model::{Calibration, CalibrationGroup, count};
use crate::pages::text::bar;
use crate::pages::{Page, Role, span, tail};

/// With fewer decided runs than this, a share is mostly chance.
const MIN_RUNS_TO_JUDGE: usize = 20;

/// Runs count as well calibrated if the overall gap is within this many percentage points.
const TOLERATED_GAP: f64 = 5.0;

/// One group's gap is shown as a warning if it is over this many percentage points.
const ALARMING_GAP: f64 = 10.0;

const MAX_MONTHS: usize = 12;
const LABEL_WIDTH: usize = 14;
const BAR_WIDTH: usize = 6;

/// Adds the Calibration tab: a judgement of all runs, and tables by confidence and by month.
pub fn calibration(page: &mut Page, calibration: &Calibration) {
    let Some(overall) = &calibration.overall else {
        page.paragraph(
            "No run with a stated confidence has been approved, rejected or rolled back yet.",
            Role::Dim,
        );
        return;
    };
    let figures = format!(
        "Over {}, the stated confidence was {:.2}, and {:.0}% of the work was approved and stayed. ",
        count(overall.runs, "decided run"),
        overall.stated,
        overall.held * 100.0
    );
    page.line([
        span(figures, Role::Text),
        span(judgement(overall), Role::Strong),
    ]);

    table(page, "By confidence", &calibration.bands);
    table(page, "Over time", tail(&calibration.months, MAX_MONTHS));
    page.gap();
    page.paragraph(
        "The gap is stated less held, in points. One that grows from month to month is drift.",
        Role::Dim,
    );
}

/// The percentage points by which the stated confidence exceeds the share of work that held.
fn gap_points(group: &CalibrationGroup) -> f64 {
    (group.stated - group.held) * 100.0
}

fn judgement(overall: &CalibrationGroup) -> String {
    let gap = gap_points(overall);
    if overall.runs < MIN_RUNS_TO_JUDGE {
        "That is too few to judge by.".into()
    } else if gap >= TOLERATED_GAP {
        format!("They are overconfident by {gap:.0} points.")
    } else if gap < -TOLERATED_GAP {
        format!("They are underconfident by {:.0} points.", -gap)
    } else {
        "They are well calibrated.".into()
    }
}

fn table(page: &mut Page, title: &str, groups: &[CalibrationGroup]) {
    page.gap();
    page.row([
        span(format!("{title:LABEL_WIDTH$}"), Role::Title),
        span(
            "runs stated  held         gap  what else followed",
            Role::Dim,
        ),
    ]);
    for group in groups {
        let figures = format!(
            "{:LABEL_WIDTH$}{:4}{:7.2}{:5.0}% ",
            group.label,
            group.runs,
            group.stated,
            group.held * 100.0
        );
        let gap = gap_points(group);
        let gap_role = if gap > ALARMING_GAP {
            Role::Warn
        } else {
            Role::Text
        };

        let mut columns = vec![span(figures, Role::Text)];
        columns.extend(bar(group.held, BAR_WIDTH, Role::Good));
        columns.push(span(format!("{gap:+5.0}  "), gap_role));
        page.hang(columns, [span(work_that_did_not_hold(group), Role::Dim)]);
    }
}

/// Returns words such as `2 rejected, 1 reverted`.
fn work_that_did_not_hold(group: &CalibrationGroup) -> String {
    let mut parts = Vec::new();
    for (runs, outcome) in [
        (group.rejected, "rejected"),
        (group.rolled_back, "rolled back"),
        (group.reverted, "reverted"),
    ] {
        if runs > 0 {
            parts.push(format!("{runs} {outcome}"));
        }
    }
    parts.join(", ")
}
