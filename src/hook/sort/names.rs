//! Judges a task or a script of the project's own by the words of its name, which is all that can
//! be seen of it.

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
const DATABASE_CHANGES: &str =
    "push|reset|drop|wipe|truncate|purge|upgrade|downgrade|update|rollback|load|restore|seed|sync";
const MIGRATION_CHANGES: &str =
    "run|up|down|apply|revert|rollback|redo|reset|fresh|latest|migrate|deploy";
const LIVE_PLACES: &str = "prod|production|staging|infra|terraform|tf|k8s|helm|cluster";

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
    if has("deploy|redeploy|undeploy") || (has(LIVE_PLACES) && has("apply|promote|rollback|ship")) {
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
        && !has("build");
    let pushes = has("push") && (last == "push" || has("image|images|docker|tag|tags"));
    let publishes = (has("publish|unpublish") || releases || pushes) && !has("local");
    publishes.then_some(Risk::Publishes)
}
