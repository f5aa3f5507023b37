//! How many tests a check ran, as its test runners reported it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: u32,
    pub failed: u32,
    /// This includes the tests that were expected to fail, since they prove nothing either.
    pub skipped: u32,
}

impl TestCounts {
    pub fn ran(self) -> u32 {
        self.passed.saturating_add(self.failed)
    }

    /// Adds two counts. The numbers come from a program's output, so they may be of any size.
    pub fn plus(self, other: TestCounts) -> TestCounts {
        TestCounts {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
        }
    }
}

impl fmt::Display for TestCounts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} passed", self.passed)?;
        if self.failed > 0 {
            write!(formatter, ", {} failed", self.failed)?;
        }
        if self.skipped > 0 {
            write!(formatter, ", {} skipped", self.skipped)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::TestCounts;

    #[test]
    fn zero_failed_and_skipped_are_left_out() {
        let counts = TestCounts {
            passed: 12,
            failed: 1,
            skipped: 2,
        };
        assert_eq!(counts.to_string(), "12 passed, 1 failed, 2 skipped");
        assert_eq!(counts.ran(), 13);
        assert_eq!(TestCounts::default().to_string(), "0 passed");
    }
}
