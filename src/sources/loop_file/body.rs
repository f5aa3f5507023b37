//! Reads the body of a loop file: the list of nodes, each node's spec, and the exit criteria.
//!
//! ```text
//! # Execution DAG
//! 1. Map — find the entry points.
//! 2. [P] Scan
//!
//! # Node Specs
//! ### Node 1 — Map
//! - Tier: cheap
//!
//! # Exit Criteria
//! - Final confidence ≥ 0.9.
//! - Check: `make test`
//! ```

use std::collections::BTreeMap;

use super::bullets::{self, BulletError, BulletKind, NodeBullet};
use super::lint::LintList;
use super::node_mention::NodeMention;
use super::sections::{LoopSection, SectionLines};
use super::{LocatedText, graph};
use crate::model::{DEFAULT_THRESHOLD, LoopDef, NodeDef};
use crate::sources::numbers::parse_score;
use crate::sources::text::{
    MarkdownHeading, before_first, has_any_word, parse_heading, split_leading,
};

/// Fewer backticks or tildes than this do not open or close a code block.
const MIN_FENCE_BYTES: usize = 3;

/// The threshold stands within this many bytes after the word `confidence`.
const MAX_THRESHOLD_CLAUSE_BYTES: usize = 80;

/// The word `final` qualifies `confidence` from at most this many bytes before it, as in
/// `final loop confidence`.
const MAX_QUALIFIER_BYTES: usize = 16;

/// The prose around the list of nodes has one of these where some nodes are to run more than once.
const REPEAT_PHRASES: [&str; 8] = [
    "repeat",
    "loop back",
    "loops back",
    "routes back",
    "continue rounds",
    "re-run node",
    "dispatch",
    "regenerate",
];

/// Adds the nodes, the checks and the threshold to the definition, and returns the relative links.
pub fn read<'a>(
    lines: impl Iterator<Item = (&'a str, u32)>,
    definition: &mut LoopDef,
    lints: &mut LintList,
) -> Vec<LocatedText> {
    let mut reader = LoopBodyReader {
        definition,
        lints,
        line_number: 1,
        section: None,
        section_lines: SectionLines::default(),
        open_fence: None,
        in_comment: false,
        drafts: BTreeMap::new(),
        current_nodes: Vec::new(),
        exit_criteria: String::new(),
        links: Vec::new(),
    };
    for (line, number) in lines {
        reader.line_number = number;
        reader.read_line(&replace_no_break_spaces(line));
    }
    reader.finish()
}

/// A node that is being read, with the lines that lints about it would name.
#[derive(Default)]
pub struct DraftNode {
    pub node: NodeDef,
    /// The line that lists the node under `Execution DAG`.
    pub list_line: Option<u32>,
    /// The line that starts its first spec.
    pub spec_line: Option<u32>,
    /// The line of its first `Needs` bullet.
    pub needs_line: Option<u32>,
}

struct LoopBodyReader<'a> {
    definition: &'a mut LoopDef,
    lints: &'a mut LintList,
    line_number: u32,
    /// The current section, unless it is one that the template does not have.
    section: Option<LoopSection>,
    section_lines: SectionLines,
    /// The marks that opened the code block in which the current line is.
    open_fence: Option<LocatedText>,
    in_comment: bool,
    drafts: BTreeMap<u32, DraftNode>,
    /// The nodes to which a bullet on the current line would belong.
    current_nodes: Vec<u32>,
    /// The lines of `Exit Criteria`, joined into one, since a sentence may be wrapped.
    exit_criteria: String,
    links: Vec<LocatedText>,
}

