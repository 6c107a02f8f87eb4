# shellcheck shell=bash
# Bash completion for cairn. Commands, options and operands are read from its --help.

_cairn_offer() {
    local candidate
    while IFS= read -r candidate; do
        printf -v candidate %q "$candidate"
        [[ $candidate == "$current"* ]] && COMPREPLY+=("$candidate")
    done
}

_cairn_sandboxes() {
    "${cairn[@]}" list 2>/dev/null | awk 'NR > 1 { print $1; print $2 }'
}

_cairn_snapshots() {
    "${cairn[@]}" snapshot list -- "$@" 2>/dev/null | awk -v named=$# '
        NR == 1 { column = index($0, "NAME"); next }
        { print $1; if (named) print substr($0, column) }'
}

_cairn_operands() {
    local -a wanted
    read -ra wanted <<<"${usage#*\[OPTION...\]}"
    case ${wanted[${#operands[@]}]-${wanted[*]: -1}} in
    SANDBOX...) _cairn_sandboxes ;;
    'SANDBOX|SNAPSHOT') ((${#operands[@]})) || { _cairn_sandboxes && _cairn_snapshots; } ;;
    *SANDBOX*) ((${#operands[@]})) || _cairn_sandboxes ;;
    SNAPSHOT*) _cairn_snapshots "${operands[0]}" ;;
    esac
}

_cairn() {
    local current=${COMP_WORDS[COMP_CWORD]} command='' option='' word help usage
    local -a cairn=("${1/#\~/$HOME}") operands=()
    COMPREPLY=()
    help=$("${cairn[@]}" --help)

    # Bash splits --option=value into three words.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word == = ]]; then
            option=${option:-=}
        elif [[ $option ]]; then
            [[ $option == --state-dir ]] && cairn+=("--state-dir=${word/#\~/$HOME}")
            option=
        elif [[ $word == -* ]]; then
            [[ $word == -[mo] || $help == *"  $word "[A-Z]* ]] && option=$word
        elif [[ $help == *Commands:* ]]; then
            command+="$word "
            # shellcheck disable=SC2086 # one word or two
            help=$("${cairn[@]}" $command --help 2>/dev/null)
        else
            operands+=("$word")
        fi
    done
    usage=${help%%$'\n'*}

    if [[ $option == --from ]]; then
        _cairn_offer < <(_cairn_snapshots)
    elif [[ $option ]]; then
        return 0
    elif [[ $current == -* ]]; then
        _cairn_offer < <(awk '/^  --/ { print $1 }' <<<"$help")
    elif [[ $help == *Commands:* ]]; then
        _cairn_offer < <(sed -n "s/^  $command\([a-z][a-z-]*\) .*/\1/p" <<<"$help" | uniq)
    else
        _cairn_offer < <(_cairn_operands)
        if [[ $usage == *FILE ]] && ((!${#operands[@]})); then
            _cairn_offer < <(compgen -f -X '!*gz' -- "$current")
        fi
    fi
    return 0
}

# With nothing to offer, as for cp, bash offers file names.
complete -o default -F _cairn cairn
