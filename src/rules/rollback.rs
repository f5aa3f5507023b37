//! Works out which commit belongs to which node, and so what a rollback drops.
//!
//! Commits are named by their index in a list that is newest first. So a smaller index is a later
//! commit, and a rollback to `target` drops those at `..target`.

use crate::model::{
    Attempt, Commit, DroppedAttempt, Landing, Node, NodeAttempt, Run, RunId, RunLog, Stage,
};

/// One commit of a branch, with what git shows of the runs and nodes that made it.
#[derive(Debug, Clone, PartialEq)]
pub struct BranchCommit {
    pub commit: Commit,
    /// The runs whose files it changes, or whose loop its subject names.
    pub runs: Vec<RunId>,
    /// The run and the node that its subject names.
    pub named_node: Option<(RunId, u32)>,
    /// The runs and nodes whose checkpoints it writes.
    pub checkpoints: Vec<(RunId, u32)>,
}

impl BranchCommit {
    /// The numbers of the run's nodes that this commit is known to be about.
    pub fn nodes_of<'a>(&'a self, run: &'a RunId) -> impl Iterator<Item = u32> + Clone {
        self.named_node
            .iter()
            .chain(&self.checkpoints)
            .filter(move |(id, _)| id == run)
            .map(|(_, node)| *node)
    }

    fn names_node(&self, run: &Run, node: &Node) -> bool {
        self.named_node
            .as_ref()
            .is_some_and(|(id, number)| id == run.id() && *number == node.number)
    }

    fn writes_checkpoint(&self, run: &Run, node: &Node) -> bool {
        self.checkpoints
            .iter()
            .any(|(id, number)| id == run.id() && *number == node.number)
    }
}

/// A branch's own commits, newest first, and then the commit from which it starts.
#[derive(Debug, Clone, PartialEq)]
pub struct BranchCommits(pub Vec<BranchCommit>);

impl BranchCommits {
    /// Finds the commit that holds the run's work up to this node, and none of a later node's.
    pub fn after_node(&self, run: &Run, number: u32) -> Option<usize> {
        if let Some(log) = run.run_log() {
            return self.index_of_landing(last_landing(log, number)?);
        }

        let node = run.nodes.iter().find(|node| node.number == number)?;
        let index = self.last_commit_of(run, node)?;
        let holds_later_work = later_nodes(run, node)
            .filter_map(|later| self.last_commit_of(run, later))
            .any(|later_index| later_index >= index);
        if holds_later_work { None } else { Some(index) }
    }

    /// Returns the attempts that no longer count once the branch is back at `target`. `last_node`
    /// is given if the operator chose the target as the end of that node.
    pub fn dropped(&self, run: &Run, target: usize, last_node: Option<u32>) -> Vec<DroppedAttempt> {
        if let Some(log) = run.run_log() {
            let kept = self.kept_stages(log, target, last_node);
            let mut dropped: Vec<_> = log
                .standing_attempts()
                .filter(|attempt| attempt.stage != Stage::ExitCriteria)
                .filter(|attempt| !kept.contains(&(attempt.round, attempt.pass, attempt.stage)))
                .map(|attempt| DroppedAttempt {
                    node: attempt.stage.number(),
                    fingerprint: attempt.id.fingerprint(),
                })
                .collect();
            dropped.sort_by_key(|attempt| attempt.node);
            return dropped;
        }

        let last_kept = last_node.or_else(|| self.last_kept_node(run, target));
        run.claims
            .attempts
            .iter()
            .filter(|attempt| last_kept.is_none_or(|last_kept| attempt.node > last_kept))
            .map(as_dropped)
            .collect()
    }

    /// Whether a rollback to `target` drops any of the work of another run on the branch. If no
    /// commit is known to be that run's, it goes by when the run last wrote.
    pub fn affects(&self, run: &Run, target: usize) -> bool {
        match self.0.iter().position(|step| step.runs.contains(run.id())) {
            Some(latest_commit) => latest_commit < target,
            None => run.changed_at > self.0[target].commit.authored_at,
        }
    }

