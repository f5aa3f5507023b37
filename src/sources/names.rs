//! Works out what the folders and files in `_loopstate` are from their names.

use std::path::Path;

use super::numbers::{leading_node_numbers, number_after};
use super::text::{LabelKey, has_any_word, is_one_of, words};

/// A longer text that mentions a loop is a sentence and not an id.
const MAX_LOOP_ID_BYTES: usize = 40;

/// The part that a file plays in its run. A greater role has more authority over the whole run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileRole {
    /// The record of an attempt at a node, such as `node-3-queries.json`.
    Checkpoint,
    /// The report of one round or turn, such as `round-2-review.md`. Its verdict is not the run's.
    Step,
    /// The table of what each node did, such as `trace.md`.
    Trace,
    Other,
    /// A report on the whole run, such as `summary.md` or `final-verdict.md`.
    Report,
    /// The closing report that the protocol prescribes, `AUDIT-ARTIFACT.md`.
    Artifact,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReportFormat {
    Markdown,
    Json,
}

/// What the name of a run's file, such as `node-3-queries-retry2.json`, says about the file.
#[derive(Debug, Clone, PartialEq)]
pub struct ReportName {
    pub role: FileRole,
    pub format: ReportFormat,
    /// The nodes that a checkpoint covers.
    pub nodes: Vec<u32>,
    /// The words after a checkpoint's node numbers.
    pub slug: Option<String>,
    /// The round is 1 unless the name gives another.
    pub round: u32,
    /// The number that orders a node's checkpoints within a round. It is 0 for a first attempt.
    pub retry: u32,
}

impl ReportName {
    /// Returns `None` for a hidden file, and for one that is neither Markdown nor JSON. Such files
    /// are listed but not read.
    pub fn parse(path: &Path) -> Option<Self> {
        let file_name = path.file_name()?.to_string_lossy();
        let (stem, extension) = file_name.rsplit_once('.')?;
        let format = match LabelKey::of(extension).as_str() {
            "md" | "markdown" => ReportFormat::Markdown,
            "json" => ReportFormat::Json,
            _ => return None,
        };
        if stem.is_empty() || stem.starts_with('.') {
            return None;
        }

        let starts_with_node = stem
            .get(.."node".len())
            .is_some_and(|start| start.eq_ignore_ascii_case("node"));
        let (nodes, after_nodes) = if starts_with_node {
            leading_node_numbers(stem)
        } else {
            (vec![], "")
        };
        let role = if nodes.is_empty() {
            role_by_words(stem)
        } else {
            FileRole::Checkpoint
        };
        let slug = words(after_nodes).collect::<Vec<_>>().join(" ");

        Some(Self {
            role,
            format,
            nodes,
            slug: (!slug.is_empty()).then_some(slug),
            round: number_after(stem, &["round", "turn", "iteration", "cycle"]).unwrap_or(1),
            retry: retry_number(after_nodes),
        })
    }
}

/// Returns the role of a file that is not a checkpoint.
fn role_by_words(stem: &str) -> FileRole {
    const REPORT_STEMS: &[&str] = &[
        "readme",
        "report",
        "runreport",
        "summary",
        "runsummary",
        "result",
        "status",
    ];
    const REPORT_WORDS: &[&str] = &["verdict", "final", "outcome", "handoff", "artifact"];

    let key = LabelKey::of(stem);
    if key == "auditartifact" || key == "artifact" {
        FileRole::Artifact
    } else if has_any_word(stem, &["trace"]) {
        FileRole::Trace
    } else if names_a_step(stem) || number_after(stem, &["step", "phase", "stage"]).is_some() {
        FileRole::Step
    } else if REPORT_STEMS.contains(&key.as_str()) || has_any_word(stem, REPORT_WORDS) {
        FileRole::Report
    } else {
        FileRole::Other
    }
}

/// Returns 2 for `attempt-2` or `v2`, 1 for a bare `retry`, and 0 for any other slug.
fn retry_number(slug: &str) -> u32 {
    number_after(slug, &["attempt", "try", "retry", "v"])
        .unwrap_or_else(|| u32::from(has_any_word(slug, &["retry", "rerun", "redo"])))
}

/// Returns whether the text numbers one step of a run, as `round-2` and `Node 3 verdict` do.
pub fn names_a_step(text: &str) -> bool {
    const STEP_WORDS: &[&str] = &["round", "turn", "iteration", "attempt", "cycle", "node"];
    number_after(text, STEP_WORDS).is_some()
}

/// Returns whether this is a folder in which loops keep data beside their runs.
pub fn is_storage_folder(name: &str) -> bool {
    const STORAGE_FOLDERS: &[&str] = &[
        "baseline",
        "baselines",
        "cache",
        "fixtures",
        "patterns",
        "templates",
        "tmp",
    ];
    name.starts_with('.') || is_one_of(name, STORAGE_FOLDERS)
}

/// Returns whether the text looks like a loop's id, such as `LOOP-07`.
pub fn is_loop_id(text: &str) -> bool {
    text.len() <= MAX_LOOP_ID_BYTES
        && !text.contains(' ')
        && number_after(text, &["loop"]).is_some()
}
