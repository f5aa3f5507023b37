//! `loopdeck spend`. Its flags, its keys and its exit codes are compass's.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::process::ExitCode;

use chrono::{Datelike, Days, Local, NaiveDate};
use clap::Args;
use serde::Serialize;

use crate::Result;
use crate::config::Config;
use crate::model::{Cap, Problem, Spent, count};
use crate::pages::{Page, Role, budget, lists, span};
use crate::spend::book::SpendIndex;
use crate::spend::caps;

pub const OVER_BUDGET: u8 = 2;

#[derive(Args)]
pub struct Options {
    /// Since midnight, UTC
    #[arg(long, overrides_with_all = ["week", "month", "all"])]
    today: bool,
    /// Since the date seven days ago
    #[arg(long, overrides_with_all = ["month", "all"])]
    week: bool,
    /// Since the first of the month [default]
    #[arg(long, overrides_with = "all")]
    month: bool,
    /// All that is known of
    #[arg(long)]
    all: bool,
    /// Exit with 2 if the total is above this [default: COMPASS_MAX_USD]
    #[arg(long, value_name = "USD")]
    max_usd: Option<Cap>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

type Sums = BTreeMap<String, f64>;

#[derive(Serialize)]
struct Report<'a> {
    window: &'a str,
    total: f64,
    runs: usize,
    by_model: Sums,
    by_repo: Sums,
    budget: Option<Cap>,
    #[serde(flatten)]
    against: Option<Against>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'a str>,
    models: Sums,
    by_run: Sums,
    by_day: Sums,
    /// What each model without a price counts for toward a cap.
    unpriced: Sums,
    is_subscription: bool,
    problems: &'a [Problem],
}

#[derive(Serialize, Clone, Copy)]
struct Against {
    max_usd: Cap,
    remaining: f64,
    over_budget: bool,
}

fn rounded(usd: f64) -> f64 {
    (usd * 1e6).round() / 1e6 + 0.0
}

fn sums(sums: &[(String, Spent)]) -> Sums {
    sums.iter()
        .map(|(name, spent)| (name.clone(), rounded(spent.usd)))
        .collect()
}

pub fn run(config: &Config, options: &Options) -> Result<ExitCode> {
    const FAMILIES: [&str; 4] = ["opus", "sonnet", "haiku", "other"];
    let local = crate::clock::now().with_timezone(&Local).date_naive();
    let (window, since) = match options {
        Options { today: true, .. } => ("today", crate::clock::now().date_naive()),
        Options { week: true, .. } => ("week", local - Days::new(7)),
        Options { all: true, .. } => ("all", NaiveDate::default()),
        _ => ("month", local - Days::new(local.day0().into())),
    };
    let cap = options.max_usd.map_or_else(
        || caps::from_variable(config, "COMPASS_MAX_USD"),
        |own| Ok(Some(own)),
    )?;
    let book = SpendIndex::read(config, since)?;
    let (total, models, repos, runs) =
        (book.total(), book.by_model(), book.by_repo(), book.by_run());
    let family = |model: &str| {
        FAMILIES
            .into_iter()
            .find(|name| model.to_ascii_lowercase().contains(name))
            .unwrap_or("other")
    };
    let of_family = |name| {
        models
            .iter()
            .filter(|(model, _)| family(model) == name)
            .map(|(_, spent)| spent.usd)
            .sum()
    };
    let counted = rounded(total.counted());
    let report = Report {
        window,
        total: rounded(total.usd),
        runs: book
            .entries
            .iter()
            .map(|entry| entry.session)
            .collect::<HashSet<_>>()
            .len(),
        by_model: FAMILIES
            .into_iter()
            .map(|name| (name.into(), rounded(of_family(name))))
            .collect(),
        by_repo: sums(&repos),
        budget: caps::display_budget(config)?,
        against: cap.map(|cap| Against {
            max_usd: cap,
            remaining: rounded(cap.usd() - counted),
            over_budget: counted > cap.usd(),
        }),
        note: book
            .entries
            .is_empty()
            .then_some("no spend is recorded in this window"),
        models: sums(&models),
        by_run: sums(&runs),
        by_day: sums(&book.by(|entry| Some(entry.day))),
        unpriced: models
            .iter()
            .filter(|(_, own)| own.unpriced > 0.0)
            .map(|(name, own)| (name.clone(), rounded(own.unpriced)))
            .collect(),
        is_subscription: config.settings.is_subscription(),
        problems: &book.problems,
    };
    if options.json {
        super::json::print(&report)?;
    } else {
        let mut page = Page::new(super::width());
        headline(&mut page, &report, since);
        for (title, sums) in [
            ("By model", &models),
            ("By repository", &repos),
            ("By run", &runs),
        ] {
            budget::totals(&mut page, title, sums, 20);
        }
        page.gap();
        lists::problems(&mut page, report.problems);
        budget::footnote(&mut page, report.is_subscription);
        super::print(|out| write!(out, "{page}"))?;
    }
    let code = if report.against.is_some_and(|own| own.over_budget) {
        OVER_BUDGET
    } else {
        0
    };
    // The process ends here, which frees it all faster.
    std::mem::forget(book);
    Ok(code.into())
}

fn headline(page: &mut Page, report: &Report, since: NaiveDate) {
    let mut say = |text: String| page.line([span(text, Role::Text)]);
    let when = if report.window == "all" {
        "in all".into()
    } else {
        format!("since {since}")
    };
    say(format!(
        "${:.2} {when}, over {}.",
        report.total,
        count(report.runs, "session")
    ));
    if let Some(budget) = report.budget.filter(|own| own.usd() > 0.0) {
        say(format!(
            "That is {:.0}% of your budget of {budget}.",
            report.total / budget.usd() * 100.0
        ));
    }
    for (model, usd) in &report.unpriced {
        say(format!(
            "{model} has no price, and counts as ${usd:.2} toward caps. Give it one under [prices] in config.toml."
        ));
    }
    match report.against {
        Some(own) if own.over_budget => say(format!(
            "OVER_BUDGET: that is ${:.2} more than {}.",
            -own.remaining, own.max_usd
        )),
        Some(own) => say(format!("${:.2} of {} is left.", own.remaining, own.max_usd)),
        None => {}
    }
}
