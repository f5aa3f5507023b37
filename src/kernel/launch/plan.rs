//! Turns a request for a run into a plan. All that can be refused is refused here, before anything is made.

use std::path::Path;

use super::{find_loop, today};
use crate::agent::{self, Agent};
use crate::config::{RepoSettings, STATE_DIR};
use crate::git::{EntryKind, Repo, branch_move, refs};
use crate::kernel::RepoContext;
use crate::model::{
    Cap, Ending, LockedLoop, LoopDef, ObjectId, RunId, RunRequest, RunSpec, StartingState,
};
use crate::pages::launch::LaunchOutlook;
use crate::pages::{self, Page};
use crate::record::journal::Journal;
use crate::record::{RepoStore, events, files};
use crate::sources::files::Disk;
use crate::spend::caps::{Caps, TodaysSpend};
use crate::{Error, Result};

/// The task goes in an environment variable, whose length the system limits.
const MAX_TASK_BYTES: usize = 100_000;

/// A request for a run, with everything settled but the run's id and branch.
#[derive(Debug, Clone, PartialEq)]
pub struct LaunchPlan {
    pub locked_loop: LockedLoop,
    pub(super) spec: RunSpec,
    /// The name and the command line of the maker and of the reviewer.
    agents: Vec<(String, String)>,
    outlook: LaunchOutlook,
}

impl LaunchPlan {
    pub fn new(context: &RepoContext, request: &RunRequest) -> Result<Self> {
        let config = &context.config;
        let root = &context.location.root;
        let settings = RepoSettings::read(root)?;
        let locked_loop = find_loop(config, root, &request.name)?;
        let definition = &locked_loop.definition;
        let start = starting_state(context, request.from.as_deref())?;
        if request.task.len() > MAX_TASK_BYTES {
            return Err(
                Error::new(format!("the task is over {MAX_TASK_BYTES} bytes"))
                    .hint("commit it as a file, and name that"),
            );
        }

        let goal = trimmed(request.goal.as_ref());
        let mut maker = None;
        let mut reviewer = None;
        if definition.agent_nodes() > 0 {
            maker = Some(agent::choose_maker(config, request.agent.as_deref())?);
        }
        if maker.is_some() || goal.is_some() {
            reviewer = Some(agent::choose_reviewer(
                config,
                request.reviewer.as_deref(),
                request.agent.as_deref(),
            )?);
        }
        RepoSettings::require_known_keys(root)?;
        let agents = maker
            .iter()
            .chain(&reviewer)
            .map(|name| Agent::find(config, name, &context.checkout));
        let agents = agents.collect::<Result<Vec<_>>>()?;

        let caps = Caps::read(config, root)?;
        let spec = RunSpec {
            task: request.task.trim().into(),
            goal,
            setup: trimmed(request.setup.as_ref().or(settings.setup.as_ref())),
            checks: objective_checks(
                definition,
                trimmed(request.check.as_ref().or(settings.check.as_ref())),
            ),
            agent: maker,
            reviewer,
            max_usd: typed_cap(request)?.unwrap_or(caps.run),
            branch: String::new(),
            ignores_records: ignores_records(context, definition)?,
            ignores_ledger: ignores_ledger(context, &start.commit)?,
            start,
        };
        require_free_names(context, definition, &spec)?;
        Ok(Self {
            outlook: outlook(context, definition, &caps, &agents)?,
            agents: agents
                .iter()
                .map(|agent| (agent.name.clone(), agent.command_line()))
                .collect(),
            locked_loop,
            spec,
        })
    }

    /// Adds what the run will do, and what it may cost, to a page.
    pub fn preview(&self, page: &mut Page) {
        let agents: Vec<_> = self
            .agents
            .iter()
            .map(|(name, command)| (name.as_str(), command.clone()))
            .collect();
        pages::launch::preview(
            page,
            &self.locked_loop.definition,
            &self.spec,
            &agents,
            &self.outlook,
        );
    }
}

/// An option that is given as empty text stands for none, even where the settings have one.
fn trimmed(text: Option<&String>) -> Option<String> {
    Some(text?.trim().to_owned()).filter(|text| !text.is_empty())
}

fn typed_cap(request: &RunRequest) -> Result<Option<Cap>> {
    let Some(typed) = trimmed(request.max_usd.as_ref()) else {
        return Ok(None);
    };
    match typed.trim_start_matches('$').parse() {
        Ok(cap) => Ok(Some(cap)),
        Err(cause) => {
            Err(Error::new(format!("the cap: {cause}"))
                .hint("give the most that this run may spend"))
        }
    }
}

