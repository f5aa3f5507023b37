//! Resumes a watched run, by opening the operator's own agent with a prompt that says where to go
//! on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fs_err as fs;

use super::shared::action::{
    AffectedRuns, Confirmation, Done, Handover, NotePrompt, PlannedAction, Variant,
};
use super::shared::agent_launch::{self, is_in_tmux};
use super::shared::gate;
use super::shared::humanize::HumanizeLoop;
use super::shared::session::DecisionSession;
use crate::board::{self, Project};
use crate::config::UserCommand;
use crate::git::{program, refs};
use crate::log::OrLog;
use crate::model::{Board, Decision, Gate, Outcome, Place, Run, RunState};
use crate::pages::text::clean;
use crate::pages::{Page, Role, span};
use crate::rules::resume::{prompt, restart};
use crate::{Error, Result};

pub use super::shared::agent_launch::AgentLaunch;

#[derive(Debug)]
pub(super) struct ResumeWatchedRun {
    run: Arc<Run>,
    /// If no agent is found, the prompt is shown and copied instead.
    agent: Option<UserCommand>,
    place: ResumePlace,
    /// The agent is told of the weakened tests and the comments at the run's gate.
    gate: Option<Arc<Gate>>,
    /// Why the work does not go to one of loopdeck's makers, as was asked.
    pub(super) obstacle: Option<Error>,
}

/// Where the agent is to work.
#[derive(Debug)]
struct ResumePlace {
    branch: Option<Arc<str>>,
    /// There is none if the branch is not checked out anywhere, and so needs a new worktree.
    checkout: Option<Arc<Path>>,
}

impl ResumePlace {
    fn find(project: &Project, run: &Run) -> Result<Self> {
        if run.claims.harness.is_some() {
            let rlcr = HumanizeLoop::read_resumable(project, run)?;
            return Ok(Self::in_checkout(rlcr.checkout));
        }
        let branch = match (&run.work_branch, &run.place) {
            (Some(branch), _) => branch,
            (None, Place::Checkout(checkout)) => return Ok(Self::in_checkout(checkout)),
            (None, Place::Branch { .. }) if run.has_reached_base => {
                return Ok(Self::in_checkout(&project.location.root));
            }
            (None, Place::Branch { name, .. }) => name,
        };

        let repo = project.location.open()?;
        let worktree = refs::worktrees(&repo)?
            .into_iter()
            .find(|worktree| worktree.branch.as_ref() == Some(branch));
        Ok(Self {
            branch: Some(branch.clone()),
            checkout: worktree.map(|worktree| worktree.path),
        })
    }

    fn in_checkout(checkout: &Path) -> Self {
        Self {
            branch: None,
            checkout: Some(checkout.into()),
        }
    }
}

impl ResumeWatchedRun {
    pub(super) fn prepare(project: &Project, board: &Board, run: &Arc<Run>) -> Result<Self> {
        let place = ResumePlace::find(project, run)?;
        Ok(Self {
            run: run.clone(),
            agent: agent_launch::find_agent(&project.config)?,
            place,
            gate: board.gate_of(run).cloned(),
            obstacle: None,
        })
    }

    /// Writes the prompt for an agent that works in `checkout`.
    fn prompt(&self, checkout: Option<&Path>, note: &str) -> String {
        let branch = self.place.branch.as_deref();
        let folder = self.run_folder_from(checkout);
        prompt(&self.run, branch, &folder, note, self.gate.as_deref())
            .lines()
            .map(|line| format!("{}\n", clean(line)))
            .collect()
    }

    /// The path by which an agent in `checkout` finds the run's files. It is absolute if they are
    /// elsewhere: an untracked run stays in the checkout where it was written, whatever its branch.
    fn run_folder_from(&self, checkout: Option<&Path>) -> PathBuf {
        let folder = &self.run.claims.folder;
        let Place::Checkout(written_in) = &self.run.place else {
            return folder.to_path_buf();
        };
        if checkout.is_some_and(|dir| *dir == **written_in || dir.join(folder).is_dir()) {
            folder.to_path_buf()
        } else {
            written_in.join(folder)
        }
    }

    /// Returns the agent's checkout, and makes one if there is an agent and its branch has none.
    fn ensure_checkout(&self, session: &DecisionSession) -> Result<Option<PathBuf>> {
        if let Some(checkout) = &self.place.checkout {
            return Ok(Some(checkout.to_path_buf()));
        }
        match &self.place.branch {
            Some(branch) if self.agent.is_some() => add_worktree(session, branch).map(Some),
            _ => Ok(None),
        }
    }
}

impl PlannedAction for ResumeWatchedRun {
    fn question(&self) -> String {
        let id = self.run.id();
        if let Some(harness) = &self.run.claims.harness {
            let round = harness.round;
            return match self.run.outcome() {
                None | Some(Outcome::Halted) => format!("Resume {id} at round {round}?"),
                Some(_) => format!("Resume {id} at round {round}, and so take back its pass?"),
            };
        }
        match restart(&self.run).redo {
            Some(node) => format!("Resume {id} at node {node}?"),
            None => format!("Resume {id}?"),
        }
    }

    fn note(&self) -> NotePrompt {
        NotePrompt::Optional("A note for the agent, if you like")
    }

    fn variant(&self) -> Option<Variant> {
        let is_at_merge_gate = self
            .gate
            .as_ref()
            .is_some_and(|gate| gate.merge().is_some());
        (is_at_merge_gate && self.obstacle.is_none()).then_some(Variant::OneMaker)
    }

