//! Counts how many of a run's acceptance criteria are claimed, and how many a reviewer has
//! verified.
//!
//! The plan lists the criteria, and the builder records the completed ones in its goal tracker:
//!
//! ```text
//! ### Acceptance Criteria
//! - AC-1: The cart keeps its items
//! - AC-2: Checkout works
//!   - AC-2.1: ... by card
//!
//! ### Completed and Verified
//! | AC           | Task | Completed Round | Verified Round |
//! |--------------|------|-----------------|----------------|
//! | AC-1, AC-2.1 | ...  | 0               | 1              |
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use super::review::{ReviewDecision, RoundReview};
use super::section_lines;
use crate::model::CriteriaCount;
use crate::sources::numbers::leading_integer;
use crate::sources::table::{cell, find_column, header_keys, is_delimiter_row, split_cells};
use crate::sources::text::{has_any_word, list_item, plain_text, words};

const CRITERIA_SECTION: &str = "acceptance criteria";

/// These bounds keep a range such as `AC-1..AC-4294967295` from exhausting the memory.
const MAX_IDS_PER_RANGE: u32 = 1_000;
const MAX_IDS_PER_CELL: usize = 10_000;

/// The id of a criterion, such as `AC-4`, or of one of its parts, such as `AC-4.1`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RlcrCriterionId {
    number: u32,
    part: Option<u32>,
}

impl RlcrCriterionId {
    fn whole(number: u32) -> Self {
        Self { number, part: None }
    }
}

/// The number of each criterion, with the numbers of its parts.
type PartsByCriterion = BTreeMap<u32, BTreeSet<u32>>;

/// Returns `None` if neither the plan nor the tracker lists any criteria.
pub fn count_criteria(
    plan: &str,
    tracker: &str,
    reviews: &BTreeMap<u32, RoundReview>,
) -> Option<CriteriaCount> {
    let criteria = criteria_in_force(plan, tracker)?;
    let total = criteria.len();
    if reviews
        .values()
        .any(|review| review.decision == ReviewDecision::Complete)
    {
        return Some(CriteriaCount {
            done: total,
            verified: total,
            total,
        });
    }

    let table = CompletedTable::read(tracker, &criteria, reviews);
    let mut done = count_covered(&criteria, &table.claimed);

    // A reviewer's tally covers one round and is not cumulative, so it counts only where the
    // builder does not keep the table.
    if !table.names_any_criterion
        && let Some(tally) = reviews.values().rev().find_map(|review| review.tally)
        && tally.total == total
    {
        done = tally.addressed;
    }
    Some(CriteriaCount {
        done,
        verified: count_covered(&criteria, &table.verified),
        total,
    })
}

/// Counts the criteria that are among `ids`, either as a whole or with every one of their parts.
fn count_covered(criteria: &PartsByCriterion, ids: &BTreeSet<RlcrCriterionId>) -> usize {
    let mut covered = 0;
    for (&number, parts) in criteria {
        let has_part = |&part: &u32| {
            ids.contains(&RlcrCriterionId {
                number,
                part: Some(part),
            })
        };
        let has_all_parts = !parts.is_empty() && parts.iter().all(has_part);
        if has_all_parts || ids.contains(&RlcrCriterionId::whole(number)) {
            covered += 1;
        }
    }
    covered
}

/// Returns the criteria to which the tracker's table refers.
///
/// The tracker's list is usually a copy of the plan's, and is often cut short, so the plan's is
/// preferred. But a builder may write a list of its own there, with other ids.
fn criteria_in_force(plan: &str, tracker: &str) -> Option<PartsByCriterion> {
    let tracker_has_own_list = first_criterion(tracker).is_some_and(|first| {
        let is_placeholder = first.starts_with('[');
        !is_placeholder && Some(first) != first_criterion(plan)
    });
    let by_preference = if tracker_has_own_list {
        [tracker, plan]
    } else {
        [plan, tracker]
    };
    by_preference
        .into_iter()
        .map(listed_criteria)
        .find(|criteria| !criteria.is_empty())
}

fn first_criterion(text: &str) -> Option<String> {
    let lines = section_lines(text, CRITERIA_SECTION);
    lines.into_iter().find_map(list_item).map(plain_text)
}

