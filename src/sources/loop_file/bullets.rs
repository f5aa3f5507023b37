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
use super::inputs::InputScope;
use crate::model::{
    ApprovalClass, ChildLoop, MAX_OWN_ATTEMPTS, MAX_PANEL, NodeDef, NodeKind, Tier,
};
use crate::sources::numbers::leading_node_numbers;
use crate::sources::text::{
    LabelKey, before_first, is_one_of, list_item, plain_text, split_leading, words,
};

/// Until a required input has a value, a bullet is read with the first of these that suits it. The
/// numbers are the greatest that bullets take, so that a bound is never understated.
const STAND_INS: [&str; 7] = ["100", "10", "7", "lower", "mid", "operator", "project"];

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
    pub fn key(self) -> LabelKey {
        LabelKey::of(self.into_str())
    }

    /// Whether a second such bullet on a node could only undo the first.
    pub fn is_single(self) -> bool {
        matches!(
            self,
            Self::Tier
                | Self::Repeat
                | Self::Until
                | Self::ForEach
                | Self::Measure
                | Self::Review
                | Self::Attempts
        )
    }

    /// Whether its value may go on in prose, in which a `$` need not start an input's name.
    fn allows_prose(self) -> bool {
        matches!(
            self,
            Self::Approval | Self::Check | Self::Run | Self::Needs | Self::Tier | Self::Skip
        )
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

    /// Fills in the inputs that the bullet names, and sets on the node what it then says.
    pub fn fill_and_apply(
        self,
        inputs: &InputScope,
        node: &mut NodeDef,
    ) -> Result<(), BulletError> {
        let filled = inputs.fill(self.value, None)?;
        if let Some(name) = filled.undeclared
            && !self.kind.allows_prose()
        {
            return Err(BulletError::new(
                format!("{name} is not an input of this loop"),
                "declare it under `inputs:` in the front matter; backticks keep a `$` as it is",
            ));
        }
        let kind = self.kind;
        let apply = |value: &str, node: &mut NodeDef| {
            NodeBullet {
                kind,
                value: value.trim(),
            }
            .apply_to(node)
        };
        if filled.is_incomplete && kind == BulletKind::Loop && node.kind == NodeKind::Agent {
            let (name, rest) = filled.text.split_once(',').unwrap_or((&filled.text, ""));
            node.kind = NodeKind::Loop(ChildLoop {
                name: name.into(),
                is_separate: LabelKey::of(rest) == "separate",
            });
            return Ok(());
        }
        let mut text = filled.text;
        if filled.is_incomplete && apply(&text, &mut node.clone()).is_err() {
            let mut guesses = STAND_INS
                .iter()
                .filter_map(|guess| Some(inputs.fill(self.value, Some(guess)).ok()?.text));
            text = guesses
                .find(|guess| apply(guess, &mut node.clone()).is_ok())
                .unwrap_or(text);
        }
        apply(&text, node).map_err(|mut error| {
            if !filled.names.is_empty() {
                error.cause = format!(
                    "with the input {} filled in, {}",
                    filled.names.join(" and "),
                    error.cause
                );
            }
            error
        })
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
            BulletKind::Halt => flow_bullets::apply_halt(value, node)?,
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
}

/// Splits `**Tier:** cheap` at its colon, and trims the value of the label's closing emphasis.
pub fn split_label(text: &str) -> Option<(&str, &str)> {
    let (label, value) = text.split_once(':')?;
    // A star after a space is the value's own, as in `Writes: *.md`.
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
