//! Brings in the branches, and so the runs, of other machines.

use crate::board::Project;
use crate::git::program::Git;
use crate::model::first_line;
use crate::{Error, Result};

/// Fetches from every remote, and returns whether there was any.
pub fn fetch(project: &Project) -> Result<bool> {
    let repo = project.location.open();
    if !repo.is_ok_and(|repo| repo.has_remotes()) {
        return Ok(false);
    }

    let git = Git::at(&project.location.root).args([
        "fetch",
        "--all",
        "--quiet",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
    ]);
    git.run_unattended().map_err(|error| {
        Error::new(format!("{}: {}", project.name(), first_line(&error.cause)))
            .hint("try `git fetch` at a prompt")
    })?;
    Ok(true)
}
