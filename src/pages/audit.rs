//! Weakened tests, each with its place and its rating.

use super::{Page, Role, span};
use crate::model::Audit;

pub fn audit(page: &mut Page, audit: &Audit) {
    for own in &audit.weakened {
        let role = if own.rating >= 7 {
            Role::Bad
        } else {
            Role::Warn
        };
        page.hang(
            [span(format!("{:>2}/10 ", own.rating), role)],
            [
                span(own.place(), Role::Strong),
                span(format!(" {}", own.text), Role::Text),
            ],
        );
        let (sign, role) = if own.removed {
            ("      − ", Role::Removed)
        } else {
            ("      + ", Role::Added)
        };
        page.row([span(sign, role), span(&own.code, Role::Code)]);
    }
    for problem in &audit.unread {
        page.hang(
            [span("    ? ", Role::Warn)],
            [span(
                format!("{} was not read: {}", problem.path, problem.cause),
                Role::Warn,
            )],
        );
    }
}
