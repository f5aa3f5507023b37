//! The small language in which rules name commands, both the built-in rules and the user's.
//!
//! A *rule* is a pattern for the program, and then patterns for words that must follow it in that
//! order, with anything between. In a *pattern*, `a|b` is either word, and `*` at either end of a
//! word stands for any text. `RUNNERS` stands for any of [`TASK_RUNNERS`].

/// These programs run a task that the project defines, and so can do whatever its name suggests.
pub const TASK_RUNNERS: &str =
    "make|just|task|rake|npm|pnpm|yarn|bun|mix|gradle|gradlew|mvn|mvnw|invoke|nox|tox|mise";

pub fn matches_rule(rule: &str, program: &str, args: &[String]) -> bool {
    let mut patterns = rule.split_whitespace();
    let mut remaining_args = args.iter();
    patterns
        .next()
        .is_some_and(|first| matches_program(first, program))
        && patterns.all(|pattern| remaining_args.any(|arg| matches_pattern(pattern, arg)))
}

/// Returns whether the rule is about this program, whatever it says about the arguments.
pub fn is_rule_for_program(rule: &str, program: &str) -> bool {
    rule.split_whitespace()
        .next()
        .is_some_and(|first| matches_program(first, program))
}

/// A user may write `./scripts/seed.sh`, but programs are compared by their names alone.
fn matches_program(pattern: &str, program: &str) -> bool {
    matches_pattern(pattern.rsplit('/').next().unwrap_or(pattern), program)
}

pub fn any_arg_matches(pattern: &str, args: &[String]) -> bool {
    args.iter().any(|arg| matches_pattern(pattern, arg))
}

pub fn matches_pattern(pattern: &str, word: &str) -> bool {
    pattern
        .split('|')
        .any(|alternative| matches_alternative(alternative, word))
}

fn matches_alternative(alternative: &str, word: &str) -> bool {
    if alternative == "RUNNERS" {
        return matches_pattern(TASK_RUNNERS, word);
    }
    match (alternative.strip_prefix('*'), alternative.strip_suffix('*')) {
        (Some(rest), Some(_)) => word.contains(rest.trim_end_matches('*')),
        (Some(suffix), None) => word.ends_with(suffix),
        (None, Some(prefix)) => word.starts_with(prefix),
        (None, None) => word.eq_ignore_ascii_case(alternative),
    }
}
