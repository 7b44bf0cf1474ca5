//! Models of what well-known programs do to files.
//!
//! A *model* is a function that takes a program's arguments, and applies the program's effects to the simulated disk
//! through a [`ToolRun`]. Models test options by name, as in `options.has("r f")` for `-r` or `-f`. The names come
//! from the program's row in `programs/table/`, and the top of `programs/options.rs` explains the notation.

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

pub use tool::{ToolRun, WriteMode};

use super::Arg;
use crate::programs::{self, FileEffect};

type Model = fn(&mut ToolRun<'_>, &[Arg]);

/// Returns whether the program is taken from PATH or from a system folder. A file of the same name elsewhere, such
/// as a project's `./test`, is some other program.
pub fn is_system_program(program: &Arg) -> bool {
    let folder = program.value().and_then(|path| path.strip_suffix(program.name().as_bytes()));
    let folders = ["", "/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/local/bin/", "/opt/homebrew/bin/"];
    folders.iter().any(|known| Some(known.as_bytes()) == folder)
}

/// Returns the function that predicts what `program` does to files, if guard has one.
pub fn model_of(program: &Arg) -> Option<Model> {
    reader(program.name()).or_else(|| writer(program.name())).filter(|_| is_system_program(program))
}

pub fn only_reads(name: &str) -> bool {
    reader(name).is_some()
}

/// Returns whether the program called `name` has a model and can write files, at least with some options.
pub fn may_write(name: &str) -> bool {
    writer(name).is_some()
        || matches!(programs::find(name).files, FileEffect::ReadsUnless(_))
        || programs::find(name).usual_name() == "find"
}

/// Returns whether the program in `argv` changes the files that its operands name, so that the predicted changes depend
/// on those operands.
pub fn changes_operands(argv: &[Arg]) -> bool {
    let Some((program, args)) = argv.split_first() else { return false };
    let row = programs::find(program.name());
    match row.usual_name() {
        "sed" | "perl" | "ruby" | "awk" => row.read(args).has("i"),
        "sort" | "curl" | "wget" => false,
        _ => writer(program.name()).is_some(),
    }
}

/// Returns the model of a program that only reads.
fn reader(name: &str) -> Option<Model> {
    let row = programs::find(name);
    if matches!(row.files, FileEffect::Reads | FileEffect::ReadsUnless(_)) {
        return Some(read_only);
    }
    Some(match row.usual_name() {
        "echo" => format::echo,
        "printf" => |tool, args| tool.output = format::printf(args),
        "seq" => format::seq,
        "basename" => format::basename,
        "dirname" => format::dirname,
        "realpath" => filters::realpath,
        "readlink" => filters::readlink,
        "ls" => filters::ls,
        "cat" => filters::cat,
        "head" => filters::head_or_tail,
        "grep" => filters::grep,
        "tr" => filters::tr,
        _ => return None,
    })
}

/// Predicts a program that only reads, and whose output is not worked out.
fn read_only(tool: &mut ToolRun<'_>, args: &[Arg]) {
    tool.status = None;
    if let FileEffect::ReadsUnless(options) = programs::find(tool.name).files
        && tool.options(args).has(options)
    {
        tool.not_modelled();
    }
}

/// Returns the model of a program that can change files.
fn writer(name: &str) -> Option<Model> {
    let row = programs::find(name);
    if row.files == FileEffect::Deletes {
        return Some(files::delete_operands);
    }
    Some(match row.usual_name() {
        "rm" => files::rm,
        "rmdir" => files::rmdir,
        "mkdir" => files::mkdir,
        "mkfifo" => files::mkfifo,
        "touch" => files::touch,
        "truncate" => files::truncate,
        "shred" => files::shred,
        "chmod" => files::change_metadata,
        "mv" => copying::mv,
        "cp" => copying::cp,
        "install" => copying::install,
        "ln" => copying::ln,
        "rsync" => rsync::rsync,
        "tee" => editors::tee,
        "dd" => editors::dd,
        "sed" => editors::sed,
        "perl" | "ruby" => editors::perl,
        "awk" => editors::awk,
        "sort" => editors::sort,
        "uniq" => editors::uniq,
        "curl" => editors::curl,
        "wget" => editors::wget,
        "tar" => archives::tar,
        "gzip" => archives::compress,
        "git" => git::git,
        _ => return None,
    })
}
