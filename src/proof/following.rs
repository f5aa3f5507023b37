//! Tells the edits of a test that only follow its code, which has been renamed or removed.
//!
//! Such a test cannot run as it was, so putting it back whole would fail an honest change.

use std::collections::HashSet;

use super::{is_name_char, words};
use crate::git::diff::changed_line_ranges;
use crate::rules::weakening::ChangedFile;

/// The names that the code has lost, in lower case and without underscores. A test's own name often
/// has one in another spelling, as `TestItemRange` has `item_range`.
pub(super) struct GoneNames(Vec<String>);

impl GoneNames {
    pub fn new(names: HashSet<String>) -> Self {
        Self(names.iter().map(|name| plain(name)).collect())
    }

    /// Returns a test file's old text, with those of its edits that follow the code. `on_base` is
    /// the file before any of the work, since a test that the work itself added may not go this way.
    pub fn old_text_following(&self, file: &ChangedFile, on_base: &str) -> String {
        let old: Vec<_> = file.old.split_inclusive('\n').collect();
        let new: Vec<_> = file.new.split_inclusive('\n').collect();
        let mut text = String::new();
        let mut copied_up_to = 0;
        for (old_lines, new_lines) in changed_line_ranges(&file.old, &file.new) {
            let removed = old[old_lines.clone()].concat();
            let added = new[new_lines].concat();
            if self.is_renaming(&removed, &added)
                || (added.is_empty() && self.is_obsolete(&removed, on_base))
            {
                text += &old[copied_up_to..old_lines.start].concat();
                text += &added;
                copied_up_to = old_lines.end;
            }
        }
        text + &old[copied_up_to..].concat()
    }

    fn is_renaming(&self, removed: &str, added: &str) -> bool {
        let signs = |text: &str| text.replace(|c: char| is_name_char(c) || c.is_whitespace(), "");
        let has_gone_name = |word: &str| self.0.iter().any(|name| plain(word).contains(name));
        let mut pairs = words(removed).zip(words(added));
        self.are_in(removed)
            && signs(removed) == signs(added)
            && words(removed).count() == words(added).count()
            && pairs.all(|(old, new)| old == new || has_gone_name(old))
    }

    fn is_obsolete(&self, removed: &str, on_base: &str) -> bool {
        self.are_in(removed) && removed.lines().all(|line| on_base.contains(line))
    }

    fn are_in(&self, text: &str) -> bool {
        words(text).any(|word| self.0.contains(&plain(word)))
    }
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace('_', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "def test_bounds():\n    assert bounds(2) == 4\n\n# totals\ndef test_total():\n    assert total() == 3\n";

    fn following(new: &str, on_base: &str) -> String {
        let file = ChangedFile {
            path: "test_a.py".into(),
            old: OLD.into(),
            new: new.into(),
        };
        GoneNames::new(["bounds".to_owned()].into()).old_text_following(&file, on_base)
    }

    #[test]
    fn a_rename_stays_and_a_changed_value_goes_back() {
        let renamed = OLD.replace("bounds", "item_range");
        assert_eq!(following(&renamed.replace("== 3", "== 9"), OLD), renamed);
        assert_eq!(following(&renamed.replace("== 4", "== 9"), OLD), OLD);
    }

    #[test]
    fn only_a_test_of_the_base_may_go_with_its_code() {
        let without = "# totals\ndef test_total():\n    assert total() == 3\n";
        assert_eq!(following(without, OLD), without);
        assert_eq!(following(without, without), OLD);
    }
}
