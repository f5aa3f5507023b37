//! Turns a request for a run into a plan. All that can be refused is refused here, before anything is made.

use std::collections::BTreeSet;
use std::path::Path;

use super::{FilledLoop, find_source};
use crate::agent::{self, Agent};
use crate::config::RepoSettings;
use crate::git::{Repo, branch_move, refs};
use crate::kernel::RepoContext;
use crate::kernel::check::ProjectCommands;
use crate::model::{
    Cap, Ending, LockedLoop, LoopDef, MAX_DEPTH, ObjectId, RunRequest, RunSpec, StartingState,
    title_of,
};
use crate::pages::launch::LaunchOutlook;
use crate::pages::{self, Page};
use crate::record::journal::Journal;
use crate::record::{RepoStore, events};
use crate::room::Sandbox;
use crate::sources::loop_file::{InputValues, Library};
use crate::sources::settings::SettingsFile;
use crate::spend::caps::{Caps, TodaysSpend};
use crate::{Error, Result, secrets};

/// The task goes in an environment variable, whose length the system limits.
const MAX_TASK_BYTES: usize = 100_000;

/// A request for a run, with everything settled but the run's id and branch.
#[derive(Debug, Clone, PartialEq)]
pub struct LaunchPlan {
    pub locked_loop: LockedLoop,
    pub(in crate::kernel) spec: RunSpec,
    /// The name and the command line of the maker and of the reviewer.
    agents: Vec<(String, String)>,
    outlook: LaunchOutlook,
}

impl LaunchPlan {
    pub fn new(context: &RepoContext, request: &RunRequest) -> Result<Self> {
        Self::inheriting(context, request, &InputValues::new())
    }

