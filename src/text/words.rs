//! Formats numbers and long texts for messages.

/// Formats a count with its noun, as in "1 file" or "20,000 files".
pub fn count(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(n), if n == 1 { "" } else { "s" })
}

/// Formats a number with commas, as in "1,234,567".
pub fn grouped(n: u64) -> String {
    match n {
        0..1000 => n.to_string(),
        _ => format!("{},{:03}", grouped(n / 1000), n % 1000),
    }
}

/// Formats a size in powers of 1024, as in "512 B" or "1.5 MB".
pub fn bytes(n: u64) -> String {
    let units = ["B", "KB", "MB", "GB", "TB", "PB", "EB"];
    match n.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{n} B"),
        power => format!("{:.1} {}", n as f64 / 1024f64.powi(power as i32), units[power as usize]),
    }
}

/// Cuts the text after this many characters, and adds an ellipsis if anything was cut.
pub fn shortened(text: &str, characters: usize) -> String {
    text.char_indices()
        .nth(characters)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_naturally() {
        assert_eq!([count(1, "file"), count(1_020_000, "file")], ["1 file", "1,020,000 files"]);
        assert_eq!([bytes(0), bytes(1536), bytes(u64::MAX)], ["0 B", "1.5 KB", "16.0 EB"]);
    }
}
