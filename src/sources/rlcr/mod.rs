//! Turns a humanize folder, `.humanize/rlcr/<time>/`, into an `RunClaims`. Its phases are the nodes, and
//! each round is an attempt at one.

mod criteria;
mod review;
pub mod state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::files::{Entry, Kind, SPECIAL, Store};
use super::values::{self, heading, list_item, plain};
use crate::model::{
    AttemptClaims, AttemptFacts, DEFAULT_THRESHOLD, Finding, Fingerprint, HarnessState, LoopDef,
    NodeAttempt, NodeDef, NodeState, Outcome, Problem, RoundProgress, RunClaims, RunFile, RunId,
    Severity, Source, TextList, TraceRow, Verdict, count, truncate,
};
use review::{Review, Word};
use state::{State, Status};

const BUILD: u32 = 1;
const CODE_REVIEW: u32 = 2;
const FINALIZE: u32 = 3;

static PHASES: LazyLock<Arc<LoopDef>> = LazyLock::new(|| {
    let node = |(title, number): (&str, u32)| NodeDef {
        number,
        title: title.into(),
        ..NodeDef::default()
    };
    let nodes = ["Build", "Code review", "Finalize"]
        .into_iter()
        .zip(BUILD..)
        .map(node)
        .collect();
    LoopDef {
        id: "rlcr".into(),
        title: "RLCR".into(),
        threshold: DEFAULT_THRESHOLD,
        nodes,
        ..LoopDef::default()
    }
    .into()
});

struct Folder<'a, S> {
    store: &'a S,
    /// By name, in lower case.
    files: BTreeMap<String, &'a Entry>,
    problems: Vec<Problem>,
}

impl<S: Store> Folder<'_, S> {
    fn path(&self, name: &str) -> Option<Arc<Path>> {
        Some(self.files.get(name)?.path.as_path().into())
    }

    fn text(&mut self, name: &str) -> Option<String> {
        let Entry { path, kind } = self.files.get(name)?;
        let text = if *kind == Kind::Special {
            Err(std::io::Error::other(SPECIAL))
        } else {
            self.store.text(path)
        };
        text.map_err(|error| self.problems.push(Problem::new(path, error)))
            .ok()
    }

    /// The rounds that have a file with this ending.
    fn rounds(&self, ending: &str) -> Vec<u32> {
        self.files
            .keys()
            .filter_map(|name| {
                name.strip_prefix("round-")?
                    .strip_suffix(ending)?
                    .parse()
                    .ok()
            })
            .collect()
    }
}

/// `None` for a folder without a state file.
pub fn claims(store: &impl Store, id: &RunId, path: &Path, entries: &[Entry]) -> Option<RunClaims> {
    let inside = entries
        .iter()
        .filter(|entry| entry.path.parent() == Some(path));
    let files = inside
        .filter_map(|entry| Some((entry.path.file_name()?.to_str()?.to_lowercase(), entry)))
        .collect();
    let mut folder = Folder {
        store,
        files,
        problems: vec![],
    };
    let (status, state_file) = Status::FILES
        .into_iter()
        .find_map(|(status, name)| Some((status, folder.path(name)?)))?;
    let state = State(folder.text(status.file()).unwrap_or_default());
    let round = state.number("current_round");
    if round.is_none() && folder.problems.is_empty() {
        folder.problems.push(Problem::new(
            &state_file,
            "it has no current_round, so humanize cannot go on from it",
        ));
    }
    let reviewed = folder.rounds("-review-result.md");
    let read_review = |round| {
        let name = format!("round-{round}-review-result.md");
        Some((
            round,
            Review::read(
                &folder.text(&name).filter(|text| !text.trim().is_empty())?,
                &folder.path(&name)?,
            ),
        ))
    };
    let reviews: BTreeMap<_, _> = reviewed.into_iter().filter_map(read_review).collect();
    let [plan, tracker] =
        ["plan.md", "goal-tracker.md"].map(|name| folder.text(name).unwrap_or_default());
    let marked = folder
        .text(".review-phase-started")
        .and_then(|text| text.split_once('=')?.1.trim().parse::<u32>().ok());
    let completed = reviews
        .iter()
        .find(|(_, own)| own.word == Word::Complete)
        .map(|(round, _)| *round);
    // A run may also start at its code review.
    let reviewed_from = state.is("review_started", "true").then(|| {
        marked
            .or(completed)
            .map_or(0, |last| last.saturating_add(1))
    });
    let session = Session {
        status,
        state,
        state_file,
        round: round.unwrap_or(0),
        reviews,
        reviewed_from,
    };
    let (attempts, trace) = session.rounds(&mut folder);
    let size = |kind| {
        if let Kind::File { size, .. } = kind {
            size
        } else {
            0
        }
    };
    Some(RunClaims {
        id: id.clone(),
        folder: path.into(),
        verdict: session.verdict(),
        has_artifact: false,
        summary: gist(&criteria::section(&tracker, "ultimate goal").join("\n")),
        confidence: None,
        branch: session.state.get("start_branch").map(str::to_owned),
        started: session
            .state
            .get("started_at")
            .and_then(values::time)
            .or_else(|| values::time(id.name())),
        cost_usd: None,
        findings: session.findings(),
        files: entries
            .iter()
            .map(|entry| RunFile {
                path: entry.path.as_path().into(),
                size: size(entry.kind),
            })
            .collect(),
        harness: Some(Box::new(HarnessState {
            definition: PHASES.clone(),
            phase: session.phase().into(),
            round: session.round,
            criteria: criteria::count(&plan, &tracker, &session.reviews),
            stall: session.stall(&attempts),
            was_cancelled: status == Status::Cancel,
            is_open: status.is_live(),
            dead_end: round.is_none().then_some("its state file is damaged"),
            state_file: session.state_file,
        })),
        problems: folder.problems,
        attempts,
        trace,
    })
}

