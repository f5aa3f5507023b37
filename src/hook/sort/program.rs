//! Sorts one program by its name and its arguments, or one unknown tool by its name.

use std::path::Path;

use super::git::{BaseBranch, GitCommand, GitEffect};
use super::line::CommandContext;
use super::paths::{PathAccess, resolve};
use super::patterns::matches_rule;
use super::shell::UNKNOWN;
use super::{CallClass, ToolPolicy, has_any_arg, has_short_option, is_option, program_name, rules};
use crate::config::RuleAction;
use crate::model::ApprovalClass::{Migration, Operator, Production};

/// These commands of loopdeck's decide nothing. `gate` only asks a person.
const HARMLESS_LOOPDECK_VERBS: [&str; 13] = [
    "status",
    "show",
    "loops",
    "validate",
    "spend",
    "doctor",
    "audit",
    "history",
    "gate",
    "help",
    "--help",
    "-h",
    "--version",
];

/// An unknown tool whose name starts with one of these is taken only to read.
const READING_TOOL_PREFIXES: [&str; 6] = ["get", "list", "search", "read", "view", "find"];

impl ToolPolicy<'_> {
    /// Sorts a program with its arguments, apart from any command that it wraps.
    pub(super) fn sort_program(&self, words: &[String], context: CommandContext) -> CallClass {
        let [program, args @ ..] = words else {
            return CallClass::Reads;
        };
        let name = program_name(program);
        let mut sorted = self.sort_by_name(name, args, context);

        // A file such as `./ls` can do anything, whatever it is called.
        let is_installed =
            !program.contains('/') || program.starts_with("/usr/") || program.starts_with("/bin/");
        if !is_installed {
            sorted = sorted.or_worse(CallClass::Ordinary);
        }

        let access = if sorted == CallClass::Reads {
            PathAccess::Read
        } else {
            PathAccess::Write
        };
        sorted = sorted.or_worse(self.sort_operands(name, args, context.folder, access));
        self.apply_user_rules(name, args, sorted)
    }

    fn sort_by_name(&self, name: &str, args: &[String], context: CommandContext) -> CallClass {
        if name.contains(UNKNOWN) || rules::hides_verb(name, args) {
            return CallClass::unclear();
        }
        match name {
            "git" => self.sort_git(args, context.folder),
            "loopdeck" => sort_loopdeck(args),
            "tmux" | "screen" if sends_keys(args) => {
                CallClass::forbidden("type into another terminal")
            }
            "claude" | "codex" if self.is_driven() => {
                CallClass::forbidden("start another agent, whose spend would not be metered")
            }
            _ if rules::is_shell(name) => self.sort_shell(args, context),
            // With one of these options the argument is code, and no script's name.
            _ if rules::is_interpreter(name) && !has_any_arg(args, &["-c", "-e", "-p"]) => {
                sort_by_rules(name, args, context)
                    .or_worse(self.sort_interpreted_script(args, context))
            }
            _ if rules::only_reads(name, args) => CallClass::Reads,
            _ => sort_by_rules(name, args, context),
        }
    }

    /// Sorts the script or module of `python manage.py migrate` as if it were the program.
    fn sort_interpreted_script(&self, args: &[String], context: CommandContext) -> CallClass {
        if let Some(script) = args.iter().position(|arg| !is_option(arg))
            && !args[script].contains(UNKNOWN)
            && let Some(context) = context.for_script()
        {
            return self.sort_program(&args[script..], context);
        }
        CallClass::Ordinary
    }

    /// Sorts a shell by what it is given to run: a line after `-c`, a script, or its input.
    fn sort_shell(&self, args: &[String], context: CommandContext) -> CallClass {
        if let Some(operand) = first_shell_operand(args)
            && args[operand] != "/dev/stdin"
        {
            let options = &args[..operand];
            if options
                .iter()
                .any(|option| has_short_option(option, &['c']))
            {
                return self.sort_nested_line(&args[operand], context);
            }
            // With `-s` the shell runs its input, and the operands are only arguments.
            if !has_any_arg(options, &["-s"])
                && let Some(context) = context.for_script()
            {
                return self
                    .sort_program(&args[operand..], context)
                    .or_worse(CallClass::Ordinary);
            }
        }

        match context.stdin {
            Some(input) => self.sort_nested_line(input, context),
            None if args == ["--version"] => CallClass::Reads,
            None => CallClass::unclear(),
        }
    }

    fn sort_git(&self, args: &[String], folder: &Path) -> CallClass {
        let Some(git) = GitCommand::parse(args) else {
            return CallClass::Reads;
        };
        let mut repository = folder.to_owned();
        for next in &git.folders {
            repository = resolve(&repository, next);
        }

        let is_in_worktree = self.belongs_to_agent(&repository);
        let is_in_operators_checkout = !is_in_worktree
            && (repository.starts_with(self.git_dir)
                || self
                    .checkout
                    .is_some_and(|checkout| repository.starts_with(checkout)));
        let base = BaseBranch {
            names: self.base,
            is_checked_out: self.is_on_base && is_in_worktree,
        };

        match git.effect(&base) {
            GitEffect::Reads => CallClass::Reads,
            GitEffect::Pushes => CallClass::asks(Operator, "pushes"),
            _ if is_in_operators_checkout => CallClass::forbidden("change the operator's checkout"),
            // In a watched session the hook is installed in an ignored file.
            GitEffect::Writes if !self.is_driven() && git.removes_ignored_files() => {
                CallClass::asks(
                    Operator,
                    "removes ignored files, and with them loopdeck's hook",
                )
            }
            GitEffect::Writes => CallClass::Ordinary,
            GitEffect::Merges => CallClass::asks(Operator, "merges"),
            GitEffect::TouchesBase => {
                CallClass::forbidden("touch the base branch: the operator merges")
            }
            GitEffect::Unclear => CallClass::unclear(),
        }
    }

    /// Sorts a tool of which only the name is known, such as an MCP server's `mcp__forge__merge`.
    pub(super) fn sort_unknown_tool(&self, name: &str) -> CallClass {
        let verb = name
            .rsplit("__")
            .next()
            .unwrap_or(name)
            .to_ascii_lowercase();
        let verb_has = |parts: &[&str]| parts.iter().any(|part| verb.contains(part));

        let sorted = if READING_TOOL_PREFIXES
            .iter()
            .any(|prefix| verb.starts_with(prefix))
        {
            CallClass::Reads
        } else if verb_has(&["deploy", "delete", "rotate"]) {
            CallClass::asks(Production, "may deploy or delete")
        } else if verb_has(&["migrat"]) {
            CallClass::asks(Migration, "may change a database's schema")
        } else if verb_has(&["push", "merge", "pull_request", "publish"]) {
            CallClass::asks(Operator, "may push, merge or publish")
        } else if !self.is_driven() {
            CallClass::Ordinary
        } else if verb_has(&["spawn_agent", "cron", "wakeup", "worktree"]) {
            CallClass::forbidden("start work outside its own call")
        } else {
            CallClass::asks(
                Operator,
                "is a tool that loopdeck does not know, and no sandbox holds it",
            )
        };
        self.apply_user_rules(name, &[], sorted)
    }

    /// Applies the rules in the user's settings. One that allows a command lifts any built-in need
    /// for approval, but never a ban, and never what another of the user's rules demands.
    fn apply_user_rules(&self, name: &str, args: &[String], built_in: CallClass) -> CallClass {
        let mut is_allowed = false;
        let mut demanded = CallClass::Reads;
        for rule in &self.config.settings.rules {
            if !matches_rule(&rule.command, name, args) {
                continue;
            }
            if rule.class == RuleAction::Allow {
                is_allowed = true;
                continue;
            }
            let why = format!("it matches your rule {:?}", rule.command);
            demanded = demanded.or_worse(match rule.class.approval() {
                Some(class) => CallClass::Asks(class, why),
                None => CallClass::Forbidden(why),
            });
        }

        if is_allowed && !matches!(built_in, CallClass::Forbidden(_)) {
            demanded
        } else {
            built_in.or_worse(demanded)
        }
    }
}

