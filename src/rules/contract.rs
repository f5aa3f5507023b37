//! A driven run's acceptance contract: as it was approved, as approved deviations have changed it, and
//! how the work stands against it.

use crate::model::{
    Answer, ApprovalClass, ApprovalNeed, AssessedCriterion, Attempt, AttemptState, Criterion,
    CriterionState, Deviation, DropCause, Gate, GateSubject, Job, RunLog, list_some,
};

/// Whether the attempt's answer is to be the contract. Once one is locked, no later answer
/// replaces it: only a deviation can change it.
pub fn is_to_write(log: &RunLog, attempt: &Attempt) -> bool {
    is_at_contract_node(log, attempt) && locked_criteria(log).is_none()
}

/// Returns the criteria that approving this attempt would lock, if it proposes the contract.
pub fn proposed(log: &RunLog, attempt: &Attempt) -> Option<Vec<Criterion>> {
    if !is_to_write(log, attempt) {
        return None;
    }
    criteria_of(attempt)
}

/// Returns the contract that waits for approval at a step gate, if that is what the gate asks.
pub fn at_gate(gate: &Gate) -> Option<Vec<Criterion>> {
    let GateSubject::Step(step) = &gate.subject else {
        return None;
    };
    let log = gate.run_logs().next().filter(|_| !step.is_before)?;
    proposed(log, log.latest_attempt(step.stage)?)
}

pub fn waits_for_approval(gate: &Gate) -> bool {
    at_gate(gate).is_some()
}

/// Returns the contract as the operator last saw it before this one: the maker's own if they have
/// edited that, or else the one that they sent back.
pub fn previous(log: &RunLog, attempt: &Attempt) -> Option<Vec<Criterion>> {
    if attempt.edited_criteria.is_some() {
        return attempt.answer().map(criteria_in);
    }
    let sent_back = AttemptState::Dropped(DropCause::SentBack);
    let mut attempts = log.attempts_at(attempt.stage);
    criteria_of(attempts.rfind(|earlier| earlier.id < attempt.id && earlier.state == sent_back)?)
}

/// Returns the criteria that a maker is to start from, since an earlier attempt has proposed some.
pub fn draft(log: &RunLog, attempt: &Attempt) -> Option<Vec<Criterion>> {
    let has_criteria = |earlier: &&Attempt| {
        earlier.edited_criteria.is_some()
            || earlier
                .answer()
                .is_some_and(|answer| !answer.criteria.is_empty())
    };
    proposed(log, log.attempts_at(attempt.stage).rfind(has_criteria)?)
}

/// The deviations that the operator has approved, oldest first.
pub fn approved_deviations(log: &RunLog) -> impl Iterator<Item = &Deviation> {
    approved_attempts(log).flat_map(proposed_deviations)
}

/// The deviations that the attempt's maker gave in its answer.
pub fn proposed_deviations(attempt: &Attempt) -> &[Deviation] {
    attempt.answer().map_or(&[], |answer| &answer.deviations)
}

/// Returns each criterion of the locked contract with its state. `exit_attempt` is the attempt that
/// ran the criteria's commands on the work in question. Without one, they are all unchecked.
pub fn assess(log: &RunLog, exit_attempt: Option<&Attempt>) -> Vec<AssessedCriterion> {
    locked_criteria(log)
        .into_iter()
        .flatten()
        .map(|locked| assess_criterion(log, locked, exit_attempt))
        .collect()
}

/// Returns the next command of the contract that this attempt at the exit criteria must run.
pub fn next_command(log: &RunLog, exit_attempt: &Attempt) -> Option<String> {
    let unchecked = assess(log, Some(exit_attempt))
        .into_iter()
        .find(|assessed| assessed.state == CriterionState::Unchecked)?;
    unchecked.criterion.command
}

/// Returns the approval that the attempt needs because it proposes the contract or a deviation.
pub fn need(log: &RunLog, attempt: &Attempt) -> Option<ApprovalNeed> {
    let deviations = proposed_deviations(attempt);
    let why = if proposed(log, attempt).is_some() {
        "its acceptance contract is locked once you approve it".into()
    } else if deviations.is_empty() {
        return None;
    } else {
        let names: Vec<_> = deviations
            .iter()
            .map(|deviation| deviation.criterion.as_deref().unwrap_or("the plan"))
            .collect();
        format!("it deviates from {}", list_some(&names))
    };
    Some(ApprovalNeed {
        class: ApprovalClass::Operator,
        why,
    })
}

/// The attempts that the operator approved and that have landed, oldest first.
fn approved_attempts(log: &RunLog) -> impl Iterator<Item = &Attempt> {
    log.standing_attempts()
        .filter(|attempt| attempt.is_approved && attempt.landing().is_some())
}

fn is_at_contract_node(log: &RunLog, attempt: &Attempt) -> bool {
    log.node_at(attempt.stage)
        .is_some_and(|node| node.writes_contract)
}

/// Finds the criteria that the operator approved as the contract.
fn locked_criteria(log: &RunLog) -> Option<Vec<Criterion>> {
    approved_attempts(log)
        .filter(|attempt| is_at_contract_node(log, attempt))
        .find_map(criteria_of)
}

/// Returns the operator's version of an attempt's criteria, or else its maker's.
fn criteria_of(attempt: &Attempt) -> Option<Vec<Criterion>> {
    let edited = attempt.edited_criteria.clone();
    edited.or_else(|| attempt.answer().map(criteria_in))
}

/// Returns the answer's criteria. If it lists none, its summary is the one criterion, a manual one.
fn criteria_in(answer: &Answer) -> Vec<Criterion> {
    if !answer.criteria.is_empty() {
        return answer.criteria.clone();
    }
    vec![Criterion {
        id: "AC-1".into(),
        text: answer.summary.clone(),
        command: None,
    }]
}

fn assess_criterion(
    log: &RunLog,
    locked: Criterion,
    exit_attempt: Option<&Attempt>,
) -> AssessedCriterion {
    let deviation = approved_deviations(log)
        .filter(|deviation| deviation.is_about(&locked))
        .last();
    let Some(deviation) = deviation else {
        return AssessedCriterion {
            state: state_of(&locked, exit_attempt),
            criterion: locked,
            deviation: None,
            replaced: None,
        };
    };
    let Some(replacement) = &deviation.replacement else {
        return AssessedCriterion {
            state: CriterionState::Deferred,
            criterion: locked,
            deviation: Some(deviation.clone()),
            replaced: None,
        };
    };
    AssessedCriterion {
        state: state_of(replacement, exit_attempt),
        criterion: Criterion {
            id: locked.id.clone(),
            ..replacement.clone()
        },
        deviation: Some(deviation.clone()),
        replaced: Some(locked),
    }
}

fn state_of(criterion: &Criterion, exit_attempt: Option<&Attempt>) -> CriterionState {
    let Some(command) = &criterion.command else {
        return CriterionState::Manual;
    };
    let exit = exit_attempt.and_then(|attempt| {
        attempt
            .exits(Job::Criterion)
            .find(|exit| exit.command == *command)
    });
    match exit {
        None => CriterionState::Unchecked,
        Some(exit) if exit.has_passed() => CriterionState::Met,
        Some(_) => CriterionState::Unmet,
    }
}

impl Deviation {
    /// Whether it drops or changes this criterion.
    pub fn is_about(&self, criterion: &Criterion) -> bool {
        self.criterion
            .as_ref()
            .is_some_and(|id| id.eq_ignore_ascii_case(&criterion.id))
    }
}
