//! Sorts a tool of which only the name is known, such as an MCP server's `mcp__forge__merge`. The
//! gravest word of the name decides.

use std::path::Path;

use super::databases::risk_of_statements;
use super::names::{clauses, words_of};
use super::patterns::{any_arg_matches, matches_pattern};
use super::{CallClass, ToolPolicy};
use crate::hook::ToolCall;
use crate::model::ApprovalClass::{Migration, Operator, Production};

const READING_VERBS: &str = "\
    get|list|search|read|view|find|fetch|show|describe|lookup|inspect|count|browse|retrieve|grep|\
    glob|stat|diff|log|status|info|tree|blame|whoami|ping|hover|definition|references|diagnostics|\
    thinking|sequentialthinking";

/// `query` and `resolve` may change things, but not when it is one of these that they act on.
const REFERENCE_WORDS: &str = "docs|documentation|library|logs|metrics";

const DESTROYING_VERBS: &str = "\
    deploy|redeploy|delete|remove|rm|destroy|drop|purge|truncate|wipe|erase|terminate|rotate|revoke";
const PUBLISHING_VERBS: &str = "push|merge|publish|unpublish";

/// These are verbs wherever they stand in a name.
const CHANGING_VERBS: &str = "\
    create|update|upsert|insert|write|edit|modify|replace|set|put|add|append|send|execute|exec|\
    eval|evaluate|apply|move|rename|upload|save|mark|clear|reset|restart|stop|kill|cancel|approve|\
    reject|submit|assign|enable|disable|install|uninstall|invoke|sync|restore|revert|toggle|grant|\
    dismiss|manage|click|pay|rerun|reply|invite|subscribe|unsubscribe|prune|flush";

/// These are also nouns, as in `get_commit`, so they count only before the reading verb.
const CHANGING_NOUNS: &str = "\
    run|commit|release|comment|post|patch|tag|label|build|start|open|close|lock|archive|trigger|\
    schedule|share|import|copy|fork|change|transfer|refund|charge|order|book|call|pin|star|store";

const SECRETS: &str = "secret|password|passwords|credential|credentials|token";
const STATEMENT_WORDS: &str = "sql|query|statement|cypher";

impl ToolPolicy<'_> {
    pub(super) fn sort_unknown_tool(&self, call: &ToolCall, folder: &Path) -> CallClass {
        let words = words_of(call.name_without_server());
        let mut sorted = self.sort_tool_name(&words, call.command.is_some());
        if sorted == CallClass::Reads {
            let paths = call.paths();
            sorted = CallClass::worst_of(paths.iter().map(|path| self.sort_read(path, folder)));
        }
        if any_arg_matches(STATEMENT_WORDS, &words)
            && !any_arg_matches(REFERENCE_WORDS, &words)
            && let Some(risk) = risk_of_statements(call.statements())
        {
            sorted = sorted.or_worse(risk.into());
        }
        self.apply_user_rules(call.name, &[], sorted)
    }

    fn sort_tool_name(&self, words: &[String], has_command: bool) -> CallClass {
        // A merge request is a thing, and no merge.
        let words = words_of(&words.join(" ").replace("merge request", "pull request"));
        let has = |pattern| any_arg_matches(pattern, &words);

        if has(DESTROYING_VERBS) {
            CallClass::asks(Production, "may deploy or delete")
        } else if has("migrate") {
            CallClass::asks(Migration, "may change a database's schema")
        } else if has(PUBLISHING_VERBS) {
            CallClass::asks(Operator, "may push, merge or publish")
        } else if !has_command && !has(SECRETS) && clauses(&words).all(only_reads) {
            CallClass::Reads
        } else if has("deployment*") {
            CallClass::asks(Production, "may deploy or delete")
        } else if has("migration*") {
            CallClass::asks(Migration, "may change a database's schema")
        } else if has("pull") && has("request*") {
            CallClass::asks(Operator, "may push, merge or publish")
        } else if has(SECRETS) {
            CallClass::asks(Operator, "may touch a credential")
        } else if !self.is_driven() {
            // The operator's own agent still applies its own permissions.
            CallClass::Ordinary
        } else if has("cron|wakeup|worktree") || (has("spawn") && has("agent*")) {
            CallClass::forbidden("start work outside its own call")
        } else {
            CallClass::asks(
                Operator,
                "is a tool that may change something, and no sandbox holds it",
            )
        }
    }
}

fn only_reads(words: &[String]) -> bool {
    let looks_up = any_arg_matches(REFERENCE_WORDS, words);
    let reading_verb = words.iter().position(|word| {
        matches_pattern(READING_VERBS, word) || (looks_up && matches_pattern("query|resolve", word))
    });
    reading_verb.is_some_and(|verb| {
        !any_arg_matches(CHANGING_VERBS, words) && !any_arg_matches(CHANGING_NOUNS, &words[..verb])
    })
}
