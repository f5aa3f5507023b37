//! A project that loopdeck shows, and the things that can be read from it on demand.

use std::path::Path;
use std::sync::Arc;

use crate::config::{Config, RepoSettings, StateDirs};
use crate::git::{Location, diff};
use crate::kernel::RepoContext;
use crate::model::{Changes, Merge, Place, RepoIndex};
use crate::record::{RepoStore, run_dir};
use crate::room::Sandbox;
use crate::sources::files::{Committed, Disk, FileSource, SPECIAL_FILE_REASON};
use crate::sources::settings;
use crate::{Error, Result, proof};

/// A call's log may be of any length, so only this much of its end is shown.
const MAX_LOG_BYTES: u64 = 128 << 10;

/// One repository, or one folder outside git, together with the user's settings.
#[derive(Debug, Clone)]
pub struct Project {
    pub index: RepoIndex,
    pub location: Location,
    pub config: Arc<Config>,
}

impl Project {
    /// Finds the project that holds `dir`.
    pub fn open(index: RepoIndex, dir: &Path, config: Arc<Config>) -> Result<Self> {
        Ok(Self {
            index,
            location: Location::find(dir, has_state_folder)?,
            config,
        })
    }

    /// Opens a project from the user's list. One that cannot be opened is kept all the same: the
    /// board shows that as a problem, and the folder may yet appear.
    pub fn open_listed(index: RepoIndex, dir: &Path, config: Arc<Config>) -> Self {
        let location = Location::find(dir, has_state_folder).unwrap_or_else(|_| Location {
            root: dir.into(),
            common_dir: None,
        });
        Self {
            index,
            location,
            config,
        }
    }

    /// Returns whether it is a repository, or at least holds runs.
    pub fn is_of_interest(&self) -> bool {
        self.location.common_dir.is_some()
            || StateDirs::default()
                .records()
                .any(|dir| self.location.root.join(dir).is_dir())
    }

    /// Returns the name of its folder.
    pub fn name(&self) -> String {
        let root = &self.location.root;
        let name = root.file_name().unwrap_or(root.as_os_str());
        name.to_string_lossy().into_owned()
    }

    /// Returns the project with its location brought up to date, since `git init` may come after
    /// the console has opened.
    pub fn relocated(&self) -> Self {
        let mut project = self.clone();
        let root = &self.location.root;
        if self.location.common_dir.is_none()
            && root.join(".git").exists()
            && let Ok(location) = Location::find(root, |_| false)
        {
            project.location = location;
        }
        project
    }

    /// Reads the repository's settings, with the user's wherever it has none.
    pub fn settings(&self) -> Result<RepoSettings> {
        settings::read(&self.config, &self.location.root)
    }

    /// Finds out how the repository's checks are confined.
    pub fn sandbox(&self) -> Result<Sandbox> {
        let checkout = self
            .context()
            .map_or(self.location.root.clone(), |context| context.checkout);
        Sandbox::open(&self.config, &checkout, self.store().as_ref())
    }

    /// Opens the repository for the kernel to work in.
    pub fn context(&self) -> Result<RepoContext> {
        RepoContext::open(&self.config.reread()?.into(), &self.location)
    }

    /// Returns what loopdeck has stored about the repository, if anything.
    pub fn store(&self) -> Option<RepoStore> {
        RepoStore::find(&self.config.state_dir, &self.location)
    }

    /// Reads one of a run's files from the `place` where that copy of the run lies. An absolute
    /// path names a call's log instead, which lies beside the journal.
    pub fn text(&self, place: &Place, path: &Path) -> Result<String> {
        let text = match place {
            _ if path.is_absolute() => run_dir::tail(path, MAX_LOG_BYTES),
            Place::Checkout(root) if Disk(root).is_linked(path) => {
                return Err(Error::in_file(path, SPECIAL_FILE_REASON));
            }
            Place::Checkout(root) => Disk(root).text(path),
            Place::Branch { commit, .. } => {
                Committed::new(&self.location.open()?, commit)?.text(path)
            }
        };
        text.map_err(|error| Error::in_file(path, error))
    }

    /// Returns what a merge would change.
    pub fn changes(&self, merge: &Merge) -> Result<Changes> {
        let repo = self.location.open()?;
        let mut changes = diff::changes(&repo, &self.settings()?.state_dirs, merge)?;
        let fork = repo.fork_point(&merge.base_tip, &merge.tip)?;
        changes.new_dependencies =
            proof::new_dependencies(&repo, &fork, &merge.tip, &changes.files);
        Ok(changes)
    }
}

fn has_state_folder(folder: &Path) -> bool {
    StateDirs::default()
        .iter()
        .any(|dir| folder.join(dir).is_dir())
}
