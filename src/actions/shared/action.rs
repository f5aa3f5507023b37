//! The trait that every action implements, and the types in its signatures.

use std::fmt::Debug;

use super::agent_launch::AgentLaunch;
use super::authority::Authority;
use super::checks::CheckRequest;
use crate::board::Project;
use crate::git::program;
use crate::model::{Board, Run, RunId};
use crate::pages::{Page, Role, span};
use crate::record::run_dir::RunLock;
use crate::rules::runs::live_warning;
use crate::{Result, clock};

/// One thing that the operator can do, worked out for one gate or run. A value holds all that was
/// shown, so that `carry_out` can tell whether that is still so.
pub trait PlannedAction: Debug + Send + Sync {
    /// The question that the operator answers with yes or no.
    fn question(&self) -> String;

    /// What else the operator is asked to type.
    fn note(&self) -> NotePrompt {
        NotePrompt::NotAsked
    }

    /// Whether the note is an amount in dollars rather than a reason.
    fn wants_amount(&self) -> bool {
        false
    }

    /// The name that the operator must also type, where a slip would reach production.
    fn challenge(&self) -> Option<&str> {
        None
    }

    /// A text that goes with the action, which the operator may edit.
    fn draft(&self) -> Option<Draft> {
        None
    }

    /// Another way to go about the same thing, to which the operator may switch.
    fn variant(&self) -> Option<Variant> {
        None
    }

    /// Writes the brief or preview.
    fn fill_page(&self, page: &mut Page);

    /// The check that must pass before the action is carried out, and that has yet to run.
    fn check_first(&self) -> Option<&CheckRequest> {
        None
    }

    /// What stands above the page. It usually comes from `AffectedRuns`.
    fn warnings(&self, _project: &Project, _board: &Board) -> Vec<String> {
        vec![]
    }

    /// Who may carry the action out.
    fn authority(&self) -> Authority {
        Authority::Person
    }

    /// Whether a command shows the page and asks, even if there is no warning.
    fn needs_confirmation(&self) -> bool {
        true
    }

    /// Whether git may ask for a passphrase or a password, so that the console must step aside.
    fn needs_terminal(&self, _project: &Project) -> bool {
        false
    }

    /// Acts, once the operator has agreed. An action that goes in the journal as a decision begins
    /// by opening a `DecisionSession`.
    fn carry_out(&self, confirmation: Confirmation) -> Result<Done>;
}

/// Whether the operator is asked to type something, and with which prompt.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NotePrompt {
    NotAsked,
    Optional(&'static str),
    Required(&'static str),
}

/// A text that the operator may edit before they confirm, such as a commit's message.
#[derive(Debug, Clone, PartialEq)]
pub struct Draft {
    /// What the text is, as in "the commit's message".
    pub name: &'static str,
    pub text: String,
    /// Editing it is the whole point of the action, so it is open from the start.
    pub is_the_point: bool,
}

/// The ways of approving, resuming and starting between which the operator can switch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Variant {
    Squash,
    MergeCommit,
    AllNodes,
    /// For a watched run, this is what stands in for all the nodes.
    OwnAgent,
    OneMaker,
    /// The work is brought up to date with the base, instead of being merged.
    Update,
    Enqueue,
    StartNow,
}

impl Variant {
    /// What switching to it does, in a word or two for the footer.
    pub fn label(self) -> &'static str {
        match self {
            Self::Squash => "squash",
            Self::MergeCommit => "merge commit",
            Self::AllNodes => "all nodes",
            Self::OwnAgent => "your agent",
            Self::OneMaker => "one maker",
            Self::Update => "update it",
            Self::Enqueue => "queue it",
            Self::StartNow => "start it now",
        }
    }
}

/// The operator's yes to an action.
#[derive(Clone, Copy)]
pub struct Confirmation<'a> {
    pub project: &'a Project,
    /// The note that was typed, trimmed. It is not empty if the action requires one.
    pub note: &'a str,
    /// The draft as the operator has edited it, if they have.
    pub text: Option<&'a str>,
    /// The warnings that were on screen.
    pub warnings: &'a [String],
    /// The runs that must be looked at again. If there are none, all are.
    pub runs: &'a [RunId],
}

/// The result of an action that was carried out.
#[derive(Debug)]
pub struct Done {
    pub message: String,
    pub then: Option<Handover>,
}

impl From<String> for Done {
    fn from(message: String) -> Self {
        Self {
            message,
            then: None,
        }
    }
}

/// What an action leaves for the console or the command to do.
#[derive(Debug)]
pub enum Handover {
    /// Give the terminal to the operator's own agent.
    Start(AgentLaunch),
    /// Show this prompt and copy it, since there is no agent to start.
    Prompt(String),
    /// Drive the run whose lock this is.
    Drive(RunLock),
    /// Run the project's check.
    Check(CheckRequest),
}

/// Names the runs that an action would disturb if their agents were still at work.
#[derive(Default)]
pub struct AffectedRuns<'a> {
    pub run: Option<&'a RunId>,
    /// Every run that works on this branch is affected.
    pub branch: Option<&'a str>,
    /// The base of a merge. Merging changes the files under a harness that works on the base
    /// itself.
    pub merged_into: Option<&'a str>,
}

impl<'a> AffectedRuns<'a> {
    pub fn on_branch(branch: &'a str) -> Self {
        Self {
            branch: Some(branch),
            ..Self::default()
        }
    }

    /// Returns a warning for each of the runs that may still be live.
    pub fn live_warnings(&self, project: &Project, board: &Board) -> Vec<String> {
        let now = clock::now();
        board
            .runs
            .iter()
            .filter(|run| run.repo == project.index && self.include(run))
            .filter_map(|run| live_warning(run, now))
            .collect()
    }

    fn include(&self, run: &Run) -> bool {
        let is_on_branch = self.branch.is_some() && run.work_branch.as_deref() == self.branch;
        let is_harness_on_base = run.claims.harness.is_some()
            && self.merged_into.is_some()
            && run.branch() == self.merged_into;
        self.run == Some(run.id()) || is_on_branch || is_harness_on_base
    }
}

/// Whether git signs this repository's commits, and so may ask for a passphrase.
pub fn signs_commits(project: &Project) -> bool {
    let repo = project.location.open();
    repo.is_ok_and(|repo| program::signs(&repo))
}

/// Lays out all that the operator reads before answering.
pub fn page_with_warnings(action: &dyn PlannedAction, warnings: &[String], width: usize) -> Page {
    let mut page = Page::new(width);
    for warning in warnings {
        page.hang([span("! ", Role::Warn)], [span(warning, Role::Warn)]);
    }
    page.gap();
    action.fill_page(&mut page);
    page
}
