//! Sorts one program by its name and its arguments, together with whatever it runs.

use super::line::CommandContext;
use super::paths::PathAccess;
use super::patterns::{
    any_arg_matches, is_listed, is_user_rule_for_program, matches_pattern, matches_user_rule,
};
use super::risk::{self, Risk};
use super::shell::UNKNOWN;
use super::wrappers::{self, Wrapped};
use super::{CallClass, ToolPolicy, has_short_option, is_option, names, program_name, readers};
use crate::config::RuleAction;

/// These commands of loopdeck's decide nothing. `gate` only asks a person.
const HARMLESS_LOOPDECK_VERBS: &str =
    "status|show|loops|validate|spend|doctor|audit|history|gate|help|--help|-h|--version";

const SHELLS: &str = "sh|bash|dash|zsh|ksh|ash|fish|source|.";

/// The first operand of one of these is a script, or a module after `-m`.
const INTERPRETERS: &str = "python*|pypy*|node|ruby|php|perl|tsx|ts-node|vite-node|deno|bun";
const INTERPRETER_VALUE_OPTIONS: &str =
    "-W|-X|-I|-r|--require|--import|--loader|--env-file|--project|--tsconfig";

/// With one of these, an interpreter's operands are code, or files that it only checks or tests.
const NO_SCRIPT_OPTIONS: &str = "-c|-e|-p|-l|-pe|-ne|--eval|--print|--check|--test";

