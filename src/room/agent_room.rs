//! The sandbox in which an agent's own shell commands run. See docs/reference/tool-gates.md.
//!
//! It is a room around the agent's worktree. The private home lasts for the run and `/tmp` for the
//! call, but each command has processes and a loopback of its own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use fs_err as fs;
use tempfile::TempDir;

use super::caches::{CacheLoan, PNPM_STORE};
use super::folder::HeldFolder;
use super::jail::{self, Mount};
use super::relay::Relay;
use super::settings_guard::SettingsGuard;
use super::shell::{Access, Place, Shell};
use super::{CleanRoom, create_home, credentials};
use crate::agent::{Agent, OwnTool};
use crate::exec::{
    AgentCommand, AgentCommandEnd, CallContext, CommandRoom, Launcher, RECORDS_VARIABLE,
};
use crate::git::checkout;
use crate::{Error, Result};

/// Its arguments are the exchange folder, a step that must come first, and the command. With one
/// stream for both kinds of output, their lines keep their order.
const ENTRY: &str = r#"exec 2>&1
loopdeck_exchange=$1 loopdeck_line=$3
eval "$2" || exit
shift 3
: >"$loopdeck_exchange/started"
eval "$loopdeck_line"
loopdeck_status=$?
pwd -P >"$loopdeck_exchange/folder"
exit $loopdeck_status"#;

const TMP: &str = "/tmp";

/// An agent reads its skills, and runs their scripts, from these folders of the home.
const SKILL_FOLDERS: [&str; 4] = [
    ".claude/skills",
    ".claude/plugins/cache",
    ".codex/skills",
    ".agents/skills",
];

/// A project may keep a registry's credential in these files.
const PROJECT_REGISTRY_FILES: [&str; 3] = [".npmrc", ".yarnrc", ".yarnrc.yml"];

/// Without the network, a package manager would go on trying for up to a minute.
const RETRY_VARIABLES: [&str; 3] = ["npm_config_fetch_retries", "CARGO_NET_RETRY", "PIP_RETRIES"];

/// The folders of one call to an agent.
pub struct AgentFolders {
    pub worktree: PathBuf,
    pub outputs: PathBuf,
    /// This holds the private home, and outlasts the call.
    pub lasting: PathBuf,
}

struct AgentRoom {
    room: CleanRoom,
    /// A line that has the network runs here instead.
    online_room: CleanRoom,
    folders: AgentFolders,
    guard: SettingsGuard,
    tools: Vec<OwnTool>,
    /// It lies outside the store, since an agent sees its real path and may use that.
    temporary: TempDir,
}

impl CleanRoom {
    /// Makes the sandbox for the commands of one call. The error says why there can be none.
    pub fn for_agent(self, agent: &Agent, folders: AgentFolders) -> Result<Box<dyn CommandRoom>> {
        self.sandbox.try_for_agents(&self.config.state_dir)?;
        let temporary = tempfile::Builder::new()
            .prefix("loopdeck-")
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir()?;
        Ok(Box::new(AgentRoom {
            guard: SettingsGuard::new(&folders.worktree),
            tools: agent.own_tools(),
            online_room: self.without_credentials(),
            room: self,
            folders,
            temporary,
        }))
    }
}

impl CommandRoom for AgentRoom {
    fn prepare(&self) -> Result<()> {
        // Later on, a command may have put a link where this would write.
        if !self.private_home().exists() {
            create_home(&self.room.repo()?, &self.private_home())?;
        }
        self.guard.prepare()
    }

    fn run(
        &self,
        command: &AgentCommand,
        context: &CallContext,
        launch: Launcher,
    ) -> Result<AgentCommandEnd> {
        let has_overlays = self.room.sandbox.has_overlays();
        let mut end = self.run_once(command, has_overlays, context, launch)?;
        if end.is_none() && has_overlays {
            // Some systems refuse an overlay on a folder that another command has in use.
            end = self.run_once(command, false, context, launch)?;
        }
        self.guard.prepare()?;
        end.ok_or_else(|| Error::new("its sandbox did not start, so the command was not run"))
    }

    fn temporary_folder(&self) -> &Path {
        self.temporary.path()
    }

