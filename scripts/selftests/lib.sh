# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Checks and machine state for the kselftests. POSIX sh, for BusyBox.
#
# A test sources this, calls `begin COUNT`, then `check` COUNT times, then `finish`.
# Comment lines in a test tell rmenu's own runner, which boots guests, how to run it:
#   "# guest: OPTIONS"  more options for the guest, such as --icount for virtual time
#   "# arch: ARCH"      only on that architecture
#   "# rmenu: FORM"     only where rmenu is a "module", or is "built-in"

CPU=/sys/devices/system/cpu
GOVERNOR=$CPU/cpuidle/current_governor
RMENU=/sys/kernel/debug/rmenu
HERE=$(cd "$(dirname "$0")" && pwd)
undo=:

# shellcheck source=/dev/null
. "$HERE/../kselftest/ktap_helpers.sh"

skip_all() {
	ktap_skip_all "$@"
	exit "$KSFT_SKIP"
}

# on_exit COMMAND: runs it when the test ends for any reason, latest first.
on_exit() {
	undo="$1; $undo"
}

is_loaded() {
	[ -d "/sys/module/$1" ]
}

is_built_in() {
	is_listed rmenu && ! is_loaded rmenu
}

# module_file MODULE: the one beside the tests, in / in a guest, or installed.
module_file() {
	for file in "$HERE/$1.ko" "$HERE/test_modules/$1.ko" "/$1.ko"; do
		[ ! -e "$file" ] || { echo "$file" && return; }
	done
	modinfo -n "$1"
}

# Whether rmenu was built to have a tick come while the tick is stopped.
has_rescue() {
	symbols=/proc/kallsyms
	is_built_in || symbols=$(module_file rmenu)
	grep -q tick_nohz_limit_sleep_length "$symbols"
}

# load MODULE [PARAMETER]...: a built-in rmenu gets the parameters through debugfs.
load() {
	module=$1
	shift
	if [ "$module" = rmenu ] && is_built_in; then
		retune "$@"
		return
	fi
	# Not modprobe: the tests expect the defaults, whatever modprobe.d says.
	insmod "$(module_file "$module")" "$@"
}

# A built-in rmenu is deselected, which makes it forget, and gets its earlier tunables back.
unload() {
	if [ "$1" = rmenu ] && is_built_in; then
		[ "$(cat $GOVERNOR)" != rmenu ] || use_governor menu
		# shellcheck disable=SC2086 # one word for each tunable
		retune $RMENU_TUNABLES
	else
		! is_loaded "$1" || rmmod "$1"
	fi
}

# Prints NAME=VALUE for each tunable, with the CPUs' own last.
tunables() {
	(cd $RMENU && grep . polling_bias latency_* io_boost state?_* cpu*/latency_weight) | tr : =
}

# The general latency_weight, and those of CPUs 0 and 1.
weights() {
	(cd "$RMENU" && cat latency_weight cpu0/latency_weight cpu1/latency_weight | xargs)
}

# retune NAME=VALUE...: sets them, and starts the counts again.
retune() {
	for tunable; do
		echo "${tunable#*=}" >"$RMENU/${tunable%=*}" || return
	done
	echo 1 >$RMENU/reset
}

needs_rmenuctl() {
	command -v rmenuctl >/dev/null ||
		skip_all "needs rmenuctl, which comes with rmenu's own repository"
	command -v jq >/dev/null || skip_all "needs jq, to read rmenuctl's results"
}

is_emulated_power() {
	grep -q 'emulated by qemu' /proc/cpuinfo
}

has_driver() {
	[ "$(cat $CPU/cpuidle/current_driver)" != none ]
}

# use_table NAME [PARAMETER]...: loads the test driver afresh.
use_table() {
	name=$1
	shift
	unload idle_testdrv && load idle_testdrv "table=$name" "$@"
}

# Lends a machine that has no idle driver the power10 table, until the test ends.
with_a_driver() {
	has_driver || { on_exit "unload idle_testdrv" && use_table power10; }
}

use_governor() {
	echo "$1" >$GOVERNOR
}

# use_rmenu [PARAMETER]...: loads rmenu afresh and selects it.
# shellcheck disable=SC2120 # the parameters are optional
use_rmenu() {
	unload rmenu && load rmenu "$@" && use_governor rmenu
}

