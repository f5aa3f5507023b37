//! How a driver starts a child run, waits for it, and takes its work.

use std::time::{Duration, Instant};

use super::driver::Driver;
use super::family::{self, Family, LOCK_PATIENCE};
use super::launch::{self, LaunchPlan};
use super::worktrees::WorktreeId;
use super::{detach, prompt, saved_refs};
use crate::exec::millis_since;
use crate::git::refs;
use crate::log::OrLog;
use crate::model::{
    Attempt, CallEnd, CallReply, ChildReport, Ending, Event, Failure, FailureClass, MAX_DEPTH,
    MAX_FAMILY, ObjectId, Origin, Parent, Predecessor, Release, RunId, RunLog, RunRequest, Stage,
};
use crate::process::Cancel;
use crate::record::RepoStore;
use crate::record::events::{self, EventFile};
use crate::rules::{findings, suggestions};
use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(25);

/// A child that has been given a driver, if it needed one.
pub(super) struct AwaitedChild {
    store: RepoStore,
    run: RunId,
    /// The parent's stage.
    stage: Stage,
}

impl AwaitedChild {
    /// Waits until the child has no driver. Returns `None` if the wait is cancelled.
    pub fn wait(&self, cancel: &Cancel) -> Option<CallEnd> {
        let started = Instant::now();
        while self.store.run_dir(&self.run).is_locked() {
            if cancel.is_raised_within(POLL) {
                return None;
            }
        }
        let logs = Family::below(self.store.clone(), &self.run).logs();
        let reply = match logs.first() {
            Some(child) => CallReply::Child(Box::new(ChildReport {
                run: self.run.clone(),
                standing: family::standing(child, self.stage),
                cost_usd: logs
                    .iter()
                    .filter_map(|log| log.cost_usd())
                    .fold(0.0, |sum, usd| sum + usd),
            })),
            None => CallReply::Fault(Failure::new(
                FailureClass::Workflow,
                format!("the events of the child run {} cannot be read", self.run),
            )),
        };
        Some(CallEnd {
            millis: millis_since(started),
            ..CallEnd::with_reply(reply)
        })
    }
}

