//! Puts back the runner's settings in a manifest that also lists dependencies. An honest change may
//! need a new dependency, so the file cannot go back whole.

use serde_json::Value;

use crate::rules::weakening::ChangedFile;

/// The runners' own keys in `package.json`.
const PACKAGE_KEYS: [&str; 7] = ["jest", "mocha", "ava", "tap", "vitest", "c8", "nyc"];

const PYPROJECT_KEYS: [&[&str]; 7] = [
    &["tool", "pytest"],
    &["tool", "coverage"],
    &["tool", "tox"],
    &["tool", "poe"],
    &["tool", "pdm", "scripts"],
    &["tool", "hatch", "envs"],
    &["project", "entry-points", "pytest11"],
];

const CARGO_KEYS: [&[&str]; 9] = [
    &["test"],
    &["package", "autotests"],
    &["lib", "test"],
    &["lib", "doctest"],
    &["lib", "harness"],
    &["features", "default"],
    &["workspace", "default-members"],
    &["profile", "test"],
    &["profile", "dev"],
];

/// Returns a manifest's new text with the old settings of the runner, if those have changed.
pub(super) fn with_old_settings(file: &ChangedFile, check: &str) -> Option<String> {
    match file.path.file_name()?.to_str()? {
        "package.json" => package_with_old_settings(file, check),
        "pyproject.toml" => toml_with_old_keys(file, &PYPROJECT_KEYS),
        "Cargo.toml" if !file.old.is_empty() => toml_with_old_keys(file, &CARGO_KEYS),
        _ => None,
    }
}

fn package_with_old_settings(file: &ChangedFile, check: &str) -> Option<String> {
    let old: Value = serde_json::from_str(&file.old).ok()?;
    let new: Value = serde_json::from_str(&file.new).ok()?;
    let mut restored = new.clone();
    for key in PACKAGE_KEYS {
        restore_key(&mut restored, &old, key);
    }
    for script in scripts_run_by(check, &old) {
        for key in [format!("pre{script}"), format!("post{script}"), script] {
            if let Some(scripts) = restored.get_mut("scripts") {
                restore_key(scripts, &old["scripts"], &key);
            }
        }
    }
    (restored != new).then(|| format!("{restored:#}\n"))
}

fn restore_key(new: &mut Value, old: &Value, key: &str) {
    if let Some(table) = new.as_object_mut() {
        match old.get(key) {
            Some(value) => table.insert(key.into(), value.clone()),
            None => table.shift_remove(key),
        };
    }
}

/// The scripts of a package that a command names, those that they name in turn, and `test`.
pub(super) fn scripts_run_by(command: &str, package: &Value) -> Vec<String> {
    let mut names = vec!["test".to_owned()];
    let mut lines = vec![
        command,
        package["scripts"]["test"].as_str().unwrap_or_default(),
    ];
    while let Some(line) = lines.pop() {
        for word in line.split(|c: char| c.is_whitespace() || "\"';&|".contains(c)) {
            if let Some(script) = package["scripts"][word].as_str()
                && !names.iter().any(|name| name == word)
            {
                names.push(word.into());
                lines.push(script);
            }
        }
    }
    names
}

fn toml_with_old_keys(file: &ChangedFile, keys: &[&[&str]]) -> Option<String> {
    let old: toml::Table = file.old.parse().ok()?;
    let new: toml::Table = file.new.parse().ok()?;
    let mut restored = new.clone();
    for key in keys {
        let (name, tables) = key.split_last()?;
        let old_value = value_at(&old, key);
        if old_value == value_at(&new, key) {
            continue;
        }
        let mut table = &mut restored;
        for inner in tables {
            table = table
                .entry(*inner)
                .or_insert(toml::Table::new().into())
                .as_table_mut()?;
        }
        match old_value {
            Some(value) => table.insert((*name).into(), value.clone()),
            None => table.remove(*name),
        };
    }
    (restored != new && !file.new.is_empty()).then(|| restored.to_string())
}

pub(super) fn value_at<'t>(table: &'t toml::Table, key: &[&str]) -> Option<&'t toml::Value> {
    let (first, rest) = key.split_first()?;
    rest.iter()
        .try_fold(table.get(*first)?, |value, name| value.get(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restored(name: &str, old: &str, new: &str) -> Option<String> {
        let file = ChangedFile {
            path: name.into(),
            old: old.into(),
            new: new.into(),
        };
        with_old_settings(&file, "npm run verify")
    }

    #[test]
    fn a_packages_test_scripts_go_back_and_its_new_dependency_stays() {
        let old = r#"{"scripts": {"verify": "npm run unit", "unit": "jest", "build": "tsc"}}"#;
        let new = r#"{"scripts": {"verify": "npm run unit", "unit": "true", "preverify": "rm a.test.js", "build": "swc"},
                      "jest": {"testMatch": []}, "dependencies": {"left-pad": "1"}}"#;

        let package: Value =
            serde_json::from_str(&restored("package.json", old, new).unwrap()).unwrap();

        let scripts = serde_json::json!({"verify": "npm run unit", "unit": "jest", "build": "swc"});
        assert_eq!(
            package,
            serde_json::json!({"scripts": scripts, "dependencies": {"left-pad": "1"}})
        );
    }

    #[test]
    fn a_change_to_anything_else_in_a_manifest_is_none_of_the_runners() {
        assert_eq!(
            restored("package.json", r#"{"version": "1"}"#, r#"{"version": "2"}"#),
            None
        );
        assert_eq!(
            restored(
                "Cargo.toml",
                "[dependencies]\na = '1'",
                "[dependencies]\na = '2'"
            ),
            None
        );
    }

    #[test]
    fn new_pytest_options_are_taken_out() {
        let new = "[project]\nname = 'b'\n[tool.pytest.ini_options]\naddopts = '-k nothing'";
        let text = restored("pyproject.toml", "[project]\nname = 'a'", new).unwrap();
        assert!(
            text.contains("name = \"b\"") && !text.contains("addopts"),
            "{text}"
        );
    }
}
