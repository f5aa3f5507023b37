//! Finds what lies in a worktree and in no commit, and removes a worktree without losing any of it.
//!
//! `git worktree remove` deletes ignored files without a word. Those that the setup made can be made
//! again. A file's name says nothing of who made it, so that is told from when it last changed.

use std::fs::Metadata;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fs_err as fs;

use super::{Workspace, WorktreeNote};
use crate::git::Repo;
use crate::git::program::{Git, split_status_entry};
use crate::model::list_some;
use crate::{Result, disk};

/// `git status --porcelain` gives ignored and untracked files these two statuses.
const IGNORED: &str = "!!";
const UNTRACKED: &str = "??";

/// A tool puts this file in a folder to say that all in there can be made again.
const CACHE_TAG: &str = "CACHEDIR.TAG";

/// A setup's files are kept out of commits one by one, so that a maker's file beside them is not.
/// Git slows down with each such rule, so a new folder with more files than this gets one rule.
const MAX_RULES_PER_FOLDER: usize = 200;

/// A file counts as text if it has no NUL within this many bytes, as it does for git.
const TEXT_SAMPLE_BYTES: u64 = 8_000;

/// The files of a worktree that its commit does not have as they are. The paths are as `git status`
/// gives them, so a folder's ends in `/`.
#[derive(Default)]
pub struct LooseFiles {
    pub edited: Vec<String>,
    untracked: Vec<String>,
    ignored: Vec<String>,
}

/// A time by the file system's own clock, in nanoseconds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct FileTime(i128);

impl FileTime {
    fn new(seconds: i64, nanoseconds: i64) -> Self {
        Self(i128::from(seconds) * 1_000_000_000 + i128::from(nanoseconds))
    }

    fn changed(metadata: &Metadata) -> Self {
        Self::new(metadata.ctime(), metadata.ctime_nsec())
    }

    /// A file with several names also counts as changed whenever another checkout links to it.
    fn written(metadata: &Metadata) -> Self {
        Self::new(metadata.mtime(), metadata.mtime_nsec())
    }
}

impl Workspace {
    /// Returns the edited, untracked and ignored files.
    pub fn loose_files(&self) -> Result<LooseFiles> {
        let entries = self
            .git()
            // A preview may look while a driver stages, and must not have the index locked then.
            .env("GIT_OPTIONAL_LOCKS", "0")
            .args(["status", "--porcelain", "-z", "--no-renames"])
            .args(["--untracked-files=normal", "--ignored=matching"])
            .arg("--ignore-submodules=none")
            .run_for_entries()?;

        let mut files = LooseFiles::default();
        for (status, path) in entries.iter().filter_map(|entry| split_status_entry(entry)) {
            match status {
                IGNORED => files.ignored.push(path.into()),
                UNTRACKED => files.untracked.push(path.into()),
                _ => files.edited.push(path.into()),
            }
        }
        Ok(files)
    }

    /// Reads the clock that dates this worktree's files.
    pub fn now(&self) -> Result<FileTime> {
        let probe = tempfile::tempfile_in(&self.git_dir)?;
        Ok(FileTime::changed(&probe.metadata()?))
    }

    /// Notes that whatever has appeared `since` is no agent's work, and keeps it out of commits.
    /// Everything else must be staged.
    pub fn disown_files_made(&self, since: FileTime) -> Result<()> {
        let mut excluded = Vec::new();
        for entry in self.loose_files()?.untracked {
            let mut files = Vec::new();
            self.walk(&entry, &mut |path, _| {
                files.push(path.to_string_lossy().into_owned())
            })?;
            if files.len() > MAX_RULES_PER_FOLDER || self.path.join(&entry).join(".git").exists() {
                excluded.push(entry);
            } else {
                excluded.extend(files);
            }
        }
        self.exclude(&excluded)?;

        let earlier = self.read_note(WorktreeNote::SetupTimes).unwrap_or_default();
        let times = format!("{earlier}{} {}\n", since.0, self.now()?.0);
        self.write_note(WorktreeNote::SetupTimes, &times)
    }

