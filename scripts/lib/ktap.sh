# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Results on the host, through the kernel's KTAP helpers. Sourcing this opens the output.

ktap_source=$(setup_toolchain >&2 && source_tree)
# shellcheck source=/dev/null
. "$ktap_source/tools/testing/selftests/kselftest/ktap_helpers.sh"
ktap_print_header

# check DESCRIPTION COMMAND...: one result, failed by the first command in it that fails.
check() {
	local description=$1 output
	shift
	# The subshell is waited for, and not tested, so that errexit holds inside it.
	output=$(mktemp)
	(BASH_XTRACEFD=3 && set -x && "$@") >"$output" 2>&1 3>&1 &
	if wait $!; then
		ktap_test_pass "$description"
	else
		tail -n 60 "$output" | sed 's/^/# /'
		ktap_test_fail "$description"
	fi
	rm "$output"
}

# The plan comes last, as the number of results is not known before.
finish() {
	ktap_set_plan $((KTAP_TESTNO - 1))
	[ "$KSFT_NUM_TESTS" != 0 ] || ktap_exit_fail_msg "no test ran"
	ktap_finished
}
