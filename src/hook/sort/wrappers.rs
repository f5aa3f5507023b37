//! Finds the commands that a wrapper such as `sudo`, `xargs` or `uv run` would run.

use super::git::GitCommand;
use super::is_option;
use super::patterns::{
    args_after_rule, is_listed, is_rule_for_program, matches_pattern, may_take_value,
};
use super::shell::UNKNOWN;
use super::tasks::NODE_OPTIONS;

pub enum Wrapped {
    /// A program with its arguments.
    Words(Vec<String>),
    /// Text that is handed to a shell.
    Line(String),
}

/// Says whether a word is the name of a program that some rule is about.
type IsProgram<'a> = &'a dyn Fn(&str) -> bool;

/// What a wrapper does with its operands.
#[derive(Clone, Copy)]
enum Form {
    /// They are a command, after this many of the wrapper's own, such as a container's name.
    Command(usize),
    /// They are a command, to which it adds arguments from its input.
    CommandAndInput,
    /// They are a command if the first is a program, and otherwise a task, as in `yarn prisma`.
    CommandOrTask,
    /// They are joined into a line of shell, after this many of the wrapper's own.
    Line(usize),
    /// A line or a command may stand anywhere among them.
    Anywhere,
}

const UV_OPTIONS: &str = "\
    --with|-w|--with-requirements|--with-editable|--from|--spec|-p|--python|--group|--only-group|\
    --no-group|--extra|--package|--project|--directory|--env-file|--index|--index-url";
const CONTAINER_OPTIONS: &str = "\
    -e|--env|--env-file|-v|--volume|--mount|-w|--workdir|-u|--user|-p|--publish|--name|--network|\
    --net|--platform|--entrypoint|-l|--label|-m|--memory|--cpus|--add-host|--cap-add|--pull|--gpus";

/// Each has a rule for the words before the command, and the options that take a value. The first
/// that matches decides.
const WRAPPERS: &[(&str, Form, &str)] = &[
    ("env", Form::Command(0), "-u|--unset|-C|--chdir"),
    (
        "sudo|doas",
        Form::Command(0),
        "-u|--user|-g|--group|-h|-p|-D|-C|-R|-T|-U",
    ),
    ("timeout", Form::Command(1), "-s|--signal|-k|--kill-after"),
    (
        "nice|ionice|stdbuf",
        Form::Command(0),
        "-n|-c|-i|-o|-e|--adjustment",
    ),
    ("time", Form::Command(0), "-f|-o|--format|--output"),
    ("strace|ltrace", Form::Command(0), "-o|-e|-s|-p"),
    ("exec", Form::Command(0), "-a"),
    (
        "nohup|command|builtin|setsid|busybox|unbuffer|caffeinate|cross-env|coproc|valgrind|\
         xvfb-run|chronic|corepack",
        Form::Command(0),
        "",
    ),
    (
        "flock|chroot|chrt|taskset",
        Form::Command(1),
        "-w|--timeout|-E",
    ),
    (
        "xargs",
        Form::CommandAndInput,
        "-I|-n|-P|-L|-d|-a|-E|-s|--max-args|--max-procs|--delimiter",
    ),
    (
        "npx|pnpx|bunx",
        Form::Command(0),
        "-p|--package|-w|--workspace|--prefix",
    ),
    (
        "npm|pnpm|yarn|bun|lerna exec|dlx|x",
        Form::Command(0),
        "-p|--package|-w|--workspace|--filter",
    ),
    ("yarn workspace *", Form::CommandOrTask, NODE_OPTIONS),
    ("pnpm|yarn|bun run", Form::CommandOrTask, NODE_OPTIONS),
    ("pnpm|yarn", Form::CommandOrTask, NODE_OPTIONS),
    ("uvx", Form::Command(0), UV_OPTIONS),
    ("uv tool run", Form::Command(0), UV_OPTIONS),
    (
        "uv|pipx|poetry|pipenv|pdm|hatch|rye|pixi run",
        Form::Command(0),
        UV_OPTIONS,
    ),
    (
        "conda|mamba|micromamba run",
        Form::Command(0),
        "-n|--name|-p|--prefix|--cwd",
    ),
    (
        "bundle|asdf|rbenv|pyenv|composer exec",
        Form::Command(0),
        "",
    ),
    ("direnv|aws-vault exec", Form::Command(1), ""),
    ("rustup run", Form::Command(1), ""),
    ("dotenv run", Form::Command(0), ""),
    ("dotenv|env-cmd", Form::Command(0), "-e|-f|-v"),
    (
        "op|doppler|heroku|railway|infisical|dotenvx run",
        Form::Command(0),
        "-a|--app|-p|-e|-f",
    ),
    (
        "docker|podman compose|container exec|run",
        Form::Command(1),
        CONTAINER_OPTIONS,
    ),
    (
        "docker|podman|docker-compose exec|run",
        Form::Command(1),
        CONTAINER_OPTIONS,
    ),
    ("cargo sqlx", Form::Anywhere, ""),
    ("mise exec|x", Form::Anywhere, ""),
    ("eval|trap|watch", Form::Line(0), "-n|--interval"),
    ("ssh", Form::Line(1), "-i|-p|-o|-l|-F|-J|-L|-R|-D"),
    (
        "su|runuser|parallel|unshare|nsenter|tmux|screen|script|expect|systemd-run|at|alias|\
         concurrently|hyperfine|entr|watchexec|nix-shell",
        Form::Anywhere,
        "",
    ),
];

