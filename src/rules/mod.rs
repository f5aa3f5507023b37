//! The product's judgements, as functions without I/O.

pub mod gates;
pub mod ownership;
pub mod resume;
pub mod rollback;
pub mod runs;

/// `1 commit`, `2 commits`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Two decimals, or as many more as it takes not to round across a threshold.
pub fn score(score: f64) -> String {
    match (score * 100.0).round() / 100.0 == score {
        true => format!("{score:.2}"),
        false => format!("{:.3}", (score * 1000.0 + 1e-6).floor() / 1000.0),
    }
}

/// `<1m`, `12m`, `3h`, `20d`.
pub fn span(span: chrono::TimeDelta) -> String {
    match span.num_seconds().max(0) {
        ..60 => "<1m".into(),
        seconds @ ..3_600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
