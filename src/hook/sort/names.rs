//! Judges what no rule knows by its words, which are all that can be seen of it: the name of a task
//! or a script, or a program's verb.

use std::path::Path;

use super::patterns::{any_arg_matches, matches_pattern};
use super::risk::Risk;

/// A name that starts with one of these only looks at what the rest names: `test-deploy-config`.
const LOOKING_VERBS: &str = "\
    test|tests|spec|e2e|lint|check|typecheck|validate|verify|fmt|format|generate|gen|show|list|\
    print|mock|fake|bench|pre";

/// One of these, anywhere, says that nothing is carried out: `db:migrate:status`.
const LOOKING_WORDS: &str = "\
    status|check|lint|validate|dry|dryrun|plan|diff|help|list|show|info|history|generate|gen|\
    notes|changelog|tests|spec|utils|helpers|lib|common";

const SCRIPT_EXTENSIONS: &str = "sh|bash|zsh|py|js|mjs|cjs|ts|mts|rb|pl|php|go|exs";

const SECRETS: &str = "secret*|key|keys|credential*|creds|token*|password*|cert*";
const DATABASES: &str = "db|database|schema|ecto|prisma|drizzle|alembic|flyway|liquibase";
const DATABASE_CHANGES: &str = "\
    push|reset|drop|wipe|truncate|purge|upgrade|downgrade|update|rollback|load|restore|seed|sync|\
    setup";
const MIGRATION_CHANGES: &str =
    "run|up|down|apply|revert|rollback|redo|reset|fresh|latest|migrate|deploy";
const LIVE_PLACES: &str = "prod|production|staging|infra|terraform|tf|k8s|helm|cluster";

/// A task such as `release-binaries` makes these, and publishes nothing.
const BUILD_PRODUCTS: &str =
    "build|bin|binary|binaries|artifact*|asset*|manifest*|archive*|tarball*|dist|snapshot";

/// The operands of these are files, patterns or the names of tests, and never verbs.
const VERBLESS_PROGRAMS: &str = "\
    mkdir|rmdir|touch|rm|mv|cp|ln|chmod|tee|tar|zip|find|fd|fdfind|rg|ag|ack|sed|awk|sort|tree|man|\
    pgrep|pkill|pushd|export|unset|read|local|*test*|jest|mocha|ava|tap|rspec|phpunit|pest|bats|\
    *lint*|*fmt|mypy|pyright|flake8|black|isort|prettier|biome|rubocop";

/// After one of these comes what it acts on, as in `ruff check deploy`.
const LOCAL_VERBS: &str = "run|watch|build|new|init|create|add|install|remove|uninstall|info|help";

/// Splits `db:migrate`, `run_migrations` or `publishToMaven` into lower-case words.
pub fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if character.is_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = character.is_lowercase();
        spaced.push(character.to_ascii_lowercase());
    }
    spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Splits words such as those of `test-and-deploy` into the things that they say are done.
pub fn clauses(words: &[String]) -> impl Iterator<Item = &[String]> {
    words.split(|word| matches_pattern("and|or|then", word))
}

pub fn risks_of_task(name: &str) -> Vec<Risk> {
    clauses(&words_of(name))
        .filter_map(risk_of_clause)
        .collect()
}

/// Judges a program that no rule knows. `name` is the last part of `path`.
pub fn risks_of_script(path: &str, name: &str, args: &[String]) -> Vec<Risk> {
    let stem = name
        .rsplit_once('.')
        .filter(|(_stem, extension)| matches_pattern(SCRIPT_EXTENSIONS, extension))
        .map(|(stem, _extension)| stem);
    let is_test = path
        .split('/')
        .any(|part| matches_pattern("test|tests|spec|__tests__", part))
        || matches_pattern("*.test.*|*_test.py|*_test.rb|*_test.go|*.env|.env*", name);
    if is_test {
        return Vec::new();
    }

    let mut risks = risks_of_task(stem.unwrap_or(name));
    // A script may take its task as an argument, as in `./ops.sh deploy`.
    if let (Some(stem), Some(verb)) = (stem, args.first())
        && !any_arg_matches(LOOKING_VERBS, &words_of(stem))
        && matches_pattern("deploy|publish|migrate", verb)
        && !any_arg_matches("--help", args)
    {
        risks.extend(risks_of_task(verb));
    }
    risks
}

/// Judges an installed program that no rule knows by its verb, as in `convex deploy`.
pub fn risk_of_verb(name: &str, args: &[String], folder: &Path) -> Option<Risk> {
    if matches_pattern(VERBLESS_PROGRAMS, name) || any_arg_matches("--help|-h|--dry-run", args) {
        return None;
    }
    let is_word = |arg: &str| {
        arg.starts_with(|c: char| c.is_ascii_lowercase())
            && !arg.contains(['/', '.', ' '])
            && !folder.join(arg).exists()
    };
    let first = args.first().filter(|arg| is_word(arg))?;
    let is_group = !matches_pattern(LOOKING_VERBS, first) && !matches_pattern(LOCAL_VERBS, first);
    let second = args.get(1).filter(|arg| is_group && is_word(arg));

    match (first.as_str(), second.map(String::as_str)) {
        (_, Some(second)) if matches_pattern(LOOKING_WORDS, second) => None,
        ("deploy", _) | (_, Some("deploy")) => Some(Risk::Deploys),
        ("destroy", _) | (_, Some("destroy")) => Some(Risk::DeletesLive),
        ("publish" | "push" | "upload", _) | (_, Some("publish")) => Some(Risk::Publishes),
        ("migrate", _) => Some(Risk::Migrates),
        ("login" | "logout", _) => Some(Risk::ChangesLogin),
        (task, _) if task.contains(':') => risks_of_task(task).into_iter().next(),
        _ => None,
    }
}

fn risk_of_clause(words: &[String]) -> Option<Risk> {
    let has = |pattern| any_arg_matches(pattern, words);
    let (first, last) = (words.first()?, words.last()?);
    if matches_pattern(LOOKING_VERBS, first) || has(LOOKING_WORDS) {
        return None;
    }

    let migrates = has("migrate")
        || (has("migration|migrations") && has(MIGRATION_CHANGES))
        || (has(DATABASES) && has(DATABASE_CHANGES));
    if migrates {
        // `migrate:make` only writes a file.
        let only_writes_file = has("create|new|make") && !has(DATABASE_CHANGES);
        return (!only_writes_file).then_some(Risk::Migrates);
    }
    let changes_live_place = has(LIVE_PLACES) && has("apply|promote|rollback|ship");
    if has("deploy|redeploy|undeploy") || changes_live_place || words == ["ship"] {
        return Some(Risk::Deploys);
    }
    if has("rotate") && has(SECRETS) {
        return Some(Risk::ChangesSecret);
    }
    if has(LIVE_PLACES) && has("destroy|teardown|delete|wipe|nuke|purge") {
        return Some(Risk::DeletesLive);
    }

    // A release is also a kind of build, as in `assembleRelease` and `release-build`.
    let releases = has("release")
        && matches_pattern("release|do|make|cut|create|tag|github|gh|npm|ci", first)
        && !has(BUILD_PRODUCTS);
    let pushes = has("push") && (last == "push" || has("image|images|docker|tag|tags"));
    let publishes = (has("publish|unpublish") || releases || pushes) && !has("local");
    publishes.then_some(Risk::Publishes)
}
