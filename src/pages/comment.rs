//! Shows one of the operator's comments, with what has become of it.

use super::{Page, Role, Span, span, text};
use crate::model::{CommentState, ShownComment, count};

const MAX_QUOTED_LINES: usize = 3;

/// Shows a comment that stands right below its lines.
pub fn below_lines(page: &mut Page, shown: &ShownComment) {
    let comment = &shown.comment;
    let mut remark = String::new();
    if comment.last_line > comment.line {
        let line_count = (comment.last_line - comment.line + 1) as usize;
        remark = format!(" · on {}", count(line_count, "line"));
    }
    heading(page, shown, &remark);
    exchange(page, shown);
}

/// Shows a comment together with the lines as they were when it was written.
pub fn with_quote(page: &mut Page, shown: &ShownComment) {
    let comment = &shown.comment;
    let remark = format!(" · {} at {}", comment.place(), comment.commit.short());
    heading(page, shown, &remark);
    for line in comment.quote.lines().take(MAX_QUOTED_LINES) {
        page.row([span("> ", Role::Border), span(line, Role::Dim)]);
    }
    if comment.quote.lines().count() > MAX_QUOTED_LINES {
        page.row([span("> ", Role::Border), span("…", Role::Dim)]);
    }
    exchange(page, shown);
}

/// The role in which a comment in this state is marked.
pub fn role(state: CommentState) -> Role {
    match state {
        CommentState::Unsent | CommentState::Sent => Role::Live,
        CommentState::Open => Role::Bad,
        CommentState::Met => Role::Good,
        CommentState::Declined => Role::Warn,
    }
}

fn state_label(state: CommentState) -> Span {
    let words = match state {
        CommentState::Unsent => "not sent yet",
        CommentState::Sent => "sent",
        CommentState::Open => "! still open",
        CommentState::Met => "✓ met",
        CommentState::Declined => "≈ declined",
    };
    span(words, role(state))
}

fn heading(page: &mut Page, shown: &ShownComment, remark: &str) {
    page.row([
        span(&shown.comment.id, Role::Strong),
        text::spaces(1),
        state_label(shown.state),
        span(remark, Role::Dim),
    ]);
}

fn exchange(page: &mut Page, shown: &ShownComment) {
    page.text(&shown.comment.text, Role::Text);
    if let Some(answer) = &shown.answer {
        page.hang([span("Maker: ", Role::Dim)], [span(answer, Role::Emphasis)]);
    }
}
