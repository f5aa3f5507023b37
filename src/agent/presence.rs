//! Tells from the environment whether an agent has started this process.

use super::built_ins;
use crate::{Error, Result};

/// loopdeck sets this for every agent and command that it calls.
const RUN_VARIABLE: &str = "LOOPDECK_RUN";

/// Refuses, for the reason in `rule`, if one of loopdeck's own calls has started this process.
pub fn refuse_inside_run(rule: &str) -> Result<()> {
    refuse_if_set(RUN_VARIABLE, rule)
}

/// Refuses, for the reason in `rule`, if any agent has started this process, even the operator's own.
pub fn refuse_any_agent(rule: &str) -> Result<()> {
    refuse_inside_run(rule)?;
    for agent in built_ins() {
        refuse_if_set(agent.footprint().marker_variable, rule)?;
    }
    Ok(())
}

fn refuse_if_set(variable: &str, rule: &str) -> Result<()> {
    if std::env::var_os(variable).is_none() {
        return Ok(());
    }
    Err(Error::new(format!(
        "{rule}, and {variable} shows that an agent started this"
    ))
    .hint("the operator can do it from a terminal of their own"))
}
