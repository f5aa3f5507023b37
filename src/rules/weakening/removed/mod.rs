//! Works out what a change has taken out of the code under test, so that a test which went with it
//! is not mistaken for one that was deleted because it failed.
//!
//! Something is removed if the old code defined it, and no changed file defines it or uses it in the
//! same way afterwards. Comments and changelogs do not keep a name alive. A definition that has only
//! been renamed is not removed, since its tests could have followed it.

mod definitions;
mod strings;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::inline_tests::tokens_outside_tests;
use super::paths::{self, SourceKind};
use super::source::{Code, Language, TokenKind, hash_text};
use super::{ChangedFile, share};
use definitions::{Definition, DefinitionKind, Usage};
use strings::RemovedStrings;

/// So many types have these methods that the removal of one says nothing about a test.
const UBIQUITOUS_NAMES: [&str; 22] = [
    "new",
    "default",
    "from",
    "into",
    "clone",
    "len",
    "get",
    "set",
    "add",
    "push",
    "append",
    "iter",
    "next",
    "contains",
    "is_empty",
    "to_string",
    "toString",
    "String",
    "Error",
    "equals",
    "main",
    "self",
];

/// A deleted file has only moved if this share of its definitions is still somewhere.
const MIN_MOVED_SHARE: f32 = 0.5;

#[derive(Default)]
pub struct RemovedCode {
    names: HashSet<(u64, Usage)>,
    strings: RemovedStrings,
    /// The source files that are gone, and have not moved.
    files: Vec<PathBuf>,
    /// The functions and items of those files, by folder. Another package may define the same names.
    names_by_folder: HashMap<PathBuf, HashSet<u64>>,
    /// The hashes of the words that each changed file has after the change.
    remaining_words: HashMap<PathBuf, HashSet<u64>>,
}

/// One side of a changed source file.
struct SourceVersion<'a> {
    path: &'a Path,
    code: Code<'a>,
    /// The tokens of the code under test. A test file has none.
    tokens: Vec<usize>,
    definitions: Vec<Definition<'a>>,
}

impl<'a> SourceVersion<'a> {
    fn read(path: &'a Path, text: &'a str, language: Language) -> Self {
        let code = Code::read(text, language);
        let mut tokens = Vec::new();
        if SourceKind::of(path).is_none_or(|kind| !kind.is_test_code) {
            tokens = tokens_outside_tests(&code);
        }
        let definitions = definitions::find(&code, &tokens);
        Self {
            path,
            code,
            tokens,
            definitions,
        }
    }
}

/// Returns the names that the code defined before a change and no longer has at all, whether they
/// were renamed or removed. The names of its deleted modules are among them.
pub fn gone_names(changed_files: &[&ChangedFile]) -> HashSet<String> {
    let mut defined = HashSet::new();
    let mut remaining = HashSet::new();
    for ChangedFile { path, old, new } in changed_files {
        let Some(language) = paths::language_of(path) else {
            continue;
        };
        let old_version = SourceVersion::read(path, old, language);
        defined.extend(
            old_version
                .definitions
                .iter()
                .map(|definition| definition.name),
        );
        let new_version = SourceVersion::read(path, new, language);
        remaining.extend(
            new_version
                .tokens
                .iter()
                .map(|index| new_version.code.text(*index)),
        );
        if new.is_empty() && !old_version.tokens.is_empty() {
            defined.insert(paths::module_name(path));
        }
    }
    let gone = defined
        .difference(&remaining)
        .filter(|name| !UBIQUITOUS_NAMES.contains(name));
    gone.map(|name| (*name).to_owned()).collect()
}

