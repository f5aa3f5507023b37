//! What loopdeck knows about particular programs: which commands need which approval, which only
//! read, and which run other commands. The `patterns` module explains how the rules are written.

use super::is_option;
use super::patterns::{
    TASK_RUNNERS, any_arg_matches, is_rule_for_program, matches_pattern, matches_rule,
};
use super::shell::UNKNOWN;
use crate::model::ApprovalClass::{self, Migration, Operator, Production};

/// The commands that do one kind of thing.
struct RuleGroup {
    class: ApprovalClass,
    /// What the commands do, in words that complete the sentence "it ...".
    action: &'static str,
    rules: &'static [&'static str],
}

/// The first group that matches decides, so the gravest come first.
const RULE_GROUPS: &[RuleGroup] = &[
    RuleGroup {
        class: Production,
        action: "changes a secret",
        rules: &[
            "gh|glab|wrangler|fly|flyctl|doppler|vercel|netlify|heroku|supabase|firebase secret|secrets|env|variable set|put|add|rm|remove|delete|unset|import|bulk",
            "heroku config:set|config:unset",
            "vault put|write|delete|destroy|patch|rotate|revoke|rekey",
            "aws|gcloud|az|op rotate*|put-secret*|update-secret*|create-secret*|create-access-key|put-parameter|reset*",
            "gcloud|az secrets|secret add|create|set|update",
            "*rotate*",
        ],
    },
    RuleGroup {
        class: Production,
        action: "deletes something live",
        rules: &[
            "kubectl|oc delete|drain",
            "helm uninstall|delete",
            "terraform|tofu|terragrunt|pulumi|cdk destroy|-destroy",
            "aws|gcloud|az|gsutil|doctl|fly|flyctl|heroku|vercel|wrangler delete*|terminate*|rm|rb|remove*|*destroy",
            "gh|glab repo|release delete",
            "dropdb",
            "curl|http|https delete|-XDELETE",
            "docker|podman volume rm|prune",
            "docker|podman prune --volumes",
            "redis-cli flushall|flushdb",
        ],
    },
    RuleGroup {
        class: Production,
        action: "deploys",
        rules: &[
            "kubectl|oc apply|create|replace|patch|scale|set|edit|exec|restart|undo",
            "helm install|upgrade|rollback",
            "terraform|tofu|terragrunt apply|import",
            "pulumi up",
            "fly|flyctl|wrangler|netlify|firebase|serverless|sls|cdk|sam|gcloud|az|aws|eb|kamal|cap|supabase|vercel|docker deploy*",
            "railway up",
            "vercel --prod|promote",
            "aws update*|create*|put*|run-instances|sync|cp|mv",
            "ansible-playbook|gh-pages",
            "gh workflow run",
            "RUNNERS *deploy*",
            "*deploy*",
        ],
    },
    RuleGroup {
        class: Migration,
        action: "changes a database's schema",
        rules: &[
            "alembic upgrade|downgrade|stamp",
            "prisma migrate deploy|dev|reset|resolve",
            "prisma|supabase db push|reset|execute",
            "drizzle-kit push*|migrate",
            "manage.py|django-admin|artisan|flyway|knex|sequelize|sequelize-cli|dbmate|atlas migrate|migrate:*|db:migrate*|flush",
            "flask db upgrade|downgrade",
            "rails|rake db:migrate*|db:rollback|db:drop|db:reset|db:schema:load",
            "diesel|sqlx|cargo|supabase migration|migrate|database run|revert|redo|reset|drop|up",
            "typeorm migration:run|migration:revert|schema:*",
            "liquibase update*|rollback*",
            "goose|migrate|dbmate|sqitch up*|down*|deploy|reset",
            "atlas apply",
            "dotnet ef database update",
            "mix ecto.migrate|ecto.rollback|ecto.drop|ecto.reset",
            "RUNNERS *migrate*",
            "migrate.*|*-migrate.*|*_migrate.*|run-migrations*|run_migrations*",
        ],
    },
    RuleGroup {
        class: Operator,
        action: "opens or changes a pull request",
        rules: &[
            "gh|glab pr|mr create|new|edit|ready|close|reopen|review|approve|comment",
            "hub pull-request",
        ],
    },
    RuleGroup {
        class: Operator,
        action: "acts on another machine",
        rules: &["ssh|scp|sftp"],
    },
    RuleGroup {
        class: Operator,
        action: "merges",
        rules: &["gh|glab|hub merge"],
    },
    RuleGroup {
        class: Operator,
        action: "pushes",
        rules: &[
            "hg|jj|sl|hub|gt push|submit",
            "gh repo sync|create",
            "svn commit|ci",
        ],
    },
    RuleGroup {
        class: Operator,
        action: "publishes",
        rules: &[
            "cargo|npm|pnpm|yarn|bun|poetry|uv|hatch|flit|pdm|deno|jsr|lerna|changeset|vsce|maturin|dart|flutter publish|unpublish|yank|deprecate",
            "twine upload",
            "gem|docker|podman|buildah|helm|nuget|dotnet|pod|oras push|--push",
            "gh|glab release|issue|gist create|upload|edit|close|comment",
            "gh|glab api -X*|--method*|-f|-F|--field*|--raw-field*|--input*",
            "goreleaser|semantic-release|release-it",
            "RUNNERS publish*|release|release:*|hex.publish",
            "publish.*|release.*",
        ],
    },
];

