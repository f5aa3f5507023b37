//! Which changes the operator is asked about, and when one that was missed comes back.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use chrono::TimeDelta;

use strum::VariantArray;

use super::sensitive;
use crate::model::{
    Area, Digest, DigestScope, Grade, MergedChange, ObjectId, QuizQuestion, QuizStep, Time,
};

const RETURNS_AFTER_DAYS: [i64; 3] = [1, 3, 7];

/// How things stand with one change.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Progress {
    pub ungraded: Option<String>,
    pub grade: Option<Grade>,
    pub returns_at: Option<Time>,
    /// How many returns have been set since it was first missed.
    returns: usize,
}

/// Of each change that has been reviewed.
pub fn progress(log: &[(Time, QuizStep)]) -> HashMap<ObjectId, Progress> {
    let mut all: HashMap<ObjectId, Progress> = HashMap::new();
    for (at, step) in log {
        match step {
            QuizStep::Reset => all.clear(),
            QuizStep::Mark { commit } => drop(all.insert(commit.clone(), Progress::default())),
            QuizStep::Answer { commit, text, .. } => {
                all.entry(commit.clone()).or_default().ungraded = Some(text.clone())
            }
            QuizStep::Grade { commit, grade } => {
                let own = all.entry(commit.clone()).or_default();
                // One right answer may be luck, so the three returns all come. After them, only a miss brings another.
                let goes_on =
                    *grade == Grade::Missed || (1..RETURNS_AFTER_DAYS.len()).contains(&own.returns);
                let days = RETURNS_AFTER_DAYS[own.returns.min(RETURNS_AFTER_DAYS.len() - 1)];
                let (returns_at, returns) = (
                    goes_on.then(|| *at + TimeDelta::days(days)),
                    if goes_on { own.returns + 1 } else { 0 },
                );
                *own = Progress {
                    ungraded: None,
                    grade: Some(*grade),
                    returns_at,
                    returns,
                };
            }
        }
    }
    all
}

/// A file's folder, to a depth of two.
pub fn area(path: &Path) -> &Path {
    let folder = path.parent().unwrap_or(path);
    folder
        .ancestors()
        .nth(folder.iter().count().saturating_sub(2))
        .unwrap_or(folder)
}

fn areas(change: &MergedChange) -> BTreeSet<&Path> {
    change.files.iter().map(|path| area(path)).collect()
}

/// From 0 to about 2: for what it touches, and for its size.
fn risk(change: &MergedChange) -> f64 {
    const LOOKED_AT: usize = 50;
    let is_sensitive = change
        .files
        .iter()
        .take(LOOKED_AT)
        .any(|path| sensitive::kind(path).is_some_and(|kind| kind != "dependencies"));
    let is_prose = change.files.iter().all(|path| {
        path.extension()
            .is_some_and(|own| own == "md" || own == "txt")
    });
    f64::from(u8::from(is_sensitive))
        + (change.files.len() as f64).ln_1p().min(4.0) / if is_prose { 16.0 } else { 4.0 }
}

