//! What agents are told.
//!
//! The fixed text is in `templates/`, which `format!` fills in, so a literal brace is doubled there.
//! A prompt leads with the task and the agent's own part in it. No prompt holds another call's
//! transcript.

mod critique;
mod diff;
mod loop_text;
mod maker;
mod progress;
mod reviewer;

use crate::model::{
    Attempt, Comment, Criterion, CriterionState, FindingTag, Job, ReworkCause, RulingKind, RunLog,
    Stage, TrackedFinding, first_line, quoted, quoted_end,
};
use crate::rules::contract;
pub use diff::ShownDiff;
use loop_text::LoopText;
pub use maker::maker;
pub use progress::{output_file, task_for_child};
pub use reviewer::{judge, probe, reviewer};

/// No list in a prompt has more findings than this.
const MAX_FINDINGS: usize = 200;

/// An agent can run a check again, so it gets only this much of the output of one that it did not
/// make fail.
const MAX_OUTPUT_BYTES: usize = 1_200;

/// Of a long run, an agent is told only this many of the last things that were done.
const MAX_REPORTS: usize = 40;

/// It gets this much of the end of what a command node has printed.
const MAX_NODE_OUTPUT_BYTES: usize = 4_000;

/// The forms of an answer have placeholders that are not JSON, so an agent that only echoes its
/// prompt has not answered.
const FINDING_FIELDS: &str = include_str!("templates/finding.md").trim_ascii_end();
const APPROVAL_FIELDS: &str = include_str!("templates/approval.md").trim_ascii_end();

/// A prompt that is being put together. A section with nothing in it is left out.
struct Prompt(String);

impl Prompt {
    fn with_task(log: &RunLog) -> Self {
        let spec = &log.spec;
        let task = if spec.task.is_empty() {
            spec.title
                .as_deref()
                .unwrap_or("Apply the loop to this repository.")
        } else {
            spec.task_as_typed()
        };
        let mut prompt = Self(format!("# The task\n\n{}\n", task.trim_end()));
        prompt.section("The goal", spec.goal.as_deref().unwrap_or_default());
        prompt.add_inputs(log);
        prompt
    }

    /// Adds what the operator has said, and what the run has done and found so far.
    fn add_standing(&mut self, log: &RunLog, findings: &[TrackedFinding]) {
        self.add_notes(log);

        let (active, held): (Vec<_>, Vec<_>) = findings
            .iter()
            .filter(|finding| finding.is_open())
            .partition(|finding| finding.is_active());
        let (comments, others): (Vec<_>, Vec<_>) =
            active.into_iter().partition(|finding| finding.is_comment);
        self.list(
            "The operator's comments, each an open finding",
            comments
                .into_iter()
                .filter_map(|finding| comment_of(log, finding))
                .map(describe_comment),
        );
        self.list(
            "Open findings",
            others.into_iter().take(MAX_FINDINGS).map(describe_finding),
        );
        self.list(
            "Left for the operator, which you neither work on nor object to",
            held.into_iter().take(MAX_FINDINGS).map(describe_finding),
        );
        self.add_reports(log);

        let limits = log.accepted_limits().map(|limit| {
            let instead = limit.instead.as_deref().unwrap_or_default();
            format!("{} Instead: {instead}", limit.text)
        });
        self.list(
            "Limits of this environment, which the operator has accepted",
            limits,
        );

        let criteria = contract::assess(log, None)
            .into_iter()
            .filter(|assessed| assessed.state != CriterionState::Deferred)
            .map(|assessed| describe_criterion(&assessed.criterion));
        self.list("The acceptance contract, which is locked", criteria);
    }

    /// The note of a send-back that is under way is left out, since it is the agent's very part.
    fn add_notes(&mut self, log: &RunLog) {
        let asked = match log.pending_rework().map(|rework| &rework.cause) {
            Some(ReworkCause::SentBack { note, .. }) => note.as_ref(),
            _ => None,
        };
        let notes = log.notes.iter().filter(|note| Some(*note) != asked);
        self.list("Notes from the operator, oldest first", notes);
    }

