//! Spend, and the caps on it.

use std::fmt;
use std::iter::Sum;
use std::ops::AddAssign;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr};

use super::{RunId, Time};

/// Sums and products of floats may be off by a hair, though never by this much.
const FLOAT_SLACK: f64 = 1e-9;

/// An amount of dollars that is finite and not negative, as a cap or a price must be.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Cap(f64);

impl Cap {
    /// The cap of a driven run, unless the settings give another.
    pub const RUN: Self = Self(10.0);
    /// The cap of a day, unless the settings give another.
    pub const DAY: Self = Self(40.0);

    pub fn usd(self) -> f64 {
        self.0
    }

    /// Whether spending this much reaches the cap. A sum that falls short only through rounding
    /// does, since that must not buy another response.
    pub fn is_reached_by(self, spent: f64) -> bool {
        spent >= self.0 - FLOAT_SLACK
    }

    /// Lowers the cap to `limit`, if there is one and it is lower.
    pub fn at_most(self, limit: Option<Self>) -> Self {
        limit.filter(|limit| *limit < self).unwrap_or(self)
    }

    /// Raises the cap to `floor`, if there is one and it is higher.
    pub fn at_least(self, floor: Option<Self>) -> Self {
        floor.filter(|floor| *floor > self).unwrap_or(self)
    }
}

impl TryFrom<f64> for Cap {
    type Error = String;

    fn try_from(usd: f64) -> Result<Self, String> {
        if usd.is_finite() && usd >= 0.0 {
            Ok(Self(usd))
        } else {
            Err(format!("{usd} is not an amount of dollars"))
        }
    }
}

impl FromStr for Cap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim()
            .parse::<f64>()
            .map_err(|_| format!("{text:?} is not a plain number of dollars, such as 12.50"))?
            .try_into()
    }
}

impl fmt::Display for Cap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // This gives `$10`, `$12.50` and `$0.005`.
        let cents = self.0 * 100.0;
        let is_whole_cents = (cents - cents.round()).abs() < FLOAT_SLACK;
        if is_whole_cents && self.0.fract() != 0.0 {
            write!(f, "${:.2}", self.0)
        } else {
            write!(f, "${}", self.0)
        }
    }
}

/// What a cap applies to.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Display,
    IntoStaticStr,
    EnumString,
    SerializeDisplay,
    DeserializeFromStr,
)]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum CapScope {
    /// The cap is on one driven run.
    Run,
    /// The cap is on all driven runs and hooked loops in one day, by UTC.
    Day,
    /// The cap is on one hooked session in the operator's own agent.
    Session,
}

/// A cap that has been reached, and the dollars that had been spent by then.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CapReached {
    pub scope: CapScope,
    pub cap: Cap,
    pub spent: f64,
}

impl fmt::Display for CapReached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the {}'s cap of {} is reached, at ${:.2}",
            self.scope.into_str(),
            self.cap,
            self.spent
        )
    }
}

/// What some responses have cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    /// The cost of the responses whose model has a price.
    pub usd: f64,
    /// The dollars that the other responses count for toward a cap.
    pub unpriced: f64,
    pub tokens: u64,
}

impl Spent {
    /// Returns the known cost, or `None` if there was spend and none of it has a price.
    pub fn priced(&self) -> Option<f64> {
        (self.usd > 0.0 || self.unpriced == 0.0).then_some(self.usd)
    }

    /// Returns the dollars that count toward a cap.
    pub fn counted(&self) -> f64 {
        self.usd + self.unpriced
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, more: Self) {
        self.usd += more.usd;
        self.unpriced += more.unpriced;
        self.tokens = self.tokens.saturating_add(more.tokens);
    }
}

impl Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let mut total = Self::default();
        for amount in amounts {
            total += amount;
        }
        total
    }
}

/// What the agents' transcripts show of a watched run.
#[derive(Debug, Clone, PartialEq)]
pub struct Estimate {
    pub spent: Spent,
    /// The time of the agent's last response.
    pub seen_at: Time,
    /// The agent's last tool call, in a few words. It is only given if the agent has responded
    /// lately.
    pub last_tool: Option<String>,
}

/// What one driven run has spent.
#[derive(Debug, Clone, PartialEq)]
pub struct RunSpend {
    /// The name of the repository's folder.
    pub repo: String,
    pub id: RunId,
    /// Only the runs that are listed have their titles looked up, and a run's events may be gone.
    pub title: Option<String>,
    pub spent: Spent,
}

/// The user's spend across all repositories, for the Budget screen.
#[derive(Debug, Clone, PartialEq)]
pub struct Budget {
    /// The dollars that count toward today's cap.
    pub today: f64,
    /// The part of `today` that was spent in the last hour.
    pub last_hour: f64,
    /// Today's cap, or the error that kept it from being read.
    pub cap: crate::Result<Cap>,
    /// The user pays by subscription, so the dollars are only list-price equivalents.
    pub is_subscription: bool,
    /// All known spend on each of the days shown. The oldest comes first, and the last is today.
    pub days: Vec<f64>,
    /// This and the next two lists cover the same days, and have the costliest item first.
    pub by_run: Vec<RunSpend>,
    pub by_model: Vec<(String, Spent)>,
    pub by_repo: Vec<(String, Spent)>,
}
