//! Forwards `loopdeck audit` to [`crate::audit`], for as long as that command holds git2's trees.

use git2::Tree;

use super::Repo;
use crate::Result;
use crate::config::StateDirs;
use crate::model::Audit;

pub fn audit(repo: &Repo, dirs: &StateDirs, old: &Tree, new: &Tree) -> Result<Audit> {
    crate::audit::between(repo, dirs, &old.id().into(), &new.id().into())
}
