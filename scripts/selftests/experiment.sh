#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The polling bias and its fix, and rmenu's misses beside menu's and teo's, on a POWER10 table.
# guest: --icount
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

# above_is COMPARISON GOVERNOR MODE INTERVAL
above_is() {
	run "$2" --mode "$3" --interval "$4" && holds "$above $1"
}

# misses_little MODE: 300 us would meet the tick at the same three points for a whole run, and the
# result would depend on when it began. 301 us meets it everywhere.
#
# The scheduler may wake an idle CPU every 32 ms to update its load. That cuts a sleep in two, and
# one half is too short under any governor. So each extra entry excuses one miss, up to that rate.
misses_little() {
	run rmenu --mode "$1" --interval 301 || return
	extra=$(($(entries 1) - WAKEUPS)) most=$(($(figure elapsed_ns) / 32000000))
	excused=$((extra < 0 ? 0 : extra < most ? extra : most))
	holds "$(figure above) + $(figure below) - $excused <= 0.01 * $WAKEUPS"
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
# An emulated POWER10 takes 50 us to set a timer and to wake from it, so it would never be idle.
timer_us=50
! is_emulated_power || timer_us=80
ktap_set_plan 8
use_rmenu
check "by pipe at 50 us, over 90% above with the bias" above_is "> 90" rmenu:polling_bias=1 pipe 50
check "by pipe at 50 us, at most 0.2% above without it" above_is "<= 0.2" rmenu pipe 50
check "by timer at $timer_us us, at most 0.2% above with the bias" \
	above_is "<= 0.2" rmenu:polling_bias=1 timer $timer_us
check "by timer at $timer_us us, at most 0.2% above without it" \
	above_is "<= 0.2" rmenu timer $timer_us
check "by pipe at 301 us, at most 1% misses" misses_little pipe
check "by timer at 301 us, at most 1% misses" misses_little timer
check "by pipe at 300 us, no more misses than menu or teo" is_no_worse --interval 300
check "in phases of 50 us and 1 ms, no more misses than menu or teo" is_no_worse --phases 50,1000
finish
