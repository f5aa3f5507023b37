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

use super::bullets::BulletKind;
use super::lint::LintList;
use super::{Form, LocatedText, flow_bullets, inputs, near_miss, threshold};
use crate::model::{Debate, Input, LoopDef, MAX_OWN_ATTEMPTS, ReviewPolicy, Tier};
use crate::sources::numbers::parse_score;
use crate::sources::text::{LabelKey, before_first, is_one_of, plain_value};

const KEYS: [&str; 16] = [
    "name",
    "loop-id",
    "title",
    "description",
    "domain",
    "risk-class",
    "default-debate",
    "model-tiers",
    "review",
    "remembers",
    "composed-of",
    "coordinates-with",
    "inputs",
    "attempts",
    "threshold",
    "extends",
];

/// Each of these keys is reported, with the one of ours that it must be changed to.
const OTHER_NAMES: [(&str, &str); 12] = [
    ("maxattempts", "attempts"),
    ("retries", "attempts"),
    ("maxretries", "attempts"),
    ("confidence", "threshold"),
    ("minconfidence", "threshold"),
    ("finalconfidence", "threshold"),
    ("confidencethreshold", "threshold"),
    ("debate", "default-debate"),
    ("tiers", "model-tiers"),
    ("risk", "risk-class"),
    ("params", "inputs"),
    ("parameters", "inputs"),
];

/// What the front matter has besides that which it sets in the definition.
#[derive(Default)]
pub struct LoopFrontMatter {
    /// The loop's `name` without `loop-`, if the name is well formed.
    pub slug: Option<LocatedText>,
    /// The ids under `composed-of` and `coordinates-with`.
    pub referenced_loops: Vec<LocatedText>,
    pub threshold: Option<f64>,
}

/// Sets in the definition what the fields say. What they leave out stays as it is.
pub fn apply(
    fields: &FrontMatterFields,
    definition: &mut LoopDef,
    lints: &mut LintList,
) -> LoopFrontMatter {
    let mut slug = None;
    if let Some(LocatedText { line, text: id }) = fields.get("loop-id") {
        if loop_number(&id).is_none() {
            let cause = format!("the loop-id {id} is not of the form LOOP-NN");
            lints.error(line, cause, "write LOOP- and two to four digits");
        }
        definition.id = id;
    }
    if let Some(name) = fields.require("name", "loop-<slug>", lints)
        && fields.form() == Form::Full
    {
        slug = read_slug(&name, lints);
        definition.title = title_from_name(&name.text);
    }
    if let Some(title) = fields.get("title") {
        definition.title = title.text;
    }
    fields.require("domain", "<what it is about>", lints);
    if let Some(description) = fields.require("description", "<one line>", lints) {
        definition.description = description.text;
    }
    if let Some(value) = fields.get("remembers") {
        definition.remembers = is_one_of(&value.text, &["findings", "true", "yes"]);
    }
    let sub_loops = fields.loop_ids("composed-of");
    definition.repeats |= !sub_loops.is_empty();

    read_risk_class(fields, definition, lints);
    read_review(fields, definition, lints);
    read_debate(fields, definition, lints);
    read_model_tiers(fields, definition, lints);
    read_attempts(fields, definition, lints);
    fields.check_keys(lints);
    LoopFrontMatter {
        slug,
        referenced_loops: [sub_loops, fields.loop_ids("coordinates-with")].concat(),
        threshold: read_threshold(fields, lints),
    }
}

struct Field {
    /// The key as it is written.
    name: String,
    /// The text after the colon.
    inline: LocatedText,
    /// The indented lines and the list's items below it.
    below: Vec<LocatedText>,
}

/// The keys of the front matter, each with its value as written.
#[derive(Default)]
pub struct FrontMatterFields(Vec<Field>);

