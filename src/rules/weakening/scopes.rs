//! Finds the tests in a file, the groups around them and the helpers beside them.

use std::path::Path;

use super::code::{Code, Kind, Language, Span};

/// Folders whose tests are not the project's own.
pub const FOREIGN: [&str; 5] = [
    "node_modules",
    "vendor",
    "site-packages",
    "fixtures",
    "testdata",
];
/// Scopes nested deeper than this are read as part of the one around them.
const DEEPEST: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// The file, a module, a class or a `describe`.
    Group,
    Test,
    Helper,
}

#[derive(Debug)]
pub struct Scope<'a> {
    pub role: Role,
    pub name: &'a str,
    pub line: u32,
    /// Its attributes and signature. Its body follows.
    pub head: Span,
    pub end: usize,
    pub parent: Option<usize>,
    /// Its tokens apart from those of the scopes inside it.
    pub parts: Vec<Span>,
    /// It is not the product's own code.
    pub is_for_tests: bool,
}

impl Scope<'_> {
    pub fn own(&self) -> impl Iterator<Item = usize> + Clone {
        self.parts.iter().cloned().flatten()
    }
}

/// What a file's path says of it.
#[derive(Debug, Clone, Copy)]
pub struct Sort {
    pub language: Language,
    /// All of it is for tests.
    pub is_for_tests: bool,
    /// A test runner would find its tests.
    is_collected: bool,
}

/// `None` for a file that cannot hold tests.
pub fn sort(path: &Path) -> Option<Sort> {
    const FOLDERS: [&str; 7] = [
        "test",
        "tests",
        "__tests__",
        "spec",
        "specs",
        "testing",
        "e2e",
    ];
    let (stem, extension) = (path.file_stem()?.to_str()?, path.extension()?.to_str()?);
    let is_in = |folders: &[&str]| {
        path.parent()
            .into_iter()
            .flatten()
            .any(|own| folders.iter().any(|name| own == *name))
    };
    let is_named = stem
        .split(['.', '_', '-'])
        .any(|word| matches!(word, "test" | "tests" | "spec" | "conftest"));
    let is_for_tests =
        is_named || is_in(&FOLDERS) || stem.ends_with("Test") || stem.ends_with("Tests");
    let (language, is_collected) = match extension {
        _ if is_in(&FOREIGN) => return None,
        "rs" => (Language::Rust, true),
        "java" => (Language::Java, true),
        "py" if is_for_tests => (
            Language::Python,
            stem.starts_with("test") || stem.trim_end_matches('s').ends_with("test"),
        ),
        "go" if stem.ends_with("_test") => (Language::Go, true),
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" if is_for_tests => {
            (Language::Script, true)
        }
        _ => return None,
    };
    Some(Sort {
        language,
        is_for_tests,
        is_collected,
    })
}

struct Found {
    role: Role,
    name: usize,
    head: Span,
    end: usize,
}

