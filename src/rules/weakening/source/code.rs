//! A file's tokens, and the ways to move about in them.
//!
//! A token is named by its index. Most methods accept an index that is out of bounds and answer as
//! if there were an empty token there, so that a caller can look around without checking first.

use std::iter::successors;
use std::ops::Range;

use super::bag::{TokenBag, hash_text};
use super::lexer::{Language, Token, TokenKind, tokenize};

/// A search ahead gives up after this many tokens, so that damaged code cannot make it quadratic.
const MAX_LOOKAHEAD_TOKENS: usize = 200;

/// A range of token indices.
pub type TokenRange = Range<usize>;

pub struct Code<'a> {
    pub language: Language,
    pub tokens: Vec<Token<'a>>,
}

impl<'a> Code<'a> {
    pub fn read(text: &'a str, language: Language) -> Self {
        Self {
            language,
            tokens: tokenize(text, language),
        }
    }

    pub fn all_tokens(&self) -> TokenRange {
        0..self.tokens.len()
    }

    /// Returns the token's text, or `""` for a string, so that no string is mistaken for code.
    pub fn text(&self, index: usize) -> &'a str {
        match self.tokens.get(index) {
            Some(token) if token.kind != TokenKind::String => token.text,
            _ => "",
        }
    }

    pub fn text_before(&self, index: usize) -> &'a str {
        self.text(index.wrapping_sub(1))
    }

    pub fn text_two_before(&self, index: usize) -> &'a str {
        self.text(index.wrapping_sub(2))
    }

    /// Returns the token's text even if it is a string.
    pub fn raw_text(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.text)
    }

    pub fn is(&self, index: usize, kind: TokenKind) -> bool {
        self.tokens
            .get(index)
            .is_some_and(|token| token.kind == kind)
    }

    pub fn line(&self, index: usize) -> u32 {
        self.tokens.get(index).map_or(1, |token| token.line)
    }

    /// Returns the token's column, if it is the first of its line and is outside every bracket.
    pub fn indent(&self, index: usize) -> Option<u16> {
        self.tokens.get(index)?.indent
    }

    /// Returns the matching bracket, or `index` itself for any other token.
    pub fn partner(&self, index: usize) -> usize {
        self.tokens
            .get(index)
            .map_or(index, |token| token.partner as usize)
    }

    /// Returns the index after this token, or after the whole bracketed group if it opens one.
    pub fn step_over(&self, index: usize) -> usize {
        self.partner(index).max(index) + 1
    }

    /// Returns the start of the token or the bracketed group that comes before `index`, which must
    /// not be 0.
    pub fn step_back(&self, index: usize) -> usize {
        self.partner(index - 1).min(index - 1)
    }

    /// Returns the tokens between this bracket and its partner. The range is empty if it opens
    /// none.
    pub fn inside(&self, open: usize) -> TokenRange {
        open + 1..self.partner(open).max(open + 1)
    }

    /// Returns whether one pair of parentheses encloses the whole range.
    pub fn is_parenthesized(&self, range: &TokenRange) -> bool {
        self.text(range.start) == "(" && self.step_over(range.start) == range.end
    }

    /// Returns the tokens of a range that are in none of its brackets. A bracketed group is
    /// represented by its opening bracket.
    pub fn top_level(&self, range: TokenRange) -> impl Iterator<Item = usize> {
        let end = range.end.min(self.tokens.len());
        successors(Some(range.start), |&index| Some(self.step_over(index)))
            .take_while(move |&index| index < end)
    }

    /// Returns the top-level tokens from `start` to the end of the file.
    pub fn top_level_from(&self, start: usize) -> impl Iterator<Item = usize> {
        self.top_level(start..self.tokens.len())
    }

    /// Finds the next of these tokens, without entering a bracket or leaving the enclosing one.
    pub fn find_ahead(&self, start: usize, texts: &[&str]) -> Option<usize> {
        self.top_level_from(start)
            .take(MAX_LOOKAHEAD_TOKENS)
            .take_while(|&index| !self.is(index, TokenKind::CloseBracket))
            .find(|&index| texts.contains(&self.text(index)))
    }

    /// Splits a range at its top-level separators, and leaves out the empty parts.
    pub fn split(&self, range: TokenRange, separators: &[&str]) -> Vec<TokenRange> {
        let part_ends = self
            .top_level(range.clone())
            .filter(|&index| separators.contains(&self.text(index)))
            .chain([range.end]);

        let mut parts = Vec::new();
        let mut start = range.start;
        for end in part_ends {
            if start < end {
                parts.push(start..end);
            }
            start = end + 1;
        }
        parts
    }

    /// Returns the comma-separated items inside this bracket, such as a call's arguments.
    pub fn list_items(&self, open: usize) -> Vec<TokenRange> {
        self.split(self.inside(open), &[","])
    }

    pub fn contains_any(&self, mut range: TokenRange, texts: &[&str]) -> bool {
        range.any(|index| texts.contains(&self.text(index)))
    }

    /// Counts the tokens that have one of these texts.
    pub fn count(&self, tokens: impl Iterator<Item = usize>, texts: &[&str]) -> usize {
        tokens
            .filter(|&index| texts.contains(&self.text(index)))
            .count()
    }

    /// Returns the end of the Python statement that holds this token.
    pub fn statement_end(&self, index: usize) -> usize {
        self.next_line_within_indent(index, u16::MAX)
    }

    /// Returns the start of the next line that is indented by at most `max_indent`, or else the end
    /// of the file.
    fn next_line_within_indent(&self, after: usize, max_indent: u16) -> usize {
        (after + 1..self.tokens.len())
            .find(|&index| {
                self.indent(index)
                    .is_some_and(|indent| indent <= max_indent)
            })
            .unwrap_or(self.tokens.len())
    }

    /// Returns the `@` of the Python decorator that ends just before this token's line, if any.
    pub fn decorator_before(&self, index: usize) -> Option<usize> {
        (0..index)
            .rfind(|&earlier| self.indent(earlier).is_some())
            .filter(|&line_start| self.text(line_start) == "@")
    }

    /// Returns the body of the `if`, `try`, `def` or the like at this token, without its braces.
    pub fn block(&self, keyword: usize) -> Option<TokenRange> {
        match self.language {
            Language::Python => {
                let colon = self.find_ahead(keyword, &[":"])?;
                Some(colon + 1..self.next_line_within_indent(keyword, self.indent(keyword)?))
            }
            Language::JavaScript | Language::Java if self.is_braceless_if(keyword) => {
                self.rest_of_line(self.step_over(keyword + 1))
            }
            Language::Go => {
                // The condition may hold a literal in braces, as in `if got != []int{1}; ...`.
                let is_literal =
                    |open| matches!(self.text(self.step_over(open)), ";" | "!=" | "==");
                let open = self
                    .top_level_from(self.find_ahead(keyword, &["{"])?)
                    .find(|&open| self.text(open) == "{" && !is_literal(open))?;
                Some(self.inside(open))
            }
            _ => Some(self.inside(self.find_ahead(keyword, &["{"])?)),
        }
    }

    /// Returns the index of the token that follows a block and its closing brace, such as an
    /// `else`.
    pub fn after_block(&self, block: &TokenRange) -> usize {
        if self.language == Language::Python {
            block.end
        } else {
            block.end + 1
        }
    }

    fn is_braceless_if(&self, keyword: usize) -> bool {
        self.text(keyword) == "if" && self.text(self.step_over(keyword + 1)) != "{"
    }

    /// Returns the tokens from `start` to the end of its line, with any brackets that open there.
    fn rest_of_line(&self, start: usize) -> Option<TokenRange> {
        let line = self.line(start);
        let last = self
            .top_level_from(start)
            .take_while(|&index| {
                self.line(index) == line && !self.is(index, TokenKind::CloseBracket)
            })
            .last()?;
        Some(start..self.step_over(last))
    }

    /// Returns a name together with all that is called on it, such as `expect(a).to.equal(b)`.
    pub fn chain(&self, start: usize) -> TokenRange {
        let mut end = start + 1;
        loop {
            end = match self.text(end) {
                "." | "?." | "::" if self.is(end + 1, TokenKind::Word) => end + 2,
                "!" if self.language == Language::Rust
                    && self.is(end + 1, TokenKind::OpenBracket) =>
                {
                    self.step_over(end + 1)
                }
                "(" | "[" if self.line(end) == self.line(end - 1) => self.step_over(end),
                // Jest takes a table of cases as a template string, straight after `test.each`.
                "" if self.language == Language::JavaScript && self.text_before(end) == "each" => {
                    end + 1
                }
                _ => return start..end.min(self.tokens.len()),
            };
        }
    }

    /// Returns whether this token is a name that is not a member of something else.
    pub fn starts_chain(&self, index: usize) -> bool {
        self.is(index, TokenKind::Word) && !matches!(self.text_before(index), "." | "?." | "::")
    }

    /// Returns the top-level words of a range: `expect`, `to` and `equal` for
    /// `expect(a).to.equal(b)`.
    pub fn names(&self, range: TokenRange) -> impl Iterator<Item = &'a str> {
        self.top_level(range)
            .filter(|&index| self.is(index, TokenKind::Word))
            .map(|index| self.text(index))
    }

    /// Hashes these tokens in order. The hash is the same whatever the layout, the quotes, the
    /// comments and the optional punctuation.
    pub fn digest(&self, tokens: impl Iterator<Item = usize>) -> u64 {
        tokens
            .filter(|&index| !matches!(self.text(index), "," | ";" | "(" | ")"))
            .fold(0, |digest, index| {
                digest.rotate_left(7).wrapping_mul(31) ^ hash_text(self.tokens[index].text)
            })
    }

    /// Returns the words, numbers and strings among these tokens.
    pub fn bag(&self, tokens: impl Iterator<Item = usize>) -> TokenBag {
        tokens
            .map(|index| &self.tokens[index])
            .filter(|token| {
                matches!(
                    token.kind,
                    TokenKind::Word | TokenKind::Number | TokenKind::String
                )
            })
            .map(|token| token.text)
            .collect()
    }

    /// Returns the numbers and strings among these tokens.
    pub fn literals(&self, tokens: impl Iterator<Item = usize>) -> TokenBag {
        self.bag(tokens.filter(|&index| !self.is(index, TokenKind::Word)))
    }
}
