//! Compares the old test files with the new ones, and flags what was weakened.
//!
//! `pairing` first finds what became of each old scope. Then each kind of scope has its checks:
//!
//! - One whose tokens are unchanged can only have gained a mark from a group around it (`marks`).
//! - An edited one is checked for everything (`edited`).
//! - An added one is checked only for harm to the tests around it (`added`).
//! - One that is gone may have been deleted, or may live on in another form (`deleted`).
//!
//! What is lost is rated low if it went with the code that it tested (`obsolete`).

mod added;
mod assertion_diff;
mod changed;
mod deleted;
mod edited;
mod gains;
mod lost_assertions;
mod marks;
mod obsolete;
mod pairing;
mod retired;
mod sidelined;
mod whole_value;

use std::collections::HashSet;

use super::TestChanges;
use super::removed::RemovedCode;
use super::test_file::TestFile;
use added::AddedScope;
pub use changed::changed_tests;
use edited::EditedScope;
use gains::Gains;
use marks::MarkChecker;
use obsolete::Obsolescence;
use pairing::{Pairing, ScopePair};
use retired::RetiredTests;

/// The words that end the message of a flag whose test, case or assertion is obsolete.
const WITH_ITS_CODE: &str = ", along with code that was under test";

/// Returns the flags in no particular order.
pub fn find<'c>(
    old_files: &'c [TestFile<'c>],
    new_files: &'c [TestFile<'c>],
    read_removed_code: &'c dyn Fn() -> RemovedCode,
) -> TestChanges {
    let Pairing { pairs, gone, added } = Pairing::of_files(old_files, new_files);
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
    let obsolescence = Obsolescence::new(old_files, read_removed_code);
    let mut retired = RetiredTests::default();

    let mut flags = added::find(&added);
    for addition in &added {
        retired.note_added(addition);
    }
    for pair in &unchanged {
        flags.extend(mark_checker.check_unchanged(pair));
    }
    for edit in &edited {
        if edit.turns_test_into_helper() {
            match edit.test_no_longer_run(&base_classes) {
                Some(flag) => flags.push(flag),
                None => retired.add_folded(&edit.old),
            }
        } else {
            retired.note_edited(edit, &gains, &obsolescence);
            flags.extend(mark_checker.check_edited(edit));
            flags.extend(edit.weakenings(&mut gains, &obsolescence));
        }
    }
    if gone.iter().any(|scope| scope.is_test()) {
        let survivors = deleted::Survivors::new(&gains, &added, &edited);
        let gone = deleted::without_duplicates(gone, &unchanged);
        flags.extend(deleted::find(
            &gone,
            &survivors,
            &obsolescence,
            &mut retired,
        ));
    }
    TestChanges {
        weakened: flags,
        retired_tests: retired.total(),
    }
}
