//! The one place that reads the time of day, and the stopwatch for time limits.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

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

/// Measures the time for which this process has been awake, to hold it against a limit.
///
/// `Instant` stands still while Linux or macOS sleeps, but not while the process is stopped or its
/// container is frozen. So the stopwatch must be read every `POLL`, and a longer gap is left out.
pub struct Stopwatch {
    read_at: Instant,
    awake: Duration,
}

impl Stopwatch {
    pub const POLL: Duration = Duration::from_millis(200);

    /// One gap between readings counts for no more than this.
    const MAX_GAP: Duration = Duration::from_millis(500);

    pub fn start() -> Self {
        Self {
            read_at: Instant::now(),
            awake: Duration::ZERO,
        }
    }

    pub fn elapsed(&mut self) -> Duration {
        self.awake += self.read_at.elapsed().min(Self::MAX_GAP);
        self.skip();
        self.awake
    }

    /// Leaves out the time since the last reading.
    pub fn skip(&mut self) {
        self.read_at = Instant::now();
    }
}
