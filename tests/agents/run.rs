//! `guard run` adjusts the arguments of an agent that would otherwise work where guard cannot record it.

use crate::common::Scratch;

/// Makes a project with a fake `codex`, which prints its arguments, or the text `help` when it is given `--help`.
fn with_codex(help: &str) -> Scratch {
    Scratch::new(&format!(
        r#"printf '%s\n' '#!/bin/sh' '[ "$1" = --help ] && echo {help} || echo "[$*]"' > codex; chmod +x codex"#
    ))
}

#[test]
fn codex_is_kept_from_its_shared_server() {
    let scratch = with_codex("--no-daemon");
    scratch.guard(&["run", "--", "./codex", "resume"]).ok().prints("[--no-daemon resume]");
    scratch.guard(&["run", "--", "./codex", "--remote=x"]).ok().prints("[--remote=x]").says("cannot record");
    with_codex("older").guard(&["run", "--", "./codex", "resume"]).ok().prints("[resume]");
}
