#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# What the bindings guarantee to any governor, shown with those of test_governors.rs.
# rmenu: module
# arch: x86_64
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

STATES=$CPU/cpu1/cpuidle

# Prints the states that CPU 1 enters from now on. The first sleep ends one that began earlier.
states_entered() {
	taskset -c 1 sleep 0.02 && cat "$STATES"/state?/usage >"$TMP/before" &&
		taskset -c 1 sleep 0.05 && cat "$STATES"/state?/usage | paste "$TMP/before" - |
		awk '$1 != $2 { print NR - 1 }' | xargs
}

# enters GOVERNOR STATE: it enters that one and no other.
enters() {
	use_governor "$1" && is "$(states_entered)" "$2"
}

# avoids GOVERNOR STATE INSTEAD: with STATE, one of four, disabled by the driver.
avoids() {
	unload idle_testdrv && load idle_testdrv states=0/0,1/2,5/20,10/100 unusable=$((1 << $2)) &&
		enters "$1" "$3" && is "$(cat "$CPU"/cpu*/cpuidle/state"$2"/usage | sort -u)" 0
}

# The user's wish gives way before the driver's.
avoids_with_all_off() {
	avoids stubborn_zero 0 1 && with "$STATES/state1/disable" 1 with "$STATES/state2/disable" 1 \
		with "$STATES/state3/disable" 1 enters stubborn_zero 1
}

loads() {
	load test_governors && is_listed large && is_listed stubborn_deep && is_listed stubborn_zero
}

choose_apart() {
	enters stubborn_deep 1 && enters stubborn_zero 0
}

unloads() {
	falls_back test_governors large && fails is_listed stubborn_deep && fails is_listed stubborn_zero
}

prepare testdrv
! is_built_in || skip_all "rmenu is built in"
ktap_set_plan 8
on_exit "unload test_governors"
# The governor that the kernel falls back to need not be the one that the user had chosen.
use_rmenu && unload rmenu
default=$(cat "$GOVERNOR")

check "one module registers three governors, and is refused names that are taken" loads
check "data far larger than the stack is initialised for each CPU" enters large 1
check "governors that have only select() each find their own data" choose_apart
check "a state that the driver has disabled gives way to a shallower one" avoids stubborn_deep 3 2
check "or to the next one that the user has left on" with "$STATES/state2/disable" 1 enters stubborn_deep 1
check "state 0 gives way to a deeper one" avoids stubborn_zero 0 1
check "even when the user has disabled all the others" avoids_with_all_off
check "unloading takes all three away" unloads
finish
