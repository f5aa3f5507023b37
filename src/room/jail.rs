//! Puts together the bubblewrap command that confines a room.
//!
//! The system is there to be read. The home is replaced, and only listed folders of it are let back
//! in, since no list of what to hide would ever be complete.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use fs_err as fs;

use crate::Result;

/// Where a confined command finds what loopdeck has brought along.
pub(super) const ROOM: &str = "/run/loopdeck/room";
pub(super) const OBJECTS: &str = "/run/loopdeck/objects";
pub(super) const EXCHANGE: &str = "/run/loopdeck/exchange";
pub(super) const SOCKETS: &str = "/run/loopdeck/sockets";
pub(super) const PROGRAMS: &str = "/run/loopdeck/bin";
pub(super) const SPARE_HOME: &str = "/run/loopdeck/home";

/// These hold other programs' temporary files and sockets, so each room has empty ones.
pub(super) const PRIVATE_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/run"];

/// A folder that a confined command can write to.
#[derive(Clone)]
pub(super) enum Mount {
    Folder(PathBuf),
    /// The command sees the `lower` folders, of which the last is on top, and writes to `upper`.
    Overlay {
        lower: Vec<PathBuf>,
        upper: PathBuf,
        /// The overlay needs this empty folder, on the file system of `upper`.
        work: PathBuf,
    },
}

impl Mount {
    pub fn overlay(lower: Vec<PathBuf>, upper: PathBuf) -> Result<Self> {
        let work = upper.with_extension("work");
        Self::overlay_with(lower, upper, work)
    }

    pub fn overlay_with(lower: Vec<PathBuf>, upper: PathBuf, work: PathBuf) -> Result<Self> {
        fs::create_dir_all(&upper)?;
        fs::create_dir_all(&work)?;
        Ok(Self::Overlay { lower, upper, work })
    }
}

pub(super) struct Jail {
    /// The arguments so far. A later mount lies over an earlier one.
    command: Command,
    mount_points: Vec<PathBuf>,
}

impl Jail {
    pub fn new(bubblewrap: &Path, has_network: bool) -> Self {
        let mut command = Command::new(bubblewrap);
        command.args(["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]);
        command.args(["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]);
        let mut jail = Self {
            command,
            mount_points: vec![],
        };
        for folder in PRIVATE_FOLDERS {
            jail.hide(folder.as_ref());
        }
        if has_network {
            jail.command.arg("--share-net");
            // With systemd, this is a link into `/run`.
            if let Ok(resolver) = Path::new("/etc/resolv.conf").canonicalize() {
                jail.show(&resolver, &resolver);
            }
        }
        jail
    }

    /// Puts an empty folder in the place of one.
    pub fn hide(&mut self, folder: &Path) {
        if let Ok(folder) = folder.canonicalize() {
            self.command.arg("--tmpfs").arg(folder);
        }
    }

    /// Lets a file or a folder be read at `seen`, if it exists.
    pub fn show(&mut self, real: &Path, seen: &Path) {
        self.command.arg("--ro-bind-try").arg(real).arg(seen);
        self.mount_points.push(seen.into());
    }

    pub fn mount(&mut self, mount: &Mount, seen: &Path) {
        match mount {
            Mount::Folder(folder) => self.command.arg("--bind").arg(folder),
            Mount::Overlay { lower, upper, work } => {
                for folder in lower {
                    self.command.arg("--overlay-src").arg(folder);
                }
                self.command.arg("--overlay").arg(upper).arg(work)
            }
        };
        self.command.arg(seen);
        self.mount_points.push(seen.into());
    }

    /// Removes each link on the way to a mount point in the folder `real`, which is mounted at
    /// `seen`. An earlier command may have left one, and bubblewrap would follow it.
    pub fn unlink_mount_points(&self, seen: &Path, real: &Path) -> Result<()> {
        for point in &self.mount_points {
            let mut path = real.to_owned();
            for part in point.strip_prefix(seen).into_iter().flatten() {
                path.push(part);
                if path.is_symlink() {
                    fs::remove_file(&path)?;
                }
            }
        }
        Ok(())
    }

    /// Returns the command that runs `program` in the folder `dir` of the jail.
    pub fn run(mut self, program: impl AsRef<OsStr>, dir: &Path) -> Command {
        self.command.arg("--chdir").arg(dir).arg("--").arg(program);
        self.command
    }
}
