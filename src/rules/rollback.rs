//! Which commit belongs to which node, and so what a rollback drops.
//!
//! A checkpoint's own `git_sha` is often the run's starting commit, repeated on every node, so it
//! counts only where it is on the branch and sets that node apart from the later ones.

use crate::model::*;

/// One commit of a branch, with what git shows of its origin.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub commit: Commit,
    /// The runs whose files it changes, or whose loop its subject names.
    pub runs: Vec<RunId>,
    /// The nodes whose checkpoints it writes, or that its subject names.
    pub nodes: Vec<(RunId, u32)>,
}

/// A branch's own commits, newest first, and then the commit from which it starts.
#[derive(Debug, Clone, PartialEq)]
pub struct Line(pub Vec<Step>);

impl Line {
    /// The position of the latest commit known to be the node's.
    fn position(&self, run: &Run, node: &Node) -> Option<usize> {
        let key = (run.id().clone(), node.number);
        let in_git = self.0.iter().position(|step| step.nodes.contains(&key));
        let claimed = |node: &Node| {
            let prefix = node.attempts.iter().rev().find_map(|attempt| attempt.commit.as_ref())?.to_ascii_lowercase();
            self.0.iter().position(|step| step.commit.id.as_str().starts_with(&prefix))
        };
        let own = claimed(node).filter(|at| at + 1 < self.0.len());
        let apart =
            own.filter(|at| !run.nodes.iter().any(|later| later.number > node.number && claimed(later) == Some(*at)));
        // Checkpoints that were all committed at the end say nothing of when each node ran.
        let in_bulk = in_git.is_some_and(|at| self.holds_later(at, run, node.number));
        if in_bulk { apart.or(in_git) } else { in_git.or(apart) }
    }

    fn holds_later(&self, at: usize, run: &Run, number: u32) -> bool {
        self.0[at].nodes.iter().any(|(id, other)| id == run.id() && *other > number)
    }

    /// The commit that holds the work up to this node and none of a later node's.
    pub fn after_node(&self, run: &Run, number: u32) -> Option<usize> {
        let at = self.position(run, run.nodes.iter().find(|node| node.number == number)?)?;
        let mut later = run.nodes.iter().filter(|node| node.number > number);
        later.all(|node| self.position(run, node).is_none_or(|other| other < at)).then_some(at)
    }

    /// The last node whose work is known to survive a rollback to `target`.
    pub fn last_kept(&self, run: &Run, target: usize) -> Option<u32> {
        let known = run.nodes.iter().filter_map(|node| Some((node.number, self.position(run, node)?)));
        known.take_while(|(_, at)| *at >= target).last().map(|(number, _)| number)
    }

    /// Whether a rollback to `target` drops any of the work of another run on the branch.
    pub fn affects(&self, run: &Run, target: usize) -> bool {
        let has = |steps: &[Step]| steps.iter().any(|step| step.runs.contains(run.id()));
        has(&self.0[..target]) || (!has(&self.0) && run.changed_at > self.0[target].commit.authored_at)
    }
}

/// The attempts that no longer count once the run is back at node `kept`.
pub fn dropped_attempts(run: &Run, kept: Option<u32>) -> Vec<DroppedAttempt> {
    let later = run.account.attempts.iter().filter(|attempt| Some(attempt.node) > kept);
    later.map(|attempt| DroppedAttempt { node: attempt.node, fingerprint: attempt.claims.fingerprint }).collect()
}
