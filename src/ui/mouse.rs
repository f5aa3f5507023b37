//! The little that the mouse does: it scrolls, and it selects. It never opens a dialog or answers
//! one, so it cannot decide anything.

use crossterm::event::{KeyCode, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::keys::Movement;

/// One notch of the wheel scrolls a page by this many rows.
pub const WHEEL_ROWS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wheel {
    Up,
    Down,
}

impl Wheel {
    pub fn arrow_key(self) -> KeyEvent {
        match self {
            Self::Up => KeyCode::Up.into(),
            Self::Down => KeyCode::Down.into(),
        }
    }

    pub fn movement(self) -> Movement {
        match self {
            Self::Up => Movement::Up,
            Self::Down => Movement::Down,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MouseInput {
    Click(Position),
    Wheel(Wheel, Position),
}

impl MouseInput {
    /// Returns `None` for an event that the console has no use for.
    pub fn from_event(event: MouseEvent) -> Option<Self> {
        let point = Position::new(event.column, event.row);
        match event.kind {
            MouseEventKind::Down(MouseButton::Left) => Some(Self::Click(point)),
            MouseEventKind::ScrollUp => Some(Self::Wheel(Wheel::Up, point)),
            MouseEventKind::ScrollDown => Some(Self::Wheel(Wheel::Down, point)),
            _ => None,
        }
    }
}
