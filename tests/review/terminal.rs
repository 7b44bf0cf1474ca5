//! The review at a terminal.

use crate::common::terminal::Terminal;
use crate::common::{GUARD, wait_until};
use crate::{repository, turn};

#[test]
fn one_key_keeps_a_hunk_and_another_undoes_one() {
    let scratch = repository();
    turn(&scratch, "sed -i 's/2/two/; s/8/eight/' a");
    let mut terminal = Terminal::start(&scratch, &[GUARD, "review"]);
    terminal.expect("+two").send("lauy");
    wait_until("the second hunk is undone", || scratch.words("a") == "1 two 3 4 5 6 7 8 9");
    assert_eq!(terminal.send("q").wait(), 0);
    assert_eq!(scratch.pending(), "");
}

#[test]
fn follows_the_agent() {
    let scratch = repository();
    turn(&scratch, "echo one > a");
    let mut terminal = Terminal::start(&scratch, &[GUARD, "review"]);
    terminal.expect("+one");
    turn(&scratch, "echo new > zzz");
    assert_eq!(terminal.expect("zzz").send("q").wait(), 0);
}

#[test]
fn prints_names_and_lines_as_text() {
    let scratch = repository();
    turn(&scratch, "printf '\\033[2Jline\\n' > $'\\033[2Jname'");
    for view in ["--list", "--diff"] {
        assert!(!scratch.guard(&["review", view]).ok().prints("name").stdout.contains('\x1b'));
    }
}
