//! What the app asks of every screen and view, and what they may ask of the app in return.

use std::sync::Arc;

use ratatui::layout::Position;

use super::availability::{NOTHING_TO_OPEN, Obstacle};
use super::dialogs::Dialog;
use super::footer::{Hint, Hints, StatusMessage};
use super::keys::{Action, Movement};
use super::message::{DialogQuery, Effect};
use super::mouse::{WHEEL_ROWS, Wheel};
use super::shared::{Focus, Shared};
use super::views::View;
use super::widgets::Canvas;
use crate::actions::{Consent, Plan};
use crate::model::{Board, Place, RepoIndex, Run, Source};

/// A screen or a view. It fills the space between the header and the footer while it is on top.
///
/// Only the first three methods are required. The defaults of the others suit a page of text that
/// is about no run or gate in particular.
pub trait Component {
    /// Handles a movement key.
    fn navigate(&mut self, movement: Movement, shared: &Shared) -> Option<AppCommand>;

    /// Fits pages and scroll positions to the window. The app calls this after every message, so
    /// that `draw` has nothing to change.
    fn lay_out(&mut self, shared: &Shared);

    fn draw(&self, canvas: &mut Canvas, shared: &Shared);

    /// Returns the keys that the footer offers.
    fn hints(&self, _shared: &Shared) -> Hints {
        Hints::Offered(&[Hint::BACK, Hint::Decisions])
    }

    /// Returns the run and the gate that keys such as `approve` act on.
    fn focus(&self, _board: &Board) -> Focus {
        Focus::default()
    }

    /// Returns why the `open` key does not apply, if it does not.
    fn check_open(&self, _shared: &Shared) -> Result<(), Obstacle> {
        Err(NOTHING_TO_OPEN.into())
    }

    /// Handles the `open` key.
    fn open(&mut self, _shared: &Shared) -> Option<AppCommand> {
        None
    }

    /// Selects whatever is at a point.
    fn click(&mut self, _point: Position, _shared: &Shared) -> Option<AppCommand> {
        None
    }

    /// Handles one notch of the mouse's wheel, with the pointer at a point.
    fn turn_wheel(&mut self, wheel: Wheel, _point: Position, shared: &Shared) {
        for _ in 0..WHEEL_ROWS {
            self.navigate(wheel.movement(), shared);
        }
    }

    /// Returns the line that the `edit` key opens in the editor.
    fn edit_target(&self) -> Option<EditTarget> {
        None
    }

    /// Returns the text of the filter, or `None` if there is nothing to filter.
    fn filter<'a>(&'a self, _shared: &'a Shared) -> Option<&'a str> {
        None
    }

    /// Returns an effect that loads what is still missing. The app calls this after every message.
    fn load_missing(&mut self, _shared: &mut Shared) -> Option<Effect> {
        None
    }

    /// Marks for rebuilding any page that this change affects. Components that are covered by
    /// others get this call too.
    fn invalidate(&mut self, _cause: StaleCause) {}
}

/// A change, other than a new board, after which a page may be out of date.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum StaleCause {
    /// Ages such as "3m ago" have moved on.
    TimePassed,
    /// A branch's diff has been read.
    ChangesLoaded,
}

/// A line of a file, in a checkout or on a branch.
pub struct EditTarget {
    pub repo: RepoIndex,
    pub place: Place,
    pub source: Source,
}

impl EditTarget {
    /// Returns the target for a line of one of a run's own files.
    pub fn in_run(run: &Run, source: Source) -> Self {
        Self {
            repo: run.repo,
            place: run.place.clone(),
            source,
        }
    }
}

/// A change that a screen, a view or a dialog cannot make by itself, and asks the app to make.
pub enum AppCommand {
    Perform(Effect),
    /// Carries out a plan that the operator has confirmed.
    CarryOut(RepoIndex, Arc<Plan>, Consent),
    /// Does what the action's key does.
    Act(Action),
    ShowStatus(StatusMessage),
    Push(Box<View>),
    /// Closes the view on top. With no view open, it returns to the last list.
    Close,
    OpenDialog(Box<Dialog>),
    /// Opens a dialog once its content has been read.
    LoadDialog(RepoIndex, Box<DialogQuery>),
    SetFilter(String),
    /// Shows one repository, or with `None` all of them.
    ShowRepository(Option<RepoIndex>),
    /// Executes several commands in order.
    Batch(Vec<AppCommand>),
}

impl From<Effect> for AppCommand {
    fn from(effect: Effect) -> Self {
        Self::Perform(effect)
    }
}

impl From<StatusMessage> for AppCommand {
    fn from(message: StatusMessage) -> Self {
        Self::ShowStatus(message)
    }
}

impl From<View> for AppCommand {
    fn from(view: View) -> Self {
        Self::Push(Box::new(view))
    }
}

impl From<Dialog> for AppCommand {
    fn from(dialog: Dialog) -> Self {
        Self::OpenDialog(Box::new(dialog))
    }
}
