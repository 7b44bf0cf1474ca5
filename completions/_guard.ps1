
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
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('-V', '-V ', [CompletionResultType]::ParameterName, 'Print version')
            [CompletionResult]::new('--version', '--version', [CompletionResultType]::ParameterName, 'Print version')
            [CompletionResult]::new('exec', 'exec', [CompletionResultType]::ParameterValue, 'Run a command: preview it, ask if the policy says so, and record what it changes')
            [CompletionResult]::new('check', 'check', [CompletionResultType]::ParameterValue, 'Say whether a command would be allowed and what it would change, without running it')
            [CompletionResult]::new('undo', 'undo', [CompletionResultType]::ParameterValue, 'Take back what an agent did for the last prompt, keeping your own edits')
            [CompletionResult]::new('rollback', 'rollback', [CompletionResultType]::ParameterValue, 'Undo the file changes of a command, a session or a span of time')
            [CompletionResult]::new('redo', 'redo', [CompletionResultType]::ParameterValue, 'Bring back what the last undo or rollback took back')
            [CompletionResult]::new('review', 'review', [CompletionResultType]::ParameterValue, 'Go through what agents have changed, and keep or undo each file or hunk')
            [CompletionResult]::new('keep', 'keep', [CompletionResultType]::ParameterValue, 'Accept an agent''s changes, so that `guard review` stops listing them')
            [CompletionResult]::new('saving', 'saving', [CompletionResultType]::ParameterValue, 'For editors: mark a save as the user''s own, even while an agent''s command is running')
            [CompletionResult]::new('checkpoint', 'checkpoint', [CompletionResultType]::ParameterValue, 'Save the workspace under a name for `rollback --to`, or list or drop checkpoints')
            [CompletionResult]::new('db', 'db', [CompletionResultType]::ParameterValue, 'Choose the local databases that an undo restores along with the files')
            [CompletionResult]::new('status', 'status', [CompletionResultType]::ParameterValue, 'Say whether this folder is protected, and what the last prompt changed')
            [CompletionResult]::new('log', 'log', [CompletionResultType]::ParameterValue, 'List the recorded prompts, commands and edits, newest first, with their ids')
            [CompletionResult]::new('timeline', 'timeline', [CompletionResultType]::ParameterValue, 'Browse, search and undo the history on a full screen')
            [CompletionResult]::new('show', 'show', [CompletionResultType]::ParameterValue, 'Show one entry of the log, or a file as it was before or after that entry')
            [CompletionResult]::new('diff', 'diff', [CompletionResultType]::ParameterValue, 'Show what a prompt or a command changed, line by line')
            [CompletionResult]::new('blame', 'blame', [CompletionResultType]::ParameterValue, 'Show which prompt or command wrote each line of a file')
            [CompletionResult]::new('trash', 'trash', [CompletionResultType]::ParameterValue, 'List, restore or permanently delete the files that guard has saved')
            [CompletionResult]::new('gc', 'gc', [CompletionResultType]::ParameterValue, 'Delete saved files that are past the configured age or size limits')
            [CompletionResult]::new('verify', 'verify', [CompletionResultType]::ParameterValue, 'Check the history and the saved files for damage')
            [CompletionResult]::new('run', 'run', [CompletionResultType]::ParameterValue, 'Start an agent or a shell, and record everything that it changes')
            [CompletionResult]::new('init', 'init', [CompletionResultType]::ParameterValue, 'Set an agent up to use guard')
            [CompletionResult]::new('hook', 'hook', [CompletionResultType]::ParameterValue, 'Answer one hook event from an agent (`guard init` makes the agent call this)')
            [CompletionResult]::new('approve', 'approve', [CompletionResultType]::ParameterValue, 'List or approve the commands that were refused because guard had no terminal to ask on')
            [CompletionResult]::new('mcp', 'mcp', [CompletionResultType]::ParameterValue, 'Serve guard''s tools over MCP, on stdio')
            [CompletionResult]::new('schema', 'schema', [CompletionResultType]::ParameterValue, 'Print guard''s tool definitions for a model''s API, or the JSON Schema for `guard apply`')
            [CompletionResult]::new('scan', 'scan', [CompletionResultType]::ParameterValue, 'Summarise the files in a folder by type and size, and optionally find duplicates')
            [CompletionResult]::new('apply', 'apply', [CompletionResultType]::ParameterValue, 'Carry out a plan of moves, copies and deletions, as one operation')
            [CompletionResult]::new('config', 'config', [CompletionResultType]::ParameterValue, 'Show each setting and where it came from; manage rules and trust')
            [CompletionResult]::new('doctor', 'doctor', [CompletionResultType]::ParameterValue, 'Check that guard works on this machine')
            [CompletionResult]::new('generate', 'generate', [CompletionResultType]::ParameterValue, 'Write shell completions and man pages')
            break
        }
        'guard;exec' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--capture', '--capture', [CompletionResultType]::ParameterName, 'Choose how file changes are recorded')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'Kill the command and every process that it started after this long; 0 is no limit [default: none, or 30 with --json]')
            [CompletionResult]::new('--max-output', '--max-output', [CompletionResultType]::ParameterName, 'Keep at most this many characters of the command''s output in the JSON report [default: 10000]')
            [CompletionResult]::new('--cwd', '--cwd', [CompletionResultType]::ParameterName, 'Run in this folder, which must be inside the workspace')
            [CompletionResult]::new('--proposal', '--proposal', [CompletionResultType]::ParameterName, 'Read the command from a model''s JSON: {command, reason, risk}, or a list of these under "commands"')
            [CompletionResult]::new('--shell', '--shell', [CompletionResultType]::ParameterName, 'The language that the command is written in [default: bash, or powershell on Windows]')
            [CompletionResult]::new('--sandbox', '--sandbox', [CompletionResultType]::ParameterName, 'Run in this sandbox, which allows writes only in the workspace and hides credentials')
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
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--capture', '--capture', [CompletionResultType]::ParameterName, 'Give the verdict as if changes were recorded in this way')
            [CompletionResult]::new('--shell', '--shell', [CompletionResultType]::ParameterName, 'The language that the command is written in [default: bash, or powershell on Windows]')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print one JSON object')
            [CompletionResult]::new('--batch', '--batch', [CompletionResultType]::ParameterName, 'Check many commands: read one JSON string per line from stdin, and print one JSON object for each')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'List every file that would change, however many there are')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;undo' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--since', '--since', [CompletionResultType]::ParameterName, 'This turn and all after it')
            [CompletionResult]::new('--path', '--path', [CompletionResultType]::ParameterName, 'Only this file or folder; may be repeated')
            [CompletionResult]::new('--exclude', '--exclude', [CompletionResultType]::ParameterName, 'Leave this file or folder as it is; may be repeated')
            [CompletionResult]::new('--no-merge', '--no-merge', [CompletionResultType]::ParameterName, 'Refuse if a file was edited since, even in other lines')
            [CompletionResult]::new('--merge', '--merge', [CompletionResultType]::ParameterName, 'Merging is the default. The flag is accepted because a refusal may suggest it')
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
            [CompletionResult]::new('-f', '-f', [CompletionResultType]::ParameterName, 'Overwrite later changes to the same files; guard saves them first')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Overwrite later changes to the same files; guard saves them first')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Do not ask for confirmation')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Do not ask for confirmation')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;rollback' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--last', '--last', [CompletionResultType]::ParameterName, 'Roll back the newest N commands or edits that changed something')
            [CompletionResult]::new('--since', '--since', [CompletionResultType]::ParameterName, 'Roll back everything since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"')
            [CompletionResult]::new('--session', '--session', [CompletionResultType]::ParameterName, 'Roll back a whole agent session; `last` is the newest session in this workspace')
            [CompletionResult]::new('--to', '--to', [CompletionResultType]::ParameterName, 'Go back to a checkpoint, or to the moment of a prompt; this takes back your own edits too')
            [CompletionResult]::new('--path', '--path', [CompletionResultType]::ParameterName, 'Roll back only this file or folder; may be repeated')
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
            [CompletionResult]::new('-f', '-f', [CompletionResultType]::ParameterName, 'Overwrite later changes to the same files; guard saves them first')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Overwrite later changes to the same files; guard saves them first')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Do not ask for confirmation')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Do not ask for confirmation')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;redo' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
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
            [CompletionResult]::new('-f', '-f', [CompletionResultType]::ParameterName, 'Overwrite later changes to the same files; guard saves them first')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Overwrite later changes to the same files; guard saves them first')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Do not ask for confirmation')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Do not ask for confirmation')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;review' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--hunk', '--hunk', [CompletionResultType]::ParameterName, 'Only this hunk, by the id that `guard review --diff` shows; may be repeated')
            [CompletionResult]::new('--turn', '--turn', [CompletionResultType]::ParameterName, 'Only the changes made for this prompt, by the id that `guard review` shows')
            [CompletionResult]::new('--list', '--list', [CompletionResultType]::ParameterName, 'Print a plain list, instead of opening the full-screen review')
            [CompletionResult]::new('--diff', '--diff', [CompletionResultType]::ParameterName, 'Print each hunk with its id; in JSON, add each file''s accepted and current text')
            [CompletionResult]::new('--quick', '--quick', [CompletionResultType]::ParameterName, 'Read only the recorded history, and skip the scan for changes by tool calls that are still running')
            [CompletionResult]::new('--undo', '--undo', [CompletionResultType]::ParameterName, 'Undo the pending changes; what you have kept, committed or written yourself stays')
            [CompletionResult]::new('--skip-conflicts', '--skip-conflicts', [CompletionResultType]::ParameterName, 'Skip the files in which a later change is in the way, and undo the others')
            [CompletionResult]::new('-f', '-f', [CompletionResultType]::ParameterName, 'Undo even the lines that you have edited since the agent wrote them; your edits are saved first')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Undo even the lines that you have edited since the agent wrote them; your edits are saved first')
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'Show what an undo would change, and change nothing')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Show what an undo would change, and change nothing')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Undo without asking for confirmation')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Undo without asking for confirmation')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;keep' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--hunk', '--hunk', [CompletionResultType]::ParameterName, 'Only this hunk, by the id that `guard review --diff` shows; may be repeated')
            [CompletionResult]::new('--turn', '--turn', [CompletionResultType]::ParameterName, 'Only the changes made for this prompt, by the id that `guard review` shows')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the kept files as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;saving' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;checkpoint' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--drop', '--drop', [CompletionResultType]::ParameterName, 'Delete this checkpoint, and free its space')
            [CompletionResult]::new('-l', '-l', [CompletionResultType]::ParameterName, 'List this workspace''s checkpoints, newest first')
            [CompletionResult]::new('--list', '--list', [CompletionResultType]::ParameterName, 'List this workspace''s checkpoints, newest first')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'List the checkpoints of every workspace')
            [CompletionResult]::new('-f', '-f', [CompletionResultType]::ParameterName, 'Replace a checkpoint of the same name')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Replace a checkpoint of the same name')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;db' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('add', 'add', [CompletionResultType]::ParameterValue, 'Save a PostgreSQL, MySQL or MariaDB database on this machine along with this workspace')
            [CompletionResult]::new('list', 'list', [CompletionResultType]::ParameterValue, 'List this workspace''s databases')
            [CompletionResult]::new('remove', 'remove', [CompletionResultType]::ParameterValue, 'Stop saving a database; the database itself stays as it is')
            break
        }
        'guard;db;add' {
            [CompletionResult]::new('--container', '--container', [CompletionResultType]::ParameterName, 'Run the database''s dump and restore tools inside this Docker or Podman container')
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Add every database that is found, without asking')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Add every database that is found, without asking')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;db;list' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;db;remove' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;status' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;log' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'List at most N entries [default: 20; no limit with --since, --session or --json]')
            [CompletionResult]::new('--limit', '--limit', [CompletionResultType]::ParameterName, 'List at most N entries [default: 20; no limit with --since, --session or --json]')
            [CompletionResult]::new('--since', '--since', [CompletionResultType]::ParameterName, 'List only what happened since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"')
            [CompletionResult]::new('--session', '--session', [CompletionResultType]::ParameterName, 'List only this agent session; `last` is the newest session in this workspace')
            [CompletionResult]::new('--changed', '--changed', [CompletionResultType]::ParameterName, 'List only the operations that changed something')
            [CompletionResult]::new('--outside', '--outside', [CompletionResultType]::ParameterName, 'Also list the changes that no recorded command or agent made, such as your own edits')
            [CompletionResult]::new('-v', '-v', [CompletionResultType]::ParameterName, 'List every command and every undo on a line of its own')
            [CompletionResult]::new('--verbose', '--verbose', [CompletionResultType]::ParameterName, 'List every command and every undo on a line of its own')
            [CompletionResult]::new('-a', '-a', [CompletionResultType]::ParameterName, 'List the history of every workspace, not only this one')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'List the history of every workspace, not only this one')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the operations and their turns as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;timeline' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;show' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-a', '-a', [CompletionResultType]::ParameterName, 'List every change, however many there are')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'List every change, however many there are')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the operation and every change as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;diff' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--session', '--session', [CompletionResultType]::ParameterName, 'Show the net change of an agent session; `last` is the newest session in this workspace')
            [CompletionResult]::new('--since', '--since', [CompletionResultType]::ParameterName, 'Show the net change since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"')
            [CompletionResult]::new('--path', '--path', [CompletionResultType]::ParameterName, 'Show only this file or folder; may be repeated')
            [CompletionResult]::new('--stat', '--stat', [CompletionResultType]::ParameterName, 'Count the changed lines of each file')
            [CompletionResult]::new('-p', '-p', [CompletionResultType]::ParameterName, 'Print a patch for `git apply`, binary files included')
            [CompletionResult]::new('--patch', '--patch', [CompletionResultType]::ParameterName, 'Print a patch for `git apply`, binary files included')
            [CompletionResult]::new('-a', '-a', [CompletionResultType]::ParameterName, 'Show every file, however many there are, including build output and .git')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'Show every file, however many there are, including build output and .git')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print each file''s change as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;blame' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print each line and its operation as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;trash' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('list', 'list', [CompletionResultType]::ParameterValue, 'List deleted files and the old versions of overwritten ones, newest first')
            [CompletionResult]::new('restore', 'restore', [CompletionResultType]::ParameterValue, 'Bring saved files back')
            [CompletionResult]::new('empty', 'empty', [CompletionResultType]::ParameterValue, 'Delete saved files for good, and free their space')
            break
        }
        'guard;trash;list' {
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'List at most N entries [default: 50; no limit with --all or --json]')
            [CompletionResult]::new('--limit', '--limit', [CompletionResultType]::ParameterName, 'List at most N entries [default: 50; no limit with --all or --json]')
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-a', '-a', [CompletionResultType]::ParameterName, 'List the saved files of every workspace, including those from .git')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'List the saved files of every workspace, including those from .git')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the entries as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;trash;restore' {
            [CompletionResult]::new('--from', '--from', [CompletionResultType]::ParameterName, 'Restore the version saved for this command; by default the newest version')
            [CompletionResult]::new('--to', '--to', [CompletionResultType]::ParameterName, 'Restore a copy to this path, or into this folder, instead of to the original path')
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-f', '-f', [CompletionResultType]::ParameterName, 'Replace a file that is in the way; guard saves that file first')
            [CompletionResult]::new('--force', '--force', [CompletionResultType]::ParameterName, 'Replace a file that is in the way; guard saves that file first')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Accepted for symmetry with `rollback`; restoring never asks')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Accepted for symmetry with `rollback`; restoring never asks')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;trash;empty' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--here', '--here', [CompletionResultType]::ParameterName, 'Delete only the files saved in this workspace')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Do not ask for confirmation')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Do not ask for confirmation')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;gc' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-n', '-n', [CompletionResultType]::ParameterName, 'Show what would be deleted, and delete nothing')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Show what would be deleted, and delete nothing')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;verify' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;run' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--capture', '--capture', [CompletionResultType]::ParameterName, 'Choose how file changes are recorded')
            [CompletionResult]::new('--add-dir', '--add-dir', [CompletionResultType]::ParameterName, 'Treat this folder as part of the workspace too')
            [CompletionResult]::new('--sandbox', '--sandbox', [CompletionResultType]::ParameterName, 'Run in this sandbox, which allows writes only in the workspace and hides credentials')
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
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--remove', '--remove', [CompletionResultType]::ParameterName, 'Remove guard from the agent''s settings, and restore what they held before')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Show the changes to the agent''s settings, without making them')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Change the agent''s settings without asking')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Change the agent''s settings without asking')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;hook' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;approve' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--show', '--show', [CompletionResultType]::ParameterName, 'Show the request and every file that it would change, without approving it')
            [CompletionResult]::new('--reject', '--reject', [CompletionResultType]::ParameterName, 'Drop the request, or take back its approval')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Approve without asking')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Approve without asking')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;mcp' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--cwd', '--cwd', [CompletionResultType]::ParameterName, 'Use this folder as the current folder, for MCP clients that start guard somewhere else')
            [CompletionResult]::new('--capture', '--capture', [CompletionResultType]::ParameterName, 'Choose how file changes are recorded')
            [CompletionResult]::new('--timeout', '--timeout', [CompletionResultType]::ParameterName, 'The time limit for a command when the model gives none; 0 is no limit [default: 30]')
            [CompletionResult]::new('--max-output', '--max-output', [CompletionResultType]::ParameterName, 'Keep at most this many characters of a command''s output in a tool result [default: 10000]')
            [CompletionResult]::new('--sandbox', '--sandbox', [CompletionResultType]::ParameterName, 'Run in this sandbox, which allows writes only in the workspace and hides credentials')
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
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the JSON on one line, without indentation')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;scan' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--limit', '--limit', [CompletionResultType]::ParameterName, 'List at most this many entries')
            [CompletionResult]::new('--max-chars', '--max-chars', [CompletionResultType]::ParameterName, 'Keep the whole JSON within this many characters')
            [CompletionResult]::new('--offset', '--offset', [CompletionResultType]::ParameterName, 'Skip this many entries; pass the `next_offset` of the previous page')
            [CompletionResult]::new('--sandbox', '--sandbox', [CompletionResultType]::ParameterName, 'Run in this sandbox, which allows writes only in the workspace and hides credentials')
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
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--sandbox', '--sandbox', [CompletionResultType]::ParameterName, 'Run in this sandbox, which allows writes only in the workspace and hides credentials')
            [CompletionResult]::new('--ro', '--ro', [CompletionResultType]::ParameterName, 'Make this path read-only, even if it is the workspace')
            [CompletionResult]::new('--rw', '--rw', [CompletionResultType]::ParameterName, 'Make this path writable')
            [CompletionResult]::new('--hide', '--hide', [CompletionResultType]::ParameterName, 'Make this path unreadable')
            [CompletionResult]::new('--preset', '--preset', [CompletionResultType]::ParameterName, 'Make a build tool''s caches writable')
            [CompletionResult]::new('--memory', '--memory', [CompletionResultType]::ParameterName, 'Limit memory, as in 512M or 2G')
            [CompletionResult]::new('--cpu', '--cpu', [CompletionResultType]::ParameterName, 'Limit the CPU time of each process')
            [CompletionResult]::new('--processes', '--processes', [CompletionResultType]::ParameterName, 'Limit the number of processes and threads')
            [CompletionResult]::new('--image', '--image', [CompletionResultType]::ParameterName, 'The image that docker or podman runs the command in')
            [CompletionResult]::new('--dry-run', '--dry-run', [CompletionResultType]::ParameterName, 'Check the plan and list every change, changing nothing')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Apply the plan without asking for confirmation')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Apply the plan without asking for confirmation')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print the result as JSON')
            [CompletionResult]::new('--no-network', '--no-network', [CompletionResultType]::ParameterName, 'Cut off the network, this machine''s own servers included')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;config' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('rules', 'rules', [CompletionResultType]::ParameterValue, 'List the built-in rules, or show one with its examples')
            [CompletionResult]::new('always', 'always', [CompletionResultType]::ParameterValue, 'List the commands that you answered "always" to')
            [CompletionResult]::new('forget', 'forget', [CompletionResultType]::ParameterValue, 'Remove "always" rules, so that guard asks again')
            [CompletionResult]::new('trust', 'trust', [CompletionResultType]::ParameterValue, 'Trust this workspace''s config files until they change, so that they may loosen your own settings')
            [CompletionResult]::new('untrust', 'untrust', [CompletionResultType]::ParameterValue, 'Stop trusting this workspace''s config files')
            break
        }
        'guard;config;rules' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;config;always' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;config;forget' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--all', '--all', [CompletionResultType]::ParameterName, 'Remove all "always" rules')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;config;trust' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-y', '-y', [CompletionResultType]::ParameterName, 'Trust the files without asking for confirmation')
            [CompletionResult]::new('--yes', '--yes', [CompletionResultType]::ParameterName, 'Trust the files without asking for confirmation')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;config;untrust' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;doctor' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('--json', '--json', [CompletionResultType]::ParameterName, 'Print JSON')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
        'guard;generate' {
            [CompletionResult]::new('--profile', '--profile', [CompletionResultType]::ParameterName, 'Choose how much may run without your approval')
            [CompletionResult]::new('--config', '--config', [CompletionResultType]::ParameterName, 'Also read settings from this TOML or JSON file')
            [CompletionResult]::new('-h', '-h', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            [CompletionResult]::new('--help', '--help', [CompletionResultType]::ParameterName, 'Print help (see more with ''--help'')')
            break
        }
    })

    $completions.Where{ $_.CompletionText -like "$wordToComplete*" } |
        Sort-Object -Property ListItemText
}
