//! Judges a database's client by the statements that it is given.

use std::path::Path;

use super::is_option;
use super::names::words_of;
use super::paths::is_temporary;
use super::patterns::{any_arg_matches, matches_pattern};
use super::risk::Risk;

const SERVER_CLIENTS: &str = "\
    psql|pgcli|mysql|mycli|mariadb|mongosh|mongo|sqlcmd|sqlplus|cockroach|clickhouse*|cqlsh|\
    snowsql|cypher-shell|usql";

/// The first operand of one of these is the database's file.
const FILE_CLIENTS: &str = "sqlite3|sqlite|duckdb|litecli";

const DELETING_STATEMENTS: &str =
    "drop|dropDatabase|dropIndex|truncate|delete|deleteOne|deleteMany|findOneAndDelete";
const CHANGING_STATEMENTS: &str = "\
    alter|create|createIndex|insert|insertOne|insertMany|update|updateOne|updateMany|replaceOne|\
    findOneAndUpdate|bulkWrite|grant|revoke|into|pg_terminate_backend";
const READING_STATEMENTS: &str = "\
    select|show|explain|describe|pragma|version|help|list|tables|schema|indexes|dump|find|findOne|\
    countDocuments|ping|d|dt|di|dn|du|l";

pub fn is_client(program: &str) -> bool {
    matches_pattern(SERVER_CLIENTS, program) || matches_pattern(FILE_CLIENTS, program)
}

pub fn risk_of_client(program: &str, args: &[String], stdin: Option<&str>) -> Option<Risk> {
    if !is_client(program) || (matches_pattern(FILE_CLIENTS, program) && opens_scratch(args)) {
        return None;
    }
    let texts = || args.iter().map(String::as_str).chain(stdin);
    if let Some(risk) = risk_of_statements(texts()) {
        return Some(risk);
    }

    // Statements that come from a file or a pipe cannot be seen, and may do anything.
    let reads_file = any_arg_matches("--file*|*.sql|*.js", args) || args.iter().any(|a| a == "-f");
    let only_reads = !reads_file && texts().any(|text| has_word(READING_STATEMENTS, text));
    (!only_reads).then_some(Risk::ChangesData)
}

/// Returns the gravest thing that the statements plainly do.
pub fn risk_of_statements<'a>(texts: impl IntoIterator<Item = &'a str>) -> Option<Risk> {
    let mut risk = None;
    for text in texts {
        if has_word(DELETING_STATEMENTS, text) {
            return Some(Risk::DeletesData);
        }
        if has_word(CHANGING_STATEMENTS, text) {
            risk = Some(Risk::ChangesData);
        }
    }
    risk
}

fn has_word(pattern: &str, text: &str) -> bool {
    let text = text.to_ascii_lowercase().replace("show create", "show");
    // What stands in quotes is data, unless a comment or an escape makes the quotes hard to pair.
    let has_plain_quotes =
        !text.contains("--") && !text.contains("/*") && !text.contains(['\\', '#', '"', '$']);
    text.split('\'')
        .step_by(if has_plain_quotes { 2 } else { 1 })
        .flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_'))
        .any(|word| matches_pattern(pattern, word))
}

/// Returns whether the database is in memory, in a temporary folder, or named as one for tests.
fn opens_scratch(args: &[String]) -> bool {
    args.iter().find(|arg| !is_option(arg)).is_none_or(|file| {
        let is_for_tests = !file.starts_with('/') && any_arg_matches("test|tests", &words_of(file));
        file == ":memory:"
            || is_for_tests
            || (is_temporary(Path::new(file)) && !file.contains(".."))
    })
}
