//! A loop file's sections: its nodes, their bullets, and its exit criteria.

use std::collections::BTreeMap;

use strum::VariantArray;

use super::front::tier;
use super::lint::{self, Lints};
use crate::model::{ApprovalClass, DEFAULT_THRESHOLD, LoopDef, NodeDef, NodeKind};
use crate::sources::values::{self, Key, heading, list_item, node_numbers, plain};

const DAG: &str = "Execution DAG";
const SPECS: &str = "Node Specs";
const CRITERIA: &str = "Exit Criteria";
pub const SECTIONS: [&str; 11] = [
    "Mission",
    "Trigger",
    "Inputs",
    "Preconditions",
    DAG,
    SPECS,
    "Adversarial Check",
    CRITERIA,
    "Failure Routing",
    "Approval Gates",
    "RUN PROMPT",
];

/// What the prose around a node list says when the list is not gone through just once.
const REPEATING: [&str; 8] = [
    "repeat",
    "loop back",
    "loops back",
    "routes back",
    "continue rounds",
    "re-run node",
    "dispatch",
    "regenerate",
];

#[derive(Default)]
pub struct Drafted {
    pub node: NodeDef,
    pub listed_at: Option<u32>,
    pub specified_at: Option<u32>,
    pub needs_at: Option<u32>,
}

#[derive(Default)]
struct Reader {
    nodes: BTreeMap<u32, Drafted>,
    /// The nodes that a bullet here would belong to.
    current: Vec<u32>,
    /// The sections met so far, each with its line, and the one that is open.
    sections: Vec<(&'static str, u32)>,
    section: &'static str,
    criteria: String,
    links: Vec<(u32, String)>,
}

/// Returns the relative links, each with its line.
pub fn read<'a>(
    lines: impl Iterator<Item = (&'a str, u32)>,
    definition: &mut LoopDef,
    lints: &mut Lints,
) -> Vec<(u32, String)> {
    let (mut reader, mut fence, mut in_comment, mut last) =
        (Reader::default(), None::<(String, u32)>, false, 1);
    for (line, number) in lines {
        // Editors slip in no-break spaces. A command keeps its own.
        let (prose, code) = line.split_at(line.find('`').unwrap_or(line.len()));
        let line = &(prose.replace('\u{a0}', " ") + code);
        let bare = line.trim_start();
        let marks = &bare[..bare.len() - bare.trim_start_matches(['`', '~']).len()];
        let is_fence = marks.len() >= 3 && !bare[marks.len()..].contains('`');
        last = number;
        match &fence {
            Some((truncate, _)) if is_fence && marks.starts_with(truncate) => fence = None,
            Some(_) if reader.section == DAG => reader.add(listed_node(line, true), number, lints),
            Some(_) if reader.section == CRITERIA => reader.criteria.extend([line.trim(), " "]),
            Some(_) => {}
            None if in_comment || bare.starts_with("<!--") => in_comment = !line.contains("-->"),
            None if is_fence => fence = Some((marks.into(), number)),
            None => reader.line(line, number, definition, lints),
        }
    }
    if let Some((marks, line)) = fence {
        lints.error(
            line,
            "this code block is never closed",
            format!("end it with {marks}"),
        );
    }
    lint::sections(&reader.sections, last, lints);
    definition.threshold = threshold(&reader.criteria).unwrap_or(DEFAULT_THRESHOLD);
    definition.nodes = reader
        .nodes
        .values()
        .map(|drafted| drafted.node.clone())
        .collect();
    let dag_line = reader
        .sections
        .iter()
        .find(|(name, _)| *name == DAG)
        .map_or(last, |(_, line)| *line);
    lint::graph(definition, &reader.nodes, dag_line, lints);
    reader.links
}

impl Reader {
    fn line(&mut self, line: &str, number: u32, definition: &mut LoopDef, lints: &mut Lints) {
        self.links
            .extend(relative_links(line).map(|link| (number, link)));
        let title = heading(line);
        if let Some((1, title)) = title {
            let key = Key::of(title.split('(').next().unwrap_or_default());
            self.section = SECTIONS
                .into_iter()
                .find(|name| key.starts_with(&*Key::of(name)))
                .unwrap_or_default();
            self.sections
                .extend((!self.section.is_empty()).then_some((self.section, number)));
            return self.current.clear();
        }
        match self.section {
            DAG => {
                definition.repeats |= REPEATING
                    .iter()
                    .any(|words| line.to_ascii_lowercase().contains(words));
                self.add(listed_node(line, false), number, lints);
            }
            SPECS => self.add(
                title
                    .map(|(_, title)| title)
                    .or_else(|| bold_opening(line))
                    .and_then(spec_node),
                number,
                lints,
            ),
            CRITERIA => self.criteria.extend([line.trim(), " "]),
            _ => {}
        }
        let is_read = |(label, _): &(Key, &str)| {
            matches!(self.section, DAG | SPECS) || (self.section, &**label) == (CRITERIA, "check")
        };
        let Some((label, value)) = bullet(line).filter(is_read) else {
            return meant_as(line).into_iter().for_each(|label| {
                let hint = format!(
                    "write `- {label}: …` under its node in Node Specs, or reword it if it is prose"
                );
                lints.error(
                    number,
                    format!("this looks like a {label} bullet, but would have no effect"),
                    hint,
                );
            });
        };
        let mut fault = |(cause, hint): Fault| lints.error(number, cause, hint);
        match self.section {
            CRITERIA => {
                command(value).map_or_else(fault, |command| definition.checks.push(command))
            }
            _ if self.current.is_empty() => fault((
                "this bullet belongs to no node".into(),
                "put it under `### Node 1 — Title`",
            )),
            _ => {
                for drafted in self
                    .nodes
                    .values_mut()
                    .filter(|own| self.current.contains(&own.node.number))
                {
                    drafted.needs_at = drafted.needs_at.or((&*label == "needs").then_some(number));
                    take_bullet(&mut drafted.node, &label, value).unwrap_or_else(&mut fault);
                }
            }
        }
    }

