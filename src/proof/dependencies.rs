//! Lists the packages that a change adds to the project's manifests. An agent installs without
//! asking, so the merge is where a person sees them.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::git::Repo;
use crate::model::{FileDiff, NewDependencies, ObjectId};

/// Returns the names of the packages in a manifest's text.
type Reader = fn(&str) -> BTreeSet<String>;

/// Returns what each of these files names at `new`, and did not name at `old`.
pub fn new_dependencies(
    repo: &Repo,
    old: &ObjectId,
    new: &ObjectId,
    files: &[FileDiff],
) -> Vec<NewDependencies> {
    let mut added = Vec::new();
    for file in files.iter().filter(|file| !file.is_state) {
        let Some(read) = reader_for(&file.path) else {
            continue;
        };
        let names_at = |commit| read(&repo.file_text(commit, &file.path).unwrap_or_default());
        let names = Vec::from_iter(&names_at(new) - &names_at(old));
        if !names.is_empty() {
            added.push(NewDependencies {
                manifest: file.path.clone(),
                names,
            });
        }
    }
    added
}

fn reader_for(path: &Path) -> Option<Reader> {
    let name = path.file_name()?.to_str()?;
    let is_requirements = (name.ends_with(".txt") || name.ends_with(".in"))
        && (name.contains("requirements") || path.parent()?.ends_with("requirements"));
    Some(match name {
        "package.json" | "composer.json" => in_json,
        "Cargo.toml" | "pyproject.toml" | "Pipfile" => in_toml,
        "go.mod" => in_go_mod,
        "Gemfile" => in_gemfile,
        _ if is_requirements => |text| text.lines().filter_map(required_name).collect(),
        _ => return None,
    })
}

fn in_json(text: &str) -> BTreeSet<String> {
    let manifest: Value = serde_json::from_str(text).unwrap_or_default();
    let mut names = BTreeSet::new();
    for (key, table) in manifest.as_object().into_iter().flatten() {
        if !key.to_ascii_lowercase().ends_with("dependencies") && !key.starts_with("require") {
            continue;
        }
        for (name, version) in table.as_object().into_iter().flatten() {
            // An alias or an address brings other code than the name suggests.
            let source = version.as_str().filter(|text| text.contains([':', '/']));
            names.insert(with_source(name, source));
        }
    }
    names
}

fn with_source(name: &str, source: Option<&str>) -> String {
    match source {
        Some(source) => format!("{name} ({source})"),
        None => name.into(),
    }
}

fn in_toml(text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    collect_from_table(&text.parse().unwrap_or_default(), &mut names);
    names
}

/// Cargo and Poetry have a key for each package. Python's standards have lists, alone or by group.
fn collect_from_table(table: &toml::Table, names: &mut BTreeSet<String>) {
    for (key, value) in table {
        let is_pipfile_table = matches!(key.as_str(), "packages" | "dev-packages")
            && value.is_table()
            && value.get("find").is_none();
        let lists_packages = key.ends_with("dependencies")
            || is_pipfile_table
            || matches!(key.as_str(), "dependency-groups" | "requires");
        match value {
            toml::Value::Array(list) if lists_packages => names.extend(required_names(list)),
            toml::Value::Table(packages) if lists_packages => {
                for (name, details) in packages {
                    match details.as_array() {
                        Some(group) if !group.iter().any(is_poetry_constraint) => {
                            names.extend(required_names(group));
                        }
                        _ if name == "python" => {}
                        _ => {
                            let source = details.get("git").or(details.get("package"));
                            names.insert(with_source(name, source.and_then(toml::Value::as_str)));
                        }
                    }
                }
            }
            toml::Value::Table(inner) => collect_from_table(inner, names),
            _ => {}
        }
    }
}

fn is_poetry_constraint(item: &toml::Value) -> bool {
    item.get("version").is_some()
}

fn required_names(list: &[toml::Value]) -> impl Iterator<Item = String> {
    list.iter().filter_map(|item| required_name(item.as_str()?))
}

/// The package of a Python requirement such as `Requests[socks]>=2`. One with an address stays whole.
fn required_name(requirement: &str) -> Option<String> {
    let requirement = requirement.split(" #").next()?.trim();
    let requirement = requirement.strip_prefix("-e ").unwrap_or(requirement);
    if !requirement.starts_with(char::is_alphanumeric) {
        return None;
    }
    if requirement.contains("://") {
        return Some(requirement.into());
    }
    let mut parts = requirement.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    Some(parts.next()?.to_lowercase().replace(['_', '.'], "-"))
}

fn in_go_mod(text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let mut is_in_block = false;
    for line in text.lines() {
        let module = match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["require", "(", ..] | ["require(", ..] => {
                is_in_block = true;
                continue;
            }
            [")", ..] => {
                is_in_block = false;
                continue;
            }
            ["require", module, ..] => module,
            [module, ..] if is_in_block && !module.starts_with("//") => module,
            _ => continue,
        };
        names.insert(module.into());
    }
    names
}

fn in_gemfile(text: &str) -> BTreeSet<String> {
    let name = |line: &str| {
        let mut parts = line.trim_start().strip_prefix("gem ")?.split(['"', '\'']);
        parts.nth(1).map(String::from)
    };
    text.lines().filter_map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_manifest_gives_its_packages_without_their_versions() {
        for (file, text, expected) in [
            (
                "web/package.json",
                r#"{"scripts": {"a": "b"}, "dependencies": {"zod": "^3"},
                    "devDependencies": {"vite": "npm:other@1"}}"#,
                "vite (npm:other@1), zod",
            ),
            (
                "Cargo.toml",
                "[package]\nname = 'a'\n[dependencies]\nryu = '1'\n\
                 [target.'cfg(unix)'.dev-dependencies]\nnix = { git = 'https://git.test/nix' }",
                "nix (https://git.test/nix), ryu",
            ),
            (
                "pyproject.toml",
                "[project]\ndependencies = ['Typing_Extensions[x]>=4']\n\
                 [dependency-groups]\ndev = ['ruff', { include-group = 'b' }]\n\
                 [tool.poetry.dependencies]\npython = '3'\nattrs = '1'\n\
                 [tool.setuptools.packages.find]\nwhere = ['src']",
                "attrs, ruff, typing-extensions",
            ),
            (
                "requirements/dev.txt",
                "# tools\n-r base.txt\nsix==1.16 # old\n    --hash=sha256:0",
                "six",
            ),
            (
                "go.mod",
                "module a.test/m\nrequire b.test/x v1\nrequire (\n\tc.test/y v2 // indirect\n)\ngo 1",
                "b.test/x, c.test/y",
            ),
            ("Gemfile", "source 'x'\n  gem \"rake\", '~> 13'", "rake"),
            ("package.json", "{ broken", ""),
        ] {
            let names = reader_for(file.as_ref()).unwrap()(text);
            assert_eq!(Vec::from_iter(names).join(", "), expected, "{file}");
        }
    }
}
