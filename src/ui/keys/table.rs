//! The one table of actions. The keys, the footer, the help and the palette all come from it.

use crate::ui::screens::Screen;

/// Something that the operator can ask for, with a key or through the palette. Each action's row in
/// [`GROUPS`] says what it does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Approve,
    AllowForRun,
    Propose,
    Defer,
    Reject,
    Dismiss,
    Rollback,
    Resume,
    Update,
    Undo,
    UndoHere,
    New,
    Stop,
    Note,
    Check,
    Output,
    Open,
    Back,
    Diff,
    Weakened,
    Edit,
    Filter,
    Repository,
    Fetch,
    Meanwhile,
    Schedules,
    Problems,
    Show(Screen),
    NextScreen,
    Move(Movement),
    Review(ReviewAction),
    Queue(QueueAction),
    Palette,
    Help,
    Rescan,
    Suspend,
    Quit,
}

/// An action that moves a selection, scrolls a page or changes the tab.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Movement {
    Down,
    Up,
    Left,
    Right,
    Top,
    Bottom,
    PageDown,
    PageUp,
    DetailDown,
    DetailUp,
}

/// An action that applies only in a diff.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReviewAction {
    Select,
    DeleteComment,
    NextComment,
    PreviousComment,
    Seen,
    Files,
}

/// An action that applies only on the Queue screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueueAction {
    StartOrPause,
    Add,
    Remove,
    Earlier,
    Later,
}

/// One row of the table.
pub struct Binding {
    pub action: Action,
    /// The action goes by this name in the palette, and under `[keys]` in the settings.
    pub name: &'static str,
    pub default_keys: &'static [&'static str],
    pub help: &'static str,
}

/// The bindings that the help lists under one heading.
pub struct BindingGroup {
    pub title: &'static str,
    pub bindings: &'static [Binding],
}

/// Returns every binding, in the order of the help.
pub fn bindings() -> impl Iterator<Item = &'static Binding> {
    GROUPS.iter().flat_map(|group| group.bindings)
}

pub const GROUPS: [BindingGroup; 7] = [
    BindingGroup {
        title: "Decide",
        bindings: DECIDE,
    },
    BindingGroup {
        title: "Drive",
        bindings: DRIVE,
    },
    BindingGroup {
        title: "Look",
        bindings: LOOK,
    },
    BindingGroup {
        title: "Review, in the diff",
        bindings: REVIEW,
    },
    BindingGroup {
        title: "On the Queue screen",
        bindings: QUEUE,
    },
    BindingGroup {
        title: "Move",
        bindings: MOVE,
    },
    BindingGroup {
        title: "The console",
        bindings: CONSOLE,
    },
];

const DECIDE: &[Binding] = &[
    Binding {
        action: Action::Approve,
        name: "approve",
        default_keys: &["a"],
        help: "Merge, let a step through, raise the cap or accept a limit",
    },
    Binding {
        action: Action::AllowForRun,
        name: "allow_for_run",
        default_keys: &["A"],
        help: "Allow the command for the rest of the run",
    },
    Binding {
        action: Action::Propose,
        name: "pr",
        default_keys: &["p"],
        help: "Push the branch, and open a pull request",
    },
    Binding {
        action: Action::Defer,
        name: "defer",
        default_keys: &["f"],
        help: "Let a halted run go on without a finding",
    },
    Binding {
        action: Action::Reject,
        name: "reject",
        default_keys: &["x"],
        help: "Close the gate with a reason; the branch stays",
    },
    Binding {
        action: Action::Dismiss,
        name: "dismiss",
        default_keys: &["z"],
        help: "Close the gate without a verdict",
    },
    Binding {
        action: Action::Rollback,
        name: "rollback",
        default_keys: &["b"],
        help: "Roll back the branch, saving what it drops",
    },
    Binding {
        action: Action::Resume,
        name: "resume",
        default_keys: &["r"],
        help: "Go on from the last checkpoint, or send the work back",
    },
    Binding {
        action: Action::Update,
        name: "update",
        default_keys: &["i"],
        help: "Merge the base into the branch, and check the result",
    },
    Binding {
        action: Action::Undo,
        name: "undo",
        default_keys: &["u"],
        help: "Reverse the last decision",
    },
    Binding {
        action: Action::UndoHere,
        name: "undo_here",
        default_keys: &["U"],
        help: "Reverse the last decision on this run",
    },
];

