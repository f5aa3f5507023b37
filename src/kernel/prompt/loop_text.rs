//! The parts of a loop's text that an agent is given. The rest is for people, or for other agents.

use crate::model::{NODE_THRESHOLD, RunLog};
use crate::sources::loop_file::LoopSection;
use crate::sources::loop_file::passages::{Passage, Topic, passages};

/// Every agent that works to the loop gets these, and any section of the loop's own.
const FOR_ALL: [LoopSection; 4] = [
    LoopSection::Mission,
    LoopSection::NodeSpecs,
    LoopSection::ExitCriteria,
    LoopSection::ApprovalGates,
];

/// As in "- Final confidence ≥ the pass mark".
const MAX_WORDS_OF_BARE_MARK: usize = 7;

pub struct LoopText {
    passages: Vec<Passage>,
    /// The confidences that fail an attempt or a run. An agent that knew them would aim at them.
    pass_marks: [f64; 2],
}

impl LoopText {
    pub fn of(log: &RunLog) -> Self {
        Self {
            passages: passages(&log.locked_loop.text),
            pass_marks: [NODE_THRESHOLD, log.definition().threshold],
        }
    }

    /// The spec of one node, without its heading.
    pub fn spec(&self, node: u32) -> String {
        let is_own = |passage: &&Passage| matches!(&passage.topic, Topic::Nodes(nodes) if nodes.contains(&node));
        let spec = self.passages.iter().filter(is_own);
        let texts: Vec<_> = spec
            .map(|passage| self.without_marks(&passage.text))
            .collect();
        texts.join("\n\n")
    }

    /// The specs of all the nodes, each under its heading.
    pub fn all_specs(&self) -> String {
        self.joined(|topic| matches!(topic, Topic::Nodes(_)))
    }

    /// The sections that every agent gets, and these too.
    pub fn sections_with(&self, more: &[LoopSection]) -> String {
        self.joined(|topic| match topic {
            Topic::Section(section) => FOR_ALL.contains(section) || more.contains(section),
            Topic::Nodes(_) => false,
            Topic::Other => true,
        })
    }

    fn joined(&self, is_wanted: impl Fn(&Topic) -> bool) -> String {
        let mut parts = Vec::new();
        for passage in self
            .passages
            .iter()
            .filter(|passage| is_wanted(&passage.topic))
        {
            let text = self.without_marks(&passage.text);
            if text.is_empty() || text == "None." {
                continue;
            }
            if !passage.heading.is_empty() {
                parts.push(format!("## {}", passage.heading));
            }
            parts.push(text);
        }
        parts.join("\n\n")
    }

    fn without_marks(&self, text: &str) -> String {
        let mut paragraphs = Vec::new();
        for paragraph in text.trim().split("\n\n") {
            if paragraph.to_lowercase().contains("confiden") {
                let replaced = self.replace_marks(paragraph);
                // Without its number, such a criterion tells an agent nothing.
                let is_bare_mark = |line: &&str| {
                    let line = line.to_lowercase();
                    line.trim_end_matches('.')
                        .ends_with("confidence ≥ the pass mark")
                        && line.split(' ').count() <= MAX_WORDS_OF_BARE_MARK
                };
                let lines: Vec<_> = replaced
                    .lines()
                    .filter(|line| !is_bare_mark(line))
                    .collect();
                paragraphs.push(lines.join("\n"));
            } else {
                paragraphs.push(paragraph.into());
            }
        }
        paragraphs.join("\n\n")
    }

    fn replace_marks(&self, text: &str) -> String {
        let is_of_number = |c: char| c.is_ascii_digit() || c == '.' || c == '%';
        let mut replaced = String::new();
        for piece in text.split_inclusive(|c| !is_of_number(c)) {
            let number = piece.trim_end_matches(|c: char| !c.is_ascii_digit() && c != '%');
            let value = match number.strip_suffix('%') {
                Some(percent) => percent.parse().map(|percent: f64| percent / 100.0),
                None => number.parse(),
            };
            if number.contains(['.', '%'])
                && value.is_ok_and(|value| self.pass_marks.contains(&value))
            {
                replaced.extend(["the pass mark", &piece[number.len()..]]);
            } else {
                replaced += piece;
            }
        }
        replaced
    }
}
