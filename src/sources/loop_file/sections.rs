//! Knows the sections that a loop file must have, and checks that it has them all in order.

use strum::{Display, IntoStaticStr, VariantArray};

use super::lint::LintList;
use crate::sources::text::{LabelKey, before_first};

/// The sections of the protocol's template, in order. Each starts with a heading of level 1.
#[derive(Debug, Clone, Copy, PartialEq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "title_case", const_into_str)]
pub enum LoopSection {
    Mission,
    Trigger,
    Inputs,
    Preconditions,
    /// This section lists the nodes.
    #[strum(serialize = "Execution DAG")]
    ExecutionDag,
    /// This section describes each node.
    NodeSpecs,
    AdversarialCheck,
    ExitCriteria,
    FailureRouting,
    ApprovalGates,
    #[strum(serialize = "RUN PROMPT")]
    RunPrompt,
}

impl LoopSection {
    /// Returns the section that a heading such as `EXECUTION DAG (numbered)` starts.
    pub fn from_heading(title: &str) -> Option<Self> {
        let key = LabelKey::of(before_first(title, '('));
        let mut sections = Self::VARIANTS.iter().copied();
        sections.find(|section| key.starts_with(LabelKey::of(section.into_str()).as_str()))
    }

    /// Returns the section that has just this name, so that `Trigger a release` is none.
    pub fn named(title: &str) -> Option<Self> {
        let key = LabelKey::of(before_first(title, '('));
        Self::from_heading(title).filter(|section| key == LabelKey::of(section.into_str()))
    }
}

/// The sections that a file has, each with the line of its heading.
#[derive(Default)]
pub struct SectionLines(Vec<(LoopSection, u32)>);

impl SectionLines {
    pub fn add(&mut self, section: LoopSection, line: u32) {
        self.0.push((section, line));
    }

    /// Returns the line of the section's first heading.
    pub fn line_of(&self, wanted: LoopSection) -> Option<u32> {
        let (_, line) = self.0.iter().find(|(section, _)| *section == wanted)?;
        Some(*line)
    }

    /// Reports each section that is out of order, and each missing one at the line where it
    /// belongs.
    pub fn check(&self, last_line: u32, lints: &mut LintList) {
        let mut last_in_order = None;
        for (index, &section) in LoopSection::VARIANTS.iter().enumerate() {
            let Some(line) = self.line_of(section) else {
                let mut later_sections = LoopSection::VARIANTS[index..].iter();
                let next_heading = later_sections.find_map(|later| self.line_of(*later));
                lints.error(
                    next_heading.unwrap_or(last_line),
                    format!("the section {section} is missing"),
                    format!("add `# {section}` here, with one #"),
                );
                continue;
            };

            match last_in_order {
                Some((previous, previous_line)) if line < previous_line => lints.error(
                    line,
                    format!("the section {section} is out of order"),
                    format!("move it after {previous}"),
                ),
                _ => last_in_order = Some((section, line)),
            }
        }
    }
}
