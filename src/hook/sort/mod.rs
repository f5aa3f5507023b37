//! Sorts a tool call: forbidden, in need of a person, ordinary, or only looking.
//!
//! This reads what a command says, and cannot see into the programs that it runs. It stops an agent's
//! shortcuts. Only a sandbox stops what is hidden in a script.

mod operands;

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::git::{self, Effect};
use super::rules;
use super::shell::{self, Simple, UNKNOWN};
use crate::config::{Config, RuleAction};
use crate::model::{ApprovalClass, ApprovalNeed};

const DEEPEST: usize = 8;
/// A wrapper's command is looked for among this many of its words.
const MAX_WRAPPED: usize = 200;

/// Ordered by gravity.
#[derive(Debug, Clone, PartialEq, PartialOrd)]
pub enum Sorted {
    Reads,
    Ordinary,
    Asks(ApprovalClass, String),
    Forbidden(String),
}

impl Sorted {
    fn asks(class: ApprovalClass, what: &str) -> Self {
        Self::Asks(class, format!("it {what}"))
    }

    fn unclear() -> Self {
        Self::Asks(
            ApprovalClass::Operator,
            "what it would run cannot be told from its text".into(),
        )
    }

    fn forbidden(what: &str) -> Self {
        Self::Forbidden(format!("an agent in a loop may not {what}"))
    }

    fn or_worse(self, other: Self) -> Self {
        if other > self { other } else { self }
    }

    pub fn need(&self) -> Option<ApprovalNeed> {
        if let Self::Asks(class, why) = self {
            Some(ApprovalNeed {
                class: *class,
                why: why.clone(),
            })
        } else {
            None
        }
    }
}

/// Where the agent works, and what it must leave alone.
pub struct ToolPolicy<'a> {
    pub config: &'a Config,
    pub worktree: &'a Path,
    /// Its own too, wherever that lies.
    pub outputs: Option<&'a Path>,
    pub git_dir: &'a Path,
    /// The operator's, if the agent works elsewhere.
    pub checkout: Option<&'a Path>,
    /// The names that the base may have.
    pub base: &'a [String],
    pub is_on_base: bool,
    /// The run's own setup and checks.
    pub own_commands: &'a [String],
}

/// Without `.` and `..`, and through whatever links exist.
fn resolve(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut whole = PathBuf::new();
    for part in folder.join(path).components() {
        match part {
            Component::ParentDir => drop(whole.pop()),
            part => whole.push(part),
        }
        if whole.is_symlink() {
            whole = whole.canonicalize().unwrap_or(whole);
        }
    }
    whole
}

fn name_of(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    name.split_once('@').map_or(name, |(name, _version)| name)
}

