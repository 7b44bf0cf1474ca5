//! Command-line options, read the way `getopt_long` reads them.

use super::arg::Arg;

/// A program's arguments, sorted into options and operands.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Each option in order, under the first name of its group, with its value.
    pub given: Vec<(String, Option<Arg>)>,
    pub operands: Vec<Arg>,
    /// How many operands stood before `--`, if there was one.
    pub before_dashes: Option<usize>,
}

/// Whether an option takes a value. An attached value must be part of the same word, as in `-i.bak`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TakesValue {
    Nothing,
    Value,
    AttachedValue,
}

impl Options {
    /// Reads `args`, which leave out the program's name.
    ///
    /// `syntax` lists groups of synonyms, such as `"r|R|recursive t|target-directory= i|in-place?"`.
    /// A group ending in `=` takes a value, and one ending in `?` takes it only when attached. With a
    /// leading `+`, options end at the first operand. Short options may be bundled and long ones
    /// abbreviated. An option that is not listed is a flag under its own name.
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
                    let (name, takes) = look_up(syntax, &long[..equals.unwrap_or(long.len())], true);
                    let value = match equals {
                        Some(at) => Some(arg.tail(at + 3)),
                        None if takes == TakesValue::Value => rest.next().cloned(),
                        None => None,
                    };
                    options.given.push((name, value));
                }
                [b'-', letters @ ..] if !letters.is_empty() => {
                    // Reading stops at an unresolved `$` or backtick, since what follows is source text and not
                    // option letters.
                    let resolved = letters.iter().take_while(|&&byte| arg.known || !b"$`".contains(&byte));
                    // Repeats of a letter are capped. `-ff` can differ from `-f`, but no program counts much
                    // further.
                    let mut times = [0_usize; 256];
                    for (at, letter) in resolved.enumerate() {
                        times[usize::from(*letter)] += 1;
                        if times[usize::from(*letter)] > 4 {
                            continue;
                        }
                        let (name, takes) = look_up(syntax, &[*letter], false);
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

    /// Whether any of these options, separated by spaces, was given.
    pub fn has(&self, names: &str) -> bool {
        self.last_of(names).is_some()
    }

    /// Which of these options, separated by spaces, was given last.
    pub fn last_of(&self, names: &str) -> Option<&str> {
        self.given
            .iter()
            .rev()
            .map(|(name, _)| name.as_str())
            .find(|name| names.split(' ').any(|n| n == *name))
    }

    /// The last value given to an option.
    pub fn value(&self, name: &str) -> Option<&Arg> {
        self.given.iter().rev().filter(|(given, _)| given == name).find_map(|(_, value)| value.as_ref())
    }

    /// Every value given to an option.
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Arg> {
        self.given.iter().filter(move |(given, _)| given == name).filter_map(|(_, value)| value.as_ref())
    }

    /// Whether nothing was given but these options, separated by spaces.
    pub fn only(&self, names: &str) -> bool {
        self.given.iter().all(|(given, _)| names.split(' ').any(|name| name == given))
    }
}

/// Returns each option of a syntax string, with its names and with whether it takes a value.
fn groups(syntax: &str) -> impl Iterator<Item = (&str, TakesValue)> {
    syntax.trim_start_matches('+').split_whitespace().map(|group| {
        match (group.strip_suffix('='), group.strip_suffix('?')) {
            (Some(names), _) => (names, TakesValue::Value),
            (_, Some(names)) => (names, TakesValue::AttachedValue),
            _ => (group, TakesValue::Nothing),
        }
    })
}

/// What the option of exactly this name takes, if the syntax lists it.
pub fn takes(syntax: &str, name: &str) -> Option<TakesValue> {
    groups(syntax).find(|(names, _)| names.split('|').any(|known| known == name)).map(|(_, takes)| takes)
}

fn look_up(syntax: &str, written: &[u8], long: bool) -> (String, TakesValue) {
    let find = |matches: &dyn Fn(&[u8]) -> bool| {
        groups(syntax).find(|(names, _)| {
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
