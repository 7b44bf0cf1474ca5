//! Parses points in time as people type them.

use chrono::{DateTime, Days, Local, NaiveDate, NaiveDateTime, NaiveTime, TimeZone};

use crate::disk::Time;

/// Parses an age, a clock time or a date, in the local time zone. A clock time that is still to come today means
/// yesterday.
pub fn parse(text: &str) -> Result<Time, String> {
    let time = parse_at(text.trim(), &Local::now())
        .ok_or("expected an age (10m, 2 hours ago), a clock time (14:30), today, yesterday, or a date (2026-01-31 09:00)")?;
    Ok(Time(time.timestamp(), time.timestamp_subsec_nanos()))
}

fn parse_at<Zone: TimeZone>(text: &str, now: &DateTime<Zone>) -> Option<DateTime<Zone>> {
    let local = |time: NaiveDateTime| now.timezone().from_local_datetime(&time).earliest();
    let (today, yesterday) = (now.date_naive(), now.date_naive().checked_sub_days(Days::new(1))?);
    if let Ok(age) = humantime::parse_duration(text.strip_suffix("ago").unwrap_or(text).trim_end()) {
        return now.clone().checked_sub_signed(chrono::Duration::from_std(age).ok()?);
    }
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some(time.with_timezone(&now.timezone()));
    }
    let clock = |text: &str| {
        ["%H:%M:%S%.f", "%H:%M"].iter().find_map(|form| NaiveTime::parse_from_str(text, form).ok())
    };
    if let Some(clock) = clock(text) {
        return local(if clock <= now.time() { today } else { yesterday }.and_time(clock));
    }
    let (day, time) = text.split_once([' ', 'T']).unwrap_or((text, "00:00"));
    let day = match day {
        "today" => today,
        "yesterday" => yesterday,
        date => NaiveDate::parse_from_str(date, "%Y-%m-%d").ok()?,
    };
    local(day.and_time(clock(time)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_ages_clock_times_and_dates() {
        let now = DateTime::parse_from_rfc3339("2026-03-10T12:00:00+02:00").unwrap();
        let read = |text| parse_at(text, &now).map(|time| time.format("%d %H:%M").to_string());
        for (text, wanted) in [
            ("10m", "10 11:50"),
            ("2 hours ago", "10 10:00"),
            ("09:15", "10 09:15"),
            ("23:00", "09 23:00"),
            ("yesterday", "09 00:00"),
            ("2026-03-01 08:30", "01 08:30"),
            ("2026-03-01T08:30:00Z", "01 10:30"),
        ] {
            assert_eq!(read(text).as_deref(), Some(wanted), "{text}");
        }
        assert_eq!([read("soon"), read("5"), read("999999999999years")], [None, None, None]);
    }
}
