//! Tells whether work that was saved is also on a branch.

use crate::Result;
use crate::git::history::Parents;
use crate::git::{Repo, refs};
use crate::model::{Attempt, ObjectId, Run};

/// The tips of all local and remote-tracking branches.
pub struct BranchTips(Vec<ObjectId>);

impl BranchTips {
    pub fn read(repo: &Repo) -> Result<Self> {
        let branches = refs::with_prefixes(repo, &["refs/heads/", "refs/remotes/"])?;
        Ok(Self(branches.into_iter().map(|(_, tip)| tip).collect()))
    }

    /// Whether nothing would be lost with `tip`. Each commit that only it leads to must have the
    /// very files of a commit that is on a branch, as when a halted run's work was later committed.
    pub fn hold_all_of(&self, repo: &Repo, tip: &ObjectId, run: &Run) -> Result<bool> {
        let runs_commits = commits_of(run);
        for commit in self.commits_only_in(repo, tip)? {
            let files = repo.tree_id(&commit)?;
            let parent = repo.first_parent(&commit).ok();
            // A parent that is on no branch has its own turn in this loop.
            if parent.is_some_and(|parent| repo.tree_id(&parent).as_ref() == Ok(&files)) {
                continue;
            }
            let has_twin = runs_commits.iter().any(|other| {
                repo.tree_id(other).as_ref() == Ok(&files)
                    && self.commits_only_in(repo, other) == Ok(vec![])
            });
            if !has_twin {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn commits_only_in(&self, repo: &Repo, tip: &ObjectId) -> Result<Vec<ObjectId>> {
        let hidden: Vec<_> = self.0.iter().collect();
        let commits = repo.commits_beyond(&hidden, tip, Parents::All)?;
        Ok(commits.into_iter().map(|commit| commit.id).collect())
    }
}

/// The commits in which the run's work may have reached a branch.
fn commits_of(run: &Run) -> Vec<&ObjectId> {
    let mut commits = Vec::new();
    for decision in &run.decisions {
        commits.extend(&decision.commit);
        commits.extend(decision.moves.as_ref().map(|movement| &movement.new));
    }
    if let Some(log) = run.run_log() {
        let landings = log.standing_attempts().filter_map(Attempt::landing);
        commits.extend(landings.map(|landing| &landing.commit));
    }
    commits
}
