//! Where a check ran. These types are stored: see docs/reference/stored-state.md.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Confinement, Fingerprint, list_some};

/// The things about a machine that may decide whether a check passes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    /// The system's name, release and architecture.
    pub os: String,
    pub tools: Vec<ToolVersion>,
    /// The names of the environment variables that were set. Their values are never kept.
    pub variables: Vec<String>,
    /// This is `None` for a check that ran in an agent's worktree, as those of format 2 did.
    #[serde(default)]
    pub confinement: Option<Confinement>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolVersion {
    pub name: String,
    pub version: String,
    /// A hash of the program's path, size and date, which tells it from another without running it.
    pub file: Fingerprint,
}

impl Environment {
    pub fn is_confined(&self) -> bool {
        self.confinement == Some(Confinement::Confined)
    }

    /// Says how the environment `here` differs from this one, in phrases such as `there is no node`.
    pub fn differences(&self, here: &Self) -> Vec<String> {
        let mut differences = Vec::new();
        if self.os != here.os {
            differences.push(format!("this is {}", here.os));
        }

        for tool in &self.tools {
            let name = &tool.name;
            match here.tools.iter().find(|local| local.name == *name) {
                Some(local) if local.file == tool.file => {}
                Some(_) => differences.push(format!("{name} is another program")),
                None => differences.push(format!("there is no {name}")),
            }
        }

        // A check gets few variables by design, so it is no news that more are set here.
        let mut unset: Vec<_> = self.variables.iter().map(String::as_str).collect();
        unset.retain(|name| !here.variables.iter().any(|set| set == name));
        if !unset.is_empty() {
            let verb = if unset.len() == 1 { "is" } else { "are" };
            differences.push(format!("{} {verb} not set", list_some(&unset)));
        }
        differences
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.os)?;
        for tool in &self.tools {
            write!(f, ", {} {}", tool.name, tool.version)?;
        }
        if !self.variables.is_empty() {
            write!(f, ", with {} set", list_some(&self.variables))?;
        }
        if let Some(confinement) = &self.confinement {
            write!(f, ", {confinement}")?;
        }
        Ok(())
    }
}