impl ToolPolicy<'_> {
    /// Returns whether the sorter, or a rule of the user's, knows something about this program.
    pub(super) fn is_known_program(&self, program: &str) -> bool {
        let name = program_name(program);
        let user_rules = &self.config.settings.rules;
        matches_pattern("git|loopdeck|claude|codex|rm|mv|cp|tee|find", name)
            || matches_pattern(SHELLS, name)
            || matches_pattern(INTERPRETERS, name)
            || wrappers::is_wrapper(name)
            || risk::has_rules(name)
            || user_rules
                .iter()
                .any(|rule| is_user_rule_for_program(&rule.command, name))
    }

    /// Sorts a program with its arguments, and any command that it wraps.
    pub(super) fn sort_program(&self, words: &[String], context: CommandContext) -> CallClass {
        let [program, args @ ..] = words else {
            return CallClass::Reads;
        };
        let name = program_name(program);
        let mut sorted = self.sort_by_name(program, args, context);

        // A file such as `./ls` can do anything, whatever it is called.
        let is_installed =
            !program.contains('/') || program.starts_with("/usr/") || program.starts_with("/bin/");
        if !is_installed {
            sorted = sorted.or_worse(CallClass::Ordinary);
        }

        let (access, wrapped) = if sorted == CallClass::Reads {
            (PathAccess::Read, Vec::new())
        } else {
            let is_known = |word: &str| self.is_known_program(word);
            (
                PathAccess::Write,
                wrappers::wrapped_by(name, args, &is_known),
            )
        };
        // The wrapped command says what is done to its own operands.
        let wrapper_args = match &wrapped[..] {
            [Wrapped::Words(inner)] if name != "find" => args
                .iter()
                .position(|arg| Some(arg) == inner.first())
                .map_or(args, |start| &args[..start]),
            _ => args,
        };
        sorted = sorted.or_worse(self.sort_operands(name, wrapper_args, context.folder, access));
        sorted = self.apply_user_rules(name, args, sorted);

        // A rule of the user's that allows a wrapper also allows what it runs, but lifts no ban.
        let is_allowed = sorted == CallClass::Reads;
        for inner in wrapped {
            let inner_class = match inner {
                Wrapped::Words(words) => self.sort_inner_program(&words, context),
                Wrapped::Line(line) => self.sort_nested_line(&line, context),
            };
            if !is_allowed || matches!(inner_class, CallClass::Forbidden(_)) {
                sorted = sorted.or_worse(inner_class);
            }
        }
        sorted
    }

    fn sort_inner_program(&self, words: &[String], context: CommandContext) -> CallClass {
        context.sort_inner(|context| self.sort_program(words, context))
    }

    fn sort_by_name(&self, program: &str, args: &[String], context: CommandContext) -> CallClass {
        let name = program_name(program);
        match name {
            // It is most often an interpreter or a wrapper, as in `$PYTHON manage.py migrate`.
            _ if name.contains(UNKNOWN) => self
                .sort_hidden_code(context)
                .or_worse(self.sort_interpreted(args, context)),
            "git" => self.sort_git(args, context),
            "loopdeck" => sort_loopdeck(args),
            "tmux" | "screen" if sends_keys(args) => {
                CallClass::forbidden("type into another terminal")
            }
            "claude" | "codex" if self.is_driven() && args != ["--version"] => {
                CallClass::forbidden("start another agent, whose spend would not be metered")
            }
            _ if matches_pattern(SHELLS, name) => self.sort_shell(args, context),
            _ if readers::only_reads(name, args) => CallClass::Reads,
            _ if matches_pattern(INTERPRETERS, name) => {
                risk::sort_by_rules(name, args, context.stdin)
                    .or_worse(self.sort_interpreter(name, args, context))
            }
            _ if risk::hides_verb(name, args) => {
                risk::sort_by_rules(name, args, context.stdin).or_worse(self.unclear())
            }
            _ if risk::has_rules(name) => risk::sort_by_rules(name, args, context.stdin),
            _ => sort_unknown_program(program, args, context),
        }
    }

    /// Sorts code that comes from a variable, a substitution or a pipe.
    fn sort_hidden_code(&self, context: CommandContext) -> CallClass {
        if context.is_fed_download {
            Risk::RunsDownload.into()
        } else {
            self.unclear()
        }
    }

    fn sort_interpreter(&self, name: &str, args: &[String], context: CommandContext) -> CallClass {
        match (name, args) {
            ("deno" | "bun", [verb, script @ ..]) if verb == "run" => {
                self.sort_interpreted(script, context)
            }
            // Their other verbs, such as `test` and `publish`, are no scripts.
            ("deno" | "bun", [verb, ..]) if !verb.contains('.') => CallClass::Ordinary,
            _ => self.sort_interpreted(args, context),
        }
    }

    /// Sorts the script or module of `python manage.py migrate` as if it were the program.
    fn sort_interpreted(&self, mut args: &[String], context: CommandContext) -> CallClass {
        while let [option, rest @ ..] = args
            && is_option(option)
            && option != "-"
        {
            if is_listed(NO_SCRIPT_OPTIONS, option) {
                let is_code_hidden = rest.first().is_some_and(|code| code.starts_with(UNKNOWN));
                if is_code_hidden && context.is_fed_download {
                    return Risk::RunsDownload.into();
                }
                return CallClass::Ordinary;
            }
            let has_value = is_listed(INTERPRETER_VALUE_OPTIONS, option) && !rest.is_empty();
            args = &rest[usize::from(has_value)..];
        }

        match args.first() {
            Some(script) if script != "-" && !program_name(script).contains(UNKNOWN) => self
                .sort_inner_program(args, context)
                .or_worse(CallClass::Ordinary),
            _ if context.is_fed_download => Risk::RunsDownload.into(),
            _ => CallClass::Ordinary,
        }
    }

    /// Sorts a shell by what it is given to run: a line after `-c`, a script, or its input.
    fn sort_shell(&self, args: &[String], context: CommandContext) -> CallClass {
        if let Some(operand) = first_shell_operand(args)
            && args[operand] != "/dev/stdin"
        {
            let has_option = |letter| {
                args[..operand]
                    .iter()
                    .any(|option| has_short_option(option, &[letter]))
            };
            // With `-n` the shell only checks the syntax.
            if has_option('n') && !any_arg_matches("+*", &args[..operand]) {
                return CallClass::Ordinary;
            }
            if has_option('c') {
                return self.sort_nested_line(&args[operand], context);
            }
            // With `-s` the shell runs its input, and the operands are only arguments.
            if !has_option('s') {
                return self
                    .sort_inner_program(&args[operand..], context)
                    .or_worse(CallClass::Ordinary);
            }
        }

        match context.stdin {
            Some(input) => self.sort_nested_line(input, context),
            None if args == ["--version"] => CallClass::Reads,
            None => self.sort_hidden_code(context),
        }
    }

    /// Applies the rules in the user's settings. One that allows a command lifts any built-in need
    /// for approval, but never a ban, and never what another of the user's rules demands.
    pub(super) fn apply_user_rules(
        &self,
        name: &str,
        args: &[String],
        built_in: CallClass,
    ) -> CallClass {
        let mut is_allowed = false;
        let mut demanded = CallClass::Reads;
        for rule in &self.config.settings.rules {
            if !matches_user_rule(&rule.command, name, args) {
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

fn sort_unknown_program(program: &str, args: &[String], context: CommandContext) -> CallClass {
    let name = program_name(program);
    let mut risks = names::risks_of_script(program, name, args);
    // A program such as `target/debug/shop` is the work itself, which the agent has to try out.
    let is_tool = !program.contains('/') || program.contains("bin/");
    if is_tool && !wrappers::is_wrapper(name) {
        risks.extend(names::risk_of_verb(name, args, context.folder));
    }
    CallClass::Ordinary.or_worse(CallClass::worst_of(risks.into_iter().map(CallClass::from)))
}

/// Returns the file that the command runs: the script of a shell or an interpreter, or else itself.
pub fn file_run_by(words: &[String]) -> Option<&str> {
    let is_launcher = |word: &str| {
        let name = program_name(word);
        is_option(word)
            || name == "sudo"
            || matches_pattern(SHELLS, name)
            || matches_pattern(INTERPRETERS, name)
    };
    words
        .iter()
        .map(String::as_str)
        .find(|word| !is_launcher(word))
}

fn sort_loopdeck(args: &[String]) -> CallClass {
    let mut words = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        if arg == "-C" {
            args.next();
        } else {
            words.push(arg.as_str());
        }
    }

    match words[..] {
        ["queue" | "schedule", "list" | "--help" | "-h", ..] => CallClass::Reads,
        [verb, ..] if is_listed(HARMLESS_LOOPDECK_VERBS, verb) => CallClass::Reads,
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
