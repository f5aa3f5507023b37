//! `loopdeck clean` previews and removes what runs that were decided long ago have left.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use chrono::Local;
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::{decide, json, output};
use crate::actions::clean::{Cleaning, DecidedRun, Hold, Leftover, LeftoverKind, Target};
use crate::board::Project;
use crate::model::{RunId, count};
use crate::pages::lists::named_in_sentence;
use crate::pages::{Page, Role, span, text};
use crate::{Error, Result, actions};

/// The column in which a leftover's fate and size stand.
const LEAD_WIDTH: usize = 21;

#[derive(Args)]
pub struct CleanArgs {
    /// Only what was last decided or used over this many days ago
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    older_than: u32,
    /// Also remove what exists nowhere else: work that no branch holds, and ignored files that agents wrote
    #[arg(long)]
    include_unique: bool,
    /// Only show what would be removed
    #[arg(long, short = 'n', conflicts_with = "yes")]
    dry_run: bool,
    /// Remove without asking, as from a script
    #[arg(long)]
    yes: bool,
    /// Print JSON. Without --yes, this removes nothing
    #[arg(long)]
    json: bool,
}

pub fn run(project: &Project, args: &CleanArgs) -> Result<ExitCode> {
    let only_previews = args.dry_run || (args.json && !args.yes);
    if !only_previews {
        actions::require_operator()?;
    }
    let mut cleaning = Cleaning::prepare(project, args.older_than, args.include_unique)?;
    if !args.json {
        output::print_page(&preview(&cleaning, args.older_than))?;
    }

    let removes = !only_previews && cleaning.leftovers().any(Leftover::goes);
    if removes {
        if !args.yes {
            confirm(&cleaning)?;
        }
        cleaning.carry_out(project)?;
    }
    if args.json {
        print_json(&cleaning, only_previews)?;
    } else if removes {
        output::print_page(&report(&cleaning))?;
    }
    let mut holds = cleaning.leftovers().map(|leftover| &leftover.hold);
    let has_failed = holds.any(|hold| matches!(hold, Some(Hold::Failed(_))));
    Ok(output::success_if(!has_failed))
}

fn confirm(cleaning: &Cleaning) -> Result<()> {
    if !output::is_interactive() || !io::stderr().is_terminal() {
        return Err(
            Error::new("nothing was removed, since there is no terminal to ask at")
                .hint("give --yes to remove it, or --dry-run to only look"),
        );
    }
    decide::discard_typed_ahead()?;
    let going = cleaning.leftovers().filter(|leftover| leftover.goes());
    let question = match going.filter(|leftover| leftover.unique.is_some()).count() {
        0 => format!("Remove {}?", total(cleaning)),
        unique => format!(
            "Remove {}, including the only copy of {unique}?",
            total(cleaning)
        ),
    };
    if !decide::is_confirmed(&format!("{question} This cannot be undone."))? {
        return Err(Error::new("nothing was changed"));
    }
    Ok(())
}

fn preview(cleaning: &Cleaning, days: u32) -> Page {
    let mut page = output::new_page();
    for of_run in &cleaning.runs {
        page.heading(&describe_run(&of_run.run));
        for leftover in &of_run.leftovers {
            add_leftover(&mut page, leftover);
        }
    }
    if !cleaning.layers.is_empty() {
        page.heading("Layers of the clean room");
    }
    for layer in &cleaning.layers {
        add_leftover(&mut page, layer);
    }

    page.gap();
    if cleaning.leftovers().any(Leftover::goes) {
        page.paragraph(format!("To remove: {}.", total(cleaning)), Role::Text);
    } else {
        let age = count(days as usize, "day");
        let nothing = format!("There is nothing to remove of runs decided over {age} ago.");
        page.paragraph(nothing, Role::Text);
    }
    let mut holds = cleaning.leftovers().map(|leftover| &leftover.hold);
    if holds.any(|hold| *hold == Some(Hold::Unique)) {
        let hint = "What exists nowhere else is kept. --include-unique removes that too.";
        page.paragraph(hint, Role::Text);
    }
    page
}

/// Says what was removed in all, and names what has stayed against the preview.
fn report(cleaning: &Cleaning) -> Page {
    let mut page = output::new_page();
    for leftover in cleaning.leftovers() {
        if !matches!(leftover.hold, None | Some(Hold::Unique)) {
            add_leftover(&mut page, leftover);
        }
    }
    page.paragraph(format!("Removed {}.", total(cleaning)), Role::Text);
    page
}

