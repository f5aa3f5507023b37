//! Keeps a registry's credential from install scripts that a branch has changed, unless the operator
//! agrees.

use std::path::PathBuf;

use fs_err as fs;

use super::shell::Access;
use super::{Ask, CleanRoom};
use crate::Result;
use crate::git::Repo;
use crate::model::{ObjectId, list_some};
use crate::proof;

/// Package managers read their registries from these files in the home.
const REGISTRY_FILES: [&str; 13] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".config/pnpm/rc",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".config/uv/uv.toml",
    ".config/pypoetry/config.toml",
    ".config/pypoetry/auth.toml",
    ".config/go/env",
    ".cargo/config.toml",
    ".m2/settings.xml",
    ".bundle/config",
];

const CREDENTIAL_WORDS: [&str; 3] = ["_auth", "password", "token"];

/// Whether a setting's text seems to hold a credential.
pub(super) fn is_in(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let has_user = |address: &str| {
        address
            .split(['/', '\n'])
            .next()
            .is_some_and(|host| host.contains('@'))
    };
    CREDENTIAL_WORDS.iter().any(|word| text.contains(word))
        || text.split("://").skip(1).any(has_user)
}

impl CleanRoom {
    /// The registries' settings that a command gets: where each really is, and where it is seen.
    pub(super) fn registry_files(&self, access: Access) -> Vec<(PathBuf, PathBuf)> {
        let home = self.home();
        let mut files = Vec::new();
        for name in REGISTRY_FILES {
            let real = match (name.strip_prefix(".cargo/"), std::env::var_os("CARGO_HOME")) {
                (Some(in_cargo_home), Some(cargo_home)) => {
                    PathBuf::from(cargo_home).join(in_cargo_home)
                }
                _ => home.join(name),
            };
            if let Ok(text) = fs::read_to_string(&real)
                && (access == Access::Install || !is_in(&text))
            {
                files.push((real, home.join(name)));
            }
        }
        files
    }

    /// What the setup may reach when it runs on this tree.
    pub(super) fn setup_access(&self, repo: &Repo, tree: &ObjectId, ask: Ask) -> Result<Access> {
        let Some(setup) = &self.setup else {
            return Ok(Access::Online);
        };
        let has_credential = self.registry_files(Access::Install)
            != self.registry_files(Access::Online)
            || self.variables(Access::Install) != self.variables(Access::Online);
        // Without a sandbox, any command can read those files.
        if !has_credential || !self.sandbox.is_confined() {
            return Ok(Access::Install);
        }
        let scripts = proof::changed_install_scripts(repo, setup, &self.base, tree)?;
        if scripts.is_empty() {
            return Ok(Access::Install);
        }
        let question = format!(
            "the setup would run the changed install scripts in {} with the network and your registry's \
             credential; if you refuse, it runs without the credential",
            list_some(&scripts)
        );
        Ok(if ask(&question)? {
            Access::Install
        } else {
            Access::Online
        })
    }
}
