//! Reads the main line: the base's commits by first parents, each of which is one landed change.
//! It tells whether an agent made a change, and which runs lie behind it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Project, RUN_DEPTH};
use crate::Result;
use crate::config::StateDirs;
use crate::git::{CommitTime, LoadedCommit, Repo, refs};
use crate::model::{MergedChange, ObjectId, Rationale, RunId};
use crate::rules::authorship;
use crate::sources::loopstate::run_id;

/// Of each branch that a merge brings in, this many commits are searched for an agent's marks.
const MAX_COMMITS_SEARCHED_PER_BRANCH: usize = 20;

/// A change's rationale quotes this many commit messages of each branch that it merges.
const MAX_MESSAGES_PER_BRANCH: usize = 200;

/// The branch whose changes the digest and the history are about.
pub struct MainLine {
    pub branch: String,
    /// Its latest commit, which may be on its upstream only.
    pub tip: ObjectId,
}

impl MainLine {
    /// Finds the base, or else falls back on what is checked out. Returns `None` if there are no
    /// commits. It is an error if the settings name a base that does not exist.
    pub fn find(project: &Project, repo: &Repo) -> Result<Option<Self>> {
        let setting = project.settings()?.base;
        let base = match refs::base(repo, &refs::branches(repo)?, setting.as_deref()) {
            Ok(Some(base)) => base,
            Err(error) if setting.is_some() => return Err(error),
            Ok(None) | Err(_) => return Ok(Self::at_head(repo)),
        };

        let mut upstream_tips = base.tips.iter().skip(1);
        let tip_ahead = upstream_tips.find(|tip| repo.descends(tip, &base.tip));
        Ok(Some(Self {
            branch: base.name.to_string(),
            tip: tip_ahead.unwrap_or(&base.tip).clone(),
        }))
    }

    fn at_head(repo: &Repo) -> Option<Self> {
        Some(Self {
            branch: repo.head_name()?,
            tip: repo.tip("HEAD")?,
        })
    }

    /// Yields its commits, newest first.
    pub fn commits<'r>(&self, repo: &'r Repo) -> impl Iterator<Item = LoadedCommit<'r>> + use<'r> {
        LoadedCommit::first_parent_line(repo, &self.tip)
    }
}

/// The part of the main line that has been read. A walk down a merged branch uses it to tell where
/// that branch's own commits end.
pub struct KnownLine {
    ids: HashSet<ObjectId>,
    oldest: CommitTime,
}

impl KnownLine {
    /// `commits` must come newest first.
    pub fn new<'c>(commits: impl Iterator<Item = &'c LoadedCommit<'c>>) -> Self {
        let mut line = Self {
            ids: HashSet::new(),
            oldest: CommitTime::default(),
        };
        for commit in commits {
            line.ids.insert(commit.id());
            line.oldest = commit.time();
        }
        line
    }

    /// Describes one commit of the main line.
    pub fn describe_change(&self, commit: &LoadedCommit, dirs: &StateDirs) -> Result<MergedChange> {
        let TouchedFiles { work, runs } = touched_files(commit, dirs)?;
        let is_by_agent = !runs.is_empty()
            || has_agents_mark(commit)
            || commit
                .merged_lines()
                .any(|branch| self.has_agents_commit(branch));

        let description = commit.describe();
        Ok(MergedChange {
            is_by_agent,
            is_routine: authorship::is_routine(&description.author, &description.subject, &work),
            merged_at: commit.time().to_utc(),
            commit: description,
            files: work,
        })
    }

    /// Returns whether an agent made one of a merged branch's commits, which come newest first.
    fn has_agents_commit<'r>(&self, branch: impl Iterator<Item = LoadedCommit<'r>>) -> bool {
        for (depth, commit) in branch.enumerate().take(MAX_COMMITS_SEARCHED_PER_BRANCH) {
            // Below the branch's tip, a commit older than the known line may be the main line's.
            let may_be_on_main_line = depth > 0 && commit.time() <= self.oldest;
            if may_be_on_main_line || self.ids.contains(&commit.id()) {
                return false;
            }
            if has_agents_mark(&commit) {
                return true;
            }
        }
        false
    }
}

fn has_agents_mark(commit: &LoadedCommit) -> bool {
    authorship::is_by_agent(&commit.author(), &commit.message())
}

/// Returns why a change was made: the messages of its commits, and the runs that it names or holds.
pub fn rationale(commit: &LoadedCommit, dirs: &StateDirs) -> Result<Rationale> {
    let mut messages = vec![commit.message()];
    messages.extend(commit.merged_messages(MAX_MESSAGES_PER_BRANCH)?);

    let mut runs = touched_files(commit, dirs)?.runs;
    for message in &messages {
        runs.extend(authorship::runs(message));
    }
    runs.sort();
    runs.dedup();
    Ok(Rationale { messages, runs })
}

/// What a commit changes.
struct TouchedFiles {
    /// The changed files outside the state folders.
    work: Vec<PathBuf>,
    /// The runs whose files are changed.
    runs: Vec<RunId>,
}

fn touched_files(commit: &LoadedCommit, dirs: &StateDirs) -> Result<TouchedFiles> {
    let mut work = Vec::new();
    let mut runs = Vec::new();
    for path in commit.changed_paths()? {
        if !dirs.contains(&path) {
            work.push(path);
        } else if let Some(id) = run_of_file(&path, dirs) {
            runs.push(id);
        }
    }
    runs.dedup();
    Ok(TouchedFiles { work, runs })
}

/// Returns the run that a file lies in, as `LOOP-01/monday` for `_loopstate/LOOP-01/monday/a/b.md`.
fn run_of_file(path: &Path, dirs: &StateDirs) -> Option<RunId> {
    let below_state_dir = dirs.iter().find_map(|dir| path.strip_prefix(dir).ok())?;
    let run_folder = below_state_dir
        .ancestors()
        .skip(1)
        .find(|folder| folder.iter().count() == RUN_DEPTH)?;
    run_id(run_folder)
}
