//! What the Queue screen's own keys do. One that spends or drops something asks first. One that only
//! adds, moves or pauses acts at once, since the next key can take it back.

use super::{Entry, QueueScreen};
use crate::actions::Request;
use crate::actions::queue::QueueEdit;
use crate::kernel::queue::Shift;
use crate::model::{ItemStatus, QueueStatus, RepoIndex, Suggestion};
use crate::pages::queue::startable;
use crate::ui::availability::Obstacle;
use crate::ui::component::AppCommand;
use crate::ui::dialogs::LaunchPurpose;
use crate::ui::footer::{Hint, Hints};
use crate::ui::keys::{Action, QueueAction};
use crate::ui::message::BlockingTask;
use crate::ui::requests;
use crate::ui::shared::Shared;

/// Returns what the key would do, or why it does not apply.
pub fn command(
    screen: &QueueScreen,
    action: QueueAction,
    shared: &Shared,
) -> Result<AppCommand, Obstacle> {
    let repo = repo_in_focus(screen, shared);
    let at_once = |edit| Ok(BlockingTask::EditQueue(edit).in_repo(repo).into());
    let after_asking = |edit| Ok(requests::confirm(repo, Request::Queue(edit)));
    let shift = |shift| match unstarted_item(screen, shared) {
        Some(status) => at_once(QueueEdit::Shift(status.item.id.clone(), shift)),
        None => Err("Only an item that has not started can be moved.".into()),
    };

    let entry = screen.selected(shared.board()).map(|(_, entry)| entry);
    match (action, entry) {
        (QueueAction::StartOrPause, _) => match queue_in_focus(screen, shared) {
            Some(queue) if is_to_be_paused(queue) => at_once(QueueEdit::Pause),
            Some(queue) if startable(queue).next().is_some() => after_asking(QueueEdit::Start),
            _ => Err("Nothing in the queue is waiting to start.".into()),
        },
        (QueueAction::Add, Some(Entry::Suggestion(suggestion))) => {
            at_once(QueueEdit::Add(suggestion.request().into()))
        }
        (QueueAction::Add, _) => Err("Select some suggested work first.".into()),
        (QueueAction::Remove, Some(Entry::Item(status))) if status.standing.is_live() => {
            Err("Stop its run first.".into())
        }
        (QueueAction::Remove, Some(Entry::Item(status))) => {
            after_asking(QueueEdit::Remove(status.clone().into()))
        }
        (QueueAction::Remove, Some(Entry::Suggestion(suggestion))) => {
            after_asking(QueueEdit::Decline(suggestion.clone().into()))
        }
        (QueueAction::Remove, None) => Err("Select a row first.".into()),
        (QueueAction::Earlier, _) => shift(Shift::Earlier),
        (QueueAction::Later, _) => shift(Shift::Later),
    }
}

/// A queue that only cron could take further is started, if cron cannot be relied on.
fn is_to_be_paused(queue: &QueueStatus) -> bool {
    queue.is_going() && queue.wake_up_fault.is_none()
}

pub fn start_now(repo: RepoIndex, suggestion: &Suggestion) -> AppCommand {
    let edit = QueueEdit::AddAndStart(suggestion.request().into());
    requests::confirm(repo, Request::Queue(edit))
}

pub fn add_item(screen: &QueueScreen, shared: &Shared) -> AppCommand {
    requests::open_launcher(repo_in_focus(screen, shared), LaunchPurpose::Enqueue)
}

/// Returns the command that edits the selected item, if that has not started.
pub fn edit_item(screen: &QueueScreen, shared: &Shared) -> Option<AppCommand> {
    let purpose = LaunchPurpose::Edit(unstarted_item(screen, shared)?.item.clone().into());
    Some(requests::open_launcher(
        repo_in_focus(screen, shared),
        purpose,
    ))
}

fn unstarted_item<'a>(screen: &QueueScreen, shared: &'a Shared) -> Option<&'a ItemStatus> {
    match screen.selected(shared.board())? {
        (_, Entry::Item(status)) if status.item.run().is_none() => Some(status),
        _ => None,
    }
}

fn repo_in_focus(screen: &QueueScreen, shared: &Shared) -> RepoIndex {
    match screen.selected(shared.board()) {
        Some((repo, _)) => repo,
        None => shared.focused_repo(),
    }
}

fn queue_in_focus<'a>(screen: &QueueScreen, shared: &'a Shared) -> Option<&'a QueueStatus> {
    shared.board().queues.get(repo_in_focus(screen, shared).0)
}

pub fn hints(screen: &QueueScreen, shared: &Shared) -> Hints {
    let offer = |action, words| Hint::IfApplies(Action::Queue(action), words);
    let start_or_pause = if queue_in_focus(screen, shared).is_some_and(is_to_be_paused) {
        offer(QueueAction::StartOrPause, "pause")
    } else {
        offer(QueueAction::StartOrPause, "start")
    };
    let add = Hint::Always(Action::New, "add");
    Hints::Chosen(match screen.selected(shared.board()) {
        Some((_, Entry::Suggestion(_))) => vec![
            offer(QueueAction::Add, "queue it"),
            Hint::Always(Action::Open, "start it now"),
            offer(QueueAction::Remove, "decline"),
            start_or_pause,
            add,
        ],
        Some((_, Entry::Item(status))) if status.run.is_some() => vec![
            Hint::Decisions,
            start_or_pause,
            Hint::OPEN,
            Hint::OUTPUT,
            add,
            offer(QueueAction::Remove, "remove"),
        ],
        _ => vec![
            start_or_pause,
            add,
            Hint::EDIT,
            offer(QueueAction::Earlier, "earlier"),
            offer(QueueAction::Later, "later"),
            offer(QueueAction::Remove, "remove"),
            Hint::Decision(Action::Undo),
        ],
    })
}
