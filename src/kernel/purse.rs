//! What a run has spent and may spend. Its calls share this, since several may run at once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::Result;
use crate::config::Config;
use crate::git::Location;
use crate::model::{Cap, CapReached, CapScope, Event, RunId, RunLog, Spent};
use crate::record::journal::{Appender, Entry};
use crate::spend::caps::{Caps, Tally};
use crate::spend::meter::Meter;

pub struct RunBudget<'a> {
    pub config: &'a Config,
    pub location: &'a Location,
    pub checkout: &'a Path,
    run: RunId,
    cap: Cap,
    caps: Caps,
    lines: Option<Mutex<Appender>>,
    /// By the call's number.
    counts: Mutex<(HashMap<u32, f64>, Tally)>,
    /// The cap at which an agent was stopped.
    pub stopped_at: OnceLock<CapReached>,
}

impl<'a> RunBudget<'a> {
    pub fn open(site: &'a super::RepoContext, drive: &RunLog) -> Result<Self> {
        let counts = drive
            .all_calls()
            .map(|call| (call.number, call.counted()))
            .collect();
        Ok(Self {
            config: site.config,
            location: site.location,
            checkout: &site.checkout,
            run: drive.id.clone(),
            cap: drive.cap,
            caps: Caps::read(site.config, &site.checkout)?,
            lines: Some(Appender::open(&site.config.state_dir, site.location)?.into()),
            counts: Mutex::new((counts, Tally::default())),
            stopped_at: OnceLock::new(),
        })
    }

    /// For calls outside any run. What they spend still counts toward the day.
    pub fn unrecorded(self) -> Self {
        Self {
            lines: None,
            ..self
        }
    }

    /// `mark` is the call's own.
    pub fn meter(&self, mark: &str) -> Meter<'a> {
        Meter::new(self.config, self.checkout, self.run.as_str(), mark)
    }

    pub fn record(&self, event: Event) -> Result<()> {
        let lines = self
            .lines
            .as_ref()
            .map(|lines| lines.lock().unwrap_or_else(PoisonError::into_inner));
        lines.map_or(Ok(()), |lines| {
            lines.append(Entry::Run {
                run: self.run.clone(),
                at: crate::clock::now(),
                event,
            })
        })
    }

    /// All that the call has spent so far. Returns whether that is news.
    pub fn count(&self, call: u32, spent: Spent) -> bool {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let known = counts.0.entry(call).or_default();
        let is_news = spent.counted() > *known;
        *known = known.max(spent.counted());
        is_news
    }

    /// As `count`, and the journal is told at once.
    pub fn enter(&self, call: u32, spent: Spent) -> Result<()> {
        if self.count(call, spent) {
            self.record(Event::Spent { call, spent })
        } else {
            Ok(())
        }
    }

    pub fn reached(&self) -> Result<Option<CapReached>> {
        let (calls, tally) = &mut *self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        self.caps.reached(
            self.config,
            tally,
            CapScope::Run,
            Some(self.cap),
            calls.values().sum(),
        )
    }
}
