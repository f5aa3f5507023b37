//! Tells whether a line of shell has a package manager fetch something, and so needs the network.

use super::shell::{self, UNKNOWN};
use super::wrappers::{self, Wrapped};
use super::{has_short_option, is_option, program_name, salvage};

/// For each package manager, the subcommands that talk to its registry and change nothing there.
const FETCHING_VERBS: [(&str, &str); 19] = [
    (
        "npm",
        "install i add ci clean-install install-test update up upgrade uninstall remove rm un \
         dedupe prune view info show outdated audit search",
    ),
    (
        "pnpm",
        "install i add update up upgrade remove rm uninstall dedupe fetch view info outdated audit dlx",
    ),
    (
        "yarn",
        "install add up upgrade remove dedupe info outdated audit dlx",
    ),
    ("bun", "install i add a update remove rm outdated info"),
    ("deno", "install add cache outdated"),
    ("pip", "install download wheel index"),
    ("pipx", "run"),
    ("uv", "add remove sync lock venv export"),
    ("poetry", "install add remove update lock sync search"),
    ("pdm", "install add remove update lock sync"),
    ("pipenv", "install uninstall update lock sync"),
    (
        "cargo",
        "add fetch update generate-lockfile vendor search info",
    ),
    ("go", "get mod"),
    ("bundle", "install add update lock outdated"),
    ("composer", "install require update remove outdated"),
    ("dotnet", "restore add"),
    ("mix", "deps.get deps.update"),
    ("dart", "pub"),
    ("flutter", "pub"),
];

/// Wrappers and shells that are nested deeper than this are not looked into.
const MAX_DEPTH: usize = 4;

/// Before a subcommand, each of these is followed by a word that is not that subcommand.
const WORDS_WITH_VALUE: [&str; 13] = [
    "--prefix",
    "--workspace",
    "--filter",
    "--dir",
    "--cwd",
    "--directory",
    "--project",
    "--registry",
    "--python",
    "--loglevel",
    "-C",
    "-F",
    "workspace",
];

/// What a line asks of package managers. The variants are ordered from the mildest to the gravest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Install {
    /// It fetches or looks up packages for the project.
    Project,
    /// It installs a package for the whole user or machine.
    Global,
}

/// The words of each command in a line.
pub fn commands_of(line: &str) -> Vec<Vec<String>> {
    let parsed = shell::parse(line, "~").unwrap_or_else(|| salvage::commands_in(line, "~"));
    let mut commands = Vec::new();
    for command in parsed {
        let words = command.words.iter().map(|word| word.replace(UNKNOWN, "_"));
        commands.push(words.collect::<Vec<_>>());
    }
    commands.retain(|words| !words.is_empty());
    commands
}

/// Returns the gravest install in a line, if there is any.
pub fn install_in(line: &str) -> Option<Install> {
    install_in_line(line, 0)
}

fn install_in_line(line: &str, depth: usize) -> Option<Install> {
    let commands = commands_of(line);
    let installs = commands.iter().map(|words| install_by(words, depth));
    installs.max()?
}

fn install_by(words: &[String], depth: usize) -> Option<Install> {
    let (program, args) = words.split_first().filter(|_| depth <= MAX_DEPTH)?;
    let name = program_name(program);
    // The version in `pip3.12` makes no difference.
    let program = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');

    let wrapped = match (program, args) {
        ("python", [option, module @ ..]) if option == "-m" => vec![Wrapped::Words(module.into())],
        ("sh" | "bash" | "zsh", [option, line, ..]) if has_short_option(option, &['c']) => {
            vec![Wrapped::Line(line.clone())]
        }
        _ => wrappers::wrapped_by(name, args, &wrappers::is_wrapper),
    };
    let inner = wrapped.iter().map(|wrapped| match wrapped {
        Wrapped::Words(words) => install_by(words, depth + 1),
        Wrapped::Line(line) => install_in_line(line, depth + 1),
    });
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    inner.chain([install_with(program, &args)]).max()?
}

