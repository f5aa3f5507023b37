//! Reads the values of the bullets that repeat, fan out, measure, bound and dispatch.
//!
//! ```text
//! - Repeat: 2-4, at most 5
//! - Until: no new finding for 3
//! - Halt: variants at 30%
//! - For each: item of 1, at most 20
//! - Measure: `make bench`, lower
//! - Writes: src/**, README.md
//! - Loop: LOOP-51, separate
//! ```

use std::mem::discriminant;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::bullets::{BulletError, parse_command};
use crate::model::{
    ChildLoop, Direction, ItemSource, MAX_LISTED_ITEMS, MAX_PASSES, Measure, NodeDef, PassSignal,
    PathPatterns, Repeat, Until,
};
use crate::sources::text::LabelKey;

/// Matches the whole of a value, in any letter case and with or without a full stop.
macro_rules! read_as {
    ($pattern:literal, $value:expr) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(concat!(r"(?i)^[\s*_]*(?:", $pattern, r")[\s*_.]*$"))
                .expect("the pattern is sound")
        });
        PATTERN.captures($value)
    }};
}

/// Returns the number in a group, if the group took part in the match.
fn number_in(
    found: &Captures,
    group: &str,
    allowed: RangeInclusive<u32>,
) -> Result<Option<u32>, BulletError> {
    found
        .name(group)
        .map(|digits| number_within(digits.as_str(), allowed))
        .transpose()
}

fn number_within(digits: &str, allowed: RangeInclusive<u32>) -> Result<u32, BulletError> {
    digits
        .parse()
        .ok()
        .filter(|number| allowed.contains(number))
        .ok_or_else(|| {
            let cause = format!(
                "{digits} is not from {} to {}",
                allowed.start(),
                allowed.end()
            );
            BulletError::new(cause, "give a number within that")
        })
}

/// Reads a count such as that of `Review: 3` or `Attempts: at most 2`.
pub fn parse_count(value: &str, allowed: RangeInclusive<u32>) -> Result<u32, BulletError> {
    match read_as!(
        r"(?:at\s+most\s+)?([0-9]+)(?:\s+(?:reviewers?|attempts?))?|(none)",
        value
    ) {
        Some(found) => number_within(found.get(1).map_or("0", |digits| digits.as_str()), allowed),
        None => Err(BulletError::new(
            format!("{value:?} is not a number"),
            "give one, or use another label for prose",
        )),
    }
}

/// The node's repeat, which has no passes until its `Repeat` bullet has been read.
pub fn repeat_of(node: &mut NodeDef) -> &mut Repeat {
    node.repeat.get_or_insert(Repeat {
        first: node.number,
        last: node.number,
        at_most: 0,
        until: None,
        fails_at_bound: false,
        halts: vec![],
    })
}

pub fn apply_repeat(value: &str, node: &mut NodeDef) -> Result<(), BulletError> {
    const HINT: &str = "write `Repeat: 2-4, at most 5` on node 4, or use another label for prose";
    let Some(found) = read_as!(
        r"(?:(?:nodes?\s*)?(?<first>[0-9]+)(?:\s*(?:-|–|—|\.\.|to)\s*(?<last>[0-9]+))?[\s,;]+)?(?:at\s+most|up\s+to|max)\s+(?<passes>[0-9]+)(?:\s+(?:times|passes))?(?<fails>[\s,;]+or\s+fail)?",
        value
    ) else {
        return Err(BulletError::new(
            format!("{value:?} is not a range with a bound"),
            HINT,
        ));
    };
    let number = node.number;
    let first = number_in(&found, "first", 0..=u32::MAX)?.unwrap_or(number);
    let last = number_in(&found, "last", 0..=u32::MAX)?.unwrap_or(number);
    let at_most = number_in(&found, "passes", 1..=MAX_PASSES)?.unwrap_or(1);
    let repeat = repeat_of(node);
    *repeat = Repeat {
        first,
        last,
        at_most,
        fails_at_bound: found.name("fails").is_some(),
        ..repeat.clone()
    };
    Ok(())
}

pub fn parse_until(value: &str) -> Result<Until, BulletError> {
    if value.starts_with('`') {
        return parse_command(value).map(Until::Passes);
    }
    if let Some(found) = read_as!(
        r"no\s+new\s+findings?(?:\s+(?:for|in)\s+(?<passes>[0-9]+)(?:\s+pass(?:es)?)?)?",
        value
    ) {
        return Ok(Until::NoNewFinding(
            number_in(&found, "passes", 1..=MAX_PASSES)?.unwrap_or(1),
        ));
    }
    if read_as!(r"(?:a\s+change\s+is\s+)?kept", value).is_some() {
        return Ok(Until::Kept);
    }
    Err(BulletError::new(
        format!("{value:?} is nothing that loopdeck can see"),
        "give a command between backticks, `no new finding for 3` or `a change is kept`",
    ))
}

