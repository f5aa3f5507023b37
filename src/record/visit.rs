//! Where the digest began, answers that are half typed, and when the operator last looked. Looking gives the
//! repository no journal, so these are kept by its path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::disk::{self, Readers};
use crate::git::Location;
use crate::model::{Fingerprint, Horizon, ObjectId, Time};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Visit {
    pub seen_at: Option<Time>,
    pub horizon: Option<Horizon>,
    pub drafts: BTreeMap<ObjectId, String>,
}

fn path(state_dir: &Path, location: &Location) -> PathBuf {
    let place = location.common_dir.as_ref().unwrap_or(&location.root);
    state_dir.join("visits").join(format!(
        "{}.json",
        Fingerprint::of(place.as_os_str().as_encoded_bytes())
    ))
}

impl Visit {
    pub fn read(state_dir: &Path, location: &Location) -> Self {
        std::fs::read(path(state_dir, location))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    pub fn change(
        state_dir: &Path,
        location: &Location,
        change: impl FnOnce(&mut Self),
    ) -> Result<()> {
        let (mut own, path, folder) = (
            Self::read(state_dir, location),
            path(state_dir, location),
            state_dir.join("visits"),
        );
        change(&mut own);
        own.drafts.retain(|_, text| !text.is_empty());
        disk::create_private_dir(&folder)?;
        Ok(disk::write_atomically(
            &path,
            &serde_json::to_vec(&own)?,
            Readers::Owner,
        )?)
    }
}
