#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Switches between the kernel's own governors while a waking CPU writes its poll_time_limit.
# Without patch 10, that write undoes the switch's write of `enabled`, and the kernel faults.
# For a guest with isolcpus=1, where the switch never has to wait for that CPU.
# Usage: poll_flag.sh [use_governor|by_apply|by_stat], which is how to switch.
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/../selftests/lib.sh"

by_apply() {
	rmenuctl apply "$1" >/dev/null && is "$(cat "$GOVERNOR")" "$1"
}

# From menu, this switches to teo and puts menu back.
by_stat() {
	rmenuctl stat --repeat 1 --governors "$1" -- sleep 0.02 >/dev/null
}

# keeps_its_states HOW
keeps_its_states() {
	use_table power10 rewrite_poll_flag=1 real_latency_us=0,10000 || return
	for _ in $(seq 50); do
		for governor in teo menu; do
			sleep 0.02
			"$1" $governor && ls "$CPU"/cpu0/cpuidle/state1 "$CPU"/cpu1/cpuidle/state1 >/dev/null ||
				return
		done
	done
	# A CPU that has lost cpuidle keeps its directories, but the kernel complains of them.
	! dmesg | grep -E 'cpuidle_(add|remove)_device_sysfs'
}

begin 1 testdrv
# A normal grace period outlasts the wake-up.
on_exit "echo 0 >/sys/kernel/rcu_expedited"
echo 1 >/sys/kernel/rcu_expedited || exit
check "a CPU that is waking does not undo a switch of governor" keeps_its_states "${1:-use_governor}"
finish
