//! Reads a repository's digest, and one change of it in full.

use std::collections::HashSet;

use chrono::TimeDelta;
use git2::Repository;

use super::Project;
use crate::git::{self, diff, mainline, refs};
use crate::model::{
    Changes, Digest, DigestScope, Horizon, ObjectId, QuizStep, Rationale, Time, count,
};
use crate::record::journal;
use crate::record::visit::Visit;
use crate::rules::quiz;
use crate::spend::compass;
use crate::{Error, Result};

/// The operator starts this many changes behind.
const AT_FIRST: usize = 60;
/// Where the horizon's commit has been rewritten away, the line ends this long before its time.
const SLACK: TimeDelta = TimeDelta::days(1);

/// The base's name and its latest commit, which may be on its upstream. `None` where there are no commits.
pub fn main_line(project: &Project, repo: &Repository) -> Result<Option<(String, git2::Oid)>> {
    let setting = project.settings()?.base;
    let head = || {
        repo.head()
            .ok()
            .and_then(|head| Some((head.shorthand().ok()?.to_owned(), head.target()?)))
    };
    match refs::base(repo, &refs::branches(repo)?, setting.as_deref()) {
        Ok(Some(base)) => {
            let ahead = base
                .tips
                .iter()
                .skip(1)
                .find(|tip| git::contains(repo, **tip, base.tip));
            Ok(Some((base.name.to_string(), *ahead.unwrap_or(&base.tip))))
        }
        Err(error) if setting.is_some() => Err(error),
        _ => Ok(head()),
    }
}

fn log(project: &Project) -> Vec<(Time, QuizStep)> {
    project
        .store()
        .map(|store| journal::quiz_steps(&store))
        .unwrap_or_default()
}

/// The journal's follows a move of the repository.
fn horizon(log: &[(Time, QuizStep)], visit: &Visit) -> Option<Horizon> {
    let mut since_reset = log
        .rsplit(|(_, step)| *step == QuizStep::Reset)
        .next()
        .into_iter()
        .flatten();
    let kept = since_reset.find_map(|(_, step)| {
        if let QuizStep::Answer { horizon, .. } = step {
            horizon.clone()
        } else {
            None
        }
    });
    kept.or(visit.horizon.clone())
}

pub fn has_begun(project: &Project) -> bool {
    horizon(
        &log(project),
        &Visit::read(&project.config.state_dir, &project.location),
    )
    .is_some()
}

