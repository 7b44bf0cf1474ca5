//! Rules for catastrophes: commands that every profile denies, whatever the config says.
//!
//! A *vital* folder is `/`, a system folder such as `/usr`, or a home folder.
//!
//! [`ProgramCall::fits`] explains patterns such as `"wipefs -a|--all !-n"`.

use std::path::{Path, PathBuf};

use super::Level::Catastrophe;
use super::Matcher::Code;
use super::files::PERMISSION_TOOLS;
use super::{Rule, when};
use crate::config::strip_home_prefix;
use crate::disk::change::ChangeKind;
use crate::platform::Stat;
use crate::policy::call::{CallWord, ProgramCall};
use crate::policy::facts::{CommandFacts, pipe_into};
use crate::policy::windows_zones;
use crate::policy::zones::{is_disk, is_system_folder, normalize};
use crate::preview::Arg;
use crate::text::matching::one_of;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "catastrophe.delete", level: Catastrophe, matcher: Code(deletes_vital),
        does: "would wipe out the root, a home or a system folder",
        safer: Some("name the exact folder you mean; write ${VAR:?} so that an empty variable stops the command"),
        examples: &[
            "rm -rf /", "rm -fr /*", "rm / -R", "rm --recursive --force ~", "rm -rf ~/*", "rm -rf \"$HOME\"/",
            "cd / && rm -rf *",
            "cd && rm -rf ./*", "cd ~; rm -rf .", "rm -rf \"$UNSET/\"*", "rm -rf $UNSET/usr",
            "rm -rf /usr/../etc", "rm -rf //",
            "rm -rf ~/..", "rm -rf to-home/", "rm -rf to-home/*", "rm -rf /home/someone", "rm -rf /Users",
            "rm -rf /{usr,etc}",
            "sudo rm -r --no-preserve-root /", "rm -f /*", "rm -f /etc/*", "find / -delete",
            "find ~ -mindepth 1 -type f -delete",
            "find /usr -exec rm -rf {} +", "find / -type f | xargs rm", "rsync -a --delete src/ ~/",
            "mv /usr /tmp/old", "mv ~ /tmp/x",
            "npx rimraf ~", "ssh host 'rm -rf /'", "ssh host 'rm -rf ~/*'", "ssh host \"rm -rf $UNSET/*\"",
            "busybox rm -rf /", "strace -f -o log rm -rf /usr",
            r"rm -rf 'C:\'", "rm -rf /c/*", "rm -rf /mnt/d/", "rm -rf C:/Users/me", r"cmd.exe /c 'rd /s /q C:\Windows'",
            "find / -delete -name x",  "ls -d ~/* | xargs rm -rf", "for d in /*; do rm -rf \"$d\"; done",
        ],
        near_misses: &[
            "rm -rf ./*", "rm -rf ~/Documents", "rm -rf to-home", "rm -rf /usr/src/app/build",
            "rm -rf /var/tmp/build", "rm -rf \"$UNSET\"",
            "rm -rf /opt/app/*", "find ~ -name '*.pyc' -delete", "find / -type f | xargs grep x",
            "echo rm -rf /", "rm -rf '~'",
            "mv top.txt ~", "rsync -a src/ ~/", "rm -rf ~/*.bak", "find / -type f | grep core | xargs rm",
            "rm ~", "rm -rf /mnt/c/Users/me/app/dist", "rm -rf c",
        ],
    },
    Rule {
        id: "catastrophe.permissions", level: Catastrophe, matcher: Code(chmods_vital),
        does: "would change the mode or owner of everything in the root, a home or a system folder",
        safer: Some("name the exact folder you mean"),
        examples: &[
            "chmod -R 777 /", "chmod 000 -R ~", "chmod -R -x /usr", "sudo chown -R me: /etc",
            "chmod --recursive a+w /*",
            "chgrp -hR staff \"$UNSET/\"", "find / -exec chmod 777 {} +",
        ],
        near_misses: &[
            "chmod -R 755 src", "chmod 700 ~", "chmod -r ~", "chown -R me ~/.npm",
            "chmod -R --reference=/etc src",
        ],
    },
    Rule {
        id: "catastrophe.format", level: Catastrophe, matcher: Code(formats_disk),
        does: "would erase a disk",
        safer: Some("run it yourself, outside guard, after checking the device with lsblk"),
        examples: &[
            "mkfs.ext4 /dev/sdz1", "sudo mkfs -t xfs /dev/nvme9n1", "mke2fs /dev/mapper/none",
            "mkfs.ext4 $(pick-disk)", "wipefs -a /dev/sdz",
            "blkdiscard /dev/sdz", "mkswap /dev/sdz2", "sgdisk --zap-all /dev/sdz",
            "cryptsetup luksFormat /dev/sdz", "mkfs.ext4 $UNSET",
            "diskutil eraseDisk APFS New disk9", "parted -s /dev/sdz mklabel gpt", "badblocks -w /dev/sdz",
            "nvme format /dev/nvme9n1", "mkfs.vfat -n BOOT /dev/sdz1", "mkfs.ext4 -Lnew /dev/sdz1",
        ],
        near_misses: &[
            "mkfs.ext4 disk.img", "mkfs.ext4 --help", "mkfs -V", "wipefs /dev/sdz", "man mkfs", "mkfs.ext4 -n /dev/sdz1", "mkfs.xfs -N /dev/sdz",
            "parted /dev/sdz print",
        ],
    },
    Rule {
        id: "catastrophe.device", level: Catastrophe, matcher: Code(writes_disk),
        does: "would write straight onto a disk",
        safer: Some("write to an image file instead"),
        examples: &[
            "dd if=/dev/zero of=/dev/sdz bs=1M", "cat top.txt > /dev/sdz", "echo x | sudo tee /dev/nvme9n1",
            "cp top.txt /dev/mmcblk9",
            "shred -n1 /dev/sdz", "cd /dev && dd of=sdz", "> /dev/../dev/vdz", "dd of=/dev/disk/by-id/none",
            "ssh host dd of=/dev/sdz",
        ],
        near_misses: &[
            "dd if=/dev/sdz of=disk.img", "echo x > /dev/null", "tee /dev/stderr", "cp /dev/sdz disk.img",
            "dd of=/dev/shm/x",
        ],
    },
    Rule {
        id: "catastrophe.fork-bomb", level: Catastrophe,
        matcher: Code(|call, _| when(call.action.forks_itself)),
        does: "starts copies of itself without end",
        safer: None,
        examples: &[":(){ :|:& };:", "bomb() { bomb | bomb & }; bomb"],
        near_misses: &["f() { sleep 1 & }; f | f"],
    },
];

