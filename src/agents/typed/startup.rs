//! Starts bash or zsh with a start-up file of guard's, which reads the person's own and then adds the hooks.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::Path;

use tempfile::TempDir;

use super::marker::{Marker, end_line};
use crate::capture::snapshot::Wait;
use crate::capture::{Ending, Mode};
use crate::config::Config;
use crate::error::{Context, Result};
use crate::store::SessionId;

/// Shell text that reads `~/.bashrc`, which bash skips when it is given `--rcfile`.
const BASH_RC: &str = "[[ ! -r ~/.bashrc ]] || . ~/.bashrc\n";
/// Shell text that reads the start-up files of a login shell, as `bash --login` would.
const BASH_LOGIN: &str = "[[ ! -r /etc/profile ]] || . /etc/profile
for __guard_file in ~/.bash_profile ~/.bash_login ~/.profile; do
    if [[ -r $__guard_file ]]; then . \"$__guard_file\"; break; fi
done\n";

/// guard's start-up file for one shell, and the command line that makes the shell read it. Dropping this value
/// deletes the file, so it must live as long as the shell does.
pub struct Startup {
    /// The command line to start the shell with, in place of the user's.
    pub argv: Vec<OsString>,
    /// An environment variable to set for the shell. zsh finds guard's start-up file through `ZDOTDIR`.
    pub variable: Option<(&'static str, OsString)>,
    session: SessionId,
    is_supervised: bool,
    _folder: TempDir,
}

impl Startup {
    /// Returns whether `argv` starts an interactive bash or zsh, with no flags that guard does not know.
    pub fn is_wanted(argv: &[OsString]) -> bool {
        let Some((program, flags)) = argv.split_first() else { return false };
        let known: &[&str] = match Path::new(program).file_name().and_then(OsStr::to_str) {
            Some("bash") => &["-i", "-l", "--login", "--norc", "--noprofile"],
            Some("zsh") => &["-i", "-l", "--login", "-f", "--no-rcs"],
            _ => return false,
        };
        let has_terminal = io::stdin().is_terminal() && io::stderr().is_terminal();
        flags.iter().all(|flag| known.iter().any(|known| flag == known))
            && (has_terminal || has(flags, &["-i"]))
    }

    /// Writes the start-up file. `argv` must have passed [`Self::is_wanted`].
    pub fn new(argv: &[OsString], session: &SessionId, mode: &Mode, config: &Config) -> Result<Self> {
        let failed = || "cannot write the shell's start-up file";
        let folder = tempfile::Builder::new().prefix("guard-shell-").tempdir().context(failed)?;
        let guard = std::env::current_exe().context(|| "cannot find guard's own program")?;
        let is_supervised = *mode == Mode::Syscall;
        let workspace = if is_supervised { None } else { Some(config.places.workspace.as_path()) };
        let words = Marker::first_words(&guard, session, workspace).map(|word| quoted(&word));
        let mut script = [b"__guard_marker=(", &words.join(&b' ')[..], b")\n"].concat();

        let (mut argv, flags) = (argv[..1].to_vec(), &argv[1..]);
        let is_login = has(flags, &["-l", "--login"]);
        let (file, variable);
        if Path::new(&argv[0]).ends_with("bash") {
            (file, variable) = (folder.path().join("bashrc"), None);
            let (own_files, skips) = if is_login { (BASH_LOGIN, "--noprofile") } else { (BASH_RC, "--norc") };
            if !has(flags, &[skips]) {
                script.extend(own_files.as_bytes());
            }
            script.extend(include_bytes!("hooks.bash"));
            argv.extend(["--rcfile".into(), file.clone().into()]);
        } else {
            (file, variable) = (folder.path().join(".zshenv"), Some(("ZDOTDIR", folder.path().into())));
            script.extend(match std::env::var_os("ZDOTDIR") {
                Some(own) => [b"ZDOTDIR=", &quoted(&own)[..], b"\n"].concat(),
                None => b"unset ZDOTDIR\n".into(),
            });
            if has(flags, &["-f", "--no-rcs"]) {
                script.extend(b"unsetopt rcs\n");
            }
            script.extend(include_bytes!("hooks.zsh"));
            argv.extend(is_login.then(|| "-l".into()));
        }
        argv.push("-i".into());
        std::fs::write(file, script).context(failed)?;
        Ok(Self { argv, variable, session: session.clone(), is_supervised, _folder: folder })
    }

    /// Ends the recording of the line that ended the shell, such as `exit`, after which the shell runs no hook. Returns
    /// warnings for the person.
    pub fn finish(self, config: &Config, ending: Ending) -> Result<Vec<String>> {
        if self.is_supervised {
            Ok(Vec::new())
        } else {
            end_line(config, &self.session, Some(ending), Wait::Shown(None))
        }
    }
}

fn has(flags: &[OsString], wanted: &[&str]) -> bool {
    flags.iter().any(|flag| wanted.iter().any(|wanted| flag == wanted))
}

/// Quotes a word for the shell. That cannot fail, since only a NUL cannot be quoted and no path or variable holds
/// one.
fn quoted(word: &OsStr) -> Vec<u8> {
    shlex::bytes::try_quote(word.as_encoded_bytes()).unwrap_or_default().into_owned()
}
