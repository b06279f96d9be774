#!/bin/busybox sh
# shellcheck shell=dash
# A guest's only process tree: runs /scenario, prints what it left in /out, and powers off.

/bin/busybox --install -s /bin
export PATH=/bin
mkdir -p /proc /sys /dev /etc /tmp /out
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
chmod 1777 /tmp
mount -t cgroup2 none /sys/fs/cgroup
# A virtual CPU can lose its turn inside an interrupt, which the kernel would take for slow sampling
# and answer with a lower rate limit.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
printf 'root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n' >/etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' >/etc/group

# keep NAME COMMAND...: keeps the command's output and status for the host.
keep() {
    name=$1
    shift
    status=0
    "$@" >"/out/$name.stdout" 2>"/out/$name.stderr" || status=$?
    echo "$status" >"/out/$name.status"
}

# in_cgroup NAME COMMAND...: becomes the command, so it is for a subshell or the background.
in_cgroup() {
    echo 0 >"/sys/fs/cgroup/$1/cgroup.procs"
    shift
    exec "$@"
}

as_nobody() {
    su nobody -c "$*"
}

# start OPTION...: runs ratetop -j in the background, and returns once it takes commands. Its output
# is kept under the name in $run.
run=run
start() {
    rm -f /tmp/control /tmp/ack
    mkfifo /tmp/control /tmp/ack
    exec 3<>/tmp/control 4<>/tmp/ack
    ratetop -j --control fifo:/tmp/control,/tmp/ack "$@" >"/out/$run.stdout" 2>"/out/$run.stderr" &
    started=$!
    tell enable
}

tell() {
    echo "$*" >&3
    # shellcheck disable=SC3045 # busybox has -t
    read -r -t 60 answer <&4
    echo "$*: $answer" >>/out/answers
}

# until_true COMMAND...: waits for up to two minutes.
until_true() {
    for _ in $(seq 600); do
        if "$@"; then return; fi
        sleep 0.2
    done
    echo "this never came true: $*"
    return 1
}

has_intervals() {
    [ "$(grep -c '"type":"interval"' "/out/$run.stdout")" -ge "$1" ]
}

# pass_intervals N: waits until the run has written N more.
pass_intervals() {
    until_true has_intervals $(($(grep -c '"type":"interval"' "/out/$run.stdout" || true) + $1))
}

# freeze PID NAME: stops the process, and adds the kernel's own totals for it to that file.
freeze() {
    kill -STOP "$1"
    until_true grep -q ') T ' "/proc/$1/stat"
    sleep 0.1 # it has yet to leave its CPU
    echo "$(cut -d ' ' -f 10 "/proc/$1/stat") $(cat "/proc/$1/schedstat")" >>"/out/$2"
}

finish() {
    status=0
    wait "$started" || status=$?
    echo "$status" >"/out/$run.status"
}

stop() {
    kill -TERM "$started"
    finish
}

# on_cpus MASK COMMAND...: ratetop's threads move there too. The virtual CPUs share one instruction
# clock, so their work on another would be counted as the command's.
on_cpus() {
    for thread in "/proc/$started/task/"*; do
        taskset -p "$1" "${thread##*/}"
    done
    taskset "$@"
}

# The kernel takes a limit only while it may also set one itself.
limit_sample_rate() {
    echo 25 >/proc/sys/kernel/perf_cpu_time_max_percent
    echo "$1" >/proc/sys/kernel/perf_event_max_sample_rate
    echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
}

set_online() {
    echo "$2" >"/sys/devices/system/cpu/cpu$1/online"
}

(
    set -e
    # shellcheck source=/dev/null
    . /scenario
) >/out/scenario.log 2>&1
echo $? >/out/scenario.status

kill -KILL -1
dmesg >/out/dmesg
dmesg -n 1
echo "-----BEGIN RESULTS-----"
tar -c -C /out . | gzip -1 | base64
echo "-----END RESULTS-----"
# Without a sync, this is a power cut to any disk.
poweroff -f -n
