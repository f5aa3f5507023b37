//! Reads a list of tasks as people keep one: a Markdown checklist, or one task on each line.

use super::text::{LabelKey, list_item, parse_heading};

/// A first line that says only this is the list's title.
const TITLES: [&str; 8] = [
    "todo", "todos", "todolist", "task", "tasks", "tasklist", "backlog", "tonight",
];

/// Markdown counts a tab as this many spaces.
const TAB_WIDTH: usize = 4;

/// What a list holds.
#[derive(Debug, Default, PartialEq)]
pub struct TaskList {
    pub tasks: Vec<String>,
    /// How many boxes are ticked.
    pub ticked: usize,
}

/// Reads the open boxes. In a list without any box, every item or line is a task.
pub fn read(text: &str) -> TaskList {
    let text = without_comments(text);
    let lines = classify(without_front_matter(&text));
    if lines
        .iter()
        .any(|line| matches!(line.kind, Kind::Box { .. }))
    {
        return read_checklist(&lines);
    }

    let first_item = lines.iter().position(|line| line.kind == Kind::Item);
    let mut tasks = Vec::new();
    // What stands above the first item introduces the list.
    let mut index = first_item.unwrap_or(0);
    while let Some(line) = lines.get(index) {
        let is_title = tasks.is_empty() && is_title(line.text);
        let details = match line.kind {
            Kind::Item => details_of(&lines, index),
            _ => &[],
        };
        if line.kind == Kind::Item || (line.kind == Kind::Text && !is_title) {
            tasks.push(task_text(line, details));
        }
        index += 1 + details.len();
    }
    tasks.retain(|task| !task.is_empty());
    TaskList { tasks, ticked: 0 }
}

/// A box inside another is a task of its own, which is told what it is a part of.
fn read_checklist(lines: &[Line]) -> TaskList {
    let mut list = TaskList::default();
    let mut parents: Vec<&Line> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if matches!(line.kind, Kind::Blank | Kind::Code) {
            continue;
        }
        while parents
            .pop_if(|parent| parent.indent >= line.indent)
            .is_some()
        {}
        match line.kind {
            Kind::Box { is_open: false } => list.ticked += 1,
            Kind::Box { is_open: true } if !line.text.is_empty() && !heads_boxes(lines, index) => {
                let mut task = task_text(line, details_of(lines, index));
                if let Some(parent) = parents.last() {
                    task += &format!("\n\nThis is a part of: {}", parent.text);
                }
                list.tasks.push(task);
            }
            _ => {}
        }
        if matches!(line.kind, Kind::Box { .. } | Kind::Item) {
            parents.push(line);
        }
    }
    list
}

/// Whether the line ends in a colon, and so only introduces the boxes that are indented below it.
fn heads_boxes(lines: &[Line], index: usize) -> bool {
    let line = &lines[index];
    let next = lines.get(index + 1 + details_of(lines, index).len());
    line.text.ends_with(':')
        && next
            .is_some_and(|next| matches!(next.kind, Kind::Box { .. }) && next.indent > line.indent)
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Box {
        is_open: bool,
    },
    /// A bullet or a number starts the line.
    Item,
    Text,
    /// A heading, or a rule.
    Divider,
    Code,
    Blank,
}

struct Line<'a> {
    kind: Kind,
    indent: usize,
    /// The line without its indent.
    whole: &'a str,
    /// The same without its bullet and its box.
    text: &'a str,
}

