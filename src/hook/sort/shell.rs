//! Takes a line of shell apart into the simple commands that it would run.

use std::collections::HashMap;
use std::mem;
use std::ops::Range;

use tree_sitter::{Node, Parser};

/// This stands in a word for what only the shell can know, such as a variable's value.
pub const UNKNOWN: char = '\u{fffc}';

/// A longer line is not parsed, so that the hook always answers soon.
const MAX_LINE_BYTES: usize = 1 << 20;

/// A deeper syntax tree is not walked, so that the recursion cannot overflow the stack.
const MAX_TREE_DEPTH: usize = 200;

/// A longer value of a variable counts as unknown, so that no line can expand without bound.
const MAX_VALUE_BYTES: usize = 1_024;

/// This stands for `$TMPDIR` and for what `mktemp` makes. Only that it is temporary matters.
const TEMPORARY_PATH: &str = "/tmp/tmp.unnamed";

/// One program with its arguments and its redirects.
#[derive(Debug, Default, PartialEq)]
pub struct SimpleCommand {
    /// The program and its arguments, without their quotes. A bare assignment has no words.
    pub words: Vec<String>,
    /// The files that its input is taken from.
    pub input_files: Vec<String>,
    /// The files that its output is sent to.
    pub output_files: Vec<String>,
    /// The text of a here-document, a here-string or an `echo` that is piped in.
    pub stdin: Option<String>,
    /// If the shell fills in the program, this is what its text suggests: `git` for `$GIT`.
    pub program_hint: Option<String>,
    /// The index of the command before it in a pipeline.
    pub upstream: Option<usize>,
    /// The indices of the commands whose output may reach it, by a pipe or a substitution.
    pub fed_by: Range<usize>,
    /// The index of the `cd` that is in effect when it runs.
    pub last_cd: Option<usize>,
    /// It sets a variable or defines a function, either of which can make any program run another.
    pub sets_variables: bool,
}

impl SimpleCommand {
    /// Returns whether the shell does nothing but run the program: it writes no file and sets
    /// nothing.
    pub fn is_plain(&self) -> bool {
        self.output_files.is_empty() && !self.sets_variables
    }

    pub fn changes_folder(&self) -> bool {
        self.words
            .first()
            .is_some_and(|program| matches!(program.as_str(), "cd" | "pushd" | "popd"))
    }

    /// Returns what the command prints, if its own text shows that exactly.
    fn plain_output(&self) -> Option<String> {
        match &self.words[..] {
            [program] if program == "cat" => self.stdin.clone(),
            [program, text @ ..] if program == "echo" => {
                let text = text.join(" ");
                (!text.starts_with('-') && !text.contains('\\')).then_some(text)
            }
            _ => None,
        }
    }
}

/// Notes that one command's output is piped into a later one.
pub fn connect(commands: &mut [SimpleCommand], upstream: usize, index: usize) {
    let source = &commands[upstream];
    let output = source.plain_output();
    let first_source = if source.fed_by.is_empty() {
        upstream
    } else {
        source.fed_by.start.min(upstream)
    };

    let command = &mut commands[index];
    command.fed_by = first_source..command.fed_by.end.max(index);
    command.stdin = command.stdin.take().or(output);
}

/// Returns the line's commands in the order in which they stand, those in substitutions included.
/// Returns `None` if the line cannot be read in full. `home` is what `~` and `$HOME` become.
pub fn parse(line: &str, home: &str) -> Option<Vec<SimpleCommand>> {
    let source = join_continued_lines(line);
    if source.len() > MAX_LINE_BYTES {
        return None;
    }

    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    let tree = parser.parse(&source, None)?;
    if tree.root_node().has_error() {
        return None;
    }

    let mut collector = CommandCollector {
        source: &source,
        home,
        may_have_joined_comment: line
            .lines()
            .any(|text| text.ends_with('\\') && text.contains('#')),
        commands: Vec::new(),
        variables: HashMap::new(),
        last_command: None,
        last_cd: None,
    };
    collector.visit(tree.root_node(), 0)?;
    Some(collector.commands)
}

