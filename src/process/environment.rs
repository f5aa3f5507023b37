//! Describes where a check runs: the system, the tools, and the names of the variables that may
//! matter. A brief uses this to say how the operator's surroundings differ from the check's.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use crate::model::{Environment, Fingerprint, ToolVersion};

/// A tool whose version may decide whether a check passes.
pub struct BuildTool {
    pub program: &'static str,
    version_argument: &'static str,
    /// A check uses the tool if its command has one of these words.
    commands: &'static [&'static str],
    /// A check also uses the tool if its folder has one of these files.
    files: &'static [&'static str],
}

static TOOLS: [BuildTool; 8] = [
    BuildTool {
        program: "rustc",
        version_argument: "--version",
        commands: &["cargo", "rustc"],
        files: &["Cargo.toml"],
    },
    BuildTool {
        program: "node",
        version_argument: "--version",
        commands: &["node", "npm", "npx", "yarn", "pnpm"],
        files: &["package.json"],
    },
    BuildTool {
        program: "python3",
        version_argument: "--version",
        commands: &["python", "python3", "pytest", "uv", "tox", "poetry"],
        files: &["pyproject.toml", "setup.py"],
    },
    BuildTool {
        program: "go",
        version_argument: "version",
        commands: &["go"],
        files: &["go.mod"],
    },
    BuildTool {
        program: "java",
        version_argument: "--version",
        commands: &["java", "mvn", "mvnw", "gradle", "gradlew"],
        files: &["pom.xml", "build.gradle", "build.gradle.kts"],
    },
    BuildTool {
        program: "ruby",
        version_argument: "--version",
        commands: &["ruby", "bundle", "rake"],
        files: &["Gemfile"],
    },
    BuildTool {
        program: "make",
        version_argument: "--version",
        commands: &["make"],
        files: &[],
    },
    BuildTool {
        program: "docker",
        version_argument: "--version",
        commands: &["docker"],
        files: &[],
    },
];

// A variable may matter to a check if it has one of these names, prefixes or suffixes.
const VARIABLE_NAMES: [&str; 2] = ["CI", "TZ"];
const VARIABLE_PREFIXES: [&str; 16] = [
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
const VARIABLE_SUFFIXES: [&str; 7] = [
    "_URL",
    "_DSN",
    "_ENV",
    "_TOKEN",
    "_KEY",
    "_PROXY",
    "LD_LIBRARY_PATH",
];

/// These only say where a tool or its certificates are.
const PLUMBING_VARIABLES: [&str; 4] = [
    "CARGO_HOME",
    "CARGO_HTTP_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "RUSTUP_HOME",
];

static OS: LazyLock<String> = LazyLock::new(|| {
    let uname = rustix::system::uname();
    [uname.sysname(), uname.release(), uname.machine()]
        .map(|part| part.to_string_lossy())
        .join(" ")
});

/// The tools that a check seems to use, by its command and by the files at the top of its tree.
pub fn tools_used(command: &str, has_file: impl Fn(&str) -> bool) -> Vec<&'static BuildTool> {
    let is_used = |tool: &&BuildTool| {
        let mut words = command.split(|c: char| !c.is_alphanumeric());
        words.any(|word| tool.commands.contains(&word))
            || tool.files.iter().any(|file| has_file(file))
    };
    TOOLS.iter().filter(is_used).collect()
}

/// Describes this process's environment. It runs nothing, so the tools have no versions.
pub fn here() -> Environment {
    let path = std::env::var_os("PATH");
    let tools = TOOLS.iter().filter_map(|tool| tool.find(path.as_ref()));
    describe(tools.collect(), std::env::vars_os().map(|(name, _)| name))
}

/// Describes an environment on this system that has these tools and variables.
pub fn describe(tools: Vec<ToolVersion>, variables: impl Iterator<Item = OsString>) -> Environment {
    let mut variables: Vec<_> = variables
        .filter_map(|name| name.into_string().ok())
        .filter(|name| may_matter(name))
        .collect();
    variables.sort();

    Environment {
        os: OS.clone(),
        tools,
        variables,
        confinement: None,
    }
}

fn may_matter(variable: &str) -> bool {
    let name = variable.to_ascii_uppercase();
    if PLUMBING_VARIABLES.contains(&name.as_str()) {
        return false;
    }
    VARIABLE_NAMES.contains(&name.as_str())
        || VARIABLE_PREFIXES
            .iter()
            .any(|start| name.starts_with(start))
        || VARIABLE_SUFFIXES.iter().any(|end| name.ends_with(end))
}

impl BuildTool {
    /// The shell words that make the tool print its version.
    pub fn version_command(&self) -> String {
        format!("{} {}", self.program, self.version_argument)
    }

    /// Finds the tool on a `PATH`, and leaves its version empty.
    fn find(&self, search_path: Option<&OsString>) -> Option<ToolVersion> {
        let path = which::which_in_global(self.program, search_path)
            .ok()?
            .next()?;
        let path = path.canonicalize().ok()?;
        let metadata = path.metadata().ok()?;
        let identity = format!("{} {} {}", path.display(), metadata.len(), metadata.mtime());
        Some(ToolVersion {
            name: self.program.into(),
            version: String::new(),
            file: Fingerprint::of(identity),
        })
    }

    /// Finds the tool, and takes for its version the first number like `1.2` that it has `printed`.
    pub fn with_version(
        &self,
        search_path: Option<&OsString>,
        printed: &str,
    ) -> Option<ToolVersion> {
        let version = printed
            .split(|c: char| !c.is_ascii_digit() && c != '.')
            .find(|number| number.contains('.') && number.len() >= "1.2".len());
        Some(ToolVersion {
            version: version.unwrap_or("of unknown version").into(),
            ..self.find(search_path)?
        })
    }
}
