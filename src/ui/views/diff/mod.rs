//! The diff of a branch, in which the operator reviews it. The [`DiffPane`] that shows it is used
//! by the quiz too.

mod draw;
mod editor;
mod files;
pub mod highlight;
mod notes;
mod pane;
mod past;
mod review;
mod rows;
mod words;

use std::collections::HashMap;
use std::sync::Arc;

use ratatui::layout::{Position as Point, Rect};

use crate::model::{
    Audit, CommentState, EarlierLook, Gate, Merge, Place, RepoIndex, ShownComment, TracedLine,
};
use crate::pages::{Role, Row, span};
use crate::ui::availability::{NOTHING_TO_OPEN, Obstacle, require};
use crate::ui::component::{AppCommand, Component, EditTarget};
use crate::ui::footer::Hints;
use crate::ui::keys::Movement;
use crate::ui::message::{BlockingTask, Effect};
use crate::ui::mouse::{WHEEL_ROWS, Wheel};
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, destination, layout};
use draw::{GUTTER_WIDTH, Overlay};
use editor::CommentEditor;
use files::{DiffAreas, SeenFiles};
use notes::Notes;
pub use pane::DiffPane;
pub use past::{Past, PastQuery};
use rows::{NoteRow, Position};

/// The diff of what has changed since the operator's last look.
struct SinceDiff {
    look: EarlierLook,
    pane: DiffPane,
    is_shown: bool,
}

pub struct DiffView {
    repo: RepoIndex,
    work: Merge,
    /// The title of the run whose work it is, or else its branch.
    name: String,
    whole: DiffPane,
    since: Option<SinceDiff>,
    audit: Arc<Audit>,
    /// The index of the weakening that the operator last jumped to.
    current_weakening: Option<usize>,
    /// They have asked for that jump before the diff has arrived.
    owes_weakening_jump: bool,
    /// The gate from which the comments and the marks were last taken.
    gate: Option<Arc<Gate>>,
    traces: HashMap<String, TracedLine>,
    seen: SeenFiles,
    seen_count: usize,
    /// The movement keys go from file to file in the list.
    is_picking_file: bool,
    editor: Option<CommentEditor>,
    /// The field of a comment that is being saved. It comes back if that fails.
    saving: Option<CommentEditor>,
    /// The notes must be hung afresh. That takes a pass over their files, so no mere key does it.
    are_notes_stale: bool,
}

impl DiffView {
    /// Returns a view of the work in focus if there is any, with the effects that start it. It
    /// records which commit the operator saw, so that a later look can show what has changed.
    pub fn open_focused(shared: &mut Shared) -> Option<(Self, AppCommand)> {
        let repo = shared.focused_repo();
        let work = shared.focus.work()?.clone();
        let gate = shared.focus.gate.clone();
        // Where no look could be stored, the console still remembers its own.
        let recorded_look = gate
            .as_ref()
            .and_then(|gate| gate.review.earlier_look.clone());
        shared.diffs.record_opened(repo, &work);
        let own_look = shared
            .diffs
            .earlier_tip(repo, &work)
            .filter(|_| gate.is_some());
        let look = recorded_look.or(own_look.cloned().map(EarlierLook::Opened));

        let title = match &gate {
            Some(gate) => gate.title(),
            None => shared.focus.run.as_ref().and_then(|run| run.title()),
        };
        let view = Self {
            repo,
            name: title.unwrap_or(&work.branch).to_owned(),
            whole: DiffPane::new(work.tip.clone()),
            since: look.map(|look| SinceDiff {
                look,
                pane: DiffPane::new(work.tip.clone()),
                is_shown: true,
            }),
            work,
            audit: gate
                .as_ref()
                .map(|gate| gate.evidence.audit.clone())
                .unwrap_or_default(),
            current_weakening: None,
            owes_weakening_jump: false,
            gate: None,
            traces: HashMap::new(),
            seen: SeenFiles::default(),
            seen_count: 0,
            is_picking_file: false,
            editor: None,
            saving: None,
            are_notes_stale: true,
        };
        let tasks = gate.map_or(Vec::new(), |gate| view.first_tasks(&gate, shared));
        let effects = tasks.into_iter().map(|task| task.in_repo(repo).into());
        Some((view, AppCommand::Batch(effects.collect())))
    }

    fn first_tasks(&self, gate: &Gate, shared: &Shared) -> Vec<BlockingTask> {
        let comments = gate.review.comments.iter().map(|shown| &shown.comment);
        let query = PastQuery {
            work: self.work.clone(),
            earlier: self.since.as_ref().map(|since| since.look.commit().clone()),
            comments: comments
                .filter(|comment| comment.commit != self.work.tip && !comment.is_on_removed)
                .cloned()
                .collect(),
        };
        let mut tasks = Vec::new();
        if query.earlier.is_some() || !query.comments.is_empty() {
            tasks.push(BlockingTask::LoadPast(query));
        }
        if self.check_reviewable(shared).is_ok()
            && gate.review.last_look.as_ref() != Some(&self.work.tip)
        {
            tasks.push(BlockingTask::RecordLook(self.work.clone()));
        }
        tasks
    }

