//! Tells which files a check relies on, apart from the code under test.

use std::path::Path;

use super::weakening::ChangedFile;
use crate::model::{TestFileKind, is_test_file};

/// Each program that runs recipes, with a file from which it reads them.
pub const RECIPE_FILES: [(&str, &str); 7] = [
    ("make", "GNUmakefile"),
    ("make", "makefile"),
    ("make", "Makefile"),
    ("just", "justfile"),
    ("just", "Justfile"),
    ("task", "Taskfile.yml"),
    ("rake", "Rakefile"),
];

/// A runner reads or runs a file whose lower-case name starts with one of these.
const RUNNER_NAME_PREFIXES: [&str; 30] = [
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.ini",
    "setup.cfg",
    "noxfile.py",
    ".coveragerc",
    "sitecustomize.py",
    "usercustomize.py",
    "jest.config.",
    "jest.setup.",
    "vitest.config.",
    "vitest.setup.",
    "vitest.workspace.",
    "vite.config.",
    "setuptests.",
    ".mocharc",
    "karma.conf.",
    "ava.config.",
    "playwright.config.",
    "node.config.json",
    ".taprc",
    ".nycrc",
    ".c8rc",
    ".npmrc",
    "bunfig.toml",
    ".rspec",
    "phpunit.xml",
    "nextest.toml",
];

/// Python would import a module with one of these names in place of the runner.
const RUNNER_MODULES: [&str; 4] = ["pytest", "_pytest", "unittest", "pluggy"];

/// With one of these, a file among the tests decides how the others are run.
const HOOK_SIGNS: [&str; 5] = [
    "func TestMain(",
    "def load_tests(",
    "def pytest_",
    "pytest_plugins",
    "collect_ignore",
];

const PATCHING_STARTS: [&str; 7] = [
    "func init(",
    "setattr(",
    "sys.",
    "os.environ",
    "patch",
    "mock.",
    "Object.defineProperty(",
];

const DATA_FOLDERS: [&str; 7] = [
    "testdata",
    "fixtures",
    "__fixtures__",
    "__snapshots__",
    "snapshots",
    "__mocks__",
    "golden",
];
const DATA_EXTENSIONS: [&str; 4] = ["snap", "snapshot", "ambr", "golden"];

const HELPER_WORDS: [&str; 5] = ["support", "helper", "testutil", "testing", "harness"];
const RUNNER_IMPORTS: [&str; 6] = [
    "node:assert",
    "node:test",
    "\"testing\"",
    "import pytest",
    "'vitest'",
    "@jest/",
];

const INLINE_TESTS_START: &str = "#[cfg(test)]\nmod ";

/// Says what a changed file has to do with the tests. `conftest.py` is both a hook and the usual place
/// for new fixtures, so unless `is_strict` it counts as a hook only if it acts as one.
pub fn kind(file: &ChangedFile, is_strict: bool) -> Option<TestFileKind> {
    let path = &file.path;
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let is_conftest = name == "conftest.py";
    let is_test = is_conftest || is_test_file(path) || is_test_data(path) || helps_tests(file);

    let gains = |sign: &&str| file.new.matches(sign).count() > file.old.matches(sign).count();
    let is_new_patch = is_strict && file.old.is_empty() && file.new.lines().any(patches_at_load);
    let is_hook = (is_test && (is_new_patch || HOOK_SIGNS.iter().any(gains)))
        || (is_conftest && (is_strict || gains(&"autouse")));
    // `go test ./...` passes over a folder that has become a module of its own.
    let is_new_module = is_strict && name == "go.mod" && file.old.is_empty();
    if is_hook || is_new_module || is_runners(path, &name) {
        Some(TestFileKind::Runner)
    } else if is_test {
        Some(TestFileKind::Test)
    } else if name.ends_with(".rs")
        && [&file.old, &file.new]
            .iter()
            .any(|text| text.contains("#[test]"))
    {
        Some(TestFileKind::InlineTests)
    } else {
        None
    }
}

/// Whether a line runs as soon as its file is loaded, and changes something outside that file.
fn patches_at_load(line: &str) -> bool {
    let assigned = line.split_once(" = ").map_or("", |(target, _)| target);
    let sets_member =
        assigned.contains('.') && !assigned.contains(' ') && !assigned.contains("exports");
    sets_member || PATCHING_STARTS.iter().any(|start| line.starts_with(start))
}

fn is_runners(path: &Path, name: &str) -> bool {
    let top = path.iter().next().unwrap_or_default().to_string_lossy();
    RUNNER_NAME_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
        || name.ends_with(".pth")
        || RUNNER_MODULES.contains(&top.trim_end_matches(".py"))
        || path.parent().is_some_and(|folder| {
            folder.ends_with(".cargo") || folder.ends_with("node_modules/.bin")
        })
}

