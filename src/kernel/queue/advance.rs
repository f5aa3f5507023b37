//! Gives the free places to the items that are next, unless a cap or a limit holds the queue.

use std::time::Duration;

use chrono::{Days, NaiveTime};

use super::OpenQueue;
use crate::kernel::launch::{self, LaunchPlan};
use crate::kernel::{RepoContext, detach};
use crate::model::{
    CapReached, CapScope, Event, ItemLaunch, ItemStanding, ItemState, Origin, Predecessor,
    QueueHold, QueueMode, RunId, count, one_line,
};
use crate::notice::{Notice, NoticeEvent, NoticeSubject};
use crate::record::events;
use crate::record::run_dir::RunLock;
use crate::spend::caps::{Caps, TodaysSpend};
use crate::{Result, clock, rules};

/// A console takes a run's lock for a moment, to see whether the run is live.
const RUN_LOCK_PATIENCE: Duration = Duration::from_secs(1);

/// Starts whatever the queue has room for.
pub fn advance(context: &RepoContext) -> Result<()> {
    OpenQueue::open_to_advance(context)?.finish()
}

/// Lets a run go on whose step the operator has approved. If it is one of the queue's, it waits for
/// a place, or ten approved contracts would mean ten runs at once. Otherwise its lock comes back.
pub fn wait_for_place(context: &RepoContext, lock: RunLock) -> Result<Option<RunLock>> {
    let id = lock.id.clone();
    let mut open = OpenQueue::open(context)?;
    let mut items = open.queue.items.iter_mut();
    let Some(item) = items.find(|item| item.run() == Some(&id)) else {
        return Ok(Some(lock));
    };
    item.is_released = true;
    open.save()?;
    events::append(&open.store, &id, Event::Queued)?;
    drop(lock);
    open.read_run(&id, false);
    open.finish()?;
    Ok(None)
}

