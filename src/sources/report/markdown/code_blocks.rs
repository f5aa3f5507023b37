//! Reads the fenced code blocks of a Markdown report, which may hold a confidence block, a YAML
//! list of findings, or the report's header.
//!
//! A code block is often a quotation, such as a tool's output or a template. So a verdict in one
//! can grant a pass only where a heading has just announced it, or where the block is the report's
//! header in YAML.

use super::MarkdownReader;
use crate::model::Source;
use crate::sources::report::json;
use crate::sources::report::labels::{FieldLabel, LabelledValue, parse_fields};
use crate::sources::text::list_item;

/// Returns the fence and the language if the line opens a code block. A line that also closes the
/// fence is inline code.
pub fn opening_fence(line: &str) -> Option<(&'static str, &str)> {
    ["```", "~~~"].into_iter().find_map(|fence| {
        let language = line.strip_prefix(fence)?;
        (!language.contains(fence)).then(|| (fence, language.trim()))
    })
}

/// An item of a YAML list, which may be a finding.
struct YamlItem<'a> {
    /// The indent of the item's dash.
    indent: usize,
    source: Source,
    /// The trimmed lines, without the dash.
    lines: Vec<&'a str>,
}

impl MarkdownReader<'_> {
    /// Reads the lines between two fences. The current line must be that of the opening fence.
    pub(super) fn read_code_block(&mut self, lines: &[&str], language: &str) {
        self.table = None;
        let mut pending_label = self.pending_label.take();
        if self.read_json_confidence(lines) {
            return;
        }

        // This matches both `yaml` and `yml`.
        let is_yaml = language.starts_with('y');
        let is_header = is_yaml && self.is_about_whole_file();
        let is_quotation = pending_label.is_none() && !is_header;

        let mut open_item: Option<YamlItem> = None;
        for raw_line in lines {
            self.line_number += 1;
            let line = raw_line.trim_ascii();
            let indent = raw_line.len() - raw_line.trim_ascii_start().len();
            let item_text = list_item(line);
            // Only the first line can be the value of a label above the block.
            let label_above = pending_label.take();

            if let Some(ended) = open_item.take_if(|item| indent <= item.indent) {
                self.findings.read_yaml_item(&ended.lines, ended.source);
            }
            if open_item.is_none() && item_text.is_some() {
                open_item = Some(YamlItem {
                    indent,
                    source: self.source(),
                    lines: Vec::new(),
                });
            }

            // The fields of a list's item are not the file's.
            let mut fields = Vec::new();
            match &mut open_item {
                Some(item) => item.lines.push(item_text.unwrap_or(line)),
                None => fields = parse_fields(line),
            }

            if let Some(text) = item_text {
                self.confidence.add_item(text);
            } else if !fields.is_empty() {
                for mut field in fields {
                    // A quoted or nested verdict can put a pass in doubt, but never grants one.
                    if matches!(field.label, FieldLabel::Verdict(_)) && (is_quotation || indent > 0)
                    {
                        field.label = FieldLabel::PartResult;
                    }
                    self.read_code_field(field);
                }
            } else if let Some(label) = label_above {
                self.read_field(label, line);
            } else if !line.is_empty() {
                self.confidence.continue_item(line);
            }
        }

        if let Some(item) = open_item {
            self.findings.read_yaml_item(&item.lines, item.source);
        }
        self.confidence.end_block();
    }

    /// Reads the lines if they are JSON with a confidence block, and returns whether they are.
    fn read_json_confidence(&mut self, lines: &[&str]) -> bool {
        if !lines
            .first()
            .is_some_and(|line| line.trim_ascii().starts_with('{'))
        {
            return false;
        }
        let start = Source::new(self.file, self.line_number + 1);
        let Some(block) = json::read_fenced_confidence(&lines.join("\n"), start) else {
            return false;
        };
        self.confidence.add_whole_block(self.block_rank(), block);
        true
    }

    fn read_code_field(&mut self, field: LabelledValue) {
        // In a code block, `confidence:` starts a block under whichever key it stands.
        if field.label == FieldLabel::Confidence && !self.confidence.awaits_score() {
            self.start_confidence_block();
        }
        self.read_field(field.label, field.value);
    }
}