impl ToolPolicy<'_> {
    fn home(&self) -> &str {
        self.config
            .home
            .as_ref()
            .and_then(|home| home.to_str())
            .unwrap_or("/")
    }

    fn is_own(&self, path: &Path) -> bool {
        path.starts_with(self.worktree)
            || self
                .outputs
                .is_some_and(|outputs| path.starts_with(outputs))
    }

    fn private(&self) -> [PathBuf; 2] {
        [&self.config.state_dir, &self.config.config_dir]
            .map(|folder| resolve("/".as_ref(), folder))
    }

    /// Why the path may not be touched. Some may still be read.
    fn guard(&self, path: &Path, only_reads: bool) -> Sorted {
        const SETTINGS: [&str; 7] = [
            "loopdeck.toml",
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".mcp.json",
            ".codex/hooks.json",
            ".codex/config.toml",
            ".compass/policy.conf",
        ];
        let is_loop = path.extension().is_some_and(|ending| ending == "md")
            && path.starts_with(&self.config.config_dir)
            && !path.starts_with(&self.config.state_dir);
        let others = &self.config.others;
        match () {
            () if !(self.is_own(path) || (only_reads && is_loop))
                && self.private().iter().any(|folder| path.starts_with(folder)) =>
            {
                Sorted::forbidden("touch loopdeck's journal or settings")
            }
            () if only_reads => Sorted::Reads,
            () if path.starts_with(self.git_dir) || path == self.worktree.join(".git") => {
                Sorted::forbidden("write in git's own folder")
            }
            () if SETTINGS.iter().any(|name| path.ends_with(name))
                || others.compass.iter().any(|folder| path.starts_with(folder)) =>
            {
                Sorted::forbidden("change the settings that govern it")
            }
            () => Sorted::Reads,
        }
    }

    fn is_outside(&self, path: &Path) -> bool {
        let is_temporary = path.starts_with("/tmp") || path.starts_with(std::env::temp_dir());
        let is_precious = self
            .checkout
            .into_iter()
            .chain(self.config.home.as_deref())
            .chain([self.worktree])
            .any(|own| path.starts_with(own) || own.starts_with(path));
        !self.is_own(path) && (is_precious || !is_temporary)
    }

    /// `folder` is where the agent stands.
    pub fn sort_tool(&self, name: &str, input: &Value, folder: &Path) -> Sorted {
        const HARMLESS: &str = "Read Glob Grep LS LSP NotebookRead WebFetch WebSearch Agent Task Skill ToolSearch TodoWrite TaskCreate TaskUpdate TaskGet TaskList \
                                TaskOutput TaskStop BashOutput KillShell ListAgents SendMessage ReportFindings view_image update_plan web_search tool_search exec wait write_stdin";
        let paths = ["file_path", "notebook_path", "path"]
            .into_iter()
            .filter_map(|field| input[field].as_str());
        let worst =
            |all: &mut dyn Iterator<Item = Sorted>| all.fold(Sorted::Reads, Sorted::or_worse);
        let write = |path: &str| {
            let path = resolve(folder, path);
            let leaves = self.checkout.is_some() && self.is_outside(&path);
            self.guard(&path, false).or_worse(if leaves {
                Sorted::asks(ApprovalClass::Operator, "writes outside the worktree")
            } else {
                Sorted::Reads
            })
        };
        match (name, command_of(input)) {
            ("apply_patch", patch) => {
                worst(&mut patched_paths(&patch.unwrap_or_default()).map(write))
            }
            ("Write" | "Edit" | "MultiEdit" | "NotebookEdit", _) => worst(&mut paths.map(write)),
            (_, Some(line)) if !name.starts_with("mcp__") => self.sort_line(&line, folder),
            ("Bash", None) => Sorted::unclear(),
            _ if self.checkout.is_some() && !input["isolation"].is_null() => {
                Sorted::forbidden("start an agent elsewhere")
            }
            _ if HARMLESS.split(' ').any(|own| own == name) => {
                worst(&mut paths.map(|path| self.guard(&resolve(folder, path), true)))
            }
            _ => self.sort_other(name),
        }
    }

    /// A tool of some server's, of which only the name is known.
    fn sort_other(&self, name: &str) -> Sorted {
        let verb = name
            .rsplit("__")
            .next()
            .unwrap_or(name)
            .to_ascii_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| verb.contains(word));
        let by_name = match () {
            () if ["get", "list", "search", "read", "view", "find"]
                .iter()
                .any(|start| verb.starts_with(start)) =>
            {
                Sorted::Reads
            }
            () if has(&["deploy", "delete", "rotate"]) => {
                Sorted::asks(ApprovalClass::Production, "may deploy or delete")
            }
            () if has(&["migrat"]) => {
                Sorted::asks(ApprovalClass::Migration, "may change a database's schema")
            }
            () if has(&["push", "merge", "pull_request", "publish"]) => {
                Sorted::asks(ApprovalClass::Operator, "may push, merge or publish")
            }
            () if self.checkout.is_none() => Sorted::Ordinary,
            () if has(&["spawn_agent", "cron", "wakeup", "worktree"]) => {
                Sorted::forbidden("start work outside its own call")
            }
            () => Sorted::asks(
                ApprovalClass::Operator,
                "is a tool that loopdeck does not know, and no sandbox holds it",
            ),
        };
        self.by_users_rules(name, &[], by_name)
    }

    pub fn sort_line(&self, line: &str, folder: &Path) -> Sorted {
        self.line(line, &mut folder.to_owned(), 0)
    }

    fn line(&self, line: &str, folder: &mut PathBuf, depth: usize) -> Sorted {
        let is_own = |words: &[String]| {
            let mut own = self
                .own_commands
                .iter()
                .filter_map(|own| shell::commands(own, self.home()));
            own.any(|own| matches!(&own[..], [only] if only.words == words))
        };
        let Some(commands) = shell::commands(line, self.home()).filter(|_| depth < DEEPEST) else {
            return Sorted::unclear().or_worse(self.mentions(line));
        };
        let sorted = commands.iter().fold(Sorted::Reads, |worst, simple| {
            let is_plain = simple.writes.is_empty() && !simple.assigns;
            let own = match self.command(&simple.words, simple, folder, depth) {
                Sorted::Ordinary if is_own(&simple.words) && folder == self.worktree => {
                    Sorted::Reads
                }
                own => own,
            };
            let writes = simple
                .writes
                .iter()
                .map(|path| self.guard(&resolve(folder, path), false));
            let own = writes.fold(own, Sorted::or_worse).or_worse(if is_plain {
                Sorted::Reads
            } else {
                Sorted::Ordinary
            });
            if let [verb, to @ ..] = &simple.words[..]
                && matches!(&**verb, "cd" | "pushd")
            {
                *folder = resolve(folder, to.last().map_or(self.home(), String::as_str));
            }
            worst.or_worse(own)
        });
        match sorted {
            Sorted::Reads => sorted,
            Sorted::Ordinary
                if depth == 0 && self.own_commands.iter().any(|own| own == line.trim()) =>
            {
                Sorted::Reads
            }
            _ => sorted.or_worse(self.mentions(line)),
        }
    }

    /// Catches loopdeck's own files in text that is no plain path, such as a script's.
    fn mentions(&self, line: &str) -> Sorted {
        let line = line.replace(&*self.worktree.to_string_lossy(), "");
        let private = self
            .private()
            .map(|folder| format!("{}/", folder.display()));
        let marks = [
            "state/loopdeck",
            "config/loopdeck",
            "$LOOPDECK_HOME",
            "{LOOPDECK_HOME",
            "STATE_HOME/loopdeck",
            "CONFIG_HOME/loopdeck",
        ];
        let is_named = marks
            .into_iter()
            .chain(private.iter().map(String::as_str))
            .any(|mark| line.contains(mark));
        if is_named {
            Sorted::forbidden("touch loopdeck's journal or settings")
        } else {
            Sorted::Reads
        }
    }

    fn command(&self, words: &[String], simple: &Simple, folder: &Path, depth: usize) -> Sorted {
        let [program, args @ ..] = words else {
            return Sorted::Reads;
        };
        let name = name_of(program);
        let own = self.program(words, simple, folder, depth);
        if !(rules::is_wrapper(name, args) || (name == "git" && git::runs_others(args)))
            || own == Sorted::Reads
        {
            return own;
        }
        // Each wrapper has options of its own, so any of its words is tried as the start of the command.
        let mut args = args.to_vec();
        args.extend(matches!(name, "xargs" | "parallel").then(|| UNKNOWN.to_string()));
        let is_lead = |word: &&String| {
            word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || word.contains('=')
                || rules::is_wrapper(word, &[])
        };
        let is_hidden = args
            .iter()
            .find(|word| !is_lead(word))
            .is_some_and(|first| first.starts_with(UNKNOWN))
            && name != "find";
        let mut is_found = false;
        let inner = (0..args.len().min(MAX_WRAPPED))
            .filter(|at| !args[*at].starts_with(UNKNOWN))
            .map(|at| {
                let text = args[at]
                    .split_once('=')
                    .filter(|(key, _)| !key.contains(' '))
                    .map_or(&*args[at], |(_, value)| value);
                let is_command = name != "find"
                    || (at > 0
                        && (args[at - 1].starts_with("-exec")
                            || args[at - 1].starts_with("-ok")
                            || args[at - 1] == "-c"));
                match text.contains([' ', ';', '\n']) {
                    _ if !is_command => Sorted::Reads,
                    true => self.line(
                        &text.replace(UNKNOWN, "$x"),
                        &mut folder.to_owned(),
                        depth + 1,
                    ),
                    false if text.contains(UNKNOWN) || args[at].starts_with('-') || text == "." => {
                        Sorted::Reads
                    }
                    false => match self.program(
                        &[&[text.to_owned()], &args[at + 1..]].concat(),
                        simple,
                        folder,
                        depth,
                    ) {
                        // The words after a known command are its own.
                        Sorted::Asks(..)
                            if name != "find" && std::mem::replace(&mut is_found, true) =>
                        {
                            Sorted::Ordinary
                        }
                        sorted => sorted,
                    },
                }
            });
        inner.fold(
            own.or_worse(if is_hidden || args.len() > MAX_WRAPPED {
                Sorted::unclear()
            } else {
                Sorted::Ordinary
            }),
            Sorted::or_worse,
        )
    }

    /// One program, apart from any that it wraps.
    fn program(&self, words: &[String], simple: &Simple, folder: &Path, depth: usize) -> Sorted {
        let [program, args @ ..] = words else {
            return Sorted::Reads;
        };
        let name = name_of(program);
        let is_installed =
            !program.contains('/') || program.starts_with("/usr/") || program.starts_with("/bin/");
        let by_rule = || {
            let texts: Vec<_> = args
                .iter()
                .map(String::as_str)
                .chain(simple.input.as_deref())
                .collect();
            rules::class_of(name, args)
                .or_else(|| rules::class_of_statements(name, &texts))
                .map(|(class, what)| Sorted::asks(class, what))
        };
        let script = || {
            args.iter()
                .position(|arg| !arg.starts_with('-'))
                .map(|at| &args[at..])
        };
        let own = match name {
            _ if name.contains(UNKNOWN) || rules::hides_verb(name, args) => Sorted::unclear(),
            "git" => self.git(args, folder),
            "loopdeck" => sort_loopdeck(args),
            "tmux" | "screen"
                if args.iter().any(|arg| {
                    arg.starts_with("send") || arg.starts_with("paste") || arg == "-X"
                }) =>
            {
                Sorted::forbidden("type into another terminal")
            }
            "claude" | "codex" if self.checkout.is_some() => {
                Sorted::forbidden("start another agent, whose spend would not be metered")
            }
            _ if rules::is_shell(name) => self.shell(args, simple, folder, depth),
            _ if rules::is_interpreter(name)
                && !args.iter().any(|arg| matches!(&**arg, "-c" | "-e" | "-p")) =>
            {
                let run = script()
                    .filter(|words| !words[0].contains(UNKNOWN) && depth < DEEPEST)
                    .map(|words| self.program(words, simple, folder, depth + 1));
                run.into_iter()
                    .chain(by_rule())
                    .fold(Sorted::Ordinary, Sorted::or_worse)
            }
            _ if rules::only_reads(name, args) => Sorted::Reads,
            _ => by_rule().unwrap_or(Sorted::Ordinary),
        };
        let own = own.or_worse(if is_installed {
            Sorted::Reads
        } else {
            Sorted::Ordinary
        });
        let by_path = self.by_operands(name, args, folder, own == Sorted::Reads);
        self.by_users_rules(name, args, own.or_worse(by_path))
    }

    fn by_users_rules(&self, name: &str, args: &[String], sorted: Sorted) -> Sorted {
        let matching = self
            .config
            .settings
            .rules
            .iter()
            .filter(|rule| rules::matches(&rule.command, name, args));
        let (allowing, others): (Vec<_>, Vec<_>) =
            matching.partition(|rule| rule.class == RuleAction::Allow);
        let sorted = if allowing.is_empty() || matches!(sorted, Sorted::Forbidden(_)) {
            sorted
        } else {
            Sorted::Reads
        };
        others.into_iter().fold(sorted, |worst, rule| {
            let why = format!("it matches your rule {:?}", rule.command);
            worst.or_worse(
                rule.class
                    .approval()
                    .map_or(Sorted::Forbidden(why.clone()), |class| {
                        Sorted::Asks(class, why)
                    }),
            )
        })
    }

    fn shell(&self, args: &[String], simple: &Simple, folder: &Path, depth: usize) -> Sorted {
        let is_c =
            |arg: &String| arg.starts_with('-') && !arg.starts_with("--") && arg.contains('c');
        let is_operand = |(at, arg): &(usize, &String)| {
            !arg.starts_with(['-', '+'])
                && (*at == 0
                    || !(args[at - 1].starts_with(['-', '+']) && args[at - 1].ends_with('o')))
        };
        let operand = args
            .iter()
            .enumerate()
            .find(is_operand)
            .filter(|(_, arg)| *arg != "/dev/stdin");
        let run = |line: &str| {
            self.line(
                &line.replace(UNKNOWN, "$x"),
                &mut folder.to_owned(),
                depth + 1,
            )
        };
        match (operand, &simple.input) {
            (Some((at, line)), _) if args[..at].iter().any(is_c) => run(line),
            (Some((at, _)), _) if depth < DEEPEST && !args[..at].iter().any(|arg| arg == "-s") => {
                self.program(&args[at..], simple, folder, depth + 1)
                    .or_worse(Sorted::Ordinary)
            }
            (_, Some(input)) => run(input),
            _ if args == ["--version"] => Sorted::Reads,
            _ => Sorted::unclear(),
        }
    }

    fn git(&self, args: &[String], folder: &Path) -> Sorted {
        let place = git::split(args)
            .0
            .into_iter()
            .fold(folder.to_owned(), |folder, next| resolve(&folder, next));
        let is_operators = !self.is_own(&place)
            && (self
                .checkout
                .is_some_and(|checkout| place.starts_with(checkout))
                || place.starts_with(self.git_dir));
        match git::effect(args, self.base, self.is_on_base && self.is_own(&place)) {
            Effect::Reads => Sorted::Reads,
            Effect::Asks("pushes") => Sorted::asks(ApprovalClass::Operator, "pushes"),
            _ if is_operators => Sorted::forbidden("change the operator's checkout"),
            Effect::Writes if self.checkout.is_none() && git::removes_ignored(args) => {
                Sorted::asks(
                    ApprovalClass::Operator,
                    "removes ignored files, and with them loopdeck's hook",
                )
            }
            Effect::Writes => Sorted::Ordinary,
            Effect::Asks(what) => Sorted::asks(ApprovalClass::Operator, what),
            Effect::TouchesBase => Sorted::forbidden("touch the base branch: the operator merges"),
            Effect::Unclear => Sorted::unclear(),
        }
    }
}

