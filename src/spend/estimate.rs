//! Estimates what watched runs have cost. A run is given the responses that were most likely its
//! own: those in its repository, on its branch and in its time. Each goes to one run at most.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::SECONDS_PER_DAY;
use super::index::SpendIndex;
use super::prices::Prices;
use super::transcript::{describe_tool, last_tool_call};
use super::transcript_cache::TranscriptFile;
use crate::clock;
use crate::config::Config;
use crate::model::{Estimate, Run, RunId, Spent, Time};

/// The agent that writes a run's file has responded within this long before.
const BEFORE_WRITE_SECONDS: i64 = 900;

/// The agent that writes a run's file responds again within this long.
const AFTER_WRITE_SECONDS: i64 = 300;

/// An agent begins its work up to this long before the start that its run states.
const BEFORE_START_SECONDS: i64 = 300;

/// No run is taken to have lasted longer than this.
const MAX_RUN_SECONDS: i64 = SECONDS_PER_DAY as i64;

/// The Unix times between which a run's agent may have responded.
struct RunPeriod<'a> {
    run: &'a Run,
    start: i64,
    end: i64,
    /// The time at which the run's files last changed.
    last_write: i64,
}

impl<'a> RunPeriod<'a> {
    fn of(run: &'a Run) -> Self {
        let last_write = run.changed_at.timestamp();

        // A start at midnight comes from a name that has only a date, in no known time zone.
        let is_credible = |start| start % i64::from(SECONDS_PER_DAY) != 0 && start <= last_write;
        let start = match run.claims.started.map(|time| time.timestamp()) {
            Some(start) if is_credible(start) => start - BEFORE_START_SECONDS,
            _ => last_write - MAX_RUN_SECONDS,
        };

        let is_open = run.verdict.is_none() || run.resumed_at.is_some();
        let end = if is_open {
            last_write + MAX_RUN_SECONDS
        } else {
            last_write + AFTER_WRITE_SECONDS
        };

        Self {
            run,
            start,
            end,
            last_write,
        }
    }

    fn is_near_last_write(&self, time: i64) -> bool {
        (-BEFORE_WRITE_SECONDS..=AFTER_WRITE_SECONDS).contains(&(time - self.last_write))
    }
}

/// A run that a certain session may have worked on.
struct CandidateRun<'a> {
    period: &'a RunPeriod<'a>,
    /// The session was responding when the run's files last changed.
    may_have_written: bool,
}

impl CandidateRun<'_> {
    /// Whether a response of the session, made at that time and on that branch, can be the run's.
    fn fits(&self, time: i64, branch: &str) -> bool {
        let is_branch_known = !matches!(branch, "" | "HEAD");
        let is_runs_agent = match self.period.run.branch() {
            // A `loop/` branch is made for one run, so working on it is evidence enough.
            Some(run_branch) if is_branch_known => {
                branch == run_branch
                    && (self.may_have_written || branch.starts_with(RunId::BRANCH_PREFIX))
            }
            _ => self.may_have_written,
        };
        is_runs_agent && (self.period.start..=self.period.end).contains(&time)
    }
}

/// The responses that have been given to one run so far.
struct RunningEstimate<'a> {
    spent: Spent,
    last_response_at: Time,
    /// The path of the transcript that has the last response.
    last_transcript: &'a str,
}

impl RunningEstimate<'_> {
    /// Makes the estimate. It has a last tool call only if the agent has responded since `recently`.
    fn finish(self, recently: Time) -> Estimate {
        let mut last_tool = None;
        if self.last_response_at > recently
            && let Some(call) = last_tool_call(self.last_transcript.as_ref())
        {
            last_tool = Some(describe_tool(&call.name, &call.input));
        }
        Estimate {
            spent: self.spent,
            seen_at: self.last_response_at,
            last_tool,
        }
    }
}

/// Returns an estimate for each watched run that any response can be given to. `checkouts` are the
/// folders of one repository, and `runs` are its runs.
pub fn estimates<'a>(
    index: &SpendIndex,
    config: &Config,
    checkouts: &[Arc<Path>],
    runs: impl Iterator<Item = &'a Arc<Run>>,
) -> HashMap<RunId, Estimate> {
    let mut periods: Vec<_> = runs
        .filter(|run| run.driven.is_none())
        .map(|run| RunPeriod::of(run))
        .collect();
    periods.sort_by_key(|period| period.last_write);

    let files = index.files.iter().filter(|file| {
        let folder = Path::new(&file.transcript.folder);
        checkouts.iter().any(|root| folder.starts_with(root))
    });
    let times_by_session = response_times(files.clone());

    let mut prices = Prices::new(&config.settings.prices);
    let mut estimates = HashMap::<RunId, RunningEstimate>::new();
    for file in files {
        let transcript = &file.transcript;
        let candidates = candidate_runs(&periods, &times_by_session[transcript.session.as_str()]);
        for response in &transcript.responses {
            let time = i64::from(response.at);
            let Some(run) = choose_run(&candidates, time, transcript.name(response.branch)) else {
                continue;
            };

            let responded_at = Time::from_timestamp(time, 0).unwrap_or_default();
            let estimate = estimates
                .entry(run.id().clone())
                .or_insert(RunningEstimate {
                    spent: Spent::default(),
                    last_response_at: responded_at,
                    last_transcript: &file.path,
                });
            let rates = prices.of(transcript.name(response.model));
            estimate.spent += rates.cost(&response.tokens, time);
            if responded_at > estimate.last_response_at {
                estimate.last_response_at = responded_at;
                estimate.last_transcript = &file.path;
            }
        }
    }

    let recently = clock::now() - config.settings.quiet_after();
    estimates
        .into_iter()
        .map(|(id, estimate)| (id, estimate.finish(recently)))
        .collect()
}

/// Returns the times of each session's responses. A session with subagents has several files.
fn response_times<'a>(
    files: impl Iterator<Item = &'a TranscriptFile>,
) -> HashMap<&'a str, Vec<i64>> {
    let mut times_by_session = HashMap::<&str, Vec<i64>>::new();
    for TranscriptFile { transcript, .. } in files {
        let responses = transcript.responses.iter();
        let times = times_by_session.entry(&transcript.session).or_default();
        times.extend(responses.map(|response| i64::from(response.at)));
    }
    times_by_session
}

/// Returns the runs that are near enough in time to a session. They stay ordered by their last write.
fn candidate_runs<'a>(periods: &'a [RunPeriod], response_times: &[i64]) -> Vec<CandidateRun<'a>> {
    let times = response_times.iter().copied();
    let (Some(first), Some(last)) = (times.clone().min(), times.clone().max()) else {
        return Vec::new();
    };

    let start = periods.partition_point(|period| period.last_write < first - MAX_RUN_SECONDS);
    let end = periods.partition_point(|period| period.last_write <= last + MAX_RUN_SECONDS);
    periods[start..end]
        .iter()
        .map(|period| CandidateRun {
            period,
            may_have_written: times.clone().any(|time| period.is_near_last_write(time)),
        })
        .collect()
}

/// Chooses the run for a response. Of the runs that fit, that is the first to write after the
/// response, or else the last to write before it.
fn choose_run<'a>(candidates: &[CandidateRun<'a>], time: i64, branch: &str) -> Option<&'a Run> {
    let split = candidates.partition_point(|candidate| candidate.period.last_write < time);
    let (earlier, later) = candidates.split_at(split);
    later
        .iter()
        .chain(earlier.iter().rev())
        .find(|candidate| candidate.fits(time, branch))
        .map(|candidate| candidate.period.run)
}
