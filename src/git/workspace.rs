//! A worktree of ours, in which agents and commands work.
//!
//! Git is always told where its folder is. An agent may delete the `.git` file, and git would then
//! go looking for some other repository above.

use std::cell::OnceCell;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use git2::{Repository, RepositoryState};

use super::program::Git;
use super::{Repo, refs};
use crate::disk::FolderHandle;
use crate::error::AtPath;
use crate::model::ObjectId;
use crate::process::Mark;
use crate::{Error, Result};

/// Our notes on a worktree lie in its git folder, and go when it does.
const MADE: &str = "loopdeck-made";
const SET_UP: &str = "loopdeck-set-up";
const LANDING: &str = "loopdeck-landing";
const EXCLUDES: &str = "loopdeck-excludes";

/// A file's inode and time of change. Git never writes its index in place.
type Stamp = (u64, i64, i64);

/// Where a worktree's `HEAD` stands.
#[derive(Debug, PartialEq)]
pub enum Head {
    /// It is on its branch, or detached if it has none, and at this commit.
    InPlace(ObjectId),
    /// Whoever worked there did this, as in "deleted its branch".
    Strayed(String),
}

/// A ref under which work has been kept, and its commit.
pub struct SavedWork {
    pub name: String,
    pub commit: ObjectId,
}

/// How far `take_from` got in rebasing a `[P]` node's commit onto the run's branch.
pub enum Rebase {
    Begun {
        original: ObjectId,
    },
    Done {
        original: ObjectId,
        rebased: ObjectId,
    },
}

pub struct Workspace {
    pub path: PathBuf,
    pub(super) git_dir: PathBuf,
    /// The full name of its branch. Without one it stays detached.
    branch: Option<String>,
    /// The index as a tree, where we know it, and the stamp that the index had then.
    staged: Option<(ObjectId, Option<Stamp>)>,
    /// The stamp of the index when it was last known to hide no file.
    candid: Option<Stamp>,
    repo: OnceCell<Repo>,
    /// It finds `git_dir` again if the repository is renamed.
    git_dir_handle: FolderHandle,
}

impl Workspace {
    /// Any worktree of the repository at that path.
    pub fn at(repo: &Repository, path: &Path, branch: Option<&str>) -> Option<Self> {
        // Its folder may have gone.
        let real = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let path = real(path)?;
        let is_there = |name: &&str| {
            repo.find_worktree(name)
                .is_ok_and(|worktree| real(worktree.path()).is_some_and(|own| own == path))
        };
        let names = repo.worktrees().ok()?;
        let name = names
            .iter_bytes()
            .filter_map(|name| std::str::from_utf8(name).ok())
            .find(is_there)?;
        let git_dir = repo.commondir().join("worktrees").join(name);
        Some(Self {
            path,
            git_dir_handle: FolderHandle::open(&git_dir).ok()?,
            git_dir,
            branch: branch.map(refs::local_ref),
            staged: None,
            candid: None,
            repo: OnceCell::new(),
        })
    }

    /// One that a kill has left half made or half removed goes. No other process of the run may be alive.
    pub fn find(repo: &Repository, path: &Path, branch: Option<&str>) -> Option<Self> {
        if let Some(name) = branch {
            let _ = fs::remove_file(repo.commondir().join(refs::local_ref(name) + ".lock"));
        }
        let found = Self::at(repo, path, branch)?;
        if !found.git_dir.join(MADE).exists() || !found.path.exists() {
            return found.remove(repo).ok().and(None);
        }
        if Repository::open(&found.path).is_err() {
            // The repository has moved.
            let _ = Git::at(repo.path())
                .args(["worktree", "repair"])
                .args([&found.path])
                .run();
        }
        let inside = fs::read_dir(&found.git_dir)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        for stale in inside.filter(|path| path.extension().is_some_and(|own| own == "lock")) {
            let _ = fs::remove_file(stale);
        }
        Some(found)
    }

