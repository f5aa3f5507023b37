//! What the names of folders and files in `_loopstate` say about them.

use std::path::Path;

use super::values::{Key, has_any, is_any, node_numbers, number_after, words};

/// Words that number one step of a run, as in `round-2`.
pub const STEPS: &[&str] = &["round", "turn", "iteration", "attempt", "cycle", "node"];

/// Ordered by how far a file speaks for the whole run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Checkpoint,
    /// Of one round or turn, so its verdict is not the run's.
    Step,
    Trace,
    Other,
    Report,
    Artifact,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Markdown,
    Json,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FileName {
    pub role: Role,
    pub format: Format,
    /// The nodes that a checkpoint covers, and the words after their numbers.
    pub nodes: Vec<u32>,
    pub slug: Option<String>,
    pub round: u32,
    pub retry: u32,
}

impl FileName {
    /// `None` for a file that is listed but not read.
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        let (stem, extension) = name.rsplit_once('.')?;
        let format = match &*Key::of(extension) {
            "md" | "markdown" => Format::Markdown,
            "json" => Format::Json,
            _ => return None,
        };
        let key = Key::of(stem);
        let (nodes, slug) = match stem
            .get(..4)
            .is_some_and(|start| start.eq_ignore_ascii_case("node"))
        {
            true => node_numbers(stem),
            false => (vec![], ""),
        };
        let role = match &*key {
            _ if stem.is_empty() || stem.starts_with('.') => return None,
            _ if !nodes.is_empty() => Role::Checkpoint,
            "auditartifact" | "artifact" => Role::Artifact,
            _ if has_any(stem, &["trace"]) => Role::Trace,
            _ if number_after(stem, STEPS)
                .or(number_after(stem, &["step", "phase", "stage"]))
                .is_some() =>
            {
                Role::Step
            }
            "readme" | "report" | "runreport" | "summary" | "runsummary" | "result" | "status" => {
                Role::Report
            }
            _ if has_any(
                stem,
                &["verdict", "final", "outcome", "handoff", "artifact"],
            ) =>
            {
                Role::Report
            }
            _ => Role::Other,
        };
        let retried = u32::from(has_any(slug, &["retry", "rerun", "redo"]));
        Some(Self {
            role,
            format,
            round: number_after(stem, &["round", "turn", "iteration", "cycle"]).unwrap_or(1),
            retry: number_after(slug, &["attempt", "try", "retry", "v"]).unwrap_or(retried),
            slug: Some(words(slug).collect::<Vec<_>>().join(" ")).filter(|slug| !slug.is_empty()),
            nodes,
        })
    }
}

/// Folders that loops keep beside their runs.
pub fn is_storage(folder: &str) -> bool {
    const STORAGE: &[&str] = &[
        "baseline",
        "baselines",
        "cache",
        "fixtures",
        "patterns",
        "templates",
        "tmp",
    ];
    folder.starts_with('.') || is_any(folder, STORAGE)
}

/// A name such as `LOOP-07`.
pub fn is_loop_id(text: &str) -> bool {
    text.len() <= 40 && !text.contains(' ') && number_after(text, &["loop"]).is_some()
}
