//! Reads the caps on spend, and says whether one is reached. A cap that cannot be read is an error,
//! and never means that there is no cap.

use std::path::Path;

use chrono::Datelike;
use serde::{Deserialize, Serialize};

use super::compass::{self, CompassSettings, CountedSessions};
use super::ledger::{self, Ledger};
use crate::config::Config;
use crate::model::{Cap, CapReached, CapScope};
use crate::sources::settings;
use crate::{Error, Result, clock};

const SECONDS_PER_HOUR: i64 = 3_600;

/// The caps that the settings give, before a person has raised any.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Caps {
    /// The cap of a driven run that is not given one at its launch.
    pub run: Cap,
    pub day: Cap,
    /// The cap of a hooked session in the operator's own agent.
    pub session: Option<Cap>,
}

/// Returns the cap in one of compass's environment variables, unless other tools are turned off.
pub fn from_variable(config: &Config, name: &str) -> Result<Option<Cap>> {
    let value = std::env::var_os(name).unwrap_or_default();
    if value.is_empty() || !config.settings.other_tools {
        return Ok(None);
    }
    match value.to_string_lossy().parse() {
        Ok(cap) => Ok(Some(cap)),
        Err(cause) => Err(Error::new(format!("{name}: {cause}")).hint("correct or unset it")),
    }
}

/// Returns compass's monthly budget, which is shown but not enforced.
pub fn display_budget(config: &Config) -> Result<Option<Cap>> {
    let in_variable = from_variable(config, "COMPASS_BUDGET_USD")?;
    let in_file = CompassSettings::of_user(config)?.cap("budget_usd")?;
    Ok(in_variable.or(in_file))
}

impl Caps {
    /// Reads the caps that apply in a repository. A variable wins over the user's settings, and
    /// those win over compass's. The repository's own files can only lower the result.
    pub fn read(config: &Config, root: &Path) -> Result<Self> {
        let user = &config.settings;
        let compass_user = CompassSettings::of_user(config)?;
        let repo = settings::read(config, root)?;
        let compass_repo = CompassSettings::of_repo(root)?;

        let users_day = from_variable(config, "COMPASS_MAX_USD_DAY")?
            .or(user.max_usd_day)
            .or(compass_user.cap("max_usd_day")?);
        let users_session = from_variable(config, "COMPASS_MAX_USD")?
            .or(user.max_usd_session)
            .or(compass_user.cap("max_usd")?);

        let session_caps = [
            users_session,
            repo.max_usd_session,
            compass_repo.cap("max_usd")?,
        ];
        Ok(Self {
            run: user.max_usd.unwrap_or(Cap::RUN).at_most(repo.max_usd),
            day: users_day
                .unwrap_or(Cap::DAY)
                .at_most(repo.max_usd_day)
                .at_most(compass_repo.cap("max_usd_day")?),
            session: session_caps
                .into_iter()
                .flatten()
                .reduce(|lowest, cap| lowest.at_most(Some(cap))),
        })
    }

    /// Returns today's cap, which a person may have raised above the day's usual one.
    pub fn today(&self, config: &Config) -> Cap {
        let raised = Ledger::new(&config.state_dir).raised_cap(clock::now().date_naive());
        self.day.at_least(raised)
    }

    /// Returns the cap that is reached, if one is. `scope`, `cap` and `spent` describe the run or the
    /// session that asks, and its cap comes before the day's.
    pub fn reached(
        &self,
        config: &Config,
        tally: &mut DayTally,
        scope: CapScope,
        cap: Option<Cap>,
        spent: f64,
    ) -> Result<Option<CapReached>> {
        let day_reached = self.day_reached(config, tally)?;

        // The sum of no floats is -0, which would be shown with its sign.
        let spent = spent.abs();
        if let Some(cap) = cap
            && cap.is_reached_by(spent)
        {
            return Ok(Some(CapReached { scope, cap, spent }));
        }
        Ok(day_reached)
    }

    fn day_reached(&self, config: &Config, tally: &mut DayTally) -> Result<Option<CapReached>> {
        tally.catch_up(config)?;
        if !self.day.is_reached_by(tally.upper_bound) {
            return Ok(None);
        }

        let spent = TodaysSpend::read(config)?.total;
        let cap = self.today(config);
        Ok(cap.is_reached_by(spent).then_some(CapReached {
            scope: CapScope::Day,
            cap,
            spent,
        }))
    }
}

/// An upper bound on what has been spent today. Keeping it up to date costs only the reading of new
/// rows, and the exact total is needed only once the bound reaches the cap.
///
/// The hook's session files store this with postcard, so its fields keep their order and types.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DayTally {
    /// The day that is tallied, as a number of days from the start of the common era.
    day: i32,
    bytes_read: u64,
    /// The dollars in those bytes of the day's ledger.
    usd_read: f64,
    /// The bound may be above the true total, since it may count a response more than once.
    pub upper_bound: f64,
}

impl DayTally {
    fn catch_up(&mut self, config: &Config) -> Result<()> {
        let today = clock::now().date_naive();
        if self.day != today.num_days_from_ce() {
            *self = Self {
                day: today.num_days_from_ce(),
                ..Self::default()
            };
        }

        // No line break ends the last row, so it may be half written. It is read again next time.
        let text = Ledger::new(&config.state_dir).read_day_from(today, self.bytes_read)?;
        let (whole_rows, last_row) = text.split_at(text.rfind('\n').unwrap_or(0));
        self.bytes_read += whole_rows.len() as u64;
        self.usd_read += counted_usd(whole_rows);

        let compass_rows = compass::read_ledger(config, today)?.rows;
        let compass_usd: f64 = compass_rows.iter().map(|row| row.usd).sum();
        self.upper_bound = self.usd_read + counted_usd(last_row) + compass_usd;
        Ok(())
    }
}

fn counted_usd(ledger_text: &str) -> f64 {
    let rows = ledger::parse_rows(ledger_text);
    rows.iter().map(|row| row.spent.counted()).sum()
}

/// The dollars that count toward today's cap: those of driven runs, hooked loops and compass.
#[derive(Debug, Default)]
pub struct TodaysSpend {
    pub total: f64,
    /// The part of the total that was spent in the last hour.
    pub last_hour: f64,
}

impl TodaysSpend {
    pub fn read(config: &Config) -> Result<Self> {
        let now = clock::now();
        let text = Ledger::new(&config.state_dir).read_day(now.date_naive())?;
        let rows = ledger::parse_rows(&text);

        // A hooked session may have been one of compass's steps, and then both ledgers have it.
        let mut compass_rows = compass::read_ledger(config, now.date_naive())?.rows;
        if !compass_rows.is_empty() {
            let mut hooked = CountedSessions::default();
            for row in rows.iter().filter(|row| row.run.is_none()) {
                hooked.add(row.session, row.repo, row.at, row.spent.usd);
            }
            hooked.remove_matching(&mut compass_rows);
        }

        let ours = rows.iter().map(|row| (row.at, row.spent.counted()));
        let theirs = compass_rows.iter().map(|row| (row.at, row.usd));
        let mut today = Self::default();
        for (spent_at, usd) in ours.chain(theirs) {
            today.total += usd;
            if now.timestamp() - spent_at < SECONDS_PER_HOUR {
                today.last_hour += usd;
            }
        }
        Ok(today)
    }
}
