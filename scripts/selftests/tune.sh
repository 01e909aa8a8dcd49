#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# rmenuctl tune.
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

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
	before=$(tunables)
	tune && use_rmenu $(sed -n 's/^options rmenu //p; /^rmenu\./s/rmenu\.//gp' "$TMP/tune") && is "$(tunables)" "$before"
}

tune_sets_one_cpu() {
	tune --cpu 1 latency_weight=40 && is "$(weights)" "800 800 40"
}

tune_refuses() {
	before=$(tunables)
	refused polling_bias tune latency_multiplier=3 polling_bias=2 &&
		refused no_such tune latency_multiplier=3 no_such=1 && is "$(tunables)" "$before"
}

tune_resets() {
	tune --reset && is "$(tunables)" "$defaults"
}

begin 7
check_module "tune says so when rmenu is not loaded" refused "not loaded" tune
use_rmenu
defaults=$(tunables)
check "tune sets tunables" tune_sets
check "tune shows them" tune_shows
check "its line for modprobe.d or the kernel brings them back" tune_keeps
check "tune --cpu sets one CPU's weight" tune_sets_one_cpu
check "tune sets nothing if one setting is wrong" tune_refuses
check "tune --reset goes back to the defaults" tune_resets
finish
