//! Starts one shell command in a room.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use fs_err as fs;

use super::jail::{self, Jail, Mount};
use super::relay::{self, Relay};
use super::{CleanRoom, script};
use crate::exec::{CallContext, OUTPUTS_VARIABLE, RECORDS_VARIABLE};
use crate::model::{ApprovalNeed, CommandExit, Environment};
use crate::process::environment::{self, BuildTool};
use crate::{Error, Result, disk, process};

/// This runs first. Its arguments are the exchange folder, the command, a step that must come before
/// that, and the commands that print the tools' versions.
const ENTRY: &str = r#"exchange=$1 line=$2
eval "$3" || exit
shift 3
for probe; do $probe >"$exchange/version-${probe%% *}" 2>&1; done
: >"$exchange/started"
exec sh -c -- "$line""#;

/// What a command can reach beyond its room.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// It has only the ports that the operator lets in.
    Offline,
    /// It has the network.
    Online,
    /// It has the network, and the credentials of the registries.
    Install,
}

/// The folders in which a command works.
pub(super) struct Place {
    pub tree: Mount,
    /// The path at which the command sees `tree`.
    pub seen_tree: PathBuf,
    pub home: Mount,
    /// A folder for the files that the command and loopdeck hand each other.
    pub exchange: PathBuf,
}

impl Place {
    /// Reads a file that the command has left. It might have left a link or a pipe instead.
    pub fn take(&self, name: &str) -> Option<Vec<u8>> {
        let path = self.exchange.join(name);
        let is_file = path.symlink_metadata().ok()?.is_file();
        is_file.then(|| fs::read(path).ok())?
    }
}

/// Answers a `loopdeck gate` with whether it was approved, and the operator's reason.
pub(super) type GateAnswerer<'a> =
    &'a (dyn Fn(ApprovalNeed, &process::Cancel) -> Result<relay::GateAnswer> + Sync);

pub(super) struct Shell<'a> {
    pub line: &'a str,
    pub access: Access,
    /// The tools whose versions are wanted.
    pub tools: &'a [&'static BuildTool],
    /// Further things to read: where each really is, and where the command sees it.
    pub shown: Vec<(PathBuf, PathBuf)>,
    /// Further folders to write to, each with the path at which the command sees it.
    pub mounted: Vec<(Mount, PathBuf)>,
    pub gate: Option<GateAnswerer<'a>>,
}

impl<'a> Shell<'a> {
    pub fn new(line: &'a str, access: Access) -> Self {
        Self {
            line,
            access,
            tools: &[],
            shown: vec![],
            mounted: vec![],
            gate: None,
        }
    }
}

impl CleanRoom {
    /// Runs a command, and waits for its end. Returns `None` if it was cancelled.
    pub(super) fn run(
        &self,
        place: &Place,
        shell: &Shell,
        context: &CallContext,
    ) -> Result<Option<CommandExit>> {
        fs::create_dir_all(&place.exchange)?;
        disk::remove_if_present(&place.exchange.join("started"))?;
        let mut relay = Relay::default();
        let mut command = match self.sandbox.jail(shell.access != Access::Offline) {
            Some(mut jail) => {
                self.add_mounts(&mut jail, place, shell, context)?;
                let ports = &self.sandbox.allowance.ports;
                relay = Relay::open(
                    ports.iter().filter(|_| shell.access == Access::Offline),
                    shell.gate,
                )?;
                relay.mount_in(&mut jail);
                jail.run("/bin/sh", &place.seen_tree)
            }
            None => {
                let mut command = Command::new("sh");
                command.current_dir(&place.seen_tree);
                command
            }
        };

        command
            .args(["-c", ENTRY, "sh"])
            .arg(self.seen_exchange(place));
        command
            .arg(script::for_shell(shell.line))
            .arg(relay.first_step());
        command.args(shell.tools.iter().map(|tool| tool.version_command()));
        command.env_clear().envs(self.variables(shell.access));
        command.envs(context.variables.iter().cloned());
        command.env("PWD", &place.seen_tree).envs(relay.variable());
        if shell.gate.is_some() && !self.sandbox.is_confined() {
            command.envs(self.own_folder_variables());
        }

        let exit = relay.serve_during(|| context.run_command(command, shell.line))?;
        match exit {
            Some(exit) if place.take("started").is_none() => {
                let cause = format!("the clean room did not start: {}", exit.output);
                Err(Error::new(cause)
                    .hint("see `loopdeck doctor`; nothing is run outside it instead"))
            }
            exit => Ok(exit),
        }
    }