    pub fn receive_past(&mut self, work: &Merge, past: Past) {
        if *work != self.work {
            return;
        }
        self.traces = past.traces;
        self.are_notes_stale = true;

        let mut comments = self.comments().iter();
        let looked_at = self.since.as_ref().map(|since| since.look.commit());
        // The answers to older comments were there at that look.
        let has_sent_comments = comments.any(|shown| {
            shown.state != CommentState::Unsent && Some(&shown.comment.commit) == looked_at
        });
        match (&mut self.since, past.changes) {
            (Some(since), Some(Ok(changes))) if !since.pane.is_loaded() => {
                let has_new_work = changes.files.iter().any(|file| !file.is_state);
                since.is_shown &= has_new_work || has_sent_comments;
                since.pane.set_changes(Arc::new(Ok(changes)));
            }
            // The earlier commit may have been pruned. The whole diff hides nothing.
            (_, Some(Err(_))) => self.since = None,
            _ => {}
        }
    }

    pub fn is_of_branch(&self, branch: &str) -> bool {
        *self.work.branch == *branch
    }

    fn shown_since(&self) -> Option<&SinceDiff> {
        self.since.as_ref().filter(|since| since.is_shown)
    }

    fn pane(&self) -> &DiffPane {
        self.shown_since().map_or(&self.whole, |since| &since.pane)
    }

    pub fn pane_mut(&mut self) -> &mut DiffPane {
        match &mut self.since {
            Some(since) if since.is_shown => &mut since.pane,
            _ => &mut self.whole,
        }
    }

    fn comments(&self) -> &[ShownComment] {
        self.gate.as_ref().map_or(&[], |gate| &gate.review.comments)
    }

    pub fn has_two_views(&self) -> bool {
        self.since.is_some()
    }

    /// Switches between the whole diff and what has changed since the last look.
    pub fn switch_view(&mut self) {
        if let Some(since) = &mut self.since {
            since.is_shown = !since.is_shown;
            self.are_notes_stale = true;
        }
    }

    /// Jumps to the next weakened test, and after the last one back to the first. A test is
    /// weakened against the base, so it is shown in the whole diff.
    pub fn go_to_next_weakening(&mut self) {
        if self.shown_since().is_some() {
            self.switch_view();
        }
        let next = self.current_weakening.map_or(0, |index| index + 1);
        self.current_weakening = next.checked_rem(self.audit.weakened.len());
        self.owes_weakening_jump = true;
        self.is_picking_file = false;
    }

    fn jump_to_weakening(&mut self) {
        self.owes_weakening_jump = false;
        let weakening = self
            .current_weakening
            .map(|index| &self.audit.weakened[index]);
        if let Some(row) = weakening.and_then(|found| notes::weakening_row(&self.whole.rows, found))
        {
            self.whole.jump_to(Position::of_row(row));
        }
    }

    /// Takes the comments and the marks of the gate in focus, if they have changed.
    fn follow_gate(&mut self, shared: &Shared) {
        let Some(gate) = &shared.focus.gate else {
            return;
        };
        if self.gate.as_ref().is_some_and(|old| Arc::ptr_eq(old, gate)) {
            return;
        }
        self.are_notes_stale |= self
            .gate
            .as_ref()
            .is_none_or(|old| old.review != gate.review);
        self.seen.set_recorded(&gate.review.seen);
        self.gate = Some(gate.clone());
    }

    fn hang_notes(&mut self) {
        let (pane, weakenings, old_commit) = match &mut self.since {
            Some(since) if since.is_shown => (&mut since.pane, &[][..], Some(since.look.commit())),
            _ => (&mut self.whole, &self.audit.weakened[..], None),
        };
        if !pane.is_loaded() {
            return;
        }
        let notes = Notes {
            weakenings,
            comments: self.gate.as_ref().map_or(&[], |gate| &gate.review.comments),
            hidden_comment: self.editor.as_ref().and_then(CommentEditor::comment_id),
            traces: &self.traces,
            tip: &self.work.tip,
            old_commit,
        };
        notes.hang_on(&mut pane.rows);

        let rows = &pane.rows;
        let files = (0..rows.file_count()).map(|index| rows.file(index));
        self.seen_count = files.filter(|file| self.seen.contains(file)).count();
        self.are_notes_stale = false;
    }

    /// Keeps rows free for the comment that is being typed, right below its lines.
    fn make_room_for_editor(&mut self, area: Rect) {
        let Some(editor) = &self.editor else {
            return;
        };
        let height = editor.height(self.pane().rows.code_width, area.height.into());
        let row = editor.row.min(self.pane().rows.last().row);
        let notes = self.pane_mut().rows.notes.entry(row).or_default();
        notes.retain(|note| *note != NoteRow::Editor);
        notes.splice(0..0, vec![NoteRow::Editor; height]);
    }

    fn areas(&self, shared: &Shared) -> DiffAreas {
        DiffAreas::new(layout::body(shared.size), self.is_picking_file)
    }

