//! Tells without reading a rule's patterns that they are not about a program. It is worked out at compile
//! time, since most commands concern no rule and every command pays for finding that out.

/// One bit for how each program's name starts.
#[derive(Clone, Copy)]
pub struct Sieve(u128);

/// How many bytes of a name count. A `*` after them makes no difference.
const START: usize = 3;

impl Sieve {
    /// Of the first token of each pattern, whose alternatives are separated by `|`.
    pub const fn of(patterns: &[&str]) -> Self {
        let (mut bits, mut index) = (0, 0);
        while index < patterns.len() {
            let mut rest = patterns[index].as_bytes();
            loop {
                let mut end = 0;
                while end < rest.len() && !matches!(rest[end], b'|' | b' ') {
                    assert!(end >= START || rest[end] != b'*', "a `*` stands too early in a program's name");
                    end += 1;
                }
                let (name, after) = rest.split_at(end);
                bits |= bit(name);
                let [b'|', more @ ..] = after else { break };
                rest = more;
            }
            index += 1;
        }
        Self(bits)
    }

    /// Never false for a program that one of the patterns names.
    pub fn passes(self, program: &str) -> bool {
        self.0 & bit(program.as_bytes()) != 0
    }
}

const fn bit(name: &[u8]) -> u128 {
    let (mut hash, mut at) = (0, 0);
    while at < name.len() && at < START {
        hash = hash * 31 + name[at] as u32;
        at += 1;
    }
    1 << (hash % u128::BITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_every_program_that_is_named() {
        let sieve = Sieve::of(&["k|oc|kubectl delete|drain", "fsck.*", "gh -f"]);
        for program in ["k", "oc", "kubectl", "fsck.ext4", "gh"] {
            assert!(sieve.passes(program), "{program}");
        }
        assert!(!sieve.passes("drain") && !sieve.passes("ls"));
    }
}
