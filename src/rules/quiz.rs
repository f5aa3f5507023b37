//! Decides which merged changes the digest asks the operator about, and when a missed one comes back.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use chrono::TimeDelta;
use strum::VariantArray;

use super::sensitive::{self, SensitiveKind};
use crate::model::{
    Area, Digest, DigestScope, Grade, MergedChange, ObjectId, QuizQuestion, QuizStep, Time,
};

/// A missed change comes back after each of these waits in turn.
const RETURNS_AFTER_DAYS: [i64; 3] = [1, 3, 7];

/// This is the `folder` of the area that holds the files at the top of the repository.
pub const TOP_LEVEL_FOLDER: &str = ".";

/// An area of the code is a folder, down to this depth.
const AREA_DEPTH: usize = 2;

/// Only so many of a change's files are tested for being sensitive, since it may have thousands.
const MAX_FILES_TESTED: usize = 50;

/// A change's size counts as the logarithm of its number of files, up to this: about 54 files.
const MAX_LOG_FILES: f64 = 4.0;

/// The size of a change to prose alone counts for this share of that of a change to code.
const PROSE_WEIGHT: f64 = 0.25;

/// How far the operator has come with one change that they have reviewed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct QuizProgress {
    /// An answer that they have submitted, and not yet graded.
    pub ungraded: Option<String>,
    grade: Option<Grade>,
    /// When the change is to be asked about again.
    pub returns_at: Option<Time>,
    /// How many returns have been set since it was first missed.
    returns: usize,
}

impl QuizProgress {
    fn record_grade(&mut self, grade: Grade, graded_at: Time) {
        self.ungraded = None;
        self.grade = Some(grade);

        // One right answer may be luck, so a miss brings all three returns. After those, only
        // another miss brings one more.
        let has_returns_left = (1..RETURNS_AFTER_DAYS.len()).contains(&self.returns);
        if grade == Grade::Missed || has_returns_left {
            let days = RETURNS_AFTER_DAYS[self.returns.min(RETURNS_AFTER_DAYS.len() - 1)];
            self.returns_at = Some(graded_at + TimeDelta::days(days));
            self.returns += 1;
        } else {
            self.returns_at = None;
            self.returns = 0;
        }
    }

    fn is_due(&self, now: Time) -> bool {
        self.returns_at.is_some_and(|returns_at| returns_at <= now)
    }
}

/// Adds up the journal's quiz steps into the progress with each change that has been reviewed.
pub fn progress(steps: &[(Time, QuizStep)]) -> HashMap<ObjectId, QuizProgress> {
    let mut by_commit: HashMap<ObjectId, QuizProgress> = HashMap::new();
    for (time, step) in steps {
        match step {
            QuizStep::Reset => by_commit.clear(),
            QuizStep::Mark { commit } => {
                by_commit.insert(commit.clone(), QuizProgress::default());
            }
            QuizStep::Answer { commit, text, .. } => {
                by_commit.entry(commit.clone()).or_default().ungraded = Some(text.clone());
            }
            QuizStep::Grade { commit, grade } => {
                let progress = by_commit.entry(commit.clone()).or_default();
                progress.record_grade(*grade, *time);
            }
        }
    }
    by_commit
}

/// Returns the area that a file lies in: `src/ui/draw/mod.rs` gives `src/ui`.
pub fn area(path: &Path) -> &Path {
    let folder = path.parent().unwrap_or(path);
    let excess_depth = folder.iter().count().saturating_sub(AREA_DEPTH);
    folder.ancestors().nth(excess_depth).unwrap_or(folder)
}

fn areas_of(change: &MergedChange) -> BTreeSet<&Path> {
    change.files.iter().map(|path| area(path)).collect()
}

