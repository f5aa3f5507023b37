//! Shows the operator's decisions on a run, and the commits that they decide on.

use chrono::Local;

use crate::model::{Act, Commit, Decision, Resumption, count, truncate};
use crate::pages::text::{self, fit, spaces, spread};
use crate::pages::{MAX_ROW_BYTES, MAX_SPREAD_WIDTH, Page, Role, Row, Span, span};

/// Says in a few words what was decided, as in `Merged into main`.
pub fn describe_decision(decision: &Decision) -> String {
    match &decision.act {
        Act::Approve {
            base,
            squashes: true,
        } => format!("Squashed into {base}"),
        Act::Approve { base, .. } => format!("Merged into {base}"),
        Act::Update { base, .. } => format!("Updated from {base}"),
        Act::Finish => "Taken as it stood".into(),
        Act::Edit { .. } => "Edited the contract".into(),
        Act::Reject { .. } => "Rejected".into(),
        Act::Dismiss => "Dismissed".into(),
        Act::Rollback { target, .. } => format!("Rolled back to {}", target.short()),
        Act::Resume(resumption) => describe_resumption(resumption),
        Act::Allow { stage } => format!("Approved {stage}"),
        Act::Permit { for_run: false } => "Allowed once".into(),
        Act::Permit { for_run: true } => "Allowed for the run".into(),
        Act::Deny => "Denied".into(),
        Act::Defer { finding } => format!("Deferred {finding}"),
        Act::Accept { limit } => format!("Accepted {} as a limit", limit.finding),
        Act::Propose { remote } => {
            format!("Proposed at {}", decision.link.as_ref().unwrap_or(remote))
        }
        Act::Raise { scope, cap } => format!("Raised the {scope}'s cap to {cap}"),
        Act::Note => "A note".into(),
        Act::Undo { what, .. } => format!("Undid the {what}"),
    }
}

fn describe_resumption(resumption: &Resumption) -> String {
    let mut text = match resumption.node {
        _ if resumption.amends => "Sent back".into(),
        Some(node) => format!("Resumed at node {node}"),
        None => "Resumed".to_owned(),
    };
    if !resumption.comments.is_empty() {
        text += &format!(" with {}", count(resumption.comments.len(), "comment"));
    }
    text
}

/// Shows what was decided, by whom, when, at which commit and why.
pub fn decision(page: &mut Page, decision: &Decision) {
    let role = if decision.undone {
        Role::Dim
    } else {
        Role::Strong
    };
    // `who` has the form `Name <address>`.
    let name = decision.who.split(" <").next().unwrap_or_default();
    let time = decision.at.with_timezone(&Local).format("%F %H:%M");
    let mut circumstances = format!(" by {name} · {time}");
    if let Some(commit) = &decision.commit {
        circumstances += &format!(" · at {}", commit.short());
    }

    let mut body = vec![
        span(describe_decision(decision), role),
        span(circumstances, Role::Dim),
    ];
    if let Some(why) = &decision.why {
        body.push(span(format!(" · “{why}”"), Role::Text));
    }
    if decision.undone {
        body.push(span(" · since undone", role));
    }
    page.hang([span("» ", role)], body);
}

/// Shows a commit's id, a remark and its subject. Its author gets up to a quarter of the row.
pub fn commit_row(commit: &Commit, remark: Option<Span>, width: usize) -> Row {
    let mut description = vec![span(format!("{} ", commit.id.short()), Role::Code)];
    if let Some(remark) = remark {
        description.push(remark);
    }
    description.push(span(truncate(&commit.subject, MAX_ROW_BYTES), Role::Text));

    let author_width = (text::width(&commit.author) + 1).min(width / 4);
    let author = fit([spaces(1), span(&commit.author, Role::Dim)], author_width);
    spread(description, author, width.min(MAX_SPREAD_WIDTH))
}
