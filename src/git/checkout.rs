//! Writes a tree's files into a folder that is no worktree of the repository, and gives such a
//! folder a git folder of its own.
//!
//! The files are written with the repository's own settings, so filters such as LFS and git-crypt
//! work. The folder's own git has none of those settings, which may hold a remote's password. It
//! only borrows the repository's objects.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fs_err as fs;
use git2::{ObjectFormat, ObjectType, TreeWalkMode, TreeWalkResult};

use super::program::Git;
use super::{Repo, path_of, refs, tree};
use crate::model::{ObjectId, RunId};
use crate::{Error, Result, disk};

/// This file lists, as ignore rules do, the ignored files that every new checkout needs.
const INCLUDE_FILE: &str = ".worktreeinclude";

/// This file of a git folder says where it borrows objects from.
pub const ALTERNATES_FILE: &str = "objects/info/alternates";

/// An overlay gives files other inodes and change times, which git must not take for edits.
const PRIVATE_SETTINGS: &str = "[core]\ntrustctime = false\ncheckStat = minimal\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// A folder of files, with the index that describes them.
pub struct LooseCheckout<'a> {
    pub repo: &'a Repo,
    pub folder: &'a Path,
    pub index: &'a Path,
}

impl LooseCheckout<'_> {
    fn git(&self) -> Git {
        Git::at(self.folder)
            .with_index(self.index)
            .without_sparse_checkout()
            .config("core.untrackedCache=false")
            .env("GIT_DIR", self.repo.git_dir())
            .env("GIT_WORK_TREE", self.folder)
    }

    /// Writes all of a tree's files into the empty folder.
    pub fn write_all(&self, tree: &ObjectId) -> Result<()> {
        fs::create_dir_all(self.folder)?;
        let read_tree = self.git().args(["read-tree", "--reset", "-u"]);
        read_tree.arg(tree.as_str()).run()?;
        Ok(())
    }

    /// Makes the index describe another tree, and touches no file.
    pub fn read_tree(&self, tree: &ObjectId) -> Result<()> {
        let read_tree = self.git().args(["read-tree", "--reset", "-i"]);
        read_tree.arg(tree.as_str()).run()?;
        Ok(())
    }

    /// Writes these files as the index has them, in place of whatever is there.
    pub fn write(&self, paths: &[&Path]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let mut list = Vec::new();
        for path in paths {
            list.extend(path.as_os_str().as_bytes());
            list.push(0);
        }
        let git = self.git().args(["checkout-index", "--force", "--index"]);
        git.args(["-z", "--stdin"]).with_input(list)?.run()?;
        Ok(())
    }
}

/// Makes an empty git folder that finds the repository's objects at `objects`.
pub fn create_private_git(repo: &Repo, git_dir: &Path, objects: &Path) -> Result<()> {
    for folder in ["objects/info", "refs/heads", "refs/tags", "info", "hooks"] {
        fs::create_dir_all(git_dir.join(folder))?;
    }
    fs::write(git_dir.join(ALTERNATES_FILE), alternates_line(objects))?;

    let mut settings = PRIVATE_SETTINGS.to_owned() + &identity_settings(repo);
    if repo.raw().object_format() == ObjectFormat::Sha256 {
        settings += "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
    }
    fs::write(git_dir.join("config"), settings)?;
    for name in ["shallow", "info/exclude"] {
        let original = repo.raw().commondir().join(name);
        if original.is_file() {
            fs::copy(original, git_dir.join(name))?;
        }
    }
    Ok(())
}

/// Makes a private git folder that a confined command has used readable outside the sandbox, where
/// the repository's objects have another path. `git_dir` must be a path without links.
pub fn borrow_real_objects(repo: &Repo, git_dir: &Path) -> Result<()> {
    let file = git_dir.join(ALTERNATES_FILE);
    // The command may have left a link on the way, which could lead to any of the operator's files.
    let mut way = file
        .ancestors()
        .take_while(|path| path.starts_with(git_dir));
    if way.any(Path::is_symlink) {
        return Err(Error::new(
            "the command has put a link in its git folder, so its commits cannot be read",
        ));
    }
    disk::remove_if_present(&file)?;
    Ok(fs::write(file, alternates_line(&objects_folder(repo)))?)
}

fn alternates_line(objects: &Path) -> Vec<u8> {
    [objects.as_os_str().as_bytes(), b"\n"].concat()
}