/// The loop's own checks, and then the project's.
fn objective_checks(definition: &LoopDef, projects_check: Option<String>) -> Vec<String> {
    let mut checks = definition.checks.clone();
    if let Some(check) = projects_check
        && !checks.contains(&check)
    {
        checks.push(check);
    }
    checks
}

/// Returns the name and the commit of the revision `from`, or of the base if there is none.
pub fn starting_point(context: &RepoContext, from: Option<&str>) -> Result<(String, ObjectId)> {
    let settings = RepoSettings::read_with_users(&context.config, &context.location.root)?;
    // `HEAD` must mean that of the worktree in which loopdeck was started.
    let repo = context.location.open()?;
    let Some((base, base_tip)) = repo.base(settings.base.as_deref())? else {
        return Err(Error::new("this repository has no commits")
            .hint("commit first; a run starts from a commit"));
    };
    let Some(revision) = from else {
        return Ok((base, base_tip));
    };
    match repo.resolve_commit(revision) {
        Some(commit) => Ok((revision.into(), commit)),
        None => Err(Error::new(format!("{revision} is not a commit here"))
            .hint("name a branch, a tag or a commit")),
    }
}

fn starting_state(context: &RepoContext, from: Option<&str>) -> Result<StartingState> {
    let (from, commit) = starting_point(context, from)?;
    Ok(StartingState {
        from,
        commit,
        checkout: Repo::open(&context.checkout)?.head_name(),
        edited_files: branch_move::edited_files(&context.checkout, &context.dirs)
            .map_or(0, |files| files.len()),
        platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
    })
}

fn ignores_records(context: &RepoContext, definition: &LoopDef) -> Result<bool> {
    let sample_record = files::folder(&RunId::new(&definition.id, &today())).join(files::ARTIFACT);
    Ok(Repo::open(&context.checkout)?.ignores(&sample_record))
}

/// A ledger that is tracked does not count as ignored, since writing to it would dirty the checkout.
fn ignores_ledger(context: &RepoContext, start: &ObjectId) -> Result<bool> {
    let ledger = files::ledger();
    Ok(Repo::open(&context.checkout)?.ignores(&ledger)
        && context.repo.entry_kind(start, &ledger)?.is_none())
}

/// Nothing may be in the way of the run's folder or of its branch.
fn require_free_names(context: &RepoContext, definition: &LoopDef, spec: &RunSpec) -> Result<()> {
    let writes_to_checkout = spec.ignores_records || spec.ignores_ledger;
    for folder in [
        &Path::new(STATE_DIR).join(&definition.id),
        Path::new(STATE_DIR),
    ] {
        let is_taken_in_commit =
            context.repo.entry_kind(&spec.start.commit, folder)? == Some(EntryKind::Other);
        let is_taken_on_disk =
            Disk(&context.checkout).is_linked(folder) || context.checkout.join(folder).is_file();
        if is_taken_in_commit || (is_taken_on_disk && writes_to_checkout) {
            return Err(
                Error::new(format!("{} is a link or a file", folder.display()))
                    .hint("make it a folder; the run's records go there"),
            );
        }
    }
    if context.repo.tip(&refs::local_ref("loop")).is_some() {
        return Err(Error::new(
            "a branch named loop is in the way of the run's, which starts with loop/",
        )
        .hint("rename it"));
    }
    Ok(())
}

fn outlook(
    context: &RepoContext,
    definition: &LoopDef,
    caps: &Caps,
    agents: &[Agent],
) -> Result<LaunchOutlook> {
    let config = &context.config;
    let store = RepoStore::find(&config.state_dir, &context.location);
    let mut outlook = LaunchOutlook {
        last_cost: store
            .and_then(|store| last_cost(&store, &Journal::read(&store), &definition.id)),
        today: (TodaysSpend::read(config)?.total, caps.today(config)),
        is_subscription: config.settings.is_subscription(),
        unsandboxed: Default::default(),
    };
    for agent in agents {
        if !agent.abilities().is_gated {
            outlook.unsandboxed.insert(agent.name.clone(), None);
        } else if let Err(why) = agent.check_sandbox() {
            outlook.unsandboxed.insert(agent.name.clone(), Some(why));
        }
    }
    Ok(outlook)
}

/// What the loop cost the last time that a run went through all of its nodes.
pub fn last_cost(store: &RepoStore, journal: &Journal, loop_id: &str) -> Option<f64> {
    // An agent that reports no cost would otherwise have every one of its runs read.
    const MAX_RUNS_READ: usize = 20;
    events::runs_of_loop(store, journal.started_runs(), loop_id)
        .take(MAX_RUNS_READ)
        .filter(|log| log.ending().is_some_and(Ending::is_final))
        .find_map(|log| log.cost_usd())
}
