//! Settles the values of a loop's inputs, and reads the loop with them.

use super::find_loop::lock;
use crate::model::{Input, LockedLoop, LoopDef};
use crate::sources::loop_file::{InputValues, LoopSource};
use crate::{Error, Result, secrets};

/// A value goes in an environment variable, whose length the system limits.
const MAX_VALUE_BYTES: usize = 100_000;

/// A loop with the values of its inputs in its bullets.
pub struct FilledLoop {
    pub locked_loop: LockedLoop,
    /// Every input that has a value is here, also if that is its default.
    pub values: InputValues,
}

impl FilledLoop {
    /// Each of the `typed` values must be for one of the loop's inputs. Of those that are `inherited`
    /// from a parent, the loop takes the ones that it has a use for.
    pub fn new(source: &LoopSource, typed: &InputValues, inherited: &InputValues) -> Result<Self> {
        let mut locked_loop = lock(source, &InputValues::new())?;
        let definition = &locked_loop.definition;
        for (name, value) in typed {
            require_usable(definition, name, value)?;
        }

        let mut values = InputValues::new();
        for input in &definition.inputs {
            let given = typed
                .iter()
                .chain(inherited)
                .find(|(name, _)| input.is_named(name));
            let value = given.map(|(_, value)| value).or(input.default.as_ref());
            if let Some(value) =
                value.filter(|value| input.default.is_some() || !value.trim().is_empty())
            {
                values.insert(input.name.clone(), value.clone());
            }
        }
        if !values.is_empty() {
            locked_loop = lock(source, &values)?;
        }
        Ok(Self {
            locked_loop,
            values,
        })
    }

    /// The required inputs that have no value.
    pub fn missing(&self) -> impl Iterator<Item = &Input> {
        let inputs = self.locked_loop.definition.inputs.iter();
        inputs.filter(|input| !self.values.contains_key(&input.name))
    }

    pub fn require_complete(&self) -> Result<()> {
        let mut needs = Vec::new();
        let mut flags = Vec::new();
        for Input {
            name, description, ..
        } in self.missing()
        {
            flags.push(format!("--set {name}=VALUE"));
            needs.push(if description.is_empty() {
                name.clone()
            } else {
                format!("{name} ({description})")
            });
        }
        if needs.is_empty() {
            return Ok(());
        }
        let id = &self.locked_loop.definition.id;
        Err(Error::new(format!(
            "{id} needs a value for {}",
            needs.join(", and for ")
        ))
        .hint(format!(
            "give {}, or fill it in in the launcher",
            flags.join(" ")
        )))
    }
}

fn require_usable(definition: &LoopDef, name: &str, value: &str) -> Result<()> {
    if !definition.inputs.iter().any(|input| input.is_named(name)) {
        let names: Vec<_> = definition
            .inputs
            .iter()
            .map(|input| input.name.as_str())
            .collect();
        let hint = if names.is_empty() {
            "it has none; say what you want in the task".into()
        } else {
            format!("its inputs are {}", names.join(", "))
        };
        let cause = format!("{} has no input {:?}", definition.id, secrets::mask(name));
        return Err(Error::new(cause).hint(hint));
    }
    if value.len() > MAX_VALUE_BYTES || value.contains('\0') {
        let cause = format!("the input {name} is over {MAX_VALUE_BYTES} bytes, or is not text");
        return Err(Error::new(cause).hint("commit it as a file, and name that"));
    }
    Ok(())
}
