//! The governance history: a row of the timeline, trend lines, readings and calibration.

use strum::VariantArray;

use super::lists::{self, outcome_mark};
use super::text::{bar, cut, fit, spaces};
use super::{Page, Role, Row, Span, run, span};
use crate::model::{
    Calibration, CalibrationGroup, Health, History, Metric, Repo, RunId, RunState, Series,
    TimelineEntry, TimelineItem, count, list_some, one_line, score, truncate,
};

const LISTED: usize = 10;
/// With fewer decisions than this, a share is mostly chance.
const FEW: usize = 20;

fn day(moment: &TimelineEntry) -> String {
    moment.day.map_or("undated".into(), |day| day.to_string())
}

/// What a moment's row says happened.
pub fn headline(moment: &TimelineEntry) -> String {
    match (moment.decision(), moment.verdict(), &moment.run) {
        (Some(made), ..) => run::decided(made) + if made.undone { ", since undone" } else { "" },
        (_, Some(verdict), _) => verdict.words.clone(),
        (_, _, Some(run)) if moment.row().is_none() => lists::standing(run).0.into(),
        _ => "no verdict".into(),
    }
}

pub fn moment_row(moment: &TimelineEntry, repos: &[Repo], width: usize) -> Row {
    let (mark, role) = if moment.decision().is_some() {
        ("»", Role::Strong)
    } else if moment.verdict().is_none()
        && moment
            .run
            .as_ref()
            .is_some_and(|run| run.state == RunState::Running)
    {
        ("◐", Role::Live)
    } else {
        outcome_mark(moment.verdict().map(|own| own.outcome))
    };
    let name = moment
        .id()
        .map(RunId::as_str)
        .or(moment.decision().and_then(|made| made.branch.as_deref()))
        .unwrap_or_default();
    let mut row = vec![
        span(format!("{:11}", day(moment)), Role::Dim),
        span(format!("{mark} "), role),
    ];
    row.extend(fit(
        [
            lists::repo_name(repos, moment.repo),
            span(truncate(name, 200), Role::Text),
        ],
        (width * 2 / 5).min(44),
    ));
    row.push(span(format!(" {}", truncate(&headline(moment), 200)), role));
    row.extend(
        moment
            .metric(Metric::Confidence)
            .map(|own| span(format!(" {}", score(own)), Role::Text)),
    );
    let lacks = match (&moment.what, &moment.run) {
        (TimelineItem::Row(_), None) => " · no run",
        (TimelineItem::Run, _) if moment.verdict().is_some() => " · no row",
        _ => "",
    };
    row.push(span(lacks, Role::Warn));
    row.extend((!moment.note().is_empty()).then(|| {
        span(
            format!(" · {}", one_line(&truncate(moment.note(), 300))),
            Role::Dim,
        )
    }));
    cut(row, width)
}

/// A decision with its brief as it stood, or a row with its metrics.
pub fn moment(page: &mut Page, moment: &TimelineEntry) {
    if let Some(made) = moment.decision() {
        run::decision(page, made);
        page.heading("As it was shown");
        return page.text(&made.brief, Role::Text);
    }
    let Some(own) = moment.row() else { return };
    let (mark, role) = outcome_mark(moment.verdict().map(|own| own.outcome));
    page.line([
        span(format!("{mark} {}", headline(moment)), role),
        span(format!(" · {} · {}", own.row.run, day(moment)), Role::Text),
    ]);
    page.text(&own.note, Role::Text);
    page.gap();
    own.metrics.0.iter().for_each(|(metric, value)| {
        page.row([
            span(format!("{:23}", metric.into_str()), Role::Dim),
            span(metric.show(*value), Role::Text),
        ])
    });
    page.gap();
    page.line([span(
        format!(
            "From {}:{}. No copy of its run was found.",
            own.row.source.file.display(),
            own.row.source.line
        ),
        Role::Dim,
    )]);
}

fn series_name(own: &Series, repos: &[Repo]) -> String {
    format!(
        "{}{}",
        own.repo
            .map(|repo| lists::repo_name(repos, repo))
            .as_ref()
            .map_or("", Span::text),
        own.name
    )
}

fn health(own: Health) -> Span {
    let (mark, role) = match own {
        Health::Improving => ("↗", Role::Good),
        Health::Stable => ("→", Role::Text),
        Health::TooLittleData => ("·", Role::Dim),
        Health::Wasting => ("!", Role::Warn),
        _ => ("!", Role::Bad),
    };
    span(format!("{mark} {}", own.into_str()), role)
}

