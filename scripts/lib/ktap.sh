# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Results of host-side checks, as the lines that `make test` counts.

results=0 failures=0

# check DESCRIPTION COMMAND...: one result, failed by the first command in it that fails.
check() {
	local description=$1 output
	shift
	results=$((results + 1))
	# The subshell is waited for, and not tested, so that errexit holds inside it.
	output=$(mktemp)
	(BASH_XTRACEFD=3 && set -x && "$@") >"$output" 2>&1 3>&1 &
	if wait $!; then
		echo "ok $results $description"
	else
		tail -n 60 "$output" | sed 's/^/# /'
		echo "not ok $results $description"
		failures=$((failures + 1))
	fi
	rm "$output"
}

finish() {
	echo "1..$results"
	exit $((failures != 0))
}
