//! Dates the copies of a watched run, so that the newest can be picked.
//!
//! A clone or a checkout gives every file a new time. So a file's time counts only for content that
//! git does not have, and anything else is dated by the commit that wrote it.

use std::cmp::Reverse;
use std::path::Path;

use chrono::TimeDelta;

use super::{DiskCopy, RunCopies};
use crate::board::context::{LazyRepo, ReadContext};
use crate::board::survey::BranchCopy;
use crate::git::ContentId;
use crate::git::history::DatedFolder;
use crate::model::{RunId, Time};
use crate::sources::files::{Committed, Disk, FileSource};

/// When git checks a folder out, it writes all the files within this long of each other.
const CHECKOUT_SPAN: TimeDelta = TimeDelta::seconds(2);

/// One copy of a run that the board might show.
pub struct RunCopy<'a> {
    pub place: CopyPlace<'a>,
    pub changed_at: Time,
    /// The committed version of the folder, if the copy is exactly that. It is `None` for a copy
    /// that is untracked or edited.
    pub tree: Option<ContentId>,
    /// The copy is new work, and not something that a branch has inherited.
    is_new_work: bool,
}

#[derive(Clone, Copy)]
pub enum CopyPlace<'a> {
    OnDisk {
        /// The copy's position in [`RunCopies::on_disk`].
        index: usize,
        /// The commit that is checked out there has the run's folder.
        is_tracked: bool,
    },
    InGit(&'a BranchCopy),
}

impl<'a> RunCopy<'a> {
    pub fn of_branch(copy: &'a BranchCopy) -> Self {
        Self {
            place: CopyPlace::InGit(copy),
            changed_at: copy.version.committed_at,
            tree: Some(copy.version.folder.tree),
            is_new_work: copy.is_changed_on_branch(),
        }
    }

    fn uncommitted(place: CopyPlace<'a>, changed_at: Time) -> Self {
        Self {
            place,
            changed_at,
            tree: None,
            is_new_work: true,
        }
    }
}

/// Returns the newest copy. New work wins a tie, and after that the first in the list: a copy on
/// disk, and then the base's.
pub fn newest<'c, 'a>(copies: &'c [RunCopy<'a>]) -> Option<&'c RunCopy<'a>> {
    // Among equals, `min_by_key` returns the first, and `max_by_key` would return the last.
    copies
        .iter()
        .min_by_key(|copy| Reverse((copy.changed_at, copy.is_new_work)))
}

/// The result of comparing a folder on disk with one committed version of it.
#[derive(Clone, Copy)]
pub struct EditCheck {
    tree: ContentId,
    /// When the newest file that differs was written, if any differs.
    edited_at: Option<Time>,
}

impl RunCopies {
    /// Returns the copies on disk, and then those in git that no checkout stands for already.
    pub(super) fn candidates<'a>(
        &mut self,
        id: &RunId,
        branch_copies: &'a [BranchCopy],
        context: &ReadContext,
        repo: &LazyRepo,
    ) -> Vec<RunCopy<'a>> {
        let is_in_several_checkouts = self.on_disk.len() > 1;
        let mut copies = Vec::new();
        let mut checked_out_trees = Vec::new();

        for (index, disk_copy) in self.on_disk.iter_mut().enumerate() {
            if disk_copy.folder.claims.is_none() {
                continue;
            }
            let at_head = context.survey.refs.version_at_head(&disk_copy.root, id);
            let at_head = at_head
                .filter(|version| version.folder.path.as_os_str() == disk_copy.path.as_os_str());
            let place = CopyPlace::OnDisk {
                index,
                is_tracked: at_head.is_some(),
            };
            let Some(at_head) = at_head else {
                copies.push(RunCopy::uncommitted(place, disk_copy.written_at()));
                continue;
            };
            let tree = at_head.folder.tree;
            checked_out_trees.push(tree);

            // An edit must not be missed if another copy competes, or a decision depends on it.
            let is_this_version = |copy: &BranchCopy| copy.version.folder.tree == tree;
            let needs_certainty = is_in_several_checkouts
                || !branch_copies.iter().all(is_this_version)
                || branch_copies.iter().any(BranchCopy::is_changed_on_branch)
                || context.decisions.contains_key(id);
            copies.push(match disk_copy.edited_at(at_head, needs_certainty, repo) {
                Some(edited_at) => RunCopy::uncommitted(place, edited_at),
                None => RunCopy {
                    place,
                    changed_at: at_head.committed_at,
                    tree: Some(tree),
                    is_new_work: branch_copies
                        .iter()
                        .any(|copy| copy.is_changed_on_branch() && is_this_version(copy)),
                },
            });
        }

        let only_in_git = branch_copies
            .iter()
            .filter(|copy| !checked_out_trees.contains(&copy.version.folder.tree));
        copies.extend(only_in_git.map(RunCopy::of_branch));
        copies
    }
}

impl DiskCopy {
    /// Returns when the newest file was written. A folder without files is dated by its own time.
    fn written_at(&self) -> Time {
        if let Some((_oldest, newest)) = self.folder.modified_range() {
            return newest;
        }
        let metadata = self.root.join(&self.path).metadata();
        let modified = metadata.and_then(|metadata| metadata.modified());
        modified.map(Time::from).unwrap_or_default()
    }

    /// Returns when the newest file that differs from the `committed` version was written.
    ///
    /// Comparing means hashing the files. Unless the caller `needs_certainty`, that is skipped for
    /// a run that has ended and whose files were all written at once, as by a checkout.
    fn edited_at(
        &mut self,
        committed: &DatedFolder,
        needs_certainty: bool,
        repo: &LazyRepo,
    ) -> Option<Time> {
        let (oldest, newest) = self.folder.modified_range()?;
        if newest <= committed.committed_at {
            return None;
        }
        let claims = self.folder.claims.as_ref();
        let has_ended = claims.is_some_and(|claims| claims.verdict.is_some());
        if !needs_certainty && has_ended && newest - oldest < CHECKOUT_SPAN {
            return None;
        }

        let tree = committed.folder.tree;
        if let Some(check) = self.edit_check
            && check.tree == tree
        {
            return check.edited_at;
        }

        let committed_files = Committed::folder(repo.get()?, &committed.folder).ok()?;
        let edited_at = self
            .folder
            .modified_times()
            .filter(|(_, written_at)| *written_at > committed.committed_at)
            .filter(|(path, _)| !self.is_same_in(&committed_files, path))
            .map(|(_, written_at)| written_at)
            .max();
        self.edit_check = Some(EditCheck { tree, edited_at });
        edited_at
    }

    fn is_same_in(&self, committed_files: &Committed, path: &Path) -> bool {
        let content = Disk(&self.root).read(path);
        content.is_ok_and(|content| committed_files.has_content(path, &content))
    }
}
