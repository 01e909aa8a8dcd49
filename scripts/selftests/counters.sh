#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The debugfs tables: against sysfs, and against wake-ups whose outcome is known.
# guest: --icount
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

# snapshot CPU: prints "STATE COLUMN SYSFS RMENU" for usage, above and below. One process on that
# CPU reads both, so the CPU is not idle in between. If it was after all, sysfs has moved.
snapshot() {
	# shellcheck disable=SC2016 # awk's variables
	taskset -c "$1" awk -v cpu="$1" -v dir="$CPU/cpu$1/cpuidle" -v stats="$RMENU/stats" '
		function sysfs(state, name,    file, value) {
			file = dir "/state" state "/" name
			getline value <file
			close(file)
			return value
		}
		function usage(    state, all) {
			for (state = 0; state < 10; state++)
				all = all " " sysfs(state, "usage")
			return all
		}
		BEGIN {
			split("cpu state usage above below", names)
			do {
				before = usage()
				out = ""
				while ((getline <stats) > 0)
					for (i = 3; i <= 5 && $1 == cpu; i++)
						out = out $2 " " names[i] " " \
							sysfs($2, names[i]) " " $i "\n"
				close(stats)
			} while (usage() != before)
			printf "%s", out
		}'
}

# agrees CPU COLUMN COMMAND...: every counter rises alike over COMMAND, and COLUMN does rise.
agrees() {
	cpu=$1 column=$2
	shift 2
	snapshot "$cpu" >"$TMP/before" && ("$@") && snapshot "$cpu" >"$TMP/after" || return
	paste "$TMP/before" "$TMP/after" | awk -v column="$column" '
		{ sysfs = $7 - $3; ours = $8 - $4 }
		sysfs || ours { print "state", $1, $2 ": sysfs +" sysfs ", rmenu +" ours }
		sysfs != ours { differs = 1 }
		$2 == column { rise += sysfs }
		END { exit differs || !rise }'
}

# shellcheck disable=SC2120 # the options are optional
varied() {
	wakeups --interval "$DEEP_RESIDENCY_US" --distribution log-uniform "$@"
}

# An override lures rmenu into the deep state, where the tick is left running.
too_deep() {
	with "$RMENU/state${DEEP}_latency_us" 1 wakeups --interval "$SHORT_US" --count 1000
}

too_shallow() {
	with_latency_limit 0 wakeups --interval "$LONG_US" --count 20 --warmup 0
}

afresh() {
	echo 1 >"$RMENU/reset" && "$@"
}

has_a_row_for_each_state() {
	head -n 1 "$RMENU/stats" |
		grep '^cpu state usage above below latency_limited poll_timeout tick bias_fixed' &&
		is "$(awk 'NR > 1 { print $1, $2 }' "$RMENU/stats" | sort)" \
			"$(printf '%s\n' "$CPU"/cpu*/cpuidle/state? |
				sed 's|.*/cpu\(.*\)/cpuidle/state|\1 |' | sort)"
}

# With another governor in charge, nothing counts between the reset and the reading.
resets() {
	varied && holds "$(total stats usage) > 0" && with "$GOVERNOR" menu afresh is_blank
}

is_blank() {
	is "$(awk 'NR > 1 && $1 == 1 { for (i = 3; i <= NF; i++) sum += $i } END { print sum }' \
		"$RMENU/stats") $(total cpus periods 1) $(total histogram count 1)" "0 0 0"
}

counts_resets() {
	use_rmenu && varied && earlier=$(total cpus resets 1) &&
		{ is_built_in || is "$earlier" 0; } &&
		all=$(total cpus resets) && afresh : && afresh varied &&
		is "$(total cpus resets 1)" $((earlier + 2)) &&
		is "$(total cpus resets)" $((all + 2 * $(grep -c '^[0-9]' "$RMENU/cpus"))) &&
		with "$RMENU/state${DEEP}_residency_us" "$LONG_US" varied &&
		holds "$(total cpus resets 1) > $earlier + 2"
}

counts_forced_misses() {
	afresh too_shallow && holds "$(total stats latency_limited 1 0) >= 0.9 * $(figure below)" &&
		holds "$(figure below) >= 20" && afresh varied &&
		is "$(total stats latency_limited 1)" 0
}

counts_poll_timeouts() {
	afresh too_shallow && holds "$(total stats poll_timeout 1 0) >= 20" &&
		is "$(total stats poll_timeout 1 "$DEEP")" 0
}

