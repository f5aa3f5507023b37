//! Source text as tokens with matched brackets. That is all the structure that finding tests needs,
//! it reads the inside of macros too, and it is many times faster than a full parse.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Python,
    /// And TypeScript.
    Script,
    Go,
    Java,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    Number,
    Text,
    Sign,
    Open,
    Close,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    /// A string's is without its quotes.
    pub text: &'a str,
    pub kind: Kind,
    pub line: u32,
    /// Of the first token of a line outside any bracket.
    pub indent: Option<u16>,
    /// A bracket's other half, and otherwise the token itself.
    partner: u32,
}

/// Positions of tokens.
pub type Span = Range<usize>;

pub struct Code<'a> {
    pub language: Language,
    pub tokens: Vec<Token<'a>>,
}

const PAIRS: [&str; 13] = [
    "==", "!=", "<=", ">=", "&&", "||", "=>", "->", "::", ":=", "?.", "..", "+=",
];

fn is_wordy(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || byte >= 0x80
}

/// Where the closing quote stands. An unclosed one ends with its line, so a stray quote spoils little.
fn closing(bytes: &[u8], mut at: usize, quote: &[u8], escapes: bool, spans_lines: bool) -> usize {
    while at < bytes.len() && !bytes[at..].starts_with(quote) && (spans_lines || bytes[at] != b'\n')
    {
        at += if escapes && bytes[at] == b'\\' { 2 } else { 1 };
    }
    at.min(bytes.len())
}

/// The content and the end of a string that starts here.
fn string(
    bytes: &[u8],
    at: usize,
    language: Language,
    before: Option<&Token>,
) -> Option<(Span, usize)> {
    use Language::*;
    let rest = &bytes[at..];
    let quoted = |lead: usize, quote: &[u8], escapes, spans_lines| {
        let end = closing(bytes, at + lead, quote, escapes, spans_lines);
        Some((
            at + lead..end,
            if bytes[end..].starts_with(quote) {
                end + quote.len()
            } else {
                end
            },
        ))
    };
    let prefix = |letters: &[u8]| {
        rest.iter()
            .take(2)
            .take_while(|byte| letters.contains(byte))
            .count()
    };
    match (language, rest[0]) {
        (Python, _) => {
            let lead = prefix(b"rbfuRBFU");
            let quote = rest
                .get(lead..=lead)
                .filter(|quote| matches!(quote, [b'"' | b'\'']))?;
            let triple = rest
                .get(lead..lead + 3)
                .filter(|three| three.iter().all(|byte| *byte == quote[0]));
            triple.map_or_else(
                || quoted(lead + 1, quote, true, false),
                |three| quoted(lead + 3, three, true, true),
            )
        }
        (Rust, b'r' | b'b') => {
            let lead = prefix(b"br");
            let hashes = rest[lead..]
                .iter()
                .take_while(|byte| **byte == b'#')
                .count();
            (rest[lead - 1] == b'r' && rest.get(lead + hashes) == Some(&b'"')).then_some(())?;
            quoted(
                lead + hashes + 1,
                &[b"\"", &rest[lead..lead + hashes]].concat(),
                false,
                true,
            )
        }
        (Rust, b'\'') => {
            let is_lifetime = rest
                .get(1)
                .is_some_and(|byte| byte.is_ascii() && is_wordy(*byte));
            (!is_lifetime || rest.get(2) == Some(&b'\'')).then(|| quoted(1, b"'", true, false))?
        }
        (Java, b'"') if rest.starts_with(b"\"\"\"") => quoted(3, b"\"\"\"", true, true),
        (_, b'"' | b'\'') => quoted(1, &rest[..1], true, language == Rust),
        (Script | Go, b'`') => quoted(1, b"`", language == Script, true),
        (Script, b'/') => {
            let divides = |token: &Token| match token.kind {
                Kind::Sign => token.text == "<" || token.text == ">",
                Kind::Word => token.text != "return",
                kind => kind != Kind::Open,
            };
            (!before.is_some_and(divides)).then_some(())?;
            let (mut end, mut in_class) = (at + 1, false);
            while *bytes.get(end).filter(|byte| **byte != b'\n')? != b'/' || in_class {
                in_class = (in_class || bytes[end] == b'[') && bytes[end] != b']';
                end += if bytes[end] == b'\\' { 2 } else { 1 };
            }
            Some((at + 1..end, end + 1))
        }
        _ => None,
    }
}

