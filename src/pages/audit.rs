//! Shows the tests that a change weakens, each with its place and its rating.

use super::{Page, Role, span};
use crate::model::Audit;

/// A weakening that is rated this high is shown as an alarm, and a lesser one as a warning.
const MIN_ALARMING_RATING: u8 = 7;

/// Lists each weakening with its line of code, and then the files that could not be read.
pub fn audit(page: &mut Page, audit: &Audit) {
    for weakening in &audit.weakened {
        let rating_role = if weakening.rating >= MIN_ALARMING_RATING {
            Role::Bad
        } else {
            Role::Warn
        };
        page.hang(
            [span(format!("{:>2}/10 ", weakening.rating), rating_role)],
            [
                span(weakening.place(), Role::Strong),
                span(format!(" {}", weakening.text), Role::Text),
            ],
        );
        let sign = if weakening.removed {
            span("      − ", Role::Removed)
        } else {
            span("      + ", Role::Added)
        };
        page.row([sign, span(&weakening.code, Role::Code)]);
    }
    for problem in &audit.unread {
        let text = format!("{} was not read: {}", problem.path, problem.cause);
        page.hang([span("    ? ", Role::Warn)], [span(text, Role::Warn)]);
    }
}