const DRIVE: &[Binding] = &[
    Binding {
        action: Action::New,
        name: "new",
        default_keys: &["n"],
        help: "Start a run, or add one to the queue",
    },
    Binding {
        action: Action::Stop,
        name: "stop",
        default_keys: &["s"],
        help: "Stop the run, and keep its work",
    },
    Binding {
        action: Action::Note,
        name: "note",
        default_keys: &["m"],
        help: "Leave a note for the next attempt; in a diff, comment",
    },
    Binding {
        action: Action::Check,
        name: "check",
        default_keys: &["c"],
        help: "Run the project's check on the gate's commit",
    },
    Binding {
        action: Action::Output,
        name: "output",
        default_keys: &["o"],
        help: "Follow the run's output",
    },
];

const LOOK: &[Binding] = &[
    Binding {
        action: Action::Open,
        name: "open",
        default_keys: &["enter"],
        help: "Open the run, gate or file",
    },
    Binding {
        action: Action::Back,
        name: "back",
        default_keys: &["esc"],
        help: "Go back, or clear the filter",
    },
    Binding {
        action: Action::Diff,
        name: "diff",
        default_keys: &["d"],
        help: "Show the branch's diff; there, what is new or all of it",
    },
    Binding {
        action: Action::Weakened,
        name: "weakened",
        default_keys: &["w"],
        help: "Jump to the next weakened test in the diff",
    },
    Binding {
        action: Action::Edit,
        name: "edit",
        default_keys: &["e"],
        help: "Open in $EDITOR, or edit a contract or a queued item",
    },
    Binding {
        action: Action::Filter,
        name: "filter",
        default_keys: &["/"],
        help: "Filter the list",
    },
    Binding {
        action: Action::Repository,
        name: "repository",
        default_keys: &["R"],
        help: "Show one repository, or all",
    },
    Binding {
        action: Action::Fetch,
        name: "fetch",
        default_keys: &["F"],
        help: "Fetch, to see the runs of other machines",
    },
    Binding {
        action: Action::Meanwhile,
        name: "meanwhile",
        default_keys: &["W"],
        help: "Show what happened while you were away",
    },
    Binding {
        action: Action::Schedules,
        name: "schedules",
        default_keys: &["S"],
        help: "Show the schedules",
    },
    Binding {
        action: Action::Problems,
        name: "problems",
        default_keys: &["!"],
        help: "List the files that could not be read",
    },
    Binding {
        action: Action::Show(Screen::Runs),
        name: "runs",
        default_keys: &["1"],
        help: "Show the runs",
    },
    Binding {
        action: Action::Show(Screen::Gates),
        name: "gates",
        default_keys: &["2"],
        help: "Show the gates",
    },
    Binding {
        action: Action::Show(Screen::Budget),
        name: "budget",
        default_keys: &["3"],
        help: "Show the budget",
    },
    Binding {
        action: Action::Show(Screen::Digest),
        name: "digest",
        default_keys: &["4"],
        help: "Show the digest: explain what was merged",
    },
    Binding {
        action: Action::Show(Screen::History),
        name: "history",
        default_keys: &["5"],
        help: "Show the history, its trends and readings",
    },
    Binding {
        action: Action::Show(Screen::Queue),
        name: "queue",
        default_keys: &["6"],
        help: "Show the queue, and the suggested work",
    },
    Binding {
        action: Action::NextScreen,
        name: "next_screen",
        default_keys: &["tab", "backtab"],
        help: "Change screen",
    },
];

