//! Puts the operator's version in place of the contract that waits at a step gate. It then waits
//! for approval as before, and no agent is called.

use std::sync::Arc;

use super::shared::action::{Confirmation, Done, Draft, PlannedAction};
use super::shared::session::DecisionSession;
use super::shared::{gate, names};
use crate::model::{Act, Criterion, Gate, one_line};
use crate::pages::{Page, Role, span};
use crate::rules::contract;
use crate::{Error, Result, secrets};

const FORM: &str = "Each criterion is a line such as `AC-1: what must hold`. Under it goes `$ ` and \
                    its command, unless you will try it yourself.";

#[derive(Debug)]
pub(super) struct EditContract {
    gate: Arc<Gate>,
    criteria: Vec<Criterion>,
}

impl EditContract {
    pub(super) fn prepare(gate: &Arc<Gate>) -> Result<Self> {
        let Some(criteria) = contract::at_gate(gate) else {
            return Err(Error::new("no contract waits for approval at this gate"));
        };
        Ok(Self {
            gate: gate.clone(),
            criteria,
        })
    }
}

impl PlannedAction for EditContract {
    fn question(&self) -> String {
        format!(
            "Save this as the contract of {}?",
            names::of_gate(&self.gate)
        )
    }

    fn draft(&self) -> Option<Draft> {
        Some(Draft {
            name: "the criteria",
            text: write(&self.criteria),
            is_the_point: true,
        })
    }

    fn fill_page(&self, page: &mut Page) {
        page.line([span(FORM, Role::Dim)]);
    }

    /// The contract is shown again before it is approved.
    fn needs_confirmation(&self) -> bool {
        false
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let criteria = match confirmation.text {
            Some(text) => read(&secrets::mask(text))?,
            None => self.criteria.clone(),
        };
        if criteria == self.criteria {
            return Ok("The contract is as it was.".to_owned().into());
        }
        let session = DecisionSession::open(self, confirmation)?;
        gate::require_unchanged(&session, &self.gate)?;
        session.record(&gate::decision(
            &session,
            &self.gate,
            Act::Edit { criteria },
        ))?;
        Ok("Saved the contract. It still waits for your approval."
            .to_owned()
            .into())
    }
}

fn write(criteria: &[Criterion]) -> String {
    let mut text = String::new();
    for Criterion {
        id,
        text: words,
        command,
    } in criteria
    {
        text += &format!("{id}: {words}\n");
        for line in command.iter().flat_map(|command| command.lines()) {
            text += &format!("  $ {line}\n");
        }
    }
    text
}

/// A line of words goes on with the criterion above it, unless that has had its command or a blank
/// line. A criterion that is given no id gets the next free one.
fn read(text: &str) -> Result<Vec<Criterion>> {
    let mut criteria: Vec<Criterion> = Vec::new();
    let mut is_open = false;
    for (line, number) in text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .zip(1..)
    {
        let refusal = |cause: &str| Error::new(format!("line {number}: {cause}")).hint(FORM);
        if let Some(line) = line.strip_prefix('$').map(str::trim) {
            let last = criteria
                .last_mut()
                .ok_or_else(|| refusal("this command belongs to no criterion"))?;
            match &mut last.command {
                _ if line.is_empty() || line.eq_ignore_ascii_case("manual") => {}
                Some(command) => command.extend(["\n", line]),
                None => last.command = Some(line.into()),
            }
            is_open = false;
        } else if line.is_empty() {
            is_open = false;
        } else {
            let (id, words) = split_id(line);
            if criteria
                .iter()
                .any(|earlier| !id.is_empty() && earlier.id.eq_ignore_ascii_case(id))
            {
                return Err(refusal(&format!("{id} is there twice")));
            }
            match criteria.last_mut() {
                Some(last) if id.is_empty() && is_open => {
                    last.text = one_line(&format!("{} {words}", last.text))
                }
                _ => criteria.push(Criterion {
                    id: id.into(),
                    text: one_line(words),
                    command: None,
                }),
            }
            is_open = true;
        }
    }
    name_the_rest(&mut criteria);

    if let Some(empty) = criteria.iter().find(|criterion| criterion.text.is_empty()) {
        return Err(Error::new(format!("{} does not say what must hold", empty.id)).hint(FORM));
    }
    if criteria.is_empty() {
        return Err(Error::new("the contract has no criterion").hint(FORM));
    }
    Ok(criteria)
}

/// Splits `AC-1: words`. The id is empty if the line starts with none.
fn split_id(line: &str) -> (&str, &str) {
    let is_id = |id: &str| id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    match line.split_once(':') {
        Some((id, words)) if is_id(id) && (words.is_empty() || words.starts_with(' ')) => {
            (id, words)
        }
        _ => ("", line),
    }
}

fn name_the_rest(criteria: &mut [Criterion]) {
    let taken: Vec<_> = criteria
        .iter()
        .map(|criterion| criterion.id.to_uppercase())
        .collect();
    let named = taken.iter().filter(|id| !id.is_empty()).count();
    let free_ids = (named + 1..)
        .map(|number| format!("AC-{number}"))
        .filter(|id| !taken.contains(id));
    let unnamed = criteria
        .iter_mut()
        .filter(|criterion| criterion.id.is_empty());
    for (criterion, id) in unnamed.zip(free_ids) {
        criterion.id = id;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_contract_is_read_as_people_type_it() {
        let typed = "\u{feff}AC-1: An empty basket\r\n  costs nothing\r\n$pytest -k empty\r\nRefunds work: all of them\r\n\r\nAC-3:\r\n It is quick\r\n $ manual\r\n";
        assert_eq!(
            write(&read(typed).unwrap()),
            "AC-1: An empty basket costs nothing\n  $ pytest -k empty\nAC-4: Refunds work: all of them\nAC-3: It is quick\n"
        );
    }

    #[test]
    fn a_contract_that_makes_no_sense_is_refused_with_its_line() {
        for (typed, cause) in [
            ("$ true", "line 1: this command belongs to no criterion"),
            ("AC-1: a\nac-1: b", "line 2: ac-1 is there twice"),
            ("AC-1:\n$ true", "AC-1 does not say what must hold"),
            (" \n", "the contract has no criterion"),
        ] {
            assert_eq!(read(typed).unwrap_err().cause, cause);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(200))]

        #[test]
        fn what_is_written_reads_back(parts in prop::collection::vec(("[a-z$:#]{1,5}( [a-z$:]{1,5}){0,3}", prop::option::of("t[a-z$: ]{0,9}e(\nt\\$x)?")), 1..5)) {
            let criteria: Vec<_> = parts
                .into_iter()
                .zip(1..)
                .map(|((text, command), number)| Criterion { id: format!("AC-{number}"), text, command })
                .collect();
            prop_assert_eq!(read(&write(&criteria)).unwrap(), criteria);
        }
    }
}
