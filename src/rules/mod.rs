//! The product's judgements: which gates are open, what is flagged, when a run should stop.
//!
//! Nothing here does I/O or reads the clock, so every rule can be tested on values alone.

pub mod authorship;
pub mod calibration;
pub mod child_runs;
pub mod comments;
pub mod contract;
pub mod driven;
pub mod evidence;
pub mod filter;
pub mod findings;
pub mod gates;
pub mod items;
pub mod measure;
pub mod ownership;
pub mod passes;
pub mod proof;
pub mod queue;
pub mod quiz;
pub mod red_base;
pub mod resume;
pub mod reviews;
pub mod rollback;
pub mod runs;
pub mod safety;
mod sameness;
pub mod sensitive;
pub mod signals;
pub mod suggestions;
pub mod test_files;
#[cfg(test)]
mod tests;
pub mod trends;
pub mod weakening;
pub mod writes;

use chrono::TimeDelta;

/// Writes a length of time roughly, as `<1m`, `12m`, `47h` or `20d`. Hours are used for up to two
/// days, since `1d` would hide too much.
pub fn rough_duration(length: TimeDelta) -> String {
    if length < TimeDelta::minutes(1) {
        "<1m".into()
    } else if length < TimeDelta::hours(1) {
        format!("{}m", length.num_minutes())
    } else if length < TimeDelta::days(2) {
        format!("{}h", length.num_hours())
    } else {
        format!("{}d", length.num_days())
    }
}
