//! Checks a loop file against its surroundings: its own name, the loops and the files to which it
//! refers, and the README that lists its neighbours.

use std::collections::BTreeSet;
use std::path::Path;

use super::front_matter::loop_number;
use super::lint::{Lint, LintList};
use super::{LocatedText, ParsedLoop, read_named_file};

/// The loops up to this number are those of the public catalogue. A user may well have only a few
/// of them, so a reference to a missing one is only a warning.
const LAST_PUBLIC_LOOP: u32 = 50;

impl ParsedLoop {
    /// Returns the faults in the text and those in the file's surroundings, sorted by line.
    /// `known_ids` has the id of every available loop, in upper case.
    pub fn validate(&self, path: &Path, known_ids: &BTreeSet<String>) -> Vec<Lint> {
        let mut lints = self.lints.clone();
        let Some(definition) = &self.definition else {
            return lints.0;
        };
        let folder = path.parent().unwrap_or(path);

        if let Some(slug) = &self.slug {
            check_file_name(path, &definition.id, slug, &mut lints);
        }
        for reference in &self.referenced_loops {
            check_reference(reference, known_ids, &mut lints);
        }
        for LocatedText { line, text: target } in &self.links {
            if !folder.join(target).exists() {
                lints.error(
                    *line,
                    format!("the link to {target} leads nowhere"),
                    "a link is taken from the loop file's folder",
                );
            }
        }
        check_readme(folder, &definition.id, &mut lints);

        lints.0.sort_by_key(|lint| (lint.line, lint.level));
        lints.0
    }
}

/// Checks that the file is named like `LOOP-51-fix-a-bug.md`. A `SKILL.md` must lie in a folder of
/// that name, or in one named like `loop-fix-a-bug`.
fn check_file_name(path: &Path, id: &str, slug: &LocatedText, lints: &mut LintList) {
    const CAUSE: &str = "the name and the loop-id do not match the file's name";

    let stem = format!("{id}-{}", slug.text);
    let file_name = lowercase_name(path);
    if file_name == "skill.md" {
        let skill_name = format!("loop-{}", slug.text);
        let folder_name = path.parent().map(lowercase_name).unwrap_or_default();
        if folder_name != skill_name && folder_name != stem.to_lowercase() {
            lints.error(slug.line, CAUSE, format!("name its folder {skill_name}"));
        }
    } else if file_name != stem.to_lowercase() + ".md" {
        lints.error(slug.line, CAUSE, format!("name the file {stem}.md"));
    }
}

fn lowercase_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

fn check_reference(reference: &LocatedText, known_ids: &BTreeSet<String>, lints: &mut LintList) {
    let LocatedText { line, text: id } = reference;
    if known_ids.contains(&id.to_ascii_uppercase()) {
        return;
    }

    if loop_number(id).is_some_and(|number| number <= LAST_PUBLIC_LOOP) {
        let cause = format!("{id}, of the public catalogue, is not here");
        lints.warning(*line, cause, "add it beside this file");
    } else {
        let cause = format!("there is no loop {id}");
        lints.error(*line, cause, "add it, or remove the reference");
    }
}

/// Warns if a README in the loop's folder, or else in the one above, names any of the loops in the
/// folder but not this one. Such a README is their catalogue.
fn check_readme(folder: &Path, id: &str, lints: &mut LintList) {
    let readme = folder.ancestors().take(2).find_map(|ancestor| {
        let path = ancestor.join("README.md");
        let text = read_named_file(&path).ok()?;
        Some((path, text.to_ascii_uppercase()))
    });
    let Some((readme_path, readme_text)) = readme else {
        return;
    };
    let Ok(entries) = folder.read_dir() else {
        return;
    };

    let is_catalogue = entries
        .flatten()
        .filter_map(|entry| loop_id_in_file_name(&entry.file_name().to_string_lossy()))
        .any(|neighbour| readme_text.contains(&neighbour));
    if is_catalogue && !readme_text.contains(&id.to_ascii_uppercase()) {
        let cause = format!("{} lists other loops, and not {id}", readme_path.display());
        lints.warning(1, cause, "add it there");
    }
}

/// Returns `LOOP-51` for the name `loop-51-fix-a-bug.md`.
fn loop_id_in_file_name(name: &str) -> Option<String> {
    let mut parts = name.split('-');
    let id = format!("{}-{}", parts.next()?, parts.next()?).to_ascii_uppercase();
    loop_number(&id).is_some().then_some(id)
}
