//! The table's rows for programs that read, write, copy and delete files.
//!
//! [`Program`] explains a row. The top of `programs/options.rs` explains option strings such as
//! `"f|force o|output="`.

use crate::programs::program::FileEffect::{Deletes, Modelled, Reads, ReadsUnless};
use crate::programs::program::{Program, program};

/// Returns the row for a program whose effects a function in `preview/tools/` predicts.
const fn modelled(names: &'static str, options: &'static str) -> Program {
    program(names, options).files(Modelled)
}

/// Builds an option string from the options that `mv`, `cp`, `install` and `ln` share, followed by the options in
/// `$own`.
macro_rules! copying {
    ($own:literal) => {
        concat!(
            "t|target-directory= T|no-target-directory S|suffix= b backup? f|force i|interactive v|verbose ",
            $own
        )
    };
}

#[rustfmt::skip]
pub const ROWS: &[Program] = &[
    // These programs only read, and the preview works out what they print.
    modelled("echo", ""), modelled("printf", ""), modelled("seq", "+"), modelled("basename", ""),
    modelled("dirname", ""), modelled("realpath", ""), modelled("cat", ""), modelled("head tail", ""), modelled("tr", ""),
    modelled("readlink", "f|canonicalize e|canonicalize-existing m|canonicalize-missing"),
    modelled("ls", "A|almost-all d|directory"),
    modelled(
        "grep egrep fgrep",
        "v|invert-match i|ignore-case x|line-regexp E|extended-regexp F|fixed-strings e|regexp= A= B= C= m= include= exclude=",
    ),
    program(
        "arch b2sum base32 basenc cal cksum cmp column comm df diff dig dir du expand expr factor fmt fold free getconf \
         getent groups hexdump host hostname id join jq locale locate logname lsblk lscpu lsof md5 md5sum nl nproc \
         nslookup numfmt od paste pidof ping pr printenv ps pstree rev sha1sum sha224sum sha256sum sha384sum \
         sha512sum shasum sleep stat strings sum tac tsort tty uname unexpand uptime users vdir w wc whereis which who \
         whoami yes zcat zgrep bzcat xzcat cut clear true false",
        "",
    ).files(Reads),
    program("date", "d|date= f|file= r|reference= s|set= I|iso-8601? v=").files(Reads),
    program("pgrep", "P|parent= F|pidfile= u|euid= U|uid= g= G= s= t= d=").files(Reads),
    program("rg", "e|regexp= A= B= C= m= g|glob= pre= hostname-bin=").files(ReadsUnless("pre hostname-bin")),
    program("file", "C|compile m|magic-file=").files(ReadsUnless("C")),
    program("ag", "A= B= C= m= g="),
    program("tree", "o|output=").files(ReadsUnless("o R")),
    program("base64 less more", "o|output= log-file=").files(ReadsUnless("o O log-file LOG-FILE")),
    program(
        "find gfind",
        "name= iname= path= ipath= wholename= iwholename= lname= ilname= regex= iregex= printf= fprint= fprint0= fls= \
         newer= samefile= user= group= perm= size= mtime= mmin= atime= amin= ctime= cmin=",
    ).one_dash_words(),

    modelled("rm unlink grm", "r|R|recursive d|dir f|force interactive? preserve-root? no-preserve-root verbose"),
    program("srm", "r|R|recursive"),
    program("rimraf del-cli", "impl= max-retries= backoff= tmp= cwd= d|dry-run").files(Deletes),
    modelled("rmdir", "p|parents"),
    modelled("mkdir", "p|parents m|mode="),
    modelled("mkfifo", "m|mode="),
    modelled("touch", "c|no-create h|no-dereference d|date= r|reference= t= time="),
    modelled("truncate", "c|no-create s|size= r|reference="),
    modelled("shred", "n|iterations= s|size= random-source= u remove?"),
    modelled("chmod chown chgrp", "R|recursive h|no-dereference reference= from="),
    program("setfacl chattr", "R|recursive"),
    modelled("mv", copying!("n|no-clobber u update? exchange")),
    modelled(
        "cp",
        copying!(
            "r|R|recursive a|archive n|no-clobber u update? L|dereference P|no-dereference l|link s|symbolic-link p \
             preserve? no-preserve= parents reflink? sparse= remove-destination"
        ),
    ),
    modelled("install", copying!("d|directory D m|mode= o|owner= g|group= strip-program= s|strip")),
    modelled("ln link", copying!("s|symbolic n|h|no-dereference r|relative")),
    modelled(
        "rsync",
        "a|archive r|recursive l|links t|times p|perms n|dry-run u|update c|checksum I|ignore-times v|verbose q|quiet \
         z|compress h|human-readable i|itemize-changes e|rsh= f|filter= exclude= include= exclude-from= include-from= \
         files-from= delete delete-excluded backup backup-dir= suffix= T|temp-dir= partial partial-dir= link-dest= \
         copy-dest= compare-dest= log-file= chmod= chown= rsync-path= port= timeout= bwlimit= max-size= min-size= \
         max-delete= info= out-format= password-file= B|block-size= M|remote-option=",
    ).dry_run_flags("-n|--list-only"),
    program("scp sftp ssh-copy-id", "i= o= F= J= l= P= S= c= b="),

    modelled("tee sponge", "a|append output-error?"),
    modelled("dd", ""),
    modelled("sed gsed", "e|expression= f|file= i|I|in-place? l|line-length= follow-symlinks"),
    modelled("awk gawk mawk", "+F|field-separator= v|assign= f|file= i|include= e|source="),
    modelled("perl", "+e|E= I= i? M? m? F? x? C? d? D? V?").interprets("e", "v c"),
    modelled("ruby", "+e= E= I= r= C= i? F? x? W?").interprets("e", "v version c").runs_after(""),
    modelled(
        "sort",
        "o|output= k|key= t|field-separator= T|temporary-directory= S|buffer-size= z|zero-terminated u|unique parallel= \
         compress-program= files0-from= batch-size= random-source= sort=",
    ),
    modelled("uniq", "f|skip-fields= s|skip-chars= w|check-chars= all-repeated? group?"),
    program("pv", "o|output="),
    modelled(
        "curl",
        "o|output= O|remote-name remote-name-all J|remote-header-name output-dir= create-dirs D|dump-header= \
         c|cookie-jar= trace= trace-ascii= stderr= etag-save= libcurl= hsts= alt-svc= K|config= H|header= I|head d|data= data-raw= data-binary= \
         data-urlencode= data-ascii= json= F|form= X|request= u|user= A|user-agent= e|referer= b|cookie= x|proxy= \
         m|max-time= w|write-out= T|upload-file= r|range= E|cert= C|continue-at= z|time-cond= connect-timeout= retry= \
         retry-delay= proto= cacert= key= resolve= limit-rate= url= oauth2-bearer=",
    ),
    modelled(
        "wget",
        "O|output-document= o|output-file= a|append-output= P|directory-prefix= i|input-file= t|tries= T|timeout= \
         U|user-agent= e|execute= header= post-data= post-file= body-data= body-file= method= save-cookies= n= spider",
    ),
    modelled(
        "tar gtar bsdtar",
        "c|create x|extract|get t|list r|append u|update A|catenate|concatenate d|diff|compare delete f|file= \
         C|directory= T|files-from= X|exclude-from= b|blocking-factor= I|use-compress-program= H|format= \
         g|listed-incremental= N|newer= K= L= V= F= O|to-stdout k|keep-old-files v|verbose p|preserve-permissions \
         exclude= strip-components= transform|xform= owner= group= mode= mtime= to-command= remove-files",
    ),
    modelled(
        "gzip gunzip pigz bzip2 bunzip2 xz unxz zstd unzstd",
        "d|decompress|uncompress c|stdout|to-stdout k|keep f|force t|test l|list r|recursive S|suffix= T|threads= \
         p|processes= o= rm",
    ),
];
