//! `guard diff --patch` prints a patch that `git apply` takes.

use crate::common::Scratch;

/// Checks that the patch for `command` turns a copy of the old workspace into the new one, and back again.
#[track_caller]
fn applies(setup: &str, command: &str) {
    let scratch = Scratch::new(&format!("{setup}; cp -a . ../before; cp -a . ../copy"));
    scratch.did(command);
    scratch.bash("guard diff --patch > ../patch").ok();
    let list =
        "list() { (cd $1; find . ! -type d \\( -type l -o -perm -100 \\) -printf '%y %p %l\\n' | sort); }";
    let same = |other: &str| format!("diff -r --no-dereference . {other} && diff <(list .) <(list {other})");
    scratch
        .bash(&format!("{list}; cd ../copy; cat -v ../patch; git apply ../patch && {}", same("../ws")))
        .ok();
    scratch.bash(&format!("{list}; cd ../copy; git apply -R ../patch && {}", same("../before"))).ok();
}

#[test]
fn keeps_every_byte() {
    applies(
        r"printf 'one\r\n\ttwo' > crlf; printf '\0\1' > bin; seq 9000 | gzip > big.gz; cp bin gone; printf 'caf\xe9\n' > latin",
        r"printf 'one\r\n\t2' > crlf; printf '\0\2' > bin; seq 9999 | gzip > big.gz; rm gone; printf '\e[2J\n' >> latin
          head -c 5000 /dev/urandom | cat <(printf '\0') - > made",
    );
}

#[test]
fn takes_any_name() {
    applies(
        r#"for name in 'a b' $'tab\t' 'q"\' $'caf\xe9' 日本 $'new\nline' ' b/x'; do mkdir -p ' b'; echo 1 > "$name"; done"#,
        r#"for name in $'tab\t' 'q"\' $'caf\xe9' $'new\nline' ' b/x'; do echo 2 >> "$name"; done
           mv 'a b' 'c d'; mv 日本 plain; touch 'empty one'"#,
    );
}

#[test]
fn has_modes_links_and_empty_files() {
    applies(
        "echo s > s; echo x > x; chmod +x x; ln -s s l; touch empty; echo p > private; echo f > filled",
        "chmod +x s; echo more >> x; ln -sf x l; rm empty; chmod 600 private; : > filled; ln -s nowhere made",
    );
}

#[test]
fn spells_out_moved_folders() {
    applies(
        "mkdir -p d/sub d/other; for f in d/a d/b d/c d/sub/e d/other/f; do echo $f > $f; done",
        "mv d e; echo more >> e/a; rm e/b; echo n > e/new; mv e/sub e/renamed",
    );
}

#[test]
fn survives_names_that_change_hands() {
    let scratch = Scratch::new("for f in a b new old file link; do echo $f > $f; done; cp -a . ../copy");
    scratch.did("mv a t; mv b a; mv t b; mv new old; echo again > new; rm file; mkdir file; echo in > file/in; ln -sf a link");
    scratch.bash("guard diff --patch | git -C ../copy apply && diff -r --no-dereference . ../copy").ok();
}

#[test]
fn is_not_cut_short_and_is_rooted_at_the_workspace() {
    let scratch = Scratch::new(
        "git init -q; mkdir sub; echo a > sub/a; git add .; git commit -qm one; git clone -q . ../copy",
    );
    scratch.did("for n in {1..150}; do echo $n > f$n; done; git mv sub/a sub/b; echo x > ../outside");
    scratch.bash("cd sub; guard diff --patch > ../../patch").ok().says("1 change outside the workspace");
    scratch.bash("git -C ../copy apply ../patch && diff -r -x .git . ../copy").ok();
}

#[test]
fn fails_when_it_lacks_a_file() {
    let scratch = Scratch::new("echo old > a");
    scratch.did("rm a");
    scratch.run("trash empty --yes").ok();
    scratch.run("diff --patch").exits(1).says("left out: a: the old content is no longer saved");
}

#[test]
fn leaves_out_an_edit_between_two_operations_where_it_can() {
    let scratch = Scratch::new("seq 20 | tee apart > across; cp -a . ../copy");
    scratch.did("sed -i s/^2$/first/ apart across");
    scratch.bash("sed -i s/^10$/hers/ apart across").ok();
    scratch.did("sed -i s/^12$/second/ apart; sed -i s/^hers$/hers2/ across");
    let applied = scratch.bash("guard diff --since 1h --patch | git -C ../copy apply").ok();
    assert!(!applied.says("the part for across also holds").stderr.contains("apart"));
    scratch.bash("cmp across ../copy/across && sed s/hers/10/ apart | cmp - ../copy/apart").ok();
}