    /// Plans a run that takes, of its parent's inputs, those that its own loop has too.
    pub(in crate::kernel) fn inheriting(
        context: &RepoContext,
        request: &RunRequest,
        inherited: &InputValues,
    ) -> Result<Self> {
        let config = &context.config;
        let root = &context.location.root;
        let FilledLoop {
            locked_loop,
            values,
        } = runnable_loop(context, request, inherited)?;
        let definition = &locked_loop.definition;
        let start = starting_state(context, request.from.as_deref())?;
        require_fitting_task(&request.task)?;

        let goal = trimmed(request.goal.as_ref());
        let mut maker = None;
        let mut reviewer = None;
        if definition.agent_nodes() > 0 {
            maker = Some(agent::choose_maker(config, request.agent.as_deref())?);
        } else if definition
            .nodes
            .iter()
            .any(|node| node.child_loop().is_some())
        {
            // Its children get the agent, and may need none.
            let chosen = agent::choose_maker(config, request.agent.as_deref());
            if chosen.is_ok() || request.agent.is_some() {
                maker = Some(chosen?);
            }
        }
        if maker.is_some() || goal.is_some() {
            reviewer = Some(agent::choose_reviewer(
                config,
                request.reviewer.as_deref(),
                request.agent.as_deref(),
            )?);
        }
        let commands = project_commands(context, request)?;
        let agents = maker
            .iter()
            .chain(&reviewer)
            .map(|name| Agent::find(config, name, &context.checkout));
        let agents = agents.collect::<Result<Vec<_>>>()?;

        let caps = Caps::read(config, root)?;
        let task = request.task.trim();
        let masked_task = secrets::mask(task);
        let spec = RunSpec {
            title: title_of(&secrets::mask(request.title.as_deref().unwrap_or_default())),
            unmasked_task: (masked_task != task).then(|| task.into()),
            task: masked_task.into(),
            goal,
            setup: commands.setup,
            checks: objective_checks(definition, commands.checks.into_iter().next()),
            hidden_check: commands.hidden_check,
            folder: request.folder.clone(),
            agent: maker,
            reviewer,
            max_usd: typed_cap(request)?.unwrap_or(caps.run),
            branch: String::new(),
            has_adopted_branch: false,
            start,
            finding: request.finding,
            after: None,
            inputs: values,
            last_node: request.last_node,
            parent: None,
        };
        require_free_names(context)?;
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

    /// The title that the run will have.
    pub fn title(&self) -> String {
        self.spec.title_in(&self.locked_loop.definition)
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

/// Reads the loop that a request names, and refuses it unless it and its children can run.
fn runnable_loop(
    context: &RepoContext,
    request: &RunRequest,
    inherited: &InputValues,
) -> Result<FilledLoop> {
    let root = &context.location.root;
    let library = Library::open(root, &context.config);
    let source = find_source(&library, root, &request.name)?;
    let filled = FilledLoop::new(&source, &request.inputs, inherited)?;
    filled.require_complete()?;
    require_child_loops(&library, root, &filled, 1)?;
    if let Some(last) = request.last_node {
        require_stopping_point(&filled.locked_loop.definition, last)?;
    }
    Ok(filled)
}

fn require_stopping_point(definition: &LoopDef, last: u32) -> Result<()> {
    let id = &definition.id;
    if definition.node(last).is_none() {
        return Err(Error::new(format!("{id} has no node {last} to stop after"))
            .hint("`loopdeck loops LOOP --plan` shows its nodes"));
    }
    for node in definition.nodes.iter().filter(|node| node.number <= last) {
        if let Some(needed) = node.needs.iter().flatten().find(|needed| **needed > last) {
            return Err(Error::new(format!(
                "node {} needs node {needed}, which would be left out",
                node.number
            ))
            .hint(format!("give --to {needed}")));
        }
    }
    Ok(())
}

/// Every loop that a `Loop` bullet names must be one that can run, and they may not nest too deep.
fn require_child_loops(
    library: &Library,
    root: &Path,
    parent: &FilledLoop,
    depth: u32,
) -> Result<()> {
    let definition = &parent.locked_loop.definition;
    let names: BTreeSet<_> = definition
        .nodes
        .iter()
        .filter_map(|node| Some(&node.child_loop()?.name))
        .collect();
    for name in names {
        if depth > MAX_DEPTH {
            return Err(Error::new(format!(
                "{} starts {name}, and child runs may go only {MAX_DEPTH} deep",
                definition.id
            ))
            .hint("see whether a loop starts itself"));
        }
        let source = find_source(library, root, name)?;
        let child = FilledLoop::new(&source, &InputValues::new(), &parent.values)?;
        if let Some(input) = child.missing().next() {
            let id = &definition.id;
            return Err(Error::new(format!(
                "{id} starts {name}, which needs the input {}",
                input.name
            ))
            .hint(format!(
                "declare an input of that name in {id}, and the child gets its value"
            )));
        }
        require_child_loops(library, root, &child, depth + 1)?;
    }
    Ok(())
}

pub fn require_fitting_task(task: &str) -> Result<()> {
    if task.len() > MAX_TASK_BYTES {
        return Err(
            Error::new(format!("the task is over {MAX_TASK_BYTES} bytes"))
                .hint("commit it as a file, and name that"),
        );
    }
    Ok(())
}

/// The typed commands run in the folder where they were typed. The others come from the nearest
/// `loopdeck.toml` that has any, and run beside it.
pub fn project_commands(context: &RepoContext, request: &RunRequest) -> Result<ProjectCommands> {
    let folder = Path::new(request.folder.as_deref().unwrap_or_default());
    let mut configured = (RepoSettings::default(), folder);
    for folder in folder.ancestors().collect::<Vec<_>>().into_iter().rev() {
        let file = SettingsFile::read(&context.config, &context.checkout, folder)?;
        file.require_known_keys()?;
        let settings = file.settings()?;
        if settings.setup.is_some() || settings.check.is_some() {
            configured = (settings, folder);
        }
    }

    let (settings, beside_settings) = configured;
    let choose = |typed: &Option<String>, configured: &Option<String>| match typed {
        Some(_) => Some(in_folder(folder, &trimmed(typed.as_ref())?)),
        None => Some(in_folder(beside_settings, &trimmed(configured.as_ref())?)),
    };
    Ok(ProjectCommands {
        setup: choose(&request.setup, &settings.setup),
        checks: Vec::from_iter(choose(&request.check, &settings.check)),
        hidden_check: choose(&request.hidden_check, &None),
    })
}

/// Makes a command say where it runs, so that it means the same to whoever reads it.
pub fn in_folder(folder: &Path, command: &str) -> String {
    if folder.as_os_str().is_empty() {
        return command.into();
    }
    let folder = Path::new(".").join(folder);
    let folder = folder.to_string_lossy();
    let folder = shlex::try_quote(&folder).unwrap_or_default();
    // After `&&`, a part behind `;` or `||` would run even if the folder were gone.
    let is_one_chain = !command.replace("&&", "").contains(['\n', ';', '&', '|']);
    let separator = if is_one_chain { " && " } else { "\n" };
    format!("cd {folder}{separator}{command}")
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

pub(super) fn starting_state(context: &RepoContext, from: Option<&str>) -> Result<StartingState> {
    let (from, commit) = starting_point(context, from)?;
    Ok(StartingState {
        upstream_lead: refs::upstream_lead(&context.repo, &from),
        from,
        commit,
        checkout: Repo::open(&context.checkout)?.head_name(),
        edited_files: branch_move::edited_files(&context.checkout, &context.dirs)
            .map_or(0, |files| files.len()),
        platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
    })
}

/// Nothing may be in the way of the run's branch.
fn require_free_names(context: &RepoContext) -> Result<()> {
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
    let sandbox = Sandbox::open(config, &context.checkout, store.as_ref())?;
    let mut room_fault = None;
    if agents.iter().any(|agent| agent.abilities().is_gated) {
        room_fault = sandbox.try_for_agents(&config.state_dir).err();
    }
    let mut outlook = LaunchOutlook {
        room_fault,
        last_cost: store.and_then(|store| {
            last_cost(&store, &Journal::read_outline(&store, None), &definition.id)
        }),
        clean_room: sandbox.to_string(),
        is_confined: sandbox.is_confined(),
        unagreed: sandbox.unagreed,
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
