//! Picks out what is plain to see in a line that the grammar cannot parse.
//!
//! It knows quotes, separators, substitutions, redirects and here-documents, and never fails. What
//! it finds can make a line graver. It cannot show that a line is harmless.

use std::mem;

use super::patterns::is_listed;
use super::shell::{SimpleCommand, UNKNOWN, connect};

/// No more commands than this are picked out, so that the hook always answers soon.
const MAX_COMMANDS: usize = 10_000;

/// Here-documents that are nested deeper than this are not searched.
const MAX_DOCUMENT_DEPTH: usize = 4;

const KEYWORDS: &str = "if|then|elif|else|fi|while|until|do|done|esac|!|{|}";

/// `home` is what `~` and `$HOME` become.
pub fn commands_in(line: &str, home: &str) -> Vec<SimpleCommand> {
    let mut commands = Vec::new();
    Scanner::new(line, home, &mut commands, 0).scan();

    let mut last_cd = None;
    for index in 0..commands.len() {
        commands[index].last_cd = last_cd;
        if commands[index].changes_folder() {
            last_cd = Some(index);
        }
        if let Some(upstream) = commands[index].upstream {
            connect(&mut commands, upstream, index);
        }
    }
    commands
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Quoting {
    #[default]
    Bare,
    Double,
    /// As in double quotes, but a `"` does not end it.
    Document,
}

/// What the next word is for.
#[derive(Clone, Copy, Default)]
enum Role {
    #[default]
    Argument,
    OutputFile,
    InputFile,
    Descriptor,
    InputText,
    Delimiter,
}

/// A command that is still being read.
#[derive(Default)]
struct Draft {
    command: SimpleCommand,
    word: String,
    is_word_quoted: bool,
    role: Role,
    quoting: Quoting,
    /// The character that ends the substitution which this command is in.
    closer: Option<char>,
    documents: Vec<Document>,
}

/// A here-document, whose text starts on the next line.
struct Document {
    delimiter: String,
    is_quoted: bool,
}

struct Scanner<'a> {
    rest: &'a str,
    home: &'a str,
    commands: &'a mut Vec<SimpleCommand>,
    depth: usize,
    draft: Draft,
    /// The commands around the substitution that is being read.
    outer_drafts: Vec<Draft>,
    /// The here-documents of this line, each with the index of the command that reads it.
    awaited: Vec<(usize, Document)>,
}

impl<'a> Scanner<'a> {
    fn new(
        text: &'a str,
        home: &'a str,
        commands: &'a mut Vec<SimpleCommand>,
        depth: usize,
    ) -> Self {
        Self {
            rest: text,
            home,
            commands,
            depth,
            draft: Draft::default(),
            outer_drafts: Vec::new(),
            awaited: Vec::new(),
        }
    }

