//! Asks how far a branch is to be rolled back, by showing its commits newest first.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent};

use super::choice::{PICKER_HINTS, step_cursor};
use super::{DialogReply, Modal, frame};
use crate::actions::Request;
use crate::actions::rollback::RollbackTarget;
use crate::model::{Merge, Run};
use crate::pages::run::commit_row;
use crate::pages::{Role, Row, span, text};
use crate::rules::rollback::{BranchCommit, BranchCommits};
use crate::ui::availability::Availability;
use crate::ui::footer::fixed_hints;
use crate::ui::requests;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, ListCursor, layout};

/// The instruction and a gap stand above the list.
const HEADING_ROWS: usize = 2;

pub struct RollbackPicker {
    run: Arc<Run>,
    work: Merge,
    /// The branch's own commits, and last the commit from which it starts.
    steps: Vec<BranchCommit>,
    /// The selected commit is the last one to keep.
    cursor: ListCursor,
}

impl RollbackPicker {
    pub(super) fn new(run: Arc<Run>, work: Merge, line: BranchCommits) -> Self {
        Self {
            run,
            work,
            steps: line.0,
            // The smallest rollback drops only the tip.
            cursor: ListCursor::on_row(1),
        }
    }

    fn choose(&self) -> DialogReply {
        let Some(step) = self.steps.get(self.cursor.selected) else {
            return DialogReply::Close;
        };
        let request = Request::Rollback {
            run: self.run.clone(),
            work: self.work.clone(),
            to: RollbackTarget::Commit(step.commit.id.to_string()),
        };
        DialogReply::CloseAnd(requests::confirm(self.run.repo, request))
    }

    fn row(&self, index: usize, width: usize) -> Row {
        let mut row = if index < self.cursor.selected {
            vec![span("drop ", Role::Bad)]
        } else {
            vec![span("keep ", Role::Good)]
        };
        let remark = self.remark(index).map(|remark| span(remark, Role::Dim));
        let room = width - text::row_width(&row);
        row.extend(commit_row(&self.steps[index].commit, remark, room));
        row
    }

    /// Says which of the run's nodes a commit belongs to, if that is known.
    fn remark(&self, index: usize) -> Option<String> {
        if index + 1 == self.steps.len() {
            return Some("(before the branch) ".into());
        }
        if let Some(place) = self.item_or_pass(index) {
            return Some(format!("({place}) "));
        }
        let nodes = self.steps[index].nodes_of(self.run.id());
        let first = nodes.clone().min()?;
        let last = nodes.max()?;
        if first < last {
            Some(format!("(nodes {first}–{last}) "))
        } else {
            Some(format!("(node {first}) "))
        }
    }

    /// Names the item or the pass that made a commit, since its node has made several.
    fn item_or_pass(&self, index: usize) -> Option<String> {
        let log = self.run.run_log()?;
        let commit = &self.steps[index].commit.id;
        // The attempts that changed nothing after it have landed at the same commit.
        let (_, attempt) = log
            .standing_attempts()
            .filter_map(|attempt| Some((attempt.landing()?, attempt)))
            .filter(|(landing, _)| landing.commit == *commit)
            .min_by_key(|(landing, _)| landing.order)?;
        let repeat = log.definition().repeat_around(attempt.stage.node()?);
        (attempt.item.is_some() || repeat.is_some()).then(|| log.place_of(attempt))
    }
}

impl Modal for RollbackPicker {
    fn press_key(&mut self, event: KeyEvent, shared: &Shared) -> DialogReply {
        match event.code {
            KeyCode::Esc | KeyCode::Char('q') => DialogReply::Close,
            KeyCode::Enter => self.choose(),
            _ => {
                step_cursor(&mut self.cursor, self.steps.len(), event, shared);
                DialogReply::Stay
            }
        }
    }

    fn lay_out(&mut self, shared: &Shared) {
        let height = frame::max_rows(shared.size).saturating_sub(HEADING_ROWS);
        self.cursor.keep_in_view(self.steps.len(), height);
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared, _availability: &Availability) {
        let title = format!("Roll back {}", self.work.branch);
        let area = frame::draw(canvas, shared.size, &title, HEADING_ROWS + self.steps.len());
        let (heading, list) = layout::split_top(area, HEADING_ROWS as u16);
        canvas.row(
            heading,
            &[span("Pick the last commit to keep.", Role::Strong)],
        );
        canvas.list(list, self.cursor, self.steps.len(), |index| {
            self.row(index, list.width.into())
        });
    }

    fn hints(&self, _shared: &Shared) -> Row {
        fixed_hints(PICKER_HINTS)
    }
}
