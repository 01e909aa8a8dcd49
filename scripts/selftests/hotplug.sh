#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# CPUs going offline and online under rmenu.
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

offline() {
	with "$CPU/cpu1/online" 0 "$@"
}

stands_still() {
	before=$(total stats usage 1)
	sleep 0.1
	holds "$before > 0" && is "$(total stats usage 1)" "$before"
}

keeps_its_weight() {
	echo 777 >"$RMENU/cpu1/latency_weight" && offline true &&
		is "$(cat "$RMENU/cpu1/latency_weight")" 777
}

survives_cycles() {
	for _ in 1 2 3 4 5; do
		offline true && governs 1 || return
	done
}

joins_later() {
	unload rmenu && offline use_rmenu && governs 0 1
}

is_left_behind() {
	offline rmmod rmenu && taskset -c 1 sleep 0.05 && use_rmenu && governs 0 1
}

prepare
grep -qs 1 "$CPU/cpu1/online" || skip_all "CPU 1 cannot go offline"
ktap_set_plan 7
use_rmenu && governs 1
check "an offline CPU's counts stay, and stand still" offline stands_still
check "the others are governed meanwhile" offline governs 0
check "a CPU that comes back is governed again" governs 1
check "it keeps its own latency_weight" keeps_its_weight
check "it is governed after each of five cycles" survives_cycles
check "a CPU that was offline at loading is governed" joins_later
check_module "a CPU that was offline at unloading comes back" is_left_behind
finish
