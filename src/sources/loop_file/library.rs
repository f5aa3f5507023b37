//! The loops that can be run in a repository, and the files of which each is made.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::inputs::InputValues;
use super::layer::Layer;
use super::lint::{Lint, LintLevel};
use super::{
    BUNDLED_EXTENSIONS, LocatedText, LoopReader, LoopsById, ParsedLoop, bundled, parse,
    parse_layers, read_named_file,
};
use crate::config::Config;
use crate::model::{LoopDef, NodeDef, NodeKind};
use crate::sources::text::LabelKey;
use crate::{Error, Result};

/// The installed loops and the bundled ones, each as its own file alone defines it.
pub struct Library(LoopsById);

/// All the text of one loop.
pub struct LoopSource {
    /// The base comes first.
    layers: Vec<Layer>,
    /// The reason why the loop's base could not be had.
    base_fault: Option<Lint>,
}

impl LoopSource {
    pub fn text(&self) -> String {
        Layer::join(&self.layers)
    }

    /// The file whose lines the lints name. It is empty for a bundled loop.
    pub fn path(&self) -> &Path {
        let file = self.layers.iter().rfind(|layer| layer.has_file());
        file.map_or(Path::new(""), |layer| &layer.path)
    }

    /// Reads the loop. An input that is not among `values` has its default.
    pub fn parse(&self, values: &InputValues) -> ParsedLoop {
        let mut parsed = parse_layers(&self.layers, values);
        if let Some(fault) = &self.base_fault {
            // Without the base, any other fault may be none.
            parsed.lints.0 = vec![fault.clone()];
        }
        parsed
    }
}

impl Library {
    pub fn open(root: &Path, config: &Config) -> Self {
        let mut loops = LoopReader::default().find_installed(root, config);
        for (definition, _) in bundled() {
            loops
                .entry(definition.id.to_ascii_uppercase())
                .or_insert_with(|| definition.clone());
        }
        Self(loops)
    }

    /// Returns every loop with what extends it, and with its inputs at their defaults.
    pub fn catalogue(&self) -> Vec<Arc<LoopDef>> {
        let whole = |listed: &Arc<LoopDef>| {
            let source = self.source_of(listed).ok();
            let extended = source.filter(|source| source.layers.len() > 1);
            extended
                .and_then(|source| source.parse(&InputValues::new()).definition)
                .map_or_else(|| listed.clone(), Arc::new)
        };
        self.listed().into_iter().map(whole).collect()
    }

    /// The numbered loops come first, with `LOOP-99` before `LOOP-100`, and then the others by id.
    pub fn listed(&self) -> Vec<&Arc<LoopDef>> {
        let mut loops: Vec<_> = self.0.values().collect();
        loops.sort_by_key(|definition| {
            let number = super::front_matter::loop_number(&definition.id);
            (number.unwrap_or(u32::MAX), definition.id.clone())
        });
        loops
    }

    /// Returns the loop that has this id, or else those whose number, title or file has this name.
    pub fn named(&self, name: &str) -> Vec<&Arc<LoopDef>> {
        if let Some(definition) = self.0.get(&name.to_ascii_uppercase()) {
            return vec![definition];
        }
        let wanted = comparable(name);
        let mut loops = self.listed();
        loops.retain(|definition| !wanted.is_empty() && names_of(definition).contains(&wanted));
        loops
    }

    /// Returns the loops in one of whose names this is a part.
    pub fn partly_named(&self, part: &str) -> Vec<&Arc<LoopDef>> {
        let wanted = comparable(part);
        let mut loops = self.listed();
        // `LOOP-5` is an id that is not there, and not a part of `LOOP-51`.
        loops.retain(|definition| {
            wanted.contains(char::is_alphabetic)
                && names_of(definition)
                    .iter()
                    .any(|name| name.contains(&wanted))
        });
        loops
    }

    pub fn source_of(&self, listed: &LoopDef) -> Result<LoopSource> {
        Ok(self.complete(layers_of(listed)?))
    }

    pub fn source_at(&self, path: &Path) -> Result<LoopSource> {
        Ok(self.complete(Layer::split(&read_named_file(path)?, path)))
    }

