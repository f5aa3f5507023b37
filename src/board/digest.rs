//! Reads a repository's digest: the changes that have landed on the main line, and how far the
//! operator has got in reviewing them.
//!
//! The digest goes back to its horizon, a commit that is fixed when the digest is first read.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;

use super::Project;
use super::mainline::{self, KnownLine, MainLine};
use crate::git::{LoadedCommit, Repo};
use crate::model::{
    Changes, Digest, DigestScope, Horizon, MergedChange, ObjectId, QuizStep, Rationale, Time, count,
};
use crate::record::journal;
use crate::record::visit::Visit;
use crate::rules::quiz::{self, QuizProgress};
use crate::spend::compass;
use crate::{Error, Result, clock};

/// The first digest has this many changes, and the horizon is the commit before them.
const FIRST_DIGEST_CHANGES: usize = 60;

/// If the horizon's commit has been rewritten away, the digest ends this long before its time.
const HORIZON_SLACK: TimeDelta = TimeDelta::days(1);

const SHALLOW_CLONE_REMARK: &str =
    "This is a shallow clone, so older changes are missing. `git fetch --unshallow` brings them.";

/// What the operator has done in the digest so far.
struct ReviewRecord {
    /// The answers, grades and resets from the journal, oldest first.
    steps: Vec<(Time, QuizStep)>,
    visit: Visit,
}

impl ReviewRecord {
    fn read(project: &Project) -> Self {
        let steps = project.store().map(|store| journal::quiz_steps(&store));
        Self {
            steps: steps.unwrap_or_default(),
            visit: Visit::read(&project.config.state_dir, &project.location),
        }
    }

    /// Returns the horizon, if one has been fixed. The one in the journal comes first, because the
    /// journal follows a repository that is moved, and the visit does not.
    fn horizon(&self) -> Option<Horizon> {
        let first_step = self.last_reset_index().map_or(0, |index| index + 1);
        let in_journal = self.steps[first_step..]
            .iter()
            .find_map(|(_, step)| match step {
                QuizStep::Answer { horizon, .. } => horizon.as_ref(),
                _ => None,
            });
        in_journal.or(self.visit.horizon.as_ref()).cloned()
    }

    fn last_reset_index(&self) -> Option<usize> {
        self.steps
            .iter()
            .rposition(|(_, step)| *step == QuizStep::Reset)
    }

    fn last_reset_time(&self) -> Option<Time> {
        let (time, _) = self.steps[self.last_reset_index()?];
        Some(time)
    }
}

/// Returns whether the operator has opened this repository's digest before.
pub fn has_begun(project: &Project) -> bool {
    ReviewRecord::read(project).horizon().is_some()
}

/// The commits of the main line that a digest covers.
struct DigestRange<'r> {
    /// The commits, newest first.
    commits: Vec<LoadedCommit<'r>>,
    /// The next older commit, unless the history ends there.
    boundary: Option<LoadedCommit<'r>>,
}

impl<'r> DigestRange<'r> {
    fn read(
        repo: &'r Repo,
        main_line: &MainLine,
        scope: DigestScope,
        horizon: Option<&Horizon>,
    ) -> Self {
        let mut commits = Vec::new();
        let mut boundary = None;
        for commit in main_line.commits(repo) {
            let is_boundary = match (scope.since, horizon) {
                (Some(since), _) => commit.time().to_utc() < since,
                (None, Some(horizon)) => has_reached(horizon, &commit),
                (None, None) => commits.len() == FIRST_DIGEST_CHANGES,
            };
            if is_boundary {
                boundary = Some(commit);
                break;
            }
            commits.push(commit);
        }
        Self { commits, boundary }
    }

    fn as_horizon(&self) -> Horizon {
        let boundary = self.boundary.as_ref();
        let time = boundary.map(|commit| commit.time().to_utc());
        Horizon {
            commit: boundary.map(LoadedCommit::id),
            at: time.unwrap_or_default(),
        }
    }
}

/// Returns whether a walk back along the main line has come to the horizon at this commit.
fn has_reached(horizon: &Horizon, commit: &LoadedCommit) -> bool {
    let Some(horizon_commit) = &horizon.commit else {
        return false;
    };
    commit.id() == *horizon_commit || commit.time().to_utc() < horizon.at - HORIZON_SLACK
}

