//! The product's judgements, as functions without I/O.

pub mod authorship;
pub mod calibration;
pub mod contract;
pub mod driven;
pub mod evidence;
pub mod filter;
pub mod findings;
pub mod gates;
pub mod ownership;
pub mod quiz;
pub mod resume;
pub mod rollback;
pub mod runs;
pub mod sameness;
pub mod sensitive;
pub mod signals;
pub mod trends;
pub mod weakening;

/// `<1m`, `12m`, `3h`, `20d`.
pub fn span(span: chrono::TimeDelta) -> String {
    match span.num_seconds().max(0) {
        ..60 => "<1m".into(),
        seconds @ ..3_600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
