//! Rolls a loop's branch back to an earlier commit, after saving all that this drops.

mod target;

use std::sync::Arc;

use super::shared::action::{AffectedRuns, Confirmation, Done, PlannedAction, signs_commits};
use super::shared::gate;
use super::shared::session::{DecisionSession, new_decision_id, run_version};
use super::shared::steer::RunControl;
use crate::board::Project;
use crate::git::branch_move::{self, BranchMove};
use crate::git::refs;
use crate::model::{
    Act, Board, Commit, Decision, DroppedAttempt, Merge, Run, RunId, RunState, RunVersion, count,
};
use crate::pages::run::{commit_row, more};
use crate::pages::{Page, Role, span, text};
use crate::rules::rollback::BranchCommit;
use crate::{Error, Result, kernel};
use target::{BranchReader, works_on};

pub use target::{RollbackTarget, branch_commits};

const MAX_LISTED_FILES: usize = 20;

/// The line under a commit starts below its subject, past the short id and a space.
const SUBJECT_INDENT: usize = 8;

#[derive(Debug)]
pub(super) struct RollBackBranch {
    run: Arc<Run>,
    work: Merge,
    /// The last commit that is kept.
    target: Commit,
    dropped_commits: Vec<BranchCommit>,
    /// The files with uncommitted edits, which are dropped too.
    edited_files: Vec<String>,
    /// The runs that lose work, each with the attempts that it loses. The named run comes first.
    affected_runs: Vec<RunVersion>,
}

impl RollBackBranch {
    pub(super) fn prepare(
        project: &Project,
        board: &Board,
        run: &Arc<Run>,
        work: &Merge,
        to: &RollbackTarget,
    ) -> Result<Self> {
        let branch = &work.branch;
        let reader = BranchReader::open(project, board, work)?;
        // The settings are not asked for the base, since an agent can write `loopdeck.toml`.
        if reader.repo.default_base()?.as_ref() == Some(branch) {
            let cause = format!("{branch} is the repository's main line, which never moves back");
            return Err(Error::new(cause));
        }
        require_idle(board, branch)?;

        let line = reader.branch_commits()?;
        let index = to.locate(&line, run, branch)?;
        let target = line.0[index].commit.clone();
        let dropped_commits = reader.steps_after(&target)?;
        let edited_files = match refs::checkout_to_move(&reader.repo, branch)? {
            Some(checkout) => branch_move::edited_files(&checkout, &reader.state_dirs)?,
            None => vec![],
        };

        let version_after = |run: &Run, kept_node| RunVersion {
            dropped: line.dropped(run, index, kept_node),
            ..run_version(run)
        };
        let mut affected_runs = vec![version_after(run, to.node())];
        for other_run in &reader.runs {
            if other_run.id() != run.id() && line.affects(other_run, index) {
                affected_runs.push(version_after(other_run, None));
            }
        }

        // Later nodes may have made no commit, and rolling back to a node still drops those.
        let drops_nodes = to.node().is_some() && !affected_runs[0].dropped.is_empty();
        if dropped_commits.is_empty() && edited_files.is_empty() && !drops_nodes {
            let commit = target.id.short();
            let cause = format!("{branch} is at {commit} already, with nothing uncommitted");
            return Err(Error::new(cause).hint("pick an earlier commit"));
        }
        Ok(Self {
            run: run.clone(),
            work: work.clone(),
            target,
            dropped_commits,
            edited_files,
            affected_runs,
        })
    }

    fn list_dropped_commits(&self, page: &mut Page) {
        let commits = count(self.dropped_commits.len(), "commit");
        page.heading(&format!("Drops {commits}"));
        for step in &self.dropped_commits {
            page.rows.push(commit_row(&step.commit, None, page.width));
            let origin = if step.runs.is_empty() {
                let caution = "not tied to any run, so it may be a person's work";
                span(caution, Role::Warn)
            } else {
                let runs: Vec<_> = step.runs.iter().map(RunId::as_str).collect();
                span(format!("from {}", runs.join(", ")), Role::Dim)
            };
            page.hang([text::spaces(SUBJECT_INDENT)], [origin]);
        }
    }

    fn list_edited_files(&self, page: &mut Page) {
        if self.edited_files.is_empty() {
            return;
        }
        let files = count(self.edited_files.len(), "file");
        page.heading(&format!("Drops uncommitted edits to {files}"));
        for file in self.edited_files.iter().take(MAX_LISTED_FILES) {
            page.row([span(file, Role::Warn)]);
        }
        more(page, self.edited_files.len(), MAX_LISTED_FILES);
    }

