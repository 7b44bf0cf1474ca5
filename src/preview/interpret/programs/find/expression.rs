//! Parses `find`'s command line into its options and an expression tree.

use std::fs::Metadata;
use std::time::{SystemTime, UNIX_EPOCH};

use regex_lite::Regex;

use crate::platform::Stat;
use crate::preview::Arg;
use crate::preview::tools::regex::{self, Flavor};
use crate::shell::MAX_NESTING;
use crate::text::pattern::Pattern;

/// A node of `find`'s expression: an operator, a test such as `-name`, or an action such as `-delete`.
pub enum Expression {
    /// Expressions that are joined by `-a`, or by no operator.
    All(Vec<Expression>),
    /// Expressions that are joined by `-o`.
    Any(Vec<Expression>),
    /// Expressions that are joined by commas. The last one gives the value.
    Each(Vec<Expression>),
    Not(Box<Expression>),
    Constant(bool),
    Name(Pattern),
    Path(Pattern),
    Regex(Regex),
    Type(Vec<u8>),
    Empty,
    Metadata(Box<dyn Fn(&Metadata) -> bool>),
    Newer(Arg),
    /// A test that the preview does not evaluate, such as `-readable`.
    Unknown,
    Prune,
    Quit,
    Delete,
    /// Prints the path, followed by this byte. `None` is a format that the preview does not compute, as with `-printf`.
    Print(Option<u8>),
    /// Runs the command with this index in [`Search::commands`].
    Run(usize),
}

/// A command that `-exec`, `-execdir`, `-ok` or `-okdir` runs.
pub struct Execution {
    pub argv: Vec<Arg>,
    /// Whether the command runs once on all the matches, as with `-exec … {} +`.
    pub batched: bool,
    /// Whether the command runs in each match's own folder, as with `-execdir`.
    pub in_folder: bool,
}

/// Everything on a `find` command line apart from its expression: where and how it walks, and what it runs.
#[derive(Default)]
pub struct Search {
    pub roots: Vec<Arg>,
    pub commands: Vec<Execution>,
    /// The files that `-fprint`, `-fprint0`, `-fprintf` and `-fls` write.
    pub output_files: Vec<Arg>,
    pub follows_roots: bool,
    pub follows_links: bool,
    /// Whether a folder's contents are visited before the folder itself, as with `-depth` and `-delete`.
    pub contents_first: bool,
    pub one_filesystem: bool,
    pub min_depth: usize,
    pub max_depth: Option<usize>,
    pub deletes: bool,
    pub prints: bool,
    /// Whether part of the command line could not be parsed, so that the matches are unknown.
    pub is_unclear: bool,
}

/// A recursive-descent parser over `find`'s arguments.
struct Reader<'a> {
    rest: &'a [Arg],
    search: Search,
    /// The syntax of `-regex`, or `None` after a `-regextype` that the preview does not support.
    flavor: Option<Flavor>,
    /// Whether `-daystart` was given. Tests on a file's age are then not evaluated.
    from_midnight: bool,
}

pub fn parse(args: &[Arg]) -> (Search, Expression) {
    let mut reader =
        Reader { rest: args, search: Search::default(), flavor: Some(Flavor::Emacs), from_midnight: false };
    reader.read_roots();
    let mut expression = reader.list(0);
    while !reader.rest.is_empty() {
        // This is an unmatched `)`. Parsing continues, so that any `-exec` after it is still found.
        reader.search.is_unclear = true;
        reader.rest = &reader.rest[1..];
        reader.list(0);
    }
    let search = &mut reader.search;
    if !search.prints && !search.deletes && search.commands.is_empty() && search.output_files.is_empty() {
        search.prints = true;
        expression = Expression::All(vec![expression, Expression::Print(Some(b'\n'))]);
    }
    (reader.search, expression)
}

