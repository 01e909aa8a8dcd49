# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# KTAP output and machine state for the kselftests. POSIX sh, for BusyBox.
#
# A test sources this, calls `begin COUNT`, then `check` COUNT times, then `finish`.
# Two comment lines in a test tell `make test` how to run it:
#   "# guest: OPTIONS"  more options for scripts/vm, such as --icount
#   "# arch: ARCH"      only on that architecture

CPU=/sys/devices/system/cpu
GOVERNOR=$CPU/cpuidle/current_governor
RMENU=/sys/kernel/debug/rmenu
HERE=$(cd "$(dirname "$0")" && pwd)
KSFT_SKIP=4

planned=0 number=0 failures=0 undo=:

skip_all() {
	echo "1..0 # SKIP $*"
	exit $KSFT_SKIP
}

# on_exit COMMAND: runs it when the test ends for any reason, latest first.
on_exit() {
	undo="$1; $undo"
}

is_loaded() {
	[ -d "/sys/module/$1" ]
}

# load MODULE [PARAMETER]...: from beside the tests, from / in a guest, or installed.
load() {
	module=$1
	shift
	for file in "$HERE/$module.ko" "/$module.ko"; do
		[ ! -e "$file" ] || { insmod "$file" "$@"; return; }
	done
	modprobe "$module" "$@"
}

unload() {
	! is_loaded "$1" || rmmod "$1"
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

use_governor() {
	echo "$1" >$GOVERNOR
}

# use_rmenu [PARAMETER]...: loads rmenu afresh and selects it.
use_rmenu() {
	unload rmenu && load rmenu "$@" && use_governor rmenu
}

# begin COUNT [testdrv]: starts the output, and sees to an idle driver. A machine with none gets
# the test driver's power10 table. With "testdrv", only the test driver will do.
begin() {
	echo "KTAP version 1"
	[ "$(id -u)" = 0 ] || skip_all "needs root"
	[ -e $GOVERNOR ] || skip_all "cpuidle is off"
	[ -d $CPU/cpu1 ] || skip_all "needs two CPUs"
	! is_loaded rmenu || skip_all "rmenu is in use; unload it first"
	[ "${2:-}" != testdrv ] || ! has_driver || skip_all "needs the test driver; boot x86 with idle=halt"

	TMP=$(mktemp -d)
	trap 'eval "$undo"' EXIT
	trap 'exit 130' INT TERM HUP
	on_exit "rm -rf '$TMP'; use_governor $(cat $GOVERNOR)"
	if ! has_driver; then
		on_exit "unload idle_testdrv"
		use_table power10 || skip_all "no idle driver"
	fi
	on_exit "unload rmenu"
	planned=$1
	echo "1..$planned"
}

# check DESCRIPTION COMMAND...: one result. What COMMAND prints becomes diagnostics.
check() {
	description=$1 result=ok
	shift
	number=$((number + 1))
	"$@" >"$TMP/check.log" 2>&1 || result="not ok"
	[ "$result" = ok ] || failures=$((failures + 1))
	sed 's/^/# /' "$TMP/check.log"
	echo "$result $number $description"
}

# skip DESCRIPTION REASON
skip() {
	number=$((number + 1))
	echo "ok $number $1 # SKIP $2"
}

finish() {
	[ "$number" = "$planned" ] || echo "# planned $planned results, and gave $number"
	[ "$number" = "$planned" ] && [ "$failures" = 0 ]
	exit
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
