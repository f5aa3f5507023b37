//! Recognises how each language declares a test, a group of tests or a helper function.

use super::code::{Code, TokenRange};
use super::lexer::{Language, TokenKind};
use super::scopes::ScopeRole;
use crate::rules::weakening::paths::SourceKind;
use crate::rules::weakening::starts_with_any;

/// The search back for a declaration's attributes gives up after this many tokens, so that damaged
/// code cannot make it quadratic.
const MAX_ATTRIBUTE_TOKENS: usize = 200;

/// A scope whose place in the tree is not yet known.
pub struct Declaration {
    pub role: ScopeRole,
    pub name_token: usize,
    pub head: TokenRange,
    pub end: usize,
}

pub struct DeclarationFinder<'c> {
    code: &'c Code<'c>,
    /// A function can be a test by its name alone, as in pytest and JUnit 3.
    finds_tests_by_name: bool,
}

impl<'c> DeclarationFinder<'c> {
    pub fn new(code: &'c Code<'c>, kind: SourceKind) -> Self {
        let finds_tests_by_name = match code.language {
            Language::Java => !imports_test_annotation(code),
            _ => kind.is_collected,
        };
        Self {
            code,
            finds_tests_by_name,
        }
    }

    /// Returns the declaration that this word introduces, if any.
    pub fn declaration_at(&self, index: usize) -> Option<Declaration> {
        let code = self.code;
        match code.language {
            Language::Rust => rust_item(code, index),
            Language::Python => self.python_definition(index),
            Language::JavaScript => {
                test_call(code, index).or_else(|| javascript_function(code, index))
            }
            Language::Go => test_call(code, index).or_else(|| go_function(code, index)),
            Language::Java => self.java_member(index),
        }
    }

    fn python_definition(&self, keyword: usize) -> Option<Declaration> {
        let code = self.code;
        if !matches!(code.text(keyword), "def" | "class") {
            return None;
        }

        let mut start = if code.text_before(keyword) == "async" {
            keyword - 1
        } else {
            keyword
        };
        let body = code.block(start)?;
        while let Some(decorator) = code.decorator_before(start) {
            start = decorator;
        }

        let name_token = keyword + 1;
        let role = if code.text(keyword) == "class" {
            ScopeRole::Group
        } else if self.finds_tests_by_name
            && code.text(name_token).starts_with("test")
            && !code.contains_any(start..name_token + 1, &["fixture", "test_suite"])
        {
            ScopeRole::Test
        } else {
            ScopeRole::Helper
        };
        Some(Declaration {
            role,
            name_token,
            head: start..body.start,
            end: body.end,
        })
    }

    /// Recognises a class by its keyword, or a method by its name.
    fn java_member(&self, index: usize) -> Option<Declaration> {
        let code = self.code;
        if code.text(index) == "class" && code.text_before(index) != "." {
            return with_braced_body(
                code,
                ScopeRole::Group,
                declaration_start(code, index),
                index + 1,
            );
        }
        if !is_java_method_name(code, index) {
            return None;
        }

        let start = declaration_start(code, index);
        let is_test = (start..index).any(|modifier| is_java_test_annotation(code, modifier))
            || (self.finds_tests_by_name
                && code.text(index).starts_with("test")
                && code.contains_any(start..index, &["public"]));
        let role = if is_test {
            ScopeRole::Test
        } else {
            ScopeRole::Helper
        };
        with_braced_body(code, role, start, index)
    }
}

/// Returns a declaration whose body is the first pair of braces after its name.
fn with_braced_body(
    code: &Code,
    role: ScopeRole,
    start: usize,
    name_token: usize,
) -> Option<Declaration> {
    let open = code.find_ahead(name_token, &["{", ";"])?;
    if !code.is(name_token, TokenKind::Word) || code.text(open) != "{" {
        return None;
    }
    Some(Declaration {
        role,
        name_token,
        head: start..open,
        end: code.step_over(open),
    })
}

/// Goes back from a declaration's keyword or name to the first of its attributes and modifiers.
fn declaration_start(code: &Code, mut start: usize) -> usize {
    for _ in 0..MAX_ATTRIBUTE_TOKENS {
        if start == 0
            || matches!(code.text_before(start), ";" | "}")
            || code.is(start - 1, TokenKind::OpenBracket)
        {
            break;
        }
        // An inner attribute `#![...]` or a macro call belongs to the enclosing scope.
        let previous = code.step_back(start);
        if code.text_before(previous) == "!" {
            break;
        }
        start = previous;
    }
    start
}

fn rust_item(code: &Code, keyword: usize) -> Option<Declaration> {
    if !matches!(code.text(keyword), "fn" | "mod") {
        return None;
    }

    let start = declaration_start(code, keyword);
    let role = if code.text(keyword) == "mod" {
        ScopeRole::Group
    } else if code
        .top_level(start..keyword)
        .any(|open| is_rust_test_attribute(code, open))
    {
        ScopeRole::Test
    } else {
        ScopeRole::Helper
    };
    with_braced_body(code, role, start, keyword + 1)
}

