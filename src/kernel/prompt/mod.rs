//! What agents are told.
//!
//! The fixed text is in `templates/`, which `format!` fills in, so a literal brace is doubled there.
//! The loop's text comes first in a prompt, where a model's cache can keep it. No prompt holds
//! another call's transcript.

mod maker;
mod reviewer;

use crate::model::{Criterion, CriterionState, FindingTag, RunLog, Stage, TrackedFinding};
use crate::rules::contract;
pub use maker::maker;
pub use reviewer::{ShownDiff, judge, probe, reviewer};

/// No list in a prompt has more findings than this.
const MAX_FINDINGS: usize = 200;

/// The forms of an answer have placeholders that are not JSON, so an agent that only echoes its
/// prompt has not answered.
const FINDING_FORM: &str = include_str!("templates/finding.md").trim_ascii_end();

/// A prompt that is being put together. A section with nothing in it is left out.
struct Prompt(String);

impl Prompt {
    /// Starts with what every agent of a run is told: the loop, the task, and how things stand.
    fn for_run(log: &RunLog, findings: &[TrackedFinding]) -> Self {
        let spec = &log.spec;
        let mut prompt = Self(format!(
            include_str!("templates/loop.md"),
            text = log.locked_loop.text.trim_end()
        ));
        let task = if spec.task.is_empty() {
            "Apply the loop to this repository."
        } else {
            spec.task_as_typed()
        };
        prompt.section("The task", task);
        prompt.section("The goal", spec.goal.as_deref().unwrap_or_default());
        prompt.list("Notes from the operator, oldest first", &log.notes);

        let reports = log.landed_attempts().map(|attempt| {
            let summary = attempt.summary().unwrap_or_default();
            format!(
                "{}, {}: {summary}",
                with_title(log, attempt.stage),
                attempt.result()
            )
        });
        prompt.list("What earlier nodes reported", reports);

        let (active, held): (Vec<_>, Vec<_>) = findings
            .iter()
            .filter(|finding| finding.is_open())
            .partition(|finding| finding.is_active());
        prompt.list(
            "Open findings",
            active.into_iter().take(MAX_FINDINGS).map(describe_finding),
        );
        prompt.list(
            "Left for the operator, which you neither work on nor object to",
            held.into_iter().take(MAX_FINDINGS).map(describe_finding),
        );

        let limits = log.accepted_limits().map(|limit| {
            let instead = limit.instead.as_deref().unwrap_or_default();
            format!("{} Instead: {instead}", limit.text)
        });
        prompt.list(
            "Limits of this environment, which the operator has accepted",
            limits,
        );

        let criteria = contract::assess(log, None)
            .into_iter()
            .filter(|assessed| assessed.state != CriterionState::Deferred)
            .map(|assessed| describe_criterion(&assessed.criterion));
        prompt.list("The acceptance contract, which is locked", criteria);
        prompt
    }

    fn section(&mut self, title: &str, body: &str) {
        if !body.is_empty() {
            self.0 += &format!("\n# {title}\n\n{}\n", body.trim_end());
        }
    }

    fn list(&mut self, title: &str, items: impl IntoIterator<Item = impl ToString>) {
        let mut body = String::new();
        for item in items {
            body += &format!("- {}\n", item.to_string().replace('\n', "\n  "));
        }
        self.section(title, &body);
    }
}

/// Names a stage as in "node 2 (Write the test)".
fn with_title(log: &RunLog, stage: Stage) -> String {
    match log.node_at(stage) {
        Some(node) => format!("{stage} ({})", node.title),
        None => stage.to_string(),
    }
}

/// Writes a finding as in "F-1 (high, FLAKY) at cart.py:12: The total is wrong".
fn describe_finding(finding: &TrackedFinding) -> String {
    let severity = finding
        .severity
        .map_or("unrated", |severity| severity.into_str());
    let tag = if finding.tag == FindingTag::Defect {
        String::new()
    } else {
        format!(", {}", finding.tag)
    };
    let place = finding
        .location
        .as_ref()
        .map(|location| format!(" at {location}"))
        .unwrap_or_default();
    format!("{} ({severity}{tag}){place}: {}", finding.id, finding.text)
}

fn describe_criterion(criterion: &Criterion) -> String {
    let Criterion { id, text, command } = criterion;
    match command {
        Some(command) => format!("{id}: {text} (`{command}`)"),
        None => format!("{id}: {text} (manual)"),
    }
}

/// Quotes a program's or an agent's output, so that it cannot pass for a part of the prompt.
fn quoted(text: &str) -> String {
    text.lines().map(|line| format!("> {line}\n")).collect()
}