/// Removes each backslash that ends a line, together with the line break. The shell does so even in
/// the middle of a word, and the grammar does not.
fn join_continued_lines(line: &str) -> String {
    // An escaped backslash continues nothing, so a private-use character hides it meanwhile.
    line.replace("\\\\", "\\\u{e000}")
        .replace("\\\n", "")
        .replace('\u{e000}', "\\")
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

/// Walks a syntax tree and gathers its commands.
struct CommandCollector<'a> {
    source: &'a str,
    home: &'a str,
    /// A backslash does not continue a comment, so the line that was joined to one would be missed.
    may_have_joined_comment: bool,
    commands: Vec<SimpleCommand>,
    /// The values that the line has given its variables so far.
    variables: HashMap<String, String>,
    /// The index of the latest command, not counting those in its substitutions.
    last_command: Option<usize>,
    last_cd: Option<usize>,
}

impl CommandCollector<'_> {
    fn text(&self, node: Node) -> &str {
        &self.source[node.byte_range()]
    }

    /// Gathers the commands at and under this node, or returns `None` if some could be missed.
    fn visit(&mut self, node: Node, depth: usize) -> Option<()> {
        if depth >= MAX_TREE_DEPTH {
            return None;
        }

        match node.kind() {
            "command" => return self.visit_command(node, depth),
            "variable_assignment" | "declaration_command" | "function_definition" => {
                self.note_assignment(node);
                self.commands.push(SimpleCommand {
                    sets_variables: true,
                    ..SimpleCommand::default()
                });
            }
            "for_statement" => {
                if let Some(variable) = node.child_by_field_name("variable") {
                    let name = self.text(variable).to_owned();
                    self.variables.insert(name, UNKNOWN.to_string());
                }
            }
            "redirected_statement" => return self.visit_redirected(node, depth),
            "heredoc_redirect" if self.heredoc_runs_backticks(node) => return None,
            // The grammar takes a line that starts with a backslash for more of the one before.
            "word" if self.text(node).contains('\n') => return None,
            "comment" if self.may_have_joined_comment => return None,
            _ => {}
        }

        let outer_cd = self.last_cd;
        for child in children(node) {
            self.visit(child, depth + 1)?;
        }
        if matches!(
            node.kind(),
            "subshell" | "command_substitution" | "process_substitution"
        ) {
            self.last_cd = outer_cd;
        }
        Some(())
    }

    fn visit_command(&mut self, node: Node, depth: usize) -> Option<()> {
        let text_before = self.source[..node.start_byte()].trim_end();
        let follows_pipe = (text_before.ends_with('|') && !text_before.ends_with("||"))
            || text_before.ends_with("|&");
        let upstream = self.last_command.filter(|_| follows_pipe);

        let index = self.commands.len();
        self.commands.push(SimpleCommand {
            upstream,
            last_cd: self.last_cd,
            ..self.read_command(node)
        });
        for child in children(node) {
            // An assignment before a program holds for that program alone.
            let parts = match child.kind() {
                "variable_assignment" => children(child),
                _ => vec![child],
            };
            for part in parts {
                self.visit(part, depth + 1)?;
            }
        }

        self.commands[index].fed_by = index + 1..self.commands.len();
        if let Some(upstream) = upstream {
            connect(&mut self.commands, upstream, index);
        }
        self.last_command = Some(index);
        if self.commands[index].changes_folder() {
            self.last_cd = Some(index);
        }
        Some(())
    }

    /// Remembers a variable's value. Of two values either may hold, so then it is unknown.
    fn note_assignment(&mut self, node: Node) {
        let (Some(name), Some(value)) = (
            node.child_by_field_name("name"),
            node.child_by_field_name("value"),
        ) else {
            return;
        };
        let name = self.text(name).to_owned();
        let mut value = self.expand(value);
        if value.len() > MAX_VALUE_BYTES || self.variables.contains_key(&name) {
            value = UNKNOWN.to_string();
        }
        self.variables.insert(name, value);
    }

    fn read_command(&self, node: Node) -> SimpleCommand {
        let mut command = SimpleCommand::default();
        let mut previous_end = 0;
        for child in children(node) {
            // The grammar sometimes splits one word in two.
            let continues_word = child.start_byte() == previous_end;
            previous_end = child.end_byte();

            match (child.kind(), command.words.last_mut()) {
                ("variable_assignment", _) => command.sets_variables = true,
                ("file_redirect" | "herestring_redirect", _) => {
                    self.apply_redirect(child, &mut command)
                }
                (_, Some(last_word)) if continues_word => last_word.push_str(&self.expand(child)),
                _ if Self::is_bare_variable(child) => {
                    let value = self.expand(child);
                    command
                        .words
                        .extend(value.split_whitespace().map(str::to_owned));
                }
                _ => command.words.push(self.expand(child)),
            }
            if child.kind() == "command_name" {
                command.program_hint = program_hint(self.text(child));
            }
        }
        command
    }

    /// The shell splits the value of a variable that stands alone and has no quotes.
    fn is_bare_variable(node: Node) -> bool {
        match (node.kind(), node.named_child(0)) {
            ("command_name", Some(name)) => Self::is_bare_variable(name),
            (kind, _) => matches!(kind, "simple_expansion" | "expansion"),
        }
    }

    /// Visits a statement that is followed by redirects, and gives them to its last command.
    fn visit_redirected(&mut self, node: Node, depth: usize) -> Option<()> {
        let body = node.child_by_field_name("body");
        let first_in_body = self.commands.len();
        if let Some(body) = body {
            self.visit(body, depth + 1)?;
        }

        // After a lone command come those in its substitutions, which do not get the redirects.
        let last_command = if body.is_some_and(|body| body.kind() == "command") {
            Some(first_in_body)
        } else {
            (first_in_body..self.commands.len())
                .rfind(|&index| !self.commands[index].words.is_empty())
        };
        let target = last_command.unwrap_or_else(|| {
            self.commands.push(SimpleCommand {
                last_cd: self.last_cd,
                ..SimpleCommand::default()
            });
            self.commands.len() - 1
        });

        let mut redirects = children(node);
        redirects.retain(|&child| Some(child) != body);

        let mut command = mem::take(&mut self.commands[target]);
        for &redirect in &redirects {
            self.apply_redirect(redirect, &mut command);
        }
        self.commands[target] = command;

        for redirect in redirects {
            self.visit(redirect, depth + 1)?;
        }
        Some(())
    }

    /// The shell runs backticks in a here-document unless its delimiter is quoted, but the grammar
    /// does not look for them there.
    fn heredoc_runs_backticks(&self, node: Node) -> bool {
        let is_quoted = children(node).into_iter().any(|child| {
            child.kind() == "heredoc_start" && self.text(child).contains(['\'', '"', '\\'])
        });
        !is_quoted && self.text(node).replace("\\`", "").contains('`')
    }

    /// Adds a redirect to a command. The grammar puts any words that follow a redirect inside it,
    /// as the `push` of `git >log push`, and those are the command's arguments.
    fn apply_redirect(&self, node: Node, command: &mut SimpleCommand) {
        let mut parts = children(node);
        parts.retain(|part| part.kind() != "file_descriptor");

        match (node.kind(), &parts[..]) {
            ("file_redirect", [target, arguments @ ..]) => {
                let operator = &self.source[node.start_byte()..target.start_byte()];
                let target = self.expand(*target);
                if writes_file(operator, &target) {
                    command.output_files.push(target);
                } else if operator.trim_end().ends_with('<') {
                    command.input_files.push(target);
                }
                command
                    .words
                    .extend(arguments.iter().map(|&argument| self.expand(argument)));
            }
            ("herestring_redirect", [text, ..]) => command.stdin = Some(self.expand(*text)),
            ("heredoc_redirect", _) => {
                let body = parts.iter().find(|part| part.kind() == "heredoc_body");
                command.stdin = body.map(|&body| self.text(body).to_owned());
                for argument in node.children_by_field_name("argument", &mut node.walk()) {
                    command.words.push(self.expand(argument));
                }
                for &part in parts.iter().filter(|part| part.kind() == "file_redirect") {
                    self.apply_redirect(part, command);
                }
            }
            _ => {}
        }
    }

    /// Returns what the shell would make of a word, with [`UNKNOWN`] for what cannot be known.
    fn expand(&self, node: Node) -> String {
        let text = self.text(node);
        match node.kind() {
            "command_name" | "concatenation" => self.expand_parts(node),
            "word" | "number" => match text.strip_prefix('~') {
                Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                    unescape_bare(&format!("{}{rest}", self.home))
                }
                _ => unescape_bare(text),
            },
            "raw_string" => text["'".len()..text.len() - 1].to_owned(),
            "ansi_c_string" if !text.contains('\\') => text["$'".len()..text.len() - 1].to_owned(),
            "string" => self.expand_double_quoted(node),
            "simple_expansion" | "expansion" => self.expand_variable(text.trim_start()),
            "command_substitution" if text.trim_start().starts_with("$(mktemp") => {
                TEMPORARY_PATH.to_owned()
            }
            _ => UNKNOWN.to_string(),
        }
    }

    fn expand_variable(&self, text: &str) -> String {
        let name = text.trim_start_matches(['$', '{']).trim_end_matches('}');
        match (self.variables.get(name), name) {
            (Some(value), _) => value.clone(),
            (None, "HOME") => self.home.to_owned(),
            (None, "TMPDIR" | "TMPDIR:-/tmp") => TEMPORARY_PATH.to_owned(),
            (None, _) => UNKNOWN.to_string(),
        }
    }

    fn expand_parts(&self, node: Node) -> String {
        let parts = children(node);
        let word: String = parts.iter().map(|&part| self.expand(part)).collect();

        // `{push,origin}` becomes two words.
        let has_brace_list = node.kind() == "concatenation"
            && self.text(node).contains(',')
            && parts.iter().any(|&part| self.text(part) == "{");
        if has_brace_list {
            format!("{UNKNOWN}{word}")
        } else {
            word
        }
    }

    fn expand_double_quoted(&self, node: Node) -> String {
        let mut word = String::new();
        let mut offset = node.start_byte() + 1;
        for part in children(node) {
            if part.kind() == "string_content" {
                continue;
            }
            // The grammar counts any spaces before an expansion as a part of it.
            let part_start = part.end_byte() - self.text(part).trim_start().len();
            word += &unescape_double_quoted(&self.source[offset.min(part_start)..part_start]);
            word += &self.expand(part);
            offset = part.end_byte();
        }

        let closing_quote = node.end_byte() - 1;
        word + &unescape_double_quoted(&self.source[offset.min(closing_quote)..closing_quote])
    }
}

