//! A prepared action as the console and the commands see it, and the checks that every action
//! passes before it is carried out.

use std::sync::Arc;

use super::queue::QueueEdit;
use super::shared::action::{
    Confirmation, Done, Draft, NotePrompt, PlannedAction, Variant, page_with_warnings,
};
use super::shared::authority::Authority;
use super::shared::checks::CheckRequest;
use super::{Request, prepare};
use crate::board::{self, Project};
use crate::config::MergeStyle;
use crate::model::Board;
use crate::pages::Page;
use crate::{Error, Result};

/// What the operator is shown and asked before an action is carried out.
#[derive(Debug, Clone)]
pub struct Plan {
    pub request: Request,
    pub question: String,
    pub note: NotePrompt,
    /// These mostly name runs whose agents may still be at work.
    pub warnings: Vec<String>,
    /// Git may ask for a passphrase or a password.
    pub needs_terminal: bool,
    /// The name that must be typed, as the second step of a production gate.
    pub challenge: Option<String>,
    pub draft: Option<Draft>,
    action: Arc<dyn PlannedAction>,
}

/// A plan equals only its own clones, since two that were prepared apart may have seen different
/// things on disk.
impl PartialEq for Plan {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.action, &other.action)
    }
}

/// What the operator has typed in answer to a plan.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Consent {
    pub note: String,
    /// The answer to the plan's challenge.
    pub name: String,
    /// The plan's draft, if the operator has edited it.
    pub text: Option<String>,
}

impl Plan {
    pub(super) fn new(
        project: &Project,
        board: &Board,
        request: Request,
        action: Arc<dyn PlannedAction>,
    ) -> Self {
        Self {
            request,
            question: action.question(),
            note: action.note(),
            warnings: action.warnings(project, board),
            needs_terminal: action.needs_terminal(project),
            challenge: action.challenge().map(str::to_owned),
            draft: action.draft(),
            action,
        }
    }

    /// Lays out the warnings and the brief or preview. The journal keeps the same page.
    pub fn page(&self, width: usize) -> Page {
        page_with_warnings(&*self.action, &self.warnings, width)
    }

    /// The other way to do this, with its name and the request that plans it.
    pub fn variant(&self) -> Option<(&'static str, Request)> {
        let variant = self.action.variant()?;
        let request = match (&self.request, variant) {
            (Request::Approve(gate) | Request::Merge(gate, _), Variant::Squash) => {
                Request::Merge(gate.clone(), MergeStyle::Squash)
            }
            (Request::Approve(gate) | Request::Merge(gate, _), Variant::MergeCommit) => {
                Request::Merge(gate.clone(), MergeStyle::Commit)
            }
            (Request::Approve(gate) | Request::Merge(gate, _), Variant::Update) => {
                Request::Update(gate.clone())
            }
            (Request::Resume(run), Variant::AllNodes | Variant::OwnAgent) => {
                Request::ResumeAllNodes(run.clone())
            }
            (Request::ResumeAllNodes(run), Variant::OneMaker) => Request::Resume(run.clone()),
            (Request::Start(request), Variant::Enqueue) => {
                Request::Queue(QueueEdit::Add(request.clone()))
            }
            (Request::Queue(QueueEdit::Add(request)), Variant::StartNow) => {
                Request::Start(request.clone())
            }
            _ => return None,
        };
        Some((variant.label(), request))
    }

    /// Whether `typed` answers the challenge, if there is one. For `LOOP-51/fix`, `fix` will do.
    pub fn is_named_by(&self, typed: &str) -> bool {
        let Some(id) = &self.challenge else {
            return true;
        };
        let typed = typed.trim();
        typed.eq_ignore_ascii_case(id)
            || id
                .split_once('/')
                .is_some_and(|(_, name)| typed.eq_ignore_ascii_case(name))
    }

    /// The check that `carry_out` will run first. A command runs it before it asks.
    pub fn check_first(&self) -> Option<&CheckRequest> {
        self.action.check_first()
    }

    /// Whether the note is an amount in dollars rather than a reason.
    pub fn wants_amount(&self) -> bool {
        self.action.wants_amount()
    }

    /// Whether the plan opens a gate or moves a branch, as opposed to starting, stopping or
    /// steering a run.
    pub fn needs_person(&self) -> bool {
        self.action.authority() == Authority::Person
    }

    /// Refuses unless whoever runs this process may carry the plan out.
    pub fn require_authority(&self) -> Result<()> {
        self.action.authority().require()
    }

    /// Whether a command shows the page and asks first. The console always does.
    pub fn needs_confirmation(&self) -> bool {
        self.action.needs_confirmation() || !self.warnings.is_empty()
    }

    /// Prepares the same request again from what is on disk, after this plan has gone stale.
    pub fn afresh(&self, project: &Project) -> Option<Self> {
        self.try_afresh(project).ok()
    }

    /// Does the same, and says why if the request can no longer be met.
    pub fn try_afresh(&self, project: &Project) -> Result<Self> {
        let board = board::read_for_runs(project, &self.request.runs_concerned());
        let gone = || Error::new("the gate no longer waits").hint("nothing was changed");
        prepare(
            project,
            &board,
            self.request.renewed(&board).ok_or_else(gone)?,
        )
    }
}

/// Does what the plan has shown. If that has changed meanwhile, the error is marked as stale.
pub fn carry_out(project: &Project, plan: &Plan, consent: &Consent) -> Result<Done> {
    plan.require_authority()?;
    if !plan.is_named_by(&consent.name) {
        return Err(Error::new("that is not the run's name").hint("nothing was changed"));
    }
    let note = consent.note.trim();
    if let NotePrompt::Required(prompt) = plan.note
        && note.is_empty()
    {
        return Err(Error::new(format!("a reason is needed. {prompt}")).hint("give it with -m"));
    }

    plan.action.carry_out(Confirmation {
        project,
        note,
        text: consent.text.as_deref(),
        warnings: &plan.warnings,
        runs: &plan.request.runs_concerned(),
    })
}
