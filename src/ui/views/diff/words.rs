//! Finds the words that differ between a removed line and the line that replaces it.

use std::collections::HashMap;
use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::model::{DiffLine, LineKind};
use crate::pages::text::clean;

/// Comparing takes time with the square of the length, so a longer line gets no marks.
const MAX_LINE_BYTES: usize = 2_000;
/// A removed line looks this many added lines ahead for its partner.
const MAX_LOOKAHEAD: usize = 8;
/// In a longer run of changed lines, the first removed one is simply paired with the first added.
const MAX_SEARCHED_LINES: usize = 60;
/// Two lines that share less than this of their text are different lines, and marks would be noise.
const MIN_SHARED: f64 = 0.5;

/// Stretches of a line, in bytes of its text as it is shown.
pub type ChangedWords = Vec<Range<usize>>;

/// Returns the changed words of the `wanted` lines, by the index of the line.
pub fn changed_words(lines: &[DiffLine], wanted: Range<usize>) -> HashMap<usize, ChangedWords> {
    let is_changed = |line: &DiffLine| matches!(line.kind, LineKind::Added | LineKind::Removed);
    let before = lines[..wanted.start].iter().rev();
    let mut start = wanted.start - before.take_while(|line| is_changed(line)).count();

    let mut words = HashMap::new();
    while start < wanted.end {
        let removed = whole_lines(lines, start, LineKind::Removed);
        let added_start = removed.last().map_or(start, |line| line.end);
        let added = whole_lines(lines, added_start, LineKind::Added);
        start = added
            .last()
            .map_or(added_start, |line| line.end)
            .max(start + 1);

        let mut block = Block {
            lines,
            words: &mut words,
        };
        if removed.len().max(added.len()) <= MAX_SEARCHED_LINES {
            block.pair_by_likeness(&removed, &added);
        } else {
            block.pair_in_order(&removed, &added, &wanted);
        }
    }
    words
}

/// Returns the lines of one kind from `start` on, each as the indexes of its pieces.
fn whole_lines(lines: &[DiffLine], start: usize, kind: LineKind) -> Vec<Range<usize>> {
    let mut whole: Vec<Range<usize>> = Vec::new();
    let of_kind = lines[start..].iter().take_while(|line| line.kind == kind);
    for (line, index) in of_kind.zip(start..) {
        match whole.last_mut() {
            Some(pieces) if line.number == 0 => pieces.end = index + 1,
            _ => whole.push(index..index + 1),
        }
    }
    whole
}

/// A run of removed lines and the added ones after it.
struct Block<'a> {
    lines: &'a [DiffLine],
    words: &'a mut HashMap<usize, ChangedWords>,
}

impl Block<'_> {
    fn pair_by_likeness(&mut self, removed: &[Range<usize>], mut added: &[Range<usize>]) {
        let lookahead = if removed.len() == added.len() {
            1
        } else {
            MAX_LOOKAHEAD
        };
        for old in removed {
            let candidates = added.iter().take(lookahead).enumerate();
            let best = candidates
                .filter_map(|(index, new)| Some((index, self.compare(old, new)?)))
                .min_by(|(_, left), (_, right)| right.shared.total_cmp(&left.shared));
            if let Some((index, comparison)) = best {
                self.mark(old, &comparison.old);
                self.mark(&added[index], &comparison.new);
                added = &added[index + 1..];
            } else if lookahead == 1 {
                added = &added[1..];
            }
        }
    }

    fn pair_in_order(
        &mut self,
        removed: &[Range<usize>],
        added: &[Range<usize>],
        wanted: &Range<usize>,
    ) {
        let is_wanted = |line: &Range<usize>| line.start < wanted.end && wanted.start < line.end;
        for (old, new) in removed.iter().zip(added) {
            if (is_wanted(old) || is_wanted(new))
                && let Some(comparison) = self.compare(old, new)
            {
                self.mark(old, &comparison.old);
                self.mark(new, &comparison.new);
            }
        }
    }

    fn compare(&self, old: &Range<usize>, new: &Range<usize>) -> Option<Comparison> {
        compare(&self.shown_text(old)?, &self.shown_text(new)?)
    }

    fn shown_text(&self, pieces: &Range<usize>) -> Option<String> {
        let mut text = String::new();
        for piece in &self.lines[pieces.clone()] {
            text += &clean(&piece.text);
            if text.len() > MAX_LINE_BYTES {
                return None;
            }
        }
        Some(text)
    }

    /// Shares out a line's changed words among its pieces.
    fn mark(&mut self, pieces: &Range<usize>, changed: &[Range<usize>]) {
        let mut start = 0;
        for index in pieces.clone() {
            let end = start + clean(&self.lines[index].text).len();
            self.words
                .insert(index, within(changed, start..end).collect());
            start = end;
        }
    }
}

