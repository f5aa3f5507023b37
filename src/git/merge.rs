//! Merges in two steps. The commit is built in a scratch worktree, where a conflict, a failing hook
//! or a kill harms nothing. Only a finished commit is landed on the base, by a fast-forward.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use git2::Repository;

use super::program::{self, Git};
use super::refs::{self, SCRATCH_ENDING};
use crate::config::StateDirs;
use crate::error::AtPath;
use crate::model::{Merge, ObjectId, list_some};
use crate::{Error, Result};

/// Every run appends to this file, so any two branches conflict on it unless both sides are kept.
pub const LEDGER: &str = "governance-ledger.md";

/// The hooks that can refuse or word a merge commit. `post-merge` waits for the landing.
const COMMIT_HOOKS: [&str; 3] = ["pre-merge-commit", "prepare-commit-msg", "commit-msg"];

pub(super) fn is_unioned(path: &Path, dirs: &StateDirs) -> bool {
    dirs.hold(path)
        && path
            .file_name()
            .is_some_and(|name| name.eq_ignore_ascii_case(LEDGER))
}

/// A merge commit that no branch points at yet.
pub struct Built<'r> {
    pub commit: ObjectId,
    hooks: PathBuf,
    scratch: Scratch<'r>,
}

/// A folder for building merges. Dropping it also clears what a killed process left there.
struct Scratch<'r> {
    repo: &'r Repository,
    parent: PathBuf,
    dir: PathBuf,
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        for dir in fs::read_dir(&self.parent).into_iter().flatten().flatten() {
            let remove =
                Git::at(self.repo.path()).args(["worktree", "remove", "--force", "--force"]);
            let _ = remove.args([worktree_in(&dir.path())]).run();
            let _ = fs::remove_dir_all(dir.path());
        }
    }
}

fn worktree_in(dir: &Path) -> PathBuf {
    dir.join("merge").with_extension(SCRATCH_ENDING)
}

pub fn build<'r>(
    repo: &'r Repository,
    dirs: &StateDirs,
    merge: &Merge,
    message: &str,
    scratch: &Path,
) -> Result<Built<'r>> {
    let dir = scratch.join(uuid::Uuid::new_v4().simple().to_string());
    fs::create_dir_all(&dir).at(&dir)?;
    let scratch = Scratch {
        repo,
        parent: scratch.to_owned(),
        dir,
    };
    let tree = worktree_in(&scratch.dir);
    let add = Git::at(repo.path())
        .without_hooks()
        .args(["worktree", "add", "--quiet", "--detach"]);
    add.args([&tree]).args([merge.base_tip.as_str()]).run()?;
    let hooks = base_hooks(repo, merge, &tree, &scratch.dir)?;
    let (attributes, message_file) = (scratch.dir.join("attributes"), scratch.dir.join("message"));
    fs::write(&attributes, union_attributes(repo, dirs)).at(&attributes)?;
    fs::write(&message_file, message).at(&message_file)?;
    let merged = Git::at(&tree)
        .config_path("core.hooksPath", &commit_hooks(&hooks, &scratch.dir)?)
        .config_path("core.attributesFile", &attributes)
        .config("rerere.enabled=false")
        .env("LOOPDECK_HOOKS", &hooks)
        .args([
            "merge",
            "--quiet",
            "--no-ff",
            "--no-edit",
            "--no-log",
            "--no-autostash",
            "--file",
        ])
        .args([&message_file])
        .args([merge.tip.as_str()])
        .run();
    if let Err(error) = merged {
        [&tree, repo.path()]
            .into_iter()
            .try_for_each(|dir| super::room::require(dir, 0))?;
        let conflicts = Git::at(&tree)
            .args(["diff", "--name-only", "--diff-filter=U", "-z"])
            .entries()?;
        return Err(match conflicts.is_empty() {
            true => Error::new(format!(
                "git or one of its hooks refused the merge:\n{}",
                without_advice(&error)
            ))
            .hint("nothing was changed; mend the cause, then approve again"),
            false => Error::new(format!(
                "{} conflicts with {} in {}",
                merge.branch,
                merge.base,
                list_some(&conflicts)
            ))
            .hint(format!(
                "nothing was changed; resume the run with a note to merge {} into the branch",
                merge.base
            )),
        });
    }
    let commit = Git::at(&tree).args(["rev-parse", "HEAD"]).id()?;
    let parents: Vec<ObjectId> = super::commit(repo, &commit)?
        .parent_ids()
        .map(ObjectId::from)
        .collect();
    if parents != [merge.base_tip.clone(), merge.tip.clone()] {
        return Err(
            Error::new("git did not make the merge commit that was asked for")
                .hint("nothing was changed"),
        );
    }
    Ok(Built {
        commit,
        hooks,
        scratch,
    })
}

/// Git's advice is about the scratch worktree, which the operator never sees.
fn without_advice(error: &Error) -> String {
    let is_advice = |line: &&str| {
        [
            "Not committing merge",
            "Auto-merging",
            "Aborting",
            "Updating",
        ]
        .iter()
        .any(|start| line.starts_with(start))
    };
    let lines: Vec<_> = error
        .cause
        .lines()
        .filter(|line| !is_advice(line))
        .collect();
    if lines.is_empty() {
        "a hook failed without a word".into()
    } else {
        lines.join("\n")
    }
}

