//! The diff of a branch against its base. The [`DiffPane`] that shows it is used by the quiz too.

mod draw;
pub mod highlight;
mod pane;

use crate::model::{Merge, Place, RepoIndex};
use crate::pages::{Role, span};
use crate::ui::component::{AppCommand, Component, EditTarget};
use crate::ui::footer::{Hint, Hints};
use crate::ui::keys::Movement;
use crate::ui::message::Effect;
use crate::ui::shared::Shared;
use crate::ui::widgets::{Canvas, layout};
pub use pane::{DiffChunk, DiffPane};

pub struct DiffView {
    repo: RepoIndex,
    work: Merge,
    pub pane: DiffPane,
}

impl DiffView {
    /// Returns a view of the work in focus, if there is any. It records which commit the operator
    /// saw, so that an approval can warn if the branch has moved since.
    pub fn open_focused(shared: &mut Shared) -> Option<Self> {
        let repo = shared.focused_repo();
        let work = shared.focus.work()?.clone();
        shared.diffs.record_opened(repo, &work);

        let gate = shared.focus.gate.as_ref();
        let audit = gate.map(|gate| gate.evidence.audit.clone());
        let pane = DiffPane::new(work.tip.clone(), audit.unwrap_or_default());
        Some(Self { repo, work, pane })
    }

    pub fn is_of_branch(&self, branch: &str) -> bool {
        *self.work.branch == *branch
    }
}

impl Component for DiffView {
    fn navigate(&mut self, movement: Movement, shared: &Shared) -> Option<AppCommand> {
        let height = layout::content_height(layout::body(shared.size));
        self.pane.navigate(movement, height);
        None
    }

    /// A diff has no page to build. Its visible rows are made as they are drawn.
    fn lay_out(&mut self, _shared: &Shared) {}

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        let commits = format!(" at {} → {}", self.work.tip.short(), self.work.base);
        let title = vec![
            span(&self.work.branch, Role::Title),
            span(commits, Role::Dim),
        ];
        self.pane.draw(canvas, layout::body(shared.size), title);
    }

    fn hints(&self, _shared: &Shared) -> Hints {
        Hints::Offered(&[
            Hint::BACK,
            Hint::Sideways("files"),
            Hint::Decisions,
            Hint::EDIT,
        ])
    }

    fn edit_target(&self) -> Option<EditTarget> {
        Some(EditTarget {
            repo: self.repo,
            source: self.pane.top_source()?,
            place: Place::Branch {
                name: self.work.branch.clone(),
                commit: self.work.tip.clone(),
            },
        })
    }

    fn load_missing(&mut self, shared: &mut Shared) -> Option<Effect> {
        if !self.pane.is_loaded() {
            match shared.diffs.changes_of(&self.work) {
                Some(changes) => self.pane.set_changes(changes.clone()),
                None => return shared.diffs.load(self.repo, &self.work),
            }
        }
        self.pane.highlight_visible(shared)
    }
}
