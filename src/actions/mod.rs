//! A person's decisions, written once for the console and the commands.
//!
//! `prepare` makes the plan that the operator is shown, and changes nothing. `carry_out` takes the
//! lock, reads the disk afresh, and refuses if what was shown is no longer so.

mod answer;
pub mod check;
pub mod explain;
pub mod fetch;
mod gate;
mod humanize;
mod propose;
pub mod resume;
pub mod rollback;
pub mod schedule;
pub mod start;
pub mod steer;
mod undo;
pub mod waive;

use std::io::IsTerminal;
use std::sync::Arc;

use crate::agent;
use crate::board::{self, Project};
use crate::git::{Repo, program, refs};
use crate::kernel::launch::LaunchPlan;
use crate::model::{
    Act, Board, CapReached, Changes, Decision, Gate, Merge, ObjectId, RefMove, Run, RunId,
    RunRequest, RunVersion,
};
use crate::pages::{Page, Role, brief, span};
use crate::record::run_dir::RunLock;
use crate::record::{JournalWriter, RepoStore};
use crate::rules::runs::live_warning;
use crate::{Error, Result};

/// The width at which the journal keeps a brief.
const RECORDED_WIDTH: usize = 100;

/// For what the operator's scripts may do too.
pub fn require_operator() -> Result<()> {
    agent::refuse_any_agent("only a person decides")
}

