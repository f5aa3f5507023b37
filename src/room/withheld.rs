//! Tells whether a command has failed for want of something that the room withholds, and says what
//! to let in. Only the command's own words can show that, since it is never tried outside.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fs_err as fs;

use super::CleanRoom;
use super::shell::Access;
use crate::git::Repo;
use crate::model::{Allowance, CommandExit, CommandStatus, ObjectId};
use crate::proof;
use crate::sources::files::Committed;
use crate::sources::project::propose;

/// What programs print, in lower case, when they find no file, no server or no network.
const MISSING: [&str; 7] = [
    "not found",
    "no such file",
    "enoent",
    "cannot open",
    "can't open",
    "cannot find",
    "not exist",
];
const REFUSED: [&str; 5] = [
    "connection refused",
    "econnrefused",
    "could not connect",
    "failed to connect",
    "can't connect",
];
const NO_NETWORK: [&str; 10] = [
    "network connectivity is disabled",
    "network was disabled",
    "could not resolve host",
    "couldn't resolve host",
    "name resolution",
    "name or service not known",
    "network is unreachable",
    "dns error",
    "eai_again",
    "dial tcp: lookup",
];
const READ_ONLY: [&str; 2] = ["read-only file system", "erofs"];

/// Output and scripts often mention these, and no check fails for want of them.
const HARMLESS_VARIABLES: [&str; 18] = [
    "PWD",
    "OLDPWD",
    "SHLVL",
    "TERM",
    "COLORTERM",
    "COLUMNS",
    "LINES",
    "NO_COLOR",
    "EDITOR",
    "PAGER",
    "TMPDIR",
    "HOSTNAME",
    "DEBUG",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "VIRTUAL_ENV",
    "CARGO_HOME",
    "CARGO_TARGET_DIR",
];

/// A shorter name is more likely a word.
const MIN_VARIABLE_CHARS: usize = 3;

/// In `/proc/net/tcp`, a socket that listens has this state.
const LISTENING: &str = "0A";

/// A failed command's output, and the text of the command and of the scripts that it names.
struct Evidence<'a> {
    output: &'a str,
    scripts: String,
}

impl<'a> Evidence<'a> {
    fn new(repo: &Repo, line: &str, commit: &ObjectId, output: &'a str) -> Self {
        let mut scripts = line.to_owned();
        for path in proof::named_scripts(repo, line, commit) {
            scripts += "\n";
            scripts += &repo.file_text(commit, &path).unwrap_or_default();
        }
        Self { output, scripts }
    }

    fn lines_with<'s>(&'s self, signs: &'s [&str]) -> impl Iterator<Item = &'s str> {
        self.output.lines().filter(|line| {
            let line = line.to_lowercase();
            signs.iter().any(|sign| line.contains(sign))
        })
    }

    fn shows(&self, signs: &[&str]) -> bool {
        self.lines_with(signs).next().is_some()
    }
}

impl CleanRoom {
    /// Says what a check on `commit` lacked and how to let that in, if the room is why it failed.
    pub fn advice(&self, check: &CommandExit, commit: &ObjectId) -> Option<String> {
        if check.has_passed() {
            return None;
        }
        let has_setup_failed = check.status == CommandStatus::SetupFailed;
        let line = self
            .setup
            .as_ref()
            .filter(|_| has_setup_failed)
            .unwrap_or(&check.command);
        let repo = self.repo().ok()?;
        let evidence = Evidence::new(&repo, line, commit, &check.output);

        let is_offline = self.sandbox.is_confined() && !has_setup_failed;
        let lacked = Allowance {
            ports: self
                .withheld_port(&evidence)
                .filter(|_| is_offline)
                .into_iter()
                .collect(),
            ..self.withheld_from_all(&evidence)
        };
        if !lacked.is_empty() {
            Some(self.how_to_let_in(&lacked))
        } else if is_offline && evidence.shows(&NO_NETWORK) {
            let proposal = Committed::new(&repo, commit)
                .ok()
                .and_then(|files| propose(&files)?.setup);
            let example = proposal
                .map(|setup| format!(", such as `{setup}`"))
                .unwrap_or_default();
            Some(format!(
                "it needs the network, which only the setup has. Fetch what it needs in a setup{example}"
            ))
        } else if self.sandbox.is_confined() && evidence.shows(&READ_ONLY) {
            Some("it writes outside the project, where all is read-only. Install into the project, as a virtual environment does, or turn the sandbox off with `enabled = false` under [sandbox] in config.toml".into())
        } else {
            None
        }
    }

    /// A command node has the network, so only a file or a variable can be wanting.
    pub(super) fn advice_for_node(&self, exit: &CommandExit, commit: &ObjectId) -> Option<String> {
        let evidence = Evidence::new(&self.repo().ok()?, &exit.command, commit, &exit.output);
        let lacked = self.withheld_from_all(&evidence);
        (!lacked.is_empty()).then(|| self.how_to_let_in(&lacked))
    }

    /// A hook's output quotes the work, so only a missing file or program counts here.
    pub(super) fn advice_for_hook(&self, output: &str) -> Option<String> {
        let path = self.withheld_path(&Evidence {
            output,
            scripts: String::new(),
        })?;
        Some(self.how_to_let_in(&Allowance {
            read: [path].into(),
            ..Allowance::default()
        }))
    }

