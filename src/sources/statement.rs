//! Picks one verdict from the several that a report or a ledger row may state.

use super::verdict::is_objection;
use crate::model::{Outcome, Verdict};

/// How far a statement's label and position make it the verdict of the whole. The weakest is first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StatementWeight {
    /// The result of some part, such as `Test result:`. It can put a pass in doubt, but never
    /// grants one.
    Partial,
    /// A `Verdict:` line under a heading about something else.
    Section,
    /// A `Status:`, `Result:` or `Outcome:` line.
    Status,
    /// A `Verdict:` line in the header or the conclusion.
    Verdict,
    /// A `Final verdict:` line, wherever it stands.
    Final,
}

/// One place where a file states a verdict.
#[derive(Debug, Clone, PartialEq)]
pub struct VerdictStatement {
    pub weight: StatementWeight,
    pub verdict: Verdict,
}

impl VerdictStatement {
    /// Returns whether this statement denies a pass, and no weightier one has superseded it.
    fn still_denies_pass(&self, top_weight: StatementWeight) -> bool {
        if !self.verdict.outcome.denies_pass() {
            return false;
        }
        // Beside a final verdict, plain verdicts are those of earlier rounds.
        let is_from_earlier_round = top_weight == StatementWeight::Final
            && matches!(
                self.weight,
                StatementWeight::Verdict | StatementWeight::Section
            );
        let is_answered_objection = self.weight < top_weight && is_objection(&self.verdict.words);
        !is_from_earlier_round && !is_answered_objection
    }
}

/// Returns the verdict of the weightiest statement, or the worst one if several weigh the same.
///
/// If a weightiest statement claims a pass that another denies, the verdict is unclear and shows
/// both: `Status: FAIL` and `Verdict: PASS` give `FAIL / PASS`.
pub fn resolve_verdict<'a>(
    mut statements: impl Iterator<Item = &'a VerdictStatement> + Clone,
) -> Option<Verdict> {
    let top_weight = statements.clone().map(|statement| statement.weight).max()?;
    let top_verdicts = statements
        .clone()
        .filter(|statement| statement.weight == top_weight)
        .map(|statement| &statement.verdict);

    let pass = top_verdicts
        .clone()
        .find(|verdict| verdict.outcome.claims_pass());
    if let Some(pass) = pass
        && let Some(denial) = statements.find(|statement| statement.still_denies_pass(top_weight))
    {
        return Some(Verdict {
            words: format!("{} / {}", denial.verdict.words, pass.words),
            outcome: Outcome::Unclear,
            ..denial.verdict.clone()
        });
    }

    if top_weight == StatementWeight::Partial {
        return None;
    }
    top_verdicts.min_by_key(|verdict| verdict.outcome).cloned()
}
