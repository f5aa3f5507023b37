//! Works out which new assertion of an edited scope replaces which old one, and flags those that
//! demand less.

use std::collections::HashSet;

use super::edited::EditedScope;
use super::gains::{Gains, Multiset};
use super::pairing::{IndexPair, ScoredPair, pick_best_pairs};
use crate::model::Weakening;
use crate::rules::weakening::assertion::{Assertion, Loosening};
use crate::rules::weakening::share;
use crate::rules::weakening::source::TokenBag;

/// Beyond this many possible pairs, the assertions are paired in their order, to save time.
const MAX_SCORED_PAIRS: usize = 40_000;

/// This is added to the similarity of two assertions, from 0 to 1, if they have the same verb.
const SAME_VERB_BONUS: f32 = 0.15;

/// This is the most that is taken off for distance. It is small, so that order only breaks ties.
const MAX_DISTANCE_PENALTY: f32 = 0.1;

/// A search among the gained assertions looks at only this many, so that it cannot be quadratic.
pub const MAX_GAINED_SEARCHED: usize = 50;

/// Two assertions are about the same thing if their names and values overlap by this much.
const MIN_RELATED_OVERLAP: f32 = 0.5;

/// An assertion was split in two if the halves together cover this share of its names and values.
const MIN_SPLIT_COVERAGE: f32 = 0.85;

/// An expression needs this many names and values, or else it may turn up elsewhere by chance.
pub const MIN_DISTINCTIVE_TOKENS: usize = 3;

/// A scope that gains more assertions than this was rewritten, and may branch for good reasons.
const MAX_GAINED_IN_SMALL_EDIT: usize = 2;

/// These words read the message of an error that has been caught.
const MESSAGE_ACCESSORS: [&str; 5] = ["value", "exception", "message", "msg", "getMessage"];

/// The assertions that differ between the two sides of an edited scope.
pub struct AssertionDiff<'e> {
    pub edit: &'e EditedScope<'e>,
    /// The old assertions that are nowhere in the change word for word.
    pub lost: Vec<&'e Assertion<'e>>,
    /// The new assertions that the old scope did not have.
    pub gained: Vec<&'e Assertion<'e>>,
    /// Which of `gained` took the place of which of `lost`.
    pub replacements: Vec<IndexPair>,
    /// The distinct names and values in `gained`.
    pub gained_tokens: TokenBag,
    /// Those of `gained` that replace nothing.
    extra: Vec<&'e Assertion<'e>>,
}

impl<'e> AssertionDiff<'e> {
    /// Compares the assertions, and takes those that have only moved out of `gains`.
    pub fn new(edit: &'e EditedScope<'e>, gains: &mut Gains) -> Self {
        let mut lost = difference(&edit.before.assertions, &edit.after.assertions);
        let mut gained = difference(&edit.after.assertions, &edit.before.assertions);
        drop_placeholders(&mut lost, &mut gained);
        lost.retain(|assertion| !gains.digests.remove_one(assertion.digest));

        let replacements = pair_assertions(&lost, &gained);
        let replacing: HashSet<_> = replacements.iter().map(|pair| pair.new).collect();
        let extra = (0..gained.len())
            .filter(|index| !replacing.contains(index))
            .map(|index| gained[index])
            .collect();
        let gained_tokens = edit
            .new
            .code()
            .bag(gained.iter().flat_map(|assertion| assertion.tokens()))
            .without_repeats();

        Self {
            edit,
            lost,
            gained,
            replacements,
            gained_tokens,
            extra,
        }
    }

    pub fn loosened_assertions(&self) -> Vec<Weakening> {
        let mut flags = Vec::new();
        for pair in &self.replacements {
            let old = self.lost[pair.old];
            let new = self.gained[pair.new];
            if let Some(loosening) = self.loosening(old, new)
                && !self.is_made_up_for(old, new)
            {
                flags.push(self.edit.flag_loosened(new, loosening));
            }
        }
        flags
    }

    fn loosening(&self, old: &Assertion, new: &Assertion) -> Option<Loosening> {
        if new.cannot_fail() {
            return Some(Loosening::CannotFail);
        }
        if self.is_single_edit() && new.compares_only_constants() && !old.compares_only_constants()
        {
            return Some(Loosening::ComparesConstants);
        }
        if !self.have_same_subject(old, new) {
            return None;
        }
        new.loosening_from(old).or_else(|| {
            self.is_newly_guarded(old, new)
                .then_some(Loosening::MadeConditional)
        })
    }

    /// Returns whether exactly one assertion has changed, so that there is no doubt about the pair.
    fn is_single_edit(&self) -> bool {
        self.lost.len() == 1 && self.gained.len() == 1
    }

