//! Finds where a branch's work is most likely to be wrong, for the top of a merge brief.

use crate::model::{Attempt, FlagKind, Gate, Node, Reservation, Run, RunLog, score, truncate};
use crate::pages::MAX_ROW_BYTES;
use crate::pages::lists::short_id;
use crate::rules::proof;

/// Beside one of these, it does not matter how confident any node was.
const GRAVE_FLAGS: [(FlagKind, &str); 4] = [
    (
        FlagKind::Secret,
        "the secret. Once it is pushed it stays in the history, so roll back to before its commit, and revoke it",
    ),
    (FlagKind::CheckFailed, "the check that failed"),
    (
        FlagKind::NoFix,
        "the new test: nothing shows that the bug is fixed",
    ),
    (FlagKind::FewerTests, "the tests that no longer run"),
];

const MAX_TITLE_BYTES: usize = 60;

/// A margin no further below zero than this is only an error of rounding.
const ROUNDING_ERROR: f64 = 1e-9;

/// A smaller margin would be shown as `0.00`.
const MIN_SHOWN_MARGIN: f64 = 0.005;

/// Returns one sentence on where to look first: at a doubt, or else at the lowest confidence.
pub fn where_to_look(gate: &Gate) -> String {
    if let Some(weakening) = gate.evidence.audit.weakened.first()
        && weakening.is_grave()
    {
        return format!(
            "Look first at {}: the tests may pass only because {}.",
            weakening.place(),
            weakening.text
        );
    }
    let needed_changes = gate.evidence.proof.iter().flat_map(proof::needed_changes);
    if let Some(file) = needed_changes.into_iter().next() {
        return format!(
            "Look first at {}: the check may pass only because that changed.",
            file.path
        );
    }
    if let Some((_, what)) = GRAVE_FLAGS.iter().find(|(flag, _)| gate.has_flag(*flag)) {
        return format!("Look first at {what}.");
    }
    if let Some(sentence) = gate.run_logs().find_map(item_set_aside) {
        return sentence;
    }
    if let Some(sentence) = gate.run_logs().find_map(qualified_child) {
        return sentence;
    }
    if gate.maker_log().is_some_and(is_all_by_children) {
        return "Child runs did all the work, and `loopdeck show` gives the confidence of each."
            .into();
    }
    let Some(weakest) = weakest_score(gate) else {
        return "Read the diff with care: nothing states a confidence, so nothing points to a \
                weak spot."
            .into();
    };

    let margin = weakest.describe_margin();
    let place = weakest.run.run_log().zip(weakest.attempt);
    let place = place.map(|(log, attempt)| log.place_of(attempt));
    let name = match weakest.node {
        Some(node) if gate.runs.len() > 1 => {
            format!("node {} of {}", node.number, weakest.run.id())
        }
        None if gate.runs.len() > 1 => weakest.run.id().to_string(),
        Some(node) if !weakest.is_shared_by_all_nodes() => {
            place.unwrap_or_else(|| node_with_title(node))
        }
        _ => {
            return format!("No node stands out: the confidence is {margin}.");
        }
    };
    format!("Look first at {name}: it is the weakest, at {margin}.")
}

fn is_all_by_children(log: &RunLog) -> bool {
    let mut changes = log
        .landed_attempts()
        .filter(|attempt| attempt.has_landed_changes());
    changes.clone().next().is_some() && changes.all(|attempt| attempt.child.is_some())
}

fn item_set_aside(log: &RunLog) -> Option<String> {
    let set_aside = log.items_set_aside();
    let first = set_aside.first()?;
    Some(format!(
        "Look first at item {}, which was set aside: {}.",
        truncate(&first.item.id, MAX_ROW_BYTES),
        truncate(first.why_set_aside()?.trim_end_matches('.'), MAX_ROW_BYTES)
    ))
}

