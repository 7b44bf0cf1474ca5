//! The command line: one file for each subcommand.

mod add_dir;
mod apply;
mod approve;
mod as_shell;
mod blame;
mod check;
mod checkpoint;
mod config;
mod db;
mod debug_log;
mod diff;
mod doctor;
mod exec;
mod gc;
mod generate;
mod hook;
mod init;
mod keep;
mod log;
mod mcp;
mod open_calls;
mod redo;
mod review;
mod rollback;
mod run;
mod sandbox_flags;
mod saving;
mod scan;
mod schema;
mod shell_line;
mod show;
mod status;
#[cfg(target_os = "linux")]
mod subprocess;
mod time;
mod timeline;
mod trash;
mod unattended;
mod undo;
mod verify;
mod worker;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};

use crate::agents::typed::Marker;
use crate::config::{Overrides, Profile};
use crate::error::Result;
use crate::platform::exit::Exit;
use crate::platform::{self, signals};
use crate::ui::output;

/// Previews, checks and undoes what shell commands and AI agents do to files
#[derive(Debug, Parser)]
#[command(
    name = "guard",
    version,
    after_help = "`guard -c CMD` runs CMD as `bash -c` does, so guard can be set as an agent's shell."
)]
struct Cli {
    /// Choose how much may run without your approval
    #[arg(long, global = true, help_heading = "Global options")]
    profile: Option<Profile>,
    /// Also read settings from this TOML or JSON file
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

// `defer` makes clap build the arguments of only the subcommand that is used, which shortens start-up.
#[derive(Debug, clap::Subcommand)]
#[command(defer = true)]
enum Command {
    /// Run a command: preview it, ask if the policy says so, and record what it changes
    Exec(exec::Args),
    /// Say whether a command would be allowed and what it would change, without running it
    Check(check::Args),
    /// Take back what an agent did for the last prompt, keeping your own edits
    Undo(undo::Args),
    /// Undo the file changes of a command, a session or a span of time
    Rollback(rollback::Args),
    /// Bring back what the last undo or rollback took back
    Redo(redo::Args),
    /// Go through what agents have changed, and keep or undo each file or hunk
    Review(review::Args),
    /// Accept an agent's changes, so that `guard review` stops listing them
    Keep(keep::Args),
    /// For editors: mark a save as the user's own, even while an agent's command is running
    #[command(hide = true)]
    Saving(saving::Args),
    /// Save the workspace under a name for `rollback --to`, or list or drop checkpoints
    Checkpoint(checkpoint::Args),
    /// Choose the local databases that an undo restores along with the files
    Db(db::Args),
    /// Say whether this folder is protected, and what the last prompt changed
    Status(status::Args),
    /// List the recorded prompts, commands and edits, newest first, with their ids
    Log(log::Args),
    /// Browse, search and undo the history on a full screen
    Timeline(timeline::Args),
    /// Show one entry of the log, or a file as it was before or after that entry
    Show(show::Args),
    /// Show what a prompt or a command changed, line by line
    Diff(diff::Args),
    /// Show which prompt or command wrote each line of a file
    Blame(blame::Args),
    /// List, restore or permanently delete the files that guard has saved
    Trash(trash::Args),
    /// Delete saved files that are past the configured age or size limits
    Gc(gc::Args),
    /// Check the history and the saved files for damage
    Verify(verify::Args),
    /// Start an agent or a shell, and record everything that it changes
    Run(run::Args),
    /// Set an agent up to use guard
    Init(init::Args),
    /// Answer one hook event from an agent (`guard init` makes the agent call this)
    Hook(hook::Args),
    /// List or approve the commands that were refused because guard had no terminal to ask on
    Approve(approve::Args),
    /// Serve guard's tools over MCP, on stdio
    Mcp(mcp::Args),
    /// Print guard's tool definitions for a model's API, or the JSON Schema for `guard apply`
    Schema(schema::Args),
    /// Summarise the files in a folder by type and size, and optionally find duplicates
    Scan(scan::Args),
    /// Carry out a plan of moves, copies and deletions, as one operation
    Apply(apply::Args),
    /// Show each setting and where it came from; manage rules and trust
    Config(config::Args),
    /// Check that guard works on this machine
    Doctor(doctor::Args),
    /// Write shell completions and man pages
    Generate(generate::Args),
}

/// Runs the `guard` program, and returns its exit status.
pub fn main() -> ExitCode {
    platform::process::with_full_stack(run_and_report)
}

/// Runs the command line, reports any error, and turns the outcome into an exit status or a fatal signal.
fn run_and_report() -> ExitCode {
    platform::worker::enable_subcommand();
    // A debug log that cannot be opened only causes a warning, so that a hook still gives its verdict.
    debug_log::start().unwrap_or_else(|error| output::report_error(&error));
    let exit = run(std::env::args_os().collect()).unwrap_or_else(|error| {
        if error.io_kind() == Some(ErrorKind::BrokenPipe) {
            return Exit::Signal(signals::BROKEN_PIPE);
        }
        output::report_error(&error);
        Exit::GuardFailed
    });
    if let Exit::Signal(signal) = exit {
        signals::die_of(signal);
    }
    ExitCode::from(exit.code())
}

/// Picks the subcommand. Internal and frequent command lines are recognised by hand, and clap parses all others.
fn run(argv: Vec<OsString>) -> Result<Exit> {
    if let Some(kind) = worker::kind_in(&argv) {
        return worker::run(kind);
    }
    if let Some(invocation) = as_shell::ShellCall::recognize(&argv) {
        return invocation.run();
    }
    if let Some(marker) = Marker::parse(&argv) {
        return shell_line::run(marker);
    }
    if let Some(args) = exec::Args::parse_without_clap(&argv) {
        return exec::run(args, &Overrides::default());
    }
    if let Some(args) = hook::Args::parse_without_clap(&argv) {
        return hook::run(args, &Overrides::default());
    }
    let matches = Cli::command().get_matches_from(argv);
    match dispatch(Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())) {
        Err(error) if wants_json(&matches) && error.io_kind() != Some(ErrorKind::BrokenPipe) => {
            output::report_error(&error);
            output::report_error_as_json(&error);
            Ok(Exit::GuardFailed)
        }
        outcome => outcome,
    }
}

