//! Picks entries of the history by loop, outcome, date and text.

use chrono::NaiveDate;
use strum::VariantArray;

use crate::model::{EndingKind, Outcome, RepoIndex, RunId, TimelineEntry};
use crate::sources;

/// This many letters identify an outcome, so that `failed` and `halts` are understood too.
const OUTCOME_STEM_CHARS: usize = 4;

/// What an entry of the timeline must match. A field that is not set matches every entry.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct HistoryFilter {
    pub repo: Option<RepoIndex>,
    pub loop_id: Option<String>,
    pub outcome: Option<Outcome>,
    pub since: Option<NaiveDate>,
    pub until: Option<NaiveDate>,
    /// The entry's text must hold all of these. They are in lower case.
    pub words: Vec<String>,
}

impl HistoryFilter {
    /// Reads a filter as it is typed, such as `loop:7 outcome:fail since:2026-07-01 cart`. A term
    /// whose value cannot be understood is searched for like any other word.
    pub fn parse(text: &str) -> Self {
        let mut filter = Self::default();
        for word in text.to_lowercase().split_whitespace() {
            if !filter.apply_term(word) {
                filter.words.push(word.into());
            }
        }
        filter
    }

    /// Applies a term such as `loop:7`, and returns whether the word was one.
    fn apply_term(&mut self, word: &str) -> bool {
        let Some((key, value)) = word.split_once(':') else {
            return false;
        };
        if value.is_empty() {
            // The term is still being typed, and should not empty the list meanwhile.
            return matches!(key, "loop" | "outcome" | "since" | "until");
        }

        if key == "loop" {
            self.loop_id = Some(value.into());
        } else if key == "outcome"
            && let Some(outcome) = parse_outcome(value)
        {
            self.outcome = Some(outcome);
        } else if key == "since"
            && let Some(day) = parse_day(value)
        {
            self.since = Some(day);
        } else if key == "until"
            && let Some(day) = parse_day(value)
        {
            self.until = Some(day);
        } else {
            return false;
        }
        true
    }

    /// Whether the entry matches the whole filter.
    pub fn keeps(&self, entry: &TimelineEntry) -> bool {
        self.repo.is_none_or(|repo| repo == entry.repo)
            && self.matches_loop(entry)
            && self.matches_outcome(entry)
            && self.matches_day(entry)
            && self.matches_words(entry)
    }

    fn matches_loop(&self, entry: &TimelineEntry) -> bool {
        let Some(wanted) = &self.loop_id else {
            return true;
        };
        // One decision may be about the runs of several loops.
        match entry.decision() {
            Some(decision) => decision.runs.iter().any(|run| is_of_loop(&run.id, wanted)),
            None => entry.id().is_some_and(|id| is_of_loop(id, wanted)),
        }
    }

    fn matches_outcome(&self, entry: &TimelineEntry) -> bool {
        self.outcome.is_none() || self.outcome == entry.verdict().map(|verdict| verdict.outcome)
    }

    fn matches_day(&self, entry: &TimelineEntry) -> bool {
        let Some(day) = entry.day else {
            return self.since.is_none() && self.until.is_none();
        };
        self.since.is_none_or(|since| day >= since) && self.until.is_none_or(|until| day <= until)
    }

    fn matches_words(&self, entry: &TimelineEntry) -> bool {
        if self.words.is_empty() {
            return true;
        }
        let text = searchable_text(entry).to_lowercase();
        self.words.iter().all(|word| text.contains(word))
    }
}

fn parse_outcome(typed: &str) -> Option<Outcome> {
    Outcome::VARIANTS.iter().copied().find(|outcome| {
        let word = outcome.into_str();
        word.starts_with(typed) || typed.starts_with(&word[..OUTCOME_STEM_CHARS])
    })
}

fn parse_day(typed: &str) -> Option<NaiveDate> {
    match sources::parse_time(typed) {
        Some(time) => Some(time.date_naive()),
        None => typed.parse().ok(),
    }
}

/// Whether the run is of the loop that was typed, by its id or by its number alone.
fn is_of_loop(run: &RunId, typed: &str) -> bool {
    let key = loop_key(run.loop_id());
    let wanted = loop_key(typed);
    key == wanted || key.strip_prefix("LOOP-") == Some(&wanted)
}

/// Normalizes a loop's id, so that `loop-7` and `LOOP-07` give the same key.
pub fn loop_key(id: &str) -> String {
    id.split('-')
        .map(|part| part.trim_start_matches('0'))
        .collect::<Vec<_>>()
        .join("-")
        .to_ascii_uppercase()
}

/// Joins all the words by which an entry can be found.
fn searchable_text(entry: &TimelineEntry) -> String {
    let day = entry.day.map(|day| day.to_string());

    let mut words = Vec::new();
    if let Some(day) = &day {
        words.push(day.as_str());
    }
    words.push(entry.kind());
    if let Some(id) = entry.id() {
        words.push(id.as_str());
    }
    words.extend(entry.title());
    if let Some(verdict) = entry.verdict() {
        words.extend([&verdict.words, verdict.outcome.into_str()]);
        words.extend(EndingKind::from_code(&verdict.words).map(EndingKind::past_words));
    }
    if let Some(decision) = entry.decision() {
        words.extend([decision.act.verb(), decision.act.noun()]);
        if let Some(branch) = &decision.branch {
            words.push(branch);
        }
        words.push(&decision.who);
    }
    words.push(entry.note());
    words.join(" ")
}
