//! Holds the layout that docs/architecture.md describes, by reading the source.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may use those of its own layer and of the layers after it.
const LAYERS: [&[&str]; 19] = [
    &["cli"],
    &["ui"],
    &["actions"],
    &["board"],
    &["kernel"],
    &["room"],
    &["exec"],
    &["agent"],
    &["hook"],
    &["notice"],
    &["pages"],
    &["audit", "proof"],
    &["rules"],
    &["spend"],
    &["sources"],
    &["record"],
    &["git"],
    &["process"],
    &[
        "config", "model", "log", "disk", "clock", "secrets", "error", "Error", "Result",
    ],
];

/// These are no part of the product, and may use anything.
const OUTSIDE_LAYERS: [&str; 5] = ["lib", "main", "testing", "fuzz", "tests"];

struct SourceFile {
    path: PathBuf,
    module: String,
    /// Its code, without comments and without its tests.
    code: String,
}

fn source_files() -> Vec<SourceFile> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = Vec::new();
    let mut folders = vec![root.clone()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let inner = path.strip_prefix(&root).unwrap().with_extension("");
            if inner
                .iter()
                .any(|part| OUTSIDE_LAYERS.iter().any(|name| part == *name))
            {
                continue;
            }
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let module = inner.iter().next().unwrap().to_str().unwrap().to_owned();
                files.push(SourceFile {
                    code: product_code(&path),
                    module,
                    path,
                });
            }
        }
    }
    assert!(files.len() > 100, "the source was not found");
    files
}

fn product_code(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    let before_tests = text.split("mod tests {").next().unwrap();
    let code_lines = before_tests
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    code_lines.collect::<Vec<_>>().join("\n")
}

fn layer_of(module: &str) -> usize {
    let layer = LAYERS.iter().position(|layer| layer.contains(&module));
    layer.unwrap_or_else(|| panic!("`{module}` has no place in the layout"))
}

/// Lists what the code names after `crate::`, be that one path or a group of them in braces.
fn modules_named(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for after_crate in code.split("crate::").skip(1) {
        let Some(group) = after_crate.strip_prefix('{') else {
            names.push(first_word(after_crate));
            continue;
        };
        names.push(first_word(group));
        let mut depth = 0;
        for (position, character) in group.char_indices() {
            match character {
                '{' => depth += 1,
                '}' if depth == 0 => break,
                '}' => depth -= 1,
                ',' if depth == 0 => names.push(first_word(&group[position + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn first_word(text: &str) -> &str {
    let mut words = text
        .trim_start()
        .split(|c: char| !c.is_alphanumeric() && c != '_');
    words.next().unwrap_or_default()
}

#[test]
fn the_reader_of_imports_sees_into_groups() {
    let code = "use crate::{Error, git::{refs, work},\n ui,\n};\nlet now = crate::clock::now();";
    assert_eq!(modules_named(code), ["Error", "git", "ui", "clock"]);
}

#[test]
fn imports_point_down_the_layout() {
    let mut upward = Vec::new();
    for file in source_files() {
        for module in modules_named(&file.code) {
            if layer_of(module) < layer_of(&file.module) {
                upward.push(format!("{} uses {module}", file.path.display()));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn only_git_names_git2() {
    let mut files = source_files();
    files.retain(|file| file.module != "git" && file.code.contains("git2"));
    let paths: Vec<_> = files.iter().map(|file| &file.path).collect();
    assert!(paths.is_empty(), "{paths:#?}");
}

#[test]
fn only_agent_and_config_tell_the_vendors_apart() {
    let mut files = source_files();
    files.retain(|file| {
        !["agent", "config"].contains(&file.module.as_str()) && file.code.contains("AgentKind")
    });
    let paths: Vec<_> = files.iter().map(|file| &file.path).collect();
    assert!(paths.is_empty(), "{paths:#?}");
}
