//! Finds loop files and reads their nodes and pass threshold.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use super::files::{Kind, Stamp, Store};
use super::values::{self, Key, heading, list_item, node_numbers, plain};
use crate::model::{DEFAULT_THRESHOLD, LoopDef, NodeDef};

/// Where loop files lie, in a repository or among the user's own files.
pub const FOLDERS: [&str; 3] = ["loops", "skills", ".claude/skills"];

/// Loops by their id in capitals.
pub type Loops = HashMap<String, Arc<LoopDef>>;

/// Remembers each file's reading, so that a file is read once however many branches hold it.
#[derive(Default)]
pub struct LoopReader(HashMap<Stamp, Option<Arc<LoopDef>>>);

impl LoopReader {
    /// Adds the loops in `folders` whose ids are not yet taken. `top` is where the store lies.
    pub fn find(&mut self, store: &impl Store, top: &Path, folders: &[&str], loops: &mut Loops) {
        let list = |folder: &Path| store.list(folder).unwrap_or_default();
        for folder in folders {
            let mut files: Vec<_> = list(Path::new(folder))
                .into_iter()
                .flat_map(|entry| match entry.kind {
                    Kind::File { .. } => vec![entry],
                    // Skills are often installed as links to their folders.
                    Kind::Folder | Kind::Special => list(&entry.path),
                })
                .filter(|entry| entry.path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")))
                .collect();
            files.sort_by(|a, b| a.path.cmp(&b.path));
            for entry in files {
                let Kind::File { stamp, .. } = entry.kind else { continue };
                let read = || read(&store.text(&entry.path).ok()?, &top.join(&entry.path)).map(Arc::new);
                if let Some(definition) = self.0.entry(stamp).or_insert_with(read) {
                    loops.entry(definition.id.to_ascii_uppercase()).or_insert_with(|| definition.clone());
                }
            }
        }
    }
}

/// `None` for a file that has no `loop-id`.
pub fn read(text: &str, path: &Path) -> Option<LoopDef> {
    let mut lines = text.lines().skip_while(|line| line.trim().is_empty());
    lines.next().filter(|line| line.trim() == "---")?;
    let front: Vec<_> =
        lines.by_ref().take_while(|line| line.trim() != "---").filter_map(|line| line.split_once(':')).collect();
    let field =
        |name| front.iter().find(|(key, _)| &*Key::of(key) == name).and_then(|(_, value)| values::stated(value));
    let id = field("loopid")?;
    let (mut listed, mut specified) = (BTreeMap::new(), BTreeMap::new());
    let (mut section, mut criteria, mut fenced) = (Key::of(""), String::new(), false);
    for line in lines {
        fenced ^= line.trim_start().starts_with("```");
        let title = heading(line).filter(|_| !fenced);
        if let Some((1, title)) = title {
            section = Key::of(title.split('(').next().unwrap_or_default());
        } else if section.starts_with("executiondag") {
            add_nodes(&mut listed, listed_node(line, fenced));
        } else if section.starts_with("nodespecs") && !fenced {
            add_nodes(&mut specified, title.map(|(_, title)| title).or_else(|| bold_opening(line)).and_then(spec_node));
        } else if section.starts_with("exitcriteria") {
            criteria.extend([line.trim(), " "]);
        }
    }
    // A spec's title is the short one, but one spec may cover several nodes.
    for (number, (spec, shared)) in specified {
        let (node, _) = listed.entry(number).or_insert_with(|| (spec.clone(), false));
        node.parallel |= spec.parallel;
        if !shared && !spec.title.is_empty() {
            node.title = spec.title;
        }
    }
    Some(LoopDef {
        title: field("title").or_else(|| field("name").map(|name| title_from(&name))).unwrap_or(id.clone()),
        threshold: threshold(&criteria).unwrap_or(DEFAULT_THRESHOLD),
        nodes: listed.into_values().map(|(node, _)| node).collect(),
        path: path.to_owned(),
        id,
    })
}

/// `loop-backend-api` is titled `Backend api`.
fn title_from(name: &str) -> String {
    let mut title = name.strip_prefix("loop-").unwrap_or(name).replace('-', " ");
    if let Some(first) = title.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    title
}

/// Nodes by number, each with whether it shares its line with others.
type Nodes = BTreeMap<u32, (NodeDef, bool)>;

fn add_nodes(nodes: &mut Nodes, found: Option<(Vec<u32>, &str)>) {
    let Some((numbers, text)) = found else { return };
    let parallel = text.contains("[P]") || text.contains("[P ");
    let text = plain(&text.replace("[P]", ""));
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let end = [" — ", " – ", " - ", " [P ", " ("].iter().filter_map(|mark| text.find(mark)).min();
    let title = text[..end.unwrap_or(text.len())].trim_end_matches([' ', '.', ':']);
    for &number in &numbers {
        nodes.entry(number).or_insert((NodeDef { number, title: title.to_owned(), parallel }, numbers.len() > 1));
    }
}

/// `2. [P] Title`, `2. **N2 [P] — Title**`, or `-> 2 Title` in a fenced block.
fn listed_node(line: &str, fenced: bool) -> Option<(Vec<u32>, &str)> {
    if fenced {
        let (numbers, title) = node_numbers(line.trim_start_matches([' ', '-', '>', '→']));
        let title = title.strip_prefix('.').unwrap_or(title);
        // A picture of the graph also has lines that start with a number.
        let is_titled =
            title.strip_prefix(' ').is_some_and(|title| title.starts_with(|c: char| c.is_alphabetic() || c == '['));
        return is_titled.then_some((numbers, title));
    }
    let text = list_item(line).filter(|_| line.starts_with(|c: char| c.is_ascii_digit()))?;
    Some((node_numbers(line).0, spec_node(text).map_or(text, |(_, title)| title)))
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
    let stated = criteria.match_indices("confidence").filter_map(|(at, word)| {
        let after = &criteria[at + word.len()..];
        let clause = after[..after.floor_char_boundary(REACH)].split(';').next()?.split(". ").next()?;
        let (comparison, number) = clause.split_at(clause.find(|c: char| c.is_ascii_digit())?);
        let compares = comparison.contains(['≥', '>']) || values::has_any(comparison, &["least", "above", "threshold"]);
        let before = &criteria[criteria.ceil_char_boundary(at.saturating_sub(16))..at];
        Some((!before.contains("final"), values::score(number).filter(|_| compares)?))
    });
    stated.min_by_key(|(not_final, _)| *not_final).map(|(_, threshold)| threshold)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loop_with(body: &str) -> LoopDef {
        let text = format!("---\nname: loop-tidy-up\nloop-id: LOOP-70\ndescription: a: b\n---\n{body}");
        read(&text, Path::new("tidy.md")).expect("a loop")
    }

    fn nodes(body: &str) -> Vec<String> {
        let show = |node: &NodeDef| format!("{}{} {}", node.number, if node.parallel { "P" } else { "" }, node.title);
        loop_with(body).nodes.iter().map(show).collect()
    }

    #[test]
    fn node_lists_in_every_form() {
        for body in [
            "# Execution DAG (numbered)\n1. Map — find things.\n2. [P] Scan (after 1)\n",
            "# Execution DAG\n1. **N1 — Map** (anchor)\n2. **N2 [P] — Scan**\n",
            "# Execution DAG\n```text\n1 Map\n  -> 2 [P] Scan\n```\n",
            "# Execution DAG\n```\n1 → 2 ─┐\n```\n# Node Specs\n**Node 1 — Map.** Text.\n### Node 2 — Scan [P]\n",
            "# EXECUTION DAG\r\n1. Map\r\n# Node Specs\r\n## Node 1 - Map\r\n**N2 [P] — Scan**\r\n",
        ] {
            assert_eq!(nodes(body), ["1 Map", "2P Scan"], "{body}");
        }
    }

    #[test]
    fn one_spec_may_cover_several_nodes() {
        let body = "# Execution DAG\n1. Left\n2. Right\n# Node Specs\n### Node 1/2 — Sides [P]\n";
        assert_eq!(nodes(body), ["1P Left", "2P Right"]);
    }

    #[test]
    fn the_threshold_stands_in_the_exit_criteria() {
        let threshold = |prose: &str| loop_with(&format!("# Exit Criteria (numbers)\n{prose}")).threshold;
        assert_eq!(threshold("- Coverage ≥ 80%; final confidence ≥ 0.92; row written."), 0.92);
        assert_eq!(threshold("- Node confidence ≥ 0.7.\n- Final loop\n  confidence >= 90%"), 0.9);
        assert_eq!(threshold("- Each has a confidence block, and 100% match."), 0.85);
    }

    #[test]
    fn a_file_without_a_loop_id_is_no_loop() {
        assert_eq!(read("---\nname: a-skill\n---\n# Text", Path::new("SKILL.md")), None);
        assert_eq!(loop_with("").title, "Tidy up");
    }
}
