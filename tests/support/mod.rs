//! Real repositories and the real binary, with a cleared environment and a scratch home.
//! The tests, the benchmark and the screenshots share this, and each uses only a part.
#![allow(dead_code, clippy::unwrap_used)]

mod driving;
pub mod mock;
pub mod pty;
mod transcripts;

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

#[allow(unused_imports)]
pub use {driving::*, pty::ESC, pty::Pty};

pub const PATIENCE: Duration = Duration::from_secs(30);
/// The only programs on the sandbox's PATH, so that no real agent is ever found.
const TOOLS: [&str; 17] = [
    "git",
    "sh",
    "cat",
    "touch",
    "sleep",
    "dirname",
    "tr",
    "stty",
    "tmux",
    "unshare",
    "ssh-keygen",
    "find",
    "rm",
    "mkdir",
    "ln",
    "env",
    "setsid",
];

/// The run and the branch that `Sandbox::finished_run` makes.
pub const RUN: &str = "LOOP-01/2026-03-01";
pub const BRANCH: &str = "loop/fix";

pub struct Sandbox {
    dir: tempfile::TempDir,
    pub repo: PathBuf,
    pub home: PathBuf,
    pub env: Vec<(String, OsString)>,
}

/// How a command ended, and all that it printed.
pub struct Ended {
    pub code: i32,
    pub text: String,
}

impl Ended {
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.code, 0, "{}", self.text);
        self.text
    }

    #[track_caller]
    pub fn refused(self, cause: &str) -> String {
        assert!(
            self.code == 1 && self.text.contains(cause),
            "expected {cause:?}, got {}: {}",
            self.code,
            self.text
        );
        self.text
    }
}

#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    eventually_within(PATIENCE, what, holds)
}

