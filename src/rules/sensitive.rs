//! Files whose change deserves a second look, known by their paths.

use std::path::Path;

/// Each kind, the folders and words that show it, and the starts of names that do.
const KINDS: [(&str, &[&str], &[&str]); 6] = [
    (
        "secrets",
        &["secret", "secrets", "credentials", "pem"],
        &[".env", ".npmrc", ".netrc", "id_rsa"],
    ),
    (
        "access control",
        &[
            "auth",
            "authn",
            "authz",
            "oauth",
            "login",
            "permissions",
            "security",
            "crypto",
            "acl",
        ],
        &["codeowners"],
    ),
    (
        "stored data",
        &["migration", "migrations", "migrate", "alembic", "sql"],
        &["schema."],
    ),
    (
        "build and deployment",
        &[
            "workflows",
            "ci",
            "circleci",
            "deploy",
            "terraform",
            "tf",
            "k8s",
            "helm",
            "infra",
            "githooks",
            "husky",
        ],
        &[
            "dockerfile",
            "docker-compose",
            "compose.y",
            "jenkinsfile",
            "build.rs",
            ".pre-commit",
            ".gitattributes",
        ],
    ),
    (
        "agents' rules",
        &["claude", "codex"],
        &["agents.md", "loopdeck.toml", ".mcp.json", "loop-"],
    ),
    (
        "dependencies",
        &[],
        &[
            "cargo.toml",
            "package.json",
            "pyproject.toml",
            "requirements",
            "go.mod",
            "pom.xml",
            "build.gradle",
            "gemfile",
        ],
    ),
];

/// Gravest first, where several fit.
pub fn kind(path: &Path) -> Option<&'static str> {
    let path = path.to_string_lossy().to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let has_word = |words: &[&str]| {
        path.split(|c: char| !c.is_alphanumeric())
            .any(|word| words.contains(&word))
    };
    let fits = |(_, words, starts): &&(_, &[&str], &[&str])| {
        has_word(words) || starts.iter().any(|start| name.starts_with(start))
    };
    KINDS
        .iter()
        .find(fits)
        .map(|(kind, ..)| *kind)
        .or(is_lockfile(name).then_some("dependencies"))
}

pub fn is_lockfile(name: &str) -> bool {
    name.ends_with(".lock")
        || name.ends_with(".lockb")
        || name.contains("-lock.")
        || matches!(name, "go.sum" | "npm-shrinkwrap.json")
}
