//! Finds the command-line flags and the routes that a change has removed. A test names those in
//! strings. No other string counts, since a changed message is no reason to delete its test.

use std::collections::HashSet;

use super::SourceVersion;
use super::definitions::DefinitionKind;
use crate::rules::weakening::source::TokenKind;

/// These start a route's parameter, as in `/users/{id}`, `/users/:id` and `/users/<id>`.
const PARAMETER_SIGNS: [char; 3] = ['{', ':', '<'];

#[derive(Default)]
pub struct RemovedStrings {
    /// Each is without its dashes and in lower case, so that `--dry-run` equals a field `dry_run`.
    flags: HashSet<String>,
    routes: Vec<String>,
}

impl RemovedStrings {
    pub fn find(old_versions: &[SourceVersion], new_versions: &[SourceVersion]) -> Self {
        let mut flags = HashSet::new();
        let mut routes = HashSet::new();
        for old in old_versions {
            flags.extend(possible_flags(old));
            routes.extend(routes_of(old));
        }
        for new in new_versions {
            for flag in possible_flags(new) {
                flags.remove(&flag);
            }
            // A flag that a test still passes, or a route that it still asks for, exists somewhere.
            for token in &new.code.tokens {
                if token.kind == TokenKind::String {
                    routes.remove(token.text);
                    for flag in flags_in(token.text) {
                        flags.remove(&flag);
                    }
                }
            }
        }
        Self {
            flags,
            routes: routes.into_iter().map(str::to_owned).collect(),
        }
    }

    pub fn are_in(&self, string: &str) -> bool {
        flags_in(string).any(|flag| self.flags.contains(&flag))
            || (string.starts_with('/') && self.routes.iter().any(|route| leads_to(string, route)))
    }
}

/// A flag is declared as `"--dry-run"`, as `"dry-run"` or as a field that a parser is derived from.
fn possible_flags(version: &SourceVersion) -> Vec<String> {
    let code = &version.code;
    let mut flags = Vec::new();
    for &index in &version.tokens {
        if code.is(index, TokenKind::String) {
            let string = code.raw_text(index);
            flags.extend(flags_in(string));
            if !string.contains(' ') {
                flags.push(flag_key(string));
            }
        }
    }
    for definition in &version.definitions {
        if definition.kind == DefinitionKind::Field {
            flags.push(flag_key(definition.name));
        }
    }
    flags
}

fn flags_in(string: &str) -> impl Iterator<Item = String> {
    string
        .split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_'))
        .filter_map(|word| word.strip_prefix("--"))
        .filter(|name| name.starts_with(char::is_alphabetic))
        .map(flag_key)
}

fn flag_key(name: &str) -> String {
    name.replace(['-', '_'], "").to_lowercase()
}

/// A route is declared by a call or a decorator whose first argument is its path.
fn routes_of<'a>(version: &SourceVersion<'a>) -> impl Iterator<Item = &'a str> {
    let code = &version.code;
    version
        .tokens
        .iter()
        .filter(|&&index| code.is(index, TokenKind::String) && code.text_before(index) == "(")
        .map(|&index| code.raw_text(index))
        .filter(|path| {
            path.strip_prefix('/')
                .is_some_and(|rest| rest.starts_with(char::is_alphabetic))
        })
}

fn leads_to(address: &str, route: &str) -> bool {
    let path = address.split('?').next().unwrap_or(address);
    path.split('/').count() == route.split('/').count()
        && path
            .split('/')
            .zip(route.split('/'))
            .all(|(asked, declared)| asked == declared || declared.starts_with(PARAMETER_SIGNS))
}
