#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# allocations.sh [STEP]: fails each allocation of insmod in turn, or one in every STEP.
# For the debug kernel.
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/../selftests/lib.sh"

DEBUG=/sys/kernel/debug
TRACING=/sys/kernel/tracing
PLENTY=1000000
STEP=${1:-1}

# Each injected failure takes one from `times`.
injected() {
	read -r slab <"$DEBUG"/failslab/times
	read -r pages <"$DEBUG"/fail_page_alloc/times
	injected=$((2 * PLENTY - slab - pages))
}

# The tracing core warns if it cannot allocate an event's field, so that one cache is spared.
arm() {
	for cache in /sys/kernel/slab/*; do
		[ "${cache##*/}" = ftrace_event_field ] || echo 1 >"$cache/failslab" || return
	done
	echo Y >"$DEBUG/failslab/cache-filter" || return
	for kind in failslab fail_page_alloc; do
		echo 0 >$DEBUG/$kind/verbose && echo N >$DEBUG/$kind/ignore-gfp-wait &&
			echo $PLENTY >$DEBUG/$kind/times || return
	done
	echo N >$DEBUG/fail_page_alloc/ignore-gfp-highmem && echo 0 >$DEBUG/fail_page_alloc/min-order &&
		echo 1 >$TRACING/events/initcall/initcall_finish/enable
}

# survives N: the load either works or leaves nothing behind.
survives() {
	(echo "$1" >/proc/self/fail-nth && exec insmod /rmenu.ko) 2>/dev/null
	if is_loaded rmenu; then
		use_governor rmenu && rmmod rmenu || return
	fi
	read -r governors <"$CPU/cpuidle/available_governors"
	[ "$governors" = "$built_in" ] && [ ! -e "$RMENU" ]
}

# The number of allocations varies a little, so the end is ten loads in a row with too few.
fails_each() {
	read -r built_in <"$CPU/cpuidle/available_governors"
	nth=0 injected=0 untouched=0
	while [ "$untouched" -lt 10 ]; do
		before=$injected nth=$((nth + STEP))
		survives "$nth" || { echo "after failing allocation $nth" && return 1; }
		injected
		untouched=$((injected == before ? untouched + 1 : 0))
	done
	holds "$injected * $STEP >= 100"
}

# BusyBox's insmod tries again after a failure, so its status would not show these.
init_gave_enomem() {
	grep initcall_finish: "$TRACING"/trace | grep -v 'ret=0$' >"$TMP/failures"
	holds "$(grep -c 'ret=-12$' "$TMP/failures") * $STEP >= 30" &&
		fails grep -v 'ret=-12$' "$TMP/failures"
}

still_works() {
	use_rmenu && governs 0 1
}

begin 3
echo 1 >/sys/kernel/rcu_expedited
arm || exit
check "a load survives failed allocations, taken in steps of $STEP" fails_each
check "rmenu's own failures give ENOMEM" init_gave_enomem
check "it loads and governs afterwards" still_works
finish
