//! An undo leaves shared caches such as `~/.cache` alone, unless the command or the user names them.

use crate::common::Scratch;

/// Sets up `tool.sh`, which changes a cache. The cache's path is only in the script, and not in the command that runs
/// it.
const TOOL: &str = "mkdir -p ~/.cache/tool; echo old > ~/.cache/tool/log; echo a > a
    echo 'cd ~/.cache/tool; date +%N > package; rm -f log' > tool.sh";

#[test]
fn undoing_an_install_leaves_the_cache() {
    let scratch = Scratch::new(TOOL);
    scratch.agent("sh tool.sh; echo dependency >> a");
    scratch.run("rollback").ok().says("but for shared caches");
    assert_eq!(scratch.user("cat a; ls ~/.cache/tool"), "a\npackage");
}

#[test]
fn a_command_that_touched_only_a_cache_is_passed_over() {
    for verb in ["rollback", "undo"] {
        let scratch = Scratch::new(TOOL);
        scratch.agent("echo bad > a");
        scratch.agent("sh tool.sh");
        scratch.run(verb).ok();
        assert_eq!(scratch.user("cat a; ls ~/.cache/tool"), "a\npackage");
        scratch.refuses(verb).says("nothing to");
    }
}

#[test]
fn path_rolls_a_cache_back() {
    let scratch = Scratch::new(TOOL);
    let id = scratch.agent("sh tool.sh");
    scratch.refuses(&format!("rollback {id}")).says("--path");
    scratch.run("rollback --path ../home/.cache/tool").ok();
    assert_eq!(scratch.user("ls ~/.cache/tool"), "log");
}

#[test]
fn a_cache_that_the_command_named_comes_back() {
    for command in [
        "rm -r ~/.cache/tool",
        "rm -r \"$HOME\"/.cache/*",
        "cd ~/.cache && rm -r tool",
        "bash -c 'echo new > ~/.cache/tool/log'",
        "c=~/.cache; rm -r $c/tool",
        "rm ~/.cache/tool/$(echo gol | rev)",
        "dd if=a of=$HOME/.cache/tool/log",
        "cd ../home; rm -r .cache",
        "rm -f ~/.cache/tool/{log,{1..40}}",
    ] {
        let scratch = Scratch::new(TOOL);
        scratch.agent(command);
        scratch.run("rollback").ok();
        assert_eq!(scratch.user("cat ~/.cache/tool/log"), "old", "{command}");
    }
}

#[test]
fn a_named_cache_that_has_changed_since_blocks_nothing() {
    let scratch = Scratch::new(TOOL);
    scratch.agent("echo bad > a; echo one >> ~/.cache/tool/log");
    scratch.user("echo two >> ~/.cache/tool/log");
    scratch.run("rollback").ok().says("skipped").says("part of");
    assert_eq!(scratch.user("cat a ~/.cache/tool/log"), "a\nold\none\ntwo");
}