/// Returns the last word of a program such as `$GIT` or `$(which git)`, which the shell fills in.
fn program_hint(program: &str) -> Option<String> {
    let file_name = program.rsplit('/').next()?;
    if !file_name.contains(['$', '`']) {
        return None;
    }
    let last_word = file_name
        .rsplit(|c: char| !c.is_ascii_alphanumeric())
        .find(|word| !word.is_empty())
        .unwrap_or_default();
    Some(match last_word {
        "SHELL" => "sh".to_owned(),
        _ => last_word.to_ascii_lowercase(),
    })
}

/// Returns whether a redirect writes a real file, unlike `<input`, `2>&1` and `>/dev/null`.
fn writes_file(operator: &str, target: &str) -> bool {
    let is_descriptor = operator.contains(">&") && (target == "-" || target.parse::<u32>().is_ok());
    operator.contains('>') && !is_descriptor && target != "/dev/null"
}

/// Outside quotes a backslash escapes anything, and the shell matches wildcards against files.
fn unescape_bare(text: &str) -> String {
    let mut word = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        word.push(match character {
            '\\' => characters.next().unwrap_or('\\'),
            '*' | '?' | '[' => UNKNOWN,
            _ => character,
        });
    }
    word
}

/// Inside double quotes a backslash escapes only a few characters, and is kept before any other.
fn unescape_double_quoted(text: &str) -> String {
    let mut word = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        word.push(match character {
            '\\' => characters
                .next_if(|next| matches!(next, '$' | '`' | '"' | '\\'))
                .unwrap_or('\\'),
            _ => character,
        });
    }
    word
}
