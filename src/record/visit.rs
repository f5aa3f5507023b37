//! What is remembered from one look at a repository to the next.
//!
//! Merely looking at a repository gives it no journal, so this is kept in the user's state folder
//! under a hash of the repository's path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::disk::{self, Readers};
use crate::git::Location;
use crate::model::{Fingerprint, Horizon, ObjectId, Time};

const FOLDER_NAME: &str = "visits";

/// Where the operator left off in one repository.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Visit {
    /// The time at which the operator last looked at the console.
    pub seen_at: Option<Time>,
    /// The point in the history at which the digest begins.
    pub horizon: Option<Horizon>,
    /// The half-typed answers to the digest's questions, by the commit that each is about.
    pub drafts: BTreeMap<ObjectId, String>,
}

impl Visit {
    /// Reads a repository's last visit. If there is none that can be read, the result is empty.
    pub fn read(state_dir: &Path, location: &Location) -> Self {
        std::fs::read(path(state_dir, location))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    /// Reads a repository's last visit, lets `edit` change it, and writes it back.
    pub fn change(
        state_dir: &Path,
        location: &Location,
        edit: impl FnOnce(&mut Self),
    ) -> Result<()> {
        let mut visit = Self::read(state_dir, location);
        edit(&mut visit);
        visit.drafts.retain(|_, text| !text.is_empty());

        let json = serde_json::to_vec(&visit)?;
        disk::create_private_dir(&state_dir.join(FOLDER_NAME))?;
        disk::write_atomically(&path(state_dir, location), &json, Readers::Owner)?;
        Ok(())
    }
}

fn path(state_dir: &Path, location: &Location) -> PathBuf {
    // All worktrees of a repository share one visit.
    let repo_path = location.common_dir.as_ref().unwrap_or(&location.root);
    let hash = Fingerprint::of(repo_path.as_os_str().as_encoded_bytes());
    state_dir.join(FOLDER_NAME).join(format!("{hash}.json"))
}
