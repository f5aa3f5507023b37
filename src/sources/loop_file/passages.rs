//! Cuts a loop's text into the passages that a prompt chooses from.

use std::path::Path;

use super::Form;
use super::body::fence_marks;
use super::bullets::NodeBullet;
use super::front_matter::FrontMatterFields;
use super::layer::Layer;
use super::node_mention::NodeMention;
use super::sections::LoopSection;
use super::short_form::ShortHeading;
use crate::sources::text::{MarkdownHeading, parse_heading};

/// A spec that starts with bold words and no heading is ended by a heading of any level.
const LEVEL_OF_BOLD_SPEC: usize = 6;

/// What a passage is about.
#[derive(Debug, Clone, PartialEq)]
pub enum Topic {
    /// For `Node Specs`, this is the text that belongs to no one node.
    Section(LoopSection),
    Nodes(Vec<u32>),
    /// It is a section that the protocol's template does not have.
    Other,
}

#[derive(Debug, PartialEq)]
pub struct Passage {
    pub topic: Topic,
    /// It is empty where the text has no heading of its own.
    pub heading: String,
    pub text: String,
}

/// Returns the passages in order, without the front matter, comments, or the bullets that the
/// kernel acts on.
pub fn passages(loop_text: &str) -> Vec<Passage> {
    let layers = Layer::split(loop_text, Path::new(""));
    layers.iter().flat_map(passages_of_layer).collect()
}

fn passages_of_layer(layer: &Layer) -> Vec<Passage> {
    let mut lines = layer.lines();
    let form = FrontMatterFields::read(&mut lines)
        .unwrap_or_default()
        .form();

    let mut cutter = Cutter::default();
    cutter.begin(Topic::Other, "");
    let mut open_fence = None;
    let mut in_comment = false;
    for (line, _) in lines {
        if let Some(opening) = open_fence {
            if fence_marks(line).is_some_and(|marks| marks.starts_with(opening)) {
                open_fence = None;
            }
            cutter.add(line);
        } else if in_comment || line.trim_start().starts_with("<!--") {
            in_comment = !line.contains("-->");
        } else {
            open_fence = fence_marks(line);
            if form == Form::Full {
                cutter.read(line);
            } else {
                cutter.read_short_form(line);
            }
        }
    }
    cutter.passages
}

#[derive(Default)]
struct Cutter {
    passages: Vec<Passage>,
    is_in_specs: bool,
    /// The level of the heading that began the current node's spec.
    spec_level: Option<usize>,
}

impl Cutter {
    fn read(&mut self, line: &str) {
        let heading = parse_heading(line);
        if let Some(MarkdownHeading { level: 1, title }) = heading {
            let section = LoopSection::from_heading(title);
            self.is_in_specs = section == Some(LoopSection::NodeSpecs);
            self.spec_level = None;
            self.begin(section.map_or(Topic::Other, Topic::Section), title);
        } else if self.is_in_specs
            && let Some(mention) = NodeMention::in_spec_heading(line)
        {
            let title = heading.as_ref().map_or("", |heading| heading.title);
            self.begin(Topic::Nodes(mention.numbers), title);
            self.spec_level = Some(heading.map_or(LEVEL_OF_BOLD_SPEC, |heading| heading.level));
            if title.is_empty() {
                self.add(line);
            }
        } else if let Some(heading) = heading
            && self
                .spec_level
                .take_if(|level| heading.level <= *level)
                .is_some()
        {
            self.begin(Topic::Section(LoopSection::NodeSpecs), heading.title);
        } else if !self.is_in_specs || NodeBullet::parse(line).is_none() {
            self.add(line);
        }
    }

    fn read_short_form(&mut self, line: &str) {
        let title = parse_heading(line).map_or("", |heading| heading.title);
        let topic = match ShortHeading::parse(line) {
            Some(ShortHeading::Step(mention)) => Topic::Nodes(mention.numbers),
            Some(ShortHeading::Section(section)) => Topic::Section(section),
            Some(ShortHeading::Other { .. }) => Topic::Other,
            None if self.is_in_specs && NodeBullet::parse(line).is_some() => return,
            None => return self.add(line),
        };
        self.is_in_specs = matches!(topic, Topic::Nodes(_));
        self.begin(topic, title);
    }

    fn begin(&mut self, topic: Topic, heading: &str) {
        self.passages.push(Passage {
            topic,
            heading: heading.into(),
            text: String::new(),
        });
    }

    fn add(&mut self, line: &str) {
        if let Some(passage) = self.passages.last_mut() {
            passage.text.extend([line, "\n"]);
        }
    }
}
