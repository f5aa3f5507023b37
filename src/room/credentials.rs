//! Keeps a registry's credential from install scripts that a branch has changed, unless the operator
//! agrees, and from every command of an agent's.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use fs_err as fs;

use super::shell::Access;
use super::{Ask, CleanRoom};
use crate::Result;
use crate::git::Repo;
use crate::model::{ObjectId, list_some};
use crate::rules::sensitive::{self, SensitiveKind};
use crate::{proof, secrets};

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

/// Files of these names have one setting to a line.
const LINE_FORMATS: [&str; 7] = [
    ".npmrc",
    ".yarnrc",
    "rc",
    "pip.conf",
    "env",
    "config",
    "config.worktree",
];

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
        || text.lines().any(is_bundlers_login)
}

/// Whether a project's file seems to hold a credential, by its name or by what is in it.
pub(super) fn may_be_in(file: &Path, content: &[u8]) -> bool {
    let text = String::from_utf8_lossy(content);
    sensitive::kind(file) == Some(SensitiveKind::Secrets)
        || is_in(&text)
        || !secrets::find(&text).is_empty()
}

/// Bundler keeps a login under its host's name, as in `bundle_gems__example__com: "me:word"`.
fn is_bundlers_login(line: &str) -> bool {
    let key = line.split(':').next().unwrap_or_default();
    let is_other_setting = ["mirror__", "build__", "local__", "gem__"]
        .iter()
        .any(|setting| key.starts_with(&format!("bundle_{setting}")));
    key.starts_with("bundle_") && key.contains("__") && !is_other_setting
}

/// The wanted variables that have a login in an address, each without that login.
pub(super) fn censored_addresses(is_wanted: impl Fn(&str) -> bool) -> Vec<(OsString, String)> {
    let mut variables = Vec::new();
    for (name, value) in std::env::vars_os() {
        let value = value.to_string_lossy();
        let censored = without_logins(&value);
        if is_wanted(&name.to_string_lossy()) && censored != value && !is_in(&censored) {
            variables.push((name, censored));
        }
    }
    variables
}

/// Returns the text of a settings file without its credentials. Nothing is left of a file in whose
/// format a credential cannot be told from the rest.
pub(super) fn censor(file: &Path, text: &str) -> String {
    let name = file.file_name().and_then(OsStr::to_str).unwrap_or_default();
    if name.ends_with(".toml") && name != "auth.toml" {
        let mut table: toml::Table = without_logins(text).parse().unwrap_or_default();
        censor_table(&mut table);
        return table.to_string();
    }
    if name.ends_with(".xml") {
        return "<settings/>\n".into();
    }
    if !LINE_FORMATS.contains(&name) {
        return String::new();
    }
    let text = without_logins(text);
    let lines = text.split_inclusive('\n');
    // A section's header stays, or its keys would join the section before it.
    lines
        .filter(|line| line.starts_with('[') || !is_secret_setting(line))
        .collect()
}

fn censor_table(table: &mut toml::Table) {
    table.retain(|key, value| {
        if let toml::Value::Table(inner) = value {
            censor_table(inner);
        }
        !is_secret_setting(&format!("{key} = {value}"))
    });
}

fn is_secret_setting(setting: &str) -> bool {
    let lowered = setting.to_ascii_lowercase();
    is_in(setting)
        || ["extraheader", "private key", "secret"]
            .iter()
            .any(|word| lowered.contains(word))
        || !secrets::find(setting).is_empty()
}

/// Takes the `user:password@` out of each address.
fn without_logins(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut censored = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let host_end = piece.find(['/', '\n', ' ']).unwrap_or(piece.len());
        let host_start = piece[..host_end].rfind('@').map_or(0, |at| at + 1);
        censored.extend(["://", &piece[host_start..]]);
    }
    censored
}

impl CleanRoom {
    /// The same room for a package's scripts. What the operator lets in for the tests is often a
    /// secret, so this keeps only the folders that may be tools or other code.
    pub(super) fn without_credentials(&self) -> Self {
        let home = self.home();
        let tools = self.path_entries();
        let mut room = self.clone();
        room.sandbox.allowance.env.clear();
        room.sandbox.allowance.read.retain(|listed| {
            let path = self.config.resolve(listed);
            let mut parts = path.strip_prefix(&home).unwrap_or(&path).iter();
            let is_hidden =
                parts.any(|part| part.as_encoded_bytes().starts_with(b".") && part != "..");
            tools.iter().any(|entry| entry.starts_with(&path)) || (path.is_dir() && !is_hidden)
        });
        room
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_censored_file_keeps_its_registry_and_loses_its_login() {
        for (file, text, kept) in [
            (
                ".npmrc",
                "registry=https://npm.test/\n//npm.test/:_authToken=hush\n",
                "registry=https://npm.test/",
            ),
            (
                "pip.conf",
                "[global]\nindex-url = https://me:hu@sh:hush@pip.test/simple\n",
                "https://pip.test/simple",
            ),
            (
                "config.toml",
                "[registries.own]\nindex = 'https://crates.test/'\ntoken = \'\'\'\nhush\'\'\'\n",
                "https://crates.test/",
            ),
            (
                ".git/config",
                "[remote \"o\"]\nurl = https://hush@git.test/a\n[http]\nextraHeader = hush\n",
                "https://git.test/a",
            ),
            (
                ".bundle/config",
                "BUNDLE_PATH: \"vendor\"\nBUNDLE_GEMS__TEST: \"me:hush\"\n",
                "BUNDLE_PATH",
            ),
            (".yarnrc.yml", "npmAuthToken: >-\n  hush\n", ""),
            ("settings.xml", "<password>\nhush\n</password>", "<settings"),
        ] {
            let censored = censor(file.as_ref(), text);
            assert!(is_in(text), "{file}");
            assert!(censored.contains(kept), "{file}: {censored}");
            assert!(!censored.contains("hush"), "{file}: {censored}");
        }
    }
}
