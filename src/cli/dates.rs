//! Parses dates as they are typed in options, such as `2026-07-20`, `2 weeks ago` or `11pm`.

use chrono::{DateTime, Days, Local, NaiveDate, NaiveTime, TimeDelta, TimeZone};

use crate::model::Time;
use crate::{clock, sources};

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

    let unit = match unit.trim_end_matches('s') {
        "min" | "minute" => TimeDelta::minutes(1),
        "h" | "hour" => TimeDelta::hours(1),
        "d" | "day" => TimeDelta::days(1),
        "w" | "week" => TimeDelta::weeks(1),
        "month" => TimeDelta::days(30),
        "y" | "year" => TimeDelta::days(365),
        _ => return None,
    };
    unit.checked_mul(number.parse::<u16>().ok()?.into())
}

/// Parses a time that is still to come, by the local clock. A time of day stands for the next such.
pub fn parse_time_to_come(text: &str) -> Result<Time, String> {
    time_to_come(text, clock::now().with_timezone(&Local))
}

fn time_to_come<Zone: TimeZone>(text: &str, now: DateTime<Zone>) -> Result<Time, String> {
    let unread =
        || "write a time such as 22:30, 11pm, \"in 2h\" or \"2027-01-08 03:00\"".to_owned();
    // The minute that is under way has not passed.
    let earliest = now.to_utc() - TimeDelta::minutes(1);
    let text = text.trim().to_lowercase();
    if let Some(wait) = text.strip_prefix("in ").or(text.strip_prefix('+')) {
        // Nobody starts a queue in months, so `30m` is minutes.
        let wait = wait
            .strip_suffix('m')
            .map_or(wait.into(), |number| format!("{number}min"));
        return Ok(now.to_utc() + parse_age(&wait).ok_or_else(unread)?);
    }

    let on_day = |day: NaiveDate, time_of_day: &str| {
        let local = day.and_time(parse_time_of_day(time_of_day)?);
        // The hour that the clocks skip in spring stands for the one after it.
        let mut readings = [local, local + TimeDelta::hours(1)].into_iter();
        let time = readings.find_map(|local| now.timezone().from_local_datetime(&local).earliest());
        Some(time?.to_utc())
    };
    let today = now.date_naive();
    let tomorrow = today + Days::new(1);
    let time = if let Ok(time) = DateTime::parse_from_rfc3339(&text) {
        Some(time.to_utc())
    } else if let Ok((day, rest)) = NaiveDate::parse_and_remainder(&text, "%F") {
        on_day(day, rest.trim_start_matches('t'))
    } else if let Some(rest) = text.strip_prefix("tomorrow") {
        on_day(tomorrow, rest)
    } else {
        on_day(today, &text)
            .filter(|time| *time > earliest)
            .or_else(|| on_day(tomorrow, &text))
    };
    match time {
        Some(time) if time > earliest => Ok(time),
        Some(_) => Err("that time has passed".into()),
        None => Err(unread()),
    }
}

fn parse_time_of_day(text: &str) -> Option<NaiveTime> {
    let mut text = text.replace(' ', "").replace("midnight", "0:00");
    if !text.contains(':')
        && let Some(hour_end) = text.find(['a', 'p'])
    {
        text.insert_str(hour_end, ":00");
    }
    let mut formats = ["%H:%M", "%H:%M:%S", "%I:%M%p"].into_iter();
    formats.find_map(|format| NaiveTime::parse_from_str(&text, format).ok())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_to_come_is_read_by_the_local_clock() {
        let now = DateTime::parse_from_rfc3339("2027-01-05T18:00:30+02:00").unwrap();
        for (typed, local) in [
            ("22:30", "2027-01-05T22:30:00"),
            ("3:00", "2027-01-06T03:00:00"),
            ("18:00", "2027-01-05T18:00:00"),
            ("17:59", "2027-01-06T17:59:00"),
            ("11PM", "2027-01-05T23:00:00"),
            ("12:15 am", "2027-01-06T00:15:00"),
            ("midnight", "2027-01-06T00:00:00"),
            ("tomorrow 19:00", "2027-01-06T19:00:00"),
            ("in 2 hours", "2027-01-05T20:00:30"),
            ("+30m", "2027-01-05T18:30:30"),
            ("2027-01-08 03:00", "2027-01-08T03:00:00"),
            ("2027-01-08T03:00", "2027-01-08T03:00:00"),
            ("2027-01-08T03:00:00Z", "2027-01-08T05:00:00"),
        ] {
            let wanted = DateTime::parse_from_rfc3339(&format!("{local}+02:00")).unwrap();
            assert_eq!(time_to_come(typed, now), Ok(wanted.to_utc()), "{typed}");
        }
        for typed in ["", "25:00", "3", "2027-01-08", "soon", "in a while"] {
            assert!(
                time_to_come(typed, now).unwrap_err().starts_with("write"),
                "{typed}"
            );
        }
        assert_eq!(
            time_to_come("2027-01-04 03:00", now).unwrap_err(),
            "that time has passed"
        );
    }
}
