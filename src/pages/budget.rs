//! Shows spend: today's against the cap, a chart by day, and totals by run, model and repository.

use chrono::{Days, Timelike};

use super::text::{align_right, bar, fit, spaces, width};
use super::{Page, Role, Row, Span, lists, span};
use crate::model::{Budget, Cap, RunSpend, Spent, Time, duration};
use crate::spend::prices::PRICES_DATE;

/// The gauge turns to a warning once this share of the cap is spent.
const WARNING_SHARE: f64 = 0.8;

const GAUGE_WIDTH: usize = 24;

const CHART_ROWS: usize = 4;
const CHART_AXIS_WIDTH: usize = 9;
const MAX_DAY_WIDTH: usize = 3;

/// A cell of the chart is filled to one of these heights, in eighths.
const BLOCKS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
const STEPS_PER_ROW: usize = BLOCKS.len() - 1;

const MAX_LISTED_TOTALS: usize = 8;
const MAX_TOTAL_NAME_WIDTH: usize = 60;
const TOTAL_WIDTH: usize = 11;
const TOTAL_BAR_WIDTH: usize = 12;

/// Adds the whole Budget screen.
pub fn budget(page: &mut Page, budget: &Budget, now: Time) {
    page.row(gauge(budget, GAUGE_WIDTH));
    match &budget.cap {
        Ok(cap) => {
            let forecast = forecast(budget, *cap, now);
            let text = format!(
                "${:.2} in the last hour: at that rate {forecast}.",
                budget.last_hour
            );
            page.paragraph(text, Role::Text);
        }
        Err(error) => page.paragraph(error.to_string(), Role::Bad),
    }
    page.paragraph(
        "The cap counts driven runs, hooked loops and compass, by the UTC day. Below is all that \
         your agents spent.",
        Role::Dim,
    );

    let total: f64 = budget.days.iter().sum();
    page.heading(&format!("Last {} days · ${total:.2}", budget.days.len()));
    chart(page, &budget.days, now);

    run_totals(page, &budget.by_run, MAX_LISTED_TOTALS);
    totals(page, "By model", &budget.by_model, MAX_LISTED_TOTALS);
    totals(page, "By repository", &budget.by_repo, MAX_LISTED_TOTALS);
    page.gap();
    footnote(page, budget.is_subscription);
}

/// Shows today's spend against the cap, as in `today $7.40/$40`, with a bar of `bar_width` cells.
pub fn gauge(budget: &Budget, bar_width: usize) -> Row {
    let Ok(cap) = &budget.cap else {
        return vec![span("the cap cannot be read", Role::Bad)];
    };
    let share = if cap.usd() > 0.0 {
        budget.today / cap.usd()
    } else {
        1.0
    };
    let alarm = match share {
        1.0.. => Some(Role::Bad),
        WARNING_SHARE.. => Some(Role::Warn),
        _ => None,
    };

    let list = if budget.is_subscription { " list" } else { "" };
    let figures = format!("${:.2}/{cap}{list} ", budget.today);
    let mut row = vec![
        span("today ", Role::Dim),
        span(figures, alarm.unwrap_or(Role::Text)),
    ];
    row.extend(bar(share.min(1.0), bar_width, alarm.unwrap_or(Role::Good)));
    row
}

/// Says when the day's cap will be reached, if spending goes on as in the last hour.
fn forecast(budget: &Budget, cap: Cap, now: Time) -> String {
    if cap.is_reached_by(budget.today) {
        return "the cap is reached".into();
    }
    let hours_to_cap = (cap.usd() - budget.today) / budget.last_hour;
    let hours_to_midnight = 24.0 - f64::from(now.num_seconds_from_midnight()) / 3_600.0;
    if hours_to_cap > hours_to_midnight {
        return "the cap will not be reached today".into();
    }
    let minutes = (hours_to_cap * 60.0).ceil() as u64;
    format!("the cap is {} away", duration(minutes * 60_000))
}

/// Says what the dollar figures mean, and how old their prices are.
pub fn footnote(page: &mut Page, is_subscription: bool) {
    let meaning = if is_subscription {
        "list-price equivalents, and not what your subscription bills"
    } else {
        "at list prices"
    };
    page.paragraph(
        format!("Dollars are {meaning}. The prices are of {PRICES_DATE}."),
        Role::Dim,
    );
}