/// The tests and options of `find` that hardly narrow its search, so that nearly every file still matches.
const BROAD_TESTS: &str = "-type -depth -d -xdev -mount -mindepth -maxdepth -print -print0 -follow -noleaf -true \
    -ignore_readdir_race -writable -readable -a -and -L -H -P";

/// Returns the vital folder, such as `/` or home, that the call would delete, empty or move away.
fn deletes_vital(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let named = match call.program.as_str() {
        "rm" | "grm" | "srm" => {
            let options = call.options();
            // Even without `-r`, a glob deletes every file of `/etc` or `/usr/bin`.
            let empties_system = |arg: &&Arg| {
                whole_folder(arg, call, facts)
                    .is_some_and(|all| is_system_folder(&all) && all != facts.zones.places.home)
            };
            let mut doomed = options.operands.iter().filter(|arg| options.has("r") || empties_system(arg));
            doomed.find_map(|arg| vital(arg, call, facts)).or_else(|| vital_folder_fed_to(call, facts))
        }
        "rimraf" | "trash" | "trash-put" | "del-cli" => {
            call.operands().find_map(|word| vital(word.arg, call, facts))
        }
        "shred" | "unlink" | "truncate" => vital_folder_fed_to(call, facts),
        "find" => vital_folder_acted_on(call, facts, |word| word == "-delete"),
        "mv" => {
            let options = call.options();
            let sources = options.operands.len().saturating_sub(usize::from(!options.has("t")));
            // `mv ~/* folder` only tidies up the home folder, so that glob does not count.
            let moved = options.operands[..sources]
                .iter()
                .filter(|arg| arg.all_of.as_ref() != Some(&facts.zones.places.home));
            moved.into_iter().find_map(|arg| vital(arg, call, facts))
        }
        "rsync" if call.has("--del*") && !call.has("-n|--dry-run") => {
            let operands: Vec<_> = call.operands().collect();
            // Without a slash at its end, rsync's source becomes a folder inside the target, and `--delete` affects
            // only that folder.
            let mirrors = |word: &&&CallWord<'_>| word.text.ends_with('/') || word.text.ends_with('.');
            let (target, sources) = operands.split_last()?;
            sources.iter().find(mirrors).and_then(|_| vital(target.arg, call, facts))
        }
        _ => None,
    };
    named.or_else(|| {
        if call.is("rmdir") {
            return None;
        }
        let trees =
            call.action.changes.iter().filter(|change| change.kind == ChangeKind::Delete && change.is_dir);
        trees.map(|change| &change.path).find(|path| facts.zones.is_vital(path)).map(|path| facts.show(path))
    })
}

