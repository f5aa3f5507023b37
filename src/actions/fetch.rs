//! Brings in the branches, and so the runs, of other machines.

use crate::board::Project;
use crate::git::program::Git;
use crate::model::first_line;
use crate::{Error, Result};

/// Returns whether there was a remote to fetch from.
pub fn fetch(project: &Project) -> Result<bool> {
    if !project
        .location
        .open()
        .is_ok_and(|repo| repo.remotes().is_ok_and(|all| !all.is_empty()))
    {
        return Ok(false);
    }
    let git = Git::at(&project.location.root).args([
        "fetch",
        "--all",
        "--quiet",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
    ]);
    let failed = |error: Error| {
        Error::new(format!("{}: {}", project.name(), first_line(&error.cause)))
            .hint("try `git fetch` at a prompt")
    };
    git.run_unattended().map(|()| true).map_err(failed)
}
