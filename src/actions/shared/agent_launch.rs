//! Finds the operator's own agent, and opens it on a prompt: in this terminal, or in a new tmux
//! window.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::config::{Config, UserCommand};
use crate::model::RunId;
use crate::pages::text::clean;
use crate::{Error, Result, agent, process};

const TMUX_TIME_LIMIT: Duration = Duration::from_secs(10);

/// The longest name that is given to a tmux window or a worktree.
const MAX_NAME_CHARS: usize = 60;

/// The script that runs in a new window. It reads the prompt from a file, because tmux interprets
/// `;` and `#` in arguments and limits their length. The window stays after a failure, to show why.
const WINDOW_SCRIPT: &str = r#""$@" "$(cat "$LOOPDECK_PROMPT_FILE")" || { printf '\nThe agent ended with status %s. Enter closes this window.' $?; read -r _; }"#;

/// All that is needed to open the operator's own agent on a watched run.
#[derive(Debug, Clone, PartialEq)]
pub struct AgentLaunch {
    pub(in crate::actions) agent: UserCommand,
    pub(in crate::actions) dir: PathBuf,
    pub(in crate::actions) run: RunId,
    pub(in crate::actions) prompt: String,
    pub(in crate::actions) prompt_file: PathBuf,
}

impl AgentLaunch {
    /// Makes the command that opens the agent in this terminal.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.agent.program);
        command
            .args(&self.agent.args)
            .arg(&self.prompt)
            .current_dir(&self.dir)
            .envs(self.variables());
        command
    }

    pub(in crate::actions) fn open_tmux_window(&self) -> Result<()> {
        let mut tmux = Command::new("tmux");
        // tmux opens the window in the folder that it is started in. As an argument, the folder
        // would be expanded as a format.
        tmux.current_dir(&self.dir).env("PWD", &self.dir);
        tmux.args(["new-window", "-n", &safe_name(self.run.loop_id())]);
        for (name, value) in self.variables() {
            let assignment = [OsStr::new(name), &value].join(OsStr::new("="));
            tmux.arg("-e").arg(escape_for_tmux(&assignment));
        }

        tmux.args(["--", "sh", "-c", WINDOW_SCRIPT, "sh"]);
        tmux.arg(escape_for_tmux(self.agent.program.as_ref()));
        for arg in &self.agent.args {
            tmux.arg(escape_for_tmux(arg.as_ref()));
        }
        process::run_quietly(&mut tmux, TMUX_TIME_LIMIT)
    }

    /// `LOOPDECK_RUN` also makes the deciding commands refuse the agent.
    fn variables(&self) -> [(&str, OsString); 2] {
        [
            ("LOOPDECK_RUN", (*clean(self.run.as_str())).into()),
            ("LOOPDECK_PROMPT_FILE", self.prompt_file.clone().into()),
        ]
    }
}

/// Finds the agent that `resume_command` names, or else the first built-in one on `PATH`. Its
/// program is given by its full path, so that a file of that name on the run's branch is never what
/// runs.
pub fn find_agent(config: &Config) -> Result<Option<UserCommand>> {
    let Some(command) = &config.settings.resume_command else {
        return Ok(built_in_programs().find_map(built_in_command));
    };
    // A command line is run by a shell, so finding its program says nothing of its first word.
    let is_name_missing = command.is_plain && locate(&command.name).is_none();
    match locate(&command.program) {
        Some(program) if !is_name_missing => Ok(Some(UserCommand {
            program,
            ..command.clone()
        })),
        _ => {
            let name = &command.name;
            let cause = format!("resume_command names {name}, which is not a program on PATH");
            Err(Error::new(cause).hint("correct it in config.toml"))
        }
    }
}

/// The programs that are looked for where `resume_command` is not set.
pub fn built_in_programs() -> impl Iterator<Item = &'static str> {
    agent::built_ins().map(|agent| agent.footprint().program)
}

/// Every built-in agent takes a prompt as its one argument, and then stays open.
fn built_in_command(name: &str) -> Option<UserCommand> {
    Some(UserCommand {
        name: name.into(),
        is_plain: true,
        program: locate(name)?,
        args: vec![],
    })
}

fn locate(program: &str) -> Option<String> {
    let path = std::path::absolute(which::which(program).ok()?).ok()?;
    Some(path.to_str()?.to_owned())
}

pub fn is_in_tmux() -> bool {
    std::env::var_os("TMUX").is_some_and(|value| !value.is_empty())
}

/// Has tmux itself copy a file to the clipboard, since by default it ignores a program's request.
pub fn copy_through_tmux(file: &Path) -> Result<()> {
    let mut tmux = Command::new("tmux");
    tmux.args(["load-buffer", "-w"]).arg(file);
    process::run_quietly(&mut tmux, TMUX_TIME_LIMIT)
}

/// An argument that ends in `;` would end tmux's command.
fn escape_for_tmux(arg: &OsStr) -> OsString {
    match arg.to_str().and_then(|text| text.strip_suffix(';')) {
        Some(start) => format!("{start}\\;").into(),
        None => arg.to_owned(),
    }
}

/// Makes a name for a window or a folder from a run's text: `loop/fix` gives `loop-fix`.
pub fn safe_name(text: &str) -> String {
    text.chars()
        .take(MAX_NAME_CHARS)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
        .collect()
}
