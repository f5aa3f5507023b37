//! Hands a watched run back to the operator's own agent.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use super::{Done, Handover, Note, Session, Work, humanize, version};
use crate::board::{self, Project};
use crate::config::UserCommand;
use crate::error::AtPath;
use crate::git::{self, program, refs};
use crate::model::{Act, Board, Outcome, Place, Run, RunId, Weakening};
use crate::pages::text::clean;
use crate::pages::{Page, Role, span};
use crate::rules::resume::{prompt, restart};
use crate::{Error, Result, process};

/// Both take a prompt as their one argument and then stay open.
const USUAL_AGENTS: [&str; 2] = ["claude", "codex"];
const TMUX_LIMIT: Duration = Duration::from_secs(10);

/// tmux reads `;` and `#` in arguments and limits their length, so it is given the prompt as a
/// file. The window stays after a failure, to show why.
const IN_WINDOW: &str = r#""$@" "$(cat "$LOOPDECK_PROMPT_FILE")" || { printf '\nThe agent ended with status %s. Enter closes this window.' $?; read -r _; }"#;

#[derive(Debug, Clone, PartialEq)]
pub struct Preview {
    pub(super) run: Arc<Run>,
    agent: Option<UserCommand>,
    branch: Option<Arc<str>>,
    /// `None` where the branch needs a new worktree.
    dir: Option<Arc<Path>>,
    weakened: Vec<Weakening>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Launch {
    agent: UserCommand,
    dir: PathBuf,
    run: RunId,
    prompt: String,
    prompt_file: PathBuf,
}

impl Launch {
    /// `LOOPDECK_RUN` also keeps the agent from the deciding commands.
    fn variables(&self) -> [(&str, OsString); 2] {
        [
            ("LOOPDECK_RUN", (*clean(self.run.as_str())).into()),
            ("LOOPDECK_PROMPT_FILE", self.prompt_file.clone().into()),
        ]
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.agent.program);
        command
            .args(&self.agent.args)
            .arg(&self.prompt)
            .current_dir(&self.dir)
            .envs(self.variables());
        command
    }

    fn open_window(&self) -> Result<()> {
        // An argument that ends in `;` would end tmux's command.
        let literal = |text: &OsStr| match text.to_str().and_then(|text| text.strip_suffix(';')) {
            Some(start) => format!("{start}\\;").into(),
            None => text.to_owned(),
        };
        let mut tmux = Command::new("tmux");
        // Started in the folder, tmux opens the window there, with no format to expand.
        tmux.current_dir(&self.dir).env("PWD", &self.dir).args([
            "new-window",
            "-n",
            &file_name(self.run.loop_id()),
        ]);
        for (name, value) in self.variables() {
            tmux.arg("-e")
                .arg(literal(&[OsStr::new(name), &value].join(OsStr::new("="))));
        }
        let agent = [&self.agent.program].into_iter().chain(&self.agent.args);
        tmux.args(["--", "sh", "-c", IN_WINDOW, "sh"])
            .args(agent.map(|arg| literal(arg.as_ref())));
        process::run_quietly(&mut tmux, TMUX_LIMIT)
    }
}

fn file_name(text: &str) -> String {
    text.chars()
        .take(60)
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
        .collect()
}

fn in_tmux() -> bool {
    std::env::var_os("TMUX").is_some_and(|value| !value.is_empty())
}

/// With its program's full path, so that a file of that name in the branch is never what runs.
fn find_agent(project: &Project) -> Result<Option<UserCommand>> {
    let locate = |program: &str| {
        Some(
            std::path::absolute(which::which(program).ok()?)
                .ok()?
                .to_str()?
                .to_owned(),
        )
    };
    let Some(set) = &project.config.settings.resume_command else {
        return Ok(USUAL_AGENTS.into_iter().find_map(|name| {
            Some(UserCommand {
                name: name.into(),
                is_plain: true,
                program: locate(name)?,
                args: vec![],
            })
        }));
    };
    let missing = || {
        Error::new(format!(
            "resume_command names {}, which is not a program on PATH",
            set.name
        ))
        .hint("correct it in config.toml")
    };
    let program = locate(&set.program).filter(|_| !set.is_plain || locate(&set.name).is_some());
    Ok(Some(UserCommand {
        program: program.ok_or_else(missing)?,
        ..set.clone()
    }))
}

pub(super) fn plan(
    project: &Project,
    board: &Board,
    run: &Arc<Run>,
) -> Result<(String, Note, Work)> {
    let root = || Arc::from(project.location.root.as_path());
    let (branch, dir) = match (&run.work_branch, &run.place) {
        _ if run.claims.harness.is_some() => {
            (None, Some(humanize::require_ready(project, run)?.into()))
        }
        (None, Place::Checkout(checkout)) => (None, Some(checkout.clone())),
        (None, Place::Branch { .. }) if run.is_history => (None, Some(root())),
        (Some(branch), _) | (None, Place::Branch { name: branch, .. }) => {
            let worktrees = refs::worktrees(&*project.location.open()?)?;
            (
                Some(branch.clone()),
                worktrees
                    .into_iter()
                    .find(|tree| tree.branch.as_ref() == Some(branch))
                    .map(|tree| tree.path),
            )
        }
    };
    let at = match &run.claims.harness {
        Some(harness) if run.outcome().is_some_and(|own| own != Outcome::Halted) => {
            format!(" at round {}, and so take back its pass", harness.round)
        }
        Some(harness) => format!(" at round {}", harness.round),
        None => restart(run)
            .redo
            .map(|node| format!(" at node {node}"))
            .unwrap_or_default(),
    };
    let weakened = board
        .gate_of(run)
        .map(|gate| gate.evidence.audit.weakened.clone())
        .unwrap_or_default();
    let preview = Preview {
        run: run.clone(),
        agent: find_agent(project)?,
        branch,
        dir,
        weakened,
    };
    Ok((
        format!("Resume {}{at}?", run.id()),
        Note::Optional("A note for the agent, if you like"),
        Work::Resume(preview),
    ))
}

