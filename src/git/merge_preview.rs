//! Works out what merging a branch would do, without merging it.
//!
//! That answers two questions: which files would conflict, and whether the work has landed
//! already. Work has landed if merging it into some first-parent commit of the base would change
//! nothing. This also finds a squash whose files the base has since rewritten.
//!
//! The merges are tried file by file in memory, so they write no object and run no merge driver.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use git2::{Blob, Delta, MergeFileInput, ObjectType, Oid, Tree};

use super::edits::{self, Edit, EntryVersion};
use super::history::{self, Parents};
use super::{Repo, contains, diff, oid, oids};
use crate::Result;
use crate::config::StateDirs;
use crate::model::ObjectId;

/// A branch may get more commits after it was squashed, so the search also tries this many of its
/// earlier states.
const MAX_BRANCH_STATES: usize = 50;

/// What merging one edit would do to the base's file.
#[derive(Debug, Clone, Copy, PartialEq)]
enum MergeEffect {
    Nothing,
    Change,
    Conflict,
}

/// Tries a branch's edits against a tree of the base. It can go on to later trees of the base, and
/// keeps what it has learned from the earlier ones.
struct MergePreview<'r> {
    repo: &'r Repo,
    /// The tree at which the branch left the base.
    fork: &'r Tree<'r>,
    /// The paths to which the base has moved files that the branch edits.
    renamed: HashMap<PathBuf, PathBuf>,
    /// The results of text merges, by the fork's, the base's and the branch's blob.
    text_merges: HashMap<[Oid; 3], MergeEffect>,
    /// The files that have been looked up in the base's current tree.
    base_files: HashMap<PathBuf, Option<EntryVersion>>,
}

impl<'r> MergePreview<'r> {
    fn new(repo: &'r Repo, fork: &'r Tree<'r>) -> Self {
        Self {
            repo,
            fork,
            renamed: HashMap::new(),
            text_merges: HashMap::new(),
            base_files: HashMap::new(),
        }
    }

    /// This must be called before the edits are tried against another tree of the base.
    fn forget_base_files(&mut self) {
        self.base_files.clear();
    }

    fn changes_nothing(&mut self, edits: &[Edit], base: &Tree) -> bool {
        edits
            .iter()
            .all(|edit| self.effect(edit, base) == MergeEffect::Nothing)
    }

    fn effect(&mut self, edit: &Edit, base: &Tree) -> MergeEffect {
        let in_base = self.base_version(edit, base);
        if in_base == edit.new {
            return MergeEffect::Nothing;
        }
        if in_base == edit.old {
            return MergeEffect::Change;
        }
        // Both sides have changed the file. If either added or removed it, no text merge can help.
        let (Some(at_fork), Some(in_base), Some(on_branch)) = (edit.old, in_base, edit.new) else {
            return MergeEffect::Conflict;
        };

        let blobs = [at_fork.id, in_base.id, on_branch.id];
        let text_effect = *self
            .text_merges
            .entry(blobs)
            .or_insert_with(|| merge_text(self.repo, blobs).unwrap_or(MergeEffect::Conflict));
        let changes_mode = on_branch.mode != at_fork.mode && on_branch.mode != in_base.mode;
        if text_effect == MergeEffect::Nothing && changes_mode {
            return MergeEffect::Change;
        }
        text_effect
    }

    /// Returns the base's version of the edited file, which the base may have renamed.
    fn base_version(&mut self, edit: &Edit, base: &Tree) -> Option<EntryVersion> {
        if let Some(version) = self.base_files.get(&edit.path) {
            return *version;
        }

        let mut version = file_at(base, &edit.path);
        if version.is_none() && !edit.adds_file() && !edit.removes_file() {
            version = file_at(base, self.path_in_base(&edit.path, base));
        }
        self.base_files.insert(edit.path.clone(), version);
        version
    }