/// Builds the digest. `changes` are those since the horizon, newest first. `older` are any from
/// before it that have come back, or whose answer was begun.
pub fn digest(
    changes: &[MergedChange],
    older: &[MergedChange],
    progress: &HashMap<ObjectId, QuizProgress>,
    drafts: &BTreeMap<ObjectId, String>,
    scope: DigestScope,
    now: Time,
) -> Digest {
    let answers = QuizAnswers {
        progress,
        drafts,
        now,
    };
    let areas = answers.count_by_area(changes);
    let all_changes = changes.iter().chain(older);

    let mut candidates: Vec<_> = all_changes
        .clone()
        .filter(|change| scope.all || answers.turn(change) != QuizTurn::Reviewed)
        .collect();
    candidates
        .sort_by_cached_key(|change| (answers.turn(change), Reverse(urgency(change, &areas))));
    candidates.truncate(scope.size);

    let unreviewed = changes
        .iter()
        .filter(|change| answers.progress_with(change).is_none());
    let return_times = progress.values().filter_map(|progress| progress.returns_at);
    Digest {
        considered: changes.len(),
        unreviewed: unreviewed.clone().count(),
        oldest_unreviewed: unreviewed.map(|change| change.merged_at).min(),
        due: all_changes.filter(|change| answers.is_due(change)).count(),
        next_due: return_times.filter(|time| *time > now).min(),
        grades: std::array::from_fn(|index| answers.count_graded(Grade::VARIANTS[index])),
        sample: candidates
            .iter()
            .map(|change| answers.question(change))
            .collect(),
        areas: least_explained_first(areas),
        ..Digest::default()
    }
}

/// The groups in which changes are asked about, earliest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum QuizTurn {
    /// The operator has a draft of the answer, or has yet to grade it.
    Begun,
    /// It was missed, and has come back.
    Due,
    ByAgent,
    ByPerson,
    Routine,
    /// It is asked about again only if the operator asks for all changes.
    Reviewed,
}

/// What the operator has answered so far, as it stands at `now`.
struct QuizAnswers<'a> {
    progress: &'a HashMap<ObjectId, QuizProgress>,
    drafts: &'a BTreeMap<ObjectId, String>,
    now: Time,
}

impl QuizAnswers<'_> {
    fn progress_with(&self, change: &MergedChange) -> Option<&QuizProgress> {
        self.progress.get(&change.commit.id)
    }

    fn is_due(&self, change: &MergedChange) -> bool {
        self.progress_with(change)
            .is_some_and(|progress| progress.is_due(self.now))
    }

    fn turn(&self, change: &MergedChange) -> QuizTurn {
        if self.drafts.contains_key(&change.commit.id) {
            return QuizTurn::Begun;
        }
        match self.progress_with(change) {
            Some(progress) if progress.ungraded.is_some() => QuizTurn::Begun,
            Some(progress) if progress.is_due(self.now) => QuizTurn::Due,
            Some(_) => QuizTurn::Reviewed,
            None if change.is_routine => QuizTurn::Routine,
            None if change.is_by_agent => QuizTurn::ByAgent,
            None => QuizTurn::ByPerson,
        }
    }

    fn question(&self, change: &MergedChange) -> QuizQuestion {
        let progress = self.progress_with(change);
        QuizQuestion {
            change: change.clone(),
            is_return: self.is_due(change),
            is_reviewed: progress.is_some(),
            draft: self
                .drafts
                .get(&change.commit.id)
                .cloned()
                .unwrap_or_default(),
            answer: progress.and_then(|progress| progress.ungraded.clone()),
        }
    }

    fn count_graded(&self, grade: Grade) -> usize {
        self.progress
            .values()
            .filter(|progress| progress.grade == Some(grade))
            .count()
    }

    /// Counts the changes to each area, apart from routine ones.
    fn count_by_area<'c>(&self, changes: &'c [MergedChange]) -> BTreeMap<&'c Path, Area> {
        let mut areas: BTreeMap<&Path, Area> = BTreeMap::new();
        for change in changes.iter().filter(|change| !change.is_routine) {
            let is_explained = self
                .progress_with(change)
                .is_some_and(|progress| progress.grade != Some(Grade::Missed));
            for folder in areas_of(change) {
                let area = areas.entry(folder).or_default();
                area.changes += 1;
                area.by_agents += usize::from(change.is_by_agent);
                area.explained += usize::from(is_explained);
            }
        }
        areas
    }
}