impl LoopBodyReader<'_> {
    fn read_line(&mut self, line: &str) {
        let fence = fence_marks(line);
        if let Some(open_fence) = &self.open_fence {
            if fence.is_some_and(|marks| marks.starts_with(&open_fence.text)) {
                self.open_fence = None;
            } else {
                self.read_code_line(line);
            }
        } else if self.in_comment || line.trim_start().starts_with("<!--") {
            self.in_comment = !line.contains("-->");
        } else if let Some(marks) = fence {
            self.open_fence = Some(LocatedText {
                line: self.line_number,
                text: marks.into(),
            });
        } else {
            self.read_text_line(line);
        }
    }

    fn read_code_line(&mut self, line: &str) {
        match self.section {
            Some(LoopSection::ExecutionDag) => {
                if let Some(mention) = NodeMention::in_diagram(line) {
                    self.add_nodes(mention);
                }
            }
            Some(LoopSection::ExitCriteria) => self.exit_criteria.extend([line.trim(), " "]),
            _ => {}
        }
    }

    fn read_text_line(&mut self, line: &str) {
        for target in relative_links(line) {
            self.links.push(LocatedText {
                line: self.line_number,
                text: target,
            });
        }

        if let Some(MarkdownHeading { level: 1, title }) = parse_heading(line) {
            self.section = LoopSection::from_heading(title);
            if let Some(section) = self.section {
                self.section_lines.add(section, self.line_number);
            }
            self.current_nodes.clear();
            return;
        }

        match self.section {
            Some(LoopSection::ExecutionDag) => {
                let lowercase = line.to_ascii_lowercase();
                self.definition.repeats |= REPEAT_PHRASES
                    .iter()
                    .any(|phrase| lowercase.contains(phrase));
                if let Some(mention) = NodeMention::in_numbered_list(line) {
                    self.add_nodes(mention);
                }
            }
            Some(LoopSection::NodeSpecs) => {
                if let Some(mention) = NodeMention::in_spec_heading(line) {
                    self.add_nodes(mention);
                }
            }
            Some(LoopSection::ExitCriteria) => self.exit_criteria.extend([line.trim(), " "]),
            _ => {}
        }
        self.read_bullet(line);
    }

    /// Acts on the line if it is a bullet in its proper place, and reports it if it only looks like
    /// one. An `Approval` that was ignored in silence would let a node run without it.
    fn read_bullet(&mut self, line: &str) {
        match (self.section, NodeBullet::parse(line)) {
            (Some(LoopSection::ExecutionDag | LoopSection::NodeSpecs), Some(bullet)) => {
                self.apply_to_current_nodes(bullet);
            }
            (Some(LoopSection::ExitCriteria), Some(bullet)) if bullet.kind == BulletKind::Check => {
                match bullets::parse_command(bullet.value) {
                    Ok(command) => self.definition.checks.push(command),
                    Err(BulletError { cause, hint }) => {
                        self.lints.error(self.line_number, cause, hint)
                    }
                }
            }
            _ => {
                let Some(kind) = bullets::intended_kind(line) else {
                    return;
                };
                let cause = format!("this looks like a {kind} bullet, but would have no effect");
                let hint = format!(
                    "write `- {kind}: …` under its node in Node Specs, or reword it if it is prose"
                );
                self.lints.error(self.line_number, cause, hint);
            }
        }
    }

    fn apply_to_current_nodes(&mut self, bullet: NodeBullet) {
        if self.current_nodes.is_empty() {
            let hint = "put it under `### Node 1 — Title`";
            self.lints
                .error(self.line_number, "this bullet belongs to no node", hint);
            return;
        }

        for number in &self.current_nodes {
            let Some(draft) = self.drafts.get_mut(number) else {
                continue;
            };
            if bullet.kind == BulletKind::Needs {
                draft.needs_line.get_or_insert(self.line_number);
            }
            if let Err(BulletError { cause, hint }) = bullet.apply_to(&mut draft.node) {
                self.lints.error(self.line_number, cause, hint);
            }
        }
    }

    /// Records that the current line lists these nodes or starts their spec.
    fn add_nodes(&mut self, mention: NodeMention) {
        let is_spec = self.section == Some(LoopSection::NodeSpecs);
        let title = mention.title();
        // A spec's title is the shorter one, but it is no good for one of several nodes.
        let replaces_title = is_spec && mention.numbers.len() == 1 && !title.is_empty();

        for &number in &mention.numbers {
            let draft = self.drafts.entry(number).or_default();
            if is_spec {
                // The specs may come back to a node, while the list may not.
                if draft.spec_line.is_some() {
                    continue;
                }
                draft.spec_line = Some(self.line_number);
            } else if let Some(first_line) = draft.list_line {
                let cause = format!("node {number} is listed again, after line {first_line}");
                self.lints
                    .error(self.line_number, cause, "give each node its own number");
                continue;
            } else {
                draft.list_line = Some(self.line_number);
            }

            draft.node.number = number;
            draft.node.parallel |= mention.is_parallel();
            if replaces_title || draft.node.title.is_empty() {
                draft.node.title = title.clone();
            }
        }
        self.current_nodes = mention.numbers;
    }

    /// Completes and checks the definition, and returns the links.
    fn finish(self) -> Vec<LocatedText> {
        if let Some(LocatedText { line, text: marks }) = self.open_fence {
            let hint = format!("end it with {marks}");
            self.lints
                .error(line, "this code block is never closed", hint);
        }
        let last_line = self.line_number;
        self.section_lines.check(last_line, self.lints);

        self.definition.threshold =
            find_threshold(&self.exit_criteria).unwrap_or(DEFAULT_THRESHOLD);
        self.definition.nodes = self
            .drafts
            .values()
            .map(|draft| draft.node.clone())
            .collect();

        let dag_line = self
            .section_lines
            .line_of(LoopSection::ExecutionDag)
            .unwrap_or(last_line);
        graph::check(self.definition, &self.drafts, dag_line, self.lints);
        self.links
    }
}

