//! The hook in the operator's own agent. It acts only on a session that is running a loop, where it
//! enforces the caps and the tool gates. It never allows anything that the agent's rules would not.
//!
//! It runs before every tool call of every session, so it must be about as quick as starting a
//! process.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::getppid;

use super::session::{HookSession, SessionFile};
use super::sort::{CallClass, ToolPolicy, branch_switches, writes_loopstate};
use super::{HookEvent, HookInput, HookReply, ToolCall};
use crate::Result;
use crate::config::{Config, RepoSettings};
use crate::git::{Location, Repo};
use crate::log::{self, OrLog};
use crate::model::{Act, Cap, CapReached, CapScope, Decision, LiveGate, Question};
use crate::notice;
use crate::record::{RepoStore, live_gates};
use crate::spend::caps::Caps;
use crate::spend::transcript::has_metered;

const LOOP_BRANCH_PREFIX: &str = "loop/";

/// Claude Code writes a response to its transcript about 0.1 s after it has called the hook. The
/// hook waits no longer than this for it.
const MAX_TRANSCRIPT_WAIT: Duration = Duration::from_millis(600);
const TRANSCRIPT_POLL: Duration = Duration::from_millis(20);

/// A response is taken to cost at most this many times as much as the session's costliest so far.
const MAX_RESPONSE_GROWTH: f64 = 2.0;

/// `HEAD` names this branch in a repository that keeps its refs in a reftable.
const REFTABLE_PLACEHOLDER: &str = ".invalid";

/// Answers one call of the hook. `agent_name` is how a gate names the agent to the operator.
pub fn serve(input: &HookInput, agent_name: &str) -> Result<HookReply> {
    if input.event != HookEvent::PreToolUse {
        return Ok(HookReply::Nothing);
    }
    let cwd = input.cwd.canonicalize();
    let checkout = AgentCheckout::around(&cwd.or_else(|_| std::env::current_dir())?);
    let tool_call = input.tool_call();
    let is_on_loop_branch = checkout.is_on_loop_branch();
    let marks_loop = marks_session_as_loop(&tool_call, is_on_loop_branch);

    // Outside a loop, no fault of ours or in the settings may get in the way of daily work.
    let (config, mut file) = match open_session(&input.session_id) {
        Ok(opened) => opened,
        Err(error) if is_on_loop_branch || marks_loop => return Err(error),
        failure @ Err(_) => {
            failure.or_log("open the hook's session file");
            return Ok(HookReply::Nothing);
        }
    };
    file.session.is_loop |= marks_loop;
    if let Some(transcript) = &input.transcript_path {
        file.session.follow(transcript);
    }
    if !is_on_loop_branch && !file.session.is_loop {
        file.store().or_log("store the hook's session file");
        return Ok(HookReply::Nothing);
    }

    // The session is stored whatever goes wrong from here on, so that it stays marked as a loop.
    let config = match config.with_settings() {
        Ok(config) => config,
        Err(error) => {
            file.store()?;
            return Err(error);
        }
    };
    let call = WatchedCall {
        config,
        input,
        agent_name,
        checkout,
    };
    let reached = call.check_caps(&mut file.session);
    file.store()?;

    if let Some(reached) = call.ask_to_raise(reached?)? {
        let message = format!("{reached}. Stop here, and tell the operator");
        return Ok(HookReply::Halt(message));
    }
    call.gate(&tool_call)
}

/// Finds the user's folders, starts the log, and locks the session's file. The settings are not read
/// yet, since only a loop needs them.
fn open_session(session_id: &str) -> Result<(Config, SessionFile)> {
    let config = Config::without_settings()?;
    log::start(&config.state_dir);
    let file = SessionFile::open(&config, session_id)?;
    Ok((config, file))
}

/// Whether this call makes the session count as a loop from now on, whatever branch it is on.
///
/// Leaving a loop's branch is such a call, so that an agent cannot shed its gates that way. If it is
/// the operator who leaves the branch, the loop is over.
fn marks_session_as_loop(call: &ToolCall, is_on_loop_branch: bool) -> bool {
    writes_loopstate(call)
        || branch_switches(call)
            .iter()
            .any(|arguments| is_on_loop_branch || creates_loop_branch(arguments))
}

