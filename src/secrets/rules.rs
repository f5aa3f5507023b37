//! Matches a word against the rules that `build.rs` took from gitleaks.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

// This defines `RULES`, and `PREFIXES`, which is in lower case, sorted, and points into `RULES`.
include!(concat!(env!("OUT_DIR"), "/secret_rules.rs"));

struct Rule {
    kind: &'static str,
    token: LazyPattern,
    /// The examples in the vendor's documentation.
    placeholders: LazyPattern,
    min_length: usize,
    /// In bits for each byte. It tells a token from a row of `x`.
    min_entropy: f64,
}

struct LazyPattern {
    source: &'static str,
    compiled: OnceLock<Option<Regex>>,
}

impl LazyPattern {
    const fn new(source: &'static str) -> LazyPattern {
        LazyPattern {
            source,
            compiled: OnceLock::new(),
        }
    }

    fn regex(&self) -> Option<&Regex> {
        if self.source.is_empty() {
            return None;
        }
        let compile = || RegexBuilder::new(self.source).unicode(false).build().ok();
        self.compiled.get_or_init(compile).as_ref()
    }
}

impl Rule {
    const fn new(
        kind: &'static str,
        token: &'static str,
        placeholders: &'static str,
        min_length: usize,
        min_entropy: f64,
    ) -> Rule {
        Rule {
            kind,
            token: LazyPattern::new(token),
            placeholders: LazyPattern::new(placeholders),
            min_length,
            min_entropy,
        }
    }

    fn token_length(&self, word: &[u8]) -> Option<usize> {
        // Most words with a token's prefix are names in code, and are not worth compiling for.
        if word.len() < self.min_length
            || !looks_random(&word[..word.len().min(self.min_length * 2)])
        {
            return None;
        }
        let groups = self.token.regex()?.captures(word)?;
        // A rule that also matches the byte after its token has the token as its first group.
        let token = groups
            .get(1)
            .filter(|group| group.start() == 0)
            .or(groups.get(0))?
            .as_bytes();
        if entropy(token) < self.min_entropy {
            return None;
        }
        if self
            .placeholders
            .regex()
            .is_some_and(|regex| regex.is_match(token))
        {
            return None;
        }
        Some(token.len())
    }
}

/// Gives the kind and the length of the token that `word` starts with.
pub fn token_at_start(word: &[u8]) -> Option<(&'static str, usize)> {
    let opening = [
        word.first()?.to_ascii_lowercase(),
        word.get(1)?.to_ascii_lowercase(),
    ];
    let first = PREFIXES.partition_point(|(prefix, _)| [prefix[0], prefix[1]] < opening);
    let mut longest = None;
    for (prefix, index) in &PREFIXES[first..] {
        if !prefix.starts_with(&opening) {
            break;
        }
        let rule = &RULES[*index];
        if word
            .get(..prefix.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
            && let Some(length) = rule.token_length(word)
            && longest.is_none_or(|(_, longest_length)| length > longest_length)
        {
            longest = Some((rule.kind, length));
        }
    }
    longest
}

/// A name in code has short parts, or one case and no digit.
fn looks_random(word: &[u8]) -> bool {
    const MIN_PART_BYTES: usize = 8;
    word.split(|byte| !byte.is_ascii_alphanumeric())
        .any(|part| part.len() >= MIN_PART_BYTES && !part.iter().all(u8::is_ascii_lowercase))
}

fn entropy(token: &[u8]) -> f64 {
    let mut counts = [0_u32; 256];
    for byte in token {
        counts[usize::from(*byte)] += 1;
    }
    let mut bits = 0.0;
    for count in counts {
        if count > 0 {
            let share = f64::from(count) / token.len() as f64;
            bits -= share * share.log2();
        }
    }
    bits
}

#[cfg(test)]
mod tests {
    use super::RULES;

    #[test]
    fn every_rule_compiles() {
        assert!(RULES.len() > 100, "only {} rules were taken", RULES.len());
        for rule in &RULES {
            for pattern in [&rule.token, &rule.placeholders] {
                assert!(
                    pattern.source.is_empty() || pattern.regex().is_some(),
                    "{}",
                    pattern.source
                );
            }
        }
    }
}