fn sort_loopdeck(args: &[String]) -> Sorted {
    let is_verb = |(at, arg): &(usize, &String)| *arg != "-C" && (*at == 0 || args[at - 1] != "-C");
    match args
        .iter()
        .enumerate()
        .find(is_verb)
        .map(|(_, verb)| verb.as_str())
    {
        Some(
            "status" | "show" | "loops" | "validate" | "spend" | "doctor" | "audit" | "history"
            | "gate" | "help" | "--help" | "-h" | "--version",
        ) => Sorted::Reads,
        _ => Sorted::forbidden("use loopdeck's console or its deciding commands"),
    }
}

/// The words of each `git checkout` or `git switch` in the call.
pub fn branch_switches(input: &Value) -> Vec<Vec<String>> {
    let line =
        command_of(input).filter(|line| line.contains("checkout") || line.contains("switch"));
    let commands = line
        .and_then(|line| shell::commands(&line, "/"))
        .unwrap_or_default();
    let switch = |simple: &Simple| {
        let (program, args) = simple.words.split_first()?;
        let (verb, rest) = git::split(args).1.split_first()?;
        (name_of(program) == "git" && matches!(&**verb, "checkout" | "switch"))
            .then(|| rest.to_vec())
    };
    commands.iter().filter_map(switch).collect()
}

