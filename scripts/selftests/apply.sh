#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# rmenuctl apply on a real kernel: it loads rmenu, and switches only while it holds each CPU.
# guest: --icount
# rmenu: module
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

FAIR_SERVER=/sys/kernel/debug/sched/fair_server/cpu1/runtime

# The governor, and whether each CPU has state 1 disabled.
setting() {
	cat "$GOVERNOR" "$CPU"/cpu[01]/cpuidle/state1/disable | xargs
}

undoes() {
	rmenuctl apply --undo && is "$(setting)" "menu 0 0"
}

applies() {
	rmenuctl apply "teo:disable=$STATE@1" && is "$(setting)" "teo 0 1" && eventually idles && undoes
}

refuses_other_states() {
	refused "states differ" rmenuctl apply "teo:disable=$STATE" --states "POLL,$STATE,C8" &&
		is "$(setting)" "menu 0 0"
}

# The guests have no module directory, so this modprobe does as the other tests do.
loads_rmenu() (
	cat >"$TMP/modprobe" <<-EOF
		#!/bin/sh
		cd "$HERE" && exec sh -c '. ./lib.sh; [ "\$1" = -r ] && unload rmenu || load rmenu' ./apply.sh "\$@"
	EOF
	chmod +x "$TMP/modprobe" && PATH=$TMP:$PATH &&
		rmenuctl apply rmenu && is "$(setting)" "rmenu 0 0" && governs 0 1 &&
		undoes && fails is_loaded rmenu
)

# hogged COMMAND...: runs it on CPU 0, while a real-time task leaves CPU 1 to nothing else.
hogged() {
	with $FAIR_SERVER 0 run_beside_hog "$@"
}

run_beside_hog() {
	read -r self _ </proc/self/stat
	taskset -p -c 0 "$self" >/dev/null || return
	taskset -c 1 chrt -f 1 sh -c "echo >$TMP/hogging; while [ -e $TMP/hogging ]; do :; done" &
	eventually [ -e "$TMP/hogging" ] && "$@"
	status=$?
	rm -f "$TMP/hogging"
	wait
	return $status
}

is_refused() {
	refused "cpuidle.governor=teo .*CPU 1 could not be held" rmenuctl "$@" && is "$(setting)" "menu 0 0"
}

refuses_to_switch() {
	is_refused apply "teo:disable=$STATE" && is_refused stat --governors teo -- true
}

changes_states() {
	rmenuctl apply "menu:disable=$STATE" && is "$(setting)" "menu 1 1" && undoes
}

waits_to_put_back() {
	# shellcheck disable=SC2016 # for the inner shell
	rmenuctl stat --governors teo -- sh -c 'kill -KILL $PPID'
	hogged refused "CPU 1 could not be held" rmenuctl apply --undo && is "$(setting)" "teo 0 0" && undoes
}

switches_with_rmenu_loaded() {
	load rmenu && hogged rmenuctl apply teo && is "$(setting)" "teo 0 0" && undoes && unload rmenu
}

prepare
needs_rmenuctl
grep -qxE 'POLL|snooze' "$CPU/cpu1/cpuidle/state0/name" || skip_all "needs a polling state"
command -v chrt >/dev/null || skip_all "needs chrt"
[ -e $FAIR_SERVER ] || skip_all "needs the scheduler's files in debugfs"
[ "$(setting)" = "menu 0 0" ] || skip_all "needs menu selected, and state 1 enabled"
on_exit "rmenuctl apply --undo >/dev/null"
STATE=$(cat "$CPU/cpu1/cpuidle/state1/name")
ktap_set_plan 7
check "a setting is applied by name, and undone" applies
check "a setting for other states changes nothing" refuses_other_states
check "rmenu is loaded when it is selected, and unloaded again" loads_rmenu
check "a CPU that cannot be held is named, and nothing changes" hogged refuses_to_switch
check "a change of states alone holds no CPU" hogged changes_states
check "a killed run's governor is put back only once each CPU can be held" waits_to_put_back
check "with rmenu loaded, a switch holds no CPU" switches_with_rmenu_loaded
finish