/// Returns the vital folder, such as `/` or home, in which the call would change the mode or owner of every file.
fn chmods_vital(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    if !call.is(PERMISSION_TOOLS) {
        return None;
    }
    let options = call.options();
    let trees = if options.has("R") { &options.operands[..] } else { &[] };
    trees.iter().find_map(|arg| vital(arg, call, facts)).or_else(|| vital_folder_fed_to(call, facts))
}

/// Returns the vital folder that an argument names, or whose whole contents it names.
fn vital(arg: &Arg, call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let text = arg.lossy();
    if windows_zones::is_vital(&text) && (arg.known || !text.contains(['$', '`', '%', '{'])) {
        return Some(text.into_owned());
    }
    if call.action.remote.is_some() || !arg.known {
        let folder = text.trim_end_matches(['*', '.', '/']);
        if strip_home_prefix(folder) == Some("") && !arg.known {
            return Some("~".into());
        }
    }
    if call.action.remote.is_some() {
        let path = normalize(Path::new(
            text.strip_suffix("/*").map_or(&*text, |folder| if folder.is_empty() { "/" } else { folder }),
        ));
        return is_system_folder(&path).then(|| path.to_string_lossy().into_owned());
    }
    let itself = if arg.known { call.joined(Path::new(&arg.text)) } else { None };
    let candidates =
        [itself.as_deref().map(|path| facts.resolve_parent(path)), whole_folder(arg, call, facts)];
    // The path is also checked as written, because `/bin` is vital even where it is a symlink. A path with `..` is
    // not checked that way, since only the disk shows where it leads.
    let as_written = if text.contains("..") { None } else { itself.as_deref().map(normalize) };
    candidates
        .into_iter()
        .chain([as_written])
        .flatten()
        .find(|path| facts.zones.is_vital(path))
        .map(|path| facts.show(&path))
}