const REVIEW: &[Binding] = &[
    Binding {
        action: Action::Review(ReviewAction::Select),
        name: "select",
        default_keys: &["v"],
        help: "Start or drop a range of lines to comment on",
    },
    Binding {
        action: Action::Review(ReviewAction::DeleteComment),
        name: "delete_comment",
        default_keys: &["X"],
        help: "Delete the unsent comment at the cursor",
    },
    Binding {
        action: Action::Review(ReviewAction::NextComment),
        name: "next_comment",
        default_keys: &["]"],
        help: "Jump to the next comment",
    },
    Binding {
        action: Action::Review(ReviewAction::PreviousComment),
        name: "previous_comment",
        default_keys: &["["],
        help: "Jump to the previous comment",
    },
    Binding {
        action: Action::Review(ReviewAction::Seen),
        name: "seen",
        default_keys: &["V"],
        help: "Mark the file as seen, and go to the next unseen one",
    },
    Binding {
        action: Action::Review(ReviewAction::Files),
        name: "files",
        default_keys: &["t"],
        help: "Pick from the list of files",
    },
];

const QUEUE: &[Binding] = &[
    Binding {
        action: Action::Queue(QueueAction::StartOrPause),
        name: "start_queue",
        default_keys: &["Q"],
        help: "Start the queue, or pause it",
    },
    Binding {
        action: Action::Queue(QueueAction::Add),
        name: "enqueue",
        default_keys: &["+"],
        help: "Queue the suggested work",
    },
    Binding {
        action: Action::Queue(QueueAction::Remove),
        name: "dequeue",
        default_keys: &["-"],
        help: "Remove the item, or decline the suggestion",
    },
    Binding {
        action: Action::Queue(QueueAction::Earlier),
        name: "earlier",
        default_keys: &["<"],
        help: "Move the item up the queue",
    },
    Binding {
        action: Action::Queue(QueueAction::Later),
        name: "later",
        default_keys: &[">"],
        help: "Move the item down the queue",
    },
];

const MOVE: &[Binding] = &[
    Binding {
        action: Action::Move(Movement::Down),
        name: "down",
        default_keys: &["j", "down"],
        help: "Down",
    },
    Binding {
        action: Action::Move(Movement::Up),
        name: "up",
        default_keys: &["k", "up"],
        help: "Up",
    },
    Binding {
        action: Action::Move(Movement::Left),
        name: "left",
        default_keys: &["h", "left"],
        help: "Previous tab, or previous file of a diff",
    },
    Binding {
        action: Action::Move(Movement::Right),
        name: "right",
        default_keys: &["l", "right"],
        help: "Next tab, or next file of a diff",
    },
    Binding {
        action: Action::Move(Movement::Top),
        name: "top",
        default_keys: &["g", "home"],
        help: "To the top",
    },
    Binding {
        action: Action::Move(Movement::Bottom),
        name: "bottom",
        default_keys: &["G", "end"],
        help: "To the bottom",
    },
    Binding {
        action: Action::Move(Movement::PageDown),
        name: "page_down",
        default_keys: &["pagedown", "space", "ctrl-d"],
        help: "A page down",
    },
    Binding {
        action: Action::Move(Movement::PageUp),
        name: "page_up",
        default_keys: &["pageup", "ctrl-u"],
        help: "A page up",
    },
    Binding {
        action: Action::Move(Movement::DetailDown),
        name: "detail_down",
        default_keys: &["J"],
        help: "Scroll the details beside a list down",
    },
    Binding {
        action: Action::Move(Movement::DetailUp),
        name: "detail_up",
        default_keys: &["K"],
        help: "Scroll the details beside a list up",
    },
];

const CONSOLE: &[Binding] = &[
    Binding {
        action: Action::Palette,
        name: "palette",
        default_keys: &[":"],
        help: "Find any action by name",
    },
    Binding {
        action: Action::Help,
        name: "help",
        default_keys: &["?"],
        help: "Show the keys and marks",
    },
    Binding {
        action: Action::Rescan,
        name: "rescan",
        default_keys: &["ctrl-l"],
        help: "Look at everything again, and redraw",
    },
    Binding {
        action: Action::Suspend,
        name: "suspend",
        default_keys: &["ctrl-z"],
        help: "Suspend to the shell",
    },
    Binding {
        action: Action::Quit,
        name: "quit",
        default_keys: &["q", "ctrl-c"],
        help: "Quit",
    },
];
