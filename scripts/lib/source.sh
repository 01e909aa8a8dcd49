# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# A patched copy of the kernel source: from KSRC, or else from Debian.

DEBIAN_SOURCE=$CACHE/linux-source-$SERIES

download_source() {
	private_apt amd64 trixie-backports
	unpack_packages "$1" "linux-source-$SERIES"
	apt-cache "${APT[@]}" show --no-all-versions "linux-source-$SERIES" |
		sed -n 's/^Version: //p' >"$1/version"
}

# Keeps the one file of Debian 12's Linux 6.1 that the replay compiles.
download_old_menu() {
	private_apt amd64 bookworm
	unpack_packages "$1/package" linux-source-6.1
	logged "Unpacking menu from Linux 6.1" tar -C "$1" --strip-components=1 --occurrence \
		-xf "$1/package/usr/src/linux-source-6.1.tar.xz" linux-source-6.1/drivers/cpuidle/governors/menu.c
	rm -r "$1/package"
}

# Prints the path of as much of a Linux 6.1 tree as menu-6.1 needs.
old_source_tree() {
	once "$CACHE/linux-source-6.1" download_old_menu
	echo "$CACHE/linux-source-6.1"
}

# Refuses a tree, given its top Makefile on standard input, of another series.
check_version() {
	local version
	version=$(sed -n 's/^\(VERSION\|PATCHLEVEL\) = //p' | paste -sd.)
	[ -n "$version" ] || die "$1 is not a Linux source tree or tarball"
	[ "$version" = "$SERIES" ] || die "$1 is Linux $version, and the patches fit $SERIES only"
}

# Prints the top Makefile of a tarball, and reads no further.
tarball_makefile() {
	tar -xOf "$1" --force-local --occurrence --wildcards --no-wildcards-match-slash '*/Makefile'
}

# Refuses a KSRC that the patches cannot fit, before anything is set up or copied.
check_source() {
	if [ -z "${KSRC:-}" ]; then
		return
	elif [ -d "$KSRC" ]; then
		{ cat "$KSRC/Makefile" 2>/dev/null || true; } | check_version "$KSRC"
	elif [ -f "$KSRC" ]; then
		{ tarball_makefile "$KSRC" 2>/dev/null || true; } | check_version "$KSRC"
	else
		die "KSRC=$KSRC does not exist"
	fi
}

# Prints something that changes whenever the source does.
source_identity() {
	if [ -z "${KSRC:-}" ]; then
		once "$DEBIAN_SOURCE" download_source
		cat "$DEBIAN_SOURCE/version"
	elif [ -d "$KSRC" ]; then
		find "$KSRC/" -name .git -prune -o -type f -printf '%P %s %T@\n' | sort
	else
		stat -Lc '%s %Y' "$KSRC"
	fi
}

apply_patches() {
	local patch=(patch -d "$1" -p1 --force --silent --no-backup-if-mismatch) file
	# The tree may have some of the series already. Later patches hide earlier ones, so it comes off.
	printf '%s\n' "$ROOT"/scripts/patches/*.patch | tac | while read -r file; do
		! "${patch[@]}" --reverse --dry-run <"$file" >/dev/null || "${patch[@]}" --reverse <"$file" >&2
	done
	for file in "$ROOT"/scripts/patches/*.patch; do
		"${patch[@]}" <"$file" >&2 || die "${file##*/} does not apply to this kernel source"
	done
}

unpack_source() {
	local tree=$1 from=${KSRC:-$DEBIAN_SOURCE/usr/src/linux-source-$SERIES.tar.xz}
	find "$tree" -mindepth 1 -delete
	if [ -d "$from" ]; then
		say "Copying $from"
		tar -C "$from" --exclude=.git -cf - . | tar -C "$tree" --no-same-owner -xf -
		chmod -R u+w "$tree"
	else
		logged "Unpacking the kernel source" \
			tar -C "$tree" --strip-components=1 --force-local --no-same-owner -xf "$from"
	fi
	apply_patches "$tree"
	[ ! -e "$tree/.config" ] || logged "Cleaning the copy" kbuild x86_64 -C "$tree" mrproper
}

# Prints the patched tree's path. A patch's message is no part of the key.
source_tree() {
	local key
	check_source || exit
	key=$({ source_identity && sed -sn '/^diff --git/,$p' "$ROOT"/scripts/patches/*.patch; } | digest)
	once "$CACHE/source/$key" unpack_source
	echo "$CACHE/source/$key"
}