fn qualified_child(log: &RunLog) -> Option<String> {
    log.landed_attempts().find_map(|attempt| {
        if !attempt.has_landed_changes() {
            return None;
        }
        let report = attempt.child_report()?;
        let mut reservations = report.work()?.reservations.iter();
        // The parent's own check has run on that work since.
        let reservation = reservations.find(|kept| **kept != Reservation::NoCheck)?;
        Some(format!(
            "Look first at the work of the child run {}, where {}.",
            short_id(&report.run),
            reservation.explanation()
        ))
    })
}

/// The confidence that a run stated for one node, or for the whole.
struct StatedScore<'a> {
    run: &'a Run,
    node: Option<&'a Node>,
    /// Where the node has items or passes, this is the one that stated it.
    attempt: Option<&'a Attempt>,
    score: f64,
}

impl StatedScore<'_> {
    fn margin(&self) -> f64 {
        self.score - self.run.threshold()
    }

    fn is_shared_by_all_nodes(&self) -> bool {
        let nodes = &self.run.nodes;
        if nodes.iter().any(has_items_or_passes) {
            let scores: Vec<_> = nodes
                .iter()
                .flat_map(|node| scores_of_node(self.run, node))
                .collect();
            return scores.len() > 1 && scores.iter().all(|other| other.score == self.score);
        }
        nodes.len() > 1 && nodes.iter().all(|node| node.score() == Some(self.score))
    }

    /// Returns words such as `0.80, 0.05 under the 0.85 needed, after 2 attempts`.
    fn describe_margin(&self) -> String {
        let margin = self.margin();
        let distance = if margin < -ROUNDING_ERROR {
            format!("{:.2} under", -margin)
        } else if margin < MIN_SHOWN_MARGIN {
            "only just".into()
        } else {
            format!("{margin:.2} over")
        };

        let needed = score(self.run.threshold());
        let mut text = format!("{}, {distance} the {needed} needed", score(self.score));
        let attempts = match self.attempt {
            Some(attempt) => attempt.number as usize,
            None => self.node.map_or(0, |node| node.attempts.len()),
        };
        if attempts > 1 {
            text += &format!(", after {attempts} attempts");
        }
        text
    }
}

/// Finds the score with the least margin over its run's threshold. On a tie it prefers a node to a
/// whole run, since that says more of where to look.
fn weakest_score(gate: &Gate) -> Option<StatedScore<'_>> {
    let mut scores = Vec::new();
    for run in &gate.runs {
        for node in &run.nodes {
            scores.extend(scores_of_node(run, node));
        }
    }
    for run in &gate.runs {
        if let Some(score) = run.score() {
            scores.push(StatedScore {
                run,
                node: None,
                attempt: None,
                score,
            });
        }
    }
    scores
        .into_iter()
        .min_by(|a, b| a.margin().total_cmp(&b.margin()))
}

/// A node that has items or passes has a score for each that has left work on the branch.
fn scores_of_node<'a>(run: &'a Run, node: &'a Node) -> Vec<StatedScore<'a>> {
    let stated = |attempt, score| StatedScore {
        run,
        node: Some(node),
        attempt,
        score,
    };
    if !has_items_or_passes(node) {
        return Vec::from_iter(node.score().map(|score| stated(None, score)));
    }
    logged_attempts(node)
        .filter(|attempt| !attempt.is_rolled_back && attempt.has_landed_changes())
        .filter_map(|attempt| Some(stated(Some(attempt), attempt.confidence()?)))
        .collect()
}

fn logged_attempts(node: &Node) -> impl Iterator<Item = &Attempt> {
    let attempts = node.attempts.iter();
    attempts.filter_map(|attempt| attempt.facts.logged.as_deref())
}

fn has_items_or_passes(node: &Node) -> bool {
    logged_attempts(node).any(|attempt| attempt.item.is_some() || attempt.pass > 1)
}

fn node_with_title(node: &Node) -> String {
    match &node.title {
        Some(title) => format!(
            "node {} ({})",
            node.number,
            truncate(title, MAX_TITLE_BYTES)
        ),
        None => format!("node {}", node.number),
    }
}
