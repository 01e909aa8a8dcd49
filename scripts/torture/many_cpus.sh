#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# stats is whole with 2,048 CPUs' rows. many_cpus.rs says what they hold.
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/../selftests/lib.sh"

STATS=/sys/kernel/debug/many_cpus/stats

is_whole() {
	awk 'NR == 1 { columns = NF; next }
		{ row = NR - 2 }
		NF != columns || $1 != int(row / 10) || $2 != row % 10 || $3 != ($1 + $2) % 11 { bad++ }
		END { print NR - 1, "rows,", bad + 0, "wrong"; exit bad || NR - 1 != 2048 * 10 }' "$STATS"
}

reads_in_pieces() {
	is "$(dd if="$STATS" bs=1000 2>/dev/null | md5sum)" "$(md5sum <"$STATS")"
}

start
ktap_set_plan 2
load many_cpus && on_exit "unload many_cpus"
check "stats has all 10 rows of each of 2,048 CPUs" is_whole
check "it reads the same in small pieces" reads_in_pieces
finish
