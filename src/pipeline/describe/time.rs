//! Formats points in time, for people and for JSON.

use chrono::{DateTime, Local, SecondsFormat};

use crate::disk::Time;
use crate::text::words::count;

fn local(Time(seconds, nanos): Time) -> DateTime<Local> {
    DateTime::from_timestamp(seconds, nanos).unwrap_or_default().into()
}

/// Formats a time for JSON, in UTC, as in "2027-01-02T13:05:09.250Z".
pub fn timestamp(time: Time) -> String {
    local(time).to_utc().to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// Formats a time as "14:05" for today, and as "Jan 2 14:05" for other days.
pub fn clock_time(time: Time, now: Time) -> String {
    let is_today = local(time).date_naive() == local(now).date_naive();
    local(time).format(if is_today { "%H:%M" } else { "%b %-d %H:%M" }).to_string()
}

/// Formats a time relative to `now`, as in "3 hours ago".
pub fn age(time: Time, now: Time) -> String {
    ago(u64::try_from(now.0.saturating_sub(time.0)).unwrap_or(0))
}

/// Formats an age in seconds, as in "3 hours ago".
pub fn ago(seconds: u64) -> String {
    const DAY: u64 = 86_400;
    // A unit is used only for an age of at least two such units, so that rounding down is never far off: 119 seconds is
    // not "1 minute".
    let units = [(365 * DAY, "year"), (30 * DAY, "month"), (7 * DAY, "week"), (DAY, "day"), (3600, "hour")];
    let unit =
        units.into_iter().chain([(60, "minute"), (1, "second")]).find(|(length, _)| seconds >= 2 * length);
    unit.map_or_else(|| "just now".into(), |(length, name)| format!("{} ago", count(seconds / length, name)))
}

/// Formats a time in full and with its age, as in "Sat Jan 2 14:05:09 2027 +0100 (3 hours ago)".
pub fn date(time: Time) -> String {
    format!("{} ({})", local(time).format("%a %b %-d %H:%M:%S %Y %z"), age(time, Time::now()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_read_as_in_git() {
        let ages = [-5, 1, 119, 120, 7200, 172_800, 70_000_000].map(|ago| age(Time(0, 0), Time(ago, 0)));
        assert_eq!(
            ages,
            [
                "just now",
                "just now",
                "119 seconds ago",
                "2 minutes ago",
                "2 hours ago",
                "2 days ago",
                "2 years ago"
            ]
        );
    }
}
