//! Parses command-line options the way `getopt_long` does.
//!
//! # Option strings
//!
//! An *option string* describes the options of one program. It has one entry for each option, and spaces separate
//! the entries. Names are written without dashes: one letter is a short option, and a longer name is a long option.
//!
//! ```text
//! f|force       -f and --force are the same flag
//! o|output=     takes a value: -o FILE, -oFILE, --output FILE or --output=FILE
//! i|in-place?   takes a value only in the same word: -i.bak or --in-place=.bak
//! +n= v         with a leading +, options end at the first operand, as in `nice -n 5 rm -r x`
//! ```
//!
//! Short options may be bundled (`-rf`), and long options may be abbreviated (`--rec`). An option that the string
//! does not list is read as a flag under its own name, so a flag needs an entry only for its synonyms and
//! abbreviations to be recognised.
//!
//! # Looking options up
//!
//! A parsed option is stored under the first name of its entry. With the option string `"r|R|recursive f|force"`,
//! `rm -R` and `rm --recursive` both give `options.has("r")`. [`Options::has`], [`Options::last_of`] and
//! [`Options::only`] take several names separated by spaces, so `options.has("r f")` means "`-r` or `-f` was given".

use super::arg::Arg;

/// The most repeats of one letter that are kept from a bundle such as `-vvvvv`.
const MAX_REPEATS: usize = 4;

/// A program's arguments, sorted into options and operands.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Each option in the order given, with its value. The name is the first of the option's synonyms, without
    /// dashes.
    pub given: Vec<(String, Option<Arg>)>,
    pub operands: Vec<Arg>,
    /// The number of operands before `--`, or `None` if there was no `--`.
    pub before_dashes: Option<usize>,
}

/// Whether an option takes a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TakesValue {
    Nothing,
    /// The option needs a value, in the same word or in the next. An option string marks it with `=`.
    Value,
    /// The option takes a value only in the same word, as in `-i.bak`. An option string marks it with `?`.
    AttachedValue,
}

/// Whether an option was written with one dash or with two.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Short,
    Long,
}

impl Options {
    /// Parses `args`, which leave out the program's name. `syntax` is an option string such as
    /// `"r|R|recursive t|target-directory="`, as described at the top of this file.
    pub fn parse(args: &[Arg], syntax: &str) -> Self {
        let (stops_at_operand, syntax) =
            syntax.strip_prefix('+').map_or((false, syntax), |rest| (true, rest));
        let mut options = Self::default();
        let mut rest = args.iter();
        while let Some(arg) = rest.next() {
            match arg.bytes() {
                b"--" => {
                    options.before_dashes = Some(options.operands.len());
                    break;
                }
                [b'-', b'-', long @ ..] => {
                    let equals = long.iter().position(|&byte| byte == b'=');
                    let (name, takes) = look_up(syntax, &long[..equals.unwrap_or(long.len())], Form::Long);
                    let value = match equals {
                        Some(at) => Some(arg.tail("--".len() + at + "=".len())),
                        None if takes == TakesValue::Value => rest.next().cloned(),
                        None => None,
                    };
                    options.given.push((name, value));
                }
                [b'-', letters @ ..] if !letters.is_empty() => {
                    // In a word such as `-r$FLAGS` whose variable is unknown, the text from the `$` or backtick on
                    // is shell source and not option letters.
                    let resolved = letters.iter().take_while(|&&byte| arg.known || !b"$`".contains(&byte));
                    // Repeats of a letter are capped, since a word may be huge. `-ff` can differ from `-f`, but no
                    // program gives a meaning to many more repeats.
                    let mut times = [0_usize; 256];
                    for (at, letter) in resolved.enumerate() {
                        times[usize::from(*letter)] += 1;
                        if times[usize::from(*letter)] > MAX_REPEATS {
                            continue;
                        }
                        let (name, takes) = look_up(syntax, &[*letter], Form::Short);
                        let value = match takes {
                            TakesValue::Nothing => None,
                            _ if at + 1 < letters.len() => Some(arg.tail(at + 2)),
                            TakesValue::Value => rest.next().cloned(),
                            TakesValue::AttachedValue => None,
                        };
                        options.given.push((name, value));
                        if takes != TakesValue::Nothing {
                            break;
                        }
                    }
                }
                _ => {
                    options.operands.push(arg.clone());
                    if stops_at_operand {
                        break;
                    }
                }
            }
        }
        options.operands.extend(rest.cloned());
        options
    }

