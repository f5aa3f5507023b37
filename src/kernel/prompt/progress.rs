//! Tells an agent of its item, its pass, its benchmark and the run's inputs.

use super::loop_text::LoopText;
use super::{MAX_OUTPUT_BYTES, Prompt, quoted};
use crate::model::{Attempt, Input, PassOutcome, RunLog, Stage, first_line, truncate};
use crate::rules::{measure, writes};
use crate::secrets;

/// A reason for another pass may hold a command's output.
const MAX_REASON_BYTES: usize = 4 * MAX_OUTPUT_BYTES;

/// The file among the outputs that holds all that a command node has printed.
pub fn output_file(stage: Stage) -> String {
    match stage {
        Stage::Item(node, item) => format!("node-{node}-{item}.log"),
        _ => format!("node-{}.log", stage.number()),
    }
}

/// Writes the task of the child run that does an attempt's work. Its first line is the child's title.
pub fn task_for_child(log: &RunLog, attempt: &Attempt) -> String {
    let whole = log.spec.task_as_typed();
    let mut parts = Vec::new();
    match &attempt.item {
        Some(item) => {
            parts.push(item.task.clone());
            if !item.paths.is_empty() {
                parts.push(format!(
                    "Change only these paths: {}",
                    item.paths.join(", ")
                ));
            }
            if !whole.is_empty() {
                parts.push(format!(
                    "Other runs do the rest of the work that this is a part of:\n{}",
                    quoted(&truncate(whole, MAX_REASON_BYTES))
                ));
            }
        }
        None => {
            parts.push(whole.to_owned());
            parts.push(LoopText::of(log).spec(attempt.stage.number()));
        }
    }
    parts.extend(
        log.notes
            .iter()
            .map(|note| format!("The operator has noted: {note}")),
    );
    parts.retain(|part| !part.trim().is_empty());
    parts.join("\n\n")
}

impl Prompt {
    pub(super) fn add_inputs(&mut self, log: &RunLog) {
        let mut lines = Vec::new();
        for input in &log.definition().inputs {
            if let Some(value) = log
                .spec
                .inputs
                .get(&input.name)
                .filter(|value| !value.is_empty())
            {
                lines.push(format!(
                    "{} (${}): {}",
                    input.name,
                    Input::variable(&input.name),
                    secrets::mask(value)
                ));
            }
        }
        self.list("The inputs", lines);
    }

    pub(super) fn add_item(&mut self, attempt: &Attempt) {
        if let Some(item) = &attempt.item {
            let text = format!(
                "{}\nThis part is about that item alone. Other agents see to the others.",
                quoted(&item.task)
            );
            self.section(&format!("The item: {}", first_line(&item.id)), &text);
        }
    }

    /// Says which pass this is, why there is one, and what ends them.
    pub(super) fn add_pass(&mut self, log: &RunLog, attempt: &Attempt) {
        let Some(repeat) = log.definition().repeat_around(attempt.stage.number()) else {
            return;
        };
        let end = match &repeat.until {
            Some(until) => format!("until {until}"),
            None => "until a maker answers `done`".into(),
        };
        let mut text = format!(
            "This is pass {} of at most {}. loopdeck repeats the nodes {end}, so do one pass only.",
            attempt.pass, repeat.at_most
        );
        if repeat.until.is_some()
            && let Some(PassOutcome::Again(why)) = log.last_pass_outcome(repeat)
        {
            text += &format!(
                " The last was not enough:\n{}",
                quoted(&truncate(why, MAX_REASON_BYTES))
            );
        }
        self.section("The passes", &text);
    }

    /// Gives the baseline, and every change that has been tried.
    pub(super) fn add_benchmark(&mut self, log: &RunLog, stage: Stage) {
        for node in measure::measured_nodes(log) {
            let (Some(wanted), Some(baseline)) =
                (&node.measure, measure::baseline(log, node.number))
            else {
                continue;
            };
            let mut text = format!(
                "The last number that this prints must get {}: {}\nIt began at {}. Each change is compared with the code before it, measured again at that time.",
                wanted.better,
                measure::shown_command(log, wanted),
                baseline.summary()
            );
            if stage.node() == Some(node.number) {
                text += " loopdeck measures a change, and rewinds it unless it beats the noise. One idea at a time is best, and none that has been tried.";
            }
            for trial in measure::trials(log, node.number) {
                let fate = match (trial.is_kept, trial.measurement.is_gain) {
                    (true, _) => "Kept",
                    (false, true) => "A gain, not committed",
                    (false, false) => "Rewound",
                };
                let summary = trial.attempt.summary().unwrap_or_default();
                text += &format!(
                    "\n- {fate}, {}: {}",
                    trial.measurement.summary(),
                    summary.replace('\n', " ")
                );
            }
            if let Some(tampering) = writes::tampering(log) {
                text += &format!("\nEarlier, {tampering}.");
            }
            self.section("The benchmark, as loopdeck ran it", &text);
        }
    }
}

/// The rules on what a maker may change, one to a line.
pub(super) fn rules_on_paths(log: &RunLog, attempt: &Attempt) -> String {
    let mut text = String::new();
    for patterns in writes::bounds(log, attempt) {
        if patterns.is_empty() {
            text += "- Change no file of the project.\n";
        } else {
            text += &format!(
                "- A change outside these paths fails the attempt: {}\n",
                patterns.join(", ")
            );
        }
    }
    if !writes::protected_commands(log, attempt.stage).is_empty() {
        text += "- Leave the benchmark as it is: its scripts, and any file or folder with `bench` in its name.\n";
    }
    text
}
