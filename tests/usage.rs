//! What `guard --help` prints.

mod common;

use common::Scratch;

#[test]
fn help_names_the_main_commands() {
    Scratch::new("").guard(&["--help"]).ok().prints("exec").prints("rollback");
}