impl Built<'_> {
    pub fn land(&self, merge: &Merge, lock: &File) -> Result<()> {
        let repo = self.scratch.repo;
        let name = refs::local_ref(&merge.base);
        let local = refs::tip(repo, &name);
        if local.as_ref().is_some_and(|tip| *tip != merge.base_tip) {
            return Err(Error::stale(format!(
                "{} moved while the merge was being built",
                merge.base
            )));
        }
        let Some(checkout) = refs::checkout_to_move(repo, &merge.base)? else {
            return program::move_ref(repo.path(), &name, local.as_ref(), &self.commit, lock);
        };
        super::room::require_for(repo, &checkout, &merge.base_tip, &self.commit)?;
        let forward = Git::at(&checkout)
            .config_path("core.hooksPath", &self.hooks)
            .args([
                "merge",
                "--quiet",
                "--ff-only",
                "--no-overwrite-ignore",
                "--no-autostash",
                "--no-squash",
            ])
            .args(["--no-verify-signatures", self.commit.as_str()]);
        forward.shielded(lock)?.run().map(drop).map_err(|error| {
            Error::new(format!(
                "the merge cannot land in {}:\n{}",
                checkout.display(),
                without_advice(&error)
            ))
            .hint("nothing was changed; commit, stash or move your own files, then approve again")
        })
    }
}

/// `core.hooksPath` from the top of the checkout, where it lies in files that a branch can change.
pub fn hooks_in_checkout(repo: &Repository) -> Option<PathBuf> {
    let path = repo.config().ok()?.get_path("core.hooksPath").ok()?;
    let path = repo
        .workdir()
        .and_then(|root| path.strip_prefix(root).ok())
        .unwrap_or(&path);
    let path: PathBuf = path
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect();
    path.components()
        .all(|part| matches!(part, Component::Normal(name) if name != ".git"))
        .then_some(path)
}

/// A folder of hooks that the branch cannot have written.
fn base_hooks(repo: &Repository, merge: &Merge, tree: &Path, scratch: &Path) -> Result<PathBuf> {
    let root = repo.workdir().unwrap_or(repo.path());
    let Some(inside) = hooks_in_checkout(repo) else {
        let configured = repo.config()?.get_path("core.hooksPath").ok();
        return Ok(
            configured.map_or_else(|| repo.commondir().join("hooks"), |path| root.join(path))
        );
    };
    // The whole base is copied, since hooks call the scripts beside them.
    let copy = scratch.join("base");
    Git::at(tree)
        .args(["checkout-index", "--all", "--prefix=../base/"])
        .run()?;
    let hooks = copy.join(&inside);
    let tracks = |commit: Result<git2::Commit>| {
        commit.is_ok_and(|commit| {
            commit
                .tree()
                .is_ok_and(|tree| tree.get_path(&inside).is_ok())
        })
    };
    let tracked = tracks(super::commit(repo, &merge.tip))
        || tracks(
            repo.head()
                .and_then(|head| head.peel_to_commit())
                .map_err(Error::from),
        );
    // Runners such as husky generate the folder and ignore it.
    if !hooks.exists() && !tracked {
        fs::create_dir_all(&hooks).at(&hooks)?;
        for file in fs::read_dir(root.join(&inside))
            .into_iter()
            .flatten()
            .flatten()
            .filter(|file| file.path().is_file())
        {
            fs::copy(file.path(), hooks.join(file.file_name())).at(&file.path())?;
        }
    }
    Ok(hooks)
}

/// A folder that forwards only `COMMIT_HOOKS`. Links would not do: hooks find their helpers by `$0`.
fn commit_hooks(hooks: &Path, scratch: &Path) -> Result<PathBuf> {
    let dir = scratch.join("hooks");
    fs::create_dir(&dir).at(&dir)?;
    let runs = |name: &&str| {
        fs::metadata(hooks.join(name)).is_ok_and(|meta| meta.permissions().mode() & 0o111 != 0)
    };
    for name in COMMIT_HOOKS.into_iter().filter(runs) {
        let path = dir.join(name);
        fs::write(
            &path,
            format!("#!/bin/sh\nexec \"$LOOPDECK_HOOKS/{name}\" \"$@\"\n"),
        )
        .at(&path)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).at(&path)?;
    }
    Ok(dir)
}

/// The user's own attributes, which this file replaces, and the rule for ledgers.
fn union_attributes(repo: &Repository, dirs: &StateDirs) -> String {
    let own = super::users_file(repo, "core.attributesFile", "attributes");
    let any_case: String = LEDGER
        .chars()
        .map(|c| format!("[{c}{}]", c.to_ascii_uppercase()).replace("[--]", "-"))
        .collect();
    dirs.iter().fold(own, |text, dir| {
        format!("{text}\n\"/{}/**/{any_case}\" merge=union\n", dir.display())
    })
}
