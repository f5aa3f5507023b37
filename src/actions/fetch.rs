//! Brings in the branches, and so the runs, of other machines.

use crate::board::Project;
use crate::git::program::Git;
use crate::git::refs::RECORDS_PREFIX;
use crate::log::OrLog;
use crate::model::first_line;
use crate::{Error, Result};

/// Fetches from every remote, and returns whether there was any.
pub fn fetch(project: &Project) -> Result<bool> {
    let remotes = project
        .location
        .open()
        .map(|repo| repo.remote_names())
        .unwrap_or_default();
    if remotes.is_empty() {
        return Ok(false);
    }

    let fetch = || {
        let options = ["fetch", "--no-write-fetch-head", "--no-recurse-submodules"];
        Git::at(&project.location.root).args(options)
    };
    fetch()
        .args(["--all", "--quiet"])
        .run_unattended()
        .map_err(|error| {
            Error::new(format!("{}: {}", project.name(), first_line(&error.cause)))
                .hint("try `git fetch` at a prompt")
        })?;

    // Git refuses to replace records that have gone further here, and still fetches the others.
    let records = format!("{RECORDS_PREFIX}*:{RECORDS_PREFIX}*");
    for remote in remotes {
        let git = fetch().args(["--no-tags", "--no-prune", "--", &remote, &records]);
        git.run_unattended().or_log("fetch the runs' records");
    }
    Ok(true)
}