/// Whether a file with a helper's name was written for a runner, wherever it is kept.
fn helps_tests(file: &ChangedFile) -> bool {
    let path = file.path.to_string_lossy().to_lowercase();
    HELPER_WORDS.iter().any(|word| path.contains(word))
        && RUNNER_IMPORTS.iter().any(|name| file.old.contains(name))
}

fn is_test_data(path: &Path) -> bool {
    path.iter()
        .any(|part| DATA_FOLDERS.iter().any(|folder| part == *folder))
        || path
            .extension()
            .is_some_and(|extension| DATA_EXTENSIONS.iter().any(|known| extension == *known))
}

/// Whether a program such as `make` would read the file.
pub fn holds_recipes(path: &Path) -> bool {
    RECIPE_FILES.iter().any(|(_, name)| path.ends_with(name))
}

/// Returns a Rust file's old code with its new tests, if those differ and are a module at its end.
pub fn old_code_with_new_tests(file: &ChangedFile) -> Option<String> {
    let (old_code, old_tests) = split_off_tests(&file.old)?;
    let (_, new_tests) = split_off_tests(&file.new)?;
    (!file.old.is_empty() && !new_tests.is_empty() && new_tests != old_tests)
        .then(|| format!("{old_code}{new_tests}"))
}

/// Returns a Rust file's new code with the tests of `old`, if those are a module at the end of both.
pub fn new_code_with_old_tests(old: &str, new: &str) -> Option<String> {
    let (old_code, old_tests) = split_off_tests(old)?;
    let (new_code, new_tests) = split_off_tests(new)?;
    let is_all_in_module =
        !old_code.contains("#[test]") && !old_tests.is_empty() && !new_tests.is_empty();
    is_all_in_module.then(|| format!("{new_code}{old_tests}"))
}

/// Returns `None` if any code follows the module of tests.
fn split_off_tests(text: &str) -> Option<(&str, &str)> {
    let (code, tests) = text.split_at(text.find(INLINE_TESTS_START).unwrap_or(text.len()));
    let after_module = tests.split_once("\n}").map_or("", |(_, rest)| rest);
    after_module.trim().is_empty().then_some((code, tests))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(path: &str, old: &str, new: &str) -> ChangedFile {
        ChangedFile {
            path: path.into(),
            old: old.into(),
            new: new.into(),
        }
    }

    #[test]
    fn files_are_sorted_by_what_they_do_for_the_check() {
        let runner = Some(TestFileKind::Runner);
        let test = Some(TestFileKind::Test);
        for (path, text, expected) in [
            ("tests/test_cart.py", "", test),
            ("src/__snapshots__/cart.js.snap", "", test),
            ("pkg/testdata/in.json", "", test),
            (
                "tests/conftest.py",
                "@pytest.fixture\ndef cart(): ...",
                test,
            ),
            (
                "conftest.py",
                "def pytest_collection_modifyitems(items): ...",
                runner,
            ),
            ("cart_test.go", "func TestMain(m *testing.M) {}", runner),
            ("pytest/__main__.py", "", runner),
            (".cargo/config.toml", "", runner),
            ("web/vitest.config.ts", "", runner),
            (
                "src/cart.rs",
                "#[test]\nfn adds() {}",
                Some(TestFileKind::InlineTests),
            ),
            ("src/contest.py", "", None),
        ] {
            assert_eq!(kind(&changed(path, "", text), false), expected, "{path}");
        }
        assert_eq!(
            kind(&changed("tests/conftest.py", "", "x = 1"), true),
            runner
        );
        assert_eq!(kind(&changed("report/go.mod", "", "go 1"), true), runner);
        let helper = changed("support/snapshot.js", "require('node:assert')", "");
        assert_eq!(kind(&helper, false), test);
        assert_eq!(kind(&changed("support/ticket.js", "x", ""), false), None);
    }

    #[test]
    fn new_inline_tests_are_put_behind_the_old_code_only_if_no_code_follows_them() {
        let tests = "#[cfg(test)]\nmod tests {\n    fn new() {}\n}\n";
        let file = changed(
            "a.rs",
            "fn old() {}\n",
            &format!("fn fixed() {{}}\n{tests}"),
        );
        assert_eq!(
            old_code_with_new_tests(&file),
            Some(format!("fn old() {{}}\n{tests}"))
        );

        let file = changed(
            "a.rs",
            "fn old() {}\n",
            &format!("{tests}fn fixed() {{}}\n"),
        );
        assert_eq!(old_code_with_new_tests(&file), None);
    }
}
