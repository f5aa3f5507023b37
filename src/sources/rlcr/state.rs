//! Reads and edits the state file of an RLCR run. The file's name is the run's status, which
//! humanize changes by renaming it. Its text is front matter:
//!
//! ```text
//! ---
//! current_round: 3
//! review_started: false
//! ---
//! ```

use std::path::Path;

/// A run's status, as the name of its state file gives it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RlcrStatus {
    /// The builder is analysing how the run went, just before the run ends.
    PostMortem,
    /// The code review has passed, and the builder is doing a last clean-up.
    Finalize,
    /// The run is in its build phase or its code review.
    Working,
    Complete,
    /// The reviewer said `STOP`, or too many rounds in a row stalled.
    Stop,
    /// The run reached its limit of rounds.
    MaxIter,
    Cancel,
    /// humanize found the state file to be damaged.
    Unexpected,
}

impl RlcrStatus {
    /// Each status with the name of its file, in the order of the variants. That is also the order
    /// in which humanize looks for them, so a live run's file outranks an ended one beside it.
    pub const FILES: [(Self, &str); 8] = [
        (Self::PostMortem, "methodology-analysis-state.md"),
        (Self::Finalize, "finalize-state.md"),
        (Self::Working, "state.md"),
        (Self::Complete, "complete-state.md"),
        (Self::Stop, "stop-state.md"),
        (Self::MaxIter, "maxiter-state.md"),
        (Self::Cancel, "cancel-state.md"),
        (Self::Unexpected, "unexpected-state.md"),
    ];

    /// Returns the status that a state file at this path stands for.
    pub fn of(path: &Path) -> Option<Self> {
        let (status, _) = Self::FILES
            .into_iter()
            .find(|(_, name)| path.ends_with(name))?;
        Some(status)
    }

    /// Returns the name that the state file has in this status.
    pub fn file(self) -> &'static str {
        let (_, name) = Self::FILES[self as usize];
        name
    }

    /// Returns whether the run has not ended yet.
    pub fn is_live(self) -> bool {
        matches!(self, Self::PostMortem | Self::Finalize | Self::Working)
    }
}

/// The text of a state file. It is kept whole, so that an edit changes only one line.
pub struct RlcrState(pub String);

impl RlcrState {
    /// Returns the key's value, or `None` if the key is missing or its value is empty.
    pub fn get(&self, key: &str) -> Option<&str> {
        let value = self.0.lines().find_map(|line| value_on_line(line, key))?;
        (!value.is_empty()).then_some(value)
    }

    pub fn number(&self, key: &str) -> Option<u32> {
        self.get(key)?.parse().ok()
    }

    /// Returns whether the key has this value, ignoring ASCII case.
    pub fn is(&self, key: &str, expected: &str) -> bool {
        self.get(key)
            .is_some_and(|value| value.eq_ignore_ascii_case(expected))
    }

    /// Sets a key and keeps every other line. A new key goes before the closing `---`.
    pub fn set(&mut self, key: &str, value: &str) {
        let new_line = format!("{key}: {value}");
        let new_line = new_line.trim_end();

        let mut lines: Vec<_> = self.0.lines().collect();
        let front_matter_end = (1..lines.len())
            .find(|index| lines[*index].trim() == "---")
            .unwrap_or(lines.len());
        let front_matter = &mut lines[..front_matter_end];
        match front_matter
            .iter_mut()
            .find(|line| value_on_line(line, key).is_some())
        {
            Some(line) => *line = new_line,
            None => lines.insert(front_matter_end, new_line),
        }
        self.0 = lines.join("\n") + "\n";
    }
}

/// Returns the value, without any quotes, if the line sets this key.
fn value_on_line<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (line_key, value) = line.split_once(':')?;
    let is_match = line_key.trim().eq_ignore_ascii_case(key);
    is_match.then(|| value.trim().trim_matches(['"', '\'']))
}