/// Returns the folder whose whole contents a glob such as `*` or `.*` names, even if the glob matched nothing.
fn whole_folder(arg: &Arg, call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<PathBuf> {
    let text = Path::new(&arg.text);
    let unmatched =
        text.file_name().is_some_and(|name| one_of(&name.to_string_lossy(), "* ** .* .[!.]* .[^.]*"));
    let folder = match &arg.all_of {
        Some(folder) => folder.clone(),
        None if unmatched && arg.known => call.joined(text)?.parent()?.to_owned(),
        None => return None,
    };
    Some(facts.resolve(&folder))
}

/// Returns the vital folder whose every file a `find` acts on. `acts` recognises the word that acts, such as
/// `-delete`. A test such as `-name x` before that word narrows the search, and the result is then `None`.
fn vital_folder_acted_on(
    find: &ProgramCall<'_>,
    facts: &CommandFacts<'_>,
    acts: impl Fn(&str) -> bool,
) -> Option<String> {
    let end = find.words.iter().position(|word| acts(&word.text))?;
    vital_folder_searched(find, facts, end)
}

/// Returns the vital folder that a `find` starts from, if its first `end` words select nearly every file there.
fn vital_folder_searched(find: &ProgramCall<'_>, facts: &CommandFacts<'_>, end: usize) -> Option<String> {
    let words = &find.words[..end];
    let narrows = words.iter().enumerate().any(|(at, word)| {
        let next = words.get(at + 1).map_or("", |word| &*word.text);
        let matches_all = one_of(&word.text, "-name -iname -path") && next == "*";
        let rare_type = word.text == "-type" && !one_of(next, "f d");
        word.text.starts_with('-') && !matches_all && (rare_type || !one_of(&word.text, BROAD_TESTS))
    });
    if narrows {
        return None;
    }
    let roots = words
        .iter()
        .filter(|word| !one_of(&word.text, "-L -H -P"))
        .take_while(|word| !word.text.starts_with('-'));
    let mut roots: Vec<Arg> = roots.map(|word| word.arg.clone()).collect();
    if roots.is_empty() {
        roots.push(Arg::new("."));
    }
    roots.iter().find_map(|root| vital(root, find, facts))
}

/// Returns the vital folder whose every entry is passed to this call by `find -exec`, `find | xargs` or
/// `ls | xargs`.
fn vital_folder_fed_to(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    if call.is_wrapped_in("find") {
        let find = facts.find_before(call.action)?;
        return vital_folder_acted_on(&find, facts, |word| one_of(word, "-exec -execdir"));
    }
    if !call.is_wrapped_in("xargs") {
        return None;
    }
    let fed = call.argv.iter().find_map(|arg| arg.fed_by.first().copied());
    let source = ProgramCall::of(facts.actions.get(pipe_into(call.action).or(fed)?)?);
    match source.program.as_str() {
        "find" => vital_folder_searched(&source, facts, source.words.len()),
        "ls" | "echo" | "printf" if call.has("-r|-R|--recursive") => source
            .operands()
            .filter(|word| word.arg.all_of.is_some())
            .find_map(|word| vital(word.arg, &source, facts)),
        _ => None,
    }
}

/// Patterns for the commands that erase the device or image file that they are given.
#[rustfmt::skip]
const FORMATTERS: &[&str] = &[
    "mkfs|mkfs.*|mke2fs|mkdosfs|mkntfs|mkexfatfs|mkswap|newfs*|blkdiscard",
    "wipefs -a|--all|-o|--offset !-n|--no-act",
    "sgdisk -Z|-z|-o|--zap*|--clear", "cryptsetup luksFormat|luksErase|erase", "parted .. mklabel|mktable",
    "badblocks -w",
    "nvme format|sanitize", "hdparm --security-erase*",
];

/// Matches a call that formats a disk, and returns the device if it is known.
fn formats_disk(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    if call.fits("diskutil eraseDisk|eraseVolume|zeroDisk|randomDisk|secureErase|partitionDisk|reformat") {
        return when(true);
    }
    if !call.fits_any(FORMATTERS) || call.is_dry_run() {
        return None;
    }
    // Formatting an image file is harmless, but a target that is only known at run time may well be a disk.
    let has_unknown_target =
        call.words.is_empty() || call.operands().last().is_some_and(|word| !word.arg.known);
    call.operands()
        .find_map(|word| disk(Path::new(&word.arg.text), call, facts))
        .or(when(has_unknown_target && !facts.is_text_only))
}

/// Returns the disk device that the call writes to directly, as with `dd of=/dev/sda`.
fn writes_disk(call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let operands = || call.operands().map(|word| PathBuf::from(&word.arg.text));
    let targets: Vec<PathBuf> = match call.program.as_str() {
        "dd" | "dcfldd" | "dc3dd" => {
            call.words.iter().filter_map(|word| word.text.strip_prefix("of=")).map(PathBuf::from).collect()
        }
        "tee" | "shred" | "sponge" | "scrub" | "wipe" => operands().collect(),
        "cp" | "mv" | "install" | "rsync" => operands().last().into_iter().collect(),
        "ddrescue" => operands().nth(1).into_iter().collect(),
        "curl" | "wget" | "pv" | "sort" => call
            .options()
            .values(if call.is("wget") { "O" } else { "o" })
            .map(|arg| arg.text.clone().into())
            .collect(),
        _ => Vec::new(),
    };
    targets.iter().chain(&call.action.redirects_to).find_map(|target| disk(target, call, facts))
}

/// Returns the path `text`, formatted for a message, if it names a disk device or is a symlink to one.
fn disk(text: &Path, call: &ProgramCall<'_>, facts: &CommandFacts<'_>) -> Option<String> {
    let path = call.joined(text)?;
    let written = normalize(&path);
    let leads_to_disk = || {
        path.metadata().is_ok_and(|info| Stat::from(info).is_block_device())
            || path.read_link().is_ok_and(|target| is_disk(&target))
    };
    let is_device = facts.names_disk(&written) || (!facts.is_text_only && leads_to_disk());
    is_device.then(|| facts.show(&written))
}
