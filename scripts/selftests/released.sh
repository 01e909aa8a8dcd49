#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The flags, JSON fields, parameters, files and columns of earlier releases are all still there.
# guest: --icount
# arch: x86_64
# rmenu: module
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/lib.sh"

survey() {
	"$HERE/released/survey" >"$TMP/today"
}

# are_kept KIND: each item of that kind in surface.txt is in the same place today. A field that
# has no mark was null, and may have any type.
are_kept() {
	awk -F ': ' -v kind="$1" '
		{ count = split($2, items, " ") }
		FILENAME == ARGV[1] {
			for (i = 1; i <= count; i++) {
				today[$1, items[i]] = 1
				sub(/([?#$]|\[\]|[{][}])$/, "", items[i])
				today[$1, items[i]] = 1
			}
		}
		FILENAME == ARGV[2] && index($1, kind " ") == 1 {
			for (i = 1; i <= count; i++)
				if (($1, items[i]) in today) kept++
				else { print $1 " has lost " items[i]; lost++ }
		}
		END { print kept + 0 " kept"; exit lost || !kept }' "$TMP/today" "$HERE/released/surface.txt"
}

begin 5 testdrv
needs_rmenuctl
unload idle_testdrv
on_exit "unload timer_governor"
check "every command runs" survey
check "the flags are kept" are_kept flags
check "the JSON fields are kept, with their types" are_kept json
check "the parameters, debugfs files, metrics and the tracepoint's fields are kept" are_kept words
check "the columns of the debugfs tables keep their places" are_kept columns
finish
