//! Changes the queue. None of this is a decision, so nothing goes in the journal.

use super::shared::action::{Confirmation, Done, PlannedAction, Variant};
use super::shared::authority::Authority;
use super::shared::cron;
pub use super::shared::forge::open_issues;
use crate::board::Project;
use crate::kernel::launch::LaunchPlan;
use crate::kernel::queue::{Addition, OpenQueue, Shift};
use crate::model::{Board, ItemState, ItemStatus, QueueStatus, RunRequest, Suggestion, Time};
use crate::pages::{self, Page, Role};
use crate::{Error, Result};

/// One change that the console asks for.
#[derive(Debug, Clone, PartialEq)]
pub enum QueueEdit {
    Add(Box<RunRequest>),
    /// Adds an item and starts it at once, so that its run has a row among the queue's.
    AddAndStart(Box<RunRequest>),
    /// Gives the item with this id another request.
    Replace(String, Box<RunRequest>),
    Shift(String, Shift),
    Remove(Box<ItemStatus>),
    Decline(Box<Suggestion>),
    Start,
    Pause,
}

/// Opens the queue, lets `change` at it, and then starts whatever there is room for.
pub fn change<T>(project: &Project, change: impl FnOnce(&mut OpenQueue) -> Result<T>) -> Result<T> {
    let context = project.context()?;
    let mut queue = OpenQueue::open(&context)?;
    let outcome = change(&mut queue)?;
    queue.finish()?;
    Ok(outcome)
}

/// Starts the queue, now or at a later time. An agent may add items, but only the operator may set
/// a night's spending going.
pub fn start(project: &Project, at: Option<Time>) -> Result<()> {
    Authority::Operator.require()?;
    let variables = cron::kept_variables(&project.config);
    change(project, |queue| queue.start(at, variables))
}

/// Makes the change, and returns the sentence that says so, unless the list shows it well enough.
pub fn apply(project: &Project, edit: &QueueEdit) -> Result<Option<String>> {
    Ok(Some(match edit {
        QueueEdit::Add(request) => {
            let added = change(project, |queue| queue.add(Addition::of(*request.clone())))?;
            format!("Queued “{}” ({}).", added.plan.title(), added.ids.concat())
        }
        QueueEdit::AddAndStart(request) => {
            let added = change(project, |queue| {
                let added = queue.add(Addition::of(*request.clone()))?;
                queue.start_now(&added.ids[0])?;
                Ok(added)
            })?;
            format!("Started “{}” ({}).", added.plan.title(), added.ids[0])
        }
        QueueEdit::Replace(id, request) => {
            change(project, |queue| queue.replace(id, *request.clone()))?;
            format!("Changed {id}.")
        }
        QueueEdit::Shift(id, shift) => {
            change(project, |queue| queue.shift(id, *shift))?;
            return Ok(None);
        }
        QueueEdit::Remove(shown) => {
            change(project, |queue| {
                queue.remove(std::slice::from_ref(&shown.item.id))
            })?;
            format!("Took “{}” off the queue.", shown.item.title)
        }
        QueueEdit::Decline(suggestion) => {
            change(project, |queue| {
                queue.decline(suggestion.key);
                Ok(())
            })?;
            format!("“{}” will not be suggested again.", suggestion.title())
        }
        QueueEdit::Start => {
            start(project, None)?;
            "Started the queue. It goes on without the console.".into()
        }
        QueueEdit::Pause => {
            pause(project)?;
            "Paused the queue. The runs that are under way go on.".into()
        }
    }))
}

pub fn pause(project: &Project) -> Result<()> {
    change(project, |queue| {
        queue.pause();
        Ok(())
    })
}

/// A change that the operator sees, and confirms, first.
#[derive(Debug)]
pub(super) struct EditQueue {
    edit: QueueEdit,
    /// How an item that is added or changed would run.
    plan: Option<LaunchPlan>,
    queue: QueueStatus,
    max_runs: u32,
}

impl EditQueue {
    pub(super) fn prepare(project: &Project, board: &Board, edit: &QueueEdit) -> Result<Self> {
        let plan = match edit {
            QueueEdit::Add(request)
            | QueueEdit::AddAndStart(request)
            | QueueEdit::Replace(_, request) => {
                Some(LaunchPlan::new(&project.context()?, request)?)
            }
            _ => None,
        };
        let mut queues = board.queues.iter();
        let Some(queue) = queues.find(|queue| queue.repo == project.index) else {
            return Err(Error::new("the queue has not been read yet"));
        };
        Ok(Self {
            edit: edit.clone(),
            plan,
            queue: queue.clone(),
            max_runs: project.config.reread()?.settings.max_runs.get(),
        })
    }

    /// Whether the queue has come to the item, and could not start it.
    fn is_blocked(&self, id: &str) -> bool {
        self.queue.items.iter().any(|status| {
            status.item.id == id
                && status.item.is_released
                && status.standing.state() == ItemState::Blocked
        })
    }
}

impl PlannedAction for EditQueue {
    fn question(&self) -> String {
        let title = self
            .plan
            .as_ref()
            .map(LaunchPlan::title)
            .unwrap_or_default();
        match &self.edit {
            QueueEdit::Add(_) => format!("Add “{title}” to the queue?"),
            QueueEdit::AddAndStart(_) => format!("Start “{title}” now?"),
            QueueEdit::Replace(id, _) if self.is_blocked(id) => {
                format!("Change {id} to “{title}”, and start it if it then can?")
            }
            QueueEdit::Replace(id, _) => format!("Change {id} to “{title}”?"),
            QueueEdit::Shift(id, _) => format!("Move {id}?"),
            QueueEdit::Remove(shown) if shown.run.is_some() => {
                format!("Take “{}” off the queue? Its run stays.", shown.item.title)
            }
            QueueEdit::Remove(shown) => format!("Take “{}” off the queue?", shown.item.title),
            QueueEdit::Decline(suggestion) => {
                format!("Never suggest “{}” again?", suggestion.title())
            }
            QueueEdit::Start => format!("Start the queue, {} at a time?", self.max_runs),
            QueueEdit::Pause => "Pause the queue?".into(),
        }
    }

    fn variant(&self) -> Option<Variant> {
        matches!(self.edit, QueueEdit::Add(_)).then_some(Variant::StartNow)
    }

    fn fill_page(&self, page: &mut Page) {
        match (&self.plan, &self.edit) {
            (Some(plan), _) => plan.preview(page),
            (None, QueueEdit::Remove(shown)) => pages::queue::item_details(page, shown),
            (None, QueueEdit::Decline(suggestion)) => {
                pages::queue::suggestion_details(page, suggestion)
            }
            (None, _) => {
                page.paragraph(pages::queue::what_start_does(&self.queue), Role::Text);
                page.gap();
                pages::queue::next_items(page, &self.queue);
            }
        }
    }

    /// `apply` has its own rules on who may do what.
    fn authority(&self) -> Authority {
        Authority::Anyone
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let message = apply(confirmation.project, &self.edit)?;
        Ok(message.unwrap_or_default().into())
    }
}
