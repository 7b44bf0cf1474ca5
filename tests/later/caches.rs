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
        "rm -r ~/.cache/k=v/../tool",
        "cd ../home; rm -r .cache",
        "rm -f ~/.cache/tool/{log,{1..40}}",
    ] {
        let scratch = Scratch::new(&format!("{TOOL}; mkdir ~/.cache/k=v"));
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

#[test]
#[cfg(target_os = "linux")]
fn a_cache_that_the_command_line_of_guard_run_names_comes_back() {
    let scratch = Scratch::new(TOOL);
    scratch.user("guard run -- rm -r ~/.cache/tool");
    scratch.run("rollback").ok();
    assert_eq!(scratch.user("cat ~/.cache/tool/log"), "old");
}

#[test]
fn a_secret_is_not_stored_as_a_path_in_a_cache() {
    let scratch = Scratch::new(TOOL);
    let token = format!("ghp_{}", "a1B2".repeat(9));
    scratch.agent(&format!("cd ~/.cache/tool; rm log; true --token={token}"));
    scratch.bash(&format!("grep -r {token} ../store")).exits(1);
}
