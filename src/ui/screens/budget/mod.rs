//! The Budget screen: one page of what has been spent, set against the caps.

use crate::pages::{self, Role, span};
use crate::ui::component::{AppCommand, Component};
use crate::ui::keys::Movement;
use crate::ui::shared::Shared;
use crate::ui::views::scroll_or_close;
use crate::ui::widgets::{Canvas, Pager, layout};

#[derive(Default)]
pub struct BudgetScreen {
    pager: Pager,
}

impl BudgetScreen {
    pub(super) fn follow_board(&mut self) {
        self.pager.invalidate();
    }
}

impl Component for BudgetScreen {
    fn navigate(&mut self, movement: Movement, _shared: &Shared) -> Option<AppCommand> {
        scroll_or_close(&mut self.pager, movement)
    }

    fn lay_out(&mut self, shared: &Shared) {
        let pane = layout::body(shared.size);
        let budget = &shared.board().budget;
        self.pager.lay_out_in(pane, |page| match budget {
            Some(budget) => pages::budget::budget(page, budget, shared.clock.wall),
            None => page.line([span("Reading the transcripts…", Role::Dim)]),
        });
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        let title = [span("Budget", Role::Title)];
        canvas.titled_pager(layout::body(shared.size), title, &self.pager);
    }
}
