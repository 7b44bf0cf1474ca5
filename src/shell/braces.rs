//! Brace expansion: `{a,b}` and `{1..9}`.

use super::{MAX_NESTING, Part, Word, push_bare};

/// How many bytes and parts the words of one expansion may hold together.
const MAX_ATOMS: usize = 2_000_000;

#[derive(Clone, Copy)]
enum Atom<'a> {
    Byte(u8),
    Part(&'a Part),
}

pub fn has_braces(word: &[Part]) -> bool {
    let has =
        |test: fn(&[u8]) -> bool| word.iter().any(|part| matches!(part, Part::Bare(text) if test(text)));
    has(|text| text.contains(&b'{'))
        && has(|text| text.contains(&b',') || text.windows(2).any(|pair| pair == b".."))
}

/// Expands the braces in a word. Returns `None` if that would give more than `most` words.
pub fn expand(word: &[Part], most: usize) -> Option<Vec<Word>> {
    let mut atoms = Vec::new();
    for part in word {
        match part {
            Part::Bare(text) => atoms.extend(text.iter().map(|&byte| Atom::Byte(byte))),
            _ => atoms.push(Atom::Part(part)),
        }
    }
    let mut expander = BraceExpander { most, fuel: MAX_ATOMS };
    let expanded = expander.expand(&atoms, 0)?;
    let rebuild = |atoms: Vec<Atom<'_>>| {
        let mut word = Word::new();
        for atom in atoms {
            match atom {
                Atom::Byte(byte) => push_bare(&mut word, &[byte]),
                Atom::Part(part) => word.push(part.clone()),
            }
        }
        word
    };
    expander.spend(expanded.len().checked_mul(weight(word) / 16)?)?;
    Some(expanded.into_iter().map(rebuild).collect())
}

/// Estimates the cost of copying the quoted parts of a word.
fn weight(word: &[Part]) -> usize {
    let of_part = |part: &Part| match part {
        Part::Bare(text) | Part::Quoted(text) => text.len(),
        Part::DoubleQuoted(inner) => 16 + weight(inner),
        Part::Array(words) => words.iter().map(|word| 16 + weight(word)).sum(),
        Part::Expansion(_) => 16,
    };
    word.iter().map(of_part).sum()
}

struct BraceExpander {
    most: usize,
    fuel: usize,
}

impl BraceExpander {
    fn spend(&mut self, atoms: usize) -> Option<()> {
        self.fuel = self.fuel.checked_sub(atoms)?;
        Some(())
    }

    fn expand<'a>(&mut self, atoms: &[Atom<'a>], depth: usize) -> Option<Vec<Vec<Atom<'a>>>> {
        if depth > MAX_NESTING {
            return None;
        }
        let mut words = vec![Vec::new()];
        let (mut done, mut at) = (0, 0);
        while at < atoms.len() {
            let Some((choices, length)) = self.group(&atoms[at..], depth)? else {
                at += 1;
                continue;
            };
            words = self.product(&words, &atoms[done..at], &choices)?;
            at += length;
            done = at;
        }
        self.product(&words, &atoms[done..], &[Vec::new()])
    }

    fn product<'a>(
        &mut self,
        starts: &[Vec<Atom<'a>>],
        middle: &[Atom<'a>],
        ends: &[Vec<Atom<'a>>],
    ) -> Option<Vec<Vec<Atom<'a>>>> {
        let mut words = Vec::with_capacity(starts.len().checked_mul(ends.len()).filter(|n| *n <= self.most)?);
        for start in starts {
            for end in ends {
                self.spend(1 + start.len() + middle.len() + end.len())?;
                words.push([start, middle, end].concat());
            }
        }
        Some(words)
    }

    /// Reads the brace group at the start of `atoms`, and returns its alternatives and its length. The inner
    /// `None` means that no group starts there.
    fn group<'a>(&mut self, atoms: &[Atom<'a>], depth: usize) -> Option<Option<(Vec<Vec<Atom<'a>>>, usize)>> {
        if !matches!(atoms[0], Atom::Byte(b'{')) {
            return Some(None);
        }
        let (mut open, mut cuts) = (0, vec![0]);
        for (at, atom) in atoms.iter().enumerate().skip(1) {
            self.spend(1)?;
            match atom {
                Atom::Byte(b'{') => open += 1,
                Atom::Byte(b'}') if open > 0 => open -= 1,
                Atom::Byte(b',') if open == 0 => cuts.push(at),
                Atom::Byte(b'}') if cuts.len() == 1 => {
                    let Some((items, count)) = sequence(&atoms[1..at]) else { return Some(None) };
                    if count > self.most as u128 {
                        return None;
                    }
                    let bytes = |item: String| {
                        self.spend(item.len()).map(|()| item.bytes().map(Atom::Byte).collect())
                    };
                    return Some(Some((items.map(bytes).collect::<Option<_>>()?, at + 1)));
                }
                Atom::Byte(b'}') => {
                    cuts.push(at);
                    let mut choices = Vec::new();
                    for cut in cuts.windows(2) {
                        choices.extend(self.expand(&atoms[cut[0] + 1..cut[1]], depth + 1)?);
                    }
                    return Some(Some((choices, at + 1)));
                }
                _ => {}
            }
        }
        Some(None)
    }
}

/// The items of `1..9`, `a..z` or `01..10..2`, and how many they are.
fn sequence(atoms: &[Atom<'_>]) -> Option<(impl Iterator<Item = String> + use<>, u128)> {
    let character =
        |atom: &Atom<'_>| if let Atom::Byte(byte) = atom { Some(char::from(*byte)) } else { None };
    let text: String = atoms.iter().map(character).collect::<Option<_>>().filter(|_| atoms.len() < 100)?;
    let (first, rest) = text.split_once("..")?;
    let (last, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let step = i128::from(step.parse::<i64>().ok()?).abs().max(1);
    let (from, to, letters) =
        match (first.parse::<i64>(), last.parse::<i64>(), first.as_bytes(), last.as_bytes()) {
            (Ok(from), Ok(to), ..) => (i128::from(from), i128::from(to), false),
            (.., &[from], &[to]) if from.is_ascii_alphabetic() && to.is_ascii_alphabetic() => {
                (from.into(), to.into(), true)
            }
            _ => return None,
        };
    let padded = [first, last]
        .iter()
        .map(|end| end.trim_start_matches('-'))
        .any(|end| end.len() > 1 && end.starts_with('0'));
    let width = if padded { first.len().max(last.len()) } else { 0 };
    let count = (to - from).abs() / step + 1;
    let values = (0..count).map(move |index| from + index * step * (to - from).signum());
    let show = move |value: i128| {
        if letters { char::from(value as u8).to_string() } else { format!("{value:0width$}") }
    };
    Some((values.map(show), count.unsigned_abs()))
}
