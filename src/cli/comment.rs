//! `loopdeck comment` leaves a comment on lines of a gate's work, takes one back, or lists them.

use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;

use clap::Args;

use super::{lookup, output};
use crate::Result;
use crate::actions::comment::{self, ReviewEdit};
use crate::actions::require_operator;
use crate::board::{self, Project};
use crate::model::{Gate, ReviewMarkKind};
use crate::pages::{self, Role};

#[derive(Args)]
pub struct CommentArgs {
    gate: String,
    /// The line, or a range as PATH:FROM-TO. Without it, the gate's comments are listed
    #[arg(value_name = "PATH:LINE", requires = "text")]
    place: Option<TypedPlace>,
    /// What should change there
    text: Option<String>,
    /// Take back a comment that has not been sent, such as C-2
    #[arg(long, value_name = "ID", conflicts_with = "place")]
    withdraw: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
struct TypedPlace {
    path: PathBuf,
    first: u32,
    last: u32,
}

impl FromStr for TypedPlace {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write it as src/cart.py:12 or src/cart.py:12-14";
        let (path, lines) = text.rsplit_once(':').ok_or(FORM)?;
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        let first = first.parse().map_err(|_| FORM)?;
        let last = last.parse().map_err(|_| FORM)?;
        if path.is_empty() {
            return Err(FORM);
        }
        if first == 0 {
            return Err("lines count from 1");
        }
        if last < first {
            return Err("the range ends before it starts");
        }
        Ok(Self {
            path: path.into(),
            first,
            last,
        })
    }
}

pub fn run(projects: &[Project], current_dir: &Path, args: CommentArgs) -> Result<ExitCode> {
    if args.place.is_some() || args.withdraw.is_some() {
        require_operator()?;
    }
    let board = board::read_for_name(projects, &args.gate);
    let gate = lookup::gate(&board, &args.gate)?;
    let project = &projects[gate.repo.0];
    let work = comment::reviewable_work(gate)?;

    let edit = if let Some(id) = args.withdraw {
        ReviewEdit::Withdraw { id }
    } else if let (Some(place), Some(text)) = (args.place, args.text) {
        let paths = possible_paths(&place.path, current_dir, &project.location.root);
        let lines = comment::read_lines(project, work, &paths, (place.first, place.last))?;
        ReviewEdit::Add { lines, text }
    } else {
        return list(gate);
    };

    let message = match comment::record(project, &work.branch, edit)? {
        ReviewMarkKind::Comment(comment) => format!(
            "Kept {} on {}. It goes to the maker when you send the work back.",
            comment.id,
            comment.place()
        ),
        _ => "The comment is withdrawn.".to_owned(),
    };
    output::print_line(&message)?;
    Ok(ExitCode::SUCCESS)
}

fn list(gate: &Gate) -> Result<ExitCode> {
    let mut page = output::new_page();
    if gate.review.comments.is_empty() {
        page.paragraph(format!("{} has no comments.", gate.name()), Role::Text);
    }
    for shown in &gate.review.comments {
        page.gap();
        pages::comment::with_quote(&mut page, shown);
    }
    output::print_page(&page)?;
    Ok(ExitCode::SUCCESS)
}

/// Returns what a typed path may mean, from the top of the repository: first as seen from the
/// current folder, and then as it stands.
fn possible_paths(typed: &Path, current_dir: &Path, root: &Path) -> Vec<PathBuf> {
    let real = |dir: &Path| dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let root = real(root);
    let mut paths = Vec::new();
    for start in [real(current_dir), root.clone()] {
        if let Ok(path) = without_dots(&start.join(typed)).strip_prefix(&root) {
            paths.push(path.to_owned());
        }
    }
    if paths.is_empty() {
        paths.push(typed.to_owned());
    }
    paths
}

/// Resolves `..` without the disk, since the file may exist only on the branch.
fn without_dots(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    resolved
}
