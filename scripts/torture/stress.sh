#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# stress.sh normal|expedited CYCLES SWITCHES: every stressor of rust/stress/ at once.
# For a guest with four CPUs.
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/../selftests/lib.sh"

kind=$1

put_back() {
	for file in "$CPU"/cpu?/cpuidle/state?/disable "$CPU"/cpu?/power/pm_qos_resume_latency_us; do
		echo 0 >"$file"
	done
}

still_governs() {
	use_rmenu && governs 0 1 2 3
}

prepare
on_exit "echo 0 >/sys/kernel/rcu_expedited"
[ "$kind" = normal ] || echo 1 >/sys/kernel/rcu_expedited || exit

/rmenu-stress "$2" "$3" >"$TMP/counts"
status=$?
put_back

ktap_set_plan $(($(wc -l <"$TMP/counts") + 2))
while read -r count least what; do
	check "$kind RCU: $count $what" [ "$count" -ge "$least" ]
done <"$TMP/counts"
check "$kind RCU: no stressor got a wrong answer" is "$status" 0
check "$kind RCU: rmenu still governs every CPU" still_governs
finish
