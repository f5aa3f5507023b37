//! Takes a line of shell apart into the simple commands that it would run.

use tree_sitter::{Node, Parser};

/// Stands in a word for what only the shell can know, such as a variable's value.
pub const UNKNOWN: char = '\u{fffc}';

const LONGEST: usize = 1 << 20;
const DEEPEST: usize = 200;

#[derive(Debug, Default, PartialEq)]
pub struct Simple {
    pub words: Vec<String>,
    /// The files that its output is sent to.
    pub writes: Vec<String>,
    /// A here-document or here-string.
    pub input: Option<String>,
    /// It sets variables, which can make any program run another.
    pub assigns: bool,
}

struct Reader<'a> {
    source: &'a str,
    home: &'a str,
    found: Vec<Simple>,
}

/// In the order in which they stand, those in substitutions too. `None` for what is not plain shell.
pub fn commands(source: &str, home: &str) -> Option<Vec<Simple>> {
    // The shell joins these lines, even in mid-word, and the grammar does not.
    let source = &source
        .replace("\\\\", "\\\u{e000}")
        .replace("\\\n", "")
        .replace('\u{e000}', "\\");
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    let tree = parser
        .parse(Some(source).filter(|source| source.len() <= LONGEST)?, None)
        .filter(|tree| !tree.root_node().has_error())?;
    let mut reader = Reader {
        source,
        home,
        found: vec![],
    };
    reader.visit(tree.root_node(), 0)?;
    Some(reader.found)
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

impl Reader<'_> {
    fn text(&self, node: Node) -> &str {
        &self.source[node.byte_range()]
    }

    fn visit(&mut self, node: Node, depth: usize) -> Option<()> {
        (depth < DEEPEST).then_some(())?;
        match node.kind() {
            "command" => {
                let (mut simple, mut end) = (Simple::default(), 0);
                for child in children(node) {
                    // The grammar sometimes parts one word in two.
                    let is_joined =
                        std::mem::replace(&mut end, child.end_byte()) == child.start_byte();
                    match (child.kind(), simple.words.last_mut()) {
                        ("variable_assignment", _) => simple.assigns = true,
                        ("file_redirect" | "herestring_redirect", _) => {
                            self.redirect(child, &mut simple)
                        }
                        (_, Some(last)) if is_joined => last.push_str(&self.word(child)),
                        _ => simple.words.push(self.word(child)),
                    }
                }
                self.found.push(simple);
            }
            "variable_assignment" | "declaration_command" | "function_definition" => {
                self.found.push(Simple {
                    assigns: true,
                    ..Simple::default()
                })
            }
            "redirected_statement" => {
                let (body, first) = (node.child_by_field_name("body"), self.found.len());
                body.map_or(Some(()), |body| self.visit(body, depth + 1))?;
                // Redirects belong to the last command, and words after them are its arguments.
                let own = (first..self.found.len()).rfind(|at| !self.found[*at].words.is_empty());
                let at = if body.is_some_and(|body| body.kind() == "command") {
                    Some(first)
                } else {
                    own
                };
                let mut simple = at
                    .map(|at| std::mem::take(&mut self.found[at]))
                    .unwrap_or_default();
                let redirects: Vec<_> = children(node)
                    .into_iter()
                    .filter(|child| Some(*child) != body)
                    .collect();
                redirects
                    .iter()
                    .for_each(|redirect| self.redirect(*redirect, &mut simple));
                match at {
                    Some(at) => self.found[at] = simple,
                    None => self.found.push(simple),
                }
                return redirects
                    .into_iter()
                    .try_for_each(|redirect| self.visit(redirect, depth + 1));
            }
            // The grammar does not look for backticks in a here-document.
            "heredoc_redirect" => {
                let is_quoted = children(node).iter().any(|own| {
                    own.kind() == "heredoc_start" && self.text(*own).contains(['\'', '"', '\\'])
                });
                (is_quoted || !self.text(node).replace("\\`", "").contains('`')).then_some(())?;
            }
            _ => {}
        }
        children(node)
            .into_iter()
            .try_for_each(|child| self.visit(child, depth + 1))
    }

    fn redirect(&self, node: Node, simple: &mut Simple) {
        let parts: Vec<_> = children(node)
            .into_iter()
            .filter(|part| part.kind() != "file_descriptor")
            .collect();
        match (node.kind(), &parts[..]) {
            ("file_redirect", [target, rest @ ..]) => {
                let (operator, target) = (
                    &self.source[node.start_byte()..target.start_byte()],
                    self.word(*target),
                );
                let is_copy =
                    operator.contains(">&") && (target == "-" || target.parse::<u32>().is_ok());
                simple.writes.extend(
                    (operator.contains('>') && !is_copy && target != "/dev/null").then_some(target),
                );
                simple
                    .words
                    .extend(rest.iter().map(|word| self.word(*word)));
            }
            ("herestring_redirect", [text, ..]) => simple.input = Some(self.word(*text)),
            ("heredoc_redirect", _) => {
                simple.input = parts
                    .iter()
                    .find(|part| part.kind() == "heredoc_body")
                    .map(|body| self.text(*body).into());
                simple.words.extend(
                    node.children_by_field_name("argument", &mut node.walk())
                        .map(|word| self.word(word)),
                );
                parts
                    .iter()
                    .filter(|part| part.kind() == "file_redirect")
                    .for_each(|part| self.redirect(*part, simple));
            }
            _ => {}
        }
    }

    /// What the shell would make of it, as far as that can be known.
    fn word(&self, node: Node) -> String {
        let text = self.text(node);
        match node.kind() {
            "command_name" | "concatenation" => {
                let parts: String = children(node)
                    .into_iter()
                    .map(|part| self.word(part))
                    .collect();
                // `{push,origin}` becomes two words.
                let has_list = node.kind() == "concatenation"
                    && text.contains(',')
                    && children(node).iter().any(|part| self.text(*part) == "{");
                if has_list {
                    format!("{UNKNOWN}{parts}")
                } else {
                    parts
                }
            }
            "word" | "number" => {
                let text = text
                    .strip_prefix('~')
                    .filter(|rest| rest.is_empty() || rest.starts_with('/'))
                    .map_or(text.into(), |rest| format!("{}{rest}", self.home));
                unescaped(&text, |_| true, "*?[")
            }
            "raw_string" => text[1..text.len() - 1].into(),
            "ansi_c_string" if !text.contains('\\') => text[2..text.len() - 1].into(),
            "string" => {
                let (mut word, mut from) = (String::new(), node.start_byte() + 1);
                let plain = |text| unescaped(text, |c| "$`\"\\".contains(c), "");
                for part in children(node)
                    .into_iter()
                    .filter(|part| part.kind() != "string_content")
                {
                    let start = part.end_byte() - self.text(part).trim_start().len();
                    word += &(plain(&self.source[from.min(start)..start]) + &self.word(part));
                    from = part.end_byte();
                }
                word + &plain(&self.source[from.min(node.end_byte() - 1)..node.end_byte() - 1])
            }
            "simple_expansion" | "expansion"
                if matches!(text.trim_start(), "$HOME" | "${HOME}") =>
            {
                self.home.into()
            }
            _ => UNKNOWN.into(),
        }
    }
}

/// `patterns` are the characters that the shell would match against files.
fn unescaped(text: &str, can_be_escaped: impl Fn(char) -> bool, patterns: &str) -> String {
    let (mut word, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        word.push(match c {
            '\\' => chars.next_if(|next| can_be_escaped(*next)).unwrap_or(c),
            _ if patterns.contains(c) => UNKNOWN,
            _ => c,
        });
    }
    word
}
