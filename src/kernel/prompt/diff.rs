//! The diff in a prompt.

use crate::model::{DiffLine, FileDiff, LineKind, ObjectId, one_line};
use crate::rules::sensitive;

/// A diff is cut short here, and the agent is told how to see the rest.
const MAX_DIFF_BYTES: usize = 200_000;

/// A file with more changed lines comes after the others, which it could otherwise crowd out.
const MAX_LINES_OF_USUAL_FILE: usize = 2_000;

/// A file is taken for a tool's output if its path has one of these words, or its first lines say so.
const GENERATED_WORDS: [&str; 9] = [
    "min",
    "map",
    "snap",
    "dist",
    "vendor",
    "generated",
    "pb",
    "pb2",
    "svg",
];
const LINES_WITH_GENERATED_MARK: usize = 6;

/// The change that an agent is to look at.
pub struct ShownDiff {
    pub(super) text: String,
    /// The files that the text has only in part, or not at all.
    pub cut_files: Vec<String>,
}

impl ShownDiff {
    /// `since` is the commit that the change starts from. What people wrote comes first, so that a
    /// lockfile never takes its place.
    pub fn new(mut files: Vec<FileDiff>, since: &ObjectId) -> Self {
        files.sort_by_key(|file| {
            (
                is_generated(file),
                file.lines.len() > MAX_LINES_OF_USUAL_FILE,
            )
        });
        let mut text = String::new();
        let mut cut_files = Vec::new();
        for file in &files {
            let path = one_line(&file.path.to_string_lossy());
            let notes: String = file.notes.iter().map(|note| format!(", {note}")).collect();
            text += &format!("\n=== {path} (+{} -{}{notes})", file.added, file.removed);
            for line in &file.lines {
                if text.len() > MAX_DIFF_BYTES {
                    text +=
                        &format!("\n(cut short here: `git diff --cached {since}` shows the rest)");
                    cut_files.push(path);
                    break;
                }
                text += line_start(line);
                text += &line.text;
            }
        }
        if files.is_empty() {
            text += "No file was changed.";
        }
        Self {
            text: text.trim_start_matches('\n').into(),
            cut_files,
        }
    }
}

fn is_generated(file: &FileDiff) -> bool {
    let path = file.path.to_string_lossy().to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let mut first_lines = file.lines.iter().take(LINES_WITH_GENERATED_MARK);
    sensitive::is_lockfile(name)
        || path
            .split(['/', '.', '_'])
            .any(|word| GENERATED_WORDS.contains(&word))
        || first_lines
            .any(|line| line.text.contains("@generated") || line.text.contains("DO NOT EDIT"))
}

fn line_start(line: &DiffLine) -> &'static str {
    match line.kind {
        LineKind::Hunk => "\n",
        // A very long line comes in pieces, and only the first has a number.
        _ if line.number == 0 => "",
        LineKind::Context => "\n ",
        LineKind::Added => "\n+",
        LineKind::Removed => "\n-",
    }
}
