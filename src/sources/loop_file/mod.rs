//! Finds loop files and reads them. A loop file is Markdown with front matter, and defines a loop's
//! nodes. Reading is lenient: it makes what it can of a file, and lists what is wrong as lints.

mod body;
mod bullets;
mod flow_bullets;
mod front_matter;
mod graph;
pub mod lint;
mod node_mention;
pub mod passages;
mod sections;
#[cfg(test)]
mod tests;
mod validate;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::files::{Disk, FileKind, FileSource, FileStamp, ListedFile};
use crate::config::Config;
use crate::model::LoopDef;
use crate::{Error, Result};
use lint::{Lint, LintList};
pub use sections::LoopSection;

/// The folders of a repository in which loop files are looked for, in order of precedence.
pub const FOLDERS: [&str; 3] = ["loops", "skills", ".claude/skills"];

const BUNDLED_TEXTS: [&str; 6] = [
    include_str!("../../../loops/LOOP-51-fix-a-bug.md"),
    include_str!("../../../loops/LOOP-52-build-a-feature.md"),
    include_str!("../../../loops/LOOP-53-address-review.md"),
    include_str!("../../../loops/LOOP-54-repair-ci.md"),
    include_str!("../../../loops/LOOP-55-triage.md"),
    include_str!("../../../loops/LOOP-56-tidy-up.md"),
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
                    parse(&text, &store_root.join(&entry.path))
                        .definition
                        .map(Arc::new)
                });
                if let Some(definition) = cached {
                    let id = definition.id.to_ascii_uppercase();
                    loops.entry(id).or_insert_with(|| definition.clone());
                }
            }
        }
    }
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
    let mut loops = LoopReader::default().find_installed(root, config);
    for (definition, _) in bundled() {
        loops
            .entry(definition.id.clone())
            .or_insert_with(|| definition.clone());
    }

    let mut catalogue: Vec<_> = loops.into_values().collect();
    // Shorter ids come first, so that `LOOP-99` is before `LOOP-100`.
    catalogue.sort_by_key(|definition| (definition.id.len(), definition.id.clone()));
    catalogue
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

/// Returns the text of a loop, which is either built in or read from the loop's file.
pub fn text_of(definition: &LoopDef) -> Result<String> {
    match bundled()
        .iter()
        .find(|(bundled, _)| **bundled == *definition)
    {
        Some((_, text)) => Ok((*text).into()),
        None => read_named_file(&definition.path),
    }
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
    /// The loop, or `None` if the file has no front matter with a `loop-id`.
    pub definition: Option<LoopDef>,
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
}

/// Reads as much of a loop as the text allows, whatever is wrong with it.
pub fn parse(text: &str, path: &Path) -> ParsedLoop {
    let mut lines = text.lines().zip(1..);
    let mut lints = LintList::default();
    let Some(front_matter) = front_matter::read(&mut lines, &mut lints) else {
        return ParsedLoop {
            lints,
            ..ParsedLoop::default()
        };
    };

    let mut definition = front_matter.definition;
    definition.path = path.to_owned();
    let links = body::read(lines, &mut definition, &mut lints);
    ParsedLoop {
        definition: Some(definition),
        lints,
        slug: front_matter.slug,
        referenced_loops: front_matter.referenced_loops,
        links,
    }
}
