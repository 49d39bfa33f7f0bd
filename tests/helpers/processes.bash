# Waiting, ports, and processes in the background.
# shellcheck shell=bash

# wait_until [-t SECONDS] COMMAND...
wait_until() {
    local _limit=30 _pause=0.02
    if [[ $1 == -t ]]; then
        _limit=$2
        shift 2
    fi
    local _began=$SECONDS
    until "$@" >/dev/null 2>&1; do
        if ((SECONDS - _began > _limit)); then
            "$@" >&2 && return 0
            echo "still not true after ${_limit}s: $*" >&2
            return 1
        fi
        ((SECONDS - _began < 2)) || _pause=0.1
        sleep "$_pause"
    done
}

# prints EXPECTED COMMAND...
prints() {
    local _actual
    _actual=$("${@:2}") && [[ $_actual == "$1" ]] && return 0
    echo "expected '$1', got '$_actual'" >&2
    return 1
}

# has_lines N FILE: at least N.
has_lines() {
    local count
    count=$(wc -l <"$2") && ((count >= $1)) && return 0
    echo "$2 has ${count:-no} lines, not $1" >&2
    return 1
}

# A zombie counts as gone.
is_running() {
    local stat
    { read -r stat <"/proc/$1/stat"; } 2>/dev/null && [[ ${stat##*) } != [ZX]* ]]
}

is_gone() {
    ! is_running "$1"
}

# peak_kib PID: the most memory that it has held.
peak_kib() {
    awk '/^VmHWM/ { print $2; found = 1 } END { exit !found }' "/proc/$1/status"
}

# stayed_below MB PID: its peak of memory. Under ASan, memory says nothing.
stayed_below() {
    [[ -n ${SANITIZED-} ]] || assert [ "$(peak_kib "$2")" -lt $(($1 * 1000)) ]
}

is_listening() {
    grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ 0A " /proc/net/tcp{,6}
}

# Below the range that the kernel hands to clients, and never the same one twice in a run.
free_port() {
    local port
    while port=$((10000 + SRANDOM % 22000)); do
        if ! is_listening "$port" && mkdir "$TEST_RUN/ports/$port" 2>/dev/null; then
            echo "$port"
            return 0
        fi
    done
}

# Servers that refuse root run as nobody.
unprivileged() {
    if ((EUID == 0)); then
        (cd / && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
    else
        "$@"
    fi
}

# Run a command with only stdin, stdout and stderr: bats waits for whoever holds its pipes.
exec_detached() {
    local path fd
    for path in "/proc/$BASHPID/fd"/*; do
        fd=${path##*/}
        ((fd <= 2)) || exec {fd}>&-
    done
    if declare -F "$1" >/dev/null; then
        "$@"
    else
        exec "$@"
    fi
}

# start NAME COMMAND...: in a process group of its own, appending to NAME.out and NAME.err.
start() {
    local _name=$1
    shift
    : >>"$TEST_DIR/$_name.out" 2>>"$TEST_DIR/$_name.err"
    set -m
    (
        set +m
        trap - DEBUG ERR
        exec_detached "$@"
    ) <&0 >>"$TEST_DIR/$_name.out" 2>>"$TEST_DIR/$_name.err" &
    set +m
    echo $! >"$TEST_DIR/.jobs/$_name"
    echo $! >>"$TEST_DIR/.groups"
}

pid_of() {
    cat "$TEST_DIR/.jobs/$1"
}

# finish NAME [SECONDS]: wait for its exit, and set $status.
# shellcheck disable=SC2034
finish() {
    local pid
    pid=$(pid_of "$1")
    wait_until -t "${2:-30}" is_gone "$pid" || return 1
    status=0
    wait "$pid" 2>/dev/null || status=$?
}

# stop NAME [SIGNAL]: signal the process, not its group, and finish it.
stop() {
    kill -s "${2:-TERM}" "$(pid_of "$1")" && finish "$1"
}

# End what `start` began for the test in this directory. TERM comes first, so that leak checks run.
end_jobs() {
    local pid pids tries=100
    [[ -f $1/.groups ]] || return 0
    mapfile -t pids <"$1/.groups"
    for pid in "${pids[@]}"; do
        kill -TERM -- "-$pid" || continue
        kill -CONT -- "-$pid" || true
    done 2>/dev/null
    for pid in "${pids[@]}"; do
        while is_running "$pid" && ((tries-- > 0)); do
            sleep 0.02
        done
        kill -KILL -- "-$pid" || true
        wait "$pid" || true
    done 2>/dev/null
    rm "$1/.groups"
}

show_job_logs() {
    local job log
    for job in "$TEST_DIR"/.jobs/*; do
        log=$TEST_DIR/${job##*/}.err
        if [[ -s $log ]]; then
            echo "-- the end of ${log##*/} --"
            tail -n 20 "$log" | cut -c 1-400
        fi
    done
}
