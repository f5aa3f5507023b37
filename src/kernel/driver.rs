//! Does what `next` says. Calls run on threads of their own, and everything else on this one, so no
//! two steps change the repository at once.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use chrono::TimeDelta;

use super::attend::Post;
use super::call::{Callee, Order, Served};
use super::next::{Next, Step, next};
use super::purse::RunBudget;
use super::{RepoContext, prompt, saved_refs};
use crate::agent::Agent;
use crate::git::workspace::Workspace;
use crate::git::{self, diff};
use crate::model::{
    Attempt, AttemptState, CallEnd, CallReply, CapReached, Ending, Event, Failure, FailureClass,
    Job, ObjectId, RunLog, Stage, Tier, Time, stage_name,
};
use crate::process::strays;
use crate::process::supervise::Cancel;
use crate::record::files;
use crate::record::findings::{self, TrackedFinding};
use crate::record::home::{RunDir, RunLock};
use crate::record::journal::{Appender, Entry, Journal};
use crate::rules::contract;
use crate::{Error, Result};

/// How many earlier runs a loop that remembers is told of.
const REMEMBERED_RUNS: usize = 30;

pub(super) struct Driver<'a> {
    pub site: &'a RepoContext<'a>,
    pub home: RunDir,
    pub drive: Arc<RunLog>,
    /// By the node of a lane, and `None` for the run's own. A call takes its one along.
    pub workspaces: HashMap<Stage, Workspace>,
    /// Or why the caps are not known, in which case no agent is called.
    purse: Result<Arc<RunBudget<'a>>>,
    lines: Appender,
    journal: Journal,
    cancel: &'a Cancel,
    report: &'a mut dyn FnMut(&RunLog, &Event),
}

/// Drives the run until it ends, reaches a gate or is cancelled. `report` hears each event.
pub fn drive(
    site: &RepoContext,
    lock: &RunLock,
    cancel: &Cancel,
    report: &mut dyn FnMut(&RunLog, &Event),
) -> Result<Arc<RunLog>> {
    let lines = Appender::open(&site.config.state_dir, site.location)?;
    let journal = Journal::read(Some(&lines.folder));
    let drive = journal
        .drives
        .get(&lock.id)
        .ok_or_else(|| Error::new(format!("{} is not in the journal", lock.id)))?
        .clone();
    if drive.closing.is_some() {
        return Ok(drive);
    }
    let home = RunDir::new(&lines.folder, &lock.id);
    let purse = RunBudget::open(site, &drive).map(Arc::new);
    let mut driver = Driver {
        site,
        home,
        drive,
        workspaces: HashMap::new(),
        purse,
        lines,
        journal,
        cancel,
        report,
    };
    if !driver.drive.attempts.is_empty() {
        strays::end(&driver.home.mark(), None);
        driver.meter_orphans()?;
    }
    driver.record(Event::Opened)?;
    let ending = std::thread::scope(|scope| {
        let ending = driver.run(scope);
        // The scope waits for its threads, and they for their programs.
        ending.inspect_err(|_| cancel.raise())
    });
    strays::end(&driver.home.mark(), None);
    let closing = driver.close(ending?)?;
    driver.record(Event::Closed(closing.into()))?;
    driver.lines.sync()?;
    Ok(driver.drive)
}

/// A call's stage, and the worktree that it gives back.
type Returned = (Stage, Workspace, Served);

impl<'a> Driver<'a> {
    /// The run is read back from the journal, so the operator's notes arrive the same way.
    pub fn record(&mut self, event: Event) -> Result<()> {
        let id = self.drive.id.clone();
        self.lines.append(Entry::Run {
            run: id.clone(),
            at: crate::clock::now(),
            event: event.clone(),
        })?;
        let problems = self.journal.problems.len();
        let has_grown = self.journal.refresh(Some(&self.lines.folder));
        let drive = self
            .journal
            .drives
            .get(&id)
            .filter(|drive| has_grown && !Arc::ptr_eq(drive, &self.drive));
        let cause = || {
            self.journal
                .problems
                .get(problems)
                .map_or("it has been removed or replaced", |own| &own.cause)
        };
        self.drive = drive
            .ok_or_else(|| Error::new(format!("the journal cannot be read back: {}", cause())))?
            .clone();
        (self.report)(&self.drive, &event);
        Ok(())
    }

    fn call_mark(&self, number: u32) -> String {
        format!("{}{number}.", self.home.mark())
    }

    /// An agent may have gone on for a response after its driver was killed.
    fn meter_orphans(&self) -> Result<()> {
        let Ok(purse) = &self.purse else {
            return Ok(());
        };
        for call in self.drive.all_calls().filter(|call| call.end.is_none()) {
            let mut meter = purse.meter(&self.call_mark(call.number));
            call.transcript
                .iter()
                .try_for_each(|path| meter.follow(path.as_ref()))?;
            purse.enter(call.number, meter.spent())?;
        }
        Ok(())
    }

