#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The tracepoint rmenu:rmenu_select tells of each decision.
# guest: --icount
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

INSTANCE=/sys/kernel/tracing/instances/rmenu-selftest
EVENT=$INSTANCE/events/rmenu/rmenu_select

# traced COMMAND...: leaves CPU 1's events in $TMP/trace.
traced() {
	: >"$INSTANCE/trace" && with "$EVENT/enable" 1 "$@" &&
		grep rmenu_select: "$INSTANCE/per_cpu/cpu1/trace" >"$TMP/trace"
}

events() {
	grep -c "$1" "$TMP/trace"
}

has_every_field() {
	fields='predicted_ns=[0-9]* timer_ns=-\?[0-9]* state=[0-9] stop_tick=[01] reason=[a-z_]*'
	traced wakeups --interval "$LONG_US" --mode timer --warmup 0 &&
		is "$(events ": $fields\$")" "$(events .)"
}

tells_of_each_entry() {
	holds "$(entries "$DEEP") >= 0.8 * $WAKEUPS" &&
		holds "$(events "state=$DEEP") >= $(entries "$DEEP")"
}

knows_the_timer() {
	holds "$(awk -F '[ =]+' -v long="${LONG_US}000" '
		{ predicted = $(NF - 8); timer = $(NF - 6) }
		timer > long / 2 && timer <= long && predicted > long / 4 && predicted <= timer {
			n++
		}
		END { print n + 0 }' "$TMP/trace") >= 0.8 * $WAKEUPS"
}

# blames REASON COMMAND...
blames() {
	reason=$1
	shift
	traced "$@" && holds "$(events "reason=$reason\$") >= 0.5 * $WAKEUPS"
}

is_silent_when_off() {
	: >"$INSTANCE/trace" && wakeups --interval "$LONG_US" &&
		fails grep -q rmenu_select "$INSTANCE/trace"
}

goes_with_the_module() {
	echo 1 >"$EVENT/enable" && governs 1 && rmmod rmenu && [ ! -e "$EVENT/enable" ] &&
		cat "$INSTANCE/trace" >/dev/null
}

WAKEUPS=50
[ -d "${INSTANCE%/*}" ] || skip_all "needs tracefs"
begin_measuring 8
mkdir "$INSTANCE" && on_exit "rmdir $INSTANCE"
check "every event has every field" has_every_field
check "each entry to a state has its event" tells_of_each_entry
check "the timer and the prediction are those of the sleep" knows_the_timer
check "the reason names a near timer" blames timer \
	wakeups --interval "$DEEP_RESIDENCY_US" --distribution log-uniform --mode timer --warmup 200
check "the reason names io_boost" \
	blames io_boost with "$RMENU/io_boost" 1 wakeups --interval "$LONG_US"
check "the reason names a latency limit" blames latency_limit \
	with_latency_limit $((DEEP_LATENCY_US - 1)) wakeups --interval "$LONG_US"
check "it is silent while off" is_silent_when_off
check_module "rmenu unloads while it is on" goes_with_the_module
finish
