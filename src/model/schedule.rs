//! A loop that cron starts. These types are stored: see docs/schedules.md.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::Local;
use croner::parser::{CronParser, Seconds, Year};
use serde::{Deserialize, Serialize};

use super::{RepoIndex, RunId, RunRequest, Time};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub id: String,
    pub title: String,
    pub root: PathBuf,
    pub when: CronTime,
    pub added: Time,
    #[serde(rename = "wish")]
    pub request: RunRequest,
    /// What cron's bare environment lacks. None is a secret.
    pub variables: BTreeMap<String, String>,
}

/// The five fields of a crontab's line.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CronTime(String);

impl CronTime {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn after(&self, time: Time) -> Option<Time> {
        let fields: Vec<_> = self.0.split(' ').collect();
        // Cron wants either of the two days to match, unless one starts with a star.
        let wants_both = [2, 4]
            .iter()
            .any(|at| fields.get(*at).is_some_and(|own| own.starts_with('*')));
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .dom_and_dow(wants_both);
        let cron = parser.build().parse(&self.0).ok()?;
        cron.find_next_occurrence(&time.with_timezone(&Local), false)
            .ok()
            .map(|next| next.to_utc())
    }
}

impl TryFrom<String> for CronTime {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const NAMES: &str =
            "jan feb mar apr may jun jul aug sep oct nov dec sun mon tue wed thu fri sat";
        let text = text.trim().to_ascii_lowercase();
        let fields: Vec<_> = match &*text {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            text => text,
        }
        .split_whitespace()
        .collect();
        // Other crons' `L`, `W`, `#` and `?` mean nothing to Debian's.
        let is_known = |word: &str| {
            word == "*" || word.parse::<u8>().is_ok() || NAMES.split(' ').any(|own| own == word)
        };
        let own = Self(fields.join(" "));
        let is_sound = fields.len() == 5 && own.0.split([' ', ',', '-', '/']).all(is_known);
        match is_sound && own.after(Time::UNIX_EPOCH).is_some() {
            true => Ok(own),
            false => Err(format!(
                "{text:?} names no time that comes round; give minute, hour, day, month and weekday, as in \"30 2 * * 1-5\""
            )),
        }
    }
}

/// What came of one start by cron.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScheduleTick {
    pub at: Time,
    /// The schedule's latest run: the one that this started, unless it was skipped.
    pub run: Option<RunId>,
    pub skipped: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ScheduleStatus {
    pub repo: RepoIndex,
    pub schedule: Schedule,
    pub next: Option<Time>,
    pub last: Option<ScheduleTick>,
    /// A time that has passed without a start.
    pub missed: Option<Time>,
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, TimeZone};

    use super::*;

    #[test]
    fn only_what_debians_cron_takes_is_a_time() {
        let read = |text: &str| CronTime::try_from(text.to_owned()).map(|own| own.0).ok();
        assert_eq!(
            [read(" 30  2 * * MON-fri"), read("@daily")],
            ["30 2 * * mon-fri", "0 0 * * *"].map(|own| Some(own.into()))
        );
        for text in [
            "",
            "* * * *",
            "* * * * * *",
            "61 * * * *",
            "0 0 L * *",
            "0 0 30 2 *",
            "5/10 * * * *",
            "@reboot",
            "* * * * *;id",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn either_day_will_do_unless_one_starts_with_a_star() {
        let saturday = Local
            .with_ymd_and_hms(2027, 1, 2, 12, 0, 0)
            .unwrap()
            .to_utc();
        let day = |text: &str| {
            CronTime::try_from(text.to_owned())
                .unwrap()
                .after(saturday)
                .unwrap()
                .with_timezone(&Local)
                .day()
        };
        assert_eq!(
            ["0 3 20 * 1", "0 3 */2 * 1", "0 3 * * 7"].map(day),
            [4, 11, 3]
        );
    }
}
