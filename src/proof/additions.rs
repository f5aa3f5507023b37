//! Tells a fix that only supplies a name which its own test has made up.
//!
//! Such a test fails because the name is missing, and passes once it is there. None of the code that
//! had the bug is touched, so the bug is still in it.

use std::collections::BTreeSet;

use super::words;
use crate::git::diff::changed_line_ranges;

/// Returns the lines that a file has gained, unless any of its old code has gone or has changed.
pub(super) fn added_beside_old_code(old: &str, new: &str) -> Option<String> {
    let [old_lines, new_lines] =
        [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let is_written = |line: &&&str| !line.trim().is_empty();
    let mut text = String::new();
    for (removed, added) in changed_line_ranges(old, new) {
        let is_inside_old_code = new_lines[added.clone()]
            .iter()
            .find(is_written)
            .is_some_and(|line| line.starts_with(char::is_whitespace));
        if is_inside_old_code || old_lines[removed].iter().any(|line| is_written(&line)) {
            return None;
        }
        text += &new_lines[added].concat();
    }
    Some(text)
}

/// The names that the tests and the added code share, and that `known` lacks.
pub(super) fn shared_names<'a>(tests: &'a str, added: &'a str, known: &'a str) -> Vec<&'a str> {
    let [tests, added, known] = [tests, added, known].map(|text| BTreeSet::from_iter(words(text)));
    let is_name = |word: &&str| !word.starts_with(|c: char| c.is_ascii_digit());
    let shared = tests.intersection(&added).copied().filter(is_name);
    shared.filter(|name| !known.contains(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "def split(total):\n    return total // 2\n";

    #[test]
    fn only_a_whole_new_definition_stands_beside_the_old_code() {
        let added = "\ndef split_exact(total):\n    return total / 2\n";
        let beside = added_beside_old_code(OLD, &format!("{OLD}{added}"));
        assert_eq!(beside.as_deref(), Some(added));

        let guarded = OLD.replace(":\n", ":\n    assert total\n");
        assert_eq!(added_beside_old_code(OLD, &guarded), None);
        assert_eq!(added_beside_old_code(OLD, &OLD.replace("//", "/")), None);
    }

    #[test]
    fn a_name_that_the_task_or_the_old_code_has_is_not_made_up() {
        let (tests, added) = ("split_exact(split(30))", "def split_exact(): split(30)");
        assert_eq!(shared_names(tests, added, OLD), ["split_exact"]);
        assert!(shared_names(tests, added, "Add split_exact beside split.").is_empty());
    }
}
