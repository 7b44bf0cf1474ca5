//! A command that exceeds the preview's size limits is never allowed, and a large but ordinary command is within them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::check_all;
use crate::common::{GUARD, Scratch, finish};

#[test]
fn past_a_cap_nothing_is_allowed() {
    let nest = |open: &str, close: &str| format!("{}true{}", open.repeat(5000), close.repeat(5000));
    let commands = [
        nest("echo $(", ")"),
        nest("( ", " )"),
        nest("{ ", "; }"),
        nest("if true; then ", "; fi"),
        nest("echo \"${x:-", "}\""),
        nest("echo $((", "))"),
        nest("eval ", ""),
        nest("nice ", ""),
        format!("[[ {} a ]]", "! ".repeat(50_000)),
        format!("echo {}", "a".repeat(5 << 20)),
        "true;".repeat(200_000),
        format!("echo {}", r"a\a".repeat(200_000)),
        format!("echo {}", "{a,b}".repeat(40)),
        "echo {1..9999999999}".into(),
        "f() { f; }; f".into(),
        "git -c alias.a=a a".into(),
        format!("x=ab; {}", "x=$x$x; ".repeat(60)),
        "echo 'open".into(),
        "bash -c 'if'".into(),
        "echo \0".into(),
    ];
    for (command, report) in commands.iter().zip(check_all(&Scratch::new(""), &commands)) {
        assert!(report["parsed"] == false && report["verdict"] != "allow", "{command:.40}");
    }
}

#[test]
fn big_honest_commands_are_read() {
    let body = "if (a) { b(`c`, \"${d\", '$(e'); } // <<E\n".repeat(20_000);
    let commands = [
        format!("cat > new <<'END'\n{body}END"),
        format!("git commit -m \"$(cat <<'END'\n{body}END\n)\""),
        format!("cat > new <<END\n{}END", "cost \\$5 (plain) text\n".repeat(20_000)),
        format!("{}true", "true && ".repeat(500)),
        format!("while read -r f; do echo $f; done <<END\n{}END", "a/long/name\n".repeat(20_000)),
        "while true; do sleep 1; done".into(),
        "until curl -s localhost; do sleep 1; done".into(),
    ];
    for (command, report) in commands.iter().zip(check_all(&Scratch::new(""), &commands)) {
        assert!(
            report["parsed"] == true && report["verdict"] == "allow",
            "{command:.40}: {}",
            report["reasons"]
        );
    }
}

#[test]
fn names_are_bytes() {
    let scratch = Scratch::new(r"touch $'\xff1' $'\xff2' $'\xfe1'");
    let command = OsStr::from_bytes(b"rm \xff?");
    let report = finish(scratch.detached(GUARD).args(["check", "--json"]).arg(command), b"").json();
    assert_eq!(crate::list(&report["changes"]).len(), 2, "{report}");
}
