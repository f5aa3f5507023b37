//! Lets only one of several processes tell of a thing that they have all seen.

use std::io;
use std::path::Path;
use std::time::Duration;

use fs_err as fs;

use crate::config::Config;
use crate::disk;
use crate::log::OrLog;
use crate::model::Fingerprint;

/// A console that was suspended sees a gate long after the others did.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// Returns whether this is the first claim to tell of the thing that `key` names. If that cannot be
/// known, it counts as the first, since to be told twice is better than not at all.
pub fn claim(config: &Config, key: &str) -> bool {
    let claimed = make_claim(&config.state_dir.join("notified"), key);
    claimed.or_log("claim a notice").unwrap_or(true)
}

fn make_claim(folder: &Path, key: &str) -> io::Result<bool> {
    disk::create_private_dir(folder)?;
    for entry in fs::read_dir(folder)?.flatten() {
        let made_at = entry.metadata().and_then(|metadata| metadata.modified());
        if made_at.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
            disk::remove_if_present(&entry.path())?;
        }
    }
    match fs::File::create_new(folder.join(Fingerprint::of(key).to_string())) {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error),
    }
}
