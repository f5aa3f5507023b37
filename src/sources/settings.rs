//! Reads `loopdeck.toml` as it counts: from the base's commit, with the operator's uncommitted edits
//! over it. So a run gets the same check whichever branch happens to be checked out.

use std::path::{Path, PathBuf};

use toml::Table;

use super::files::{Committed, FileSource};
use crate::config::{Config, REPO_SETTINGS, RepoSettings, parse_toml, read_toml};
use crate::git::Repo;
use crate::model::ObjectId;
use crate::{Error, Result};

/// One `loopdeck.toml`, with the keys that count.
pub struct SettingsFile {
    table: Table,
    path: PathBuf,
}

/// Reads the settings of the repository at `root`, and fills them in from the user's.
pub fn read(config: &Config, root: &Path) -> Result<RepoSettings> {
    let file = SettingsFile::read(config, root, Path::new(""))?;
    Ok(file.settings()?.with_users(config))
}

impl SettingsFile {
    /// Reads the file in one `folder` of the checkout at `root`. A missing file has no keys.
    pub fn read(config: &Config, root: &Path, folder: &Path) -> Result<Self> {
        // Only the checkout can say which branch the base is.
        let base_name = RepoSettings::read_with_users(config, root)?.base;
        let in_repo = folder.join(REPO_SETTINGS);
        let path = root.join(&in_repo);
        let on_disk: Table = read_toml(&path)?.unwrap_or_default();

        let Ok(repo) = Repo::open(root) else {
            return Ok(Self {
                table: on_disk,
                path,
            });
        };
        let Ok(Some((base, base_tip))) = repo.base(base_name.as_deref()) else {
            return Ok(Self {
                table: on_disk,
                path,
            });
        };
        let on_base = committed_text(&repo, Some(&base_tip), &in_repo);
        let checked_out = committed_text(&repo, repo.tip("HEAD").as_ref(), &in_repo);
        if on_base == checked_out {
            return Ok(Self {
                table: on_disk,
                path,
            });
        }

        let mut table = parse_committed(&on_base, &base, &in_repo)?;
        let checked_out: Table = toml::from_str(&checked_out).unwrap_or_default();
        for key in on_disk
            .keys()
            .chain(checked_out.keys())
            .map(String::as_str)
            .chain(["base"])
        {
            if key == "base" || on_disk.get(key) != checked_out.get(key) {
                match on_disk.get(key) {
                    Some(value) => table.insert(key.into(), value.clone()),
                    None => table.remove(key),
                };
            }
        }
        Ok(Self { table, path })
    }

    /// Reads the file at the top of the base's commit alone.
    pub fn of_commit(repo: &Repo, name: &str, commit: &ObjectId) -> Result<Self> {
        let path = PathBuf::from(REPO_SETTINGS);
        let table = parse_committed(&committed_text(repo, Some(commit), &path), name, &path)?;
        Ok(Self { table, path })
    }

    /// Unknown keys are ignored.
    pub fn settings(&self) -> Result<RepoSettings> {
        let settings = self.table.clone().try_into();
        settings.map_err(|error: toml::de::Error| Error::in_file(&self.path, error.message()))
    }

    pub fn require_known_keys(&self) -> Result<()> {
        RepoSettings::require_known_keys(&self.table, &self.path)
    }
}

fn committed_text(repo: &Repo, commit: Option<&ObjectId>, path: &Path) -> String {
    let files = commit.and_then(|commit| Committed::new(repo, commit).ok());
    files
        .and_then(|files| files.text(path).ok())
        .unwrap_or_default()
}

/// An error names the file as `<branch>:<path>`, with its line.
fn parse_committed(text: &str, branch: &str, path: &Path) -> Result<Table> {
    let name = PathBuf::from(format!("{branch}:{}", path.display()));
    parse_toml::<RepoSettings>(text, &name)?;
    parse_toml(text, &name)
}
