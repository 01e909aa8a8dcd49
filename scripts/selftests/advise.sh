#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# rmenuctl advise records, advises and verifies, and its script applies the advice and takes it back.
# guest: --icount
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

machine() {
	cat "$GOVERNOR" "$CPU"/cpu[01]/cpuidle/state*/disable | xargs
}

# No exit latency at all leaves the polling state alone.
advise_polling() {
	# shellcheck disable=SC2086 # it is several words
	rmenuctl advise --max-p99 0 "$@" -- $WORKLOAD
}

# measured WHICH: the energy that --verify measured.
measured() {
	field "$TMP/advice" ".verify.$1.measured.energy_ns"
}

verifies() {
	advise_polling --json --verify --repeat 1 >"$TMP/advice" &&
		holds "$(measured recommended) > 1.3 * $(measured current)" &&
		[ "$(machine)" = "$before" ]
}

# applies OPTION...
applies() {
	advise_polling --emit shell "$@" >"$TMP/apply" &&
		sed -n '/^# To go back/,$s/^#   //p' "$TMP/apply" >"$TMP/back" &&
		sh "$TMP/apply"
}

disabled_on() {
	cat "$CPU/cpu$1/cpuidle/state$DEEP/disable"
}

goes_back() {
	sh -e "$TMP/back" && [ "$(machine)" = "$before" ]
}

applies_everywhere() {
	applies && [ "$(disabled_on 0) $(disabled_on 1)" = "1 1" ] && never_deep --interval "$LONG_US"
}

applies_to_one_cpu() {
	applies --cpu 1 && [ "$(disabled_on 0) $(disabled_on 1)" = "0 1" ]
}

advises_to_enable() {
	# shellcheck disable=SC2086 # it is several words
	rmenuctl advise --goal energy --cpu 1 --json -- $WORKLOAD >"$TMP/advice" &&
		field "$TMP/advice" '(.current.setting | startswith("menu:disable=")) and
			(.recommended.setting | test("^[a-z]*:enable="))'
}

# The workload's timers keep to the clock, so even polling alone cannot shorten it.
promises_no_time() {
	advise_polling --json >"$TMP/advice" &&
		field "$TMP/advice" '.recommended.setting != .current.setting and
			.recommended.run.time_ns > 0.99 * .current.run.time_ns'
}

sees_the_commands_limit() {
	rmenuctl advise --json --goal latency -- \
		sh -c "exec 3>/dev/cpu_dma_latency && printf 0x00000000 >&3 && $WORKLOAD" >"$TMP/advice" &&
		field "$TMP/advice" '.conditions.row_limits.lowest_us == 0 and .conditions.flaws == [] and
			.recommended.run.time_ns > 0.99 * .current.run.time_ns'
}

emits_nothing() {
	! rmenuctl advise --emit shell -- rmenuctl wakeup --mode timer --count 29 --warmup 0 >"$TMP/apply" &&
		[ ! -s "$TMP/apply" ]
}

begin_measuring 9
WORKLOAD="rmenuctl wakeup --mode timer --interval $LONG_US --count 600"
use_governor menu
before=$(machine)
check "--verify measures both settings, and puts all back" verifies
check "no time is promised for work that comes by the clock" promises_no_time
check "a latency limit that the command holds is in the recording" sees_the_commands_limit
check "a recording that is too short emits nothing, and fails" emits_nothing
check "the script applies the advice" applies_everywhere
check "its comments take it back" goes_back
check "the script keeps to the chosen CPUs" applies_to_one_cpu
check "its comments take that back" goes_back
check "a recording keeps a disabled state, and the advice enables it" \
	with "$STATES/state$DEEP/disable" 1 advises_to_enable
finish
