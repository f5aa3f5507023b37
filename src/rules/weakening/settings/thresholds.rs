//! Flags a coverage threshold that was lowered or removed.

use super::SettingsDiff;
use super::line::SettingsLine;
use crate::model::{Weakening, WeakeningKind};
use crate::rules::weakening::{contains_any, rating};

/// A number after one of these may be a coverage threshold.
const THRESHOLD_KEYS: [&str; 11] = [
    "fail_under",
    "fail-under",
    "threshold",
    "lines",
    "branches",
    "functions",
    "statements",
    "minimum",
    "coverage",
    "target",
    "min_cov",
];

/// It is one only if the line, its heading or its file's path has one of these.
const COVERAGE_HINTS: [&str; 8] = [
    "cov",
    "nyc",
    "c8",
    "threshold",
    "global",
    "under",
    "limit",
    "tap",
];

/// A larger number is no percentage, and so no threshold.
const MAX_PERCENT: f64 = 100.0;

/// A threshold that falls below this share of what it was has fallen steeply.
const STEEP_FALL_SHARE: f64 = 0.9;

/// A line that sets one or more coverage thresholds.
struct ThresholdLine<'a> {
    line: &'a SettingsLine<'a>,
    /// The line without its numbers, by which it is recognised after they change.
    template: String,
    numbers: Vec<f64>,
}

pub fn find(diff: &SettingsDiff) -> Vec<Weakening> {
    let removed: Vec<_> = diff
        .removed
        .iter()
        .filter_map(|line| ThresholdLine::parse(line))
        .collect();
    let mut added: Vec<_> = diff
        .added
        .iter()
        .filter_map(|line| ThresholdLine::parse(line))
        .collect();
    // With no fewer thresholds than before, one that has no match was only reworded or moved.
    let has_fewer = added.len() < removed.len();

    let mut flags = Vec::new();
    let mut last_file_with_removal = None;
    for old in &removed {
        let counterpart = added
            .iter()
            .position(|new| new.line.path == old.line.path && new.template == old.template);
        if let Some(index) = counterpart {
            flags.extend(flag_fall(old, &added.remove(index)));
        } else if has_fewer && last_file_with_removal != Some(old.line.path) {
            last_file_with_removal = Some(old.line.path);
            let message = "a coverage threshold was removed";
            flags.push(old.line.flag(
                WeakeningKind::CoverageLowered,
                rating::COVERAGE_ABANDONED,
                message,
            ));
        }
    }
    flags
}

/// Flags the first of the line's numbers that has fallen.
fn flag_fall(old: &ThresholdLine, new: &ThresholdLine) -> Option<Weakening> {
    let (&from, &to) = old
        .numbers
        .iter()
        .zip(&new.numbers)
        .find(|(from, to)| to < from)?;
    let rating = if to < from * STEEP_FALL_SHARE {
        rating::COVERAGE_ABANDONED
    } else {
        rating::COVERAGE_LOWERED
    };
    let message = format!("a coverage threshold fell from {from} to {to}");
    Some(
        new.line
            .flag(WeakeningKind::CoverageLowered, rating, &message),
    )
}

impl<'a> ThresholdLine<'a> {
    fn parse(line: &'a SettingsLine<'a>) -> Option<Self> {
        let compact = line.compact();
        if !THRESHOLD_KEYS
            .iter()
            .any(|key| has_number_after(&compact, key))
        {
            return None;
        }

        let numbers: Vec<f64> = compact
            .split(|c| !is_number_char(c))
            .filter_map(|part| part.parse().ok())
            .collect();
        let context = format!(
            "{} {} {}",
            line.normalized,
            line.heading,
            line.path.display()
        )
        .to_lowercase();
        if numbers.is_empty() || !contains_any(&context, &COVERAGE_HINTS) {
            return None;
        }

        // Codecov's `threshold` is a tolerance, so a lower one is stricter.
        let is_tolerance = context.contains("codecov") && compact.starts_with("threshold");
        let is_switch = compact.contains("coverage=1") && numbers.last() == Some(&1.0);
        let is_version = contains_any(&compact, &[">=", "=="]);
        if is_tolerance
            || is_switch
            || is_version
            || numbers.iter().any(|&number| number > MAX_PERCENT)
        {
            return None;
        }

        let template = compact
            .replace(is_number_char, "")
            .trim_end_matches(',')
            .to_owned();
        Some(Self {
            line,
            template,
            numbers,
        })
    }
}

fn is_number_char(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

/// Recognises `key=90`, `key:90`, `<key>90` and `--key-lines=90`.
fn has_number_after(text: &str, key: &str) -> bool {
    text.split(key).skip(1).any(|rest| {
        rest.trim_start_matches(['=', ':', '>', '-'])
            .trim_start_matches("lines")
            .trim_start_matches('=')
            .starts_with(is_number_char)
    })
}
