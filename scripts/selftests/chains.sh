#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# rmenuctl record: work that waits for its wake-ups is one long chain, and other work is not.
#
# guest: --icount --cpus 4

# shellcheck disable=SC2317 # check calls the functions
# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

# longest COLUMN: the highest number in that column of the trace.
longest() {
	awk -F, -v name="$1" '
		$1 == "cpu" { for (i = 1; i <= NF; i++) if ($i == name) column = i }
		/^[0-9]/ && $column + 0 > most { most = $column + 0 }
		END { print most + 0 }' "$TMP/trace.csv"
}

# chain LEAST MOST COMMAND...: the longest chain is within those bounds under both readings.
chain() {
	least=$1 most=$2
	shift 2
	rmenuctl record -o "$TMP/trace.csv" -- "$@" >/dev/null &&
		holds "$least <= $(longest certain_chain_length) && $(longest chain_length) <= $most"
}

needs_rmenuctl
[ -d /sys/kernel/tracing/instances ] || skip_all "needs tracefs"
[ -d $CPU/cpu3 ] || skip_all "needs four CPUs"
begin 4

# Starting the command makes a short chain of its own.
check "1,000 wake-ups by a periodic timer are no chain" chain 1 50 \
	rmenuctl wakeup --mode timer --interval 1000 --count 1000
# It takes a while to see that the client keeps to a timetable, so allow a tenth of its wake-ups.
check "1,500 calls that come by the clock are no chain" chain 1 450 rmenuctl load arrivals
# About 2,000 calls wake two CPUs each, and there are 800 sleeps.
check "calls that wait for each other are one chain" chain 4400 5200 rmenuctl load commits
check "300 rounds among four CPUs are one chain" chain 1150 1300 rmenuctl load relay
finish
