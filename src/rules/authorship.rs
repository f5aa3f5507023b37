//! Who wrote a change, and whether it is worth explaining, from its messages, authors and files.

use std::path::PathBuf;

use super::sensitive;
use crate::model::RunId;

const AGENTS: [&str; 14] = [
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
/// What follows an agent's name, and not a person's who shares it.
const MODELS: [&str; 10] = [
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
];
const DEPENDENCY_BOTS: [&str; 4] = ["dependabot", "renovate", "greenkeeper", "pre-commit-ci"];

/// `who` is `Name <address>`.
fn is_agent(who: &str) -> bool {
    let who = who.to_ascii_lowercase();
    let (name, address) = who.split_once('<').unwrap_or((&who, ""));
    let words = || {
        name.split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
    };
    let is_plain = |word: &str| {
        AGENTS.contains(&word)
            || MODELS.contains(&word)
            || matches!(word, "github" | "openai")
            || word.starts_with(|c: char| c.is_ascii_digit())
    };
    let is_named = name.contains("(aider")
        || (words().any(|word| AGENTS.contains(&word)) && words().all(is_plain));
    let is_vendors = [
        "noreply@anthropic.com",
        "noreply@openai.com",
        "codex@openai.com",
    ]
    .iter()
    .any(|own| address.starts_with(own));
    (is_named || is_vendors || words().any(|word| word == "bot")) && !is_dependency_bot(&who)
}

fn is_dependency_bot(text: &str) -> bool {
    DEPENDENCY_BOTS.iter().any(|bot| text.contains(bot))
}

fn trailers<'m>(message: &'m str, name: &'m str) -> impl Iterator<Item = &'m str> {
    let pairs = message.lines().filter_map(|line| line.split_once(':'));
    pairs
        .filter(move |(key, _)| key.trim().eq_ignore_ascii_case(name))
        .map(|(_, value)| value.trim())
}

/// Of one commit. A squash may list the subjects of the commits that it stands for.
pub fn is_by_agent(author: &str, message: &str) -> bool {
    const BRANCHES: [&str; 5] = ["loop/", "claude/", "codex/", "copilot/", "cursor/"];
    let subject = message.lines().next().unwrap_or_default();
    let names_branch = |start: &&str| {
        subject
            .match_indices(start)
            .any(|(at, _)| subject[..at].ends_with([' ', '\'', '/']))
    };
    is_agent(author)
        || trailers(message, "co-authored-by").any(is_agent)
        || runs(message).next().is_some()
        || message.lines().any(|line| {
            line.trim_start_matches(['*', '-', ' '])
                .starts_with("loop(")
        })
        || (subject.starts_with("Merge") && BRANCHES.iter().any(names_branch))
}

pub fn runs(message: &str) -> impl Iterator<Item = RunId> {
    trailers(message, "loop-run").map(|id| id.to_owned().into())
}

pub fn is_routine(author: &str, subject: &str, files: &[PathBuf]) -> bool {
    let subject = subject.to_ascii_lowercase();
    let is_locked = |path: &PathBuf| {
        sensitive::is_lockfile(&path.file_name().unwrap_or_default().to_string_lossy())
    };
    let is_bump = ["bump", "deps", "dependenc", "upgrade"]
        .iter()
        .any(|word| subject.contains(word))
        || files.iter().any(is_locked);
    let is_listing =
        |path: &PathBuf| is_locked(path) || sensitive::kind(path) == Some("dependencies");
    files.is_empty()
        || is_dependency_bot(&author.to_ascii_lowercase())
        || (subject.starts_with("merge") && is_dependency_bot(&subject))
        || (is_bump && files.iter().all(is_listing))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agents_are_told_from_people_and_from_dependency_bots() {
        for who in [
            "Claude Opus 4.5 <a@b>",
            "x <noreply@anthropic.com>",
            "sdlc-bot <a@b>",
            "GitHub Copilot <a@b>",
            "Dev (aider) <a@b>",
        ] {
            assert!(
                is_by_agent(who, "Fix")
                    && is_by_agent(
                        "Dev <a@b>",
                        &format!("Fix\r\n\r\nCo-Authored-By: {who}\r\n")
                    ),
                "{who}"
            );
        }
        for who in [
            "Claude Surname <a@b>",
            "Abbott <a@b>",
            "dependabot[bot] <a@b>",
            "Dev <dev@anthropic.com>",
        ] {
            assert!(
                !is_by_agent(
                    who,
                    &format!("Mention claude and loop/x\n\nCo-authored-by: {who}")
                ),
                "{who}"
            );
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