impl FrontMatterFields {
    /// Takes the front matter from the start of `lines`, if there is any. The error is the line of
    /// one that is never closed.
    pub fn read<'a>(
        lines: &mut (impl Iterator<Item = (&'a str, u32)> + Clone),
    ) -> Result<Self, u32> {
        let mut fields = Self::default();
        let mut ahead = lines.clone();
        let opening = ahead.find(|(line, _)| !line.trim().is_empty());
        let Some((_, opening_number)) = opening.filter(|(line, _)| line.trim() == "---") else {
            return Ok(fields);
        };
        *lines = ahead;

        for (line, number) in lines {
            if line.trim() == "---" {
                return Ok(fields);
            }
            let is_comment = line.trim_start().starts_with('#');
            if !is_comment && !line.trim().is_empty() {
                fields.add_line(line, number);
            }
        }
        Err(opening_number)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn form(&self) -> Form {
        if self.get("extends").is_some() {
            Form::Extension
        } else if self.get("loop-id").is_some() {
            Form::Full
        } else {
            Form::Short
        }
    }

    /// Starts a field, or adds an indented line or a list's item to the last one.
    fn add_line(&mut self, line: &str, number: u32) {
        let located = |text: &str| LocatedText {
            line: number,
            text: text.into(),
        };
        if line.starts_with([' ', '\t', '-'])
            && let Some(field) = self.0.last_mut()
        {
            field.below.push(located(line));
        } else if let Some((key, value)) = line.split_once(':') {
            self.0.push(Field {
                name: key.trim().into(),
                inline: located(value.trim()),
                below: Vec::new(),
            });
        }
    }

    fn field(&self, name: &str) -> Option<&Field> {
        let wanted = LabelKey::of(name);
        self.0
            .iter()
            .find(|field| LabelKey::of(&field.name) == wanted)
    }

    pub fn inputs(&self, lints: &mut LintList) -> Vec<Input> {
        self.field("inputs")
            .map(|field| inputs::read(&field.inline, &field.below, lints))
            .unwrap_or_default()
    }

    /// Reports each key that is nearly ours, or is ours and is given again. Any other key is left to
    /// the tool that it is for.
    fn check_keys(&self, lints: &mut LintList) {
        for field in &self.0 {
            let name = &field.name;
            let line = field.inline.line;
            let key = LabelKey::of(name);
            let no_effect = format!("the key {name} would have no effect");
            if KEYS.iter().any(|known| LabelKey::of(known) == key) {
                if self
                    .field(name)
                    .is_some_and(|first| first.inline.line != line)
                {
                    lints.error(line, format!("the key {name} is given twice"), "keep one");
                }
            } else if let Some(known) = intended_key(&key) {
                lints.error(
                    line,
                    no_effect,
                    format!("write `{known}`, or give it a name less like that"),
                );
            } else if let Some(kind) = BulletKind::VARIANTS.iter().find(|kind| kind.key() == key) {
                lints.error(line, no_effect, format!("write `- {kind}: …` under a node"));
            }
        }
    }

    /// Returns a field's value unless it is empty. The marks with which YAML starts a block of text
    /// or a list are left out.
    pub fn get(&self, name: &str) -> Option<LocatedText> {
        let field = self.field(name)?;
        let mut text = field.inline.text.clone();
        for line in &field.below {
            text.extend([" ", line.text.trim()]);
        }
        Some(LocatedText {
            line: field.inline.line,
            text: plain_value(text.trim_start_matches([' ', '>', '|', '-']))?,
        })
    }

    /// Returns a field's value. If the full form lacks it, this reports an error that suggests
    /// `example`.
    fn require(&self, name: &str, example: &str, lints: &mut LintList) -> Option<LocatedText> {
        let value = self.get(name);
        if value.is_none() && self.form() == Form::Full {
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

/// Returns the key of ours that this one was meant to be. A first letter is seldom mistyped, and
/// `preview` is not `review`.
fn intended_key(key: &LabelKey) -> Option<&'static str> {
    let misspelt = KEYS.into_iter().find(|known| {
        key.get(..1) == known.get(..1) && near_miss::is_misspelling(key, &LabelKey::of(known))
    });
    let renamed = OTHER_NAMES.iter().find(|(other, _)| key == other);
    misspelt.or(renamed.map(|(_, known)| *known))
}

fn read_attempts(fields: &FrontMatterFields, definition: &mut LoopDef, lints: &mut LintList) {
    let Some(LocatedText { line, text }) = fields.get("attempts") else {
        return;
    };
    match flow_bullets::parse_count(before_first(&text, '#'), 1..=MAX_OWN_ATTEMPTS) {
        Ok(attempts) => definition.max_attempts = Some(attempts),
        Err(error) => {
            let hint = format!("give attempts a number from 1 to {MAX_OWN_ATTEMPTS}");
            lints.error(line, error.cause, hint);
        }
    }
}

fn read_threshold(fields: &FrontMatterFields, lints: &mut LintList) -> Option<f64> {
    let LocatedText { line, text } = fields.get("threshold")?;
    let score = parse_score(&text);
    if score.is_none() {
        lints.error(line, format!("{text} is not a confidence"), threshold::HINT);
    }
    score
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
pub fn title_from_name(name: &str) -> String {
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