    /// The branch is made at `at` if it does not exist.
    pub fn add(
        repo: &Repository,
        path: &Path,
        branch: Option<&str>,
        at: &ObjectId,
    ) -> Result<Self> {
        let git = || Git::at(repo.path()).without_hooks();
        if let Some(half_made) = Self::at(repo, path, branch) {
            half_made.remove(repo)?;
        } else if path.exists() {
            // Git no longer knows it, so nobody can say what in it is work.
            fs::rename(
                path,
                path.with_extension(format!("kept-{}", crate::clock::now().timestamp())),
            )
            .at(path)?;
        }
        // Twice, `--force` takes over the name of one whose folder was deleted, even in mid-making.
        let add = git().args(["worktree", "add", "--quiet", "--force", "--force"]);
        let add = match branch {
            Some(name) if refs::tip(repo, &refs::local_ref(name)).is_some() => {
                add.args([path]).args([name])
            }
            Some(name) => add
                .args(["--no-track", "-b", name])
                .args([path])
                .args([at.as_str()]),
            None => add.args(["--detach"]).args([path]).args([at.as_str()]),
        };
        add.run()
            .map_err(|error| Error::new(format!("git could not make a worktree:\n{error}")))?;
        let made = Self::at(repo, path, branch)
            .ok_or_else(|| Error::new("git did not make the worktree"))?;
        made.note(MADE, "")?;
        Ok(made)
    }

    pub fn remove(&self, repo: &Repository) -> Result<()> {
        let _ = fs::remove_file(self.git_dir.join(MADE));
        let remove = || {
            Git::at(repo.path())
                .args(["worktree", "remove", "--force", "--force"])
                .args([&self.path])
                .run()
        };
        // Git refuses one that has lost its `.git` file, and not one that has gone altogether.
        remove()
            .or_else(|_| {
                fs::remove_dir_all(&self.path)
                    .at(&self.path)
                    .and_then(|()| remove())
            })
            .map(drop)
    }

    pub(super) fn note(&self, name: &str, text: &str) -> Result<()> {
        fs::write(self.git_dir.join(name), text).at(&self.git_dir)
    }