/// `changes` are those since the horizon, newest first. `older` are any from before it that have come back, or
/// whose answer was begun.
pub fn digest(
    changes: &[MergedChange],
    older: &[MergedChange],
    progress: &HashMap<ObjectId, Progress>,
    drafts: &BTreeMap<ObjectId, String>,
    scope: DigestScope,
    now: Time,
) -> Digest {
    let of = |change: &MergedChange| progress.get(&change.commit.id);
    let is_due = |own: &Progress| own.returns_at.is_some_and(|at| at <= now);
    let mut by_area: BTreeMap<&Path, Area> = BTreeMap::new();
    for change in changes.iter().filter(|change| !change.is_routine) {
        let is_explained = of(change).is_some_and(|own| own.grade != Some(Grade::Missed));
        for folder in areas(change) {
            let own = by_area.entry(folder).or_default();
            own.changes += 1;
            own.by_agents += usize::from(change.is_by_agent);
            own.explained += usize::from(is_explained);
        }
    }
    let strangeness = |change: &MergedChange| {
        let known = areas(change)
            .into_iter()
            .filter_map(|folder| by_area.get(folder))
            .map(|own| own.explained);
        1.0 / (1.0 + known.min().unwrap_or(0) as f64)
    };
    let is_open = |change: &&MergedChange| {
        scope.all
            || drafts.contains_key(&change.commit.id)
            || of(change).is_none_or(|own| own.ungraded.is_some() || is_due(own))
    };
    let rank = |change: &MergedChange| {
        let turn = match of(change) {
            Some(own) if own.ungraded.is_some() => 0,
            _ if drafts.contains_key(&change.commit.id) => 0,
            Some(own) if is_due(own) => 1,
            Some(_) => 5,
            _ if change.is_routine => 4,
            _ => 3 - u8::from(change.is_by_agent),
        };
        (turn, -((risk(change) + strangeness(change)) * 1e3) as i32)
    };
    let mut open: Vec<_> = changes.iter().chain(older).filter(is_open).collect();
    open.sort_by_cached_key(|change| rank(change));
    let ask = |change: &MergedChange| QuizQuestion {
        change: change.clone(),
        is_return: of(change).is_some_and(is_due),
        is_reviewed: of(change).is_some(),
        draft: drafts.get(&change.commit.id).cloned().unwrap_or_default(),
        answer: of(change).and_then(|own| own.ungraded.clone()),
    };
    let sample = open.into_iter().take(scope.size).map(ask).collect();
    let name = |folder: &Path| {
        if folder.as_os_str().is_empty() {
            ".".into()
        } else {
            folder.to_string_lossy().into_owned()
        }
    };
    let mut areas: Vec<_> = by_area
        .into_iter()
        .map(|(folder, own)| Area {
            folder: name(folder),
            ..own
        })
        .collect();
    areas.sort_by_cached_key(|own| {
        (
            own.explained as isize - own.by_agents as isize,
            own.explained as isize - own.changes as isize,
        )
    });
    let unreviewed = || changes.iter().filter(|change| of(change).is_none());
    Digest {
        considered: changes.len(),
        unreviewed: unreviewed().count(),
        oldest_unreviewed: unreviewed().map(|change| change.merged_at).min(),
        due: changes
            .iter()
            .chain(older)
            .filter(|change| of(change).is_some_and(is_due))
            .count(),
        next_due: progress
            .values()
            .filter_map(|own| own.returns_at)
            .filter(|at| *at > now)
            .min(),
        grades: [0, 1, 2].map(|at| {
            progress
                .values()
                .filter(|own| own.grade == Some(Grade::VARIANTS[at]))
                .count()
        }),
        sample,
        areas,
        ..Digest::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Commit;

    /// The days on which a change is asked about, given the grades that it gets.
    fn days(grades: &[Grade]) -> Vec<i64> {
        let id: ObjectId = "a".repeat(40).try_into().expect("an id");
        let commit = Commit {
            id: id.clone(),
            subject: String::new(),
            author: String::new(),
            authored_at: Time::UNIX_EPOCH,
        };
        let changes = [MergedChange {
            commit,
            merged_at: Time::UNIX_EPOCH,
            is_by_agent: true,
            is_routine: false,
            files: vec![],
        }];
        let (mut log, mut grades, mut asked) = (vec![], grades.iter(), vec![]);
        for hour in 0..24 * 40 {
            let now = Time::UNIX_EPOCH + TimeDelta::hours(hour);
            let found = digest(
                &changes,
                &[],
                &progress(&log),
                &BTreeMap::new(),
                DigestScope::default(),
                now,
            );
            assert_eq!(
                (found.unreviewed, found.due),
                (
                    usize::from(hour == 0),
                    usize::from(hour > 0 && !found.sample.is_empty())
                )
            );
            if !found.sample.is_empty() {
                assert_eq!(hour % 24, 0);
                asked.push(hour / 24);
                log.push((
                    now,
                    QuizStep::Grade {
                        commit: id.clone(),
                        grade: *grades.next().unwrap_or(&Grade::GotIt),
                    },
                ));
            }
        }
        asked
    }

    #[test]
    fn a_missed_change_comes_back_after_one_three_and_seven_days() {
        assert_eq!([days(&[Grade::GotIt]), days(&[Grade::Partly])], [[0], [0]]);
        assert_eq!(
            [days(&[Grade::Missed]), days(&[Grade::Missed; 3])],
            [[0, 1, 4, 11], [0, 1, 4, 11]]
        );
        assert_eq!(days(&[Grade::Missed; 4]), [0, 1, 4, 11, 18]);
    }
}
