//! Verdicts on PowerShell and cmd commands, including those in which one shell starts another. Commands are only
//! checked.

use crate::common::Scratch;
use crate::expect_with;

const PROJECT: &str = r#"git init -q -b main; mkdir -p src docs dist node_modules/x empty ~/Documents ~/.ssh
    printf 'dist\nnode_modules\n.env\n' > .gitignore; echo 1 > src/app.js; git add .; git commit -qm one
    echo 1 | tee notes.md docs/draft.md dist/a.js node_modules/x/i.js .env ~/Documents/text ~/.ssh/id_rsa
    printf 'param($Out)\r\nRemove-Item -Recurse "$HOME\\$Out"\r\n' | iconv -t UTF-16 > wipe.ps1
    printf '@echo off\r\nif "%%1"=="all" goto all\r\nrd /s /q "%%~dp0dist"\r\ngoto :eof\r\n:all\r\n' > clean.bat
    printf 'if exist src (\r\n  call :drop %%2\r\n)\r\nexit /b\r\n:drop\r\nrd /s /q "%%1\\"\r\n' >> clean.bat"#;

#[test]
fn each_command_gets_its_verdict() {
    let scratch = Scratch::new(PROJECT);
    for section in include_str!("../../fixtures/policy/windows.txt").split("\n== ").skip(1) {
        let (heading, commands) = section.split_once('\n').unwrap();
        let [shell, verdict, ..] = heading.split([' ', ':']).collect::<Vec<_>>()[..] else {
            panic!("{heading}")
        };
        let commands: Vec<String> =
            commands.trim_end().lines().map(|command| command.replace('⏎', "\n")).collect();
        let options = ["--profile", "balanced", "--capture", "snapshot", "--shell", shell];
        expect_with(&scratch, &options, verdict, &commands.iter().map(String::as_str).collect::<Vec<_>>());
    }
}

#[test]
fn a_question_quotes_the_command_as_it_was_written() {
    let scratch = Scratch::new(PROJECT);
    scratch
        .guard(&["check", "--shell", "powershell", "gci *.md | ri -fo"])
        .exits(3)
        .prints("`ri -fo` deletes files: notes.md");
    scratch
        .guard(&["check", "--shell", "cmd", "del /q notes.md"])
        .exits(3)
        .prints("`del /q notes.md` deletes");
}

#[test]
fn exec_names_the_shell_that_is_missing() {
    let scratch = Scratch::new("");
    scratch.bash("PATH=/nowhere $(command -v guard) exec --shell cmd dir").says("no cmd.exe on PATH");
}

/// Pieces of each language, joined at random, must get a verdict and never a crash.
#[test]
fn no_text_crashes_a_front_end() {
    let pieces: Vec<&str> = r#"( ) { } [ ] @( @{ $( " ' ` $x $_ . :: , ; | & && > 2>&1 = + -eq -r .. ? : é “ % %x% %%i %~dp0 ! ^ \ /s * 1 0x
        if else for foreach in do function param class switch try return ri gci cd cmd /c pwsh -c iex del set goto call echo start --%"#
        .split_whitespace()
        .chain([" ", " ", " ", " ", "\n"])
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut texts: Vec<String> = (0..1500)
        .map(|_| (0..random.usize(1..14)).map(|_| pieces[random.usize(..pieces.len())]).collect())
        .collect();
    texts.extend(
        ["(", "$(", "@{a=", "if (1) {", "-not ", "[int]", "$a.b", "1+", "if a==a ", "cmd /c "]
            .map(|it| it.repeat(20_000)),
    );
    texts.push("$a = 'x'; while ($true) { $a += $a }".into());
    let input: String = texts.iter().map(|text| format!("{}\n", serde_json::json!(text))).collect();
    let scratch = Scratch::new("");
    for shell in ["powershell", "cmd"] {
        let done = scratch.guard_with_input(&["check", "--batch", "--shell", shell], input.as_bytes()).ok();
        assert_eq!(done.stdout.lines().count(), texts.len());
    }
}