/// Returns the parts of the words that lie in a stretch, counted from the start of that.
pub fn within(words: &[Range<usize>], stretch: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    words.iter().filter_map(move |word| {
        let start = word.start.max(stretch.start);
        let end = word.end.min(stretch.end);
        (start < end).then(|| start - stretch.start..end - stretch.start)
    })
}

struct Comparison {
    old: ChangedWords,
    new: ChangedWords,
    /// The share of both lines' text, without its spaces, that is the same.
    shared: f64,
}

/// Returns `None` if the lines have too little in common.
fn compare(old: &str, new: &str) -> Option<Comparison> {
    let old_tokens = tokens(old);
    let new_tokens = tokens(new);
    let ink = |tokens: &[&str]| tokens.iter().map(|token| token.trim().len()).sum::<usize>();

    let mut old_words = ChangedWords::new();
    let mut new_words = ChangedWords::new();
    let mut shared_ink = 0;
    for operation in capture_diff_slices(Algorithm::Myers, &old_tokens, &new_tokens) {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            shared_ink += ink(&old_tokens[old_range]);
        } else {
            add_word(&mut old_words, old, &old_tokens, old_range);
            add_word(&mut new_words, new, &new_tokens, new_range);
        }
    }

    let total_ink = ink(&old_tokens) + ink(&new_tokens);
    let shared = (2 * shared_ink) as f64 / total_ink.max(1) as f64;
    (shared >= MIN_SHARED).then_some(Comparison {
        old: old_words,
        new: new_words,
        shared,
    })
}

/// Adds some tokens as a changed word. Two that only spaces part read better as one.
fn add_word(words: &mut ChangedWords, line: &str, tokens: &[&str], changed: Range<usize>) {
    let offset = |index: usize| tokens[..index].iter().map(|token| token.len()).sum();
    let word: Range<usize> = offset(changed.start)..offset(changed.end);
    match words.last_mut() {
        _ if word.is_empty() => {}
        Some(last) if line[last.end..word.start].trim().is_empty() => last.end = word.end,
        _ => words.push(word),
    }
}

/// Splits a line into names and numbers, runs of spaces, and single other characters.
fn tokens(mut line: &str) -> Vec<&str> {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    while let Some(first) = line.chars().next() {
        let end = if is_in_name(first) {
            line.find(|c| !is_in_name(c))
        } else if first == ' ' {
            line.find(|c| c != ' ')
        } else {
            Some(first.len_utf8())
        };
        let (token, rest) = line.split_at(end.unwrap_or(line.len()));
        tokens.push(token);
        line = rest;
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns each line's changed words, joined by `|`. A line starts with its sign.
    fn marked(diff: &[&str]) -> Vec<String> {
        let lines: Vec<_> = diff
            .iter()
            .map(|line| DiffLine {
                kind: match &line[..1] {
                    "+" => LineKind::Added,
                    "-" => LineKind::Removed,
                    _ => LineKind::Context,
                },
                number: 1,
                text: line[1..].into(),
            })
            .collect();
        let words = changed_words(&lines, 0..lines.len());
        let marks_of = |(index, line): (usize, &DiffLine)| {
            let shown = clean(&line.text);
            let ranges = words.get(&index).into_iter().flatten();
            let marks: Vec<_> = ranges.map(|range| &shown[range.clone()]).collect();
            marks.join("|")
        };
        lines.iter().enumerate().map(marks_of).collect()
    }

    #[test]
    fn only_the_words_that_differ_are_marked() {
        let diff = [
            " a",
            "-\ttotal = café * 100;",
            "+\ttotal = thé * 100 + tax;",
        ];
        assert_eq!(marked(&diff), ["", "café", "thé| + tax"]);
    }

    #[test]
    fn a_line_finds_its_partner_past_new_lines() {
        let diff = ["-return price * 2", "+# Explain it.", "+return price * 3"];
        assert_eq!(marked(&diff), ["2", "", "3"]);
    }

    #[test]
    fn unrelated_and_very_long_lines_get_no_marks() {
        assert_eq!(marked(&["-import os", "+x = compute(1)"]), ["", ""]);
        let long = "word ".repeat(MAX_LINE_BYTES);
        assert_eq!(
            marked(&[&format!("-{long}a"), &format!("+{long}b")]),
            ["", ""]
        );
    }
}
