//! Tells whether the agents run on Windows, where they start hooks and commands in other shells than on Unix.

/// Returns whether to treat the agents as running on Windows. In a debug build, `GUARD_TEST_WINDOWS_AGENTS=1` makes
/// this true on any system, so that tests can run the hooks for Windows in pwsh.
pub fn is_windows() -> bool {
    cfg!(windows) || (cfg!(debug_assertions) && std::env::var_os("GUARD_TEST_WINDOWS_AGENTS").is_some())
}
