//! Finds the names that the code under test defines, and tells in what way a test uses a name.

use crate::rules::weakening::source::{Code, Language, TokenKind};

/// The words that come before the name of a type or a module.
const TYPE_KEYWORDS: [&str; 8] = [
    "class",
    "struct",
    "enum",
    "trait",
    "interface",
    "type",
    "record",
    "mod",
];

/// A minified file is one line, so no more than this of a line is read for each name.
const MAX_LINE_TOKENS: usize = 50;

/// The way in which a name is used. A method `host()` can be gone while a field `host` stays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Usage {
    /// `name(...)` or `value.name(...)`
    Call,
    /// `value.name`, `{ name: ... }` or `call(name=...)`
    Member,
    Plain,
}

impl Usage {
    pub fn at(code: &Code, index: usize) -> Usage {
        let previous = code.text_before(index);
        match code.text(index + 1) {
            "(" => Usage::Call,
            ":" | "=" if matches!(previous, "(" | "{" | ",") => Usage::Member,
            _ if matches!(previous, "." | "?.") => Usage::Member,
            _ => Usage::Plain,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DefinitionKind {
    Function,
    /// A type, a module, a constant or a variant of an enum.
    Item,
    /// A field or an option. Its name is often that of some local variable too.
    Field,
}

impl DefinitionKind {
    /// Returns the ways in which a test would use such a name.
    pub fn usages(self, language: Language) -> &'static [Usage] {
        match (self, language) {
            // A method may be a property, which is used without a call.
            (Self::Function, Language::Python | Language::JavaScript) => {
                &[Usage::Call, Usage::Member]
            }
            (Self::Function, _) => &[Usage::Call],
            (Self::Field, _) => &[Usage::Member],
            (Self::Item, _) => &[Usage::Call, Usage::Member, Usage::Plain],
        }
    }
}

pub struct Definition<'a> {
    pub name: &'a str,
    pub kind: DefinitionKind,
    /// The digest of what follows the name, by which a definition is known after a renaming.
    pub digest: u64,
}

/// Lists the definitions among these tokens. Local variables are none.
pub fn find<'a>(code: &Code<'a>, tokens: &[usize]) -> Vec<Definition<'a>> {
    let mut definitions = Vec::new();
    let mut define = |name_token: usize, kind| {
        definitions.push(Definition {
            name: code.text(name_token),
            kind,
            digest: digest_after(code, name_token, kind),
        });
    };
    for &index in tokens {
        if !code.is(index, TokenKind::Word) {
            continue;
        }
        if let Some(kind) = kind_at(code, index) {
            define(index, kind);
        }
        for member in members_after(code, index) {
            let is_variant =
                code.language != Language::Go && code.text(member).starts_with(char::is_uppercase);
            if is_variant || matches!(code.text(index), "const" | "var") {
                define(member, DefinitionKind::Item);
            } else {
                define(member, DefinitionKind::Field);
            }
        }
    }
    definitions
}

fn kind_at(code: &Code, index: usize) -> Option<DefinitionKind> {
    let name = code.text(index);
    let previous = code.text_before(index);
    let next = code.text(index + 1);
    let is_capitalised = name.starts_with(char::is_uppercase);
    if matches!(previous, "fn" | "def" | "func" | "function") || is_method(code, index) {
        return Some(DefinitionKind::Function);
    }
    if TYPE_KEYWORDS.contains(&previous) && (is_capitalised || previous == "mod") {
        return Some(DefinitionKind::Item);
    }
    if !matches!(next, "=" | ":") {
        return None;
    }

    let starts_file_statement = |start| code.indent(start) == Some(0);
    let is_constant = match previous {
        "const" | "static" | "let" | "var" => {
            is_capitalised
                || starts_file_statement(index - 1)
                || code.text_two_before(index) == "export"
        }
        "." => code.text_two_before(index) == "exports",
        _ => code.language == Language::Python && starts_file_statement(index),
    };
    if is_constant {
        return Some(DefinitionKind::Item);
    }
    let is_attribute =
        previous == "." && next == "=" && matches!(code.text_two_before(index), "self" | "this");
    is_attribute.then_some(DefinitionKind::Field)
}

/// Recognises a method in the languages that put no keyword just before its name.
fn is_method(code: &Code, index: usize) -> bool {
    if code.text(index + 1) != "(" || code.text(index).is_empty() {
        return false;
    }
    let previous = code.text_before(index);
    let after_parameters = code.text(code.step_over(index + 1));
    match code.language {
        Language::Go => previous == ")" && code.text_before(code.partner(index - 1)) == "func",
        Language::Java | Language::JavaScript => {
            let is_statement = matches!(
                code.text(index),
                "if" | "for" | "while" | "switch" | "catch" | "function"
            );
            let has_return_type =
                after_parameters == ":" && !matches!(previous, "?" | "." | "case");
            !is_statement
                && previous != "new"
                && (matches!(after_parameters, "{" | "throws") || has_return_type)
        }
        Language::Python | Language::Rust => false,
    }
}

/// Returns the fields, variants or options of what this keyword introduces.
fn members_after(code: &Code, keyword: usize) -> Vec<usize> {
    let body = match (code.language, code.text(keyword)) {
        (Language::Python, "def") | (Language::Go, "const" | "var") => {
            let open = if code.language == Language::Go {
                keyword + 1
            } else {
                keyword + 2
            };
            (code.text(open) == "(").then(|| code.inside(open))
        }
        (Language::Python, "class") => code.block(keyword),
        (Language::Python, _) => None,
        (Language::JavaScript, "type") if code.text(keyword + 3) == "{" => {
            Some(code.inside(keyword + 3))
        }
        (_, "struct" | "enum" | "interface" | "class") if code.text_before(keyword) != "." => code
            .find_ahead(keyword, &["{", ";"])
            .map(|open| code.inside(open)),
        _ => None,
    };
    let Some(body) = body else {
        return Vec::new();
    };
    let member_indent = code.indent(body.start);
    let is_member = |&index: &usize| {
        let starts_line = code.line(index) != code.line(index - 1);
        let next = code.text(index + 1);
        let starts_item = matches!(code.text_before(index), "{" | "(" | "," | ";" | "]");
        match code.language {
            Language::Go => starts_line || starts_item,
            Language::Python if member_indent.is_some() => {
                code.indent(index) == member_indent && matches!(next, "=" | ":")
            }
            Language::Python => starts_item,
            _ if code.text(keyword) == "enum" => starts_item,
            Language::Java => matches!(next, "=" | ";"),
            _ => matches!(next, ":" | "?" | "=") && code.text_before(index) != ":",
        }
    };
    code.top_level(body)
        .filter(|&index| code.is(index, TokenKind::Word))
        .filter(is_member)
        .collect()
}

fn digest_after(code: &Code, name_token: usize, kind: DefinitionKind) -> u64 {
    let has_block =
        kind == DefinitionKind::Function || TYPE_KEYWORDS.contains(&code.text_before(name_token));
    if has_block
        && let Some(block) = code
            .block(name_token.saturating_sub(1))
            .or_else(|| code.block(name_token))
    {
        return code.digest(block);
    }
    let line = code.line(name_token);
    let last = code
        .top_level_from(name_token)
        .take(MAX_LINE_TOKENS)
        .take_while(|&index| {
            code.line(index) == line
                && code.text(index) != ","
                && !code.is(index, TokenKind::CloseBracket)
        })
        .last();
    code.digest(name_token + 1..code.step_over(last.unwrap_or(name_token)))
}
