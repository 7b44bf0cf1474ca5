//! Coloured unified diffs.

/// The diff of one file, or a one-line summary if either side is binary. `None` is an absent file.
pub fn render(name: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    String::new()
}
