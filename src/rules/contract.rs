//! A driven run's acceptance contract: as it was approved, as approved deviations have changed it, and
//! how the work stands against it.

use crate::model::{
    Answer, ApprovalClass, ApprovalNeed, AssessedCriterion, Attempt, Criterion, CriterionState,
    Deviation, Job, RunLog, list_some,
};

/// The attempts whose contract or deviations the operator has approved, oldest first.
fn approved(drive: &RunLog) -> impl Iterator<Item = (&Attempt, &Answer)> {
    drive
        .standing_attempts()
        .filter(|own| own.is_approved && own.landing().is_some())
        .filter_map(|own| Some((own, own.answer()?)))
}

fn writes_it(drive: &RunLog, own: &Attempt) -> bool {
    own.stage
        .node()
        .and_then(|node| drive.definition().node(node))
        .is_some_and(|node| node.writes_contract)
}

/// An answer without criteria stands for one, which is its summary and which a person must see to.
fn criteria_of(answer: &Answer) -> Vec<Criterion> {
    match answer.criteria.is_empty() {
        true => vec![Criterion {
            id: "AC-1".into(),
            text: answer.summary.clone(),
            command: None,
        }],
        false => answer.criteria.clone(),
    }
}

/// What this attempt would lock. Nothing once a contract is locked: only a deviation changes that.
pub fn proposed(drive: &RunLog, own: &Attempt) -> Option<Vec<Criterion>> {
    is_to_write(drive, own).then(|| own.answer().map(criteria_of))?
}

pub fn is_to_write(drive: &RunLog, own: &Attempt) -> bool {
    writes_it(drive, own) && !approved(drive).any(|(other, _)| writes_it(drive, other))
}

pub fn deviations(drive: &RunLog) -> impl Iterator<Item = &Deviation> {
    approved(drive).flat_map(|(_, answer)| &answer.deviations)
}

/// `tested`: the attempt at the exit criteria whose results are about the work that is meant.
pub fn assess(drive: &RunLog, tested: Option<&Attempt>) -> Vec<AssessedCriterion> {
    let locked = approved(drive)
        .find(|(own, _)| writes_it(drive, own))
        .map(|(_, answer)| criteria_of(answer));
    let assess = |original: Criterion| {
        let deviation = deviations(drive)
            .filter(|own| own.is_about(&original))
            .last()
            .cloned();
        let replacement = deviation.as_ref().and_then(|own| own.replacement.clone());
        let is_dropped = deviation.is_some() && replacement.is_none();
        let replaced = replacement.is_some().then(|| original.clone());
        let criterion = replacement.map_or(original.clone(), |own| Criterion {
            id: original.id,
            ..own
        });
        let exit = |command: &String| {
            tested?
                .exits(Job::Criterion)
                .find(|exit| exit.command == *command)
        };
        let state = match criterion.command.as_ref().map(exit) {
            _ if is_dropped => CriterionState::Deferred,
            None => CriterionState::Manual,
            Some(None) => CriterionState::Unchecked,
            Some(Some(exit)) if exit.has_passed() => CriterionState::Met,
            Some(Some(_)) => CriterionState::Unmet,
        };
        AssessedCriterion {
            criterion,
            state,
            deviation,
            replaced,
        }
    };
    locked.into_iter().flatten().map(assess).collect()
}

/// The next command that the exit criteria must run.
pub fn next_command(drive: &RunLog, exit: &Attempt) -> Option<String> {
    assess(drive, Some(exit))
        .into_iter()
        .find(|own| own.state == CriterionState::Unchecked)?
        .criterion
        .command
}

/// Why the attempt needs the operator, apart from what its agents have asked.
pub fn need(drive: &RunLog, own: &Attempt) -> Option<ApprovalNeed> {
    let deviations = own.answer().map_or(&[][..], |answer| &answer.deviations);
    let why = match (proposed(drive, own), deviations) {
        (Some(_), _) => "its acceptance contract is locked once you approve it".into(),
        (None, []) => return None,
        (None, all) => {
            let names: Vec<_> = all
                .iter()
                .map(|own| own.criterion.as_deref().unwrap_or("the plan"))
                .collect();
            format!("it deviates from {}", list_some(&names))
        }
    };
    Some(ApprovalNeed {
        class: ApprovalClass::Operator,
        why,
    })
}

impl Deviation {
    pub fn is_about(&self, criterion: &Criterion) -> bool {
        self.criterion
            .as_ref()
            .is_some_and(|id| id.eq_ignore_ascii_case(&criterion.id))
    }
}