    fn add_reports(&mut self, log: &RunLog) {
        let mut reports = Vec::new();
        for attempt in log.contributing_attempts() {
            let mut stage = with_title(log, attempt.stage);
            if attempt.round != log.round {
                stage += &format!(" in round {}", attempt.round);
            }
            if log
                .definition()
                .repeat_around(attempt.stage.number())
                .is_some()
            {
                stage += &format!(" in pass {}", attempt.pass);
            }
            let summary = log.summaries_behind(attempt).join(" ");
            let cause = log.rework_at(attempt.stage).map(|rework| &rework.cause);
            reports.push(match cause {
                Some(ReworkCause::Update { base, commit }) => format!(
                    "{stage}: {base} was merged in at {}, with its own code and tests. {summary}",
                    commit.short()
                ),
                Some(ReworkCause::Halt) => {
                    format!("The run halted, and its work was committed as it stood. {summary}")
                }
                Some(_) if !attempt.has_landed_changes() => {
                    format!("{stage}, which changed no file: {summary}")
                }
                Some(_) => format!("{stage}, {}: {summary}", attempt.result()),
                None => match attempt.summary() {
                    Some(summary) => format!(
                        "{stage}, {}: {summary}{}",
                        attempt.result(),
                        details(log, attempt)
                    ),
                    None => continue,
                },
            });
        }
        if let Some(left_out) = reports
            .len()
            .checked_sub(MAX_REPORTS)
            .filter(|left_out| *left_out > 0)
        {
            reports.splice(
                ..left_out,
                [format!("{left_out} earlier steps, which `git log` shows")],
            );
        }
        for set_aside in log.items_set_aside() {
            let task = first_line(&set_aside.item.task);
            let why = set_aside.why_set_aside().unwrap_or_default();
            reports.push(format!(
                "{} was set aside, and is left to the operator: {task} ({why})",
                set_aside.stage
            ));
        }
        self.list(
            "What was done so far",
            reports.iter().map(|report| report.trim_end()),
        );
    }

    /// Adds the nodes that a halt has cut off, each with its spec.
    fn add_unfinished_nodes(&mut self, log: &RunLog, loop_text: &LoopText) {
        let mut text = String::new();
        for node in &log.definition().nodes {
            if log.lacks_nodes()
                && !log.reworks.is_empty()
                && !log.finished_nodes.contains(&node.number)
            {
                let title = with_title(log, Stage::Node(node.number));
                text += &format!("## {title}\n\n{}\n\n", loop_text.spec(node.number));
            }
        }
        if let Some(failure) = log.halted_attempt().and_then(Attempt::failure)
            && !text.is_empty()
        {
            text += &format!("The run halted at this:\n{}", quoted(&failure.text));
        }
        self.section("The nodes that were never finished", &text);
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

/// Gives what a command node has printed, or the items that a maker has listed, in the latest pass.
fn details(log: &RunLog, attempt: &Attempt) -> String {
    if attempt.pass + 1 < log.pass_at(attempt.stage) {
        return String::new();
    }
    if let Some(exit) = attempt
        .exits(Job::Command)
        .next()
        .filter(|exit| !exit.output.trim().is_empty())
    {
        let limit = if attempt.item.is_some() {
            MAX_OUTPUT_BYTES
        } else {
            MAX_NODE_OUTPUT_BYTES
        };
        return format!(
            "\nThis is the end of what it printed. All of that is in {} among the notes.\n{}",
            output_file(attempt.stage),
            quoted_end(&exit.output, limit)
        );
    }
    describe_items(attempt)
}

/// Lists the items in an attempt's answer, each on a new line.
fn describe_items(attempt: &Attempt) -> String {
    let mut text = String::new();
    for item in attempt
        .answer()
        .and_then(|answer| answer.items.as_ref())
        .into_iter()
        .flatten()
    {
        text += &format!("\n- {}: {}", item.id, first_line(&item.task));
        for (label, values) in [
            ("loop", item.loop_name.as_slice()),
            ("needs", &item.needs),
            ("paths", &item.paths),
        ] {
            if !values.is_empty() {
                text += &format!(" [{label}: {}]", values.join(", "));
            }
        }
    }
    text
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
    let mut text = format!("{} ({severity}{tag}){place}: {}", finding.id, finding.text);
    if let Some(work) = &finding.work {
        if let Some(rank) = work.rank {
            text += &format!("\nIts rank: {rank}");
        }
        if let Some(name) = &work.loop_name {
            text += &format!("\nIts loop: {name}");
        }
        if let Some(task) = &work.task {
            text += &format!("\nIts task:\n{}", quoted(task));
        }
    }
    text
}

fn comment_of<'a>(log: &'a RunLog, finding: &TrackedFinding) -> Option<&'a Comment> {
    log.rulings.iter().find_map(|ruling| match &ruling.kind {
        RulingKind::Commented { comment, .. } if comment.id == finding.id => Some(comment),
        _ => None,
    })
}

fn describe_comment(comment: &Comment) -> String {
    let lines = if comment.is_on_removed {
        "lines that the branch removes"
    } else {
        "these lines"
    };
    let text = format!(
        "{} at {}: {}\nIt is about {lines}:\n{}",
        comment.id,
        comment.place(),
        comment.text,
        quoted(&comment.quote)
    );
    text.trim_end().into()
}

fn describe_criterion(criterion: &Criterion) -> String {
    let Criterion { id, text, command } = criterion;
    match command {
        Some(command) => format!("{id}: {text} (`{command}`)"),
        None => format!("{id}: {text} (manual)"),
    }
}
