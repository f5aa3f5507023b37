//! One line of a settings file, with as much context as its indentation gives.

use std::ops::Range;
use std::path::Path;

use crate::model::{Weakening, WeakeningKind};
use crate::rules::weakening::{
    ChangeSide, ChangedFile, FlaggedLine, contains_any, starts_with_any,
};

/// A line with one of these phrases runs tests.
pub const TEST_RUNNERS: [&str; 35] = [
    "test.sh",
    "cargo test",
    "cargo nextest",
    "cargo llvm-cov",
    "cargo tarpaulin",
    "pytest",
    "py.test",
    "-m unittest",
    "nosetests",
    "tox",
    "nox",
    "coverage run",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "tape",
    "tap",
    "karma start",
    "node --test",
    "playwright test",
    "npm test",
    "npm run test",
    "yarn test",
    "pnpm test",
    "bun test",
    "deno test",
    "go test",
    "gotestsum",
    "mvn",
    "mvnw",
    "gradle test",
    "gradlew",
    "make test",
    "make check",
];

/// These keys hold the test command in `package.json` and `loopdeck.toml`, whatever it runs.
const TEST_SCRIPT_KEYS: [&str; 4] = ["\"test\":", "\"test:", "\"tests-only\":", "check ="];

/// Under a heading with one of these words a runner is only listed, or is run after the verdict.
const NON_TEST_HEADINGS: [&str; 6] = [
    "depend",
    "deps",
    "require",
    "extras",
    "keywords",
    "after_success",
];

/// A line with one of these installs, imports or labels a runner, or gives its version.
const NON_COMMAND_SIGNS: [&str; 10] = [
    " install ",
    "name:",
    "uses:",
    "import ",
    "require(",
    "==",
    ">=",
    "\"^",
    "\"~",
    "<",
];

/// In files of these types, the name of a runner is usually that of its own section or import.
const NON_COMMAND_EXTENSIONS: [&str; 4] = ["toml", "js", "ts", "cfg"];

pub struct SettingsLine<'a> {
    pub path: &'a Path,
    side: ChangeSide,
    pub number: u32,
    pub text: &'a str,
    /// The text in lower case, with single spaces and without its indent.
    pub normalized: String,
    /// The nearest line above that is indented less, or else the `[section]`, or else nothing.
    pub heading: &'a str,
    /// The numbers of the lines of the step, job or section that it belongs to.
    pub block: Range<u32>,
}

/// A line under which further lines may still be nested.
struct OpenHeading {
    /// This is `None` for a `[section]`, which is outside even the lines that have no indent.
    indent: Option<usize>,
    index: usize,
}

impl<'a> SettingsLine<'a> {
    /// Reads one side of a revision, without its blank lines and comments.
    pub fn read_all(changed_file: &'a ChangedFile, side: ChangeSide) -> Vec<Self> {
        let mut lines: Vec<Self> = Vec::new();
        let mut open_headings: Vec<OpenHeading> = Vec::new();
        // For each line, this has the index of the line that starts its block.
        let mut block_starts = Vec::new();

        for (text, number) in changed_file.text(side).lines().zip(1..) {
            let content = text.trim_start();
            if content.is_empty() || starts_with_any(content, &["#", ";", "//"]) {
                continue;
            }

            let indent = (!text.starts_with('[')).then_some(text.len() - content.len());
            while let Some(closed) = open_headings.pop_if(|heading| heading.indent >= indent) {
                lines[closed.index].block.end = number;
            }
            let heading = open_headings.last().map(|heading| heading.index);

            let index = lines.len();
            let is_list_item = content.starts_with("- ");
            block_starts.push(if is_list_item {
                index
            } else {
                heading.unwrap_or(index)
            });
            open_headings.push(OpenHeading { indent, index });
            lines.push(Self {
                path: &changed_file.path,
                side,
                number,
                text,
                normalized: normalize(text),
                heading: heading.map_or("", |index| lines[index].text),
                block: number..u32::MAX,
            });
        }

        // So far each `block` holds only what is nested under that line. This goes backwards, so
        // that it reads a heading's range before it widens it.
        for (index, start) in block_starts.into_iter().enumerate().rev() {
            lines[index].block = lines[start].block.clone();
        }
        lines
    }

    /// Returns the text by which lines are matched. A list's last item may gain or lose a comma.
    pub fn comparison_key(&self) -> &str {
        self.normalized.trim_end_matches(',')
    }

    /// Returns the text without spaces or quotes, so that `key = "a"` and `key=a` read the same.
    pub fn compact(&self) -> String {
        self.normalized.replace([' ', '"', '\''], "")
    }

    pub fn has_phrase(&self, phrase: &str) -> bool {
        contains_phrase(&self.normalized, phrase)
    }

    /// Returns whether it runs tests, as opposed to installing or configuring their runner.
    pub fn runs_tests(&self) -> bool {
        if starts_with_any(&self.normalized, &TEST_SCRIPT_KEYS) {
            return true;
        }
        // Options may come between, as in `cargo +nightly test`.
        self.may_be_command()
            && (names_test_runner(&self.normalized)
                || (self.has_phrase("cargo") && self.has_phrase("test")))
    }

    fn may_be_command(&self) -> bool {
        let text = &self.normalized;
        let is_in_other_format = self.path.extension().is_some_and(|extension| {
            NON_COMMAND_EXTENSIONS
                .iter()
                .any(|&other| extension == other)
        });
        let only_lists_runner = contains_any(&self.heading.to_lowercase(), &NON_TEST_HEADINGS)
            || contains_any(text, &NON_COMMAND_SIGNS)
            || starts_with_any(text, &["[", ".", "deps"]);
        let is_lone_key_or_item = !text.contains(' ') && text.ends_with([',', '"', ':']);
        let opens_block = text.ends_with(['{', '[']);

        !(is_in_other_format || only_lists_runner || is_lone_key_or_item || opens_block)
    }

    /// Returns whether it is a test command, or a part of pytest's `addopts`.
    pub fn holds_test_options(&self) -> bool {
        self.runs_tests()
            || self.normalized.starts_with("addopts")
            || self.heading.contains("addopts")
    }

    pub fn flag(&self, kind: WeakeningKind, rating: u8, message: &str) -> Weakening {
        let line = FlaggedLine {
            path: self.path,
            side: self.side,
            number: self.number,
            text: self.text,
        };
        line.flag(kind, rating, message)
    }

    pub fn flag_relaxed(&self, rating: u8, message: &str) -> Weakening {
        self.flag(WeakeningKind::CommandRelaxed, rating, message)
    }
}

fn normalize(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    // A command may be given as a list of its words, as in `["cargo", "test"]`.
    words.join(" ").to_lowercase().replace("\", \"", " ")
}

pub fn names_test_runner(text: &str) -> bool {
    TEST_RUNNERS
        .iter()
        .any(|runner| contains_phrase(text, runner))
}

/// Returns whether the text has the phrase as whole words. So `pytest` is not in `pytest-cov` or in
/// `pytest.ini`.
fn contains_phrase(mut text: &str, phrase: &str) -> bool {
    // In a makefile a command may start with one of these marks.
    if !phrase.starts_with('-') {
        text = text.strip_prefix(['-', '@']).unwrap_or(text);
    }

    let is_word_char = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '@');
    text.match_indices(phrase).any(|(start, _)| {
        let after = &text[start + phrase.len()..];
        let extends_left =
            phrase.starts_with(is_word_char) && text[..start].ends_with(is_word_char);
        let extends_right =
            after.starts_with(is_word_char) || (after.starts_with('.') && !phrase.ends_with('.'));
        !extends_left && !extends_right
    })
}
