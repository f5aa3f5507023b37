//! Gives a watched run the responses that were most likely its own: those in its repository, on its
//! branch and in its time. Each response goes to one run at most.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::book::SpendIndex;
use super::library::Shelved;
use super::prices::Prices;
use super::transcript::{self, Response};
use crate::config::Config;
use crate::model::{Estimate, Run, RunId, Spent, Time};

/// An agent answers again this soon after it has written a run's file.
const AFTER: i64 = 300;
/// It answered within this long before.
const BEFORE: i64 = 900;
/// No run is taken to have lasted longer.
const LONGEST: i64 = 86_400;

struct Span<'a> {
    run: &'a Run,
    from: i64,
    wrote_at: i64,
    is_open: bool,
}

impl<'a> Span<'a> {
    fn of(run: &'a Run) -> Self {
        let wrote_at = run.changed_at.timestamp();
        // A name with only a date gives midnight, and that in no known time zone.
        let started = run
            .claims
            .started
            .map(|at| at.timestamp())
            .filter(|at| at % 86_400 != 0 && *at <= wrote_at);
        let from = started.map_or(wrote_at - LONGEST, |started| started - AFTER);
        Self {
            run,
            from,
            wrote_at,
            is_open: run.verdict.is_none() || run.resumed_at.is_some(),
        }
    }

    /// Whether the session is the run's agent, as far as this response goes.
    fn takes(&self, own: &Shelved, response: &Response, was_there: bool) -> bool {
        let (at, branch) = (i64::from(response.at), own.transcript.name(response.branch));
        let is_on = match self.run.branch() {
            Some(named) if !matches!(branch, "" | "HEAD") => {
                branch == named && (was_there || named.starts_with("loop/"))
            }
            _ => was_there,
        };
        is_on && at >= self.from && at <= self.wrote_at + if self.is_open { LONGEST } else { AFTER }
    }
}

/// `checkouts` are the folders of one repository, and `runs` its runs.
pub fn estimates<'a>(
    book: &SpendIndex,
    config: &Config,
    checkouts: &[Arc<Path>],
    runs: impl Iterator<Item = &'a Arc<Run>>,
) -> HashMap<RunId, Estimate> {
    let mut spans: Vec<_> = runs
        .filter(|run| run.driven.is_none())
        .map(|run| Span::of(run))
        .collect();
    spans.sort_by_key(|span| span.wrote_at);
    let (mut prices, mut found) = (
        Prices::new(&config.settings.prices),
        HashMap::<RunId, (Estimate, &str)>::new(),
    );
    let is_here = |own: &&Shelved| {
        checkouts
            .iter()
            .any(|root| Path::new(&own.transcript.folder).starts_with(root))
    };
    let mut times = HashMap::<&str, Vec<i64>>::new();
    for own in book.shelf.iter().filter(is_here) {
        times
            .entry(&own.transcript.session)
            .or_default()
            .extend(own.transcript.responses.iter().map(|one| i64::from(one.at)));
    }
    for own in book.shelf.iter().filter(is_here) {
        let (responses, times) = (
            &own.transcript.responses,
            &times[own.transcript.session.as_str()],
        );
        let Some((first, last)) = times.iter().min().zip(times.iter().max()) else {
            continue;
        };
        let near = &spans[spans.partition_point(|span| span.wrote_at < first - LONGEST)
            ..spans.partition_point(|span| span.wrote_at <= last + LONGEST)];
        let was_there = |span: &Span| {
            times
                .iter()
                .any(|at| (span.wrote_at - BEFORE..=span.wrote_at + AFTER).contains(at))
        };
        let near: Vec<_> = near.iter().map(|span| (span, was_there(span))).collect();
        for response in responses {
            let at = i64::from(response.at);
            // The run that wrote next, or else the one that wrote last.
            let (earlier, later) =
                near.split_at(near.partition_point(|(span, _)| span.wrote_at < at));
            let taker = later
                .iter()
                .chain(earlier.iter().rev())
                .find(|(span, was_there)| span.takes(own, response, *was_there));
            let Some((span, _)) = taker else { continue };
            let seen_at = Time::from_timestamp(at, 0).unwrap_or_default();
            let nothing = (
                Estimate {
                    spent: Spent::default(),
                    seen_at,
                    last_tool: None,
                },
                own.path.as_str(),
            );
            let (estimate, latest) = found.entry(span.run.id().clone()).or_insert(nothing);
            estimate.spent += prices
                .of(own.transcript.name(response.model))
                .spent(&response.tokens, at);
            if seen_at > estimate.seen_at {
                (estimate.seen_at, *latest) = (seen_at, &own.path);
            }
        }
    }
    let lately = crate::clock::now() - config.settings.quiet_after();
    let with_tool = |(id, (estimate, path)): (RunId, (Estimate, &str))| {
        (
            id,
            Estimate {
                last_tool: (estimate.seen_at > lately)
                    .then(|| last_tool(path.as_ref()))
                    .flatten(),
                ..estimate
            },
        )
    };
    found.into_iter().map(with_tool).collect()
}

fn last_tool(path: &Path) -> Option<String> {
    let end = transcript::end_of(path);
    let (name, input) = end
        .rsplit(|byte| *byte == b'\n')
        .find_map(|line| transcript::tool_calls(line).pop())?;
    Some(transcript::describe_tool(&name, &input))
}
