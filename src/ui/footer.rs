//! The bottom row. It offers the keys that apply, or shows a status message for a few seconds.

use std::time::{Duration, Instant};

use ratatui::layout::{Rect, Size};

use super::availability::Availability;
use super::keys::{Action, Keymap, Movement};
use super::shared::Shared;
use super::widgets::{Canvas, layout};
use crate::model::{CommentState, FlagKind, Gate, GateKind, GateSubject, count, truncate};
use crate::pages::text::{self, row_width};
use crate::pages::{Role, Row, span};

const STATUS_DURATION: Duration = Duration::from_secs(8);
const MAX_STATUS_CHARS: usize = 400;
/// A narrower footer leaves out `quit`, to make room for more useful keys.
const MIN_WIDTH_FOR_QUIT: usize = 71;
/// The gap that follows every hint.
const HINT_GAP: &str = "  ";

/// A sentence that says how something went, or why a key did nothing.
pub struct StatusMessage {
    text: String,
    role: Role,
}

impl StatusMessage {
    pub fn new(text: impl Into<String>, role: Role) -> Self {
        Self {
            text: text.into(),
            role,
        }
    }
}

/// The status message on show, if there is one, and when it expires.
#[derive(Default)]
pub struct StatusLine(Option<(StatusMessage, Instant)>);

impl StatusLine {
    pub fn message(&self) -> Option<&StatusMessage> {
        self.0.as_ref().map(|(message, _)| message)
    }

    pub fn expires_at(&self) -> Option<Instant> {
        self.0.as_ref().map(|(_, expires_at)| *expires_at)
    }

    pub fn show(&mut self, message: StatusMessage, now: Instant) {
        self.0 = Some((message, now + STATUS_DURATION));
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }

    /// Clears the message if its time is up.
    pub fn expire(&mut self, now: Instant) {
        self.0.take_if(|(_, expires_at)| *expires_at <= now);
    }
}

/// Draws a status message. A long one grows upwards over the body, so that it is not cut off.
pub fn draw_status(canvas: &mut Canvas, size: Size, message: &StatusMessage) {
    let footer = layout::footer(size);
    let text = span(truncate(&message.text, MAX_STATUS_CHARS), message.role);
    let rows = text::wrap(vec![text], footer.width.into());
    let height = (rows.len() as u16).min(size.height / 2);
    let y = size.height - height;
    canvas.clear(Rect::new(0, y, size.width, height));
    canvas.rows(Rect::new(footer.x, y, footer.width, height), &rows);
}

