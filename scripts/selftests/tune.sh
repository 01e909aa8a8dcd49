#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Writing the tunables, by hand and with rmenuctl tune.
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

settings() {
	(cd "$RMENU" && grep . polling_bias latency_* io_boost state?_* cpu*/latency_weight)
}

# has_range FILE MAX
has_range() {
	with "$RMENU/$1" "$2" refuses "$1" "$2"
}

refuses() {
	before=$(settings)
	is "$(cat "$RMENU/$1")" "$2" || return
	for bad in $(($2 + 1)) -1 4294967296 "" one "1 1" 0.5 "$(printf %0100d 0)"; do
		refused "Invalid argument" put "$RMENU/$1" "$bad" || return
	done
	is "$(settings)" "$before"
}

weights() {
	(cd "$RMENU" && cat latency_weight cpu0/latency_weight cpu1/latency_weight | xargs)
}

weighs_cpus() {
	echo 5 >"$RMENU/latency_weight" && echo 9 >"$RMENU/cpu1/latency_weight" &&
		is "$(weights)" "5 5 9" && echo 7 >"$RMENU/latency_weight" && is "$(weights)" "7 7 7"
}

tune() {
	rmenuctl tune "$@" >"$TMP/tune"
}

tune_sets() {
	tune latency_weight=800 io_boost=1 state1_latency_us=2 &&
		is "$(weights) $(cat "$RMENU/io_boost" "$RMENU/state1_latency_us" | xargs)" "800 800 800 1 2"
}

tune_shows() {
	tune && grep '^latency_weight  *800 ' "$TMP/tune" && grep '^state1_latency_us  *2 ' "$TMP/tune"
}

# shellcheck disable=SC2046 # one word for each parameter
tune_keeps() {
	before=$(settings)
	tune && use_rmenu $(sed -n 's/^options rmenu //p' "$TMP/tune") && is "$(settings)" "$before"
}

tune_sets_one_cpu() {
	tune --cpu 1 latency_weight=40 && is "$(weights)" "800 800 40"
}

tune_refuses() {
	before=$(settings)
	refused polling_bias tune latency_multiplier=3 polling_bias=2 &&
		refused no_such tune latency_multiplier=3 no_such=1 && is "$(settings)" "$before"
}

tune_resets() {
	tune --reset && is "$(settings)" "$defaults"
}

begin 16
check "tune says so when rmenu is not loaded" refused "not loaded" tune
use_rmenu
defaults=$(settings)
for range in polling_bias=1 latency_weight=10000 cpu1/latency_weight=10000 latency_multiplier=1000 \
	latency_budget_ppm=1000000 io_boost=1 state1_latency_us=100000 state1_residency_us=1000000; do
	check "${range%=*} takes ${range#*=}; more, or rubbish, gets EINVAL and changes nothing" \
		has_range "${range%=*}" "${range#*=}"
done
check "latency_weight sets every CPU's, and cpuN's only its own" weighs_cpus
check "tune sets tunables" tune_sets
check "tune shows them" tune_shows
check "its modprobe.d line brings them back" tune_keeps
check "tune --cpu sets one CPU's weight" tune_sets_one_cpu
check "tune sets nothing if one setting is wrong" tune_refuses
check "tune --reset goes back to the defaults" tune_resets
finish
