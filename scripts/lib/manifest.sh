# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Where `make install` installs, and its record of what it made there.
#
# The manifest has one path a line, without DESTDIR. A directory ends in a slash, and is listed
# only if an installation created it, so that uninstalling leaves the system's own.

PREFIX=${PREFIX:-/usr/local}
[[ $PREFIX = /* && $PREFIX != *$'\n'* ]] || die "PREFIX must be an absolute path on one line, not '$PREFIX'"
PREFIX=$(realpath -ms -- "$PREFIX")
PREFIX=${PREFIX%/}
DESTDIR=${DESTDIR:+$(realpath -m -- "$DESTDIR")}
MANIFEST=$PREFIX/share/rmenu/manifest
export PREFIX DESTDIR MANIFEST

# check_writable PATH: that it can be written or made.
check_writable() {
	local path=$1
	while [ ! -e "$path" ]; do
		path=$(dirname "$path")
	done
	[ -w "$path" ] || die "cannot write to $path: use sudo, or pass DESTDIR="
}

# Runs depmod for each kernel that a path on standard input belongs to, unless this is staging.
index_modules() {
	local release
	sed -n 's|^/lib/modules/\([^/]*\)/updates/rmenu.ko$|\1|p' | while read -r release; do
		# A kernel that is not installed is indexed when it is.
		[[ -n $DESTDIR || ! -e /lib/modules/$release/modules.order ]] ||
			PATH=$PATH:/usr/sbin:/sbin depmod "$release"
	done
}