/// The first words that are the writer's own. A summary is made beforehand, with placeholders in brackets.
fn gist(text: &str) -> Option<String> {
    let written = text
        .lines()
        .take_while(|line| !line.contains("BitLesson"))
        .map(str::trim);
    let lines = written
        .filter(|line| heading(line).is_none())
        .map(|line| plain(list_item(line).unwrap_or(line)));
    let own =
        lines.filter(|line| line.contains(char::is_alphanumeric) && !line.starts_with(['[', '<']));
    let ended = |line: String| {
        if line.ends_with(['.', ':', '。']) {
            line
        } else {
            line + ";"
        }
    };
    let text = own.take(3).map(ended).collect::<Vec<_>>().join(" ");
    Some(truncate(text.trim_end_matches(';'), 600).into_owned()).filter(|text| !text.is_empty())
}

struct Session {
    status: Status,
    state: State,
    state_file: Arc<Path>,
    round: u32,
    reviews: BTreeMap<u32, Review>,
    /// The first round of the code review, once that has begun.
    reviewed_from: Option<u32>,
}

impl Session {
    fn node_of(&self, round: u32) -> u32 {
        if self.reviewed_from.is_some_and(|first| round >= first) {
            CODE_REVIEW
        } else {
            BUILD
        }
    }

    fn phase(&self) -> &'static str {
        match self.status {
            Status::PostMortem => "post-mortem",
            Status::Finalize | Status::Complete => "finalize",
            _ if self.reviewed_from.is_some() => "code review",
            _ => "build",
        }
    }

    fn verdict(&self) -> Option<Verdict> {
        let last = self.reviews.values().next_back().map(|own| own.word);
        let (words, outcome) = match self.status {
            Status::PostMortem | Status::Finalize | Status::Working => return None,
            Status::Complete if self.reviewed_from.is_some() => ("complete", Outcome::Pass),
            Status::Complete => ("complete (no code review ran)", Outcome::Qualified),
            Status::MaxIter if last == Some(Word::Complete) => (
                "maxiter (built, and no code review ran)",
                Outcome::Qualified,
            ),
            Status::MaxIter => ("maxiter (it ran out of rounds)", Outcome::Halted),
            Status::Stop if last == Some(Word::Stop) => {
                ("stop (the reviewer said so)", Outcome::Halted)
            }
            Status::Stop => ("stop (it kept stalling)", Outcome::Halted),
            Status::Cancel => ("cancel", Outcome::Halted),
            Status::Unexpected => ("unexpected (its state file was damaged)", Outcome::Halted),
        };
        let fingerprint = Fingerprint::of(format!("{words}{}", self.state.0));
        Some(Verdict {
            words: words.into(),
            outcome,
            source: Source::new(&self.state_file, 1),
            fingerprint,
        })
    }

    /// What the signals cannot see for themselves.
    fn stall(&self, attempts: &[NodeAttempt]) -> Option<String> {
        let (round, last) = self
            .reviews
            .last_key_value()
            .filter(|_| self.status == Status::Working)?;
        let is_answered = attempts
            .last()
            .is_some_and(|own| own.round > *round && own.claims.summary.is_some());
        match self.state.number("mainline_stall_count") {
            _ if last.asks_a_person && !is_answered => Some(format!(
                "the review of round {round} has a question for you"
            )),
            Some(stalls @ 2..) if self.reviewed_from.is_none() => {
                Some(format!("{stalls} rounds running made no headway"))
            }
            _ => None,
        }
    }

    /// Those of the last review are open, unless the run has gone on to its end.
    fn findings(&self) -> Vec<Arc<Finding>> {
        let (mut seen, mut all) = (HashSet::new(), vec![]);
        for (at, review) in self.reviews.values().rev().enumerate() {
            let is_open = at == 0 && !matches!(self.status, Status::Finalize | Status::Complete);
            let closed = |own: &Finding| Finding {
                open: false,
                status: Some("not raised again".into()),
                ..own.clone()
            };
            let news = review.findings.iter().filter(|own| seen.insert(&own.text));
            all.extend(news.map(|own| {
                if is_open {
                    own.clone()
                } else {
                    closed(own).into()
                }
            }));
        }
        all.sort_by_key(|own| own.order());
        all
    }

    fn rounds(&self, folder: &mut Folder<impl Store>) -> (Vec<NodeAttempt>, Vec<Arc<TraceRow>>) {
        let (mut attempts, mut trace) = (vec![], vec![]);
        let mut add = |node, round, claims: AttemptClaims| {
            let mut cells = TextList::default();
            let (summary, result) = (
                claims.summary.as_deref().unwrap_or_default(),
                claims.result.as_deref().unwrap_or_default(),
            );
            cells.extend([
                &format!("round {round}"),
                &PHASES.nodes[node as usize - 1].title,
                summary,
                "",
                "",
                result,
            ]);
            trace.push(Arc::new(TraceRow {
                cells,
                nodes: [node].into(),
                confidence: None,
                source: claims.source.clone(),
            }));
            attempts.push(NodeAttempt {
                round,
                node,
                commit: None,
                claims: claims.into(),
                facts: AttemptFacts::default(),
            });
        };
        let own = |state, result: &str| AttemptClaims {
            result: Some(result.into()),
            ..AttemptClaims::new(
                state,
                Source::new(&self.state_file, 1),
                Fingerprint::of(result),
            )
        };
        let is_finishing = matches!(self.status, Status::Finalize | Status::Complete);
        let asked = folder.rounds("-review-prompt.md");
        let rounds: std::collections::BTreeSet<_> = self
            .reviews
            .keys()
            .chain(&asked)
            .copied()
            .chain([self.round])
            .collect();
        // The builder may be waiting for work in the background, which a reviewer takes for no work.
        let is_waiting =
            self.status == Status::Working && folder.files.contains_key("bg-pending.marker");
        for round in rounds {
            let (node, name) = (self.node_of(round), format!("round-{round}-summary.md"));
            let summary = folder.text(&name).and_then(|text| gist(&text));
            let claims = match self.reviews.get(&round) {
                Some(review) if node == CODE_REVIEW && review.findings.is_empty() => {
                    AttemptClaims {
                        source: review.source.clone(),
                        ..own(NodeState::Done, "no findings")
                    }
                }
                Some(review) => AttemptClaims {
                    result: Some(if node == BUILD {
                        review.words().into()
                    } else {
                        count(review.findings.len(), "finding")
                    }),
                    findings: review
                        .findings
                        .iter()
                        .filter(|own| node == CODE_REVIEW || own.severity != Some(Severity::Low))
                        .cloned()
                        .collect(),
                    progress: match review.word {
                        Word::GoOn(_) if is_waiting => Some(RoundProgress::Advanced),
                        Word::GoOn(progress) => Some(progress),
                        Word::Stop | Word::Complete => Some(RoundProgress::Unstated),
                    },
                    ..AttemptClaims::new(
                        if review.word == Word::Complete {
                            NodeState::Done
                        } else {
                            NodeState::Failed
                        },
                        review.source.clone(),
                        review.fingerprint,
                    )
                },
                // A clean code review leaves no result.
                None if is_finishing && node == CODE_REVIEW => own(NodeState::Done, "clean"),
                None if is_finishing => continue,
                None => AttemptClaims {
                    source: Source::new(&folder.path(&name).unwrap_or(self.state_file.clone()), 1),
                    ..own(
                        NodeState::Running,
                        if asked.contains(&round) {
                            "in review"
                        } else {
                            "not yet reviewed"
                        },
                    )
                },
            };
            add(node, round, AttemptClaims { summary, ..claims });
        }
        if is_finishing {
            let summary = folder
                .text("finalize-summary.md")
                .and_then(|text| gist(&text));
            let claims = if self.status == Status::Complete {
                own(NodeState::Done, "done")
            } else {
                own(NodeState::Running, "under way")
            };
            add(FINALIZE, self.round, AttemptClaims { summary, ..claims });
        }
        (attempts, trace)
    }
}
