//! Turns the folder of an RLCR run, `.humanize/rlcr/<time>/`, into its `RunClaims`.
//!
//! RLCR is the loop of the humanize plugin. A builder works in rounds, and a reviewer judges each
//! round until it calls the work complete. A code review and a last clean-up follow. These three
//! phases are shown as the run's nodes, and each round as an attempt at one of them.

mod criteria;
mod folder;
mod review;
mod rounds;
pub mod state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use strum::{IntoStaticStr, VariantArray};

use super::dates::parse_time;
use super::files::{FileSource, ListedFile};
use super::run_file;
use super::text::{list_item, parse_heading, plain_text};
use crate::model::{
    DEFAULT_THRESHOLD, Finding, Fingerprint, HarnessState, LoopDef, NodeAttempt, NodeDef, Outcome,
    Problem, RunClaims, RunId, Source, Verdict, truncate,
};
use folder::RlcrFolder;
use review::{ReviewDecision, RoundReview};
use state::{RlcrState, RlcrStatus};

/// A summary is the opening of a file, and has at most this many of its lines.
const MAX_SUMMARY_LINES: usize = 3;
const MAX_SUMMARY_BYTES: usize = 600;

/// After this many stalled rounds in a row, humanize asks for a new plan. One more stops the run.
const MIN_STALLS_TO_REPORT: u32 = 2;

/// The phases of a run. Each one's number and name are those of its node.
#[derive(Clone, Copy, PartialEq, IntoStaticStr, VariantArray)]
#[strum(const_into_str)]
enum RlcrPhase {
    Build = 1,
    #[strum(serialize = "Code review")]
    CodeReview,
    Finalize,
}

impl RlcrPhase {
    fn node_number(self) -> u32 {
        self as u32
    }
}

/// The loop that every RLCR run is shown to follow.
static LOOP_DEFINITION: LazyLock<Arc<LoopDef>> = LazyLock::new(|| {
    let nodes = RlcrPhase::VARIANTS.iter().map(|phase| NodeDef {
        number: phase.node_number(),
        title: phase.into_str().into(),
        ..NodeDef::default()
    });
    Arc::new(LoopDef {
        id: "rlcr".into(),
        title: "RLCR".into(),
        threshold: DEFAULT_THRESHOLD,
        nodes: nodes.collect(),
        ..LoopDef::default()
    })
});

/// Reads the run in the folder at `path`, whose files are `entries`. Returns `None` if the folder
/// has no state file.
pub(super) fn read_claims(
    store: &impl FileSource,
    id: &RunId,
    path: &Path,
    entries: &[ListedFile],
) -> Option<RunClaims> {
    let mut folder = RlcrFolder::new(store, path, entries);
    let run = RlcrRun::read(&mut folder)?;
    let (attempts, trace) = rounds::read_rounds(&run, &mut folder);
    let goal = section_lines(&run.tracker, "ultimate goal").join("\n");
    let started_at = run.state.get("started_at").and_then(parse_time);

    Some(RunClaims {
        id: id.clone(),
        folder: path.into(),
        verdict: run.verdict(),
        has_artifact: false,
        summary: summarize(&goal),
        confidence: None,
        branch: run.state.get("start_branch").map(str::to_owned),
        started: started_at.or_else(|| parse_time(id.name())),
        cost_usd: None,
        findings: run.findings(),
        files: entries
            .iter()
            .map(|entry| run_file(entry.path.as_path().into(), entry.kind))
            .collect(),
        harness: Some(Box::new(run.harness_state(&attempts))),
        problems: folder.problems,
        attempts,
        trace,
    })
}

/// What a run's state file, plan and reviews say.
struct RlcrRun {
    status: RlcrStatus,
    state: RlcrState,
    state_file: Arc<Path>,
    /// The current round, which is missing if the state file is damaged.
    round: Option<u32>,
    /// The reviews by round.
    reviews: BTreeMap<u32, RoundReview>,
    /// The text of `plan.md`.
    plan: String,
    /// The text of `goal-tracker.md`, in which the builder records its progress.
    tracker: String,
    /// The first round of the code review, once that has begun.
    code_review_start: Option<u32>,
}

