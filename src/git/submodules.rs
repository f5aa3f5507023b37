//! Checks out the submodules of a worktree or a clean room.
//!
//! A submodule is cloned from the operator's copy of it where that has the commit, which needs
//! neither the network nor a password.

use std::path::{Path, PathBuf};

use super::program::Git;
use super::{Repo, tree};
use crate::log::OrLog;
use crate::{Error, Result};

/// The file that says where each submodule comes from.
pub const SUBMODULES_FILE: &str = ".gitmodules";

/// Checks out the submodules that the index of the checkout at `folder` has, and theirs in turn.
/// `original` is the operator's repository, or the submodule of that which the folder stands for.
pub fn check_out(folder: &Path, original: Option<&Repo>) -> Result<()> {
    if !folder.join(SUBMODULES_FILE).is_file() {
        return Ok(());
    }
    let repo = Repo::open(folder)?;
    for submodule in repo.raw().submodules()? {
        let (Ok(name), Some(commit)) = (submodule.name(), submodule.index_id()) else {
            continue;
        };
        let path = submodule.path();
        if submodule.url_bytes().is_none() {
            continue;
        }
        let local_copy = original
            .and_then(|original| open_copy(original, name, path))
            .filter(|copy| tree(copy, &commit.into()).is_ok());

        let mut git = Git::at(folder)
            .without_hooks()
            .env("GIT_TERMINAL_PROMPT", "0");
        if let Some(copy) = &local_copy {
            // A URL makes git copy the objects. It would otherwise link them, for a check to spoil.
            let url = format!("file://{}", copy.git_dir().display());
            git = git
                .config("protocol.file.allow=always")
                .config(format!("submodule.{name}.active=true"))
                .config(format!("submodule.{name}.url={url}"))
                .args(["submodule", "update"]);
        } else {
            if let Some(url) = original.and_then(origin_url) {
                git = git.config(format!("remote.origin.url={url}"));
            }
            git = git.args(["submodule", "update", "--init"]);
        }
        git.args(["--quiet", "--"])
            .arg(path)
            .run()
            .map_err(|error| {
                let path = path.display();
                Error::new(format!(
                    "the submodule {path} cannot be checked out:\n{error}"
                ))
                .hint(
                    "run `git submodule update --init --recursive` in your checkout; \
                     if a run made that commit, first push it from the run's worktree",
                )
            })?;
        check_out(&folder.join(path), local_copy.as_ref())?;
    }
    Ok(())
}

/// Removes the submodules' addresses from a clean room, since one may hold a password.
pub fn forget_addresses(folder: &Path) {
    if !folder.join(SUBMODULES_FILE).is_file() {
        return;
    }
    let script =
        r#"git config remote.origin.url . && git -C "$toplevel" config "submodule.$name.url" ."#;
    Git::at(folder)
        .args(["submodule", "--quiet", "foreach", "--recursive"])
        .arg(script)
        .run()
        .or_log("remove the submodules' addresses");
}

fn open_copy(original: &Repo, name: &str, path: &Path) -> Option<Repo> {
    let places: [Option<PathBuf>; 2] = [
        Some(original.git_dir().join("modules").join(name)),
        original.checkout().map(|checkout| checkout.join(path)),
    ];
    places
        .iter()
        .flatten()
        .find_map(|place| Repo::open(place).ok())
}

/// A submodule's address may be relative to this one.
fn origin_url(repo: &Repo) -> Option<String> {
    let config = repo.raw().config().ok()?;
    config.get_string("remote.origin.url").ok()
}