    /// Returns the area of the diff's rows, even while the list of files covers it.
    fn content(&self, shared: &Shared) -> Rect {
        layout::content(self.areas(shared).diff.unwrap_or(layout::body(shared.size)))
    }

    fn move_in_list(&mut self, movement: Movement, height: usize) {
        let pane = self.pane_mut();
        let last = pane.rows.file_count().saturating_sub(1);
        let current = pane.current_file().unwrap_or(0);
        match destination(movement, current, last, height) {
            Some(index) => pane.go_to_file(index),
            None => pane.move_cursor(movement, height),
        }
    }

    fn title(&self) -> Row {
        let name = &self.name;
        let base = &self.work.base;
        let tip = self.work.tip.short();
        match &self.since {
            Some(since) if since.is_shown => {
                let heading = match since.look {
                    EarlierLook::Opened(_) => "Since you looked",
                    EarlierLook::SentBack(_) => "Since you sent it back",
                };
                let earlier = since.look.commit().short();
                vec![
                    span(heading, Role::Warn),
                    span(format!(" · {earlier} → {tip} · {name}"), Role::Dim),
                ]
            }
            Some(_) => vec![
                span("The whole diff", Role::Title),
                span(format!(" · {name} at {tip} → {base}"), Role::Dim),
            ],
            None => vec![
                span(name, Role::Title),
                span(format!(" at {tip} → {base}"), Role::Dim),
            ],
        }
    }
}

impl Component for DiffView {
    fn navigate(&mut self, movement: Movement, shared: &Shared) -> Option<AppCommand> {
        let height = self.content(shared).height.into();
        if self.is_picking_file {
            self.move_in_list(movement, height);
        } else {
            self.pane_mut().move_cursor(movement, height);
        }
        None
    }

    fn lay_out(&mut self, shared: &Shared) {
        self.follow_gate(shared);
        if !self.whole.is_loaded()
            && let Some(changes) = shared.diffs.changes_of(&self.work)
        {
            self.whole.set_changes(changes.clone());
            self.seen.set_whole_diff(self.whole.rows.changed_files());
            self.are_notes_stale = true;
        }

        let area = self.content(shared);
        let code_width = usize::from(area.width).saturating_sub(GUTTER_WIDTH);
        if self.are_notes_stale || self.pane().rows.code_width != code_width {
            self.pane_mut().rows.code_width = code_width;
            self.hang_notes();
        }
        if self.owes_weakening_jump && self.whole.is_loaded() {
            self.jump_to_weakening();
        }
        self.make_room_for_editor(area);
        self.pane_mut().keep_in_view(area.height.into());
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        let overlay = Overlay {
            comments: self.comments(),
            seen: Some(&self.seen),
            seen_count: self.seen_count,
            editor: self.editor.as_ref(),
            is_picking_file: self.is_picking_file,
        };
        let area = layout::body(shared.size);
        draw::diff(self.pane(), canvas, area, self.title(), &overlay);
    }

    fn hints(&self, _shared: &Shared) -> Hints {
        self.review_hints()
    }

    fn check_open(&self, _shared: &Shared) -> Result<(), Obstacle> {
        let can_open = self.is_picking_file || self.unsent_comment_at_cursor().is_some();
        require(can_open, NOTHING_TO_OPEN)
    }

    fn open(&mut self, shared: &Shared) -> Option<AppCommand> {
        if self.is_picking_file {
            self.is_picking_file = false;
            return None;
        }
        self.begin_comment(shared)
    }

    fn edit_target(&self) -> Option<EditTarget> {
        Some(EditTarget {
            repo: self.repo,
            source: self.pane().cursor_source()?,
            place: Place::Branch {
                name: self.work.branch.clone(),
                commit: self.work.tip.clone(),
            },
        })
    }

    fn load_missing(&mut self, shared: &mut Shared) -> Option<Effect> {
        if !self.whole.is_loaded()
            && let Some(effect) = shared.diffs.load(self.repo, &self.work)
        {
            return Some(effect);
        }
        self.pane().highlight_visible(shared)
    }

    fn click(&mut self, point: Point, shared: &Shared) -> Option<AppCommand> {
        let areas = self.areas(shared);
        if let Some(list) = areas.list
            && let Some(row) = layout::row_at(layout::content(list), point)
        {
            let cursor = files::list_cursor(self.pane(), list)?;
            self.pane_mut().go_to_file(cursor.top + row);
        } else {
            let row = layout::row_at(layout::content(areas.diff?), point)?;
            let position = self.pane().position_on_screen(row)?;
            self.pane_mut().put_cursor(position);
        }
        self.is_picking_file = false;
        None
    }

    fn turn_wheel(&mut self, wheel: Wheel, point: Point, shared: &Shared) {
        let height = self.content(shared).height.into();
        match wheel {
            _ if self
                .areas(shared)
                .list
                .is_some_and(|list| list.contains(point)) =>
            {
                self.move_in_list(wheel.movement(), height);
            }
            Wheel::Down => self.pane_mut().shift_down(WHEEL_ROWS, height),
            Wheel::Up => self.pane_mut().shift_up(WHEEL_ROWS),
        }
    }
}
