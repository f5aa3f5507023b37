//! Proposes a project's setup and check from its lockfile. Nothing here runs them.

use std::path::Path;

use super::files::Store;

#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    /// The file that it was taken from.
    pub source: &'static str,
    pub setup: Option<String>,
    pub check: Option<String>,
}

/// A lockfile, the command that installs exactly what it names, and the one that runs the tests.
const KINDS: [(&str, &str, &str); 15] = [
    ("Cargo.lock", "cargo fetch --locked", "cargo test --locked"),
    ("go.sum", "go mod download", "go test ./..."),
    ("uv.lock", "uv sync --locked", "uv run pytest"),
    ("poetry.lock", "poetry install", "poetry run pytest"),
    ("Pipfile.lock", "pipenv sync --dev", "pipenv run pytest"),
    ("Gemfile.lock", "bundle install", "bundle exec rake"),
    ("composer.lock", "composer install", "vendor/bin/phpunit"),
    ("mix.lock", "mix deps.get", "mix test"),
    (
        "pnpm-lock.yaml",
        "pnpm install --frozen-lockfile",
        "pnpm test",
    ),
    ("yarn.lock", "yarn install --frozen-lockfile", "yarn test"),
    ("bun.lock", "bun install --frozen-lockfile", "bun run test"),
    ("bun.lockb", "bun install --frozen-lockfile", "bun run test"),
    ("package-lock.json", "npm ci", "npm test"),
    // Libraries often keep no lockfile.
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
];

/// From the files of a commit, since a fresh worktree has no others.
pub fn propose(files: &impl Store) -> Option<Proposal> {
    let top = files.list(Path::new("")).ok()?;
    let has = |name: &str| top.iter().any(|entry| entry.path == Path::new(name));
    let (source, setup, check) = KINDS.into_iter().find(|(name, ..)| has(name))?;
    // Yarn 2 renamed the option, and is known by this file.
    let setup = if source == "yarn.lock" && has(".yarnrc.yml") {
        "yarn install --immutable"
    } else {
        setup
    };
    let steps = has(".gitmodules")
        .then_some("git submodule update --init --recursive")
        .into_iter()
        .chain([setup]);
    let setup = steps
        .filter(|step| !step.is_empty())
        .collect::<Vec<_>>()
        .join(" && ");
    let is_node = ["pnpm", "yarn", "bun", "npm"]
        .iter()
        .any(|tool| check.starts_with(tool));
    let check = (!is_node || has_test_script(files)).then(|| check.into());
    Some(Proposal {
        source,
        setup: Some(setup).filter(|setup| !setup.is_empty()),
        check,
    })
}

/// `npm init` writes one that only fails.
fn has_test_script(files: &impl Store) -> bool {
    let package = files.text(Path::new("package.json")).unwrap_or_default();
    let package: serde_json::Value = serde_json::from_str(&package).unwrap_or_default();
    package["scripts"]["test"]
        .as_str()
        .is_some_and(|script| !script.contains("no test specified"))
}