impl Preview {
    pub(super) fn page(&self, page: &mut Page) {
        let window = if in_tmux() {
            "in a new tmux window"
        } else {
            "here"
        };
        let truncate = match (&self.agent, &self.dir) {
            (None, _) => "Neither claude nor codex is on PATH, and resume_command is not set, so this prompt will be shown and copied:".into(),
            (Some(agent), Some(dir)) => format!("Opens {} {window}, in {}, with this prompt:", agent.name, dir.display()),
            (Some(agent), None) => format!("Opens {} {window}, in a new worktree of the branch, with this prompt:", agent.name),
        };
        page.line([span(truncate, Role::Text)]);
        page.gap();
        page.text(&self.prompt(self.dir.as_deref(), ""), Role::Dim);
    }

    fn prompt(&self, dir: Option<&Path>, note: &str) -> String {
        let folder = &self.run.claims.folder;
        // An untracked run stays in the checkout where it was written, whatever its branch.
        let folder = match &self.run.place {
            Place::Checkout(root)
                if dir != Some(root) && !dir.is_some_and(|dir| dir.join(folder).is_dir()) =>
            {
                root.join(folder)
            }
            _ => folder.to_path_buf(),
        };
        prompt(
            &self.run,
            self.branch.as_deref(),
            &folder,
            note,
            &self.weakened,
        )
        .lines()
        .map(|line| format!("{}\n", clean(line)))
        .collect()
    }
}

pub(super) fn carry_out(session: &Session, preview: &Preview) -> Result<Done> {
    let run = session.undecided(&preview.run)?;
    if restart(run).redo != restart(&preview.run).redo {
        return Err(Error::stale(format!(
            "{} has gone on since this was shown",
            run.id()
        )));
    }
    let mut decision = session.decision(
        Act::Resume {
            node: restart(run).redo,
        },
        vec![version(run)],
        run.work.as_ref(),
    );
    decision.gate = session.board.gate_of(run).map(|gate| gate.id.clone());
    let dir = match (&preview.dir, &preview.branch, &preview.agent) {
        (None, Some(branch), Some(_)) => Some(new_worktree(session, branch)?),
        (dir, ..) => dir.as_deref().map(Path::to_owned),
    };
    let prompt = preview.prompt(dir.as_deref(), session.note);
    let prompt_file = session
        .writer
        .store
        .folder()
        .join(format!("prompt-{}.md", decision.id));
    std::fs::write(&prompt_file, &prompt).at(&prompt_file)?;
    let reopen = || match run.claims.harness {
        Some(_) => humanize::require_ready(session.project, run)
            .and_then(|_| humanize::reopen(run, decision.at)),
        None => Ok(()),
    };
    let Some((agent, dir)) = preview.agent.clone().zip(dir) else {
        session.record(&decision, reopen)?;
        if in_tmux() {
            // By default tmux does not pass a program's clipboard request on.
            let _ = process::run_quietly(
                Command::new("tmux")
                    .args(["load-buffer", "-w"])
                    .arg(&prompt_file),
                TMUX_LIMIT,
            );
        }
        let message = format!(
            "The prompt was sent to the clipboard, and is in {}",
            prompt_file.display()
        );
        return Ok(Done {
            message,
            then: Some(Handover::Prompt(prompt)),
        });
    };
    let launch = Launch {
        agent,
        dir,
        run: run.id().clone(),
        prompt,
        prompt_file,
    };
    session.record(&decision, || {
        reopen().and_then(|()| {
            if in_tmux() {
                launch.open_window()
            } else {
                Ok(())
            }
        })
    })?;
    Ok(match in_tmux() {
        true => format!("Resumed {} in a new tmux window.", launch.run).into(),
        false => Done {
            message: format!("Resumed {} with {}.", launch.run, launch.agent.name),
            then: Some(Handover::Start(launch)),
        },
    })
}

/// The operator's own checkout is never switched.
fn new_worktree(session: &Session, branch: &str) -> Result<PathBuf> {
    let repo = session.repo()?;
    if let Some(checkout) = refs::checkout_to_move(repo, branch)? {
        return Ok(checkout.to_path_buf());
    }
    let rolled_back = board::rolled_back_tips(&session.board.repos[0].decisions);
    let rolled_back: Vec<_> = rolled_back
        .iter()
        .filter_map(|id| git::oid(repo, id).ok())
        .collect();
    let tip = refs::branches(repo)?
        .get(branch)
        .and_then(|tips| tips.current(repo, &rolled_back));
    let tip = tip.ok_or_else(|| Error::new(format!("the branch {branch} is gone")))?;
    let folder = session.writer.store.worktrees_folder();
    let named = |number| {
        folder.join(if number == 1 {
            file_name(branch)
        } else {
            format!("{}-{number}", file_name(branch))
        })
    };
    let path = (1..u32::MAX)
        .map(named)
        .find(|path| !path.exists())
        .unwrap_or_default();
    program::add_worktree(
        repo,
        &path,
        branch,
        &tip.into(),
        session.writer.lock.file().file(),
    )?;
    Ok(path)
}
