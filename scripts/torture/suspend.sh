#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Suspend to idle under rmenu, ended by the RTC.
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/../selftests/lib.sh"

POWER=/sys/power
ALARM=/sys/class/rtc/rtc0/wakealarm

# With wakeup_count written back, an alarm that comes too early aborts the suspend, and does not
# leave it endless.
suspends_for() {
	echo 0 >"$ALARM" && count=$(cat "$POWER"/wakeup_count) && echo "$count" >"$POWER"/wakeup_count &&
		echo "+$1" >"$ALARM" && echo freeze >"$POWER"/state
}

suspends() {
	before=$(cat "$POWER"/suspend_stats/success)
	{ suspends_for 2 || suspends_for 5 || suspends_for 15; } &&
		is "$(cat "$POWER"/suspend_stats/success)" $((before + 1)) && is "$(cat "$ALARM")" ""
}

governs_again() {
	is "$(cat "$GOVERNOR")" rmenu && governs 0 1
}

begin 2
load rtc_wake && on_exit "unload rtc_wake"
use_rmenu
check "it suspends to idle, and the RTC wakes it" suspends
check "rmenu governs after the resume" governs_again
finish
