//! Reads a loop file's front matter:
//!
//! ```text
//! ---
//! name: loop-fix-a-bug
//! loop-id: LOOP-51
//! description: Fix a bug: reproduce it, then mend the cause
//! domain: Maintenance
//! risk-class: branch-mutating
//! default-debate: FREE-MAD
//! model-tiers: {scan: cheap, audit: mid, verdict: reasoning}
//! ---
//! ```
//!
//! It is not parsed as YAML, since a description may hold a bare colon, as this one does.

use strum::VariantArray;

use super::LocatedText;
use super::lint::LintList;
use crate::model::{Debate, LoopDef, ReviewPolicy, Tier};
use crate::sources::text::{LabelKey, before_first, is_one_of, plain_value};

pub struct LoopFrontMatter {
    /// The loop, without what the body of the file adds to it.
    pub definition: LoopDef,
    /// The loop's `name` without `loop-`, if the name is well formed.
    pub slug: Option<LocatedText>,
    /// The ids under `composed-of` and `coordinates-with`.
    pub referenced_loops: Vec<LocatedText>,
}

/// Takes the front matter from the start of `lines`. Returns `None` if there is none, or if it has
/// no `loop-id`.
pub fn read<'a>(
    lines: &mut impl Iterator<Item = (&'a str, u32)>,
    lints: &mut LintList,
) -> Option<LoopFrontMatter> {
    let fields = FrontMatterFields::read(lines, lints)?;

    let LocatedText { line, text: id } = fields.require("loop-id", "LOOP-60", lints)?;
    if loop_number(&id).is_none() {
        let cause = format!("the loop-id {id} is not of the form LOOP-NN");
        lints.error(line, cause, "write LOOP- and two to four digits");
    }
    let name = fields.require("name", "loop-<slug>", lints);
    let slug = name.as_ref().and_then(|name| read_slug(name, lints));
    fields.require("domain", "<what it is about>", lints);
    let description = fields.require("description", "<one line>", lints);

    let title = match (fields.get("title"), name) {
        (Some(title), _) => title.text,
        (None, Some(name)) => title_from_name(&name.text),
        (None, None) => id.clone(),
    };
    let sub_loops = fields.loop_ids("composed-of");
    let mut definition = LoopDef {
        id,
        title,
        description: description
            .map(|description| description.text)
            .unwrap_or_default(),
        repeats: !sub_loops.is_empty(),
        remembers: fields
            .get("remembers")
            .is_some_and(|value| is_one_of(&value.text, &["findings", "true", "yes"])),
        ..LoopDef::default()
    };
    read_risk_class(&fields, &mut definition, lints);
    read_review(&fields, &mut definition, lints);
    read_debate(&fields, &mut definition, lints);
    read_model_tiers(&fields, &mut definition, lints);

    Some(LoopFrontMatter {
        definition,
        slug,
        referenced_loops: [sub_loops, fields.loop_ids("coordinates-with")].concat(),
    })
}

/// The keys of the front matter, each with its value as written.
struct FrontMatterFields(Vec<(LabelKey, LocatedText)>);

impl FrontMatterFields {
    fn read<'a>(
        lines: &mut impl Iterator<Item = (&'a str, u32)>,
        lints: &mut LintList,
    ) -> Option<Self> {
        let (opening, opening_number) = lines
            .find(|(line, _)| !line.trim().is_empty())
            .unwrap_or(("", 1));
        if opening.trim() != "---" {
            lints.error(
                opening_number,
                "the file does not start with front matter",
                "`loopdeck loops LOOP-51` prints a loop to start from",
            );
            return None;
        }

        let mut fields = Self(Vec::new());
        for (line, number) in lines {
            if line.trim() == "---" {
                return Some(fields);
            }
            let is_comment = line.trim_start().starts_with('#');
            if !is_comment {
                fields.add_line(line, number);
            }
        }

        let hint = "end it with a line of `---`";
        lints.error(opening_number, "the front matter is never closed", hint);
        None
    }

    /// Starts a field, or adds an indented line or a list's item to the value of the last one.
    fn add_line(&mut self, line: &str, number: u32) {
        if line.starts_with([' ', '\t', '-'])
            && let Some((_, value)) = self.0.last_mut()
        {
            value.text.push(' ');
            value.text.push_str(line.trim());
        } else if let Some((key, value)) = line.split_once(':') {
            let value = LocatedText {
                line: number,
                text: value.trim().into(),
            };
            self.0.push((LabelKey::of(key), value));
        }
    }

    /// Returns a field's value unless it is empty. The marks with which YAML starts a block of text
    /// or a list are left out.
    fn get(&self, name: &str) -> Option<LocatedText> {
        let wanted = LabelKey::of(name);
        let (_, value) = self.0.iter().find(|(key, _)| *key == wanted)?;
        Some(LocatedText {
            line: value.line,
            text: plain_value(value.text.trim_start_matches([' ', '>', '|', '-']))?,
        })
    }

    /// Returns a field's value. If there is none, it reports an error that suggests `example`.
    fn require(&self, name: &str, example: &str, lints: &mut LintList) -> Option<LocatedText> {
        let value = self.get(name);
        if value.is_none() {
            let cause = format!("the front matter has no {name}");
            lints.error(1, cause, format!("add `{name}: {example}`"));
        }
        value
    }

