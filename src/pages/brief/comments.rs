//! The part of a brief that lists the operator's comments, each with what has become of it.

use crate::model::{BranchReview, CommentState, one_line, truncate};
use crate::pages::{Page, Role, span};

const MAX_TEXT_BYTES: usize = 600;

pub fn comments(page: &mut Page, review: &BranchReview) {
    let mut section = Page::new(page.width);
    for shown in &review.comments {
        let (mark, state, role) = match shown.state {
            CommentState::Unsent => ("·", "not sent yet", Role::Warn),
            CommentState::Sent => ("·", "sent", Role::Text),
            CommentState::Open => ("●", "open", Role::Bad),
            CommentState::Met => ("✓", "met", Role::Good),
            CommentState::Declined => ("–", "declined", Role::Warn),
        };
        let comment = &shown.comment;
        section.hang(
            [span(format!("{mark} "), role)],
            [
                span(format!("{} {state}: ", comment.id), role),
                span(format!("{} ", comment.place()), Role::Code),
                span(excerpt(&comment.text), Role::Text),
            ],
        );
        if let Some(answer) = &shown.answer {
            section.labelled("  answer ", excerpt(answer), Role::Text);
        }
    }
    page.section("Your comments", section);
}

fn excerpt(text: &str) -> String {
    one_line(&truncate(text, MAX_TEXT_BYTES))
}