    fn walk(&self, entry: &str, visit: &mut dyn FnMut(&Path, &Metadata)) -> Result<()> {
        let top = self.path.join(entry.trim_end_matches('/'));
        Ok(disk::walk(&top, &mut |path, metadata| {
            visit(path.strip_prefix(&self.path).unwrap_or(path), metadata)
        })?)
    }

    /// The ignored files that no setup has made, or that have been changed since.
    pub fn agents_ignored_files(&self, files: &LooseFiles) -> Result<Vec<PathBuf>> {
        let note = self.read_note(WorktreeNote::SetupTimes).unwrap_or_default();
        let setups: Vec<_> = note.lines().filter_map(parse_times).collect();
        let is_from_setup = |metadata: &Metadata| {
            setups.iter().any(|setup| {
                setup.contains(&FileTime::changed(metadata))
                    || (metadata.nlink() > 1 && FileTime::written(metadata) < setup.end)
            })
        };

        let mut found = Vec::new();
        for entry in &files.ignored {
            self.walk(entry, &mut |path, metadata| {
                if !is_from_setup(metadata) {
                    found.push(path.to_owned());
                }
            })?;
        }
        found.sort();
        Ok(found)
    }

    /// Names what an agent may have meant as work, although no commit can hold it: ignored text
    /// files, and edits inside submodules. All else must be staged.
    pub fn left_out_files(&self) -> Result<Vec<String>> {
        let files = self.loose_files()?;
        let ignored = self.agents_ignored_files(&files)?;
        let caches = tagged_caches(&ignored);

        let mut left_out = Vec::new();
        for path in nested_repositories(self.git(), &self.path)? {
            if !is_all_on_its_remote(&self.path.join(&path)) {
                left_out.push(format!("the changes inside the submodule {path}"));
            }
        }
        for path in &ignored {
            if !is_below_any(path, &caches) && is_text(&self.path.join(path)) {
                left_out.push(path.to_string_lossy().into_owned());
            }
        }
        Ok(left_out)
    }

    /// Names the edited and untracked files that `is_saved` does not, and the nested repositories
    /// that have work of their own.
    pub fn uncommitted_paths(
        &self,
        files: &LooseFiles,
        is_saved: impl Fn(&Path) -> bool,
    ) -> Result<Vec<String>> {
        let mut paths = [&files.edited[..], &files.untracked].concat();
        paths.retain(|path| !is_saved(Path::new(path)));
        for path in nested_repositories(self.git(), &self.path)? {
            if !is_all_on_its_remote(&self.path.join(&path)) && !paths.contains(&path) {
                paths.push(path);
            }
        }
        Ok(paths)
    }

    /// Removes the worktree, after moving the ignored files that agents have written to `keep_in`.
    /// It stays if it has other loose files than those that `is_saved` names. Returns a sentence for
    /// the operator if anything stays or was moved.
    pub fn remove_if_nothing_lost(
        &self,
        repo: &Repo,
        keep_in: &Path,
        is_saved: impl Fn(&Path) -> bool,
    ) -> Result<Removal> {
        let files = self.loose_files()?;
        let would_be_lost = self.uncommitted_paths(&files, is_saved)?;
        if !would_be_lost.is_empty() {
            return Ok(Removal::Stays(format!(
                "{} stays, since it alone holds {}",
                self.path.display(),
                list_some(&would_be_lost)
            )));
        }

        let kept = self.move_ignored_files(&files, keep_in)?;
        self.remove(repo)?;
        Ok(Removal::Removed(kept))
    }

