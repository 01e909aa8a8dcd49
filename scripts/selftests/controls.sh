#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Each control changes the kernel's choices. tune.sh tests their ranges.
# guest: --icount
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

# tuned FILE VALUE COMMAND...
tuned() {
	file=$RMENU/$1
	shift
	with "$file" "$@"
}

# The weight only matters when the duration is uncertain, so these sleeps straddle the residency.
unsure() {
	wakeups --interval $((DEEP_RESIDENCY_US * 2)) --distribution exponential --count 600
}

# weighs FILE COMPARISON: how a heavy weight there moves the too-deep entries from a light one's.
weighs() {
	tuned latency_weight 0 unsure && light=$(figure above) && holds "$light >= 30" &&
		tuned latency_weight 0 tuned "$1" 10000 unsure &&
		holds "$(figure above) $2 * $light"
}

boosts() {
	echo 1 >"$RMENU/reset" && "$@" >&2 && total cpus boosts 1
}

boost_holds_up() {
	holds "$(boosts tuned io_boost 1 seldom_deep --interval $((DEEP_RESIDENCY_US * 2))) > 0"
}

# The kernel's own threads wake the CPU a few times in a run, and each rightly boosts for 3 ms. The
# run is long, so that they are a small part of it. If timers boosted, every sleep would be held up.
boost_ignores_timers() {
	wakeups "$long" --mode timer --count 1000 && holds "$(entries "$DEEP") >= 0.9 * 1000"
}

boost_is_off() {
	is "$(boosts goes_deep "$long")" 0
}

overridden_misses() {
	goes_deep --interval "$SHORT_US" && holds "$(figure above) >= 0.8 * $WAKEUPS" &&
		holds "$(total stats above 1 "$DEEP") >= $(figure above)"
}

# Sleeps that the override finds too short are still long enough by the driver's table.
overridden_below() {
	echo 1 >"$RMENU/reset" && wakeups "$long" && holds "$(figure below) >= 0.8 * $WAKEUPS" &&
		holds "$(total stats below 1) >= $(figure below)"
}

# pays COMPARISON: the share of CPU 1's time in exit latency, in ppm, by debugfs and by stat.
# The deep state is right for these sleeps. The first run is for the budget to settle.
pays() {
	wakeups "$long" --count 500 && echo 1 >"$RMENU/reset" &&
		rmenuctl stat --cpu 1 --json -- \
			rmenuctl wakeup --waker 0 --wakee 1 "$long" --count 2000 \
			>"$TMP/stat" 2>/dev/null && holds "$(total cpus latency_ppm 1) $1" &&
		holds "$(field "$TMP/stat" .rmenu.latency_ppm) $1"
}

at_load() {
	use_rmenu "$1" && shift && "$@"
	status=$?
	use_rmenu && return "$status"
}

WAKEUPS=100
begin_measuring 21
long="--interval=$LONG_US" short="--interval=$SHORT_US"
latency=state${DEEP}_latency_us residency=state${DEEP}_residency_us
multiple=$((LONG_US / DEEP_LATENCY_US))

check "a heavy latency_weight avoids sleeping too deeply" weighs latency_weight "< 0.6"
check "so does the CPU's own" weighs cpu1/latency_weight "< 0.6"
check "another CPU's does not" weighs cpu0/latency_weight "> 0.7"

share=$((1000000 / multiple))
budget=$((share / 10))
check "with no latency_budget_ppm, the share of exit latency is the deep state's" \
	tuned latency_budget_ppm 0 pays ">= 0.8 * $share"
check "a budget of a tenth of that holds the share" \
	tuned latency_budget_ppm "$budget" pays "<= 1.25 * $budget"

check "latency_multiplier rules out a state that is slow beside the sleeps" \
	tuned latency_multiplier $((multiple * 2)) seldom_deep "$long" --mode timer
check "a smaller one allows it" \
	tuned latency_multiplier $((multiple / 2)) goes_deep "$long" --mode timer

check "without io_boost, early wake-ups go deep and count no boost" boost_is_off
check "io_boost holds the CPU shallower, and counts it" boost_holds_up
check "io_boost ignores timers" tuned io_boost 1 boost_ignores_timers
check "io_boost lets go after 3 ms" \
	tuned io_boost 1 goes_deep --interval $((LONG_US + 4000)) --warmup 0

check "short sleeps stay out of the deep state" seldom_deep "$short"
check "a shorter residency lets them in, and above follows the driver's" \
	tuned "$residency" $((SHORT_US / 4)) overridden_misses
check "a longer residency keeps long sleeps out" \
	tuned "$residency" $((LONG_US * 2)) seldom_deep "$long" --mode timer
check "and below follows the driver's" tuned "$residency" $((LONG_US * 2)) overridden_below
check "a latency alone gives a residency of over 8 times it" \
	tuned "$latency" $((LONG_US / 8)) seldom_deep "$long" --mode timer
check "and of under 13 times it" tuned "$latency" $((LONG_US / 13)) goes_deep "$long" --mode timer
check "a limit is held against the driver's latency, if that is larger" \
	tuned "$latency" 1 with_latency_limit $((DEEP_LATENCY_US - 1)) never_deep "$long"
check "a limit is held against the override, if that is larger" \
	tuned "$latency" $((DEEP_LATENCY_US + 1)) \
	with_latency_limit "$DEEP_LATENCY_US" never_deep "$long"
check "and one that meets both allows the state" tuned "$latency" $((DEEP_LATENCY_US + 1)) \
	tuned "$residency" "$DEEP_RESIDENCY_US" \
	with_latency_limit $((DEEP_LATENCY_US + 1)) goes_deep "$long"
check "an override given at loading acts too" \
	at_load "$residency=$((SHORT_US / 4))" goes_deep "$short"
finish
