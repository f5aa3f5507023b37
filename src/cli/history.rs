//! `loopdeck history`, and its exports.

use std::io::{self, Write};

use chrono::NaiveDate;
use clap::Args;
use serde::Serialize;

use strum::VariantArray;

use super::{dates, json};
use crate::Result;
use crate::board::{self, Project};
use crate::model::{
    Calibration, CalibrationGroup, Health, History, Metric, Outcome, Problem, Repo, RunId, Series,
    TimelineEntry, TrendReading, one_line,
};
use crate::pages::{Page, history, run};
use crate::record::markdown;
use crate::rules::filter::HistoryFilter;

#[derive(Args)]
pub struct Options {
    /// Keep what holds all of these words
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Keep one loop's
    #[arg(long = "loop", value_name = "LOOP")]
    loop_id: Option<String>,
    /// Keep what ended so
    #[arg(long, value_parser = ["pass", "qualified", "fail", "halted", "unclear"])]
    outcome: Option<String>,
    /// Keep this day and later ones: 2026-07-20, or "2 weeks ago"
    #[arg(long, value_name = "DATE", value_parser = dates::day)]
    since: Option<NaiveDate>,
    /// Keep this day and earlier ones
    #[arg(long, value_name = "DATE", value_parser = dates::day)]
    until: Option<NaiveDate>,
    /// How much of the timeline to print as text. An export has all of it
    #[arg(short = 'n', value_name = "N", default_value_t = 20)]
    most: usize,
    /// Print JSON
    #[arg(long, group = "export")]
    json: bool,
    /// Print the timeline as CSV
    #[arg(long, group = "export")]
    csv: bool,
    /// Print the timeline and the readings as Markdown
    #[arg(long, group = "export", alias = "md")]
    markdown: bool,
}

pub fn run(projects: &[Project], options: Options) -> Result<()> {
    let typed = HistoryFilter::parse(&options.words.join(" "));
    let outcome = Outcome::VARIANTS
        .iter()
        .copied()
        .find(|own| Some(own.into_str()) == options.outcome.as_deref());
    let filter = HistoryFilter {
        loop_id: options.loop_id.or(typed.loop_id),
        outcome: outcome.or(typed.outcome),
        since: options.since.or(typed.since),
        until: options.until.or(typed.until),
        ..typed
    };
    let board = board::read(projects);
    let found = board::history::read(projects, &board, &|moment| filter.keeps(moment));
    if options.csv || options.markdown {
        found.problems.iter().for_each(|own| {
            eprintln!(
                "warning: {}",
                one_line(&format!("{}: {}", own.path, own.cause))
            )
        });
    }
    let printed = match () {
        () if options.json => json::print(&HistoryJson::of(&found, &board.repos)),
        () if options.csv => super::print(|out| csv(out, &found, &board.repos)),
        () if options.markdown => super::print(|out| document(out, &found, &board.repos)),
        () => super::print(|out| {
            write!(
                out,
                "{}",
                page(
                    &found,
                    &board.repos,
                    options.most,
                    filter != HistoryFilter::default()
                )
            )
        }),
    };
    // The process ends now, and freeing a long history would take a tenth of its time.
    std::mem::forget((found, board));
    printed
}

fn page(found: &History, repos: &[Repo], most: usize, is_filtered: bool) -> Page {
    let mut page = Page::new(super::width());
    if found.timeline.is_empty() && is_filtered {
        page.text(
            "Nothing matches. For another repository, use -C DIR.",
            crate::pages::Role::Text,
        );
        return page;
    }
    found
        .timeline
        .iter()
        .take(most)
        .for_each(|own| page.rows.push(history::moment_row(own, repos, page.width)));
    run::more(&mut page, found.timeline.len(), most);
    if !found.overall.rows.is_empty() {
        page.heading("── Trends ──");
        history::trends(&mut page, found, repos);
    }
    page.heading("── Readings ──");
    history::readings(&mut page, found, repos, true);
    page.heading("── Calibration ──");
    history::calibration(&mut page, &found.calibration);
    page
}

const COLUMNS: [&str; 9] = [
    "date", "loop", "run", "verdict", "outcome", "kind", "repo", "who", "note",
];

fn columns() -> Vec<&'static str> {
    COLUMNS
        .into_iter()
        .chain(Metric::VARIANTS.iter().map(|metric| metric.into_str()))
        .collect()
}

fn cells(moment: &TimelineEntry, repos: &[Repo]) -> impl Iterator<Item = String> {
    let text = |own: Option<&str>| own.unwrap_or_default().to_owned();
    let words = [
        moment.day.map(|day| day.to_string()).unwrap_or_default(),
        text(moment.id().map(RunId::loop_id)),
        text(moment.id().map(RunId::name)),
        if moment.decision().is_some() {
            history::headline(moment)
        } else {
            text(moment.verdict().map(|own| &*own.words))
        },
        text(moment.verdict().map(|own| own.outcome.into_str())),
        moment.kind().into(),
        repos[moment.repo.0].name.clone(),
        text(moment.decision().map(|made| &*made.who)),
        moment.note().into(),
    ];
    words
        .into_iter()
        .chain(Metric::VARIANTS.iter().map(|metric| {
            moment
                .metric(*metric)
                .map(|own| own.to_string())
                .unwrap_or_default()
        }))
}

