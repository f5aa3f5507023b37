//! Parses dates as they are typed in options, such as `2026-07-20`, `today` or `2 weeks ago`.

use chrono::{Local, NaiveDate, NaiveTime, TimeDelta};

use crate::model::Time;
use crate::{clock, sources};

const HOURS_PER_DAY: i64 = 24;

/// Parses a point in time. A date alone stands for the start of that day in the local zone.
pub fn parse_time(text: &str) -> Result<Time, String> {
    if let Some(age) = parse_age(text) {
        return Ok(clock::now() - age);
    }
    parse_calendar_time(text)
        .ok_or_else(|| "write a date such as 2026-07-20, or a time such as \"2 weeks ago\"".into())
}

/// Parses the same forms as `parse_time`, and returns the local day.
pub fn parse_day(text: &str) -> Result<NaiveDate, String> {
    parse_time(text).map(local_day)
}

pub fn local_day(time: Time) -> NaiveDate {
    time.with_timezone(&Local).date_naive()
}

/// Reads `yesterday`, `3d`, `2 weeks ago` or `2.weeks.ago` as how long ago that is.
fn parse_age(text: &str) -> Option<TimeDelta> {
    let compact = text
        .to_lowercase()
        .replace([' ', '.'], "")
        .replace("yesterday", "1d");
    let age = compact.trim_end_matches("ago");
    let (number, unit) = age.split_at(age.find(|c: char| !c.is_ascii_digit())?);

    let hours_per_unit = match unit.trim_end_matches('s') {
        "h" | "hour" => 1,
        "d" | "day" => HOURS_PER_DAY,
        "w" | "week" => 7 * HOURS_PER_DAY,
        "month" => 30 * HOURS_PER_DAY,
        "y" | "year" => 365 * HOURS_PER_DAY,
        _ => return None,
    };
    let units: u16 = number.parse().ok()?;
    TimeDelta::try_hours(hours_per_unit * i64::from(units))
}

fn parse_calendar_time(text: &str) -> Option<Time> {
    let day = match sources::parse_time(text) {
        // That parser takes a date without a time as midnight in UTC.
        Some(time) if time.time() == NaiveTime::MIN && !text.contains(':') => time.date_naive(),
        Some(time) => return Some(time),
        None if text.eq_ignore_ascii_case("today") => local_day(clock::now()),
        None => text.parse().ok()?,
    };
    let midnight = day.and_time(NaiveTime::MIN).and_local_timezone(Local);
    Some(midnight.earliest()?.to_utc())
}
