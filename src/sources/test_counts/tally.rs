//! Reads lists of labelled numbers, such as `3 passed, 1 failed` or `Failures: 1, Errors: 0`.

use crate::model::TestCounts;

/// What a runner's labels mean. A list with any other label is not that runner's summary.
pub struct Labels {
    pub passed: &'static [&'static str],
    pub failed: &'static [&'static str],
    pub skipped: &'static [&'static str],
    /// These count all tests. They give the number that passed for a runner with no label for it.
    pub total: &'static [&'static str],
    pub ignored: &'static [&'static str],
}

impl Labels {
    pub const NONE: Labels = Labels {
        passed: &[],
        failed: &[],
        skipped: &[],
        total: &[],
        ignored: &[],
    };

    /// Reads a list such as `3 passed, 1 failed`.
    pub fn read(&self, list: &str, separator: &str) -> Option<TestCounts> {
        self.add_up(list.split(separator).map(leading_number))
    }

    /// Reads a list such as `Failures: 1, Errors: 0`, or the same with another sign than the colon.
    pub fn read_pairs(&self, list: &str, sign: char) -> Option<TestCounts> {
        self.add_up(list.split(", ").map(|pair| {
            let (label, digits) = pair.split_once(sign)?;
            Some((number(digits.trim_start())?, label))
        }))
    }

    fn add_up<'a>(
        &self,
        items: impl Iterator<Item = Option<(u32, &'a str)>>,
    ) -> Option<TestCounts> {
        let mut counts = TestCounts::default();
        let mut total = 0;
        for item in items {
            let (amount, label) = item?;
            let sum = if self.passed.contains(&label) {
                &mut counts.passed
            } else if self.failed.contains(&label) {
                &mut counts.failed
            } else if self.skipped.contains(&label) {
                &mut counts.skipped
            } else if self.total.contains(&label) {
                &mut total
            } else if self.ignored.contains(&label) {
                continue;
            } else {
                return None;
            };
            *sum = sum.saturating_add(amount);
        }
        if self.passed.is_empty() {
            counts.passed = passed_of(total, counts);
        }
        Some(counts)
    }
}

/// Works out how many of `total` tests passed, given those that failed or were skipped.
pub fn passed_of(total: u32, others: TestCounts) -> u32 {
    total
        .saturating_sub(others.failed)
        .saturating_sub(others.skipped)
}

pub fn number(digits: &str) -> Option<u32> {
    if !digits.as_bytes().first()?.is_ascii_digit() {
        return None;
    }
    digits.parse().ok()
}

/// Splits `3 tests run` into the number and the words after it.
pub fn leading_number(text: &str) -> Option<(u32, &str)> {
    let digit_count = text.bytes().take_while(u8::is_ascii_digit).count();
    let words = text[digit_count..].strip_prefix(' ')?;
    Some((number(&text[..digit_count])?, words))
}

/// Cuts a remark in brackets off the end, as in `3 passed (1 flaky)`.
pub fn without_remark(text: &str) -> &str {
    text.split_once(" (").map_or(text, |(before, _)| before)
}