    /// The path at which a command sees the place's exchange folder.
    pub(super) fn seen_exchange<'p>(&self, place: &'p Place) -> &'p Path {
        if self.sandbox.is_confined() {
            jail::EXCHANGE.as_ref()
        } else {
            &place.exchange
        }
    }

    /// An unconfined `loopdeck gate` writes to the journal itself, and must find it.
    fn own_folder_variables(&self) -> impl Iterator<Item = (&'static str, OsString)> {
        let names = ["LOOPDECK_HOME", "XDG_STATE_HOME"].into_iter();
        names.filter_map(|name| Some((name, std::env::var_os(name)?)))
    }

    pub(super) fn add_mounts(
        &self,
        jail: &mut Jail,
        place: &Place,
        shell: &Shell,
        context: &CallContext,
    ) -> Result<()> {
        let home = self.home();
        for folder in self.hidden_folders() {
            if folder != home
                && !jail::PRIVATE_FOLDERS
                    .iter()
                    .any(|private| folder == Path::new(private))
            {
                jail.hide(&folder);
            }
        }
        // The home may be a link, as `/home` is on some systems.
        jail.mount(&place.home, &home.canonicalize().unwrap_or(home));
        let readable = self.readable();
        for path in &readable {
            jail.show(path, path);
        }
        for (real, seen) in self.registry_files(shell.access) {
            if !readable.iter().any(|folder| seen.starts_with(folder)) {
                jail.show(&real, &seen);
            }
        }

        jail.show(&self.git_dir.join("objects"), jail::OBJECTS.as_ref());
        jail.show(
            &process::own_program()?,
            &Path::new(jail::PROGRAMS).join("loopdeck"),
        );
        jail.mount(
            &Mount::Folder(place.exchange.clone()),
            jail::EXCHANGE.as_ref(),
        );
        jail.mount(&place.tree, &place.seen_tree);
        self.add_records(jail, shell, context)?;
        for (real, seen) in &shell.shown {
            jail.show(real, seen);
        }
        for (mount, seen) in &shell.mounted {
            jail.mount(mount, seen);
        }
        Ok(())
    }

    /// Agents write to a run's outputs, so a check sees those only if its own line asks for them.
    fn add_records(&self, jail: &mut Jail, shell: &Shell, context: &CallContext) -> Result<()> {
        let wanted = |name: &str| {
            let (_, path) = context.variables.iter().find(|(set, _)| *set == name)?;
            (context.job.does_the_work() || shell.line.contains(name)).then(|| PathBuf::from(path))
        };
        if let Some(records) = wanted(RECORDS_VARIABLE) {
            jail.show(&records, &records);
        }
        if let Some(outputs) = wanted(OUTPUTS_VARIABLE) {
            fs::create_dir_all(&outputs)?;
            jail.mount(&Mount::Folder(outputs.clone()), &outputs);
        }
        Ok(())
    }

    /// Describes where a command has just run.
    pub(super) fn describe(&self, place: &Place, shell: &Shell) -> Environment {
        let variables = self.variables(shell.access);
        let path = variables.get(&OsString::from("PATH"));
        let tools = shell.tools.iter().filter_map(|tool| {
            let printed = place.take(&format!("version-{}", tool.program))?;
            tool.with_version(path, &String::from_utf8_lossy(&printed))
        });
        Environment {
            confinement: Some(self.sandbox.confinement()),
            ..environment::describe(tools.collect(), variables.keys().cloned())
        }
    }
}
