# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Paths, messages and the cache, for every host script.

set -euo pipefail
shopt -s inherit_errexit

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/rmenu
SERIES=7.3
export ROOT SERIES

die() {
	echo "${0##*/}: $*" >&2
	exit 2
}

say() {
	echo "==> $*" >&2
}

digest() {
	sha256sum | cut -c1-12
}

check_arch() {
	case $1 in
	ppc64le | x86_64) ;;
	*) die "unknown architecture '$1': use ppc64le or x86_64" ;;
	esac
}

# quietly COMMAND...: runs a build, and shows its log only if it fails.
quietly() {
	local log
	mkdir -p "$CACHE/logs"
	log=$(mktemp "$CACHE/logs/XXXXXX.log")
	if ! "$@" 2>&1 </dev/null | tee "$log" | progress; then
		tail -n 60 "$log" >&2
		die "$1 failed; the whole log is $log"
	fi
	rm "$log"
}

# logged WHAT COMMAND...: announces a long step, and runs it quietly.
logged() {
	local start=$SECONDS
	say "$1"
	shift
	quietly "$@"
	[ $((SECONDS - start)) -lt 30 ] || say "done in $((SECONDS - start)) s"
}

# Shows the latest line: in place on a terminal, and once a minute in a log.
progress() {
	local line shown=$SECONDS
	while IFS= read -r line; do
		if [ -t 2 ]; then
			printf '\r\033[K    %.72s' "$line" >&2
		elif [ $((SECONDS - shown)) -ge 60 ]; then
			printf '    %.72s\n' "$line" >&2
			shown=$SECONDS
		fi
	done
	[ ! -t 2 ] || printf '\r\033[K' >&2
}

# locked DIR COMMAND...: runs COMMAND while no other script works on DIR.
locked() {
	local dir=$1
	shift
	mkdir -p "$dir"
	(
		flock 9
		"$@"
	) 9>"$dir.lock"
}

# once DIR FUNCTION ARGS...: has FUNCTION DIR ARGS... fill DIR, unless it has.
# The stamp comes last, so an interrupted step is taken up again.
once() {
	[ -e "$1/.done" ] || locked "$1" fill "$@"
}

fill() {
	local dir=$1 step=$2
	shift 2
	[ ! -e "$dir/.done" ] || return 0
	"$step" "$dir" "$@"
	touch "$dir/.done"
}
