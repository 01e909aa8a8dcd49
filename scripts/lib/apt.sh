# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Debian packages: installed on the host, or unpacked into the cache.

# install_packages NAME...: the only place that uses sudo.
install_packages() {
	local name missing=() sudo=()
	command -v dpkg-query >/dev/null ||
		die "set-up needs Debian; elsewhere, patch and build a kernel and use make KDIR="
	for name; do
		[ "$(dpkg-query -Wf '${db:Status-Status}' "$name" 2>/dev/null)" = installed ] ||
			missing+=("$name")
	done
	[ ${#missing[@]} != 0 ] || return 0
	if [ "$(id -u)" != 0 ]; then
		sudo -v || die "sudo is needed, or have root run: apt-get install ${missing[*]}"
		sudo=(sudo)
	fi
	logged "Updating the package lists" "${sudo[@]}" apt-get update
	logged "Installing ${missing[*]}" "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-install-recommends "${missing[@]}"
}

# mirror LABEL: the address of the system's own Debian or Debian-Security mirror.
mirror() {
	# shellcheck disable=SC2016 # apt expands this
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sort -u | sed -n 1p
}

codename() {
	sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# private_apt DEBARCH SUITE...: sets APT to options for package lists of our own,
# which leave the system's lists and sources alone.
private_apt() {
	local arch=$1 state suite uri
	shift
	state=$CACHE/apt/$(echo "$arch $*" | digest)
	mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
	for suite; do
		case $suite in
		*-security) uri=$(mirror Debian-Security) ;;
		*) uri=$(mirror Debian) ;;
		esac
		[ -n "$uri" ] || die "apt knows no Debian mirror for $suite: run apt-get update"
		echo "deb [arch=$arch signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $uri $suite main"
	done >"$state/sources.$$"
	# Another script may be downloading by this list, and must never see a part of it.
	mv "$state/sources.$$" "$state/sources.list"
	APT=(-o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=/dev/null
		-o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state/cache"
		-o "APT::Architecture=$arch" -o Debug::NoLocking=1)
	logged "Reading the $arch package lists of $*" apt-get "${APT[@]}" update --error-on=any
}

# unpack_packages DIR NAME...: downloads through APT and unpacks into DIR.
unpack_packages() {
	local dir=$1 deb
	shift
	rm -rf "$dir/debs"
	mkdir -p "$dir/debs"
	logged "Downloading $# package(s) for ${dir##*/}" env -C "$dir/debs" apt-get "${APT[@]}" download "$@"
	for deb in "$dir"/debs/*.deb; do
		dpkg-deb -x "$deb" "$dir"
	done
	rm -r "$dir/debs"
}

# needed_packages ARGS...: NAME=VERSION of all that `apt-get install ARGS` would fetch.
needed_packages() {
	apt-get "${APT[@]}" --simulate --no-install-recommends install "$@" |
		sed -n 's/^Inst \([^ ]*\) [^(]*(\([^ ]*\) .*/\1=\2/p'
}