/// Returns whether this token is the `[` of an attribute such as `#[test]`, `#[tokio::test]` or
/// `#[cfg_attr(unix, test)]`.
fn is_rust_test_attribute(code: &Code, open: usize) -> bool {
    if code.text(open) != "[" {
        return false;
    }
    let attribute = if code.text(open + 1) == "cfg_attr" {
        code.list_items(open + 2).get(1).cloned()
    } else {
        Some(code.inside(open))
    };
    attribute.is_some_and(|attribute| {
        code.names(attribute)
            .any(|name| name.contains("test") || matches!(name, "quickcheck" | "apply"))
    })
}

/// Recognises a test that is declared by a call: `it("name", () => {})` and its like, or Go's
/// `t.Run("name", func...)`.
fn test_call(code: &Code, start: usize) -> Option<Declaration> {
    // `xit` is a skipped `it`, and `fit` a focused one.
    let word = code.text(start);
    let function = word.strip_prefix(['x', 'f']).unwrap_or(word);
    let method = if code.text(start + 1) == "." {
        code.text(start + 2)
    } else {
        ""
    };
    let role = match (code.language, function, method) {
        (Language::Go, _, "Run") => ScopeRole::Test,
        (Language::Go, ..) => return None,
        (_, "describe" | "context" | "suite", _) | (_, _, "describe") => ScopeRole::Group,
        (_, "it" | "test" | "specify", _) | (_, _, "test") => ScopeRole::Test,
        _ => return None,
    };
    if !code.starts_chain(start) {
        return None;
    }

    let chain = code.chain(start);
    code.top_level(chain.clone())
        .filter(|&open| code.text(open) == "(")
        .find_map(|open| {
            let arguments = code.list_items(open);
            Some(Declaration {
                role,
                name_token: arguments.first()?.start,
                head: start..test_body_start(code, function, open, &arguments)?,
                end: chain.end,
            })
        })
}

/// Returns where the test's body starts, if the arguments in the bracket `open` declare a test.
fn test_body_start(
    code: &Code,
    function: &str,
    open: usize,
    arguments: &[TokenRange],
) -> Option<usize> {
    // These take a table, a condition or a hook, as in `it.each(table)("name", ...)`.
    let callee = code.text_before(open);
    if matches!(callee, "each" | "skipIf" | "runIf")
        || starts_with_any(callee, &["before", "after"])
    {
        return None;
    }

    if let Some(callback) = arguments
        .iter()
        .find(|argument| is_function(code, argument))
    {
        return Some(callback.start);
    }

    // The body is given by name, or the test is pending. A lone string is not enough in general,
    // since `pattern.test("text")` has that form.
    let has_title = code.is(arguments.first()?.start, TokenKind::String);
    let is_test = has_title && (arguments.len() > 1 || function == "it" || callee == "todo");
    is_test.then(|| code.partner(open))
}

fn is_function(code: &Code, argument: &TokenRange) -> bool {
    code.top_level(argument.clone())
        .any(|index| matches!(code.text(index), "=>" | "function" | "func"))
}

fn javascript_function(code: &Code, keyword: usize) -> Option<Declaration> {
    let declares_function = match code.text(keyword) {
        "function" => true,
        "const" | "let" | "var" => {
            code.text(keyword + 2) == "=" && starts_function_value(code, keyword + 3)
        }
        _ => false,
    };
    if !declares_function {
        return None;
    }
    with_braced_body(code, ScopeRole::Helper, keyword, keyword + 1)
}

/// Returns whether `function ...` or `(...) => {` starts here, with or without `async`.
fn starts_function_value(code: &Code, mut start: usize) -> bool {
    if code.text(start) == "async" {
        start += 1;
    }
    let arrow = code.step_over(start);
    code.text(start) == "function" || (code.text(arrow) == "=>" && code.text(arrow + 1) == "{")
}

fn go_function(code: &Code, keyword: usize) -> Option<Declaration> {
    if code.text(keyword) != "func" || code.indent(keyword).is_none() {
        return None;
    }

    let has_receiver = code.text(keyword + 1) == "(";
    let name_token = if has_receiver {
        code.step_over(keyword + 1)
    } else {
        keyword + 1
    };
    let name = code.text(name_token);
    let role = if starts_with_any(name, &["Test", "Fuzz"]) && name != "TestMain" {
        ScopeRole::Test
    } else {
        ScopeRole::Helper
    };
    with_braced_body(code, role, keyword, name_token)
}

/// Returns whether a Java file uses a framework that finds tests by their annotations.
fn imports_test_annotation(code: &Code) -> bool {
    code.all_tokens().any(|index| match code.text(index) {
        "jupiter" | "testng" => true,
        "Test" => code.text_before(index) == ".",
        _ => false,
    })
}

fn is_java_method_name(code: &Code, index: usize) -> bool {
    let follows_type = match code.text_before(index) {
        ">" | "]" => true,
        "new" | "else" => false,
        _ => code.is(index.wrapping_sub(1), TokenKind::Word),
    };
    follows_type
        && code.text(index + 1) == "("
        && matches!(code.text(code.step_over(index + 1)), "{" | "throws")
}

fn is_java_test_annotation(code: &Code, index: usize) -> bool {
    code.text(index) == "@"
        && code
            .names(code.chain(index + 1))
            .any(|name| name.ends_with("Test") || matches!(name, "TestFactory" | "Theory"))
}