/// Whether the arguments of a `git checkout` or a `git switch` are like `-b loop/x`.
fn creates_loop_branch(arguments: &[String]) -> bool {
    arguments.windows(2).any(|pair| {
        let is_create_option = pair[0].starts_with('-') && pair[0].ends_with(['b', 'B', 'c', 'C']);
        is_create_option && pair[1].starts_with(LOOP_BRANCH_PREFIX)
    })
}

/// The checkout in which the agent works.
struct AgentCheckout {
    location: Location,
    branch: Option<String>,
}

impl AgentCheckout {
    /// Finds the checkout around a folder. This reads git's files by hand, since opening the
    /// repository would take longer than all the rest of the hook.
    fn around(folder: &Path) -> Self {
        let Some(root) = folder.ancestors().find(|dir| dir.join(".git").exists()) else {
            let location = Location {
                root: folder.into(),
                common_dir: None,
            };
            return Self {
                location,
                branch: None,
            };
        };

        // In a linked worktree, `.git` is a file that names the worktree's own git folder, and
        // `commondir` in there names the folder that all worktrees share.
        let mut git_dir = root.join(".git");
        if let Some(linked) = read_git_file(&git_dir, "gitdir: ") {
            git_dir = root.join(linked);
        }
        let common_dir = read_git_file(&git_dir.join("commondir"), "")
            .and_then(|path| git_dir.join(path).canonicalize().ok());

        let mut branch = read_git_file(&git_dir.join("HEAD"), "ref: refs/heads/");
        if branch.as_deref() == Some(REFTABLE_PLACEHOLDER) {
            branch = Repo::open(root).ok().and_then(|repo| repo.head_name());
        }

        let location = Location {
            root: root.into(),
            common_dir: Some(common_dir.unwrap_or(git_dir)),
        };
        Self { location, branch }
    }

    fn is_on_loop_branch(&self) -> bool {
        let branch = self.branch.as_deref();
        branch.is_some_and(|name| name.starts_with(LOOP_BRANCH_PREFIX))
    }

    /// Returns the folder of the repository's main checkout, which differs in a linked worktree.
    fn main_root(&self) -> &Path {
        let Location { root, common_dir } = &self.location;
        common_dir.as_deref().and_then(Path::parent).unwrap_or(root)
    }
}

/// Reads one of git's one-line files, and returns what follows `prefix` in it.
fn read_git_file(path: &Path, prefix: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    Some(text.trim_end().strip_prefix(prefix)?.to_owned())
}

/// Returns the names that the base branch may have, with the most binding first. Finding out which
/// of them exists would mean opening the repository, which is too slow for the hook.
pub fn base_names(config: &Config, root: &Path, git_dir: &Path) -> Result<Vec<String>> {
    let in_settings = RepoSettings::read_with_users(config, root)?.base;
    let remotes_default = read_git_file(
        &git_dir.join("refs/remotes/origin/HEAD"),
        "ref: refs/remotes/origin/",
    );
    let names = [
        in_settings,
        remotes_default,
        Some("main".into()),
        Some("master".into()),
    ];
    Ok(names.into_iter().flatten().collect())
}

/// A call of the hook from a session that is running a loop.
struct WatchedCall<'a> {
    config: Config,
    input: &'a HookInput,
    agent_name: &'a str,
    checkout: AgentCheckout,
}