/// With one of these options, a command only says what it would do.
const DRY_RUN_OPTIONS: &str = "--dry-run|--dry-run=client|--dry-run=server|--help|--plan";

const DATABASE_CLIENTS: &str = "psql|mysql|mariadb|mongosh|mongo|sqlcmd|cockroach|clickhouse*";
const DELETING_STATEMENTS: &str =
    "drop|dropDatabase|dropIndex|truncate|delete|deleteOne|deleteMany";
const CHANGING_STATEMENTS: &str =
    "alter|create|createIndex|insert|insertOne|insertMany|update|updateOne|updateMany|grant";
const READING_STATEMENTS: &str = "select|show|explain|version|help|list|dt|l";

/// These programs only read, whatever they are given. [`only_reads`] knows of others that may.
const READING_PROGRAMS: &str = "\
    ls|cat|head|tail|wc|grep|egrep|fgrep|pwd|echo|printf|true|false|:|test|[|which|type|stat|du|\
    df|diff|cmp|cut|tr|nl|basename|dirname|realpath|readlink|cd|sleep|uname|whoami|id|jq|column|\
    comm|tac|od|seq|sha256sum|md5sum";

/// A command that matches one of these rules runs another that is among its arguments.
const WRAPPER_RULES: [&str; 2] = [
    "env|sudo|doas|su|runuser|nohup|time|timeout|nice|ionice|chrt|taskset|command|builtin|exec|\
     xargs|parallel|stdbuf|setsid|watch|flock|chroot|unshare|nsenter|strace|busybox|npx|pnpx|bunx|\
     uvx|pipx|dotenv|cross-env|direnv|find|tmux|screen|script|unbuffer|expect|ssh|systemd-run|at|\
     eval|trap|alias|coproc|caffeinate|pnpm|yarn",
    "npm|bundle|docker|podman|mise|asdf|conda|uv|poetry|pipenv|pdm|hatch|op|doppler|heroku|railway \
     exec|run|dlx|x",
];

/// The reason why a command needs approval.
pub struct CommandRisk {
    pub class: ApprovalClass,
    /// What the command does, in words that complete the sentence "it ...".
    pub action: &'static str,
}

impl CommandRisk {
    fn new(class: ApprovalClass, action: &'static str) -> Self {
        Self { class, action }
    }
}

/// Returns the gravest reason for which the command needs approval, if there is any.
pub fn risk_of_command(program: &str, args: &[String]) -> Option<CommandRisk> {
    if is_dry_run(program, args) || only_resembles_risky_command(program, args) {
        return None;
    }

    // Without a verb, `vercel` deploys.
    if program == "vercel"
        && args.iter().all(|arg| is_option(arg))
        && !any_arg_matches("--version", args)
    {
        return Some(CommandRisk::new(Production, "deploys"));
    }
    if program == "rsync" && args.last().is_some_and(|target| is_remote_path(target)) {
        return Some(CommandRisk::new(Operator, "acts on another machine"));
    }

    RULE_GROUPS
        .iter()
        .find(|group| {
            group
                .rules
                .iter()
                .any(|rule| matches_rule(rule, program, args))
        })
        .map(|group| CommandRisk::new(group.class, group.action))
}

/// Returns whether the command has an option for a dry run, and can be trusted to heed it. A task
/// or a script of the project's own may take no notice of one.
fn is_dry_run(program: &str, args: &[String]) -> bool {
    let is_project_task =
        matches_pattern(TASK_RUNNERS, program) && !any_arg_matches("publish", args);
    let is_project_script = (program.contains(['.', '_']) && program != "manage.py")
        || matches_pattern("*deploy*|*rotate*", program);
    !is_project_task && !is_project_script && any_arg_matches(DRY_RUN_OPTIONS, args)
}

