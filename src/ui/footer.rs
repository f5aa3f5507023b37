//! The bottom row. It offers the keys that apply, or shows a status message for a few seconds.

use std::time::{Duration, Instant};

use ratatui::layout::{Rect, Size};

use super::availability::Availability;
use super::keys::{Action, Keymap, Movement};
use super::shared::{Focus, Shared};
use super::widgets::{Canvas, layout};
use crate::model::{GateKind, truncate};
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
    let row = match hints {
        Hints::Fixed(row) => row,
        Hints::Offered(hints) => {
            let candidates = applicable_hints(hints, shared, availability);
            fit_hints(candidates, &shared.keymap, area.width.into())
        }
    };
    canvas.row(area, &row);
}

fn applicable_hints(hints: &[Hint], shared: &Shared, availability: &Availability) -> Vec<Row> {
    let keymap = &shared.keymap;
    let mut rows = Vec::new();
    for hint in hints {
        match *hint {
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
                for (action, description) in decisions(&shared.focus) {
                    if availability.applies(action) {
                        rows.push(action_hint(keymap, action, description));
                    }
                }
            }
        }
    }
    rows
}

/// Returns the actions on a run or a gate, most useful first, in the words that suit the gate.
fn decisions(focus: &Focus) -> [(Action, &'static str); 12] {
    let gate = focus.gate.as_deref();
    let (approve, reject) = match gate.map(|gate| gate.kind()) {
        Some(GateKind::Tool) => ("allow", "deny"),
        Some(GateKind::Budget) => ("raise cap", "leave stopped"),
        Some(GateKind::Halt) => ("accept limit", "reject"),
        _ => ("approve", "reject"),
    };
    let is_merge = gate.is_some_and(|gate| gate.merge().is_some());
    let resume = if is_merge { "send back" } else { "resume" };
    [
        (Action::Approve, approve),
        (Action::AllowForRun, "allow for run"),
        (Action::Reject, reject),
        (Action::Weakened, "weakened"),
        (Action::Defer, "defer"),
        (Action::Rollback, "roll back"),
        (Action::Resume, resume),
        (Action::Stop, "stop"),
        (Action::Note, "note"),
        (Action::Diff, "diff"),
        (Action::Undo, "undo"),
        (Action::Propose, "pull request"),
    ]
}

/// Joins as many of the hints as fit, and ends with `help`, which is always shown.
fn fit_hints(hints: Vec<Row>, keymap: &Keymap, width: usize) -> Row {
    let mut ending = action_hint(keymap, Action::Help, "help");
    if width >= MIN_WIDTH_FOR_QUIT {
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
