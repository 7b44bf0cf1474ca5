//! Lets the user edit a command at the approval prompt.

use std::ffi::{OsStr, OsString};
use std::{env, fs, io};

use rustyline::{Behavior, DefaultEditor};

use super::terminal::Terminal;
use crate::error::describe;
use crate::platform::bytes::{OsStrExt, OsStringExt};
use crate::platform::programs;
use crate::text::escape::escape;

const PROMPT: &str = "edit> ";

/// Lets the user edit the command, and returns the new text, or `None` if they cancelled. A one-line command is edited
/// at the prompt, and any other in `$VISUAL` or `$EDITOR`.
pub fn edit(terminal: &Terminal, command: &OsStr) -> Option<OsString> {
    let edited = match command.to_str().filter(|line| escape(line) == *line) {
        Some(_) if !supports_line_editing() => OsString::from_vec(terminal.ask("new command> ")?),
        Some(line) => in_place(line)?.into(),
        None => in_editor(terminal, command)
            .inspect_err(|error| {
                terminal.write(&format!("guard: cannot edit the command: {}\n", describe(error)))
            })
            .ok()?,
    };
    (!edited.as_bytes().trim_ascii().is_empty()).then_some(edited)
}

/// Returns whether `TERM` names a terminal with cursor control. On any other, rustyline would read from stdin.
fn supports_line_editing() -> bool {
    let term = env::var("TERM").unwrap_or_default();
    !["dumb", "cons25", "emacs"].iter().any(|plain| term.eq_ignore_ascii_case(plain))
}

fn in_place(line: &str) -> Option<String> {
    let config = rustyline::Config::builder().behavior(Behavior::PreferTerm).build();
    DefaultEditor::with_config(config).ok()?.readline_with_initial(PROMPT, (line, "")).ok()
}

fn in_editor(terminal: &Terminal, command: &OsStr) -> io::Result<OsString> {
    // The file is closed first, since an editor on Windows could not save it otherwise.
    let file = tempfile::Builder::new().prefix("guard-edit-").suffix(".sh").tempfile()?.into_temp_path();
    fs::write(&file, [command.as_bytes(), b"\n"].concat())?;
    let chosen = ["VISUAL", "EDITOR"].into_iter().filter_map(env::var_os).find(|name| !name.is_empty());
    if !terminal.share_with(&mut programs::editor(chosen, &file))?.status()?.success() {
        return Err(io::Error::other("the editor failed; set EDITOR to one that works"));
    }
    let text = fs::read(&file)?;
    Ok(OsString::from_vec(text.strip_suffix(b"\r\n").or(text.strip_suffix(b"\n")).unwrap_or(&text).to_vec()))
}
