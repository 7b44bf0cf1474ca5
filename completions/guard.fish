# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_guard_global_optspecs
    string join \n profile= config= h/help V/version
end

function __fish_guard_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_guard_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_guard_using_subcommand
    set -l cmd (__fish_guard_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c guard -n "__fish_guard_needs_command" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_needs_command" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_needs_command" -s V -l version -d 'Print version'
complete -c guard -n "__fish_guard_needs_command" -f -a "exec" -d 'Run a command: preview it, ask if the policy says so, and record what it changes'
complete -c guard -n "__fish_guard_needs_command" -f -a "check" -d 'Say whether a command would be allowed and what it would change, without running it'
complete -c guard -n "__fish_guard_needs_command" -f -a "undo" -d 'Take back what an agent did for the last prompt, keeping your own edits'
complete -c guard -n "__fish_guard_needs_command" -f -a "rollback" -d 'Undo the file changes of a command, a session or a span of time'
complete -c guard -n "__fish_guard_needs_command" -f -a "redo" -d 'Bring back what the last undo or rollback took back'
complete -c guard -n "__fish_guard_needs_command" -f -a "review" -d 'Go through what agents have changed, and keep or undo each file or hunk'
complete -c guard -n "__fish_guard_needs_command" -f -a "keep" -d 'Accept an agent\'s changes, so that `guard review` stops listing them'
complete -c guard -n "__fish_guard_needs_command" -f -a "saving" -d 'For editors: mark a save as the user\'s own, even while an agent\'s command is running'
complete -c guard -n "__fish_guard_needs_command" -f -a "checkpoint" -d 'Save the workspace under a name for `rollback --to`, or list or drop checkpoints'
complete -c guard -n "__fish_guard_needs_command" -f -a "db" -d 'Choose the local databases that an undo restores along with the files'
complete -c guard -n "__fish_guard_needs_command" -f -a "status" -d 'Say whether this folder is protected, and what the last prompt changed'
complete -c guard -n "__fish_guard_needs_command" -f -a "log" -d 'List the recorded prompts, commands and edits, newest first, with their ids'
complete -c guard -n "__fish_guard_needs_command" -f -a "timeline" -d 'Browse, search and undo the history on a full screen'
complete -c guard -n "__fish_guard_needs_command" -f -a "show" -d 'Show one entry of the log, or a file as it was before or after that entry'
complete -c guard -n "__fish_guard_needs_command" -f -a "diff" -d 'Show what a prompt or a command changed, line by line'
complete -c guard -n "__fish_guard_needs_command" -f -a "blame" -d 'Show which prompt or command wrote each line of a file'
complete -c guard -n "__fish_guard_needs_command" -f -a "trash" -d 'List, restore or permanently delete the files that guard has saved'
complete -c guard -n "__fish_guard_needs_command" -f -a "gc" -d 'Delete saved files that are past the configured age or size limits'
complete -c guard -n "__fish_guard_needs_command" -f -a "verify" -d 'Check the history and the saved files for damage'
complete -c guard -n "__fish_guard_needs_command" -f -a "run" -d 'Start an agent or a shell, and record everything that it changes'
complete -c guard -n "__fish_guard_needs_command" -f -a "init" -d 'Set an agent up to use guard'
complete -c guard -n "__fish_guard_needs_command" -f -a "hook" -d 'Answer one hook event from an agent (`guard init` makes the agent call this)'
complete -c guard -n "__fish_guard_needs_command" -f -a "approve" -d 'List or approve the commands that were refused because guard had no terminal to ask on'
complete -c guard -n "__fish_guard_needs_command" -f -a "mcp" -d 'Serve guard\'s tools over MCP, on stdio'
complete -c guard -n "__fish_guard_needs_command" -f -a "schema" -d 'Print guard\'s tool definitions for a model\'s API, or the JSON Schema for `guard apply`'
complete -c guard -n "__fish_guard_needs_command" -f -a "scan" -d 'Summarise the files in a folder by type and size, and optionally find duplicates'
complete -c guard -n "__fish_guard_needs_command" -f -a "apply" -d 'Carry out a plan of moves, copies and deletions, as one operation'
complete -c guard -n "__fish_guard_needs_command" -f -a "config" -d 'Show each setting and where it came from; manage rules and trust'
complete -c guard -n "__fish_guard_needs_command" -f -a "doctor" -d 'Check that guard works on this machine'
complete -c guard -n "__fish_guard_needs_command" -f -a "generate" -d 'Write shell completions and man pages'
complete -c guard -n "__fish_guard_using_subcommand exec" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand exec" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand exec" -l capture -d 'Choose how file changes are recorded' -r -f -a "auto\t'Use the best that works here: syscall, then snapshot, then static'
syscall\t'Record each system call that changes a file, anywhere on the disk (Linux only)'
snapshot\t'Compare the workspace before and after the command; works on every system'
static\t'Save only the files that the preview says the command will change'"
complete -c guard -n "__fish_guard_using_subcommand exec" -l timeout -d 'Kill the command and every process that it started after this long; 0 is no limit [default: none, or 30 with --json]' -r
complete -c guard -n "__fish_guard_using_subcommand exec" -l max-output -d 'Keep at most this many characters of the command\'s output in the JSON report [default: 10000]' -r
complete -c guard -n "__fish_guard_using_subcommand exec" -l cwd -d 'Run in this folder, which must be inside the workspace' -r -F
complete -c guard -n "__fish_guard_using_subcommand exec" -l proposal -d 'Read the command from a model\'s JSON: {command, reason, risk}, or a list of these under "commands"' -r -F
complete -c guard -n "__fish_guard_using_subcommand exec" -l shell -d 'The language that the command is written in [default: bash, or powershell on Windows]' -r -f -a "bash\t''
powershell\t''
cmd\t''"
complete -c guard -n "__fish_guard_using_subcommand exec" -l sandbox -d 'Run in this sandbox, which allows writes only in the workspace and hides credentials' -r -f -a "landlock\t''
bwrap\t''
docker\t''
podman\t''
seatbelt\t''"
complete -c guard -n "__fish_guard_using_subcommand exec" -l ro -d 'Make this path read-only, even if it is the workspace' -r -F
complete -c guard -n "__fish_guard_using_subcommand exec" -l rw -d 'Make this path writable' -r -F
complete -c guard -n "__fish_guard_using_subcommand exec" -l hide -d 'Make this path unreadable' -r -F
complete -c guard -n "__fish_guard_using_subcommand exec" -l preset -d 'Make a build tool\'s caches writable' -r -f -a "cargo\t''
npm\t''
pip\t''
git\t''"
complete -c guard -n "__fish_guard_using_subcommand exec" -l memory -d 'Limit memory, as in 512M or 2G' -r
complete -c guard -n "__fish_guard_using_subcommand exec" -l cpu -d 'Limit the CPU time of each process' -r
complete -c guard -n "__fish_guard_using_subcommand exec" -l processes -d 'Limit the number of processes and threads' -r
complete -c guard -n "__fish_guard_using_subcommand exec" -l image -d 'The image that docker or podman runs the command in' -r
complete -c guard -n "__fish_guard_using_subcommand exec" -s y -l yes -d 'Approve whatever guard would ask about; a denied command stays denied'
complete -c guard -n "__fish_guard_using_subcommand exec" -s n -l dry-run -d 'List what would change, and change nothing'
complete -c guard -n "__fish_guard_using_subcommand exec" -l json -d 'Print one JSON report, with the command\'s output in it'
complete -c guard -n "__fish_guard_using_subcommand exec" -l no-network -d 'Cut off the network, this machine\'s own servers included'
complete -c guard -n "__fish_guard_using_subcommand exec" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand check" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand check" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand check" -l capture -d 'Give the verdict as if changes were recorded in this way' -r -f -a "auto\t'Use the best that works here: syscall, then snapshot, then static'
syscall\t'Record each system call that changes a file, anywhere on the disk (Linux only)'
snapshot\t'Compare the workspace before and after the command; works on every system'
static\t'Save only the files that the preview says the command will change'"
complete -c guard -n "__fish_guard_using_subcommand check" -l shell -d 'The language that the command is written in [default: bash, or powershell on Windows]' -r -f -a "bash\t''
powershell\t''
cmd\t''"
complete -c guard -n "__fish_guard_using_subcommand check" -l json -d 'Print one JSON object'
complete -c guard -n "__fish_guard_using_subcommand check" -l batch -d 'Check many commands: read one JSON string per line from stdin, and print one JSON object for each'
complete -c guard -n "__fish_guard_using_subcommand check" -l all -d 'List every file that would change, however many there are'
complete -c guard -n "__fish_guard_using_subcommand check" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand undo" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand undo" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand undo" -l since -d 'This turn and all after it' -r
complete -c guard -n "__fish_guard_using_subcommand undo" -l path -d 'Only this file or folder; may be repeated' -r -F
complete -c guard -n "__fish_guard_using_subcommand undo" -l exclude -d 'Leave this file or folder as it is; may be repeated' -r -F
complete -c guard -n "__fish_guard_using_subcommand undo" -l no-merge -d 'Refuse if a file was edited since, even in other lines'
complete -c guard -n "__fish_guard_using_subcommand undo" -l merge -d 'Merging is the default. The flag is accepted because a refusal may suggest it'
complete -c guard -n "__fish_guard_using_subcommand undo" -l with-later -d 'Also take back the later turns that conflict with it, and no others'
complete -c guard -n "__fish_guard_using_subcommand undo" -l markers -d 'Where lines overlap, write git\'s conflict markers and go on'
complete -c guard -n "__fish_guard_using_subcommand undo" -l include-unsure -d 'Also take back what somebody else may have written while a command ran'
complete -c guard -n "__fish_guard_using_subcommand undo" -l skip-conflicts -d 'Leave what is in conflict as it is, and do the rest'
complete -c guard -n "__fish_guard_using_subcommand undo" -l keep-git -d 'Leave all of .git as it is: commits, branches and the index'
complete -c guard -n "__fish_guard_using_subcommand undo" -l keep-databases -d 'Leave added databases and SQLite files as they are'
complete -c guard -n "__fish_guard_using_subcommand undo" -s p -l patch -d 'Choose hunk by hunk, at a terminal'
complete -c guard -n "__fish_guard_using_subcommand undo" -s n -l dry-run -d 'Show what would change, and change nothing'
complete -c guard -n "__fish_guard_using_subcommand undo" -s f -l force -d 'Overwrite later changes to the same files; guard saves them first'
complete -c guard -n "__fish_guard_using_subcommand undo" -s y -l yes -d 'Do not ask for confirmation'
complete -c guard -n "__fish_guard_using_subcommand undo" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand undo" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand rollback" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand rollback" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand rollback" -l last -d 'Roll back the newest N commands or edits that changed something' -r
complete -c guard -n "__fish_guard_using_subcommand rollback" -l since -d 'Roll back everything since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"' -r
complete -c guard -n "__fish_guard_using_subcommand rollback" -l session -d 'Roll back a whole agent session; `last` is the newest session in this workspace' -r
complete -c guard -n "__fish_guard_using_subcommand rollback" -l to -d 'Go back to a checkpoint, or to the moment of a prompt; this takes back your own edits too' -r
complete -c guard -n "__fish_guard_using_subcommand rollback" -l path -d 'Roll back only this file or folder; may be repeated' -r -F
complete -c guard -n "__fish_guard_using_subcommand rollback" -l exclude -d 'Leave this file or folder as it is; may be repeated' -r -F
complete -c guard -n "__fish_guard_using_subcommand rollback" -l merge -d 'Keep later edits to other lines of the same files'
complete -c guard -n "__fish_guard_using_subcommand rollback" -l with-later -d 'Also take back the later turns that conflict with it, and no others'
complete -c guard -n "__fish_guard_using_subcommand rollback" -l markers -d 'Where lines overlap, write git\'s conflict markers and go on'
complete -c guard -n "__fish_guard_using_subcommand rollback" -l include-unsure -d 'Also take back what somebody else may have written while a command ran'
complete -c guard -n "__fish_guard_using_subcommand rollback" -l skip-conflicts -d 'Leave what is in conflict as it is, and do the rest'
complete -c guard -n "__fish_guard_using_subcommand rollback" -l keep-git -d 'Leave all of .git as it is: commits, branches and the index'
complete -c guard -n "__fish_guard_using_subcommand rollback" -l keep-databases -d 'Leave added databases and SQLite files as they are'
complete -c guard -n "__fish_guard_using_subcommand rollback" -s p -l patch -d 'Choose hunk by hunk, at a terminal'
complete -c guard -n "__fish_guard_using_subcommand rollback" -s n -l dry-run -d 'Show what would change, and change nothing'
complete -c guard -n "__fish_guard_using_subcommand rollback" -s f -l force -d 'Overwrite later changes to the same files; guard saves them first'
complete -c guard -n "__fish_guard_using_subcommand rollback" -s y -l yes -d 'Do not ask for confirmation'
complete -c guard -n "__fish_guard_using_subcommand rollback" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand rollback" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand redo" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand redo" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand redo" -l exclude -d 'Leave this file or folder as it is; may be repeated' -r -F
complete -c guard -n "__fish_guard_using_subcommand redo" -l merge -d 'Keep later edits to other lines of the same files'
complete -c guard -n "__fish_guard_using_subcommand redo" -l with-later -d 'Also take back the later turns that conflict with it, and no others'
complete -c guard -n "__fish_guard_using_subcommand redo" -l markers -d 'Where lines overlap, write git\'s conflict markers and go on'
complete -c guard -n "__fish_guard_using_subcommand redo" -l include-unsure -d 'Also take back what somebody else may have written while a command ran'
complete -c guard -n "__fish_guard_using_subcommand redo" -l skip-conflicts -d 'Leave what is in conflict as it is, and do the rest'
complete -c guard -n "__fish_guard_using_subcommand redo" -l keep-git -d 'Leave all of .git as it is: commits, branches and the index'
complete -c guard -n "__fish_guard_using_subcommand redo" -l keep-databases -d 'Leave added databases and SQLite files as they are'
complete -c guard -n "__fish_guard_using_subcommand redo" -s p -l patch -d 'Choose hunk by hunk, at a terminal'
complete -c guard -n "__fish_guard_using_subcommand redo" -s n -l dry-run -d 'Show what would change, and change nothing'
complete -c guard -n "__fish_guard_using_subcommand redo" -s f -l force -d 'Overwrite later changes to the same files; guard saves them first'
complete -c guard -n "__fish_guard_using_subcommand redo" -s y -l yes -d 'Do not ask for confirmation'
complete -c guard -n "__fish_guard_using_subcommand redo" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand redo" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand review" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand review" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand review" -l hunk -d 'Only this hunk, by the id that `guard review --diff` shows; may be repeated' -r
complete -c guard -n "__fish_guard_using_subcommand review" -l turn -d 'Only the changes made for this prompt, by the id that `guard review` shows' -r
complete -c guard -n "__fish_guard_using_subcommand review" -l list -d 'Print a plain list, instead of opening the full-screen review'
complete -c guard -n "__fish_guard_using_subcommand review" -l diff -d 'Print each hunk with its id; in JSON, add each file\'s accepted and current text'
complete -c guard -n "__fish_guard_using_subcommand review" -l quick -d 'Read only the recorded history, and skip the scan for changes by tool calls that are still running'
complete -c guard -n "__fish_guard_using_subcommand review" -l undo -d 'Undo the pending changes; what you have kept, committed or written yourself stays'
complete -c guard -n "__fish_guard_using_subcommand review" -l skip-conflicts -d 'Skip the files in which a later change is in the way, and undo the others'
complete -c guard -n "__fish_guard_using_subcommand review" -s f -l force -d 'Undo even the lines that you have edited since the agent wrote them; your edits are saved first'
complete -c guard -n "__fish_guard_using_subcommand review" -s n -l dry-run -d 'Show what an undo would change, and change nothing'
complete -c guard -n "__fish_guard_using_subcommand review" -s y -l yes -d 'Undo without asking for confirmation'
complete -c guard -n "__fish_guard_using_subcommand review" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand review" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand keep" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand keep" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand keep" -l hunk -d 'Only this hunk, by the id that `guard review --diff` shows; may be repeated' -r
complete -c guard -n "__fish_guard_using_subcommand keep" -l turn -d 'Only the changes made for this prompt, by the id that `guard review` shows' -r
complete -c guard -n "__fish_guard_using_subcommand keep" -l json -d 'Print the kept files as JSON'
complete -c guard -n "__fish_guard_using_subcommand keep" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand saving" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand saving" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand saving" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -l drop -d 'Delete this checkpoint, and free its space' -r
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -s l -l list -d 'List this workspace\'s checkpoints, newest first'
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -l all -d 'List the checkpoints of every workspace'
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -s f -l force -d 'Replace a checkpoint of the same name'
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand db; and not __fish_seen_subcommand_from add list remove" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand db; and not __fish_seen_subcommand_from add list remove" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand db; and not __fish_seen_subcommand_from add list remove" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand db; and not __fish_seen_subcommand_from add list remove" -f -a "add" -d 'Save a PostgreSQL, MySQL or MariaDB database on this machine along with this workspace'
complete -c guard -n "__fish_guard_using_subcommand db; and not __fish_seen_subcommand_from add list remove" -f -a "list" -d 'List this workspace\'s databases'
complete -c guard -n "__fish_guard_using_subcommand db; and not __fish_seen_subcommand_from add list remove" -f -a "remove" -d 'Stop saving a database; the database itself stays as it is'
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from add" -l container -d 'Run the database\'s dump and restore tools inside this Docker or Podman container' -r
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from add" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from add" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from add" -s y -l yes -d 'Add every database that is found, without asking'
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from list" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from list" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from list" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from remove" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from remove" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand status" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand status" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand status" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand status" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand log" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand log" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand log" -s n -l limit -d 'List at most N entries [default: 20; no limit with --since, --session or --json]' -r
complete -c guard -n "__fish_guard_using_subcommand log" -l since -d 'List only what happened since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"' -r
complete -c guard -n "__fish_guard_using_subcommand log" -l session -d 'List only this agent session; `last` is the newest session in this workspace' -r
complete -c guard -n "__fish_guard_using_subcommand log" -l changed -d 'List only the operations that changed something'
complete -c guard -n "__fish_guard_using_subcommand log" -l outside -d 'Also list the changes that no recorded command or agent made, such as your own edits'
complete -c guard -n "__fish_guard_using_subcommand log" -s v -l verbose -d 'List every command and every undo on a line of its own'
complete -c guard -n "__fish_guard_using_subcommand log" -s a -l all -d 'List the history of every workspace, not only this one'
complete -c guard -n "__fish_guard_using_subcommand log" -l json -d 'Print the operations and their turns as JSON'
complete -c guard -n "__fish_guard_using_subcommand log" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand timeline" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand timeline" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand timeline" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand show" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand show" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand show" -s a -l all -d 'List every change, however many there are'
complete -c guard -n "__fish_guard_using_subcommand show" -l json -d 'Print the operation and every change as JSON'
complete -c guard -n "__fish_guard_using_subcommand show" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand diff" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand diff" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand diff" -l session -d 'Show the net change of an agent session; `last` is the newest session in this workspace' -r
complete -c guard -n "__fish_guard_using_subcommand diff" -l since -d 'Show the net change since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"' -r
complete -c guard -n "__fish_guard_using_subcommand diff" -l path -d 'Show only this file or folder; may be repeated' -r -F
complete -c guard -n "__fish_guard_using_subcommand diff" -l stat -d 'Count the changed lines of each file'
complete -c guard -n "__fish_guard_using_subcommand diff" -s p -l patch -d 'Print a patch for `git apply`, binary files included'
complete -c guard -n "__fish_guard_using_subcommand diff" -s a -l all -d 'Show every file, however many there are, including build output and .git'
complete -c guard -n "__fish_guard_using_subcommand diff" -l json -d 'Print each file\'s change as JSON'
complete -c guard -n "__fish_guard_using_subcommand diff" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand blame" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand blame" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand blame" -l json -d 'Print each line and its operation as JSON'
complete -c guard -n "__fish_guard_using_subcommand blame" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand trash; and not __fish_seen_subcommand_from list restore empty" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand trash; and not __fish_seen_subcommand_from list restore empty" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand trash; and not __fish_seen_subcommand_from list restore empty" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand trash; and not __fish_seen_subcommand_from list restore empty" -f -a "list" -d 'List deleted files and the old versions of overwritten ones, newest first'
complete -c guard -n "__fish_guard_using_subcommand trash; and not __fish_seen_subcommand_from list restore empty" -f -a "restore" -d 'Bring saved files back'
complete -c guard -n "__fish_guard_using_subcommand trash; and not __fish_seen_subcommand_from list restore empty" -f -a "empty" -d 'Delete saved files for good, and free their space'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from list" -s n -l limit -d 'List at most N entries [default: 50; no limit with --all or --json]' -r
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from list" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from list" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from list" -s a -l all -d 'List the saved files of every workspace, including those from .git'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from list" -l json -d 'Print the entries as JSON'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -l from -d 'Restore the version saved for this command; by default the newest version' -r
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -l to -d 'Restore a copy to this path, or into this folder, instead of to the original path' -r -F
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -s f -l force -d 'Replace a file that is in the way; guard saves that file first'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -s y -l yes -d 'Accepted for symmetry with `rollback`; restoring never asks'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from empty" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from empty" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from empty" -l here -d 'Delete only the files saved in this workspace'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from empty" -s y -l yes -d 'Do not ask for confirmation'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from empty" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from empty" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand gc" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand gc" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand gc" -s n -l dry-run -d 'Show what would be deleted, and delete nothing'
complete -c guard -n "__fish_guard_using_subcommand gc" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand gc" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand verify" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand verify" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand verify" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand verify" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand run" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand run" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand run" -l capture -d 'Choose how file changes are recorded' -r -f -a "auto\t'Use the best that works here: syscall, then snapshot, then static'
syscall\t'Record each system call that changes a file, anywhere on the disk (Linux only)'
snapshot\t'Compare the workspace before and after the command; works on every system'
static\t'Save only the files that the preview says the command will change'"
complete -c guard -n "__fish_guard_using_subcommand run" -l add-dir -d 'Treat this folder as part of the workspace too' -r -f -a "(__fish_complete_directories)"
complete -c guard -n "__fish_guard_using_subcommand run" -l sandbox -d 'Run in this sandbox, which allows writes only in the workspace and hides credentials' -r -f -a "landlock\t''
bwrap\t''
docker\t''
podman\t''
seatbelt\t''"
complete -c guard -n "__fish_guard_using_subcommand run" -l ro -d 'Make this path read-only, even if it is the workspace' -r -F
complete -c guard -n "__fish_guard_using_subcommand run" -l rw -d 'Make this path writable' -r -F
complete -c guard -n "__fish_guard_using_subcommand run" -l hide -d 'Make this path unreadable' -r -F
complete -c guard -n "__fish_guard_using_subcommand run" -l preset -d 'Make a build tool\'s caches writable' -r -f -a "cargo\t''
npm\t''
pip\t''
git\t''"
complete -c guard -n "__fish_guard_using_subcommand run" -l memory -d 'Limit memory, as in 512M or 2G' -r
complete -c guard -n "__fish_guard_using_subcommand run" -l cpu -d 'Limit the CPU time of each process' -r
complete -c guard -n "__fish_guard_using_subcommand run" -l processes -d 'Limit the number of processes and threads' -r
complete -c guard -n "__fish_guard_using_subcommand run" -l image -d 'The image that docker or podman runs the command in' -r
complete -c guard -n "__fish_guard_using_subcommand run" -l no-network -d 'Cut off the network, this machine\'s own servers included'
complete -c guard -n "__fish_guard_using_subcommand run" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand init" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand init" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand init" -l remove -d 'Remove guard from the agent\'s settings, and restore what they held before'
complete -c guard -n "__fish_guard_using_subcommand init" -l dry-run -d 'Show the changes to the agent\'s settings, without making them'
complete -c guard -n "__fish_guard_using_subcommand init" -s y -l yes -d 'Change the agent\'s settings without asking'
complete -c guard -n "__fish_guard_using_subcommand init" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand hook" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand hook" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand hook" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand approve" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand approve" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand approve" -l show -d 'Show the request and every file that it would change, without approving it'
complete -c guard -n "__fish_guard_using_subcommand approve" -l reject -d 'Drop the request, or take back its approval'
complete -c guard -n "__fish_guard_using_subcommand approve" -s y -l yes -d 'Approve without asking'
complete -c guard -n "__fish_guard_using_subcommand approve" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand approve" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand mcp" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand mcp" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand mcp" -l cwd -d 'Use this folder as the current folder, for MCP clients that start guard somewhere else' -r -F
complete -c guard -n "__fish_guard_using_subcommand mcp" -l capture -d 'Choose how file changes are recorded' -r -f -a "auto\t'Use the best that works here: syscall, then snapshot, then static'
syscall\t'Record each system call that changes a file, anywhere on the disk (Linux only)'
snapshot\t'Compare the workspace before and after the command; works on every system'
static\t'Save only the files that the preview says the command will change'"
complete -c guard -n "__fish_guard_using_subcommand mcp" -l timeout -d 'The time limit for a command when the model gives none; 0 is no limit [default: 30]' -r
complete -c guard -n "__fish_guard_using_subcommand mcp" -l max-output -d 'Keep at most this many characters of a command\'s output in a tool result [default: 10000]' -r
complete -c guard -n "__fish_guard_using_subcommand mcp" -l sandbox -d 'Run in this sandbox, which allows writes only in the workspace and hides credentials' -r -f -a "landlock\t''
bwrap\t''
docker\t''
podman\t''
seatbelt\t''"
complete -c guard -n "__fish_guard_using_subcommand mcp" -l ro -d 'Make this path read-only, even if it is the workspace' -r -F
complete -c guard -n "__fish_guard_using_subcommand mcp" -l rw -d 'Make this path writable' -r -F
complete -c guard -n "__fish_guard_using_subcommand mcp" -l hide -d 'Make this path unreadable' -r -F
complete -c guard -n "__fish_guard_using_subcommand mcp" -l preset -d 'Make a build tool\'s caches writable' -r -f -a "cargo\t''
npm\t''
pip\t''
git\t''"
complete -c guard -n "__fish_guard_using_subcommand mcp" -l memory -d 'Limit memory, as in 512M or 2G' -r
complete -c guard -n "__fish_guard_using_subcommand mcp" -l cpu -d 'Limit the CPU time of each process' -r
complete -c guard -n "__fish_guard_using_subcommand mcp" -l processes -d 'Limit the number of processes and threads' -r
complete -c guard -n "__fish_guard_using_subcommand mcp" -l image -d 'The image that docker or podman runs the command in' -r
complete -c guard -n "__fish_guard_using_subcommand mcp" -s y -l yes -d 'Approve whatever guard would ask about; a denied command stays denied'
complete -c guard -n "__fish_guard_using_subcommand mcp" -l no-network -d 'Cut off the network, this machine\'s own servers included'
complete -c guard -n "__fish_guard_using_subcommand mcp" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand schema" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand schema" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand schema" -l json -d 'Print the JSON on one line, without indentation'
complete -c guard -n "__fish_guard_using_subcommand schema" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand scan" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand scan" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand scan" -l limit -d 'List at most this many entries' -r
complete -c guard -n "__fish_guard_using_subcommand scan" -l max-chars -d 'Keep the whole JSON within this many characters' -r
complete -c guard -n "__fish_guard_using_subcommand scan" -l offset -d 'Skip this many entries; pass the `next_offset` of the previous page' -r
complete -c guard -n "__fish_guard_using_subcommand scan" -l sandbox -d 'Run in this sandbox, which allows writes only in the workspace and hides credentials' -r -f -a "landlock\t''
bwrap\t''
docker\t''
podman\t''
seatbelt\t''"
complete -c guard -n "__fish_guard_using_subcommand scan" -l ro -d 'Make this path read-only, even if it is the workspace' -r -F
complete -c guard -n "__fish_guard_using_subcommand scan" -l rw -d 'Make this path writable' -r -F
complete -c guard -n "__fish_guard_using_subcommand scan" -l hide -d 'Make this path unreadable' -r -F
complete -c guard -n "__fish_guard_using_subcommand scan" -l preset -d 'Make a build tool\'s caches writable' -r -f -a "cargo\t''
npm\t''
pip\t''
git\t''"
complete -c guard -n "__fish_guard_using_subcommand scan" -l memory -d 'Limit memory, as in 512M or 2G' -r
complete -c guard -n "__fish_guard_using_subcommand scan" -l cpu -d 'Limit the CPU time of each process' -r
complete -c guard -n "__fish_guard_using_subcommand scan" -l processes -d 'Limit the number of processes and threads' -r
complete -c guard -n "__fish_guard_using_subcommand scan" -l image -d 'The image that docker or podman runs the command in' -r
complete -c guard -n "__fish_guard_using_subcommand scan" -l duplicates -d 'Also find files with identical content'
complete -c guard -n "__fish_guard_using_subcommand scan" -l json -d 'List every entry, as JSON'
complete -c guard -n "__fish_guard_using_subcommand scan" -l no-network -d 'Cut off the network, this machine\'s own servers included'
complete -c guard -n "__fish_guard_using_subcommand scan" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand apply" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand apply" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand apply" -l sandbox -d 'Run in this sandbox, which allows writes only in the workspace and hides credentials' -r -f -a "landlock\t''
bwrap\t''
docker\t''
podman\t''
seatbelt\t''"
complete -c guard -n "__fish_guard_using_subcommand apply" -l ro -d 'Make this path read-only, even if it is the workspace' -r -F
complete -c guard -n "__fish_guard_using_subcommand apply" -l rw -d 'Make this path writable' -r -F
complete -c guard -n "__fish_guard_using_subcommand apply" -l hide -d 'Make this path unreadable' -r -F
complete -c guard -n "__fish_guard_using_subcommand apply" -l preset -d 'Make a build tool\'s caches writable' -r -f -a "cargo\t''
npm\t''
pip\t''
git\t''"
complete -c guard -n "__fish_guard_using_subcommand apply" -l memory -d 'Limit memory, as in 512M or 2G' -r
complete -c guard -n "__fish_guard_using_subcommand apply" -l cpu -d 'Limit the CPU time of each process' -r
complete -c guard -n "__fish_guard_using_subcommand apply" -l processes -d 'Limit the number of processes and threads' -r
complete -c guard -n "__fish_guard_using_subcommand apply" -l image -d 'The image that docker or podman runs the command in' -r
complete -c guard -n "__fish_guard_using_subcommand apply" -l dry-run -d 'Check the plan and list every change, changing nothing'
complete -c guard -n "__fish_guard_using_subcommand apply" -s y -l yes -d 'Apply the plan without asking for confirmation'
complete -c guard -n "__fish_guard_using_subcommand apply" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand apply" -l no-network -d 'Cut off the network, this machine\'s own servers included'
complete -c guard -n "__fish_guard_using_subcommand apply" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -f -a "rules" -d 'List the built-in rules, or show one with its examples'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -f -a "always" -d 'List the commands that you answered "always" to'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -f -a "forget" -d 'Remove "always" rules, so that guard asks again'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -f -a "trust" -d 'Trust this workspace\'s config files until they change, so that they may loosen your own settings'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -f -a "untrust" -d 'Stop trusting this workspace\'s config files'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from rules" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from rules" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from rules" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from rules" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from always" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from always" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from always" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from always" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from forget" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from forget" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from forget" -l all -d 'Remove all "always" rules'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from forget" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from forget" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from trust" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from trust" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from trust" -s y -l yes -d 'Trust the files without asking for confirmation'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from trust" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from trust" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from untrust" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from untrust" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from untrust" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from untrust" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand doctor" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand doctor" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand doctor" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand doctor" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand generate" -l profile -d 'Choose how much may run without your approval' -r -f -a "strict\t'Runs only the commands that are listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before anything that cannot be undone'
balanced\t'Asks before anything that cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand generate" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand generate" -s h -l help -d 'Print help (see more with \'--help\')'
