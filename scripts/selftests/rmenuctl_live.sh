#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# rmenuctl's stat, wakeup, load, doctor and report against the running kernel.
# guest: --icount
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

sysfs_usage() {
	cat "$CPU"/cpu1/cpuidle/state*/usage | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

stat_agrees_with_sysfs() {
	before=$(sysfs_usage)
	rmenuctl stat --cpu 1 --json -- rmenuctl wakeup --mode timer --interval 500 \
		--count 300 >"$TMP/stat" 2>/dev/null || return
	after=$(sysfs_usage) usage=$(field "$TMP/stat" .total.usage)
	holds "300 <= $usage && $usage <= $after - $before"
}

stat_switches_governors() {
	rmenuctl stat --governors rmenu,menu --repeat 2 -- cat "$GOVERNOR" 2>"$TMP/order" &&
		[ "$(xargs <"$TMP/order")" = "rmenu menu rmenu menu" ] &&
		[ "$(cat "$GOVERNOR")" = menu ]
}

stat_shows_rmenu() {
	use_governor rmenu
	rmenuctl stat --cpu 1 --json -- rmenuctl wakeup --interval 500 --count 300 >"$TMP/stat"
	use_governor menu
	holds "$(field "$TMP/stat" .rmenu.periods) >= 300" &&
		holds "$(field "$TMP/stat" '.rmenu.histogram[0].count') > 0" &&
		is "$(field "$TMP/stat" '.rmenu.predictor[0].cpu')" 1
}

# idles_once_a_wakeup OPTION...: ticks and poll time-outs add entries, but never double them.
idles_once_a_wakeup() {
	rmenuctl wakeup --json --count 400 "$@" >"$TMP/wakeups" &&
		usage=$(figure usage) &&
		holds "380 <= $usage && $usage < 800" &&
		holds "$(figure latency.p50_ns) > 0"
}

plays_a_trace() {
	awk 'BEGIN {
		print "cpu,start_ns,idle_ns,next_timer_ns,wakes_task"
		for (i = 0; i < 500; i++)
			printf "0,%d000,600000,%d,1\n", i * 1000, i % 2 ? 600000 : 5000000
	}' >"$TMP/trace.csv"
	idles_once_a_wakeup --trace "$TMP/trace.csv" &&
		holds "$(figure time_us) < 0.7 * $(figure elapsed_ns) / 1000"
}

metered() {
	field "$TMP/load" ".results[0].$1"
}

# It pauses for 0.9 s in all, and its 2,400 calls leave both CPUs idle most of that time.
load_is_metered() {
	rmenuctl load bursts --json >"$TMP/load" &&
		elapsed=$(metered elapsed_ns) &&
		holds "$elapsed > 0.9e9 && $(metered usage) > 2400" &&
		holds "$(metered time_us) > 1.7e6 && $(metered busy_ns) < $elapsed" &&
		holds "0 < $(metered energy_ns) && $(metered energy_ns) < 2 * $elapsed"
}

# restores_on SIGNAL STATUS
restores_on() {
	rmenuctl wakeup --interval 100000 --count 100 --governors rmenu:polling_bias=1 &
	until [ "$(cat "$GOVERNOR")" = rmenu ]; do
		kill -0 $! || return
		sleep 0.1
	done
	during=$(cat "$RMENU/polling_bias")
	kill "-$1" $!
	wait $!
	[ "$? $during $(cat "$RMENU/polling_bias") $(cat "$GOVERNOR")" = "$2 1 0 menu" ]
}

refused_setting_changes_nothing() {
	fails rmenuctl wakeup --governors rmenu:io_boost=1:polling_bias=7 &&
		[ "$(cat "$RMENU/io_boost") $(cat "$GOVERNOR")" = "0 menu" ]
}

report_covers_every_governor() {
	rmenuctl report --count 50 >"$TMP/report" || return
	for governor in $(cat "$CPU/cpuidle/available_governors") rmenu:polling_bias=1; do
		grep -q "^$governor  *[1-9]" "$TMP/report" || return
	done
	fails grep '.\{79\}' "$TMP/report"
}

begin 12
use_governor menu
check "doctor passes this kernel" rmenuctl doctor
check "stat agrees with sysfs" stat_agrees_with_sysfs
check "wakeup by pipe idles the wakee's CPU" idles_once_a_wakeup --mode pipe --interval 600
check "wakeup by timer idles the wakee's CPU" idles_once_a_wakeup --mode timer --interval 600
check "wakeup plays a trace, busy time included" plays_a_trace
check "load meters both its CPUs" load_is_metered
load rmenu
check "stat runs a command under each governor" stat_switches_governors
check "stat shows rmenu's own figures" stat_shows_rmenu
check "SIGINT puts the governor and its settings back" restores_on INT 130
check "SIGHUP puts the governor and its settings back" restores_on HUP 129
check "a setting out of range changes nothing" refused_setting_changes_nothing
check "report covers every governor in 78 columns" report_covers_every_governor
finish
