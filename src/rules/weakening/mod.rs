//! Finds the ways in which a change makes its tests easier to pass. The whole change is read at once,
//! so that what has only moved or been renamed is not mistaken for what is gone.

mod assertion;
mod code;
mod compare;
mod contents;
mod deleted;
mod pairing;
mod scopes;
mod settings;
mod sidelined;
mod strength;
mod suite;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::model::{Weakening, WeakeningKind};
use suite::Suite;

/// A file before and after. A side on which it does not exist is empty.
#[derive(Debug)]
pub struct Revision {
    pub path: PathBuf,
    pub old: String,
    pub new: String,
}

/// Whether a change to this file could weaken a test.
pub fn may_matter(path: &Path) -> bool {
    scopes::sort(path).is_some() || settings::is_settings(path)
}

/// Gravest first. `others` gives the rest of the change, and is called only where a test was deleted.
pub fn find(revisions: &[Revision], others: impl FnOnce() -> Vec<Revision>) -> Vec<Weakening> {
    let read = |is_old| {
        let suites = revisions.par_iter().filter_map(|own| {
            Suite::read(&own.path, if is_old { &own.old } else { &own.new }, is_old)
        });
        suites.collect::<Vec<_>>()
    };
    let (old, new) = rayon::join(|| read(true), || read(false));
    let removed = LazyCell::new(|| removed_names(revisions.iter().chain(&others())));
    let mut found = compare::compare(&old, &new, &|name| removed.contains(name));
    found.retain(|own| {
        own.kind != WeakeningKind::TestSkipped || !needs_a_default_feature(&own.code, revisions)
    });
    found.extend(settings::compare(
        &revisions
            .iter()
            .filter(|own| settings::is_settings(&own.path))
            .collect::<Vec<_>>(),
    ));
    found.sort_by(|a, b| {
        (&a.file, a.line, a.removed, b.rating).cmp(&(&b.file, b.line, b.removed, a.rating))
    });
    found.dedup_by(|a, b| (&a.file, a.line, a.removed) == (&b.file, b.line, b.removed));
    found.sort_by_key(|own| std::cmp::Reverse(own.rating));
    found
}

/// A change that puts tests behind a new feature also says whether that is on.
fn needs_a_default_feature(line: &str, revisions: &[Revision]) -> bool {
    let feature = line
        .strip_prefix("#[cfg(feature = ")
        .and_then(|rest| rest.strip_suffix(")]"));
    let manifests = revisions
        .iter()
        .filter(|own| own.path.ends_with("Cargo.toml"));
    let mut defaults =
        manifests.filter_map(|own| own.new.split_once("\ndefault = [")?.1.split(']').next());
    feature.is_some_and(|name| defaults.any(|list| list.contains(name)))
}

/// What the product's own code defined before the change, and no longer mentions.
fn removed_names<'a>(revisions: impl Iterator<Item = &'a Revision>) -> HashSet<String> {
    const DEFINING: [&str; 9] = [
        "fn",
        "def",
        "func",
        "function",
        "class",
        "struct",
        "enum",
        "trait",
        "interface",
    ];
    let words = |text: &'a str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
    };
    let (mut defined, mut mentioned) = (HashSet::new(), HashSet::new());
    for own in revisions {
        mentioned.extend(words(&own.new));
        if scopes::sort(&own.path).is_none_or(|sort| !sort.is_for_tests) {
            let product = own
                .old
                .split("#[cfg(test)]")
                .next()
                .unwrap_or_default()
                .split("#[test]")
                .next()
                .unwrap_or_default();
            defined.extend(
                words(product)
                    .zip(words(product).skip(1))
                    .filter(|(word, _)| DEFINING.contains(word))
                    .map(|(_, name)| name),
            );
        }
    }
    defined
        .difference(&mentioned)
        .map(|name| (*name).to_owned())
        .collect()
}
