//! Where a check ran. These types are part of the journal's format.

use serde::{Deserialize, Serialize};

use super::{Fingerprint, list_some};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub os: String,
    pub tools: Vec<ToolVersion>,
    /// The names of those that were set, and never their values.
    pub variables: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolVersion {
    pub name: String,
    pub version: String,
    /// Of the program's path, size and date, by which it can be told from another without running it.
    pub file: Fingerprint,
}

impl Environment {
    /// What is otherwise `here`.
    pub fn differences(&self, here: &Self) -> Vec<String> {
        let os = (self.os != here.os).then(|| format!("this is {}", here.os));
        let tools = self.tools.iter().filter_map(|own| {
            match here.tools.iter().find(|other| other.name == own.name) {
                Some(other) => {
                    (other.file != own.file).then(|| format!("{} is another program", own.name))
                }
                None => Some(format!("there is no {}", own.name)),
            }
        });
        let only = |a: &Self, b: &Self, what: &str| {
            let names: Vec<_> = a
                .variables
                .iter()
                .filter(|name| !b.variables.contains(name))
                .cloned()
                .collect();
            (!names.is_empty()).then(|| {
                format!(
                    "{} {} {what}",
                    list_some(&names),
                    if names.len() == 1 { "is" } else { "are" }
                )
            })
        };
        os.into_iter()
            .chain(tools)
            .chain(only(self, here, "not set"))
            .chain(only(here, self, "set"))
            .collect()
    }
}

impl std::fmt::Display for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.os)?;
        self.tools
            .iter()
            .try_for_each(|tool| write!(f, ", {} {}", tool.name, tool.version))?;
        if self.variables.is_empty() {
            Ok(())
        } else {
            write!(f, ", with {} set", list_some(&self.variables))
        }
    }
}