    /// Returns the round, the pass and the stage of each landing of a driven run that survives a rollback.
    /// Nodes need not land in the order of their numbers, and several may share a commit, so this
    /// goes by the order of the landings.
    fn kept_stages(
        &self,
        log: &RunLog,
        target: usize,
        last_node: Option<u32>,
    ) -> Vec<(u32, u32, Stage)> {
        let last_kept = last_node.and_then(|number| last_landing(log, number));
        let survives = |landing: &Landing| {
            last_kept.is_none_or(|last_kept| landing.order <= last_kept.order)
                && self
                    .index_of_landing(landing)
                    .is_some_and(|index| index >= target)
        };
        let has_survived = |attempt: &Attempt| attempt.landing().is_some_and(survives);
        let last_survivor = log
            .standing_attempts()
            .rfind(|attempt| has_survived(attempt));
        // A miss, or an item that was set aside, has no commit. It stays if later work does.
        let is_history = |attempt: &Attempt| {
            (attempt.is_miss() || attempt.is_set_aside)
                && last_survivor.is_some_and(|survivor| attempt.id < survivor.id)
        };
        log.standing_attempts()
            .filter(|attempt| has_survived(attempt) || is_history(attempt))
            .map(|attempt| (attempt.round, attempt.pass, attempt.stage))
            .collect()
    }

    /// Returns the last node of a watched run whose work is known to survive a rollback.
    fn last_kept_node(&self, run: &Run, target: usize) -> Option<u32> {
        let mut last_kept = None;
        for node in &run.nodes {
            let is_kept = match self.last_commit_of(run, node) {
                Some(index) if index < target => break,
                Some(_) => true,
                None => self
                    .checkpoint_commit(run, node)
                    .is_some_and(|index| index >= target),
            };
            if is_kept {
                last_kept = Some(node.number);
            }
        }
        last_kept
    }

    /// Finds the latest commit that is known to be the own work of a watched run's node.
    fn last_commit_of(&self, run: &Run, node: &Node) -> Option<usize> {
        if let Some(index) = self.0.iter().position(|step| step.names_node(run, node)) {
            return Some(index);
        }

        // Checkpoints that were committed together say nothing of when the earlier nodes ran.
        if let Some(index) = self.checkpoint_commit(run, node)
            && self.0[index]
                .nodes_of(run.id())
                .all(|number| number <= node.number)
        {
            return Some(index);
        }

        // A checkpoint's `git_sha` is often the run's starting commit, repeated for every node. So
        // it counts only if it is one of the branch's own commits, and no later node names it too.
        let index = self.claimed_commit(node)?;
        let is_starting_commit = index + 1 == self.0.len();
        if is_starting_commit
            || later_nodes(run, node).any(|later| self.claimed_commit(later) == Some(index))
        {
            return None;
        }
        Some(index)
    }

    /// Finds the latest commit that writes the node's checkpoint.
    fn checkpoint_commit(&self, run: &Run, node: &Node) -> Option<usize> {
        self.0
            .iter()
            .position(|step| step.writes_checkpoint(run, node))
    }

    /// Finds the commit that the node's latest checkpoint gives as its `git_sha`.
    fn claimed_commit(&self, node: &Node) -> Option<usize> {
        let claimed = node
            .attempts
            .iter()
            .rev()
            .find_map(|attempt| attempt.commit.as_ref())?;
        let prefix = claimed.to_ascii_lowercase();
        self.0
            .iter()
            .position(|step| step.commit.id.as_str().starts_with(&prefix))
    }

    fn index_of_landing(&self, landing: &Landing) -> Option<usize> {
        self.0
            .iter()
            .position(|step| step.commit.id == landing.commit)
    }
}

fn later_nodes<'a>(run: &'a Run, node: &'a Node) -> impl Iterator<Item = &'a Node> {
    run.nodes.iter().filter(|later| later.number > node.number)
}

fn last_landing(log: &RunLog, node: u32) -> Option<&Landing> {
    log.standing_attempts()
        .filter(|attempt| attempt.stage.node() == Some(node))
        .filter_map(Attempt::landing)
        .max_by_key(|landing| landing.order)
}

fn as_dropped(attempt: &NodeAttempt) -> DroppedAttempt {
    DroppedAttempt {
        node: attempt.node,
        fingerprint: attempt.claims.fingerprint,
    }
}
