//! Shows a driven run's acceptance contract, and the deviations from it.

use super::text::spaces;
use super::{Page, Role, span};
use crate::model::{
    AssessedCriterion, Attempt, Criterion, CriterionState, Deviation, RunLog, list_some,
};
use crate::rules::contract;

/// Lists each criterion with its state, and with the deviation that has changed or dropped it.
pub fn criteria(page: &mut Page, criteria: &[AssessedCriterion]) {
    for assessed in criteria {
        let criterion = &assessed.criterion;
        let (mark, role) = match assessed.state {
            CriterionState::Met => ("✓", Role::Good),
            CriterionState::Unmet => ("✗", Role::Bad),
            CriterionState::Manual | CriterionState::Deferred | CriterionState::Unchecked => {
                ("·", Role::Warn)
            }
        };
        let lead = span(
            format!("{mark} {} {}: ", criterion.id, assessed.state),
            role,
        );
        let mut body = vec![span(&criterion.text, Role::Text)];
        if assessed.state == CriterionState::Unmet
            && let Some(command) = &criterion.command
        {
            body.push(span(format!(" {command}"), Role::Code));
        }
        page.hang([lead], body);

        if let Some(approved) = &assessed.deviation {
            deviation(page, approved, &approved.required);
        }
        if let Some(replaced) = &assessed.replaced {
            replacement(page, replaced, criterion);
        }
    }
}

/// Shows the contract or the deviations that approving this attempt would put in force.
pub fn proposal(page: &mut Page, log: &RunLog, attempt: &Attempt) {
    let new_criteria = contract::proposed(log, attempt).unwrap_or_default();
    match contract::previous(log, attempt).filter(|_| !new_criteria.is_empty()) {
        Some(old_criteria) => revision(page, attempt, &old_criteria, &new_criteria),
        None => {
            for new_criterion in &new_criteria {
                criterion(page, &new_criterion.id, new_criterion);
            }
        }
    }

    let locked = contract::assess(log, None);
    let deviations = contract::proposed_deviations(attempt);
    for deviation in deviations {
        proposed_deviation(page, deviation, affected_criterion(deviation, &locked));
    }

    let replacements = deviations
        .iter()
        .filter_map(|deviation| deviation.replacement.as_ref());
    if new_criteria
        .iter()
        .chain(replacements)
        .any(|criterion| criterion.command.is_some())
    {
        page.paragraph(
            "These commands will run in a clean room, after the last node.",
            Role::Dim,
        );
    }
}

/// Shows a proposed contract against the one that the operator saw before.
fn revision(page: &mut Page, attempt: &Attempt, old: &[Criterion], new: &[Criterion]) {
    let since = if attempt.edited_criteria.is_some() {
        "Against what its maker proposed, your edit"
    } else {
        "Against what you sent back, this"
    };
    let mut changes = Vec::new();
    let mut rows = Page::new(page.width);
    for current in new {
        match old.iter().find(|earlier| earlier.id == current.id) {
            Some(earlier) if earlier == current => criterion(&mut rows, &current.id, current),
            Some(earlier) => {
                changes.push(format!("changes {}", current.id));
                criterion(&mut rows, &format!("{} was", earlier.id), earlier);
                criterion(&mut rows, &format!("{} now", current.id), current);
            }
            None => {
                changes.push(format!("adds {}", current.id));
                criterion(&mut rows, &format!("{} new", current.id), current);
            }
        }
    }
    for earlier in old {
        if !new.iter().any(|current| current.id == earlier.id) {
            changes.push(format!("drops {}", earlier.id));
            rows.labelled(
                format!("  {} dropped ", earlier.id),
                &earlier.text,
                Role::Dim,
            );
        }
    }

    if changes.is_empty() {
        changes.push("changes nothing".into());
    }
    page.paragraph(format!("{since} {}.", list_some(&changes)), Role::Strong);
    page.rows.extend(rows.rows);
}

/// Finds the criterion that a deviation is about. One that is about none departs from the plan.
pub fn affected_criterion<'a>(
    deviation: &Deviation,
    locked: &'a [AssessedCriterion],
) -> Option<&'a Criterion> {
    locked
        .iter()
        .map(|assessed| &assessed.criterion)
        .find(|criterion| deviation.is_about(criterion))
}

fn proposed_deviation(page: &mut Page, proposed: &Deviation, affected: Option<&Criterion>) {
    let Some(affected) = affected else {
        page.indented(2, "A deviation from the plan", Role::Strong);
        deviation(page, proposed, &proposed.required);
        return;
    };

    let effect = if proposed.replacement.is_some() {
        "changes"
    } else {
        "is dropped"
    };
    page.indented(2, format!("{} {effect}", affected.id), Role::Strong);
    // The contract says what was required, so the maker's word is not needed for that.
    deviation(page, proposed, &affected.text);
    if let Some(new_criterion) = &proposed.replacement {
        replacement(page, affected, new_criterion);
    }
}

/// Shows what was required, what was done instead, and why.
pub fn deviation(page: &mut Page, deviation: &Deviation, required: &str) {
    page.subfield("required", required, Role::Text);
    page.subfield("done", &deviation.done, Role::Text);
    page.subfield("why", &deviation.why, Role::Text);
}

fn replacement(page: &mut Page, old: &Criterion, new: &Criterion) {
    criterion(page, "was     ", old);
    criterion(page, "now     ", new);
}

/// Shows a criterion's text beside a label, and its command below the text.
fn criterion(page: &mut Page, label: &str, criterion: &Criterion) {
    let lead = format!("  {label} ");
    page.hang(
        [span(&lead, Role::Strong)],
        [span(&criterion.text, Role::Text)],
    );
    let command = match &criterion.command {
        Some(command) => span(command, Role::Code),
        None => span("manual", Role::Warn),
    };
    page.hang([spaces(lead.len())], [command]);
}
