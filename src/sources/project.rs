//! Proposes a project's setup and check commands from its lockfile. Nothing here runs them.

use std::path::Path;

use super::files::FileSource;

#[derive(Debug, Clone, PartialEq)]
pub struct ProposedCommands {
    /// The name of the file from which the commands were inferred.
    pub source: &'static str,
    pub setup: Option<String>,
    pub check: Option<String>,
}

struct PackageManager {
    /// The file at the top of a project that shows this package manager to be in use.
    file: &'static str,
    /// The command that installs exactly what the lockfile names.
    install: Option<&'static str>,
    test: &'static str,
}

/// The first of these whose file the project has is used.
const PACKAGE_MANAGERS: &[PackageManager] = &[
    PackageManager {
        file: "Cargo.lock",
        install: Some("cargo fetch --locked"),
        test: "cargo test --locked",
    },
    PackageManager {
        file: "go.sum",
        install: Some("go mod download"),
        test: "go test ./...",
    },
    PackageManager {
        file: "uv.lock",
        install: Some("uv sync --locked"),
        test: "uv run pytest",
    },
    PackageManager {
        file: "poetry.lock",
        install: Some("poetry install"),
        test: "poetry run pytest",
    },
    PackageManager {
        file: "Pipfile.lock",
        install: Some("pipenv sync --dev"),
        test: "pipenv run pytest",
    },
    PackageManager {
        file: "Gemfile.lock",
        install: Some("bundle install"),
        test: "bundle exec rake",
    },
    PackageManager {
        file: "composer.lock",
        install: Some("composer install"),
        test: "vendor/bin/phpunit",
    },
    PackageManager {
        file: "mix.lock",
        install: Some("mix deps.get"),
        test: "mix test",
    },
    PackageManager {
        file: "pnpm-lock.yaml",
        install: Some("pnpm install --frozen-lockfile"),
        test: "pnpm test",
    },
    PackageManager {
        file: "yarn.lock",
        install: Some("yarn install --frozen-lockfile"),
        test: "yarn test",
    },
    PackageManager {
        file: "bun.lock",
        install: Some("bun install --frozen-lockfile"),
        test: "bun run test",
    },
    PackageManager {
        file: "bun.lockb",
        install: Some("bun install --frozen-lockfile"),
        test: "bun run test",
    },
    PackageManager {
        file: "package-lock.json",
        install: Some("npm ci"),
        test: "npm test",
    },
    // Libraries often keep no lockfile.
    PackageManager {
        file: "Cargo.toml",
        install: None,
        test: "cargo test",
    },
    PackageManager {
        file: "go.mod",
        install: None,
        test: "go test ./...",
    },
];

/// Proposes the commands for a project, if it uses a known package manager.
///
/// `files` should be those of a commit, since a fresh worktree has no others.
pub fn propose(files: &impl FileSource) -> Option<ProposedCommands> {
    let entries = files.list(Path::new("")).ok()?;
    let has_file = |name: &str| entries.iter().any(|entry| entry.path == Path::new(name));
    let manager = PACKAGE_MANAGERS
        .iter()
        .find(|manager| has_file(manager.file))?;

    let mut setup_steps = Vec::new();
    if has_file(".gitmodules") {
        setup_steps.push("git submodule update --init --recursive");
    }
    if manager.file == "yarn.lock" && has_file(".yarnrc.yml") {
        // This file marks Yarn 2 or later, which has another name for `--frozen-lockfile`.
        setup_steps.push("yarn install --immutable");
    } else if let Some(install) = manager.install {
        setup_steps.push(install);
    }

    let needs_test_script = ["pnpm", "yarn", "bun", "npm"]
        .iter()
        .any(|program| manager.test.starts_with(program));
    let can_test = !needs_test_script || has_test_script(files);

    Some(ProposedCommands {
        source: manager.file,
        setup: (!setup_steps.is_empty()).then(|| setup_steps.join(" && ")),
        check: can_test.then(|| manager.test.into()),
    })
}

/// Returns whether `package.json` has a real test script. `npm init` writes one that only fails.
fn has_test_script(files: &impl FileSource) -> bool {
    let text = files.text(Path::new("package.json")).unwrap_or_default();
    let package: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    package["scripts"]["test"]
        .as_str()
        .is_some_and(|script| !script.contains("no test specified"))
}
