//! Where the digest began, and answers that are half typed. Looking at a digest gives the repository no
//! journal, so these are kept by its path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::journal::make_private;
use crate::Result;
use crate::error::AtPath;
use crate::git::Location;
use crate::model::{Fingerprint, Horizon, ObjectId};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Study {
    pub horizon: Option<Horizon>,
    pub drafts: BTreeMap<ObjectId, String>,
}

fn path(state_dir: &Path, location: &Location) -> PathBuf {
    let place = location.common_dir.as_ref().unwrap_or(&location.root);
    state_dir.join("digest").join(format!("{}.json", Fingerprint::of(place.as_os_str().as_encoded_bytes())))
}

impl Study {
    pub fn read(state_dir: &Path, location: &Location) -> Self {
        std::fs::read(path(state_dir, location))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    pub fn change(state_dir: &Path, location: &Location, change: impl FnOnce(&mut Self)) -> Result<()> {
        let (mut own, path, folder) =
            (Self::read(state_dir, location), path(state_dir, location), state_dir.join("digest"));
        change(&mut own);
        own.drafts.retain(|_, text| !text.is_empty());
        make_private(&folder)?;
        let file = tempfile::NamedTempFile::new_in(&folder).at(&folder)?;
        std::fs::write(&file, serde_json::to_vec(&own).map_err(std::io::Error::from)?).at(&path)?;
        file.persist(&path).map(drop).map_err(|error| error.error).at(&path)
    }
}