/// Sorts a program by the built-in rules. One that none of them matches is ordinary.
fn sort_by_rules(name: &str, args: &[String], context: CommandContext) -> CallClass {
    rules::risk_of_command(name, args)
        .or_else(|| rules::risk_of_database_client(name, args, context.stdin))
        .map_or(CallClass::Ordinary, |risk| {
            CallClass::asks(risk.class, risk.action)
        })
}

fn sort_loopdeck(mut args: &[String]) -> CallClass {
    // The verb is the first argument that is neither `-C` nor the folder after one.
    let mut follows_folder_option = false;
    while let [arg, rest @ ..] = args
        && (arg == "-C" || follows_folder_option)
    {
        follows_folder_option = arg == "-C";
        args = rest;
    }

    match args.first() {
        Some(verb) if HARMLESS_LOOPDECK_VERBS.contains(&verb.as_str()) => CallClass::Reads,
        _ => CallClass::forbidden("use loopdeck's console or its deciding commands"),
    }
}

/// Returns whether `tmux` or `screen` is told to type into a terminal, which may be the console's.
fn sends_keys(args: &[String]) -> bool {
    args.iter()
        .any(|arg| arg.starts_with("send") || arg.starts_with("paste") || arg == "-X")
}

/// Finds a shell's first argument that is neither an option nor the value of one, as `pipefail` is
/// in `-o pipefail`.
fn first_shell_operand(args: &[String]) -> Option<usize> {
    let is_shell_option = |arg: &String| arg.starts_with(['-', '+']);
    let takes_value = |arg: &String| is_shell_option(arg) && arg.ends_with('o');
    (0..args.len()).find(|&index| {
        !is_shell_option(&args[index]) && !args[..index].last().is_some_and(takes_value)
    })
}
