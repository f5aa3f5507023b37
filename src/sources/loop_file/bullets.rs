//! Reads the bullets that the kernel acts on. Everything else in a node's spec is prose for agents.
//!
//! ```text
//! ### Node 3 — Migrate
//! - Needs: 1, 2
//! - Run: `make migrate`
//! - Check: `make test`
//! - Check: project
//! - Check: fails
//! - Tier: cheap
//! - Approval: migration
//! - Contract: acceptance
//! ```

use strum::{Display, IntoStaticStr, VariantArray};

use super::flow_bullets::{self, repeat_of};
use super::front_matter::parse_tier;
use crate::model::{ApprovalClass, MAX_OWN_ATTEMPTS, MAX_PANEL, NodeDef, NodeKind, Tier};
use crate::sources::numbers::leading_node_numbers;
use crate::sources::text::{
    LabelKey, before_first, is_one_of, list_item, plain_text, split_leading, words,
};

/// A longer text before a colon is a sentence, and not a mistyped label.
const MAX_LABEL_BYTES: usize = 31;

/// A label of this length is unlikely to be part of other words by chance, as `run` is of `rerun`.
const MIN_DISTINCTIVE_LABEL_BYTES: usize = 6;

/// A label may have one typo, and one more for each time that it has this many letters.
const LETTERS_PER_EXTRA_TYPO: usize = 8;

/// The label of a bullet. A mistyped line is taken for the first of these that it resembles.
#[derive(Clone, Copy, PartialEq, Display, IntoStaticStr, VariantArray)]
#[strum(const_into_str)]
pub enum BulletKind {
    Approval,
    Contract,
    Check,
    Run,
    Needs,
    Tier,
    Repeat,
    Until,
    Halt,
    #[strum(serialize = "For each")]
    ForEach,
    Measure,
    Writes,
    Loop,
    Review,
    Attempts,
    Skip,
}

impl BulletKind {
    fn key(self) -> LabelKey {
        LabelKey::of(self.into_str())
    }

    /// Returns whether the label is this one, a misspelling of it, or a phrase that contains it.
    fn resembles(self, label: &LabelKey) -> bool {
        let key = self.key();
        let is_in_phrase = key.len() >= MIN_DISTINCTIVE_LABEL_BYTES && label.contains(key.as_str());
        let max_typos = 1 + key.len() / LETTERS_PER_EXTRA_TYPO;
        is_in_phrase || strsim::osa_distance(label, &key) <= max_typos
    }
}

/// The reason why a bullet's value cannot be used.
pub struct BulletError {
    pub cause: String,
    pub hint: &'static str,
}

impl BulletError {
    pub fn new(cause: impl Into<String>, hint: &'static str) -> Self {
        Self {
            cause: cause.into(),
            hint,
        }
    }
}

#[derive(Clone, Copy)]
pub struct NodeBullet<'a> {
    pub kind: BulletKind,
    pub value: &'a str,
}

impl<'a> NodeBullet<'a> {
    /// Returns the bullet if the line is one that the kernel acts on, in any case or emphasis.
    pub fn parse(line: &'a str) -> Option<Self> {
        let (label, value) = split_label(list_item(line.trim_start())?)?;
        let label = LabelKey::of(label);
        let kind = *BulletKind::VARIANTS
            .iter()
            .find(|kind| kind.key() == label)?;

        // `Contract:` with any other value is prose.
        let is_prose = kind == BulletKind::Contract && !is_acceptance(value);
        (!is_prose).then_some(Self { kind, value })
    }

    /// Sets on the node what the bullet says.
    pub fn apply_to(self, node: &mut NodeDef) -> Result<(), BulletError> {
        let value = self.value;
        match self.kind {
            BulletKind::Approval => node.approval = node.approval.max(parse_approval(value)?),
            BulletKind::Contract => node.writes_contract = is_acceptance(value),
            BulletKind::Check if LabelKey::of(value) == "project" && !value.contains('`') => {
                node.checks_project = true;
            }
            BulletKind::Check if LabelKey::of(value) == "fails" && !value.contains('`') => {
                node.check_must_fail = true;
            }
            BulletKind::Check => node.checks.push(parse_command(value)?),
            BulletKind::Run if node.command().is_some() => {
                return Err(BulletError::new(
                    "a node has one Run",
                    "join the commands with &&",
                ));
            }
            BulletKind::Run | BulletKind::Loop | BulletKind::Skip
                if node.kind != NodeKind::Agent =>
            {
                return Err(BulletError::new(
                    "a node has only one of Run, Loop and Skip",
                    "give each a node of its own",
                ));
            }
            BulletKind::Loop => node.kind = NodeKind::Loop(flow_bullets::parse_child_loop(value)?),
            BulletKind::Skip => node.kind = NodeKind::Skipped(plain_text(value)),
            BulletKind::Repeat => flow_bullets::apply_repeat(value, node)?,
            BulletKind::Until => repeat_of(node).until = Some(flow_bullets::parse_until(value)?),
            BulletKind::Halt => repeat_of(node).halts.push(flow_bullets::parse_halt(value)?),
            BulletKind::ForEach => flow_bullets::apply_for_each(value, node)?,
            BulletKind::Measure => node.measure = Some(flow_bullets::parse_measure(value)?),
            BulletKind::Writes => {
                let patterns = flow_bullets::parse_writes(value)?;
                node.writes.get_or_insert_default().extend(patterns);
            }
            BulletKind::Review => {
                node.reviewers = Some(flow_bullets::parse_count(value, 0..=MAX_PANEL)?)
            }
            BulletKind::Attempts => {
                node.max_attempts = Some(flow_bullets::parse_count(value, 1..=MAX_OWN_ATTEMPTS)?);
            }
            BulletKind::Run => node.kind = NodeKind::Command(parse_command(value)?),
            BulletKind::Needs => {
                // Even a faulty list replaces the default, by which a node waits for earlier ones.
                let needs = node.needs.get_or_insert_default();
                needs.extend(parse_needs(value)?);
            }
            BulletKind::Tier => node.tier = Some(parse_tier_value(value)?),
        }
        if node.checks_project && node.check_must_fail && self.kind == BulletKind::Check {
            return Err(BulletError::new(
                "the project's check cannot both pass and fail at one node",
                "keep `Check: project` or `Check: fails`",
            ));
        }
        Ok(())
    }

