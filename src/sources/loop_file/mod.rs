//! Finds loop files and reads them.

mod body;
mod front;
pub mod lint;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::files::{Disk, Kind, Stamp, Store};
use crate::config::Config;
use crate::error::AtPath;
use crate::model::LoopDef;
use lint::{Lint, Lints};

/// Where loop files lie, in a repository or among the user's own files.
pub const FOLDERS: [&str; 3] = ["loops", "skills", ".claude/skills"];

const BUNDLED: [&str; 6] = [
    include_str!("../../../loops/LOOP-51-fix-a-bug.md"),
    include_str!("../../../loops/LOOP-52-build-a-feature.md"),
    include_str!("../../../loops/LOOP-53-address-review.md"),
    include_str!("../../../loops/LOOP-54-repair-ci.md"),
    include_str!("../../../loops/LOOP-55-triage.md"),
    include_str!("../../../loops/LOOP-56-tidy-up.md"),
];

/// Loops by their id in capitals.
pub type Loops = HashMap<String, Arc<LoopDef>>;

/// Remembers each file's reading, so that a file is read once however many branches hold it.
#[derive(Default)]
pub struct LoopReader(HashMap<Stamp, Option<Arc<LoopDef>>>);

impl LoopReader {
    /// The repository's loops, and then the user's own.
    pub fn find_own(&mut self, root: &Path, config: &Config) -> Loops {
        let mut loops = Loops::new();
        self.find(&Disk(root), root, &FOLDERS, &mut loops);
        self.find(
            &Disk(&config.config_dir),
            &config.config_dir,
            &["loops", "skills"],
            &mut loops,
        );
        if let Some(home) = &config.home {
            self.find(&Disk(home), home, &[".claude/skills"], &mut loops);
        }
        loops
    }

    /// Adds the loops in `folders` whose ids are not yet taken. `top` is where the store lies.
    pub fn find(&mut self, store: &impl Store, top: &Path, folders: &[&str], loops: &mut Loops) {
        let list = |folder: &Path| store.list(folder).unwrap_or_default();
        for folder in folders {
            let mut files: Vec<_> = list(Path::new(folder))
                .into_iter()
                .flat_map(|entry| match entry.kind {
                    Kind::File { .. } => vec![entry],
                    // Skills are often installed as links to their folders.
                    Kind::Folder | Kind::Special => list(&entry.path),
                })
                .filter(|entry| {
                    entry
                        .path
                        .extension()
                        .is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
                })
                .collect();
            files.sort_by(|a, b| a.path.cmp(&b.path));
            for entry in files {
                let Kind::File { stamp, .. } = entry.kind else {
                    continue;
                };
                let read =
                    || read(&store.text(&entry.path).ok()?, &top.join(&entry.path)).map(Arc::new);
                if let Some(definition) = self.0.entry(stamp).or_insert_with(read) {
                    loops
                        .entry(definition.id.to_ascii_uppercase())
                        .or_insert_with(|| definition.clone());
                }
            }
        }
    }
}

/// The loops that are built in, each with its text.
pub fn bundled() -> &'static [(Arc<LoopDef>, &'static str)] {
    static READ: LazyLock<Vec<(Arc<LoopDef>, &str)>> = LazyLock::new(|| {
        BUNDLED
            .into_iter()
            .filter_map(|text| Some((read(text, Path::new(""))?.into(), text)))
            .collect()
    });
    &READ
}

/// Every loop that can be run here, by id.
pub fn catalogue(root: &Path, config: &Config) -> Vec<Arc<LoopDef>> {
    let mut loops = LoopReader::default().find_own(root, config);
    for (definition, _) in bundled() {
        loops
            .entry(definition.id.clone())
            .or_insert_with(|| definition.clone());
    }
    let mut all: Vec<_> = loops.into_values().collect();
    all.sort_by_key(|definition| (definition.id.len(), definition.id.clone()));
    all
}

/// A file that the user named, which may well be a link.
pub fn text_at(path: &Path) -> crate::Result<String> {
    let file = path.canonicalize().at(path)?;
    if file.is_file() {
        Disk(Path::new("")).text(&file).at(path)
    } else {
        Err(crate::Error::new(format!(
            "{} is not a file",
            path.display()
        )))
    }
}

pub fn text_of(definition: &LoopDef) -> crate::Result<String> {
    match bundled().iter().find(|(own, _)| **own == *definition) {
        Some((_, text)) => Ok((*text).into()),
        None => text_at(&definition.path),
    }
}

/// All that reading one file shows.
pub struct Parsed {
    /// `None` for a file that has no `loop-id`.
    pub definition: Option<LoopDef>,
    lints: Vec<Lint>,
    /// The file name's middle, as `name` gives it, and that line.
    slug: Option<(u32, String)>,
    /// Other loops and files that it names, each with its line.
    loops: Vec<(u32, String)>,
    links: Vec<(u32, String)>,
}

/// As much as can be made of the file, whatever is wrong with it.
pub fn read(text: &str, path: &Path) -> Option<LoopDef> {
    parse(text, path).definition
}

pub fn parse(text: &str, path: &Path) -> Parsed {
    let (mut lines, mut lints) = (text.lines().zip(1..), Lints::default());
    let Some(mut front) = front::read(&mut lines, &mut lints) else {
        return Parsed {
            definition: None,
            lints: lints.0,
            slug: None,
            loops: vec![],
            links: vec![],
        };
    };
    front.definition.path = path.to_owned();
    let links = body::read(lines, &mut front.definition, &mut lints);
    Parsed {
        definition: Some(front.definition),
        lints: lints.0,
        slug: front.slug,
        loops: front.loops,
        links,
    }
}