impl RemovedCode {
    pub fn read<'a>(changed_files: impl Iterator<Item = &'a ChangedFile>) -> Self {
        let mut old_versions = Vec::new();
        let mut new_versions = Vec::new();
        for ChangedFile { path, old, new } in changed_files {
            if let Some(language) = paths::language_of(path) {
                old_versions.push(SourceVersion::read(path, old, language));
                new_versions.push(SourceVersion::read(path, new, language));
            }
        }
        let mut removed = Self {
            strings: RemovedStrings::find(&old_versions, &new_versions),
            ..Self::default()
        };
        let in_use = removed.note_remaining_words(&new_versions);
        let survivors = SurvivingDefinitions::new(&old_versions, &new_versions);

        for (old, new) in old_versions.iter().zip(&new_versions) {
            let mut kept_count = 0;
            for definition in &old.definitions {
                if !survivors.include(old.path, definition) {
                    removed.add_name(
                        definition.name,
                        definition.kind.usages(old.code.language),
                        &in_use,
                    );
                } else if survivors.include_unchanged(definition) {
                    kept_count += 1;
                }
            }
            let is_deleted = new.code.tokens.is_empty() && !old.tokens.is_empty();
            if is_deleted && share(kept_count, old.definitions.len()) < MIN_MOVED_SHARE {
                removed.add_file(old);
            }
        }
        for new in &new_versions {
            if let Some(names) = removed.names_by_folder.get_mut(folder_of(new.path)) {
                for definition in &new.definitions {
                    names.remove(&hash_text(definition.name));
                }
            }
        }
        removed
    }

    /// Returns each name that the new files use, with the way in which they use it.
    fn note_remaining_words(&mut self, new_versions: &[SourceVersion]) -> HashSet<(u64, Usage)> {
        let mut in_use = HashSet::new();
        for SourceVersion { path, code, .. } in new_versions {
            let words = self.remaining_words.entry(path.to_path_buf()).or_default();
            for index in code.all_tokens() {
                if code.is(index, TokenKind::Word) {
                    let word = hash_text(code.text(index));
                    words.insert(word);
                    in_use.insert((word, Usage::at(code, index)));
                }
            }
        }
        in_use
    }

    fn add_file(&mut self, old: &SourceVersion) {
        self.files.push(old.path.to_owned());
        let names = self
            .names_by_folder
            .entry(folder_of(old.path).to_owned())
            .or_default();
        for definition in &old.definitions {
            if definition.kind != DefinitionKind::Field
                && !UBIQUITOUS_NAMES.contains(&definition.name)
            {
                names.insert(hash_text(definition.name));
            }
        }
    }

    fn add_name(&mut self, name: &str, usages: &[Usage], in_use: &HashSet<(u64, Usage)>) {
        if UBIQUITOUS_NAMES.contains(&name) {
            return;
        }
        for &usage in usages {
            let key = (hash_text(name), usage);
            if !in_use.contains(&key) {
                self.names.insert(key);
            }
        }
    }

    /// Returns whether this token of an old test names something that was removed.
    pub fn is_named_at(&self, code: &Code, index: usize) -> bool {
        let text = code.raw_text(index);
        if code.is(index, TokenKind::String) {
            // A field is also reached by its name in a string, as in `row["discount"]`.
            let is_key = code.text_before(index) == "[" && code.text(index + 1) == "]";
            return self.strings.are_in(text)
                || (is_key && self.names.contains(&(hash_text(text), Usage::Member)));
        }
        let word = hash_text(text);
        match Usage::at(code, index) {
            // A function may be handed on or imported without a call.
            Usage::Plain
                if matches!(code.text_before(index), "::" | "import")
                    || code.text(index + 1) == "as" =>
            {
                self.names.contains(&(word, Usage::Plain))
                    || self.names.contains(&(word, Usage::Call))
            }
            usage => self.names.contains(&(word, usage)),
        }
    }

    /// Returns whether a source file beside this test file defined the name, and is gone.
    pub fn was_defined_beside(&self, test_path: &Path, name: &str) -> bool {
        self.names_by_folder
            .get(folder_of(test_path))
            .is_some_and(|names| names.contains(&hash_text(name)))
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Returns whether the change has left no code in this file.
    pub fn is_emptied(&self, path: &Path) -> bool {
        self.remaining_words
            .get(path)
            .is_some_and(HashSet::is_empty)
    }

    /// Returns whether the file still has this word after the change.
    pub fn remains_in(&self, path: &Path, word: &str) -> bool {
        self.remaining_words
            .get(path)
            .is_some_and(|words| words.contains(&hash_text(word)))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// What the code under test defines after the change.
struct SurvivingDefinitions<'a> {
    names: HashSet<(&'a str, DefinitionKind)>,
    digests: HashSet<u64>,
    /// The digests of the definitions whose names are new, with their files.
    newly_named: HashSet<(&'a Path, u64)>,
}

impl<'a> SurvivingDefinitions<'a> {
    fn new(old_versions: &[SourceVersion<'a>], new_versions: &[SourceVersion<'a>]) -> Self {
        let old_definitions = old_versions.iter().flat_map(|old| &old.definitions);
        let old_names: HashSet<_> = old_definitions.map(|definition| definition.name).collect();
        let mut survivors = Self {
            names: HashSet::new(),
            digests: HashSet::new(),
            newly_named: HashSet::new(),
        };
        for new in new_versions {
            for definition in &new.definitions {
                survivors.names.insert((definition.name, definition.kind));
                survivors.digests.insert(definition.digest);
                if !old_names.contains(definition.name) {
                    survivors.newly_named.insert((new.path, definition.digest));
                }
            }
        }
        survivors
    }

    fn include(&self, path: &'a Path, definition: &Definition<'a>) -> bool {
        self.names.contains(&(definition.name, definition.kind))
            || self.newly_named.contains(&(path, definition.digest))
    }

    /// A name such as `run` may be defined anywhere, so a move is known by more than names.
    fn include_unchanged(&self, definition: &Definition) -> bool {
        self.digests.contains(&definition.digest)
    }
}
