//! Splits source text into tokens, drops its comments and matches its brackets.
//!
//! Any text is accepted. A stray quote or bracket spoils only the tokens near it.

use std::ops::Range;

const THREE_BYTE_OPERATORS: [&[u8; 3]; 2] = [b"===", b"!=="];
const TWO_BYTE_OPERATORS: [&[u8; 2]; 13] = [
    b"==", b"!=", b"<=", b">=", b"&&", b"||", b"=>", b"->", b"::", b":=", b"?.", b"..", b"+=",
];

/// This guess sizes the list of tokens, so that it seldom has to grow.
const TYPICAL_BYTES_PER_TOKEN: usize = 5;

/// A closing bracket looks for its partner among this many of the innermost open ones. So a stray
/// opening bracket is passed over, and a stray closing one cannot end a distant block.
const MAX_BRACKETS_SEARCHED: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Python,
    /// This covers TypeScript too.
    JavaScript,
    Go,
    Java,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TokenKind {
    /// A name or a keyword.
    Word,
    Number,
    /// A string, a character or a regular expression.
    String,
    Punctuation,
    OpenBracket,
    CloseBracket,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    /// The token's text, without the quotes if it is a string.
    pub text: &'a str,
    pub kind: TokenKind,
    pub line: u32,
    /// The token's column, if it is the first of its line and is outside every bracket.
    pub indent: Option<u16>,
    /// The index of the matching bracket. Any other token has its own index here.
    pub partner: u32,
}

pub fn tokenize(text: &str, language: Language) -> Vec<Token<'_>> {
    let mut lexer = Lexer {
        text,
        tokens: Vec::with_capacity(text.len() / TYPICAL_BYTES_PER_TOKEN),
        open_brackets: Vec::new(),
        line: 1,
        line_start: Some(0),
    };

    let bytes = text.as_bytes();
    let mut offset = 0;
    while offset < bytes.len() {
        if bytes[offset].is_ascii_whitespace() {
            if bytes[offset] == b'\n' {
                lexer.start_line(offset + 1);
            }
            offset += 1;
        } else if let Some(end) = comment_end(bytes, offset, language) {
            lexer.count_lines(offset..end);
            offset = end;
        } else {
            let lexeme = string_literal(bytes, offset, language, lexer.tokens.last())
                .unwrap_or_else(|| unquoted_lexeme(bytes, offset));
            let end = lexeme.end;
            lexer.push(offset, lexeme);
            offset = end;
        }
    }
    lexer.tokens
}

struct Lexer<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    /// The indices of the brackets that are not yet closed, outermost first.
    open_brackets: Vec<usize>,
    line: u32,
    /// The offset of the current line, until its first token has been read.
    line_start: Option<usize>,
}

/// The bytes that make up one token.
struct Lexeme {
    kind: TokenKind,
    /// The bytes of the token's text, which leave out any quotes.
    content: Range<usize>,
    end: usize,
}

impl Lexer<'_> {
    fn start_line(&mut self, offset: usize) {
        // After a backslash the statement goes on, so the next token has no indent.
        let backslash = self
            .tokens
            .pop_if(|last| last.kind == TokenKind::Punctuation && last.text == "\\");
        self.line += 1;
        self.line_start = if backslash.is_some() {
            None
        } else {
            Some(offset)
        };
    }

    fn count_lines(&mut self, range: Range<usize>) {
        self.line += memchr::memchr_iter(b'\n', &self.text.as_bytes()[range]).count() as u32;
    }

    fn push(&mut self, start: usize, lexeme: Lexeme) {
        let indent = match self.line_start.take() {
            Some(line_start) if self.open_brackets.is_empty() => Some((start - line_start) as u16),
            _ => None,
        };
        let index = self.tokens.len();
        self.tokens.push(Token {
            text: self.text.get(lexeme.content).unwrap_or_default(),
            kind: lexeme.kind,
            line: self.line,
            indent,
            partner: index as u32,
        });

        match lexeme.kind {
            TokenKind::String => self.count_lines(start..lexeme.end),
            TokenKind::OpenBracket => self.open_brackets.push(index),
            TokenKind::CloseBracket => self.match_bracket(index),
            _ => {}
        }
    }

    fn match_bracket(&mut self, close: usize) {
        let opening = match self.tokens[close].text {
            ")" => "(",
            "]" => "[",
            _ => "{",
        };
        let mut depths = (0..self.open_brackets.len())
            .rev()
            .take(MAX_BRACKETS_SEARCHED);
        let Some(depth) =
            depths.find(|&depth| self.tokens[self.open_brackets[depth]].text == opening)
        else {
            return;
        };

        let open = self.open_brackets[depth];
        self.open_brackets.truncate(depth);
        self.tokens[open].partner = close as u32;
        self.tokens[close].partner = open as u32;
    }
}