impl RlcrRun {
    fn read(folder: &mut RlcrFolder<impl FileSource>) -> Option<Self> {
        let (status, state_file) = RlcrStatus::FILES
            .into_iter()
            .find_map(|(status, name)| Some((status, folder.path(name)?)))?;
        let state = RlcrState(folder.read(status.file()).unwrap_or_default());
        let round = state.number("current_round");
        // A state file that could not be read has been reported already.
        if round.is_none() && folder.problems.is_empty() {
            let cause = "it has no current_round, so humanize cannot go on from it";
            folder.problems.push(Problem::new(&state_file, cause));
        }

        let reviews = read_reviews(folder);
        let plan = folder.read("plan.md").unwrap_or_default();
        let tracker = folder.read("goal-tracker.md").unwrap_or_default();

        // A run that starts at its code review has no build rounds at all.
        let last_build_round = last_build_round(folder, &reviews);
        let code_review_start = state
            .is("review_started", "true")
            .then(|| last_build_round.map_or(0, |round| round.saturating_add(1)));

        Some(Self {
            status,
            state,
            state_file,
            round,
            reviews,
            plan,
            tracker,
            code_review_start,
        })
    }

    fn current_round(&self) -> u32 {
        self.round.unwrap_or(0)
    }

    /// Returns whether the reviews are over, and the last clean-up is under way or done.
    fn has_reached_finalize(&self) -> bool {
        matches!(self.status, RlcrStatus::Finalize | RlcrStatus::Complete)
    }

    fn phase_of(&self, round: u32) -> RlcrPhase {
        if self.code_review_start.is_some_and(|start| round >= start) {
            RlcrPhase::CodeReview
        } else {
            RlcrPhase::Build
        }
    }

    fn harness_state(&self, attempts: &[NodeAttempt]) -> HarnessState {
        let phase = if self.status == RlcrStatus::PostMortem {
            "post-mortem"
        } else if self.has_reached_finalize() {
            "finalize"
        } else if self.code_review_start.is_some() {
            "code review"
        } else {
            "build"
        };
        HarnessState {
            definition: LOOP_DEFINITION.clone(),
            phase: phase.into(),
            round: self.current_round(),
            criteria: criteria::count_criteria(&self.plan, &self.tracker, &self.reviews),
            stall: self.stall(attempts),
            was_cancelled: self.status == RlcrStatus::Cancel,
            is_open: self.status.is_live(),
            dead_end: self.round.is_none().then_some("its state file is damaged"),
            state_file: self.state_file.clone(),
        }
    }

    /// Returns the verdict that the state file's name implies, once the run has ended.
    fn verdict(&self) -> Option<Verdict> {
        let last_decision = self
            .reviews
            .values()
            .next_back()
            .map(|review| review.decision);
        let (words, outcome) = match self.status {
            RlcrStatus::PostMortem | RlcrStatus::Finalize | RlcrStatus::Working => return None,
            RlcrStatus::Complete if self.code_review_start.is_some() => ("complete", Outcome::Pass),
            RlcrStatus::Complete => ("complete (no code review ran)", Outcome::Qualified),
            RlcrStatus::MaxIter if last_decision == Some(ReviewDecision::Complete) => (
                "maxiter (built, and no code review ran)",
                Outcome::Qualified,
            ),
            RlcrStatus::MaxIter => ("maxiter (it ran out of rounds)", Outcome::Halted),
            RlcrStatus::Stop if last_decision == Some(ReviewDecision::Stop) => {
                ("stop (the reviewer said so)", Outcome::Halted)
            }
            RlcrStatus::Stop => ("stop (it kept stalling)", Outcome::Halted),
            RlcrStatus::Cancel => ("cancel", Outcome::Halted),
            RlcrStatus::Unexpected => ("unexpected (its state file was damaged)", Outcome::Halted),
        };
        Some(Verdict {
            words: words.into(),
            outcome,
            source: Source::new(&self.state_file, 1),
            fingerprint: Fingerprint::of(format!("{words}{}", self.state.0)),
        })
    }