/// The first reading without a date of its own fixes the horizon, in the user's state folder.
pub fn read(project: &Project, scope: DigestScope) -> Result<Digest> {
    let (repo, dirs, now) = (
        project.location.open()?,
        project.settings()?.state_dirs,
        crate::clock::now(),
    );
    let Some((base, tip)) = main_line(project, &repo)? else {
        return Ok(Digest {
            remarks: vec!["This repository has no commits yet.".into()],
            ..Digest::default()
        });
    };
    let (log, visit) = (
        log(project),
        Visit::read(&project.config.state_dir, &project.location),
    );
    let (known, mut line, mut beyond) = (horizon(&log, &visit), vec![], None);
    for commit in mainline::walk(&repo, tip) {
        let (id, at) = (ObjectId::from(commit.id()), git::time_of(commit.time()));
        let is_beyond = match (scope.since, &known) {
            (Some(since), _) => at < since,
            (None, Some(known)) => known
                .commit
                .as_ref()
                .is_some_and(|last| *last == id || at < known.at - SLACK),
            (None, None) => line.len() == AT_FIRST,
        };
        if is_beyond {
            beyond = Some(commit);
            break;
        }
        line.push(commit);
    }
    let mut remarks = vec![];
    if beyond.is_none() && repo.is_shallow() {
        // Its parent is missing, so it would seem to add every file.
        line.pop();
        remarks
            .push("This is a shallow clone, so older changes are missing. `git fetch --unshallow` brings them.".into());
    }
    let horizon = known.clone().or(scope.since.is_none().then(|| Horizon {
        commit: beyond.as_ref().map(|own| own.id().into()),
        at: beyond
            .as_ref()
            .map(|own| git::time_of(own.time()))
            .unwrap_or_default(),
    }));
    if horizon != known {
        let kept = Visit::change(&project.config.state_dir, &project.location, |own| {
            own.horizon = horizon.clone()
        });
        remarks.extend(
            kept.err()
                .map(|error| format!("Where the digest began could not be kept: {error}")),
        );
    }
    let ids: HashSet<_> = line.iter().chain(&beyond).map(git2::Commit::id).collect();
    let oldest = beyond
        .as_ref()
        .or(line.last())
        .map_or(git2::Time::new(0, 0), git2::Commit::time);
    let describe = |commit: &git2::Commit| mainline::change(&repo, &dirs, commit, &ids, oldest);
    let changes: Vec<_> = line
        .iter()
        .filter_map(|commit| describe(commit).ok())
        .collect();
    let unread = line.len() - changes.len();
    remarks.extend((unread > 0).then(|| {
        format!(
            "The files of {} are not in this clone.",
            count(unread, "change")
        )
    }));
    let mut progress = quiz::progress(&log);
    let is_wanted =
        |own: &quiz::Progress| own.ungraded.is_some() || own.returns_at.is_some_and(|at| at <= now);
    let wanted: HashSet<_> = progress
        .iter()
        .filter(|(_, own)| is_wanted(own))
        .map(|(id, _)| id)
        .chain(visit.drafts.keys())
        .collect();
    let older = wanted
        .into_iter()
        .filter(|id| !changes.iter().any(|change| change.commit.id == **id));
    let mut older: Vec<_> = older
        .filter_map(|id| describe(&git::commit(&repo, id).ok()?).ok())
        .collect();
    older.sort_by_key(|change| std::cmp::Reverse((change.merged_at, change.commit.id.clone())));
    let reset_at = log
        .iter()
        .rfind(|(_, step)| *step == QuizStep::Reset)
        .map(|(at, _)| *at);
    let marked = compass::marked(&project.config, &project.location.root, reset_at)?;
    for change in changes.iter().filter(|change| marked.holds(&change.commit)) {
        progress.entry(change.commit.id.clone()).or_default();
    }
    Ok(Digest {
        base,
        horizon,
        remarks,
        ..quiz::digest(&changes, &older, &progress, &visit.drafts, scope, now)
    })
}

/// Its diff without the runs' own files, which would give the answer away, and its rationale.
pub fn change(project: &Project, id: &ObjectId) -> Result<(Changes, Rationale)> {
    let (repo, dirs) = (project.location.open()?, project.settings()?.state_dirs);
    let commit = git::commit(&repo, id)?;
    let before = commit
        .parent(0)
        .ok()
        .map(|parent| parent.tree())
        .transpose()?;
    let files = diff::between(&repo, &dirs, before.as_ref(), &commit.tree()?, |path| {
        dirs.hold(path)
    })?;
    Ok((
        Changes {
            files,
            ..Changes::default()
        },
        mainline::rationale(&repo, &dirs, &commit)?,
    ))
}

/// By a name that git knows for it or for a commit that it merged, or as `PR#12`.
pub fn find(project: &Project, name: &str) -> Result<ObjectId> {
    let repo = project.location.open()?;
    let found = match compass::pull_request(name) {
        Some(number) => main_line(project, &repo)?.and_then(|(_, tip)| {
            mainline::walk(&repo, tip).find(|own| {
                compass::pull_request_of(&git::history::describe(own).subject) == Some(number)
            })
        }),
        None => {
            let named = repo
                .revparse_single(name)
                .and_then(|object| object.peel_to_commit())
                .ok();
            let tip = main_line(project, &repo)?.map(|(_, tip)| tip);
            named.map(|own| {
                tip.and_then(|tip| mainline::bringing(&repo, tip, &own))
                    .unwrap_or(own)
            })
        }
    };
    found.map(|commit| commit.id().into()).ok_or_else(|| {
        Error::new(format!("there is no change {name}")).hint("give a commit, or PR#12")
    })
}
