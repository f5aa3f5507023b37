//! Describes where a check runs: the system, the tools, and the names of the variables that may
//! matter. A brief uses this to say how the operator's surroundings differ from the check's.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use crate::log::OrLog;
use crate::model::{Environment, Fingerprint, ToolVersion};

/// A tool is given this long to print its version.
const VERSION_TIME_LIMIT: Duration = Duration::from_secs(10);

/// A tool whose version may decide whether a check passes.
struct BuildTool {
    program: &'static str,
    version_argument: &'static str,
    /// A check uses the tool if its command has one of these words.
    commands: &'static [&'static str],
    /// A check also uses the tool if its folder has one of these files.
    files: &'static [&'static str],
}

const TOOLS: [BuildTool; 8] = [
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

static OS: LazyLock<String> = LazyLock::new(|| {
    let uname = rustix::system::uname();
    [uname.sysname(), uname.release(), uname.machine()]
        .map(|part| part.to_string_lossy())
        .join(" ")
});

/// The version of each program file that has been asked, so that none is run twice.
static VERSIONS: LazyLock<Mutex<HashMap<Fingerprint, String>>> = LazyLock::new(Mutex::default);

/// Describes the environment of a check that runs in `dir`, with the tools that it seems to use.
pub fn of_check(command: &str, dir: &Path) -> Environment {
    let tools = TOOLS
        .iter()
        .filter(|tool| tool.is_used(command, dir))
        .filter_map(|tool| tool.find_with_version(dir));
    with_tools(tools.collect())
}

/// Describes this process's environment. It runs nothing, so the tools have no versions.
pub fn here() -> Environment {
    with_tools(TOOLS.iter().filter_map(BuildTool::find).collect())
}

fn with_tools(tools: Vec<ToolVersion>) -> Environment {
    let mut variables: Vec<_> = std::env::vars_os()
        .filter_map(|(name, _)| name.into_string().ok())
        .filter(|name| may_matter(name))
        .collect();
    variables.sort();

    Environment {
        os: OS.clone(),
        tools,
        variables,
    }
}

fn may_matter(variable: &str) -> bool {
    let name = variable.to_ascii_uppercase();
    VARIABLE_NAMES.contains(&name.as_str())
        || VARIABLE_PREFIXES
            .iter()
            .any(|start| name.starts_with(start))
        || VARIABLE_SUFFIXES.iter().any(|end| name.ends_with(end))
}

impl BuildTool {
    fn is_used(&self, command: &str, dir: &Path) -> bool {
        let mut words = command.split(|c: char| !c.is_alphanumeric());
        words.any(|word| self.commands.contains(&word))
            || self.files.iter().any(|file| dir.join(file).is_file())
    }

    /// Finds the tool on `PATH`, and leaves its version empty.
    fn find(&self) -> Option<ToolVersion> {
        let path = which::which_global(self.program).ok()?;
        let path = path.canonicalize().ok()?;
        let metadata = path.metadata().ok()?;
        let identity = format!("{} {} {}", path.display(), metadata.len(), metadata.mtime());
        Some(ToolVersion {
            name: self.program.into(),
            version: String::new(),
            file: Fingerprint::of(identity),
        })
    }

    fn find_with_version(&self, dir: &Path) -> Option<ToolVersion> {
        let mut tool = self.find()?;
        let mut versions = VERSIONS.lock().unwrap_or_else(PoisonError::into_inner);
        let version = versions.entry(tool.file).or_insert_with(|| {
            self.ask_version(dir)
                .unwrap_or_else(|| "of unknown version".into())
        });
        tool.version = version.clone();
        Some(tool)
    }

    /// Runs the tool, and returns the first number like `1.2` or `1.2.3` that it prints.
    fn ask_version(&self, dir: &Path) -> Option<String> {
        let mut command = Command::new(self.program);
        command
            .arg(self.version_argument)
            .current_dir(dir)
            .stdin(Stdio::null());
        let output = super::run(&mut command, VERSION_TIME_LIMIT).or_log("get a tool's version")?;

        String::from_utf8_lossy(&output.stdout)
            .split(|c: char| !c.is_ascii_digit() && c != '.')
            .find(|number| number.contains('.') && number.len() >= "1.2".len())
            .map(str::to_owned)
    }
}
