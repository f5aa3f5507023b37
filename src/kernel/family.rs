//! What holds a run and its child runs together: one cap, and stops and wake-ups that reach them all.
//!
//! Each child has a driver of its own. A parent that can only wait for children at gates has none,
//! and is woken by whatever ends one of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::{RepoContext, detach, message, route, stop};
use crate::Result;
use crate::log::OrLog;
use crate::model::{
    Attempt, Cap, ChildStanding, ChildWork, Ending, Event, Failure, FailureClass, Release,
    ReportedFinding, RunId, RunLog, Stage, first_line,
};
use crate::record::RepoStore;
use crate::record::events::{self, EventFile};
use crate::rules::{findings, reviews};

/// A driver holds its run's lock for a moment after the run has closed.
pub(super) const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// Reads a run and all its descendants, again and again.
pub(super) struct Family {
    store: RepoStore,
    top: RunId,
    files: HashMap<RunId, EventFile>,
}

impl Family {
    /// The whole family to which a run belongs.
    pub fn of(store: RepoStore, log: &RunLog) -> Self {
        let parent = log.spec.parent.as_ref();
        Self::below(store, parent.map_or(&log.id, |parent| &parent.root))
    }

    pub fn below(store: RepoStore, top: &RunId) -> Self {
        Self {
            store,
            top: top.clone(),
            files: HashMap::new(),
        }
    }

    pub fn logs(&mut self) -> Vec<Arc<RunLog>> {
        let mut logs: Vec<Arc<RunLog>> = Vec::new();
        let mut to_read = vec![self.top.clone()];
        while let Some(id) = to_read.pop() {
            let file = self.files.entry(id.clone()).and_modify(|file| {
                file.refresh();
            });
            let file = file.or_insert_with(|| EventFile::read(&self.store, &id));
            if let Some(log) = file.log()
                && logs.iter().all(|known| known.id != id)
            {
                to_read.extend(log.children().cloned());
                logs.push(log.clone());
            }
        }
        logs
    }

    /// A cap that the operator raises for any of them is raised for all.
    pub fn highest_cap(&mut self) -> Option<Cap> {
        let caps = self.logs().into_iter().map(|log| log.cap);
        caps.reduce(|highest, cap| highest.at_least(Some(cap)))
    }

    pub fn spent_by_others_than(&mut self, run: &RunId) -> f64 {
        let others = self.logs().into_iter().filter(|log| log.id != *run);
        others
            .map(|log| log.all_calls().map(|call| call.counted_usd()).sum::<f64>())
            .sum()
    }
}

/// Says what a child that has no driver means to the attempt that waits for it.
pub(super) fn standing(child: &RunLog, stage: Stage) -> ChildStanding {
    let failed = |class, text: String| ChildStanding::Failed(Failure::new(class, text));
    let Some(closing) = &child.closing else {
        return ChildStanding::Waits("it was cut off".into());
    };
    let ending = &closing.ending;
    match (ending, child.settled()) {
        (Ending::Passed(reservations), _) => ChildStanding::Passed(ChildWork {
            tip: closing.has_work.then(|| closing.tip.clone()),
            summary: message::summary_of_run(child).replace('\n', " "),
            reservations: reservations.clone(),
            open_findings: open_findings(child),
            is_reviewed: reviews::cover_run(child),
        }),
        (_, Some(how)) => failed(FailureClass::Logic, format!("was {how}")),
        (Ending::Failed(why), _) => failed(FailureClass::Logic, format!("failed: {why}")),
        (Ending::Stopped, _) => failed(FailureClass::Workflow, "was stopped".into()),
        // The other items go on without it, and it keeps its halt gate.
        (Ending::Halted { failure, .. }, _)
            if matches!(stage, Stage::Item(..)) && !route::halts_a_list(failure) =>
        {
            failed(failure.class, format!("halted: {}", ending.reason()))
        }
        (Ending::Capped(reached), _) => ChildStanding::Capped(*reached),
        _ => ChildStanding::Waits(first_line(&ending.reason()).into()),
    }
}