fn csv(out: impl Write, found: &History, repos: &[Repo]) -> io::Result<()> {
    // A spreadsheet would run a cell that starts so.
    let inert = |cell: String| {
        let cell = one_line(&cell);
        if cell.starts_with(['=', '+', '-', '@']) {
            format!("'{cell}")
        } else {
            cell
        }
    };
    let mut table = csv::Writer::from_writer(out);
    let io_error = |error: csv::Error| {
        if let csv::ErrorKind::Io(error) = error.into_kind() {
            error
        } else {
            io::ErrorKind::InvalidData.into()
        }
    };
    table.write_record(columns()).map_err(io_error)?;
    found
        .timeline
        .iter()
        .try_for_each(|own| table.write_record(cells(own, repos).map(inert)))
        .map_err(io_error)?;
    table.flush()
}

fn document(mut out: impl Write, found: &History, repos: &[Repo]) -> io::Result<()> {
    write!(
        out,
        "# Governance history\n\n{}",
        markdown::header(&columns())
    )?;
    found
        .timeline
        .iter()
        .try_for_each(|own| out.write_all(markdown::row(cells(own, repos)).as_bytes()))?;
    let readings = found.loops.iter().flat_map(|own| {
        own.readings.iter().map(|reading| {
            [
                own.name.clone(),
                reading.health.into_str().into(),
                reading.why.clone(),
            ]
        })
    });
    let Calibration {
        overall,
        bands,
        months,
    } = &found.calibration;
    let tally = |own: &CalibrationGroup| {
        [
            own.label.clone(),
            own.runs.to_string(),
            format!("{:.2}", own.stated),
            format!("{:.2}", own.held),
        ]
    };
    let tallies = markdown::table(
        ["of", "runs", "stated", "held"],
        overall.iter().chain(bands).chain(months).map(tally),
    );
    write!(
        out,
        "\n## Readings\n\n{}\n## Calibration\n\n{tallies}",
        markdown::table(["loop", "reading", "why"], readings)
    )
}

#[derive(Serialize)]
struct HistoryJson<'a> {
    rows: Vec<RowJson<'a>>,
    runs_without_row: Vec<RowJson<'a>>,
    rows_without_run: Vec<&'a str>,
    decisions: Vec<DecisionJson<'a>>,
    loops: Vec<LoopJson<'a>>,
    calibration: &'a Calibration,
    problems: &'a [Problem],
}

#[derive(Serialize)]
struct RowJson<'a> {
    date: Option<NaiveDate>,
    r#loop: Option<&'a str>,
    run: Option<&'a str>,
    verdict: Option<&'a str>,
    outcome: Option<Outcome>,
    repo: &'a str,
    note: &'a str,
    #[serde(serialize_with = "metrics")]
    metrics: &'a TimelineEntry,
}

fn metrics<S: serde::Serializer>(moment: &&TimelineEntry, out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(
        Metric::VARIANTS
            .iter()
            .map(|metric| (metric.into_str(), moment.metric(*metric))),
    )
}

#[derive(Serialize)]
struct DecisionJson<'a> {
    #[serde(flatten)]
    made: json::DecisionJson<'a>,
    repo: &'a str,
    runs: Vec<&'a str>,
    brief: &'a str,
}

#[derive(Serialize)]
struct LoopJson<'a> {
    r#loop: &'a str,
    repo: Option<&'a str>,
    reading: Health,
    signs: Vec<SignJson<'a>>,
}

#[derive(Serialize)]
struct SignJson<'a> {
    reading: Health,
    why: &'a str,
    runs: Vec<&'a str>,
}

impl<'a> HistoryJson<'a> {
    fn of(found: &'a History, repos: &'a [Repo]) -> Self {
        let row = |own: &'a TimelineEntry| RowJson {
            date: own.day,
            r#loop: own.id().map(RunId::loop_id),
            run: own.id().map(RunId::name),
            verdict: own.verdict().map(|own| own.words.as_str()),
            outcome: own.verdict().map(|own| own.outcome),
            repo: &repos[own.repo.0].name,
            note: own.note(),
            metrics: own,
        };
        let decision = |own: &'a TimelineEntry| {
            let made = own.decision()?;
            let runs = made.runs.iter().map(|run| run.id.as_str()).collect();
            Some(DecisionJson {
                made: json::DecisionJson::of(made),
                repo: &repos[own.repo.0].name,
                runs,
                brief: &made.brief,
            })
        };
        let sign = |own: &'a TrendReading| {
            let runs = own
                .rows
                .iter()
                .filter_map(|at| found.timeline[*at].id())
                .map(RunId::as_str)
                .collect();
            SignJson {
                reading: own.health,
                why: &own.why,
                runs,
            }
        };
        let series = |own: &'a Series| LoopJson {
            r#loop: &own.name,
            repo: own.repo.map(|at| &*repos[at.0].name),
            reading: own.readings[0].health,
            signs: own.readings.iter().map(sign).collect(),
        };
        Self {
            rows: found
                .timeline
                .iter()
                .filter(|own| own.row().is_some())
                .map(row)
                .collect(),
            runs_without_row: found.runs_without_row().map(row).collect(),
            rows_without_run: found
                .rows_without_run()
                .filter_map(TimelineEntry::id)
                .map(RunId::as_str)
                .collect(),
            decisions: found.timeline.iter().filter_map(decision).collect(),
            loops: found.loops.iter().map(series).collect(),
            calibration: &found.calibration,
            problems: &found.problems,
        }
    }
}
