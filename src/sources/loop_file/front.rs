//! A loop file's front matter. It is not read as YAML, since a description may hold a bare colon.

use strum::VariantArray;

use super::lint::Lints;
use crate::model::{Debate, LoopDef, Tier};
use crate::sources::values::{self, Key};

pub struct Front {
    pub definition: LoopDef,
    pub slug: Option<(u32, String)>,
    pub loops: Vec<(u32, String)>,
}

struct Fields(Vec<(Key, u32, String)>);

impl Fields {
    /// Its line and its value.
    fn get(&self, name: &str) -> Option<(u32, String)> {
        let (_, line, value) = self.0.iter().find(|(key, ..)| **key == *Key::of(name))?;
        Some((
            *line,
            values::stated(value.trim_start_matches([' ', '>', '|', '-']))?,
        ))
    }

    fn require(&self, name: &str, example: &str, lints: &mut Lints) -> Option<(u32, String)> {
        let found = self.get(name);
        if found.is_none() {
            lints.error(
                1,
                format!("the front matter has no {name}"),
                format!("add `{name}: {example}`"),
            );
        }
        found
    }
}

fn fields<'a>(
    lines: &mut impl Iterator<Item = (&'a str, u32)>,
    lints: &mut Lints,
) -> Option<Fields> {
    let (truncate, first) = lines
        .find(|(line, _)| !line.trim().is_empty())
        .unwrap_or(("", 1));
    if truncate.trim() != "---" {
        lints.error(
            first,
            "the file does not start with front matter",
            "`loopdeck loops LOOP-51` prints a loop to start from",
        );
        return None;
    }
    let mut fields = Fields(Vec::new());
    for (line, number) in lines {
        match (line.split_once(':'), fields.0.last_mut()) {
            _ if line.trim() == "---" => return Some(fields),
            _ if line.trim_start().starts_with('#') => {}
            (_, Some((.., value))) if line.starts_with([' ', '\t', '-']) => {
                value.extend([" ", line.trim()])
            }
            (Some((key, value)), _) => fields.0.push((Key::of(key), number, value.trim().into())),
            _ => {}
        }
    }
    lints.error(
        first,
        "the front matter is never closed",
        "end it with a line of `---`",
    );
    None
}

/// `None` for a file that has no `loop-id`.
pub fn read<'a>(
    lines: &mut impl Iterator<Item = (&'a str, u32)>,
    lints: &mut Lints,
) -> Option<Front> {
    let fields = fields(lines, lints)?;
    let (id_line, id) = fields.require("loop-id", "LOOP-60", lints)?;
    if loop_number(&id).is_none() {
        lints.error(
            id_line,
            format!("the loop-id {id} is not of the form LOOP-NN"),
            "write LOOP- and two to four digits",
        );
    }
    let name = fields.require("name", "loop-<slug>", lints);
    let slug = name.as_ref().and_then(|(line, name)| {
        let is_slug = |slug: &&str| {
            !slug.is_empty() && slug.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        let slug = name
            .to_ascii_lowercase()
            .strip_prefix("loop-")
            .filter(is_slug)
            .map(str::to_owned);
        if slug.is_none() {
            lints.error(
                *line,
                format!("the name {name} is not of the form loop-<slug>"),
                "use letters, digits and hyphens",
            );
        }
        Some((*line, slug?))
    });
    fields.require("domain", "<what it is about>", lints);
    let named = |key| {
        let (line, value) = fields.get(key).unwrap_or_default();
        let ids = value
            .split(|c: char| !c.is_alphanumeric() && c != '-')
            .filter(|id| id.contains(char::is_alphanumeric));
        ids.map(|id| (line, id.to_owned())).collect::<Vec<_>>()
    };
    let mut definition = LoopDef {
        title: fields
            .get("title")
            .map(|(_, title)| title)
            .or(name.map(|(_, name)| title_from(&name)))
            .unwrap_or(id.clone()),
        description: fields
            .require("description", "<one line>", lints)
            .unwrap_or_default()
            .1,
        repeats: !named("composed-of").is_empty(),
        remembers: fields
            .get("remembers")
            .is_some_and(|(_, what)| values::is_any(&what, &["findings", "true", "yes"])),
        id,
        ..LoopDef::default()
    };
    risk(&fields, &mut definition, lints);
    debate(&fields, &mut definition, lints);
    tiers(&fields, &mut definition, lints);
    Some(Front {
        definition,
        slug,
        loops: [named("composed-of"), named("coordinates-with")].concat(),
    })
}

pub fn loop_number(id: &str) -> Option<u32> {
    let (word, digits) = id.split_once('-')?;
    let is_formed = word.eq_ignore_ascii_case("loop") && (2..=4).contains(&digits.len());
    digits
        .parse()
        .ok()
        .filter(|_| is_formed && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// `loop-backend-api` is titled `Backend api`.
fn title_from(name: &str) -> String {
    let mut title = name.strip_prefix("loop-").unwrap_or(name).replace('-', " ");
    if let Some(first) = title.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    title
}

fn risk(fields: &Fields, definition: &mut LoopDef, lints: &mut Lints) {
    const CLASSES: [&str; 4] = [
        "read-only",
        "read-only→branch",
        "branch-mutating",
        "infra-touching",
    ];
    let Some((line, value)) = fields.require("risk-class", CLASSES[2], lints) else {
        return;
    };
    let class = Key::of(value.split('(').next().unwrap_or_default());
    definition.is_read_only = *class == *Key::of(CLASSES[0]);
    if CLASSES.iter().all(|known| *Key::of(known) != *class) {
        lints.error(
            line,
            format!("{value} is not a risk class"),
            format!("use one of {}", CLASSES.join(", ")),
        );
    }
}

fn debate(fields: &Fields, definition: &mut LoopDef, lints: &mut Lints) {
    let Some((line, value)) = fields.require("default-debate", Debate::default().into_str(), lints)
    else {
        return;
    };
    match Debate::VARIANTS
        .iter()
        .find(|known| *Key::of(known.into_str()) == *Key::of(&value))
    {
        Some(known) => definition.debate = *known,
        None => lints.error(
            line,
            format!("{value} is not a debate protocol"),
            "use FREE-MAD, MAD, MoE or RA-CR",
        ),
    }
}

pub fn tier(word: &str) -> Option<Tier> {
    Tier::VARIANTS
        .iter()
        .copied()
        .find(|tier| word.eq_ignore_ascii_case(tier.into_str()))
}

fn tiers(fields: &Fields, definition: &mut LoopDef, lints: &mut Lints) {
    const EXAMPLE: &str = "{scan: cheap, audit: mid, verdict: reasoning}";
    let Some((line, value)) = fields.require("model-tiers", EXAMPLE, lints) else {
        return;
    };
    let words: Vec<_> = value
        .split(|c: char| !c.is_alphanumeric() && !"-_".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    for pair in words.chunks(2) {
        match (&*Key::of(pair[0]), pair.get(1).and_then(|word| tier(word))) {
            ("scan", Some(tier)) => definition.tiers.scan = tier,
            ("audit", Some(tier)) => definition.tiers.audit = tier,
            ("verdict", Some(tier)) => definition.tiers.verdict = tier,
            (_, Some(_)) => {}
            (_, None) => {
                let cause = format!(
                    "model-tiers gives {} no tier of cheap, mid or reasoning",
                    pair[0]
                );
                return lints.error(line, cause, format!("write it as {EXAMPLE}"));
            }
        }
    }
}
