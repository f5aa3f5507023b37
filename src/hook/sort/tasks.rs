//! Finds which of the project's tasks a command such as `make` or `npm run` is told to run.

use super::is_option;
use super::names::risks_of_task;
use super::patterns::{args_after_rule, is_listed, is_rule_for_program};
use super::risk::Risk;

/// Which of a runner's operands name tasks.
#[derive(Clone, Copy, PartialEq)]
enum Tasks {
    All,
    /// The others are the task's arguments.
    First,
    /// Any may be a task, but those after `test` select tests.
    UpToTest,
}

pub const NODE_OPTIONS: &str = "--filter|-F|--workspace|--prefix|-C|--dir|--cwd|--scope";

/// Each has a rule for the words before the tasks, and the options that take a value. The first
/// that matches decides.
const RUNNERS: &[(&str, Tasks, &str)] = &[
    (
        "make|gmake",
        Tasks::All,
        "-C|-f|-I|-o|-W|--directory|--file",
    ),
    (
        "gradle|gradlew",
        Tasks::All,
        "-p|-x|-b|--tests|--project-dir|--exclude-task",
    ),
    (
        "mvn|mvnw",
        Tasks::All,
        "-pl|-f|-P|-s|-rf|-D|--projects|--file",
    ),
    (
        "rake|sbt|ant|mage|run-s|run-p|npm-run-all",
        Tasks::All,
        "-f|-C|-T|-D",
    ),
    ("tox|nox", Tasks::All, "-c|-f|-k"),
    ("turbo", Tasks::All, NODE_OPTIONS),
    (
        "just|task|invoke|inv|fab|poe|fastlane",
        Tasks::UpToTest,
        "-f|-d|-t|-c|--justfile|--dir",
    ),
    (
        "npm run|run-script",
        Tasks::First,
        "-w|--workspace|--prefix",
    ),
    ("yarn workspace * run", Tasks::First, NODE_OPTIONS),
    ("yarn workspace *", Tasks::First, NODE_OPTIONS),
    (
        "pnpm|yarn|bun|lerna|mise|composer|nx|bazel run|run-script|run-many",
        Tasks::First,
        NODE_OPTIONS,
    ),
    // Their own `publish` has a rule, and does heed an option for a dry run.
    ("pnpm|yarn|bun !publish", Tasks::First, NODE_OPTIONS),
    ("deno task", Tasks::First, "-c|--config|--cwd"),
    ("cargo xtask|make", Tasks::First, ""),
    ("go run", Tasks::First, "-tags|-ldflags"),
    ("mix do", Tasks::All, ""),
    // `mix release` only builds.
    ("mix !release", Tasks::First, ""),
    (
        "rails|artisan|console|knex|sequelize|sequelize-cli|composer|nx",
        Tasks::First,
        "--env|--knexfile|--config|--url",
    ),
];

pub fn is_runner(program: &str) -> bool {
    RUNNERS
        .iter()
        .any(|(rule, ..)| is_rule_for_program(rule, program))
}

pub fn risks_of_tasks(program: &str, args: &[String]) -> Vec<Risk> {
    task_names(program, args)
        .into_iter()
        .flat_map(risks_of_task)
        .collect()
}

fn task_names<'a>(program: &str, args: &'a [String]) -> Vec<&'a str> {
    let runner = RUNNERS.iter().find_map(|&(rule, tasks, value_options)| {
        Some((args_after_rule(rule, program, args)?, tasks, value_options))
    });
    let Some((args, tasks, value_options)) = runner else {
        return Vec::new();
    };

    let mut names = Vec::new();
    let mut args = args.iter().take_while(|arg| *arg != "--");
    while let Some(arg) = args.next() {
        if is_listed(value_options, arg) {
            args.next();
        } else if !is_option(arg) && !arg.contains('=') {
            // Of `:deploy-tools:test` and `./cmd/migrate`, only the last part is the task.
            let separator = if arg.starts_with(':') { ':' } else { '/' };
            names.extend(arg.rsplit(separator).next());
            if tasks == Tasks::First || (tasks == Tasks::UpToTest && arg.starts_with("test")) {
                break;
            }
        }
    }
    names
}
