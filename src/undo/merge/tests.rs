//! Tests the three-way merge on examples, and on random edits whose right result is known.

use fastrand::Rng;

use super::{merge, with_markers};

#[test]
fn keeps_bytes_and_line_ends() {
    let merged = merge(b"\xef\xbb\xbfa\r\nb\r\nc", b"\xef\xbb\xbf\xe9\r\nb\r\nc", b"\xef\xbb\xbfa\r\nb\r\nC");
    assert_eq!(merged.unwrap(), b"\xef\xbb\xbf\xe9\r\nb\r\nC");
}

#[test]
fn refuses_overlaps_and_binary_files() {
    assert_eq!(merge(b"a\nb\n", b"x\nb\n", b"y\nb\n"), None);
    assert_eq!(merge(b"a\nb\n", b"x\nb\n", b"a\ny\n"), None);
    assert_eq!(merge(b"a\n\0\nc\n", b"x\n\0\nc\n", b"a\n\0\ny\n"), None);
}

#[test]
fn takes_out_a_line_beside_a_later_one() {
    let merged =
        merge(b"import a\nimport b\nrun\n", b"import a\nimport b\nimport c\nrun\n", b"import a\nrun\n");
    assert_eq!(merged.unwrap(), b"import a\nimport c\nrun\n");
}

#[test]
fn does_not_move_back_a_line_that_has_been_deleted_since() {
    assert_eq!(merge(b"x\na\nb\nc\n", b"a\nb\nc\n", b"a\nb\nx\nc\n"), None);
}

#[test]
fn refuses_a_line_that_was_put_inside_a_replaced_passage() {
    let wanted = b"top\nreturn\nold\nreturn\n\nend\n\n";
    let base = b"top\nreturn\nnew\n\nreturn\nnewer\n\nreturn\nend\n\n";
    let kept = b"top\nreturn\nnew\n\nreturn\nmine\nnewer\n\nreturn\nend\n\n";
    assert_eq!(merge(base, kept, wanted), None);
}

#[test]
fn markers_use_the_line_ends_of_the_file() {
    let marked = with_markers(b"a\r\nb\r\n", b"x\r\nb\r\n", b"y\r\nb\r\n");
    assert_eq!(marked, b"<<<<<<< now\r\nx\r\n=======\r\ny\r\n>>>>>>> undone\r\nb\r\n");
}

/// A line with an identity. No two lines have the same `id`, even if they have the same text.
#[derive(Debug, Clone, PartialEq)]
struct Line {
    id: usize,
    text: String,
}

/// Generates random texts, and random edits to them.
struct Writer {
    random: Rng,
    written: usize,
}

impl Writer {
    /// Makes a block that, like real code, begins with a unique line and may go on with common ones.
    fn block(&mut self) -> Vec<Line> {
        let length = self.random.usize(1..=3);
        let line = |at: usize| {
            self.written += 1;
            let common = self.random.choice(["}", "", "    return None"]).filter(|_| at > 0);
            Line {
                id: self.written,
                text: common.map_or_else(|| format!("line {}", self.written), Into::into),
            }
        };
        (0..length).map(line).collect()
    }

    /// Inserts, deletes, replaces or moves whole blocks.
    fn edit(&mut self, blocks: &[Vec<Line>]) -> Vec<Vec<Line>> {
        let mut blocks = blocks.to_vec();
        for _ in 0..self.random.usize(1..=2) {
            let at = self.random.usize(..blocks.len());
            match self.random.u8(..4) {
                0 => blocks.insert(at, self.block()),
                1 => drop(blocks.remove(at)),
                2 => blocks[at] = self.block(),
                _ => {
                    let moved = blocks.remove(at);
                    blocks.insert(self.random.usize(..=blocks.len()), moved);
                }
            }
        }
        blocks
    }
}

/// Checks a merge against the origins of the blocks: what the agent added is gone, what it deleted is back, what
/// the user added or deleted stays so, and no block is torn or there twice.
#[test]
fn a_merge_agrees_with_the_origins_of_the_lines_or_refuses() {
    const CASES: u64 = 2000;
    let mut merged_cases = 0;
    for seed in 0..CASES {
        let mut writer = Writer { random: Rng::with_seed(seed), written: 0 };
        let line_end = if seed % 2 == 0 { "\n" } else { "\r\n" };
        let text = |blocks: &[Vec<Line>]| -> String {
            blocks.iter().flatten().map(|line| line.text.clone() + line_end).collect()
        };
        let original: Vec<_> = (0..12).map(|_| writer.block()).collect();
        let agents = writer.edit(&original);
        let users = writer.edit(&agents);
        let [wanted, base, kept] = [&original, &agents, &users].map(|blocks| text(blocks));
        let Some(merged) = merge(base.as_bytes(), kept.as_bytes(), wanted.as_bytes()) else { continue };
        merged_cases += 1;

        let merged = String::from_utf8(merged).unwrap();
        let story = format!("seed {seed}:\n{wanted:?}\n{base:?}\n{kept:?}\n{merged:?}");
        let staying = users.iter().filter(|block| original.contains(block) || !agents.contains(block));
        let returning = original.iter().filter(|block| !agents.contains(block));
        let mut blocks: Vec<_> = staying.chain(returning).cloned().collect();
        let place = |block: &Vec<Line>| merged.find(&(block[0].text.clone() + line_end));
        blocks.sort_by_key(place);
        assert_eq!(merged, text(&blocks), "{story}");

        let comes_first = |blocks: &[Vec<Line>], first: &Vec<Line>, second: &Vec<Line>| {
            let place = |block| blocks.iter().position(|it| it == block);
            place(first).zip(place(second)).map(|(first, second)| first < second)
        };
        let was_moved = |block, from: &[Vec<Line>], to: &[Vec<Line>]| {
            to.iter().any(|other| {
                comes_first(from, block, other).is_some_and(|it| Some(it) != comes_first(to, block, other))
            })
        };
        for (at, first) in blocks.iter().enumerate() {
            for second in &blocks[at + 1..] {
                // The user's order holds unless the agent moved a block, and the original order unless the user did.
                let is_wrong = [(&users, [&original, &agents]), (&original, [&agents, &users])].iter().any(
                    |(order, [from, to])| {
                        comes_first(order, first, second) == Some(false)
                            && !was_moved(first, from, to)
                            && !was_moved(second, from, to)
                    },
                );
                assert!(!is_wrong, "{story}");
            }
        }
    }
    assert!(merged_cases > CASES / 4, "only {merged_cases} merged");
}