    /// Puts a file's bases before it, or else our extension of it after it.
    fn complete(&self, mut layers: Vec<Layer>) -> LoopSource {
        let parsed = parse_layers(&layers, &InputValues::new());
        let mut base_fault = None;
        match (&parsed.base, &parsed.definition) {
            (Some(LocatedText { line, text: base }), Some(definition)) => {
                match self.bases(base, vec![definition.id.clone()]) {
                    Ok(bases) => layers = [bases, layers].concat(),
                    Err(Error { cause, hint, .. }) => {
                        let hint = hint.unwrap_or("mend that file".into());
                        base_fault = Some(Lint::new(LintLevel::Error, *line, cause, hint));
                    }
                }
            }
            (None, Some(definition)) if layers.len() == 1 => {
                let ours = bundled_extension_of(&definition.id);
                if let Some(extended) = ours.and_then(|ours| fitted(&layers, definition, ours)) {
                    layers = extended;
                }
            }
            _ => {}
        }
        LoopSource { layers, base_fault }
    }

    /// Returns the layers of the loop of this name. `chain` has the ids of those that build on it.
    fn bases(&self, name: &str, mut chain: Vec<String>) -> Result<Vec<Layer>> {
        let base = match self.named(name)[..] {
            [base] => base,
            [] => {
                return Err(
                    Error::new(format!("it extends {name}, which is not installed")).hint(
                        "put that loop's file in loops/; `loopdeck loops` lists what is there",
                    ),
                );
            }
            _ => {
                return Err(Error::new(format!("several loops are named {name}"))
                    .hint("give the id of the one that it extends"));
            }
        };
        let is_cycle = chain.iter().any(|id| id.eq_ignore_ascii_case(&base.id));
        chain.push(base.id.clone());
        if is_cycle {
            let cause = format!("the loops extend each other: {}", chain.join(" → "));
            return Err(Error::new(cause).hint("extend a loop that has another id"));
        }

        let layers = layers_of(base)?;
        match parse_layers(&layers, &InputValues::new()).base {
            Some(next) => Ok([self.bases(&next.text, chain)?, layers].concat()),
            None => Ok(layers),
        }
    }
}

fn layers_of(listed: &LoopDef) -> Result<Vec<Layer>> {
    let built_in = bundled()
        .iter()
        .find(|(bundled, _)| bundled.id == listed.id && bundled.path == listed.path);
    Ok(match built_in {
        Some((_, text)) => Layer::split(text, &listed.path),
        None => Layer::split(&read_named_file(&listed.path)?, &listed.path),
    })
}

fn bundled_extension_of(id: &str) -> Option<&'static str> {
    static BY_BASE: LazyLock<Vec<(String, &str)>> = LazyLock::new(|| {
        let with_base = |text: &&'static str| Some((parse(text, Path::new("")).base?.text, *text));
        BUNDLED_EXTENSIONS.iter().filter_map(with_base).collect()
    });
    let (_, text) = BY_BASE
        .iter()
        .find(|(base, _)| base.eq_ignore_ascii_case(id))?;
    Some(text)
}

/// Adds an extension of ours to a loop, unless the loop has been changed so that it does not fit.
pub(super) fn fitted(layers: &[Layer], base: &LoopDef, extension: &str) -> Option<Vec<Layer>> {
    if base.nodes.iter().any(has_flow_bullet) {
        return None;
    }
    let extended = [layers, &Layer::split(extension, Path::new(""))].concat();
    let parsed = parse_layers(&extended, &InputValues::new());
    let adds_no_node = parsed.definition.as_ref()?.nodes.len() == base.nodes.len();
    (adds_no_node && parsed.errors().next().is_none()).then_some(extended)
}

fn has_flow_bullet(node: &NodeDef) -> bool {
    node.repeat.is_some()
        || node.for_each.is_some()
        || node.measure.is_some()
        || node.writes.is_some()
        || node.reviewers.is_some()
        || node.max_attempts.is_some()
        || matches!(node.kind, NodeKind::Loop(_) | NodeKind::Skipped(_))
}

fn names_of(definition: &LoopDef) -> [String; 3] {
    let file_stem = definition.path.file_stem().unwrap_or_default();
    [
        &*definition.id,
        &definition.title,
        &file_stem.to_string_lossy(),
    ]
    .map(comparable)
}

/// Names are compared without case, punctuation or a leading "loop".
fn comparable(name: &str) -> String {
    LabelKey::of(name).trim_start_matches("loop").to_owned()
}
