//! Starts a driven run from the console, and gathers what its launcher offers.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Done, Handover, Note, Work, check};
use crate::board::Project;
use crate::kernel::launch::{self, LaunchPlan};
use crate::model::{Board, Cap, LoopDef, ObjectId, Origin, RunRequest};
use crate::record::journal::Journal;
use crate::sources::loop_file;
use crate::spend::caps::Caps;
use crate::{Result, agent};

/// What the launcher has to offer.
#[derive(Debug, Clone, PartialEq)]
pub struct Offer {
    pub loops: Vec<Arc<LoopDef>>,
    /// The agents' names, with the default one first.
    pub agents: Vec<String>,
    pub known: check::CheckCommands,
    pub cap: Cap,
    /// What each loop cost last time, by its id.
    pub last_costs: HashMap<String, f64>,
    /// The base's name.
    pub from: String,
    /// The base's commit.
    pub commit: ObjectId,
}

pub fn offer(project: &Project, board: &Board) -> Result<Offer> {
    let (from, commit) = launch::starting_point(&project.context()?, None)?;
    let loops = loop_file::catalogue(&project.location.root, &project.config);
    Ok(Offer {
        agents: agent::names(&project.config),
        known: check::known(project, board, None)?,
        cap: Caps::read(&project.config, &project.location.root)?.run,
        last_costs: last_costs(project, &loops),
        loops,
        from,
        commit,
    })
}

fn last_costs(project: &Project, loops: &[Arc<LoopDef>]) -> HashMap<String, f64> {
    let Some(store) = project.store() else {
        return HashMap::new();
    };
    let journal = Journal::read(&store);
    loops
        .iter()
        .filter_map(|definition| {
            Some((
                definition.id.clone(),
                launch::last_cost(&store, &journal, &definition.id)?,
            ))
        })
        .collect()
}

pub(super) fn plan(project: &Project, request: &RunRequest) -> Result<(String, Note, Work)> {
    let plan = LaunchPlan::new(&project.context()?, request)?;
    let definition = &plan.locked_loop.definition;
    let question = format!("Start {}, {}?", definition.id, definition.title);
    Ok((question, Note::NotAsked, Work::Start(plan.into())))
}

pub(super) fn carry_out(project: &Project, plan: &LaunchPlan) -> Result<Done> {
    let run = launch::launch(&project.context()?, plan, Origin::Console)?;
    Ok(Done {
        message: run.announcement(),
        then: Some(Handover::Drive(run.lock)),
    })
}
