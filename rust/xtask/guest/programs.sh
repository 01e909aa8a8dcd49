# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Usage: programs.sh PROGRAM TABLE GOVERNORS RUNS
# Runs a program so many times under each governor, and prints one line of JSON.

set -e
program=$1 table=$2 governors=$3 runs=$4 clients=1

# measure OPERATIONS STAT-OPTION... -- COMMAND...
measure() {
	operations=$1
	shift
	stat=$(rmenuctl stat --json --governors "$governors" --repeat "$runs" "$@" 2>/tmp/log) ||
		{ cat /tmp/log >&2 && false; }
	printf '{"program":"%s","table":"%s","operations":%s,"clients":%s,"stat":%s}\n' \
		"$program" "$table" "$operations" "$clients" "$stat"
}

# run_pgbench CLIENT-CPUS SERVER-CPUS TRANSACTIONS SCRIPT-OPTION
run_pgbench() {
	count=$3
	restore_database
	start_postgres "$2"
	set -- taskset -c "$1" pgbench "$4" --no-vacuum --random-seed 1 \
		--client $clients --jobs $clients --transactions $((count / clients))
	"$@" >/dev/null 2>&1 # fills the server's buffers
	measure "$count" --metric 'per_second=tps = ([0-9.]+)' -- "$@"
}

pgbench_select() {
	run_pgbench 0 1 1000 --select-only
}

# pgbench's own read-write mix. After each transaction the client thinks for about 1.5 ms at
# random, which is long enough for a deep state, whose exit the next transaction then waits for.
pgbench_read_write() {
	pgbench --show-script tpcb-like 2>/tmp/mix.sql
	printf '%s\n' '\set think random_exponential(0, 15000, 10)' '\sleep :think us' >>/tmp/mix.sql
	run_pgbench 0 1 200 --file=/tmp/mix.sql
}

# The scheduler places the clients and the servers, as on a real machine.
pgbench_clients() {
	clients=4
	run_pgbench 0-3 0-3 1000 --select-only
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

# shellcheck source=rust/xtask/guest/postgres.sh
. /guest/postgres.sh
insmod /rmenu.ko
insmod /idle_testdrv.ko table="$table"
"$program"
