#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# A CPU that goes idle with its tick already stopped, as under nohz_full.
# guest: --icount --append nohz_full=1
# arch: x86_64
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

# play COUNT LENGTH: wakes CPU 1 by pipe. LENGTH is in us, as awk in the sleep's number i.
play() {
	awk "BEGIN {
		print \"cpu,start_ns,idle_ns,next_timer_ns,wakes_task\"
		for (i = 1; i <= $1; i++) {
			us = int($2)
			printf \"0,%d000,%d000,,1\\n\", start += 50, us
			start += us
		}
	}" >"$TMP/trace.csv" && wakeups --trace "$TMP/trace.csv" --count $(($1 - 100)) --warmup 100
}

# rk3399 does not poll, so no time-out ends its shallowest state. Of 500 sleeps, 5 take 100 ms.
play_long_among_short() {
	use_table rk3399 && play 600 'i % 100 ? 300 : 100000'
}

goes_deepest() {
	play_long_among_short && holds "$(state_figure 2 time_us) >= 0.9 * 5 * 100000"
}

# The default latency budget may keep such a CPU out of state 1, which takes 370 us to leave, for
# 27 ms. A residency and a tick more make the bound of 32 ms.
is_not_stranded() {
	play_long_among_short || return
	holds "$(state_figure 1 time_us) + $(state_figure 2 time_us) >= 5 * (100000 - 32000)"
}

does_not_poll() {
	use_table spr && play 1100 '200 + 500 * rand()' &&
		holds "$(state_figure 0 time_us) < 0.1 * $(figure time_us)"
}

neither_polls_nor_sleeps_deeply() {
	does_not_poll && holds "$(entries 3) < 0.01 * $(figure usage)"
}

prepare testdrv
needs_rmenuctl
grep -qsx 1 "$CPU/nohz_full" || skip_all "needs nohz_full=1"
ktap_set_plan 4
use_rmenu latency_budget_ppm=0
check "with no latency budget, a long sleep among short ones is in the deepest state" goes_deepest
use_rmenu
check "with the budget, it leaves the shallowest within the stated bound" is_not_stranded
if has_rescue; then
	check "the short ones stay shallow all the same" holds "$(entries 0) >= 0.9 * 500"
	check "case 27: sleeps of 200 to 700 us on spr neither poll nor go to C6" \
		neither_polls_nor_sleeps_deeply
else
	# Nothing would then end a shallow state, so only the deepest is safe.
	check "built without the rescue, rmenu counts on none" is "$(total cpus rescues)" 0
	check "sleeps of 200 to 700 us on spr do not poll" does_not_poll
fi
finish
