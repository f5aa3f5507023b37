//! How many of the plan's acceptance criteria are claimed, and how many a reviewer has borne out.

use std::collections::{BTreeMap, BTreeSet};

use super::review::{Review, Word};
use crate::model::CriteriaCount;
use crate::sources::table::{self, cell, column};
use crate::sources::values::{self, Key, heading, list_item, plain};

const SECTION: &str = "acceptance criteria";
const LONGEST_RANGE: u32 = 1_000;

/// `AC-4` or `AC-4.1`.
type Id = (u32, Option<u32>);

/// The lines under the first heading that has these words, up to the next of its rank.
pub fn section<'t>(text: &'t str, name: &str) -> Vec<&'t str> {
    let mut lines = text.lines();
    let is_it = |line| heading(line).filter(|(_, title)| title.to_lowercase().contains(name));
    let Some((rank, _)) = lines.find_map(is_it) else {
        return vec![];
    };
    lines
        .take_while(|line| heading(line).is_none_or(|(own, _)| own > rank))
        .collect()
}

fn number(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    Some((digits.parse().ok()?, rest))
}

/// The id that a text in upper case starts with, and what follows it.
fn leading_id(text: &str) -> Option<(Id, &str)> {
    let (main, rest) = number(text.strip_prefix("AC")?.trim_start_matches(['-', ' ']))?;
    Some(
        rest.strip_prefix('.')
            .and_then(number)
            .map_or(((main, None), rest), |(part, rest)| {
                ((main, Some(part)), rest)
            }),
    )
}

/// With every id of a range such as `AC-1..AC-7`.
fn ids(text: &str) -> Vec<Id> {
    let text = text.to_uppercase();
    let expand = |(id, rest): (Id, &str)| {
        let joined = ["..", "…", "–", "—", "~", "-", "TO ", "THROUGH "]
            .iter()
            .find_map(|joint| rest.trim_start().strip_prefix(joint));
        let last = joined.map(str::trim_start).and_then(|rest| {
            leading_id(rest)
                .map(|(id, _)| id.0)
                .or(number(rest).map(|own| own.0))
        });
        let between =
            id.0.saturating_add(1)..=last.unwrap_or(0).min(id.0.saturating_add(LONGEST_RANGE));
        [id].into_iter().chain(between.map(|main| (main, None)))
    };
    text.match_indices("AC")
        .filter_map(|(at, _)| leading_id(&text[at..]))
        .flat_map(expand)
        .take(10 * LONGEST_RANGE as usize)
        .collect()
}

/// Each criterion, with its parts. Without ids, each item of the list is one.
fn listed(text: &str) -> BTreeMap<u32, BTreeSet<u32>> {
    let (lines, mut all) = (section(text, SECTION), BTreeMap::<_, BTreeSet<_>>::new());
    for line in lines
        .iter()
        .map(|line| line.trim_start().trim_start_matches(['#', '|', ' ']))
    {
        let item = plain(list_item(line).unwrap_or(line)).to_uppercase();
        let item = item.trim_start_matches("[ ] ").trim_start_matches("[X] ");
        leading_id(item)
            .into_iter()
            .for_each(|((main, part), _)| all.entry(main).or_default().extend(part));
    }
    if all.is_empty() {
        all.extend(
            lines
                .iter()
                .filter_map(|line| list_item(line))
                .zip(1..)
                .map(|(_, at)| (at, BTreeSet::new())),
        );
    }
    all
}

/// The tracker's list is a copy of the plan's that is often cut short, or else the builder's own, with other ids.
fn in_force(plan: &str, tracker: &str) -> Option<BTreeMap<u32, BTreeSet<u32>>> {
    let first = |text| {
        section(text, SECTION)
            .into_iter()
            .find_map(list_item)
            .map(plain)
    };
    let is_copy = first(tracker).is_none_or(|own| own.starts_with('[') || Some(own) == first(plan));
    if is_copy {
        [plan, tracker]
    } else {
        [tracker, plan]
    }
    .into_iter()
    .map(listed)
    .find(|all| !all.is_empty())
}

pub fn count(plan: &str, tracker: &str, reviews: &BTreeMap<u32, Review>) -> Option<CriteriaCount> {
    let all = in_force(plan, tracker)?;
    let total = all.len();
    if reviews.values().any(|own| own.word == Word::Complete) {
        return Some(CriteriaCount {
            done: total,
            verified: total,
            total,
        });
    }
    let lines = section(tracker, "completed and verified");
    let mut rows = lines
        .iter()
        .filter(|line| line.contains('|') && !table::is_rule(line))
        .map(|line| table::cells(line));
    let headers: Vec<_> = rows
        .next()
        .unwrap_or_default()
        .iter()
        .map(|own| Key::of(own))
        .collect();
    let (mut claimed, mut verified, mut has_rows) = (BTreeSet::new(), BTreeSet::new(), false);
    for row in rows {
        let (names, when) = (
            cell(&row, column(&headers, &["ac"]).or(Some(0))),
            cell(&row, column(&headers, &["verifiedround"])),
        );
        let named = if values::has_any(names, &["all"]) {
            all.keys().map(|main| (*main, None)).collect()
        } else {
            ids(names)
        };
        has_rows |= !named.is_empty();
        let round = values::words(when).find_map(|word| word.parse().ok());
        if let Some(round) = round.filter(|_| !values::has_any(when, &["pending", "awaiting"])) {
            verified.extend(
                named
                    .iter()
                    .copied()
                    .filter(|_| reviews.contains_key(&round)),
            );
            claimed.extend(named);
        }
    }
    let whole = |ids: &BTreeSet<Id>| {
        let is_whole = |(main, parts): &(&u32, &BTreeSet<u32>)| {
            ids.contains(&(**main, None))
                || (!parts.is_empty()
                    && parts
                        .iter()
                        .all(|part| ids.contains(&(**main, Some(*part)))))
        };
        all.iter().filter(is_whole).count()
    };
    // A reviewer's figure is of one round and does not add up, so it counts only where the tracker is not kept.
    let said = reviews
        .values()
        .rev()
        .find_map(|own| own.tally)
        .filter(|(_, of)| *of == total && !has_rows);
    Some(CriteriaCount {
        done: said.map_or(whole(&claimed), |(part, _)| part),
        verified: whole(&verified),
        total,
    })
}