/// What a screen or a view puts in the footer.
pub enum Hints {
    /// The footer shows as many of these as fit, from the first, and then `help` and `quit`.
    Offered(&'static [Hint]),
    /// The same without `quit`, for a view that has many keys and chooses among them.
    Chosen(Vec<Hint>),
    /// The footer shows exactly this row.
    Fixed(Row),
}

/// A key to offer, with the word or two that describe it.
pub enum Hint {
    Always(Action, &'static str),
    IfApplies(Action, &'static str),
    /// The keys for left and right, as in `h l tabs`.
    Sideways(&'static str),
    /// Those keys that act on the run or gate in focus and that apply to it.
    Decisions,
    /// One of those keys, if it applies.
    Decision(Action),
}

impl Hint {
    pub const BACK: Self = Self::Always(Action::Back, "back");
    pub const CLEAR_FILTER: Self = Self::Always(Action::Back, "clear filter");
    pub const TABS: Self = Self::Sideways("tabs");
    pub const CHECK: Self = Self::IfApplies(Action::Check, "check");
    pub const DISMISS: Self = Self::IfApplies(Action::Dismiss, "dismiss");
    pub const EDIT: Self = Self::IfApplies(Action::Edit, "edit");
    pub const FILTER: Self = Self::IfApplies(Action::Filter, "filter");
    pub const NEW: Self = Self::IfApplies(Action::New, "new");
    pub const OPEN: Self = Self::IfApplies(Action::Open, "open");
    pub const OUTPUT: Self = Self::IfApplies(Action::Output, "output");
    pub const PALETTE: Self = Self::IfApplies(Action::Palette, "actions");
    pub const REPORT: Self = Self::IfApplies(Action::Open, "report");
}

/// Returns the hints for keys that cannot be rebound, from pairs of a key and its description.
pub fn fixed_hints(hints: &[(&str, &str)]) -> Row {
    hints
        .iter()
        .flat_map(|(key, description)| hint_row(key, description))
        .collect()
}

fn hint_row(key: &str, description: &str) -> Row {
    vec![
        span(key, Role::Key),
        span(format!(" {description}{HINT_GAP}"), Role::Text),
    ]
}

fn action_hint(keymap: &Keymap, action: Action, description: &str) -> Row {
    hint_row(&keymap.label(action), description)
}

pub fn draw_hints(canvas: &mut Canvas, shared: &Shared, hints: Hints, availability: &Availability) {
    let area = layout::footer(shared.size);
    let offer = |hints: &[Hint], offers_quit: bool| {
        let candidates = applicable_hints(hints, shared, availability);
        fit_hints(candidates, &shared.keymap, area.width.into(), offers_quit)
    };
    let row = match hints {
        Hints::Fixed(row) => row,
        Hints::Offered(hints) => offer(hints, usize::from(area.width) >= MIN_WIDTH_FOR_QUIT),
        Hints::Chosen(hints) => offer(&hints, false),
    };
    canvas.row(area, &row);
}

fn applicable_hints(hints: &[Hint], shared: &Shared, availability: &Availability) -> Vec<Row> {
    let keymap = &shared.keymap;
    let mut rows = Vec::new();
    for hint in hints {
        match *hint {
            // The key is offered among the decisions then.
            Hint::IfApplies(Action::Edit, _) if availability.edits_contract() => {}
            Hint::IfApplies(action, _) if !availability.applies(action) => {}
            Hint::Always(action, description) | Hint::IfApplies(action, description) => {
                rows.push(action_hint(keymap, action, description));
            }
            Hint::Sideways(description) => {
                let left = keymap.label(Action::Move(Movement::Left));
                let right = keymap.label(Action::Move(Movement::Right));
                rows.push(hint_row(&format!("{left} {right}"), description));
            }
            Hint::Decisions => {
                let actions = decisions(shared).iter();
                rows.extend(
                    actions.filter_map(|action| decision_hint(*action, shared, availability)),
                );
            }
            Hint::Decision(action) => rows.extend(decision_hint(action, shared, availability)),
        }
    }
    rows
}

/// Returns the actions on the run or the gate in focus, most useful first.
fn decisions(shared: &Shared) -> &'static [Action] {
    if shared
        .focus
        .gate
        .as_ref()
        .is_some_and(|gate| gate.merge().is_some())
    {
        return &[
            Action::Approve,
            Action::Update,
            Action::Weakened,
            Action::Diff,
            Action::Resume,
            Action::Reject,
            Action::Rollback,
            Action::Stop,
            Action::Undo,
            Action::Propose,
        ];
    }
    &[
        Action::Approve,
        Action::AllowForRun,
        Action::Edit,
        Action::Reject,
        Action::Weakened,
        Action::Defer,
        Action::Rollback,
        Action::Resume,
        Action::Stop,
        Action::Note,
        Action::Diff,
        Action::Undo,
    ]
}

/// Offers an action in the words that suit the gate, if it applies.
fn decision_hint(action: Action, shared: &Shared, availability: &Availability) -> Option<Row> {
    let gate = shared.focus.gate.as_deref();
    let kind = gate.map(|gate| gate.kind());
    let unsent_count = gate.map_or(0, |gate| gate.review.in_state(CommentState::Unsent).count());
    // The diff has many keys to offer, and shows the comments themselves.
    let with_comments = if availability.comments() {
        format!("send back ({unsent_count})")
    } else {
        format!("send back {}", count(unsent_count, "comment"))
    };
    let description = match (action, kind) {
        (Action::Approve, Some(GateKind::Tool)) => "allow",
        (Action::Approve, Some(GateKind::Budget)) => "raise cap",
        (Action::Approve, Some(GateKind::Halt)) if gate?.limit().is_some() => "accept limit",
        (Action::Approve, Some(GateKind::Halt)) => "take as is",
        (Action::Approve, _) if gate.is_some_and(is_question) => "answer",
        (Action::Approve, _) => "approve",
        (Action::Reject, Some(GateKind::Tool)) => "deny",
        (Action::Reject, Some(GateKind::Budget)) => "leave stopped",
        (Action::Reject, _) => "reject",
        (Action::Resume, Some(GateKind::Merge)) if unsent_count > 0 => &with_comments,
        (Action::Resume, Some(GateKind::Merge)) => "send back",
        (Action::Resume, _) => "resume",
        (Action::Update, _) if gate?.has_flag(FlagKind::Behind) => "update",
        (Action::Edit, _) if availability.edits_contract() => "edit criteria",
        (Action::Note, _) if availability.comments() => "comment",
        (Action::Note, _) => "note",
        (Action::AllowForRun, _) => "allow for run",
        (Action::Weakened, _) => "weakened",
        (Action::Defer, _) => "defer",
        (Action::Rollback, _) => "roll back",
        (Action::Stop, _) => "stop",
        (Action::Diff, _) => "diff",
        (Action::Undo, _) => "undo",
        (Action::Propose, _) => "pull request",
        _ => return None,
    };
    let is_offered = availability.applies(action);
    is_offered.then(|| action_hint(&shared.keymap, action, description))
}

fn is_question(gate: &Gate) -> bool {
    matches!(&gate.subject, GateSubject::Step(step) if step.is_question)
}

/// Joins as many of the hints as fit, and ends with `help`, which is always shown.
fn fit_hints(hints: Vec<Row>, keymap: &Keymap, width: usize, offers_quit: bool) -> Row {
    let mut ending = action_hint(keymap, Action::Help, "help");
    if offers_quit {
        ending.extend(action_hint(keymap, Action::Quit, "quit"));
    }

    // The gap after the last hint may fall off the edge.
    let mut room = (width + HINT_GAP.len()).saturating_sub(row_width(&ending));
    let mut row = Row::new();
    for hint in hints {
        let hint_width = row_width(&hint);
        if hint_width > room {
            break;
        }
        room -= hint_width;
        row.extend(hint);
    }
    row.extend(ending);
    row
}
