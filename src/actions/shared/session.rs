//! Carries out one decision under the repository's lock: look again, record the intent, act, and
//! record the result.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use super::action::{Confirmation, PlannedAction, page_with_warnings};
use super::gate;
use crate::board::{self, Project};
use crate::git::{Repo, refs};
use crate::model::{Act, Board, Decision, Merge, RefMove, Resumption, Run, RunVersion};
use crate::record::run_dir::RunLock;
use crate::record::{JournalWriter, RepoStore};
use crate::{Error, Result, clock, secrets};

/// The width at which a brief is laid out for the journal.
pub const RECORDED_WIDTH: usize = 100;

/// A driver holds its run's lock for a moment after the run has ended, and a console takes it for a
/// moment to see whether the run is live.
const RUN_LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// The random hex digits that tell apart the decisions of one second.
const ID_RANDOM_CHARS: usize = 8;

/// While this exists, nobody else can decide anything in the repository.
pub struct DecisionSession<'a> {
    pub project: &'a Project,
    /// What the operator has typed. It may be empty.
    pub note: &'a str,
    /// The warnings that the operator has seen.
    pub warnings: &'a [String],
    action: &'a dyn PlannedAction,
    /// A folder outside git has none.
    repo: Option<Repo>,
    writer: JournalWriter,
    /// The board as it was read after the lock was taken. It may lack the driven runs that the
    /// decision is not about.
    pub board: Board,
}

impl<'a> DecisionSession<'a> {
    /// Takes the lock and reads the board again. Refuses if that brings a warning that was not
    /// shown.
    pub fn open(action: &'a dyn PlannedAction, confirmation: Confirmation<'a>) -> Result<Self> {
        let Confirmation {
            project,
            note,
            warnings,
            runs,
            ..
        } = confirmation;
        let repo = match project.location.common_dir {
            Some(_) => Some(project.location.open()?),
            None => None,
        };
        let store = RepoStore::open(&project.config.state_dir, &project.location)?;
        let (writer, board) = JournalWriter::open_and_read(
            store,
            |movement| was_made(repo.as_ref(), movement),
            || board::read_for_runs(project, runs),
        )?;
        if action.warnings(project, &board).len() > warnings.len() {
            let cause = "a run has started writing since this was shown";
            return Err(Error::stale(cause));
        }
        Ok(Self {
            project,
            note,
            warnings,
            action,
            repo,
            writer,
            board,
        })
    }

    pub fn repo(&self) -> Result<&Repo> {
        self.repo
            .as_ref()
            .ok_or_else(|| Error::new("this folder is not in a git repository"))
    }

    pub fn store(&self) -> &RepoStore {
        &self.writer.store
    }

    pub fn writer(&self) -> &JournalWriter {
        &self.writer
    }

    /// The session's lock. A git process that moves a ref inherits it, so that the lock is held
    /// until git is done even if this process is killed.
    pub fn lock_file(&self) -> &File {
        self.writer.lock.file().file()
    }

    /// Takes the lock that a driven run's driver holds, so that the run can be driven on.
    pub fn lock_run(&self, run: &Run) -> Result<RunLock> {
        let lock = self.store().run_dir(run.id()).lock(RUN_LOCK_PATIENCE)?;
        lock.ok_or_else(|| Error::new(format!("{} is running", run.id())))
    }

    /// Returns the run as it is now, provided that nobody has decided on it since it was shown.
    pub fn require_undecided(&self, shown: &Run) -> Result<&Arc<Run>> {
        let id = shown.id();
        let Some(run) = self.board.current_run(shown) else {
            return Err(Error::new(format!("{id} is gone")));
        };
        if run.decisions.len() != shown.decisions.len() {
            let cause = format!("another decision was made on {id} since this was shown");
            return Err(Error::stale(cause));
        }
        Ok(run)
    }

    /// Drafts the journal's record, with the operator's name, the note and the page that was shown.
    pub fn decision(&self, act: Act, runs: Vec<RunVersion>, work: Option<&Merge>) -> Decision {
        Decision {
            id: new_decision_id(),
            at: clock::now(),
            who: Repo::operator_identity(self.repo.as_ref()).unwrap_or_else(account_name),
            why: Some(secrets::mask(self.note).into_owned()).filter(|note| !note.is_empty()),
            act,
            gate: None,
            runs,
            branch: work.map(|work| work.branch.to_string()),
            commit: work.map(|work| work.tip.clone()),
            moves: None,
            brief: secrets::mask(
                &page_with_warnings(self.action, self.warnings, RECORDED_WIDTH).to_string(),
            )
            .into_owned(),
            undone: false,
            link: None,
        }
    }

    /// Drafts the decision to resume a run at `node`. It also answers any gate at which the run
    /// waits, and sends the comments that were left there.
    pub fn resume_decision(&self, run: &Run, node: Option<u32>) -> Decision {
        let gate = self.board.gate_of(run);
        let resumption = Resumption {
            node,
            ..gate.map(|gate| gate::resumption(gate)).unwrap_or_default()
        };
        let work = run.work.as_ref().or(gate.and_then(|gate| gate.work()));
        Decision {
            gate: gate.map(|gate| gate.id.clone()),
            ..self.decision(Act::Resume(resumption), vec![run_version(run)], work)
        }
    }

    /// Records a decision that takes effect just by being in the journal.
    pub fn record(&self, decision: &Decision) -> Result<()> {
        self.record_effect(decision, || Ok(()))
    }

    /// Records the intent, runs `effect`, and records whether it worked.
    pub fn record_effect(
        &self,
        decision: &Decision,
        effect: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.record_linked_effect(decision, || effect().map(|()| None))?;
        Ok(())
    }

    /// Works like `record_effect`, for an effect that may give a link to what it has made. The link
    /// is recorded and returned.
    pub fn record_linked_effect(
        &self,
        decision: &Decision,
        effect: impl FnOnce() -> Result<Option<String>>,
    ) -> Result<Option<String>> {
        let mut link = None;
        let act = || {
            link = effect()?;
            Ok(link.clone())
        };
        let has_moved = |movement: &RefMove| was_made(self.repo.as_ref(), movement);
        self.writer.record(decision, act, has_moved)?;
        Ok(link)
    }
}

/// Makes an id that sorts by time and is safe in a ref's name.
pub fn new_decision_id() -> String {
    let time = clock::now().format("%Y%m%d-%H%M%S");
    let random = uuid::Uuid::new_v4().simple().to_string();
    format!("{time}-{}", &random[..ID_RANDOM_CHARS])
}

/// Notes how a run stands, so that a decision applies to this verdict and not to a later one.
pub fn run_version(run: &Run) -> RunVersion {
    RunVersion {
        id: run.id().clone(),
        verdict: run.verdict.as_ref().map(|verdict| verdict.fingerprint),
        confidence: run.score(),
        dropped: vec![],
    }
}

/// Whether git shows that a ref has made this move. The journal asks after a failure or a kill.
fn was_made(repo: Option<&Repo>, movement: &RefMove) -> bool {
    repo.is_some_and(|repo| refs::was_made(repo, movement))
}

/// Names the operator where git has no name for them.
fn account_name() -> String {
    std::env::var("USER").unwrap_or_else(|_| format!("user {}", rustix::process::getuid().as_raw()))
}
