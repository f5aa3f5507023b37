//! One of a run's files, or the log of one of its calls. The text is read again as the run goes on.

use std::sync::Arc;

use super::{View, scroll_or_close};
use crate::Result;
use crate::model::{Board, Place, Run, Source, TraceCell};
use crate::pages::{Role, Row, markdown, span};
use crate::ui::component::{AppCommand, Component, EditTarget};
use crate::ui::footer::{Hint, Hints};
use crate::ui::keys::{Action, Movement};
use crate::ui::message::{BlockingTask, Effect};
use crate::ui::shared::{Focus, Shared};
use crate::ui::widgets::{Canvas, Pager, layout};

pub struct FileView {
    run: Arc<Run>,
    source: Source,
    text: Option<Result<String>>,
    pager: Pager,
    /// The text must be read, or read again.
    needs_loading: bool,
    /// Once there is text, the page must be scrolled to the source's line, or to the end of a log.
    needs_scrolling: bool,
    /// The view moves on to the log of each new call.
    follows_output: bool,
}

impl FileView {
    fn new(run: &Arc<Run>, source: Source) -> Self {
        Self {
            run: run.clone(),
            source,
            text: None,
            pager: Pager::default(),
            needs_loading: true,
            needs_scrolling: true,
            follows_output: false,
        }
    }

    /// Returns the command that opens one of a run's files at a line.
    pub fn open_at(run: &Arc<Run>, source: Source) -> AppCommand {
        View::File(Self::new(run, source)).into()
    }

    /// Returns a view that follows a run's output, if loopdeck has made a call for the run.
    pub fn output_of(run: &Arc<Run>) -> Option<Self> {
        let log = latest_log(run)?.clone();
        Some(Self {
            follows_output: true,
            ..Self::new(run, log)
        })
    }

    /// A log is in loopdeck's state folder, so its path is absolute. The paths of a run's other
    /// files are relative to the repository.
    fn is_log(&self) -> bool {
        self.source.file.is_absolute()
    }

    /// Returns whether this text is of the view's file, and differs from what the view shows.
    pub fn lacks_text(&self, source: &Source, text: &Result<String>) -> bool {
        self.source == *source && self.text.as_ref() != Some(text)
    }

    pub fn set_text(&mut self, text: Result<String>) {
        // A growing log is followed for as long as its end is in view.
        if self.is_log() && self.pager.is_at_end() {
            self.needs_scrolling = true;
        }
        self.text = Some(text);
        self.pager.invalidate();
    }

    /// Takes the run as it is on a new board. Returns `false` if it is no longer there.
    pub fn follow_board(&mut self, board: &Board) -> bool {
        let Some(run) = board.current_run(&self.run) else {
            return false;
        };
        if !Arc::ptr_eq(&self.run.claims, &run.claims) {
            self.needs_loading = true;
        }
        if self.follows_output
            && self.pager.is_at_end()
            && let Some(log) = latest_log(run)
        {
            self.source = log.clone();
        }
        self.run = run.clone();
        true
    }

    fn log_title(&self) -> Row {
        let trace = &self.run.claims.trace;
        let call = trace.iter().find(|row| row.source == self.source);
        let cells = [TraceCell::Step, TraceCell::Role, TraceCell::Result]
            .map(|cell| call.and_then(|row| row.cell(cell)).unwrap_or_default());
        let origin = format!(" · {} · {}", self.run.id(), cells.join(" · "));
        vec![span("Output", Role::Title), span(origin, Role::Dim)]
    }

    fn file_title(&self) -> Row {
        let run_id = self.run.id();
        let origin = match &self.run.place {
            Place::Branch { name, .. } => format!(" · {run_id} on {name}"),
            Place::Checkout(_) => format!(" · {run_id}"),
        };
        vec![
            span(self.source.file_name(), Role::Title),
            span(origin, Role::Dim),
        ]
    }
}

fn latest_log(run: &Run) -> Option<&Source> {
    run.driven.as_ref()?.latest_output.as_ref()
}

impl Component for FileView {
    fn navigate(&mut self, movement: Movement, _shared: &Shared) -> Option<AppCommand> {
        scroll_or_close(&mut self.pager, movement)
    }

    fn lay_out(&mut self, shared: &Shared) {
        let pane = layout::body(shared.size);
        self.pager.lay_out_in(pane, |page| match &self.text {
            Some(Ok(text)) => markdown::file(page, &self.source.file, text),
            Some(Err(error)) => page.text(&error.to_string(), Role::Bad),
            None => {}
        });
        if self.needs_scrolling && self.text.is_some() {
            let line = if self.is_log() {
                u32::MAX
            } else {
                self.source.line
            };
            self.pager.scroll_to_line(line);
            self.needs_scrolling = false;
        }
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        let title = if self.is_log() {
            self.log_title()
        } else {
            self.file_title()
        };
        canvas.titled_pager(layout::body(shared.size), title, &self.pager);
    }

    fn hints(&self, _shared: &Shared) -> Hints {
        Hints::Offered(&[
            Hint::BACK,
            Hint::Always(Action::Edit, "edit"),
            Hint::Decisions,
        ])
    }

    fn focus(&self, board: &Board) -> Focus {
        Focus::on_run(&self.run, board)
    }

    fn edit_target(&self) -> Option<EditTarget> {
        let top_line = self.pager.source().unwrap_or(&self.source);
        Some(EditTarget::in_run(&self.run, top_line.clone()))
    }

    fn load_missing(&mut self, _shared: &mut Shared) -> Option<Effect> {
        if !self.needs_loading {
            return None;
        }
        self.needs_loading = false;
        Some(BlockingTask::LoadText(self.run.clone(), self.source.clone()).in_repo(self.run.repo))
    }
}
