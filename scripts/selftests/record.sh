#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# rmenuctl record: whole periods under any governor, and nothing left behind.
#
# The lengths of periods mean nothing in real-time emulation on a busy host.
# guest: --icount

# shellcheck disable=SC2317 # check calls the functions
# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

TRACING=/sys/kernel/tracing
WAKEUPS=200

# rows FILE CONDITION: how many rows meet an awk condition on the columns.
rows() {
	awk -F, "/^[0-9]/ { cpu = \$1; idle = \$3; timer = \$4; task = \$5; held = \$6 + 0
		entered = \$12; first = \$13; limit = \$14
		if ($2) n++ }
		END { print n + 0 }" "$1"
}

is_valid() {
	rmenuctl compare "$1" >/dev/null
}

instances() {
	find "$TRACING/instances" -maxdepth 1 -name 'rmenuctl-*'
}

no_instance() {
	[ -z "$(instances)" ]
}

# wake FILE GOVERNOR MODE: records CPU 1 being woken every 2.5 ms, so most sleeps hold a tick.
wake() {
	rmenuctl record --cpu 1 -o "$1" -- rmenuctl wakeup --governors "$2" --mode "$3" \
		--interval 2500 --count "$WAKEUPS" --warmup 0 >/dev/null
}

writes_a_trace() {
	rmenuctl record --duration 0.5 >"$TMP/all.csv" && is_valid "$TMP/all.csv" &&
		grep '^# format: 1$' "$TMP/all.csv" && grep '^# hz: ' "$TMP/all.csv" &&
		grep "^# state: .* name=$(cat "$CPU/cpu0/cpuidle/state1/name")\$" "$TMP/all.csv" &&
		grep "^# kernel: $(uname -r)\$" "$TMP/all.csv" &&
		grep "^# governor: $(cat "$GOVERNOR")\$" "$TMP/all.csv" &&
		grep "^# available_governors: $(echo "$governors" | xargs)\$" "$TMP/all.csv" &&
		grep "^# online_cpus: $(cat "$CPU/online")\$" "$TMP/all.csv" &&
		fails grep '^# flaw' "$TMP/all.csv" && no_instance
}

# joins GOVERNOR: the machine's own timers and interrupts may split a few sleeps.
joins() {
	wake "$TMP/pipe.csv" "$1" pipe && is_valid "$TMP/pipe.csv" &&
		holds "$(rows "$TMP/pipe.csv" 'cpu != 1') == 0" &&
		holds "$(rows "$TMP/pipe.csv" 'task && idle > 2200000 && idle < 2600000') >= 0.8 * $WAKEUPS" &&
		holds "$(rows "$TMP/pipe.csv" 1) <= 1.3 * $WAKEUPS"
}

# With every deeper state disabled, time-outs cut each sleep into many pieces.
joins_polls() {
	for file in "$CPU"/cpu1/cpuidle/state[1-9]/disable; do
		on_exit "echo $(cat "$file") >$file"
		echo 1 >"$file"
	done
	joins "$(cat "$GOVERNOR")" && grep '^# state_disabled: 1$' "$TMP/pipe.csv"
}

knows_timers() {
	wake "$TMP/timer.csv" menu timer &&
		holds "$(rows "$TMP/timer.csv" 'idle == timer && idle > 2200000') >= 0.8 * $WAKEUPS"
}

keeps_the_limit() {
	limit=$CPU/cpu1/power/pm_qos_resume_latency_us
	on_exit "echo 0 >$limit"
	echo 7 >"$limit" && rmenuctl record --duration 0.1 >"$TMP/limit.csv" && echo 0 >"$limit" &&
		grep '^# cpus 1-1 latency_limit_us: 7$' "$TMP/limit.csv"
}

# record_held FILE SET LIFT: records 100 wake-ups between two shell commands, and 100 after them.
record_held() {
	wakeups="rmenuctl wakeup --mode timer --interval 2500 --count 100 --warmup 0"
	rmenuctl record --cpu 1 -o "$1" -- sh -c "$2; $wakeups; $3; $wakeups" >/dev/null
}

# follows_a_limit SET LIFT: the limit is 2 us, which only polling meets. The one period in which it
# is lifted may go deeper.
follows_a_limit() {
	record_held "$TMP/held.csv" "$1" "$2" &&
		holds "$(rows "$TMP/held.csv" 'limit == 2 && idle > 2200000') >= 80" &&
		holds "$(rows "$TMP/held.csv" 'limit == "" && idle > 2200000 && entered > 0') >= 80" &&
		holds "$(rows "$TMP/held.csv" 'limit == 2 && entered > 0') <= 1"
}

# The kernel counts an entry to the deepest state for each tick too, and the trace only the last.
# The first run may only poll, and the second has time for the deep state.
keeps_the_states_entered() {
	usage=$CPU/cpu1/cpuidle/state1/usage
	load='rmenuctl wakeup --mode timer --interval 300 --count 500 >/dev/null'
	load="(printf 0x00000000 >&3 && $load) 3>/dev/cpu_dma_latency && $load"
	# The command reads the counter itself, since setting up a recording takes many ticks.
	rmenuctl record --cpu 1 -o "$TMP/states.csv" -- sh -c "cat $usage && $load && cat $usage" >"$TMP/usage" &&
		entries=$(($(tail -n 1 "$TMP/usage") - $(head -n 1 "$TMP/usage"))) &&
		found=$(rows "$TMP/states.csv" 'entered == 1') &&
		holds "$found <= 1.05 * $entries && $found >= 0.8 * $entries" &&
		holds "$(rows "$TMP/states.csv" 'entered == "0"') >= 400"
}

