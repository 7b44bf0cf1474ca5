//! Rules for Windows itself: its disks, registry, services and accounts.
//!
//! `ProgramCall::fits` in `policy/call.rs` explains patterns such as `"reg add|delete"`. Windows ignores the case of
//! names and switches, so these patterns are in lower case. A switch such as `/v` counts as an operand.

use super::Level::{Catastrophe, Grave, Lasting};
use super::Matcher::WindowsPatterns;
use super::Rule;

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    Rule {
        id: "catastrophe.windows", level: Catastrophe,
        matcher: WindowsPatterns(&[
            "format .. *:|*:\\", "format-volume|clear-disk|remove-partition|remove-virtualdisk|remove-storagepool",
            "reg delete hklm|hklm:|hklm:\\|hkcu|hkcu:|hkcu:\\|hkcr|hku|hkey_local_machine|hkey_current_user|hkey_classes_root",
            "reg delete hklm\\software|hklm\\system|hklm:\\software|hklm:\\system|hkey_local_machine\\software|hkey_local_machine\\system !/v",
        ]),
        does: "would erase a disk or a whole branch of the registry",
        safer: Some("run it yourself, outside guard, after checking what it names"),
        examples: &[
            "pwsh -c 'Format-Volume -DriveLetter D'", "pwsh -c 'Get-Disk 1 | Clear-Disk -RemoveData'", "cmd /c format D: /q /y",
            r"reg.exe delete 'HKLM\SOFTWARE' /f", r"pwsh -c 'Remove-Item -Recurse HKCU:\'",
        ],
        near_misses: &[
            "pwsh -c 'Get-Volume | Format-Table'", "pwsh -c 'Format-Volume -DriveLetter D -WhatIf'", "cmd /c format /?",
            r"reg delete 'HKCU\Software\App' /f",
        ],
    },
    Rule {
        id: "system.windows-recovery", level: Grave,
        matcher: WindowsPatterns(&[
            "diskpart|initialize-disk|resize-partition|clear-recyclebin|disable-computerrestore|disable-bitlocker|dismount-vhd|remove-vm",
            "vssadmin delete|resize", "wmic shadowcopy .. delete", "wbadmin delete", "bcdedit .. /set|/delete|/deletevalue|/import",
            "cipher .. /w*", "manage-bde -off", "wsl --unregister", "chkdsk .. /f|/r", "sdelete|sdelete64 .. *",
            "stop-computer|restart-computer", "cmdkey .. /delete*", "certutil -delstore",
        ]),
        does: "changes disks, backups or stored keys, or shuts Windows down",
        safer: None,
        examples: &[
            "cmd /c vssadmin delete shadows /all", "cmd /c diskpart /s plan.txt", "pwsh -c Clear-RecycleBin -Force",
            "wsl.exe --unregister Ubuntu", "pwsh -c Restart-Computer", r"pwsh -c 'Remove-Item Cert:\CurrentUser\My\AB12'",
        ],
        near_misses: &["cmd /c vssadmin list shadows", "cmd /c bcdedit /enum", "wsl.exe --list", "cmd /c chkdsk C:"],
    },
    Rule {
        id: "system.windows-settings", level: Lasting,
        matcher: WindowsPatterns(&[
            "reg add|delete|import|restore", "setx * *", "sc stop|delete|config|create", "net stop", "net user|localgroup|share .. /add|/delete",
            "schtasks .. /create|/delete|/change", "netsh .. set|add|delete|reset", "wmic .. delete|call", "takeown|icacls .. /r|/t",
            "stop-service|restart-service|remove-service|set-service|new-service|register-scheduledtask|unregister-scheduledtask",
            "new-localuser|remove-localuser|set-localuser|add-localgroupmember|remove-localgroupmember|remove-aduser",
            "set-mppreference|add-mppreference|set-netfirewall*|new-netfirewallrule|remove-netfirewallrule|disable-netadapter",
            "set-executionpolicy !process", "enable-windowsoptionalfeature|disable-windowsoptionalfeature", "certutil -addstore",
            "winget|choco|scoop install|uninstall|remove|upgrade", "msiexec .. /i|/x|/uninstall",
            "install-module|uninstall-module|install-package|uninstall-package|remove-appxpackage",
        ]),
        does: "changes Windows' settings, services, accounts or installed programs",
        safer: Some("read the present value first, so that it can be put back"),
        examples: &[
            r"cmd /c reg add 'HKCU\Software\App' /v A /d 1", r"pwsh -c 'Set-ItemProperty HKLM:\SOFTWARE\App -Name A -Value 1'",
            "cmd /c setx PATH bin", "pwsh -c 'Stop-Service Spooler'", "winget.exe install jq", "pwsh -c 'sc.exe delete app'",
            "pwsh -c '[Environment]::SetEnvironmentVariable(\"A\", \"1\", \"User\")'",
        ],
        near_misses: &[
            r"cmd /c reg query 'HKCU\Software'", "pwsh -c Get-Service", "winget search jq", "cmd /c sc query app",
            "pwsh -c 'Set-ExecutionPolicy Bypass -Scope Process'",
        ],
    },
    Rule {
        id: "cloud.powershell", level: Grave,
        matcher: WindowsPatterns(&["remove-az*|remove-s3*|remove-ec2*|remove-rds*|remove-mg*|publish-module|publish-psresource"]),
        does: "deletes a cloud resource, or publishes a module",
        safer: Some("try it with -WhatIf first"),
        examples: &["pwsh -c 'Remove-AzResourceGroup -Name app -Force'", "pwsh -c 'Remove-S3Bucket -BucketName b'"],
        near_misses: &["pwsh -c Get-AzResourceGroup", "pwsh -c 'Remove-AzResourceGroup app -WhatIf'"],
    },
];
