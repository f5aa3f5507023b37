//! Compares the old test files with the new ones, and flags what was weakened.
//!
//! `pairing` first finds what became of each old scope. Then each kind of scope has its checks:
//!
//! - One whose tokens are unchanged can only have gained a mark from a group around it (`marks`).
//! - An edited one is checked for everything (`edited`).
//! - An added one is checked only for harm to the tests around it (`added`).
//! - One that is gone may have been deleted, or may live on in another form (`deleted`).

mod added;
mod assertion_diff;
mod deleted;
mod edited;
mod gains;
mod lost_assertions;
mod marks;
mod pairing;
mod sidelined;

use std::collections::HashSet;

use super::test_file::TestFile;
use crate::model::Weakening;
use added::AddedScope;
use edited::EditedScope;
use gains::Gains;
use marks::MarkChecker;
use pairing::{Pairing, ScopePair};

/// Returns the flags in no particular order. `is_removed` says whether the change took a name out
/// of the code under test.
pub fn find<'c>(
    old_files: &'c [TestFile],
    new_files: &'c [TestFile],
    is_removed: &dyn Fn(&str) -> bool,
) -> Vec<Weakening> {
    let Pairing { pairs, gone, added } = Pairing::new(
        old_files.iter().flat_map(TestFile::test_scopes).collect(),
        new_files.iter().flat_map(TestFile::test_scopes).collect(),
    );
    let (unchanged, edited): (Vec<_>, Vec<_>) =
        pairs.into_iter().partition(ScopePair::is_unchanged);
    let edited: Vec<_> = edited.into_iter().map(EditedScope::read).collect();
    let added: Vec<_> = added.into_iter().map(AddedScope::read).collect();

    let base_classes: HashSet<_> = new_files
        .iter()
        .flat_map(TestFile::base_class_names)
        .collect();
    let mut gains = Gains::new(&added, &edited);
    let mut mark_checker = MarkChecker::default();

    let mut flags = added::find(&added);
    for pair in &unchanged {
        flags.extend(mark_checker.check_unchanged(pair));
    }
    for edit in &edited {
        if edit.turns_test_into_helper() {
            flags.extend(edit.test_no_longer_run(&base_classes));
        } else {
            flags.extend(mark_checker.check_edited(edit));
            flags.extend(edit.weakenings(&mut gains));
        }
    }
    if gone.iter().any(|scope| scope.is_test()) {
        let survivors = deleted::Survivors::new(&gains, &added, &edited);
        let gone = deleted::without_duplicates(gone, &unchanged);
        flags.extend(deleted::find(&gone, &survivors, is_removed));
    }
    flags
}