/// Returns the end of the comment that starts at `start`, if one does.
fn comment_end(bytes: &[u8], start: usize, language: Language) -> Option<usize> {
    let find = |terminator: &[u8]| {
        let from = start + 1;
        memchr::memmem::find(&bytes[from..], terminator).map_or(bytes.len(), |length| from + length)
    };
    match (language, &bytes[start..]) {
        (Language::Python, [b'#', ..]) => Some(find(b"\n")),
        (Language::Python, _) => None,
        // A build constraint decides whether the file's tests run, so only its slashes are dropped.
        (Language::Go, rest) if rest.starts_with(b"//go:build") => Some(start + "//".len()),
        (_, [b'/', b'/', ..]) => Some(find(b"\n")),
        (_, [b'/', b'*', ..]) => Some((find(b"*/") + "*/".len()).min(bytes.len())),
        _ => None,
    }
}

/// Reads a word, a number, a bracket or an operator.
fn unquoted_lexeme(bytes: &[u8], start: usize) -> Lexeme {
    let mut following = start + 1..bytes.len();
    let (kind, end) = match bytes[start] {
        b'0'..=b'9' => (
            TokenKind::Number,
            following.find(|&offset| !continues_number(bytes, offset)),
        ),
        byte if is_word_byte(byte) => (
            TokenKind::Word,
            following.find(|&offset| !is_word_byte(bytes[offset])),
        ),
        b'(' | b'[' | b'{' => (TokenKind::OpenBracket, Some(start + 1)),
        b')' | b']' | b'}' => (TokenKind::CloseBracket, Some(start + 1)),
        _ => (
            TokenKind::Punctuation,
            Some(start + operator_len(&bytes[start..])),
        ),
    };
    let end = end.unwrap_or(bytes.len());
    Lexeme {
        kind,
        content: start..end,
        end,
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

/// Returns whether this byte belongs to the number before it, as in `1_000u32` or `1.5e-9`.
fn continues_number(bytes: &[u8], offset: usize) -> bool {
    let digit_follows = bytes.get(offset + 1).is_some_and(u8::is_ascii_digit);
    match bytes[offset] {
        b'.' => digit_follows,
        b'-' => digit_follows && bytes[offset - 1].eq_ignore_ascii_case(&b'e'),
        byte => is_word_byte(byte),
    }
}

fn operator_len(rest: &[u8]) -> usize {
    if THREE_BYTE_OPERATORS
        .iter()
        .any(|&operator| rest.starts_with(operator))
    {
        3
    } else if TWO_BYTE_OPERATORS
        .iter()
        .any(|&operator| rest.starts_with(operator))
    {
        2
    } else {
        1
    }
}

/// The rules for the inside of a string literal.
#[derive(Clone, Copy, PartialEq)]
enum StringStyle {
    /// A backslash escapes. An unclosed string ends with its line, so a stray quote spoils little.
    SingleLine,
    /// A backslash escapes, and the string may hold line breaks.
    MultiLine,
    /// Nothing escapes, and the string may hold line breaks.
    Raw,
}

/// Reads the string literal that starts at `start`, if one does.
fn string_literal(
    bytes: &[u8],
    start: usize,
    language: Language,
    previous: Option<&Token>,
) -> Option<Lexeme> {
    let rest = &bytes[start..];
    let (quote, style) = match (language, rest[0]) {
        (Language::Python, _) => return python_string(bytes, start),
        (Language::Rust, b'r' | b'b') => return rust_raw_string(bytes, start),
        (Language::JavaScript, b'/') if regex_may_follow(previous) => {
            return regex_literal(bytes, start);
        }
        (Language::Rust, b'\'') if is_lifetime(rest) => return None,
        (Language::Java, b'"') if rest.starts_with(b"\"\"\"") => {
            (&rest[..3], StringStyle::MultiLine)
        }
        (Language::Rust, b'"') | (Language::JavaScript, b'`') => {
            (&rest[..1], StringStyle::MultiLine)
        }
        (Language::Go, b'`') => (&rest[..1], StringStyle::Raw),
        (_, b'"' | b'\'') => (&rest[..1], StringStyle::SingleLine),
        _ => return None,
    };
    Some(read_to_quote(bytes, start + quote.len(), quote, style))
}

/// Reads a string's content, which starts at `content_start`, and its closing quote.
fn read_to_quote(bytes: &[u8], content_start: usize, quote: &[u8], style: StringStyle) -> Lexeme {
    let mut offset = content_start;
    while offset < bytes.len() && !bytes[offset..].starts_with(quote) {
        match bytes[offset] {
            b'\n' if style == StringStyle::SingleLine => break,
            b'\\' if style != StringStyle::Raw => offset += 2,
            _ => offset += 1,
        }
    }

    let content_end = offset.min(bytes.len());
    let is_closed = bytes[content_end..].starts_with(quote);
    Lexeme {
        kind: TokenKind::String,
        content: content_start..content_end,
        end: if is_closed {
            content_end + quote.len()
        } else {
            content_end
        },
    }
}

/// Counts the letters that may come before a string's quote, as in `rb"..."`. There are at most
/// two.
fn prefix_len(rest: &[u8], letters: &[u8]) -> usize {
    rest.iter()
        .take(2)
        .take_while(|byte| letters.contains(byte))
        .count()
}

fn python_string(bytes: &[u8], start: usize) -> Option<Lexeme> {
    let quote_start = start + prefix_len(&bytes[start..], b"rbfuRBFU");
    let rest = &bytes[quote_start..];
    let (quote, style) = match rest {
        [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => (&rest[..3], StringStyle::MultiLine),
        [b'"' | b'\'', ..] => (&rest[..1], StringStyle::SingleLine),
        _ => return None,
    };
    Some(read_to_quote(
        bytes,
        quote_start + quote.len(),
        quote,
        style,
    ))
}

/// Reads a string such as `r"..."` or `br#"..."#`.
fn rust_raw_string(bytes: &[u8], start: usize) -> Option<Lexeme> {
    let prefix_end = start + prefix_len(&bytes[start..], b"br");
    let hashes = bytes[prefix_end..]
        .iter()
        .take_while(|&&byte| byte == b'#')
        .count();
    let quote_start = prefix_end + hashes;
    if bytes[prefix_end - 1] != b'r' || bytes.get(quote_start) != Some(&b'"') {
        return None;
    }

    let closing_quote = [b"\"", &bytes[prefix_end..quote_start]].concat();
    Some(read_to_quote(
        bytes,
        quote_start + 1,
        &closing_quote,
        StringStyle::Raw,
    ))
}

/// Tells Rust's lifetime `'a` from its character `'a'`.
fn is_lifetime(rest: &[u8]) -> bool {
    let starts_name = rest
        .get(1)
        .is_some_and(|&byte| byte.is_ascii() && is_word_byte(byte));
    starts_name && rest.get(2) != Some(&b'\'')
}

/// Returns whether a `/` after this token starts a regular expression. Otherwise it divides, or is
/// part of a JSX tag.
fn regex_may_follow(previous: Option<&Token>) -> bool {
    previous.is_none_or(|token| match token.kind {
        TokenKind::Punctuation => !matches!(token.text, "<" | ">"),
        TokenKind::Word => token.text == "return",
        TokenKind::OpenBracket => true,
        TokenKind::Number | TokenKind::String | TokenKind::CloseBracket => false,
    })
}

/// Reads a regular expression, unless it is not closed on its line.
fn regex_literal(bytes: &[u8], start: usize) -> Option<Lexeme> {
    let mut offset = start + 1;
    let mut in_character_class = false;
    loop {
        match *bytes.get(offset)? {
            b'\n' => return None,
            b'/' if !in_character_class => break,
            b'[' => in_character_class = true,
            b']' => in_character_class = false,
            b'\\' => offset += 1,
            _ => {}
        }
        offset += 1;
    }
    Some(Lexeme {
        kind: TokenKind::String,
        content: start + 1..offset,
        end: offset + 1,
    })
}