    fn real_path(&self, seen: &Path) -> Result<Option<PathBuf>> {
        let room = &self.room;
        let elsewhere = [
            self.temporary.path(),
            &self.folders.worktree,
            &self.folders.outputs,
            &room.config.state_dir,
            &room.checkout,
            &room.home(),
        ];
        let Ok(inner) = seen.strip_prefix(TMP) else {
            return Ok(None);
        };
        if elsewhere.iter().any(|folder| seen.starts_with(folder)) {
            return Ok(None);
        }
        let mut real = self.temporary.path().to_owned();
        for part in inner.components() {
            real.push(part);
            if part == Component::ParentDir || real.is_symlink() {
                let cause = format!("{} may lead out of {TMP}", seen.display());
                return Err(Error::new(cause).hint("give the file's own path"));
            }
        }
        Ok(Some(real))
    }

    fn tidy(&self) {
        self.guard.remove_placeholders();
    }
}

impl AgentRoom {
    fn room_for(&self, access: Access) -> &CleanRoom {
        if access == Access::Offline {
            &self.room
        } else {
            &self.online_room
        }
    }

    fn private_home(&self) -> PathBuf {
        self.folders.lasting.join("home")
    }

    /// Returns `None` if the sandbox did not start.
    fn run_once(
        &self,
        command: &AgentCommand,
        uses_overlays: bool,
        context: &CallContext,
        launch: Launcher,
    ) -> Result<Option<AgentCommandEnd>> {
        let room = self.room_for(access_of(command));
        let Some(mut jail) = room.sandbox.jail(command.has_network) else {
            return Ok(None);
        };
        let folder = HeldFolder::temporary(&room.store.folder().join("rooms"))?;
        let place = Place {
            tree: Mount::Folder(self.folders.worktree.clone()),
            seen_tree: self.folders.worktree.clone(),
            home: Mount::Folder(self.private_home()),
            exchange: folder.path().join("exchange"),
        };
        fs::create_dir(&place.exchange)?;
        let shell = self.shell(command, uses_overlays, folder.path(), context)?;

        let temporary = Mount::Folder(self.temporary.path().into());
        jail.mount(&temporary, TMP.as_ref());
        room.add_mounts(&mut jail, &place, &shell, context)?;
        jail.mount(&temporary, self.temporary.path());
        let ports = room.sandbox.allowance.ports.iter();
        let relay = Relay::open(ports.filter(|_| !command.has_network), None)?;
        relay.mount_in(&mut jail);
        jail.unlink_mount_points(TMP.as_ref(), self.temporary.path())?;
        jail.unlink_mount_points(&room.home(), &self.private_home())?;

        // Both agents call their tool Bash, and write for it.
        let bash = which::which_in_global("bash", std::env::join_paths(room.path_entries()).ok())
            .ok()
            .and_then(|mut found| found.next());
        let mut program = jail.run(bash.unwrap_or("/bin/sh".into()), &command.folder);
        program.args(["-c", ENTRY, "bash", jail::EXCHANGE]);
        program.arg(relay.first_step()).arg(&command.line);
        self.set_variables(&mut program, shell.access, context);

        let code = relay.serve_during(|| launch(program))?;
        let last_folder = place
            .take("folder")
            .map(|line| OsStr::from_bytes(line.trim_ascii_end()).into());
        Ok(place
            .take("started")
            .map(|_| AgentCommandEnd { code, last_folder }))
    }

