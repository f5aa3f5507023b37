//! Who may carry out an action.

use std::io::IsTerminal;

use crate::{Error, Result, agent};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Authority {
    /// Even an agent may.
    Anyone,
    /// The operator or one of their scripts may, but no agent.
    Operator,
    /// Only the operator may, at a terminal. Whatever opens a gate or moves a branch needs this.
    Person,
}

impl Authority {
    /// Refuses unless whoever runs this process has the authority.
    pub fn require(self) -> Result<()> {
        match self {
            Self::Anyone => Ok(()),
            Self::Operator => require_operator(),
            Self::Person => require_person(),
        }
    }
}

/// Refuses if an agent has started this process. The operator's scripts pass.
pub fn require_operator() -> Result<()> {
    agent::refuse_any_agent("only a person decides")
}

/// Refuses unless the operator has started this process at a terminal.
pub fn require_person() -> Result<()> {
    require_operator()?;
    if !std::io::stdin().is_terminal() {
        let cause = "only a person decides, and this is not a terminal";
        return Err(Error::new(cause).hint("run it yourself, at a prompt"));
    }
    Ok(())
}
