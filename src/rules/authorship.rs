//! Tells from a commit's author, message and files whether an agent wrote it, and whether it is too
//! routine to be worth explaining.

use std::path::{Path, PathBuf};

use super::sensitive::{self, SensitiveKind};
use crate::model::{RunId, first_line};

const AGENT_NAMES: [&str; 14] = [
    "claude",
    "codex",
    "copilot",
    "cursor",
    "cursoragent",
    "devin",
    "aider",
    "gemini",
    "jules",
    "openhands",
    "chatgpt",
    "compass",
    "sdlc",
    "loopdeck",
];

/// These words may stand beside an agent's name. They tell `Claude Opus` from a person called Claude.
const PRODUCT_WORDS: [&str; 12] = [
    "code",
    "agent",
    "ai",
    "cli",
    "opus",
    "sonnet",
    "haiku",
    "assistant",
    "swe",
    "builder",
    "github",
    "openai",
];

const AGENT_ADDRESSES: [&str; 3] = [
    "noreply@anthropic.com",
    "noreply@openai.com",
    "codex@openai.com",
];

const AGENT_BRANCH_PREFIXES: [&str; 5] = ["loop/", "claude/", "codex/", "copilot/", "cursor/"];

const DEPENDENCY_BOTS: [&str; 4] = ["dependabot", "renovate", "greenkeeper", "pre-commit-ci"];

/// A subject with one of these in it speaks of updating dependencies.
const BUMP_WORDS: [&str; 4] = ["bump", "deps", "dependenc", "upgrade"];

/// Whether an agent wrote or co-wrote the commit. `author` has the form `Name <address>`.
pub fn is_by_agent(author: &str, message: &str) -> bool {
    is_agent(author)
        || trailers(message, "co-authored-by").any(is_agent)
        || runs(message).next().is_some()
        || has_loop_subject(message)
        || merges_agent_branch(first_line(message))
}

/// The runs that a commit message names in its `Loop-Run` trailers.
pub fn runs(message: &str) -> impl Iterator<Item = RunId> {
    trailers(message, "loop-run").map(|id| id.to_owned().into())
}

/// Whether the commit only updates dependencies, or changes no file at all.
pub fn is_routine(author: &str, subject: &str, files: &[PathBuf]) -> bool {
    let subject = subject.to_ascii_lowercase();
    if files.is_empty()
        || names_dependency_bot(&author.to_ascii_lowercase())
        || (subject.starts_with("merge") && names_dependency_bot(&subject))
    {
        return true;
    }

    let is_bump = BUMP_WORDS.iter().any(|word| subject.contains(word))
        || files.iter().any(|path| is_lockfile(path));
    is_bump && files.iter().all(|path| lists_dependencies(path))
}

fn is_lockfile(path: &Path) -> bool {
    sensitive::is_lockfile(&path.file_name().unwrap_or_default().to_string_lossy())
}

fn lists_dependencies(path: &Path) -> bool {
    is_lockfile(path) || sensitive::kind(path) == Some(SensitiveKind::Dependencies)
}

/// Whether a `Name <address>` is a coding agent's.
fn is_agent(identity: &str) -> bool {
    let identity = identity.to_ascii_lowercase();
    let (name, address) = identity.split_once('<').unwrap_or((&identity, ""));
    let has_agent_address = AGENT_ADDRESSES
        .iter()
        .any(|agent_address| address.starts_with(agent_address));
    let is_bot = words(name).any(|word| word == "bot");
    (is_agent_name(name) || has_agent_address || is_bot) && !names_dependency_bot(&identity)
}

/// Whether a lower-case name is an agent's, with nothing beside it but product words and a version.
fn is_agent_name(name: &str) -> bool {
    // Aider commits under the person's name, as in `Dev (aider)`.
    if name.contains("(aider") {
        return true;
    }
    words(name).any(|word| AGENT_NAMES.contains(&word))
        && words(name).all(|word| {
            AGENT_NAMES.contains(&word)
                || PRODUCT_WORDS.contains(&word)
                || word.starts_with(|c: char| c.is_ascii_digit())
        })
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

fn names_dependency_bot(text: &str) -> bool {
    DEPENDENCY_BOTS.iter().any(|bot| text.contains(bot))
}

/// Whether any line is a subject such as `loop(LOOP-01): 3`. Every line counts, since a squash
/// lists the subjects of the commits that it stands for.
fn has_loop_subject(message: &str) -> bool {
    message
        .lines()
        .map(|line| line.trim_start_matches(['*', '-', ' ']))
        .any(|line| line.starts_with("loop("))
}

/// Whether the subject is like `Merge branch 'loop/x'` or `Merge pull request #3 from owner/loop/x`.
fn merges_agent_branch(subject: &str) -> bool {
    subject.starts_with("Merge")
        && AGENT_BRANCH_PREFIXES
            .iter()
            .flat_map(|prefix| subject.match_indices(prefix))
            .any(|(start, _)| subject[..start].ends_with([' ', '\'', '/']))
}

/// The values of the message's trailers that have this name.
fn trailers<'a>(message: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    message
        .lines()
        .filter_map(|line| line.split_once(':'))
        .filter(move |(key, _)| key.trim().eq_ignore_ascii_case(name))
        .map(|(_, value)| value.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agents_are_told_from_people_and_from_dependency_bots() {
        for author in [
            "Claude Opus 4.5 <a@b>",
            "x <noreply@anthropic.com>",
            "sdlc-bot <a@b>",
            "GitHub Copilot <a@b>",
            "Dev (aider) <a@b>",
        ] {
            assert!(is_by_agent(author, "Fix"), "{author}");
            let message = format!("Fix\r\n\r\nCo-Authored-By: {author}\r\n");
            assert!(is_by_agent("Dev <a@b>", &message), "{author}");
        }
        for author in [
            "Claude Surname <a@b>",
            "Abbott <a@b>",
            "dependabot[bot] <a@b>",
            "Dev <dev@anthropic.com>",
        ] {
            let message = format!("Mention claude and loop/x\n\nCo-authored-by: {author}");
            assert!(!is_by_agent(author, &message), "{author}");
        }
        for message in [
            "loop(LOOP-01): 3",
            "Fix (#4)\n\n* loop(LOOP-01): 3",
            "Merge branch 'loop/x'",
            "Merge pull request #3 from o/loop/x",
        ] {
            assert!(is_by_agent("Dev <a@b>", message), "{message}");
        }
    }
}
