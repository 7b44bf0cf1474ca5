//! An undo restores a database along with the files. `.ci/databases` runs the tests that need real servers.

mod adding;
#[path = "../common/mod.rs"]
mod common;
#[cfg(target_os = "linux")]
mod real_servers;
#[cfg(target_os = "linux")]
#[path = "../history/screen.rs"]
#[allow(dead_code, reason = "these tests use a part of it")]
mod screen;