# start: opens the output, and has `on_exit` commands run and $TMP removed at the end.
start() {
	ktap_print_header
	[ "$(id -u)" = 0 ] || skip_all "needs root"
	TMP=$(mktemp -d)
	trap 'eval "$undo"' EXIT
	trap 'exit 130' INT TERM HUP
	on_exit "rm -rf '$TMP'"
}

# prepare [testdrv]: starts, and sees to an idle driver. A machine with none gets the test
# driver's power10 table. With "testdrv", only the test driver will do.
prepare() {
	start
	[ -e $GOVERNOR ] || skip_all "cpuidle is off"
	[ -d $CPU/cpu1 ] || skip_all "needs two CPUs"
	! is_loaded rmenu || skip_all "rmenu is in use; unload it first"
	[ "${1:-}" != testdrv ] || ! has_driver ||
		skip_all "needs the test driver; boot x86 with idle=halt"

	if is_built_in; then
		[ -d $RMENU ] || skip_all "needs debugfs"
		RMENU_TUNABLES=$(tunables)
		export RMENU_TUNABLES
	fi

	on_exit "use_governor $(cat $GOVERNOR)"
	with_a_driver || skip_all "no idle driver"
	on_exit "unload rmenu"
}

# begin COUNT [testdrv]
begin() {
	prepare "${2:-}"
	ktap_set_plan "$1"
}

# check DESCRIPTION COMMAND...: one result. What COMMAND prints becomes diagnostics.
check() {
	checking=$1 report=ktap_test_pass
	shift
	"$@" >"$TMP/check.log" 2>&1 || report=ktap_test_fail
	sed 's/^/# /' "$TMP/check.log"
	$report "$checking"
}

# check_module DESCRIPTION COMMAND...: the same, for a result that is about loading.
check_module() {
	if is_built_in; then
		ktap_test_skip "$1: rmenu is built in"
	else
		check "$@"
	fi
}

finish() {
	ktap_finished
}

# holds EXPRESSION: an awk comparison, printed for the record.
holds() {
	echo "$1"
	awk "BEGIN { exit !($1) }"
}

# fails COMMAND...
fails() {
	! "$@"
}

# total FILE COLUMN [CPU [STATE]]: the sum of a column of one of rmenu's debugfs tables.
total() {
	awk -v name="$2" -v cpu="${3:-}" -v state="${4:-}" '
		NR == 1 { for (i = 1; i <= NF; i++) if ($i == name) column = i; next }
		(cpu == "" || $1 == cpu) && (state == "" || $2 == state) { sum += $column }
		END { if (!column) exit 1; printf "%.0f\n", sum }' "$RMENU/$1"
}

# is ACTUAL EXPECTED
is() {
	[ "$1" = "$2" ] || { echo "got '$1', expected '$2'" && false; }
}

# refused MESSAGE COMMAND...: it fails, and says MESSAGE.
refused() {
	message=$1
	shift
	! "$@" >"$TMP/refusal" 2>&1 && grep -qi "$message" "$TMP/refusal" && return
	echo "$*: expected '$message', got '$(cat "$TMP/refusal")'"
	false
}

# put FILE VALUE: through cat, since the shells' own echo may hide the kernel's error.
put() {
	printf '%s\n' "$2" | cat >"$1"
}

# with FILE VALUE COMMAND...: runs it in a subshell, with the file set for so long.
with() (
	file=$1 old=$(cat "$1") || exit
	trap 'echo "$old" >"$file"' EXIT
	trap 'exit 130' INT TERM HUP
	echo "$2" >"$file" || exit
	shift 2
	("$@")
)

# with_latency_limit US COMMAND...: the same for the limit of all CPUs.
with_latency_limit() (
	exec 3>/dev/cpu_dma_latency && printf 0x%08x "$1" >&3 && shift && "$@"
)

is_listed() {
	grep -qsw "$1" $CPU/cpuidle/available_governors
}

# loads_without_taking_over MODULE [NAME]: the governor stays $default.
# shellcheck disable=SC2154 # the test sets it
loads_without_taking_over() {
	load "$1" && is_listed "${2:-$1}" && is "$(cat "$GOVERNOR")" "$default"
}