/// Returns whether `--json` was given, at any level of subcommand.
fn wants_json(matches: &ArgMatches) -> bool {
    matches!(matches.try_get_one("json"), Ok(Some(true)))
        || matches.subcommand().is_some_and(|(_, inner)| wants_json(inner))
}

fn dispatch(cli: Cli) -> Result<Exit> {
    let overrides = Overrides { profile: cli.profile, config_file: cli.config };
    open_calls::flush_for(&cli.command, &overrides);
    match cli.command {
        Command::Exec(args) => exec::run(args, &overrides),
        Command::Check(args) => check::run(args, &overrides),
        Command::Rollback(args) => rollback::run(args, &overrides),
        Command::Checkpoint(args) => checkpoint::run(args, &overrides),
        Command::Db(args) => db::run(args, &overrides),
        Command::Undo(args) => undo::run(args, &overrides),
        Command::Redo(args) => redo::run(args, &overrides),
        Command::Review(args) => review::run(args, &overrides),
        Command::Keep(args) => keep::run(args, &overrides),
        Command::Saving(args) => saving::run(args, &overrides),
        Command::Status(args) => status::run(args, &overrides),
        Command::Log(args) => log::run(args, &overrides),
        Command::Timeline(args) => timeline::run(args, &overrides),
        Command::Show(args) => show::run(args, &overrides),
        Command::Diff(args) => diff::run(args, &overrides),
        Command::Blame(args) => blame::run(args, &overrides),
        Command::Trash(args) => trash::run(args, &overrides),
        Command::Gc(args) => gc::run(args, &overrides),
        Command::Verify(args) => verify::run(args, &overrides),
        Command::Run(args) => run::run(args, &overrides),
        Command::Init(args) => init::run(args, &overrides),
        Command::Hook(args) => hook::run(args, &overrides),
        Command::Approve(args) => approve::run(args, &overrides),
        Command::Mcp(args) => mcp::run(args, &overrides),
        Command::Schema(args) => schema::run(args, &overrides),
        Command::Scan(args) => scan::run(args, &overrides),
        Command::Apply(args) => apply::run(args, &overrides),
        Command::Config(args) => config::run(args, &overrides),
        Command::Doctor(args) => doctor::run(args, &overrides),
        Command::Generate(args) => generate::run(args, &overrides),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::known::ALL;

    /// Returns whether guard reads these arguments without clap, and if so checks that clap reads them the same
    /// way.
    fn skips_clap(command: &str, words: &[&str]) -> bool {
        let argv: Vec<_> = ["guard", command].iter().chain(words).map(OsString::from).collect();
        let exec = exec::Args::parse_without_clap(&argv).map(Command::Exec);
        let Some(command) = exec.or(hook::Args::parse_without_clap(&argv).map(Command::Hook)) else {
            return false;
        };
        let plain = Cli { profile: None, config: None, command };
        assert_eq!(format!("{plain:?}"), format!("{:?}", Cli::parse_from(argv)));
        true
    }

    #[test]
    fn a_plain_exec_reads_as_clap_reads_it() {
        for words in [&["ls -l"][..], &["--yes", "rm a"], &["-y", "help"], &[""]] {
            assert!(skips_clap("exec", words), "{words:?}");
        }
        for words in [&["--help"][..], &["--yes"], &["--yes", "-n"], &["--json", "ls"], &["ls", "-l"]] {
            assert!(!skips_clap("exec", words), "{words:?}");
        }
    }

    #[test]
    fn a_plain_hook_reads_as_clap_reads_it() {
        for agent in ALL {
            assert!(skips_clap("hook", &[agent.name]), "{}", agent.name);
        }
        for words in [&[][..], &["--help"], &["nobody"], &["claude", "--profile", "strict"]] {
            assert!(!skips_clap("hook", words), "{words:?}");
        }
    }
}