    pub(super) fn noted(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.git_dir.join(name)).ok()
    }

    pub fn is_set_up(&self) -> bool {
        self.noted(SET_UP).is_some()
    }

    pub fn mark_set_up(&self) -> Result<()> {
        self.note(SET_UP, "")
    }

    pub fn repo(&self) -> Result<&Repo> {
        match self.repo.get() {
            Some(repo) => Ok(repo),
            None => Repo::open(&self.git_dir).map(|repo| self.repo.get_or_init(|| repo)),
        }
    }

    /// Links the worktree to its repository again if that has been renamed.
    pub fn follow_move(&mut self) -> Result<()> {
        if self.git_dir_handle.follow_move() {
            self.git_dir = self.git_dir_handle.path().into();
            self.repo = OnceCell::new();
            Git::at(self.repo()?.commondir())
                .args(["worktree", "repair"])
                .args([&self.path])
                .run()?;
        }
        Ok(())
    }

    fn with_hooks(&self) -> Git {
        let git = Git::at(&self.path)
            .env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", &self.path);
        let excludes = self.git_dir.join(EXCLUDES);
        if excludes.exists() {
            git.config_path("core.excludesFile", &excludes)
        } else {
            git
        }
    }

    pub(super) fn git(&self) -> Git {
        self.with_hooks().without_hooks()
    }

    /// Keeps these paths out of our commits, as if they were ignored.
    pub fn exclude(&self, paths: &[String]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let mut text = self.noted(EXCLUDES).unwrap_or(super::users_file(
            self.repo()?,
            "core.excludesFile",
            "ignore",
        ));
        for path in paths {
            text.push_str("\n/");
            text.extend(
                path.chars()
                    .flat_map(|c| "\\*?[ ".contains(c).then_some('\\').into_iter().chain([c])),
            );
        }
        self.note(EXCLUDES, &text)
    }

    pub fn head(&self) -> Result<Head> {
        let repo = self.repo()?;
        if repo.state() != RepositoryState::Clean {
            return Ok(Head::Strayed(
                "left a merge, rebase or the like unfinished".into(),
            ));
        }
        let head = repo.find_reference("HEAD")?;
        let checked_out = head.symbolic_target()?;
        let commit = head.resolve().ok().and_then(|head| head.target());
        let is_in_place = checked_out == self.branch.as_deref();
        Ok(match (checked_out, commit) {
            (_, Some(commit)) if is_in_place => Head::InPlace(commit.into()),
            (_, None) if is_in_place => Head::Strayed("deleted its branch".into()),
            (Some(other), _) => Head::Strayed(format!(
                "left its branch for {}",
                other.trim_start_matches("refs/heads/")
            )),
            (None, _) => Head::Strayed("left its branch for a detached commit".into()),
        })
    }

    /// The commit that is checked out. It is an error if the worktree is not in its place.
    pub fn head_commit(&self) -> Result<ObjectId> {
        match self.head()? {
            Head::InPlace(commit) => Ok(commit),
            Head::Strayed(how) => Err(Error::new(how)),
        }
    }

    /// Where it should be: at its branch's tip, or else wherever it is.
    pub fn tip(&self) -> Result<Option<ObjectId>> {
        Ok(refs::tip(
            self.repo()?,
            self.branch.as_deref().unwrap_or("HEAD"),
        ))
    }

    /// Puts every file that is not ignored in the index, and returns that as a tree.
    pub fn stage(&mut self) -> Result<ObjectId> {
        let untouched = self
            .staged
            .take()
            .filter(|(_, stamp)| stamp.is_some() && *stamp == self.index_stamp());
        if self.candid != self.index_stamp() {
            self.unhide()?;
        }
        let added = self
            .git()
            .args([
                "add",
                "--all",
                "--sparse",
                "--verbose",
                "--no-warn-embedded-repo",
            ])
            .run()?;
        let tree = match untouched {
            Some((tree, _)) if added.is_empty() => tree,
            _ => self.git().args(["write-tree"]).id()?,
        };
        self.candid = self.index_stamp();
        self.staged = Some((tree.clone(), self.candid));
        Ok(tree)
    }

    /// Git overlooks the edits to a file that is marked so in the index, and a check does not.
    fn unhide(&self) -> Result<()> {
        let is_sparse = self
            .repo()?
            .config()?
            .get_bool("core.sparseCheckout")
            .unwrap_or(false);
        let listed = self.git().args(["ls-files", "-v", "-z"]).run()?;
        for (option, tags) in [
            ("--no-assume-unchanged", "hs"),
            ("--no-skip-worktree", if is_sparse { "" } else { "Ss" }),
        ] {
            let marked = listed.split(|byte| *byte == 0).filter(|entry| {
                entry
                    .first()
                    .is_some_and(|tag| tags.as_bytes().contains(tag))
            });
            let paths: Vec<_> = marked.map(|entry| super::path_of(&entry[2..])).collect();
            for some in paths.chunks(500) {
                self.git()
                    .args(["update-index", option, "--"])
                    .args(some)
                    .run()?;
            }
        }
        Ok(())
    }

    fn index_stamp(&self) -> Option<Stamp> {
        fs::metadata(self.git_dir.join("index"))
            .ok()
            .map(|meta| (meta.ino(), meta.ctime(), meta.ctime_nsec()))
    }

    /// As `stage`, where nothing has been at work since the last time.
    pub fn staged(&mut self) -> Result<ObjectId> {
        self.staged
            .clone()
            .map_or_else(|| self.stage(), |(tree, _)| Ok(tree))
    }

    /// For after a file has been written.
    pub fn forget_staged(&mut self) {
        self.staged = None;
    }

    /// Keeps the files and the commits under a new ref in `folder`. Returns the ref and its commit.
    pub fn save(&mut self, folder: &str) -> Result<SavedWork> {
        let (tree, repo) = (self.staged()?, self.repo()?);
        let mut parents: Vec<_> = refs::tip(repo, "HEAD")
            .into_iter()
            .chain(self.tip()?)
            .collect();
        parents.dedup();
        let commit = self
            .git()
            .anonymous()
            .args(["commit-tree", "-m", "loopdeck: saved work"]);
        let commit = commit
            .args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
            .args([tree.as_str()])
            .id()?;
        let name = format!("{folder}/{}", &commit.as_str()[..10]);
        self.git()
            .args(["update-ref", &name, commit.as_str()])
            .run()?;
        Ok(SavedWork { name, commit })
    }

    /// Goes back to its place at `head`, with the files of `files`. All that is there must be staged.
    pub fn restore(&mut self, head: &ObjectId, files: &ObjectId) -> Result<()> {
        self.staged = None;
        self.give_up()?;
        // HEAD first, so that no other branch is ever moved.
        match &self.branch {
            Some(name) => self.git().args(["symbolic-ref", "HEAD", name]).run()?,
            None => self
                .git()
                .args(["update-ref", "--no-deref", "HEAD", head.as_str()])
                .run()?,
        };
        self.git()
            .args(["update-ref", "-m", "loopdeck", "HEAD", head.as_str()])
            .run()?;
        self.git()
            .args(["read-tree", "--reset", "-u", files.as_str()])
            .run()
            .map(drop)
    }

    /// Forgets a merge, rebase or the like. git2's `cleanup_state` would end the main checkout's cherry-pick instead.
    fn give_up(&self) -> Result<()> {
        if self.repo()?.state() == RepositoryState::Clean {
            return Ok(());
        }
        // Git removes the last two itself, but not past the lock on `packed-refs` that a killed git leaves.
        let marks = [
            "rebase-merge",
            "rebase-apply",
            "BISECT_LOG",
            "CHERRY_PICK_HEAD",
            "REVERT_HEAD",
        ];
        for path in marks.map(|name| self.git_dir.join(name)) {
            let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        }
        self.git().args(["cherry-pick", "--quit"]).run().map(drop)
    }

    fn committer(&self, git: Git) -> Result<Git> {
        let config = self.repo()?.config()?.snapshot()?;
        let is_known = ["user.name", "user.email"]
            .iter()
            .all(|name| config.get_bytes(name).is_ok());
        Ok(if is_known { git } else { git.anonymous() })
    }

    /// Commits what is staged, or only these paths. With a mark, the repository's hooks run and carry it.
    pub fn commit(&mut self, message: &str, only: &[PathBuf], mark: Option<&Mark>) -> Result<()> {
        self.staged = None;
        let git = mark.map_or_else(
            || self.git(),
            |mark| self.with_hooks().env(Mark::VARIABLE, mark.as_str()),
        );
        let commit = self.committer(git)?.args([
            "commit",
            "--quiet",
            "--allow-empty",
            "--cleanup=whitespace",
            "--file=-",
        ]);
        let was_candid = self.candid == self.index_stamp();
        commit.input(message)?.args(["--"]).args(only).run()?;
        self.candid = self.index_stamp().filter(|_| was_candid);
        Ok(())
    }

    /// Commits these paths alone, even if they are ignored.
    pub fn commit_only(&mut self, message: &str, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.git()
            .args(["add", "--all", "--sparse", "--force", "--"])
            .args(paths)
            .run()?;
        self.commit(message, paths, None)
    }

    /// The last rebase that `take_from` began in this worktree.
    pub fn last_rebase(&self) -> Option<Rebase> {
        let noted = self.noted(LANDING)?;
        let mut commits = noted
            .split(' ')
            .filter_map(|id| id.to_owned().try_into().ok());
        let original = commits.next()?;
        Some(match commits.next() {
            Some(rebased) => Rebase::Done { original, rebased },
            None => Rebase::Begun { original },
        })
    }

    /// Brings a lane's commits onto this branch. Returns whether they went on without a conflict.
    pub fn take_from(&mut self, lane: &mut Self) -> Result<bool> {
        let tip = |own: &Self| {
            own.tip()?
                .ok_or_else(|| Error::new(format!("{} has no commit", own.path.display())))
        };
        let (own, theirs) = (tip(self)?, tip(lane)?);
        if super::descends(self.repo()?, &own, &theirs) {
            return Ok(true);
        }
        (self.staged, lane.staged) = (None, None);
        if !super::descends(self.repo()?, &theirs, &own) {
            lane.note(LANDING, theirs.as_str())?;
            let rebase = lane
                .committer(lane.git())?
                .config("rerere.enabled=false")
                .args(["rebase", "--quiet"]);
            if rebase
                .args([
                    "--no-autosquash",
                    "--no-autostash",
                    "--no-update-refs",
                    own.as_str(),
                ])
                .run()
                .is_err()
            {
                let _ = lane.git().args(["rebase", "--abort"]).run();
                return Ok(false);
            }
            lane.note(
                LANDING,
                &format!("{} {}", theirs.as_str(), tip(lane)?.as_str()),
            )?;
        }
        let forward = self.git().args([
            "merge",
            "--quiet",
            "--ff-only",
            "--no-overwrite-ignore",
            "--no-autostash",
        ]);
        Ok(forward
            .args(["--no-squash", "--no-verify-signatures", tip(lane)?.as_str()])
            .run()
            .is_ok())
    }
}