/// Draws a column for each day's dollars. The last day is today.
fn chart(page: &mut Page, days: &[f64], now: Time) {
    let max_usd = days.iter().copied().fold(0.0, f64::max);
    if max_usd == 0.0 {
        page.paragraph("Nothing was spent.", Role::Dim);
        return;
    }
    let day_width =
        (page.width.saturating_sub(CHART_AXIS_WIDTH) / days.len()).clamp(1, MAX_DAY_WIDTH);

    for level in (0..CHART_ROWS).rev() {
        let is_top = level == CHART_ROWS - 1;
        let label = if is_top {
            format!("${max_usd:.2} ")
        } else {
            String::new()
        };
        let mut row = align_right(span(label, Role::Dim), CHART_AXIS_WIDTH);
        row.extend(
            days.iter()
                .map(|usd| chart_cell(usd / max_usd, level, day_width)),
        );
        page.row(row);
    }

    let first_day = now.date_naive() - Days::new(days.len() as u64 - 1);
    let first_day = first_day.format("%b %-d").to_string();
    let room = (day_width * days.len()).saturating_sub("today ".len());
    page.row([
        spaces(CHART_AXIS_WIDTH),
        span(format!("{first_day:room$}today"), Role::Dim),
    ]);
}

/// Draws the part of a day's column that lies in one row of the chart. Level 0 is the bottom row.
fn chart_cell(share_of_max: f64, level: usize, day_width: usize) -> Span {
    let column_steps = (share_of_max * (CHART_ROWS * STEPS_PER_ROW) as f64).ceil() as usize;
    if column_steps == 0 && level == 0 {
        return span(format!("{:day_width$}", "·"), Role::Border);
    }
    let steps = column_steps
        .saturating_sub(level * STEPS_PER_ROW)
        .min(STEPS_PER_ROW);
    // One cell is left as a gap between days, if there is more than one.
    let block = BLOCKS[steps].repeat((day_width - 1).max(1));
    span(format!("{block:day_width$}"), Role::Live)
}

/// Lists named sums under a title, each with a bar. `sums` must be sorted with the dearest first.
pub fn totals(page: &mut Page, title: &str, sums: &[(String, Spent)], max_rows: usize) {
    let rows = sums
        .iter()
        .map(|(name, spent)| (vec![span(name, Role::Text)], *spent));
    table(page, title, rows, max_rows);
}

/// Lists what each run has spent, as `totals` does.
pub fn run_totals(page: &mut Page, runs: &[RunSpend], max_rows: usize) {
    let room = total_name_width(page);
    let has_several_repos = runs.iter().any(|run| run.repo != runs[0].repo);
    let rows = runs
        .iter()
        .map(|run| (run_name(run, has_several_repos, room), run.spent));
    table(page, "By run", rows, max_rows);
}

fn run_name(run: &RunSpend, names_repo: bool, room: usize) -> Row {
    let Some(title) = &run.title else {
        let name = format!("{} {}", run.repo, run.id);
        return vec![span(lists::shorten_to_handle(&name, room), Role::Text)];
    };
    if !names_repo {
        return lists::titled(title, &run.id, room);
    }
    let repo = span(format!(" · {}", run.repo), Role::Dim);
    let mut row = lists::titled(title, &run.id, room - width(repo.text()).min(room / 3));
    row.push(repo);
    row
}

fn total_name_width(page: &Page) -> usize {
    (page.width * 11 / 20).min(MAX_TOTAL_NAME_WIDTH)
}

fn table(
    page: &mut Page,
    title: &str,
    sums: impl ExactSizeIterator<Item = (Row, Spent)>,
    max_rows: usize,
) {
    // This keeps the bars from dividing by zero when nothing has a price.
    const MIN_SCALE_USD: f64 = 1e-9;

    let total_rows = sums.len();
    let listed: Vec<_> = sums.take(max_rows).collect();
    let Some((_, dearest)) = listed.first() else {
        return;
    };
    let scale_usd = dearest.usd.max(MIN_SCALE_USD);

    page.heading(title);
    for (name, spent) in listed {
        let cost = match spent.priced() {
            Some(usd) => lists::dollars(Some(usd)),
            None => span("unpriced", Role::Warn),
        };
        let [filled_bar, _] = bar(spent.usd / scale_usd, TOTAL_BAR_WIDTH, Role::Live);

        let mut row = fit(name, total_name_width(page));
        row.extend(align_right(cost, TOTAL_WIDTH));
        row.extend([spaces(1), filled_bar]);
        if spent.usd > 0.0 && spent.unpriced > 0.0 {
            row.push(span(" + unpriced", Role::Warn));
        }
        page.row(row);
    }
    lists::more(page, total_rows, max_rows);
}
