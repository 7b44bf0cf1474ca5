//! Finds the paths and commands that a Python, JavaScript, Perl or Ruby snippet spells out in its function calls.
//!
//! This only matches tokens and string literals, and does not parse the language. A path that the snippet computes is
//! not found. guard sees such a path only when the code runs.

use rustc_hash::FxHashMap;

use crate::text::matching::{closing_quote, one_of};

/// The most tokens of an argument list or an expression that are read.
const MAX_TOKENS: usize = 48;
/// The most spawned commands that are reported, since each one is checked against every rule.
const MAX_SPAWNS: usize = 200;

// The next lists hold names of functions from all these languages, grouped by what they do with their arguments.
const TREE_REMOVERS: &str =
    "rmtree remove_tree rm_rf rm_r rmSync rmdirSync rm rimraf removeSync emptyDirSync remove_dir";
const WRITERS: &str = "remove unlink unlinkSync rename renameSync truncate truncateSync chmod chmodSync chown writeFile \
    writeFileSync createWriteStream file_put_contents rm_f move delete";
const APPENDERS: &str = "appendFile appendFileSync";
const COPIERS: &str = "copy copy2 copyfile copytree copyFile copyFileSync cp cpSync symlink symlinkSync";
const READERS: &str =
    "open fopen openSync readFile readFileSync file_get_contents read readlines createReadStream";
const SPAWNERS: &str = "system popen Popen run call check_call check_output getoutput exec execSync execFile \
    execFileSync spawn spawnSync shell_exec passthru";
/// The names of modules and functions that may appear in an expression for a path, and that leave the path as it
/// is.
const PATH_HELPERS: &str = "os path Path pathlib join resolve expanduser expandvars expand_path File Dir str require \
    process env environ ENV get getenv f r joinpath abspath realpath";

/// One thing that a snippet does with a path or a command.
#[derive(Debug, PartialEq, Eq)]
pub enum CodeEffect {
    RemoveTree(String),
    Write(String),
    Append(String),
    Read(String),
    Spawn(Vec<String>),
}

/// A token of a snippet: an identifier, the inside of a string, or a punctuation mark.
#[derive(Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Name(&'a str),
    Text(&'a str),
    Mark(char),
}

use Token::{Mark, Name, Text};

/// Splits `code` into tokens, and drops its comments.
pub fn tokens(code: &str) -> Vec<Token<'_>> {
    let (mut found, mut rest) = (Vec::new(), code);
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' | '\'' | '`' => {
                let quote = if rest.starts_with("\"\"\"") || rest.starts_with("'''") {
                    &rest[..3]
                } else {
                    &rest[..1]
                };
                let inside = &rest[quote.len()..];
                let end = closing_quote(inside, quote).unwrap_or(inside.len());
                found.push(Text(&inside[..end]));
                (end + 2 * quote.len()).min(rest.len())
            }
            '/' if rest.starts_with("/*") && found.last().is_none_or(|last| *last == Mark('\n')) => {
                rest.find("*/").map_or(rest.len(), |end| end + 2)
            }
            _ if first == '#' || rest.starts_with("// ") => rest.find('\n').unwrap_or(rest.len()),
            _ if is_name(first) => {
                let end = rest.find(|c| !is_name(c)).unwrap_or(rest.len());
                found.push(Name(&rest[..end]));
                end
            }
            ' ' | '\t' => 1,
            _ => {
                found.push(Mark(first));
                first.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    found
}

/// Splits a function call's arguments at their commas. `tokens` starts just after the function's name. The
/// parentheses are optional, as in Perl and Ruby.
fn arguments<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let bracketed = tokens.first() == Some(&Mark('('));
    let tokens = &tokens[usize::from(bracketed)..tokens.len().min(MAX_TOKENS)];
    let (mut found, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Mark('(' | '[' | '{') => depth += 1,
            Mark(')' | ']' | '}') if depth > 0 => depth -= 1,
            Mark(',') if depth == 0 => found.push(&tokens[std::mem::replace(&mut start, at + 1)..at]),
            Mark(')' | ']' | '}' | ';') | Mark('\n')
                if depth == 0 && !(bracketed && *token == Mark('\n')) =>
            {
                found.push(&tokens[start..at]);
                return found;
            }
            _ => {}
        }
    }
    found.push(&tokens[start..]);
    found
}