    /// Returns whether the bullet is valid and would change a node that has no other bullets.
    fn would_have_effect(self) -> bool {
        let mut node = NodeDef::default();
        self.apply_to(&mut node).is_ok() && node != NodeDef::default()
    }
}

/// Returns the kind of bullet that a mistyped or misplaced line was probably meant to be, such as
/// `- Aproval: production`. Its label must resemble the bullet's, and its value must be valid.
pub fn intended_kind(line: &str) -> Option<BulletKind> {
    let (label, value) = split_label(list_item(line.trim_start()).unwrap_or(line))?;
    if label.len() > MAX_LABEL_BYTES {
        return None;
    }
    let label = LabelKey::of(label);

    // A value that goes on after its command or its one word is a sentence, unless it lists nodes.
    let is_bare_value = value.trim_end_matches('.').ends_with('`') || words(value).count() == 1;
    BulletKind::VARIANTS.iter().copied().find(|&kind| {
        (is_bare_value || kind == BulletKind::Needs)
            && kind.resembles(&label)
            && NodeBullet { kind, value }.would_have_effect()
    })
}

/// Splits `**Tier:** cheap` at its colon, and trims the value of the label's closing emphasis.
fn split_label(text: &str) -> Option<(&str, &str)> {
    let (label, value) = text.split_once(':')?;
    Some((label, value.trim_start_matches(['*', '_']).trim()))
}

fn is_acceptance(value: &str) -> bool {
    LabelKey::of(value) == "acceptance"
}

fn parse_tier_value(value: &str) -> Result<Tier, BulletError> {
    words(value).next().and_then(parse_tier).ok_or_else(|| {
        BulletError::new(
            format!("{value:?} is not a tier"),
            "use cheap, mid or reasoning",
        )
    })
}

/// Returns the class that the value starts with, or `None` if it says that no approval is needed.
fn parse_approval(value: &str) -> Result<Option<ApprovalClass>, BulletError> {
    let word = words(value).next().unwrap_or_default();
    if is_one_of(word, &["none", "automatic"]) {
        return Ok(None);
    }
    match ApprovalClass::VARIANTS
        .iter()
        .find(|class| word.eq_ignore_ascii_case(class.into_str()))
    {
        Some(class) => Ok(Some(*class)),
        None => Err(BulletError::new(
            format!("{value:?} is not a class of approval"),
            "use operator, migration or production",
        )),
    }
}

/// Reads a list of nodes, such as `1, 2`, `nodes 1 and 3-4 (the scans)` or `none`.
fn parse_needs(value: &str) -> Result<Vec<u32>, BulletError> {
    let list = plain_text(before_first(value, '('))
        .to_ascii_lowercase()
        .replace("and", ",")
        .replace("node", " ");

    let mut needs = Vec::new();
    for part in list.split([',', ' ', ';', '&', '[', ']']) {
        let part = part.trim_end_matches('.');
        // The `s` is what is left of `nodes`.
        if matches!(part, "" | "s" | "none" | "nothing") {
            continue;
        }
        let (numbers, rest) = leading_node_numbers(part);
        if numbers.is_empty() || !rest.is_empty() {
            return Err(BulletError::new(
                format!("{value:?} is not a list of nodes"),
                "write `Needs: 1, 2` or `Needs: none`",
            ));
        }
        needs.extend(numbers);
    }
    Ok(needs)
}

/// Returns the code span that the value starts with. Any other value is an error, since prose must
/// never be run, and a command must never be skipped in silence.
pub fn parse_command(value: &str) -> Result<String, BulletError> {
    let (backticks, rest) = split_leading(value, |c| c == '`');
    let (command, after_span) = rest.split_once(backticks).unwrap_or_default();
    let command = command.trim();

    if backticks.is_empty() || command.is_empty() {
        return Err(BulletError::new(
            "this bullet does not start with a command",
            "put one between backticks on this line, or use another label for prose",
        ));
    }
    if after_span.contains('`') {
        return Err(BulletError::new(
            "this bullet has several commands",
            "give it one, and join them with &&",
        ));
    }
    Ok(command.into())
}