/// The file itself comes first, and each scope before those inside it.
pub fn find<'a>(code: &Code<'a>, sort: Sort) -> Vec<Scope<'a>> {
    let (end, is_for_tests) = (code.tokens.len(), sort.is_for_tests);
    let file = Scope {
        role: Role::Group,
        name: "",
        line: 1,
        head: 0..0,
        end,
        parent: None,
        parts: vec![],
        is_for_tests,
    };
    let (mut scopes, mut around) = (vec![file], vec![0]);
    let is_by_name = !code.has(0..end, &["jupiter", "testng"])
        && (0..end).all(|at| (code.at(at), code.before(at)) != ("Test", "."));
    for at in (0..end).filter(|at| code.is(*at, Kind::Word)) {
        let found = match code.language {
            Language::Rust => rust(code, at),
            Language::Python => python(code, at, sort.is_collected),
            Language::Script => callback(code, at).or_else(|| script_helper(code, at)),
            Language::Go => callback(code, at).or_else(|| go(code, at)),
            Language::Java => java(code, at, is_by_name),
        };
        let Some(Found {
            role,
            name,
            head,
            end,
        }) = found
        else {
            continue;
        };
        while around
            .pop_if(|last| *last > 0 && scopes[*last].end <= at)
            .is_some()
        {}
        let parent = &scopes[around[around.len() - 1]];
        let is_subtest =
            role != Role::Helper && matches!(code.language, Language::Script | Language::Go);
        let is_apart = head.start >= parent.head.end && end <= parent.end && head.end <= end;
        let follows = scopes.last().is_some_and(|last| {
            last.end <= head.start || around.last() == Some(&(scopes.len() - 1))
        });
        if (parent.role == Role::Group || is_subtest)
            && is_apart
            && follows
            && around.len() < DEEPEST
        {
            let is_marked = role == Role::Group && code.has(head.clone(), &["test", "tests"]);
            let is_for_tests = parent.is_for_tests || role == Role::Test || is_marked;
            let (name, line, parent) = (
                code.tokens[name].text,
                code.line(name),
                around.last().copied(),
            );
            around.push(scopes.len());
            scopes.push(Scope {
                role,
                name,
                line,
                head,
                end,
                parent,
                parts: vec![],
                is_for_tests,
            });
        }
    }
    let mut from: Vec<_> = scopes.iter().map(|scope| scope.head.start).collect();
    for at in 1..scopes.len() {
        let (parent, start, end) = (
            scopes[at].parent.unwrap_or(0),
            scopes[at].head.start,
            scopes[at].end,
        );
        scopes[parent]
            .parts
            .push(std::mem::replace(&mut from[parent], end)..start);
    }
    scopes
        .iter_mut()
        .zip(from)
        .for_each(|(scope, from)| scope.parts.push(from..scope.end));
    scopes
}

/// A declaration whose body is the next braces.
fn braced(code: &Code, role: Role, name: usize, start: usize) -> Option<Found> {
    let open = code
        .ahead(name, &["{", ";"])
        .filter(|open| code.is(name, Kind::Word) && code.at(*open) == "{")?;
    Some(Found {
        role,
        name,
        head: start..open,
        end: code.after(open),
    })
}

/// Where the declaration starts whose keyword or name is here, with its attributes or annotations.
fn declaration_start(code: &Code, mut at: usize) -> usize {
    const LONGEST: usize = 200;
    for _ in 0..LONGEST {
        let start = code.partner(at.saturating_sub(1)).min(at.saturating_sub(1));
        if at == 0
            || matches!(code.before(at), ";" | "}")
            || code.is(at - 1, Kind::Open)
            || code.before(start) == "!"
        {
            break;
        }
        at = start;
    }
    at
}

fn rust(code: &Code, at: usize) -> Option<Found> {
    matches!(code.at(at), "fn" | "mod").then_some(())?;
    let start = declaration_start(code, at);
    let marks_test = |open: usize| {
        let parts = code.split(code.inside(open + 2), &[","]);
        let attribute = if code.at(open + 1) == "cfg_attr" {
            parts.get(1).cloned()
        } else {
            Some(code.inside(open))
        };
        attribute.is_some_and(|own| {
            code.names(own)
                .any(|name| name.contains("test") || matches!(name, "quickcheck" | "apply"))
        })
    };
    let role = match code.at(at) {
        "mod" => Role::Group,
        _ if code
            .outer(start..at)
            .any(|open| code.at(open) == "[" && marks_test(open)) =>
        {
            Role::Test
        }
        _ => Role::Helper,
    };
    braced(code, role, at + 1, start)
}

fn python(code: &Code, at: usize, is_collected: bool) -> Option<Found> {
    matches!(code.at(at), "def" | "class").then_some(())?;
    let first = if code.before(at) == "async" {
        at - 1
    } else {
        at
    };
    let (body, mut start) = (code.block(first)?, first);
    while let Some(earlier) = (0..start)
        .rfind(|at| code.tokens[*at].indent.is_some())
        .filter(|at| code.at(*at) == "@")
    {
        start = earlier;
    }
    let role = match code.at(at) {
        "class" => Role::Group,
        _ if is_collected
            && code.at(at + 1).starts_with("test")
            && !code.has(start..at + 2, &["fixture", "test_suite"]) =>
        {
            Role::Test
        }
        _ => Role::Helper,
    };
    Some(Found {
        role,
        name: at + 1,
        head: start..body.start,
        end: body.end,
    })
}

