# bash completion for ratetop
# shellcheck shell=bash

# Prints the values that option $2 of program $1 can take.
_ratetop_values() {
    case $2 in
    --list | --list-names) "$1" --list-names 2>/dev/null ;;
    # BEGIN options bash values
    -p | --pid) ps -e -o pid= ;;
    -u | --user) compgen -u ;;
    -e | --event) "$1" --list-names 2>/dev/null ;;
    --preset) echo default cpu cache branch memory scheduler syscalls io power topdown ;;
    --source) echo auto bpf cpu task proc ;;
    -k | --clock) echo monotonic monotonic_raw ;;
    --sample-event) echo off-cpu && "$1" --list-names 2>/dev/null ;;
    --call-graph) echo fp dwarf none ;;
    --group-by) echo process thread name user cgroup ;;
    -s | --sort) echo cpu sys pid name user ;;
    --per) echo wall cpu ;;
    # END options
    esac
}

declare -ga _ratetop_flags=(
    # BEGIN options bash flags
    -a --all-cpus
    -i --no-inherit
    --children
    --no-children
    -f --full
    --topdown
    --waits
    --syscalls
    --net
    --io
    --no-commands
    --show-secrets
    --exact
    -g --stacks
    --no-profile
    --debuginfod
    -H --threads
    --per-thread
    --tree
    --idle
    -A --no-aggr
    -B --big-num
    --no-big-num
    --ascii
    --no-color
    -b --batch
    -j --json
    --why
    --summary
    --force
    --list
    --list-names
    --doctor
    -h --help
    -V --version
    # END options
)

declare -ga _ratetop_valued=(
    # BEGIN options bash valued
    -C --cpu
    -p --pid
    -t --tid
    -u --user
    -G --cgroup
    -e --event
    -M --metric
    --preset
    --source
    -I --interval
    -d --refresh
    -D --delay
    -n --iterations
    --duration
    -k --clock
    --control
    -F --frequency
    -c --period
    --sample-event
    --call-graph
    -m --mmap-pages
    --group-by
    -s --sort
    --filter
    --top
    --per
    --history
    -x --csv
    -o --output
    --expect
    --record
    --keep
    --replay
    --from
    --to
    --ago
    --folded
    --flamegraph
    --prometheus
    -r --repeat
    --warmup
    --versus
    --baseline
    --baseline-from
    --baseline-to
    --config
    # END options
)

_ratetop() {
    local flags=${_ratetop_flags[*]} valued=" ${_ratetop_valued[*]}"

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
