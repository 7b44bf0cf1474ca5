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

complete -c guard -n "__fish_guard_needs_command" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_needs_command" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_needs_command" -s V -l version -d 'Print version'
complete -c guard -n "__fish_guard_needs_command" -f -a "exec" -d 'Run a command: preview it, ask if need be, and record what it changes'
complete -c guard -n "__fish_guard_needs_command" -f -a "check" -d 'Give the verdict and the predicted changes, running nothing'
complete -c guard -n "__fish_guard_needs_command" -f -a "undo" -d 'Take back what an agent did for the last prompt, keeping your own edits'
complete -c guard -n "__fish_guard_needs_command" -f -a "rollback" -d 'Undo what an operation did to files'
complete -c guard -n "__fish_guard_needs_command" -f -a "redo" -d 'Undo the newest rollback'
complete -c guard -n "__fish_guard_needs_command" -f -a "review" -d 'Go through what agents have changed, and keep or undo each file or hunk'
complete -c guard -n "__fish_guard_needs_command" -f -a "keep" -d 'Accept changes that are pending in the review'
complete -c guard -n "__fish_guard_needs_command" -f -a "saving" -d 'For editors: record a save during an agent\'s command as the user\'s own'
complete -c guard -n "__fish_guard_needs_command" -f -a "checkpoint" -d 'Name the workspace as it is now, for `rollback --to`; list or drop such names'
complete -c guard -n "__fish_guard_needs_command" -f -a "db" -d 'Add, list or remove the local databases that go back with the files'
complete -c guard -n "__fish_guard_needs_command" -f -a "status" -d 'Say whether this folder is protected, and what the last turn did'
complete -c guard -n "__fish_guard_needs_command" -f -a "log" -d 'List prompts and operations, newest first'
complete -c guard -n "__fish_guard_needs_command" -f -a "timeline" -d 'Browse, search and undo the history on a full screen'
complete -c guard -n "__fish_guard_needs_command" -f -a "show" -d 'Show one operation or turn, or a file as it was then'
complete -c guard -n "__fish_guard_needs_command" -f -a "diff" -d 'Show what an operation changed, line by line'
complete -c guard -n "__fish_guard_needs_command" -f -a "blame" -d 'Show which prompt or command wrote each line of a file'
complete -c guard -n "__fish_guard_needs_command" -f -a "trash" -d 'List, restore or release saved files'
complete -c guard -n "__fish_guard_needs_command" -f -a "gc" -d 'Expire old saved data'
complete -c guard -n "__fish_guard_needs_command" -f -a "verify" -d 'Check the journal and the saved files'
complete -c guard -n "__fish_guard_needs_command" -f -a "run" -d 'Run a whole agent under capture'
complete -c guard -n "__fish_guard_needs_command" -f -a "init" -d 'Set an agent up to use guard'
complete -c guard -n "__fish_guard_needs_command" -f -a "hook" -d 'Answer an agent\'s pre-command hook'
complete -c guard -n "__fish_guard_needs_command" -f -a "approve" -d 'List and approve commands that guard could not ask about'
complete -c guard -n "__fish_guard_needs_command" -f -a "mcp" -d 'Serve guard\'s tools over MCP, on stdio'
complete -c guard -n "__fish_guard_needs_command" -f -a "schema" -d 'Print tool definitions for a model, or the schema of a plan'
complete -c guard -n "__fish_guard_needs_command" -f -a "scan" -d 'Describe the files in a folder'
complete -c guard -n "__fish_guard_needs_command" -f -a "apply" -d 'Carry out a plan of moves, copies and deletions, as one operation'
complete -c guard -n "__fish_guard_needs_command" -f -a "config" -d 'Show each setting and where it came from; manage rules and trust'
complete -c guard -n "__fish_guard_needs_command" -f -a "doctor" -d 'Check that guard works on this machine'
complete -c guard -n "__fish_guard_needs_command" -f -a "generate" -d 'Write shell completions and man pages'
complete -c guard -n "__fish_guard_using_subcommand exec" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand exec" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand exec" -l capture -d 'How changes are recorded' -r -f -a "auto\t'Syscall capture where the kernel can, else snapshot, else static'
syscall\t'Record every call that changes a file, whatever program makes it'
snapshot\t'Compare the workspace before and after; needs nothing of the kernel'
static\t'Save only what the preview names'"
complete -c guard -n "__fish_guard_using_subcommand exec" -l timeout -d 'End the command and all it started after this long; 0 is no limit [default: none, 30 with --json]' -r
complete -c guard -n "__fish_guard_using_subcommand exec" -l max-output -d 'Characters of output that a JSON report keeps [default: 10000]' -r
complete -c guard -n "__fish_guard_using_subcommand exec" -l cwd -d 'Run in this folder, which must be inside the workspace' -r -F
complete -c guard -n "__fish_guard_using_subcommand exec" -l proposal -d 'Take the command from a model\'s JSON: {command, reason, risk}, or a batch under "commands"' -r -F
complete -c guard -n "__fish_guard_using_subcommand exec" -l shell -d 'The language that the command is written in [default: bash, or powershell on Windows]' -r -f -a "bash\t''
powershell\t''
cmd\t''"
complete -c guard -n "__fish_guard_using_subcommand exec" -l sandbox -d 'Allow changes only in the workspace, and hide credentials' -r -f -a "landlock\t''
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
complete -c guard -n "__fish_guard_using_subcommand check" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand check" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand check" -l capture -d 'Judge as if it ran with this capture' -r -f -a "auto\t'Syscall capture where the kernel can, else snapshot, else static'
syscall\t'Record every call that changes a file, whatever program makes it'
snapshot\t'Compare the workspace before and after; needs nothing of the kernel'
static\t'Save only what the preview names'"
complete -c guard -n "__fish_guard_using_subcommand check" -l shell -d 'The language that the command is written in [default: bash, or powershell on Windows]' -r -f -a "bash\t''
powershell\t''
cmd\t''"
complete -c guard -n "__fish_guard_using_subcommand check" -l json -d 'Print one JSON object'
complete -c guard -n "__fish_guard_using_subcommand check" -l batch -d 'Read one JSON string a line from stdin, and print one JSON object a line'
complete -c guard -n "__fish_guard_using_subcommand check" -l all -d 'List every file, however many'
complete -c guard -n "__fish_guard_using_subcommand check" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand undo" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand undo" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand undo" -l since -d 'This turn and all after it' -r
complete -c guard -n "__fish_guard_using_subcommand undo" -l path -d 'Only this file or folder; may be repeated' -r -F
complete -c guard -n "__fish_guard_using_subcommand undo" -l exclude -d 'Leave this file or folder as it is; may be repeated' -r -F
complete -c guard -n "__fish_guard_using_subcommand undo" -l no-merge -d 'Refuse if a file was edited since, even in other lines'
complete -c guard -n "__fish_guard_using_subcommand undo" -l merge -d 'What a refusal suggests, so it works here too'
complete -c guard -n "__fish_guard_using_subcommand undo" -l with-later -d 'Also take back the later turns that conflict with it, and no others'
complete -c guard -n "__fish_guard_using_subcommand undo" -l markers -d 'Where lines overlap, write git\'s conflict markers and go on'
complete -c guard -n "__fish_guard_using_subcommand undo" -l include-unsure -d 'Also take back what somebody else may have written while a command ran'
complete -c guard -n "__fish_guard_using_subcommand undo" -l skip-conflicts -d 'Leave what is in conflict as it is, and do the rest'
complete -c guard -n "__fish_guard_using_subcommand undo" -l keep-git -d 'Leave all of .git as it is: commits, branches and the index'
complete -c guard -n "__fish_guard_using_subcommand undo" -l keep-databases -d 'Leave added databases and SQLite files as they are'
complete -c guard -n "__fish_guard_using_subcommand undo" -s p -l patch -d 'Choose hunk by hunk, at a terminal'
complete -c guard -n "__fish_guard_using_subcommand undo" -s n -l dry-run -d 'Show what would change, and change nothing'
complete -c guard -n "__fish_guard_using_subcommand undo" -s f -l force -d 'Go ahead despite later changes, which are saved first'
complete -c guard -n "__fish_guard_using_subcommand undo" -s y -l yes -d 'Do not ask'
complete -c guard -n "__fish_guard_using_subcommand undo" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand undo" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand rollback" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand rollback" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand rollback" -l last -d 'The newest N operations that changed something' -r
complete -c guard -n "__fish_guard_using_subcommand rollback" -l since -d 'All since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"' -r
complete -c guard -n "__fish_guard_using_subcommand rollback" -l session -d 'A whole agent session; `last` is the newest one here' -r
complete -c guard -n "__fish_guard_using_subcommand rollback" -l to -d 'Back to a checkpoint, or to when a turn\'s prompt was given, whoever changed the files since' -r
complete -c guard -n "__fish_guard_using_subcommand rollback" -l path -d 'Only this file or folder; may be repeated' -r -F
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
complete -c guard -n "__fish_guard_using_subcommand rollback" -s f -l force -d 'Go ahead despite later changes, which are saved first'
complete -c guard -n "__fish_guard_using_subcommand rollback" -s y -l yes -d 'Do not ask'
complete -c guard -n "__fish_guard_using_subcommand rollback" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand rollback" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand redo" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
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
complete -c guard -n "__fish_guard_using_subcommand redo" -s f -l force -d 'Go ahead despite later changes, which are saved first'
complete -c guard -n "__fish_guard_using_subcommand redo" -s y -l yes -d 'Do not ask'
complete -c guard -n "__fish_guard_using_subcommand redo" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand redo" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand review" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand review" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand review" -l hunk -d 'Only this hunk, by the id that `guard review --diff` shows; may be repeated' -r
complete -c guard -n "__fish_guard_using_subcommand review" -l turn -d 'Only what was changed for this prompt' -r
complete -c guard -n "__fish_guard_using_subcommand review" -l list -d 'Print the list, even at a terminal'
complete -c guard -n "__fish_guard_using_subcommand review" -l diff -d 'Print each hunk with its id; in JSON, add each file\'s accepted and current text'
complete -c guard -n "__fish_guard_using_subcommand review" -l quick -d 'Read only what is on record, without a look at what running calls have changed so far'
complete -c guard -n "__fish_guard_using_subcommand review" -l undo -d 'Take back what is pending. What you have kept, committed or written yourself stays'
complete -c guard -n "__fish_guard_using_subcommand review" -l skip-conflicts -d 'Leave the files that are in conflict, and undo the rest'
complete -c guard -n "__fish_guard_using_subcommand review" -s f -l force -d 'Also take back your own edits to the agent\'s lines, which are saved first'
complete -c guard -n "__fish_guard_using_subcommand review" -s n -l dry-run -d 'Show what an undo would change, and change nothing'
complete -c guard -n "__fish_guard_using_subcommand review" -s y -l yes -d 'Do not ask'
complete -c guard -n "__fish_guard_using_subcommand review" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand review" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand keep" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand keep" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand keep" -l hunk -d 'Only this hunk, by the id that `guard review --diff` shows; may be repeated' -r
complete -c guard -n "__fish_guard_using_subcommand keep" -l turn -d 'Only what was changed for this prompt' -r
complete -c guard -n "__fish_guard_using_subcommand keep" -l json -d 'Print the kept files as JSON'
complete -c guard -n "__fish_guard_using_subcommand keep" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand saving" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand saving" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand saving" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -l drop -d 'Delete this checkpoint, and free its space' -r
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -s l -l list -d 'List this workspace\'s checkpoints, newest first'
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -l all -d 'List those of every workspace'
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -s f -l force -d 'Replace a checkpoint of the same name'
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand checkpoint" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand db; and not __fish_seen_subcommand_from add list remove" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand db; and not __fish_seen_subcommand_from add list remove" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand db; and not __fish_seen_subcommand_from add list remove" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand db; and not __fish_seen_subcommand_from add list remove" -f -a "add" -d 'Save a PostgreSQL, MySQL or MariaDB database on this machine along with this workspace'
complete -c guard -n "__fish_guard_using_subcommand db; and not __fish_seen_subcommand_from add list remove" -f -a "list" -d 'List this workspace\'s databases'
complete -c guard -n "__fish_guard_using_subcommand db; and not __fish_seen_subcommand_from add list remove" -f -a "remove" -d 'Stop saving a database; the database itself stays as it is'
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from add" -l container -d 'Run the server\'s tools in this Docker or Podman container' -r
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from add" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from add" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from add" -s y -l yes -d 'Add all that are found, without asking'
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from add" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from list" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from list" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from list" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from remove" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from remove" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand db; and __fish_seen_subcommand_from remove" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand status" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand status" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand status" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand status" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand log" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand log" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand log" -s n -l limit -d 'At most N entries [default: 20; no limit with --since, --session or --json]' -r
complete -c guard -n "__fish_guard_using_subcommand log" -l since -d 'Since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"' -r
complete -c guard -n "__fish_guard_using_subcommand log" -l session -d 'One agent session; `last` is the newest one here' -r
complete -c guard -n "__fish_guard_using_subcommand log" -l changed -d 'Only operations that changed something'
complete -c guard -n "__fish_guard_using_subcommand log" -l outside -d 'Also list the changes that were made outside any command or call, such as your own edits'
complete -c guard -n "__fish_guard_using_subcommand log" -s v -l verbose -d 'List every command and every undo; fold none away'
complete -c guard -n "__fish_guard_using_subcommand log" -s a -l all -d 'Every workspace, not only this one'
complete -c guard -n "__fish_guard_using_subcommand log" -l json -d 'Print the operations and their turns as JSON'
complete -c guard -n "__fish_guard_using_subcommand log" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand timeline" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand timeline" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand timeline" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand show" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand show" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand show" -s a -l all -d 'List every change, however many there are'
complete -c guard -n "__fish_guard_using_subcommand show" -l json -d 'Print the operation and every change as JSON'
complete -c guard -n "__fish_guard_using_subcommand show" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand diff" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand diff" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand diff" -l session -d 'The net change of an agent session; `last` is the newest one here' -r
complete -c guard -n "__fish_guard_using_subcommand diff" -l since -d 'The net change since a time: 10m, "2 hours ago", 14:30, yesterday, "2026-01-31 09:00"' -r
complete -c guard -n "__fish_guard_using_subcommand diff" -l path -d 'Only this file or folder; may be repeated' -r -F
complete -c guard -n "__fish_guard_using_subcommand diff" -l stat -d 'Count the changed lines of each file'
complete -c guard -n "__fish_guard_using_subcommand diff" -s p -l patch -d 'Print a patch that `git apply` takes, binary files included'
complete -c guard -n "__fish_guard_using_subcommand diff" -s a -l all -d 'Show every file, however many there are, with build output and .git'
complete -c guard -n "__fish_guard_using_subcommand diff" -l json -d 'Print each file\'s change as JSON'
complete -c guard -n "__fish_guard_using_subcommand diff" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand blame" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand blame" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand blame" -l json -d 'Print each line and its operation as JSON'
complete -c guard -n "__fish_guard_using_subcommand blame" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand trash; and not __fish_seen_subcommand_from list restore empty" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand trash; and not __fish_seen_subcommand_from list restore empty" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand trash; and not __fish_seen_subcommand_from list restore empty" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand trash; and not __fish_seen_subcommand_from list restore empty" -f -a "list" -d 'List deleted files and the old versions of overwritten ones, newest first'
complete -c guard -n "__fish_guard_using_subcommand trash; and not __fish_seen_subcommand_from list restore empty" -f -a "restore" -d 'Bring saved files back'
complete -c guard -n "__fish_guard_using_subcommand trash; and not __fish_seen_subcommand_from list restore empty" -f -a "empty" -d 'Delete saved files for good, and free their space'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from list" -s n -l limit -d 'At most N entries [default: 50; no limit with --all or --json]' -r
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from list" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from list" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from list" -s a -l all -d 'Everything: every workspace, and git\'s own files'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from list" -l json -d 'Print the entries as JSON'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from list" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -l from -d 'The version that this operation saved; by default the newest' -r
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -l to -d 'Put a copy here, or in this folder, and not where it was' -r -F
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -s f -l force -d 'Replace what is in the way, which is saved first'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -s y -l yes -d 'Accepted for symmetry with `rollback`; restoring never asks'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from restore" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from empty" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from empty" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from empty" -l here -d 'Only what was saved in this workspace'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from empty" -s y -l yes -d 'Do not ask'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from empty" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand trash; and __fish_seen_subcommand_from empty" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand gc" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand gc" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand gc" -s n -l dry-run -d 'Show what would expire, and delete nothing'
complete -c guard -n "__fish_guard_using_subcommand gc" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand gc" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand verify" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand verify" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand verify" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand verify" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand run" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand run" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand run" -l capture -d 'How changes are recorded' -r -f -a "auto\t'Syscall capture where the kernel can, else snapshot, else static'
syscall\t'Record every call that changes a file, whatever program makes it'
snapshot\t'Compare the workspace before and after; needs nothing of the kernel'
static\t'Save only what the preview names'"
complete -c guard -n "__fish_guard_using_subcommand run" -l add-dir -d 'Treat this folder as part of the workspace too' -r -f -a "(__fish_complete_directories)"
complete -c guard -n "__fish_guard_using_subcommand run" -l sandbox -d 'Allow changes only in the workspace, and hide credentials' -r -f -a "landlock\t''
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
complete -c guard -n "__fish_guard_using_subcommand init" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand init" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand init" -l remove -d 'Take guard out again, and restore what was there'
complete -c guard -n "__fish_guard_using_subcommand init" -l dry-run -d 'Show the change, and make none'
complete -c guard -n "__fish_guard_using_subcommand init" -s y -l yes -d 'Make the change without asking'
complete -c guard -n "__fish_guard_using_subcommand init" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand hook" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand hook" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand hook" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand approve" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand approve" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand approve" -l show -d 'Show the request with every file, and approve nothing'
complete -c guard -n "__fish_guard_using_subcommand approve" -l reject -d 'Drop the request, or take back its approval'
complete -c guard -n "__fish_guard_using_subcommand approve" -s y -l yes -d 'Approve without asking'
complete -c guard -n "__fish_guard_using_subcommand approve" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand approve" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand mcp" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand mcp" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand mcp" -l cwd -d 'Work from this folder, for clients that start servers elsewhere' -r -F
complete -c guard -n "__fish_guard_using_subcommand mcp" -l capture -d 'How changes are recorded' -r -f -a "auto\t'Syscall capture where the kernel can, else snapshot, else static'
syscall\t'Record every call that changes a file, whatever program makes it'
snapshot\t'Compare the workspace before and after; needs nothing of the kernel'
static\t'Save only what the preview names'"
complete -c guard -n "__fish_guard_using_subcommand mcp" -l timeout -d 'The time limit of a command that names none; 0 is no limit [default: 30]' -r
complete -c guard -n "__fish_guard_using_subcommand mcp" -l max-output -d 'Characters of output that a result keeps [default: 10000]' -r
complete -c guard -n "__fish_guard_using_subcommand mcp" -l sandbox -d 'Allow changes only in the workspace, and hide credentials' -r -f -a "landlock\t''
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
complete -c guard -n "__fish_guard_using_subcommand schema" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand schema" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand schema" -l json -d 'Print it on one line'
complete -c guard -n "__fish_guard_using_subcommand schema" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand scan" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand scan" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand scan" -l limit -d 'List at most this many entries' -r
complete -c guard -n "__fish_guard_using_subcommand scan" -l max-chars -d 'Keep the whole JSON within this many characters' -r
complete -c guard -n "__fish_guard_using_subcommand scan" -l offset -d 'Start at this entry: the `next_offset` of the page before' -r
complete -c guard -n "__fish_guard_using_subcommand scan" -l sandbox -d 'Allow changes only in the workspace, and hide credentials' -r -f -a "landlock\t''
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
complete -c guard -n "__fish_guard_using_subcommand apply" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand apply" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand apply" -l sandbox -d 'Allow changes only in the workspace, and hide credentials' -r -f -a "landlock\t''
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
complete -c guard -n "__fish_guard_using_subcommand apply" -s y -l yes -d 'Do not ask'
complete -c guard -n "__fish_guard_using_subcommand apply" -l json -d 'Print the result as JSON'
complete -c guard -n "__fish_guard_using_subcommand apply" -l no-network -d 'Cut off the network, this machine\'s own servers included'
complete -c guard -n "__fish_guard_using_subcommand apply" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -f -a "rules" -d 'List the built-in rules, or show one with its examples'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -f -a "always" -d 'List the commands that you answered "always" to'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -f -a "forget" -d 'Remove "always" rules, so that guard asks again'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -f -a "trust" -d 'Let this workspace\'s settings, as they are now, loosen yours'
complete -c guard -n "__fish_guard_using_subcommand config; and not __fish_seen_subcommand_from rules always forget trust untrust" -f -a "untrust" -d 'Take that trust back'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from rules" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from rules" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from rules" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from rules" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from always" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from always" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from always" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from always" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from forget" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from forget" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from forget" -l all -d 'Remove every one'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from forget" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from forget" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from trust" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from trust" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from trust" -s y -l yes -d 'Do not ask'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from trust" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from trust" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from untrust" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from untrust" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from untrust" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand config; and __fish_seen_subcommand_from untrust" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand doctor" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand doctor" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand doctor" -l json -d 'Print JSON'
complete -c guard -n "__fish_guard_using_subcommand doctor" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c guard -n "__fish_guard_using_subcommand generate" -l profile -d 'How much runs without asking' -r -f -a "strict\t'Runs only what is listed as safe'
default\t'Asks before anything that destroys files or cannot be undone'
auto\t'Asks only before what cannot be undone'
balanced\t'Asks before what cannot be undone, and before destroying work that exists nowhere else'"
complete -c guard -n "__fish_guard_using_subcommand generate" -l config -d 'Also read settings from this TOML or JSON file' -r -F
complete -c guard -n "__fish_guard_using_subcommand generate" -s h -l help -d 'Print help (see more with \'--help\')'