# falls_back MODULE [NAME]: unloading it while selected brings back $default.
falls_back() {
	use_governor "${2:-$1}" && rmmod "$1" && fails is_listed "${2:-$1}" &&
		is "$(cat "$GOVERNOR")" "$default" && eventually idles
}

idles() {
	before=$(cat "$CPU"/cpu1/cpuidle/state*/usage)
	taskset -c 1 sleep 0.02
	[ "$(cat "$CPU"/cpu1/cpuidle/state*/usage)" != "$before" ]
}

# governs CPU...: rmenu hears of new sleeps on each.
governs() {
	echo 1 >$RMENU/reset || return
	for cpu; do
		eventually has_slept "$cpu" || { echo "no sleep on CPU $cpu" && return 1; }
	done
}

has_slept() {
	taskset -c "$1" sleep 0.02 && [ "$(total stats usage "$1")" -gt 0 ]
}

# sleeps_deeply CPU: it enters a state beyond the first. By sysfs, so under any governor.
sleeps_deeply() {
	before=$(deep_entries "$1") && taskset -c "$1" sleep 0.05 &&
		[ "$(deep_entries "$1")" -gt "$before" ]
}

deep_entries() {
	awk '{ sum += $1 } END { printf "%.0f\n", sum }' "$CPU/cpu$1"/cpuidle/state[1-9]/usage
}

# eventually COMMAND...: tries for ten seconds or more.
eventually() {
	for _ in $(seq 200); do
		"$@" && return
		sleep 0.05
	done
	false
}

# begin_measuring COUNT: begins with rmenu selected, for tests that fit their wake-ups to the
# table. DEEP is the deepest enabled state. SHORT_US is too short for it, and LONG_US ample.
# shellcheck disable=SC2034 # the tests use them
begin_measuring() {
	prepare
	needs_rmenuctl
	STATES=$CPU/cpu1/cpuidle
	DEEP=$(grep -l 0 "$STATES"/state?/disable | sed -n '$s|.*state\(.\)/disable|\1|p')
	[ "$(cat "$STATES/state0/residency" "$STATES/state0/disable" | xargs)" = "0 0" ] ||
		skip_all "needs a polling state"
	DEEP_LATENCY_US=$(cat "$STATES/state$DEEP/latency")
	DEEP_RESIDENCY_US=$(cat "$STATES/state$DEEP/residency")
	[ "$DEEP_RESIDENCY_US" -ge 50 ] ||
		skip_all "needs a state with a residency of 50 us or more"
	SHORT_US=$((DEEP_RESIDENCY_US / 2)) LONG_US=$((DEEP_RESIDENCY_US * 4))
	ktap_set_plan "$1"
	use_rmenu
}

# field FILE FILTER: what jq finds in a file of JSON. It fails if that is null or false.
field() {
	# jq 1.6 succeeds on an empty file.
	[ -s "$1" ] && jq -er "$2" "$1"
}

WAKEUPS=200

# wakeups OPTION...: wakes CPU 1, by default $WAKEUPS times, for `figure` and `entries`.
wakeups() {
	case $* in *--count*) ;; *) set -- --count "$WAKEUPS" "$@" ;; esac
	case $* in *--warmup*) ;; *) set -- --warmup 100 "$@" ;; esac
	rmenuctl wakeup --json --waker 0 --wakee 1 "$@" >"$TMP/wakeups"
}

# figure NAME: one of the latest wake-ups' totals, from the kernel's own counters.
figure() {
	field "$TMP/wakeups" ".results[0].$1"
}

# entries STATE: how often they entered it.
entries() {
	state_figure "$1" usage
}

# state_figure STATE NAME
state_figure() {
	figure "states[$1].$2"
}

# goes_deep, seldom_deep and never_deep take the OPTIONs of `wakeups`.
goes_deep() {
	wakeups "$@" && holds "$(entries "$DEEP") >= 0.8 * $WAKEUPS"
}

seldom_deep() {
	wakeups "$@" && was_idle && holds "$(entries "$DEEP") <= 0.2 * $WAKEUPS"
}

never_deep() {
	wakeups "$@" && was_idle && holds "$(entries "$DEEP") == 0"
}

was_idle() {
	holds "$(figure usage) >= 0.8 * $WAKEUPS"
}
