//! `guard generate`: writes the shell completions and the man pages.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::CommandFactory;
use clap_complete::Shell;

use crate::config::Overrides;
use crate::error::{Context, Result};
use crate::platform::exit::Exit;
use crate::text::escape::escape;

const COMPLETIONS: [(Shell, &str); 4] = [
    (Shell::Bash, "guard.bash"),
    (Shell::Zsh, "_guard"),
    (Shell::Fish, "guard.fish"),
    (Shell::PowerShell, "_guard.ps1"),
];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder in which to write completions for bash, zsh, fish and PowerShell; man pages go in its subfolder `man`
    folder: PathBuf,
}

pub fn run(args: Args, _overrides: &Overrides) -> Result<Exit> {
    write_all(&args.folder).context(|| format!("cannot write to {}", escape(&args.folder)))?;
    Ok(Exit::Success)
}

fn write_all(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.join("man"))?;
    for (shell, name) in COMPLETIONS {
        // The script is generated into memory first, since the generator panics if a write fails.
        let mut script = Vec::new();
        clap_complete::generate(
            shell,
            &mut super::Cli::command().disable_help_subcommand(true),
            "guard",
            &mut script,
        );
        fs::write(folder.join(name), script)?;
    }
    clap_mangen::generate_to(super::Cli::command(), folder.join("man"))
}
