//! Asks a reviewer about one unchanged commit several times, under the caps and gates of any other call.

use std::sync::Arc;

use super::attend::Post;
use super::call::{Callee, Order};
use super::purse::RunBudget;
use super::{RepoContext, prompt, saved_refs, trial};
use crate::agent::Agent;
use crate::git::{self, diff};
use crate::model::{
    CallEnd, Cap, CapReached, Job, LockedLoop, ObjectId, RunId, RunLog, RunSpec, StartingState,
    Tier,
};
use crate::process::supervise::Cancel;
use crate::record::fold;
use crate::spend::caps::Caps;
use crate::{Error, Result};

pub struct Question<'a> {
    pub reviewer: &'a str,
    pub tier: Tier,
    pub task: String,
    /// The change is what lies between these.
    pub since: ObjectId,
    pub commit: ObjectId,
    pub times: u32,
}

/// `hear` gets each call as it ends. Returns the cap that cut the probe short, if one did.
pub fn probe(
    site: &RepoContext,
    question: &Question,
    cancel: &Cancel,
    hear: &mut dyn FnMut(CallEnd),
) -> Result<Option<CapReached>> {
    let drive = Arc::new(stand_in(
        question,
        Caps::read(site.config, &site.checkout)?.run,
    ));
    let agent = Agent::find(site.config, question.reviewer, &site.checkout)?;
    let purse = Arc::new(RunBudget::open(site, &drive)?.unrecorded());
    let (old, new) = (
        git::tree(&site.repo, &question.since)?,
        git::tree(&site.repo, &question.commit)?,
    );
    let files = diff::between(&site.repo, &site.dirs, Some(&old), &new, |path| {
        site.dirs.hold(path)
    })?;
    let prompt = prompt::probe(&question.task, &files, &question.since);
    trial::in_scratch(site, &question.commit, |workspace, folder| {
        for number in 1..=question.times {
            if let Some(reached) = purse.stopped_at.get().copied().or(purse.reached()?) {
                return Ok(Some(reached));
            }
            let (drive, tier) = (drive.clone(), question.tier);
            let variables = [
                ("LOOPDECK_RUN", drive.id.as_str()),
                ("LOOPDECK_ROLE", Job::Review.into_str()),
                ("LOOPDECK_NODE", "0"),
            ];
            let others = [
                ("LOOPDECK_ATTEMPT", &*number.to_string()),
                ("LOOPDECK_TIER", tier.into_str()),
            ]
            .map(|(name, value)| (name, value.into()));
            let order = Order {
                job: Job::Review,
                variables: variables
                    .map(|(name, value)| (name, value.into()))
                    .into_iter()
                    .chain(others)
                    .collect(),
                not_before: None,
                log: folder.join("log"),
                mark: format!("{}.{number}.", trial::mark(folder)),
                limits: site.config.settings.limits,
                cancel,
                saved_refs: saved_refs(&drive.id),
                callee: Callee::Agent {
                    agent: agent.clone().into(),
                    prompt: prompt.clone(),
                    prompt_file: folder.join("prompt.md"),
                    post: Post {
                        purse: purse.clone(),
                        drive,
                        number,
                        tier,
                        outputs: folder.join("outputs"),
                        folder: folder.into(),
                    },
                },
            };
            let served = order.serve(workspace);
            served.trouble.map_or(Ok(()), Err)?;
            match served.end {
                Some(end) => hear(end),
                None if cancel.is_raised() => return Err(Error::new("the probe was stopped")),
                None => return Ok(purse.stopped_at.get().copied()),
            }
        }
        Ok(None)
    })
}

/// A call belongs to a run. This one has no nodes, and is in no journal.
fn stand_in(question: &Question, max_usd: Cap) -> RunLog {
    let (from, checkout, edited_files, platform) = Default::default();
    let (locked, task, goal, setup, checks, agent, branch) = Default::default();
    let start = StartingState {
        from,
        commit: question.commit.clone(),
        checkout,
        edited_files,
        platform,
    };
    let (reviewer, ignores_records, ignores_ledger) =
        (Some(question.reviewer.into()), false, false);
    let spec = RunSpec {
        locked,
        task,
        goal,
        setup,
        checks,
        agent,
        reviewer,
        max_usd,
        branch,
        start,
        ignores_records,
        ignores_ledger,
    };
    let locked = LockedLoop {
        id: String::new(),
        text: String::new(),
        definition: Default::default(),
    };
    fold::start(
        RunId::new("probe", question.commit.short()),
        crate::clock::now(),
        spec,
        locked.into(),
    )
}
