//! Spend, and the caps on it.

use serde::{Deserialize, Serialize};

use serde_with::{DeserializeFromStr, SerializeDisplay};
use strum::{Display, EnumString, IntoStaticStr};

use super::Time;

/// An amount that is a cap: finite, and not negative.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Cap(f64);

impl Cap {
    pub const RUN: Self = Self(10.0);
    pub const DAY: Self = Self(40.0);

    pub fn usd(self) -> f64 {
        self.0
    }

    /// Sums of prices are a hair off, and that must not buy another response.
    pub fn is_reached_by(self, spent: f64) -> bool {
        spent >= self.0 - 1e-9
    }

    pub fn at_most(self, other: Option<Self>) -> Self {
        other.filter(|other| *other < self).unwrap_or(self)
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

impl std::str::FromStr for Cap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim()
            .parse::<f64>()
            .map_err(|_| format!("{text:?} is not a plain number of dollars, such as 12.50"))?
            .try_into()
    }
}

impl std::fmt::Display for Cap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let has_cents =
            (self.0 * 100.0 - (self.0 * 100.0).round()).abs() < 1e-9 && self.0.fract() != 0.0;
        if has_cents {
            write!(f, "${:.2}", self.0)
        } else {
            write!(f, "${}", self.0)
        }
    }
}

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
    Run,
    Day,
    Session,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CapReached {
    pub scope: CapScope,
    pub cap: Cap,
    pub spent: f64,
}

impl std::fmt::Display for CapReached {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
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
    /// Of those whose model has a price.
    pub usd: f64,
    /// What the others count for toward a cap.
    pub unpriced: f64,
    pub tokens: u64,
}

impl Spent {
    /// `None` where none of it has a price.
    pub fn priced(&self) -> Option<f64> {
        (self.usd > 0.0 || self.unpriced == 0.0).then_some(self.usd)
    }

    pub fn counted(&self) -> f64 {
        self.usd + self.unpriced
    }
}

impl std::ops::AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            usd: self.usd + other.usd,
            unpriced: self.unpriced + other.unpriced,
            tokens: self.tokens.saturating_add(other.tokens),
        };
    }
}

impl std::iter::Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, one| (sum += one, sum).1)
    }
}

/// What the transcripts show of a watched run.
#[derive(Debug, Clone, PartialEq)]
pub struct Estimate {
    pub spent: Spent,
    /// When its agent last answered, and the last tool that it called if that was lately.
    pub seen_at: Time,
    pub last_tool: Option<String>,
}

/// The user's spend across all repositories, for the Budget screen.
#[derive(Debug, Clone, PartialEq)]
pub struct Budget {
    /// What counts toward the day's cap, and how much of that came in the last hour.
    pub today: f64,
    pub last_hour: f64,
    /// Or why the settings give none.
    pub cap: crate::Result<Cap>,
    pub is_subscription: bool,
    /// All that is known of, oldest first and ending today.
    pub days: Vec<f64>,
    /// Over those days, dearest first.
    pub by_run: Vec<(String, Spent)>,
    pub by_model: Vec<(String, Spent)>,
    pub by_repo: Vec<(String, Spent)>,
}