/// Returns the path that an expression such as `os.path.join("a", "b")` builds. Returns `None` if it uses anything
/// but literals, known variables and well-known helpers.
fn path(expression: &[Token<'_>], home: &str, constants: &Constants<'_>) -> Option<String> {
    let mut parts = Vec::new();
    for (at, token) in expression.iter().enumerate() {
        let is_member = at > 0 && expression[at - 1] == Mark('.');
        match token {
            Name(name) if !is_member && constants.contains_key(name) => parts.push(constants[name].clone()?),
            Name("home" | "homedir" | "HOME" | "USERPROFILE") | Text("HOME" | "USERPROFILE") => {
                parts.push(home.to_owned())
            }
            Text("os" | "path") if expression.contains(&Name("require")) => {}
            Text(text) if parts.is_empty() => parts.push(expand_home(text, home)),
            Text(text) => parts.push((*text).to_owned()),
            Name(name) if !one_of(name, PATH_HELPERS) => return None,
            _ => {}
        }
    }
    (!parts.is_empty()).then(|| parts.join("/"))
}

/// The variables that a snippet assigns at the start of a statement. A variable has a value only if it is assigned
/// once, to a known path.
type Constants<'a> = FxHashMap<&'a str, Option<String>>;

fn constants<'a>(tokens: &[Token<'a>], home: &str) -> Constants<'a> {
    let mut found = Constants::default();
    for (at, window) in tokens.windows(3).enumerate() {
        let [Name(name), Mark('='), next] = window else { continue };
        let starts_statement =
            at == 0 || matches!(tokens[at - 1], Mark('\n' | ';' | '$') | Name("const" | "let" | "var"));
        if !starts_statement || *next == Mark('=') || one_of(name, "os fs") || is_import(&tokens[at + 2..]) {
            continue;
        }
        let value = statement(&tokens[at + 2..]).and_then(|expression| path(expression, home, &found));
        found.entry(name).and_modify(|known| *known = None).or_insert(value);
    }
    found
}

/// Returns whether the statement at the start of `tokens` is only an import such as `require("path")`.
fn is_import(tokens: &[Token<'_>]) -> bool {
    statement(tokens).is_some_and(|tokens| matches!(tokens, [Name("require"), Mark('('), Text(_), Mark(')')]))
}

/// Returns the tokens up to the end of the statement, or `None` if they build a list or a table, which cannot be a
/// path.
fn statement<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let is_collection = matches!(tokens.first(), Some(Mark('[' | '{' | '(')));
    arguments(tokens).into_iter().next().filter(|_| !is_collection)
}

/// Replaces a leading `~`, `$HOME` or the like in `text` with the path `home`.
fn expand_home(text: &str, home: &str) -> String {
    let spellings =
        ["~", "$HOME", "${HOME}", "$ENV{HOME}", "${process.env.HOME}", "${os.homedir()}", "{Path.home()}"];
    let rest = spellings
        .iter()
        .filter_map(|spelling| text.strip_prefix(spelling))
        .find(|rest| rest.is_empty() || rest.starts_with('/'));
    rest.map_or_else(|| text.to_owned(), |rest| format!("{home}{rest}"))
}

/// Returns the expression that a method is called on, such as `Path("x")` in `Path("x").unlink()`. `before` holds
/// the tokens before the method's name.
fn receiver<'t, 'a>(before: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let before = &before[before.len().saturating_sub(MAX_TOKENS)..];
    let mut depth = 0;
    let start = before.iter().rposition(|token| {
        depth += i32::from(*token == Mark(')')) - i32::from(*token == Mark('('));
        depth < 0 || (depth == 0 && matches!(token, Mark(';' | '\n' | '=' | ',' | ':')))
    });
    &before[start.map_or(0, |at| at + 1)..]
}

