//! The hook in the operator's own agent. It acts only on a session that is running a loop, and never
//! allows anything that the agent's own rules would not.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use super::session::Held;
use super::sort::{Sorted, ToolPolicy, branch_switches, writes_loopstate};
use super::{HookEvent, HookInput, HookReply};
use crate::Result;
use crate::config::{Config, RepoSettings};
use crate::git::Location;
use crate::model::{Act, CapReached, CapScope, Decision, LiveGate, Question};
use crate::record::live_gates;
use crate::spend::caps::Caps;
use crate::spend::transcript::has_metered;

/// Claude Code writes a response to its transcript about 0.1 s after it has called the hook.
const TRANSCRIPT_LAG: Duration = Duration::from_millis(600);

/// The checkout around a folder, and its branch. Starting git2 would take longer than all the rest.
fn checkout(folder: &Path) -> (Location, Option<String>) {
    let read = |path: &Path| {
        fs::read_to_string(path)
            .ok()
            .map(|text| text.trim_end().to_owned())
    };
    let Some(root) = folder.ancestors().find(|own| own.join(".git").exists()) else {
        return (
            Location {
                root: folder.into(),
                common_dir: None,
            },
            None,
        );
    };
    let linked =
        read(&root.join(".git")).and_then(|text| Some(root.join(text.strip_prefix("gitdir: ")?)));
    let own = linked.unwrap_or(root.join(".git"));
    let common_dir =
        read(&own.join("commondir")).and_then(|common| own.join(common).canonicalize().ok());
    let branch = match read(&own.join("HEAD"))
        .as_deref()
        .and_then(|head| head.strip_prefix("ref: refs/heads/"))
    {
        // Refs are in a reftable.
        Some(".invalid") => git2::Repository::open(root)
            .ok()
            .and_then(|repo| Some(repo.head().ok()?.shorthand().ok()?.into())),
        branch => branch.map(str::to_owned),
    };
    (
        Location {
            root: root.into(),
            common_dir: common_dir.or(Some(own)),
        },
        branch,
    )
}

/// Whichever of them there is, is the base.
pub fn base_names(config: &Config, root: &Path, git_dir: &Path) -> Result<Vec<String>> {
    let set = RepoSettings::read(root)?
        .base
        .or(config.settings.base.clone());
    let remote = fs::read_to_string(git_dir.join("refs/remotes/origin/HEAD")).unwrap_or_default();
    let remote = remote.trim_end().strip_prefix("ref: refs/remotes/origin/");
    Ok(set
        .into_iter()
        .chain(
            remote
                .into_iter()
                .chain(["main", "master"])
                .map(str::to_owned),
        )
        .collect())
}

struct Watcher<'a> {
    config: Config,
    input: &'a HookInput,
    agent_name: &'a str,
    location: Location,
    branch: Option<String>,
}

pub fn serve(input: &HookInput, agent_name: &str) -> Result<HookReply> {
    if input.event != HookEvent::PreToolUse {
        return Ok(HookReply::Nothing);
    }
    let (location, branch) = checkout(
        &input
            .cwd
            .canonicalize()
            .or_else(|_| std::env::current_dir())?,
    );
    let tool_call = input.tool_call();
    let is_on_loop = branch.as_ref().is_some_and(|own| own.starts_with("loop/"));
    let makes_loop = |words: &Vec<String>| {
        words.windows(2).any(|pair| {
            pair[0].starts_with('-')
                && pair[0].ends_with(['b', 'B', 'c', 'C'])
                && pair[1].starts_with("loop/")
        })
    };
    // An agent does not shed its gates by leaving the branch. If the operator leaves it, the loop is over.
    let is_marked = writes_loopstate(&tool_call)
        || branch_switches(&tool_call)
            .iter()
            .any(|words| is_on_loop || makes_loop(words));
    let is_loop = is_on_loop || is_marked;
    // No fault of ours or in the settings may get in the way of daily work.
    let (config, mut held) = match Config::unread()
        .and_then(|config| Ok((Held::open(&config, &input.session_id)?, config)))
    {
        Ok((held, config)) => (config, held),
        Err(_) if !is_loop => return Ok(HookReply::Nothing),
        Err(error) => return Err(error),
    };
    held.session.is_loop |= is_marked;
    input
        .transcript_path
        .iter()
        .for_each(|path| held.session.read_on(path));
    if !is_loop && !held.session.is_loop {
        let _ = held.store();
        return Ok(HookReply::Nothing);
    }
    // The mark of a loop outlasts whatever goes wrong from here on.
    let watcher = config.with_settings().map(|config| Watcher {
        config,
        input,
        agent_name,
        location,
        branch,
    });
    let reached = watcher
        .as_ref()
        .map_err(Clone::clone)
        .and_then(|watcher| watcher.meter(&mut held));
    held.store()?;
    let (watcher, mut reached) = (watcher?, reached?);
    while let Some(cap) = reached {
        let Some(Act::Raise { scope, cap: raised }) = watcher
            .ask(Question::Budget(cap))?
            .map(|answer| answer.act.clone())
        else {
            return Ok(HookReply::Halt(format!(
                "{cap}. Stop here, and tell the operator"
            )));
        };
        let mut held = Held::open(&watcher.config, &input.session_id)?;
        held.session.raised = (scope == CapScope::Session)
            .then_some(raised)
            .or(held.session.raised);
        reached = watcher.meter(&mut held)?;
        held.store()?;
    }
    watcher.gate()
}

