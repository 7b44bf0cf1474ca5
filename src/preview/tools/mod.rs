//! What well-known programs do to files.

mod archives;
mod copying;
mod editors;
mod files;
mod filters;
pub mod format;
mod git;
pub mod regex;
mod rsync;
mod tool;

pub use tool::{Tool, Writing};

use super::{Arg, Options};

type Model = fn(&mut Tool<'_>, &[Arg]);

/// Programs that change no files, and whose output is not worked out.
const READERS: &str = "arch b2sum base32 basenc cal cksum cmp column comm df diff dig dir du expand expr factor fmt \
    fold free getconf getent groups hexdump host hostname id join jq locale locate logname lsblk lscpu lsof md5 md5sum \
    nl nproc nslookup numfmt od paste pgrep pidof ping pr printenv ps pstree readlink rev sha1sum sha224sum sha256sum \
    sha384sum sha512sum shasum sleep stat strings sum tac tsort tty uname unexpand uptime users vdir w wc whereis \
    which who whoami yes zcat zgrep bzcat xzcat cut date file clear true false";

/// The model of a program. A file of the same name outside the system's folders is some other program.
pub fn model_of(program: &Arg) -> Option<Model> {
    let folder = program.value()?.strip_suffix(program.name().as_bytes())?;
    let folders = ["", "/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/local/bin/", "/opt/homebrew/bin/"];
    folders.iter().find(|known| known.as_bytes() == folder)?;
    reader(program.name()).or_else(|| writer(program.name()))
}

pub fn only_reads(name: &str) -> bool {
    reader(name).is_some()
}

/// Whether a program's operands could show in the predicted changes.
pub fn changes_operands(argv: &[Arg]) -> bool {
    let Some((program, args)) = argv.split_first() else { return false };
    match program.name() {
        "sed" | "gsed" | "perl" | "ruby" | "awk" | "gawk" => Options::parse(args, "i|in-place?").has("i"),
        "sort" | "curl" | "wget" => false,
        name => writer(name).is_some(),
    }
}

fn reader(name: &str) -> Option<Model> {
    Some(match name {
        "echo" => format::echo,
        "printf" => |tool, args| tool.output = format::printf(args),
        "seq" => format::seq,
        "basename" => format::basename,
        "dirname" => format::dirname,
        "realpath" => filters::realpath,
        "ls" => filters::ls,
        "cat" => filters::cat,
        "head" | "tail" => filters::head_or_tail,
        "grep" | "egrep" | "fgrep" => filters::grep,
        "tr" => filters::tr,
        "rg" => |tool, args| tool.reads_unless(args, "pre=", "pre"),
        "tree" | "base64" | "less" | "more" => |tool, args| tool.reads_unless(args, "o|output=", "o O"),
        _ if READERS.split(' ').any(|reader| reader == name) => |tool, _| tool.status = None,
        _ => return None,
    })
}

fn writer(name: &str) -> Option<Model> {
    Some(match name {
        "rm" | "unlink" => files::rm,
        "rmdir" => files::rmdir,
        "mkdir" => files::mkdir,
        "mkfifo" => files::mkfifo,
        "touch" => files::touch,
        "truncate" => files::truncate,
        "shred" => files::shred,
        "chmod" | "chown" | "chgrp" => files::change_metadata,
        "mv" => copying::mv,
        "cp" => copying::cp,
        "install" => copying::install,
        "ln" | "link" => copying::ln,
        "rsync" => rsync::rsync,
        "tee" | "sponge" => editors::tee,
        "dd" => editors::dd,
        "sed" | "gsed" => editors::sed,
        "perl" | "ruby" => editors::perl,
        "awk" | "gawk" | "mawk" => editors::awk,
        "sort" => editors::sort,
        "uniq" => editors::uniq,
        "curl" => editors::curl,
        "wget" => editors::wget,
        "tar" | "gtar" | "bsdtar" => archives::tar,
        "gzip" | "gunzip" | "pigz" | "bzip2" | "bunzip2" | "xz" | "unxz" | "zstd" | "unzstd" => {
            archives::compress
        }
        "git" => git::git,
        _ => return None,
    })
}
