#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# rmenuctl's intervals, busy sibling, suite and Prometheus output against the running kernel.
# guest: --icount
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

# shows PATTERN COMMAND...: the command's output, which is kept, has such a line.
shows() {
	pattern=$1
	shift
	rmenuctl "$@" >"$TMP/out" && cat "$TMP/out" && grep -qE "$pattern" "$TMP/out"
}

# The last line of the deep state's figure is that of the setting that disables it.
finds_a_real_difference() {
	shows '^time % in' stat --cpu 1 --governors "menu,menu:disable=$DEEP" -- \
		rmenuctl wakeup --wakee 1 --mode timer --interval "$LONG_US" --count 50 --warmup 0 2>/dev/null &&
		grep -A 1 "^time % in $(cat "$STATES/state$DEEP/name") " "$TMP/out" |
		grep -E -- ' -100\.0% +-[0-9.]+% to -[0-9.]+%$'
}

# beside_busy_cpu SETTING: the wakee sleeps under it, while CPU 0 works.
beside_busy_cpu() {
	wakeups --sibling-load 0 --mode timer --interval "$LONG_US" --count 50 --warmup 0 --governors "$1" &&
		holds "$(figure sibling.work_per_second) > 0"
}

# Emulated CPUs take turns of a few milliseconds, and the busy CPU's turn counts towards whatever the
# wakee was doing. An x86 gives up its turn inside the polling loop, which a POWER10 need not do. So
# there the share is held only against the kernel's own count.
sibling_sees_polling() {
	beside_busy_cpu menu:disable=0 && holds "$(figure sibling.polling_percent) == 0" &&
		beside_busy_cpu "menu:disable=$(seq -s + 1 "$DEEP")" || return
	share=$(figure sibling.polling_percent)
	counted="100 * $(state_figure 0 time_us) * 1000 / $(figure elapsed_ns)"
	holds "$share > 0 && $share > $counted - 0.01 && $share < $counted + 0.01" &&
		{ is_emulated_power || holds "$share > 50"; }
}

suite_compares() {
	shows '^ping-3000us +0\.5[0-9]* +\(?[-+][0-9.]+% \+-' report --suite --repeat 2 --count 10 \
		--loads ping-3000us --governors menu,rmenu &&
		grep '^Kernel: .*, HZ=[1-9]' "$TMP/out" && fails grep '.\{79\}' "$TMP/out"
}

prometheus_agrees_with_sysfs() {
	before=$(cat "$STATES/state$DEEP/usage")
	usage=$(rmenuctl stat --prometheus | sed -n "s/^cpuidle_usage_total{cpu=\"1\",.*state=\"$DEEP\"} //p")
	holds "0 < $before && $before <= $usage && $usage <= $(cat "$STATES/state$DEEP/usage")"
}

begin_measuring 4
check "stat tells a real difference from noise, in the time in a state" finds_a_real_difference
check "wakeup --sibling-load keeps a CPU busy, and sees the wakee poll" sibling_sees_polling
check "report --suite compares governors in 78 columns" suite_compares
check "stat --prometheus agrees with sysfs" prometheus_agrees_with_sysfs
finish
