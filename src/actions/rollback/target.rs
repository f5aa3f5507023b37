//! Where a branch can be rolled back to: its commits, whose work each one is, and which of them the
//! operator has named.

use std::str::FromStr;
use std::sync::Arc;

use crate::board::Project;
use crate::config::StateDirs;
use crate::git::Repo;
use crate::git::history::Parents;
use crate::model::{Board, Commit, Merge, Run, RunId};
use crate::pages::text::clean;
use crate::rules::rollback::{BranchCommit, BranchCommits};
use crate::sources::loopstate::run_id;
use crate::sources::number_after;
use crate::{Error, Result};

/// Git takes no shorter start of a commit's id. A number with fewer digits is a node's.
const MIN_COMMIT_PREFIX_CHARS: usize = 4;

/// The words that may come before a node's number, as in `node 3` or `N3`.
const NODE_WORDS: [&str; 2] = ["node", "n"];

/// The last thing that a rollback keeps.
#[derive(Debug, Clone, PartialEq)]
pub enum RollbackTarget {
    Node(u32),
    /// This holds a commit's id, or the start of one.
    Commit(String),
}

impl FromStr for RollbackTarget {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_long_enough = text.len() >= MIN_COMMIT_PREFIX_CHARS;
        if !is_long_enough && let Ok(number) = text.parse() {
            return Ok(Self::Node(number));
        }
        if let Some(number) = number_after(text, &NODE_WORDS) {
            return Ok(Self::Node(number));
        }
        if is_long_enough && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(Self::Commit(text.to_ascii_lowercase()));
        }
        let cause = "give a node's number, or at least four digits of a commit's id";
        Err(Error::new(cause))
    }
}

impl RollbackTarget {
    pub(super) fn node(&self) -> Option<u32> {
        match self {
            Self::Node(number) => Some(*number),
            Self::Commit(_) => None,
        }
    }

    /// Returns the target's index in `line`. If it names no single commit, the error lists them
    /// all.
    pub(super) fn locate(&self, line: &BranchCommits, run: &Run, branch: &str) -> Result<usize> {
        let index = match self {
            Self::Node(number) => line.after_node(run, *number),
            Self::Commit(prefix) => only_commit_with_prefix(line, prefix),
        };
        if let Some(index) = index {
            return Ok(index);
        }

        let cause = match self {
            Self::Node(number) if run.nodes.iter().all(|node| node.number != *number) => {
                format!("{} has no node {number}", run.id())
            }
            Self::Node(number) => format!(
                "git does not show which commit ends node {number}, and loopdeck does not guess"
            ),
            Self::Commit(prefix) => {
                format!("{prefix} does not name one of the commits of {branch}")
            }
        };
        let mut hint = "give --to the last commit to keep:".to_owned();
        for BranchCommit { commit, .. } in &line.0 {
            hint += &format!("\n  {} {}", commit.id.short(), clean(&commit.subject));
        }
        Err(Error::new(cause).hint(hint))
    }
}

fn only_commit_with_prefix(line: &BranchCommits, prefix: &str) -> Option<usize> {
    let matches = |step: &BranchCommit| step.commit.id.as_str().starts_with(prefix);
    let first = line.0.iter().position(matches)?;
    let last = line.0.iter().rposition(matches)?;
    (first == last).then_some(first)
}

/// Returns the commits that the operator can pick among: the branch's own, newest first, and then
/// the one from which it starts.
pub fn branch_commits(project: &Project, board: &Board, work: &Merge) -> Result<BranchCommits> {
    BranchReader::open(project, board, work)?.branch_commits()
}

/// Reads a branch's commits, and ties each to the runs and nodes whose work it is.
pub(super) struct BranchReader<'a> {
    pub repo: Repo,
    pub state_dirs: StateDirs,
    /// The runs that have work on the branch.
    pub runs: Vec<&'a Arc<Run>>,
    work: &'a Merge,
}

impl<'a> BranchReader<'a> {
    pub fn open(project: &Project, board: &'a Board, work: &'a Merge) -> Result<Self> {
        let runs = board
            .runs
            .iter()
            .filter(|run| run.repo == project.index)
            .filter(|run| {
                run.branches_holding_work.contains(&work.branch) || works_on(run, &work.branch)
            })
            .collect();
        Ok(Self {
            repo: project.location.open()?,
            state_dirs: project.settings()?.state_dirs,
            runs,
            work,
        })
    }

