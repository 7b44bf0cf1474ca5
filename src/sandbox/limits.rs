//! Limits on memory, CPU time and processes, and their enforcement with `setrlimit`.

use crate::capture::CommandSpec;
use crate::config::SandboxConfig;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::user;

/// The resources that a sandboxed command may use. `None` means no limit.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub memory_bytes: Option<u64>,
    pub cpu_seconds: Option<u64>,
    pub processes: Option<u64>,
}

impl Limits {
    pub fn new(config: &SandboxConfig) -> Result<Self> {
        let SandboxConfig { memory_bytes, cpu_seconds, processes, .. } = *config;
        // Zero is refused, since docker reads it as no limit, and so does the kernel for CPU time.
        if [memory_bytes, cpu_seconds, processes].contains(&Some(0)) {
            return Err(Error::of(ErrorKind::Config, "a sandbox limit cannot be zero")
                .with_hint("leave it out for no limit"));
        }
        Ok(Self { memory_bytes, cpu_seconds, processes })
    }

    /// Fails if one of the limits cannot be enforced with `setrlimit` on this system. `backend` names the sandbox in
    /// the message.
    pub fn check_for(&self, backend: &str) -> Result<()> {
        let on_macos = cfg!(target_os = "macos");
        let why = match (self.processes, self.memory_bytes) {
            (Some(_), _) if on_macos => "processes",
            (_, Some(_)) if on_macos => "memory",
            (Some(_), _) if user::is_root() => "processes for root, whom the kernel exempts",
            _ => return Ok(()),
        };
        Err(Error::of(ErrorKind::Unsupported, format!("{backend} cannot limit {why}"))
            .with_hint("leave the limit out, or use `--sandbox docker`"))
    }

    /// Sets the limits on a command. `helpers` is the number of processes that are allowed on top of the user's limit,
    /// for guard and the back end.
    pub fn apply_to(&self, command: &mut CommandSpec, helpers: u64) {
        // Memory is limited by the data size and not by the address space, since runtimes such as V8 reserve far
        // more address space than they use.
        command.max_data_bytes = self.memory_bytes;
        command.max_cpu_seconds = self.cpu_seconds;
        command.max_threads = self.processes.map(|more| more.saturating_add(helpers + own_threads()));
    }
}

/// Counts the user's running threads. The kernel counts them all against the limit, including those outside the
/// sandbox.
fn own_threads() -> u64 {
    let uid = u64::from(user::id());
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes =
        entries.filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit));
    let threads = processes.filter_map(|process| {
        let status = std::fs::read(process.path().join("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
        let number = |name| field(name)?.parse::<u64>().ok();
        number("Threads:").filter(|_| number("Uid:") == Some(uid))
    });
    threads.sum()
}