fn classify(text: &str) -> Vec<Line<'_>> {
    let mut lines: Vec<Line> = Vec::new();
    let mut open_fence = None;
    for raw in text.lines() {
        let whole = raw.trim();
        let margin = &raw[..raw.len() - raw.trim_start().len()];
        let indent = margin.chars().count() + margin.matches('\t').count() * (TAB_WIDTH - 1);
        let fence = ["```", "~~~"].into_iter().find(|fence| {
            let after = whole.strip_prefix(fence);
            after.is_some_and(|after| !after.trim_start_matches('`').contains('`'))
        });

        let (kind, text) = if open_fence.is_some() || fence.is_some() {
            if open_fence.is_none() {
                open_fence = fence;
            } else if open_fence == fence {
                open_fence = None;
            }
            (
                if whole.is_empty() {
                    Kind::Blank
                } else {
                    Kind::Code
                },
                whole,
            )
        } else {
            kind_and_text(whole)
        };

        // Text that is underlined is a heading.
        if is_rule(whole)
            && let Some(above) = lines.last_mut()
            && above.kind == Kind::Text
        {
            above.kind = Kind::Divider;
        }
        lines.push(Line {
            kind,
            indent,
            whole,
            text,
        });
    }
    lines
}

fn kind_and_text(line: &str) -> (Kind, &str) {
    if line.is_empty() {
        return (Kind::Blank, line);
    }
    if is_rule(line) || parse_heading(line).is_some() {
        return (Kind::Divider, line);
    }
    let item = list_item(line);
    let boxed = item.unwrap_or_else(|| line.trim_start_matches(['-', '*', '+']));
    match (split_box(boxed), item) {
        (Some((is_open, text)), _) => (Kind::Box { is_open }, text),
        (None, Some(text)) => (Kind::Item, text),
        (None, None) if matches!(line, "-" | "*" | "+") => (Kind::Item, ""),
        (None, None) => (Kind::Text, line),
    }
}

/// Returns whether the box at the start is open, and what follows it.
fn split_box(text: &str) -> Option<(bool, &str)> {
    let (mark, rest) = text.strip_prefix('[')?.split_once(']')?;
    // `[x](notes.md)` is a link.
    if rest.starts_with(['(', '[']) {
        return None;
    }
    match mark.trim() {
        "" => Some((true, rest.trim())),
        "x" | "X" | "-" | "~" | "/" | "✓" | "✔" => Some((false, rest.trim())),
        _ => None,
    }
}

fn is_rule(line: &str) -> bool {
    line.len() >= 3
        && line
            .chars()
            .all(|mark| matches!(mark, '-' | '=' | '*' | '_' | ' '))
}

fn is_title(line: &str) -> bool {
    line.ends_with(':') || TITLES.contains(&LabelKey::of(line).as_str())
}

