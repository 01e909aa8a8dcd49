#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# rmenuctl's changes to the machine, and its figures, when something gets in their way.
# guest: --icount
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

DISABLE=$CPU/cpu1/cpuidle/state1/disable

# reads FILE VALUE
reads() {
	[ "$(cat "$1" 2>&1)" = "$2" ]
}

# says PATTERN COMMAND...: it succeeds, and prints PATTERN.
says() {
	pattern=$1
	shift
	"$@" >"$TMP/said" 2>&1 && grep -q "$pattern" "$TMP/said" && return
	echo "$*: expected '$pattern', got '$(cat "$TMP/said")'"
	false
}

# Starts a run of about three seconds under rmenu.
start_run() {
	rmenuctl wakeup --interval 100000 --count 30 --warmup 0 --governors rmenu >"$TMP/run" 2>&1 &
	eventually reads "$GOVERNOR" rmenu
}

two_runs() {
	start_run && refused "(pid $!) is changing" rmenuctl wakeup --governors teo
	second=$?
	wait $!
	is "$second $? $(cat "$GOVERNOR")" "0 0 menu"
}

killed_calibration() {
	rmenuctl calibrate --interval 1000000 &
	eventually reads "$DISABLE" 1
	kill -KILL $!
	wait $!
	says "was killed, and left $DISABLE" rmenuctl stat && says "^warn  *leftovers" rmenuctl doctor &&
		reads "$DISABLE" 1 &&
		says "putting that back" rmenuctl wakeup --count 1 --warmup 0 --governors teo &&
		is "$(cat "$DISABLE" "$GOVERNOR" | xargs)" "0 menu"
}

# disturbed CAUSE COMMAND...: COMMAND fails the run, which prints the cause and no figures.
disturbed() {
	cause=$1
	shift
	start_run && sleep 0.5 && "$@"
	wait $!
	is "$? $(wc -l <"$TMP/run") $(cat "$GOVERNOR")" "1 1 menu" && grep "$cause" "$TMP/run"
}

there_and_back() {
	use_governor teo && use_governor rmenu
}

# keeps_shallow KNOB: teo with it never enters state 1, and without it does.
keeps_shallow() {
	wakeups --interval 2000 --governors "teo:$1" && is "$(entries 1)" 0 &&
		wakeups --interval 2000 --governors teo && holds "$(entries 1) >= 0.8 * $WAKEUPS"
}

shows_limit() {
	with_latency_limit 7 rmenuctl stat --json >"$TMP/stat" &&
		is "$(field "$TMP/stat" .latency_limit_us)" 7 &&
		says "latency limit: none" rmenuctl stat
}

# restarts COMMAND: stat counts all the periods after it, although there were fewer before.
restarts() {
	use_rmenu && wakeups --interval 600 --count 50 --warmup 0 || return
	rmenuctl stat --cpu 1 --json -- sh -c "$1 && rmenuctl wakeup --interval 600 --count 300 --warmup 0" >"$TMP/stat"
	use_governor menu
	is "$(field "$TMP/stat" .rmenu.restarted)" true &&
		holds "$(field "$TMP/stat" .rmenu.periods) >= 300"
}

full_disk() {
	mkdir "$TMP/small" && mount -t tmpfs -o size=4k none "$TMP/small" || return
	echo precious >"$TMP/small/idle.csv"
	refused "No space left" rmenuctl record --duration 0.1 -o "$TMP/small/idle.csv"
	result="$? $(cat "$TMP/small/idle.csv") $(ls -A "$TMP/small")"
	umount "$TMP/small"
	is "$result" "0 precious idle.csv"
}

begin 10
use_governor menu
load rmenu
check "a second run is refused, and the first puts the governor back" two_runs
check "what a killed calibrate left is reported, and put back by the next run" killed_calibration
check "a switch that is undone again still fails the run" disturbed "came back to rmenu" there_and_back
check_module "rmmod fails the run" disturbed "rmenu was unloaded" rmmod rmenu
check "latency_limit= holds for its run only" keeps_shallow latency_limit=0
check "disable= holds for its run only" keeps_shallow disable=1
check "stat shows a latency limit" shows_limit
check "stat stays right across a reset" restarts "echo 1 >$RMENU/reset"
check_module "stat stays right across a reload" restarts ". '$HERE/lib.sh'; HERE='$HERE'; use_rmenu"
check "a full disk leaves the old trace" full_disk
finish
