//! Says why a command needs approval, from its program and its arguments.

use super::patterns::{
    any_arg_matches, is_rule_for_program, matches_pattern, matches_rule, names_verb,
};
use super::rules::{CLOUD_CLIENTS, CLOUD_READING_VERBS, RULES};
use super::shell::UNKNOWN;
use super::{CallClass, databases, is_option, requests, tasks};
use crate::model::ApprovalClass::{Migration, Operator, Production};

/// With one of these options, a command only says what it would do.
const DRY_RUN_OPTIONS: &str = "--dry-run|--dryrun|--dry-run=client|--dry-run=server|--help|--plan";

/// A kind of thing that only a person may allow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Risk {
    ChangesSecret,
    DeletesLive,
    DeletesData,
    DestroysOutside,
    Deploys,
    ChangesCloud,
    ChangesMachine,
    Migrates,
    ChangesData,
    ReadsSecret,
    ChangesLogin,
    ChangesPullRequest,
    ChangesForge,
    ActsRemotely,
    SendsData,
    RunsDownload,
    Merges,
    Pushes,
    Publishes,
}

impl From<Risk> for CallClass {
    fn from(risk: Risk) -> Self {
        let (class, action) = match risk {
            Risk::ChangesSecret => (Production, "changes a secret"),
            Risk::DeletesLive => (Production, "deletes something live"),
            Risk::DeletesData => (Production, "deletes from a database"),
            Risk::DestroysOutside => (Production, "deletes outside the worktree"),
            Risk::Deploys => (Production, "deploys"),
            Risk::ChangesCloud => (Production, "may change something in a cloud account"),
            Risk::ChangesMachine => (Production, "changes this machine's services or settings"),
            Risk::Migrates => (Migration, "changes a database's schema"),
            Risk::ChangesData => (Migration, "may change a database"),
            Risk::ReadsSecret => (Operator, "touches a credential"),
            Risk::ChangesLogin => (Operator, "changes a login"),
            Risk::ChangesPullRequest => (Operator, "opens or changes a pull request"),
            Risk::ChangesForge => (Operator, "changes something on the forge"),
            Risk::ActsRemotely => (Operator, "acts on another machine"),
            Risk::SendsData => (Operator, "sends data to another machine"),
            Risk::RunsDownload => (Operator, "runs what it downloads"),
            Risk::Merges => (Operator, "merges"),
            Risk::Pushes => (Operator, "pushes"),
            Risk::Publishes => (Operator, "publishes"),
        };
        Self::asks(class, action)
    }
}

/// Sorts an installed program by what is known of it. One of which nothing is known is ordinary.
pub fn sort_by_rules(program: &str, args: &[String], stdin: Option<&str>) -> CallClass {
    // A task of the project's own may take no notice of an option for a dry run.
    let task_risks = tasks::risks_of_tasks(program, args);
    let risks = risk_of_command(program, args, stdin)
        .into_iter()
        .chain(task_risks);
    CallClass::Ordinary.or_worse(CallClass::worst_of(risks.map(CallClass::from)))
}

fn risk_of_command(program: &str, args: &[String], stdin: Option<&str>) -> Option<Risk> {
    let only_describes_itself = match args {
        [only] => matches_pattern("--version|-V|help", only),
        [first, ..] => first == "help",
        [] => false,
    };
    if only_describes_itself || any_arg_matches(DRY_RUN_OPTIONS, args) {
        return None;
    }

    for (risk, rules) in RULES {
        if rules.iter().any(|rule| matches_rule(rule, program, args)) {
            return Some(*risk);
        }
    }

    let mut operands = args.iter().filter(|arg| !is_option(arg));
    match program {
        // Without a verb, `vercel` deploys.
        "vercel" => operands.next().is_none().then_some(Risk::Deploys),
        "rsync" => operands
            .any(|path| is_remote_path(path))
            .then_some(Risk::ActsRemotely),
        _ if matches_pattern(CLOUD_CLIENTS, program) => {
            may_change_cloud(args).then_some(Risk::ChangesCloud)
        }
        _ => requests::risk_of_request(program, args)
            .or_else(|| databases::risk_of_client(program, args, stdin)),
    }
}

fn may_change_cloud(args: &[String]) -> bool {
    let mut has_verb = false;
    let mut follows_option = false;
    for arg in args {
        if !is_option(arg) {
            // The value in `--name status` is no verb, but the word in `--debug status` is.
            let is_value = follows_option && has_verb;
            if !is_value && matches_pattern(CLOUD_READING_VERBS, arg) {
                return false;
            }
            has_verb = true;
        }
        follows_option = is_option(arg) && !arg.contains('=');
    }
    has_verb
}

/// Recognises `host:path`.
fn is_remote_path(path: &str) -> bool {
    path.split('/')
        .next()
        .is_some_and(|host| host.contains(':'))
}

fn rules_for(program: &str) -> impl Iterator<Item = &'static str> {
    RULES
        .iter()
        .flat_map(|(_risk, rules)| rules.iter().copied())
        .filter(move |rule| is_rule_for_program(rule, program))
}

/// Returns whether some command of this program needs approval.
pub fn has_rules(program: &str) -> bool {
    rules_for(program).next().is_some()
        || matches_pattern(CLOUD_CLIENTS, program)
        || tasks::is_runner(program)
        || databases::is_client(program)
        || requests::is_client(program)
        || program == "rsync"
}

/// Returns whether only the shell knows the verb, and some verb of this program needs approval, as
/// in `kubectl $VERB pod`.
pub fn hides_verb(program: &str, args: &[String]) -> bool {
    let verb = args.iter().find(|arg| !is_option(arg));
    verb.is_some_and(|verb| verb.starts_with(UNKNOWN))
        && (tasks::is_runner(program) || rules_for(program).any(names_verb))
}