    /// Returns why the run is stuck, where loopdeck's stop signals could not tell from the
    /// attempts.
    fn stall(&self, attempts: &[NodeAttempt]) -> Option<String> {
        if self.status != RlcrStatus::Working {
            return None;
        }

        // A summary of a later round shows that the builder got an answer and went on.
        let (&round, review) = self.reviews.last_key_value()?;
        let has_gone_on = attempts
            .last()
            .is_some_and(|attempt| attempt.round > round && attempt.claims.summary.is_some());
        if review.has_open_question && !has_gone_on {
            return Some(format!(
                "the review of round {round} has a question for you"
            ));
        }

        // humanize counts stalls only in the build phase.
        let stalls = self.state.number("mainline_stall_count")?;
        (stalls >= MIN_STALLS_TO_REPORT && self.code_review_start.is_none())
            .then(|| format!("{stalls} rounds running made no headway"))
    }

    /// Returns each finding of every review once. Only those of the last review are open, and only
    /// until the run gets past its reviews.
    fn findings(&self) -> Vec<Arc<Finding>> {
        let mut findings = Vec::new();
        let mut seen_texts = HashSet::new();

        for (age, review) in self.reviews.values().rev().enumerate() {
            let is_current = age == 0 && !self.has_reached_finalize();
            for finding in &review.findings {
                if !seen_texts.insert(&finding.text) {
                    continue;
                }
                if is_current {
                    findings.push(finding.clone());
                } else {
                    findings.push(Arc::new(Finding {
                        open: false,
                        status: Some("not raised again".into()),
                        ..Finding::clone(finding)
                    }));
                }
            }
        }

        findings.sort_by_key(|finding| finding.order());
        findings
    }
}

/// Returns the reviews by round. An empty file is a review that is still being written.
fn read_reviews(folder: &mut RlcrFolder<impl FileSource>) -> BTreeMap<u32, RoundReview> {
    let mut reviews = BTreeMap::new();
    for round in folder.rounds_with("-review-result.md") {
        let name = format!("round-{round}-review-result.md");
        if let Some(text) = folder.read(&name)
            && !text.trim().is_empty()
            && let Some(path) = folder.path(&name)
        {
            reviews.insert(round, RoundReview::read(&text, &path));
        }
    }
    reviews
}

/// Returns the round in which the build was finished. humanize notes it in a marker file, as
/// `build_finish_round=3`. Without that file, it is the first round that was called complete.
fn last_build_round(
    folder: &mut RlcrFolder<impl FileSource>,
    reviews: &BTreeMap<u32, RoundReview>,
) -> Option<u32> {
    if let Some(marker) = folder.read(".review-phase-started")
        && let Some((_, value)) = marker.split_once('=')
        && let Ok(round) = value.trim().parse()
    {
        return Some(round);
    }
    let (round, _) = reviews
        .iter()
        .find(|(_, review)| review.decision == ReviewDecision::Complete)?;
    Some(*round)
}

/// Returns the lines under the first heading that contains `name`, with those of its subsections.
/// `name` must be in lower case.
fn section_lines<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let mut lines = text.lines();
    let mut headings = lines.by_ref().filter_map(parse_heading);
    let Some(section) = headings.find(|heading| heading.title.to_lowercase().contains(name)) else {
        return vec![];
    };
    lines
        .take_while(|line| parse_heading(line).is_none_or(|heading| heading.level > section.level))
        .collect()
}

/// Joins the first lines that the builder has written itself into a one-line summary.
///
/// humanize creates each summary in advance, with headings, placeholders in brackets and a closing
/// `BitLesson` section. All of these are left out.
fn summarize(text: &str) -> Option<String> {
    let mut sentences: Vec<_> = text
        .lines()
        .take_while(|line| !line.contains("BitLesson"))
        .map(str::trim)
        .filter(|line| parse_heading(line).is_none())
        .map(|line| plain_text(list_item(line).unwrap_or(line)))
        .filter(|line| line.contains(char::is_alphanumeric) && !line.starts_with(['[', '<']))
        .take(MAX_SUMMARY_LINES)
        .collect();
    for sentence in &mut sentences {
        if !sentence.ends_with(['.', ':', '。']) {
            sentence.push(';');
        }
    }

    let summary = sentences.join(" ");
    let summary = summary.trim_end_matches(';');
    (!summary.is_empty()).then(|| truncate(summary, MAX_SUMMARY_BYTES).into_owned())
}
