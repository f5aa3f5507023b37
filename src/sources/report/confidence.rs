//! Collects the confidence blocks of a Markdown file, and picks the one that is about the whole
//! file.
//!
//! A full block looks like this, but many files give only a score, and some give one for each
//! finding or round as well:
//!
//! ```text
//! confidence_block:
//!   confidence: 0.86
//!   risk: low
//!   evidence: [tests, review]
//!   unknown:
//!     - behaviour under load
//! ```

use std::borrow::Cow;

use super::labels::ConfidenceList;
use crate::model::{Confidence, Source, TextList};
use crate::sources::text::{LabelKey, plain_value, plain_value_cow};

/// A list's item that is longer than this says more than `none` or `n/a`.
const MAX_PLACEHOLDER_BYTES: usize = 8;

/// How surely a score is that of the whole file. The least sure is first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ScoreRank {
    /// The score of one finding or list item, which is never the file's.
    Item,
    /// A score in some other section, which is the file's only if there is no second such score.
    Loose,
    /// A score in the file's header or conclusion.
    Header,
    /// A score in a block or a section of its own.
    Block,
    /// A score that is labelled as final.
    Final,
}

struct RankedBlock {
    rank: ScoreRank,
    confidence: Confidence,
}

#[derive(Default)]
pub struct ConfidenceCollector {
    blocks: Vec<RankedBlock>,
    /// The last block still takes fields.
    is_open: bool,
    /// The list to which the next bullets and wrapped lines belong.
    open_list: Option<ConfidenceList>,
    /// The unknowns and the missing evidence that are listed outside any block.
    stray_lists: Option<Confidence>,
}

impl ConfidenceCollector {
    pub fn has_open_block(&self) -> bool {
        self.is_open
    }

    /// Returns whether a block is open and has no score yet.
    pub fn awaits_score(&self) -> bool {
        self.is_open
            && self
                .blocks
                .last()
                .is_some_and(|block| block.confidence.score.is_none())
    }

    pub fn start_block(&mut self, rank: ScoreRank, source: Source) {
        self.add_whole_block(rank, Confidence::new(None, source));
        self.is_open = true;
        self.open_list = None;
    }

    /// Adds a block that has been read in one piece, as one in JSON is.
    pub fn add_whole_block(&mut self, rank: ScoreRank, confidence: Confidence) {
        self.blocks.push(RankedBlock { rank, confidence });
    }

    pub fn end_block(&mut self) {
        self.is_open = false;
        self.open_list = None;
    }

    /// Gives the score to the open block if that has none, and otherwise starts a block with it.
    pub fn add_score(&mut self, rank: ScoreRank, score: f64, source: Source) {
        if !self.awaits_score() {
            self.start_block(rank, source.clone());
        }
        if let Some(block) = self.blocks.last_mut() {
            block.rank = block.rank.max(rank);
            block.confidence.score = Some(score);
            block.confidence.source = source;
        }
        self.open_list = None;
    }

    /// Sets the open block's risk, without any YAML comment or JSON comma after it.
    pub fn set_risk(&mut self, value: &str) {
        if self.is_open
            && let Some(block) = self.blocks.last_mut()
        {
            let risk = value.split_once(" #").map_or(value, |(risk, _)| risk);
            block.confidence.risk = plain_value(risk.trim_end().trim_end_matches(','));
        }
        self.open_list = None;
    }

    /// Starts a list with the items on its label's line, which are written as `[a, b]` or `a; b`.
    pub fn start_list(&mut self, list: ConfidenceList, items: &str, source: Source) {
        if !self.is_open {
            // Outside a block, `Evidence:` may be the evidence for anything.
            if list == ConfidenceList::Evidence {
                return;
            }
            self.stray_lists
                .get_or_insert_with(|| Confidence::new(None, source));
        }
        self.open_list = Some(list);

        let items = match items.strip_prefix('[') {
            Some(bracketed) => split_items(bracketed.trim_end_matches([']', ',']), ','),
            None => split_items(items, ';'),
        };
        for item in items {
            self.add_item(item);
        }
    }

    pub fn end_list(&mut self) {
        self.open_list = None;
    }

    /// Adds an item to the open list, and returns whether there is one.
    pub fn add_item(&mut self, text: &str) -> bool {
        let Some(items) = self.open_items() else {
            return false;
        };
        if let Some(item) = item_text(text) {
            items.extend([item]);
        }
        true
    }

    /// Joins a wrapped line to the last item of the open list, and returns whether there is a list.
    pub fn continue_item(&mut self, line: &str) -> bool {
        let Some(items) = self.open_items() else {
            return false;
        };
        if let Some(text) = item_text(line.trim_end_matches(']')) {
            items.continue_last(&text);
        }
        true
    }

    fn open_items(&mut self) -> Option<&mut TextList> {
        let block = if self.is_open {
            &mut self.blocks.last_mut()?.confidence
        } else {
            self.stray_lists.as_mut()?
        };
        Some(list_mut(block, self.open_list?))
    }

    /// Returns the file's confidence. That is the last of the blocks of the highest rank, where any
    /// block with a score outranks those without one.
    pub fn finish(mut self) -> Option<Confidence> {
        let loose_blocks = self
            .blocks
            .iter()
            .filter(|block| block.rank == ScoreRank::Loose);
        let lowest_rank = if loose_blocks.count() == 1 {
            ScoreRank::Loose
        } else {
            ScoreRank::Header
        };
        self.blocks.retain(|block| block.rank >= lowest_rank);
        self.blocks
            .sort_by_key(|block| (block.confidence.score.is_some(), block.rank));

        let mut best_first = self.blocks.into_iter().rev().map(|block| block.confidence);
        let mut best = best_first.next().or_else(|| self.stray_lists.take())?;

        // `Final confidence: 0.9` gives only the score, and the details are in a block elsewhere.
        if !has_details(&best)
            && let Some(detailed) = best_first.find(has_details)
        {
            best = Confidence {
                score: best.score,
                source: best.source,
                ..detailed
            };
        }
        if let Some(strays) = self.stray_lists {
            best.unknown.extend(strays.unknown.iter());
            best.missing_evidence.extend(strays.missing_evidence.iter());
        }
        (best.score.is_some() || has_details(&best)).then_some(best)
    }
}

/// Returns whether the block gives a risk or any unknowns.
pub fn has_details(block: &Confidence) -> bool {
    block.risk.is_some() || !block.unknown.is_empty()
}

pub fn list_mut(block: &mut Confidence, list: ConfidenceList) -> &mut TextList {
    match list {
        ConfidenceList::Evidence => &mut block.evidence,
        ConfidenceList::Unknowns => &mut block.unknown,
        ConfidenceList::MissingEvidence => &mut block.missing_evidence,
    }
}

/// Returns the plain text of a list's item, unless it only says that the list is empty.
pub fn item_text(text: &str) -> Option<Cow<'_, str>> {
    let text = plain_value_cow(text)?;
    let is_placeholder = text.len() <= MAX_PLACEHOLDER_BYTES
        && (text == "]" || matches!(LabelKey::of(&text).as_str(), "none" | "na"));
    (!is_placeholder).then_some(text)
}

/// Splits the text at each separator that is not inside quotes or parentheses.
fn split_items(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0_u32;
    let mut in_quotes = false;
    text.split(move |c| {
        match c {
            '"' => in_quotes = !in_quotes,
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == separator && depth == 0 && !in_quotes
    })
}