    /// Returns where the base has moved a file. Finding renames is slow, so a file that was not
    /// moved is remembered too, with its own path.
    fn path_in_base(&mut self, path: &Path, base: &Tree) -> &Path {
        if !self.renamed.contains_key(path) {
            self.find_renames(base);
        }
        self.renamed
            .entry(path.to_owned())
            .or_insert_with(|| path.to_owned())
    }

    fn find_renames(&mut self, base: &Tree) {
        let Ok(diff) = diff::with_renames(self.repo, Some(self.fork), base) else {
            return;
        };
        for delta in diff.deltas() {
            if delta.status() == Delta::Renamed
                && let Some(old_path) = delta.old_file().path()
                && let Some(new_path) = delta.new_file().path()
            {
                self.renamed.insert(old_path.into(), new_path.into());
            }
        }
    }
}

fn file_at(tree: &Tree, path: &Path) -> Option<EntryVersion> {
    let entry = tree.get_path(path).ok()?;
    if entry.kind() == Some(ObjectType::Tree) {
        return None;
    }
    Some(EntryVersion {
        id: entry.id(),
        mode: entry.filemode(),
    })
}

/// Merges three versions of a file line by line. Returns `None` if git2 cannot read or merge them.
fn merge_text(repo: &Repo, [at_fork, in_base, on_branch]: [Oid; 3]) -> Option<MergeEffect> {
    let at_fork = repo.raw().find_blob(at_fork).ok()?;
    let in_base = repo.raw().find_blob(in_base).ok()?;
    let on_branch = repo.raw().find_blob(on_branch).ok()?;
    let [ancestor, ours, theirs] = [&at_fork, &in_base, &on_branch].map(merge_input);
    let merged = git2::merge_file(&ancestor, &ours, &theirs, None).ok()?;

    Some(if !merged.is_automergeable() {
        MergeEffect::Conflict
    } else if merged.content() == in_base.content() {
        MergeEffect::Nothing
    } else {
        MergeEffect::Change
    })
}

fn merge_input<'b>(blob: &'b Blob) -> MergeFileInput<'b> {
    let mut input = MergeFileInput::new();
    input.content(blob.content());
    input
}

/// One commit of a branch, with all the work from the fork up to it.
struct BranchState {
    commit: Oid,
    edits: Vec<Edit>,
}

/// The search for a branch's work in the base, where a squash or a rebase may have put it. When
/// the base grows, only its new commits are searched.
#[derive(Default)]
pub struct SquashSearch {
    /// The base's tips at the last search.
    searched_tips: Vec<Oid>,
    /// The branch's latest commit whose work has all landed.
    landed: Option<Oid>,
}

impl SquashSearch {
    /// Returns the latest commit between `fork` and `tip` whose work has all landed in the base.
    pub fn latest_landed(
        &mut self,
        repo: &Repo,
        dirs: &StateDirs,
        base_tips: &[ObjectId],
        fork: &ObjectId,
        tip: &ObjectId,
    ) -> Result<Option<ObjectId>> {
        let base_tips = oids(repo, base_tips)?;
        let fork = oid(repo, fork)?;
        let tip = oid(repo, tip)?;

        // If the base has lost commits, as after an undo, the earlier result may be wrong.
        let is_in_base = |old: &Oid| base_tips.iter().any(|new| contains(repo.raw(), *new, *old));
        if !self.searched_tips.iter().all(is_in_base) {
            *self = Self::default();
        }

        if self.landed != Some(tip) {
            let base_commits = self.unsearched_commits(repo, &base_tips, fork)?;
            if !base_commits.is_empty() {
                self.search(repo, dirs, &base_commits, fork, tip)?;
            }
        }
        self.searched_tips = base_tips;
        Ok(self.landed.map(ObjectId::from))
    }

