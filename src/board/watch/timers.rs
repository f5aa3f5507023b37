//! Decides when the watching thread does the things that no file event prompts: showing a partial
//! board, rescanning, polling and counting spend.

use std::time::{Duration, Instant};

/// The first load shows what it has after this long, so that the first frame comes soon.
const FIRST_BOARD_DELAY: Duration = Duration::from_millis(12);

/// After that, it shows what it has this often.
const PARTIAL_BOARD_INTERVAL: Duration = Duration::from_millis(80);

/// What sends no file event, such as a driver's death, is looked at this often.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Once a watch has failed, a rescan comes at least this often.
const UNWATCHED_RESCAN_INTERVAL: Duration = Duration::from_secs(5);

/// Spend is counted this often while there is activity.
const ACTIVE_SPEND_INTERVAL: Duration = Duration::from_secs(1);

/// Work that an idle console repeats is followed by a rest this many times as long as it took. So
/// it uses at most 0.5% of a core, however large the repository.
const IDLE_REST_FACTOR: u32 = 200;

/// While there is activity, counting spend may use 2% of a core.
const ACTIVE_REST_FACTOR: u32 = 50;

/// When a piece of repeated work last ended, and how long it took.
#[derive(Clone, Copy)]
struct LastEffort {
    ended: Instant,
    took: Duration,
}

/// When the readers pause, poll and rescan.
pub struct ReadSchedule {
    first_board_time: Instant,
    /// The first load pauses at this time, to show what it has.
    deadline: Instant,
    rescan_interval: Duration,
    last_rescan: LastEffort,
    /// The present turn of the loop is a timed rescan.
    is_rescanning: bool,
    last_poll: Instant,
}

impl ReadSchedule {
    pub fn new(rescan_interval: Duration) -> Self {
        let now = Instant::now();
        Self {
            first_board_time: now + FIRST_BOARD_DELAY,
            deadline: now + FIRST_BOARD_DELAY,
            rescan_interval,
            last_rescan: LastEffort {
                ended: now,
                took: Duration::ZERO,
            },
            is_rescanning: false,
            last_poll: now,
        }
    }

    /// Returns when the first board is shown, even if the first load is not complete.
    pub fn first_board_time(&self) -> Instant {
        self.first_board_time
    }

    pub fn is_before_first_board(&self) -> bool {
        Instant::now() < self.first_board_time
    }

    /// Returns when the first load must next pause.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Gives the first load time for its next part.
    pub fn extend_deadline(&mut self) {
        self.deadline = Instant::now() + PARTIAL_BOARD_INTERVAL;
    }

    pub fn rescan_interval(&self) -> Duration {
        self.rescan_interval
    }

    /// Makes rescans frequent, for when some folder could not be watched.
    pub fn make_up_for_missing_events(&mut self) {
        self.rescan_interval = self.rescan_interval.min(UNWATCHED_RESCAN_INTERVAL);
    }

    pub fn next_rescan(&self) -> Instant {
        let LastEffort { ended, took } = self.last_rescan;
        ended + self.rescan_interval.max(took * IDLE_REST_FACTOR)
    }

    /// Returns whether a rescan is due. If so, the coming turn is timed as that rescan.
    pub fn begin_rescan_if_due(&mut self) -> bool {
        self.is_rescanning = Instant::now() >= self.next_rescan();
        self.is_rescanning
    }

    /// Records how long the turn took, if it was a rescan.
    pub fn end_turn(&mut self, turn_began: Instant) {
        if self.is_rescanning {
            self.last_rescan = LastEffort {
                ended: Instant::now(),
                took: turn_began.elapsed(),
            };
        }
    }

    pub fn next_poll(&self) -> Instant {
        self.last_poll + POLL_INTERVAL
    }

    pub fn note_poll(&mut self) {
        self.last_poll = Instant::now();
    }
}

/// When spend is counted: often while agents are at work, and otherwise as seldom as a rescan.
pub struct SpendSchedule {
    /// This is `None` while a count is under way.
    last_count: Option<LastEffort>,
    /// Something has happened since the last count began.
    has_activity: bool,
}

impl SpendSchedule {
    /// Makes a schedule whose first count is due at once.
    pub fn new() -> Self {
        Self {
            last_count: Some(LastEffort {
                ended: Instant::now() - ACTIVE_SPEND_INTERVAL,
                took: Duration::ZERO,
            }),
            has_activity: true,
        }
    }

    pub fn note_activity(&mut self) {
        self.has_activity = true;
    }

    /// Returns when the next count is due, or `None` while one is under way.
    pub fn next_count(&self, rescan_interval: Duration) -> Option<Instant> {
        let LastEffort { ended, took } = self.last_count?;
        let rest = if self.has_activity {
            let rest = ACTIVE_SPEND_INTERVAL.max(took * ACTIVE_REST_FACTOR);
            rest.min(rescan_interval)
        } else {
            rescan_interval.max(took * IDLE_REST_FACTOR)
        };
        Some(ended + rest)
    }

    pub fn begin_count(&mut self) {
        self.last_count = None;
        self.has_activity = false;
    }

    pub fn end_count(&mut self, took: Duration) {
        self.last_count = Some(LastEffort {
            ended: Instant::now(),
            took,
        });
    }
}
