# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Usage: kernel.sh loads|samples|recording
# The first two write a tar archive of recordings/NAME.csv, and of runs/NAME.json with the kernel's
# counters: first of the run that was recorded, then of any under other governors.

set -e
GOVERNOR=/sys/devices/system/cpu/cpuidle/current_governor

quietly() {
	"$@" 2>/tmp/log || { cat /tmp/log >&2 && false; }
}

# record NAME CPUS COMMAND...
record() {
	name=$1 cpus=$2
	shift 2
	quietly rmenuctl record ${cpus:+--cpu "$cpus"} -o "recordings/$name.csv" -- "$@" >"runs/$name.json"
}

loads() {
	for table in power10 spr; do
		insmod /idle_testdrv.ko table=$table
		echo menu >$GOVERNOR
		for load in forks churn periodic poisson disk web; do
			record $load.$table '' rmenuctl load --json $load
			quietly rmenuctl load --json --governors teo,rmenu $load >>"runs/$name.json"
		done
		rmmod idle_testdrv
	done
	tar -cz .
}

# With no warm-up, the kernel's counters and the recording cover the same periods.
samples() {
	insmod /idle_testdrv.ko table=power10
	for trace in /traces/*.csv.gz; do
		for governor in menu teo rmenu; do
			record "$(basename "$trace" .csv.gz).$governor" 1 rmenuctl wakeup --json --waker 0 \
				--wakee 1 --governors $governor --trace "$trace" --count 3000 --warmup 0
		done
	done
	tar -cz .
}

# Prints pgbench's rate by itself, and while all CPUs are recorded.
recording() {
	insmod /idle_testdrv.ko table=power10
	echo menu >$GOVERNOR
	# shellcheck source=rust/xtask/guest/postgres.sh
	. /guest/postgres.sh
	restore_database
	start_postgres 1
	set -- taskset -c 0 pgbench --select-only --no-vacuum --random-seed 1 --transactions 1000
	quietly "$@" >/dev/null # fills the server's buffers
	{ quietly "$@" && quietly rmenuctl record -o pgbench.csv -- "$@"; } | awk '/^tps/ { print $3 }'
}

insmod /rmenu.ko
mkdir -p /tmp/results/recordings /tmp/results/runs
cd /tmp/results
"$1"
