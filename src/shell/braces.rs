//! Performs bash's brace expansion, which turns `x{a,b}` into `xa xb`, and `{1..3}` into `1 2 3`.

use super::{MAX_NESTING, Part, Word, push_bare};

/// The most [`Atom`]s that the expansion of one word may scan and copy. This bounds both time and memory.
const MAX_ATOMS: usize = 2_000_000;

/// Copying this many bytes of a word's parts costs about as much as copying one atom.
const BYTES_PER_ATOM: usize = 16;

/// Text of this length or more between two braces is not read as a sequence such as `1..9`.
const MAX_SEQUENCE_TEXT: usize = 100;

/// One unit of a word. It is either an unquoted byte, which may be a brace or a comma, or a whole quoted string or `$`
/// expansion, in which braces mean nothing.
#[derive(Clone, Copy)]
enum Atom<'a> {
    Byte(u8),
    Part(&'a Part),
}

/// The error for an expansion that would give too many words, take too much work or nest too deeply.
struct TooLarge;

/// One brace group, such as `{a,b}` or `{1..3}`.
struct Group<'a> {
    /// The texts that replace the group, with any nested groups already expanded.
    alternatives: Vec<Vec<Atom<'a>>>,
    /// The number of atoms that the group spans, including its braces.
    length: usize,
}

/// Returns whether a word may contain a brace group. This is a cheap test that lets most words skip [`expand`].
pub fn has_braces(word: &[Part]) -> bool {
    let has =
        |test: fn(&[u8]) -> bool| word.iter().any(|part| matches!(part, Part::Bare(text) if test(text)));
    has(|text| text.contains(&b'{'))
        && has(|text| text.contains(&b',') || text.windows(2).any(|pair| pair == b".."))
}

/// Expands the braces in a word. Returns `None` if that would give more than `max_words` words, take too much work or
/// nest too deeply.
pub fn expand(word: &[Part], max_words: usize) -> Option<Vec<Word>> {
    let mut atoms = Vec::new();
    for part in word {
        match part {
            Part::Bare(text) => atoms.extend(text.iter().map(|&byte| Atom::Byte(byte))),
            _ => atoms.push(Atom::Part(part)),
        }
    }
    let mut expander = BraceExpander { max_words, atoms_left: MAX_ATOMS };
    let expanded = expander.expand(&atoms, 0).ok()?;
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
    expander.spend(expanded.len().checked_mul(weight(word) / BYTES_PER_ATOM)?).ok()?;
    Some(expanded.into_iter().map(rebuild).collect())
}

/// Estimates the cost, in bytes, of copying the parts of a word.
fn weight(word: &[Part]) -> usize {
    let of_part = |part: &Part| match part {
        Part::Bare(text) | Part::Quoted(text) => text.len(),
        Part::DoubleQuoted(inner) => BYTES_PER_ATOM + weight(inner),
        Part::Array(words) => words.iter().map(|word| BYTES_PER_ATOM + weight(word)).sum(),
        Part::Expansion(_) => BYTES_PER_ATOM,
    };
    word.iter().map(of_part).sum()
}

/// The limits that apply while one word is expanded.
struct BraceExpander {
    max_words: usize,
    atoms_left: usize,
}

impl BraceExpander {
    /// Counts `atoms` against [`MAX_ATOMS`], and fails if that limit is exceeded.
    fn spend(&mut self, atoms: usize) -> Result<(), TooLarge> {
        self.atoms_left = self.atoms_left.checked_sub(atoms).ok_or(TooLarge)?;
        Ok(())
    }

    /// Expands every group in `atoms`, and returns the resulting words. `depth` counts the enclosing groups.
    fn expand<'a>(&mut self, atoms: &[Atom<'a>], depth: usize) -> Result<Vec<Vec<Atom<'a>>>, TooLarge> {
        if depth > MAX_NESTING {
            return Err(TooLarge);
        }
        let mut words = vec![Vec::new()];
        let (mut done, mut at) = (0, 0);
        while at < atoms.len() {
            let Some(group) = self.group(&atoms[at..], depth)? else {
                at += 1;
                continue;
            };
            words = self.product(&words, &atoms[done..at], &group.alternatives)?;
            at += group.length;
            done = at;
        }
        self.product(&words, &atoms[done..], &[Vec::new()])
    }

    /// Returns every word that consists of one of `starts`, then `middle`, then one of `ends`.
    fn product<'a>(
        &mut self,
        starts: &[Vec<Atom<'a>>],
        middle: &[Atom<'a>],
        ends: &[Vec<Atom<'a>>],
    ) -> Result<Vec<Vec<Atom<'a>>>, TooLarge> {
        let count =
            starts.len().checked_mul(ends.len()).filter(|count| *count <= self.max_words).ok_or(TooLarge)?;
        let mut words = Vec::with_capacity(count);
        for start in starts {
            for end in ends {
                self.spend(1 + start.len() + middle.len() + end.len())?;
                words.push([start, middle, end].concat());
            }
        }
        Ok(words)
    }

    /// Reads the brace group at the start of `atoms`. Returns `None` if no group starts there, as with `{a}` or an
    /// unclosed `{`, which bash leaves as text.
    fn group<'a>(&mut self, atoms: &[Atom<'a>], depth: usize) -> Result<Option<Group<'a>>, TooLarge> {
        if !matches!(atoms[0], Atom::Byte(b'{')) {
            return Ok(None);
        }
        // `delimiters` holds the positions of the group's own braces and commas.
        let (mut nested_braces, mut delimiters) = (0, vec![0]);
        for (at, atom) in atoms.iter().enumerate().skip(1) {
            self.spend(1)?;
            match atom {
                Atom::Byte(b'{') => nested_braces += 1,
                Atom::Byte(b'}') if nested_braces > 0 => nested_braces -= 1,
                Atom::Byte(b',') if nested_braces == 0 => delimiters.push(at),
                Atom::Byte(b'}') if delimiters.len() == 1 => {
                    let Some((items, count)) = sequence(&atoms[1..at]) else { return Ok(None) };
                    if count > self.max_words as u128 {
                        return Err(TooLarge);
                    }
                    let mut alternatives = Vec::new();
                    for item in items {
                        self.spend(item.len())?;
                        alternatives.push(item.bytes().map(Atom::Byte).collect());
                    }
                    return Ok(Some(Group { alternatives, length: at + 1 }));
                }
                Atom::Byte(b'}') => {
                    delimiters.push(at);
                    let mut alternatives = Vec::new();
                    for pair in delimiters.windows(2) {
                        alternatives.extend(self.expand(&atoms[pair[0] + 1..pair[1]], depth + 1)?);
                    }
                    return Ok(Some(Group { alternatives, length: at + 1 }));
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

/// Parses a sequence such as `1..9`, `a..z` or `01..10..2`, and returns its items and their count. The items are
/// generated lazily, so that the caller can refuse a huge count first.
fn sequence(atoms: &[Atom<'_>]) -> Option<(impl Iterator<Item = String> + use<>, u128)> {
    let character =
        |atom: &Atom<'_>| if let Atom::Byte(byte) = atom { Some(char::from(*byte)) } else { None };
    let text: String =
        atoms.iter().map(character).collect::<Option<_>>().filter(|_| atoms.len() < MAX_SEQUENCE_TEXT)?;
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