fn describe_run(decided: &DecidedRun) -> String {
    let name = decided.run.run_log().map(named_in_sentence);
    let day = decided.at.with_timezone(&Local).format("%F");
    let name = name.as_deref().unwrap_or(decided.id().as_str());
    format!("{name}, {} on {day}", decided.how)
}

fn add_leftover(page: &mut Page, leftover: &Leftover) {
    let fate = if leftover.goes() { "remove" } else { "keep" };
    let size = leftover.bytes.map(size).unwrap_or_default();
    let noun = match leftover.kind {
        LeftoverKind::Logs => "logs in",
        LeftoverKind::Worktree => "worktree",
        LeftoverKind::IgnoredFiles => "ignored files in",
        LeftoverKind::OtherFiles => "other files:",
        LeftoverKind::SavedRef => "ref",
        LeftoverKind::Layer => "layer",
    };
    let mut words = format!("{noun} {}", name(leftover));
    if let Target::Ref { commit, .. } = &leftover.target {
        words += &format!(" at {}", commit.short());
    }
    if let Some(reason) = reason(leftover) {
        words += &format!(": {reason}");
    }
    let lead = span(format!("  {fate:6} {size:>10}"), Role::Text);
    page.hang(text::fit([lead], LEAD_WIDTH), [span(words, Role::Text)]);
}

fn name(leftover: &Leftover) -> String {
    match &leftover.target {
        Target::Files { folder, .. } | Target::Folder(folder) | Target::Worktree { folder, .. } => {
            folder.display().to_string()
        }
        Target::Ref { name, .. } => name.clone(),
    }
}

/// Says why a leftover stays, or what there is to know about its going.
fn reason(leftover: &Leftover) -> Option<String> {
    match (&leftover.hold, &leftover.target) {
        (Some(Hold::InUse), _) => Some("it is in use".into()),
        (Some(Hold::Changed), _) => Some("it or its run has changed since the preview".into()),
        (Some(Hold::Failed(cause)), _) => Some(format!("it could not be removed: {cause}")),
        (
            None,
            Target::Worktree {
                ignored_to: Some(folder),
                ..
            },
        ) => Some(format!(
            "the ignored files that agents wrote there are kept, in {}",
            folder.display()
        )),
        (Some(Hold::Unique) | None, _) => leftover.unique.clone(),
    }
}

fn bytes_going(cleaning: &Cleaning) -> u64 {
    let going = cleaning.leftovers().filter(|leftover| leftover.goes());
    going.filter_map(|leftover| leftover.bytes).sum()
}

/// Counts what goes, as in `3 items (1.2 MiB)`.
fn total(cleaning: &Cleaning) -> String {
    let items = cleaning.leftovers().filter(|item| item.goes()).count();
    format!("{} ({})", count(items, "item"), size(bytes_going(cleaning)))
}

fn size(bytes: u64) -> String {
    const STEP: f64 = 1024.0;
    let mut amount = bytes as f64 / STEP;
    for unit in ["KiB", "MiB"] {
        if amount < STEP {
            return format!("{amount:.1} {unit}");
        }
        amount /= STEP;
    }
    format!("{amount:.1} GiB")
}

#[derive(Serialize)]
struct LeftoverJson<'a> {
    run: Option<&'a RunId>,
    kind: LeftoverKind,
    name: String,
    bytes: Option<u64>,
    remove: bool,
    unique: bool,
    reason: Option<String>,
}

impl<'a> LeftoverJson<'a> {
    fn of(leftover: &Leftover, run: Option<&'a RunId>) -> Self {
        Self {
            run,
            kind: leftover.kind,
            name: name(leftover),
            bytes: leftover.bytes,
            remove: leftover.goes(),
            unique: leftover.unique.is_some(),
            reason: reason(leftover),
        }
    }
}

fn print_json(cleaning: &Cleaning, is_preview: bool) -> Result<()> {
    let mut runs = Vec::new();
    let mut items = Vec::new();
    for of_run in &cleaning.runs {
        let DecidedRun { run, how, at } = &of_run.run;
        runs.push(json!({ "id": run.id(), "title": run.title(), "decided": how, "at": at }));
        for leftover in &of_run.leftovers {
            items.push(LeftoverJson::of(leftover, Some(run.id())));
        }
    }
    for layer in &cleaning.layers {
        items.push(LeftoverJson::of(layer, None));
    }
    json::print(&json!({
        "preview": is_preview,
        "cutoff": cleaning.cutoff,
        "bytes": bytes_going(cleaning),
        "runs": runs,
        "items": items,
    }))
}
