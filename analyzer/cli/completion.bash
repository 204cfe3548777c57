# shellcheck shell=bash
# Completion for memspy. It asks the command itself, so it lists nothing.

_memspy_commands() {
    "$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\).*/\1/p'
}

_memspy_options() {
    "$1" help "$2" | sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p'
}

_memspy() {
    local program=${COMP_WORDS[0]/#\~/$HOME} word=$2 previous=$3 words="" listed="" i
    COMPREPLY=()
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
            return
        fi
    done
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    if ((COMP_CWORD == 1)); then
        words="$(_memspy_commands "$program") help --help --version"
    elif [[ $previous == help ]]; then
        words=$(_memspy_commands "$program")
    elif [[ $word == -* ]]; then
        words=$(_memspy_options "$program" "${COMP_WORDS[1]}" 2>/dev/null)
    elif [[ $previous == --?* ]]; then
        words=$("$program" help "$previous" 2>/dev/null)
        [[ $word == *,* ]] && listed=${word%,*},
    fi
    mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$words" -- "${word##*,}")
}

complete -o default -F _memspy memspy
