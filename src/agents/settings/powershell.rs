//! Writes and takes apart the PowerShell commands by which an agent on Windows calls guard.
//!
//! The commands run in Windows PowerShell 5.1 as well as in pwsh. Each begins with the call of guard, because Cursor
//! puts `$input |` before the command. None mentions `$input`, because PowerShell would then read the event before
//! guard could. Each ends in `exit`, because `-Command` would otherwise report any failure as status 1.

use regex_lite::Regex;

/// The ending of a hook command that must never block. It turns any failure into status 1, which agents treat as a
/// warning.
const OR_WARN: &str = "; exit [int]($LASTEXITCODE -ne 0)";

/// A PowerShell condition that holds if guard has answered the event. `$LASTEXITCODE` is null if guard did not start.
pub const HAS_ANSWERED: &str = "$LASTEXITCODE -in 0, 2";

/// A regular expression that matches any result of [`quote`].
const QUOTED: &str = r"'(?:[^']|'')*'|\('(?:[^']|''|'\+')*'\)";

/// The characters that PowerShell treats as a single quote.
const QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];

/// A hook command, split into its parts: `& 'PROGRAM' ARGUMENTS; ENDING`.
pub struct Hook<'a> {
    pub program: String,
    pub arguments: &'a str,
    /// The text after the call of the program, which handles a failure of that call.
    pub ending: &'a str,
}

/// Returns the command for a hook that only reports an event to guard, and never blocks the agent.
pub fn observing_hook(guard: &str, agent: &str) -> String {
    format!("& {} hook {agent}{OR_WARN}", quote(guard))
}

/// Returns the command for the hook before a tool. If guard cannot run, the command lets the tool through only if its
/// event matches `reading_pattern`. It blocks any other tool, with `message` on stderr and `refusal` on stdout.
pub fn blocking_hook(
    guard: &str,
    agent: &str,
    reading_pattern: &str,
    message: &str,
    refusal: Option<&str>,
) -> String {
    let (guard, message, only_reads) = (quote(guard), quote(message), event_matches(reading_pattern));
    let answer = refusal.map(|refusal| format!("{}; ", quote(refusal))).unwrap_or_default();
    format!(
        "& {guard} hook {agent}; if ({HAS_ANSWERED}) {{ exit $LASTEXITCODE }}; if ({only_reads}) {{ '{{}}'; exit 0 }}; \
         {answer}[Console]::Error.WriteLine({message}); exit 2"
    )
}

/// Returns a PowerShell condition that holds if the hook's event matches `pattern`. The event is still on stdin if
/// guard did not start.
pub fn event_matches(pattern: &str) -> String {
    format!("[Console]::In.ReadToEnd() -match {}", quote(pattern))
}

impl<'a> Hook<'a> {
    /// Splits a hook command. Returns `None` unless the command only calls one program, and has no ending but a failure
    /// handler that guard writes.
    pub fn parse(command: &'a str) -> Option<Self> {
        let rest = command.strip_prefix("& ")?;
        let program = Regex::new(&format!("^(?:{QUOTED})")).ok()?.find(rest)?.as_str();
        let rest = &rest[program.len()..];
        let (arguments, ending) = rest.split_at(rest.find(';').unwrap_or(rest.len()));
        let is_guards =
            ["", OR_WARN].contains(&ending) || ending.starts_with(&format!("; if ({HAS_ANSWERED}) "));
        is_guards.then_some(Self { program: unquote(program)?, arguments, ending })
    }
}

/// Quotes a text for PowerShell. The text is split after each `$`, as in `('a$'+'b')`, since some agents expand `$NAME`
/// anywhere in their settings.
pub fn quote(text: &str) -> String {
    let text =
        QUOTES.iter().fold(text.to_owned(), |text, mark| text.replace(*mark, &format!("{mark}{mark}")));
    if text.contains('$') { format!("('{}')", text.replace('$', "$'+'")) } else { format!("'{text}'") }
}

/// Reverses [`quote`].
pub fn unquote(quoted: &str) -> Option<String> {
    let text = quoted.trim_matches(['(', ')']).strip_prefix('\'')?.strip_suffix('\'')?.replace("$'+'", "$");
    Some(QUOTES.iter().fold(text, |text, mark| text.replace(&format!("{mark}{mark}"), &mark.to_string())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_is_read_back_from_its_hook() {
        for path in
            [r"C:\guard.exe", r"C:\Program Files (x86)\a; b\guard.exe", r"\\pc\c$\O'Neil’s $'+'\guard.exe$"]
        {
            for command in
                [observing_hook(path, "claude"), blocking_hook(path, "claude", "a|b", "it's", Some("{}"))]
            {
                let hook = Hook::parse(&command).unwrap();
                assert_eq!((hook.program.as_str(), hook.arguments), (path, " hook claude"));
            }
        }
        assert!(Hook::parse("& 'guard' hook claude; Write-Log done").is_none());
    }
}
