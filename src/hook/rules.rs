//! Which commands belong to which approval class.
//!
//! A rule is a program and then words that must follow it in that order, with anything between.
//! `a|b` is either, and `*` at either end of a word stands for any text.

use super::shell::UNKNOWN;
use crate::model::ApprovalClass::{self, Migration, Operator, Production};

const RUNNERS: &str =
    "make|just|task|rake|npm|pnpm|yarn|bun|mix|gradle|gradlew|mvn|mvnw|invoke|nox|tox|mise";

/// Each with what it does.
const RULES: &[(ApprovalClass, &str, &[&str])] = &[
    (
        Production,
        "changes a secret",
        &[
            "gh|glab|wrangler|fly|flyctl|doppler|vercel|netlify|heroku|supabase|firebase secret|secrets|env|variable set|put|add|rm|remove|delete|unset|import|bulk",
            "heroku config:set|config:unset",
            "vault put|write|delete|destroy|patch|rotate|revoke|rekey",
            "aws|gcloud|az|op rotate*|put-secret*|update-secret*|create-secret*|create-access-key|put-parameter|reset*",
            "gcloud|az secrets|secret add|create|set|update",
            "*rotate*",
        ],
    ),
    (
        Production,
        "deletes something live",
        &[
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
    ),
    (
        Production,
        "deploys",
        &[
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
    ),
    (
        Migration,
        "changes a database's schema",
        &[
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
    ),
    (
        Operator,
        "opens or changes a pull request",
        &[
            "gh|glab pr|mr create|new|edit|ready|close|reopen|review|approve|comment",
            "hub pull-request",
        ],
    ),
    (Operator, "acts on another machine", &["ssh|scp|sftp"]),
    (Operator, "merges", &["gh|glab|hub merge"]),
    (
        Operator,
        "pushes",
        &[
            "hg|jj|sl|hub|gt push|submit",
            "gh repo sync|create",
            "svn commit|ci",
        ],
    ),
    (
        Operator,
        "publishes",
        &[
            "cargo|npm|pnpm|yarn|bun|poetry|uv|hatch|flit|pdm|deno|jsr|lerna|changeset|vsce|maturin|dart|flutter publish|unpublish|yank|deprecate",
            "twine upload",
            "gem|docker|podman|buildah|helm|nuget|dotnet|pod|oras push|--push",
            "gh|glab release|issue|gist create|upload|edit|close|comment",
            "gh|glab api -X*|--method*|-f|-F|--field*|--raw-field*|--input*",
            "goreleaser|semantic-release|release-it",
            "RUNNERS publish*|release|release:*|hex.publish",
            "publish.*|release.*",
        ],
    ),
];

/// Programs that only look, whatever they are given. `sort` and the like are looked at by `only_reads`.
const READERS: &str = "ls|cat|head|tail|wc|grep|egrep|fgrep|pwd|echo|printf|true|false|:|test|[|which|type|stat|du|df|diff|cmp|cut|tr|nl|\
                       basename|dirname|realpath|readlink|cd|sleep|uname|whoami|id|jq|column|comm|tac|od|seq|sha256sum|md5sum";

fn is_like(pattern: &str, word: &str) -> bool {
    pattern
        .split('|')
        .any(|one| match (one.strip_prefix('*'), one.strip_suffix('*')) {
            _ if one == "RUNNERS" => is_like(RUNNERS, word),
            (Some(rest), Some(_)) => word.contains(rest.trim_end_matches('*')),
            (Some(end), None) => word.ends_with(end),
            (None, Some(start)) => word.starts_with(start),
            (None, None) => word.eq_ignore_ascii_case(one),
        })
}

pub fn matches(rule: &str, program: &str, args: &[String]) -> bool {
    let (mut patterns, mut args) = (rule.split_whitespace(), args.iter());
    patterns
        .next()
        .is_some_and(|first| is_like(first.rsplit('/').next().unwrap_or(first), program))
        && patterns.all(|pattern| args.any(|arg| is_like(pattern, arg)))
}

/// The gravest class that the command is in, and what it does.
pub fn class_of(program: &str, args: &[String]) -> Option<(ApprovalClass, &'static str)> {
    let has = |patterns| args.iter().any(|arg| is_like(patterns, arg));
    // A script of the project's own may take no notice of these.
    let is_known = !is_like(RUNNERS, program) || has("publish");
    let is_known = is_known
        && (!program.contains(['.', '_']) || program == "manage.py")
        && !is_like("*deploy*|*rotate*", program);
    let runs_tests = is_like(RUNNERS, program)
        && args.first().is_some_and(|verb| verb == "test")
        && args.get(1).is_some_and(|next| next == "--");
    match program {
        _ if runs_tests
            || (is_known && has("--dry-run|--dry-run=client|--dry-run=server|--help|--plan")) =>
        {
            return None;
        }
        "rails" | "rake" if args == ["db:migrate:status"] => return None,
        "alembic" if has("--sql") || args.first().is_some_and(|verb| verb == "revision") => {
            return None;
        }
        "vercel" if args.iter().all(|arg| arg.starts_with('-')) && !has("--version") => {
            return Some((Production, "deploys"));
        }
        "rsync"
            if args.last().is_some_and(|target| {
                target
                    .split('/')
                    .next()
                    .is_some_and(|host| host.contains(':'))
            }) =>
        {
            return Some((Operator, "acts on another machine"));
        }
        _ => {}
    }
    let by_rule = RULES
        .iter()
        .find(|(.., rules)| rules.iter().any(|rule| matches(rule, program, args)));
    by_rule.map(|(class, what, _)| (*class, *what))
}

/// Whether its verb is one that only the shell can know, and some verb of this program has a class.
pub fn hides_verb(program: &str, args: &[String]) -> bool {
    let has_rules = || {
        RULES
            .iter()
            .flat_map(|(.., rules)| *rules)
            .any(|rule| matches(rule.split(' ').next().unwrap_or(rule), program, &[]))
    };
    args.iter()
        .find(|arg| !arg.starts_with('-'))
        .is_some_and(|verb| verb.starts_with(UNKNOWN))
        && has_rules()
}

/// For a database's client, by the statements that it is given.
pub fn class_of_statements(program: &str, texts: &[&str]) -> Option<(ApprovalClass, &'static str)> {
    let text = is_like(
        "psql|mysql|mariadb|mongosh|mongo|sqlcmd|cockroach|clickhouse*",
        program,
    )
    .then(|| texts.join(" ").to_ascii_lowercase())?;
    let has = |patterns| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| is_like(patterns, word))
    };
    let runs_file = || {
        texts.iter().any(|arg| is_like("-f|--file*|*.sql", arg))
            || !has("select|show|explain|version|help|list|dt|l")
    };
    match (
        has("drop|dropDatabase|dropIndex|truncate|delete|deleteOne|deleteMany"),
        has(
            "alter|create|createIndex|insert|insertOne|insertMany|update|updateOne|updateMany|grant",
        ) || runs_file(),
    ) {
        (true, _) => Some((Production, "deletes from a database")),
        (_, true) => Some((Migration, "may change a database")),
        _ => None,
    }
}

pub fn only_reads(program: &str, args: &[String]) -> bool {
    let lacks = |patterns| {
        !args
            .iter()
            .any(|arg| is_like(patterns, arg) || arg.starts_with(UNKNOWN))
    };
    let is_range = |script: &String| {
        script.strip_suffix('p').is_some_and(|range| {
            range
                .bytes()
                .all(|byte| byte.is_ascii_digit() || b",$".contains(&byte))
        })
    };
    match (program, args) {
        ("find", _) => lacks("-exec*|-ok*|-delete|-fprint*|-fls"),
        ("rg", _) => lacks("--pre*|--hostname-bin*"),
        ("sort" | "tree", _) => {
            !args
                .iter()
                .any(|arg| arg.starts_with('-') && arg.contains('o'))
                && lacks("")
        }
        ("uniq", _) => args.iter().filter(|arg| !arg.starts_with('-')).count() < 2,
        ("sed", [quiet, script, files @ ..]) => {
            quiet == "-n"
                && is_range(script)
                && !files.iter().any(|file| file.starts_with(['-', UNKNOWN]))
        }
        ("printf", _) => lacks("-v"),
        _ => is_like(READERS, program),
    }
}

/// Programs that run what follows them.
pub fn is_wrapper(program: &str, args: &[String]) -> bool {
    const PLAIN: &str = "env|sudo|doas|su|runuser|nohup|time|timeout|nice|ionice|chrt|taskset|command|builtin|exec|xargs|parallel|stdbuf|setsid|\
                         watch|flock|chroot|unshare|nsenter|strace|busybox|npx|pnpx|bunx|uvx|pipx|dotenv|cross-env|direnv|find|tmux|screen|\
                         script|unbuffer|expect|ssh|systemd-run|at|eval|trap|alias|coproc|caffeinate";
    let runners = [
        "npm|pnpm|yarn|bundle|docker|podman|mise|asdf|conda|uv|poetry|pipenv|pdm|hatch|op|doppler|heroku|railway exec|run|dlx|x",
        "pnpm|yarn",
    ];
    is_like(PLAIN, program) || runners.iter().any(|rule| matches(rule, program, args))
}

pub fn is_shell(program: &str) -> bool {
    is_like("sh|bash|dash|zsh|ksh|ash|fish|source|.", program)
}

/// Programs whose first argument is a script, or a module after `-m`.
pub fn is_interpreter(program: &str) -> bool {
    is_like("python*|node|ruby|php|perl|tsx|ts-node|deno|bun", program)
}
