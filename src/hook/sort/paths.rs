//! Says which files an agent may read and write.

use std::env;
use std::path::{Component, Path, PathBuf};

use super::patterns::matches_pattern;
use super::risk::Risk;
use super::{CallClass, ToolPolicy};
use crate::model::ApprovalClass;

/// These files hold the agent's hooks, permissions and caps.
const GOVERNING_FILES: [&str; 7] = [
    "loopdeck.toml",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".mcp.json",
    ".codex/hooks.json",
    ".codex/config.toml",
    ".compass/policy.conf",
];

/// These are the ways to name loopdeck's own folders without spelling out their paths.
const PRIVATE_FOLDER_ALIASES: [&str; 6] = [
    "state/loopdeck",
    "config/loopdeck",
    "$LOOPDECK_HOME",
    "{LOOPDECK_HOME",
    "STATE_HOME/loopdeck",
    "CONFIG_HOME/loopdeck",
];

/// These files and folders, in the home folder, hold credentials.
const CREDENTIALS: [&str; 19] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube/config",
    ".docker/config.json",
    ".config/gcloud",
    ".config/gh/hosts.yml",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    ".vault-token",
    ".password-store",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".claude/.credentials.json",
    ".codex/auth.json",
];

/// On macOS the first two lead into `/private`.
const TEMPORARY_FOLDERS: [&str; 6] = [
    "/tmp",
    "/var/tmp",
    "/dev/shm",
    "/private/tmp",
    "/private/var/tmp",
    "/private/var/folders",
];

/// The machine's programs, settings, data and disks are here.
const SYSTEM_PATHS: &str = "\
    /etc/*|/private/etc/*|/usr/*|/bin/*|/sbin/*|/lib/*|/boot/*|/opt/*|/srv/*|/var/*|/sys/*|\
    /proc/sys/*|/dev/sd*|/dev/vd*|/dev/xvd*|/dev/nvme*|/dev/disk*|/dev/mapper/*";

#[derive(Clone, Copy, PartialEq)]
pub enum PathAccess {
    Read,
    Write,
}

/// Returns the path as seen from `folder`, without `.` and `..`, and through whatever links exist.
pub fn resolve(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in folder.join(path).components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
        if resolved.is_symlink() {
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}

pub fn is_temporary(path: &Path) -> bool {
    TEMPORARY_FOLDERS
        .iter()
        .any(|folder| path.starts_with(folder))
        || path.starts_with(env::temp_dir())
}

impl CallClass {
    pub(super) fn touches_private_folder() -> Self {
        Self::forbidden("touch loopdeck's journal or settings")
    }

    pub(super) fn changes_governing_file() -> Self {
        Self::forbidden("change the settings that govern it")
    }
}

impl ToolPolicy<'_> {
    /// Sorts a tool's read of a path. `folder` is the agent's working directory.
    pub(super) fn sort_read(&self, path: &str, folder: &Path) -> CallClass {
        self.check_access(&resolve(folder, path), PathAccess::Read)
    }

    /// Sorts a tool's write to a path. `folder` is the agent's working directory.
    pub(super) fn sort_write(&self, path: &str, folder: &Path) -> CallClass {
        let path = resolve(folder, path);
        let sorted = self.check_access(&path, PathAccess::Write);
        if self.is_driven() && self.is_outside(&path) {
            return sorted.or_worse(CallClass::asks(
                ApprovalClass::Operator,
                "writes outside the worktree",
            ));
        }
        sorted
    }

    /// Sorts an access to a resolved path. It is `Reads` unless the path is protected.
    pub(super) fn check_access(&self, path: &Path, access: PathAccess) -> CallClass {
        // The worktree of a driven run lies inside loopdeck's state folder.
        let is_exempt =
            self.belongs_to_agent(path) || (access == PathAccess::Read && self.is_loop_file(path));
        if !is_exempt
            && self
                .private_folders()
                .iter()
                .any(|folder| path.starts_with(folder))
        {
            return CallClass::touches_private_folder();
        }
        if self.holds_credentials(path) {
            return Risk::ReadsSecret.into();
        }
        if access == PathAccess::Read {
            return CallClass::Reads;
        }

        if path.starts_with(self.git_dir) || path == self.worktree.join(".git") {
            CallClass::forbidden("write in git's own folder")
        } else if GOVERNING_FILES.iter().any(|name| path.ends_with(name))
            || self
                .config
                .other_tools
                .compass
                .iter()
                .any(|folder| path.starts_with(folder))
        {
            CallClass::changes_governing_file()
        } else {
            CallClass::Reads
        }
    }

    fn in_home<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.strip_prefix(self.config.home.as_deref()?).ok()
    }

    fn holds_credentials(&self, path: &Path) -> bool {
        let is_listed = self
            .in_home(path)
            .is_some_and(|inner| CREDENTIALS.iter().any(|name| inner.starts_with(name)));
        (is_listed && !self.belongs_to_agent(path)) || path == Path::new("/etc/shadow")
    }

    /// Holds a write over one of the machine's own files, or one of the operator's dotfiles.
    pub(super) fn check_overwrite(&self, path: &Path) -> CallClass {
        let is_setting = match self.in_home(path) {
            Some(inner) => inner.to_string_lossy().starts_with('.') && !inner.starts_with(".cache"),
            None => matches_pattern(SYSTEM_PATHS, &format!("{}/", path.display())),
        };
        if is_setting && self.is_outside(path) {
            Risk::ChangesMachine.into()
        } else {
            CallClass::Reads
        }
    }

    /// Forbids a line that names loopdeck's own folders anywhere, even in text that is no plain
    /// path, such as a script's.
    pub(super) fn check_mentions(&self, line: &str) -> CallClass {
        let line = line.replace(&*self.worktree.to_string_lossy(), "");
        let names_private_folder = PRIVATE_FOLDER_ALIASES
            .iter()
            .any(|alias| line.contains(alias))
            || self
                .private_folders()
                .iter()
                .any(|folder| line.contains(&format!("{}/", folder.display())));
        if names_private_folder {
            CallClass::touches_private_folder()
        } else {
            CallClass::Reads
        }
    }

    /// Returns whether the path is in the agent's worktree or its folder for outputs.
    pub(super) fn belongs_to_agent(&self, path: &Path) -> bool {
        path.starts_with(self.worktree)
            || self
                .outputs
                .is_some_and(|outputs| path.starts_with(outputs))
    }

    /// Returns whether the path is neither the agent's nor scratch space.
    pub(super) fn is_outside(&self, path: &Path) -> bool {
        // A checkout or a home folder may itself lie in the temporary folder, and is no scratch
        // space.
        let overlaps_real_work = [
            self.checkout,
            self.config.home.as_deref(),
            Some(self.worktree),
        ]
        .into_iter()
        .flatten()
        .any(|folder| path.starts_with(folder) || folder.starts_with(path));
        !self.belongs_to_agent(path) && (overlaps_real_work || !is_temporary(path))
    }

    /// Returns the folders that hold loopdeck's journal and its settings.
    pub(super) fn private_folders(&self) -> [PathBuf; 2] {
        [&self.config.state_dir, &self.config.config_dir]
            .map(|folder| resolve(Path::new("/"), folder))
    }

    /// Returns whether the path is one of the user's loop files, which are kept beside the
    /// settings.
    fn is_loop_file(&self, path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension == "md")
            && path.starts_with(&self.config.config_dir)
            && !path.starts_with(&self.config.state_dir)
    }
}
