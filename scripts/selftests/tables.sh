#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The test driver offers each platform's states, and rmenu governs them.
# arch: x86_64
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

# offers TABLE|states LATENCY/RESIDENCY...
offers() {
	table=$1
	shift
	if [ "$table" = states ]; then
		use_table power10 "states=$(echo "$*" | tr ' ' ,)"
	else
		use_table "$table"
	fi || return
	found=$(for state in "$CPU"/cpu1/cpuidle/state?; do
		echo "$(cat "$state/latency")/$(cat "$state/residency")"
	done | xargs)
	is "$found" "$*" && is "$(grep -c '^1 ' "$RMENU/stats")" $# &&
		eventually reaches $(($# - 1))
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
		refused "invalid \(argument\|parameter\)" \
			use_table power10 real_latency_us=0,10001 &&
		fails has_driver
}

refuses_bad_states() {
	for states in 1 1/2/3 1/x -1/2 0/0,,1/2 5/50,1/10 10001/20000 1/4294967296 \
		1/1,1/2,1/3,1/4,1/5,1/6,1/7,1/8,1/9,1/10,1/11 "0/0,1/2 poll_timeout=soon"; do
		# shellcheck disable=SC2086 # the last one is two parameters
		refused "invalid \(argument\|parameter\)" use_table power10 states=$states || return
	done
	fails has_driver
}

# names_states PARAMETERS NAMES
names_states() {
	# shellcheck disable=SC2086 # one word for each parameter
	use_table power10 $1 && is "$(cat "$CPU"/cpu1/cpuidle/state?/name | xargs)" "$2"
}

polls_at_zero() {
	names_states states=0/0,3/30 "POLL S1" && names_states states=1/1,3/30 "S0 S1" &&
		names_states "states=0/0,3/30 poll_timeout=pseries" "snooze S1"
}

begin 15 testdrv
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
check "ryzen, whose file has comments" offers ryzen 0/0 1/2 18/36 350/700
check "states= gives any table" offers states 0/0 3/7 45/450
check "only a first state of 0/0 polls" polls_at_zero
check "states= that make no table are refused" refuses_bad_states
check "reject_every rejects entries, and rmenu still gets through" rejects
check "an unknown table or an endless latency is refused" refuses_bad_parameters
finish
