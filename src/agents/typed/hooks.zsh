# The zsh hooks that tell guard when each typed line starts and ends. zsh reads this text in place of .zshenv. guard
# puts lines before it that set __guard_marker to the first words of `guard shell-line`, and restore ZDOTDIR.

__guard_start() {
    local line=${1:-$3}
    if [[ -o hist_ignore_space && $line == ' '* ]]; then
        line=
    fi
    "${__guard_marker[@]}" start "${line:0:30000}" "${HISTFILE-}" </dev/null || :
}

__guard_end() {
    "${__guard_marker[@]}" end "$?" "${HISTFILE-}" </dev/null || :
}

# Adds guard's hooks. It runs at the first prompt, when the person's start-up files have added their own. So guard's
# start hook runs after theirs, and its end hook before theirs.
__guard_install() {
    preexec_functions+=(__guard_start)
    precmd_functions=(__guard_end "${(@)precmd_functions:#__guard_install}")
    __guard_end
}

typeset -ga precmd_functions preexec_functions
precmd_functions+=(__guard_install)

if [[ -o rcs && -r ${ZDOTDIR:-$HOME}/.zshenv ]]; then
    source "${ZDOTDIR:-$HOME}/.zshenv"
fi
