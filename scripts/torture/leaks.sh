#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# kmemleak finds nothing after the tests before it. For the debug kernel.
# shellcheck disable=SC2317 # check calls the functions

# shellcheck source=scripts/selftests/lib.sh
. "$(dirname "$0")/../selftests/lib.sh"

KMEMLEAK=/sys/kernel/debug/kmemleak

# An object is reported once it is five seconds old, and unchanged between two scans.
has_no_leaks() {
	echo scan >"$KMEMLEAK" && sleep 6 && echo scan >"$KMEMLEAK" && cat "$KMEMLEAK" >"$TMP/leaks" &&
		fails grep . "$TMP/leaks"
}

start
ktap_set_plan 1
check "kmemleak finds no leak" has_no_leaks
finish
