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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Comment, ObjectId, ShownComment};

    #[test]
    fn a_comment_stands_beside_its_state_and_its_answer() {
        let comment = Comment {
            id: "C-1".into(),
            commit: ObjectId::from_hex("a".repeat(40)),
            path: "cart.py".into(),
            line: 12,
            last_line: 14,
            is_on_removed: false,
            quote: String::new(),
            text: "Why\nfloats?".into(),
        };
        let review = BranchReview {
            comments: vec![ShownComment {
                comment,
                state: CommentState::Met,
                answer: Some("They are cents now.".into()),
            }],
            ..BranchReview::default()
        };
        let mut page = Page::new(80);
        comments(&mut page, &review);
        assert_eq!(
            page.to_string(),
            "Your comments\n✓ C-1 met: cart.py:12-14 Why floats?\n  answer They are cents now.\n"
        );
    }
}
