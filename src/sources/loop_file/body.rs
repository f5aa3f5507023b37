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
use super::inputs::InputScope;
use super::lint::LintList;
use super::node_mention::NodeMention;
use super::sections::{LoopSection, SectionLines};
use super::short_form::{self, ShortHeading};
use super::{Form, LocatedText, graph, near_miss, threshold};
use crate::model::{LoopDef, NodeDef};
use crate::sources::numbers::parse_score;
use crate::sources::text::{
    MarkdownHeading, before_first, list_item, parse_heading, plain_text, split_leading,
};

/// Fewer backticks or tildes than this do not open or close a code block.
const MIN_FENCE_BYTES: usize = 3;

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

/// A short loop's steps are all prose, in which only these phrases show that nodes are to repeat.
const SHORT_REPEAT_PHRASES: [&str; 4] = [
    "repeat step",
    "repeat from step",
    "go back to step",
    "loop back to",
];

/// What a body has besides that which it adds to the definition.
#[derive(Default)]
pub struct LoopBody {
    /// The targets of the relative links.
    pub links: Vec<LocatedText>,
    /// The first heading of a file in the short form, and the paragraph below it.
    pub title: Option<String>,
    pub summary: String,
    /// The final confidence that its exit criteria ask for, and the line of their heading.
    pub threshold: Option<(f64, u32)>,
    /// A lint about the nodes as a whole goes on this line.
    pub nodes_line: u32,
    /// It has a heading that only the full form has a use for.
    pub has_node_sections: bool,
}

