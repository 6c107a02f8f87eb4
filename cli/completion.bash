# shellcheck shell=bash
# Bash completion for cairn. Commands, options and operands are read from its --help.

_cairn_offer() {
    local candidate
    while IFS= read -r candidate; do
        printf -v candidate %q "$candidate"
        [[ $candidate == "$current"* ]] && COMPREPLY+=("$candidate")
    done
}

# The first column of a table, and the one that is headed NAME.
_cairn_records() {
    "${cairn[@]}" "$@" 2>/dev/null | awk '
        NR == 1 { column = index($0, "NAME"); is_last = /NAME( +LABELS)?$/; next }
        { print $1; name = substr($0, column) }
        { sub(is_last ? "  +[A-Za-z0-9_./-]+=.*" : " .*", "", name); if (name != "") print name }'
}

# Their names too, if a sandbox is given.
_cairn_snapshots() {
    if (($#)); then
        _cairn_records snapshot list -- "$1"
    else
        "${cairn[@]}" snapshot list 2>/dev/null | awk 'NR > 1 { print $1 }'
    fi
}

_cairn_operands() {
    local -a wanted
    read -ra wanted <<<"${usage#*\[OPTION...\]}"
    case ${wanted[${#operands[@]}]-${wanted[*]: -1}} in
    SANDBOX...) _cairn_records list ;;
    IMAGE...) _cairn_records image list ;;
    KEY...) _cairn_records key list ;;
    *SANDBOX*)
        ((${#operands[@]})) && return
        _cairn_records list
        [[ $usage == *'[SNAPSHOT]' ]] && _cairn_snapshots
        ;;
    SNAPSHOT* | '[SNAPSHOT]' | '[OTHER]') _cairn_snapshots "${operands[0]}" ;;
    esac
}

# Ids, and first the sandboxes' names too.
_cairn_pushed() {
    if ((${#operands[@]})); then
        _cairn_records bucket list -- "${operands[0]}"
    else
        "${cairn[@]}" bucket list 2>/dev/null |
            awk -v ids="${command/*list*/}" 'NR > 1 { print $2; if (ids) print $1 }'
    fi
}

_cairn_values() {
    case $option in
    --from) _cairn_snapshots ;;
    --good | --bad) _cairn_snapshots "${operands[@]:0:1}" ;;
    --into) _cairn_records list ;;
    --image) _cairn_records image list ;;
    --network) printf '%s\n' outbound none ;;
    --also-delete) printf '%s\n' named pinned none ;;
    --scope) printf '%s\n' full read_only sandboxes fleet ;;
    --role) printf '%s\n' owner member ;;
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

    if [[ $option ]]; then
        [[ $current == = ]] && current=
        _cairn_offer < <(_cairn_values)
    elif [[ $current == -* ]]; then
        _cairn_offer < <(awk '/^  --/ { print $1 }' <<<"$help")
    elif [[ $help == *Commands:* ]]; then
        _cairn_offer < <(sed -n "s/^  $command\([a-z][a-z-]*\) .*/\1/p" <<<"$help" | uniq)
    elif [[ $command == 'snapshot pull ' || $command == bucket* && $usage == *SANDBOX* ]]; then
        _cairn_offer < <(_cairn_pushed)
    else
        _cairn_offer < <(_cairn_operands)
        if [[ $usage == *'|FILE' ]] && ((!${#operands[@]})); then
            _cairn_offer < <(compgen -f -X '!*gz' -- "$current")
        fi
    fi
    return 0
}

# With nothing to offer, as for cp, bash offers file names.
complete -o default -F _cairn cairn
