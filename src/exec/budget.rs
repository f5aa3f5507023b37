//! What a series of agent calls has spent, and may spend.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::Result;
use crate::config::Config;
use crate::model::{CallId, Cap, CapReached, CapScope};
use crate::process::Mark;
use crate::spend::caps::{Caps, DayTally};
use crate::spend::meter::Meter;

/// The calls of one run, or of one probe, share this, since several may be under way at once.
pub struct CallBudget {
    pub(super) config: Arc<Config>,
    /// The spend ledger names the repository after this folder.
    checkout: PathBuf,
    /// The name under which the spend ledger lists these calls, such as a run's id.
    payer: String,
    /// The cap for these calls together.
    cap: Cap,
    caps: Caps,
    counts: Mutex<Counts>,
    stopped_at: OnceLock<CapReached>,
}

#[derive(Default)]
struct Counts {
    usd_by_call: HashMap<CallId, f64>,
    today: DayTally,
    /// This says what others have spent of the same cap.
    spent_elsewhere: Option<Box<dyn FnMut() -> f64 + Send>>,
}

impl CallBudget {
    /// Reads the day's cap from the settings. Without a `cap` of their own, the calls get a run's.
    pub fn open(
        config: Arc<Config>,
        checkout: &Path,
        payer: String,
        cap: Option<Cap>,
    ) -> Result<Self> {
        let caps = Caps::read(&config, checkout)?;
        Ok(Self {
            config,
            checkout: checkout.into(),
            payer,
            cap: cap.unwrap_or(caps.run),
            caps,
            counts: Mutex::default(),
            stopped_at: OnceLock::new(),
        })
    }

    /// Has the cap cover what `spent_elsewhere` returns too.
    pub fn share_cap(&mut self, spent_elsewhere: impl FnMut() -> f64 + Send + 'static) {
        self.counts().spent_elsewhere = Some(Box::new(spent_elsewhere));
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the meter for the call that has this mark.
    pub fn meter(&self, mark: &Mark) -> Meter<'_> {
        Meter::new(&self.config, &self.checkout, &self.payer, mark.as_str())
    }

    /// Notes all that a call has spent so far. Returns whether that is more than was known.
    pub fn count(&self, call: CallId, usd: f64) -> bool {
        let mut counts = self.counts();
        let known = counts.usd_by_call.entry(call).or_default();
        let is_more = usd > *known;
        *known = known.max(usd);
        is_more
    }

    /// The cap that is reached, be it these calls' own or the day's.
    pub(super) fn reached(&self) -> Result<Option<CapReached>> {
        let mut counts = self.counts();
        let elsewhere = counts.spent_elsewhere.as_mut().map_or(0.0, |spent| spent());
        let spent = elsewhere + counts.usd_by_call.values().sum::<f64>();
        self.caps.reached(
            &self.config,
            &mut counts.today,
            CapScope::Run,
            Some(self.cap),
            spent,
        )
    }

    /// Has every call that is under way cancelled, and no further one made.
    pub fn stop_at(&self, reached: CapReached) {
        self.stopped_at.get_or_init(|| reached);
    }

    /// The cap at which the calls were stopped.
    pub fn stopped_at(&self) -> Option<CapReached> {
        self.stopped_at.get().copied()
    }

    /// The cap that forbids another call, if one does.
    pub fn cap_in_the_way(&self) -> Result<Option<CapReached>> {
        Ok(self.stopped_at().or(self.reached()?))
    }
}