/// Returns the criteria that a plan or a tracker lists, as bullets, headings or rows of a table. If
/// they have no ids, each top-level item is one criterion.
fn listed_criteria(text: &str) -> PartsByCriterion {
    let lines = section_lines(text, CRITERIA_SECTION);
    let mut criteria = PartsByCriterion::new();

    for line in &lines {
        let line = line.trim_start().trim_start_matches(['#', '|', ' ']);
        let item = plain_text(list_item(line).unwrap_or(line)).to_uppercase();
        let item = item.trim_start_matches("[ ] ").trim_start_matches("[X] ");
        if let Some((id, _)) = leading_id(item) {
            let parts = criteria.entry(id.number).or_default();
            if let Some(part) = id.part {
                parts.insert(part);
            }
        }
    }

    if criteria.is_empty() {
        for (_, number) in lines.into_iter().filter_map(list_item).zip(1..) {
            criteria.insert(number, BTreeSet::new());
        }
    }
    criteria
}

/// What the tracker's table `Completed and Verified` says.
#[derive(Default)]
struct CompletedTable {
    /// The ids in the rows that give the round in which they were verified.
    claimed: BTreeSet<RlcrCriterionId>,
    /// Those of the claimed ids whose round really has a review.
    verified: BTreeSet<RlcrCriterionId>,
    /// Some row names a criterion, even if its verification is still pending.
    names_any_criterion: bool,
}

impl CompletedTable {
    fn read(
        tracker: &str,
        criteria: &PartsByCriterion,
        reviews: &BTreeMap<u32, RoundReview>,
    ) -> Self {
        let mut rows = section_lines(tracker, "completed and verified")
            .into_iter()
            .filter(|line| line.contains('|') && !is_delimiter_row(line))
            .map(split_cells);
        let headers = header_keys(&rows.next().unwrap_or_default());
        let id_column = find_column(&headers, &["ac"]).unwrap_or(0);
        let round_column = find_column(&headers, &["verifiedround"]);

        let mut table = Self::default();
        for row in rows {
            let id_cell = cell(&row, Some(id_column));
            let ids = if has_any_word(id_cell, &["all"]) {
                criteria
                    .keys()
                    .copied()
                    .map(RlcrCriterionId::whole)
                    .collect()
            } else {
                ids_in(id_cell)
            };
            table.names_any_criterion |= !ids.is_empty();

            let Some(round) = verified_round(cell(&row, round_column)) else {
                continue;
            };
            if reviews.contains_key(&round) {
                table.verified.extend(&ids);
            }
            table.claimed.extend(ids);
        }
        table
    }
}

/// Reads a cell such as `3` or `Round 3`. `3 (pending)` gives no round.
fn verified_round(cell: &str) -> Option<u32> {
    if has_any_word(cell, &["pending", "awaiting"]) {
        return None;
    }
    words(cell).find_map(|word| word.parse().ok())
}

/// Returns every id in the text, with those inside a range such as `AC-1..AC-7`.
fn ids_in(text: &str) -> Vec<RlcrCriterionId> {
    let text = text.to_uppercase();
    text.match_indices("AC")
        .filter_map(|(offset, _)| leading_id(&text[offset..]))
        .flat_map(|(id, rest)| expand_range(id, rest))
        .take(MAX_IDS_PER_CELL)
        .collect()
}

/// Returns `first`, and then the rest of the range if the text after it makes it the start of one.
fn expand_range(first: RlcrCriterionId, rest: &str) -> impl Iterator<Item = RlcrCriterionId> {
    let last = range_end(rest)
        .unwrap_or(0)
        .min(first.number.saturating_add(MAX_IDS_PER_RANGE));
    let later_numbers = first.number.saturating_add(1)..=last;
    iter::once(first).chain(later_numbers.map(RlcrCriterionId::whole))
}

/// Returns 7 for the text that follows `AC-1` in `AC-1..AC-7`, `AC-1-7` or `AC-1 TO AC-7`.
fn range_end(text: &str) -> Option<u32> {
    const RANGE_MARKS: [&str; 8] = ["..", "…", "–", "—", "~", "-", "TO ", "THROUGH "];

    let end = RANGE_MARKS
        .iter()
        .find_map(|mark| text.trim_start().strip_prefix(mark))?;
    let end = end.trim_start();
    match leading_id(end) {
        Some((id, _)) => Some(id.number),
        None => leading_integer(end).map(|(number, _)| number),
    }
}

/// Returns the id that a text in upper case starts with, and the rest of the text.
fn leading_id(text: &str) -> Option<(RlcrCriterionId, &str)> {
    let digits = text.strip_prefix("AC")?.trim_start_matches(['-', ' ']);
    let (number, rest) = leading_integer(digits)?;
    Some(match rest.strip_prefix('.').and_then(leading_integer) {
        Some((part, rest)) => (
            RlcrCriterionId {
                number,
                part: Some(part),
            },
            rest,
        ),
        None => (RlcrCriterionId::whole(number), rest),
    })
}
