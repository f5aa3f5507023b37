//! The one place that reads the time of day.

use std::sync::LazyLock;

use chrono::{TimeDelta, Utc};

use crate::model::Time;

/// The tests set `LOOPDECK_TEST_CLOCK_SECONDS` to move the clock, so that a stored fixture never ages.
/// A release build ignores it, since the day's cap depends on the clock.
static OFFSET: LazyLock<TimeDelta> = LazyLock::new(|| {
    let seconds = std::env::var("LOOPDECK_TEST_CLOCK_SECONDS")
        .ok()
        .and_then(|text| text.parse().ok());
    TimeDelta::seconds(seconds.unwrap_or(0))
});

pub fn now() -> Time {
    if cfg!(debug_assertions) {
        Utc::now() + *OFFSET
    } else {
        Utc::now()
    }
}
