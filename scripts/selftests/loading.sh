#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Loading, selecting and unloading rmenu.
# rmenu: module
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

has_defaults() {
	is "$(cd "$RMENU" && cat polling_bias latency_multiplier io_boost state?_*_us | sort -u)" 0
}

is_selected() {
	use_governor rmenu && is "$(cat "$GOVERNOR")" rmenu && governs 0 1
}

rests_when_deselected() {
	use_governor "$default" && taskset -c 1 true && echo 1 >"$RMENU/reset" &&
		taskset -c 1 sleep 0.1 && is "$(total stats usage 1)" 0
}

leaves_nothing() {
	[ ! -e "$RMENU" ] && refused "Invalid argument" put "$GOVERNOR" rmenu
}

keeps_another_choice() {
	use_rmenu && use_governor teo && rmmod rmenu && is "$(cat "$GOVERNOR")" teo
}

stays_while_open() {
	use_rmenu || return
	{ fails rmmod rmenu && grep -q '^cpu state usage above below' <&3; } 3<"$RMENU/stats" &&
		is "$(cat "$GOVERNOR")" rmenu && rmmod rmenu
}

# What debugfs asks of a file, for a locked-down kernel to open it: no mode bits but those to read.
tables_suit_lockdown() {
	use_rmenu && modes=$(cd "$RMENU" && stat -c %a stats cpus histogram predictor | xargs) &&
		rmmod rmenu && is "$modes" "400 400 400 400"
}

takes_parameters() {
	load rmenu polling_bias=1 latency_weight=10000 latency_multiplier=1000 io_boost=1 \
		state0_latency_us=100000 state9_residency_us=1000000 \
		latency_budget_ppm=1000000 || return
	values=$(cd "$RMENU" && cat polling_bias latency_weight cpu1/latency_weight \
		latency_multiplier \
		io_boost state0_latency_us state9_residency_us latency_budget_ppm | xargs)
	rmmod rmenu && is "$values" "1 10000 10000 1000 1 100000 1000000 1000000"
}

# modprobe puts its own arguments after those of modprobe.d.
takes_the_last_value() {
	load rmenu latency_weight=450 io_boost=1 latency_weight=0x10 || return
	values=$(cd "$RMENU" && cat latency_weight io_boost | xargs)
	rmmod rmenu && is "$values" "16 1"
}

# warnings NAME: how many of them the kernel's log has since the mark.
warnings() {
	dmesg | awk -v mark="$mark" -v text="rmenu: $1 has no effect" '
		index($0, mark) { n = 0 } index($0, text) { n++ } END { print n + 0 }'
}

warns_of_missing_states() {
	mark="rmenu selftest $$"
	echo "$mark" >/dev/kmsg && use_rmenu state9_latency_us=5 state1_latency_us=5 || return
	echo 7 >"$RMENU/state9_residency_us" && echo 8 >"$RMENU/state9_residency_us" &&
		value=$(cat "$RMENU/state9_residency_us") && rmmod rmenu && is "$value" 8 &&
		is "$(warnings state9_latency_us) $(warnings state9_residency_us)" "1 1" &&
		is "$(warnings state1_latency_us)" 0
}

# BusyBox and kmod word EINVAL differently.
refuses_parameters() {
	for parameter; do
		refused "invalid \(argument\|parameter\)" load rmenu "$parameter" &&
			fails is_listed rmenu && [ ! -e "$RMENU" ] || return
	done
}

prepare
! is_built_in || skip_all "rmenu is built in"
ktap_set_plan 14
# The governor that the kernel falls back to need not be the one that the user had chosen.
use_rmenu && unload rmenu
default=$(cat "$GOVERNOR")

check "loading lists rmenu, and it does not take over" loads_without_taking_over rmenu
check "the optional controls start off" has_defaults
check "once selected, it governs the CPUs" is_selected
check "once deselected, it is not called" rests_when_deselected
check "unloading while selected falls back" falls_back rmenu
check "unloading removes its files and its name" leaves_nothing
check "unloading while not selected keeps the user's governor" keeps_another_choice
use_governor "$default"
check "rmmod is refused while a file is open, and works after" stays_while_open
check "the statistics have a mode that lockdown lets be read" tables_suit_lockdown
check "parameters reach debugfs, up to their limits" takes_parameters
check "of a parameter given twice, the last value counts" takes_the_last_value
check "an override for a missing state is taken, with one warning" warns_of_missing_states
check "a parameter out of range gives EINVAL" refuses_parameters polling_bias=2 io_boost=2 \
	latency_weight=10001 latency_multiplier=1001 state1_latency_us=100001 \
	state9_residency_us=1000001 \
	latency_budget_ppm=1000001
check "a parameter that is no number gives EINVAL" \
	refuses_parameters latency_weight=much io_boost=-1 \
	io_boost io_boost=
finish
