//! The table's rows for wrappers: programs whose job is to start another program, on this machine or on another.
//!
//! [`Program`] explains a row. The top of `programs/options.rs` explains option strings such as
//! `"f|force o|output="`. In `.wraps(1, "p")`, the command follows one operand, and with `-p` no command is started.

use crate::programs::program::{Program, program};

#[rustfmt::skip]
pub const ROWS: &[Program] = &[
    program(
        "sudo",
        "+u|user= g|group= h|host= p|prompt= C|close-from= D|chdir= R|chroot= r|role= t|type= U|other-user= \
         T|command-timeout= i|login s|shell E preserve-env? e|edit l|list v|validate V|version K",
    ).wraps(0, "e l v V K"),
    program("doas", "+u= a= C=").wraps(0, "C L"),
    program("pkexec", "+u|user=").wraps(0, ""),
    program("su runuser", "c|command|session-command= s|shell= g|group= G= w= u|user= l|login").wraps(0, ""),
    program("env genv", "+u|unset= C|chdir= S|split-string= a|argv0= P= i|ignore-environment").wraps(0, ""),
    program("cross-env", "+").wraps(0, ""),
    program("chroot", "+userspec= groups= skip-chdir u= g= G=").wraps(1, ""),
    program("time", "+f|format= o|output= a|append").wraps(0, ""),
    program("timeout gtimeout", "+s|signal= k|kill-after=").wraps(1, ""),
    program("nice", "+n|adjustment=").wraps(0, ""),
    program("ionice", "+c|class= n|classdata= p|pid P|pgid u|uid").wraps(0, "p P u"),
    program("nohup setsid busybox toybox command unbuffer", "+").wraps(0, "v V list install"),
    program("chronic", "+").wraps(0, ""),
    program("caffeinate", "+t= w=").wraps(0, ""),
    program("taskset", "+p|pid").wraps(1, "p"),
    program("chrt", "+p|pid T= P= D=").wraps(1, "p"),
    program("stdbuf", "+i|input= o|output= e|error=").wraps(0, ""),
    program("flock", "+w|wait|timeout= E|conflict-exit-code=").wraps(1, ""),
    program("watch", "+n|interval= q|equexit= d|differences? x|exec").wraps(0, ""),
    program("sshpass", "+p= f= d= P=").wraps(0, ""),
    program("ssh", "+B= b= c= D= E= e= F= I= i= J= L= l= m= O= o= P= p= Q= R= S= W= w=").wraps(1, "G V Q O"),
    program("adb", "").leading("s= t= H= P= L=").subcommands(&[("shell exec-out", "+e=")]).runs_line_remotely("shell exec-out", 0, ""),
    program("hdc sdb", "").leading("s= t=").subcommands(&[("shell", "+")]).runs_line_remotely("shell", 0, ""),
    program("run-as", "+user=").wraps(1, ""),
    program("pssh parallel-ssh pdsh clush", "+h|hosts= H|host= l|user= p= o= e= t= x= O= w= g= R= f=").runs_line_remotely("", 0, ""),
    program("vagrant", "c|command=").runs_line_remotely("ssh", 0, "c"),
    program("lxc incus multipass", "env= cwd= user= group= project= d|working-directory=").runs_remotely("exec", 1),
    program("limactl", "").subcommands(&[("shell", "+workdir= shell=")]).runs_remotely("shell", 1),
    program("distrobox", "").runs_remotely("enter", 1),
    program("colima", "p|profile=").runs_remotely("ssh", 0),
    program("toolbox", "").subcommands(&[("run", "+c|container= d|distro= r|release=")]).runs_remotely("run", 0),
    program("ddev", "").subcommands(&[("exec", "+s|service= d|dir=")]).runs_line_remotely("exec", 0, ""),
    program("devcontainer", "")
        .subcommands(&[("exec", "+workspace-folder= config= container-id= id-label= remote-env= docker-path=")])
        .runs_remotely("exec", 0),

    // `xargs` and `parallel` build commands from their input. The preview has code of its own for that, so the table
    // gives only their options.
    program(
        "xargs",
        "+0|null a|arg-file= d|delimiter= E= e|eof? I= i|replace? J= L= l|max-lines? n|max-args= P|max-procs= R= S= \
         s|max-chars= r|no-run-if-empty process-slot-var=",
    ),
    program(
        "parallel",
        "+0|null j|P|jobs= n|N|max-args= L= I= a|arg-file= d|delimiter= S|sshlogin= C|colsep= halt= joblog= results= \
         timeout= delay= retries= tmpdir= env= workdir|wd= q|quote k|keep-order dry-run",
    ),
    program("guard", "c= profile= config= capture= sandbox= timeout= session= dry-run"),

    program("strace ltrace", "o= e= p= s= u= E= P=").runs_after(""),
    program("valgrind sail spring", "").runs_after(""),
    program("dotenv", "e= v= f=").runs_after(""),
    program("rye pixi doppler railway op infisical dotenvx", "").runs_after("run"),
    program("composer asdf rbenv pyenv", "").runs_after("exec"),
];
