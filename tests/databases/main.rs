//! Databases that go back with the files. `.ci/databases` runs the tests that need real servers.

mod adding;
#[path = "../common/mod.rs"]
mod common;
#[cfg(target_os = "linux")]
mod real_servers;
