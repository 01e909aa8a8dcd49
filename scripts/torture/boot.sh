#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# boot.sh VARIANT: rmenu in a guest that was booted in an unusual way.
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/../selftests/lib.sh"

# cycles [COMMAND...]: loads, selects, runs COMMAND and unloads.
cycles() {
	default=$(cat "$GOVERNOR")
	use_rmenu && is "$(cat "$GOVERNOR")" rmenu && "$@" && rmmod rmenu &&
		is "$(cat "$GOVERNOR")" "$default"
}

# runs_on CPU...
runs_on() {
	governs "$@" || return
	for cpu; do
		eventually sleeps_deeply "$cpu" || return
	done
}

nohz_off() {
	fails grep '\.nohz *: 1' /proc/timer_list && grep -q '\.nohz *: 0' /proc/timer_list &&
		with_a_driver && cycles runs_on 0 1
}

# A task that has such a CPU to itself stops the tick, so the CPU goes idle without one.
nohz_full() {
	is "$(cat "$CPU/nohz_full")" 1 && with_a_driver && cycles wakes_without_a_tick
}

wakes_without_a_tick() {
	wakeups --interval 500 --mode pipe && runs_on 0 1
}

cpuidle_off() {
	refused "no such device" load rmenu && dmesg | grep 'rmenu: cpuidle is off' &&
		fails is_loaded rmenu && [ ! -e "$RMENU" ]
}

named_governor() {
	with_a_driver && default=$(cat "$GOVERNOR") && load rmenu && is "$(cat "$GOVERNOR")" rmenu &&
		runs_on 0 1 && rmmod rmenu && is "$(cat "$GOVERNOR")" "$default"
}

no_driver() {
	fails has_driver && cycles has_no_rows
}

has_no_rows() {
	sleep 0.1 && is "$(wc -l <"$RMENU/stats")" 1
}

debugfs_off() {
	fails grep debugfs /proc/mounts && with_a_driver && cycles eventually sleeps_deeply 1
}

one_cpu() {
	is "$(cat "$CPU/online")" 0 && with_a_driver && cycles runs_on 0
}

sixty_four_cpus() {
	is "$(cat "$CPU/online")" 0-63 && echo 1 >/sys/kernel/rcu_expedited && with_a_driver &&
		cycles has_every_row
}

has_every_row() {
	is "$(wc -l <"$RMENU/stats")" $((1 + 64 * 2))
}

start
on_exit "unload rmenu"
ktap_set_plan 1
case $1 in
nohz_off) check "with nohz=off, it governs" nohz_off ;;
nohz_full) check "with nohz_full=1, it governs" nohz_full ;;
cpuidle_off) check "with cpuidle.off=1, loading is refused and says why" cpuidle_off ;;
named_governor) check "with cpuidle.governor=rmenu, loading selects it" named_governor ;;
no_driver) check "with no idle driver, it loads, is selected and unloads" no_driver ;;
debugfs_off) check "with debugfs=off, it governs" debugfs_off ;;
one_cpu) check "with one CPU, it governs" one_cpu ;;
sixty_four_cpus) check "with 64 CPUs, it loads, is selected and unloads" sixty_four_cpus ;;
esac
finish
