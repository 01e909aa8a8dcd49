# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Usage: programs.sh PROGRAM TABLE GOVERNORS
# Runs a program five times under each governor, and prints one line of JSON.

set -e
program=$1 table=$2 governors=$3 clients=1

# measure OPERATIONS STAT-OPTION... -- COMMAND...
measure() {
	operations=$1
	shift
	stat=$(rmenuctl stat --json --governors "$governors" --repeat 5 "$@" 2>/tmp/log) ||
		{ cat /tmp/log >&2 && false; }
	printf '{"program":"%s","table":"%s","operations":%s,"clients":%s,"stat":%s}\n' \
		"$program" "$table" "$operations" "$clients" "$stat"
}

# select_only CLIENT-CPUS SERVER-CPUS
select_only() {
	count=1000
	# shellcheck source=rust/xtask/guest/postgres.sh
	. /guest/postgres.sh
	restore_database
	start_postgres "$2"
	set -- taskset -c "$1" pgbench --select-only --no-vacuum --random-seed 1 \
		--client $clients --jobs $clients --transactions $((count / clients))
	"$@" >/dev/null 2>&1 # fills the server's buffers
	measure $count --metric 'per_second=tps = ([0-9.]+)' -- "$@"
}

pgbench_select() {
	select_only 0 1
}

# The scheduler places the clients and the servers, as on a real machine.
pgbench_clients() {
	clients=4
	select_only 0-3 0-3
}

# CPU 0 plays the disk, so only the writer's CPU is counted.
sync_writes() {
	count=4000
	insmod /bench_disk.ko
	measure $count --cpu 1 -- \
		taskset -c 1 dd if=/dev/zero of=/dev/bench_disk bs=4k count=$count oflag=direct
}

# Two dd pass one byte back and forth. The open descriptors keep it in the pipe between runs.
ping_pong() {
	count=4000
	mkfifo /tmp/ping /tmp/pong
	exec 3<>/tmp/ping 4<>/tmp/pong
	printf x >&3
	taskset -c 1 dd if=/tmp/pong of=/tmp/ping bs=1 &
	measure $count -- taskset -c 0 dd if=/tmp/ping of=/tmp/pong bs=1 count=$count
}

insmod /rmenu.ko
insmod /idle_testdrv.ko table="$table"
"$program"