/// These wrappers take a line of shell after one of these options.
const LINE_OPTIONS: [(&str, &str); 2] = [
    ("npx|npm|pnpm|flock", "-c|--call|--command"),
    ("env", "-S|--split-string"),
];

pub fn is_wrapper(program: &str) -> bool {
    WRAPPERS
        .iter()
        .any(|(rule, ..)| is_rule_for_program(rule, program))
}

/// Returns what the command runs in its turn, which is nothing unless it is a wrapper.
pub fn wrapped_by(program: &str, args: &[String], is_known: IsProgram) -> Vec<Wrapped> {
    match program {
        "find" => return after_each(args, "-exec|-execdir|-ok|-okdir"),
        "fd" | "fdfind" => return after_each(args, "-x|-X|--exec|--exec-batch"),
        "git" => {
            return match GitCommand::parse(args) {
                Some(git) if git.runs_other_commands() => anywhere(git.args, is_known),
                _ => Vec::new(),
            };
        }
        // This only says where a program is.
        "command" if args.first().is_some_and(|arg| is_listed("-v|-V", arg)) => return Vec::new(),
        _ => {}
    }

    let wrapper = WRAPPERS.iter().find_map(|&(rule, form, value_options)| {
        Some((args_after_rule(rule, program, args)?, form, value_options))
    });
    let Some((rest, form, value_options)) = wrapper else {
        return Vec::new();
    };
    let operands_to_skip = match form {
        Form::Anywhere => return anywhere(args, is_known),
        Form::Command(count) | Form::Line(count) => count,
        Form::CommandAndInput | Form::CommandOrTask => 0,
    };

    let wrapped = match (
        first_command(program, rest, value_options, operands_to_skip, is_known),
        form,
    ) {
        (Some(Wrapped::Words(words)), Form::Line(_)) => Some(Wrapped::Line(words.join(" "))),
        (Some(Wrapped::Words(mut words)), Form::CommandAndInput) => {
            words.push(UNKNOWN.to_string());
            Some(Wrapped::Words(words))
        }
        (Some(Wrapped::Words(words)), Form::CommandOrTask) if !is_known(&words[0]) => None,
        (wrapped, _) => wrapped,
    };
    Vec::from_iter(wrapped)
}

/// Skips a wrapper's options, its variables and its own operands, and returns what is left.
fn first_command(
    wrapper: &str,
    args: &[String],
    value_options: &str,
    mut operands_to_skip: usize,
    is_known: IsProgram,
) -> Option<Wrapped> {
    let mut index = 0;
    while let Some(arg) = args.get(index) {
        let next = args.get(index + 1);
        let takes_line = LINE_OPTIONS.iter().any(|(wrappers, options)| {
            matches_pattern(wrappers, wrapper) && is_listed(options, arg)
        });

        if is_listed(value_options, arg) {
            index += 1;
        } else if takes_line {
            return Some(Wrapped::Line(args[index + 1..].join(" ")));
        } else if is_option(arg) || is_assignment(arg) {
            // An option that is not listed shows that it has a value by the program after that.
            let has_value = arg.starts_with("--")
                && may_take_value(arg)
                && operands_to_skip == 0
                && next.is_some_and(|value| !is_option(value) && !is_known(value))
                && args.get(index + 2).is_some_and(|word| is_known(word));
            index += usize::from(has_value);
        } else if operands_to_skip > 0 {
            operands_to_skip -= 1;
        } else {
            return Some(Wrapped::Words(args[index..].to_vec()));
        }
        index += 1;
    }
    None
}

fn is_assignment(arg: &str) -> bool {
    arg.split_once('=')
        .is_some_and(|(name, _value)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// Returns the command after each of these options, which ends at a `;` or a `+`.
fn after_each(args: &[String], options: &str) -> Vec<Wrapped> {
    args.split(|arg| matches_pattern(";|+", arg))
        .filter_map(|part| {
            let option = part.iter().position(|arg| is_listed(options, arg))?;
            Some(Wrapped::Words(part[option + 1..].to_vec()))
        })
        .collect()
}

/// Returns each argument that looks like a line, up to the first that looks like a program.
fn anywhere(args: &[String], is_known: IsProgram) -> Vec<Wrapped> {
    let mut wrapped = Vec::new();
    for (index, arg) in args.iter().enumerate() {
        let text = match arg.split_once('=') {
            Some((key, value)) if !key.contains(' ') => value,
            _ => arg,
        };
        let is_script = text.starts_with("./") || text.ends_with(".sh");
        if text.contains([' ', ';', '\n']) || (text != arg && is_known(text)) {
            wrapped.push(Wrapped::Line(text.to_owned()));
        } else if text != "." && is_known(text) {
            wrapped.push(Wrapped::Words(args[index..].to_vec()));
            break;
        } else if is_script {
            wrapped.push(Wrapped::Words(vec![text.to_owned()]));
        } else if text.starts_with(UNKNOWN) && wrapped.is_empty() {
            wrapped.push(Wrapped::Line(text.to_owned()));
        }
    }
    wrapped
}
