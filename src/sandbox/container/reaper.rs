//! Removes a container when guard is done with it, however guard ends.
//!
//! A container is a child of the engine's daemon, so killing the `docker` or `podman` client does not end it. The
//! reaper is a small shell in a session of its own that waits on a pipe from guard. The pipe closes when guard ends,
//! even by `kill -9`.

use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::error::{Context, OrLog, Result};
use crate::platform::command::start_in_new_session;

/// The reaper's script. A line on its stdin means that the `docker` or `podman` client has ended. If the pipe closes
/// without a line, guard was killed, and the client may still start the container later, as after a long pull. The
/// script prevents that by removing the temp folder that the container mounts. `command -p` skips any `rm` that the
/// container has put on PATH.
const SCRIPT: &str = r#"
if ! read -r _; then
  "$REAPER_CLIENT" rm --force "$REAPER_CONTAINER"
  command -p rm -rf -- "$REAPER_TEMP"
fi
exec "$REAPER_CLIENT" rm --force "$REAPER_CONTAINER"
"#;

/// A handle on the reaper's shell. Dropping it removes the container, and waits until that is done.
pub struct Reaper {
    shell: Child,
}

impl Reaper {
    pub fn start(client: &Path, container: &str, temp: &Path) -> Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT]).current_dir("/");
        // The values are passed as variables and not as arguments, so that `pkill -f guard` does not kill the reaper
        // too.
        shell.env("REAPER_CLIENT", client).env("REAPER_CONTAINER", container).env("REAPER_TEMP", temp);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        start_in_new_session(&mut shell);
        let shell = shell.spawn().context(|| "cannot start /bin/sh, which removes the container")?;
        Ok(Self { shell })
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        if let Some(pipe) = &mut self.shell.stdin {
            pipe.write_all(b"\n").or_log("tell the reaper");
        }
        self.shell.wait().or_log("wait for the reaper");
    }
}
