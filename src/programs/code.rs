//! Finds where a shell or an interpreter gets the code that it runs.
//!
//! The top of `options.rs` explains strings such as `"+o="`, which describe a program's options.

use super::arg::Arg;
use super::options::Options;
use super::{find, shells};

/// Where a program gets its code: from its arguments, from a file, or from stdin.
pub enum CodeSource {
    /// The arguments that hold the code.
    Inline(Vec<Arg>),
    File(Arg),
    Stdin,
}

/// Returns where `program` gets its code, or `None` if it runs no code with these arguments.
pub fn code_source(program: &str, args: &[Arg]) -> Option<CodeSource> {
    let shell = |syntax| (Options::parse(args, syntax), "", "n version");
    let starts_with = |subcommand: &str| args.first().is_some_and(|first| first.text == subcommand);
    // The value of `code_option` is code, and with any of `no_script_options` no script is read.
    let (options, code_option, no_script_options) = match program {
        "eval" => return Some(CodeSource::Inline(args.to_vec())),
        "deno" if starts_with("eval") => return Some(CodeSource::Inline(args[1..].to_vec())),
        "deno" | "bun" if starts_with("run") => (Options::parse(&args[1..], "+"), "", ""),
        "awk" | "gawk" | "mawk" => {
            let options = find(program).read(args);
            let code = options.value("e").or(options.operands.first()).cloned();
            return (!options.has("f")).then(|| CodeSource::Inline(code.into_iter().collect()));
        }
        "source" | "." => shell("+"),
        name if shells::is_shell(name) => shell(shells::OPTIONS),
        name => {
            let interpreting = find(name).interprets?;
            (find(name).read(args), interpreting.code_option, interpreting.no_script_options)
        }
    };
    let first = options.operands.first().cloned();
    if !code_option.is_empty() && options.has(code_option) {
        // In `node -pe CODE`, both `-p` and `-e` take code. The parser reads "e" as the value of `-p`, so the real
        // code is the first operand.
        let bundled = |code: &Arg| if code.text == "e" { first.clone() } else { Some(code.clone()) };
        return Some(CodeSource::Inline(options.values(code_option).filter_map(bundled).collect()));
    }
    match first {
        _ if options.has(no_script_options) || options.has("help") => None,
        Some(script) if shells::is_shell(program) && options.has("c") => {
            Some(CodeSource::Inline(vec![script]))
        }
        Some(_) if shells::is_shell(program) && options.has("s") => Some(CodeSource::Stdin),
        Some(file) if !["-", "/dev/stdin", "/dev/fd/0"].iter().any(|stdin| file.text == *stdin) => {
            Some(CodeSource::File(file))
        }
        _ => Some(CodeSource::Stdin),
    }
}
