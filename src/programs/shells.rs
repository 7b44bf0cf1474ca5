//! Lists the shells that guard knows, and the languages that it can preview.
//!
//! The top of `options.rs` explains option strings such as `"+o= O="`.

/// The shells whose scripts guard reads with bash's grammar.
const LIKE_BASH: [&str; 8] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "mksh", "rbash"];

/// The shells that take a script with `-c`, as bash does, but have a different grammar.
const OTHERS: [&str; 3] = ["fish", "csh", "tcsh"];

/// The shells that guard can replace. When guard is started under one of these names, as through a symlink called
/// `bash`, it accepts that shell's arguments.
pub const SHELLS_TO_POSE_AS: [&str; 3] = ["bash", "zsh", "sh"];

/// The option string for bash and the other Unix shells. It lists only the options that take a value.
pub const OPTIONS: &str = "+o= O= rcfile|init-file=";

/// The options that make PowerShell run the next argument, and nothing else.
pub const POWERSHELL_OPTIONS: [&str; 3] = ["-NoProfile", "-NonInteractive", "-Command"];

pub fn is_shell(name: &str) -> bool {
    is_like_bash(name) || OTHERS.contains(&name)
}

/// Returns whether guard parses this shell's scripts with bash's grammar.
pub fn is_like_bash(name: &str) -> bool {
    LIKE_BASH.contains(&name)
}

/// The language that a command is written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Bash,
    #[value(name = "powershell", alias = "pwsh")]
    PowerShell,
    Cmd,
}

impl Default for Language {
    fn default() -> Self {
        if cfg!(windows) { Self::PowerShell } else { Self::Bash }
    }
}

impl Language {
    /// Returns the name of a shell that runs this language.
    pub fn shell(self) -> &'static str {
        match self {
            Self::Bash => "bash",
            Self::PowerShell => "pwsh",
            Self::Cmd => "cmd",
        }
    }
}