/// Adds the nodes and the checks to the definition. An extension finds its base's nodes there.
pub fn read<'a>(
    lines: impl Iterator<Item = (&'a str, u32)>,
    form: Form,
    inputs: &InputScope,
    definition: &mut LoopDef,
    lints: &mut LintList,
) -> LoopBody {
    let inherited = |node: &NodeDef| DraftNode {
        node: node.clone(),
        ..DraftNode::default()
    };
    let mut reader = LoopBodyReader {
        drafts: definition
            .nodes
            .iter()
            .map(|node| (node.number, inherited(node)))
            .collect(),
        definition,
        form,
        inputs,
        lints,
        line_number: 1,
        section: None,
        section_lines: SectionLines::default(),
        open_fence: None,
        in_comment: false,
        in_summary: false,
        current_nodes: Vec::new(),
        exit_criteria: String::new(),
        stated_threshold: None,
        body: LoopBody::default(),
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
    /// Its bullets in this file, each with its line.
    bullet_lines: Vec<(BulletKind, u32)>,
}

impl DraftNode {
    /// Returns the line of its first bullet of this kind.
    pub fn line_of(&self, wanted: BulletKind) -> Option<u32> {
        let (_, line) = self.bullet_lines.iter().find(|(kind, _)| *kind == wanted)?;
        Some(*line)
    }
}

struct LoopBodyReader<'a> {
    definition: &'a mut LoopDef,
    form: Form,
    inputs: &'a InputScope<'a>,
    lints: &'a mut LintList,
    line_number: u32,
    /// The current section, unless it is one that the template does not have.
    section: Option<LoopSection>,
    section_lines: SectionLines,
    /// The marks that opened the code block in which the current line is.
    open_fence: Option<LocatedText>,
    in_comment: bool,
    /// The paragraph below the title has yet to end.
    in_summary: bool,
    drafts: BTreeMap<u32, DraftNode>,
    /// The nodes to which a bullet on the current line would belong.
    current_nodes: Vec<u32>,
    /// The lines of `Exit Criteria`, joined into one, since a sentence may be wrapped.
    exit_criteria: String,
    /// The threshold of a line that says nothing else.
    stated_threshold: Option<f64>,
    body: LoopBody,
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
            Some(LoopSection::ExecutionDag) if self.form == Form::Full => {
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
            self.body.links.push(LocatedText {
                line: self.line_number,
                text: target,
            });
        }

        if self.form == Form::Full {
            self.read_full_form_line(line);
        } else {
            self.read_short_form_line(line);
        }
    }

    fn read_short_form_line(&mut self, line: &str) {
        let Some(heading) = ShortHeading::parse(line) else {
            return self.read_short_form_prose(line);
        };
        self.current_nodes.clear();
        self.section = None;
        self.in_summary = false;
        match heading {
            ShortHeading::Step(mention) => {
                self.section = Some(LoopSection::NodeSpecs);
                self.add_step(mention);
            }
            ShortHeading::Section(section) => {
                self.body.has_node_sections |=
                    matches!(section, LoopSection::ExecutionDag | LoopSection::NodeSpecs);
                self.section = Some(section);
                self.section_lines.add(section, self.line_number);
            }
            ShortHeading::Other { level: 1, title } if self.body.title.is_none() => {
                self.body.title = Some(plain_text(title));
                self.in_summary = true;
            }
            ShortHeading::Other { title, .. } if short_form::resembles_step(title) => {
                let cause = "this looks like a step, but would not be run";
                let hint = "write `## 2. Title`, or start the heading with a word";
                self.lints.error(self.line_number, cause, hint);
            }
            ShortHeading::Other { .. } => {}
        }
    }

    fn read_short_form_prose(&mut self, line: &str) {
        let text = line.trim();
        if self.in_summary && !text.is_empty() {
            self.body.summary.extend([text, " "]);
        } else if !self.body.summary.is_empty() {
            self.in_summary = false;
        }
        if self.section == Some(LoopSection::ExitCriteria) {
            self.exit_criteria.extend([text, " "]);
        }
        let lowercase = text.to_ascii_lowercase();
        self.definition.repeats |= SHORT_REPEAT_PHRASES
            .iter()
            .any(|phrase| lowercase.contains(phrase));
        self.read_bullet(line);
    }

    /// Starts a step, or comes back to a node of the base, which keeps its title.
    fn add_step(&mut self, mention: NodeMention) {
        let last_inherited = self.definition.nodes.last().map(|node| node.number);
        for &number in &mention.numbers {
            let is_inherited = self.definition.node(number).is_some();
            let draft = self.drafts.entry(number).or_default();
            if !is_inherited {
                draft.node.number = number;
                draft.node.title = mention.title();
                let is_untitled = draft.node.title.is_empty();
                if last_inherited.is_some_and(|last| number < last || is_untitled) {
                    let cause = format!("the loop that this extends has no node {number}");
                    let hint = "name one of its nodes, or add a step with a title after its last";
                    self.lints.error(self.line_number, cause, hint);
                } else if let Some(first_line) = draft.spec_line {
                    let cause = format!("step {number} is there already, at line {first_line}");
                    self.lints
                        .error(self.line_number, cause, "give each step its own number");
                }
                if is_untitled {
                    draft.node.title = format!("Step {number}");
                }
            }
            draft.spec_line.get_or_insert(self.line_number);
            draft.node.parallel |= mention.is_parallel();
        }
        self.current_nodes = mention.numbers;
    }

    fn read_full_form_line(&mut self, line: &str) {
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
            (None, Some(bullet)) if self.form != Form::Full && self.drafts.is_empty() => {
                self.apply_to_current_nodes(bullet);
            }
            _ => {
                if let Some(number) = threshold::stated_in(line) {
                    self.read_threshold(line, number);
                } else if let Some(kind) = near_miss::intended_kind(line) {
                    let cause =
                        format!("this looks like a {kind} bullet, but would have no effect");
                    let place = match self.form {
                        Form::Full => "its node in Node Specs",
                        Form::Short | Form::Extension => "its step",
                    };
                    let hint =
                        format!("write `- {kind}: …` under {place}, or reword it if it is prose");
                    self.lints.error(self.line_number, cause, hint);
                }
            }
        }
    }

    fn read_threshold(&mut self, line: &str, number: &str) {
        if self.section == Some(LoopSection::ExitCriteria) {
            self.stated_threshold = parse_score(number);
            if self.stated_threshold.is_none() {
                let cause = format!("{number} is not a confidence");
                self.lints.error(self.line_number, cause, threshold::HINT);
            }
        } else if list_item(line.trim_start()).is_some() {
            let cause = "this looks like a threshold, but would have no effect here";
            let hint = "move it under the heading Exit Criteria, or reword it if it is prose";
            self.lints.error(self.line_number, cause, hint);
        }
    }

    fn apply_to_current_nodes(&mut self, bullet: NodeBullet) {
        if self.current_nodes.is_empty() {
            let hint = match self.form {
                Form::Full => "put it under `### Node 1 — Title`",
                Form::Short | Form::Extension => "put it under a step such as `## 1. Title`",
            };
            self.lints
                .error(self.line_number, "this bullet belongs to no node", hint);
            return;
        }

        for number in &self.current_nodes {
            let Some(draft) = self.drafts.get_mut(number) else {
                continue;
            };
            if bullet.kind.is_single()
                && let Some(first_line) = draft.line_of(bullet.kind)
            {
                let cause = format!(
                    "node {number} has a {} already, at line {first_line}",
                    bullet.kind
                );
                self.lints.error(self.line_number, cause, "keep one");
                continue;
            }
            draft.bullet_lines.push((bullet.kind, self.line_number));
            if let Err(BulletError { cause, hint }) =
                bullet.fill_and_apply(self.inputs, &mut draft.node)
            {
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

    /// Completes and checks the definition, and returns the rest.
    fn finish(mut self) -> LoopBody {
        if let Some(LocatedText { line, text: marks }) = self.open_fence {
            let hint = format!("end it with {marks}");
            self.lints
                .error(line, "this code block is never closed", hint);
        }
        let last_line = self.line_number;
        if self.form == Form::Full {
            self.section_lines.check(last_line, self.lints);
        }

        let threshold = threshold::in_prose(&self.exit_criteria, self.stated_threshold);
        self.body.threshold = threshold.zip(self.section_lines.line_of(LoopSection::ExitCriteria));
        self.definition.nodes = self
            .drafts
            .values()
            .map(|draft| draft.node.clone())
            .collect();

        let first_spec_line = self.drafts.values().find_map(|draft| draft.spec_line);
        let dag_line = self.section_lines.line_of(LoopSection::ExecutionDag);
        self.body.nodes_line = dag_line.or(first_spec_line).unwrap_or(last_line);
        graph::check(
            self.definition,
            &self.drafts,
            self.body.nodes_line,
            self.lints,
        );
        self.body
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
