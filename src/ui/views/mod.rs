//! The views that are pushed over a screen, and closed again with `back`.
//!
//! To add a view, implement [`Component`] for its state and give it a variant in [`View`]. A plain
//! page of text needs only a new [`InfoTopic`].

pub mod diff;
mod file;
mod gate;
mod help;
mod info;
mod reading;
mod run;

use super::component::{AppCommand, Component};
use super::keys::Movement;
use super::screens::digest::Quiz;
use super::widgets::Pager;
use crate::model::Board;
use diff::DiffView;
pub use file::FileView;
pub use gate::GateView;
pub use info::{InfoTopic, InfoView};
pub use reading::{ReadingView, open_entry};
pub use run::RunView;

pub enum View {
    Run(RunView),
    Gate(GateView),
    File(FileView),
    Diff(Box<DiffView>),
    Reading(ReadingView),
    Quiz(Box<Quiz>),
    Info(InfoView),
}

impl View {
    pub fn component(&self) -> &dyn Component {
        match self {
            Self::Run(run) => run,
            Self::Gate(gate) => gate,
            Self::File(file) => file,
            Self::Diff(diff) => diff.as_ref(),
            Self::Reading(reading) => reading,
            Self::Quiz(quiz) => quiz.as_ref(),
            Self::Info(info) => info,
        }
    }

    pub fn component_mut(&mut self) -> &mut dyn Component {
        match self {
            Self::Run(run) => run,
            Self::Gate(gate) => gate,
            Self::File(file) => file,
            Self::Diff(diff) => diff.as_mut(),
            Self::Reading(reading) => reading,
            Self::Quiz(quiz) => quiz.as_mut(),
            Self::Info(info) => info,
        }
    }

    /// Moves the view on to a new board. Returns `false` if its run or gate is no longer there.
    pub fn follow_board(&mut self, board: &Board) -> bool {
        match self {
            Self::Run(run) => run.follow_board(board),
            Self::Gate(gate) => gate.follow_board(board),
            Self::File(file) => file.follow_board(board),
            Self::Info(info) => {
                info.follow_board();
                true
            }
            // A diff stays on the commit at which it was opened.
            Self::Diff(_) | Self::Quiz(_) | Self::Reading(_) => true,
        }
    }
}

/// Handles a movement on a page that has no tabs, where going left means going back.
pub fn scroll_or_close(pager: &mut Pager, movement: Movement) -> Option<AppCommand> {
    if movement == Movement::Left {
        return Some(AppCommand::Close);
    }
    pager.scroll(movement);
    None
}