counts_tick_misses() {
	afresh too_deep && ticks=$(total stats tick 1 "$DEEP") &&
		holds "0 < $ticks && $ticks < 0.5 * $(total stats above 1 "$DEEP")"
}

# The overrides make polling right for these sleeps on any table.
counts_the_bias_fix() {
	use_rmenu "$@" && for state in $(seq "$DEEP"); do
		echo "$DEEP_RESIDENCY_US" >"$RMENU/state${state}_residency_us"
	done && afresh wakeups --interval "$SHORT_US" && fixed=$(total stats bias_fixed 1) &&
		use_rmenu
}

bias_fixed_follows_the_parameter() {
	counts_the_bias_fix && holds "$fixed >= 0.5 * $WAKEUPS" &&
		counts_the_bias_fix polling_bias=1 && is "$fixed" 0
}

counts_periods() {
	afresh wakeups --interval "$LONG_US" --warmup 0 && periods=$(total cpus periods 1) &&
		holds "$WAKEUPS <= $periods && $periods <= $(total stats usage 1)" &&
		holds "$(total cpus timer_queries 1) >= $WAKEUPS" &&
		holds "$(total cpus tick_stops 1) > 0"
}

# foresees INTERVAL COMPARISON: sleeps are predicted and seen on that side of the residency.
foresees() {
	afresh wakeups --interval "$1" --warmup 0 || return
	edge="$2 $DEEP_RESIDENCY_US * 1000"
	holds "$(awk "\$1 == 1 && \$2 $edge && \$3 $edge { n += \$4 } END { print n + 0 }" \
		"$RMENU/histogram") >= 0.8 * $WAKEUPS"
}

histogram_adds_up() {
	with "$GOVERNOR" menu \
		sh -c "cat '$RMENU/histogram' >'$TMP/histogram'; cat '$RMENU/cpus' >'$TMP/cpus'" &&
		holds "$(RMENU=$TMP total histogram count 1) == $(RMENU=$TMP total cpus periods 1)"
}

# predicts INTERVAL COMPARISON: the prediction, read from CPU 0 while the wake-ups go on.
predicts() {
	rmenuctl wakeup --mode timer --wakee 1 --interval "$1" --count 1000000 >/dev/null 2>&1 &
	eventually prediction_is "$2"
	status=$?
	kill $! && wait
	cat "$TMP/prediction"
	return "$status"
}

prediction_is() {
	[ "$(total cpus periods 1)" -ge "$WAKEUPS" ] &&
		taskset -c 0 awk "\$1 == 1 { all += \$3 }
			\$1 == 1 && \$2 $1 $DEEP_RESIDENCY_US * 1000 { side += \$3 }
			END { print side + 0, \"of\", all }
			END { exit !(side >= 900 && all >= 990 && all <= 1010) }" \
			"$RMENU/predictor" >"$TMP/prediction"
}

begin_measuring 19
check "stats has a row for each CPU and state" has_a_row_for_each_state
check "stats rises as sysfs does, under varied pipe wake-ups" agrees 1 usage varied
check "stats rises as sysfs does, on the waker's CPU" agrees 0 usage varied
check "stats rises as sysfs does, under varied timers" agrees 1 usage varied --mode timer
check "stats rises as sysfs does, when too deep" agrees 1 above too_deep
check "stats rises as sysfs does, when too shallow" agrees 1 below too_shallow
check "stats rises as sysfs does, with a state disabled" \
	with "$STATES/state0/disable" 1 agrees 1 usage varied
check "reset empties every table" resets
check "cpus counts each reset, and each override that empties the histogram" counts_resets
check "latency_limited counts the misses that a limit forced, and no others" counts_forced_misses
check "poll_timeout counts polls that gave up" counts_poll_timeouts
check "tick counts the misses that a tick ended" counts_tick_misses
check "bias_fixed counts polls, unless polling_bias is set" bias_fixed_follows_the_parameter
check "cpus counts periods, timer queries and tick stops" counts_periods
check "histogram has short sleeps foreseen as short" foresees "$SHORT_US" "<"
check "histogram has long sleeps foreseen as long" foresees "$LONG_US" ">="
check "histogram adds up to the periods" histogram_adds_up
check "predictor expects short sleeps after short ones" afresh predicts "$SHORT_US" "<"
check "predictor expects long sleeps after long ones" afresh predicts "$LONG_US" ">="
finish
