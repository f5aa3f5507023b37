//! Which commit belongs to which node, and so what a rollback drops.
//!
//! A checkpoint's own `git_sha` is often the run's starting commit, repeated on every node, so it
//! counts only where it is on the branch and sets that node apart from the later ones.

use crate::model::Stage;
use crate::model::{Attempt, Commit, DroppedAttempt, Landing, Node, Run, RunId, RunLog};

/// One commit of a branch, with what git shows of its origin.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub commit: Commit,
    /// The runs whose files it changes, or whose loop its subject names.
    pub runs: Vec<RunId>,
    /// The node that its subject names.
    pub named: Option<(RunId, u32)>,
    /// The nodes whose checkpoints it writes.
    pub recorded: Vec<(RunId, u32)>,
}

impl Step {
    /// The nodes of one run that it is known to be about.
    pub fn nodes_of<'a>(&'a self, run: &'a RunId) -> impl Iterator<Item = u32> + Clone {
        self.named
            .iter()
            .chain(&self.recorded)
            .filter(move |(id, _)| id == run)
            .map(|(_, node)| *node)
    }
}

/// A branch's own commits, newest first, and then the commit from which it starts.
#[derive(Debug, Clone, PartialEq)]
pub struct Line(pub Vec<Step>);

impl Line {
    fn recording(&self, run: &Run, node: &Node) -> Option<usize> {
        self.0.iter().position(|step| {
            step.recorded
                .iter()
                .any(|(id, number)| id == run.id() && *number == node.number)
        })
    }

    /// The position of the latest commit known to be the node's own.
    fn position(&self, run: &Run, node: &Node) -> Option<usize> {
        let named = self
            .0
            .iter()
            .position(|step| step.named == Some((run.id().clone(), node.number)));
        // Checkpoints that were committed together say nothing of when each node ran.
        let recorded = || {
            self.recording(run, node).filter(|at| {
                self.0[*at]
                    .nodes_of(run.id())
                    .all(|other| other <= node.number)
            })
        };
        let claimed = |node: &Node| {
            let prefix = node
                .attempts
                .iter()
                .rev()
                .find_map(|attempt| attempt.commit.as_ref())?
                .to_ascii_lowercase();
            self.0
                .iter()
                .position(|step| step.commit.id.as_str().starts_with(&prefix))
        };
        let is_apart = |at: &usize| {
            !run.nodes
                .iter()
                .any(|later| later.number > node.number && claimed(later) == Some(*at))
        };
        named.or_else(recorded).or_else(|| {
            claimed(node)
                .filter(|at| at + 1 < self.0.len())
                .filter(is_apart)
        })
    }

    /// The commit that holds the work up to this node and none of a later node's.
    pub fn after_node(&self, run: &Run, number: u32) -> Option<usize> {
        if let Some(drive) = run.drive() {
            return self.place_of(landing_of(drive, number)?);
        }
        let at = self.position(run, run.nodes.iter().find(|node| node.number == number)?)?;
        let mut later = run.nodes.iter().filter(|node| node.number > number);
        later
            .all(|node| self.position(run, node).is_none_or(|other| other < at))
            .then_some(at)
    }

    fn place_of(&self, landing: &Landing) -> Option<usize> {
        self.0
            .iter()
            .position(|step| step.commit.id == landing.commit)
    }

    /// The attempts that no longer count once the branch is back at `target`, which was named as the
    /// end of `node` if that is given.
    pub fn dropped(&self, run: &Run, target: usize, node: Option<u32>) -> Vec<DroppedAttempt> {
        let standing = run
            .claims
            .attempts
            .iter()
            .filter(|attempt| !attempt.facts.rolled_back);
        let dropped: Vec<_> = match run.drive() {
            // Nodes need not land in the order of their numbers, and several may share a commit.
            Some(drive) => {
                let last = node
                    .and_then(|node| landing_of(drive, node))
                    .map_or(u32::MAX, |landing| landing.order);
                let survives = |landing: &Landing| {
                    landing.order <= last && self.place_of(landing).is_some_and(|at| at >= target)
                };
                let kept: Vec<_> = drive
                    .standing_attempts()
                    .filter(|own| own.landing().is_some_and(survives))
                    .map(|own| (own.round, own.stage))
                    .collect();
                standing
                    .filter(|attempt| !kept.contains(&(attempt.round, Stage::Node(attempt.node))))
                    .collect()
            }
            None => {
                let kept = node.or_else(|| self.last_kept(run, target));
                run.claims
                    .attempts
                    .iter()
                    .filter(|attempt| Some(attempt.node) > kept)
                    .collect()
            }
        };
        dropped
            .iter()
            .map(|attempt| DroppedAttempt {
                node: attempt.node,
                fingerprint: attempt.claims.fingerprint,
            })
            .collect()
    }

    /// The last node whose work is known to survive a rollback to `target`.
    fn last_kept(&self, run: &Run, target: usize) -> Option<u32> {
        let positions = run
            .nodes
            .iter()
            .map(|node| (node, self.position(run, node)));
        let undropped = positions.take_while(|(_, at)| at.is_none_or(|at| at >= target));
        let kept = undropped.filter(|(node, at)| {
            at.or_else(|| self.recording(run, node))
                .is_some_and(|at| at >= target)
        });
        kept.last().map(|(node, _)| node.number)
    }

    /// Whether a rollback to `target` drops any of the work of another run on the branch.
    pub fn affects(&self, run: &Run, target: usize) -> bool {
        let has = |steps: &[Step]| steps.iter().any(|step| step.runs.contains(run.id()));
        has(&self.0[..target])
            || (!has(&self.0) && run.changed_at > self.0[target].commit.authored_at)
    }
}

fn landing_of(drive: &RunLog, node: u32) -> Option<&Landing> {
    drive
        .standing_attempts()
        .rev()
        .filter(|own| own.stage == Stage::Node(node))
        .find_map(Attempt::landing)
}
