#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# A built-in rmenu follows the kernel's command line.
# guest: --append cpuidle.governor=rmenu --append rmenu.io_boost=1
# guest: --append rmenu.latency_weight=9 --append rmenu.latency_weight=450
# rmenu: built-in
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

# Prints NAME=VALUE for the last value that each tunable was given.
arguments() {
	tr ' ' '\n' </proc/cmdline | sed -n 's/^rmenu\.//p' |
		awk -F = '{ last[$1] = $2 } END { for (name in last) print name "=" last[name] }'
}

has_its_arguments() {
	for argument in $(arguments); do
		is "$(cat "$RMENU/${argument%=*}")" $((${argument#*=})) || return
	done
}

prepare
is_built_in || skip_all "rmenu is not built in"
if ! grep -qw 'cpuidle.governor=rmenu' /proc/cmdline || [ -z "$(arguments)" ]; then
	skip_all "boot with cpuidle.governor=rmenu, and a tunable such as rmenu.io_boost=1"
fi
ktap_set_plan 3
check "cpuidle.governor=rmenu has selected it" is "$(cat "$GOVERNOR")" rmenu
check "it governs the CPUs" governs 0 1
check "each tunable has the last value that it was given" has_its_arguments
finish