    fn fill_page(&self, page: &mut Page) {
        if let Some(obstacle) = &self.obstacle {
            let why = format!("loopdeck cannot amend it itself: {}.", obstacle.cause);
            page.line([span(why, Role::Warn)]);
        }
        let checkout = self.place.checkout.as_deref();
        let effect = match &self.agent {
            Some(agent) => describe_launch(agent, checkout),
            None => describe_missing_agent(),
        };
        page.line([span(effect, Role::Text)]);
        page.gap();
        page.text(&self.prompt(checkout, ""), Role::Dim);
    }

    fn warnings(&self, project: &Project, board: &Board) -> Vec<String> {
        let affected = AffectedRuns {
            run: Some(self.run.id()),
            branch: self.run.work_branch.as_deref(),
            merged_into: None,
        };
        affected.live_warnings(project, board)
    }

    fn needs_confirmation(&self) -> bool {
        // Reopening another harness's run rewrites its ending.
        let rewrites_ending = self.run.claims.harness.is_some() && self.run.verdict.is_some();
        rewrites_ending || self.run.state == RunState::Waiting
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let run = session.require_undecided(&self.run)?;
        let node = restart(run).redo;
        if node != restart(&self.run).redo {
            let cause = format!("{} has gone on since this was shown", run.id());
            return Err(Error::stale(cause));
        }

        if let Some(gate) = &self.gate {
            gate::require_same_comments(&session, gate)?;
        }

        let decision = session.resume_decision(run, node);
        let checkout = self.ensure_checkout(&session)?;
        let prompt = self.prompt(checkout.as_deref(), session.note);
        let file_name = format!("prompt-{}.md", decision.id);
        let prompt_file = session.store().folder().join(file_name);
        fs::write(&prompt_file, &prompt)?;

        let (Some(agent), Some(dir)) = (&self.agent, checkout) else {
            session.record_effect(&decision, || reopen_harness(&session, run, &decision))?;
            return Ok(hand_over_prompt(prompt, &prompt_file));
        };
        let launch = AgentLaunch {
            agent: agent.clone(),
            dir,
            run: run.id().clone(),
            prompt,
            prompt_file,
        };
        if is_in_tmux() {
            session.record_effect(&decision, || {
                reopen_harness(&session, run, &decision)?;
                launch.open_tmux_window()
            })?;
            return Ok(format!("Resumed {} in a new tmux window.", run.id()).into());
        }
        session.record_effect(&decision, || reopen_harness(&session, run, &decision))?;
        Ok(Done {
            message: format!("Resumed {} with {}.", run.id(), agent.name),
            then: Some(Handover::Start(launch)),
        })
    }
}

fn describe_launch(agent: &UserCommand, checkout: Option<&Path>) -> String {
    let window = if is_in_tmux() {
        "in a new tmux window"
    } else {
        "here"
    };
    let folder = match checkout {
        Some(checkout) => checkout.display().to_string(),
        None => "a new worktree of the branch".into(),
    };
    let name = &agent.name;
    format!("Opens {name} {window}, in {folder}, with this prompt:")
}

fn describe_missing_agent() -> String {
    let programs: Vec<_> = agent_launch::built_in_programs().collect();
    format!(
        "Neither {} is on PATH, and resume_command is not set, so this prompt will be shown and copied:",
        programs.join(" nor ")
    )
}

/// Makes the run's loop live again, if it is humanize's. Any other run needs only the prompt.
fn reopen_harness(session: &DecisionSession, run: &Run, decision: &Decision) -> Result<()> {
    if run.claims.harness.is_none() {
        return Ok(());
    }
    HumanizeLoop::read_resumable(session.project, run)?.reopen(decision.at)
}

fn hand_over_prompt(prompt: String, prompt_file: &Path) -> Done {
    if is_in_tmux() {
        agent_launch::copy_through_tmux(prompt_file).or_log("copy the prompt through tmux");
    }
    let file = prompt_file.display();
    Done {
        message: format!("The prompt was sent to the clipboard, and is in {file}"),
        then: Some(Handover::Prompt(prompt)),
    }
}

/// Checks a branch out in a worktree of ours, since the operator's own checkout is never switched.
fn add_worktree(session: &DecisionSession, branch: &str) -> Result<PathBuf> {
    let repo = session.repo()?;
    // Someone may have checked it out since the plan was shown.
    if let Some(checkout) = refs::checkout_to_move(repo, branch)? {
        return Ok(checkout.to_path_buf());
    }

    let rolled_back = board::rolled_back_tips(&session.board.repos[0].decisions);
    let Some(tip) = repo.newest_tip(branch, &rolled_back)? else {
        return Err(Error::new(format!("the branch {branch} is gone")));
    };
    let name = agent_launch::safe_name(branch);
    let path = unused_path(&session.store().worktrees_folder(), &name);
    program::add_worktree(repo, &path, branch, &tip, session.lock_file())?;
    Ok(path)
}

/// Returns the first of `name`, `name-2`, `name-3` and so on that is not in the folder.
fn unused_path(folder: &Path, name: &str) -> PathBuf {
    let mut path = folder.join(name);
    let mut number = 1;
    while path.exists() {
        number += 1;
        path = folder.join(format!("{name}-{number}"));
    }
    path
}
