//! The messages of a run's commits.

use crate::model::{Attempt, Job, RunLog, one_line, score, truncate};
use crate::secrets;

/// A commit's subject gives this much of what the node did.
const MAX_CHANGE_BYTES: usize = 60;

/// Commit linters refuse a longer line in the body.
const MAX_LINE_CHARS: usize = 72;

/// The type of a conventional commit, for a loop whose title has one of the words.
const TYPES: [(&str, &[&str]); 2] = [("fix", &["fix", "bug", "repair"]), ("feat", &["feature"])];

/// Returns the message in the protocol's form, and then conventional ones for a hook that refuses it.
pub fn for_node(log: &RunLog, attempt: &Attempt) -> Vec<String> {
    let title = log.node_at(attempt.stage).map_or("", |node| &node.title);
    let summary = one_line(&secrets::mask(&attempt.summary().unwrap_or_default()));
    let change = if attempt.answer().is_some() {
        first_sentence(&summary)
    } else {
        title
    };
    let change = truncate(change, MAX_CHANGE_BYTES);

    let confidence = attempt.answer().and_then(|answer| answer.block.confidence);
    let trailers = format!(
        "Confidence: {}\nLoop-Run: {}\n",
        confidence.map_or("n/a".into(), score),
        log.id
    );
    let body = one_line(&format!("{title}: {summary}"));
    let kind = conventional_type(log, attempt);
    vec![
        format!(
            "loop({}): {} — {change}\n\n{body}\n\n{trailers}",
            log.id.loop_id(),
            attempt.stage
        ),
        format!(
            "{kind}: {}\n\n{}\n\n{trailers}",
            with_small_initial(&change),
            wrap(&body)
        ),
        format!(
            "chore: apply {} of the loop\n\nLoop-Run: {}\n",
            attempt.stage, log.id
        ),
    ]
}

fn conventional_type(log: &RunLog, attempt: &Attempt) -> &'static str {
    if attempt.has_called(Job::FailingCheck) && log.held_work().is_none() {
        return "test";
    }
    let title = log.definition().title.to_lowercase();
    let mut types = TYPES.iter();
    let found = types.find(|(_, words)| words.iter().any(|word| title.contains(word)));
    found.map_or("chore", |(kind, _)| kind)
}

fn first_sentence(text: &str) -> &str {
    text.split(". ")
        .next()
        .unwrap_or_default()
        .trim_end_matches('.')
}

fn with_small_initial(text: &str) -> String {
    let mut chars = text.chars();
    chars
        .next()
        .into_iter()
        .flat_map(char::to_lowercase)
        .chain(chars)
        .collect()
}

fn wrap(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < MAX_LINE_CHARS => {
                line.push(' ');
                line.push_str(word);
            }
            _ => lines.push(word.into()),
        }
    }
    lines.join("\n")
}
