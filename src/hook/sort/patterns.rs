//! The small languages in which rules name commands.
//!
//! In a *pattern*, `a|b` is either word, and `*` at either end of a word stands for any text. A
//! *rule* is a pattern for the program, and then patterns for its arguments.
//!
//! The user's rules are loose: their words must follow in that order, with anything between.
//!
//! The built-in rules name a program's verbs, so `cargo publish` does not match
//! `cargo test publish`. Only options and their values may come between the verbs. Besides:
//!
//! - `*` is any one verb, and `...` is any number of them.
//! - A pattern that starts with `-` is an option that the command has, anywhere.
//! - A pattern after `!` is one that no argument may match.

use super::is_option;

/// Verbs are looked for among this many arguments, which bounds the search.
const MAX_VERB_POSITION: usize = 40;

/// No program gives these options a value before its verb.
const COMMON_FLAGS: &str =
    "-q|--quiet|--silent|--verbose|--offline|--locked|--frozen|-y|--yes|--no-*|--";

pub fn matches_user_rule(rule: &str, program: &str, args: &[String]) -> bool {
    let mut remaining_args = args.iter();
    is_user_rule_for_program(rule, program)
        && rule
            .split_whitespace()
            .skip(1)
            .all(|pattern| remaining_args.any(|arg| matches_pattern(pattern, arg)))
}

/// A user may write `./scripts/seed.sh`, but programs are compared by their names alone.
pub fn is_user_rule_for_program(rule: &str, program: &str) -> bool {
    rule.split_whitespace()
        .next()
        .and_then(|path| path.rsplit('/').next())
        .is_some_and(|name| matches_pattern(name, program))
}

pub fn matches_rule(rule: &str, program: &str, args: &[String]) -> bool {
    args_after_rule(rule, program, args).is_some()
}

/// Returns the arguments that follow the rule's last verb, if the command matches the rule.
pub fn args_after_rule<'a>(rule: &str, program: &str, args: &'a [String]) -> Option<&'a [String]> {
    if !is_rule_for_program(rule, program) {
        return None;
    }
    let mut verbs = Vec::new();
    for pattern in rule.split(' ').skip(1) {
        if let Some(unwanted) = pattern.strip_prefix('!') {
            if any_arg_matches(unwanted, args) {
                return None;
            }
        } else if !is_option(pattern) {
            verbs.push(pattern);
        } else if !any_arg_matches(pattern, args) {
            return None;
        }
    }
    end_of_verbs(&verbs, args, 0).map(|end| &args[end..])
}

/// Returns the index after the last of the verbs, if they are what comes next from `start` on.
fn end_of_verbs(verbs: &[&str], args: &[String], start: usize) -> Option<usize> {
    let (may_skip_verbs, verb, later_verbs) = match verbs {
        [] => return Some(start),
        ["...", verb, later @ ..] => (true, verb, later),
        [verb, later @ ..] => (false, verb, later),
    };
    for (index, arg) in args.iter().enumerate().take(MAX_VERB_POSITION).skip(start) {
        // The `+` is that of `cargo +stable`.
        if arg.starts_with(['-', '+']) {
            continue;
        }
        if matches_pattern(verb, arg)
            && let Some(end) = end_of_verbs(later_verbs, args, index + 1)
        {
            return Some(end);
        }
        let may_be_value = index > 0 && may_take_value(&args[index - 1]);
        if !may_skip_verbs && !may_be_value {
            break;
        }
    }
    None
}

pub fn may_take_value(arg: &str) -> bool {
    is_option(arg) && !arg.contains('=') && !matches_pattern(COMMON_FLAGS, arg)
}

/// Returns whether the rule is about this program, whatever it says about the arguments.
pub fn is_rule_for_program(rule: &str, program: &str) -> bool {
    rule.split(' ')
        .next()
        .is_some_and(|names| matches_pattern(names, program))
}

/// Returns whether the rule looks at a verb, and not only at the program and its options.
pub fn names_verb(rule: &str) -> bool {
    rule.split(' ')
        .skip(1)
        .any(|pattern| !pattern.starts_with(['-', '!']))
}

/// Returns whether the option is in a list such as `-c|--config`. Here `-c` is not `-C`.
pub fn is_listed(options: &str, arg: &str) -> bool {
    !arg.is_empty() && options.split('|').any(|option| option == arg)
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
    match (alternative.strip_prefix('*'), alternative.strip_suffix('*')) {
        (Some(rest), Some(_)) => word.contains(rest.trim_end_matches('*')),
        (Some(suffix), None) => word.ends_with(suffix),
        (None, Some(prefix)) => word.starts_with(prefix),
        (None, None) => word.eq_ignore_ascii_case(alternative),
    }
}
