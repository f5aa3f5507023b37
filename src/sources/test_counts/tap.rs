//! Reads the Test Anything Protocol, as tape, tap, bats and `node --test` print it.

use super::summaries::{Runner, Summaries};
use super::tally::{Labels, number};
use crate::model::TestCounts;

const NODE_TAP: Labels = Labels {
    passed: &["pass"],
    failed: &["fail"],
    skipped: &["skip", "todo"],
    total: &["total"],
    ..Labels::NONE
};

/// What has been read of the current stream. It only counts once its plan has been met, because a
/// line such as `not ok` could come from anywhere.
#[derive(Default)]
pub struct TapReader {
    planned: Option<u32>,
    points: u32,
    counts: TestCounts,
}

impl TapReader {
    pub fn read(&mut self, line: &str, summaries: &mut Summaries) {
        if line.starts_with("TAP version ") {
            *self = TapReader::default();
            summaries.start_run(Runner::Tap);
        } else if let Some(planned) = line.strip_prefix("1..").and_then(number) {
            if planned != self.points {
                *self = TapReader::default();
            }
            self.planned = Some(planned);
        } else if let Some(point) = line.strip_prefix("ok ") {
            self.count_point(point, true);
        } else if let Some(point) = line.strip_prefix("not ok ") {
            self.count_point(point, false);
        } else if let Some(rest) = line.strip_prefix("# { ")
            && let Some(list) = rest.strip_suffix(" }")
            && let Some(counts) = NODE_TAP.read_pairs(list, ':')
            && let Some(report) = summaries.latest(Runner::Tap)
        {
            // The top-level points of node-tap are only files, and this line counts what they hold.
            report.counts = Some(counts);
        }
        if self.planned == Some(self.points) {
            summaries.end_run(Runner::Tap, self.counts);
            *self = TapReader::default();
        }
    }

    fn count_point(&mut self, point: &str, is_ok: bool) {
        let (digits, description) = point.split_once(' ').unwrap_or((point, ""));
        if number(digits).is_none_or(|position| position.checked_sub(1) != Some(self.points)) {
            return;
        }
        self.points += 1;
        if is_excused(description) {
            self.counts.skipped += 1;
        } else if is_ok {
            self.counts.passed += 1;
        } else {
            self.counts.failed += 1;
        }
    }
}

fn is_excused(description: &str) -> bool {
    description.split('#').skip(1).any(|directive| {
        let word = directive.trim_start().get(..4).unwrap_or_default();
        word.eq_ignore_ascii_case("skip") || word.eq_ignore_ascii_case("todo")
    })
}