#[track_caller]
pub fn eventually_within(patience: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < patience, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Runs a program to its end. One that hangs fails its test, and holds up no other.
#[track_caller]
pub fn finish(command: &mut Command) -> Ended {
    let child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (pid, (done, ended)) = (Pid::from_child(&child), mpsc::channel());
    std::thread::spawn(move || done.send(child.wait_with_output().unwrap()));
    let Ok(output) = ended.recv_timeout(PATIENCE * 4) else {
        let _ = kill_process(pid, Signal::KILL);
        panic!("gave up waiting for {:?}", command.get_args());
    };
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Ended {
        code: output.status.code().unwrap_or(-1),
        text,
    }
}

pub fn artifact(branch: &str, verdict: &str) -> String {
    format!(
        "# Run\n\nbranch: {branch}\n\n## Verdict: {verdict}\n\n## Confidence\n\n- score: 0.9\n- unknown: load\n"
    )
}

pub fn checkpoint(node: u32) -> String {
    format!("{{\"node\": {node}, \"summary\": \"Step {node} is done.\", \"confidence\": 0.9}}\n")
}

impl Sandbox {
    /// A folder outside git.
    pub fn bare(name: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        let (repo, home, bin) = (top.join(name), top.join("home"), top.join("bin"));
        [&repo, &home, &bin]
            .into_iter()
            .for_each(|folder| fs::create_dir(folder).unwrap());
        for tool in TOOLS {
            which::which(tool)
                .into_iter()
                .for_each(|path| symlink(path, bin.join(tool)).unwrap());
        }
        let fixed = [
            ("TERM", "xterm-256color"),
            ("LANG", "C.UTF-8"),
            ("TZ", "UTC"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("SHELL", "/bin/sh"),
        ];
        let mut env: Vec<_> = fixed
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value.into()))
            .collect();
        env.extend([
            ("PATH".into(), bin.into()),
            ("HOME".into(), home.clone().into()),
        ]);
        fs::write(
            home.join(".gitconfig"),
            "[user]\nname = Operator\nemail = operator@example.invalid\n[gc]\nauto = 0\n",
        )
        .unwrap();
        Self {
            dir,
            repo,
            home,
            env,
        }
    }

    /// A repository with one commit on main. Its name has a space, as some do.
    pub fn new() -> Self {
        Self::bare("the shop").initialised("")
    }

    pub fn initialised(self, options: &str) -> Self {
        self.git(&format!("init -q -b main {options}"));
        self.commit(
            "Start",
            &[
                ("app.txt", "one\ntwo\nthree\nfour\nfive\nsix\nseven\n"),
                ("notes.txt", "notes\n"),
            ],
        );
        self
    }

    /// A path in the sandbox, outside the repository.
    pub fn aside(&self, name: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join(name)
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into()));
    }

    /// `path` is taken from the repository, unless it is absolute.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Written by a child: a file that this process has open could not be run by another test's.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let written = self
            .command("sh")
            .args([
                "-c",
                "printf '#!/bin/sh\\n%s\\n' \"$1\" >\"$2\"",
                "sh",
                body,
            ])
            .arg(&path)
            .status();
        assert!(written.unwrap().success());
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Empty where there is no such file.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap_or_default()
    }

    pub fn configure(&self, settings: &str) {
        self.write(self.home.join(".config/loopdeck/config.toml"), settings);
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.env.iter().cloned())
            .current_dir(&self.repo);
        command
    }

    /// Arguments as a shell would split them.
    #[track_caller]
    pub fn git(&self, args: &str) -> String {
        let output = self
            .command("sh")
            .args(["-c", &format!("git {args}")])
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "git {args}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned()
    }

    pub fn sign_commits(&self) {
        let key = self.aside("key");
        finish(
            self.command("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                .arg(&key),
        )
        .succeeded();
        self.git("config commit.gpgsign true && git config gpg.format ssh");
        self.git(&format!("config user.signingkey '{}'", key.display()));
    }

    pub fn tip(&self, name: &str) -> String {
        self.git(&format!("rev-parse '{name}'"))
    }

    pub fn commit(&self, message: &str, files: &[(&str, &str)]) -> String {
        files
            .iter()
            .for_each(|(path, content)| self.write(path, content));
        self.git("add -A");
        self.git(&format!("commit -q --allow-empty -m '{message}'"));
        self.tip("HEAD")
    }

    /// A branch off the current one, with a commit of work and then one of the run's artifact.
    pub fn run_on_branch(&self, branch: &str, run: &str, verdict: &str, work: &[(&str, &str)]) {
        self.git(&format!("switch -qc '{branch}'"));
        self.commit("Do the work", work);
        self.commit(
            "Record the run",
            &[(
                &format!("_loopstate/{run}/AUDIT-ARTIFACT.md"),
                &artifact(branch, verdict),
            )],
        );
        self.git("switch -q -");
    }

    /// `RUN` passed on `BRANCH`, which is not checked out.
    pub fn finished_run() -> Self {
        let sandbox = Self::new();
        sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("fix.txt", "fixed\n")]);
        sandbox
    }

    /// Without a terminal.
    pub fn loopdeck(&self, args: &[&str]) -> Ended {
        finish(self.command(binary()).args(args))
    }

    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.loopdeck(&[args, &["--json"]].concat()).succeeded()).unwrap()
    }

    pub fn status(&self) -> Value {
        self.json(&["status"])
    }

    pub fn run(&self, id: &str) -> Value {
        self.json(&["show", id])
    }

    /// Each open gate's id without its version, sorted.
    pub fn gates(&self) -> Vec<String> {
        let mut ids: Vec<_> = each(&self.status()["gates"], "id")
            .iter()
            .map(|id| id.rsplit_once('@').unwrap().0.to_owned())
            .collect();
        ids.sort();
        ids
    }

    pub fn start(&self, args: &[&str]) -> Pty {
        Pty::start(self, binary(), args, 100, 60)
    }

    /// Runs a deciding command in a terminal, and says yes if it asks.
    pub fn decide(&self, args: &[&str]) -> Ended {
        let mut pty = self.start(args);
        if pty.asks("[y/N] ") {
            pty.send("y\r");
        }
        pty.end()
    }

    /// The console, once it has read everything.
    pub fn console(&self, width: u16, height: u16) -> Pty {
        let pty = Pty::start(self, binary(), &[], width, height);
        pty.wait("the first reading", |screen| {
            screen.contains(" help") && !screen.contains("reading…")
        });
        pty
    }

    pub fn journal_path(&self) -> PathBuf {
        self.home
            .join(".local/state/loopdeck/repos")
            .join(self.read(".git/loopdeck-id").trim())
            .join("journal.jsonl")
    }

    /// The file that holds a driven run's events.
    pub fn events_path(&self, run: &str) -> PathBuf {
        let name = format!("events/{}.jsonl", run.replace('/', "-"));
        self.journal_path().with_file_name(name)
    }

    pub fn journal(&self) -> Vec<Value> {
        self.read(self.journal_path())
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// All that an action could change: refs, the index, and every file of the checkout.
    pub fn everything(&self) -> String {
        let files = self
            .git("ls-files --cached --others")
            .lines()
            .map(|path| format!("{path}: {}", self.read(path)))
            .collect::<String>();
        let facts = [
            "for-each-ref refs/heads refs/remotes",
            "ls-files --stage",
            "status --porcelain --branch",
            "worktree list",
        ];
        facts.map(|args| self.git(args) + "\n").concat() + &files
    }
}

/// One field of every object in a list, as text.
pub fn each(list: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| text(&item[field]))
        .collect()
}

pub fn binary() -> &'static str {
    env!("CARGO_BIN_EXE_loopdeck")
}

/// A field of `/proc/PID/status`, in MiB.
pub fn memory(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status
        .split(field)
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse::<f64>()
        .unwrap()
        / 1024.0
}
