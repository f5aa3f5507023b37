//! Finds dates and times in the names of runs and in the fields of their files.

use chrono::{FixedOffset, NaiveDate, NaiveTime};

use super::text::plain_text;
use crate::model::Time;

/// The formats that are tried on a field that holds no date in the style of ISO 8601.
const DATE_FORMATS: [&str; 8] = [
    "%d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%d-%B-%Y",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%Y/%m/%d",
];

/// A longer text holds more than a date, so `DATE_FORMATS` need not be tried on it.
const MAX_DATE_BYTES: usize = 32;

/// Returns the date in a run's name or in a field, with its time of day if it has one.
///
/// A date that starts with its year may stand anywhere in the text, as in `lane-2026-03-04-b` or
/// `20260304T0328Z`. Any other date, such as `4 March 2026`, must be the whole text.
pub fn parse_time(text: &str) -> Option<Time> {
    let bytes = text.as_bytes();
    for (offset, &byte) in bytes.iter().enumerate() {
        let may_start_year = byte == b'2' && (offset == 0 || !bytes[offset - 1].is_ascii_digit());
        if may_start_year && let Some(time) = TimestampCursor(&bytes[offset..]).timestamp() {
            return Some(time);
        }
    }
    parse_formatted_date(text).map(midnight_utc)
}

pub fn midnight_utc(date: NaiveDate) -> Time {
    date.and_time(NaiveTime::MIN).and_utc()
}

/// The unread part of a timestamp in the style of ISO 8601. The separators vary or are missing,
/// since a run's name is also a folder's name: `2026-03-04T13-53-25-0400`.
struct TimestampCursor<'a>(&'a [u8]);

impl TimestampCursor<'_> {
    fn timestamp(mut self) -> Option<Time> {
        let year = self.number(b"", 4)?;
        let month = self.number(b"-/._", 2)?;
        let day = self.number(b"-/._", 2)?;
        let date = NaiveDate::from_ymd_opt(year as i32, month, day)?;
        Some(self.time_on(date).unwrap_or(midnight_utc(date)))
    }

    /// Reads the time of day and any UTC offset that follow the date.
    fn time_on(&mut self, date: NaiveDate) -> Option<Time> {
        let hour = self.number(b"Tt _-", 2)?;
        let minute = self.number(b":-", 2)?;
        let second = self.number(b":-", 2).unwrap_or(0);
        let local = date.and_time(NaiveTime::from_hms_opt(hour, minute, second)?);

        let zone = FixedOffset::east_opt(self.utc_offset_seconds().unwrap_or(0))?;
        Some(local.and_local_timezone(zone).single()?.to_utc())
    }

    fn utc_offset_seconds(&mut self) -> Option<i32> {
        let sign = if self.0.starts_with(b"-") { -1 } else { 1 };
        let hours = self.number(b"+-", 2)?;
        let minutes = self.number(b":-", 2)?;
        Some(sign * 60 * (hours * 60 + minutes) as i32)
    }

    /// Reads a number of exactly `width` digits, which one of `separators` may precede. The cursor
    /// does not move if there is no such number.
    fn number(&mut self, separators: &[u8], width: usize) -> Option<u32> {
        let unread = match self.0 {
            [first, rest @ ..] if separators.contains(first) => rest,
            unread => unread,
        };
        let (digits, rest) = unread.split_at_checked(width)?;

        let mut number = 0;
        for &digit in digits {
            number = number * 10 + char::from(digit).to_digit(10)?;
        }
        self.0 = rest;
        Some(number)
    }
}

/// Reads a date in one of `DATE_FORMATS`. It returns `None` where the formats disagree, as they do
/// about the month of `01/02/2026`.
fn parse_formatted_date(text: &str) -> Option<NaiveDate> {
    // Most texts are ruled out cheaply, by their length or by having no year 20xx.
    if text.len() > MAX_DATE_BYTES || !text.contains("20") {
        return None;
    }

    let text = plain_text(text);
    let mut dates = DATE_FORMATS
        .iter()
        .filter_map(|format| NaiveDate::parse_from_str(&text, format).ok());
    let first = dates.next()?;
    dates.all(|date| date == first).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::parse_time;

    #[test]
    fn times_in_run_names_and_fields() {
        let read = |text| parse_time(text).map(|time| time.format("%F %T").to_string());
        assert_eq!(
            read("2026-03-04T13-53-25-0400").as_deref(),
            Some("2026-03-04 17:53:25")
        );
        assert_eq!(
            read("20260304T0328Z").as_deref(),
            Some("2026-03-04 03:28:00")
        );
        for text in [
            "lane-2026-03-04-b",
            "2026/03/04",
            "4 March 2026",
            "Mar 4, 2026",
            "04.03.2026",
        ] {
            assert_eq!(read(text).as_deref(), Some("2026-03-04 00:00:00"), "{text}");
        }
        assert_eq!(read("03/04/2026"), None);
        assert_eq!(read("nightly"), None);
    }
}