    fn run<'scope>(&mut self, scope: &'scope std::thread::Scope<'scope, '_>) -> Result<Ending>
    where
        'a: 'scope,
    {
        let backoff = TimeDelta::seconds(self.site.config.settings.limits.backoff_seconds.into());
        let (returns, returned) = mpsc::channel::<Returned>();
        let is_calling =
            |drive: &RunLog| drive.attempts.iter().filter(|own| own.is_calling).count();
        let mut abandoned = 0;
        let ending = loop {
            let next = next(&self.drive, backoff);
            if let Some(reached) = self.cap_in_the_way(&next)? {
                break Ending::Capped(reached);
            }
            let (stage, done) = match next {
                Next::Close(ending) => break ending,
                _ if self.cancel.is_raised() => break Ending::Stopped,
                Next::Record(event) => {
                    self.record(event)?;
                    continue;
                }
                Next::Wait => {
                    abandoned += returned
                        .recv()
                        .map_or(Ok(0), |returned| self.take(returned))?;
                    continue;
                }
                Next::Do(stage, Step::Prepare) => (stage, self.prepare(stage)),
                Next::Do(stage, Step::Land) => (stage, self.land(stage)),
                Next::Do(
                    stage,
                    Step::Call {
                        job,
                        tier,
                        not_before,
                    },
                ) => {
                    let started =
                        self.order(stage, job, tier, not_before)
                            .map(|(order, mut workspace)| {
                                let returns = returns.clone();
                                scope.spawn(move || {
                                    let served = order.serve(&mut workspace);
                                    let _ = returns.send((stage, workspace, served));
                                });
                            });
                    (stage, started)
                }
            };
            done.or_else(|error| self.fail(stage, &error))?;
        };
        let under_way = is_calling(&self.drive) - abandoned;
        if under_way > 0 {
            self.cancel.raise();
        }
        returned
            .iter()
            .take(under_way)
            .try_for_each(|returned| self.take(returned).map(drop))?;
        Ok(ending)
    }

    fn cap_in_the_way(&self, next: &Next) -> Result<Option<CapReached>> {
        match next {
            Next::Close(_) => Ok(None),
            _ if self.cancel.is_raised() => Ok(None),
            // Those that have a tier are to agents.
            Next::Do(_, Step::Call { tier: Some(_), .. }) => {
                let purse = self.purse.clone()?;
                Ok(purse.stopped_at.get().copied().or(purse.reached()?))
            }
            _ => Ok(self
                .purse
                .as_ref()
                .ok()
                .and_then(|purse| purse.stopped_at.get().copied())),
        }
    }

    /// Trouble with git or the disk is routed like any other failure, unless a stop has caused it.
    fn fail(&mut self, stage: Stage, error: &Error) -> Result<()> {
        self.workspaces.remove(&self.place(stage));
        match self.cancel.is_raised()
            || self
                .drive
                .latest(stage)
                .is_none_or(|own| own.state != AttemptState::Open)
        {
            true => Ok(()),
            false => self.record(Event::Failed {
                stage,
                failure: Failure::new(FailureClass::Workflow, error.to_string()),
            }),
        }
    }

    /// Returns 1 for a call that the journal still shows as under way, which only a stop leaves.
    fn take(&mut self, (stage, workspace, served): Returned) -> Result<usize> {
        self.workspaces.insert(self.place(stage), workspace);
        let fault = |error: &Error| {
            CallReply::Fault(Failure::new(FailureClass::Workflow, error.to_string()))
        };
        let unbegun = |error| CallEnd {
            millis: 0,
            cost_usd: None,
            tokens: None,
            reply: fault(error),
            tree: None,
            seen: None,
        };
        let mut end = served.end.or(served.trouble.as_ref().map(unbegun));
        if let Some(end) = &mut end {
            end.seen = end
                .tree
                .as_ref()
                .and_then(|tree| self.inspect(stage, tree).ok());
        }
        let is_abandoned = end.is_none();
        let is_restored = served.saved.is_some() && self.place(stage).is_none();
        served
            .saved
            .map_or(Ok(()), |name| self.record(Event::Saved(name)))?;
        end.map_or(Ok(()), |end| {
            self.record(Event::Called {
                stage,
                end: end.into(),
            })
        })?;
        let trouble = served.trouble.or_else(|| {
            is_restored
                .then(|| self.files(&self.home.worktree()).open().err())
                .flatten()
        });
        trouble.map_or(Ok(()), |error| self.fail(stage, &error))?;
        Ok(is_abandoned.into())
    }

    /// The key of the worktree in which the stage's latest attempt works.
    pub fn place(&self, stage: Stage) -> Stage {
        stage.filter(|_| self.drive.latest(stage).is_some_and(|own| own.in_lane))
    }

    pub fn attempt(&self, stage: Stage) -> Result<Attempt> {
        self.drive
            .latest(stage)
            .cloned()
            .ok_or_else(|| Error::new(format!("{} has no attempt", stage_name(stage))))
    }

    /// Records the call as begun.
    fn order(
        &mut self,
        stage: Stage,
        job: Job,
        tier: Option<Tier>,
        not_before: Option<Time>,
    ) -> Result<(Order<'a>, Workspace)> {
        let (own, number) = (self.attempt(stage)?, self.drive.calls + 1);
        let mut workspace = self.workspace(self.place(stage))?;
        let root = if self.drive.spec.ignores_records {
            &self.site.checkout
        } else {
            &workspace.path
        };
        let outputs = root
            .join(files::folder(&self.drive.id))
            .join(files::OUTPUTS);
        let order = Order {
            callee: self.callee(job, tier, &own, &mut workspace, &outputs, number)?,
            variables: self.variables(job, tier, &own, outputs),
            job,
            not_before,
            log: self.home.log(number),
            mark: self.call_mark(number),
            limits: self.site.config.settings.limits,
            cancel: self.cancel,
            saved_refs: saved_refs(&self.drive.id),
        };
        self.record(Event::Calling {
            stage,
            job,
            tier,
            not_before,
        })?;
        Ok((order, workspace))
    }

    fn variables(
        &self,
        job: Job,
        tier: Option<Tier>,
        own: &Attempt,
        outputs: PathBuf,
    ) -> Vec<(&'static str, OsString)> {
        vec![
            ("LOOPDECK_RUN", self.drive.id.as_str().into()),
            (
                "LOOPDECK_ROLE",
                if job == Job::Recheck { Job::Check } else { job }
                    .into_str()
                    .into(),
            ),
            ("LOOPDECK_NODE", own.stage.unwrap_or(0).to_string().into()),
            ("LOOPDECK_ROUND", own.round.to_string().into()),
            ("LOOPDECK_ATTEMPT", own.number.to_string().into()),
            ("LOOPDECK_TIER", tier.unwrap_or(own.tier).into_str().into()),
            ("LOOPDECK_TASK", self.drive.spec.task.as_str().into()),
            ("LOOPDECK_OUTPUTS", outputs.into()),
        ]
    }

    fn callee(
        &self,
        job: Job,
        tier: Option<Tier>,
        own: &Attempt,
        workspace: &mut Workspace,
        outputs: &std::path::Path,
        number: u32,
    ) -> Result<Callee<'a>> {
        let (drive, spec) = (&*self.drive, &self.drive.spec);
        let ask = |name: &Option<String>, prompt| {
            let agent = Agent::find(
                self.site.config,
                name.as_deref().unwrap_or_default(),
                &self.site.checkout,
            )?;
            let post = Post {
                purse: self.purse.clone()?,
                drive: self.drive.clone(),
                number,
                tier: tier.unwrap_or(own.tier),
                outputs: outputs.into(),
                folder: self.home.folder(),
            };
            Ok(Callee::Agent {
                agent: agent.into(),
                prompt,
                prompt_file: self.home.prompt(number),
                post,
            })
        };
        let mut diff = |since: &ObjectId| {
            let repo = &self.site.repo;
            let (old, new) = (
                git::tree(repo, since)?,
                git::tree(repo, &workspace.staged()?)?,
            );
            diff::between(repo, &self.site.dirs, Some(&old), &new, |path| {
                files::is_ours(&drive.id, path)
            })
        };
        let criterion = contract::next_command(drive, own).filter(|_| job == Job::Accept);
        let command = match job {
            Job::Make => {
                std::fs::create_dir_all(outputs)?;
                return ask(
                    &spec.agent,
                    prompt::maker(drive, own, outputs, &self.remembered()),
                );
            }
            Job::Review => {
                let since = self.node_start(own);
                return ask(
                    &spec.reviewer,
                    prompt::reviewer(drive, own, &diff(since)?, since),
                );
            }
            Job::Judge => {
                return ask(
                    &spec.reviewer,
                    prompt::judge(drive, own, &diff(&spec.start.commit)?),
                );
            }
            Job::Setup => spec.setup.as_ref(),
            Job::Run => {
                std::fs::create_dir_all(outputs)?;
                own.stage
                    .and_then(|node| drive.definition().node(node)?.command())
            }
            Job::Check => drive.checks(own.stage).nth(own.replies(Job::Check).count()),
            Job::Recheck => own.to_recheck().map(|exit| &exit.command),
            Job::Accept => criterion.as_ref(),
        };
        command
            .cloned()
            .map(Callee::Shell)
            .ok_or_else(|| Error::new(format!("there is no {} to run", job.into_str())))
    }

    /// What the loop's earlier runs found, newest first and each once.
    fn remembered(&self) -> Vec<TrackedFinding> {
        let is_earlier = |other: &&Arc<RunLog>| {
            other.id.loop_id() == self.drive.id.loop_id() && other.started < self.drive.started
        };
        let others = self
            .journal
            .drives
            .values()
            .filter(|_| self.drive.definition().remembers);
        let mut earlier: Vec<_> = others.filter(is_earlier).collect();
        earlier.sort_by_key(|other| std::cmp::Reverse(other.started));
        let mut seen = std::collections::HashSet::new();
        let found = earlier
            .into_iter()
            .take(REMEMBERED_RUNS)
            .flat_map(|other| findings::track(other));
        found
            .filter(|finding| seen.insert(finding.text.clone()))
            .collect()
    }
}
