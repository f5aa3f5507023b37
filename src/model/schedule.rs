//! Loops that cron starts. These types are stored: see docs/reference/schedules.md.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::Local;
use croner::parser::{CronParser, Seconds, Year};
use serde::{Deserialize, Serialize};

use super::{RepoIndex, RunId, RunRequest, Time, title_of};

/// The fields of a cron time are the minute, the hour, the day, the month and the weekday.
const FIELD_COUNT: usize = 5;
const DAY_FIELD: usize = 2;
const WEEKDAY_FIELD: usize = 4;

const MONTHS_AND_WEEKDAYS: &str =
    "jan feb mar apr may jun jul aug sep oct nov dec sun mon tue wed thu fri sat";

/// A run that is to be started again and again at set times.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub id: String,
    /// The loop's title.
    pub title: String,
    /// The top of the repository that the runs are in.
    pub root: PathBuf,
    pub when: CronTime,
    /// The time at which the schedule was added.
    pub added: Time,
    #[serde(rename = "wish")]
    pub request: RunRequest,
    /// With this shell line, a run starts only when it exits with 0.
    #[serde(rename = "if", default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// The environment variables that a run needs and cron does not set. None of them is a secret.
    pub variables: BTreeMap<String, String>,
}

impl Schedule {
    /// The title that each of its runs gets.
    pub fn run_title(&self) -> String {
        let given = self.request.title.as_deref().and_then(title_of);
        given
            .or_else(|| title_of(&self.request.task))
            .unwrap_or_else(|| self.title.clone())
    }
}

/// The five time fields of a crontab's line, such as `30 2 * * 1-5`. They are known to be valid.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct CronTime(String);

impl CronTime {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the first time after `time` at which cron would run the line.
    pub fn after(&self, time: Time) -> Option<Time> {
        // Cron runs if either the day or the weekday matches, but needs both if one starts with `*`.
        let fields: Vec<_> = self.0.split(' ').collect();
        let is_starred = |index: usize| fields.get(index).is_some_and(|text| text.starts_with('*'));
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .dom_and_dow(is_starred(DAY_FIELD) || is_starred(WEEKDAY_FIELD))
            .build();

        let cron = parser.parse(&self.0).ok()?;
        let next = cron.find_next_occurrence(&time.with_timezone(&Local), false);
        Some(next.ok()?.to_utc())
    }
}

impl TryFrom<String> for CronTime {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        let fields: Vec<_> = expand_shorthand(&text).split_whitespace().collect();
        let time = Self(fields.join(" "));

        let is_valid = fields.len() == FIELD_COUNT
            && time.0.split([' ', ',', '-', '/']).all(is_portable_value)
            && time.after(Time::UNIX_EPOCH).is_some();
        if !is_valid {
            return Err(format!(
                "{text:?} names no time that comes round; give minute, hour, day, month and \
                 weekday, as in \"30 2 * * 1-5\""
            ));
        }
        Ok(time)
    }
}

fn expand_shorthand(text: &str) -> &str {
    match text {
        "@hourly" => "0 * * * *",
        "@daily" | "@midnight" => "0 0 * * *",
        "@weekly" => "0 0 * * 0",
        "@monthly" => "0 0 1 * *",
        "@yearly" | "@annually" => "0 0 1 1 *",
        _ => text,
    }
}

/// Whether Debian's cron knows this value. It does not know other crons' `L`, `W`, `#` and `?`.
fn is_portable_value(value: &str) -> bool {
    value == "*"
        || value.parse::<u8>().is_ok()
        || MONTHS_AND_WEEKDAYS.split(' ').any(|name| name == value)
}

/// What came of one start by cron.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScheduleTick {
    pub at: Time,
    /// The schedule's latest run. That is the one which this tick started, unless it was skipped.
    pub run: Option<RunId>,
    /// The reason why no run was started, if none was.
    pub skipped: Option<String>,
    /// What the schedule's condition said, if it came to that.
    #[serde(rename = "if", default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<ConditionTry>,
}

/// One run of a schedule's condition that came to an exit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConditionTry {
    pub exit_code: i32,
    /// The last line that it printed, with any token masked. It may be empty.
    pub last_line: String,
}

impl ConditionTry {
    /// From this code on, a shell says that it could not run a program, or that one was killed.
    const FIRST_FAULT_CODE: i32 = 126;

    pub fn says_yes(&self) -> bool {
        self.exit_code == 0
    }

    /// A condition that says neither yes nor no has failed.
    pub fn says_no(&self) -> bool {
        (1..Self::FIRST_FAULT_CODE).contains(&self.exit_code)
    }
}

/// A schedule as the board shows it.
#[derive(Debug, Clone, PartialEq)]
pub struct ScheduleStatus {
    pub repo: RepoIndex,
    pub schedule: Schedule,
    /// The time at which cron will next start it.
    pub next: Option<Time>,
    pub last: Option<ScheduleTick>,
    /// A time at which cron should have started it, and did not.
    pub missed: Option<Time>,
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, TimeZone};

    use super::*;

    fn parse(text: &str) -> Option<CronTime> {
        CronTime::try_from(text.to_owned()).ok()
    }

    #[test]
    fn only_what_debians_cron_takes_is_a_time() {
        assert_eq!(parse(" 30  2 * * MON-fri").unwrap().0, "30 2 * * mon-fri");
        assert_eq!(parse("@daily").unwrap().0, "0 0 * * *");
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
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn either_day_will_do_unless_one_starts_with_a_star() {
        let saturday = Local.with_ymd_and_hms(2027, 1, 2, 12, 0, 0).unwrap();
        let next_day = |text| {
            let next = parse(text).unwrap().after(saturday.to_utc()).unwrap();
            next.with_timezone(&Local).day()
        };

        assert_eq!(next_day("0 3 20 * 1"), 4);
        assert_eq!(next_day("0 3 */2 * 1"), 11);
        assert_eq!(next_day("0 3 * * 7"), 3);
    }
}