    /// Lists what the command gets beyond that of any room. `folder` is for this command alone.
    fn shell<'c>(
        &self,
        command: &'c AgentCommand,
        uses_overlays: bool,
        folder: &Path,
        context: &CallContext,
    ) -> Result<Shell<'c>> {
        let room = &self.room;
        let access = access_of(command);
        let mut shell = Shell::new(&command.line, access);
        let home = room.home();

        self.guard.prepare()?;
        let mut read_only = vec![room.git_dir.clone(), self.folders.worktree.join(".git")];
        read_only.extend(self.guard.guarded());
        read_only.extend(SKILL_FOLDERS.map(|skills| home.join(skills)));
        read_only.extend(command.saved_outputs.clone());
        let mut variables = context.variables.iter();
        let records = variables.find(|(name, _)| *name == RECORDS_VARIABLE);
        read_only.extend(records.map(|(_, path)| path.into()));
        for path in read_only {
            shell.shown.push((path.clone(), path));
        }
        for tool in &self.tools {
            let seen = Path::new(jail::PROGRAMS).join(tool.name);
            shell.shown.push((tool.file.clone(), seen));
        }
        let outputs = &self.folders.outputs;
        let writable = (Mount::Folder(outputs.clone()), outputs.clone());
        shell.mounted.push(writable);

        for (number, (real, seen)) in self.files_to_censor(access)?.into_iter().enumerate() {
            let copy = folder.join(format!("censored-{number}"));
            let text = String::from_utf8_lossy(&fs::read(&real)?).into_owned();
            fs::write(&copy, credentials::censor(&real, &text))?;
            shell.shown.push((copy, seen));
        }

        let work = folder.join("work");
        let loan = CacheLoan {
            seen_home: &home,
            private_home: &self.private_home(),
            additions: &self.folders.lasting.join("caches"),
            work: uses_overlays.then_some(&work),
        };
        loan.add_to(&mut shell)?;
        Ok(shell)
    }

    /// The files that a command sees without their credentials: where each really is, and where it
    /// is seen. A registry's settings cannot simply go, or the public registry would be asked for
    /// the private packages.
    fn files_to_censor(&self, access: Access) -> Result<Vec<(PathBuf, PathBuf)>> {
        let room = &self.room;
        let mut files = room.registry_files(Access::Install);
        let harmless = room.registry_files(access);
        files.retain(|file| !harmless.contains(file));

        let mut in_place = git_settings_files(&room.git_dir);
        if access == Access::Online {
            let mut projects_files =
                checkout::included_files(&room.repo()?, &room.base, &room.checkout)?;
            projects_files.extend(PROJECT_REGISTRY_FILES.map(PathBuf::from));
            let worktree = self.folders.worktree.canonicalize()?;
            for file in projects_files {
                let path = worktree.join(&file);
                // A link could have the copy made from any file of the operator's.
                let is_plain_file = path.is_file() && path.canonicalize()? == path;
                if is_plain_file && credentials::may_be_in(&file, &fs::read(&path)?) {
                    in_place.push(path);
                }
            }
        }
        files.extend(in_place.into_iter().map(|path| (path.clone(), path)));
        Ok(files)
    }

    fn set_variables(&self, program: &mut Command, access: Access, context: &CallContext) {
        let room = self.room_for(access);
        program.env_clear().envs(room.variables(access));
        if access == Access::Offline {
            program.envs(RETRY_VARIABLES.map(|name| (name, "0")));
        } else {
            let is_wanted = |name: &str| room.is_on_short_list(name);
            program.envs(credentials::censored_addresses(is_wanted));
        }
        program.envs(context.variables.iter().cloned());
        // By this path, what `mktemp` makes is also there for the agent's own process.
        program.env("TMPDIR", self.temporary.path());
        // The caches are on other mounts than the worktree, so uv would warn that it cannot link.
        program.env("UV_LINK_MODE", "copy");
        if self.folders.worktree.join("pnpm-lock.yaml").exists() {
            let store = room.home().join(PNPM_STORE);
            program.env("npm_config_store_dir", &store);
            program.env("pnpm_config_store_dir", &store);
        }
    }
}

fn access_of(command: &AgentCommand) -> Access {
    if command.has_network {
        Access::Online
    } else {
        Access::Offline
    }
}

/// The settings of a repository and of its worktrees and submodules, where a remote's password may be.
fn git_settings_files(git_dir: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut to_visit = vec![git_dir.to_owned()];
    while let Some(folder) = to_visit.pop() {
        if folder.join("HEAD").is_file() {
            files.extend(["config", "config.worktree"].map(|name| folder.join(name)));
            to_visit.extend(["modules", "worktrees"].map(|name| folder.join(name)));
        } else {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            to_visit.extend(folders.map(|entry| entry.path()));
        }
    }
    files.retain(|file| {
        fs::read_to_string(file).is_ok_and(|text| credentials::censor(file, &text) != text)
    });
    files
}