    fn add(&mut self, found: Option<(Vec<u32>, &str)>, line: u32, lints: &mut Lints) {
        let Some((numbers, text)) = found.filter(|(numbers, _)| !numbers.is_empty()) else {
            return;
        };
        let parallel = text.contains("[P]") || text.contains("[p]") || text.contains("[P ");
        let text = plain(&text.replace("[P]", "").replace("[p]", ""));
        let text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
        let end = [" — ", " – ", " - ", " [P ", " ("]
            .iter()
            .filter_map(|mark| text.find(mark))
            .min();
        let title = text[..end.unwrap_or(text.len())].trim_end_matches([' ', '.', ':']);
        for &number in &numbers {
            let drafted = self.nodes.entry(number).or_default();
            let is_spec = self.section == SPECS;
            let place = if is_spec {
                &mut drafted.specified_at
            } else {
                &mut drafted.listed_at
            };
            if let Some(first) = *place {
                // Specs may come back to a node, and a list may not.
                if !is_spec {
                    lints.error(
                        line,
                        format!("node {number} is listed again, after line {first}"),
                        "give each node its own number",
                    );
                }
                continue;
            }
            *place = Some(line);
            // A spec's title is the short one, but one spec may cover several nodes.
            if drafted.node.title.is_empty() || (is_spec && numbers.len() == 1 && !title.is_empty())
            {
                drafted.node.title = title.into();
            }
            (drafted.node.number, drafted.node.parallel) =
                (number, drafted.node.parallel || parallel);
        }
        self.current = numbers;
    }
}

/// A cause and a hint.
type Fault = (String, &'static str);

/// One of the bullets that the kernel acts on: its label, and what follows that.
fn bullet(line: &str) -> Option<(Key, &str)> {
    let (label, value) = list_item(line.trim_start())?.split_once(':')?;
    let is_ours = matches!(
        &*Key::of(label),
        "needs" | "run" | "check" | "tier" | "approval"
    ) || (&*Key::of(label) == "contract" && &*Key::of(value) == "acceptance");
    is_ours.then(|| (Key::of(label), value.trim_start_matches(['*', '_']).trim()))
}

/// The bullet that a mistyped or misplaced line was meant as: its label is near, and its value would do.
fn meant_as(line: &str) -> Option<&'static str> {
    let (label, value) = list_item(line.trim_start())
        .unwrap_or(line)
        .split_once(':')
        .filter(|(label, _)| label.len() < 32)?;
    let (label, value) = (Key::of(label), value.trim_start_matches(['*', '_']).trim());
    ["Approval", "Contract", "Check", "Run", "Needs", "Tier"]
        .into_iter()
        .find(|own| {
            let (own, mut node) = (Key::of(own), NodeDef::default());
            let is_near = (own.len() > 5 && label.contains(&*own))
                || strsim::osa_distance(&label, &own) <= 1 + own.len() / 8;
            let is_bare = value.trim_end_matches('.').ends_with('`')
                || values::words(value).count() == 1
                || &*own == "needs";
            is_near
                && is_bare
                && take_bullet(&mut node, &own, value).is_ok()
                && node != NodeDef::default()
        })
}

fn take_bullet(node: &mut NodeDef, label: &str, value: &str) -> Result<(), Fault> {
    let word = values::words(value).next().unwrap_or_default();
    match label {
        "check" if &*Key::of(value) == "project" && !value.contains('`') => {
            node.checks_project = true
        }
        "contract" => node.writes_contract = &*Key::of(value) == "acceptance",
        "check" => node.checks.push(command(value)?),
        "run" if node.command().is_some() => {
            return Err(("a node has one Run".into(), "join the commands with &&"));
        }
        "run" => node.kind = NodeKind::Command(command(value)?),
        "tier" => {
            node.tier = Some(tier(word).ok_or((
                format!("{value:?} is not a tier"),
                "use cheap, mid or reasoning",
            ))?)
        }
        "approval" if values::is_any(word, &["none", "automatic"]) => {}
        "approval" => {
            let class = ApprovalClass::VARIANTS
                .iter()
                .find(|class| word.eq_ignore_ascii_case(class.into_str()));
            let unknown = (
                format!("{value:?} is not a class of approval"),
                "use operator, migration or production",
            );
            node.approval = node.approval.max(Some(*class.ok_or(unknown)?));
        }
        _ => node.needs.get_or_insert_default().extend(needed(value)?),
    }
    Ok(())
}

fn needed(value: &str) -> Result<Vec<u32>, Fault> {
    let list = plain(value.split('(').next().unwrap_or_default())
        .to_ascii_lowercase()
        .replace("and", ",")
        .replace("node", " ");
    let parts = list
        .split([',', ' ', ';', '&', '[', ']'])
        .map(|part| part.trim_end_matches('.'));
    let numbers = parts
        .filter(|part| !matches!(*part, "" | "s" | "none" | "nothing"))
        .map(|part| match node_numbers(part) {
            (numbers, "") if !numbers.is_empty() => Ok(numbers),
            _ => Err((
                format!("{value:?} is not a list of nodes"),
                "write `Needs: 1, 2` or `Needs: none`",
            )),
        });
    numbers
        .collect::<Result<Vec<_>, _>>()
        .map(|numbers| numbers.concat())
}

/// The code span that the text starts with. Prose is never run, and never silently left unrun.
fn command(value: &str) -> Result<String, Fault> {
    let (marks, rest) = value.split_at(value.len() - value.trim_start_matches('`').len());
    match rest
        .split_once(marks)
        .filter(|(code, _)| !marks.is_empty() && !code.trim().is_empty())
    {
        Some((_, after)) if after.contains('`') => Err((
            "this bullet has several commands".into(),
            "give it one, and join them with &&",
        )),
        Some((code, _)) => Ok(code.trim().into()),
        None => Err((
            "this bullet does not start with a command".into(),
            "put one between backticks on this line, or use another label for prose",
        )),
    }
}

/// Of `[text](target)`, outside code spans.
fn relative_links(line: &str) -> impl Iterator<Item = String> {
    let prose = line.split('`').step_by(2);
    let targets = prose
        .flat_map(|part| part.split("](").skip(1))
        .filter_map(|rest| Some(rest.split_once(')')?.0));
    let paths = targets.filter_map(|target| target.split([' ', '#', '?']).next());
    paths
        .filter(|path| !path.is_empty() && !path.contains([':', '<']) && !path.starts_with('/'))
        .map(|path| path.replace("%20", " "))
}

/// `2. [P] Title`, `2. **N2 [P] — Title**`, or `-> 2 Title` in a fenced block.
fn listed_node(line: &str, fenced: bool) -> Option<(Vec<u32>, &str)> {
    if fenced {
        let (numbers, title) = node_numbers(line.trim_start_matches([' ', '-', '>', '→']));
        let title = title.strip_prefix('.').unwrap_or(title);
        // A picture of the graph also has lines that start with a number.
        let is_titled = title
            .strip_prefix(' ')
            .is_some_and(|title| title.starts_with(|c: char| c.is_alphabetic() || c == '['));
        return is_titled.then_some((numbers, title));
    }
    let text = list_item(line).filter(|_| line.starts_with(|c: char| c.is_ascii_digit()))?;
    Some((
        node_numbers(line).0,
        spec_node(text).map_or(text, |(_, title)| title),
    ))
}

fn bold_opening(line: &str) -> Option<&str> {
    line.strip_prefix("**")?.split("**").next()
}

/// `Node 2 — Title` or `N2 [P] — Title`.
fn spec_node(text: &str) -> Option<(Vec<u32>, &str)> {
    let named = text.trim_start_matches('*').starts_with(['N', 'n']);
    Some(node_numbers(text)).filter(|(numbers, _)| named && !numbers.is_empty())
}

/// The first number in the clause that speaks of the final confidence, or else of any confidence.
fn threshold(criteria: &str) -> Option<f64> {
    const REACH: usize = 80;
    let criteria = criteria.to_ascii_lowercase();
    let stated = criteria
        .match_indices("confidence")
        .filter_map(|(at, word)| {
            let after = &criteria[at + word.len()..];
            let clause = after[..after.floor_char_boundary(REACH)]
                .split(';')
                .next()?
                .split(". ")
                .next()?;
            let (comparison, number) = clause.split_at(clause.find(|c: char| c.is_ascii_digit())?);
            let compares = comparison.contains(['≥', '>'])
                || values::has_any(comparison, &["least", "above", "threshold"]);
            let before = &criteria[criteria.ceil_char_boundary(at.saturating_sub(16))..at];
            Some((
                !before.contains("final"),
                values::score(number).filter(|_| compares)?,
            ))
        });
    stated
        .min_by_key(|(not_final, _)| *not_final)
        .map(|(_, threshold)| threshold)
}
