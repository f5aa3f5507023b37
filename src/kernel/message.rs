//! The messages of a run's commits.

use crate::model::{Attempt, Job, ReworkCause, RunLog, one_line, score};
use crate::secrets;

/// A commit's subject gives this much of what the node did.
const MAX_CHANGE_BYTES: usize = 60;

/// Commit linters refuse a longer line in the body.
const MAX_LINE_CHARS: usize = 72;

/// The type of a conventional commit, for a loop whose title has one of the words.
const TYPES: [(&str, &[&str]); 2] = [("fix", &["fix", "bug", "repair"]), ("feat", &["feature"])];

/// Returns the message in the protocol's form, and then conventional ones for a hook that refuses it.
pub(super) fn for_attempt(log: &RunLog, attempt: &Attempt) -> Vec<String> {
    let summary = masked_summary(log, attempt);
    let title = match log.rework_at(attempt.stage).map(|rework| &rework.cause) {
        Some(ReworkCause::Update { base, .. }) => return for_update(log, base, &summary),
        Some(ReworkCause::Halt) => "Commit the work as it stood at a halt",
        Some(ReworkCause::Objection(_) | ReworkCause::SentBack { .. }) => "Amended after review",
        None => log.node_at(attempt.stage).map_or("", |node| &node.title),
    };
    let change = if log.summaries_behind(attempt).is_empty() {
        title
    } else {
        first_sentence(&summary)
    };
    let change = shorten(change, MAX_CHANGE_BYTES);

    let confidence = attempt.answer().and_then(|answer| answer.block.confidence);
    let mut trailers = format!(
        "Confidence: {}\nLoop-Run: {}\n",
        confidence.map_or("n/a".into(), score),
        log.id
    );
    if let Some(measurement) = attempt.measurements(Job::Measure).next_back() {
        trailers.insert_str(0, &format!("Measured: {}\n", measurement.summary()));
    }
    let body = one_line(format!("{title}: {summary}").trim_end_matches([':', ' ']));
    let is_failing_test = attempt.has_called(Job::FailingCheck) && log.held_work().is_none();
    let kind = if is_failing_test {
        "test"
    } else {
        conventional_type(log)
    };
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

fn for_update(log: &RunLog, base: &str, resolution: &str) -> Vec<String> {
    let mut body = String::new();
    if !resolution.is_empty() {
        body = format!("{}\n\n", wrap(resolution));
    }
    let subjects = [
        format!("Merge branch '{base}' into {}", log.spec.branch),
        format!("chore: merge {base}"),
    ];
    let messages = subjects.map(|subject| format!("{subject}\n\n{body}Loop-Run: {}\n", log.id));
    messages.into()
}

/// Returns the subjects of the commit that lands a run's work: its title, and then a conventional
/// one for a hook that refuses that.
pub fn subjects_of_run(log: &RunLog) -> [String; 2] {
    let conventional = shorten(log.title.trim_end_matches('.'), MAX_CHANGE_BYTES);
    [
        shorten(&log.title, MAX_LINE_CHARS),
        format!(
            "{}: {}",
            conventional_type(log),
            with_small_initial(&conventional)
        ),
    ]
}

/// Returns the run's title as a paragraph, if a subject would cut it short.
pub fn title_in_full(log: &RunLog) -> Option<String> {
    (log.title.len() > MAX_CHANGE_BYTES).then(|| wrap(&log.title))
}

/// Says in the makers' words what a run has changed, with a paragraph for each commit.
pub fn summary_of_run(log: &RunLog) -> String {
    let mut paragraphs = Vec::new();
    for attempt in log.contributing_attempts() {
        if let Some(work) = attempt.child_report().and_then(|report| report.work())
            && attempt.has_landed_changes()
        {
            paragraphs.push(wrap(&work.summary));
        }
        let has_maker = !log.summaries_behind(attempt).is_empty();
        if attempt.has_landed_changes() && has_maker && attempt.merged.is_none() {
            paragraphs.push(wrap(&masked_summary(log, attempt)));
        }
    }
    paragraphs.join("\n\n")
}

fn masked_summary(log: &RunLog, attempt: &Attempt) -> String {
    let mut summary = log.summaries_behind(attempt).join(" ");
    if summary.is_empty() {
        summary = attempt.summary().unwrap_or_default();
    }
    one_line(&secrets::mask(&summary))
}

/// Cuts a subject that is too long at the end of a clause, or else of a word.
fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(max_bytes)];
    let clause_ends = ["; ", ", ", ": ", ". "].map(|mark| start.rfind(mark));
    if let Some(end) = clause_ends.into_iter().flatten().max()
        && end >= max_bytes / 2
    {
        return start[..end].into();
    }
    let words = start.rsplit_once(' ').map_or(start, |(words, _cut)| words);
    format!("{words}…")
}

fn conventional_type(log: &RunLog) -> &'static str {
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

#[cfg(test)]
mod tests {
    use super::shorten;

    #[test]
    fn a_subject_is_never_cut_within_a_word() {
        for (text, subject) in [
            ("Round tax up", "Round tax up"),
            ("Totals are wrong; they lack tax", "Totals are wrong"),
            ("Tax: totals come out far too low", "Tax: totals come…"),
            ("ééééééééééééééé", "éééééééééé…"),
        ] {
            assert_eq!(shorten(text, 20), subject);
        }
    }
}