/// Returns the commands that a call such as `os.system(…)` or `subprocess.run(…)` starts. A single string is a line of
/// shell, and several strings are a program with its arguments.
fn commands(arguments: &[&[Token<'_>]], home: &str) -> Vec<Vec<String>> {
    let positional = arguments
        .iter()
        .take_while(|argument| matches!(argument.first(), Some(Text(_) | Mark('[') | Name("f"))));
    let words = positional.flat_map(|argument| argument.iter()).filter_map(|token| match token {
        Text(text) => Some((*text).to_owned()),
        Name("f") | Mark(_) => None,
        Name(_) => Some("…".to_owned()),
    });
    let words: Vec<String> = words.collect();
    let is_joined = arguments.first().is_some_and(|first| first.contains(&Mark('+')));
    let line = match &words[..] {
        [line] => line.clone(),
        _ if is_joined => words.concat(),
        [shell, flag, line] if shell.ends_with("sh") && flag == "-c" => line.clone(),
        _ => return vec![words],
    };
    let commands = crate::shell::simple_commands(line.as_bytes()).into_iter();
    commands.map(|words| words.iter().map(|word| expand_home(word, home)).collect()).collect()
}

/// Returns the file operations and the commands that `code` spells out, in order. `home` is the path that `~` means.
pub fn effects(code: &str, home: &str) -> Vec<CodeEffect> {
    let tokens = tokens(code);
    let constants = constants(&tokens, home);
    let (mut found, mut spawns) = (Vec::new(), 0);
    for (at, token) in tokens.iter().enumerate() {
        let (Name(name), Some(Mark('(') | Text(_) | Name(_))) = (token, tokens.get(at + 1)) else { continue };
        let is_method = one_of(name, "write_text write_bytes read_text read_bytes unlink touch");
        if !is_method
            && *name != "write"
            && ![TREE_REMOVERS, WRITERS, APPENDERS, COPIERS, READERS, SPAWNERS]
                .iter()
                .any(|names| one_of(name, names))
        {
            continue;
        }
        let arguments = arguments(&tokens[at + 1..]);
        let argument = |n: usize| arguments.get(n).and_then(|expression| path(expression, home, &constants));
        let on_file_class = at >= 2 && matches!(tokens[at - 2], Name("File" | "IO"));
        if is_method && let Some(path) = path(receiver(&tokens[..at]), home, &constants) {
            found.push(if name.starts_with("read") {
                CodeEffect::Read(path)
            } else {
                CodeEffect::Write(path)
            });
        } else if one_of(name, TREE_REMOVERS) {
            found.extend(argument(0).map(CodeEffect::RemoveTree));
        } else if one_of(name, WRITERS) || (*name == "write" && on_file_class) {
            found.extend(argument(0).map(CodeEffect::Write));
        } else if one_of(name, APPENDERS) {
            found.extend(argument(0).map(CodeEffect::Append));
        } else if one_of(name, COPIERS) {
            found.extend(
                argument(0).map(CodeEffect::Read).into_iter().chain(argument(1).map(CodeEffect::Write)),
            );
        } else if one_of(name, READERS) {
            let mode =
                arguments.iter().skip(1).flat_map(|argument| argument.iter()).find_map(|token| match token {
                    Text(mode) if mode.len() <= 3 && mode.contains(['w', 'a', '+', '>']) => Some(*mode),
                    _ => None,
                });
            // Perl's `open(F, ">", "path")` has the path as its third argument.
            found.extend(argument(0).or_else(|| argument(2)).map(match mode {
                Some(mode) if mode.contains('a') || mode == ">>" => CodeEffect::Append,
                Some(_) => CodeEffect::Write,
                None => CodeEffect::Read,
            }));
        } else if one_of(name, SPAWNERS) && spawns < MAX_SPAWNS {
            let commands =
                commands(&arguments, home).into_iter().filter(|argv| !argv.is_empty()).take(MAX_SPAWNS);
            found.extend(commands.inspect(|_| spawns += 1).map(CodeEffect::Spawn));
        }
    }
    found
}