/// Reads the digest. The first reading whose scope has no date fixes the horizon, and stores it in
/// the user's state folder.
pub fn read(project: &Project, scope: DigestScope) -> Result<Digest> {
    let repo = project.location.open()?;
    let dirs = project.settings()?.state_dirs;
    let now = clock::now();
    let Some(main_line) = MainLine::find(project, &repo)? else {
        return Ok(Digest {
            remarks: vec!["This repository has no commits yet.".into()],
            ..Digest::default()
        });
    };

    let record = ReviewRecord::read(project);
    let mut horizon = record.horizon();
    let mut range = DigestRange::read(&repo, &main_line, scope, horizon.as_ref());
    let mut remarks = Vec::new();
    if range.boundary.is_none() && repo.is_shallow_clone() {
        // The oldest commit's parent is missing, so that commit would seem to add every file.
        range.commits.pop();
        remarks.push(SHALLOW_CLONE_REMARK.into());
    }
    if horizon.is_none() && scope.since.is_none() {
        horizon = Some(range.as_horizon());
        let store_horizon = |visit: &mut Visit| visit.horizon = horizon.clone();
        let state_dir = &project.config.state_dir;
        if let Err(error) = Visit::change(state_dir, &project.location, store_horizon) {
            remarks.push(format!("Where the digest began could not be kept: {error}"));
        }
    }

    let line = KnownLine::new(range.commits.iter().chain(&range.boundary));
    let describe = |commit: &LoadedCommit| line.describe_change(commit, &dirs).ok();
    let changes: Vec<_> = range.commits.iter().filter_map(describe).collect();
    if changes.len() < range.commits.len() {
        let unreadable = count(range.commits.len() - changes.len(), "change");
        remarks.push(format!("The files of {unreadable} are not in this clone."));
    }

    let mut progress = quiz::progress(&record.steps);
    let mut older_changes: Vec<_> = unfinished_outside(&changes, &progress, &record.visit, now)
        .into_iter()
        .filter_map(|id| describe(&LoadedCommit::load(&repo, id).ok()?))
        .collect();
    older_changes.sort_by_key(|change| Reverse((change.merged_at, change.commit.id.clone())));

    // A change that the operator has marked in compass counts as reviewed here too.
    let root = &project.location.root;
    let marked = compass::read_marked(&project.config, root, record.last_reset_time())?;
    for change in changes
        .iter()
        .filter(|change| marked.contains(&change.commit))
    {
        progress.entry(change.commit.id.clone()).or_default();
    }

    let drafts = &record.visit.drafts;
    Ok(Digest {
        base: main_line.branch,
        horizon,
        remarks,
        ..quiz::digest(&changes, &older_changes, &progress, drafts, scope, now)
    })
}

/// Returns the commits that are not among the `changes`, but that the operator has yet to finish:
/// those with an ungraded answer or a draft, and those that are due to be asked again.
fn unfinished_outside<'a>(
    changes: &[MergedChange],
    progress: &'a HashMap<ObjectId, QuizProgress>,
    visit: &'a Visit,
    now: Time,
) -> HashSet<&'a ObjectId> {
    let mut unfinished: HashSet<_> = visit.drafts.keys().collect();
    for (id, progress) in progress {
        if progress.ungraded.is_some() || progress.returns_at.is_some_and(|due| due <= now) {
            unfinished.insert(id);
        }
    }
    for change in changes {
        unfinished.remove(&change.commit.id);
    }
    unfinished
}

/// Returns one change's diff and its rationale. The diff leaves out the runs' own files, which
/// would give the quiz's answer away.
pub fn change(project: &Project, id: &ObjectId) -> Result<(Changes, Rationale)> {
    let repo = project.location.open()?;
    let dirs = project.settings()?.state_dirs;
    let commit = LoadedCommit::load(&repo, id)?;
    let changes = Changes {
        files: commit.diff(&dirs, |path| dirs.contains(path))?,
        ..Changes::default()
    };
    Ok((changes, mainline::rationale(&commit, &dirs)?))
}

/// Finds the change that `name` means. That is a pull request such as `PR#12`, or any name that
/// git knows for the change's commit or for a commit that it merged.
pub fn find(project: &Project, name: &str) -> Result<ObjectId> {
    let repo = project.location.open()?;
    let main_line = MainLine::find(project, &repo)?;
    let commit = if let Some(number) = compass::pull_request(name) {
        main_line.and_then(|main_line| find_pull_request(&repo, &main_line, number))
    } else {
        find_revision(&repo, main_line.as_ref(), name)
    };
    commit.ok_or_else(|| {
        Error::new(format!("there is no change {name}")).hint("give a commit, or PR#12")
    })
}

fn find_pull_request(repo: &Repo, main_line: &MainLine, number: u32) -> Option<ObjectId> {
    main_line
        .commits(repo)
        .map(|commit| commit.describe())
        .find(|commit| compass::pull_request_of(&commit.subject) == Some(number))
        .map(|commit| commit.id)
}

/// Returns the change that landed the named commit, or that commit itself if none has.
fn find_revision(repo: &Repo, main_line: Option<&MainLine>, name: &str) -> Option<ObjectId> {
    let commit = LoadedCommit::load(repo, &repo.resolve_commit(name)?).ok()?;
    let change = main_line.and_then(|main_line| commit.landed_by(&main_line.tip));
    Some(change.unwrap_or(commit).id())
}