fn install_with(program: &str, args: &[&str]) -> Option<Install> {
    let operands = operands(program, args);
    let has = |options: &[&str]| args.iter().any(|arg| options.contains(arg));
    let fetches = match (program, &operands[..]) {
        ("cargo", ["install", ..]) if has(&["--path", "--list"]) => false,
        ("go", ["install", packages @ ..]) if !packages.iter().any(|name| name.contains('@')) => {
            false
        }
        ("cargo" | "go" | "pipx" | "gem", ["install", ..])
        | ("uv", ["tool", "install", ..])
        | ("yarn" | "composer", ["global", "add" | "require", ..]) => return Some(Install::Global),
        ("uv", ["pip", "install" | "sync" | "compile", ..] | ["tool", "run", ..]) => true,
        ("uv", ["run", ..]) => has(&["--with"]),
        ("uvx" | "pip-compile" | "pip-sync", _) => true,
        ("npx", _) => matches!(args, ["-y" | "--yes", ..]),
        ("yarn" | "bundle", []) => !has(&["-v", "--version", "-h", "--help"]),
        ("mvn" | "mvnw", goals) => goals.iter().any(|goal| goal.starts_with("dependency:")),
        (_, [verb, ..]) => FETCHING_VERBS.iter().any(|(manager, verbs)| {
            *manager == program && verbs.split_whitespace().any(|known| known == *verb)
        }),
        (_, []) => false,
    };
    let is_global = match program {
        "npm" | "pnpm" | "bun" | "deno" => has(&["-g", "--global", "--location=global"]),
        "pip" | "uv" => has(&["--user", "--system", "--break-system-packages"]),
        _ => false,
    };
    fetches.then_some(if is_global {
        Install::Global
    } else {
        Install::Project
    })
}

/// The arguments that are neither options nor their values, nor a toolchain such as `+nightly`.
fn operands<'a>(program: &str, args: &[&'a str]) -> Vec<&'a str> {
    let mut operands = Vec::new();
    let mut args = args.iter().copied();
    while let Some(arg) = args.next() {
        // pnpm's `-w` has no value.
        if WORDS_WITH_VALUE.contains(&arg) || (program, arg) == ("npm", "-w") {
            args.next();
        } else if !is_option(arg) && !arg.starts_with('+') {
            operands.push(arg);
        }
    }
    operands
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_all(expected: Option<Install>, lines: &[&str]) {
        for line in lines {
            assert_eq!(install_in(line), expected, "{line}");
        }
    }

    #[test]
    fn a_projects_install_is_found_behind_options_wrappers_and_other_commands() {
        let lines = [
            "cd web && npm install left-pad 2>&1 | tail",
            "npm --prefix web -w ui ci",
            "pnpm -w --filter ui add -D vite",
            "yarn",
            "yarn workspace ui add react",
            "CI=1 timeout 60 env A=b bun add zod",
            ".venv/bin/python3.12 -m pip install -e '.[dev]'",
            "pip3 install -r requirements.txt && pytest",
            "uv pip install attrs",
            "uv run --with attrs pytest",
            "cargo +nightly add serde",
            "go mod tidy",
            "bash -lc 'cd web && npm ci'",
            "poetry run python -m pip install attrs",
            "cat wanted.txt | xargs pip install",
            "bundle",
            "./mvnw -q dependency:resolve",
        ];
        assert_all(Some(Install::Project), &lines);
    }

    #[test]
    fn a_global_install_outweighs_any_other() {
        let lines = [
            "npm ci && npm i -g typescript",
            "yarn global add serve",
            "pip install --user black",
            "uv tool install ruff",
            "cargo install ripgrep",
            "go install example.test/tool@latest",
        ];
        assert_all(Some(Install::Global), &lines);
    }

    #[test]
    fn a_word_that_only_looks_like_an_install_is_none() {
        let lines = [
            "echo npm install",
            "npm run install",
            "npm ls -g",
            "npm test -- add",
            "yarn --version",
            "cargo test add",
            "go install ./...",
            "uv run pytest -k sync",
            "npx vitest -y",
            "cat <<'EOF'\nnpm install\nEOF",
        ];
        assert_all(None, &lines);
    }
}
