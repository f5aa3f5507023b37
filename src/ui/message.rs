//! The messages that the driver sends to the app, and the effects that the app asks it to perform.

use std::sync::Arc;

use crossterm::event::KeyEvent;
use ratatui::layout::Size;

use super::mouse::MouseInput;
use super::shared::IndexedBoard;
use super::views::diff::highlight::{DiffChunk, HighlightedLine};
use super::views::diff::{Past, PastQuery};
use crate::actions::check::{CheckReport, CheckRequest};
use crate::actions::comment::ReviewEdit;
use crate::actions::resume::AgentLaunch;
use crate::actions::start::LauncherChoices;
use crate::actions::{Consent, Done, Plan, Request};
use crate::kernel::check::ProjectCommands;
use crate::model::{
    Board, Changes, Digest, DigestScope, Gate, History, Merge, ObjectId, Place, QuizStep,
    Rationale, RepoIndex, ReviewMarkKind, Run, RunId, Source,
};
use crate::rules::filter::HistoryFilter;
use crate::rules::rollback::BranchCommits;
use crate::{Error, Result};

/// Something that has happened. A reply to an effect says what it answers, so that the app can
/// drop a reply that it no longer wants.
#[derive(Debug)]
pub enum Msg {
    Board(IndexedBoard),
    Key(KeyEvent),
    Paste(String),
    Mouse(MouseInput),
    Resize(Size),
    /// Nothing has happened, except that time has passed.
    Tick,
    ChangesLoaded(Merge, Result<Changes>),
    TextLoaded(Source, Result<String>),
    Highlighted(Arc<Result<Changes>>, DiffChunk, Vec<HighlightedLine>),
    PastLoaded(Merge, Box<Past>),
    ReviewRecorded(Result<ReviewMarkKind>),
    DialogLoaded(DialogTicket, DialogContent),
    /// A confirmed plan has been carried out, or has failed.
    CarriedOut(RepoIndex, Result<Done>),
    /// A confirmed plan has started or resumed a run, which goes on in a process of its own.
    RunDetached(RepoIndex, RunId, Done),
    PlanOutdated(ReplacementPlan),
    TrialEnded(CheckRequest, Box<Result<CheckReport>>),
    CommandsSaved(ProjectCommands, Result<()>),
    /// The digest is `None` if the operator has not begun one in that repository.
    DigestLoaded(RepoIndex, Option<Result<Digest>>),
    MergedChangeLoaded(ObjectId, Result<(Changes, Rationale)>),
    QuizStepRecorded(QuizStep),
    HistoryLoaded(Arc<History>),
    /// A fetch has ended. The value says whether there was a remote to fetch from.
    Fetched(Result<bool>),
    Failed(Error),
}

/// A new plan, in place of a confirmed one that was refused because the repository had changed.
#[derive(Debug)]
pub struct ReplacementPlan {
    pub repo: RepoIndex,
    pub plan: Box<Plan>,
    /// The error with which the confirmed plan was refused.
    pub refusal: Error,
}

/// The number of a request for a dialog's content. A reply opens its dialog only if the operator is
/// still waiting for that very request.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DialogTicket(u64);

impl DialogTicket {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// What must be read from the disk before a dialog can open.
#[derive(Debug, PartialEq)]
pub enum DialogQuery {
    /// The plan that carries out a request, for the operator to confirm.
    Plan(Request),
    /// The same, but from the disk, because the board does not yet show the last decision.
    FreshPlan(Request),
    /// The commits that a run's branch can be rolled back to.
    RollbackTargets(Arc<Run>, Merge),
    /// The loops, agents and defaults that the launcher offers.
    LauncherOffer,
}

/// The answer to a [`DialogQuery`].
#[derive(Debug)]
pub enum DialogContent {
    Plan(RepoIndex, Result<Box<Plan>>),
    RollbackTargets(Arc<Run>, Merge, Result<BranchCommits>),
    LauncherOffer(RepoIndex, Result<Box<LauncherChoices>>),
}

/// Something that the app wants done outside itself.
#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Runs a task for one repository on another thread, and posts its reply.
    Spawn(RepoIndex, Box<BlockingTask>),
    /// Reads the history of all repositories on another thread.
    LoadHistory(Arc<Board>, HistoryFilter),
    /// Saves a half-typed answer to the quiz.
    SaveDraft {
        repo: RepoIndex,
        commit: ObjectId,
        text: String,
    },
    RecordQuizStep(RepoIndex, QuizStep),
    /// Records an edit of the review of the branch with this name.
    RecordReview(RepoIndex, Arc<str>, ReviewEdit),
    CopyToClipboard(String),
    /// Rings the bell for new gates, and runs the user's `notify` command for those of watched runs.
    Announce(Vec<Arc<Gate>>),
    Rescan,
    Suspend,
    Quit,
}

/// Work that is too slow for the console's own thread. Each task ends in one [`Msg`].
#[derive(Debug, PartialEq)]
pub enum BlockingTask {
    LoadChanges(Merge),
    LoadText(Arc<Run>, Source),
    LoadPast(PastQuery),
    RecordLook(Merge),
    Highlight(Arc<Result<Changes>>, DiffChunk),
    LoadDialog(DialogTicket, Arc<Board>, DialogQuery),
    LoadDigest {
        scope: DigestScope,
        /// Without this, the digest is read only if the operator has already begun one.
        may_begin: bool,
    },
    LoadMergedChange(ObjectId),
    CarryOut(Arc<Plan>, Consent),
    RunTrial(CheckRequest),
    SaveCommands(ProjectCommands),
    Fetch,
    RunAgent(AgentLaunch),
    RunEditor(Place, Source),
}

impl BlockingTask {
    /// Returns the effect that runs this task in a repository.
    pub fn in_repo(self, repo: RepoIndex) -> Effect {
        Effect::Spawn(repo, Box::new(self))
    }

    /// Returns the effect that runs a task which uses no repository.
    pub fn anywhere(self) -> Effect {
        self.in_repo(RepoIndex::default())
    }

    /// Returns whether the console must hand over the terminal while the task runs.
    pub fn needs_terminal(&self) -> bool {
        match self {
            Self::CarryOut(plan, _) => plan.needs_terminal,
            Self::RunAgent(_) | Self::RunEditor(..) => true,
            _ => false,
        }
    }
}