/// Returns the lines that are indented below an item, up to the next box.
fn details_of<'a>(lines: &'a [Line<'a>], index: usize) -> &'a [Line<'a>] {
    let below = &lines[index + 1..];
    let belongs = |line: &&Line| match line.kind {
        Kind::Blank => true,
        Kind::Box { .. } => false,
        _ => line.indent > lines[index].indent,
    };
    &below[..below.iter().take_while(belongs).count()]
}

fn task_text(item: &Line, details: &[Line]) -> String {
    let filled = details.iter().filter(|line| line.kind != Kind::Blank);
    let margin = filled.map(|line| line.indent).min().unwrap_or(0);
    let mut task = item.text.to_owned();
    for line in details {
        task.push('\n');
        if line.kind != Kind::Blank {
            task += &" ".repeat(line.indent - margin);
            task += line.whole;
        }
    }
    task.trim().to_owned()
}

fn without_front_matter(text: &str) -> &str {
    let front_matter = text.strip_prefix("---").filter(|rest| {
        let first_line = rest.lines().nth(1).unwrap_or_default();
        first_line
            .split_once(':')
            .is_some_and(|(key, _)| !key.contains(' '))
    });
    match front_matter.and_then(|rest| rest.split_once("\n---")) {
        Some((_, body)) => body,
        None => text,
    }
}

/// Drops HTML comments, which nobody who looks at the rendered text has seen.
pub fn without_comments(mut text: &str) -> String {
    let mut visible = String::new();
    while let Some((before, rest)) = text.split_once("<!--") {
        visible += before;
        // In backticks it is text about a comment.
        if before.ends_with('`') {
            visible += "<!--";
            text = rest;
        } else if let Some((_, after)) = rest.split_once("-->") {
            text = after;
        } else {
            return visible + "<!--" + rest;
        }
    }
    visible + text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tasks(text: &str) -> Vec<String> {
        read(text).tasks
    }

    #[test]
    fn only_the_open_boxes_of_a_checklist_are_tasks() {
        let list = read(
            "---\ntitle: Plan\n---\n# Plan\nSome words.\n- [ ] One\n- [x] Done\n- no box\n\
             * [ ] Two\n3. [] Three\n-[ ] Four\n[ ] Five\n- [X] Done too\n- [ ]\n\
             <!--\n- [ ] Hidden\n-->\n```\n- [ ] An example\n```\n- [x](a.md) is a link\n",
        );
        assert_eq!(list.tasks, ["One", "Two", "Three", "Four", "Five"]);
        assert_eq!(list.ticked, 2);
    }

    #[test]
    fn what_is_indented_below_a_box_belongs_to_it() {
        let text = "- [ ] Parse dates\n  as in:\n\n  ```\n  - [ ] 1 May\n    2 May\n  ```\n\
                    - [x] Cart\n  - [ ] Totals\n\t  - a note\n- [ ] Last\nNot indented\n";
        assert_eq!(
            tasks(text),
            [
                "Parse dates\nas in:\n\n```\n- [ ] 1 May\n  2 May\n```",
                "Totals\n- a note\n\nThis is a part of: Cart",
                "Last"
            ]
        );
    }

    #[test]
    fn a_box_that_introduces_others_is_no_task() {
        assert_eq!(
            tasks("- [ ] Cart:\n  - [ ] Totals\n- [ ] Fix this:\n  x = 1\n"),
            ["Totals\n\nThis is a part of: Cart:", "Fix this:\nx = 1"]
        );
    }

    #[test]
    fn a_plain_list_reads_the_same_however_it_is_dressed() {
        for text in [
            "Fix a\n#12 is slow",
            "\r\n\r\nFix a  \r\n\r\n  #12 is slow\r\n",
            "# Tonight\n\nFix a\n#12 is slow\n---\n"
                .replace("slow\n", "slow\n\n")
                .as_str(),
            "Things to do\n============\nFix a\n#12 is slow\n",
            "TODO\nFix a\n#12 is slow\n",
            "For the night:\nFix a\n#12 is slow\n",
            "My list\n\n- Fix a\n-\n- #12 is slow\n",
            "1. Fix a\n2) #12 is slow\n",
        ] {
            assert_eq!(tasks(text), ["Fix a", "#12 is slow"], "{text:?}");
        }
    }

    #[test]
    fn a_bullet_keeps_the_bullets_below_it() {
        assert_eq!(tasks("- A\n  - in b.rs\n- B"), ["A\n- in b.rs", "B"]);
    }

    #[test]
    fn a_comment_that_is_quoted_or_never_closed_stays() {
        assert_eq!(
            without_comments("a<!-- b -->c `<!--` d -->"),
            "ac `<!--` d -->"
        );
        assert_eq!(without_comments("a <!-- b"), "a <!-- b");
    }

    #[test]
    fn every_open_box_is_one_task_in_order_whatever_stands_around_it() {
        let around = [
            "",
            "## Part",
            "words",
            "  more",
            "- item",
            "- [x] done",
            "\t- [X] é",
            "***",
        ];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut text = String::new();
            let count = random.usize(1..8);
            for number in 0..count {
                for _ in 0..random.usize(..3) {
                    text += around[random.usize(..around.len())];
                    text += "\n";
                }
                let indent = " ".repeat(random.usize(..5));
                let ending = if random.bool() { "\n" } else { "\r\n" };
                text += &format!("{indent}- [ ] task {number}{ending}");
            }
            let first_lines: Vec<_> = tasks(&text)
                .iter()
                .map(|task| crate::model::first_line(task).to_owned())
                .collect();
            let wanted: Vec<_> = (0..count).map(|number| format!("task {number}")).collect();
            assert_eq!(first_lines, wanted, "{text}");
        }
    }
}
