//! `loopdeck history` shows or exports the ledgers, runs and decisions.

mod json;
mod tables;

use std::io::{self, Write};
use std::process::ExitCode;

use chrono::NaiveDate;
use clap::Args;
use strum::VariantArray;

use super::{dates, output};
use crate::board::{self, Project};
use crate::model::{BoardRepo, History, Outcome, one_line};
use crate::pages::run::more;
use crate::pages::{Page, Role, history};
use crate::rules::filter::HistoryFilter;
use crate::{Result, secrets};

#[derive(Args)]
pub struct HistoryArgs {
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
    #[arg(long, value_name = "DATE", value_parser = dates::parse_day)]
    since: Option<NaiveDate>,
    /// Keep this day and earlier ones
    #[arg(long, value_name = "DATE", value_parser = dates::parse_day)]
    until: Option<NaiveDate>,
    /// How much of the timeline to print as text. An export has all of it
    #[arg(short = 'n', value_name = "N", default_value_t = 20)]
    max_entries: usize,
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

impl HistoryArgs {
    /// The words are read as the console's filter is. An option overrides what they say.
    fn filter(&self) -> HistoryFilter {
        let from_words = HistoryFilter::parse(&self.words.join(" "));
        let outcome = Outcome::VARIANTS
            .iter()
            .copied()
            .find(|outcome| Some(outcome.into_str()) == self.outcome.as_deref());
        HistoryFilter {
            loop_id: self.loop_id.clone().or(from_words.loop_id),
            outcome: outcome.or(from_words.outcome),
            since: self.since.or(from_words.since),
            until: self.until.or(from_words.until),
            ..from_words
        }
    }
}

pub fn run(projects: &[Project], args: &HistoryArgs) -> Result<ExitCode> {
    let filter = args.filter();
    let board = board::read(projects);
    let history = board::history::read(projects, &board, &|entry| filter.keeps(entry));
    let repos = &board.repos;

    if args.json {
        json::print(&history, repos)?;
    } else if args.csv {
        warn_of_problems(&history);
        print_masked(|out| tables::write_csv(out, &history, repos))?;
    } else if args.markdown {
        warn_of_problems(&history);
        print_masked(|out| tables::write_markdown(out, &history, repos))?;
    } else if history.timeline.is_empty() && filter != HistoryFilter::default() {
        let mut page = output::new_page();
        let advice = "Nothing matches. For another repository, use -C DIR.";
        page.text(advice, Role::Text);
        output::print_page(&page)?;
    } else {
        output::print_page(&page(&history, repos, args.max_entries))?;
    }

    // The process ends here, and freeing a long history would take a tenth of its time.
    std::mem::forget(history);
    std::mem::forget(board);
    Ok(ExitCode::SUCCESS)
}

/// An export gets passed on, and a watched run's ledger may quote a token.
fn print_masked(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Result<()> {
    let mut table = Vec::new();
    write(&mut table)?;
    output::print(|out| out.write_all(secrets::mask(&String::from_utf8_lossy(&table)).as_bytes()))
}

/// A table has no place for the files that could not be read, so they go to standard error.
fn warn_of_problems(history: &History) {
    for problem in &history.problems {
        let warning = one_line(&format!("{}: {}", problem.path, problem.cause));
        eprintln!("warning: {warning}");
    }
}

fn page(history: &History, repos: &[BoardRepo], max_entries: usize) -> Page {
    let mut page = output::new_page();
    for entry in history.timeline.iter().take(max_entries) {
        let row = history::entry_row(entry, repos, page.width);
        page.rows.push(row);
    }
    more(&mut page, history.timeline.len(), max_entries);

    if !history.overall.timeline_indexes.is_empty() {
        page.heading("── Trends ──");
        history::trends(&mut page, history, repos);
    }
    page.heading("── Readings ──");
    let read_full_rows = true;
    history::readings(&mut page, history, repos, read_full_rows);
    page.heading("── Calibration ──");
    history::calibration(&mut page, &history.calibration);
    page
}
