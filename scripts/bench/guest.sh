# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash source-path=SCRIPTDIR
# What the parts that run in the x86 guest source.

. "${BASH_SOURCE[0]%/*}/lib.sh"

# The database servers, the caches and the synchronous writers of samples/traces.
# shellcheck disable=SC2034 # the parts use it
PLAYED_TRACES=(dd-sync-4k memcached-poisson3000 pgbench-select-1c pgbench-tpcb-2c redis-get-1c
	sqlite-insert)

ADDED=(--add "$ROOT/scripts/bench/guest" --add "$ROOT/samples/traces")

# in_guest SCRIPT ARGS...: runs guest/SCRIPT in virtual time, with the files that ADDED names.
in_guest() {
	"$ROOT/scripts/vm" --arch x86_64 --icount --timeout 3600 "${ADDED[@]}" -- \
		sh "/guest/$1" "${@:2}"
}
