# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash source-path=SCRIPTDIR
# What a host script sources.

. "${BASH_SOURCE[0]%/*}/common.sh"
. "$ROOT/scripts/lib/apt.sh"
. "$ROOT/scripts/lib/toolchain.sh"
. "$ROOT/scripts/lib/source.sh"
. "$ROOT/scripts/lib/kernel.sh"
. "$ROOT/scripts/lib/guest.sh"
. "$ROOT/scripts/lib/postgres.sh"
