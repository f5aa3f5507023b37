//! A number that a node is to improve. These types are stored: see docs/reference/stored-state.md.

use serde::{Deserialize, Serialize};

use super::ObjectId;

/// What a `Measure` bullet says.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    pub command: String,
    pub better: Direction,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Direction {
    Lower,
    Higher,
}

/// The numbers that a benchmark has printed on one tree.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    pub fn mean(&self) -> f64 {
        let Some(first) = self.0.first() else {
            return 0.0;
        };
        // Counted from the first, equal numbers have exactly their own value as their mean.
        first + self.0.iter().map(|value| value - first).sum::<f64>() / self.0.len() as f64
    }

    /// The standard deviation.
    pub fn noise(&self) -> f64 {
        let mean = self.mean();
        let squares: f64 = self.0.iter().map(|value| (value - mean).powi(2)).sum();
        (squares / self.0.len().saturating_sub(1).max(1) as f64).sqrt()
    }
}

/// A benchmark's runs on the files before a change, taken in turn with those on the files after it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// The node whose benchmark it is.
    pub node: u32,
    /// The tree that `before` was measured on.
    pub base: ObjectId,
    pub before: Samples,
    /// It is empty where only the baseline was measured.
    pub after: Samples,
    /// `after` is better by more than noise explains.
    pub is_gain: bool,
}

impl Measurement {
    /// Says what was measured, as in `120 ± 2.1 → 96.4 ± 1.8 (−20%)`.
    pub fn summary(&self) -> String {
        let describe = |samples: &Samples| match samples.noise() {
            0.0 => figure(samples.mean()),
            noise => format!("{} ± {}", figure(samples.mean()), rounded(noise, 2)),
        };
        let mut text = describe(&self.before);
        if self.after.0.is_empty() {
            return text;
        }
        text += &format!(" → {}", describe(&self.after));
        let percent = (self.after.mean() - self.before.mean()) / self.before.mean().abs() * 100.0;
        if percent.is_finite() && percent != 0.0 {
            let sign = if percent < 0.0 { '−' } else { '+' };
            text += &format!(" ({sign}{}%)", rounded(percent.abs(), 2));
        }
        text
    }
}

/// Writes a measured number with four significant digits, and all those of its whole part.
pub fn figure(value: f64) -> String {
    rounded(value, 4)
}

fn rounded(value: f64, digits: i32) -> String {
    const MAX_DECIMALS: i32 = 15;
    // The noise of huge numbers overflows to infinity.
    let magnitude = value.abs().clamp(f64::MIN_POSITIVE, f64::MAX);
    let whole_digits = magnitude.log10().floor() as i32 + 1;
    let decimals = (digits - whole_digits).clamp(0, MAX_DECIMALS) as usize;
    let text = format!("{value:.decimals$}");
    if decimals == 0 {
        return text;
    }
    text.trim_end_matches('0').trim_end_matches('.').into()
}