/// `it("name", () => {})` and its like, and Go's `t.Run("name", func…)`.
fn callback(code: &Code, at: usize) -> Option<Found> {
    let bare = code.at(at).strip_prefix(['x', 'f']).unwrap_or(code.at(at));
    let role = match (bare, code.at(at + 1), code.at(at + 2)) {
        (_, ".", "Run") if code.language == Language::Go => Role::Test,
        _ if code.language == Language::Go => return None,
        ("describe" | "context" | "suite", ..) | (_, ".", "describe") => Role::Group,
        ("it" | "test" | "specify", ..) | (_, ".", "test") => Role::Test,
        _ => return None,
    };
    let chain = code.starts_chain(at).then(|| code.chain(at))?;
    let is_function = |span: &Span| {
        code.outer(span.clone())
            .any(|at| matches!(code.at(at), "=>" | "function" | "func"))
    };
    let mut calls = code
        .outer(chain.clone())
        .filter(|open| code.at(*open) == "(");
    calls.find_map(|open| {
        let arguments = code.split(code.inside(open), &[","]);
        let name = arguments.first()?.start;
        let is_named = code.is(name, Kind::Text)
            && (arguments.len() > 1 || bare == "it" || code.before(open) == "todo");
        let body = arguments
            .iter()
            .find(|own| is_function(own))
            .map(|own| own.start);
        let is_for_another = matches!(code.before(open), "each" | "skipIf" | "runIf")
            || code.before(open).starts_with("before")
            || code.before(open).starts_with("after");
        let body = body
            .or(is_named.then_some(code.partner(open)))
            .filter(|_| !is_for_another)?;
        Some(Found {
            role,
            name,
            head: at..body,
            end: chain.end,
        })
    })
}

fn script_helper(code: &Code, at: usize) -> Option<Found> {
    match code.at(at) {
        "function" => braced(code, Role::Helper, at + 1, at),
        "const" | "let" | "var" if code.at(at + 2) == "=" => {
            let value = if code.at(at + 3) == "async" {
                at + 4
            } else {
                at + 3
            };
            let is_arrow =
                code.at(code.after(value)) == "=>" && code.at(code.after(value) + 1) == "{";
            (is_arrow || code.at(value) == "function")
                .then(|| braced(code, Role::Helper, at + 1, at))?
        }
        _ => None,
    }
}

fn go(code: &Code, at: usize) -> Option<Found> {
    (code.at(at) == "func" && code.tokens[at].indent.is_some()).then_some(())?;
    let name = if code.at(at + 1) == "(" {
        code.after(at + 1)
    } else {
        at + 1
    };
    let is_test = ["Test", "Fuzz"]
        .iter()
        .any(|lead| code.at(name).starts_with(lead))
        && code.at(name) != "TestMain";
    braced(
        code,
        if is_test { Role::Test } else { Role::Helper },
        name,
        at,
    )
}

/// `is_by_name`: as in JUnit 3, which has no annotations.
fn java(code: &Code, at: usize, is_by_name: bool) -> Option<Found> {
    if code.at(at) == "class" && code.before(at) != "." {
        return braced(code, Role::Group, at + 1, declaration_start(code, at));
    }
    let is_typed = matches!(code.before(at), ">" | "]") || code.is(at.checked_sub(1)?, Kind::Word);
    let has_body = code.at(at + 1) == "(" && matches!(code.at(code.after(at + 1)), "{" | "throws");
    (is_typed && has_body && !matches!(code.before(at), "new" | "else")).then_some(())?;
    let start = declaration_start(code, at);
    let is_annotated = (start..at).any(|at| {
        let names = || code.names(code.chain(at + 1));
        code.at(at) == "@"
            && names()
                .any(|name| name.ends_with("Test") || matches!(name, "TestFactory" | "Theory"))
    });
    let is_test = is_annotated
        || (is_by_name && code.at(at).starts_with("test") && code.has(start..at, &["public"]));
    braced(
        code,
        if is_test { Role::Test } else { Role::Helper },
        at,
        start,
    )
}