/// Points a private git folder at `head`, and copies the tags and the user's branches into it.
pub fn copy_refs(repo: &Repo, git_dir: &Path, head: &ObjectId) -> Result<()> {
    let of_runs = refs::local_ref(RunId::BRANCH_PREFIX);
    let mut lines = String::new();
    for pattern in ["refs/heads/*", "refs/remotes/*", "refs/tags/*"] {
        for name in repo.raw().references_glob(pattern)?.names().flatten() {
            if !name.starts_with(&of_runs)
                && let Some(target) = repo.tip(name)
            {
                lines += &format!("{target} {name}\n");
            }
        }
    }
    fs::write(git_dir.join("packed-refs"), lines)?;
    Ok(fs::write(git_dir.join("HEAD"), format!("{head}\n"))?)
}

/// The operator's name and address as git settings, since tests and hooks often make commits.
pub fn identity_settings(repo: &Repo) -> String {
    let config = repo.raw().config().ok();
    let mut settings = "[user]\n".to_owned();
    for (key, default) in [("name", "loopdeck"), ("email", "loopdeck@localhost")] {
        let value = config
            .as_ref()
            .and_then(|config| config.get_string(&format!("user.{key}")).ok());
        let value = value.as_deref().unwrap_or(default);
        settings += &format!("{key} = \"{}\"\n", value.replace(['"', '\\', '\n'], ""));
    }
    settings
}

/// The folder of the repository's objects.
pub fn objects_folder(repo: &Repo) -> PathBuf {
    repo.raw().commondir().join("objects")
}

/// Every file and link of a tree. Submodules are left out.
pub fn files_of(repo: &Repo, id: &ObjectId) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    tree(repo, id)?.walk(TreeWalkMode::PreOrder, |folder, entry| {
        if entry.kind() == Some(ObjectType::Blob) {
            files.push(Path::new(folder).join(path_of(entry.name_bytes())));
        }
        TreeWalkResult::Ok
    })?;
    Ok(files)
}

/// The ignored files of the operator's checkout that the base's `.worktreeinclude` lists.
pub fn included_files(repo: &Repo, base: &ObjectId, checkout: &Path) -> Result<Vec<PathBuf>> {
    let Some(rules) = repo.file_text(base, Path::new(INCLUDE_FILE)) else {
        return Ok(Vec::new());
    };
    let rules_file = tempfile::NamedTempFile::new()?;
    fs::write(rules_file.path(), rules)?;
    let listed = Git::at(checkout)
        .args(["ls-files", "--others", "--ignored", "-z", "--exclude-from"])
        .arg(rules_file.path())
        .run_for_entries()?;

    let operators_repo = Repo::open(checkout)?;
    Ok(listed
        .into_iter()
        .map(PathBuf::from)
        .filter(|path| operators_repo.ignores(path) && checkout.join(path).is_file())
        .collect())
}

/// Copies files from the operator's checkout, and overwrites nothing. A link that the tree has put
/// in place of a folder is never followed.
pub fn copy_included(files: &[PathBuf], checkout: &Path, to: &Path) -> Result<()> {
    for file in files {
        let is_linked = file.ancestors().any(|part| to.join(part).is_symlink());
        if !is_linked && !to.join(file).exists() {
            disk::create_parent(&to.join(file))?;
            fs::copy(checkout.join(file), to.join(file))?;
        }
    }
    Ok(())
}

/// Puts a private git folder's `HEAD` on a branch, which is at `head`.
pub fn attach_head(git_dir: &Path, branch_ref: &str, head: &ObjectId) -> Result<()> {
    disk::create_parent(&git_dir.join(branch_ref))?;
    fs::write(git_dir.join(branch_ref), format!("{head}\n"))?;
    Ok(fs::write(
        git_dir.join("HEAD"),
        format!("ref: {branch_ref}\n"),
    )?)
}

/// Gives a private git folder the remotes' addresses, without any user name or password in them.
pub fn copy_remotes(repo: &Repo, git_dir: &Path) -> Result<()> {
    let mut settings = git2::Config::open(&git_dir.join("config"))?;
    let config = repo.raw().config()?;
    for name in repo.remote_names() {
        let key = format!("remote.{name}.url");
        let Ok(mut url) = config.get_string(&key) else {
            continue;
        };
        if let Some((scheme, rest)) = url.split_once("://")
            && let Some((_user, host_and_path)) = rest.rsplit_once('@')
        {
            url = format!("{scheme}://{host_and_path}");
        }
        settings.set_str(&key, &url)?;
    }
    Ok(())
}

/// Copies an index with its modification time. Git takes a file for unchanged by its recorded
/// time only if the index is newer, so a fresh time could make it overlook an edit.
pub fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let modified = fs::metadata(from)?.modified()?;
    fs::copy(from, to)?;
    let copy = fs::OpenOptions::new().write(true).open(to)?;
    Ok(copy.file().set_modified(modified)?)
}
