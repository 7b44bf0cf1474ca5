//! PowerShell's commands are predicted and then run by real pwsh: the same files must appear, go and change.

use crate::common::{Done, Scratch};
use crate::real_runs::{TREE, fault};

pub fn run_in_pwsh(scratch: &Scratch, command: &str) -> Done {
    let quoted = command.replace('\'', r"'\''");
    let done = scratch
        .bash(&format!("POWERSHELL_TELEMETRY_OPTOUT=1 pwsh -NoProfile -NonInteractive -Command '{quoted}'"));
    assert_ne!(done.code, 127, "pwsh is not on PATH");
    done
}

#[track_caller]
fn assert_predicted(setup: &str, commands: &str) {
    let faults: Vec<_> =
        commands.lines().filter_map(|command| fault("powershell", setup, command.trim())).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs pwsh"]
fn deleting() {
    assert_predicted(
        TREE,
        r#"Remove-Item top.txt, 'two words', absent; ri -r -fo src; del docs\a.txt; rd empty
        Remove-Item * -Recurse
        Remove-Item * -Recurse -Force -Exclude src, *.txt -WhatIf; Remove-Item -LiteralPath link
        Remove-Item .\* -Include *.TXT -Exclude n*; Remove-Item -Recurse:$false log
        Remove-Item src -Recurse -Include *.txt
        rm -rf cache log/*; rm notes.txt top.txt
        Get-ChildItem -Recurse -Filter *.txt | Remove-Item
        gci src\*.md -r | ri; gci -Directory | ? Name -like 'c*' | ri -Recurse
        gci -Recurse -File | Where-Object { $_.Extension -eq '.txt' -and $_.Name -notmatch '^a' } | % { $_.Delete() }
        gci -Recurse -Directory -Include cache | Remove-Item -Recurse -Force
        (gci src -File).FullName | Remove-Item; gci docs -Name | % { ri "docs/$_" }
        [System.IO.Directory]::Delete("$PWD/log", $true); [IO.File]::Delete((Join-Path $PWD top.txt))"#,
    );
}

#[test]
#[ignore = "needs pwsh"]
fn writing_copying_and_moving() {
    assert_predicted(
        TREE,
        r#"'x' > top.txt; 'y' >> notes.txt; gci absent 2> errors; 'z' > $null; 'w' | Out-File -Append .env
        'x' | Set-Content -Path src/*.txt; Add-Content new.txt y; Clear-Content notes.txt
        (Get-Content top.txt) -replace 'old', 'new' | Set-Content top.txt; 1 | Out-File notes.txt -NoClobber
        New-Item -ItemType Directory a/b; ni top.txt; ni notes.txt -Force; ni -Path c -Name d.txt -Force; md e
        New-Item -Type SymbolicLink s -Target src; gci | Export-Csv list.csv; 1 | Tee-Object top.txt
        Copy-Item top.txt notes.txt; Copy-Item src copy -Recurse; cpi docs shell; copy src/*.txt docs
        Copy-Item -Recurse -Force src/* docs
        Move-Item top.txt notes.txt; Move-Item src/a.txt docs -Force; mi cache store
        Rename-Item top.txt new.txt; ren src/a.txt b.txt; gci docs | Rename-Item -NewName { $_.BaseName + '.md' }
        gci *.txt | Move-Item -Destination empty; Compress-Archive src all
        [IO.File]::WriteAllText("$PWD/top.txt", 'x'); [IO.File]::Copy("$PWD/.env", "$PWD/notes.txt", $true)"#,
    );
}

#[test]
#[ignore = "needs pwsh"]
fn statements_scripts_and_other_shells() {
    assert_predicted(
        &format!(
            r#"{TREE}; echo 'param($Name, [switch]$All) ri "$PSScriptRoot/$Name"; if ($All) {{ ri -r log }}' > src/x.ps1"#
        ),
        r#"$d = 'src'; foreach ($n in 'a', 'b') { ri "$d/$n.txt" }; $env:F = 'top.txt'; ri $env:F
        if (Test-Path absent) { ri top.txt } elseif (Test-Path docs -PathType Container) { ri notes.txt } else { ri .env }
        function Drop($Path = 'top.txt') { Remove-Item $Path }; Drop; Drop -P notes.txt
        $p = @{ Path = 'src'; Recurse = $true }; Remove-Item @p; for ($i = 0; $i -lt 2; $i++) { ni "f$i" }
        Push-Location src; ri a.txt; Pop-Location; cd docs; ri a.txt; cd absent; ri ../top.txt
        switch ('b') { a { ri top.txt } b { ri notes.txt } default { ri link } }; try { ri cache/x } finally { ri log/y }
        ./src/x.ps1 b.txt; & .\src\x.ps1 -Name a.txt -All
        iex 'ri top.txt'; & { ri $args[0] } notes.txt; & ('r{0}' -f 'i') link
        bash -c 'rm top.txt'; 'rm notes.txt' | sh; touch made; exit; ri link
        pwsh -NoProfile -EncodedCommand cgBpACAAdABvAHAALgB0AHgAdAA=; pwsh -nop -c 'ri notes.txt'"#,
    );
}

#[test]
#[ignore = "needs pwsh"]
fn a_program_gets_the_arguments_that_are_predicted() {
    let scratch = Scratch::new("touch a.txt b.txt");
    for arguments in [
        r#""rd /s /q \"C:\work\dist\"""#,
        r#"a"b c"d 'it''s' "say ""hi""" x`ty `$x “smart quotes”"#,
        r#"$x\y "$x.txt" ${x}y $x.Length "$($x.ToUpper())" $(1)/y (1 + 2) @(4, 5)"#,
        r#"--force-with-lease=main:abc HEAD~1 -fd -o:x -- . *.txt '*.txt' ~/x @scope/pkg a#b a>b"#,
        r#"$unset "$unset/" $env:UNSET\x none\* 1kb 0x10"#,
    ] {
        let command = format!("$x = 'dir'; /usr/bin/printf '%s\\n' {arguments}");
        let report = scratch.guard(&["check", "--json", "--shell", "powershell", &command]).json();
        let predicted = crate::strings(&report["actions"][0]["argv"])[2..].join("\n");
        assert_eq!(predicted + "\n", run_in_pwsh(&scratch, &command).stdout, "{arguments}");
    }
}

#[test]
#[ignore = "needs pwsh"]
fn exec_runs_pwsh_and_the_command_can_be_undone() {
    let scratch = Scratch::new("echo mine > notes.md");
    let command = "Remove-Item 'notes.md'; exit 7";
    scratch.guard(&["exec", "--shell", "powershell", command]).exits(126).says("Remove-Item 'notes.md'");
    for capture in ["auto", "snapshot"] {
        scratch.guard(&["exec", "--yes", "--capture", capture, "--shell", "powershell", command]).exits(7);
        assert!(!scratch.has("notes.md"));
        scratch.guard(&["rollback", "--yes"]).ok();
        assert_eq!(scratch.read("notes.md"), "mine\n");
    }
}
