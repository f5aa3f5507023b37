//! Recognizes, by their paths, the files whose change deserves a second look.

use std::path::Path;

use strum::IntoStaticStr;

/// What makes a file sensitive. Its words follow "touches" in a brief.
#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum SensitiveKind {
    Secrets,
    #[strum(serialize = "access control")]
    AccessControl,
    #[strum(serialize = "stored data")]
    StoredData,
    #[strum(serialize = "build and deployment")]
    BuildAndDeployment,
    #[strum(serialize = "agents' rules")]
    AgentRules,
    Dependencies,
}

/// The signs in a lower-case path that show one kind of file.
struct PathSigns {
    kind: SensitiveKind,
    /// Any of these may be a whole word anywhere in the path, such as a folder or the extension.
    words: &'static [&'static str],
    /// The file's name may start with any of these.
    name_prefixes: &'static [&'static str],
}

/// The gravest kind comes first.
const SIGNS: [PathSigns; 6] = [
    PathSigns {
        kind: SensitiveKind::Secrets,
        words: &["secret", "secrets", "credentials", "pem"],
        name_prefixes: &[".env", ".npmrc", ".netrc", "id_rsa"],
    },
    PathSigns {
        kind: SensitiveKind::AccessControl,
        words: &[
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
        name_prefixes: &["codeowners"],
    },
    PathSigns {
        kind: SensitiveKind::StoredData,
        words: &["migration", "migrations", "migrate", "alembic", "sql"],
        name_prefixes: &["schema."],
    },
    PathSigns {
        kind: SensitiveKind::BuildAndDeployment,
        words: &[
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
        name_prefixes: &[
            "dockerfile",
            "docker-compose",
            "compose.y",
            "jenkinsfile",
            "build.rs",
            ".pre-commit",
            ".gitattributes",
        ],
    },
    PathSigns {
        kind: SensitiveKind::AgentRules,
        words: &["claude", "codex"],
        name_prefixes: &["agents.md", "loopdeck.toml", ".mcp.json", "loop-"],
    },
    PathSigns {
        kind: SensitiveKind::Dependencies,
        words: &[],
        name_prefixes: &[
            "cargo.toml",
            "package.json",
            "pyproject.toml",
            "requirements",
            "go.mod",
            "pom.xml",
            "build.gradle",
            "gemfile",
        ],
    },
];

/// Returns what makes the file sensitive, if anything does. Of several kinds it gives the gravest.
pub fn kind(path: &Path) -> Option<SensitiveKind> {
    let path = path.to_string_lossy().to_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    for signs in &SIGNS {
        let mut words = path.split(|c: char| !c.is_alphanumeric());
        if words.any(|word| signs.words.contains(&word))
            || signs
                .name_prefixes
                .iter()
                .any(|prefix| name.starts_with(prefix))
        {
            return Some(signs.kind);
        }
    }
    is_lockfile(name).then_some(SensitiveKind::Dependencies)
}

pub fn is_lockfile(name: &str) -> bool {
    name.ends_with(".lock")
        || name.ends_with(".lockb")
        || name.contains("-lock.")
        || matches!(name, "go.sum" | "npm-shrinkwrap.json")
}
