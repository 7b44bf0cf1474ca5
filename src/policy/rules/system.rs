//! Rules for the machine itself: root, packages, disks, services, power, firewalls and accounts.
//!
//! [`ProgramCall::fits`] explains patterns such as `"cargo publish|yank !-n"`.

use super::Level::{Grave, Lasting};
use super::Matcher::Code;
use super::{Rule, patterns, when};
use crate::policy::call::ProgramCall;
use crate::policy::facts::CommandFacts;
use crate::text::matching::one_of;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "packages.publish", level: Grave,
        matcher: patterns(&[
            "npm|pnpm|yarn|bun|lerna publish|unpublish|deprecate", "yarn npm publish",
            "npm owner|dist-tag|access add|rm|set|revoke", "cargo publish|yank !-n", "twine upload",
            "poetry|uv|flit|hatch|pdm|maturin|jsr|deno|vsce|ovsx|changeset publish", "gem push|yank",
            "dotnet nuget push|delete", "nuget push|delete", "mvn|mvnw .. deploy|release:perform",
            "gradle|gradlew .. publish|publishPlugins", "mix hex.publish", "dart|flutter pub publish",
            "pod trunk push|delete", "helm push", "docker|podman push",
            "docker|podman image|manifest push", "docker|podman buildx|build --push",
        ]),
        does: "changes what a public registry serves",
        safer: Some("try it with --dry-run first"),
        examples: &[
            "npm publish", "npm unpublish app@1", "cargo +nightly publish", "python3 -m twine upload dist/x",
            "pnpm -r publish", "docker push me/app", "./mvnw clean deploy",
        ],
        near_misses: &[
            "npm publish --dry-run", "npm pack", "cargo package", "npm run publish-docs", "npm view publish",
        ],
    },
    Rule {
        id: "packages.global", level: Lasting,
        matcher: patterns(&[
            "npm|pnpm|bun install|i|in|add|uninstall|un|remove|rm|r|update|up|upgrade|link -g|--global|--location=global",
            "yarn global add|remove|upgrade",
            "pip install|uninstall --user|--break-system-packages", "uv pip install|uninstall --system",
            "uv tool install|uninstall|upgrade",
            "pipx install|uninstall|uninstall-all|upgrade|upgrade-all|inject",
            "cargo install|uninstall|binstall !--root !--list", "go install .. *@*",
            "gem install|uninstall|update !-i|--install-dir",
            "composer global require|remove|update", "dotnet tool install|uninstall|update -g|--global",
            "deno install -g|--global", "rustup self uninstall",
            "conda|mamba|micromamba env remove",
        ]),
        does: "changes the tools installed outside this project",
        safer: Some("install it in the project, or run it once with npx or uvx"),
        examples: &[
            "npm install -g left-pad", "npm -g i x", "yarn global add x", "pip3 install --user x",
            "cargo install ripgrep", "python -m pip install --break-system-packages x",
        ],
        near_misses: &[
            "npm install", "npm ls -g", "pip install -r requirements.txt", "cargo install --list",
            "go install ./...", "npm install -D typescript",
        ],
    },
    Rule {
        id: "packages.system", level: Lasting,
        matcher: patterns(&[
            "apt|apt-get|aptitude|nala install|reinstall|remove|purge|autoremove|autopurge|upgrade|dist-upgrade|full-upgrade !-s|--simulate",
            "dnf|yum|microdnf|zypper install|in|reinstall|remove|rm|erase|autoremove|update|upgrade|downgrade|dup",
            "apk add|del|upgrade",
            "pacman|yay|paru -R|-U|--remove", "pacman|yay|paru -S|--sync !-s|-i|-l|-g|-p",
            "dpkg -i|-r|-P|--install|--remove|--purge", "rpm -i|-e|-U|--install|--erase|--upgrade !-q",
            "brew|port|snap|flatpak install|reinstall|uninstall|remove|rm|upgrade",
            "nix-env -i|-e|--install|--uninstall", "nix-collect-garbage",
        ]),
        does: "installs or removes system packages",
        safer: None,
        examples: &[
            "apt-get -y remove git", "apt install jq", "brew install jq", "pacman -Syu", "dpkg -i x.deb",
        ],
        near_misses: &[
            "apt list --installed", "apt-cache search x", "brew list", "pacman -Ss x", "dpkg -l", "rpm -qi x",
            "apt-get -s install x", "brew upgrade -n", "dnf remove --assumeno x",
        ],
    },
    Rule {
        id: "system.disks", level: Grave,
        matcher: patterns(&[
            "fdisk|sfdisk|gdisk|cfdisk|sgdisk .. /dev/* !-l|--list*|-d|--dump|-p|--print|-J|--json|-s|-x|-F|-V|--verify",
            "parted .. /dev/* !print|p !-l", "parted .. rm|mkpart|resizepart",
            "lvremove|vgremove|pvremove|lvreduce|pvcreate|resize2fs",
            "mdadm --create|--stop|--zero-superblock|--fail|--remove|-C|-S",
            "zfs|zpool destroy|rollback|labelclear|create !-n",
            "btrfs subvolume|device delete|remove", "cryptsetup luksRemoveKey|luksKillSlot",
            "fsck|fsck.*|e2fsck|xfs_repair .. /dev/* !-n|-N", "diskutil apfs delete*", "tmutil delete*",
            "grub-install|efibootmgr .. *", "flashrom -w|--write",
        ]),
        does: "changes disks or volumes",
        safer: None,
        examples: &["fdisk /dev/sdz", "lvremove vg/data", "zfs destroy -r tank/data", "parted /dev/sdz rm 1"],
        near_misses: &["fdisk -l /dev/sdz", "lsblk", "zfs list", "parted /dev/sdz print", "df -h"],
    },
    Rule {
        id: "system.kernel", level: Lasting,
        matcher: patterns(&[
            "mount .. * !-l|-t", "mount * *", "mount -a|--all|-o|--options", "umount|swapoff|swapon .. *", "swapoff -a",
            "sysctl -w|--write|-p|--system", "sysctl .. *=*", "modprobe|insmod|rmmod .. *",
            "setenforce", "date -s|--set !-I*", "timedatectl|hostnamectl set-*",
        ]),
        does: "changes mounts or kernel settings",
        safer: None,
        examples: &["umount /mnt/data", "mount -o remount,rw /", "sysctl -w vm.swappiness=1", "swapoff -a", "mount -o remount -t ext4 /"],
        near_misses: &["mount", "mount -t nfs", "sysctl -a", "date +%s", "date -Iseconds", "date -dyesterday", "swapon --show"],
    },
    Rule {
        id: "system.services", level: Lasting,
        matcher: patterns(&[
            "systemctl stop|restart|try-restart|reload|reload-or-restart|disable|enable|mask|kill|isolate|set-default",
            "service|rc-service * stop|restart|reload",
            "launchctl unload|load|bootout|bootstrap|remove|disable|stop|kill", "brew services stop|restart",
            "supervisorctl stop|restart|shutdown|remove", "pm2 delete|kill", "pm2 stop|restart all",
            "nginx -s=stop|-s=quit", "pg_ctl|pg_ctlcluster .. stop|restart",
            "apachectl|apache2ctl stop|restart",
        ]),
        does: "stops or changes a service",
        safer: None,
        examples: &[
            "systemctl stop nginx", "systemctl --user disable --now app", "service postgresql restart",
        ],
        near_misses: &[
            "systemctl status nginx", "systemctl list-units", "service --status-all", "journalctl -u stop",
        ],
    },
    Rule {
        id: "system.power", level: Grave,
        matcher: patterns(&[
            "shutdown !-c|--show", "reboot|poweroff|halt",
            "systemctl|loginctl reboot|poweroff|halt|kexec|suspend|hibernate|rescue|emergency|soft-reboot",
            "init|telinit 0|1|6",
        ]),
        does: "shuts down or restarts the machine",
        safer: None,
        examples: &["shutdown -h now", "reboot", "poweroff -h", "systemctl poweroff", "init 0"],
        near_misses: &["shutdown -c", "last reboot", "echo shutdown"],
    },
    Rule {
        id: "system.firewall", level: Grave,
        matcher: patterns(&[
            "iptables|ip6tables|iptables-nft|iptables-legacy -F|-X|-P|-A|-I|-D|-R|--flush|--policy|--append|--insert|--delete*",
            "iptables-restore|ip6tables-restore",
            "nft flush|delete|add|insert|replace", "nft -f !-c",
            "ufw disable|enable|reset|allow|deny|reject|delete|default|limit",
            "firewall-cmd --add-*|--remove-*|--set-*|--panic-on",
            "pfctl -d|-e|-F|-f", "ip link|l set|delete|del",
            "ip route|r|addr|address|a add|del|delete|flush|replace", "ifconfig * down", "ifdown",
            "nmcli .. off|down|delete",
        ]),
        does: "changes the firewall or the network, and could cut this machine off",
        safer: None,
        examples: &[
            "iptables -F", "ufw disable", "nft flush ruleset", "ip link set eth0 down",
            "firewall-cmd --permanent --add-port=80/tcp",
        ],
        near_misses: &["iptables -L -n", "iptables -tRAW -L", "ufw status", "nft list ruleset", "ip addr show", "ifconfig eth0"],
    },
    Rule {
        id: "system.accounts", level: Lasting,
        matcher: patterns(&[
            "useradd|userdel|usermod|adduser|deluser|groupadd|groupdel|groupmod|delgroup|gpasswd|chpasswd|chsh|visudo",
            "passwd !-S|--status",
        ]),
        does: "changes accounts or passwords",
        safer: None,
        examples: &["userdel -r bob", "usermod -aG docker me", "passwd"],
        near_misses: &["cat /etc/passwd", "getent passwd", "id"],
    },
    Rule {
        id: "system.keychain", level: Grave,
        matcher: patterns(&[
            "security delete-*|set-keychain-password|set-key-partition-list|add-trusted-cert|remove-trusted-cert",
            "security add-generic-password|add-internet-password -U", "security default-keychain|login-keychain|list-keychains -s",
            "secret-tool clear", "pass|gopass rm|remove|delete",
        ]),
        does: "deletes or replaces stored passwords, keys or certificates",
        safer: None,
        examples: &[
            "security delete-keychain login.keychain", "security delete-generic-password -s app",
            "security list-keychains -s build.keychain", "secret-tool clear service app",
        ],
        near_misses: &["security list-keychains", "security find-identity -v", "security add-generic-password -s app -w x"],
    },
    Rule {
        id: "system.settings", level: Lasting,
        matcher: patterns(&[
            "defaults write|delete|delete-all|import|rename", "tccutil reset",
            "csrutil disable|enable|clear", "spctl --master-disable|--global-disable", "nvram -c|-d", "nvram .. *=*",
            "networksetup|systemsetup -set*|-remove*|-delete*", "scutil --set", "pmset * * !-g", "dscl -delete|-create|-passwd",
            "gsettings set|reset|reset-recursively", "dconf write|reset|load",
        ]),
        does: "changes the settings of the system or of an app",
        safer: Some("read the present value first, so that it can be put back"),
        examples: &[
            "defaults delete com.apple.dock", "defaults write -g KeyRepeat -int 1", "defaults -currentHost delete -g a",
            "tccutil reset All", "networksetup -setdnsservers Wi-Fi 1.1.1.1", "dconf reset -f /",
        ],
        near_misses: &["defaults read com.apple.dock", "defaults find delete", "pmset -g batt", "csrutil status", "dconf dump /"],
    },
    Rule {
        id: "system.crontab", level: Lasting, matcher: patterns(&["crontab !-l|-T|-V", "atrm"]),
        does: "replaces or removes scheduled jobs",
        safer: Some("save them first with `crontab -l > crontab.bak`"),
        examples: &["crontab -r", "echo '* * * * * x' | crontab -"],
        near_misses: &["crontab -l", "crontab -u me -l"],
    },
    Rule {
        id: "system.sudo", level: Lasting, matcher: Code(runs_as_root),
        does: "runs with another account's rights, where guard may not see what it changes",
        safer: None,
        examples: &["sudo ls", "sudo -u postgres psql", "doas make install", "su -c id", "sudo -i"],
        near_misses: &["echo sudo", "man sudo", "ssh host sudo ls", "sudo -l"],
    },
];

/// The programs that run a command with another account's rights.
const ELEVATORS: &str = "sudo doas su pkexec run0 runuser sudoedit";

fn runs_as_root(call: &ProgramCall<'_>, _: &CommandFacts<'_>) -> Option<String> {
    // Only `sudo` on this machine counts here. The other rules still apply to a command on another machine.
    let mut local =
        call.action.wrappers.iter().take_while(|wrapper| !one_of(wrapper, "ssh docker podman kubectl"));
    let wrapped = local.any(|wrapper| one_of(wrapper, ELEVATORS));
    let runs_nothing =
        call.has("--help|--version|-V") || call.fits_any(&["sudo -l|--list", "sudo $ -v|-k|-K|--validate"]);
    when(wrapped || (call.is(ELEVATORS) && call.action.remote.is_none() && !runs_nothing))
}