    /// Finds what is wanting of the things that even a command with the network is denied.
    fn withheld_from_all(&self, evidence: &Evidence) -> Allowance {
        Allowance {
            env: self.withheld_variable(evidence).into_iter().collect(),
            read: self.withheld_path(evidence).into_iter().collect(),
            ..Allowance::default()
        }
    }

    fn how_to_let_in(&self, lacked: &Allowance) -> String {
        let (mut things, mut settings) = (Vec::new(), Vec::new());
        for path in &lacked.read {
            things.push(path.display().to_string());
            settings.push(format!("`read = [{path:?}]`"));
        }
        for port in &lacked.ports {
            things.push(format!("port {port} of this machine"));
            settings.push(format!("`ports = [{port}]`"));
        }
        for name in &lacked.env {
            things.push(format!("the variable {name}"));
            settings.push(format!("`env = [{name:?}]`"));
        }

        let need = format!(
            "it needs {}, which the clean room withholds",
            things.join(" and ")
        );
        if !self.sandbox.unagreed.is_empty() {
            let asked = &self.sandbox.unagreed;
            return format!(
                "{need}. loopdeck.toml asks for {asked}: agree with `loopdeck sandbox`"
            );
        }
        format!(
            "{need}. To let that in, put {} under [sandbox] in {}, or under [sandbox.repositories.{:?}] for this repository alone",
            settings.join(" and "),
            self.config.config_dir.join("config.toml").display(),
            self.checkout
        )
    }

    /// Finds a file or a program that is said to be missing, and that the operator has.
    fn withheld_path(&self, evidence: &Evidence) -> Option<PathBuf> {
        let path_entries = self.path_entries();
        let is_separator = |c: char| c.is_whitespace() || "'\"`:,()[]".contains(c);
        for word in evidence
            .lines_with(&MISSING)
            .flat_map(|line| line.split(is_separator))
        {
            if word.starts_with('/') && Path::new(word).exists() && self.is_hidden(word.as_ref()) {
                return Some(word.into());
            }
            if word.contains('/') {
                continue;
            }
            let Ok(program) = which::which_global(word) else {
                continue;
            };
            let is_on_path = path_entries.iter().any(|entry| entry.join(word).exists());
            let target = program.canonicalize().ok()?;
            if !is_on_path {
                return Some(outside_bin(&program).into());
            } else if self.is_hidden(&target) {
                return Some(outside_bin(&target).into());
            }
        }
        None
    }

    fn is_hidden(&self, path: &Path) -> bool {
        let is_below_any = |folders: Vec<PathBuf>| {
            folders
                .iter()
                .any(|folder| path.starts_with(folder) && path != folder)
        };
        let readable = self.readable();
        self.sandbox.is_confined()
            && !readable.iter().any(|shown| shown == path)
            && !is_below_any(readable)
            && is_below_any(self.hidden_folders())
    }

    /// Finds a variable that the operator has set, and that the output names or a script reads.
    fn withheld_variable(&self, evidence: &Evidence) -> Option<String> {
        let passed = self.variables(Access::Offline);
        let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let mentioned: BTreeSet<_> = [evidence.output, &evidence.scripts]
            .into_iter()
            .flat_map(|text| text.split(|c| !is_name_char(c)))
            .collect();
        std::env::vars_os()
            .filter(|(name, _)| !passed.contains_key(name))
            .filter_map(|(name, _)| name.into_string().ok())
            .filter(|name| name.len() >= MIN_VARIABLE_CHARS && !name.contains(char::is_lowercase))
            .filter(|name| {
                !HARMLESS_VARIABLES.contains(&name.as_str()) && !name.starts_with("LOOPDECK_")
            })
            .find(|name| {
                mentioned.contains(name.as_str()) && !evidence.scripts.contains(&format!("{name}="))
            })
    }

    /// Finds a port on which something listens here, and which a refused connection was meant for.
    fn withheld_port(&self, evidence: &Evidence) -> Option<u16> {
        let listening = listening_ports();
        let is_withheld =
            |port: &u16| listening.contains(port) && !self.sandbox.allowance.ports.contains(port);
        let numbers_in = |text: &str| -> Vec<u16> {
            text.split(|c: char| !c.is_ascii_alphanumeric())
                .filter_map(|word| word.parse().ok())
                .collect()
        };
        let mut candidates: Vec<_> = evidence.lines_with(&REFUSED).flat_map(numbers_in).collect();
        if evidence.shows(&REFUSED) {
            candidates.extend(numbers_in(evidence.output));
        }
        // A tool such as `curl -s` or `nc -z` fails without a word.
        if evidence.shows(&REFUSED) || evidence.output.is_empty() {
            candidates.extend(numbers_in(&evidence.scripts));
        }
        candidates.into_iter().find(is_withheld)
    }
}

/// The folder of a program, or the one around that if it is named `bin`.
fn outside_bin(program: &Path) -> &Path {
    let folder = program.parent().unwrap_or(program);
    folder
        .parent()
        .filter(|_| folder.ends_with("bin"))
        .unwrap_or(folder)
}

fn listening_ports() -> BTreeSet<u16> {
    let mut ports = BTreeSet::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        for row in fs::read_to_string(table).unwrap_or_default().lines() {
            if let [_, local_address, _, LISTENING, ..] =
                row.split_whitespace().collect::<Vec<_>>()[..]
                && let Some((_, port)) = local_address.rsplit_once(':')
            {
                ports.extend(u16::from_str_radix(port, 16));
            }
        }
    }
    ports
}
