//! The details of the Queue screen's selected row.

use ratatui::layout::Rect;

use super::Entry;
use crate::model::{Board, ItemStatus, Suggestion};
use crate::pages::{Role, queue, span};
use crate::ui::component::Component;
use crate::ui::shared::Shared;
use crate::ui::views::{GateView, RunView, View};
use crate::ui::widgets::{Canvas, Pager};

pub enum Detail {
    Gate(GateView),
    Run(RunView),
    /// An item that has no run.
    Item(Box<ItemStatus>, Pager),
    Suggestion(Suggestion, Pager),
}

impl Detail {
    pub fn of(entry: Entry) -> Self {
        match entry {
            Entry::Item(ItemStatus {
                gate: Some(gate), ..
            }) => Self::Gate(GateView::new(gate.clone())),
            Entry::Item(ItemStatus { run: Some(run), .. }) => Self::Run(RunView::new(run.clone())),
            Entry::Item(status) => Self::Item(status.clone().into(), Pager::default()),
            Entry::Suggestion(suggestion) => Self::Suggestion(suggestion.clone(), Pager::default()),
        }
    }

    /// Whether this is what the entry, as it now is, shows.
    pub fn is_of(&self, entry: Entry) -> bool {
        match (self, entry) {
            (
                Self::Gate(view),
                Entry::Item(ItemStatus {
                    gate: Some(gate), ..
                }),
            ) => view.is_of(gate),
            (
                Self::Run(view),
                Entry::Item(ItemStatus {
                    gate: None,
                    run: Some(run),
                    ..
                }),
            ) => view.is_of(run),
            (Self::Item(shown, _), Entry::Item(status)) => **shown == *status,
            (Self::Suggestion(shown, _), Entry::Suggestion(suggestion)) => shown == suggestion,
            _ => false,
        }
    }

    /// Returns `false` if its gate or its run is no longer there.
    pub fn follow_board(&mut self, board: &Board) -> bool {
        match self {
            Self::Gate(view) => view.follow_board(board),
            Self::Run(view) => view.follow_board(board),
            Self::Item(..) | Self::Suggestion(..) => true,
        }
    }

    /// Returns the same as a view that fills the window.
    pub fn as_view(&self) -> Option<View> {
        match self {
            Self::Gate(view) => Some(View::Gate(view.afresh())),
            Self::Run(view) => Some(View::Run(view.afresh())),
            Self::Item(..) | Self::Suggestion(..) => None,
        }
    }

    pub fn component(&self) -> Option<&dyn Component> {
        match self {
            Self::Gate(view) => Some(view),
            Self::Run(view) => Some(view),
            Self::Item(..) | Self::Suggestion(..) => None,
        }
    }

    pub fn component_mut(&mut self) -> Option<&mut dyn Component> {
        match self {
            Self::Gate(view) => Some(view),
            Self::Run(view) => Some(view),
            Self::Item(..) | Self::Suggestion(..) => None,
        }
    }

    pub fn pager_mut(&mut self) -> &mut Pager {
        match self {
            Self::Gate(view) => &mut view.pager,
            Self::Run(view) => &mut view.pager,
            Self::Item(_, pager) | Self::Suggestion(_, pager) => pager,
        }
    }

    pub fn lay_out_in(&mut self, pane: Rect, shared: &Shared) {
        match self {
            Self::Gate(view) => view.lay_out_in(pane, shared),
            Self::Run(view) => view.lay_out_in(pane, shared),
            Self::Item(status, pager) => {
                pager.lay_out_in(pane, |page| queue::item_details(page, status))
            }
            Self::Suggestion(suggestion, pager) => {
                pager.lay_out_in(pane, |page| queue::suggestion_details(page, suggestion));
            }
        }
    }

    pub fn draw_in(&self, canvas: &mut Canvas, pane: Rect) {
        match self {
            Self::Gate(view) => view.draw_in(canvas, pane),
            Self::Run(view) => view.draw_as_detail(canvas, pane),
            Self::Item(status, pager) => {
                let id = span(format!(" · {}", status.item.id), Role::Dim);
                canvas.titled_pager(pane, [span(&status.item.title, Role::Title), id], pager);
            }
            Self::Suggestion(_, pager) => {
                canvas.titled_pager(pane, [span("Suggested work", Role::Title)], pager);
            }
        }
    }
}