pub fn apply_halt(value: &str, node: &mut NodeDef) -> Result<(), BulletError> {
    let signal = parse_halt(value)?;
    let halts = &mut repeat_of(node).halts;
    if halts
        .iter()
        .any(|other| discriminant(other) == discriminant(&signal))
    {
        return Err(BulletError::new(
            "the node has such a Halt already",
            "keep one",
        ));
    }
    halts.push(signal);
    Ok(())
}

fn parse_halt(value: &str) -> Result<PassSignal, BulletError> {
    if let Some(found) = read_as!(r"no\s+decline\s+(?:for|in)\s+([0-9]+)(?:\s+passes)?", value) {
        return number_within(&found[1], 2..=MAX_PASSES).map(PassSignal::NoDecline);
    }
    if let Some(found) = read_as!(r"variants\s+at\s+([0-9]+)\s*%", value) {
        return number_within(&found[1], 1..=100).map(PassSignal::Variants);
    }
    Err(BulletError::new(
        format!("{value:?} is nothing that loopdeck can count"),
        "write `no decline for 5` or `variants at 30%`, or use another label for prose",
    ))
}

pub fn apply_for_each(value: &str, node: &mut NodeDef) -> Result<(), BulletError> {
    let Some(found) = read_as!(
        r"(?:items?\s+(?:of|from|in)\s+(?:node\s*)?(?<node>[0-9]+)|open\s+findings?|lines?\s+(?:of|from|in)\s+(?<command>`.*`))(?:[\s,;]+at\s+most\s+(?<most>[0-9]+))?",
        value
    ) else {
        return Err(BulletError::new(
            format!("{value:?} names no list"),
            "write `item of 1`, `open finding`, or `line of` and a command between backticks",
        ));
    };
    node.for_each = Some(
        match (
            number_in(&found, "node", 0..=u32::MAX)?,
            found.name("command"),
        ) {
            (Some(lister), _) => ItemSource::Node(lister),
            (None, Some(command)) => ItemSource::Lines(parse_command(command.as_str())?),
            (None, None) => ItemSource::OpenFindings,
        },
    );
    node.max_items = number_in(&found, "most", 1..=MAX_LISTED_ITEMS as u32)?;
    Ok(())
}

pub fn parse_measure(value: &str) -> Result<Measure, BulletError> {
    let command = parse_command(value)?;
    let after_command = value.rsplit('`').next().unwrap_or_default();
    let better = match LabelKey::of(after_command).trim_end_matches("isbetter") {
        "lower" => Direction::Lower,
        "higher" => Direction::Higher,
        _ => {
            let cause = match after_command.trim_matches([',', ' ', '.']) {
                "" => "this bullet does not say which way is better".into(),
                way => format!("`{way}` is neither `lower` nor `higher`"),
            };
            return Err(BulletError::new(
                cause,
                "end it with `, lower` or `, higher`",
            ));
        }
    };
    Ok(Measure { command, better })
}

/// Reads patterns that are parted by commas. One with a space in it needs backticks, or it is prose.
pub fn parse_writes(value: &str) -> Result<Vec<String>, BulletError> {
    const HINT: &str = "list paths such as `src/**, README.md`, or write `nothing`";
    if matches!(LabelKey::of(value).as_str(), "nothing" | "none") {
        return Ok(vec![]);
    }
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"`[^`]+`|(?:\{[^}]*\}|[^,`])+").expect("the pattern is sound")
    });
    let mut patterns = Vec::new();
    for part in PATTERN.find_iter(value).map(|found| found.as_str().trim()) {
        if part.contains(' ') && !part.starts_with('`') {
            return Err(BulletError::new(format!("{part:?} is not a path"), HINT));
        }
        if !matches!(part, "" | "and") && (part != "." || patterns.is_empty()) {
            patterns.push(part.trim_matches('`').to_owned());
        }
    }
    if patterns.is_empty() {
        return Err(BulletError::new("this bullet names no path", HINT));
    }
    PathPatterns::new(&patterns).map_err(|why| BulletError::new(why, HINT))?;
    Ok(patterns)
}

pub fn parse_child_loop(value: &str) -> Result<ChildLoop, BulletError> {
    match read_as!(r"`?([a-z0-9][a-z0-9-]*)`?([\s,;(]+separate\)?)?", value) {
        Some(found) => Ok(ChildLoop {
            name: found[1].into(),
            is_separate: found.get(2).is_some(),
        }),
        None => Err(BulletError::new(
            format!("{value:?} is not the name of a loop"),
            "write `Loop: fix-a-bug` or `Loop: LOOP-51, separate`, or use another label for prose",
        )),
    }
}
