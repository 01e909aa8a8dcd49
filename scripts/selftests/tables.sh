#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The test driver offers each platform's states, and rmenu governs them.
# arch: x86_64
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

# offers TABLE LATENCY/RESIDENCY...
offers() {
	table=$1
	shift
	use_table "$table" || return
	found=$(for state in "$CPU"/cpu1/cpuidle/state?; do
		echo "$(cat "$state/latency")/$(cat "$state/residency")"
	done | xargs)
	is "$found" "$*" && is "$(grep -c '^1 ' "$RMENU/stats")" $# && eventually reaches $(($# - 1))
}

reaches() {
	taskset -c 1 sleep 0.1 && [ "$(total stats usage 1 "$1")" -gt 0 ]
}

is_rejected() {
	taskset -c 1 sleep 0.02 && [ "$(cat "$CPU/cpu1/cpuidle/state1/rejected")" -gt 0 ]
}

rejects() {
	use_table power10 reject_every=2 && eventually is_rejected && eventually reaches 1
}

refuses_bad_parameters() {
	refused "invalid \(argument\|parameter\)" use_table z80 &&
		refused "invalid \(argument\|parameter\)" use_table power10 real_latency_us=0,10001 &&
		fails has_driver
}

begin 11 testdrv
use_rmenu
check "power10" offers power10 0/0 12/120
check "power10-shared" offers power10-shared 0/0 10/100
check "power9" offers power9 0/0 1/10 2/20 5/50 10/100 100/10000 200/20000
check "skx" offers skx 0/0 2/2 10/20 133/600
check "spr" offers spr 0/0 1/1 2/4 290/800
check "gnr" offers gnr 0/0 1/1 4/4 170/650 210/1000
check "adl" offers adl 0/0 2/4 220/600 280/800 680/2000
check "amd" offers amd 0/0 1/2 400/800
check "rk3399" offers rk3399 1/1 370/900 900/2000
check "reject_every rejects entries, and rmenu still gets through" rejects
check "an unknown table or an endless latency is refused" refuses_bad_parameters
finish
