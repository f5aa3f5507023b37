//! Finds the scripts of a tree that a shell command runs.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::manifests::{scripts_run_by, value_at};
use super::{MAX_FILE_BYTES, Paths, normalize};
use crate::Result;
use crate::git::Repo;
use crate::git::edits::{self, Edit};
use crate::model::ObjectId;
use crate::rules::test_files::RECIPE_FILES;

/// These run the file that follows them.
const INTERPRETERS: [&str; 15] = [
    "sh", "bash", "dash", "zsh", ".", "source", "python", "python3", "node", "tsx", "ts-node",
    "ruby", "perl", "php", "pwsh",
];

/// These only come before the real command.
const PREFIXES: [&str; 14] = [
    "env", "exec", "time", "nice", "uv", "poetry", "pipenv", "pdm", "run", "npx", "if", "then",
    "do", "!",
];

const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

/// A script also runs the project's own code. So of the files that it names, only one with such a
/// word in its path is taken for more of the script.
const SCRIPT_WORDS: [&str; 9] = [
    "test", "tests", "check", "checks", "ci", "lint", "verify", "spec", "scripts",
];

/// A package manager runs these scripts of `package.json` when it installs.
const LIFECYCLE_SCRIPTS: [&str; 7] = [
    "preinstall",
    "install",
    "postinstall",
    "prepublish",
    "preprepare",
    "prepare",
    "postprepare",
];

/// An install runs these files, or lets them say what to run and where to send a credential.
const INSTALL_FILES: [&str; 12] = [
    "setup.py",
    "hatch_build.py",
    "build.py",
    "binding.gyp",
    ".pnpmfile.cjs",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "Gemfile",
    "mix.exs",
    "build.gradle",
    "build.gradle.kts",
];

struct Search<'a> {
    repo: &'a Repo,
    tree: &'a ObjectId,
    /// Every file that a script names is followed, whatever its name.
    follows_all: bool,
    found: Paths,
    visited_packages: Paths,
}

/// Returns the scripts in `tree` that a check names, with those that they go on to.
pub fn named_scripts(repo: &Repo, command: &str, tree: &ObjectId) -> Paths {
    let mut search = Search::new(repo, tree, false);
    search.read_lines(command, Path::new(""), true);
    search.found
}

/// Names the files that differ from the base's, and whose code a setup would run.
pub fn changed_install_scripts(
    repo: &Repo,
    setup: &str,
    base: &ObjectId,
    tree: &ObjectId,
) -> Result<Vec<String>> {
    let mut search = Search::new(repo, tree, true);
    search.read_lines(setup, Path::new(""), true);
    let package = search.package_in(Path::new(""));
    for name in LIFECYCLE_SCRIPTS {
        search.read_lines(
            package["scripts"][name].as_str().unwrap_or_default(),
            Path::new(""),
            true,
        );
    }

    let mut changed = edits::between(repo, base, tree, &|_| false)?;
    changed.retain(|edit| {
        !edit.removes_file() && (search.found.contains(&edit.path) || changes_install(repo, edit))
    });
    Ok(changed
        .iter()
        .map(|edit| edit.path.to_string_lossy().into_owned())
        .collect())
}

fn changes_install(repo: &Repo, edit: &Edit) -> bool {
    let texts = || {
        [
            edit.old_text(repo, MAX_FILE_BYTES),
            edit.new_text(repo, MAX_FILE_BYTES),
        ]
        .map(Result::unwrap_or_default)
    };
    match &*edit.path.file_name().unwrap_or_default().to_string_lossy() {
        "package.json" => {
            let [old, new] =
                texts().map(|text| serde_json::from_str::<Value>(&text).unwrap_or_default());
            LIFECYCLE_SCRIPTS
                .iter()
                .any(|name| old["scripts"][name] != new["scripts"][name])
        }
        "pyproject.toml" => {
            let [old, new] = texts().map(|text| text.parse::<toml::Table>().unwrap_or_default());
            let keys: [&[&str]; 3] = [
                &["build-system"],
                &["tool", "hatch", "build"],
                &["tool", "poetry", "build"],
            ];
            keys.iter()
                .any(|key| value_at(&old, key) != value_at(&new, key))
        }
        name => INSTALL_FILES.contains(&name) || name.ends_with(".gemspec"),
    }
}

impl<'a> Search<'a> {
    fn new(repo: &'a Repo, tree: &'a ObjectId, follows_all: bool) -> Self {
        Self {
            repo,
            tree,
            follows_all,
            found: Paths::new(),
            visited_packages: Paths::new(),
        }
    }

    /// `is_named` says that the lines are the command itself, and not those of a script.
    fn read_lines(&mut self, lines: &str, folder: &Path, is_named: bool) {
        let mut folder = folder.to_owned();
        for command in lines.split(['\n', ';', '&', '|', '(', ')']) {
            let words: Vec<_> = command
                .split_whitespace()
                .map(|word| word.trim_matches(['"', '\'', '@']))
                .skip_while(|word| {
                    PREFIXES.contains(word) || word.contains('=') || word.starts_with('-')
                })
                .collect();
            match words[..] {
                ["cd", to, ..] => folder = normalize(&folder.join(to)).unwrap_or(folder),
                [program, ..] if PACKAGE_MANAGERS.contains(&program) => {
                    self.read_package(command, &folder)
                }
                [program, ref arguments @ ..] if INTERPRETERS.contains(&program) => {
                    if let Some(script) = script_among(arguments) {
                        self.add(folder.join(script), &folder, is_named);
                    }
                }
                [program, ..] if program.contains('/') => {
                    self.add(folder.join(program), &folder, is_named)
                }
                [program, ..] => {
                    for (_, name) in RECIPE_FILES.iter().filter(|(runner, _)| *runner == program) {
                        self.add(folder.join(name), &folder, true);
                    }
                }
                [] => {}
            }
        }
    }

    fn package_in(&self, folder: &Path) -> Value {
        let text = self.repo.file_text(self.tree, &folder.join("package.json"));
        serde_json::from_str(&text.unwrap_or_default()).unwrap_or_default()
    }

    fn read_package(&mut self, command: &str, folder: &Path) {
        if !self.visited_packages.insert(folder.into()) {
            return;
        }
        let package = self.package_in(folder);
        for name in scripts_run_by(command, &package) {
            // An install does not run the tests.
            if !(self.follows_all && name == "test") {
                self.read_lines(
                    package["scripts"][name].as_str().unwrap_or_default(),
                    folder,
                    false,
                );
            }
        }
    }

    fn add(&mut self, path: PathBuf, folder: &Path, is_named: bool) {
        let Some(path) = normalize(&path) else { return };
        let name = path.to_string_lossy().to_lowercase();
        let is_script = name
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| SCRIPT_WORDS.contains(&word));
        if (is_named || is_script || self.follows_all)
            && let Some(text) = self.repo.file_text(self.tree, &path)
            && self.found.insert(path)
        {
            self.read_lines(&text, folder, false);
        }
    }
}

/// The script that an interpreter gets. After an option such as `-m`, `-c` or `--test`, what follows
/// is none.
fn script_among<'w>(arguments: &[&'w str]) -> Option<&'w str> {
    let is_plain_option =
        |word: &&&str| word.starts_with('-') && !matches!(**word, "-m" | "-c" | "--test");
    arguments
        .iter()
        .find(|word| !is_plain_option(word))
        .copied()
}
