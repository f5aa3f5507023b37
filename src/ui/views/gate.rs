//! A gate's brief. It also serves as the details on the Gates screen.

use std::sync::Arc;

use ratatui::layout::Rect;

use super::run::report_source;
use super::{FileView, scroll_or_close};
use crate::model::{Board, Gate, Run};
use crate::pages::{Role, brief, span};
use crate::ui::availability::{NOTHING_TO_OPEN, Obstacle, require};
use crate::ui::component::{AppCommand, Component, EditTarget, StaleCause};
use crate::ui::footer::{Hint, Hints};
use crate::ui::keys::Movement;
use crate::ui::message::Effect;
use crate::ui::shared::{Focus, Shared};
use crate::ui::widgets::{Canvas, Pager, layout};

pub struct GateView {
    gate: Arc<Gate>,
    pub pager: Pager,
}

impl GateView {
    pub fn new(gate: Arc<Gate>) -> Self {
        Self {
            gate,
            pager: Pager::default(),
        }
    }

    /// Returns another view of the same gate, from its top.
    pub fn afresh(&self) -> Self {
        Self::new(self.gate.clone())
    }

    pub fn is_of(&self, gate: &Gate) -> bool {
        self.gate.is_version_of(gate)
    }

    /// Takes the gate as it is on a new board. Returns `false` if it is no longer there.
    pub fn follow_board(&mut self, board: &Board) -> bool {
        let Some(gate) = board.current_gate(&self.gate) else {
            return false;
        };
        if self.gate != *gate {
            self.pager.invalidate();
        }
        self.gate = gate.clone();
        true
    }

    pub fn lay_out_in(&mut self, pane: Rect, shared: &Shared) {
        self.pager.lay_out_in(pane, |page| {
            let work = shared.focus.work();
            let changes = work.and_then(|work| shared.diffs.changes_of(work));
            brief::brief(
                page,
                &self.gate,
                changes.map(Arc::as_ref),
                shared.clock.wall,
            );
        });
    }

    pub fn draw_in(&self, canvas: &mut Canvas, pane: Rect) {
        let title = [
            span("Brief", Role::Title),
            span(format!(" · {}", self.gate.id), Role::Dim),
        ];
        canvas.titled_pager(pane, title, &self.pager);
    }

    /// Returns the run that keys act on. A gate lists its runs worst first, and the worst is the
    /// one to read or resume.
    fn worst_run(&self) -> Option<&Arc<Run>> {
        self.gate.runs.first()
    }
}

impl Component for GateView {
    fn navigate(&mut self, movement: Movement, _shared: &Shared) -> Option<AppCommand> {
        scroll_or_close(&mut self.pager, movement)
    }

    fn lay_out(&mut self, shared: &Shared) {
        self.lay_out_in(layout::body(shared.size), shared);
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        self.draw_in(canvas, layout::body(shared.size));
    }

    fn hints(&self, _shared: &Shared) -> Hints {
        Hints::Offered(&[
            Hint::BACK,
            Hint::Decisions,
            Hint::CHECK,
            Hint::DISMISS,
            Hint::OUTPUT,
            Hint::REPORT,
        ])
    }

    fn focus(&self, _board: &Board) -> Focus {
        Focus {
            run: self.worst_run().cloned(),
            gate: Some(self.gate.clone()),
        }
    }

    fn check_open(&self, _shared: &Shared) -> Result<(), Obstacle> {
        require(self.edit_target().is_some(), NOTHING_TO_OPEN)
    }

    fn open(&mut self, _shared: &Shared) -> Option<AppCommand> {
        let run = self.worst_run()?;
        Some(FileView::open_at(run, report_source(run)?))
    }

    fn edit_target(&self) -> Option<EditTarget> {
        let run = self.worst_run()?;
        Some(EditTarget::in_run(run, report_source(run)?))
    }

    fn load_missing(&mut self, shared: &mut Shared) -> Option<Effect> {
        shared.diffs.load(self.gate.repo, self.gate.work()?)
    }

    fn invalidate(&mut self, cause: StaleCause) {
        match cause {
            StaleCause::TimePassed | StaleCause::ChangesLoaded => self.pager.invalidate(),
        }
    }
}
