#!/bin/bash
# The bash hooks that tell guard when each typed line starts and ends. This text runs after the person's own start-up
# files. guard puts a line before it that sets __guard_marker to the first words of `guard shell-line`.

# Prints the newest history entry: its number, its time and its text.
__guard_newest() {
    HISTTIMEFORMAT='%s ' builtin history 1
}

# Reports that a line starts. It is called from PS0, and so in a subshell. The line's text is taken from the history,
# since nothing else holds all of it.
__guard_start() {
    # The C locale is needed, since in any other no pattern matches a line that is not valid text.
    local entry line="" LC_ALL=C
    entry=$(__guard_newest)
    if [[ $entry != "${__guard_seen-}" && $entry =~ $__guard_form ]]; then
        line=${BASH_REMATCH[2]}
    fi
    exec "${__guard_marker[@]:?}" start "${line:0:30000}" "${HISTFILE-}" </dev/null
}

__guard_end() {
    local status=$?
    if [[ -n ${__guard_drops_repeats-} ]]; then
        local repeat
        repeat=$(__guard_repeat)
        [[ -z $repeat ]] || builtin history -d "$repeat"
    fi
    "${__guard_marker[@]}" end "$status" "${HISTFILE-}" </dev/null || :
    return "$status"
}

# Prints the number of the newest history entry, if that entry only repeats the one before.
__guard_repeat() {
    [[ ${__guard_seen-} =~ $__guard_form ]] || return 0
    local number=${BASH_REMATCH[1]} line=${BASH_REMATCH[2]}
    if [[ $(__guard_newest) =~ $__guard_form && ${BASH_REMATCH[2]} == "$line" ]] && ((BASH_REMATCH[1] > number)); then
        echo "${BASH_REMATCH[1]}"
    fi
}

# Notes the newest history entry, and adds guard's hook to PS0. It runs last before each prompt, since the person's own
# hooks may reload the history or set PS0.
__guard_ready() {
    __guard_seen=$(__guard_newest)
    [[ ${PS0-} == *__guard_on_start* ]] || PS0=${PS0-}"\$(\${__guard_on_start-})"
}

if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 404)) || ! shopt -q promptvars; then
    echo 'guard: cannot record each line separately: that needs bash 4.4 or later, with promptvars set' >&2
else
    __guard_form='^ *([0-9]+)[ *] [^ ]* (.*)$'
    # A repeated line must reach the history, or it would look like a line that is kept out on purpose. So this turns
    # ignoredups off, and __guard_end deletes the repeat afterwards.
    if [[ ${HISTCONTROL-} == *ignoredups* || ${HISTCONTROL-} == *ignoreboth* ]]; then
        __guard_drops_repeats=1
        HISTCONTROL=${HISTCONTROL//ignoreboth/ignorespace}
        HISTCONTROL=${HISTCONTROL//ignoredups/}
    fi
    # The hooks are called through variables, so that a nested shell which inherits the prompt calls nothing.
    # shellcheck disable=SC2034
    __guard_on_start=__guard_start __guard_on_end=__guard_end __guard_on_ready=__guard_ready
    PROMPT_COMMAND="\${__guard_on_end-}"$'\n'${PROMPT_COMMAND-}
    if ((${#PROMPT_COMMAND[@]} > 1)); then
        PROMPT_COMMAND+=("\${__guard_on_ready-}")
    else
        # PROMPT_COMMAND stays a string, since an array cannot be exported.
        printf -v PROMPT_COMMAND '%s\n%s' "${PROMPT_COMMAND[0]}" "\${__guard_on_ready-}"
    fi
fi
