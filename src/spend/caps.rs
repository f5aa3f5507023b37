//! The caps, and whether one is reached. A cap that cannot be read is an error, and never "no cap".

use std::collections::HashMap;
use std::path::Path;

use chrono::Datelike;

use super::compass::{self, Counted};
use super::ledger::{self, Ledger};
use crate::config::{Config, RepoSettings};
use crate::model::{Cap, CapReached, CapScope};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Caps {
    pub run: Cap,
    pub day: Cap,
    pub session: Option<Cap>,
}

pub fn from_variable(config: &Config, name: &str) -> Result<Option<Cap>> {
    let value =
        std::env::var_os(name).filter(|value| !value.is_empty() && config.settings.other_tools);
    let faulty = |cause| Error::new(format!("{name}: {cause}")).hint("correct or unset it");
    value
        .map(|value| value.to_string_lossy().parse().map_err(faulty))
        .transpose()
}

fn compass_settings(config: &Config) -> Result<compass::Settings> {
    compass::Settings::read(
        config
            .others
            .compass
            .as_ref()
            .map(|folder| folder.join("config")),
    )
}

/// compass's monthly figure, which is only shown.
pub fn display_budget(config: &Config) -> Result<Option<Cap>> {
    Ok(from_variable(config, "COMPASS_BUDGET_USD")?
        .or(compass_settings(config)?.cap("budget_usd")?))
}

impl Caps {
    /// A variable wins over our settings, and those over compass's. A repository can only lower the result.
    pub fn read(config: &Config, root: &Path) -> Result<Self> {
        let (own, compass) = (&config.settings, compass_settings(config)?);
        let (repo, policy) = (
            RepoSettings::read(root)?,
            compass::Settings::read(Some(root.join(".compass/policy.conf")))?,
        );
        let day = from_variable(config, "COMPASS_MAX_USD_DAY")?
            .or(own.max_usd_day)
            .or(compass.cap("max_usd_day")?);
        let session = from_variable(config, "COMPASS_MAX_USD")?
            .or(own.max_usd_session)
            .or(compass.cap("max_usd")?);
        let sessions = [session, repo.max_usd_session, policy.cap("max_usd")?];
        Ok(Self {
            run: own.max_usd.unwrap_or(Cap::RUN).at_most(repo.max_usd),
            day: day
                .unwrap_or(Cap::DAY)
                .at_most(repo.max_usd_day)
                .at_most(policy.cap("max_usd_day")?),
            session: sessions
                .into_iter()
                .flatten()
                .reduce(|a, b| a.at_most(Some(b))),
        })
    }

    /// What a person raised it to today, if that is more.
    pub fn today(&self, config: &Config) -> Cap {
        Ledger::new(&config.state_dir)
            .raised(crate::clock::now().date_naive())
            .filter(|raised| *raised > self.day)
            .unwrap_or(self.day)
    }

    /// The first cap that is reached: that of the run or session, which has spent this much, or the day's.
    pub fn reached(
        &self,
        config: &Config,
        tally: &mut Tally,
        scope: CapScope,
        cap: Option<Cap>,
        spent: f64,
    ) -> Result<Option<CapReached>> {
        // The sum of nothing is -0.
        let own = cap.map(|cap| CapReached {
            scope,
            cap,
            spent: spent.abs(),
        });
        tally.catch_up(config)?;
        let day = || {
            Today::read(config).map(|today| CapReached {
                scope: CapScope::Day,
                cap: self.today(config),
                spent: today.total,
            })
        };
        let day = self
            .day
            .is_reached_by(tally.at_most)
            .then(day)
            .transpose()?;
        Ok(own
            .into_iter()
            .chain(day)
            .find(|own| own.cap.is_reached_by(own.spent)))
    }
}

/// A bound on the day's total that costs only the reading of new rows. Most checks need no more.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Tally {
    day: i32,
    read: u64,
    rows: f64,
    pub at_most: f64,
}

impl Tally {
    fn catch_up(&mut self, config: &Config) -> Result<()> {
        let today = crate::clock::now().date_naive();
        if self.day != today.num_days_from_ce() {
            *self = Self {
                day: today.num_days_from_ce(),
                ..Self::default()
            };
        }
        let text = Ledger::new(&config.state_dir).text_from(today, self.read)?;
        // The last row has no end of its own, so it may still be being written.
        let (whole, last) = text.split_at(text.rfind('\n').unwrap_or(0));
        let sum = |text| {
            ledger::rows(text)
                .iter()
                .map(|row| row.spent.counted())
                .sum::<f64>()
        };
        (self.read, self.rows) = (self.read + whole.len() as u64, self.rows + sum(whole));
        self.at_most = self.rows
            + sum(last)
            + compass::rows(config, today)?
                .0
                .iter()
                .map(|row| row.usd)
                .sum::<f64>();
        Ok(())
    }
}

/// What counts toward the day's cap: all driven runs, hooked loops and compass's ledger.
#[derive(Debug, Default)]
pub struct Today {
    pub total: f64,
    pub last_hour: f64,
}

impl Today {
    pub fn read(config: &Config) -> Result<Self> {
        let now = crate::clock::now();
        let text = Ledger::new(&config.state_dir).text(now.date_naive())?;
        let (rows, (mut others, _)) = (
            ledger::rows(&text),
            compass::rows(config, now.date_naive())?,
        );
        let mut sessions = HashMap::new();
        for row in rows
            .iter()
            .filter(|row| !others.is_empty() && row.run.is_empty())
        {
            let session = sessions.entry(row.session).or_insert(Counted {
                repo: row.repo,
                ended_at: row.at,
                usd: 0.0,
            });
            (session.ended_at, session.usd) =
                (session.ended_at.max(row.at), session.usd + row.spent.usd);
        }
        compass::drop_counted(&mut others, sessions.into_values().collect());
        let all = rows
            .iter()
            .map(|row| (row.at, row.spent.counted()))
            .chain(others.iter().map(|row| (row.at, row.usd)));
        Ok(all.fold(Self::default(), |sum, (at, usd)| Self {
            total: sum.total + usd,
            last_hour: sum.last_hour
                + if now.timestamp() - at < 3_600 {
                    usd
                } else {
                    0.0
                },
        }))
    }
}
