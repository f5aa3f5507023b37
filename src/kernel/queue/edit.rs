//! The operator's changes to the queue.

use std::collections::{BTreeMap, HashSet};

use chrono::TimeDelta;

use super::OpenQueue;
use crate::kernel::launch::{self, LaunchPlan};
use crate::model::{
    Event, Fingerprint, ItemLaunch, ItemStanding, LoopDef, QueueItem, QueueMode, RunId, RunRequest,
    Time, list_some, title_of,
};
use crate::record::journal::Journal;
use crate::{Error, Result, clock, rules, secrets};

/// Every start reads the runs of all items, so their number is bounded.
const MAX_ITEMS: usize = 1_000;

/// An item that needs nothing more stays in the list for this long after its run's end.
const KEPT_AFTER_END: TimeDelta = TimeDelta::hours(12);

/// One or more items that differ only in their tasks.
#[derive(Debug, Clone, PartialEq)]
pub struct Addition {
    pub request: RunRequest,
    /// With a list, the request's own task is not used, and nothing is added that is there already.
    pub list: Option<Vec<NewItem>>,
    /// The name of the item that they come after.
    pub after: Option<String>,
}

impl Addition {
    pub fn of(request: RunRequest) -> Self {
        Self {
            request,
            list: None,
            after: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct NewItem {
    pub task: String,
    pub title: Option<String>,
    /// What tells the forge's issue from every other.
    pub issue: Option<String>,
}

/// What an addition has come to.
pub struct Added {
    pub ids: Vec<String>,
    /// How the items would run if they started now.
    pub plan: LaunchPlan,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shift {
    Earlier,
    Later,
}

impl OpenQueue<'_> {
    /// Finds an item by its id, by its run's id, or by a part of its title that no other has.
    pub fn find(&self, name: &str) -> Result<usize> {
        let items = &self.queue.items;
        let is_id = |item: &QueueItem| {
            item.id.eq_ignore_ascii_case(name) || item.run().is_some_and(|run| run.as_str() == name)
        };
        if let Some(index) = items.iter().position(is_id) {
            return Ok(index);
        }
        let part = name.to_lowercase();
        let matching: Vec<_> = (0..items.len())
            .filter(|&index| !part.is_empty() && items[index].title.to_lowercase().contains(&part))
            .collect();
        match matching[..] {
            [only] => Ok(only),
            [] => Err(Error::new(format!("the queue has no item {name}"))
                .hint("`loopdeck queue list` shows their ids")),
            _ => {
                let ids: Vec<_> = matching
                    .iter()
                    .map(|&index| items[index].id.clone())
                    .collect();
                Err(Error::new(format!("{} items match {name:?}", ids.len()))
                    .hint(format!("name one of {}", list_some(&ids))))
            }
        }
    }

    /// Adds items. Whatever would keep them from starting is refused now.
    pub fn add(&mut self, addition: Addition) -> Result<Added> {
        let mut request = addition.request;
        let after = match &addition.after {
            Some(name) => Some(self.queue.items[self.find(name)?].id.clone()),
            None => None,
        };
        let plan = self.checked(&mut request)?;
        let definition = &plan.locked_loop.definition;
        let is_from_list = addition.list.is_some();
        let new_items = match addition.list {
            Some(list) => self.without_known(list, &definition.id),
            None => vec![NewItem {
                task: request.task.clone(),
                title: request.title.clone(),
                issue: None,
            }],
        };

        self.forget_finished(after.as_deref());
        if self.queue.items.len() + new_items.len() > MAX_ITEMS {
            return Err(
                Error::new(format!("the queue holds at most {MAX_ITEMS} items"))
                    .hint("nothing was added; add the rest once these are done"),
            );
        }
        let is_working = self.queue.mode == QueueMode::Working && self.is_going();
        let mut used_ids = self.used_ids();
        let mut ids = Vec::new();
        for NewItem { task, title, issue } in new_items {
            launch::require_fitting_task(&task)?;
            let request = RunRequest {
                task,
                title,
                ..request.clone()
            };
            let mut id = launch::random_handle();
            while !used_ids.insert(id.clone()) {
                id = launch::random_handle();
            }
            self.queue.issues.extend(issue.clone());
            ids.push(id.clone());
            self.insert(QueueItem {
                id,
                title: title_for(&request, definition),
                loop_id: definition.id.clone(),
                asks_for_contract: asks_for_contract(definition),
                after: after.clone(),
                is_released: is_working,
                launch: ItemLaunch::NotYet,
                listed_as: is_from_list.then(|| Fingerprint::of(&request.task)),
                request,
                issue,
            });
        }
        Ok(Added { ids, plan })
    }

    /// Whether a run or cron will take the queue further. After a reboot neither may.
    pub(super) fn is_going(&self) -> bool {
        self.queue.hold.is_some() || self.standings().into_iter().any(ItemStanding::is_live)
    }

    /// Plans the request, and gives it a name for its loop that will find the same one later.
    fn checked(&self, request: &mut RunRequest) -> Result<LaunchPlan> {
        let plan = LaunchPlan::new(self.context, request)?;
        let loop_id = &plan.locked_loop.definition.id;
        request.name =
            launch::lasting_loop_name(&self.context.location.root, &request.name, loop_id);
        Ok(plan)
    }

    fn without_known(&self, mut list: Vec<NewItem>, loop_id: &str) -> Vec<NewItem> {
        let same_loop = self
            .queue
            .items
            .iter()
            .filter(|item| item.loop_id == loop_id);
        let mut tasks = HashSet::new();
        for item in same_loop {
            tasks.insert(Fingerprint::of(&item.request.task));
            tasks.extend(item.listed_as);
        }
        let mut issues = self.queue.issues.clone();
        list.retain(|new| match &new.issue {
            Some(issue) => issues.insert(issue.clone()),
            None => tasks.insert(Fingerprint::of(&new.task)),
        });
        list
    }

    fn used_ids(&self) -> HashSet<String> {
        let read_journal = || Journal::read_outline(&self.store, None);
        let journal = self.journal.get_or_init(read_journal);
        let handles = journal.started_runs().iter().map(RunId::handle);
        let ids = self.queue.items.iter().map(|item| item.id.as_str());
        handles.chain(ids).map(str::to_owned).collect()
    }

    /// An item that will ask for a contract goes before the others that have yet to start, so that
    /// it asks while the operator is still there.
    fn insert(&mut self, item: QueueItem) {
        let items = &self.queue.items;
        let mut index = items.len();
        if item.asks_for_contract {
            let predecessor = item.after.as_deref().and_then(|id| self.queue.position(id));
            let earliest = predecessor.map_or(0, |position| position + 1);
            let gives_way =
                |&index: &usize| items[index].run().is_none() && !items[index].asks_for_contract;
            index = (earliest..items.len()).find(gives_way).unwrap_or(index);
        }
        self.queue.items.insert(index, item);
    }

    /// Drops the items of earlier nights that need nothing more, and on which no other depends.
    fn forget_finished(&mut self, kept: Option<&str>) {
        let mut needed: HashSet<String> = kept.map(str::to_owned).into_iter().collect();
        for (index, standing) in self.standings().into_iter().enumerate().rev() {
            let is_finished = self.run_of(index).is_some_and(|run| {
                let needs_nothing = match standing {
                    ItemStanding::Settled(_) => true,
                    ItemStanding::Passed => {
                        !run.log.has_left_work() || self.context.has_merged(&run.log)
                    }
                    _ => false,
                };
                needs_nothing && clock::now() - run.log.changed_at > KEPT_AFTER_END
            });
            let item = &self.queue.items[index];
            if is_finished && !needed.contains(&item.id) {
                self.queue.items.remove(index);
            } else if item.run().is_none() || needed.contains(&item.id) {
                needed.extend(item.after.clone());
            }
        }
    }

    fn require_unstarted(&self, index: usize) -> Result<()> {
        let item = &self.queue.items[index];
        if item.run().is_some() {
            return Err(Error::new(format!("{} has started", named(item)))
                .hint("only an item that has no run yet can be changed"));
        }
        Ok(())
    }

    /// Gives an item another request.
    pub fn replace(&mut self, name: &str, mut request: RunRequest) -> Result<()> {
        let index = self.find(name)?;
        self.require_unstarted(index)?;
        let definition = self.checked(&mut request)?.locked_loop.definition;
        if rules::queue::is_orphaned(&self.queue, &self.queue.items[index], &self.runs) {
            self.queue.items[index].after = None;
        }
        let item = &mut self.queue.items[index];
        item.title = title_for(&request, &definition);
        item.loop_id = definition.id.clone();
        item.asks_for_contract = asks_for_contract(&definition);
        item.launch = ItemLaunch::NotYet;
        item.request = request;
        Ok(())
    }

    /// Moves an item past the nearest one that has not started either.
    pub fn shift(&mut self, name: &str, shift: Shift) -> Result<()> {
        let index = self.find(name)?;
        self.require_unstarted(index)?;
        let items = &mut self.queue.items;
        let is_unstarted = |&other: &usize| items[other].run().is_none();
        let pair = match shift {
            Shift::Earlier => (0..index).rfind(is_unstarted).map(|other| (other, index)),
            Shift::Later => (index + 1..items.len())
                .find(is_unstarted)
                .map(|other| (index, other)),
        };
        let Some((upper, lower)) = pair else {
            return Ok(());
        };
        if items[lower].after.as_ref() == Some(&items[upper].id) {
            let cause = format!(
                "{} comes after {}",
                named(&items[lower]),
                named(&items[upper])
            );
            return Err(Error::new(cause));
        }
        // The upper one moves down, so the lower one stays below any started item that it follows.
        items[upper..=lower].rotate_left(1);
        Ok(())
    }

    /// Takes items off the list, and returns them. A run that one has stays as it is.
    pub fn remove(&mut self, names: &[String]) -> Result<Vec<QueueItem>> {
        let indexes: HashSet<_> = names
            .iter()
            .map(|name| self.find(name))
            .collect::<Result<_>>()?;
        let standings = self.standings();
        for (index, item) in self.queue.items.iter().enumerate() {
            let predecessor = item.after.as_deref().and_then(|id| self.queue.position(id));
            if indexes.contains(&index) {
                if standings[index].is_live() {
                    return Err(Error::new(format!("{} is running", named(item)))
                        .hint(format!("stop it first, with `loopdeck stop {}`", item.id)));
                }
            } else if let Some(predecessor) = predecessor
                && indexes.contains(&predecessor)
                && item.run().is_none()
            {
                let predecessor = named(&self.queue.items[predecessor]);
                return Err(
                    Error::new(format!("{} comes after {predecessor}", named(item)))
                        .hint("remove that too"),
                );
            }
        }

        let mut removed = Vec::new();
        for index in (0..standings.len())
            .rev()
            .filter(|index| indexes.contains(index))
        {
            let item = self.queue.items.remove(index);
            match (item.run(), &item.issue) {
                // No place will come, so it must show as a run that can be resumed.
                (Some(run), _) if standings[index] == ItemStanding::WaitsForPlace => {
                    self.append_if_untouched(run, Event::Opened)?;
                }
                (None, Some(issue)) => {
                    self.queue.issues.remove(issue);
                }
                _ => {}
            }
            if let Some(run) = item.run() {
                self.runs.remove(run);
            }
            removed.insert(0, item);
        }
        Ok(removed)
    }

    /// Starts the queue now, or has cron do so at a later time. `variables` are kept for cron.
    pub fn start(&mut self, at: Option<Time>, variables: BTreeMap<String, String>) -> Result<()> {
        self.forget_finished(None);
        self.queue.wake_up.root = self.context.checkout.clone();
        self.queue.wake_up.variables = variables;
        // The operator may have taken the line out.
        self.queue.wake_up.is_in_crontab = self.has_crontab_line();
        match at {
            Some(time) => {
                self.pause();
                self.queue.mode = QueueMode::At(time);
                self.set_crontab_line(true)
            }
            None => self.release(),
        }
    }

    /// Starts nothing more. The runs that are under way go on.
    pub fn pause(&mut self) {
        self.queue.mode = QueueMode::Paused;
        for item in &mut self.queue.items {
            item.is_released = false;
        }
    }

    /// Takes a suggestion off the list for good.
    pub fn decline(&mut self, suggestion: Fingerprint) {
        self.queue.declined.insert(suggestion);
    }
}

fn named(item: &QueueItem) -> String {
    format!("“{}” ({})", item.title, item.id)
}

/// The title that the item's run will have.
fn title_for(request: &RunRequest, definition: &LoopDef) -> String {
    let texts = [request.title.as_deref().unwrap_or_default(), &request.task];
    let title = texts.iter().find_map(|text| title_of(&secrets::mask(text)));
    title.unwrap_or_else(|| definition.title.clone())
}

fn asks_for_contract(definition: &LoopDef) -> bool {
    definition.nodes.iter().any(|node| node.writes_contract)
}