    pub fn branch_commits(&self) -> Result<BranchCommits> {
        let Merge { base_tip, tip, .. } = self.work;
        let commits = self.repo.commits_beyond(&[base_tip], tip, Parents::First)?;
        let mut steps = self.attribute_all(commits)?;

        if let Some(oldest) = steps.last()
            && let Some(start) = self.repo.describe_parent(&oldest.commit.id)
        {
            steps.push(BranchCommit {
                commit: start,
                runs: vec![],
                named_node: None,
                checkpoints: vec![],
            });
        }
        Ok(BranchCommits(steps))
    }

    /// Returns the commits that a rollback to `target` drops, with those of any merged side branch.
    pub fn steps_after(&self, target: &Commit) -> Result<Vec<BranchCommit>> {
        let kept = [&target.id, &self.work.base_tip];
        let tip = &self.work.tip;
        self.attribute_all(self.repo.commits_beyond(&kept, tip, Parents::All)?)
    }

    fn attribute_all(&self, commits: Vec<Commit>) -> Result<Vec<BranchCommit>> {
        let commits = commits.into_iter();
        commits.map(|commit| self.attribute(commit)).collect()
    }

    /// Works out whose work a commit is, from the run folders that it writes and from its subject.
    fn attribute(&self, commit: Commit) -> Result<BranchCommit> {
        let folders = self
            .repo
            .run_folders_written(&self.state_dirs, &commit.id)?;
        let mut runs: Vec<_> = folders.iter().filter_map(|folder| run_id(folder)).collect();
        let recorded = self.nodes_recorded(&commit, &runs);

        let mut named = None;
        if let Some((loop_id, description)) = split_loop_subject(&commit.subject)
            && let Some(id) = self.only_run_of_loop(loop_id)
        {
            named = leading_node(description).map(|node| (id.clone(), node));
            if !runs.contains(id) {
                runs.push(id.clone());
            }
        }
        Ok(BranchCommit {
            commit,
            runs,
            named_node: named,
            checkpoints: recorded,
        })
    }

    /// Returns the nodes that a commit ends. It writes the folders of `written_runs`.
    fn nodes_recorded(&self, commit: &Commit, written_runs: &[RunId]) -> Vec<(RunId, u32)> {
        let mut nodes = Vec::new();
        for run in &self.runs {
            if run.driven.is_some() || !written_runs.contains(run.id()) {
                continue;
            }
            for attempt in &run.claims.attempts {
                // A checkpoint has a file to itself. A trace holds a row for every node, so a
                // change to it says nothing about any one of them.
                let source = &attempt.claims.source;
                let is_checkpoint = source.line == 1;
                if is_checkpoint && self.repo.commit_writes(&commit.id, &source.file) {
                    nodes.push((run.id().clone(), attempt.node));
                }
            }
        }

        // A driven run commits each checkpoint with the node after it, so its log is asked instead.
        for log in self.runs.iter().filter_map(|run| run.run_log()) {
            for attempt in log.standing_attempts() {
                if let Some(landing) = attempt.landing()
                    && landing.commit == commit.id
                    && let Some(node) = attempt.stage.node()
                {
                    nodes.push((log.id.clone(), node));
                }
            }
        }
        nodes
    }

    fn only_run_of_loop(&self, loop_id: &str) -> Option<&RunId> {
        let ids = self.runs.iter().map(|run| run.id());
        let mut of_loop = ids.filter(|id| id.loop_id().eq_ignore_ascii_case(loop_id));
        match (of_loop.next(), of_loop.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }
}

/// Whether the run's unmerged work is on this branch.
pub(super) fn works_on(run: &Run, branch: &str) -> bool {
    run.work
        .as_ref()
        .is_some_and(|work| *work.branch == *branch)
}

/// Splits a subject in the protocol's form, `loop(<LOOP-ID>): <node> — <change>`, into the loop's
/// id and all that follows the colon.
fn split_loop_subject(subject: &str) -> Option<(&str, &str)> {
    subject.strip_prefix("loop(")?.split_once("):")
}

/// Reads the node's number from `3 — <change>` or `Node 3: <change>`.
fn leading_node(description: &str) -> Option<u32> {
    let node = description.split(['—', '–', ':']).next()?;
    let bare_number = node.trim().parse().ok();
    bare_number.or_else(|| number_after(node, &NODE_WORDS))
}