    fn have_same_subject(&self, old: &Assertion, new: &Assertion) -> bool {
        if are_related(old, new) {
            return true;
        }
        self.is_single_edit()
            && (old.verb == new.verb
                || new.bag.overlap(&old.bag) > 0.0
                || self.subject_moved_to_variable(old))
    }

    /// Returns whether the new scope still has the old assertion's first operand somewhere.
    fn subject_moved_to_variable(&self, old: &Assertion) -> bool {
        old.operands.first().is_some_and(|operand| {
            let subject = old.code.bag(operand.clone());
            subject.len() >= MIN_DISTINCTIVE_TOKENS && self.edit.new.bag().covers(&subject)
        })
    }

    fn is_newly_guarded(&self, old: &Assertion, new: &Assertion) -> bool {
        let is_small_edit =
            self.gained.len() <= MAX_GAINED_IN_SMALL_EDIT && !self.edit.has_new_loop;
        is_small_edit
            && old.guards == 0
            && new.guards > 0
            && old.verb == new.verb
            && !new.always_fails()
            && !new.is_inverted
    }

    /// Returns whether other new assertions demand what `new` has dropped from `old`.
    fn is_made_up_for(&self, old: &Assertion, new: &Assertion) -> bool {
        if self.is_split_in_two(old, new) {
            return true;
        }
        if self.extra.is_empty() {
            return false;
        }

        // From `p == Point(1, 2, 3)` to one assertion for each field.
        let keeps_every_value = self.gained_tokens.covers(&old.code.literals(old.tokens()));
        keeps_every_value
            || self.extra.iter().take(MAX_GAINED_SEARCHED).any(|extra| {
                // From `raises(E, match="text")` to a separate look at the error's message.
                let checks_message = old.expects_error() && extra.mentions(&MESSAGE_ACCESSORS);
                checks_message || (are_related(old, extra) && extra.loosening_from(old).is_none())
            })
    }

    /// Recognises the change from `assert a && b` to `assert a` and `assert b`.
    fn is_split_in_two(&self, old: &Assertion, new: &Assertion) -> bool {
        self.gained
            .iter()
            .take(MAX_GAINED_SEARCHED)
            .filter(|other| other.start != new.start && are_related(old, other))
            .any(|other| {
                other.bag.coverage_of(&old.bag) + new.bag.coverage_of(&old.bag)
                    >= MIN_SPLIT_COVERAGE
            })
    }
}

fn are_related(old: &Assertion, new: &Assertion) -> bool {
    new.bag.overlap(&old.bag) >= MIN_RELATED_OVERLAP
}

/// Returns those of `assertions` that `others` lacks, counting repeats.
pub fn difference<'e>(
    assertions: &'e [Assertion<'e>],
    others: &[Assertion],
) -> Vec<&'e Assertion<'e>> {
    let mut unmatched: Multiset = others.iter().map(|other| other.digest).collect();
    assertions
        .iter()
        .filter(|assertion| !unmatched.remove_one(assertion.digest))
        .collect()
}

/// Drops the lost assertions that could not fail, such as `t.pass()`. They only marked a place as
/// reached, and may be spelt anew, so as many of the gained ones that cannot fail go too.
fn drop_placeholders(lost: &mut Vec<&Assertion>, gained: &mut Vec<&Assertion>) {
    let lost_count = lost.len();
    lost.retain(|assertion| !assertion.cannot_fail());

    let mut placeholders = lost_count - lost.len();
    gained.retain(|assertion| {
        let is_respelt = placeholders > 0 && assertion.cannot_fail();
        if is_respelt {
            placeholders -= 1;
        }
        !is_respelt
    });
}

/// Pairs as many assertions as it can: the most alike first, and then the rest in their order.
fn pair_assertions(lost: &[&Assertion], gained: &[&Assertion]) -> Vec<IndexPair> {
    if lost.len() * gained.len() > MAX_SCORED_PAIRS {
        return (0..lost.len().min(gained.len()))
            .map(|index| IndexPair {
                old: index,
                new: index,
            })
            .collect();
    }

    let mut candidates = Vec::new();
    for (old, old_assertion) in lost.iter().enumerate() {
        for (new, new_assertion) in gained.iter().enumerate() {
            let mut score = old_assertion.bag.similarity(&new_assertion.bag);
            if old_assertion.verb == new_assertion.verb {
                score += SAME_VERB_BONUS;
            }
            let distance = (share(old, lost.len()) - share(new, gained.len())).abs();
            score -= distance * MAX_DISTANCE_PENALTY;
            candidates.push(ScoredPair {
                score,
                pair: IndexPair { old, new },
            });
        }
    }
    pick_best_pairs(candidates)
}
