//! What the operator lets into the sandbox. This is stored: see docs/reference/stored-state.md.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    /// There is to be no sandbox at all.
    pub is_off: bool,
    /// The names of the variables that are passed on.
    pub env: BTreeSet<String>,
    /// The files and folders that may be read, as they were written in the settings.
    pub read: BTreeSet<PathBuf>,
    /// The ports of this machine that may be reached.
    pub ports: BTreeSet<u16>,
}

impl Allowance {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn add(&mut self, other: Self) {
        self.is_off |= other.is_off;
        self.env.extend(other.env);
        self.read.extend(other.read);
        self.ports.extend(other.ports);
    }

    /// The part of this allowance that `other` lacks.
    pub fn without(&self, other: &Self) -> Self {
        Self {
            is_off: self.is_off && !other.is_off,
            env: &self.env - &other.env,
            read: &self.read - &other.read,
            ports: &self.ports - &other.ports,
        }
    }

    /// The part of this allowance that `other` has too.
    pub fn shared_with(&self, other: &Self) -> Self {
        self.without(&self.without(other))
    }
}

/// Lists it, as in `$DATABASE_URL, ~/data, port 5432`.
impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if self.is_off {
            parts.push("no sandbox at all".to_owned());
        }
        parts.extend(self.env.iter().map(|name| format!("${name}")));
        parts.extend(self.read.iter().map(|path| path.display().to_string()));
        parts.extend(self.ports.iter().map(|port| format!("port {port}")));
        f.write_str(&parts.join(", "))
    }
}

/// Whether commands run in a sandbox.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    Confined,
    /// The text says why there is none.
    Unconfined(String),
}

impl fmt::Display for Confinement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Confined => f.write_str("confined"),
            Self::Unconfined(why) => write!(f, "not confined, since {why}"),
        }
    }
}
