//! Starts a driven run from the console, and gathers the choices that its launcher offers.

use std::collections::HashMap;
use std::sync::Arc;

use super::shared::action::{Confirmation, Done, Handover, PlannedAction, Variant};
use super::shared::authority::Authority;
use super::shared::checks::CheckCommands;
use crate::board::{self, Project};
use crate::kernel::launch::{self, LaunchPlan};
use crate::model::{Board, Cap, LoopDef, ObjectId, Origin, RunRequest};
use crate::pages::Page;
use crate::pages::lists::short_id;
use crate::record::journal::Journal;
use crate::sources::loop_file;
use crate::spend::caps::Caps;
use crate::{Result, agent};

#[derive(Debug)]
pub(super) struct StartRun {
    plan: LaunchPlan,
}

impl StartRun {
    pub(super) fn prepare(project: &Project, request: &RunRequest) -> Result<Self> {
        let plan = LaunchPlan::new(&project.context()?, request)?;
        Ok(Self { plan })
    }
}

impl PlannedAction for StartRun {
    fn question(&self) -> String {
        let definition = &self.plan.locked_loop.definition;
        let title = self.plan.title();
        if title == definition.title {
            return format!("Start {}, {title}?", definition.id);
        }
        format!(
            "Start “{title}” with {}, {}?",
            definition.id, definition.title
        )
    }

    fn variant(&self) -> Option<Variant> {
        Some(Variant::Enqueue)
    }

    fn fill_page(&self, page: &mut Page) {
        self.plan.preview(page);
    }

    /// `launch` has its own rule on who may start a run.
    fn authority(&self) -> Authority {
        Authority::Anyone
    }

    fn needs_confirmation(&self) -> bool {
        false
    }

    fn carry_out(&self, confirmation: Confirmation) -> Result<Done> {
        let context = confirmation.project.context()?;
        let run = launch::launch(&context, &self.plan, Origin::Console)?;
        Ok(Done {
            message: format!(
                "Started “{}” ({}).",
                self.plan.title(),
                short_id(&run.lock.id)
            ),
            then: Some(Handover::Drive(run.lock)),
        })
    }
}

/// The choices and defaults that the launcher shows.
#[derive(Debug, Clone, PartialEq)]
pub struct LauncherChoices {
    pub loops: Vec<Arc<LoopDef>>,
    /// The agents' names, with the default one first.
    pub agents: Vec<String>,
    /// The project's setup and check, as far as they are known.
    pub check_commands: CheckCommands,
    pub cap: Cap,
    /// The dollars that each loop cost last time, by the loop's id.
    pub last_costs: HashMap<String, f64>,
    /// The base's name.
    pub from: String,
    /// The base's commit.
    pub commit: ObjectId,
}

/// Gathers what the launcher shows for a repository.
pub fn offer(project: &Project, board: &Board) -> Result<LauncherChoices> {
    let (from, commit) = launch::starting_point(&project.context()?, None)?;
    let loops = loop_file::catalogue(&project.location.root, &project.config);
    Ok(LauncherChoices {
        agents: agent::names(&project.config),
        check_commands: CheckCommands::of_project(project, board, None, None)?,
        cap: Caps::read(&project.config, &project.location.root)?.run,
        last_costs: last_costs(project, &loops),
        loops,
        from,
        commit,
    })
}

/// Returns the commands that the launcher would offer, if a request names no check and the settings
/// have none. Nothing runs them.
pub fn unused_proposal(project: &Project, request: &RunRequest) -> Result<Option<CheckCommands>> {
    if request.check.is_some()
        || launch::project_commands(&project.context()?, request)?.has_check()
    {
        return Ok(None);
    }
    // Only the last run matters, and reading them all would slow the start.
    let journal = project.store().map(|store| Journal::read(&store));
    let board = match journal
        .as_ref()
        .and_then(|journal| journal.started_runs().last())
    {
        Some(last_run) => board::read_for_runs(project, std::slice::from_ref(last_run)),
        None => Board::default(),
    };
    let proposal = CheckCommands::of_project(project, &board, None, request.folder.clone())?;
    Ok(proposal.commands.has_check().then_some(proposal))
}

fn last_costs(project: &Project, loops: &[Arc<LoopDef>]) -> HashMap<String, f64> {
    let mut costs = HashMap::new();
    let Some(store) = project.store() else {
        return costs;
    };
    let journal = Journal::read(&store);
    for definition in loops {
        if let Some(cost) = launch::last_cost(&store, &journal, &definition.id) {
            costs.insert(definition.id.clone(), cost);
        }
    }
    costs
}