impl Expression {
    /// Returns whether the expression is just `-delete`, with no test that could spare a file.
    pub fn deletes_everything(&self) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| matches!(part, Self::Delete | Self::Constant(true))),
            _ => false,
        }
    }
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<&'a Arg> {
        self.rest.split_off_first()
    }

    fn eat(&mut self, words: &[&str]) -> bool {
        self.rest.first().is_some_and(|first| words.iter().any(|word| first.text == *word))
            && self.next().is_some()
    }

    fn read_roots(&mut self) {
        while let Some(first) = self.rest.first() {
            match first.bytes() {
                b"-H" => self.search.follows_roots = true,
                b"-L" => (self.search.follows_roots, self.search.follows_links) = (true, true),
                b"-E" => self.flavor = Some(Flavor::Extended),
                b"-D" => drop(self.next()),
                b"-P" | b"--" | [b'-', b'O', ..] => {}
                b"(" | b"!" | [b'-', _, ..] => break,
                _ => self.search.roots.push(first.clone()),
            }
            self.next();
        }
        if self.search.roots.is_empty() {
            self.search.roots.push(Arg::new("."));
        }
    }

    /// Reads one or more `part`s that are separated by any of `signs`, and combines them with `join`.
    fn joined(
        &mut self,
        signs: &[&str],
        join: fn(Vec<Expression>) -> Expression,
        part: impl Fn(&mut Self) -> Expression,
    ) -> Expression {
        let mut parts = vec![part(self)];
        while self.eat(signs) {
            parts.push(part(self));
        }
        if parts.len() == 1 { parts.remove(0) } else { join(parts) }
    }

    /// Reads a whole expression, up to a `)` or the end. `depth` counts the enclosing parentheses.
    fn list(&mut self, depth: usize) -> Expression {
        self.joined(&[","], Expression::Each, |this| {
            this.joined(&["-o", "-or"], Expression::Any, |this| this.all(depth))
        })
    }

    /// Reads tests and actions that are joined by `-a` or by no operator.
    fn all(&mut self, depth: usize) -> Expression {
        let mut parts = Vec::new();
        while self
            .rest
            .first()
            .is_some_and(|first| ![")", ",", "-o", "-or"].iter().any(|end| first.text == *end))
        {
            if self.eat(&["-a", "-and"]) {
                continue;
            }
            let mut negated = false;
            while self.eat(&["!", "-not"]) {
                negated = !negated;
            }
            let part = if depth < MAX_NESTING && self.eat(&["("]) {
                self.search.is_unclear |= self.rest.is_empty();
                let inner = self.list(depth + 1);
                self.eat(&[")"]).then_some(inner)
            } else {
                self.primary()
            };
            self.search.is_unclear |= part.is_none();
            let part = part.unwrap_or(Expression::Unknown);
            parts.push(if negated { Expression::Not(Box::new(part)) } else { part });
        }
        Expression::All(parts)
    }

    /// Reads one test, action or option. Returns `None` if it cannot be parsed.
    fn primary(&mut self) -> Option<Expression> {
        let name = str::from_utf8(self.next()?.value()?.strip_prefix(b"-")?).ok()?;
        let search = &mut self.search;
        match name {
            "depth" | "d" => search.contents_first = true,
            "xdev" | "mount" => search.one_filesystem = true,
            "follow" => (search.follows_roots, search.follows_links) = (true, true),
            "daystart" => self.from_midnight = true,
            "true" | "noleaf" | "warn" | "nowarn" | "ignore_readdir_race" | "noignore_readdir_race" => {}
            "false" => return Some(Expression::Constant(false)),
            "empty" => return Some(Expression::Empty),
            "prune" => return Some(Expression::Prune),
            "quit" => return Some(Expression::Quit),
            "readable" | "writable" | "executable" | "nouser" | "nogroup" => {
                return Some(Expression::Unknown);
            }
            "delete" => {
                (search.deletes, search.contents_first) = (true, true);
                return Some(Expression::Delete);
            }
            "print" | "print0" | "ls" => {
                search.prints = true;
                return Some(Expression::Print(match name {
                    "print" => Some(b'\n'),
                    "print0" => Some(0),
                    _ => None,
                }));
            }
            "exec" | "execdir" | "ok" | "okdir" => return Some(self.command(name.ends_with("dir"))),
            _ => {
                let value = self.next()?;
                return self.with_value(name, value);
            }
        }
        Some(Expression::Constant(true))
    }

    /// Reads the command after `-exec` or a relative, up to its `;` or `+`. `in_folder` is set for `-execdir` and
    /// `-okdir`.
    fn command(&mut self, in_folder: bool) -> Expression {
        let ends = |at: usize| {
            self.rest[at].text == ";" || self.rest[at].text == "+" && at > 0 && self.rest[at - 1].text == "{}"
        };
        let (argv, rest) =
            self.rest.split_at((0..self.rest.len()).find(|&at| ends(at)).unwrap_or(self.rest.len()));
        self.rest = rest;
        let end = self.next();
        self.search.is_unclear |= end.is_none();
        let batched = end.is_some_and(|end| end.text == "+") && !in_folder;
        self.search.commands.push(Execution { argv: argv.to_vec(), batched, in_folder });
        Expression::Run(self.search.commands.len() - 1)
    }

    /// Parses an option, test or action that takes one value, such as `-maxdepth 2`. Returns `None` if it cannot be
    /// parsed.
    fn with_value(&mut self, name: &str, value: &Arg) -> Option<Expression> {
        match name {
            "maxdepth" => self.search.max_depth = Some(value.lossy().parse().ok()?),
            "mindepth" => self.search.min_depth = value.lossy().parse().ok()?,
            "regextype" => self.flavor = Flavor::named(&value.lossy()),
            "fprint" | "fprint0" | "fls" | "fprintf" => {
                self.search.output_files.push(value.clone());
                self.rest = self.rest.get(usize::from(name == "fprintf")..)?;
            }
            "printf" => {
                self.search.prints = true;
                return Some(Expression::Print(None));
            }
            "files0-from" => return None,
            _ => return Some(self.test(name, value).unwrap_or(Expression::Unknown)),
        }
        Some(Expression::Constant(true))
    }

    /// Parses a test such as `-name '*.o'`. Returns `None` if the preview cannot evaluate it.
    fn test(&self, name: &str, value: &Arg) -> Option<Expression> {
        let (bytes, text) = (value.value()?, value.lossy());
        Some(match name {
            "name" | "iname" => Expression::Name(Pattern::plain(bytes, name == "iname")),
            "path" | "ipath" | "wholename" | "iwholename" => {
                Expression::Path(Pattern::plain(bytes, name.starts_with('i')))
            }
            "regex" | "iregex" => {
                Expression::Regex(regex::compile(bytes, self.flavor?, name == "iregex", true)?)
            }
            "type" if bytes.iter().all(|letter| b"fdl,".contains(letter)) => Expression::Type(bytes.to_vec()),
            "newer" => Expression::Newer(value.clone()),
            "links" => numeric_test(&text, |metadata| Stat::from(metadata).links.into())?,
            "inum" => numeric_test(&text, |metadata| Stat::from(metadata).ino.into())?,
            "uid" => numeric_test(&text, |metadata| Stat::from(metadata).uid.into())?,
            "gid" => numeric_test(&text, |metadata| Stat::from(metadata).gid.into())?,
            "size" => {
                let units = [('c', 1), ('w', 2), ('b', 512), ('k', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)];
                let suffixed =
                    units.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(*suffix)?, *unit)));
                let (number, unit) = suffixed.unwrap_or((&text, 512));
                numeric_test(number, move |metadata| metadata.len().div_ceil(unit).into())?
            }
            "mtime" | "atime" | "ctime" | "mmin" | "amin" | "cmin" if !self.from_midnight => {
                let now = i128::from(SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs());
                let (which, in_days, at_most) =
                    (name.as_bytes()[0], name.ends_with("time"), text.starts_with('-'));
                numeric_test(&text, move |metadata| {
                    let stat = Stat::from(metadata);
                    let time = match which {
                        b'm' => stat.mtime.0,
                        b'a' => last_read(metadata),
                        _ => stat.ctime / 1_000_000_000,
                    };
                    let age = now - i128::from(time);
                    // find rounds an age in days down, and an age in minutes up.
                    if in_days { age.div_euclid(86_400) } else { age.div_euclid(60) + i128::from(!at_most) }
                })?
            }
            "perm" => {
                let (sign, bits) =
                    (*bytes.first()?, u32::from_str_radix(text.trim_start_matches(['-', '/']), 8).ok()?);
                Expression::Metadata(Box::new(move |metadata| match sign {
                    b'-' => Stat::from(metadata).mode & bits == bits,
                    b'/' => bits == 0 || Stat::from(metadata).mode & bits != 0,
                    _ => Stat::from(metadata).mode & 0o7777 == bits,
                }))
            }
            _ => return None,
        })
    }
}

/// Builds a test that compares `measure` with `text`, which is `+N` for more than N, `-N` for less, or `N` for equal.
fn numeric_test(text: &str, measure: impl Fn(&Metadata) -> i128 + 'static) -> Option<Expression> {
    let wanted = text.starts_with('+').cmp(&text.starts_with('-'));
    let number: i128 = text.trim_start_matches(['+', '-']).parse().ok()?;
    Some(Expression::Metadata(Box::new(move |metadata| measure(metadata).cmp(&number) == wanted)))
}

/// Returns the file's access time, in seconds since 1970.
fn last_read(metadata: &Metadata) -> i64 {
    let since = metadata.accessed().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    since.map_or(0, |since| since.as_secs() as i64)
}