    fn next_character(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn skip(&mut self, text: &str) -> bool {
        let rest = self.rest.strip_prefix(text);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn take_until(&mut self, end: char) -> &'a str {
        let (taken, rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    fn scan(mut self) {
        while self.commands.len() + self.outer_drafts.len() < MAX_COMMANDS
            && let Some(character) = self.next_character()
        {
            let is_bare = self.draft.quoting == Quoting::Bare;
            match character {
                '\\' => {
                    let escaped = self.next_character().filter(|&next| next != '\n');
                    self.draft.word.extend(escaped);
                    self.draft.is_word_quoted = true;
                }
                _ if is_bare && self.draft.closer == Some(character) => self.leave_substitution(),
                '`' => self.enter_substitution('`'),
                '$' if self.skip("(") => self.enter_substitution(')'),
                '$' => self.read_variable(),
                '"' if self.draft.quoting == Quoting::Double => self.draft.quoting = Quoting::Bare,
                _ if is_bare => self.read_bare(character),
                _ => self.draft.word.push(character),
            }
        }
        while !self.outer_drafts.is_empty() {
            self.leave_substitution();
        }
        if self.draft.quoting != Quoting::Document {
            self.end_command();
        }
    }

    fn read_bare(&mut self, character: char) {
        match character {
            '"' => {
                self.draft.quoting = Quoting::Double;
                self.draft.is_word_quoted = true;
            }
            '\'' => {
                let quoted = self.take_until('\'');
                self.draft.word += quoted;
                self.draft.is_word_quoted = true;
            }
            '#' if self.draft.word.is_empty() => {
                self.take_until('\n');
                self.end_line();
            }
            '~' if self.draft.word.is_empty() => self.draft.word += self.home,
            '*' | '?' => self.draft.word.push(UNKNOWN),
            '<' | '>' if self.skip("(") => self.enter_substitution(')'),
            '<' | '>' => self.read_redirect(character),
            '|' if self.skip("|") => self.end_command(),
            '|' => {
                self.end_command();
                self.draft.command.upstream = self.commands.len().checked_sub(1);
            }
            ';' | '&' | '(' | ')' => self.end_command(),
            '\n' => self.end_line(),
            ' ' | '\t' => self.end_word(),
            _ => self.draft.word.push(character),
        }
    }

    fn read_variable(&mut self) {
        let is_braced = self.skip("{");
        let length = self
            .rest
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(self.rest.len());
        let (name, rest) = self.rest.split_at(length);
        self.rest = rest;
        if is_braced {
            self.skip("}");
        }
        if name == "HOME" {
            self.draft.word += self.home;
        } else {
            self.draft.word.push(UNKNOWN);
        }
    }

    fn read_redirect(&mut self, direction: char) {
        // The `2` of `2>log` is no argument.
        if self.draft.word.parse::<u8>().is_ok() {
            self.draft.word.clear();
        }
        self.end_word();
        self.draft.role = match direction {
            '<' if self.skip("<<") => Role::InputText,
            '<' if self.skip("<-") || self.skip("<") => Role::Delimiter,
            _ if self.skip("&") => Role::Descriptor,
            '<' => Role::InputFile,
            _ => Role::OutputFile,
        };
    }

    fn enter_substitution(&mut self, closer: char) {
        self.draft.word.push(UNKNOWN);
        self.draft.command.fed_by.start = self.commands.len();
        self.outer_drafts.push(mem::take(&mut self.draft));
        self.draft.closer = Some(closer);
    }

    fn leave_substitution(&mut self) {
        self.end_command();
        self.draft = self.outer_drafts.pop().unwrap_or_default();
        self.draft.command.fed_by.end = self.commands.len();
    }

    fn end_word(&mut self) {
        let draft = &mut self.draft;
        if draft.word.is_empty() {
            return;
        }
        let word = mem::take(&mut draft.word);
        let is_quoted = mem::take(&mut draft.is_word_quoted);
        let precedes_program =
            draft.command.words.is_empty() && (is_listed(KEYWORDS, &word) || word.contains('='));
        match mem::take(&mut draft.role) {
            Role::Argument if precedes_program => {}
            Role::Argument => draft.command.words.push(word),
            Role::OutputFile => draft.command.output_files.push(word),
            Role::InputFile => draft.command.input_files.push(word),
            Role::Descriptor => {}
            Role::InputText => draft.command.stdin = Some(word),
            Role::Delimiter => draft.documents.push(Document {
                delimiter: word,
                is_quoted,
            }),
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.draft.role = Role::Argument;
        let command = &self.draft.command;
        if command.words.is_empty() && command.is_plain() && self.draft.documents.is_empty() {
            return;
        }
        let index = self.commands.len();
        for document in self.draft.documents.drain(..) {
            self.awaited.push((index, document));
        }
        self.commands.push(mem::take(&mut self.draft.command));
    }

    fn end_line(&mut self) {
        self.end_command();
        for (reader, document) in mem::take(&mut self.awaited) {
            let mut text = String::new();
            while !self.rest.is_empty() {
                let line = self.take_until('\n');
                if line.trim() == document.delimiter {
                    break;
                }
                text += line;
                text.push('\n');
            }
            if !document.is_quoted && self.depth < MAX_DOCUMENT_DEPTH {
                let mut scanner = Scanner::new(&text, self.home, self.commands, self.depth + 1);
                scanner.draft.quoting = Quoting::Document;
                scanner.scan();
            }
            self.commands[reader].stdin = Some(text);
        }
    }
}
