//! Reads the lines that introduce nodes, in a loop's list of nodes and in its specs.

use crate::sources::numbers::leading_node_numbers;
use crate::sources::text::{MarkdownHeading, list_item, parse_heading, plain_text};

/// A line that introduces one or more nodes.
pub struct NodeMention<'a> {
    /// The nodes' numbers, of which there is at least one.
    pub numbers: Vec<u32>,
    /// The text after the numbers.
    text: &'a str,
}

impl<'a> NodeMention<'a> {
    /// Reads a line such as `2. [P] Title` or `2. **N2 [P] — Title**`.
    pub fn in_numbered_list(line: &'a str) -> Option<Self> {
        if !line.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let item = list_item(line)?;
        let text = Self::with_node_prefix(item).map_or(item, |mention| mention.text);
        Some(Self {
            text,
            ..Self::with_leading_numbers(line)?
        })
    }

    /// Reads a line such as `-> 2 Title` in a code block.
    pub fn in_diagram(line: &'a str) -> Option<Self> {
        let mut mention =
            Self::with_leading_numbers(line.trim_start_matches([' ', '-', '>', '→']))?;
        mention.text = mention.text.strip_prefix('.').unwrap_or(mention.text);

        // A picture of the graph has lines that start with a number too, such as `1 → 2 ─┐`.
        let title = mention.text.strip_prefix(' ')?;
        title
            .starts_with(|c: char| c.is_alphabetic() || c == '[')
            .then_some(mention)
    }

    /// Reads a line that starts a spec, such as `### Node 2 — Title` or `**N2 — Title.** Text`.
    pub fn in_spec_heading(line: &'a str) -> Option<Self> {
        let title = match parse_heading(line) {
            Some(heading) => heading.title,
            None => line.strip_prefix("**")?.split("**").next()?,
        };
        Self::with_node_prefix(title)
    }

    /// Reads a heading of the short form: `## 2. Title`, `## Step 2: Title` or `### Node 2`.
    pub fn in_step_heading(heading: MarkdownHeading<'a>) -> Option<Self> {
        if heading.level > 1
            && let Some(mention) = Self::with_node_prefix(heading.title)
        {
            return Some(mention);
        }
        if heading.level != 2 {
            return None;
        }
        if let Some((word, rest)) = heading.title.split_once(' ')
            && word.eq_ignore_ascii_case("step")
        {
            return Self::with_leading_numbers(rest);
        }
        let mention = Self::with_leading_numbers(heading.title)?;
        let title = mention
            .text
            .trim_start()
            .strip_prefix(['.', ')', ':', '—', '–'])?;
        // `1.2 Scope` is a section of a document.
        (!title.starts_with(|c: char| c.is_ascii_digit())).then_some(mention)
    }

    /// Reads text that starts with `Node 2` or `N2`, and not with a bare number.
    fn with_node_prefix(text: &'a str) -> Option<Self> {
        if !text.trim_start_matches('*').starts_with(['N', 'n']) {
            return None;
        }
        Self::with_leading_numbers(text)
    }

    fn with_leading_numbers(text: &'a str) -> Option<Self> {
        let (numbers, text) = leading_node_numbers(text);
        (!numbers.is_empty()).then_some(Self { numbers, text })
    }

    /// Returns whether the nodes are marked `[P]`, and so may run beside their `[P]` neighbours.
    pub fn is_parallel(&self) -> bool {
        ["[P]", "[p]", "[P "]
            .iter()
            .any(|mark| self.text.contains(mark))
    }

    /// Returns the title, without any `[P]` mark or any remark after a dash or in brackets.
    pub fn title(&self) -> String {
        const REMARK_STARTS: [&str; 5] = [" — ", " – ", " - ", " [P ", " ("];

        let text = plain_text(&self.text.replace("[P]", "").replace("[p]", ""));
        let text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let remark_start = REMARK_STARTS
            .iter()
            .filter_map(|mark| text.find(mark))
            .min();
        let title = &text[..remark_start.unwrap_or(text.len())];
        title.trim_end_matches([' ', '.', ':']).to_owned()
    }
}