/// Where there is room for them, each value stands beside its bar.
fn trend_line(metric: Metric, values: &[Option<f64>], width: usize) -> Row {
    // A full block would touch the line above.
    const BARS: [&str; 7] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇"];
    const CELL: usize = 8;
    let known = || values.iter().flatten().copied();
    let (least, most) = (
        known().fold(f64::MAX, f64::min),
        known().fold(0.0, f64::max),
    );
    let (floor, top) = match metric {
        Metric::Confidence => (least.min(0.5), 1.0),
        _ if metric.is_share() => (0.0, 100.0),
        _ => (0.0, most.max(f64::MIN_POSITIVE)),
    };
    let has_room = values.len() * CELL <= width;
    let cell = |value: &Option<f64>| {
        let bar = value.map_or(span("·", Role::Dim), |own| {
            span(
                BARS[(((own - floor) / (top - floor) * 6.0).round() as usize).min(6)],
                Role::Live,
            )
        });
        let label = span(
            value
                .map(|own| format!(" {}", metric.show(own)))
                .unwrap_or_default(),
            Role::Text,
        );
        if has_room {
            fit([bar, label], CELL)
        } else {
            vec![bar]
        }
    };
    let mut row: Row = values.iter().flat_map(cell).collect();
    if !has_room {
        let (last, mean) = (
            known().next_back().unwrap_or(0.0),
            known().sum::<f64>() / known().count() as f64,
        );
        row.extend([
            span(format!(" {}", metric.show(last)), Role::Text),
            span(format!(" mean {}", metric.show(mean)), Role::Dim),
        ]);
    }
    row
}

fn series(page: &mut Page, history: &History, own: &Series, repos: &[Repo]) {
    const LABEL: usize = 23;
    let room = page.width.saturating_sub(LABEL);
    let rows = &own.rows[own
        .rows
        .len()
        .saturating_sub(room.saturating_sub(20).max(4))..];
    let (Some(first), Some(last)) = (rows.first(), rows.last()) else {
        return;
    };
    let (from, to) = (
        day(&history.timeline[*first]),
        day(&history.timeline[*last]),
    );
    let shown = if rows.len() < own.rows.len() {
        format!("the last {} of ", rows.len())
    } else {
        String::new()
    };
    let mut title = vec![span(format!("{} ", series_name(own, repos)), Role::Title)];
    title.extend(own.readings.first().map(|reading| health(reading.health)));
    let days = if from == to {
        from
    } else {
        format!("{from} to {to}")
    };
    title.push(span(
        format!(
            "{}{shown}{} · {days}",
            if own.readings.is_empty() { "" } else { " · " },
            count(own.rows.len(), "row")
        ),
        Role::Dim,
    ));
    page.gap();
    page.row(title);
    for metric in Metric::VARIANTS {
        let values: Vec<_> = rows
            .iter()
            .map(|at| history.timeline[*at].metric(*metric))
            .collect();
        if values.iter().any(Option::is_some) {
            page.row(
                [
                    vec![span(
                        format!(" {:1$}", metric.into_str(), LABEL - 1),
                        Role::Dim,
                    )],
                    trend_line(*metric, &values, room),
                ]
                .concat(),
            );
        }
    }
}

fn no_rows(page: &mut Page) {
    page.line([span(
        "There are no ledger rows. Each run adds one to _loopstate/governance-ledger.md.",
        Role::Dim,
    )]);
}

/// A loop with one row has no trend, and that row is among all loops' anyway.
pub fn trends(page: &mut Page, history: &History, repos: &[Repo]) {
    if history.overall.rows.is_empty() {
        return no_rows(page);
    }
    let loops: Vec<_> = history
        .loops
        .iter()
        .filter(|own| !own.rows.is_empty())
        .collect();
    let overall = Some(&history.overall).filter(|_| loops.len() > 1);
    let (several, single): (Vec<_>, Vec<_>) = loops
        .into_iter()
        .partition(|own| own.rows.len() > 1 || overall.is_none());
    overall
        .into_iter()
        .chain(several)
        .for_each(|own| series(page, history, own, repos));
    page.gap();
    let names: Vec<_> = single.iter().map(|own| own.name.as_str()).collect();
    let lone = (!names.is_empty()).then(|| {
        format!(
            " One row each, and so no line of their own: {}.",
            list_some(&names)
        )
    });
    page.line([span(
        format!(
            "Oldest on the left. A dot is a run that gave no value.{}",
            lone.unwrap_or_default()
        ),
        Role::Dim,
    )]);
}

