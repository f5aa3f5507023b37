//! Runs a command node or a setup in an agent's worktree, where its writes stay.
//!
//! An agent may have written the scripts that such a command runs, so it is confined as a room is.
//! It gets a git folder of its own there, since the real one has the hooks and the remotes.

use std::path::Path;

use fs_err as fs;

use super::folder::HeldFolder;
use super::jail::{self, Mount};
use super::shell::{Access, GateAnswerer, Place, Shell};
use super::{Ask, CleanRoom, create_home};
use crate::Result;
use crate::exec::CallContext;
use crate::git::checkout;
use crate::git::workspace::Workspace;
use crate::model::CommandExit;

impl CleanRoom {
    /// Runs a command node's command. The commits, tags and branches that it makes are kept.
    pub fn run_node(
        &self,
        line: &str,
        workspace: &mut Workspace,
        context: &CallContext,
        gate: GateAnswerer,
    ) -> Result<Option<CommandExit>> {
        let shell = Shell {
            gate: Some(gate),
            ..Shell::new(line, Access::Online)
        };
        let mut exit = self.run_in_worktree(shell, workspace, context)?;
        if let Some(failed) = exit.as_mut().filter(|exit| !exit.has_passed())
            && let Some(advice) = self.advice_for_node(failed, &workspace.head_commit()?)
        {
            failed.output += &format!("\nloopdeck: it looks as if {advice}");
        }
        Ok(exit)
    }

    /// Runs the setup for the agents' sake, so that they can build and test.
    pub fn set_up(
        &self,
        workspace: &mut Workspace,
        context: &CallContext,
        ask: Ask,
    ) -> Result<Option<CommandExit>> {
        let repo = self.repo()?;
        let tree = workspace.staged()?;
        let access = self.setup_access(&repo, &tree, ask)?;
        let shell = Shell::new(self.setup.as_deref().unwrap_or_default(), access);
        if repo.tree_id(&self.base)? != tree {
            return self.run_in_worktree(shell, workspace, context);
        }
        // The code is all the operator's own, and the agents need what it puts in the real home.
        let unconfined = Self {
            sandbox: self.sandbox.lifted(),
            ..self.clone()
        };
        unconfined.run_in_worktree(shell, workspace, context)
    }

    fn run_in_worktree(
        &self,
        mut shell: Shell,
        workspace: &mut Workspace,
        context: &CallContext,
    ) -> Result<Option<CommandExit>> {
        let folder = HeldFolder::temporary(&self.store.folder().join("rooms"))?;
        let place = Place {
            tree: Mount::Folder(workspace.path.clone()),
            seen_tree: workspace.path.clone(),
            ..self.place_in(folder.path())
        };
        if !self.sandbox.is_confined() {
            return self.run(&place, &shell, context);
        }

        let repo = self.repo()?;
        create_home(&repo, &folder.path().join("home"))?;
        let head = workspace.head_commit()?;
        let git_dir = place.exchange.join("git");
        self.create_git(&repo, &git_dir, &workspace.index(), &head)?;
        checkout::copy_remotes(&repo, &git_dir)?;
        if let Some(branch_ref) = workspace.branch_ref() {
            checkout::attach_head(&git_dir, branch_ref, &head)?;
        }
        let pointer = folder.path().join("git-pointer");
        fs::write(&pointer, format!("gitdir: {}/git\n", jail::EXCHANGE))?;
        shell.shown.push((pointer, workspace.path.join(".git")));
        // The worktree's submodules point at their git folders by a relative path.
        let modules = workspace.index().with_file_name("modules");
        shell.shown.push((modules.clone(), modules));

        let exit = self.run(&place, &shell, context)?;
        workspace.follow_move()?;
        if context.job.does_the_work() && has_news(&git_dir, workspace.branch_ref()) {
            checkout::borrow_real_objects(&repo, &git_dir)?;
            workspace.fetch_head_of(&git_dir)?;
            workspace.fetch_new_refs_of(&git_dir)?;
        }
        Ok(exit)
    }
}

/// Whether a command has written an object or a ref. The refs that it was given are packed, but for
/// that of its own branch.
fn has_news(git_dir: &Path, branch_ref: Option<&str>) -> bool {
    let given = [Some(checkout::ALTERNATES_FILE), branch_ref];
    let is_given = |file: &Path| given.iter().flatten().any(|name| file.ends_with(name));
    let mut to_visit = vec![git_dir.join("objects"), git_dir.join("refs")];
    while let Some(folder) = to_visit.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                to_visit.push(entry.path());
            } else if !is_given(&entry.path()) {
                return !git_dir.is_symlink();
            }
        }
    }
    false
}
