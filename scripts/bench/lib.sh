# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash source-path=SCRIPTDIR
# What every part of `make bench` sources.

. "${BASH_SOURCE[0]%/*}/../lib/all.sh"

setup_toolchain
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# judge PART ARGS...: runs rmenu-xtask, which turns results into tables.
judge() {
	local binary
	binary=$(build_program "$(uname -m)" rmenu-xtask)
	"$binary" "$@"
}