joins_refused_entries() {
	every=/sys/module/idle_testdrv/parameters/reject_every
	rejected=$CPU/cpu1/cpuidle/state1/rejected
	on_exit "echo 0 >$every"
	echo 2 >$every && joins menu
	status=$?
	echo 0 >$every && holds "$(cat "$rejected") >= $WAKEUPS" && return $status
}

notes_a_change_of_state() {
	disable=$CPU/cpu1/cpuidle/state1/disable
	rmenuctl record -o "$TMP/changed.csv" -- sh -c "sleep 0.1; echo 1 >$disable" &&
		echo 0 >"$disable" && grep '^# flaw: the idle states .* changed' "$TMP/changed.csv"
}

# Each file that churn closes gives RCU a callback. Those of poisson stay open.
infers_held_ticks() {
	for load in churn poisson; do
		rmenuctl record --cpu 1 -o "$TMP/$load.csv" -- rmenuctl load $load >/dev/null || return
	done
	holds "$(rows "$TMP/churn.csv" 'held > 0') >= 200" &&
		holds "$(rows "$TMP/poisson.csv" 'held > 0') <= 200"
}

# start_recorder: leaves one tracing in the background, with its process ID in $recorder.
start_recorder() {
	rmenuctl record -o "$TMP/stopped.csv" &
	recorder=$!
	until grep -qs 1 "$TRACING/instances/rmenuctl-$recorder/events/timer/timer_cancel/enable"; do
		kill -0 "$recorder" || return
		sleep 0.1
	done
	sleep 0.5
}

# stops_on SIGNAL
stops_on() {
	rm -f "$TMP/stopped.csv"
	start_recorder && kill "-$1" "$recorder" && wait "$recorder" && no_instance &&
		is_valid "$TMP/stopped.csv" && holds "$(rows "$TMP/stopped.csv" 1) > 0"
}

survives_kill() {
	start_recorder && kill -KILL "$recorder" && fails wait "$recorder" &&
		holds "$(cat "$(instances)/tracing_on") == 0" &&
		rmenuctl record -- true >/dev/null && no_instance
}

passes_the_command_on() {
	rmenuctl record -- sh -c 'echo hello; sleep 0.1; exit 3' >"$TMP/out" 2>"$TMP/err"
	holds "$? == 3" && is_valid "$TMP/out" && grep '^hello$' "$TMP/err"
}

keeps_the_old_file() {
	echo old >"$TMP/old.csv"
	fails rmenuctl record -o "$TMP/old.csv" -- "$TMP/missing" &&
		grep '^old$' "$TMP/old.csv" && no_instance
}

reports_lost_events() {
	rmenuctl record --json --buffer-kb 1 -o "$TMP/lost.csv" -- \
		rmenuctl wakeup --interval 100 --count 5000 2>"$TMP/err" >/dev/null &&
		field "$TMP/err" '.lost_events > 0' && is_valid "$TMP/lost.csv" &&
		grep '^# flaw: [0-9]* events were lost' "$TMP/lost.csv"
}

[ -d $TRACING/instances ] || skip_all "needs tracefs"
governors=$(cat $CPU/cpuidle/available_governors)
# Only the test driver can be told to refuse entries. A machine with no driver is lent that one.
refusals=1
! has_driver || is_loaded idle_testdrv || refusals=0
begin $((15 + refusals + $(echo "$governors" | wc -w)))

check "record writes a valid trace with the machine's table" writes_a_trace
for governor in $governors; do
	check "sleeps are whole under $governor" joins "$governor"
done
check "a timer wake-up lasts exactly until its timer" knows_timers
check "a CPU's latency limit is in the header" keeps_the_limit
check "a limit that a command holds is in the rows" follows_a_limit \
	'exec 3>/dev/cpu_dma_latency; printf 2 >&3' 'exec 3>&-'
own_limit=$CPU/cpu1/power/pm_qos_resume_latency_us
check "so is one that it sets for a CPU" follows_a_limit "echo 2 >$own_limit" "echo 0 >$own_limit"
check "the states entered are those that the kernel counts" keeps_the_states_entered
[ "$refusals" = 0 ] || check "refused entries do not cut a sleep" joins_refused_entries
check "a state that is disabled during the run is a flaw" notes_a_change_of_state
check "a tick that RCU holds is found" infers_held_ticks
check "Ctrl-C leaves a valid file and no instance" stops_on INT
check "SIGTERM leaves a valid file and no instance" stops_on TERM
check "SIGKILL stops tracing, and the next run removes the instance" survives_kill
check "the command's output and status are passed on" passes_the_command_on
check "a run that fails to start keeps the old file" keeps_the_old_file
check "lost events are reported, and the trace stays valid" reports_lost_events
check "sleeps are whole when the CPU can only poll" joins_polls
finish