/// Ranks a change within its turn. The result is in thousandths, so that it can be a sort key.
fn urgency(change: &MergedChange, areas: &BTreeMap<&Path, Area>) -> i32 {
    ((risk(change) + unfamiliarity(change, areas)) * 1e3) as i32
}

/// Rates a change from 0 to 2: one point if it touches a sensitive file, and up to one for its size.
fn risk(change: &MergedChange) -> f64 {
    let is_sensitive = change
        .files
        .iter()
        .take(MAX_FILES_TESTED)
        .filter_map(|path| sensitive::kind(path))
        .any(|kind| kind != SensitiveKind::Dependencies);
    let is_prose = change.files.iter().all(|path| {
        path.extension()
            .is_some_and(|extension| extension == "md" || extension == "txt")
    });

    let mut size = (change.files.len() as f64).ln_1p().min(MAX_LOG_FILES) / MAX_LOG_FILES;
    if is_prose {
        size *= PROSE_WEIGHT;
    }
    if is_sensitive { 1.0 + size } else { size }
}

/// Rates a change from 0 to 1 by the area of it that the operator knows least. It is 1 if they have
/// explained no change there.
fn unfamiliarity(change: &MergedChange, areas: &BTreeMap<&Path, Area>) -> f64 {
    let fewest_explained = areas_of(change)
        .into_iter()
        .filter_map(|folder| areas.get(folder))
        .map(|area| area.explained)
        .min();
    1.0 / (1.0 + fewest_explained.unwrap_or(0) as f64)
}

/// Names the areas, and puts first those that agents changed most and the operator explained least.
fn least_explained_first(by_folder: BTreeMap<&Path, Area>) -> Vec<Area> {
    let mut areas = Vec::new();
    for (folder, mut area) in by_folder {
        area.folder = if folder.as_os_str().is_empty() {
            TOP_LEVEL_FOLDER.into()
        } else {
            folder.to_string_lossy().into_owned()
        };
        areas.push(area);
    }
    areas.sort_by_key(|area| {
        let explained = area.explained as isize;
        (
            explained - area.by_agents as isize,
            explained - area.changes as isize,
        )
    });
    areas
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Commit;
    use crate::testing::{START, commit};

    fn agents_change() -> MergedChange {
        MergedChange {
            commit: Commit {
                id: commit('a'),
                subject: String::new(),
                author: String::new(),
                authored_at: START,
            },
            merged_at: START,
            is_by_agent: true,
            is_routine: false,
            files: vec![],
        }
    }

    /// Opens the digest every hour for 40 days, and returns the days on which it asks about one
    /// change. The answers get these grades, and `GotIt` after them.
    fn days_asked(grades: &[Grade]) -> Vec<i64> {
        let changes = [agents_change()];
        let mut grades = grades.iter().copied();
        let mut steps = Vec::new();
        let mut days = Vec::new();
        for hour in 0..24 * 40 {
            let now = START + TimeDelta::hours(hour);
            let scope = DigestScope::default();
            let digest = digest(
                &changes,
                &[],
                &progress(&steps),
                &BTreeMap::new(),
                scope,
                now,
            );
            let is_asked = !digest.sample.is_empty();
            assert_eq!(digest.unreviewed, usize::from(hour == 0));
            assert_eq!(digest.due, usize::from(hour > 0 && is_asked));

            if is_asked {
                assert_eq!(hour % 24, 0);
                days.push(hour / 24);
                let step = QuizStep::Grade {
                    commit: commit('a'),
                    grade: grades.next().unwrap_or(Grade::GotIt),
                };
                steps.push((now, step));
            }
        }
        days
    }

    #[test]
    fn a_missed_change_comes_back_after_one_three_and_seven_days() {
        assert_eq!(days_asked(&[Grade::GotIt]), [0]);
        assert_eq!(days_asked(&[Grade::Partly]), [0]);
        assert_eq!(days_asked(&[Grade::Missed]), [0, 1, 4, 11]);
        assert_eq!(days_asked(&[Grade::Missed; 3]), [0, 1, 4, 11]);
        assert_eq!(days_asked(&[Grade::Missed; 4]), [0, 1, 4, 11, 18]);
    }
}
