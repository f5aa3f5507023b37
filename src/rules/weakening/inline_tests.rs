//! Tells a source file's own code from the tests inside it, and says which of the two has changed.

use super::paths::{SourceKind, language_of};
use super::source::{Code, Language, TokenKind, TokenRange, find_scopes};
use super::{ChangedFile, compare, default_features, read_both_sides};

const TEST_ONLY_ATTRIBUTE: [&str; 7] = ["#", "[", "cfg", "(", "test", ")", "]"];

/// The words that start an item which ends with its braces or with a semicolon.
const ITEM_WORDS: [&str; 9] = [
    "pub", "use", "mod", "fn", "impl", "struct", "enum", "const", "static",
];

/// A test, or something that tests rely on, which a change has altered or taken away.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChangedTest {
    pub file: String,
    /// This is a line of the old file if the test is gone, and otherwise of the new one.
    pub line: u32,
    pub name: String,
}

/// Returns the old tests, and the helpers and constants beside them, that are no longer as they
/// were, in order of file and line. To move, rename or reformat one, or to add assertions to it, is
/// not to change it.
pub fn changed_tests(changed_files: &[ChangedFile]) -> Vec<ChangedTest> {
    let default_features = default_features(changed_files);
    let (old_files, new_files) = read_both_sides(changed_files, &default_features);
    let mut changed = compare::changed_tests(&old_files, &new_files);
    for changed_file in changed_files {
        changed.extend(unhooked_modules(changed_file));
    }
    changed.sort();
    changed
}

/// Returns whether a change goes beyond a source file's inline tests, comments and layout. For any
/// other file, it returns whether the text differs.
pub fn changes_code(changed_file: &ChangedFile) -> bool {
    let ChangedFile { path, old, new } = changed_file;
    old != new
        && language_of(path)
            .is_none_or(|language| code_texts(old, language) != code_texts(new, language))
}

fn is_rust(changed_file: &ChangedFile) -> bool {
    SourceKind::of(&changed_file.path).is_some_and(|kind| kind.language == Language::Rust)
}

/// Each token comes with its line's indent where that has a meaning.
fn code_texts(text: &str, language: Language) -> Vec<(TokenKind, &str, Option<u16>)> {
    let code = Code::read(text, language);
    let is_python = language == Language::Python;
    let mut texts = Vec::new();
    for index in tokens_outside_tests(&code) {
        // A formatter adds and removes the comma after a list's last item.
        let is_last_comma = code.text(index) == "," && code.is(index + 1, TokenKind::CloseBracket);
        let indent = code.indent(index).filter(|_| is_python);
        let is_docstring = indent.is_some()
            && code.is(index, TokenKind::String)
            && (index == 0 || code.text_before(index) == ":");
        if !is_last_comma && !is_docstring {
            texts.push((code.tokens[index].kind, code.raw_text(index), indent));
        }
    }
    texts
}

/// Returns the tokens that are in no inline test, test module or item that only tests compile.
pub fn tokens_outside_tests(code: &Code) -> Vec<usize> {
    if code.language != Language::Rust {
        return code.all_tokens().collect();
    }
    let kind = SourceKind {
        language: code.language,
        is_test_code: false,
        is_collected: true,
    };
    let mut is_test_token = vec![false; code.tokens.len()];
    for scope in find_scopes(code, kind) {
        // A module under `cfg(not(test))` or `cfg(any(test, ...))` is a part of the program too.
        let is_test_module =
            scope.name.ends_with("tests") && !code.contains_any(scope.head.clone(), &["not"]);
        if scope.is_test() || (scope.is_test_code && is_test_module) {
            is_test_token[scope.whole()].fill(true);
        }
    }
    for start in code.all_tokens() {
        if let Some(item) = test_only_item(code, start) {
            is_test_token[item].fill(true);
        }
    }
    code.all_tokens()
        .filter(|&index| !is_test_token[index])
        .collect()
}

/// Returns the item whose `#[cfg(test)]` starts at this token.
fn test_only_item(code: &Code, start: usize) -> Option<TokenRange> {
    let mut next = start;
    for text in TEST_ONLY_ATTRIBUTE {
        if code.text(next) != text {
            return None;
        }
        next += 1;
    }
    if code.text(next) != "#" && !ITEM_WORDS.contains(&code.text(next)) {
        return None;
    }
    let mut end = code.step_over(code.find_ahead(next, &["{", ";"])?);
    if code.text(end) == ";" {
        end += 1;
    }
    Some(start..end)
}

/// Lists each `#[cfg(test)] mod name;` that is gone or has other attributes. Its tests are in a file
/// that the change need not touch.
fn unhooked_modules(changed_file: &ChangedFile) -> Vec<ChangedTest> {
    if !is_rust(changed_file) || changed_file.new.is_empty() {
        return Vec::new();
    }
    let old = Code::read(&changed_file.old, Language::Rust);
    let new = Code::read(&changed_file.new, Language::Rust);
    let kept: Vec<_> = test_module_declarations(&new)
        .map(|item| new.digest(item))
        .collect();

    let mut unhooked = Vec::new();
    for item in test_module_declarations(&old) {
        let name_token = item.end - 2;
        if !kept.contains(&old.digest(item)) {
            unhooked.push(ChangedTest {
                file: changed_file.path.to_string_lossy().into_owned(),
                line: old.line(name_token),
                name: old.text(name_token).to_owned(),
            });
        }
    }
    unhooked
}

fn test_module_declarations(code: &Code) -> impl Iterator<Item = TokenRange> {
    code.all_tokens()
        .filter_map(|start| test_only_item(code, start))
        .filter(|item| code.text(item.end - 1) == ";" && code.text(item.end - 3) == "mod")
}
