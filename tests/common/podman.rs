//! A real Podman in namespaces of its own, with the image `localhost/bash`, made of this machine's bash.

use std::process::{Child, Command, Stdio};

use super::{Done, Scratch, finish, wait_until};

const SETUP: &str = r#"
    mkdir src; echo precious > src/file; echo secret > .env
    for program in bash cat rm sleep touch; do
      type -P $program; ldd "$(type -P $program)" | grep -o '/[^ ]*'
    done | sort -u | tar -chf ../image.tar -T -
    printf '%s\n' '[containers]' 'cgroups = "disabled"' 'default_sysctls = []' \
      'default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]' \
      '[network]' 'network_config_dir = "/run/networks"' \
      '[engine]' 'runtime = "crun"' 'cgroup_manager = "cgroupfs"' 'events_logger = "none"' > ../containers.conf
    printf '%s\n' '[storage]' 'driver = "vfs"' 'graphroot = "/var/lib/podman"' 'runroot = "/run/podman"' \
      > ../storage.conf
"#;

/// Holds the namespaces, and with them all that Podman stores, until its stdin is closed.
const HOLDER: &str = r#"
    set -e
    for folder in /run /var/lib /dev/shm; do mount -t tmpfs none $folder; done
    # crun gives a container's standard input to the container's user, even if that input is /dev/null.
    mknod -m 666 /run/null c 1 3; mount --bind /run/null /dev/null
    mount --bind -o ro "$(findmnt -n -f -t cgroup2 -o TARGET)" /sys/fs/cgroup
    touch ../held; exec cat
"#;

pub struct Podman {
    holder: Child,
    pub place: Scratch,
}

impl Podman {
    pub fn start() -> Self {
        let place = Scratch::new(SETUP);
        let mut unshare = place.detached("unshare");
        unshare.args(["--mount", "--net", "--cgroup", "sh", "-c", HOLDER]).stdin(Stdio::piped());
        let podman = Self { holder: unshare.spawn().unwrap(), place };
        wait_until("the namespaces are ready", || podman.place.has("../held"));
        podman.ask(&["import", "../image.tar", "localhost/bash"]).ok();
        podman
    }

    /// `program` in a session of its own, inside the namespaces.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self.place.detached("nsenter");
        command.env("CONTAINERS_CONF", self.place.root.join("containers.conf"));
        command.env("CONTAINERS_STORAGE_CONF", self.place.root.join("storage.conf"));
        command.args(["--mount", "--net", "--cgroup", "--wd", "--target", &self.holder.id().to_string()]);
        command.arg(program);
        command
    }

    pub fn ask(&self, args: &[&str]) -> Done {
        finish(self.command("podman").args(args), b"")
    }
}

impl Drop for Podman {
    fn drop(&mut self) {
        self.ask(&["rm", "--all", "--force", "--time=0"]);
        self.holder.wait().unwrap();
    }
}