    /// Returns whether any of the options in `names` was given. The names are separated by spaces.
    pub fn has(&self, names: &str) -> bool {
        self.last_of(names).is_some()
    }

    /// Returns whichever of the options in `names` was given last. The names are separated by spaces.
    pub fn last_of(&self, names: &str) -> Option<&str> {
        self.given
            .iter()
            .rev()
            .map(|(name, _)| name.as_str())
            .find(|name| names.split(' ').any(|n| n == *name))
    }

    /// Returns the last value that was given to the option `name`.
    pub fn value(&self, name: &str) -> Option<&Arg> {
        self.given.iter().rev().filter(|(given, _)| given == name).find_map(|(_, value)| value.as_ref())
    }

    /// Returns every value that was given to the option `name`, in order.
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Arg> {
        self.given.iter().filter(move |(given, _)| given == name).filter_map(|(_, value)| value.as_ref())
    }

    /// Returns whether every option that was given is in `names`. The names are separated by spaces.
    pub fn only(&self, names: &str) -> bool {
        self.given.iter().all(|(given, _)| names.split(' ').any(|name| name == given))
    }
}

/// Splits an option string into its entries. Each entry gives its names, such as `o|output`, and whether it takes a
/// value.
fn entries(syntax: &str) -> impl Iterator<Item = (&str, TakesValue)> {
    syntax.trim_start_matches('+').split_whitespace().map(|group| {
        match (group.strip_suffix('='), group.strip_suffix('?')) {
            (Some(names), _) => (names, TakesValue::Value),
            (_, Some(names)) => (names, TakesValue::AttachedValue),
            _ => (group, TakesValue::Nothing),
        }
    })
}

/// Returns whether the option `name` takes a value, or `None` if the option string `syntax` does not list it.
/// Abbreviations do not count.
pub fn takes(syntax: &str, name: &str) -> Option<TakesValue> {
    entries(syntax).find(|(names, _)| names.split('|').any(|known| known == name)).map(|(_, takes)| takes)
}

/// Finds an option as it was written on the command line, without its dashes, in the option string `syntax`. Returns
/// the first of its synonyms, and whether it takes a value.
fn look_up(syntax: &str, written: &[u8], form: Form) -> (String, TakesValue) {
    let long = form == Form::Long;
    let find = |matches: &dyn Fn(&[u8]) -> bool| {
        entries(syntax).find(|(names, _)| {
            names.split('|').any(|name| (name.len() > 1) == long && matches(name.as_bytes()))
        })
    };
    let abbreviated = || find(&|name| long && !written.is_empty() && name.starts_with(written));
    match find(&|name| name == written).or_else(abbreviated) {
        Some((names, takes)) => (names.split('|').next().unwrap_or(names).to_owned(), takes),
        None => (String::from_utf8_lossy(written).into_owned(), TakesValue::Nothing),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str, syntax: &str) -> String {
        let args: Vec<_> = line.split(' ').map(Arg::new).collect();
        let options = Options::parse(&args, syntax);
        let given = options.given.iter().map(|(name, value)| match value {
            Some(value) => format!("{name}={}", value.lossy()),
            None => name.clone(),
        });
        let operands = options.operands.iter().map(|operand| format!("<{}>", operand.lossy()));
        given.chain(operands).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn reads_bundles_values_and_abbreviations() {
        let syntax = "r|R|recursive o|output= i|in-place?";
        assert_eq!(read("-Ruo out a --rec", syntax), "r u o=out r <a>");
        assert_eq!(read("--out=x --output y -oz", syntax), "o=x o=y o=z");
        assert_eq!(read("-i a -i.bak - -- -r", syntax), "i i=.bak <a> <-> <-r>");
        assert_eq!(read("-n 5 rm -r x", "+n="), "n=5 <rm> <-r> <x>");
    }
}
