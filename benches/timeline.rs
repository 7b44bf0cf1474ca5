//! Times how long `guard timeline` takes to show the list and the newest diff in a real terminal. It alternates between
//! a store of 100,000 operations and one of 10, and prints the medians.

#[path = "../tests/common/mod.rs"]
mod common;
#[path = "common/figures.rs"]
mod figures;
#[path = "common/history.rs"]
mod history;

use std::time::Instant;

use common::terminal::Terminal;
use common::{GUARD, Scratch};

use figures::{heading, report};

const ROUNDS: usize = 31;

fn main() {
    heading("median, 100,000 operations against 10");
    // The timeline does not list commands that changed nothing. With a history of those, it goes on reading in the
    // background after it has drawn its first frames.
    for (name, padding) in
        [("timeline opens, on changes", "touch first"), ("timeline opens, on idle commands", "true")]
    {
        let [short, long] = [(); 2].map(|()| {
            Scratch::new(&format!(
                "guard exec '{padding}'; for n in {{1..9}}; do guard exec --yes \"echo line$n > file\"; done"
            ))
        });
        history::pad_history(&long.store, 100_000);
        report(name, (0..ROUNDS).map(|_| (seconds_to_open(&short), seconds_to_open(&long))));
    }
}

fn seconds_to_open(scratch: &Scratch) -> f64 {
    let start = Instant::now();
    let mut terminal = Terminal::start(scratch, &[GUARD, "timeline"]);
    terminal.expect("+line9");
    let elapsed = start.elapsed();
    assert_eq!(terminal.send("q").wait(), 0);
    elapsed.as_secs_f64()
}