/// Only a person opens a gate.
pub fn require_person() -> Result<()> {
    require_operator()?;
    match std::io::stdin().is_terminal() {
        true => Ok(()),
        false => Err(
            Error::new("only a person decides, and this is not a terminal")
                .hint("run it yourself, at a prompt"),
        ),
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Request {
    Approve(Arc<Gate>),
    /// A tool gate's command, for the rest of the run.
    AllowForRun(Arc<Gate>),
    Reject(Arc<Gate>),
    Dismiss(Arc<Gate>),
    Rollback {
        run: Arc<Run>,
        work: Merge,
        to: rollback::Target,
    },
    Resume(Arc<Run>),
    /// The last decision, or the last on one run.
    Undo(Option<RunId>),
    Start(Box<RunRequest>),
    Stop(Arc<Run>),
    Note(Arc<Run>),
    Check(Arc<Gate>),
    /// With the finding's id.
    Defer(Arc<Gate>, String),
    Propose(Arc<Gate>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub request: Request,
    pub question: String,
    pub note: Note,
    /// Runs whose agents may still be at work.
    pub warnings: Vec<String>,
    /// Git may ask for a passphrase or a password.
    pub needs_terminal: bool,
    /// The second step of a production gate: the name that must be typed.
    pub challenge: Option<String>,
    work: Work,
}

/// Whether the operator is asked to type something, and what.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Note {
    NotAsked,
    Optional(&'static str),
    Required(&'static str),
}

#[derive(Debug, Clone, PartialEq)]
enum Work {
    Approve(Arc<Gate>, Result<Changes>),
    Close(Arc<Gate>, Act),
    Rollback(rollback::Preview),
    Resume(resume::Preview),
    Undo(Arc<Decision>),
    Start(Box<LaunchPlan>),
    /// A driven run's resumption.
    GoOn(Arc<Run>),
    /// A step gate's approval, with its node.
    Allow(Arc<Gate>, u32, Option<Result<Changes>>),
    Answer(Arc<Gate>, Act),
    Raise(Arc<Gate>, CapReached),
    Note(Arc<Run>),
    Stop(Arc<Run>),
    Check(ObjectId, check::CheckCommands),
    Waive(Arc<Gate>, Act),
    Propose(Box<propose::Preview>),
}

/// What the operator has typed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Consent {
    pub note: String,
    /// The answer to the plan's challenge.
    pub name: String,
}

#[derive(Debug)]
pub struct Done {
    pub message: String,
    pub then: Option<Handover>,
}

/// What is left for the console or the command to do.
#[derive(Debug)]
pub enum Handover {
    Start(resume::Launch),
    /// There is no agent, so the prompt is shown and copied.
    Prompt(String),
    Drive(RunLock),
    Try(check::Trial),
}

impl From<String> for Done {
    fn from(message: String) -> Self {
        Self {
            message,
            then: None,
        }
    }
}

pub fn prepare(project: &Project, board: &Board, request: Request) -> Result<Plan> {
    let (question, note, work) = match &request {
        Request::Approve(gate) => gate::plan_approval(project, gate)?,
        Request::AllowForRun(gate) => answer::plan_permit(gate, true)?,
        Request::Reject(gate) if gate.ask().is_some() => {
            answer::plan_denial(gate, Note::Required("Why? The agent is told."))
        }
        Request::Dismiss(gate) if gate.ask().is_some() => answer::plan_denial(gate, Note::NotAsked),
        Request::Reject(gate) => gate::plan_rejection(gate),
        Request::Dismiss(gate) => gate::plan_dismissal(gate),
        Request::Rollback { run, work, to } => rollback::plan(project, board, run, work, to)?,
        Request::Resume(run) if run.driven.is_some() => steer::plan_resumption(project, run)?,
        Request::Resume(run) => resume::plan(project, board, run)?,
        Request::Start(wish) => start::plan(project, wish)?,
        Request::Stop(run) => steer::plan_stop(run)?,
        Request::Note(run) => steer::plan_note(run)?,
        Request::Check(gate) => check::plan(project, board, gate)?,
        Request::Defer(gate, finding) => waive::plan_deferral(project, gate, finding)?,
        Request::Propose(gate) => propose::plan(project, gate)?,
        Request::Undo(run) => undo::plan(project, board, run.as_ref())?,
    };
    let commits = matches!(work, Work::Approve(..) | Work::Rollback(_));
    let needs_terminal = matches!(work, Work::Propose(_))
        || (commits
            && project
                .location
                .open()
                .is_ok_and(|repo| program::signs(&repo)));
    let challenge = match &work {
        Work::Allow(gate, ..) | Work::Answer(gate, Act::Permit { .. }) if gate.is_production() => {
            Some(gate.name().into())
        }
        _ => None,
    };
    let mut plan = Plan {
        request,
        question,
        note,
        warnings: vec![],
        needs_terminal,
        challenge,
        work,
    };
    plan.warnings = plan.live_warnings(project, board);
    Ok(plan)
}

impl Plan {
    /// The brief or preview. It is what the journal keeps.
    pub fn page(&self, width: usize) -> Page {
        let mut page = Page::new(width);
        for warning in &self.warnings {
            page.hang([span("! ", Role::Warn)], [span(warning, Role::Warn)]);
        }
        page.gap();
        match &self.work {
            Work::Approve(gate, changes) => {
                brief::brief(&mut page, gate, Some(changes), crate::clock::now())
            }
            Work::Close(gate, act) => gate::closing_page(&mut page, gate, act),
            Work::Rollback(preview) => preview.page(&mut page),
            Work::Resume(preview) => preview.page(&mut page),
            Work::Undo(decision) => undo::page(&mut page, decision),
            Work::Start(plan) => plan.preview(&mut page),
            Work::GoOn(run) => steer::page(&mut page, run, steer::resumption_effect(run)),
            Work::Allow(gate, _, changes) => {
                brief::brief(&mut page, gate, changes.as_ref(), crate::clock::now())
            }
            Work::Answer(gate, _) | Work::Raise(gate, _) => {
                brief::outline(&mut page, gate, crate::clock::now())
            }
            Work::Note(run) => steer::page(
                &mut page,
                run,
                "Every agent that is called from now on is told it.",
            ),
            Work::Stop(run) if run.driven.is_none() => {
                page.line([span(
                    "Its loop is cancelled, as humanize would do it. No process is ended.",
                    Role::Text,
                )]);
                page.gap();
                crate::pages::run::verdict(&mut page, run, crate::clock::now());
            }
            Work::Stop(run) => steer::page(
                &mut page,
                run,
                "Its agents and commands are ended. Its work is kept, and it can be resumed.",
            ),
            Work::Check(_, known) => check::page(&mut page, known),
            Work::Waive(gate, act) => waive::page(&mut page, gate, act),
            Work::Propose(preview) => preview.page(&mut page),
        }
        page
    }

    /// Whether the text answers the challenge: the run's id, or the part after its loop's.
    pub fn is_named_by(&self, text: &str) -> bool {
        self.challenge.as_ref().is_none_or(|id| {
            [
                id.as_str(),
                id.split_once('/').map_or(&**id, |(_, name)| name),
            ]
            .iter()
            .any(|name| text.trim().eq_ignore_ascii_case(name))
        })
    }

    /// Whether the note is a sum of dollars, and no reason.
    pub fn wants_amount(&self) -> bool {
        matches!(self.work, Work::Raise(..))
    }

    /// Whether it opens a gate or moves a branch, as opposed to starting, stopping or steering a run.
    pub fn needs_person(&self) -> bool {
        match &self.work {
            Work::GoOn(run) => run
                .ending()
                .is_some_and(|own| own.is_at_gate() || own.is_final()),
            Work::Start(_) | Work::Stop(_) | Work::Note(_) | Work::Check(..) => false,
            _ => true,
        }
    }

    pub fn require_authority(&self) -> Result<()> {
        match &self.work {
            _ if self.needs_person() => require_person(),
            // An agent may not let itself out of another harness's loop.
            Work::Stop(run) if run.driven.is_some() => Ok(()),
            // `launch` has its own rule on who may start a run.
            Work::Start(_) => Ok(()),
            _ => require_operator(),
        }
    }

    /// The same plan for things as they are now, after this one has gone stale.
    pub fn afresh(&self, project: &Project) -> Option<Self> {
        let board = board::read(std::slice::from_ref(project));
        prepare(project, &board, self.request.renewed(&board)?).ok()
    }

    /// For every run that the plan names, or that shares its branch.
    fn live_warnings(&self, project: &Project, board: &Board) -> Vec<String> {
        let (named, branch) = match &self.work {
            Work::Stop(run) => return Vec::from_iter(humanize::stop_warning(run)),
            Work::Approve(gate, _) | Work::Close(gate, _) => (
                Some(gate.runs[0].id()),
                gate.work().map(|work| &*work.branch),
            ),
            Work::Propose(preview) => (None, Some(preview.gate.name())),
            Work::Rollback(preview) => (None, Some(&*preview.work.branch)),
            Work::Resume(preview) => (Some(preview.run.id()), preview.run.work_branch.as_deref()),
            Work::Undo(decision) => (
                None,
                decision.moves.as_ref().and(decision.branch.as_deref()),
            ),
            _ => (None, None),
        };
        // A merge changes the files under a harness that works on the base.
        let base = if let Work::Approve(gate, _) = &self.work {
            gate.merge().map(|own| &*own.base)
        } else {
            None
        };
        let is_touched = |run: &&Arc<Run>| {
            let is_on_base = run.claims.harness.is_some() && base.is_some() && run.branch() == base;
            Some(run.id()) == named
                || (branch.is_some() && run.work_branch.as_deref() == branch)
                || is_on_base
        };
        let now = crate::clock::now();
        board
            .runs
            .iter()
            .filter(|run| run.repo == project.index)
            .filter(is_touched)
            .filter_map(|run| live_warning(run, now))
            .collect()
    }
}

pub fn carry_out(project: &Project, plan: &Plan, consent: &Consent) -> Result<Done> {
    plan.require_authority()?;
    let note = consent.note.trim();
    if !plan.is_named_by(&consent.name) {
        return Err(Error::new("that is not the run's name").hint("nothing was changed"));
    }
    if let (Note::Required(prompt), "") = (plan.note, note) {
        return Err(Error::new(format!("a reason is needed. {prompt}")).hint("give it with -m"));
    }
    // These are no decisions, and so do not wait for one.
    match &plan.work {
        Work::Start(preview) => return start::carry_out(project, preview),
        Work::Stop(run) if run.driven.is_none() => return humanize::cancel(run),
        Work::Stop(run) => return steer::stop(project, run.id()),
        Work::Check(commit, known) => return Ok(check::carry_out(commit, known, note)),
        _ => {}
    }
    let repo = project
        .location
        .common_dir
        .as_ref()
        .map(|_| project.location.open())
        .transpose()?;
    let writer = JournalWriter::open(
        RepoStore::open(&project.config.state_dir, &project.location)?,
        was_made(&repo),
    )?;
    let board = board::read(std::slice::from_ref(project));
    if plan.live_warnings(project, &board).len() > plan.warnings.len() {
        return Err(Error::stale(
            "a run has started writing since this was shown",
        ));
    }
    let session = Session {
        project,
        plan,
        note,
        repo,
        writer,
        board,
    };
    match &plan.work {
        Work::Approve(gate, _) => gate::approve(&session, gate),
        Work::Close(gate, act) => gate::close(&session, gate, act.clone()),
        Work::Rollback(preview) => rollback::carry_out(&session, preview),
        Work::Resume(preview) => resume::carry_out(&session, preview),
        Work::Undo(decision) => undo::carry_out(&session, decision),
        Work::GoOn(run) => steer::resume(&session, run),
        Work::Allow(gate, node, _) => steer::allow(&session, gate, *node),
        Work::Answer(gate, act) => answer::answer(&session, gate, act.clone()),
        Work::Raise(gate, reached) => answer::raise(&session, gate, *reached),
        Work::Note(run) => steer::note(&session, run),
        Work::Waive(gate, act) => waive::carry_out(&session, gate, act.clone()),
        Work::Propose(preview) => propose::carry_out(&session, preview),
        Work::Start(_) | Work::Stop(_) | Work::Check(..) => {
            Err(Error::new("that is not a decision"))
        }
    }
}

/// One decision being carried out, under the lock.
struct Session<'a> {
    project: &'a Project,
    plan: &'a Plan,
    note: &'a str,
    repo: Option<Repo>,
    writer: JournalWriter,
    /// As read after the lock was taken.
    board: Board,
}

impl Session<'_> {
    fn repo(&self) -> Result<&Repo> {
        self.repo
            .as_ref()
            .ok_or_else(|| Error::new("this folder is not in a git repository"))
    }

    fn decision(&self, act: Act, runs: Vec<RunVersion>, work: Option<&Merge>) -> Decision {
        let account = || {
            std::env::var("USER")
                .unwrap_or_else(|_| format!("user {}", rustix::process::getuid().as_raw()))
        };
        Decision {
            id: new_id(),
            at: crate::clock::now(),
            who: program::identity(self.repo.as_deref()).unwrap_or_else(account),
            why: Some(self.note.to_owned()).filter(|note| !note.is_empty()),
            act,
            gate: None,
            runs,
            branch: work.map(|work| work.branch.to_string()),
            commit: work.map(|work| work.tip.clone()),
            moves: None,
            brief: self.plan.page(RECORDED_WIDTH).to_string(),
            undone: false,
            link: None,
        }
    }

    fn record(&self, decision: &Decision, act: impl FnOnce() -> Result<()>) -> Result<()> {
        self.writer
            .record(decision, || act().map(|()| None), was_made(&self.repo))
    }

    /// The run as it is now, provided that nobody has decided on it since it was shown.
    fn undecided(&self, shown: &Run) -> Result<&Arc<Run>> {
        match self.board.run_now(shown) {
            Some(run) if run.decisions.len() == shown.decisions.len() => Ok(run),
            Some(_) => Err(Error::stale(format!(
                "another decision was made on {} since this was shown",
                shown.id()
            ))),
            None => Err(Error::new(format!("{} is gone", shown.id()))),
        }
    }
}

/// How the journal asks git whether a ref has moved.
fn was_made(repo: &Option<Repo>) -> impl Fn(&RefMove) -> bool {
    move |movement| {
        repo.as_ref()
            .is_some_and(|repo| refs::was_made(repo, movement))
    }
}

/// Sorts by time, and is safe in a ref's name.
fn new_id() -> String {
    format!(
        "{}-{}",
        crate::clock::now().format("%Y%m%d-%H%M%S"),
        &uuid::Uuid::new_v4().simple().to_string()[..8]
    )
}

fn version(run: &Run) -> RunVersion {
    RunVersion {
        id: run.id().clone(),
        verdict: run.verdict.as_ref().map(|verdict| verdict.fingerprint),
        confidence: run.score(),
        dropped: vec![],
    }
}

impl Request {
    fn renewed(&self, board: &Board) -> Option<Self> {
        let gate = |shown: &Gate| board.gate_now(shown).cloned();
        let run = |shown: &Run| board.run_now(shown).cloned();
        Some(match self {
            Self::Approve(shown) => Self::Approve(gate(shown)?),
            Self::AllowForRun(shown) => Self::AllowForRun(gate(shown)?),
            Self::Reject(shown) => Self::Reject(gate(shown)?),
            Self::Dismiss(shown) => Self::Dismiss(gate(shown)?),
            Self::Defer(shown, finding) => Self::Defer(gate(shown)?, finding.clone()),
            Self::Propose(shown) => Self::Propose(gate(shown)?),
            Self::Resume(shown) => Self::Resume(run(shown)?),
            Self::Rollback {
                run: shown,
                work,
                to,
            } => {
                let run = run(shown)?;
                Self::Rollback {
                    work: run.work.clone().filter(|now| now.branch == work.branch)?,
                    run,
                    to: to.clone(),
                }
            }
            // The last decision is now another, which the operator did not ask to undo.
            Self::Undo(_) | Self::Start(_) | Self::Stop(_) | Self::Note(_) | Self::Check(_) => {
                return None;
            }
        })
    }
}
