#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Latency limits and disabled states bind rmenu's choices.
# guest: --icount
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

only_polls() {
	never_deep --interval "$LONG_US" && is "$(entries 0)" "$(figure usage)"
}

never_polls() {
	wakeups --interval "$SHORT_US" && was_idle && is "$(entries 0)" 0
}

# without STATE... -- COMMAND...
without() {
	state=$1
	shift
	if [ "$state" = -- ]; then
		"$@"
	else
		with "$STATES/state$state/disable" 1 without "$@"
	fi
}

WAKEUPS=100
begin_measuring 11
long="--interval=$LONG_US"
check "with no limit, long sleeps go deep" goes_deep "$long"
check "a limit just under a state's latency rules it out" \
	with_latency_limit $((DEEP_LATENCY_US - 1)) never_deep "$long"
check "a limit equal to its latency allows it" \
	with_latency_limit "$DEEP_LATENCY_US" goes_deep "$long"
check "a limit of 0 leaves only polling" with_latency_limit 0 only_polls
check "the state is used again once the limit is lifted" goes_deep "$long"
check "a disabled state is never entered" without "$DEEP" -- never_deep "$long"
check "it is used again once enabled" goes_deep "$long"
check "a state disabled on another CPU is still used" \
	with "$CPU/cpu0/cpuidle/state$DEEP/disable" 1 goes_deep "$long"
check "with polling disabled, short sleeps take another state" without 0 -- never_polls
check "even under a limit of 0" without 0 -- with_latency_limit 0 never_polls
# shellcheck disable=SC2046 # one word for each state
check "with every state disabled, state 0 is used" without $(seq 0 "$DEEP") -- only_polls
finish
