#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# stress.sh normal|expedited CYCLES SWITCHES: every stressor at once, until both counts are met.
# For a guest with four CPUs. The stressors use shell builtins where they can, since forking
# under emulation would leave the CPUs no time to be idle.
# shellcheck disable=SC2317 # check calls the functions
# shellcheck disable=SC2015 # did and wrong always succeed

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/../selftests/lib.sh"

kind=$1 CYCLES=$2 SWITCHES=$3

# did WHAT [TIMES]
did() {
	echo "${2:-1}" >>"$TMP/did.$1"
}

wrong() {
	echo "$*" >>"$TMP/wrong"
}

# nap SECONDS: nothing ever arrives on descriptor 9.
nap() {
	# shellcheck disable=SC3045 # BusyBox has it
	read -r -t "$1" _ <&9 || true
}

# pick WORD...: sets `picked`. Each stressor has a sequence of its own, the same in every run.
pick() {
	seed=$(((seed * 1103515245 + 12345) % 2147483648))
	shift $((seed / 65536 % $#))
	picked=$1
}

# Going offline takes a CPU out of its tasks' affinity.
move_to() {
	read -r self _ </proc/self/stat
	taskset -pc "$1" "$self" >/dev/null
}

# Moves rmenu's count of sleeps to ours, and leaves it in `sleeps`.
take_sleeps() {
	sleeps=0
	while read -r cpu periods _; do
		[ "$cpu" = cpu ] || sleeps=$((sleeps + periods))
	done <"$RMENU/cpus" && echo 1 >"$RMENU/reset" && did sleeps "$sleeps"
}

# cpuidle is off during a switch, so without this rmenu would hardly ever be running when it goes.
let_it_run() {
	for _ in 1 2 3 4 5 6 7 8; do
		nap 0.01
		take_sleeps && [ "$sleeps" = 0 ] || break
	done
}

# advance WHAT GOAL: a `did` that leaves a mark at the goal.
advance() {
	did "$1"
	[ $((progress = ${progress:-0} + 1)) != "$2" ] || : >"$TMP/met.$1"
}

cycle() {
	pick polling_bias=0 polling_bias=1 io_boost=1 latency_multiplier=10 state1_latency_us=50
	load rmenu "$picked" || { wrong "rmenu did not load" && return; }
	use_governor rmenu || wrong "rmenu could not be selected"
	let_it_run
	until rmmod rmenu; do
		is_loaded rmenu || { wrong "rmenu went while a file was open" && return; }
		nap 0.01
	done
	advance cycles "$CYCLES"
}

switch() {
	pick rmenu rmenu rmenu menu teo ladder
	read -r current <"$GOVERNOR"
	[ "$current" != "$picked" ] && use_governor "$picked" && advance switches "$SWITCHES" || return
	[ "$picked" != rmenu ] || let_it_run
}

wake_by_timer() {
	pick 1 2 3 && move_to "$picked"
	for _ in $batch; do
		pick 0.001 0.001 0.002 0.009 && nap "$picked"
	done
	did timer_wakeups "$BATCH"
}

wake_by_pipe() {
	move_to 0
	for _ in $batch; do
		pick 0.001 0.001 0.002 0.009 && nap "$picked" && echo >&8
	done
}

be_woken() {
	pick 1 2 3 && move_to "$picked"
	for _ in $batch; do
		# shellcheck disable=SC3045 # BusyBox has it
		read -r -t 1 _ <&8 || return
	done
	did pipe_wakeups "$BATCH"
}

hotplug() {
	pick 1 2 3
	echo 0 >"$CPU/cpu$picked/online" || return
	nap 0.2
	echo 1 >"$CPU/cpu$picked/online" && did hotplugs || wrong "CPU $picked did not come back"
	nap 3
}

# The files come and go with each switch, so this is at times refused.
toggle_state() {
	nap 0.1
	pick 0 1 2 3 && pick "$CPU/cpu$picked"/cpuidle/state?/disable && file=$picked
	pick 0 0 0 1 && echo "$picked" >"$file" && did toggles
}

limit_latency() {
	pick 0 1 2 3 && file=$CPU/cpu$picked/power/pm_qos_resume_latency_us
	pick 0 0 0 n/a 5 200 && echo "$picked" >"$file" || return
	pick 0 11 300 100000 100000 && { printf 0x%08x "$picked" && nap 0.2; } >/dev/cpu_dma_latency &&
		did limits
}

swap_driver() {
	pick power10 power10-shared power9 skx spr gnr adl amd rk3399 && table=$picked
	rejecting=$((${rejecting:-0} ? 0 : 3))
	use_table "$table" "reject_every=$rejecting" && did drivers || wrong "$table did not load"
	nap 4
	for file in "$CPU"/cpu?/cpuidle/state?/rejected; do
		read -r count <"$file" && did rejections "$count"
	done
}

read_table() {
	nap 0.3
	pick stats cpus histogram predictor
	text=$(cat "$RMENU/$picked") || return
	echo "$text" | awk 'NR == 1 { columns = NF } NF != columns || NR > 1 && /[^0-9 ]/ { exit 1 }' &&
		did reads || wrong "$picked was torn: $text"
}

write_files() {
	nap 0.1
	take_sleeps && did resets
	pick latency_weight cpu2/latency_weight latency_multiplier io_boost state1_latency_us \
		state2_residency_us && file=$RMENU/$picked
	pick 0 1 && echo "$picked" >"$file" && did tunings
	pick -1 99999999 18446744073709551616 '\0377\0376' '1\00001' '' rubbish "$batch"
	{ printf '%b\n' "$picked" >&3 && wrong "$file took '$picked'" || did rubbish; } 3>"$file"
}

hold_open() {
	nap 0.7
	pick stats histogram latency_weight cpu1/latency_weight
	{
		! rmmod rmenu && read -r _ <&3 && did holds || wrong "$picked did not pin the module"
	} 3<"$RMENU/$picked"
}

# repeat STRESSOR...: each in the background, until told to stop.
repeat() {
	for stressor; do
		seed=$((${seed:-0} + 1))
		while [ ! -e "$TMP/stop" ]; do "$stressor"; done 2>/dev/null &
	done
}

count() {
	awk '{ sum += $1 } END { print sum + 0 }' "$TMP/did.$1"
}

# Each line: a counter, the least that it must reach, and what it counts.
goals() {
	few=$((CYCLES / 50 + 1))
	cat <<-EOF
		cycles $CYCLES cycles of load, select and unload
		switches $SWITCHES switches of governor
		sleeps $CYCLES sleeps under rmenu
		timer_wakeups $CYCLES wake-ups by timer
		pipe_wakeups $CYCLES wake-ups by pipe
		hotplugs $few CPUs taken offline and back
		toggles $few states disabled or enabled
		limits $few changes of both latency limits
		reads $few whole tables read
		resets $few resets
		tunings $few tunables set
		rubbish $few writes of rubbish refused
		holds $few files held open across rmmod
	EOF
	! is_loaded idle_testdrv || cat <<-EOF
		drivers $few idle drivers loaded in place of another
		rejections $few entries rejected by the driver
	EOF
}

all_met() {
	while read -r counter least _; do
		[ "$(count "$counter")" -ge "$least" ] || return
	done <"$TMP/goals"
}

put_back() {
	for file in "$CPU"/cpu?/cpuidle/state?/disable "$CPU"/cpu?/power/pm_qos_resume_latency_us; do
		echo 0 >"$file"
	done
}

still_governs() {
	put_back && use_rmenu && governs 0 1 2 3
}

prepare
goals >"$TMP/goals"
plan $(($(wc -l <"$TMP/goals") + 2))
while read -r counter _; do : >"$TMP/did.$counter"; done <"$TMP/goals"
: >"$TMP/wrong"
on_exit "echo 0 >/sys/kernel/rcu_expedited"
[ "$kind" = normal ] || echo 1 >/sys/kernel/rcu_expedited || exit

mkfifo "$TMP/pipe" "$TMP/silence"
exec 8<>"$TMP/pipe" 9<>"$TMP/silence"
BATCH=100 batch=$(seq $BATCH)
! is_loaded idle_testdrv || repeat swap_driver
repeat cycle switch wake_by_timer wake_by_pipe be_woken hotplug toggle_state limit_latency \
	read_table write_files hold_open

seconds=0
until [ -e "$TMP/met.cycles" ] && [ -e "$TMP/met.switches" ] || [ -s "$TMP/wrong" ]; do
	nap 1
	[ $((seconds += 1)) -lt 60 ] || { seconds=0 && echo "# $(count cycles) cycles, $(count switches) switches"; }
done
# In a short run the slower stressors may need longer.
for _ in $(seq 30); do
	! all_met || break
	nap 2
done
: >"$TMP/stop"
wait

while read -r counter least what; do
	check "$kind RCU: $(count "$counter") $what" [ "$(count "$counter")" -ge "$least" ]
done <"$TMP/goals"
check "$kind RCU: no stressor got a wrong answer" fails grep . "$TMP/wrong"
check "$kind RCU: rmenu still governs every CPU" still_governs
finish
