//! Says which paths a stage may change.

use std::path::Path;

use super::measure;
use crate::model::{Attempt, Input, NodeKind, ReworkCause, RunLog, Stage, list_some};

/// A file is a part of the benchmark if one of these is a word of its path.
const BENCHMARK_WORDS: [&str; 4] = ["bench", "benches", "benchmark", "benchmarks"];

/// Each of these programs finds what to run in such a file.
const RECIPES: [(&str, &[&str]); 3] = [
    ("make", &["Makefile", "makefile", "GNUmakefile"]),
    ("just", &["justfile", "Justfile"]),
    ("npm pnpm yarn bun", &["package.json"]),
];

/// The lists of patterns of which each must cover every path that the attempt changes.
pub fn bounds(log: &RunLog, attempt: &Attempt) -> Vec<Vec<String>> {
    let mut bounds = Vec::from_iter(
        log.node_at(attempt.stage)
            .and_then(|node| node.writes.clone()),
    );
    if let Some(item) = attempt.item.as_ref().filter(|item| !item.paths.is_empty()) {
        bounds.push(item.paths.clone());
    }
    // A maker that answers a review may write what any node may. Only the operator can ask for more.
    let cause = log.rework_at(attempt.stage).map(|rework| &rework.cause);
    if let Some(ReworkCause::Objection(_)) = cause {
        let nodes = log.definition().nodes.iter();
        let working = nodes.filter(|node| !matches!(node.kind, NodeKind::Skipped(_)));
        let all: Option<Vec<_>> = working.map(|node| node.writes.clone()).collect();
        bounds.extend(all.map(|lists| lists.concat()));
    }
    bounds
}

/// The commands of the benchmarks that a stage may not change, with the inputs that they name. That
/// is every one whose baseline has been measured, or the gain would be no fact.
pub fn protected_commands(log: &RunLog, stage: Stage) -> Vec<&str> {
    let mut commands = Vec::new();
    for node in measure::measured_nodes(log) {
        if let Some(measure) = &node.measure
            && !matches!(stage, Stage::Update(_))
            && measure::baseline(log, node.number).is_some()
        {
            commands.push(measure.command.as_str());
            for (name, value) in &log.spec.inputs {
                if measure.command.contains(&Input::variable(name)) {
                    commands.push(value);
                }
            }
        }
    }
    commands
}

/// Says which files of a benchmark makers have tried to change, if any have.
pub fn tampering(log: &RunLog) -> Option<String> {
    let inspections = log.standing_attempts().filter_map(Attempt::inspection);
    let mut files: Vec<_> = inspections
        .flat_map(|inspection| inspection.of_benchmark.clone())
        .collect();
    files.sort();
    files.dedup();
    (!files.is_empty()).then(|| {
        format!(
            "a maker changed the benchmark, in {}, and that was refused",
            list_some(&files)
        )
    })
}

/// Whether a file's name alone shows it to be a part of what a benchmark's command runs.
pub fn is_named_like_benchmark(path: &Path, command: &str) -> bool {
    let path_text = path.to_string_lossy().to_lowercase();
    let mut words = path_text.split(|c: char| !c.is_alphanumeric());
    let runs = |program: &str| {
        command
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word == program)
    };
    words.any(|word| BENCHMARK_WORDS.contains(&word))
        || RECIPES.iter().any(|(programs, files)| {
            programs.split(' ').any(runs) && files.iter().any(|file| path.ends_with(file))
        })
}
