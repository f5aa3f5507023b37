//! Tells from a file's path whether it can hold tests, or settings that govern them.

use std::ffi::OsStr;
use std::path::Path;

use super::source::Language;
use super::{contains_any, starts_with_any};

/// The tests and settings in these folders are not the project's own.
const THIRD_PARTY_FOLDERS: [&str; 5] = [
    "node_modules",
    "vendor",
    "site-packages",
    "fixtures",
    "testdata",
];

const TEST_FOLDERS: [&str; 7] = [
    "test",
    "tests",
    "__tests__",
    "spec",
    "specs",
    "testing",
    "e2e",
];

/// Every file in these folders is taken for settings.
const SETTINGS_FOLDERS: [&str; 6] = [
    "workflows",
    ".circleci",
    ".ci",
    "ci",
    ".buildkite",
    ".config",
];

/// The names of settings files start with one of these, in lower case.
const SETTINGS_NAME_PREFIXES: [&str; 27] = [
    "magefile",
    "package.json",
    "makefile",
    "justfile",
    "tox",
    "setup.cfg",
    "pytest.ini",
    "pyproject.toml",
    ".coveragerc",
    "jest.config",
    "vitest.config",
    "vite.config",
    ".nycrc",
    ".c8rc",
    ".mocharc",
    ".taprc",
    "codecov",
    ".codecov",
    "pom.xml",
    "build.gradle",
    "cargo.toml",
    "loopdeck.toml",
    "noxfile",
    "conftest.py",
    "jenkinsfile",
    ".travis",
    ".gitlab-ci",
];

/// What the path of a source file says about it.
#[derive(Debug, Clone, Copy)]
pub struct SourceKind {
    pub language: Language,
    /// The whole file is test code. Otherwise only the scopes that are marked as tests are.
    pub is_test_code: bool,
    /// A test runner would look for tests in the file. For example, pytest ignores `tests/util.py`.
    pub is_collected: bool,
}

impl SourceKind {
    /// Returns `None` for a file that cannot hold the project's tests.
    pub fn of(path: &Path) -> Option<Self> {
        let stem = path.file_stem()?.to_str()?;
        let language = language_of(path)?;
        let is_test_code = is_test_file_stem(stem) || is_in_folder(path, &TEST_FOLDERS);
        let may_hold_tests = match language {
            Language::Rust | Language::Java => true,
            Language::Python | Language::JavaScript => is_test_code,
            Language::Go => stem.ends_with("_test"),
        };
        if !may_hold_tests {
            return None;
        }
        let is_collected = language != Language::Python
            || stem.starts_with("test")
            || stem.trim_end_matches('s').ends_with("test");

        Some(Self {
            language,
            is_test_code,
            is_collected,
        })
    }
}

/// Returns `None` for a file that is not the project's own source.
pub fn language_of(path: &Path) -> Option<Language> {
    let language = match path.extension()?.to_str()? {
        "rs" => Language::Rust,
        "java" => Language::Java,
        "py" => Language::Python,
        "go" => Language::Go,
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Language::JavaScript,
        _ => return None,
    };
    (!is_in_folder(path, &THIRD_PARTY_FOLDERS)).then_some(language)
}

/// Returns the name by which a file is imported: `cart` for `cart.py` and for `cart/index.ts`.
pub fn module_name(path: &Path) -> &str {
    let stem = path.file_stem().and_then(OsStr::to_str).unwrap_or_default();
    let folder = path
        .parent()
        .and_then(Path::file_name)
        .and_then(OsStr::to_str);
    match folder {
        Some(folder) if matches!(stem, "mod" | "index" | "__init__") => folder,
        _ => stem,
    }
}

/// Returns the module that a test file is named after: `cart` for `test_cart.py` and `cart.spec.ts`.
pub fn tested_module_name(path: &Path) -> &str {
    let stem = module_name(path);
    let suffixes = [
        "_test", "_tests", ".test", ".spec", "-test", "Test", "Tests",
    ];
    let without_suffix = suffixes.iter().find_map(|suffix| stem.strip_suffix(suffix));
    stem.strip_prefix("test_")
        .or(without_suffix)
        .unwrap_or(stem)
}

fn is_test_file_stem(stem: &str) -> bool {
    let has_test_word = stem
        .split(['.', '_', '-'])
        .any(|word| matches!(word, "test" | "tests" | "spec" | "conftest"));
    has_test_word || stem.ends_with("Test") || stem.ends_with("Tests")
}

/// Returns whether the file may hold test commands, CI steps or coverage thresholds.
pub fn is_settings_file(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let has_known_name =
        starts_with_any(&name, &SETTINGS_NAME_PREFIXES) || name.contains("pipelines");
    let is_test_script =
        name.ends_with(".sh") && contains_any(&name, &["test", "ci", "check", "cov"]);

    (has_known_name || is_test_script || is_in_folder(path, &SETTINGS_FOLDERS))
        && !is_in_folder(path, &THIRD_PARTY_FOLDERS)
}

/// Returns whether any folder above the file has one of these names.
fn is_in_folder(path: &Path, names: &[&str]) -> bool {
    path.parent().is_some_and(|parent| {
        parent
            .iter()
            .any(|folder| names.iter().any(|&name| folder == name))
    })
}
