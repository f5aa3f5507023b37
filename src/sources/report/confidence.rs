//! Collects the confidence blocks of a Markdown file, and picks the one that speaks for the whole.

use std::borrow::Cow;

use super::labels::List;
use crate::model::{Confidence, Source, TextList};
use crate::sources::values::{Key, stated, stated_in};

/// How surely a score is the whole file's, as opposed to one item's or one round's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Never the file's.
    Item,
    /// The file's only if it stands alone.
    Loose,
    Header,
    Block,
    Final,
}

#[derive(Default)]
pub struct Blocks {
    blocks: Vec<(Rank, Confidence)>,
    /// The last block still takes fields.
    open: bool,
    /// The list that following bullets and wrapped lines belong to.
    list: Option<List>,
    /// Unknowns listed outside any block.
    strays: Option<Confidence>,
}

impl Blocks {
    pub fn is_open(&self) -> bool {
        self.open
    }

    pub fn close(&mut self) {
        (self.open, self.list) = (false, None);
    }

    pub fn end_list(&mut self) {
        self.list = None;
    }

    pub fn start(&mut self, rank: Rank, source: Source) {
        self.blocks.push((rank, Confidence::new(None, source)));
        (self.open, self.list) = (true, None);
    }

    pub fn add(&mut self, rank: Rank, block: Confidence) {
        self.blocks.push((rank, block));
    }

    pub fn awaits_score(&self) -> bool {
        self.open
            && self
                .blocks
                .last()
                .is_some_and(|(_, block)| block.score.is_none())
    }

    pub fn score(&mut self, rank: Rank, score: f64, source: Source) {
        if !self.awaits_score() {
            self.start(rank, source.clone());
        }
        if let Some((own, block)) = self.blocks.last_mut() {
            (*own, block.score, block.source) = (rank.max(*own), Some(score), source);
        }
        self.list = None;
    }

    pub fn risk(&mut self, risk: &str) {
        if let Some((_, block)) = self.blocks.last_mut().filter(|_| self.open) {
            block.risk = stated(
                risk.split(" #")
                    .next()
                    .unwrap_or_default()
                    .trim_end()
                    .trim_end_matches(','),
            );
        }
        self.list = None;
    }

    /// Starts a list, with any items that stand on its label's line.
    pub fn list(&mut self, list: List, items: &str, source: Source) {
        if !self.open && list == List::Evidence {
            return;
        }
        if !self.open && self.strays.is_none() {
            self.strays = Some(Confidence::new(None, source));
        }
        self.list = Some(list);
        let bracketed = items
            .strip_prefix('[')
            .map(|items| items.trim_end_matches([']', ',']));
        for item in split_items(
            bracketed.unwrap_or(items),
            if bracketed.is_some() { ',' } else { ';' },
        ) {
            self.item(item);
        }
    }

    /// Returns whether a list took the item.
    pub fn item(&mut self, text: &str) -> bool {
        let Some(items) = self.items() else {
            return false;
        };
        items.extend(list_entry(text));
        true
    }

    /// Joins a wrapped line to the last item.
    pub fn continue_item(&mut self, text: &str) -> bool {
        let Some(items) = self.items() else {
            return false;
        };
        list_entry(text.trim_end_matches(']'))
            .iter()
            .for_each(|text| items.continue_last(text));
        true
    }

    fn items(&mut self) -> Option<&mut TextList> {
        let block = if self.open {
            &mut self.blocks.last_mut()?.1
        } else {
            self.strays.as_mut()?
        };
        Some(list_of(block, self.list?))
    }

    pub fn finish(mut self) -> Option<Confidence> {
        let has_lists = |block: &Confidence| block.risk.is_some() || !block.unknown.is_empty();
        let loose = self
            .blocks
            .iter()
            .filter(|(rank, _)| *rank == Rank::Loose)
            .count();
        self.blocks
            .retain(|(rank, _)| *rank > Rank::Loose || (*rank == Rank::Loose && loose == 1));
        self.blocks
            .sort_by_key(|(rank, block)| (block.score.is_some(), *rank));
        let mut best = self
            .blocks
            .pop()
            .map(|(_, block)| block)
            .or_else(|| self.strays.take())?;
        // `Final confidence: 0.9` gives the score; its lists stand in the block elsewhere.
        if !has_lists(&best)
            && let Some((_, fuller)) = self.blocks.into_iter().rfind(|(_, block)| has_lists(block))
        {
            best = Confidence {
                score: best.score,
                source: best.source,
                ..fuller
            };
        }
        if let Some(strays) = self.strays {
            best.unknown.extend(strays.unknown.iter());
            best.missing_evidence.extend(strays.missing_evidence.iter());
        }
        (best.score.is_some() || has_lists(&best)).then_some(best)
    }
}

pub fn list_of(block: &mut Confidence, list: List) -> &mut TextList {
    match list {
        List::Evidence => &mut block.evidence,
        List::Unknown => &mut block.unknown,
        List::Missing => &mut block.missing_evidence,
    }
}

/// An item, unless it only says that there is none.
pub fn list_entry(text: &str) -> Option<Cow<'_, str>> {
    stated_in(text)
        .filter(|text| text.len() > 8 || !(matches!(&*Key::of(text), "none" | "na") || text == "]"))
}

/// Splits at `mark`, except inside quotes or brackets.
fn split_items(text: &str, mark: char) -> impl Iterator<Item = &str> {
    let (mut depth, mut quoted) = (0_u32, false);
    text.split(move |c| {
        match c {
            '"' => quoted = !quoted,
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == mark && depth == 0 && !quoted
    })
}
