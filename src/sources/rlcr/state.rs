//! A humanize run's state file. Its name is the run's status, and it holds `key: value` lines.

use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Status {
    PostMortem,
    Finalize,
    Working,
    Complete,
    Stop,
    MaxIter,
    Cancel,
    Unexpected,
}

impl Status {
    /// In humanize's order: any live file outranks an ended one beside it.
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

    pub fn of(path: &Path) -> Option<Self> {
        Self::FILES
            .into_iter()
            .find(|(_, name)| path.ends_with(name))
            .map(|(status, _)| status)
    }

    pub fn file(self) -> &'static str {
        Self::FILES[self as usize].1
    }

    pub fn is_live(self) -> bool {
        matches!(self, Self::PostMortem | Self::Finalize | Self::Working)
    }
}

pub struct State(pub String);

fn value_of<'l>(line: &'l str, key: &str) -> Option<&'l str> {
    let (own, value) = line.split_once(':')?;
    own.trim()
        .eq_ignore_ascii_case(key)
        .then(|| value.trim().trim_matches(['"', '\'']))
}

impl State {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .lines()
            .find_map(|line| value_of(line, key))
            .filter(|value| !value.is_empty())
    }

    pub fn number(&self, key: &str) -> Option<u32> {
        self.get(key)?.parse().ok()
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        self.get(key)
            .is_some_and(|own| own.eq_ignore_ascii_case(value))
    }

    /// Every other line stays. A new key goes before the closing `---`.
    pub fn set(&mut self, key: &str, value: &str) {
        let (mut lines, new): (Vec<_>, _) = (self.0.lines().collect(), format!("{key}: {value}"));
        let end = lines
            .iter()
            .skip(1)
            .position(|line| line.trim() == "---")
            .map_or(lines.len(), |at| at + 1);
        match lines[..end]
            .iter()
            .position(|line| value_of(line, key).is_some())
        {
            Some(at) => lines[at] = new.trim_end(),
            None => lines.insert(end, new.trim_end()),
        }
        self.0 = lines.join("\n") + "\n";
    }
}
