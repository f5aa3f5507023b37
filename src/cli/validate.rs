//! `loopdeck validate`

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;

use super::json;
use crate::board::Project;
use crate::model::count;
use crate::pages::text::clean;
use crate::sources::loop_file::lint::{Level, Lint};
use crate::sources::loop_file::{self, Parsed};
use crate::{Error, Result};

#[derive(Serialize)]
struct Validated {
    path: String,
    id: Option<String>,
    valid: bool,
    problems: Vec<Lint>,
}

#[derive(Serialize)]
struct Report {
    valid: bool,
    files: Vec<Validated>,
}

fn parse(path: &Path) -> Result<Parsed> {
    loop_file::text_at(path).map(|text| loop_file::parse(&text, path))
}

/// The files in a folder, and in the folders in it, that are loops or are named like one.
fn loops_in(folder: &Path) -> Vec<PathBuf> {
    let list = |folder: &Path| {
        std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    let files = list(folder).flat_map(|path| {
        if path.is_dir() {
            list(&path).collect()
        } else {
            vec![path]
        }
    });
    let is_loop = |path: &PathBuf| {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        name.ends_with(".md")
            && (name.starts_with("loop-") || parse(path).is_ok_and(|own| own.definition.is_some()))
    };
    files
        .filter(is_loop)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

/// `here` is where relative paths start.
pub fn run(project: &Project, here: &Path, paths: &[PathBuf], as_json: bool) -> Result<ExitCode> {
    let mut files = Vec::new();
    for path in paths.iter().map(|path| {
        if here == Path::new(".") {
            path.clone()
        } else {
            here.join(path)
        }
    }) {
        match path.is_dir().then(|| loops_in(&path)) {
            Some(found) if found.is_empty() => {
                return Err(
                    Error::new(format!("there is no loop file in {}", path.display()))
                        .hint("name the file, to learn why it is none"),
                );
            }
            found => files.extend(found.unwrap_or(vec![path])),
        }
    }
    let id_of = |path: &PathBuf| Some(parse(path).ok()?.definition?.id.to_ascii_uppercase());
    let folders: BTreeSet<_> = files
        .iter()
        .filter_map(|file| std::path::absolute(file).ok()?.parent().map(Path::to_owned))
        .collect();
    let beside: Vec<_> = folders.iter().flat_map(|folder| loops_in(folder)).collect();
    let installed = loop_file::catalogue(&project.location.root, &project.config);
    let known = installed
        .iter()
        .map(|own| own.id.to_ascii_uppercase())
        .chain(files.iter().chain(&beside).filter_map(id_of))
        .collect();
    let mut first_with = BTreeMap::new();
    let files: Vec<_> = files
        .iter()
        .map(|path| validate(path, &known, &mut first_with))
        .collect();
    let report = Report {
        valid: files.iter().all(|file| file.valid),
        files,
    };
    if as_json {
        json::print(&report)
    } else {
        super::print(|out| write(out, &report))
    }?;
    Ok(u8::from(!report.valid).into())
}

fn validate(
    path: &Path,
    known: &BTreeSet<String>,
    first_with: &mut BTreeMap<String, PathBuf>,
) -> Validated {
    let parsed = parse(path);
    let mut problems = match &parsed {
        Ok(parsed) => parsed.validate(&std::path::absolute(path).unwrap_or(path.into()), known),
        Err(error) => vec![Lint::new(
            Level::Error,
            1,
            &error.cause,
            "name a loop file, or a folder of them",
        )],
    };
    let id = parsed
        .ok()
        .and_then(|parsed| parsed.definition)
        .map(|definition| definition.id);
    let first = id.as_ref().map(|id| {
        first_with
            .entry(id.to_ascii_uppercase())
            .or_insert(path.into())
    });
    if let Some(first) = first.filter(|first| first.canonicalize().ok() != path.canonicalize().ok())
    {
        problems.insert(
            0,
            Lint::new(
                Level::Error,
                1,
                format!("{} has the same loop-id", first.display()),
                "give each loop its own",
            ),
        );
    }
    Validated {
        path: path.display().to_string(),
        id,
        valid: problems.iter().all(|lint| lint.level != Level::Error),
        problems,
    }
}

fn write(out: &mut impl Write, report: &Report) -> std::io::Result<()> {
    for (file, lint) in report
        .files
        .iter()
        .flat_map(|file| file.problems.iter().map(move |lint| (file, lint)))
    {
        writeln!(
            out,
            "{}:{}: {}: {}\n  hint: {}",
            clean(&file.path),
            lint.line,
            lint.level.into_str(),
            clean(&lint.cause),
            clean(&lint.hint)
        )?;
    }
    let (all, invalid) = (
        count(report.files.len(), "loop"),
        report.files.iter().filter(|file| !file.valid).count(),
    );
    match invalid {
        0 => writeln!(out, "{all} checked: valid."),
        _ => writeln!(out, "{all} checked: {invalid} with errors."),
    }
}
