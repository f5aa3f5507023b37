//! A run as it is asked for.

use serde::{Deserialize, Serialize};

/// What is `None` comes from the settings, and an empty command means none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunRequest {
    /// A loop's id, a part of its id or title, or a file.
    pub name: String,
    pub task: String,
    pub goal: Option<String>,
    pub agent: Option<String>,
    pub reviewer: Option<String>,
    pub setup: Option<String>,
    pub check: Option<String>,
    pub from: Option<String>,
    /// As typed.
    pub max_usd: Option<String>,
}

impl RunRequest {
    fn options_mut(&mut self) -> [(&'static str, &mut Option<String>); 7] {
        let Self {
            goal,
            agent,
            reviewer,
            setup,
            check,
            from,
            max_usd,
            ..
        } = self;
        [
            ("max-usd", max_usd),
            ("agent", agent),
            ("reviewer", reviewer),
            ("setup", setup),
            ("check", check),
            ("goal", goal),
            ("from", from),
        ]
    }

    /// Those that are given, by their names on the command line.
    pub fn options(&self) -> Vec<(&'static str, String)> {
        self.clone()
            .options_mut()
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.take()?)))
            .collect()
    }

    /// With the other's options where it gives none.
    pub fn over(mut self, mut other: Self) -> Self {
        for ((_, own), (_, theirs)) in self.options_mut().into_iter().zip(other.options_mut()) {
            *own = own.take().or(theirs.take());
        }
        self
    }
}