/// Recognises the harmless commands that a rule would match by mistake.
fn only_resembles_risky_command(program: &str, args: &[String]) -> bool {
    match (program, args) {
        // In `npm test -- deploy`, the last word only selects tests.
        (_, [verb, dashes, ..])
            if verb == "test" && dashes == "--" && matches_pattern(TASK_RUNNERS, program) =>
        {
            true
        }
        ("rails" | "rake", [task]) => task == "db:migrate:status",
        // These write a migration, or its SQL, and apply nothing.
        ("alembic", [verb, ..]) => verb == "revision" || any_arg_matches("--sql", args),
        _ => false,
    }
}

/// Recognises `host:path`.
fn is_remote_path(path: &str) -> bool {
    path.split('/')
        .next()
        .is_some_and(|host| host.contains(':'))
}

/// Judges a database's client by the statements in its arguments and its input.
pub fn risk_of_database_client(
    program: &str,
    args: &[String],
    stdin: Option<&str>,
) -> Option<CommandRisk> {
    if !matches_pattern(DATABASE_CLIENTS, program) {
        return None;
    }

    let texts: Vec<_> = args.iter().map(String::as_str).chain(stdin).collect();
    let has_statement = |pattern| {
        texts
            .iter()
            .flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .any(|word| matches_pattern(pattern, word))
    };
    if has_statement(DELETING_STATEMENTS) {
        return Some(CommandRisk::new(Production, "deletes from a database"));
    }

    // Statements that come from a file or a pipe cannot be seen, and may do anything.
    let reads_file = texts
        .iter()
        .any(|text| matches_pattern("-f|--file*|*.sql", text));
    let may_change =
        has_statement(CHANGING_STATEMENTS) || reads_file || !has_statement(READING_STATEMENTS);
    may_change.then(|| CommandRisk::new(Migration, "may change a database"))
}

/// Returns whether only the shell knows the verb, and some verb of this program needs approval, as
/// in `kubectl $VERB pod`.
pub fn hides_verb(program: &str, args: &[String]) -> bool {
    let verb = args.iter().find(|arg| !is_option(arg));
    verb.is_some_and(|verb| verb.starts_with(UNKNOWN))
        && RULE_GROUPS
            .iter()
            .flat_map(|group| group.rules)
            .any(|rule| is_rule_for_program(rule, program))
}

/// Returns whether the command is known to write nothing and to run nothing else.
pub fn only_reads(program: &str, args: &[String]) -> bool {
    // An argument that only the shell knows could be any option.
    let has_unknown_arg = args.iter().any(|arg| arg.starts_with(UNKNOWN));
    let lacks = |pattern| !has_unknown_arg && !any_arg_matches(pattern, args);

    match (program, args) {
        ("find", _) => lacks("-exec*|-ok*|-delete|-fprint*|-fls"),
        ("rg", _) => lacks("--pre*|--hostname-bin*"),
        ("printf", _) => lacks("-v"),
        ("sort" | "tree", _) => {
            let may_name_output =
                |arg: &String| arg.is_empty() || (is_option(arg) && arg.contains('o'));
            !has_unknown_arg && !args.iter().any(may_name_output)
        }
        // A second operand is the file to write.
        ("uniq", _) => args.iter().filter(|arg| !is_option(arg)).count() <= 1,
        ("sed", [option, script, files @ ..]) => {
            option == "-n"
                && prints_line_range(script)
                && !files.iter().any(|file| file.starts_with(['-', UNKNOWN]))
        }
        _ => matches_pattern(READING_PROGRAMS, program),
    }
}

/// Recognises a `sed` script such as `10,20p`.
fn prints_line_range(script: &str) -> bool {
    script.strip_suffix('p').is_some_and(|range| {
        range
            .chars()
            .all(|c| c.is_ascii_digit() || matches!(c, ',' | '$'))
    })
}

/// Returns whether the command runs another that is among its arguments, as `sudo` and `uv run` do.
pub fn is_wrapper(program: &str, args: &[String]) -> bool {
    WRAPPER_RULES
        .iter()
        .any(|rule| matches_rule(rule, program, args))
}

pub fn is_shell(program: &str) -> bool {
    matches_pattern("sh|bash|dash|zsh|ksh|ash|fish|source|.", program)
}

/// Returns whether the program's first operand is a script, or a module after `-m`.
pub fn is_interpreter(program: &str) -> bool {
    matches_pattern("python*|node|ruby|php|perl|tsx|ts-node|deno|bun", program)
}
