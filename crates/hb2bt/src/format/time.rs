//! Parses and formats points in time.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use hb2bt_core::{Result, bail};

/// Parses epoch milliseconds or a date to epoch milliseconds. A date is in UTC unless it names a zone.
///
/// ```
/// assert_eq!(hb2bt::parse_time("2023-11-14 23:13:20+01:00")?, 1_700_000_000_000);
/// # Ok::<(), hb2bt::Error>(())
/// ```
pub fn parse_time(text: &str) -> Result<i64> {
    let text = text.trim();
    if let Ok(millis) = text.parse() {
        return Ok(millis);
    }
    match parse_date(text) {
        Some(time) if time.subsec_nanosecond() % 1_000_000 == 0 => Ok(time.as_millisecond()),
        Some(_) => {
            bail!(
                InvalidArgument,
                "{text:?} is finer than a millisecond, the resolution of HBase's timestamps"
            )
        }
        None => bail!(
            InvalidArgument,
            "{text:?} is not a time. Give epoch milliseconds, or a date with the year first, since day and month \
             are otherwise ambiguous: 2024-03-01, 2024-03-01 18:30, 2024-03-01T18:30:00+01:00 or \
             2024-03-01 18:30 Europe/Paris"
        ),
    }
}

fn parse_date(text: &str) -> Option<Timestamp> {
    if let Ok(time) = jiff::fmt::rfc2822::parse(text).or_else(|_| text.parse::<ZonedDateTime>()) {
        return Some(time.timestamp());
    }
    // Accept year-first dates with any separator and without leading zeros.
    let (date, rest) = text.split_at(text.find([' ', 'T', 't']).unwrap_or(text.len()));
    let [year, month, day] = date.split(['-', '/', '.']).collect::<Vec<_>>()[..] else {
        return None;
    };
    let (clock, zone) = match rest.rsplit_once(' ') {
        Some((clock, zone)) if zone.starts_with(char::is_alphabetic) => (clock, Some(zone)),
        _ => (rest, None),
    };
    let clock = clock.trim_start_matches([' ', 'T', 't']).replace(' ', "");
    let padding = if clock.find(':') == Some(1) { "0" } else { "" };
    let iso_text = format!(
        "{year}-{month:0>2}-{day:0>2}T{padding}{}",
        if clock.is_empty() { "00" } else { &clock }
    );
    let zone = match zone {
        Some("Z" | "z") => TimeZone::UTC,
        // An offset and a zone could contradict each other.
        Some(_) if iso_text.parse::<Timestamp>().is_ok() => return None,
        Some(name) => TimeZone::get(name).ok()?,
        None => match iso_text.parse() {
            Ok(time) => return Some(time),
            Err(_) => TimeZone::UTC,
        },
    };
    zone.to_ambiguous_timestamp(iso_text.parse::<DateTime>().ok()?)
        .unambiguous()
        .ok()
}

/// Formats `millis` as a number, followed by the UTC date if it is in the supported range.
pub fn format_time(millis: i64) -> String {
    match Timestamp::from_millisecond(millis) {
        Ok(time) => format!("{millis} ({time})"),
        Err(_) => millis.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equivalent_spellings_parse_to_same_time() {
        // From `date -u -d '2024-03-01 08:30' +%s`.
        for text in [
            "1709281800000",
            "2024-03-01T08:30:00Z",
            "2024-03-01t08:30z",
            " 2024-03-01 08:30 ",
            "2024/3/1 8:30:00.000",
            "2024.03.01 08:30 utc",
            "2024-03-01 09:30 +01:00",
            "2024-03-01T03:30-0500",
            "2024-03-01 09:30 Europe/Paris",
            "2024-03-01T09:30[Europe/Paris]",
            "Fri, 1 Mar 2024 08:30:00 GMT",
        ] {
            assert_eq!(parse_time(text).ok(), Some(1_709_281_800_000), "{text}");
        }
        assert_eq!(parse_time("2024-03-01").ok(), Some(1_709_251_200_000));
    }

    #[test]
    fn ambiguous_or_invalid_time_is_rejected() {
        for text in [
            "01/03/2024",
            "1.3.24",
            "2024-02-30",
            "2024-10-27 02:30 Europe/Paris",
            "2024-03-01 08:30 PM",
            "1.7e12",
            "",
            "2024-03-01 08:30:00.0005",
        ] {
            assert!(parse_time(text).is_err(), "{text}");
        }
    }
}
