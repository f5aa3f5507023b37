//! One run, with a tab for each aspect of it. Its overview also serves as the details on the Runs
//! screen.

use std::sync::Arc;

use ratatui::layout::{Position, Rect};
use strum::{Display, VariantArray};

use super::FileView;
use crate::model::{Board, Run, Source};
use crate::pages::{self, Role, Row, span, text};
use crate::ui::availability::{NOTHING_TO_OPEN, Obstacle, require};
use crate::ui::component::{AppCommand, Component, EditTarget, StaleCause};
use crate::ui::footer::{Hint, Hints};
use crate::ui::keys::{Action, Movement};
use crate::ui::shared::{Focus, Shared};
use crate::ui::widgets::{Canvas, Pager, cycle, layout, tab_at, tab_label};

/// The title row keeps this many cells for its margins and for a stub of its rule.
const TITLE_PADDING: usize = 6;
/// The run's id is left out of the title row if there are fewer cells than this for it.
const MIN_ID_WIDTH: usize = 13;

#[derive(Debug, Clone, Copy, PartialEq, Display, VariantArray)]
enum RunTab {
    Overview,
    Nodes,
    Findings,
    Trace,
    Files,
}

impl RunTab {
    fn title(self, run: &Run) -> String {
        let count = match self {
            Self::Overview | Self::Trace => 0,
            Self::Nodes => run.nodes.len(),
            Self::Findings => run.claims.findings.len(),
            Self::Files => run.claims.files.len(),
        };
        if count == 0 {
            self.to_string()
        } else {
            format!("{self} {count}")
        }
    }
}

pub struct RunView {
    run: Arc<Run>,
    tab: RunTab,
    pub pager: Pager,
}

impl RunView {
    pub fn new(run: Arc<Run>) -> Self {
        Self {
            run,
            tab: RunTab::Overview,
            pager: Pager::default(),
        }
    }

    /// Returns another view of the same run, from its top.
    pub fn afresh(&self) -> Self {
        Self::new(self.run.clone())
    }

    pub fn is_of(&self, run: &Run) -> bool {
        self.run.is_version_of(run)
    }

    /// Takes the run as it is on a new board. Returns `false` if it is no longer there.
    pub fn follow_board(&mut self, board: &Board) -> bool {
        let Some(run) = board.current_run(&self.run) else {
            return false;
        };
        if !Arc::ptr_eq(&self.run, run) && self.run != *run {
            self.pager.invalidate();
        }
        self.run = run.clone();
        true
    }

    pub fn lay_out_in(&mut self, pane: Rect, shared: &Shared) {
        let run = &self.run;
        self.pager.lay_out_in(pane, |page| match self.tab {
            RunTab::Overview => pages::run::overview(page, run, shared.clock.wall),
            RunTab::Nodes => pages::run::nodes(page, run),
            RunTab::Findings => pages::run::findings(page, run),
            RunTab::Trace => pages::run::trace(page, run),
            RunTab::Files => pages::run::files(page, run),
        });
    }

    /// Draws the page beside a list, with the run's name in place of the tabs.
    pub fn draw_as_detail(&self, canvas: &mut Canvas, pane: Rect) {
        let mut title = Row::new();
        if let Some(definition) = &self.run.definition {
            title.push(span(format!("{} · ", definition.title), Role::Title));
        }
        title.push(span(self.run.id().as_str(), Role::Title));
        title.push(span(format!(" · {}", self.run.state.into_str()), Role::Dim));
        canvas.titled_pager(pane, title, &self.pager);
    }

    fn tabs(&self) -> Row {
        RunTab::VARIANTS
            .iter()
            .map(|tab| tab_label(&tab.title(&self.run), *tab == self.tab))
            .collect()
    }

    fn show_tab(&mut self, tab: RunTab) {
        self.tab = tab;
        self.pager = if tab == RunTab::Overview {
            Pager::default()
        } else {
            Pager::with_selection()
        };
    }

    /// Returns the line that `open` and `edit` lead to.
    fn selected_source(&self) -> Option<Source> {
        match self.tab {
            RunTab::Overview => report_source(&self.run),
            _ => self.pager.source().cloned(),
        }
    }
}

/// Returns the line that best stands for a whole run: its verdict, else its last checkpoint, else
/// the top of any of its files.
pub(super) fn report_source(run: &Run) -> Option<Source> {
    if let Some(verdict) = &run.verdict {
        return Some(verdict.source.clone());
    }
    if let Some(attempt) = run.claims.attempts.last() {
        return Some(attempt.claims.source.clone());
    }
    let file = run.claims.files.first()?;
    Some(Source::new(&file.path, 1))
}

impl Component for RunView {
    fn navigate(&mut self, movement: Movement, _shared: &Shared) -> Option<AppCommand> {
        if matches!(movement, Movement::Left | Movement::Right) {
            let tabs = RunTab::VARIANTS;
            self.show_tab(tabs[cycle(self.tab as usize, tabs.len(), movement)]);
        } else {
            self.pager.scroll(movement);
        }
        None
    }

    fn lay_out(&mut self, shared: &Shared) {
        self.lay_out_in(layout::body(shared.size), shared);
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        let pane = layout::body(shared.size);
        let tabs = self.tabs();
        let room = usize::from(pane.width).saturating_sub(text::row_width(&tabs) + TITLE_PADDING);
        let run_id = if room >= MIN_ID_WIDTH {
            text::cut(
                vec![span(format!(" {}", self.run.id()), Role::Strong)],
                room,
            )
        } else {
            Row::new()
        };
        canvas.title(pane, tabs, run_id);
        canvas.pager(layout::content(pane), &self.pager);
    }

    fn hints(&self, _shared: &Shared) -> Hints {
        Hints::Offered(match self.tab {
            RunTab::Overview => &[
                Hint::BACK,
                Hint::TABS,
                Hint::Decisions,
                Hint::OUTPUT,
                Hint::CHECK,
                Hint::REPORT,
                Hint::EDIT,
                Hint::DISMISS,
            ],
            _ => &[
                Hint::BACK,
                Hint::TABS,
                Hint::IfApplies(Action::Open, "read"),
                Hint::Decisions,
                Hint::EDIT,
            ],
        })
    }

    fn focus(&self, board: &Board) -> Focus {
        Focus::on_run(&self.run, board)
    }

    fn check_open(&self, _shared: &Shared) -> Result<(), Obstacle> {
        require(self.selected_source().is_some(), NOTHING_TO_OPEN)
    }

    fn open(&mut self, _shared: &Shared) -> Option<AppCommand> {
        Some(FileView::open_at(&self.run, self.selected_source()?))
    }

    fn click(&mut self, point: Position, shared: &Shared) -> Option<AppCommand> {
        let pane = layout::body(shared.size);
        match tab_at(&self.tabs(), pane, point) {
            Some(index) => self.show_tab(RunTab::VARIANTS[index]),
            None => self.pager.click(point, layout::content(pane)),
        }
        None
    }

    fn edit_target(&self) -> Option<EditTarget> {
        Some(EditTarget::in_run(&self.run, self.selected_source()?))
    }

    fn invalidate(&mut self, cause: StaleCause) {
        let depends_on_time = matches!(self.tab, RunTab::Overview | RunTab::Nodes);
        if cause == StaleCause::TimePassed && depends_on_time {
            self.pager.invalidate();
        }
    }
}
