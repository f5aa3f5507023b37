//! Picks moments of the history by loop, outcome, date and text.

use chrono::NaiveDate;

use strum::VariantArray;

use crate::model::{Outcome, RepoIndex, RunId, TimelineEntry};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct HistoryFilter {
    pub repo: Option<RepoIndex>,
    pub loop_id: Option<String>,
    pub outcome: Option<Outcome>,
    pub since: Option<NaiveDate>,
    pub until: Option<NaiveDate>,
    /// In lower case. All must be there.
    pub words: Vec<String>,
}

impl HistoryFilter {
    /// Words, among which `loop:`, `outcome:`, `since:` and `until:` have a meaning. With a value that
    /// means nothing, they are words like any other.
    pub fn parse(text: &str) -> Self {
        let mut own = Self::default();
        let day = |text: &str| {
            crate::sources::time(text)
                .map(|at| at.date_naive())
                .or(text.parse().ok())
        };
        let outcome = |typed: &str| {
            Outcome::VARIANTS.iter().copied().find(|own| {
                own.into_str().starts_with(typed) || typed.starts_with(&own.into_str()[..4])
            })
        };
        for word in text.to_lowercase().split_whitespace() {
            match word.split_once(':') {
                Some(("loop" | "outcome" | "since" | "until", "")) => {}
                Some(("loop", id)) => own.loop_id = Some(id.into()),
                Some(("outcome", typed)) if outcome(typed).is_some() => {
                    own.outcome = outcome(typed)
                }
                Some(("since", date)) if day(date).is_some() => own.since = day(date),
                Some(("until", date)) if day(date).is_some() => own.until = day(date),
                _ => own.words.push(word.into()),
            }
        }
        own
    }

    /// By all but its words.
    fn admits(&self, moment: &TimelineEntry) -> bool {
        let is_named = |id: &RunId, wanted: &str| {
            let (own, wanted) = (loop_key(id.loop_id()), loop_key(wanted));
            own == wanted || own.strip_prefix("LOOP-") == Some(&wanted)
        };
        let ids = || {
            moment.id().into_iter().chain(
                moment
                    .decision()
                    .into_iter()
                    .flat_map(|made| &made.runs)
                    .map(|run| &run.id),
            )
        };
        self.repo.is_none_or(|repo| repo == moment.repo)
            && self
                .loop_id
                .as_ref()
                .is_none_or(|wanted| ids().any(|id| is_named(id, wanted)))
            && self
                .outcome
                .is_none_or(|outcome| moment.verdict().is_some_and(|own| own.outcome == outcome))
            && self.since.is_none_or(|since| moment.day >= Some(since))
            && self
                .until
                .is_none_or(|until| moment.day.is_some_and(|day| day <= until))
    }

    pub fn keeps(&self, moment: &TimelineEntry) -> bool {
        self.admits(moment)
            && (self.words.is_empty() || {
                let text = words(moment).to_lowercase();
                self.words.iter().all(|word| text.contains(word))
            })
    }
}

/// The same for `loop-7` and `LOOP-07`.
pub fn loop_key(id: &str) -> String {
    id.split('-')
        .map(|part| part.trim_start_matches('0'))
        .collect::<Vec<_>>()
        .join("-")
        .to_ascii_uppercase()
}

/// All that a moment can be found by.
pub fn words(moment: &TimelineEntry) -> String {
    let (verdict, made) = (moment.verdict(), moment.decision());
    [
        moment.day.map(|day| day.to_string()).as_deref(),
        Some(moment.kind()),
        moment.id().map(RunId::as_str),
        verdict.map(|own| own.words.as_str()),
        verdict.map(|own| own.outcome.into_str()),
        made.map(|made| made.act.verb()),
        made.map(|made| made.act.noun()),
        made.and_then(|made| made.branch.as_deref()),
        made.map(|made| made.who.as_str()),
        Some(moment.note()),
    ]
    .into_iter()
    .flatten()
    .collect::<Vec<_>>()
    .join(" ")
}
