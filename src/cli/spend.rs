//! `loopdeck spend` totals what the agents have spent. Its flags, its JSON keys and its exit codes
//! are those of compass, so that scripts written for that tool work unchanged.

use std::collections::{BTreeMap, HashSet};
use std::process::ExitCode;

use chrono::{Datelike, Days, NaiveDate};
use clap::Args;
use serde::Serialize;

use super::{dates, json, output};
use crate::config::Config;
use crate::model::{Cap, Problem, RunSpend, Spent, count};
use crate::pages::{Page, Role, budget, lists, span};
use crate::spend::index::SpendIndex;
use crate::spend::{by_run, caps};
use crate::{Result, clock};

const EXIT_OVER_BUDGET: u8 = 2;

/// The keys of `by_model`, which are compass's. A model goes under the first that its name
/// contains.
const MODEL_FAMILIES: [&str; 4] = ["opus", "sonnet", "haiku", OTHER_FAMILY];
const OTHER_FAMILY: &str = "other";

const MAX_ROWS_PER_TABLE: usize = 20;

#[derive(Args)]
pub struct SpendArgs {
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

#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum SpendPeriod {
    Today,
    Week,
    Month,
    All,
}

impl SpendPeriod {
    fn of(args: &SpendArgs) -> Self {
        if args.today {
            Self::Today
        } else if args.week {
            Self::Week
        } else if args.all {
            Self::All
        } else {
            Self::Month
        }
    }

    fn first_day(self) -> NaiveDate {
        let now = clock::now();
        let local_today = dates::local_day(now);
        match self {
            Self::Today => now.date_naive(),
            Self::Week => local_today - Days::new(7),
            Self::Month => local_today - Days::new(local_today.day0().into()),
            Self::All => NaiveDate::default(),
        }
    }
}

/// The spend of a period in three ways, each with the dearest first.
struct SpendTables {
    by_model: Vec<(String, Spent)>,
    by_repo: Vec<(String, Spent)>,
    by_run: Vec<RunSpend>,
}

type DollarsByName = BTreeMap<String, f64>;

/// The figures that `--json` prints, and from which the text's first lines are made.
#[derive(Serialize)]
struct SpendReport<'a> {
    window: SpendPeriod,
    total: f64,
    /// The number of agent sessions, which compass calls runs.
    runs: usize,
    /// The dollars for each family of models. `models` has them for each model.
    by_model: DollarsByName,
    by_repo: DollarsByName,
    /// This budget is only shown, and never enforced.
    budget: Option<Cap>,
    #[serde(flatten)]
    against_cap: Option<CapComparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'a str>,
    models: DollarsByName,
    by_run: DollarsByName,
    by_day: DollarsByName,
    /// The dollars that each model without a price counts for toward a cap.
    unpriced: DollarsByName,
    is_subscription: bool,
    problems: &'a [Problem],
}

#[derive(Serialize, Clone, Copy)]
struct CapComparison {
    max_usd: Cap,
    /// This is negative above the cap.
    remaining: f64,
    over_budget: bool,
}

pub fn run(config: &Config, args: &SpendArgs) -> Result<ExitCode> {
    let period = SpendPeriod::of(args);
    let since = period.first_day();
    let cap = match args.max_usd {
        Some(cap) => Some(cap),
        None => caps::from_variable(config, "COMPASS_MAX_USD")?,
    };
    let index = SpendIndex::read(config, since)?;
    let tables = SpendTables {
        by_model: index.by_model(),
        by_repo: index.by_repo(),
        by_run: by_run::totals(&index, &config.state_dir),
    };
    let report = SpendReport::new(config, &index, &tables, period, cap)?;

    if args.json {
        json::print(&report)?;
    } else {
        output::print_page(&page(&report, &tables, since))?;
    }
    let exit_code = match report.against_cap {
        Some(comparison) if comparison.over_budget => EXIT_OVER_BUDGET.into(),
        _ => ExitCode::SUCCESS,
    };
    // The process ends here, which frees the index faster than dropping it would.
    std::mem::forget(index);
    Ok(exit_code)
}