fn comment_end(bytes: &[u8], at: usize, language: Language) -> Option<usize> {
    let until = |end: &[u8]| {
        memchr::memmem::find(&bytes[at + 1..], end).map_or(bytes.len(), |found| at + 1 + found)
    };
    match (language, &bytes[at..]) {
        (Language::Python, [b'#', ..]) => Some(until(b"\n")),
        (Language::Python, _) => None,
        // A build constraint decides whether the file's tests run.
        (Language::Go, rest) if rest.starts_with(b"//go:build") => Some(at + 2),
        (_, [b'/', b'/', ..]) => Some(until(b"\n")),
        (_, [b'/', b'*', ..]) => Some((until(b"*/") + 2).min(bytes.len())),
        _ => None,
    }
}

fn plain(text: &str, at: usize) -> (Kind, usize) {
    let (bytes, rest) = (text.as_bytes(), &text[at..]);
    let run = |goes_on: &dyn Fn(usize) -> bool| {
        (at + 1..bytes.len())
            .find(|at| !goes_on(*at))
            .unwrap_or(bytes.len())
    };
    let is_numeric = |at: usize| {
        let leads_on = bytes.get(at + 1).is_some_and(u8::is_ascii_digit);
        is_wordy(bytes[at])
            || (leads_on
                && (bytes[at] == b'.' || (bytes[at] == b'-' && bytes[at - 1] | 32 == b'e')))
    };
    match bytes[at] {
        b'0'..=b'9' => (Kind::Number, run(&is_numeric)),
        byte if is_wordy(byte) => (Kind::Word, run(&|at| is_wordy(bytes[at]))),
        b'(' | b'[' | b'{' => (Kind::Open, at + 1),
        b')' | b']' | b'}' => (Kind::Close, at + 1),
        _ if rest.starts_with("===") || rest.starts_with("!==") => (Kind::Sign, at + 3),
        _ => (
            Kind::Sign,
            at + if PAIRS.iter().any(|pair| rest.starts_with(pair)) {
                2
            } else {
                1
            },
        ),
    }
}

impl<'a> Code<'a> {
    pub fn read(text: &'a str, language: Language) -> Self {
        let (bytes, mut tokens, mut open) = (
            text.as_bytes(),
            Vec::<Token>::with_capacity(text.len() / 5),
            vec![],
        );
        let (mut at, mut line, mut line_start) = (0, 1, Some(0));
        let lines_in = |span: Span| memchr::memchr_iter(b'\n', &bytes[span]).count() as u32;
        while at < bytes.len() {
            if bytes[at].is_ascii_whitespace() {
                if bytes[at] == b'\n' {
                    let is_joined = tokens
                        .pop_if(|last| last.kind == Kind::Sign && last.text == "\\")
                        .is_some();
                    (line, line_start) = (line + 1, Some(at + 1).filter(|_| !is_joined));
                }
                at += 1;
                continue;
            }
            if let Some(end) = comment_end(bytes, at, language) {
                (line, at) = (line + lines_in(at..end), end);
                continue;
            }
            let (kind, content, end) = match string(bytes, at, language, tokens.last()) {
                Some((content, end)) => (Kind::Text, content, end),
                None => {
                    let (kind, end) = plain(text, at);
                    (kind, at..end, end)
                }
            };
            let indent = line_start
                .take()
                .filter(|_| open.is_empty())
                .map(|start| (at - start) as u16);
            let here = tokens.len();
            tokens.push(Token {
                text: text.get(content).unwrap_or_default(),
                kind,
                line,
                indent,
                partner: here as u32,
            });
            match kind {
                Kind::Text => line += lines_in(at..end),
                Kind::Open => open.push(here),
                Kind::Close => {
                    // In ASCII each closing bracket follows its opening one closely.
                    let fits = |other: &usize| {
                        bytes[at].wrapping_sub(tokens[*other].text.as_bytes()[0]) <= 2
                    };
                    if let Some(unclosed) = open.iter().rev().take(3).position(fits) {
                        let other = open[open.len() - 1 - unclosed];
                        open.truncate(open.len() - 1 - unclosed);
                        (tokens[other].partner, tokens[here].partner) = (here as u32, other as u32);
                    }
                }
                _ => {}
            }
            at = end;
        }
        Self { language, tokens }
    }

