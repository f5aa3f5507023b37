//! Finds loop files and reads them. A loop file is Markdown, and defines a loop's
//! nodes. Reading is lenient: it makes what it can of a file, and lists what is wrong as lints.

mod body;
mod bullets;
mod flow_bullets;
mod flow_checks;
mod front_matter;
mod graph;
mod inputs;
mod layer;
mod library;
pub mod lint;
mod near_miss;
mod node_mention;
pub mod passages;
mod reading;
mod sections;
pub mod short_form;
#[cfg(test)]
mod short_tests;
#[cfg(test)]
mod tests;
mod threshold;
mod validate;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::files::{Disk, FileKind, FileSource, FileStamp, ListedFile};
use crate::config::Config;
use crate::model::LoopDef;
use crate::{Error, Result};
pub use inputs::InputValues;
use layer::Layer;
pub use library::{Library, LoopSource};
use lint::{Lint, LintLevel, LintList};
use reading::parse_layers;
pub use sections::LoopSection;

/// The folders of a repository in which loop files are looked for, in order of precedence.
pub const FOLDERS: [&str; 3] = ["loops", "skills", ".claude/skills"];

const BUNDLED_TEXTS: [&str; 10] = [
    include_str!("../../../loops/LOOP-51-fix-a-bug.md"),
    include_str!("../../../loops/LOOP-52-build-a-feature.md"),
    include_str!("../../../loops/LOOP-53-address-review.md"),
    include_str!("../../../loops/LOOP-54-repair-ci.md"),
    include_str!("../../../loops/LOOP-55-triage.md"),
    include_str!("../../../loops/LOOP-56-tidy-up.md"),
    include_str!("../../../loops/LOOP-57-optimize.md"),
    include_str!("../../../loops/LOOP-58-work-through.md"),
    include_str!("../../../loops/LOOP-59-spar.md"),
    include_str!("../../../loops/LOOP-60-night-shift.md"),
];

/// Each of these is applied to the installed loop that its `extends` names, and is no loop by itself.
const BUNDLED_EXTENSIONS: &[&str] = &[
    include_str!("../../../loops/extensions/LOOP-11.md"),
    include_str!("../../../loops/extensions/LOOP-15.md"),
    include_str!("../../../loops/extensions/LOOP-16.md"),
    include_str!("../../../loops/extensions/LOOP-17.md"),
    include_str!("../../../loops/extensions/LOOP-18.md"),
    include_str!("../../../loops/extensions/LOOP-19.md"),
    include_str!("../../../loops/extensions/LOOP-20.md"),
    include_str!("../../../loops/extensions/LOOP-21.md"),
];

/// Loops by their id in upper case.
pub type LoopsById = HashMap<String, Arc<LoopDef>>;

/// Finds loops, and reads each version of a file only once, however many branches hold it.
#[derive(Default)]
pub struct LoopReader {
    /// The loop in each file that has been read, or `None` if the file is not a loop.
    cache: HashMap<FileStamp, Option<Arc<LoopDef>>>,
}

impl LoopReader {
    /// Returns the loops of the repository at `root` and those of the user. Where both have the
    /// same id, the repository's loop wins.
    pub fn find_installed(&mut self, root: &Path, config: &Config) -> LoopsById {
        let mut loops = LoopsById::new();
        let mut find_on_disk =
            |root, folders: &[&str]| self.find(&Disk(root), root, folders, &mut loops);

        find_on_disk(root, &FOLDERS);
        find_on_disk(&config.config_dir, &["loops", "skills"]);
        if let Some(home) = &config.home {
            find_on_disk(home, &[".claude/skills"]);
        }
        loops
    }

    /// Adds the loops in the store's `folders` whose ids are not yet in `loops`. Each loop's path
    /// starts with `store_root`.
    pub fn find(
        &mut self,
        store: &impl FileSource,
        store_root: &Path,
        folders: &[&str],
        loops: &mut LoopsById,
    ) {
        for folder in folders {
            for entry in markdown_files(store, Path::new(folder)) {
                let FileKind::File { stamp, .. } = entry.kind else {
                    continue;
                };
                let cached = self.cache.entry(stamp).or_insert_with(|| {
                    let text = store.text(&entry.path).ok()?;
                    let parsed = parse(&text, &store_root.join(&entry.path));
                    if !parsed.has_loop_id && !may_be_short_loop(&entry.path) {
                        return None;
                    }
                    parsed.definition.map(Arc::new)
                });
                if let Some(definition) = cached {
                    let id = definition.id.to_ascii_uppercase();
                    loops.entry(id).or_insert_with(|| definition.clone());
                }
            }
        }
    }
}

