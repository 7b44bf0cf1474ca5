//! Lists the programs that are trusted to change no files, and the programs that the `strict` profile asks about
//! instead of denying.
//!
//! [`ProgramCall::fits`] explains patterns such as `"git stash list !-c"`.

use std::path::Path;

use super::call::ProgramCall;
use crate::preview::{self, Arg};
use crate::text::matching::one_of;

/// The programs that change files only through a redirect or an output option, both of which the preview sees.
const READ_ONLY: &str = "ls dir tree pwd cd pushd popd dirs echo printf cat tac head tail wc nl grep egrep fgrep find \
    sort uniq cut tr paste join comm column fold rev diff cmp file stat du df basename dirname realpath readlink which type \
    whereis whoami id groups uname date cal uptime ps pgrep free nproc printenv env locale seq sleep wait true false : test [ [[ \
    (( expr let jq od xxd hexdump strings base64 md5sum sha1sum sha256sum sha512sum cksum shasum export unset set shopt local \
    declare typeset readonly read shift exit return break continue command hash tty yes lsblk lsof getent";

/// Patterns for the read-only uses of programs that can also write.
#[rustfmt::skip]
const READ_ONLY_FORMS: &[&str] = &[
    "git status|diff|log|show|blame|shortlog|describe|rev-parse|rev-list|ls-files|ls-tree|cat-file|merge-base|show-ref|check-ignore|grep|version !-c|--config-env|-O|--open-files-in-pager|--ext-diff",
    "git branch|tag|remote|reflog $ !-c|-d|-D|-m|-M|-u|--unset-upstream|--set-upstream-to|--edit-description",
    "git stash|worktree list !-c", "git config --get*|-l|--list", "git $ --version",
    "rg !--pre|--hostname-bin", "fd|fdfind !-x|-X|--exec*", "hostname $", "guard check|log|show|diff",
];

/// Patterns for the options with which a read-only program writes a file or starts a program that the preview does not
/// predict.
const WRITING_FORMS: &[&str] =
    &["sort --compress-program", "tree -o|-R", "file -C|--compile", "git stash --output"];

/// The programs that the `strict` profile asks about instead of denying.
const ASKED: &str = "rm rmdir unlink mv cp ln mkdir mktemp touch chmod chown chgrp truncate tee dd sed awk gawk mawk patch install \
    rsync tar zip unzip gzip gunzip xxd tree file git guard";

/// The package managers that can start a program, as in `npx ls`. Such a program never counts as read-only, since it
/// comes from the project instead of PATH, and packages may be installed first.
const PROJECT_RUNNERS: &str = "npx bunx pnpx npm pnpm yarn bun uv poetry pipenv pdm hatch bundle";

const SYSTEM_BINS: &[&str] =
    &["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"];

/// Returns whether the program is taken from PATH or from a system folder. `./ls` may be anything, so it does not
/// count as `ls`.
pub fn is_on_path(call: &ProgramCall<'_>) -> bool {
    call.argv.first().is_none_or(|program| {
        let folder = Path::new(&program.text).parent().filter(|folder| !folder.as_os_str().is_empty());
        program.known && folder.is_none_or(|folder| SYSTEM_BINS.iter().any(|bin| folder == Path::new(bin)))
    })
}

/// Returns whether the program is trusted to change no files, as `ls` and `git status` are. Callers must still check
/// the predicted changes, which include redirects and output options such as `sort -o`.
pub fn is_read_only(call: &ProgramCall<'_>) -> bool {
    let does_more = WRITING_FORMS.iter().any(|form| call.fits(form))
        || (call.is("xxd") && names_two_files(call))
        || call.is_wrapped_in(PROJECT_RUNNERS);
    call.argv.is_empty()
        || (is_on_path(call)
            && !does_more
            && (call.is(READ_ONLY) || READ_ONLY_FORMS.iter().any(|form| call.fits(form))))
}

/// Returns whether xxd is given a second file, which it would write to. xxd's options are whole words with one dash,
/// not bundles of letters.
fn names_two_files(xxd: &ProgramCall<'_>) -> bool {
    let valued = xxd
        .words
        .iter()
        .filter(|word| one_of(&word.text, "-c -cols -g -groupsize -l -len -n -name -o -s -seek -R"));
    let plain = xxd.words.iter().filter(|word| word.is_operand());
    plain.count() > valued.count() + 1
}

/// Returns whether the `strict` profile asks about this program instead of denying it.
pub fn is_asked(call: &ProgramCall<'_>) -> bool {
    is_on_path(call) && call.is(ASKED)
}

/// Patterns for the commands that only inspect a server.
#[rustfmt::skip]
const INSPECTIONS: &[&str] = &[
    "systemctl status|is-*|list-*|show|cat", "journalctl !--vacuum-*|--rotate", "docker|podman ps|images|logs|inspect|stats",
    "ss|netstat|w|who|last|lscpu|lsb_release", "ip * $", "* $ --version",
];

/// Returns whether a line of shell that is sent to another machine changes nothing there.
pub fn is_reading_line(line: &str) -> bool {
    let actions = preview::actions_inside(&Arg::new("host"), ["sh", "-c", line].map(Arg::new).into());
    actions.iter().all(|action| {
        let call = ProgramCall::of(action);
        let writes = call.has("-delete|-o|--output|-fprint*")
            || action.redirects_to.iter().any(|path| !path.starts_with("/dev"));
        (is_read_only(&call) || call.fits_any(INSPECTIONS)) && !writes && !line.contains(">>")
    })
}
