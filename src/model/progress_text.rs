//! Puts a run's passes and items into words, for screens, commands and records alike.

use std::fmt;

use super::{
    Attempt, ItemProgress, ItemProgressState, PassOutcome, Repeat, RunLog, Stage, first_line,
    truncate,
};

/// An item's id may be a whole line of a command's output.
const MAX_ID_BYTES: usize = 40;

impl fmt::Display for PassOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Again(why) => write!(f, "not over, since {}", first_line(why)),
            Self::Met => f.write_str("over, since its condition is met"),
            Self::Done => f.write_str("over, since a maker has said that it is done"),
            Self::Last => f.write_str("over, since its passes are used up"),
            Self::Unmet(why) => write!(f, "out of passes, although {}", first_line(why)),
        }
    }
}

impl Repeat {
    /// Names the range, as in `nodes 2–4`.
    pub fn range(&self) -> String {
        if self.first == self.last {
            format!("node {}", self.last)
        } else {
            format!("nodes {}–{}", self.first, self.last)
        }
    }

    /// Returns words such as `pass 3 of 5`.
    pub fn name_pass(&self, pass: u32) -> String {
        format!("pass {pass} of {}", self.at_most)
    }
}

impl ItemProgress<'_> {
    /// Says in one line why the item was set aside, if it was.
    pub fn why_set_aside(&self) -> Option<String> {
        match (self.state, &self.item.needs[..]) {
            (ItemProgressState::SetAside, _) => {
                let attempt = self.latest?;
                Some(match attempt.child_report() {
                    Some(report) if report.work().is_none() => report.headline(),
                    _ => first_line(&attempt.failure()?.text).into(),
                })
            }
            (ItemProgressState::Stranded, [only]) => {
                Some(format!("it needs {only}, which was set aside"))
            }
            (ItemProgressState::Stranded, _) => Some("it needs an item that was set aside".into()),
            _ => None,
        }
    }
}

impl RunLog {
    pub fn repeats(&self) -> impl Iterator<Item = &Repeat> {
        let nodes = self.definition().nodes.iter();
        nodes.filter_map(|node| node.repeat.as_ref())
    }

    /// Says where in the loop an attempt is, as in `node 2, item cart, pass 3`.
    pub fn place_of(&self, attempt: &Attempt) -> String {
        let mut place = match (attempt.stage, &attempt.item) {
            (Stage::Item(node, _), Some(item)) => {
                format!("node {node}, item {}", truncate(&item.id, MAX_ID_BYTES))
            }
            (stage, _) => stage.to_string(),
        };
        let repeat = self.definition().repeat_around(attempt.stage.number());
        if repeat.is_some() {
            place += &format!(", pass {}", attempt.pass);
        }
        place
    }
}