/// Whether a file that has no `loop-id` may be listed as a loop. Skills and documents have numbered
/// headings too, so it must lie directly in a folder `loops`, and not be named like a document.
pub fn may_be_short_loop(path: &Path) -> bool {
    path.parent()
        .is_some_and(|folder| folder.ends_with("loops") && !folder.ends_with("skills/loops"))
        && !short_form::is_document(path)
}

/// Returns the Markdown files in the folder and in those directly below it, sorted by path.
fn markdown_files(store: &impl FileSource, folder: &Path) -> Vec<ListedFile> {
    let mut files = Vec::new();
    for entry in store.list(folder).unwrap_or_default() {
        match entry.kind {
            FileKind::File { .. } => files.push(entry),
            // Skills are often installed as links to their folders.
            FileKind::Folder | FileKind::Special => {
                files.extend(store.list(&entry.path).unwrap_or_default())
            }
        }
    }

    files.retain(|file| {
        file.path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
    });
    files.sort_by(|a, b| a.path.cmp(&b.path));
    files
}

/// Returns the loops that are built into loopdeck, each with its text.
pub fn bundled() -> &'static [(Arc<LoopDef>, &'static str)] {
    static BUNDLED: LazyLock<Vec<(Arc<LoopDef>, &str)>> = LazyLock::new(|| {
        BUNDLED_TEXTS
            .into_iter()
            .filter_map(|text| Some((parse(text, Path::new("")).definition?.into(), text)))
            .collect()
    });
    &BUNDLED
}

/// Returns every loop that can be run in the repository at `root`, sorted by id.
pub fn catalogue(root: &Path, config: &Config) -> Vec<Arc<LoopDef>> {
    Library::open(root, config).catalogue()
}

/// Reads a file that the user has named. Unlike a run's files, it may be a link.
pub fn read_named_file(path: &Path) -> Result<String> {
    let in_file = |error| Error::in_file(path, error);
    let target = path.canonicalize().map_err(in_file)?;
    if !target.is_file() {
        return Err(Error::new(format!("{} is not a file", path.display())));
    }
    Disk(Path::new("")).text(&target).map_err(in_file)
}

/// How a file lays out its nodes.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// It has a `loop-id`, and so must have all the keys and sections of the protocol's template.
    Full,
    /// It has headings such as `## 1. Step`, and may leave out all else.
    Short,
    /// It has `extends`, and its headings name nodes of that loop.
    Extension,
}

/// A piece of a loop file, with the line that a lint about it would name.
#[derive(Clone)]
struct LocatedText {
    line: u32,
    text: String,
}

/// A loop file as it was read, with all that is needed to validate it.
#[derive(Default)]
pub struct ParsedLoop {
    /// The loop, or `None` if the file has no `loop-id`, no `extends` and no steps.
    pub definition: Option<LoopDef>,
    pub has_loop_id: bool,
    /// The name of the loop that it extends, if that loop's text was not given.
    base: Option<LocatedText>,
    lints: LintList,
    /// The loop's `name` without `loop-`, which the file's name must match.
    slug: Option<LocatedText>,
    /// The ids of the other loops that the front matter names.
    referenced_loops: Vec<LocatedText>,
    /// The targets of the relative links.
    links: Vec<LocatedText>,
}

impl ParsedLoop {
    /// Returns what is wrong in the text itself. An error among these keeps the loop from running.
    pub fn faults(&self) -> &[Lint] {
        &self.lints.0
    }

    pub fn errors(&self) -> impl Iterator<Item = &Lint> {
        self.faults()
            .iter()
            .filter(|lint| lint.level == LintLevel::Error)
    }
}

/// Reads as much of a loop as this one text allows, whatever is wrong with it. A `Library` also finds
/// the loop that it extends.
pub fn parse(text: &str, path: &Path) -> ParsedLoop {
    parse_layers(&Layer::split(text, path), &InputValues::new())
}
