//! Dates as they are typed in options.

use chrono::{Local, NaiveDate, NaiveTime, TimeDelta};

use crate::model::Time;
use crate::sources::time;

/// `yesterday`, `3d`, `2 weeks ago` or `2.weeks.ago`, as how long ago that is.
fn ago(text: &str) -> Option<TimeDelta> {
    let text = text
        .to_lowercase()
        .replace([' ', '.'], "")
        .replace("yesterday", "1d");
    let (number, unit) = text.trim_end_matches("ago").split_at(
        text.find(|c: char| !c.is_ascii_digit())?
            .min(text.trim_end_matches("ago").len()),
    );
    let hours = match unit.trim_end_matches('s') {
        "h" | "hour" => 1,
        "d" | "day" => 24,
        "w" | "week" => 7 * 24,
        "month" => 30 * 24,
        "y" | "year" => 365 * 24,
        _ => return None,
    };
    TimeDelta::try_hours(hours * i64::from(number.parse::<u16>().ok()?))
}

/// A date alone stands for the start of that day here.
pub fn moment(text: &str) -> Result<Time, String> {
    let at_midnight = |day: NaiveDate| {
        Some(
            day.and_time(NaiveTime::MIN)
                .and_local_timezone(Local)
                .earliest()?
                .to_utc(),
        )
    };
    let stated = || match time(text) {
        None if text.eq_ignore_ascii_case("today") => {
            at_midnight(crate::clock::now().with_timezone(&Local).date_naive())
        }
        None => at_midnight(text.parse().ok()?),
        Some(at) if at.time() == NaiveTime::MIN && !text.contains(':') => {
            at_midnight(at.date_naive())
        }
        at => at,
    };
    ago(text)
        .map(|span| crate::clock::now() - span)
        .or_else(stated)
        .ok_or("write a date such as 2026-07-20, or a time such as \"2 weeks ago\"".into())
}

pub fn day(text: &str) -> Result<NaiveDate, String> {
    moment(text).map(|at| at.with_timezone(&Local).date_naive())
}