impl<'a> SpendReport<'a> {
    fn new(
        config: &Config,
        index: &'a SpendIndex,
        tables: &SpendTables,
        period: SpendPeriod,
        cap: Option<Cap>,
    ) -> Result<Self> {
        let total = index.total();
        let counted = rounded(total.counted());
        let sessions: HashSet<_> = index.entries.iter().map(|entry| entry.session).collect();
        let unpriced = tables
            .by_model
            .iter()
            .filter(|(_, spent)| spent.unpriced > 0.0)
            .map(|(model, spent)| (model.clone(), rounded(spent.unpriced)));
        Ok(Self {
            window: period,
            total: rounded(total.usd),
            runs: sessions.len(),
            by_model: dollars_by_family(&tables.by_model),
            by_repo: dollars_by_name(&tables.by_repo),
            budget: caps::display_budget(config)?,
            against_cap: cap.map(|cap| CapComparison {
                max_usd: cap,
                remaining: rounded(cap.usd() - counted),
                over_budget: counted > cap.usd(),
            }),
            note: sessions
                .is_empty()
                .then_some("no spend is recorded in this window"),
            models: dollars_by_name(&tables.by_model),
            by_run: dollars_by_run(&tables.by_run),
            by_day: dollars_by_name(&index.sum_by(|entry| Some(entry.day))),
            unpriced: unpriced.collect(),
            is_subscription: config.settings.is_subscription(),
            problems: &index.problems,
        })
    }
}

/// Rounds to a millionth of a dollar, which hides the error of summing floats.
fn rounded(usd: f64) -> f64 {
    const STEPS_PER_DOLLAR: f64 = 1e6;
    // Adding zero turns -0.0, the sum of nothing, into 0.0.
    (usd * STEPS_PER_DOLLAR).round() / STEPS_PER_DOLLAR + 0.0
}

fn dollars_by_name(table: &[(String, Spent)]) -> DollarsByName {
    table
        .iter()
        .map(|(name, spent)| (name.clone(), rounded(spent.usd)))
        .collect()
}

fn dollars_by_run(runs: &[RunSpend]) -> DollarsByName {
    runs.iter()
        .map(|run| (format!("{} {}", run.repo, run.id), rounded(run.spent.usd)))
        .collect()
}

fn dollars_by_family(by_model: &[(String, Spent)]) -> DollarsByName {
    let mut dollars = DollarsByName::new();
    for family in MODEL_FAMILIES {
        let total = by_model
            .iter()
            .filter(|(model, _)| family_of(model) == family)
            .map(|(_, spent)| spent.usd)
            .sum();
        dollars.insert(family.into(), rounded(total));
    }
    dollars
}

fn family_of(model: &str) -> &'static str {
    let model = model.to_ascii_lowercase();
    MODEL_FAMILIES
        .into_iter()
        .find(|family| model.contains(family))
        .unwrap_or(OTHER_FAMILY)
}

fn page(report: &SpendReport, tables: &SpendTables, since: NaiveDate) -> Page {
    let mut page = output::new_page();
    for sentence in summary(report, since) {
        page.line([span(sentence, Role::Text)]);
    }
    for (title, table) in [
        ("By model", &tables.by_model),
        ("By repository", &tables.by_repo),
    ] {
        budget::totals(&mut page, title, table, MAX_ROWS_PER_TABLE);
    }
    budget::run_totals(&mut page, &tables.by_run, by_run::MAX_LISTED_RUNS);
    page.gap();
    lists::problems(&mut page, report.problems);
    budget::footnote(&mut page, report.is_subscription);
    page
}

/// Returns the lines above the tables.
fn summary(report: &SpendReport, since: NaiveDate) -> Vec<String> {
    let total = report.total;
    let sessions = count(report.runs, "session");
    let mut lines = vec![match report.window {
        SpendPeriod::All => format!("${total:.2} in all, over {sessions}."),
        _ => format!("${total:.2} since {since}, over {sessions}."),
    }];

    if let Some(budget) = report.budget
        && budget.usd() > 0.0
    {
        let percent = total / budget.usd() * 100.0;
        lines.push(format!("That is {percent:.0}% of your budget of {budget}."));
    }
    for (model, usd) in &report.unpriced {
        lines.push(format!(
            "{model} has no price, and counts as ${usd:.2} toward caps. Give it one under \
             [prices] in config.toml."
        ));
    }
    if let Some(comparison) = report.against_cap {
        let cap = comparison.max_usd;
        let remaining = comparison.remaining;
        lines.push(if comparison.over_budget {
            format!("OVER_BUDGET: that is ${:.2} more than {cap}.", -remaining)
        } else {
            format!("${remaining:.2} of {cap} is left.")
        });
    }
    lines
}
