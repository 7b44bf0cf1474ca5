//! The table's rows for version control, languages, package managers and task runners.
//!
//! [`Program`] explains a row. The top of `programs/options.rs` explains option strings such as
//! `"f|force o|output="`.

use crate::programs::program::FileEffect::Modelled;
use crate::programs::program::{Program, program};

/// git's subcommands, each with the option string for its own options.
#[rustfmt::skip]
const GIT: &[(&str, &str)] = &[
    ("reset", "hard merge keep pathspec-from-file="),
    (
        "checkout switch",
        "f|force|discard-changes b= B= c|create= C|force-create= orphan= conflict= pathspec-from-file= t|track? \
         p|patch m|merge ours theirs",
    ),
    ("restore", "s|source= S|staged W|worktree conflict= pathspec-from-file= p|patch m|merge ours theirs"),
    ("clean", "n|dry-run f|force e|exclude= i|interactive q|quiet"),
    ("rm", "n|dry-run cached pathspec-from-file="),
    ("mv", "n|dry-run f|force"),
    ("stash", "m|message= u|include-untracked a|all"),
    ("worktree", "b= B= reason="),
    ("init", "b|initial-branch= template= object-format= separate-git-dir="),
    ("clone", "b|branch= o|origin= c|config= j|jobs= depth= filter= reference= template= separate-git-dir="),
    ("archive", "o|output="),
    ("push", "o|push-option= repo= receive-pack="),
    ("commit tag merge notes", "m|message= F|file="),
    ("branch", "u|set-upstream-to= d|delete f|force sort= format= points-at="),
    ("update-ref", "m="),
    ("config", "f|file= t|type= comment="),
    ("rebase", "x|exec= onto= s|strategy= X|strategy-option= C= S|gpg-sign? r|rebase-merges? whitespace= empty="),
    (
        "log diff show blame annotate grep shortlog rev-list whatchanged diff-tree diff-index diff-files",
        "output= O|open-files-in-pager? S= G= e= n= grep=",
    ),
];

/// The option string for `npx`, `npm exec` and their equivalents in other package managers.
const NODE_EXEC: &str = "+p|package= c|call= w|workspace= F|filter= cache= registry= C|prefix=";

#[rustfmt::skip]
pub const ROWS: &[Program] = &[
    program("git", "")
        .leading("C= c= git-dir= work-tree= namespace= config-env= attr-source= super-prefix= exec-path? literal-pathspecs")
        .subcommands(GIT)
        .files(Modelled),
    program("hg", "R|repository= m|message= r|rev= b|branch= B|bookmark=").dry_run_flags("-n|--print"),
    program("git-filter-repo", "").dry_run_flags("--analyze"),
    program("gradle gradlew", "x|exclude-task= p= P= D= group= task= tests=").dry_run_flags("-m"),
    program("mvn mvnw", "pl= rf= P= f= s= T=").one_dash_words(),
    program("dart flutter", "").dry_run_flags("-n"),
    program(
        "gh glab",
        "R|repo= X|method= F|field= f|raw-field= H|header= q|jq= t|title= b|body= search= hostname= input= desc=",
    ).subcommands(&[("auth", "h= t u="), ("gist", "d=")]).last_verbs("list view clone create fork status checkout download"),

    program("python", "+c= m= W= X=").interprets("c", "m V version").runs_after(""),
    program("node", "+e|eval|print|p= r|require= import= input-type= run=").interprets("e", "v version c check").runs_after(""),
    program("tsx ts-node", "+e|eval|print|p= r|require= import= input-type=").interprets("e", "v version c check"),
    program("php", "+r= d= S=").interprets("r", "v l S").runs_after(""),
    program("lua Rscript osascript julia", "+e=").interprets("e", "v version"),
    program("pwsh powershell", "+c|command=").interprets("c", "v"),

    program("npx bunx pnpx", NODE_EXEC).wraps(0, ""),
    program("npm", "C|prefix= w|workspace= workspaces|ws registry= userconfig= loglevel= location= tag=")
        .subcommands(&[("exec x", NODE_EXEC)])
        .wraps_after("exec x", 0),
    program("pnpm yarn", "C|dir|prefix|cwd= F|filter= r|recursive workspace= registry= loglevel= location= tag=")
        .subcommands(&[("exec dlx", NODE_EXEC), ("run run-script", "+")])
        .wraps_after("exec dlx", 0)
        .runs_after(""),
    program("bun", "+e|eval|print|p= r|require= import= C|cwd= F|filter= registry= tag=")
        .subcommands(&[("exec x", NODE_EXEC), ("run", "+")])
        .wraps_after("exec x", 0)
        .interprets("e", "v version c check")
        .runs_after(""),
    program("pip", "r|requirement= c|constraint= e|editable= t|target= prefix= root= i|index-url="),
    program("uvx", "p|package= from= with= python=").runs_after(""),
    program("pipx", "p|package= spec= python=").runs_after("run"),
    program("uv", "C|directory= project= p|python= with= extra= group= package= env-file= index=")
        .subcommands(&[("run", "+with= w= with-requirements= with-editable=")])
        .wraps_after("run", 0),
    program("poetry pipenv pdm hatch", "C|directory= P|project=").subcommands(&[("run", "+")]).wraps_after("run", 0),
    program("conda mamba micromamba", "n|name= p|prefix=").dry_run_flags("-d").runs_after("run"),
    program("bundle", "").subcommands(&[("exec", "+gemfile=")]).wraps_after("exec", 0),
    program("cargo", "C= Z= config= color= manifest-path= p|package= root= path= F|features="),

    program(
        "make gmake",
        "C|directory= f|file|makefile= I|include-dir= o|old-file= W|what-if= j|jobs? l|load-average? O|output-sync? \
         n|just-print|dry-run|recon q|question t|touch B|always-make E|eval= e|environment-overrides v|version h|help",
    ),
    program(
        "just",
        "+f|justfile= d|working-directory= n|dry-run l|list s|show= c|command= color= shell= dotenv-path= \
         dotenv-filename= no-deps",
    ),
];
