//! All that knows an agent by name: its hooks, its set-up and its state folders.

pub mod hook;
pub mod init;
pub mod known;
pub mod typed;
pub mod under_guard;

pub use known::Agent;
