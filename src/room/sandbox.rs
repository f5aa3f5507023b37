//! Finds out whether rooms can be confined on this machine, and what the operator lets into them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use fs_err as fs;

use super::folder::HeldFolder;
use super::jail::{self, Jail, Mount};
use super::overlay;
use crate::config::Config;
use crate::log::OrLog;
use crate::model::{Allowance, Confinement};
use crate::record::RepoStore;
use crate::record::journal::Journal;
use crate::sources::settings;
use crate::{Error, Result, process};

const TRIAL_LIMIT: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, PartialEq)]
pub struct Sandbox {
    pub allowance: Allowance,
    /// What the repository's settings ask for, and the operator has not agreed to.
    pub unagreed: Allowance,
    /// The error says why there is no sandbox.
    bubblewrap: Result<Bubblewrap, String>,
}

#[derive(Debug, Clone, PartialEq)]
struct Bubblewrap {
    program: PathBuf,
    has_overlays: bool,
}

impl Sandbox {
    /// Reads the settings for the repository at `checkout`, and tries bubblewrap out.
    pub fn open(config: &Config, checkout: &Path, store: Option<&RepoStore>) -> Result<Self> {
        let mut allowance = config.allowance(checkout);
        let mut unagreed = settings::read(config, checkout)?
            .sandbox
            .allowance()
            .without(&allowance);
        if let Some(store) = store.filter(|_| !unagreed.is_empty()) {
            allowance.add(unagreed.shared_with(Journal::read_outline(store, None).agreed()));
            unagreed = unagreed.without(&allowance);
        }

        let bubblewrap = if allowance.is_off {
            Err("the sandbox is turned off".into())
        } else {
            find_bubblewrap(&config.state_dir)
        };
        Ok(Self {
            allowance,
            unagreed,
            bubblewrap,
        })
    }

    pub fn confinement(&self) -> Confinement {
        match &self.bubblewrap {
            Ok(_) => Confinement::Confined,
            Err(why) => Confinement::Unconfined(why.clone()),
        }
    }

    pub fn is_confined(&self) -> bool {
        self.bubblewrap.is_ok()
    }

    /// Whether what a setup has made can serve more than one check.
    pub fn has_overlays(&self) -> bool {
        self.bubblewrap
            .as_ref()
            .is_ok_and(|found| found.has_overlays)
    }

    /// Tries all that an agent's command needs of this sandbox, and says why if that fails. What
    /// works is tried only once in a process.
    pub fn try_for_agents(&self, state_dir: &Path) -> Result<()> {
        static HAS_WORKED: OnceLock<()> = OnceLock::new();
        let bubblewrap = self.bubblewrap.as_ref().map_err(Error::new)?;
        if HAS_WORKED.get().is_some() {
            return Ok(());
        }
        let folder = HeldFolder::temporary(&state_dir.join("trials"))?;
        let mut jail = Jail::new(&bubblewrap.program, false);
        jail.mount(&Mount::Folder(folder.path().into()), "/tmp".as_ref());
        // Output reaches the agent through a named pipe in the state folder.
        if let Err(error) = try_out(jail, "test ! -w / && command -p mkfifo /tmp/pipe") {
            let last_line = error.cause.lines().last().unwrap_or_default();
            return Err(Error::new(format!("a trial in it failed: {last_line}")));
        }
        if !folder.path().join("pipe").exists() {
            return Err(Error::new("a trial in it wrote nothing"));
        }
        which::which_global("mkfifo").map_err(|_| Error::new("mkfifo is not installed"))?;
        HAS_WORKED.get_or_init(|| ());
        Ok(())
    }

    /// The same allowance, without the sandbox.
    pub(super) fn lifted(&self) -> Self {
        Self {
            bubblewrap: Err("it runs only the base's code".into()),
            ..self.clone()
        }
    }

    pub(super) fn jail(&self, has_network: bool) -> Option<Jail> {
        let bubblewrap = self.bubblewrap.as_ref().ok()?;
        Some(Jail::new(&bubblewrap.program, has_network))
    }
}

/// Words that follow "checks are", such as `confined, with $DATABASE_URL let in`.
impl std::fmt::Display for Sandbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.confinement())?;
        if !self.allowance.is_empty() && !self.allowance.is_off {
            write!(f, ", with {} let in", self.allowance)?;
        }
        if self.is_confined() && !self.has_overlays() {
            f.write_str("; without overlays, each runs the setup anew")?;
        }
        Ok(())
    }
}

/// One that works is tried only once in a process, so it is never given up halfway through a run.
fn find_bubblewrap(state_dir: &Path) -> Result<Bubblewrap, String> {
    static WORKING: OnceLock<Bubblewrap> = OnceLock::new();
    if let Some(working) = WORKING.get() {
        return Ok(working.clone());
    }
    if !cfg!(target_os = "linux") {
        return Err("that needs Linux".into());
    }
    let program = which::which_global("bwrap").map_err(|_| "bubblewrap is not installed")?;

    let has_overlays = try_overlay(&program, state_dir)
        .or_log("mount an overlay")
        .is_some();
    if !has_overlays && let Err(error) = try_out(Jail::new(&program, false), ":") {
        let last_line = error.cause.lines().last().unwrap_or_default();
        return Err(format!("bubblewrap does not start: {last_line}"));
    }
    Ok(WORKING
        .get_or_init(|| Bubblewrap {
            program,
            has_overlays,
        })
        .clone())
}

/// Overlays need bubblewrap 0.11, and a file system that can carry them.
fn try_overlay(program: &Path, state_dir: &Path) -> Result<()> {
    let folder = HeldFolder::temporary(&state_dir.join("trials"))?;
    let lower = folder.path().join("lower");
    let upper = folder.path().join("upper");
    let mount = Mount::overlay(vec![lower.clone()], upper.clone())?;
    fs::create_dir(&lower)?;
    fs::write(lower.join("gone"), "")?;
    overlay::write_whiteout(&upper.join("gone"))?;

    let mut jail = Jail::new(program, false);
    jail.mount(&mount, jail::ROOM.as_ref());
    try_out(
        jail,
        &format!("cd {} && test ! -e gone && : >new", jail::ROOM),
    )
}

fn try_out(jail: Jail, script: &str) -> Result<()> {
    let mut command = jail.run("/bin/sh", Path::new("/"));
    process::run_quietly(command.args(["-c", script]), TRIAL_LIMIT)
}
