//! guard previews, checks and undoes what shell commands do to files.
#![allow(dead_code, unused_variables)]

mod agent;
mod capture;
mod change;
mod cli;
mod config;
mod error;
mod escape;
mod exit;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod places;
mod plan;
mod policy;
mod preview;
mod rollback;
mod run;
mod secrets;
mod shell;
mod store;
mod sys;
mod ui;
mod words;

#[doc(hidden)]
pub use cli::main;
