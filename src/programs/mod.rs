//! Holds facts about programs as tables, so that the preview (which predicts a command's changes) and the policy (which
//! judges it) parse a command line in the same way.
//!
//! [`find`] returns the row for a program. `options.rs` explains the option strings in the rows, such as
//! `"r|R|recursive t|target-directory="`.

pub mod agent_settings;
pub mod arg;
pub mod code;
pub mod options;
mod program;
pub mod search;
pub mod shells;
mod table;
pub mod windows;

pub use program::{FileEffect, Program, WrapperSyntax, program_name};
pub use table::find;

/// Returns whether an environment variable tells a program which database or deployment stage to work on, as
/// `DATABASE_URL` and `RAILS_ENV` do.
pub fn is_target_variable(name: &str) -> bool {
    let names_database =
        ["DATABASE", "DB_", "PG", "POSTGRES", "MYSQL", "MONGO", "DIRECT_", "FLYWAY", "SQLALCHEMY"]
            .iter()
            .any(|part| name.contains(part));
    let is_address = ["URL", "URI", "HOST", "DSN"].iter().any(|ending| name.ends_with(ending));
    let chooses_server =
        ["PGPORT", "PGSERVICE", "PGHOSTADDR", "MYSQL_TCP_PORT", "MYSQL_UNIX_PORT"].contains(&name);
    (names_database && is_address) || chooses_server || name.ends_with("_ENV")
}