/// `in_full`: with the rows that show each reading.
pub fn readings(page: &mut Page, history: &History, repos: &[Repo], in_full: bool) {
    if history.loops.is_empty() {
        no_rows(page);
    }
    let name = |own: &Series| series_name(own, repos);
    let names = history
        .loops
        .iter()
        .map(|own| super::text::width(&name(own)))
        .max()
        .unwrap_or(0)
        .min(page.width / 4)
        + 2;
    for own in &history.loops {
        for (at, reading) in own.readings.iter().enumerate() {
            let lead = [
                fit(
                    [span(
                        if at == 0 { name(own) } else { String::new() },
                        Role::Strong,
                    )],
                    names,
                ),
                fit([health(reading.health)], 19),
            ];
            page.hang(lead.concat(), [span(&reading.why, Role::Text)]);
            for row in reading
                .rows
                .iter()
                .filter(|_| in_full && reading.health != Health::TooLittleData)
            {
                page.rows.push(
                    [
                        vec![spaces(4)],
                        moment_row(&history.timeline[*row], &[], page.width - 4),
                    ]
                    .concat(),
                );
            }
        }
    }
    let orphans: [(_, Vec<_>); 2] = [
        ("without a row", history.runs_without_row().collect()),
        ("without a run", history.rows_without_run().collect()),
    ];
    for ((lack, all), noun) in orphans
        .into_iter()
        .zip(["run", "row"])
        .filter(|((_, all), _)| !all.is_empty())
    {
        page.heading(&format!("{} {lack}", count(all.len(), noun)));
        all.iter()
            .take(LISTED)
            .for_each(|own| page.rows.push(moment_row(own, repos, page.width)));
        run::more(page, all.len(), LISTED);
    }
    if !history.problems.is_empty() {
        page.heading("Not read");
        lists::problems(
            page,
            &history.problems[..history.problems.len().min(LISTED)],
        );
        run::more(page, history.problems.len(), LISTED);
    }
}

pub fn calibration(page: &mut Page, calibration: &Calibration) {
    let Some(all) = &calibration.overall else {
        return page.line([span(
            "No run with a stated confidence has been approved, rejected or rolled back yet.",
            Role::Dim,
        )]);
    };
    let gap = |own: &CalibrationGroup| (own.stated - own.held) * 100.0;
    let verdict = match gap(all) {
        _ if all.runs < FEW => "That is too few to judge by.".into(),
        points @ 5.0.. => format!("They are overconfident by {points:.0} points."),
        points @ ..-5.0 => format!("They are underconfident by {:.0} points.", -points),
        _ => "They are well calibrated.".into(),
    };
    let sum = format!(
        "Over {}, the stated confidence was {:.2}, and {:.0}% of the work was approved and stayed. ",
        count(all.runs, "decided run"),
        all.stated,
        all.held * 100.0
    );
    page.line([span(sum, Role::Text), span(verdict, Role::Strong)]);
    let months = &calibration.months[calibration.months.len().saturating_sub(12)..];
    for (title, tallies) in [
        ("By confidence", &calibration.bands[..]),
        ("Over time", months),
    ] {
        page.gap();
        page.row([
            span(format!("{title:14}"), Role::Title),
            span(
                format!("runs stated  held{:9}gap  what else followed", ""),
                Role::Dim,
            ),
        ]);
        for own in tallies {
            let mut row = vec![span(
                format!(
                    "{:14}{:4}{:7.2}{:5.0}% ",
                    own.label,
                    own.runs,
                    own.stated,
                    own.held * 100.0
                ),
                Role::Text,
            )];
            row.extend(bar(own.held, 6, Role::Good));
            row.push(span(
                format!("{:+5.0}  ", gap(own)),
                if gap(own) > 10.0 {
                    Role::Warn
                } else {
                    Role::Text
                },
            ));
            let others = [
                (own.rejected, "rejected"),
                (own.rolled_back, "rolled back"),
                (own.reverted, "reverted"),
            ];
            let others: Vec<_> = others
                .iter()
                .filter(|(times, _)| *times > 0)
                .map(|(times, what)| format!("{times} {what}"))
                .collect();
            page.hang(row, [span(others.join(", "), Role::Dim)]);
        }
    }
    page.gap();
    page.line([span(
        "The gap is stated less held, in points. One that grows from month to month is drift.",
        Role::Dim,
    )]);
}
