#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The polling bias and its fix, and rmenu's misses beside menu's and teo's, on a POWER10 table.
# The scheduler wakes a CPU without a tick every 32 ms, which would cut 1% of these sleeps in two.
# guest: --icount --append isolcpus=1
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

# run GOVERNOR OPTION...: sets `above` and `misses`, in percent of the entries.
run() {
	governor=$1
	shift
	wakeups --warmup 200 --governors "$governor" "$@" || return
	echo "$governor: usage $(figure usage), above $(figure above), below $(figure below)"
	above=$(figure above_percent) misses="$above + $(figure below_percent)"
	[ "$(figure usage)" -ge $((WAKEUPS * 9 / 10)) ]
}

# above_is COMPARISON GOVERNOR MODE INTERVAL: an emulated POWER10 takes 50 us to go to sleep on a
# timer and wake again, so it needs more than that to be idle at all.
above_is() {
	run "$2" --mode "$3" --interval "$4" && holds "$above $1"
}

# misses_little MODE: 300 us would meet the tick at the same three points for a whole run, and the
# result would depend on when it began. 301 us meets it everywhere.
misses_little() {
	run rmenu --mode "$1" --interval 301 && holds "$misses <= 1"
}

# is_no_worse OPTION...
is_no_worse() {
	run rmenu "$@" && ours=$misses || return
	for rival in menu teo; do
		run "$rival" "$@" && holds "$ours <= $misses" || return
	done
}

WAKEUPS=3000
prepare
needs_rmenuctl
case $(cat "$CPU"/cpu1/cpuidle/state?/residency | xargs) in
"0 1"[0-9][0-9]) ;;
*) skip_all "needs POWER10's states: polling, and one with a residency of 100 to 199 us" ;;
esac
ktap_set_plan 8
use_rmenu
check "by pipe at 50 us, over 90% above with the bias" above_is "> 90" rmenu:polling_bias=1 pipe 50
check "by pipe at 50 us, at most 0.2% above without it" above_is "<= 0.2" rmenu pipe 50
check "by timer at 80 us, at most 0.2% above with the bias" \
	above_is "<= 0.2" rmenu:polling_bias=1 timer 80
check "by timer at 80 us, at most 0.2% above without it" above_is "<= 0.2" rmenu timer 80
check "by pipe at 301 us, at most 1% misses" misses_little pipe
check "by timer at 301 us, at most 1% misses" misses_little timer
check "by pipe at 300 us, no more misses than menu or teo" is_no_worse --interval 300
check "in phases of 50 us and 1 ms, no more misses than menu or teo" is_no_worse --phases 50,1000
finish
