#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The sample governor, which is built on the same bindings.
# rmenu: module
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

sample_runs() {
	use_governor timer && is "$(cat "$GOVERNOR")" timer && eventually sleeps_deeply 1
}

prepare
! is_built_in || skip_all "rmenu is built in"
ktap_set_plan 3
on_exit "unload timer_governor"
# The governor that the kernel falls back to need not be the one that the user had chosen.
use_rmenu && unload rmenu
default=$(cat "$GOVERNOR")

check "the sample governor loads, and does not take over" loads_without_taking_over timer_governor timer
check "the sample governor runs" sample_runs
check "the sample governor unloads while selected" falls_back timer_governor timer
finish
