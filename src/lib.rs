//! guard previews, checks and undoes what shell commands do to files.
//!
//! Use this library to run the shell commands of an AI agent of your own, with the same protection as `guard exec`
//! gives. For each command, a [`Guard`]:
//!
//! 1. predicts which files the command will change;
//! 2. gets a [`Verdict`] from the policy, which is a set of rules that allow a command, deny it or ask about it;
//! 3. asks your [`Approver`] if the verdict is to ask;
//! 4. has a [`Backend`] run the command, which by default saves the files that the command changes;
//! 5. returns a [`Report`] that you can hand to a model, and whose id [`Guard::rollback`] takes to undo the changes.
//!
//! ```standalone_crate
//! use guard::{Approval, Assessment, Guard, Profile, Verdict};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # // Runs again with a scratch home, so that nobody's own configuration is read.
//! # if std::env::var_os("IN_SCRATCH_HOME").is_none() {
//! #     let home = tempfile::tempdir()?;
//! #     let mut again = std::process::Command::new(std::env::current_exe()?);
//! #     again.env_clear().env("PATH", std::env::var("PATH")?).env("IN_SCRATCH_HOME", "1");
//! #     assert!(again.env("HOME", home.path()).env("GUARD_HOME", home.path().join("store")).status()?.success());
//! #     return Ok(());
//! # }
//! let (workspace, store) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! let notes = workspace.path().join("notes.txt");
//! std::fs::write(&notes, "keep me")?;
//! let guard = Guard::builder()
//!     .workspace(workspace.path())
//!     .store(store.path())
//!     .profile(Profile::Default)
//!     .build()?;
//!
//! assert_eq!(guard.check("rm *.txt")?.verdict(), Verdict::Ask);
//!
//! let report = guard.exec("rm *.txt", &mut |_: &Assessment| Approval::Yes)?;
//! assert!(report.succeeded() && !notes.exists());
//!
//! guard.rollback(&report.id.unwrap())?;
//! assert_eq!(std::fs::read_to_string(&notes)?, "keep me");
//! # Ok(())
//! # }
//! ```
#![warn(missing_docs)]

mod agents;
mod api;
mod capture;
mod cli;
mod config;
mod database;
mod disk;
mod dry_run;
mod error;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
mod history;
mod pipeline;
mod platform;
mod policy;
mod preview;
mod programs;
mod reorganize;
mod sandbox;
mod shell;
mod store;
mod text;
mod ui;
mod undo;

pub use api::library::{Builder, Guard, Undo, Undone};
#[doc(hidden)]
pub use cli::main;
pub use config::Profile;
pub use disk::change::{Change, ChangeKind, Size};
pub use error::{Error, ErrorKind, Result};
pub use pipeline::approver::{Approval, Approver};
pub use pipeline::assessment::Assessment;
pub use pipeline::backend::{Backend, Execution, Job};
pub use pipeline::report::{Report, Status};
pub use pipeline::request::Request;
pub use policy::{Reason, Risk, Verdict};
pub use store::{SideEffect, SideEffectKind};