impl Watcher<'_> {
    fn meter(&self, held: &mut Held) -> Result<Option<CapReached>> {
        let (config, session, started) = (&self.config, &mut held.session, Instant::now());
        let caps = Caps::read(config, &self.location.root)?;
        let cap = caps
            .session
            .map(|own| session.raised.filter(|raised| *raised > own).unwrap_or(own));
        let repo = self
            .location
            .common_dir
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(&self.location.root);
        let repo = repo.file_name().unwrap_or_default().to_string_lossy();
        session.enter(config, &repo)?;
        loop {
            let reached = caps.reached(
                config,
                &mut session.tally,
                CapScope::Session,
                cap,
                session.spent,
            )?;
            // The response that made this call is worth waiting for only if it could reach a cap.
            let margin = 2.0 * session.most;
            let is_near = cap.is_some_and(|cap| cap.is_reached_by(session.spent + margin))
                || caps.day.is_reached_by(session.tally.at_most + margin);
            let awaited = self
                .input
                .transcript_path
                .as_ref()
                .zip(self.input.tool_use_id.as_ref());
            let Some((path, id)) = awaited.filter(|_| {
                reached.is_none()
                    && (is_near || margin == 0.0)
                    && started.elapsed() < TRANSCRIPT_LAG
            }) else {
                return Ok(reached);
            };
            let (is_there, before) = (has_metered(path, id), session.spent);
            if !is_there {
                std::thread::sleep(Duration::from_millis(20));
            }
            session.read_on(path);
            session.enter(config, &repo)?;
            if is_there && session.spent == before {
                return Ok(None);
            }
        }
    }

    /// `None` if no console is open, or once none is.
    fn ask(&self, question: Question) -> Result<Option<std::sync::Arc<Decision>>> {
        let asker = format!("{} session {}", self.agent_name, self.input.session_id);
        let ask = LiveGate {
            branch: self.branch.clone(),
            ..LiveGate::new(asker, &self.input.cwd, question)
        };
        let parent = rustix::process::getppid();
        let gives_up =
            || !live_gates::has_console(&self.location) || rustix::process::getppid() != parent;
        live_gates::ask(
            &crate::record::RepoStore::open(&self.config.state_dir, &self.location)?,
            ask,
            gives_up,
        )
    }

    fn gate(&self) -> Result<HookReply> {
        let (input, root) = (self.input, &self.location.root);
        let git_dir = self
            .location
            .common_dir
            .clone()
            .unwrap_or(root.join(".git"));
        let base = base_names(&self.config, root, &git_dir)?;
        let is_on_base = self.branch.as_ref().is_some_and(|own| base.contains(own));
        let ground = ToolPolicy {
            config: &self.config,
            worktree: root,
            outputs: None,
            git_dir: &git_dir,
            checkout: None,
            base: &base,
            is_on_base,
            own_commands: &[],
        };
        let sorted = ground.sort_tool(&input.tool_call(), &root.join(&input.cwd));
        let Some(need) = sorted.need() else {
            return Ok(if let Sorted::Forbidden(why) = sorted {
                HookReply::Deny(why)
            } else {
                HookReply::Nothing
            });
        };
        let why = format!(
            "this needs {} approval: {}",
            need.class.into_str(),
            need.why
        );
        Ok(
            match self.ask(Question::Tool {
                need,
                command: input.tool_call().describe(),
                leaves_sandbox: false,
            })? {
                Some(answer) if matches!(answer.act, Act::Permit { .. }) => HookReply::Nothing,
                Some(answer) => HookReply::denied(&answer),
                None => HookReply::Ask(why),
            },
        )
    }
}
