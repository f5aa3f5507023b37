//! The settings of the sandbox in which setups, checks, hooks and command nodes run. See
//! docs/reference/clean-room.md.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Config;
use crate::model::Allowance;

/// A `[sandbox]` table. Only the user's has tables for single repositories.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    enabled: Option<bool>,
    env: Vec<String>,
    read: Vec<PathBuf>,
    ports: Vec<u16>,
    /// What holds for one repository, by the path of its checkout.
    repositories: BTreeMap<PathBuf, SandboxSettings>,
}

impl SandboxSettings {
    /// What this table lets in, apart from its tables for single repositories.
    pub fn allowance(&self) -> Allowance {
        Allowance {
            is_off: self.enabled == Some(false),
            env: self.env.iter().cloned().collect(),
            read: self.read.iter().cloned().collect(),
            ports: self.ports.iter().copied().collect(),
        }
    }

    /// Whether this table lets the variable in, for all repositories or for any one.
    pub fn lets_in(&self, variable: &str) -> bool {
        self.env.iter().any(|name| name == variable)
            || self.repositories.values().any(|one| one.lets_in(variable))
    }
}

impl Config {
    /// What the user's settings let into the sandbox of the repository at `checkout`.
    pub fn allowance(&self, checkout: &Path) -> Allowance {
        let settings = &self.settings.sandbox;
        let mut allowance = settings.allowance();
        for (path, for_repository) in &settings.repositories {
            if self.resolve(path).canonicalize().ok().as_deref() == Some(checkout) {
                allowance.add(for_repository.allowance());
                if let Some(is_enabled) = for_repository.enabled {
                    allowance.is_off = !is_enabled;
                }
            }
        }
        allowance
    }
}
