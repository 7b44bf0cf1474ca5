//! `guard -c` as an agent's shell, in cases where the real shell or the usual capture is not available.

use crate::common::Scratch;

#[test]
fn what_cannot_be_run_is_not_taken_for_the_shell() {
    let scratch = Scratch::new("mkdir -p one/bash two; touch two/bash");
    scratch.bash("PATH=$PWD/one:$PWD/two:$PATH guard -c 'echo hi'").ok().prints("hi");
}

#[test]
fn static_capture_saves_all_of_a_long_list() {
    // This setup forces static capture: a command that names sudo gets no syscall capture, and the home folder gets no
    // snapshot.
    let scratch =
        Scratch::unprivileged("cd; ln -s $(type -P env) sudo; mkdir d; cd d; seq 20000 | xargs touch");
    scratch
        .bash("cd; guard -c './sudo true; find d -type f -delete'")
        .ok()
        .says("only what the command names");
    let logged = &scratch.bash("cd; guard log --json").ok().json()["operations"][0];
    assert_eq!(logged["counts"]["deleted"], 20_000, "{logged}");
}