    fn list_dropped_nodes(&self, page: &mut Page) {
        let loses_nodes = |run: &&RunVersion| run.dropped.iter().any(DroppedAttempt::is_at_node);
        let runs: Vec<_> = self.affected_runs.iter().filter(loses_nodes).collect();
        if runs.is_empty() {
            return;
        }
        page.heading("No longer done");
        for run in runs {
            let attempts = run.dropped.iter().filter(|attempt| attempt.is_at_node());
            let mut nodes: Vec<_> = attempts.map(|attempt| attempt.node.to_string()).collect();
            nodes.dedup();
            let noun = if nodes.len() == 1 { "node" } else { "nodes" };
            let summary = format!("{}: {noun} {}", run.id, nodes.join(", "));
            page.line([span(summary, Role::Text)]);
        }
    }

    /// Refuses unless a run or a gate on the board still has the branch at the tip that was shown.
    fn require_unmoved(&self, board: &Board) -> Result<()> {
        let of_runs = board.runs.iter().filter_map(|run| run.work.as_ref());
        let of_gates = board.gates.iter().filter_map(|gate| gate.merge());
        let is_as_shown = of_runs
            .chain(of_gates)
            .any(|work| work.branch == self.work.branch && work.tip == self.work.tip);
        if !is_as_shown {
            return Err(gate::has_moved(&self.work.branch));
        }
        Ok(())
    }
}

impl PlannedAction for RollBackBranch {
    fn question(&self) -> String {
        let commit = self.target.id.short();
        format!("Roll {} back to {commit}?", self.work.branch)
    }

    fn fill_page(&self, page: &mut Page) {
        page.heading("Goes back to");
        page.rows.push(commit_row(&self.target, None, page.width));
        self.list_dropped_commits(page);
        self.list_edited_files(page);
        self.list_dropped_nodes(page);

        page.gap();
        let reassurance = "All of it is saved first, and undo brings it back. Untracked files and \
                           the runs' own files stay.";
        page.line([span(reassurance, Role::Dim)]);
    }

    fn warnings(&self, project: &Project, board: &Board) -> Vec<String> {
        let affected = AffectedRuns {
            branch: Some(&self.work.branch),
            ..AffectedRuns::default()
        };
        affected.live_warnings(project, board)
    }

    /// The runs' own files may have to be committed again, on top of the target.
    fn needs_terminal(&self, project: &Project) -> bool {
        signs_commits(project)
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let session = DecisionSession::open(self, confirmation)?;
        let Merge { branch, tip, .. } = &self.work;
        session.require_undecided(&self.run)?;
        require_idle(&session.board, branch)?;
        self.require_unmoved(&session.board)?;

        let repo = session.repo()?;
        let state_dirs = session.project.settings()?.state_dirs;
        if let Some(log) = driven_run_on(&session.board, branch).and_then(Run::run_log) {
            let context = session.project.context()?;
            kernel::family::stop_children(&context, log, |_| true);
            kernel::settle_after_kill(&context, log)?;
        }

        let branch_move = BranchMove::new(repo, branch, tip)?;
        let new_tip = branch_move.commit_keeping_runs(&self.target.id, tip, &state_dirs)?;
        let new_state = branch_move.reset_to(&new_tip, &branch_move.before, &state_dirs)?;
        branch_move.require_no_overwrite(&new_state)?;

        let id = new_decision_id();
        let saved_ref = format!("refs/loopdeck/rollback/{id}");
        branch_move.save(&saved_ref, tip, session.lock_file())?;

        let act = Act::Rollback {
            target: self.target.id.clone(),
            saved_ref,
            saved: branch_move.before.clone(),
        };
        let decision = Decision {
            id,
            moves: Some(branch_move.ref_move(&new_state)),
            ..session.decision(act, self.affected_runs.clone(), Some(&self.work))
        };
        session.record_effect(&decision, || {
            branch_move.apply(&new_state, session.lock_file())
        })?;

        let commit = self.target.id.short();
        Ok(format!("Rolled {branch} back to {commit}. Undo brings it back.").into())
    }
}

/// Says why a run cannot be rolled back.
pub fn refusal(run: &Run) -> Error {
    if run.driven.is_some() && run.state == RunState::Running {
        return RunControl::RollBack.refusal(run);
    }
    if run.has_reached_base {
        let cause = "this run's work has reached the base, which never moves back";
        return Error::new(cause).hint("use git revert");
    }
    match run.branch() {
        Some(branch) => Error::new(format!(
            "there is no loop branch with unmerged commits to roll back: the run names {branch}"
        )),
        None => Error::new("this run has no branch of its own to roll back"),
    }
}

/// Refuses while loopdeck is driving a run on the branch.
fn require_idle(board: &Board, branch: &str) -> Result<()> {
    match driven_run_on(board, branch) {
        Some(run) if run.state == RunState::Running => Err(refusal(run)),
        _ => Ok(()),
    }
}

fn driven_run_on<'b>(board: &'b Board, branch: &str) -> Option<&'b Run> {
    let mut runs = board.runs.iter().map(Arc::as_ref);
    runs.find(|run| run.driven.is_some() && works_on(run, branch))
}