impl WatchedCall<'_> {
    /// Puts the session's new responses in the ledger, and returns the cap that is reached, if any.
    fn check_caps(&self, session: &mut HookSession) -> Result<Option<CapReached>> {
        let started = Instant::now();
        let config = &self.config;
        let caps = Caps::read(config, &self.checkout.location.root)?;
        let session_cap = caps.session.map(|cap| cap.at_least(session.raised_cap));
        let repo_name = self.checkout.main_root().file_name().unwrap_or_default();
        let repo_name = repo_name.to_string_lossy();

        session.record_spend(config, &repo_name)?;
        loop {
            let reached = caps.reached(
                config,
                &mut session.day_tally,
                CapScope::Session,
                session_cap,
                session.spent_usd,
            )?;
            if reached.is_some() {
                return Ok(reached);
            }

            // The response that made this tool call may not be in the transcript yet. It is worth
            // waiting for only if it could reach a cap.
            let (Some(transcript), Some(call_id)) =
                (&self.input.transcript_path, &self.input.tool_use_id)
            else {
                return Ok(None);
            };
            if !is_near_a_cap(session, session_cap, caps.day)
                || started.elapsed() >= MAX_TRANSCRIPT_WAIT
            {
                return Ok(None);
            }

            let has_arrived = has_metered(transcript, call_id);
            if !has_arrived {
                std::thread::sleep(TRANSCRIPT_POLL);
            }
            let spent_before = session.spent_usd;
            session.follow(transcript);
            session.record_spend(config, &repo_name)?;
            if has_arrived && session.spent_usd == spent_before {
                return Ok(None);
            }
        }
    }

    /// Asks the operator to raise each cap that is reached. Returns the first that is not raised.
    fn ask_to_raise(&self, mut next_reached: Option<CapReached>) -> Result<Option<CapReached>> {
        while let Some(reached) = next_reached {
            let decision = self.ask(Question::Budget(reached))?;
            let Some(&Act::Raise { scope, cap }) = decision.as_ref().map(|answer| &answer.act)
            else {
                return Ok(Some(reached));
            };

            let mut file = SessionFile::open(&self.config, &self.input.session_id)?;
            if scope == CapScope::Session {
                file.session.raised_cap = Some(cap);
            }
            next_reached = self.check_caps(&mut file.session)?;
            file.store()?;
        }
        Ok(None)
    }

    /// Sorts the tool call, and asks the operator if it needs approval.
    fn gate(&self, tool_call: &ToolCall) -> Result<HookReply> {
        let sorted = self.sort(tool_call)?;
        if let CallClass::Forbidden(why) = sorted {
            return Ok(HookReply::Deny(why));
        }
        let Some(need) = sorted.need() else {
            return Ok(HookReply::Nothing);
        };

        let why = format!("this needs {} approval: {}", need.class, need.why);
        let decision = self.ask(Question::Tool {
            need,
            command: tool_call.describe(),
            leaves_sandbox: false,
        })?;
        Ok(match decision {
            Some(decision) if matches!(decision.act, Act::Permit { .. }) => HookReply::Nothing,
            Some(decision) => HookReply::denied(&decision),
            // No console is open, so the agent asks the operator itself.
            None => HookReply::Ask(why),
        })
    }

    fn sort(&self, tool_call: &ToolCall) -> Result<CallClass> {
        let Location { root, common_dir } = &self.checkout.location;
        let git_dir = common_dir.clone().unwrap_or_else(|| root.join(".git"));
        let base = base_names(&self.config, root, &git_dir)?;
        let branch = self.checkout.branch.as_ref();
        let policy = ToolPolicy {
            config: &self.config,
            worktree: root,
            outputs: None,
            git_dir: &git_dir,
            checkout: None,
            base: &base,
            is_on_base: branch.is_some_and(|name| base.contains(name)),
            run_commands: &[],
        };
        Ok(policy.sort_tool(tool_call, &root.join(&self.input.cwd)))
    }

    /// Opens a gate and waits for the operator's decision. Returns `None` as soon as no console is
    /// open, or the agent has exited.
    fn ask(&self, question: Question) -> Result<Option<Arc<Decision>>> {
        let AgentCheckout { location, branch } = &self.checkout;
        let asker = format!("{} session {}", self.agent_name, self.input.session_id);
        let gate = LiveGate {
            branch: branch.clone(),
            ..LiveGate::new(asker, &self.input.cwd, question)
        };

        let agent_pid = getppid();
        let should_give_up = || !live_gates::has_console(location) || getppid() != agent_pid;
        let store = RepoStore::open(&self.config.state_dir, location)?;
        let on_raise = notice::on_raise(&self.config, &location.root);
        live_gates::ask(&store, gate, should_give_up, on_raise)
    }
}

/// Whether one more response could reach the session's cap or the day's.
fn is_near_a_cap(session: &HookSession, session_cap: Option<Cap>, day_cap: Cap) -> bool {
    let next_usd = MAX_RESPONSE_GROWTH * session.max_response_usd;
    // Until a response has been seen, there is no telling what one costs.
    next_usd == 0.0
        || session_cap.is_some_and(|cap| cap.is_reached_by(session.spent_usd + next_usd))
        || day_cap.is_reached_by(session.day_tally.upper_bound + next_usd)
}
