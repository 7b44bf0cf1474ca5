//! The debug log that `GUARD_LOG` turns on, which says what guard saved or skipped, and why.
//!
//! The log names paths and programs. It never holds a command's text, its environment or a file's content, so it can be
//! attached to a bug report.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;

use log::{LevelFilter, Log, Metadata, Record};

use crate::disk::places::is_separator;
use crate::error::{Context, Result};
use crate::platform::{files, process};
use crate::text::escape::{escape, escape_lines};
use crate::text::secrets;

struct DebugLog(File);

/// Starts the log that `GUARD_LOG` asks for. A level, such as `debug`, logs to stderr. A path logs everything but
/// `trace` to that file.
pub fn start() -> Result<()> {
    let Some(setting) = std::env::var_os("GUARD_LOG").filter(|setting| !setting.is_empty()) else {
        return Ok(());
    };
    let (file, level) = if setting.as_encoded_bytes().iter().any(is_separator) {
        (files::private_options().append(true).create(true).open(&setting), LevelFilter::Debug)
    } else {
        let level = setting.to_string_lossy().parse().unwrap_or(LevelFilter::Debug);
        // The log gets its own file descriptor, since guard's background processes later close their stderr.
        (process::duplicate_stderr(), level)
    };
    let file = file.context(|| format!("cannot write the log that GUARD_LOG names, {}", escape(&setting)))?;
    process::keep_log_open(&file);
    if log::set_boxed_logger(Box::new(DebugLog(file))).is_ok() {
        log::set_max_level(level);
    }
    Ok(())
}

impl Log for DebugLog {
    /// Enables only guard's own messages, since those of other crates may hold a command's text.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("guard")
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let message = secrets::mask(&OsString::from(record.args().to_string()));
        let line = format!(
            "{} guard[{}] {} {}: {}\n",
            chrono::Local::now().format("%T%.3f"),
            std::process::id(),
            record.level(),
            record.target().trim_start_matches("guard::"),
            escape_lines(&message),
        );
        // A failure to write the log is ignored, since there is nowhere to report it.
        let _ = (&self.0).write_all(line.as_bytes());
    }

    fn flush(&self) {}
}
