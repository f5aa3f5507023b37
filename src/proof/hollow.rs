//! Tells a test that failed without ever meeting the bug that it is meant to show.
//!
//! Such a test goes from red to green like any other, though the bug may be just as it was.

use std::collections::BTreeSet;
use std::path::Path;

use super::words;
use crate::rules::weakening::is_source_file;

/// Compilers and runners say these, in lower case, of a name that does not exist.
const MISSING_NAME_SIGNS: [&str; 17] = [
    "unresolved import",
    "cannot find",
    "no method named",
    "no function or associated item",
    "no field",
    "no variant",
    "undefined",
    "is not a function",
    "is not a constructor",
    "is not defined",
    "does not provide an export",
    "has no exported member",
    "does not exist on type",
    "cannot import name",
    "no module named",
    "has no attribute",
    "unexpected keyword argument",
];

const READING_SIGNS: [&str; 6] = [
    "readfile",
    "read_text",
    "read_to_string",
    "include_str",
    "open(",
    "file.read",
];

const PROSE_EXTENSIONS: [&str; 3] = ["md", "rst", "adoc"];
const MANIFESTS: [&str; 3] = ["package.json", "Cargo.toml", "pyproject.toml"];

/// The names that `output` says are missing, that the tests use and that the fix has written.
pub(super) fn supplied_names<'a>(output: &'a str, tests: &str, fix: &str) -> BTreeSet<&'a str> {
    let [tests, fix] = [tests, fix].map(|text| BTreeSet::from_iter(words(text)));
    let mut names = BTreeSet::new();
    for line in output.lines() {
        let lower_case = line.to_lowercase();
        let signs: Vec<_> = MISSING_NAME_SIGNS
            .into_iter()
            .filter(|sign| lower_case.contains(sign))
            .collect();
        if signs.is_empty() {
            continue;
        }
        // The rest of the message may well be made of words that any code has.
        let is_of_message = |word: &str| {
            word.ends_with("Error")
                || word.starts_with(|c: char| c.is_ascii_digit())
                || signs.iter().any(|sign| sign.contains(word))
        };
        names.extend(
            words(line)
                .filter(|word| !is_of_message(word) && tests.contains(word) && fix.contains(word)),
        );
    }
    names
}

/// Whether the tests look at the text of a file that is source, prose or a manifest.
pub(super) fn reads_as_text(tests: &str, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = path.extension().unwrap_or_default();
    let cannot_run =
        PROSE_EXTENSIONS.iter().any(|prose| extension == *prose) || MANIFESTS.contains(&&*name);
    let is_reading = |line: &str| {
        let line = line.to_lowercase();
        READING_SIGNS.iter().any(|sign| line.contains(sign))
    };
    let names_file = |line: &&str| {
        ['"', '\'', '`']
            .iter()
            .any(|quote| line.contains(&format!("{name}{quote}")))
    };
    let mut naming = tests.lines().filter(names_file);
    naming.any(|line| cannot_run || (is_source_file(path) && is_reading(line)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_if_the_failure_was_for_want_of_it() {
        let (tests, fix) = ("with raises(TypeError): halve(3)", "def halve(): TypeError");
        for output in [
            "E   ImportError: cannot import name 'halve' from 'split'",
            "TypeError: halve is not a function",
            "./split_test.go:6:12: undefined: halve",
            "error[E0425]: cannot find function `halve` in this scope",
        ] {
            assert_eq!(supplied_names(output, tests, fix), ["halve"].into());
            assert_eq!(supplied_names(output, tests, "def split():"), [].into());
        }
        assert_eq!(
            supplied_names("assert halve(3) == 2", tests, fix),
            [].into()
        );
    }

    #[test]
    fn importing_code_or_loading_data_is_not_reading_its_text() {
        for (tests, path, expected) in [
            (r#"os.ReadFile("sort.go")"#, "sort.go", true),
            ("require('../package.json').version", "package.json", true),
            (r#"ROOT / "CHANGELOG.md""#, "CHANGELOG.md", true),
            ("import { slug } from './slug.js'", "src/slug.js", false),
            (r#"open("rates.csv")"#, "data/rates.csv", false),
            ("# As README.md says.", "README.md", false),
        ] {
            assert_eq!(reads_as_text(tests, path.as_ref()), expected, "{tests}");
        }
    }
}
