//! Says how a run stands to its parent, and how its children have ended.

use crate::model::{Attempt, ChildStanding, Release, RunLog, first_line, truncate};
use crate::pages::lists::short_id;
use crate::pages::{MAX_ROW_BYTES, Page, Role};

/// Says whose child a run is, and where its work goes.
pub(in crate::pages) fn parent(page: &mut Page, log: &RunLog) {
    let Some(parent) = &log.spec.parent else {
        return;
    };
    let fate = match log.release {
        Some(Release::Landed) => "its work has landed on that run's branch",
        _ if parent.is_separate => "it has its own branch and merge gate",
        Some(Release::OnItsOwn) => "that run has gone on without it",
        None => "its work is to land on that run's branch",
    };
    let title = truncate(&parent.title, MAX_ROW_BYTES);
    let text = format!("“{title}” ({}) · {fate}", short_id(&parent.run));
    page.labelled("Child of ", text, Role::Text);
}

/// Says how the attempt's child stood when its parent last looked, in words that can follow its name.
pub(in crate::pages) fn child_standing(log: &RunLog, attempt: &Attempt) -> (String, Role) {
    let Some(report) = attempt.child_report() else {
        return ("has not reported".into(), Role::Dim);
    };
    let work = match &report.standing {
        ChildStanding::Waits(why) => return (format!("waits: {why}"), Role::Warn),
        ChildStanding::Capped(reached) => return (format!("waits: {reached}"), Role::Warn),
        ChildStanding::Failed(failure) => return (first_line(&failure.text).into(), Role::Bad),
        ChildStanding::Passed(work) => work,
    };

    let fate = if work.tip.is_none() {
        "changed nothing"
    } else if log.has_separate_child(attempt) {
        "has its own branch"
    } else if attempt.landing().is_some() {
        "has landed"
    } else {
        "has not landed"
    };
    let text = format!("passed and {fate}");
    if work.reservations.is_empty() {
        return (text, Role::Good);
    }
    let reservations = work.reservations.iter();
    let reasons: Vec<_> = reservations.map(|kept| kept.explanation()).collect();
    (
        format!("{text}, but {}", reasons.join(", and ")),
        Role::Warn,
    )
}
