//! Shows a gate as one row of a list: its kind, its name, why it waits, and its age.

use super::{AGE_WIDTH, repo_name, shorten_to_handle, titled};
use crate::model::{BoardRepo, FlagKind, Gate, GateKind, Time, truncate};
use crate::pages::text::{self, align_right, fit, row_width, spaces, spread};
use crate::pages::{MAX_ROW_BYTES, Role, Row, Span, span};
use crate::rules;

/// Returns the cells that a gate's name takes if it is not cut.
pub fn gate_name_width(gate: &Gate) -> usize {
    row_width(&gate_name(gate, usize::MAX))
}

/// Names a gate by the title of its work, or else by its branch or run.
pub(super) fn gate_name(gate: &Gate, room: usize) -> Row {
    match gate.maker_log() {
        Some(log) => titled(&log.title, &log.id, room),
        None => vec![span(shorten_to_handle(gate.name(), room), Role::Strong)],
    }
}

/// Draws a gate's row. `name_width` is that of the longest name in the list, and the name's column
/// gets up to half of the row.
pub fn gate_row(
    gate: &Gate,
    repos: &[BoardRepo],
    name_width: usize,
    width: usize,
    now: Time,
) -> Row {
    let repo = repo_name(repos, gate.repo);
    let name_width = name_width.min(width.saturating_sub(text::width(repo.text())) / 2);

    let mut row = vec![kind_cell(gate.kind()), repo];
    row.extend(fit(gate_name(gate, name_width), name_width));
    row.push(spaces(2));
    row.extend(gate_summary(gate));

    let age = span(rules::rough_duration(now - gate.raised_at), Role::Dim);
    spread(row, align_right(age, AGE_WIDTH), width)
}

fn kind_cell(kind: GateKind) -> Span {
    let (mark, role) = match kind {
        GateKind::Merge => ("◆", Role::Warn),
        GateKind::Halt => ("■", Role::Bad),
        GateKind::Budget => ("$", Role::Bad),
        GateKind::Step | GateKind::Tool => ("◇", Role::Warn),
    };
    span(format!("{mark} {kind:7}"), role)
}

/// Gives the gate's worst flag and any secret, and then its reason.
pub(in crate::pages) fn gate_summary(gate: &Gate) -> Row {
    let mut row = Row::new();
    let worst = gate
        .flags
        .iter()
        .find(|flag| alarm_label(flag.kind).is_some());
    let secret = gate.flags.iter().find(|flag| flag.kind == FlagKind::Secret);
    let mut labels = Vec::from_iter(
        worst
            .into_iter()
            .chain(secret)
            .filter_map(|flag| alarm_label(flag.kind)),
    );
    labels.dedup();
    if !labels.is_empty() {
        row.push(span(format!("! {} · ", labels.join(", ")), Role::Bad));
    }
    if gate.has_flag(FlagKind::Conflict) {
        row.push(span("conflicts · ", Role::Warn));
    } else if gate.has_flag(FlagKind::Behind) && gate.evidence.merged_checks.is_empty() {
        row.push(span("behind · ", Role::Warn));
    }
    row.push(span(truncate(&gate.reason, MAX_ROW_BYTES), Role::Text));
    row
}

/// Names a flag in two or three words, unless it only says that evidence is missing.
pub(in crate::pages) fn alarm_label(kind: FlagKind) -> Option<&'static str> {
    match kind {
        FlagKind::CheckFailed => Some("check failed"),
        FlagKind::ReadOnlyChanged => Some("not read-only"),
        FlagKind::OpenCritical => Some("open critical"),
        FlagKind::UnmetCriterion => Some("criterion unmet"),
        FlagKind::WeakenedTest => Some("test weakened"),
        FlagKind::Secret => Some("secret"),
        FlagKind::ChangedTest => Some("test changed"),
        FlagKind::FewerTests => Some("fewer tests"),
        FlagKind::NoFix => Some("no fix"),
        FlagKind::LargeFile => Some("large file"),
        FlagKind::OpenComment => Some("comment open"),
        FlagKind::Unfinished => Some("unfinished"),
        FlagKind::Stalled => Some("stalled"),
        FlagKind::PassBelowThreshold => Some("below threshold"),
        FlagKind::Unapproved => Some("unapproved work"),
        FlagKind::RolledBack => Some("rolled back"),
        FlagKind::RejectedCommits => Some("rejected commits"),
        FlagKind::Stacked => Some("another goes first"),
        FlagKind::ChangesHooks => Some("changes hooks"),
        FlagKind::Behind | FlagKind::Conflict | FlagKind::NoReview | FlagKind::NoCheck => None,
    }
}