impl OpenQueue<'_> {
    /// Stores the changes, and starts whatever there is now room for.
    pub fn finish(mut self) -> Result<()> {
        // Whoever starts a queue that has nothing to do sees so at once, and needs no notice.
        let was_left_alone = matches!(self.stored.mode, QueueMode::At(_) | QueueMode::Working);
        if matches!(self.queue.mode, QueueMode::At(time) if time <= clock::now()) {
            self.release()?;
        }
        self.save()?;

        self.queue.hold = self.hold()?;
        if self.queue.hold.is_none() {
            self.take_up_capped_runs()?;
            self.fill_places()?;
        }
        let has_ended = self.queue.mode == QueueMode::Working && !self.is_going();
        if has_ended {
            self.queue.mode = QueueMode::Idle;
        }
        self.keep_crontab_in_step();
        self.save()?;
        if has_ended && was_left_alone {
            self.tell_of_end();
        }
        Ok(())
    }

    /// Lets every item start, and takes up those that were cut off or could not start.
    pub(super) fn release(&mut self) -> Result<()> {
        self.queue.mode = QueueMode::Working;
        for (index, standing) in self.standings().into_iter().enumerate() {
            let item = &mut self.queue.items[index];
            item.is_released = true;
            match (standing, item.run().cloned()) {
                (ItemStanding::Refused, _) => item.launch = ItemLaunch::NotYet,
                (ItemStanding::CutOff, Some(run)) => self.requeue(&run)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Has a run wait for a place, unless somebody has seen to it since it was read.
    fn requeue(&mut self, id: &RunId) -> Result<()> {
        self.append_if_untouched(id, Event::Queued)?;
        self.read_run(id, false);
        Ok(())
    }

    /// Returns the run's lock if the event was appended.
    pub(super) fn append_if_untouched(
        &mut self,
        id: &RunId,
        event: Event,
    ) -> Result<Option<RunLock>> {
        let before = self.runs.get(id).map(|run| run.log.clone());
        let Some(lock) = self.store.run_dir(id).lock(RUN_LOCK_PATIENCE)? else {
            return Ok(None);
        };
        self.read_run(id, false);
        if self.runs.get(id).map(|run| &run.log) != before.as_ref() {
            return Ok(None);
        }
        events::append(&self.store, id, event)?;
        Ok(Some(lock))
    }

    /// The released items' runs that wait only for the day's cap to lift.
    fn capped_runs(&self) -> Vec<RunId> {
        let released = self.queue.items.iter().filter(|item| item.is_released);
        released
            .filter_map(|item| self.runs.get(item.run()?))
            .filter(|run| rules::queue::is_held_by_days_cap(run))
            .map(|run| run.log.id.clone())
            .collect()
    }

    fn take_up_capped_runs(&mut self) -> Result<()> {
        for run in self.capped_runs() {
            self.requeue(&run)?;
        }
        Ok(())
    }

    /// Returns the cap or the limit that keeps some item from going on.
    fn hold(&self) -> Result<Option<QueueHold>> {
        let next = rules::queue::next_in_line(&self.queue, &self.standings());
        if next.is_empty() && self.capped_runs().is_empty() {
            return Ok(None);
        }
        let now = clock::now();
        let limits = self.runs.values().filter_map(rules::queue::usage_limit);
        if let Some(until) = limits.max().filter(|until| *until > now) {
            let why = "an agent has reached its usage limit".into();
            return Ok(Some(QueueHold { until, why }));
        }

        let config = &self.context.config;
        let cap = Caps::read(config, &self.context.checkout)?.today(config);
        let spent = TodaysSpend::read(config)?.total;
        let scope = CapScope::Day;
        let tomorrow = now.date_naive() + Days::new(1);
        Ok(cap.is_reached_by(spent).then(|| QueueHold {
            until: tomorrow.and_time(NaiveTime::MIN).and_utc(),
            why: CapReached { scope, cap, spent }.to_string(),
        }))
    }

    fn fill_places(&mut self) -> Result<()> {
        let standings = self.standings();
        let states = standings.iter().map(|standing| standing.state());
        let mut running = states.filter(|state| *state == ItemState::Running).count();
        let max_runs = self.context.config.settings.max_runs.get() as usize;
        for index in rules::queue::next_in_line(&self.queue, &standings) {
            if running >= max_runs {
                break;
            }
            let lock = match self.queue.items[index].run().cloned() {
                // Were it still queued, a driver that dies at once would be started for ever.
                Some(run) => self.append_if_untouched(&run, Event::Opened)?,
                None => self.start_item(index)?,
            };
            let Some(lock) = lock else { continue };
            let id = lock.id.clone();
            self.read_run(&id, false);
            detach(self.context, lock)?;
            running += 1;
            if self.queue.mode == QueueMode::Idle {
                self.queue.mode = QueueMode::Working;
            }
        }
        Ok(())
    }

    /// Starts an item's run. What keeps it from starting is kept with the item, and stops no other.
    fn start_item(&mut self, index: usize) -> Result<Option<RunLock>> {
        let plan = match self.plan(index) {
            Ok(plan) => plan,
            Err(error) => {
                self.queue.items[index].launch = ItemLaunch::Refused(one_line(&error.to_string()));
                return Ok(None);
            }
        };
        let handle = self.queue.items[index].id.clone();
        let run = launch::launch_noting_id(self.context, &plan, handle, Origin::Queue, |id| {
            self.queue.items[index].launch = ItemLaunch::Starting(id.clone());
            self.save()
        })?;
        self.queue.items[index].launch = ItemLaunch::Started(run.lock.id.clone());
        Ok(Some(run.lock))
    }

    /// An item starts from its predecessor's branch, unless the base has all that is on that.
    fn plan(&self, index: usize) -> Result<LaunchPlan> {
        let mut request = self.queue.items[index].request.clone();
        let mut after = None;
        let mut predecessor = self.queue.items[index].after.as_deref();
        while let Some(position) = predecessor.and_then(|id| self.queue.position(id))
            && let Some(run) = self.run_of(position)
            && !self.context.has_merged(&run.log)
        {
            if run.log.has_left_work() {
                request.from = Some(run.log.spec.branch.clone());
                after = Some(Predecessor {
                    run: run.log.id.clone(),
                    title: run.log.title.clone(),
                });
                break;
            }
            // It has left no branch, so the work is on that of its own predecessor.
            predecessor = self.queue.items[position].after.as_deref();
        }
        let mut plan = LaunchPlan::new(self.context, &request)?;
        plan.spec.after = after;
        Ok(plan)
    }

    /// Starts an item at once, without a place, and leaves the rest of the queue as it is.
    pub fn start_now(&mut self, name: &str) -> Result<()> {
        let index = self.find(name)?;
        if let Some(lock) = self.start_item(index)? {
            self.read_run(&lock.id.clone(), false);
            detach(self.context, lock)?;
        }
        Ok(())
    }

    /// The notice leaves out the items that need nothing more, such as those of an earlier night.
    fn tell_of_end(&mut self) {
        self.read_runs(|_| true);
        let (mut at_merge_gate, mut blocked, mut waiting) = (0, 0, 0);
        let mut usd = 0.0;
        for (index, standing) in self.standings().into_iter().enumerate() {
            let log = self.run_of(index).map(|run| &run.log);
            let has_work = log.is_some_and(|log| log.has_left_work());
            match standing.state() {
                ItemState::Done if standing == ItemStanding::Passed && has_work => {
                    at_merge_gate += 1
                }
                ItemState::Done => continue,
                ItemState::Blocked => blocked += 1,
                ItemState::Waiting | ItemState::Running => waiting += 1,
            }
            usd += log.and_then(|log| log.cost_usd()).unwrap_or(0.0);
        }

        let mut parts = Vec::new();
        for (items, words) in [
            (at_merge_gate, "to review"),
            (blocked, "stuck"),
            (waiting, "not started"),
        ] {
            if items > 0 {
                parts.push(format!("{items} {words}"));
            }
        }
        if usd > 0.0 {
            parts.push(format!("${usd:.2}"));
        }
        if parts.is_empty() {
            parts.push("nothing needs you".into());
        }
        let notice = Notice {
            event: NoticeEvent::QueueEnd,
            subject: NoticeSubject::Named(count(at_merge_gate + blocked + waiting, "open item")),
            reason: parts.join(", "),
        };
        notice.send(&self.context.config, &self.context.checkout);
    }
}
