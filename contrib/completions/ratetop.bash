# bash completion for ratetop
# shellcheck shell=bash

# Prints the values that option $2 of program $1 can take.
_ratetop_values() {
    case $2 in
    -e | --event | --list | --list-names) "$1" --list-names 2>/dev/null ;;
    --sample-event) echo off-cpu && "$1" --list-names 2>/dev/null ;;
    -p | --pid) ps -e -o pid= ;;
    -u | --user) compgen -u ;;
    --source) echo auto cpu task proc ;;
    -k | --clock) echo monotonic monotonic_raw ;;
    --call-graph) echo fp dwarf none ;;
    --group-by) echo process thread name user cgroup ;;
    --per) echo wall cpu ;;
    --preset) echo default cpu cache branch memory scheduler syscalls io power topdown ;;
    -s | --sort) echo cpu sys pid name user ;;
    esac
}

_ratetop() {
    local flags='
        -a --all-cpus --no-inherit --exact -g --stacks --no-profile --debuginfod -H --threads
        --ascii --no-color -b --batch -j --json --summary --force --list --list-names --doctor
        -h --help -V --version'
    local valued='
        -C --cpu -p --pid -t --tid -u --user -G --cgroup -e --event -M --metric --preset
        --source -I --interval -d --refresh -D --delay -n --iterations --duration -k --clock
        --control -F --frequency -c --period --sample-event --call-graph -m --mmap-pages
        --group-by -s --sort --filter --top --per --history -x --csv -o --output --expect
        --record --replay --folded --prometheus --config'

    # COMP_WORDS is split at each : and =, which event names hold, so the line is split afresh.
    local line=${COMP_LINE:0:COMP_POINT} words option='' word
    read -ra words <<<"$line"
    [[ $line == *' ' ]] && words+=('')
    local current=${words[-1]}
    for word in "${words[@]:1:${#words[@]}-2}"; do
        if [[ -n $option ]]; then
            option=''
        elif [[ "$valued --list --list-names " == *[[:space:]]"$word"[[:space:]]* ]]; then
            option=$word
        elif [[ $word != -* ]]; then
            return # the arguments of a command
        fi
    done
    if [[ -z $option && $current == --*=* ]]; then
        option=${current%%=*} current=${current#*=}
    fi

    if [[ -n $option ]]; then
        local before=${current%"${current##*,}"} shown=${current%"${current##*[:=]}"}
        mapfile -t COMPREPLY < <(compgen -P "$before" -W "$(_ratetop_values "$1" "$option")" \
            -- "${current##*,}")
        COMPREPLY=("${COMPREPLY[@]#"$shown"}")
    elif [[ $current == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$flags $valued" -- "$current")
    else
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
    fi
}

complete -o default -F _ratetop ratetop
