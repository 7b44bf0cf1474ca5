
using namespace System.Management.Automation
using namespace System.Management.Automation.Language

Register-ArgumentCompleter -Native -CommandName 'guard' -ScriptBlock {
    param($wordToComplete, $commandAst, $cursorPosition)

    $commandElements = $commandAst.CommandElements
    $command = @(
        'guard'
        for ($i = 1; $i -lt $commandElements.Count; $i++) {
            $element = $commandElements[$i]
            if ($element -isnot [StringConstantExpressionAst] -or
                $element.StringConstantType -ne [StringConstantType]::BareWord -or
                $element.Value.StartsWith('-') -or
                $element.Value -eq $wordToComplete) {
                break
        }
        $element.Value
    }) -join ';'

    $completions = @(switch ($command) {
        'guard' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('-V', '-V ', [CompletionResultType]::ParameterName, 'Print version')
            [CompletionResult]::new('--version', '--version', [CompletionResultType]::ParameterName, 'Print version')
            [CompletionResult]::new('exec', 'exec', [CompletionResultType]::ParameterValue, 'Run a command: preview it, ask if need be, and record what it changes')
            [CompletionResult]::new('check', 'check', [CompletionResultType]::ParameterValue, 'Give the verdict and the predicted changes, running nothing')
            [CompletionResult]::new('undo', 'undo', [CompletionResultType]::ParameterValue, 'Take back what an agent did for the last prompt, keeping your own edits')
            [CompletionResult]::new('rollback', 'rollback', [CompletionResultType]::ParameterValue, 'Undo what an operation did to files')
            [CompletionResult]::new('redo', 'redo', [CompletionResultType]::ParameterValue, 'Undo the newest rollback')
            [CompletionResult]::new('review', 'review', [CompletionResultType]::ParameterValue, 'Go through what agents have changed, and keep or undo each file or hunk')
            [CompletionResult]::new('keep', 'keep', [CompletionResultType]::ParameterValue, 'Accept changes that are pending in the review')
            [CompletionResult]::new('saving', 'saving', [CompletionResultType]::ParameterValue, 'For editors: record a save during an agent''s command as the user''s own')
            [CompletionResult]::new('checkpoint', 'checkpoint', [CompletionResultType]::ParameterValue, 'Name the workspace as it is now, for `rollback --to`; list or drop such names')
            [CompletionResult]::new('db', 'db', [CompletionResultType]::ParameterValue, 'Add, list or remove the local databases that go back with the files')
            [CompletionResult]::new('status', 'status', [CompletionResultType]::ParameterValue, 'Say whether this folder is protected, and what the last turn did')
            [CompletionResult]::new('log', 'log', [CompletionResultType]::ParameterValue, 'List prompts and operations, newest first')
            [CompletionResult]::new('timeline', 'timeline', [CompletionResultType]::ParameterValue, 'Browse, search and undo the history on a full screen')
            [CompletionResult]::new('show', 'show', [CompletionResultType]::ParameterValue, 'Show one operation or turn, or a file as it was then')
            [CompletionResult]::new('diff', 'diff', [CompletionResultType]::ParameterValue, 'Show what an operation changed, line by line')
            [CompletionResult]::new('blame', 'blame', [CompletionResultType]::ParameterValue, 'Show which prompt or command wrote each line of a file')
            [CompletionResult]::new('trash', 'trash', [CompletionResultType]::ParameterValue, 'List, restore or release saved files')
            [CompletionResult]::new('gc', 'gc', [CompletionResultType]::ParameterValue, 'Expire old saved data')
            [CompletionResult]::new('verify', 'verify', [CompletionResultType]::ParameterValue, 'Check the journal and the saved files')
            [CompletionResult]::new('run', 'run', [CompletionResultType]::ParameterValue, 'Run a whole agent under capture')
            [CompletionResult]::new('init', 'init', [CompletionResultType]::ParameterValue, 'Set an agent up to use guard')
            [CompletionResult]::new('hook', 'hook', [CompletionResultType]::ParameterValue, 'Answer an agent''s pre-command hook')
            [CompletionResult]::new('approve', 'approve', [CompletionResultType]::ParameterValue, 'List and approve commands that guard could not ask about')
            [CompletionResult]::new('mcp', 'mcp', [CompletionResultType]::ParameterValue, 'Serve guard''s tools over MCP, on stdio')
            [CompletionResult]::new('schema', 'schema', [CompletionResultType]::ParameterValue, 'Print tool definitions for a model, or the schema of a plan')
            [CompletionResult]::new('scan', 'scan', [CompletionResultType]::ParameterValue, 'Describe the files in a folder')
            [CompletionResult]::new('apply', 'apply', [CompletionResultType]::ParameterValue, 'Carry out a plan of moves, copies and deletions, as one operation')
            [CompletionResult]::new('config', 'config', [CompletionResultType]::ParameterValue, 'Show each setting and where it came from; manage rules and trust')
            [CompletionResult]::new('doctor', 'doctor', [CompletionResultType]::ParameterValue, 'Check that guard works on this machine')
            [CompletionResult]::new('generate', 'generate', [CompletionResultType]::ParameterValue, 'Write shell completions and man pages')
            break
        }
        'guard;exec' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--capture', '--capture', [CompletionResultType]::ParameterName, 'How changes are recorded')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'End the command and all it started after this long; 0 is no limit [default: none, 30 with --json]')
            [CompletionResult]::new('--max-output', '--max-output', [CompletionResultType]::ParameterName, 'Characters of output that a JSON report keeps [default: 10000]')
            [CompletionResult]::new('--cwd', '--cwd', [CompletionResultType]::ParameterName, 'Run in this folder, which must be inside the workspace')
            [CompletionResult]::new('--proposal', '--proposal', [CompletionResultType]::ParameterName, 'Take the command from a model''s JSON: {command, reason, risk}, or a batch under "commands"')
            [CompletionResult]::new('--shell', '--shell', [CompletionResultType]::ParameterName, 'The language that the command is written in [default: bash, or powershell on Windows]')
            [CompletionResult]::new('--sandbox', '--sandbox', [CompletionResultType]::ParameterName, 'Allow changes only in the workspace, and hide credentials')
            [CompletionResult]::new('--ro', '--ro', [CompletionResultType]::ParameterName, 'Make this path read-only, even if it is the workspace')
            [CompletionResult]::new('--rw', '--rw', [CompletionResultType]::ParameterName, 'Make this path writable')
            [CompletionResult]::new('--hide', '--hide', [CompletionResultType]::ParameterName, 'Make this path unreadable')
            [CompletionResult]::new('--preset', '--preset', [CompletionResultType]::ParameterName, 'Make a build tool''s caches writable')
            [CompletionResult]::new('--memory', '--memory', [CompletionResultType]::ParameterName, 'Limit memory, as in 512M or 2G')
            [CompletionResult]::new('--cpu', '--cpu', [CompletionResultType]::ParameterName, 'Limit the CPU time of each process')
            [CompletionResult]::new('--processes', '--processes', [CompletionResultType]::ParameterName, 'Limit the number of processes and threads')
            [CompletionResult]::new('--image', '--image', [CompletionResultType]::ParameterName, 'The image that docker or podman runs the command in')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Approve whatever guard would ask about; a denied command stays denied')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Approve whatever guard would ask about; a denied command stays denied')
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'List what would change, and change nothing')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'List what would change, and change nothing')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print one JSON report, with the command''s output in it')
            [CompletionResult]::new('--no-network', '--no-network', [CompletionResultType]::ParameterName, 'Cut off the network, this machine''s own servers included')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;check' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--capture', '--capture', [CompletionResultType]::ParameterName, 'Judge as if it ran with this capture')
            [CompletionResult]::new('--shell', '--shell', [CompletionResultType]::ParameterName, 'The language that the command is written in [default: bash, or powershell on Windows]')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print one JSON object')
            [CompletionResult]::new('--batch', '--batch', [CompletionResultType]::ParameterName, 'Read one JSON string a line from stdin, and print one JSON object a line')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'List every file, however many')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;undo' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--since', '--since', [CompletionResultType]::ParameterName, 'This turn and all after it')
            [CompletionResult]::new('--path', '--path', [CompletionResultType]::ParameterName, 'Only this file or folder; may be repeated')
            [CompletionResult]::new('--exclude', '--exclude', [CompletionResultType]::ParameterName, 'Leave this file or folder as it is; may be repeated')
            [CompletionResult]::new('--no-merge', '--no-merge', [CompletionResultType]::ParameterName, 'Refuse if a file was edited since, even in other lines')
            [CompletionResult]::new('--merge', '--merge', [CompletionResultType]::ParameterName, 'What a refusal suggests, so it works here too')
            [CompletionResult]::new('--with-later', '--with-later', [CompletionResultType]::ParameterName, 'Also take back the later turns that conflict with it, and no others')
            [CompletionResult]::new('--markers', '--markers', [CompletionResultType]::ParameterName, 'Where lines overlap, write git''s conflict markers and go on')
            [CompletionResult]::new('--include-unsure', '--include-unsure', [CompletionResultType]::ParameterName, 'Also take back what somebody else may have written while a command ran')
            [CompletionResult]::new('--skip-conflicts', '--skip-conflicts', [CompletionResultType]::ParameterName, 'Leave what is in conflict as it is, and do the rest')
            [CompletionResult]::new('--keep-git', '--keep-git', [CompletionResultType]::ParameterName, 'Leave all of .git as it is: commits, branches and the index')
            [CompletionResult]::new('--keep-databases', '--keep-databases', [CompletionResultType]::ParameterName, 'Leave added databases and SQLite files as they are')
            [CompletionResult]::new('-p', '-p', [CompletionResultType]::ParameterName, 'Choose hunk by hunk, at a terminal')
            [CompletionResult]::new('--patch', '--patch', [CompletionResultType]::ParameterName, 'Choose hunk by hunk, at a terminal')
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'Show what would change, and change nothing')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Show what would change, and change nothing')
            [CompletionResult]::new('-f', '-f', [CompletionResultType]::ParameterName, 'Go ahead despite later changes, which are saved first')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Go ahead despite later changes, which are saved first')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;rollback' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--last', '--last', [CompletionResultType]::ParameterName, 'The newest N operations that changed something')
            [CompletionResult]::new('--since', '--since', [CompletionResultType]::ParameterName, 'All since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"')
            [CompletionResult]::new('--session', '--session', [CompletionResultType]::ParameterName, 'A whole agent session; `last` is the newest one here')
            [CompletionResult]::new('--to', '--to', [CompletionResultType]::ParameterName, 'Back to a checkpoint, or to when a turn''s prompt was given, whoever changed the files since')
            [CompletionResult]::new('--path', '--path', [CompletionResultType]::ParameterName, 'Only this file or folder; may be repeated')
            [CompletionResult]::new('--exclude', '--exclude', [CompletionResultType]::ParameterName, 'Leave this file or folder as it is; may be repeated')
            [CompletionResult]::new('--merge', '--merge', [CompletionResultType]::ParameterName, 'Keep later edits to other lines of the same files')
            [CompletionResult]::new('--with-later', '--with-later', [CompletionResultType]::ParameterName, 'Also take back the later turns that conflict with it, and no others')
            [CompletionResult]::new('--markers', '--markers', [CompletionResultType]::ParameterName, 'Where lines overlap, write git''s conflict markers and go on')
            [CompletionResult]::new('--include-unsure', '--include-unsure', [CompletionResultType]::ParameterName, 'Also take back what somebody else may have written while a command ran')
            [CompletionResult]::new('--skip-conflicts', '--skip-conflicts', [CompletionResultType]::ParameterName, 'Leave what is in conflict as it is, and do the rest')
            [CompletionResult]::new('--keep-git', '--keep-git', [CompletionResultType]::ParameterName, 'Leave all of .git as it is: commits, branches and the index')
            [CompletionResult]::new('--keep-databases', '--keep-databases', [CompletionResultType]::ParameterName, 'Leave added databases and SQLite files as they are')
            [CompletionResult]::new('-p', '-p', [CompletionResultType]::ParameterName, 'Choose hunk by hunk, at a terminal')
            [CompletionResult]::new('--patch', '--patch', [CompletionResultType]::ParameterName, 'Choose hunk by hunk, at a terminal')
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'Show what would change, and change nothing')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Show what would change, and change nothing')
            [CompletionResult]::new('-f', '-f', [CompletionResultType]::ParameterName, 'Go ahead despite later changes, which are saved first')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Go ahead despite later changes, which are saved first')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;redo' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--exclude', '--exclude', [CompletionResultType]::ParameterName, 'Leave this file or folder as it is; may be repeated')
            [CompletionResult]::new('--merge', '--merge', [CompletionResultType]::ParameterName, 'Keep later edits to other lines of the same files')
            [CompletionResult]::new('--with-later', '--with-later', [CompletionResultType]::ParameterName, 'Also take back the later turns that conflict with it, and no others')
            [CompletionResult]::new('--markers', '--markers', [CompletionResultType]::ParameterName, 'Where lines overlap, write git''s conflict markers and go on')
            [CompletionResult]::new('--include-unsure', '--include-unsure', [CompletionResultType]::ParameterName, 'Also take back what somebody else may have written while a command ran')
            [CompletionResult]::new('--skip-conflicts', '--skip-conflicts', [CompletionResultType]::ParameterName, 'Leave what is in conflict as it is, and do the rest')
            [CompletionResult]::new('--keep-git', '--keep-git', [CompletionResultType]::ParameterName, 'Leave all of .git as it is: commits, branches and the index')
            [CompletionResult]::new('--keep-databases', '--keep-databases', [CompletionResultType]::ParameterName, 'Leave added databases and SQLite files as they are')
            [CompletionResult]::new('-p', '-p', [CompletionResultType]::ParameterName, 'Choose hunk by hunk, at a terminal')
            [CompletionResult]::new('--patch', '--patch', [CompletionResultType]::ParameterName, 'Choose hunk by hunk, at a terminal')
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'Show what would change, and change nothing')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Show what would change, and change nothing')
            [CompletionResult]::new('-f', '-f', [CompletionResultType]::ParameterName, 'Go ahead despite later changes, which are saved first')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Go ahead despite later changes, which are saved first')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;review' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--hunk', '--hunk', [CompletionResultType]::ParameterName, 'Only this hunk, by the id that `guard review --diff` shows; may be repeated')
            [CompletionResult]::new('--turn', '--turn', [CompletionResultType]::ParameterName, 'Only what was changed for this prompt')
            [CompletionResult]::new('--list', '--list', [CompletionResultType]::ParameterName, 'Print the list, even at a terminal')
            [CompletionResult]::new('--diff', '--diff', [CompletionResultType]::ParameterName, 'Print each hunk with its id; in JSON, add each file''s accepted and current text')
            [CompletionResult]::new('--quick', '--quick', [CompletionResultType]::ParameterName, 'Read only what is on record, without a look at what running calls have changed so far')
            [CompletionResult]::new('--undo', '--undo', [CompletionResultType]::ParameterName, 'Take back what is pending. What you have kept, committed or written yourself stays')
            [CompletionResult]::new('--skip-conflicts', '--skip-conflicts', [CompletionResultType]::ParameterName, 'Leave the files that are in conflict, and undo the rest')
            [CompletionResult]::new('-f', '-f', [CompletionResultType]::ParameterName, 'Also take back your own edits to the agent''s lines, which are saved first')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Also take back your own edits to the agent''s lines, which are saved first')
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'Show what an undo would change, and change nothing')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Show what an undo would change, and change nothing')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;keep' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--hunk', '--hunk', [CompletionResultType]::ParameterName, 'Only this hunk, by the id that `guard review --diff` shows; may be repeated')
            [CompletionResult]::new('--turn', '--turn', [CompletionResultType]::ParameterName, 'Only what was changed for this prompt')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the kept files as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;saving' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;checkpoint' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--drop', '--drop', [CompletionResultType]::ParameterName, 'Delete this checkpoint, and free its space')
            [CompletionResult]::new('-l', '-l', [CompletionResultType]::ParameterName, 'List this workspace''s checkpoints, newest first')
            [CompletionResult]::new('--list', '--list', [CompletionResultType]::ParameterName, 'List this workspace''s checkpoints, newest first')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'List those of every workspace')
            [CompletionResult]::new('-f', '-f', [CompletionResultType]::ParameterName, 'Replace a checkpoint of the same name')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Replace a checkpoint of the same name')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;db' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('add', 'add', [CompletionResultType]::ParameterValue, 'Save a PostgreSQL, MySQL or MariaDB database on this machine along with this workspace')
            [CompletionResult]::new('list', 'list', [CompletionResultType]::ParameterValue, 'List this workspace''s databases')
            [CompletionResult]::new('remove', 'remove', [CompletionResultType]::ParameterValue, 'Stop saving a database; the database itself stays as it is')
            break
        }
        'guard;db;add' {
            [CompletionResult]::new('--container', '--container', [CompletionResultType]::ParameterName, 'Run the server''s tools in this Docker or Podman container')
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Add all that are found, without asking')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Add all that are found, without asking')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;db;list' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;db;remove' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;status' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;log' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'At most N entries [default: 20; no limit with --since, --session or --json]')
            [CompletionResult]::new('--limit', '--limit', [CompletionResultType]::ParameterName, 'At most N entries [default: 20; no limit with --since, --session or --json]')
            [CompletionResult]::new('--since', '--since', [CompletionResultType]::ParameterName, 'Since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"')
            [CompletionResult]::new('--session', '--session', [CompletionResultType]::ParameterName, 'One agent session; `last` is the newest one here')
            [CompletionResult]::new('--changed', '--changed', [CompletionResultType]::ParameterName, 'Only operations that changed something')
            [CompletionResult]::new('--outside', '--outside', [CompletionResultType]::ParameterName, 'Also list the changes that were made outside any command or call, such as your own edits')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'List every command and every undo; fold none away')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'List every command and every undo; fold none away')
            [CompletionResult]::new('-a', '-a', [CompletionResultType]::ParameterName, 'Every workspace, not only this one')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'Every workspace, not only this one')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the operations and their turns as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;timeline' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;show' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-a', '-a', [CompletionResultType]::ParameterName, 'List every change, however many there are')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'List every change, however many there are')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the operation and every change as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;diff' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--session', '--session', [CompletionResultType]::ParameterName, 'The net change of an agent session; `last` is the newest one here')
            [CompletionResult]::new('--since', '--since', [CompletionResultType]::ParameterName, 'The net change since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"')
            [CompletionResult]::new('--path', '--path', [CompletionResultType]::ParameterName, 'Only this file or folder; may be repeated')
            [CompletionResult]::new('--stat', '--stat', [CompletionResultType]::ParameterName, 'Count the changed lines of each file')
            [CompletionResult]::new('-p', '-p', [CompletionResultType]::ParameterName, 'Print a patch that `git apply` takes, binary files included')
            [CompletionResult]::new('--patch', '--patch', [CompletionResultType]::ParameterName, 'Print a patch that `git apply` takes, binary files included')
            [CompletionResult]::new('-a', '-a', [CompletionResultType]::ParameterName, 'Show every file, however many there are, with build output and .git')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'Show every file, however many there are, with build output and .git')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print each file''s change as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;blame' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print each line and its operation as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;trash' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('list', 'list', [CompletionResultType]::ParameterValue, 'List deleted files and the old versions of overwritten ones, newest first')
            [CompletionResult]::new('restore', 'restore', [CompletionResultType]::ParameterValue, 'Bring saved files back')
            [CompletionResult]::new('empty', 'empty', [CompletionResultType]::ParameterValue, 'Delete saved files for good, and free their space')
            break
        }
        'guard;trash;list' {
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'At most N entries [default: 50; no limit with --all or --json]')
            [CompletionResult]::new('--limit', '--limit', [CompletionResultType]::ParameterName, 'At most N entries [default: 50; no limit with --all or --json]')
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-a', '-a', [CompletionResultType]::ParameterName, 'Everything: every workspace, and git''s own files')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'Everything: every workspace, and git''s own files')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the entries as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;trash;restore' {
            [CompletionResult]::new('--from', '--from', [CompletionResultType]::ParameterName, 'The version that this operation saved; by default the newest')
            [CompletionResult]::new('--to', '--to', [CompletionResultType]::ParameterName, 'Put a copy here, or in this folder, and not where it was')
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-f', '-f', [CompletionResultType]::ParameterName, 'Replace what is in the way, which is saved first')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Replace what is in the way, which is saved first')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Accepted for symmetry with `rollback`; restoring never asks')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Accepted for symmetry with `rollback`; restoring never asks')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;trash;empty' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--here', '--here', [CompletionResultType]::ParameterName, 'Only what was saved in this workspace')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;gc' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'Show what would expire, and delete nothing')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Show what would expire, and delete nothing')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;verify' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;run' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--capture', '--capture', [CompletionResultType]::ParameterName, 'How changes are recorded')
            [CompletionResult]::new('--add-dir', '--add-dir', [CompletionResultType]::ParameterName, 'Treat this folder as part of the workspace too')
            [CompletionResult]::new('--sandbox', '--sandbox', [CompletionResultType]::ParameterName, 'Allow changes only in the workspace, and hide credentials')
            [CompletionResult]::new('--ro', '--ro', [CompletionResultType]::ParameterName, 'Make this path read-only, even if it is the workspace')
            [CompletionResult]::new('--rw', '--rw', [CompletionResultType]::ParameterName, 'Make this path writable')
            [CompletionResult]::new('--hide', '--hide', [CompletionResultType]::ParameterName, 'Make this path unreadable')
            [CompletionResult]::new('--preset', '--preset', [CompletionResultType]::ParameterName, 'Make a build tool''s caches writable')
            [CompletionResult]::new('--memory', '--memory', [CompletionResultType]::ParameterName, 'Limit memory, as in 512M or 2G')
            [CompletionResult]::new('--cpu', '--cpu', [CompletionResultType]::ParameterName, 'Limit the CPU time of each process')
            [CompletionResult]::new('--processes', '--processes', [CompletionResultType]::ParameterName, 'Limit the number of processes and threads')
            [CompletionResult]::new('--image', '--image', [CompletionResultType]::ParameterName, 'The image that docker or podman runs the command in')
            [CompletionResult]::new('--no-network', '--no-network', [CompletionResultType]::ParameterName, 'Cut off the network, this machine''s own servers included')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;init' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--remove', '--remove', [CompletionResultType]::ParameterName, 'Take guard out again, and restore what was there')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Show the change, and make none')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Make the change without asking')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Make the change without asking')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;hook' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;approve' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--show', '--show', [CompletionResultType]::ParameterName, 'Show the request with every file, and approve nothing')
            [CompletionResult]::new('--reject', '--reject', [CompletionResultType]::ParameterName, 'Drop the request, or take back its approval')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Approve without asking')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Approve without asking')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;mcp' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--cwd', '--cwd', [CompletionResultType]::ParameterName, 'Work from this folder, for clients that start servers elsewhere')
            [CompletionResult]::new('--capture', '--capture', [CompletionResultType]::ParameterName, 'How changes are recorded')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'The time limit of a command that names none; 0 is no limit [default: 30]')
            [CompletionResult]::new('--max-output', '--max-output', [CompletionResultType]::ParameterName, 'Characters of output that a result keeps [default: 10000]')
            [CompletionResult]::new('--sandbox', '--sandbox', [CompletionResultType]::ParameterName, 'Allow changes only in the workspace, and hide credentials')
            [CompletionResult]::new('--ro', '--ro', [CompletionResultType]::ParameterName, 'Make this path read-only, even if it is the workspace')
            [CompletionResult]::new('--rw', '--rw', [CompletionResultType]::ParameterName, 'Make this path writable')
            [CompletionResult]::new('--hide', '--hide', [CompletionResultType]::ParameterName, 'Make this path unreadable')
            [CompletionResult]::new('--preset', '--preset', [CompletionResultType]::ParameterName, 'Make a build tool''s caches writable')
            [CompletionResult]::new('--memory', '--memory', [CompletionResultType]::ParameterName, 'Limit memory, as in 512M or 2G')
            [CompletionResult]::new('--cpu', '--cpu', [CompletionResultType]::ParameterName, 'Limit the CPU time of each process')
            [CompletionResult]::new('--processes', '--processes', [CompletionResultType]::ParameterName, 'Limit the number of processes and threads')
            [CompletionResult]::new('--image', '--image', [CompletionResultType]::ParameterName, 'The image that docker or podman runs the command in')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Approve whatever guard would ask about; a denied command stays denied')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Approve whatever guard would ask about; a denied command stays denied')
            [CompletionResult]::new('--no-network', '--no-network', [CompletionResultType]::ParameterName, 'Cut off the network, this machine''s own servers included')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;schema' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print it on one line')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;scan' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--limit', '--limit', [CompletionResultType]::ParameterName, 'List at most this many entries')
            [CompletionResult]::new('--max-chars', '--max-chars', [CompletionResultType]::ParameterName, 'Keep the whole JSON within this many characters')
            [CompletionResult]::new('--offset', '--offset', [CompletionResultType]::ParameterName, 'Start at this entry: the `next_offset` of the page before')
            [CompletionResult]::new('--sandbox', '--sandbox', [CompletionResultType]::ParameterName, 'Allow changes only in the workspace, and hide credentials')
            [CompletionResult]::new('--ro', '--ro', [CompletionResultType]::ParameterName, 'Make this path read-only, even if it is the workspace')
            [CompletionResult]::new('--rw', '--rw', [CompletionResultType]::ParameterName, 'Make this path writable')
            [CompletionResult]::new('--hide', '--hide', [CompletionResultType]::ParameterName, 'Make this path unreadable')
            [CompletionResult]::new('--preset', '--preset', [CompletionResultType]::ParameterName, 'Make a build tool''s caches writable')
            [CompletionResult]::new('--memory', '--memory', [CompletionResultType]::ParameterName, 'Limit memory, as in 512M or 2G')
            [CompletionResult]::new('--cpu', '--cpu', [CompletionResultType]::ParameterName, 'Limit the CPU time of each process')
            [CompletionResult]::new('--processes', '--processes', [CompletionResultType]::ParameterName, 'Limit the number of processes and threads')
            [CompletionResult]::new('--image', '--image', [CompletionResultType]::ParameterName, 'The image that docker or podman runs the command in')
            [CompletionResult]::new('--duplicates', '--duplicates', [CompletionResultType]::ParameterName, 'Also find files with identical content')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'List every entry, as JSON')
            [CompletionResult]::new('--no-network', '--no-network', [CompletionResultType]::ParameterName, 'Cut off the network, this machine''s own servers included')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;apply' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--sandbox', '--sandbox', [CompletionResultType]::ParameterName, 'Allow changes only in the workspace, and hide credentials')
            [CompletionResult]::new('--ro', '--ro', [CompletionResultType]::ParameterName, 'Make this path read-only, even if it is the workspace')
            [CompletionResult]::new('--rw', '--rw', [CompletionResultType]::ParameterName, 'Make this path writable')
            [CompletionResult]::new('--hide', '--hide', [CompletionResultType]::ParameterName, 'Make this path unreadable')
            [CompletionResult]::new('--preset', '--preset', [CompletionResultType]::ParameterName, 'Make a build tool''s caches writable')
            [CompletionResult]::new('--memory', '--memory', [CompletionResultType]::ParameterName, 'Limit memory, as in 512M or 2G')
            [CompletionResult]::new('--cpu', '--cpu', [CompletionResultType]::ParameterName, 'Limit the CPU time of each process')
            [CompletionResult]::new('--processes', '--processes', [CompletionResultType]::ParameterName, 'Limit the number of processes and threads')
            [CompletionResult]::new('--image', '--image', [CompletionResultType]::ParameterName, 'The image that docker or podman runs the command in')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Check the plan and list every change, changing nothing')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('--no-network', '--no-network', [CompletionResultType]::ParameterName, 'Cut off the network, this machine''s own servers included')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;config' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('rules', 'rules', [CompletionResultType]::ParameterValue, 'List the built-in rules, or show one with its examples')
            [CompletionResult]::new('always', 'always', [CompletionResultType]::ParameterValue, 'List the commands that you answered "always" to')
            [CompletionResult]::new('forget', 'forget', [CompletionResultType]::ParameterValue, 'Remove "always" rules, so that guard asks again')
            [CompletionResult]::new('trust', 'trust', [CompletionResultType]::ParameterValue, 'Let this workspace''s settings, as they are now, loosen yours')
            [CompletionResult]::new('untrust', 'untrust', [CompletionResultType]::ParameterValue, 'Take that trust back')
            break
        }
        'guard;config;rules' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;config;always' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;config;forget' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'Remove every one')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;config;trust' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Do not ask')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;config;untrust' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;doctor' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;generate' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'How much runs without asking')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
    })

    $completions.Where{ $_.CompletionText -like "$wordToComplete*" } |
        Sort-Object -Property ListItemText
}