/// Whether the line is one plain `loopdeck gate`, and nothing else.
pub fn is_gate_command(line: &str) -> bool {
    let is_gate = |only: &Simple| {
        only.words.starts_with(&["loopdeck".into(), "gate".into()])
            && only.writes.is_empty()
            && !only.assigns
    };
    line.starts_with("loopdeck")
        && shell::commands(line, "/").is_some_and(|all| matches!(&all[..], [only] if is_gate(only)))
}

/// The command of a shell tool. Some give it as a list of words.
pub fn command_of(input: &Value) -> Option<String> {
    let given = ["command", "cmd"]
        .into_iter()
        .map(|field| &input[field])
        .chain([input])
        .find(|own| own.is_string() || own.is_array())?;
    given
        .as_str()
        .map(str::to_owned)
        .or_else(|| shlex::try_join(given.as_array()?.iter().filter_map(Value::as_str)).ok())
}

fn patched_paths(patch: &str) -> impl Iterator<Item = &str> {
    let marks = [
        "*** Add File:",
        "*** Update File:",
        "*** Delete File:",
        "*** Move to:",
    ];
    patch.lines().filter_map(move |line| {
        marks
            .into_iter()
            .find_map(|mark| line.trim_start().strip_prefix(mark))
            .map(str::trim)
    })
}

/// Whether the call writes under `_loopstate`, which shows that its agent is running a loop.
pub fn writes_loopstate(name: &str, input: &Value) -> bool {
    let is_state = |path: &str| path.split('/').any(|part| part == crate::config::STATE_DIR);
    match (
        name,
        command_of(input).filter(|text| text.contains(crate::config::STATE_DIR)),
    ) {
        ("Write" | "Edit" | "MultiEdit", _) => input["file_path"].as_str().is_some_and(is_state),
        ("apply_patch", Some(patch)) => patched_paths(&patch).any(is_state),
        (_, Some(line)) => shell::commands(&line, "/")
            .into_iter()
            .flatten()
            .any(|simple| {
                let makes = simple.words.first().is_some_and(|program| {
                    matches!(name_of(program), "mkdir" | "tee" | "touch" | "cp" | "mv")
                });
                simple
                    .writes
                    .iter()
                    .chain(simple.words.last().filter(|_| makes))
                    .any(|path| is_state(path))
            }),
        _ => false,
    }
}

#[cfg(test)]
mod tests;