impl Driver<'_> {
    /// Starts the attempt's child, or has it go on if it needs only a driver.
    pub(super) fn set_child_going(&mut self, attempt: &Attempt) -> Result<AwaitedChild> {
        let store = self.run_dir.store().clone();
        let known = attempt
            .child
            .as_ref()
            .and_then(|id| EventFile::read(&store, id).log().cloned());
        let run = match known {
            Some(child) => {
                self.go_on_with(&child, attempt)?;
                child.id.clone()
            }
            None => self.start_child(attempt)?,
        };
        Ok(AwaitedChild {
            store,
            run,
            stage: attempt.stage,
        })
    }

    fn go_on_with(&self, child: &RunLog, attempt: &Attempt) -> Result<()> {
        // A child that the operator has stopped by itself stays so, until they resume its parent.
        let was_resumed = attempt.calls.len() == attempt.calls_before_resume;
        let needs_driver = |child: &RunLog| match child.ending() {
            None => true,
            Some(Ending::Capped(_)) => child.settled().is_none(),
            Some(Ending::Stopped | Ending::RolledBack | Ending::Waits(_)) => was_resumed,
            Some(_) => false,
        };
        let store = self.run_dir.store();
        let run_dir = store.run_dir(&child.id);
        if !needs_driver(child) || (child.closing.is_none() && run_dir.is_locked()) {
            return Ok(());
        }
        if let Some(lock) = run_dir.lock(LOCK_PATIENCE)?
            && needs_driver(&*EventFile::read(store, &child.id).require_log()?)
        {
            let event = if was_resumed {
                Event::Resumed
            } else {
                Event::Reopened
            };
            events::append(store, &child.id, event)?;
            detach(self.context, lock)?;
        }
        Ok(())
    }

    fn start_child(&mut self, attempt: &Attempt) -> Result<RunId> {
        let plan = self.plan_child(attempt)?;
        let store = self.run_dir.store();
        let note_id = |run: &RunId| {
            let event = Event::Child {
                attempt: attempt.id,
                run: run.clone(),
            };
            events::append(store, &self.log.id, event)
        };
        let child = launch::launch_noting_id(
            self.context,
            &plan,
            launch::random_handle(),
            Origin::Parent,
            note_id,
        )?;
        let id = child.lock.id.clone();
        detach(self.context, child.lock)?;
        Ok(id)
    }

    fn plan_child(&self, attempt: &Attempt) -> Result<LaunchPlan> {
        let log = &self.log;
        let spec = &log.spec;
        let node = log.node_at(attempt.stage);
        let Some((node, child_loop)) = node.and_then(|node| Some((node, node.child_loop()?)))
        else {
            return Err(Error::new("its node names no loop"));
        };
        let depth = spec.parent.as_ref().map_or(0, |parent| parent.depth) + 1;
        if depth > MAX_DEPTH {
            return Err(Error::new(format!(
                "child runs may go only {MAX_DEPTH} deep"
            )));
        }
        if Family::of(self.run_dir.store().clone(), log).logs().len() >= MAX_FAMILY {
            return Err(Error::new(format!(
                "a run and its children may be only {MAX_FAMILY} in all"
            )));
        }

        let item = attempt.item.as_ref();
        let (predecessor, hidden_check) = if child_loop.is_separate {
            (self.predecessor(attempt), spec.hidden_check.clone())
        } else {
            (None, None)
        };
        let start = match (&predecessor, &attempt.start_commit) {
            (Some((_, tip)), _) => tip,
            (None, Some(commit)) if !child_loop.is_separate => commit,
            _ => log.base_commit(),
        };
        let request = RunRequest {
            name: item
                .and_then(|item| item.loop_name.clone())
                .unwrap_or(child_loop.name.clone()),
            task: prompt::task_for_child(log, attempt),
            title: (item.is_none() && !spec.task.is_empty())
                .then(|| format!("{}: {}", node.title, log.title)),
            agent: spec.agent.clone(),
            reviewer: spec.reviewer.clone(),
            // The parent's commands already say in which folder they run.
            setup: Some(spec.setup.clone().unwrap_or_default()),
            check: projects_check(log),
            hidden_check,
            from: Some(start.to_string()),
            finding: item.filter(|item| item.is_finding).and_then(|item| {
                let tracked = findings::track(log);
                let finding = tracked.iter().find(|finding| finding.id == item.id)?;
                Some(suggestions::key_of(&finding.text))
            }),
            ..RunRequest::default()
        };
        let mut plan = LaunchPlan::inheriting(self.context, &request, &spec.inputs)?;
        plan.spec.max_usd = log.cap;
        plan.spec.folder = spec.folder.clone();
        plan.spec.start.from = if child_loop.is_separate {
            spec.start.from.clone()
        } else {
            spec.branch.clone()
        };
        plan.spec.after = predecessor.map(|(predecessor, _)| predecessor);
        plan.spec.parent = Some(Parent {
            run: log.id.clone(),
            title: log.title.clone(),
            root: spec
                .parent
                .as_ref()
                .map_or(&log.id, |parent| &parent.root)
                .clone(),
            depth,
            is_separate: child_loop.is_separate,
            is_unattended: log.is_unattended(),
        });
        Ok(plan)
    }

    /// The last of the children that this attempt's item needs to have left work, with that work.
    fn predecessor(&self, attempt: &Attempt) -> Option<(Predecessor, ObjectId)> {
        let needs = &attempt.item.as_ref()?.needs;
        let items = self.log.items_of(attempt.stage.number());
        let needed = items
            .iter()
            .rev()
            .filter(|other| needs.contains(&other.item.id));
        needed
            .filter_map(|other| other.latest?.child_report())
            .find_map(|report| {
                let predecessor = Predecessor {
                    run: report.run.clone(),
                    title: events::title(self.run_dir.store(), &report.run)?,
                };
                Some((predecessor, report.work()?.tip.clone()?))
            })
    }

    /// Moves the attempt's worktree to the commits of a child that has passed, and returns their files.
    pub(super) fn bring_in_child(
        &mut self,
        attempt: &Attempt,
        report: &ChildReport,
    ) -> Result<Option<ObjectId>> {
        let Some(tip) = report.work().and_then(|work| work.tip.as_ref()) else {
            return Ok(None);
        };
        if self.log.has_separate_child(attempt) {
            return Ok(None);
        }
        let id = WorktreeId::of(attempt);
        let mut workspace = self.take_workspace(id)?;
        let head = workspace.head_commit()?;
        if !self.context.repo.descends(tip, &head) {
            return Err(
                Error::new("the branch has got other commits since the child left it")
                    .hint("roll those back, or merge them into the child's branch"),
            );
        }
        workspace.stage()?;
        workspace.restore(tip, tip)?;
        let tree = workspace.stage()?;
        self.workspaces.insert(id, workspace);
        Ok(Some(tree))
    }

    /// Lets go of each child whose attempt is over. A new driver goes through them all again, in case
    /// the last was killed before it had.
    pub(super) fn release_children(&mut self) {
        let log = self.log.clone();
        for attempt in log.standing_attempts().filter(|attempt| !attempt.is_open()) {
            if let Some(child) = &attempt.child
                && self.released_children.insert(child.clone())
            {
                self.release(child, attempt).or_log("release a child run");
            }
        }
    }

    fn release(&self, id: &RunId, attempt: &Attempt) -> Result<()> {
        let store = self.run_dir.store();
        let events = EventFile::read(store, id);
        let Some(child) = events.log().filter(|child| child.is_awaited()) else {
            return Ok(());
        };
        // Its branch would raise a second merge gate for the parent's work.
        let repo = &self.context.repo;
        let branch = refs::local_ref(&child.spec.branch);
        if child.lands_on_parent()
            && child.ending().is_some_and(Ending::is_final)
            && let Some(tip) = repo.tip(&branch)
        {
            if !repo.descends(&self.branch_tip(), &tip) {
                let name = format!("{}/{}", saved_refs(id), tip.short());
                repo.set_ref(&name, &tip)?;
                events::append(store, id, Event::Saved(name))?;
            }
            repo.delete_ref(&branch, &tip)?;
        }
        let has_landed = child.lands_on_parent() && attempt.landing().is_some();
        let release = if has_landed {
            Release::Landed
        } else {
            Release::OnItsOwn
        };
        events::append(store, id, Event::Released(release))
    }
}

/// The check that a child gets: the parent's, less those that only the parent's loop asks for. Where
/// the two cannot be told apart, the child takes it from the settings.
fn projects_check(log: &RunLog) -> Option<String> {
    let checks = &log.spec.checks;
    let found = checks
        .iter()
        .rfind(|check| !log.definition().checks.contains(check));
    found.cloned().or(checks.is_empty().then(String::new))
}
