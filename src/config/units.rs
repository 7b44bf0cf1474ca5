//! Parses sizes and durations as people write them.

use std::time::Duration;

/// The longest duration that is accepted. Adding a longer one to the clock could overflow.
const LONGEST: Duration = Duration::from_secs(1000 * 365 * 86_400);

/// Parses a size such as "512", "64K", "1.5 GB" or "2GiB". Every unit is a power of 1024, as in guard's own
/// output.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let wrong = || format!("{text:?} is not a size such as 500MB or 2GB");
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let power = match unit {
        "" | "b" | "bytes" => 0,
        "k" | "kb" | "kib" => 1,
        "m" | "mb" | "mib" => 2,
        "g" | "gb" | "gib" => 3,
        "t" | "tb" | "tib" => 4,
        _ => return Err(wrong()),
    };
    let bytes = number.trim().parse::<f64>().map_err(|_| wrong())? * 1024f64.powi(power);
    if (0.0..=i64::MAX as f64).contains(&bytes) { Ok(bytes as u64) } else { Err(wrong()) }
}

/// Parses a duration such as "90s", "5m", "1h 30m" or "2 weeks". A plain number such as "30" or "0.5" means
/// seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = match text.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text.trim()).ok(),
    };
    duration
        .filter(|duration| *duration <= LONGEST)
        .ok_or_else(|| format!("{text:?} is not a duration such as 30s, 5m or 7d"))
}

pub(super) fn show_duration(duration: Duration) -> String {
    match duration.as_secs() {
        seconds if seconds > 0 && seconds % 86_400 == 0 => format!("{}d", seconds / 86_400),
        _ => humantime::format_duration(duration).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_sizes() {
        for (text, bytes) in [("512", 512), ("64k", 65_536), (" 1.5 GB ", 3 << 29), ("2TiB", 2 << 40)] {
            assert_eq!(parse_size(text), Ok(bytes));
        }
        for text in ["", "GB", "-1", "1,5GB", "inf", "3 apples", "99999999999TB", "1é"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn reads_durations() {
        for (text, millis) in [("30", 30_000), ("0.5", 500), ("1h 30m", 5_400_000), ("2 days", 172_800_000)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["", "-1", "NaN", "1e18", "soon"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