    /// The token's text, unless it is a string or there is none.
    pub fn at(&self, at: usize) -> &'a str {
        self.tokens
            .get(at)
            .filter(|token| token.kind != Kind::Text)
            .map_or("", |token| token.text)
    }

    pub fn before(&self, at: usize) -> &'a str {
        self.at(at.wrapping_sub(1))
    }

    pub fn is(&self, at: usize, kind: Kind) -> bool {
        self.tokens.get(at).is_some_and(|token| token.kind == kind)
    }

    pub fn line(&self, at: usize) -> u32 {
        self.tokens.get(at).map_or(1, |token| token.line)
    }

    pub fn partner(&self, at: usize) -> usize {
        self.tokens
            .get(at)
            .map_or(at, |token| token.partner as usize)
    }

    /// Past the token, or past the bracket that it opens.
    pub fn after(&self, at: usize) -> usize {
        self.partner(at).max(at) + 1
    }

    pub fn inside(&self, open: usize) -> Span {
        open + 1..self.partner(open).max(open + 1)
    }

    /// The tokens of a span that lie in none of its brackets.
    pub fn outer(&self, span: Span) -> impl Iterator<Item = usize> {
        let end = span.end.min(self.tokens.len());
        std::iter::successors(Some(span.start), |at| Some(self.after(*at)))
            .take_while(move |at| *at < end)
    }

    /// The first of these signs in the statement that goes on from here.
    pub fn ahead(&self, from: usize, signs: &[&str]) -> Option<usize> {
        const LONGEST_HEAD: usize = 200;
        let mut level = self
            .outer(from..usize::MAX)
            .take(LONGEST_HEAD)
            .take_while(|at| !self.is(*at, Kind::Close));
        level.find(|at| signs.contains(&self.at(*at)))
    }

    pub fn split(&self, span: Span, signs: &[&str]) -> Vec<Span> {
        let cuts = self
            .outer(span.clone())
            .filter(|at| signs.contains(&self.at(*at)))
            .chain([span.end]);
        let parts = cuts.scan(span.start, |start, cut| {
            Some(std::mem::replace(start, cut + 1)..cut)
        });
        parts.filter(|part| !part.is_empty()).collect()
    }

    pub fn has(&self, mut span: Span, words: &[&str]) -> bool {
        span.any(|at| words.contains(&self.at(at)))
    }

    /// In Python: where the statement ends that holds this token, or with `indent` its whole block.
    pub fn statement_end(&self, at: usize, indent: u16) -> usize {
        let is_next = |at: &usize| self.tokens[*at].indent.is_some_and(|own| own <= indent);
        (at + 1..self.tokens.len())
            .find(is_next)
            .unwrap_or(self.tokens.len())
    }

    /// What the `if`, `try` or the like at this token governs.
    pub fn block(&self, at: usize) -> Option<Span> {
        if self.language == Language::Python {
            return Some(
                self.ahead(at, &[":"])? + 1..self.statement_end(at, self.tokens[at].indent?),
            );
        }
        let bare = self.after(at + 1);
        if matches!(self.language, Language::Script | Language::Java)
            && self.at(at) == "if"
            && self.at(bare) != "{"
        {
            let is_on_line =
                |at: &usize| self.line(*at) == self.line(bare) && !self.is(*at, Kind::Close);
            return Some(
                bare..self.after(self.outer(bare..usize::MAX).take_while(is_on_line).last()?),
            );
        }
        // Go may have a literal in its condition, and its block starts on a line of its own.
        let is_block = |at: &usize| {
            self.at(*at) == "{" && !matches!(self.at(self.after(*at)), ";" | "!=" | "==")
        };
        let open = self.ahead(at, &["{"])?;
        Some(self.inside(if self.language == Language::Go {
            self.outer(open..usize::MAX).find(is_block)?
        } else {
            open
        }))
    }

    /// A name with all that is called on it, such as `expect(a).to.equal(b)`.
    pub fn chain(&self, start: usize) -> Span {
        let mut at = start + 1;
        loop {
            let is_on_line = self.line(at) == self.line(at - 1);
            at = match self.at(at) {
                "." | "?." | "::" if self.is(at + 1, Kind::Word) => at + 2,
                "!" if self.language == Language::Rust && self.is(at + 1, Kind::Open) => {
                    self.after(at + 1)
                }
                "(" | "[" if is_on_line => self.after(at),
                "" if self.language == Language::Script && self.before(at) == "each" => at + 1,
                _ => return start..at.min(self.tokens.len()),
            };
        }
    }

    pub fn starts_chain(&self, at: usize) -> bool {
        self.is(at, Kind::Word) && !matches!(self.before(at), "." | "?." | "::")
    }

    pub fn names(&self, chain: Span) -> impl Iterator<Item = &'a str> {
        self.outer(chain)
            .filter(|at| self.is(*at, Kind::Word))
            .map(|at| self.at(at))
    }

    /// The same whatever the layout, the quotes, the comments and the optional punctuation.
    pub fn digest(&self, span: impl Iterator<Item = usize>) -> u64 {
        let kept = span.filter(|at| !matches!(self.at(*at), "," | ";" | "(" | ")"));
        kept.fold(0, |sum, at| {
            sum.rotate_left(7).wrapping_mul(31) ^ xxh3_64(self.tokens[at].text.as_bytes())
        })
    }

    /// The names and values in a span.
    pub fn bag(&self, span: impl Iterator<Item = usize>) -> Bag {
        let tokens = span.map(|at| &self.tokens[at]);
        let meant =
            tokens.filter(|token| matches!(token.kind, Kind::Word | Kind::Number | Kind::Text));
        let mut all: Vec<_> = meant.map(|token| xxh3_64(token.text.as_bytes())).collect();
        all.sort_unstable();
        Bag(all)
    }
}

/// Sorted, with repeats.
#[derive(Debug, Default)]
pub struct Bag(pub Vec<u64>);

impl Bag {
    pub fn distinct(mut self) -> Self {
        self.0.dedup();
        self
    }

    fn shared(&self, other: &Self) -> f32 {
        let mut theirs = other.0.iter().peekable();
        let is_shared = |own: &&u64| {
            while theirs.next_if(|other| other < own).is_some() {}
            theirs.next_if_eq(own).is_some()
        };
        self.0.iter().filter(is_shared).count() as f32
    }

    /// From 0 to 1.
    pub fn likeness(&self, other: &Self) -> f32 {
        2.0 * self.shared(other) / (self.0.len() + other.0.len()).max(1) as f32
    }

    /// How much of the other is in this one, from 0 to 1.
    pub fn covers(&self, other: &Self) -> f32 {
        self.shared(other) / other.0.len().max(1) as f32
    }

    /// How much of the smaller is in the larger, from 0 to 1.
    pub fn overlap(&self, other: &Self) -> f32 {
        self.shared(other) / self.0.len().min(other.0.len()).max(1) as f32
    }
}