    /// A build's output may be huge, so of a folder that a tool has tagged as a cache only the text
    /// is kept. Returns a sentence on the files that look like somebody's writing.
    fn move_ignored_files(&self, files: &LooseFiles, keep_in: &Path) -> Result<Option<String>> {
        let ignored = self.agents_ignored_files(files)?;
        let caches = tagged_caches(&ignored);
        let folder = unused_path(keep_in);

        let mut written = Vec::new();
        for path in &ignored {
            let is_text = is_text(&self.path.join(path));
            let is_cached = is_below_any(path, &caches);
            if is_text || !is_cached {
                disk::create_parent(&folder.join(path))?;
                fs::rename(self.path.join(path), folder.join(path))?;
            }
            if is_text && !is_cached {
                written.push(path.to_string_lossy());
            }
        }
        Ok((!written.is_empty()).then(|| {
            format!(
                "git ignores {}, which is kept in {}",
                list_some(&written),
                folder.display()
            )
        }))
    }
}

/// What became of a worktree that was to be removed.
pub enum Removal {
    /// It may come with a sentence on the files that were kept.
    Removed(Option<String>),
    /// The sentence says why.
    Stays(String),
}

impl Removal {
    pub fn remark(self) -> Option<String> {
        match self {
            Self::Removed(kept) => kept,
            Self::Stays(why) => Some(why),
        }
    }
}

fn parse_times(line: &str) -> Option<std::ops::Range<FileTime>> {
    let (start, end) = line.split_once(' ')?;
    Some(FileTime(start.parse().ok()?)..FileTime(end.parse().ok()?))
}

/// Adds `-2`, `-3` and so on to a path that is taken.
fn unused_path(wanted: &Path) -> PathBuf {
    let mut path = wanted.to_owned();
    for number in 2.. {
        if !path.exists() {
            break;
        }
        path = PathBuf::from(format!("{}-{number}", wanted.display()));
    }
    path
}

fn tagged_caches(files: &[PathBuf]) -> Vec<&Path> {
    let tags = files.iter().filter(|path| path.ends_with(CACHE_TAG));
    tags.filter_map(|tag| tag.parent()).collect()
}

fn is_below_any(path: &Path, folders: &[&Path]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

fn is_text(path: &Path) -> bool {
    let mut sample = Vec::new();
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file())
        && fs::File::open(path)
            .and_then(|file| file.take(TEXT_SAMPLE_BYTES).read_to_end(&mut sample))
            .is_ok_and(|_| !sample.contains(&0))
}

/// Returns the paths of the repositories inside the checkout at `root`. A commit holds only a
/// pointer to each, so their own commits may exist nowhere else.
fn nested_repositories(git: Git, root: &Path) -> Result<Vec<String>> {
    // An entry is `<mode> <id> <stage>\t<path>`, and such a pointer has the mode 160000.
    Ok(git
        .args(["ls-files", "--stage", "-z"])
        .run_for_entries()?
        .iter()
        .filter_map(|entry| entry.strip_prefix("160000 ")?.split_once('\t'))
        .filter(|(_version, path)| has_entries(&root.join(path)))
        .map(|(_version, path)| path.to_owned())
        .collect())
}

/// A submodule that is not checked out is an empty folder.
fn has_entries(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

/// Returns whether a nested repository could be cloned again without loss. That holds for a
/// submodule in which nobody has worked.
fn is_all_on_its_remote(root: &Path) -> bool {
    if !root.join(".git").exists() {
        return false;
    }
    let git = || Git::at(root).without_hooks();
    // A submodule's commit may be on no branch of its remote, and is then fetched by its id.
    let fetched = git().args(["rev-parse", "--verify", "--quiet", "FETCH_HEAD"]);
    let unpushed = git()
        .args(["rev-list", "-1", "--exclude=refs/tags/*", "--all"])
        .args(["--not", "--remotes"])
        .args(fetched.run_for_id().iter().map(|id| id.as_str()))
        .run();
    let status = git()
        .args([
            "status",
            "--porcelain",
            "--untracked-files=normal",
            "--ignored=matching",
        ])
        .run();
    if ![unpushed, status]
        .iter()
        .all(|output| output.as_ref().is_ok_and(Vec::is_empty))
    {
        return false;
    }

    let Ok(nested) = nested_repositories(git(), root) else {
        return false;
    };
    nested
        .iter()
        .all(|path| is_all_on_its_remote(&root.join(path)))
}
