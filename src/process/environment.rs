//! Describes where a check runs: the system, the tools, and the names of the variables that may matter.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use crate::model::{Environment, Fingerprint, ToolVersion};

/// Each tool, how it is asked for its version, and the commands and files that show it to be in use.
const TOOLS: [(&str, &str, &[&str]); 8] = [
    ("rustc", "--version", &["cargo", "rustc", "Cargo.toml"]),
    (
        "node",
        "--version",
        &["node", "npm", "npx", "yarn", "pnpm", "package.json"],
    ),
    (
        "python3",
        "--version",
        &[
            "python",
            "python3",
            "pytest",
            "uv",
            "tox",
            "poetry",
            "pyproject.toml",
            "setup.py",
        ],
    ),
    ("go", "version", &["go", "go.mod"]),
    (
        "java",
        "--version",
        &[
            "java",
            "mvn",
            "mvnw",
            "gradle",
            "gradlew",
            "pom.xml",
            "build.gradle",
            "build.gradle.kts",
        ],
    ),
    ("ruby", "--version", &["ruby", "bundle", "rake", "Gemfile"]),
    ("make", "--version", &["make"]),
    ("docker", "--version", &["docker"]),
];
const STARTS: [&str; 16] = [
    "CARGO_",
    "RUST",
    "NODE_",
    "NPM_",
    "PYTHON",
    "PYTEST",
    "VIRTUAL_ENV",
    "GOFLAGS",
    "GOPATH",
    "JAVA_",
    "MAVEN",
    "GRADLE",
    "DATABASE",
    "PG",
    "REDIS",
    "DOCKER_",
];
const ENDS: [&str; 7] = [
    "_URL",
    "_DSN",
    "_ENV",
    "_TOKEN",
    "_KEY",
    "_PROXY",
    "LD_LIBRARY_PATH",
];

static OS: LazyLock<String> = LazyLock::new(|| {
    let own = rustix::system::uname();
    [own.sysname(), own.release(), own.machine()]
        .map(|part| part.to_string_lossy())
        .join(" ")
});

/// For a command that runs in this folder.
pub fn of_check(command: &str, dir: &Path) -> Environment {
    static VERSIONS: LazyLock<Mutex<HashMap<Fingerprint, String>>> = LazyLock::new(Mutex::default);
    let is_used = |sign: &&str| match sign.contains(['.', 'G']) {
        true => dir.join(sign).is_file(),
        false => command
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word == *sign),
    };
    let used = TOOLS.iter().filter(|(.., signs)| signs.iter().any(is_used));
    let tools = used.filter_map(|(name, option, _)| {
        let (tool, mut known) = (
            find(name)?,
            VERSIONS.lock().unwrap_or_else(PoisonError::into_inner),
        );
        Some(ToolVersion {
            version: known
                .entry(tool.file)
                .or_insert_with(|| version(name, option, dir))
                .clone(),
            ..tool
        })
    });
    Environment {
        tools: tools.collect(),
        ..bare()
    }
}

/// Runs nothing, and so has no versions.
pub fn here() -> Environment {
    Environment {
        tools: TOOLS.iter().filter_map(|(name, ..)| find(name)).collect(),
        ..bare()
    }
}

fn bare() -> Environment {
    let matters = |name: &String| {
        let upper = name.to_ascii_uppercase();
        matches!(&*upper, "CI" | "TZ")
            || STARTS.iter().any(|start| upper.starts_with(start))
            || ENDS.iter().any(|end| upper.ends_with(end))
    };
    let mut variables: Vec<_> = std::env::vars_os()
        .filter_map(|(name, _)| name.into_string().ok())
        .filter(matters)
        .collect();
    variables.sort();
    Environment {
        os: OS.clone(),
        tools: vec![],
        variables,
    }
}

fn find(name: &str) -> Option<ToolVersion> {
    let path = which::which_global(name).ok()?.canonicalize().ok()?;
    let meta = path.metadata().ok()?;
    let file = Fingerprint::of(format!(
        "{} {} {}",
        path.display(),
        meta.len(),
        meta.mtime()
    ));
    Some(ToolVersion {
        name: name.into(),
        version: String::new(),
        file,
    })
}

fn version(name: &str, option: &str, dir: &Path) -> String {
    let output = super::run(
        Command::new(name)
            .arg(option)
            .current_dir(dir)
            .stdin(Stdio::null()),
        Duration::from_secs(10),
    );
    let text = output
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .unwrap_or_default();
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    numbers
        .find(|part| part.contains('.') && part.len() > 2)
        .unwrap_or("of unknown version")
        .into()
}