/// Replaces the no-break spaces that editors slip in. Those in a command stay as they are.
fn replace_no_break_spaces(line: &str) -> String {
    let (prose, code) = line.split_at(line.find('`').unwrap_or(line.len()));
    prose.replace('\u{a0}', " ") + code
}

/// Returns the backticks or tildes with which the line opens or closes a code block.
pub(super) fn fence_marks(line: &str) -> Option<&str> {
    let (marks, rest) = split_leading(line.trim_start(), |c| c == '`' || c == '~');
    (marks.len() >= MIN_FENCE_BYTES && !rest.contains('`')).then_some(marks)
}

/// Returns the file that each link such as `[text](../file.md#top)` leads to. Links in code spans,
/// URLs, absolute paths and placeholders such as `<path>` are left out.
fn relative_links(line: &str) -> impl Iterator<Item = String> {
    let outside_code = line.split('`').step_by(2);
    outside_code
        .flat_map(|prose| prose.split("](").skip(1))
        .filter(|after_text| after_text.contains(')'))
        .filter_map(|after_text| before_first(after_text, ')').split([' ', '#', '?']).next())
        .filter(|path| !path.is_empty() && !path.contains([':', '<']) && !path.starts_with('/'))
        .map(|path| path.replace("%20", " "))
}

/// Returns the threshold in prose such as `final confidence ≥ 0.9`. If no clause is about the final
/// confidence, the first one about any confidence gives it.
fn find_threshold(exit_criteria: &str) -> Option<f64> {
    let text = exit_criteria.to_ascii_lowercase();
    let mut first_threshold = None;

    for (offset, word) in text.match_indices("confidence") {
        let Some(threshold) = lower_bound(&text[offset + word.len()..]) else {
            continue;
        };
        let qualifier_start = text.ceil_char_boundary(offset.saturating_sub(MAX_QUALIFIER_BYTES));
        if text[qualifier_start..offset].contains("final") {
            return Some(threshold);
        }
        first_threshold.get_or_insert(threshold);
    }
    first_threshold
}

/// Returns the first number in the text's first clause, if a comparison such as `≥` or `at least`
/// comes before it.
fn lower_bound(text: &str) -> Option<f64> {
    let text = &text[..text.floor_char_boundary(MAX_THRESHOLD_CLAUSE_BYTES)];
    let clause = before_first(text, ';').split(". ").next()?;
    let (comparison, number) = clause.split_at(clause.find(|c: char| c.is_ascii_digit())?);
    if !comparison.contains(['≥', '>'])
        && !has_any_word(comparison, &["least", "above", "threshold"])
    {
        return None;
    }
    parse_score(number)
}
