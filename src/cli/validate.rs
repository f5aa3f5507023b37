//! `loopdeck validate` checks loop files, and says what is wrong at which line.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use serde::Serialize;

use super::json;
use super::output::{self, FormatFlag};
use crate::board::Project;
use crate::model::count;
use crate::pages::text::clean;
use crate::sources::loop_file::lint::{Lint, LintLevel};
use crate::sources::loop_file::{self, InputValues, Library, ParsedLoop, short_form};
use crate::{Error, Result};

#[derive(Args)]
pub struct ValidateArgs {
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatFlag,
}

#[derive(Serialize)]
struct ValidationReport {
    valid: bool,
    files: Vec<ValidatedFile>,
}

#[derive(Serialize)]
struct ValidatedFile {
    path: String,
    id: Option<String>,
    /// The file has no errors, though it may have warnings.
    valid: bool,
    problems: Vec<Lint>,
}

pub fn run(project: &Project, current_dir: &Path, args: &ValidateArgs) -> Result<ExitCode> {
    let paths = expand_folders(current_dir, &args.paths)?;
    let library = Library::open(&project.location.root, &project.config);
    let mut validator = LoopValidator {
        existing_ids: existing_loop_ids(&library, &paths),
        library,
        first_file_by_id: BTreeMap::new(),
    };
    let files: Vec<_> = paths.iter().map(|path| validator.validate(path)).collect();
    let report = ValidationReport {
        valid: files.iter().all(|file| file.valid),
        files,
    };

    if args.format.json {
        json::print(&report)?;
    } else {
        output::print(|out| write_report(out, &report))?;
    }
    Ok(output::success_if(report.valid))
}

/// Returns the named files, with each named folder replaced by the loop files in it.
fn expand_folders(current_dir: &Path, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        // The report shows a path as it was typed, with no `./` before it.
        let path = if current_dir == Path::new(".") {
            path.clone()
        } else {
            current_dir.join(path)
        };
        if !path.is_dir() {
            files.push(path);
            continue;
        }

        let loop_files = loop_files_in(&path);
        if loop_files.is_empty() {
            let cause = format!("there is no loop file in {}", path.display());
            return Err(Error::new(cause).hint("name the file, to learn why it is none"));
        }
        files.extend(loop_files);
    }
    Ok(files)
}

/// Finds the files that are loops or are named like one, in a folder and one level below it.
fn loop_files_in(folder: &Path) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::new();
    for path in entries_of(folder) {
        if path.is_dir() {
            files.extend(entries_of(&path));
        } else {
            files.insert(path);
        }
    }
    files.retain(|path| is_meant_as_loop(path, folder));
    files
}

/// A folder that cannot be read counts as empty.
fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(folder) else {
        return vec![];
    };
    entries.flatten().map(|entry| entry.path()).collect()
}

/// A file without a `loop-id` counts only directly in the named folder, or where it would be listed.
fn is_meant_as_loop(path: &Path, named_folder: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_lowercase();
    let may_be_short = loop_file::may_be_short_loop(path)
        || (path.parent() == Some(named_folder) && !short_form::is_document(path));
    let is_loop =
        |parsed: ParsedLoop| parsed.definition.is_some() && (parsed.has_loop_id || may_be_short);
    name.ends_with(".md") && (name.starts_with("loop-") || parse(path).is_ok_and(is_loop))
}

fn parse(path: &Path) -> Result<ParsedLoop> {
    Ok(loop_file::parse(&loop_file::read_named_file(path)?, path))
}

/// Returns the id of the loop in a file, in capitals.
fn loop_id_in(path: &Path) -> Option<String> {
    Some(parse(path).ok()?.definition?.id.to_ascii_uppercase())
}

/// Returns, in capitals, the ids to which a loop may refer: those of the installed loops, of the
/// named files, and of the loops beside those files.
fn existing_loop_ids(library: &Library, files: &[PathBuf]) -> BTreeSet<String> {
    let folders: BTreeSet<_> = files
        .iter()
        .filter_map(|file| Some(std::path::absolute(file).ok()?.parent()?.to_owned()))
        .collect();
    let neighbours: Vec<_> = folders.iter().flat_map(|dir| loop_files_in(dir)).collect();
    let mut ids: BTreeSet<_> = files
        .iter()
        .chain(&neighbours)
        .filter_map(|file| loop_id_in(file))
        .collect();

    for definition in library.listed() {
        ids.insert(definition.id.to_ascii_uppercase());
    }
    ids
}

/// Validates one file after another, and notices when two of them have the same id.
struct LoopValidator {
    library: Library,
    existing_ids: BTreeSet<String>,
    first_file_by_id: BTreeMap<String, PathBuf>,
}

impl LoopValidator {
    fn validate(&mut self, path: &Path) -> ValidatedFile {
        let mut id = None;
        let mut problems = Vec::new();
        match self.library.source_at(path) {
            Ok(source) => {
                let parsed = source.parse(&InputValues::new());
                if let Some(definition) = &parsed.definition {
                    id = Some(definition.id.clone());
                    if let Some(duplicate) = self.claim_id(&definition.id, path) {
                        problems.push(duplicate);
                    }
                }
                let absolute = std::path::absolute(path).unwrap_or(path.into());
                problems.extend(parsed.validate(&absolute, &self.existing_ids));
            }
            Err(error) => {
                let hint = "name a loop file, or a folder of them";
                problems.push(Lint::new(LintLevel::Error, 1, &error.cause, hint));
            }
        }
        ValidatedFile {
            path: path.display().to_string(),
            id,
            valid: problems.iter().all(|lint| lint.level != LintLevel::Error),
            problems,
        }
    }

    /// Notes that a file has this id, and returns an error if another file had it first.
    fn claim_id(&mut self, id: &str, path: &Path) -> Option<Lint> {
        let entry = self.first_file_by_id.entry(id.to_ascii_uppercase());
        let first = entry.or_insert(path.into());
        if first.canonicalize().ok() == path.canonicalize().ok() {
            return None;
        }
        let cause = format!("{} has the same loop-id", first.display());
        Some(Lint::new(
            LintLevel::Error,
            1,
            cause,
            "give each loop its own",
        ))
    }
}

fn write_report(out: &mut impl Write, report: &ValidationReport) -> io::Result<()> {
    for file in &report.files {
        let path = clean(&file.path);
        for lint in &file.problems {
            let level = lint.level.into_str();
            writeln!(out, "{path}:{}: {level}: {}", lint.line, clean(&lint.cause))?;
            writeln!(out, "  hint: {}", clean(&lint.hint))?;
        }
    }

    let loops = count(report.files.len(), "loop");
    match report.files.iter().filter(|file| !file.valid).count() {
        0 => writeln!(out, "{loops} checked: valid."),
        invalid => writeln!(out, "{loops} checked: {invalid} with errors."),
    }
}
