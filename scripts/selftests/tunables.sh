#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Writing the tunables in debugfs.
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

# has_range FILE MAX
has_range() {
	with "$RMENU/$1" "$2" refuses "$1" "$2"
}

refuses() {
	before=$(tunables)
	is "$(cat "$RMENU/$1")" "$2" || return
	for bad in $(($2 + 1)) -1 4294967296 "" one "1 1" 0.5 "$(printf %0100d 0)"; do
		refused "Invalid argument" put "$RMENU/$1" "$bad" || return
	done
	is "$(tunables)" "$before"
}

weighs_cpus() {
	echo 5 >"$RMENU/latency_weight" && echo 9 >"$RMENU/cpu1/latency_weight" &&
		is "$(weights)" "5 5 9" && echo 7 >"$RMENU/latency_weight" &&
		is "$(weights)" "7 7 7"
}

begin 9
use_rmenu
for range in polling_bias=1 latency_weight=10000 cpu1/latency_weight=10000 latency_multiplier=1000 \
	latency_budget_ppm=1000000 io_boost=1 state1_latency_us=100000 \
	state1_residency_us=1000000; do
	check "${range%=*} takes ${range#*=}; more, or rubbish, gets EINVAL and changes nothing" \
		has_range "${range%=*}" "${range#*=}"
done
check "latency_weight sets every CPU's, and cpuN's only its own" weighs_cpus
finish