    /// Returns the base's first-parent commits that no search has looked at yet, oldest first.
    fn unsearched_commits(&self, repo: &Repo, base_tips: &[Oid], fork: Oid) -> Result<Vec<Oid>> {
        let mut hidden = self.searched_tips.clone();
        hidden.push(fork);

        let mut commits = Vec::new();
        for base_tip in base_tips {
            let newest_first = history::ids_between(repo, &hidden, *base_tip, Parents::First)?;
            commits.extend(newest_first.into_iter().rev());
        }
        Ok(commits)
    }

    fn search(
        &mut self,
        repo: &Repo,
        dirs: &StateDirs,
        base_commits: &[Oid],
        fork: Oid,
        tip: Oid,
    ) -> Result<()> {
        let fork_tree = repo.raw().find_commit(fork)?.tree()?;
        let mut states = self.unlanded_states(repo, dirs, fork, &fork_tree, tip)?;
        let mut preview = MergePreview::new(repo, &fork_tree);

        for base_commit in base_commits {
            if states.is_empty() {
                break;
            }
            let base_tree = history::tree_of(repo, *base_commit)?;
            preview.forget_base_files();
            let has_landed =
                |state: &BranchState| preview.changes_nothing(&state.edits, &base_tree);
            if let Some(index) = states.iter().position(has_landed) {
                self.landed = Some(states[index].commit);
                // Only the branch's later states are left to look for.
                states.truncate(index);
            }
        }
        Ok(())
    }

    /// Returns the branch's latest states that are not known to have landed, newest first.
    fn unlanded_states(
        &self,
        repo: &Repo,
        dirs: &StateDirs,
        fork: Oid,
        fork_tree: &Tree,
        tip: Oid,
    ) -> Result<Vec<BranchState>> {
        let mut hidden = Vec::from_iter(self.landed);
        hidden.push(fork);
        let commits = history::between(repo, &hidden, tip, Parents::First)?;
        let is_record = |path: &Path| dirs.contains(path);

        let mut states: Vec<BranchState> = Vec::new();
        for commit in commits.iter().take(MAX_BRANCH_STATES) {
            let tree = commit.tree()?.id();
            let edits = edits::between_trees(repo, Some(fork_tree.id()), tree, &is_record)?;
            if !edits.is_empty() && states.last().is_none_or(|later| later.edits != edits) {
                states.push(BranchState {
                    commit: commit.id(),
                    edits,
                });
            }
            // The commits before a merge left the base at some other point than `fork`.
            if commit.parent_count() > 1 {
                break;
            }
        }
        Ok(states)
    }
}

impl Repo {
    /// Returns the files on which merging `tip` into `base`, which it left at `fork`, is expected to
    /// conflict.
    pub fn conflicts(
        &self,
        dirs: &StateDirs,
        fork: &ObjectId,
        base: &ObjectId,
        tip: &ObjectId,
    ) -> Result<Vec<PathBuf>> {
        let fork_tree = super::tree(self, fork)?;
        let base_tree = super::tree(self, base)?;
        let tip_tree = super::tree(self, tip)?.id();
        let cannot_conflict = |path: &Path| super::merge::is_merged_by_union(path, dirs);
        let edits = edits::between_trees(self, Some(fork_tree.id()), tip_tree, &cannot_conflict)?;

        let mut preview = MergePreview::new(self, &fork_tree);
        Ok(edits
            .into_iter()
            .filter(|edit| preview.effect(edit, &base_tree) == MergeEffect::Conflict)
            .map(|edit| edit.path)
            .collect())
    }

    /// Whether all of the work up to `tip` has landed in the base, by a squash or a rebase.
    pub fn has_squashed(&self, dirs: &StateDirs, base_tips: &[ObjectId], tip: &ObjectId) -> bool {
        history::latest_fork(self, base_tips, tip).is_some_and(|fork| {
            let landed = SquashSearch::default().latest_landed(self, dirs, base_tips, &fork, tip);
            landed.is_ok_and(|landed| landed.as_ref() == Some(tip))
        })
    }
}