    /// Returns the ids in a field such as `composed-of: [LOOP-52, LOOP-53]`.
    fn loop_ids(&self, name: &str) -> Vec<LocatedText> {
        let Some(LocatedText { line, text }) = self.get(name) else {
            return vec![];
        };
        text.split(|c: char| !c.is_alphanumeric() && c != '-')
            .filter(|id| id.contains(char::is_alphanumeric))
            .map(|id| LocatedText {
                line,
                text: id.to_owned(),
            })
            .collect()
    }
}

/// Returns the number in a well-formed id, which is `LOOP-` and two to four digits.
pub fn loop_number(id: &str) -> Option<u32> {
    let (prefix, digits) = id.split_once('-')?;
    let is_well_formed = prefix.eq_ignore_ascii_case("loop")
        && (2..=4).contains(&digits.len())
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    if !is_well_formed {
        return None;
    }
    digits.parse().ok()
}

/// Returns `fix-a-bug` for the name `loop-fix-a-bug`, and reports a name of any other form.
fn read_slug(name: &LocatedText, lints: &mut LintList) -> Option<LocatedText> {
    if let Some(slug) = name.text.to_ascii_lowercase().strip_prefix("loop-")
        && !slug.is_empty()
        && slug.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    {
        return Some(LocatedText {
            line: name.line,
            text: slug.to_owned(),
        });
    }
    let cause = format!("the name {} is not of the form loop-<slug>", name.text);
    lints.error(name.line, cause, "use letters, digits and hyphens");
    None
}

/// Returns `Backend api` for the name `loop-backend-api`.
fn title_from_name(name: &str) -> String {
    let mut title = name.strip_prefix("loop-").unwrap_or(name).replace('-', " ");
    if let Some(first_letter) = title.get_mut(..1) {
        first_letter.make_ascii_uppercase();
    }
    title
}

fn read_risk_class(fields: &FrontMatterFields, definition: &mut LoopDef, lints: &mut LintList) {
    const READ_ONLY: &str = "read-only";
    const BRANCH_MUTATING: &str = "branch-mutating";
    const CLASSES: [&str; 4] = [
        READ_ONLY,
        "read-only→branch",
        BRANCH_MUTATING,
        "infra-touching",
    ];

    let Some(LocatedText { line, text }) = fields.require("risk-class", BRANCH_MUTATING, lints)
    else {
        return;
    };
    let key = LabelKey::of(before_first(&text, '('));
    definition.is_read_only = key == LabelKey::of(READ_ONLY);
    if !CLASSES.iter().any(|class| LabelKey::of(class) == key) {
        let hint = format!("use one of {}", CLASSES.join(", "));
        lints.error(line, format!("{text} is not a risk class"), hint);
    }
}

fn read_review(fields: &FrontMatterFields, definition: &mut LoopDef, lints: &mut LintList) {
    let Some(LocatedText { line, text }) = fields.get("review") else {
        return;
    };
    match LabelKey::of(before_first(&text, '#')).as_str() {
        "final" => definition.review = ReviewPolicy::Final,
        "each" => definition.review = ReviewPolicy::Each,
        _ => lints.error(
            line,
            format!("{text} is not a kind of review"),
            "write `review: final` for one review of the whole change, or `review: each`",
        ),
    }
}

fn read_debate(fields: &FrontMatterFields, definition: &mut LoopDef, lints: &mut LintList) {
    let example = Debate::default().into_str();
    let Some(LocatedText { line, text }) = fields.require("default-debate", example, lints) else {
        return;
    };
    let key = LabelKey::of(&text);
    match Debate::VARIANTS
        .iter()
        .find(|debate| LabelKey::of(debate.into_str()) == key)
    {
        Some(debate) => definition.debate = *debate,
        None => lints.error(
            line,
            format!("{text} is not a debate protocol"),
            "use FREE-MAD, MAD, MoE or RA-CR",
        ),
    }
}

fn read_model_tiers(fields: &FrontMatterFields, definition: &mut LoopDef, lints: &mut LintList) {
    const EXAMPLE: &str = "{scan: cheap, audit: mid, verdict: reasoning}";

    let Some(LocatedText { line, text }) = fields.require("model-tiers", EXAMPLE, lints) else {
        return;
    };
    // The words alternate between a job and its tier, whatever punctuation is between them.
    let mut words = text
        .split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_')
        .filter(|word| !word.is_empty());
    while let Some(job) = words.next() {
        let Some(tier) = words.next().and_then(parse_tier) else {
            let cause = format!("model-tiers gives {job} no tier of cheap, mid or reasoning");
            lints.error(line, cause, format!("write it as {EXAMPLE}"));
            return;
        };
        match LabelKey::of(job).as_str() {
            "scan" => definition.tiers.scan = tier,
            "audit" => definition.tiers.audit = tier,
            "verdict" => definition.tiers.verdict = tier,
            _ => {}
        }
    }
}

pub fn parse_tier(word: &str) -> Option<Tier> {
    let mut tiers = Tier::VARIANTS.iter().copied();
    tiers.find(|tier| word.eq_ignore_ascii_case(tier.into_str()))
}
