//! Real repositories and the real binary, with a cleared environment and a scratch home.
//! The tests, the benchmark and the screenshots share this, and each uses only a part.
#![allow(dead_code, clippy::unwrap_used)]

mod driving;
mod items;
pub mod mock;
pub mod pty;
mod queue;
mod rooms;
mod transcripts;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

#[allow(unused_imports)]
pub use {
    driving::{Background, LOOP, is_alive, loop_text},
    pty::{ESC, Pty},
};

/// A test waits this long for something before it fails.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// These are the only programs on the sandbox's PATH, so that no real agent is ever found.
const TOOLS: [&str; 18] = [
    "cp",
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

/// `Sandbox::finished_run` makes this run, on `BRANCH`.
pub const RUN: &str = "LOOP-01/2026-03-01";
pub const BRANCH: &str = "loop/fix";

/// A sandbox is a temporary folder with a repository, a home and a PATH of its own.
pub struct Sandbox {
    dir: tempfile::TempDir,
    pub repo: PathBuf,
    pub home: PathBuf,
    pub env: Vec<(String, OsString)>,
}

/// The exit code of a command that has ended, and all that it printed.
pub struct Ended {
    pub code: i32,
    pub text: String,
}

impl Ended {
    /// Asserts that the command exited with 0, and returns its output.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.code, 0, "{}", self.text);
        self.text
    }

    /// Asserts that the command exited with 1 and named `cause`, and returns its output.
    #[track_caller]
    pub fn refused(self, cause: &str) -> String {
        self.exited(1, cause)
    }

    /// Asserts that the command ended with `code` and printed `part`, and returns its output.
    #[track_caller]
    pub fn exited(self, code: i32, part: &str) -> String {
        assert_eq!(self.code, code, "expected {part:?}, got: {}", self.text);
        assert_contains(&self.text, part);
        self.text
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} should not be in:\n{text}");
}

/// Polls until `holds` is true, and fails the test if that takes longer than `PATIENCE`.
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

/// Runs a program to its end. A program that hangs fails its test, and holds up no other test.
#[track_caller]
pub fn finish(command: &mut Command) -> Ended {
    let child = command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let pid = Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
    let Ok(output) = receiver.recv_timeout(PATIENCE * 4) else {
        // The program may have ended just now.
        kill_process(pid, Signal::KILL).ok();
        panic!("gave up waiting for {:?}", command.get_args());
    };
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Ended {
        code: output.status.code().unwrap_or(-1),
        text,
    }
}

/// Returns the text of a run's `AUDIT-ARTIFACT.md`, with a confidence of 0.9.
pub fn artifact(branch: &str, verdict: &str) -> String {
    format!(
        "# Run\n\n\
         branch: {branch}\n\n\
         ## Verdict: {verdict}\n\n\
         ## Confidence\n\n\
         - score: 0.9\n\
         - unknown: load\n"
    )
}

/// Returns the text of a finished node's `node-N.json`.
pub fn checkpoint(node: u32) -> String {
    format!("{{\"node\": {node}, \"summary\": \"Step {node} is done.\", \"confidence\": 0.9}}\n")
}

impl Sandbox {
    /// Makes a sandbox whose `repo` is an empty folder outside git.
    pub fn bare(name: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        let repo = top.join(name);
        let home = top.join("home");
        let bin = top.join("bin");
        for folder in [&repo, &home, &bin] {
            fs::create_dir(folder).unwrap();
        }
        for tool in TOOLS {
            if let Ok(path) = which::which(tool) {
                symlink(path, bin.join(tool)).unwrap();
            }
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

    /// Makes a sandbox with one commit on main. The repository's name has a space, as some do.
    pub fn new() -> Self {
        Self::bare("the shop").initialised("")
    }

    /// Runs `git init` with these options, and makes the first commit.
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

    /// Returns a path in the sandbox that is outside the repository.
    pub fn aside(&self, name: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join(name)
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into()));
    }

    /// Writes a file and makes its folders. A relative `path` starts at the repository.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes an executable shell script. A child process does the writing, because a file that
    /// this process has open for writing could be inherited by the child of another test, and then
    /// it cannot be run.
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

    /// Returns the file's text, or an empty string if there is no such file.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap_or_default()
    }

    /// Replaces the operator's `config.toml`.
    pub fn configure(&self, settings: &str) {
        self.write(self.home.join(".config/loopdeck/config.toml"), settings);
    }

    /// Returns a command that runs in the repository, with only the sandbox's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.env.iter().cloned())
            .current_dir(&self.repo);
        command
    }

    /// Runs git and returns its trimmed output. A shell reads `args`, so `&&` and quotes work.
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

    /// Makes git sign every commit with a new SSH key.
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

    /// Returns the id of the object that a revision names.
    pub fn tip(&self, name: &str) -> String {
        self.git(&format!("rev-parse '{name}'"))
    }

    /// Writes the files, commits every change, and returns the commit's id.
    pub fn commit(&self, message: &str, files: &[(&str, &str)]) -> String {
        for (path, content) in files {
            self.write(path, content);
        }
        self.git("add -A");
        self.git(&format!("commit -q --allow-empty -m '{message}'"));
        self.tip("HEAD")
    }

    /// Makes a branch off the current one, with a commit of work and then a commit of the run's
    /// artifact. The current branch stays checked out.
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

    /// Makes a sandbox in which `RUN` has passed on `BRANCH`, which is not checked out.
    pub fn finished_run() -> Self {
        let sandbox = Self::new();
        sandbox.run_on_branch(BRANCH, RUN, "PASS", &[("fix.txt", "fixed\n")]);
        sandbox
    }

    /// Runs loopdeck to its end without a terminal.
    pub fn loopdeck(&self, args: &[&str]) -> Ended {
        finish(self.command(binary()).args(args))
    }

    /// Runs loopdeck with `--json`, asserts that it succeeds, and parses its output.
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.loopdeck(&[args, &["--json"]].concat()).succeeded()).unwrap()
    }

    pub fn status(&self) -> Value {
        self.json(&["status"])
    }

    /// Returns what `show --json` prints for this run.
    pub fn run(&self, id: &str) -> Value {
        self.json(&["show", id])
    }

    /// Returns the ids of the open gates without their versions, sorted.
    pub fn gates(&self) -> Vec<String> {
        let mut ids: Vec<_> = each(&self.status()["gates"], "id")
            .iter()
            .map(|id| id.rsplit_once('@').unwrap().0.to_owned())
            .collect();
        ids.sort();
        ids
    }

    /// Starts loopdeck in a terminal.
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

    /// Opens the console, and waits until it has read everything.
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

    /// Returns the path of the file that holds a driven run's events.
    pub fn events_path(&self, run: &str) -> PathBuf {
        let name = format!("events/{}.jsonl", run.replace('/', "-"));
        self.journal_path().with_file_name(name)
    }

    /// Returns the journal's lines, leaving out any that is not JSON.
    pub fn journal(&self) -> Vec<Value> {
        self.read(self.journal_path())
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// Returns all that an action could change: the refs, the index and every file of the checkout.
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

/// Returns one field of every object in a list, as text.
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

/// Returns a field of `/proc/PID/status`, in MiB.
pub fn memory(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let after_name = status.split(field).nth(1).unwrap();
    let kib = after_name.split_whitespace().next().unwrap();
    kib.parse::<f64>().unwrap() / 1024.0
}
