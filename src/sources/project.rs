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
    /// The command that fetches the dependencies, since a check has no network.
    install: &'static str,
    test: &'static str,
}

/// The first of these whose file the project has is used.
const PACKAGE_MANAGERS: &[PackageManager] = &[
    PackageManager {
        file: "Cargo.lock",
        install: "cargo fetch --locked",
        test: "cargo test --locked",
    },
    PackageManager {
        file: "go.sum",
        install: "go mod download",
        test: "go test ./...",
    },
    PackageManager {
        file: "uv.lock",
        install: "uv sync --locked",
        test: "uv run pytest",
    },
    PackageManager {
        file: "poetry.lock",
        install: "poetry install",
        test: "poetry run pytest",
    },
    PackageManager {
        file: "Pipfile.lock",
        install: "pipenv sync --dev",
        test: "pipenv run pytest",
    },
    PackageManager {
        file: "Gemfile.lock",
        install: "bundle install",
        test: "bundle exec rake",
    },
    PackageManager {
        file: "composer.lock",
        install: "composer install",
        test: "vendor/bin/phpunit",
    },
    PackageManager {
        file: "mix.lock",
        install: "mix deps.get",
        test: "mix test",
    },
    PackageManager {
        file: "pnpm-lock.yaml",
        install: "pnpm install --frozen-lockfile",
        test: "pnpm test",
    },
    PackageManager {
        file: "yarn.lock",
        install: "yarn install --frozen-lockfile",
        test: "yarn test",
    },
    PackageManager {
        file: "bun.lock",
        install: "bun install --frozen-lockfile",
        test: "bun run test",
    },
    PackageManager {
        file: "bun.lockb",
        install: "bun install --frozen-lockfile",
        test: "bun run test",
    },
    PackageManager {
        file: "package-lock.json",
        install: "npm ci",
        test: "npm test",
    },
    // Libraries often keep no lockfile.
    PackageManager {
        file: "Cargo.toml",
        install: "cargo fetch",
        test: "cargo test",
    },
    PackageManager {
        file: "go.mod",
        install: "go mod download",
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

    // This file marks Yarn 2 or later, which has another name for `--frozen-lockfile`.
    let is_new_yarn = manager.file == "yarn.lock" && has_file(".yarnrc.yml");
    let install = if is_new_yarn {
        "yarn install --immutable"
    } else {
        manager.install
    };

    let needs_test_script = ["pnpm", "yarn", "bun", "npm"]
        .iter()
        .any(|program| manager.test.split(' ').next() == Some(program));
    let can_test = !needs_test_script || has_test_script(files);

    Some(ProposedCommands {
        source: manager.file,
        setup: Some(install.into()),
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
