# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Results on the host, as the lines that `make test` counts.

results=0 failed=0

# result ok|"not ok" TEXT
result() {
	results=$((results + 1))
	[ "$1" = ok ] || failed=$((failed + 1))
	echo "$1 $results $2"
}

# check DESCRIPTION COMMAND...: one result, failed by the first command in it that fails.
check() {
	local description=$1 output
	shift
	# The subshell is waited for, and not tested, so that errexit holds inside it.
	output=$(mktemp)
	(BASH_XTRACEFD=3 && set -x && "$@") >"$output" 2>&1 3>&1 &
	if wait $!; then
		result ok "$description"
	else
		tail -n 60 "$output" | sed 's/^/# /'
		result "not ok" "$description"
	fi
	rm "$output"
}

finish() {
	echo "1..$results"
	exit $((failed != 0))
}