fn open_findings(log: &RunLog) -> Vec<ReportedFinding> {
    let open = findings::track(log)
        .into_iter()
        .filter(|finding| finding.is_open());
    open.map(|finding| ReportedFinding {
        // Two children may each have an `N1-1`.
        id: Some(format!("{}-{}", log.id.handle(), finding.id)),
        severity: finding.severity,
        location: finding.location,
        domain: finding.domain,
        tag: Some(finding.tag),
        work: finding.work,
        ..ReportedFinding::open(finding.text)
    })
    .collect()
}

/// Whether the attempt's run still wants to hear from its child.
fn is_waiting(attempt: &Attempt) -> bool {
    attempt.child.is_some() && attempt.is_open() && !attempt.is_rolled_back
}

/// Stops those of a run's children that it still waits for, that have not ended, and that `is_meant`
/// picks. Their gates close, and open again when the run is resumed.
pub fn stop_children(context: &RepoContext, log: &RunLog, is_meant: impl Fn(&RunLog) -> bool) {
    let stop_one = |id: &RunId| -> Result<()> {
        let store = context.open_store()?;
        let events = EventFile::read(&store, id);
        let Some(child) = events
            .log()
            .filter(|child| child.is_awaited() && is_meant(child))
        else {
            return Ok(());
        };
        if child.ending().is_some_and(|ending| !ending.is_at_gate()) || child.settled().is_some() {
            return Ok(());
        }
        if child.closing.is_some() {
            events::append(&store, id, Event::Reopened)?;
        }
        stop(
            &mut RepoContext::open(&context.config, &context.location)?,
            id,
        )
        .map(drop)
    };
    for id in log.children() {
        stop_one(id).or_log("stop a child run");
    }
}

/// Is called once a run's driver has let go of it, and after a decision that ends one. It has a
/// parent go on that waits for this run. The run itself may be such a parent, whose child has ended
/// while it was closing.
pub fn pass_on(context: &RepoContext, run: &RunId) -> Result<()> {
    let store = context.open_store()?;
    let log = EventFile::read(&store, run).require_log()?;
    wake(context, &store, &log)?;
    let Some(parent) = &log.spec.parent else {
        return Ok(());
    };
    if !log.is_awaited() {
        return Ok(());
    }
    let parent = EventFile::read(&store, &parent.run).require_log()?;
    let mut its_attempts = parent
        .attempts
        .iter()
        .filter(|attempt| attempt.child.as_ref() == Some(run));
    // Its parent was rolled back past it, and the operator has had it go on all the same.
    if its_attempts.all(|attempt| attempt.is_rolled_back) && log.ending() != Some(&Ending::Stopped)
    {
        return events::append(&store, run, Event::Released(Release::OnItsOwn));
    }
    wake(context, &store, &parent)
}

fn wake(context: &RepoContext, store: &RepoStore, log: &RunLog) -> Result<()> {
    let has_news = |attempt: &Attempt| {
        let child = attempt.child.as_ref().map(|id| EventFile::read(store, id));
        let child = child.as_ref().and_then(EventFile::log);
        child
            .is_some_and(|child| !matches!(standing(child, attempt.stage), ChildStanding::Waits(_)))
    };
    let is_due = |log: &RunLog| {
        matches!(log.ending(), Some(Ending::Waits(_)))
            && log
                .standing_attempts()
                .any(|attempt| is_waiting(attempt) && has_news(attempt))
    };
    if is_due(log)
        && let Some(lock) = store.run_dir(&log.id).lock(LOCK_PATIENCE)?
        && is_due(&*EventFile::read(store, &log.id).require_log()?)
    {
        events::append(store, &log.id, Event::Reopened)?;
        detach(context, lock)?;
    }
    Ok(())
}
