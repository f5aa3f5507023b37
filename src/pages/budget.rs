//! Spend: today against the cap, a chart by day, and totals.

use chrono::{Days, Timelike};

use super::text::{bar, fit, spaces};
use super::{Page, Role, Row, lists, span};
use crate::model::{Budget, Spent, Time, duration};
use crate::spend::prices::DATED;

const CHART_ROWS: usize = 4;
const LISTED: usize = 8;

pub const LIST_PRICES: &str = "list-price equivalents, and not what your subscription bills";

fn pressure(part: f64) -> Role {
    match part {
        1.0.. => Role::Bad,
        0.8.. => Role::Warn,
        _ => Role::Good,
    }
}

/// `today $7.40/$40`, with a bar of this many cells.
pub fn gauge(budget: &Budget, cells: usize) -> Row {
    let Ok(cap) = &budget.cap else {
        return vec![span("the cap cannot be read", Role::Bad)];
    };
    let part = if cap.usd() > 0.0 {
        budget.today / cap.usd()
    } else {
        1.0
    };
    let list = if budget.is_subscription { " list" } else { "" };
    let mut row = vec![
        span("today ", Role::Dim),
        span(
            format!("${:.2}/{cap}{list} ", budget.today),
            if part < 0.8 {
                Role::Text
            } else {
                pressure(part)
            },
        ),
    ];
    row.extend(bar(part.min(1.0), cells, pressure(part)));
    row
}

pub fn budget(page: &mut Page, budget: &Budget, now: Time) {
    page.row(gauge(budget, 24));
    match &budget.cap {
        Err(error) => page.line([span(error.to_string(), Role::Bad)]),
        Ok(cap) => {
            let (hours, left) = (
                (cap.usd() - budget.today) / budget.last_hour,
                24.0 - f64::from(now.num_seconds_from_midnight()) / 3_600.0,
            );
            let outlook = match () {
                () if cap.is_reached_by(budget.today) => "the cap is reached".into(),
                () if hours > left => "the cap will not be reached today".into(),
                () => format!(
                    "the cap is {} away",
                    duration((hours * 60.0).ceil() as u64 * 60_000)
                ),
            };
            page.line([span(
                format!(
                    "${:.2} in the last hour: at that rate {outlook}.",
                    budget.last_hour
                ),
                Role::Text,
            )]);
        }
    }
    page.line([span(
        "The cap counts driven runs, hooked loops and compass, by the UTC day. Below is all that your agents spent.",
        Role::Dim,
    )]);
    page.heading(&format!(
        "Last {} days · ${:.2}",
        budget.days.len(),
        budget.days.iter().sum::<f64>()
    ));
    chart(page, &budget.days, now);
    for (title, sums) in [
        ("By run", &budget.by_run),
        ("By model", &budget.by_model),
        ("By repository", &budget.by_repo),
    ] {
        totals(page, title, sums, LISTED);
    }
    page.gap();
    footnote(page, budget.is_subscription);
}

pub fn footnote(page: &mut Page, is_subscription: bool) {
    let what = if is_subscription {
        LIST_PRICES
    } else {
        "at list prices"
    };
    page.line([span(
        format!("Dollars are {what}. The prices are of {DATED}."),
        Role::Dim,
    )]);
}

fn chart(page: &mut Page, days: &[f64], now: Time) {
    const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
    const AXIS: usize = 9;
    let most = days.iter().copied().fold(0.0, f64::max);
    if most == 0.0 {
        return page.line([span("Nothing was spent.", Role::Dim)]);
    }
    let cells = (page.width.saturating_sub(AXIS) / days.len()).clamp(1, 3);
    for level in (0..CHART_ROWS).rev() {
        let column = |day: &f64| {
            let height = ((day / most * (CHART_ROWS * 8) as f64).ceil() as usize)
                .saturating_sub(level * 8)
                .min(8);
            let is_floor = height == 0 && level == 0;
            let glyph = if is_floor { "·" } else { EIGHTHS[height] };
            span(
                format!(
                    "{:cells$}",
                    glyph.repeat(if is_floor { 1 } else { (cells - 1).max(1) })
                ),
                if is_floor { Role::Border } else { Role::Live },
            )
        };
        let label = if level + 1 == CHART_ROWS {
            format!("${most:.2} ")
        } else {
            String::new()
        };
        page.row(
            [
                lists::right(span(label, Role::Dim), AXIS),
                days.iter().map(column).collect(),
            ]
            .concat(),
        );
    }
    let first = (now.date_naive() - Days::new(days.len() as u64 - 1))
        .format("%b %-d")
        .to_string();
    page.row([
        spaces(AXIS),
        span(
            format!("{first:0$}today", (cells * days.len()).saturating_sub(6)),
            Role::Dim,
        ),
    ]);
}

/// `sums` are dearest first.
pub fn totals(page: &mut Page, title: &str, sums: &[(String, Spent)], most: usize) {
    let Some((_, dearest)) = sums.first() else {
        return;
    };
    page.heading(title);
    for (name, spent) in sums.iter().take(most) {
        let mut row = fit([span(name, Role::Text)], (page.width / 2).min(44));
        row.extend(lists::right(
            spent.priced().map_or(span("unpriced", Role::Warn), |usd| {
                span(format!("${usd:.2}"), Role::Text)
            }),
            11,
        ));
        row.push(spaces(1));
        row.extend(
            bar(spent.usd / dearest.usd.max(1e-9), 12, Role::Live)
                .into_iter()
                .take(1),
        );
        row.extend(
            (spent.usd > 0.0 && spent.unpriced > 0.0).then(|| span(" + unpriced", Role::Warn)),
        );
        page.row(row);
    }
    super::run::more(page, sums.len(), most);
}
