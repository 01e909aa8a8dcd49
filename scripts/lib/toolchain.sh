# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The compilers, and kbuild run with them.

BINDGEN_VERSION=0.73.2
BINDGEN_DIR=$CACHE/bindgen-$BINDGEN_VERSION

# Debian's Rust has the library source and a ppc64le std. It goes before rustup's.
use_toolchain() {
	export PATH=$BINDGEN_DIR/bin:/usr/lib/llvm-19/bin:/usr/bin:$PATH
	export LIBCLANG_PATH=/usr/lib/llvm-19/lib
}

build_bindgen() {
	logged "Building bindgen" cargo install --locked --root "$1" "bindgen-cli@$BINDGEN_VERSION"
}

setup_toolchain() {
	install_packages rustc-web cargo-web rust-web-src rust-web-clippy rustfmt-web \
		clang-19 lld-19 llvm-19 libclang-19-dev gcc libc6-dev make patch flex bison bc perl \
		libelf-dev libssl-dev cpio kmod xz-utils git ca-certificates
	use_toolchain
	once "$BINDGEN_DIR" build_bindgen
}

# Debian 13's is the oldest rustc that Linux accepts. It runs with its own loader and libraries.
unpack_oldest_rustc() {
	local packages libs=$1/usr/lib/x86_64-linux-gnu
	private_apt amd64 trixie
	APT+=(-o Dir::State::status=/dev/null)
	packages=$(needed_packages libstd-rust-dev rust-src)
	# shellcheck disable=SC2086 # one word for each package
	unpack_packages "$1" rustc $packages
	printf '#!/bin/bash\nexec %q --library-path %q %q "$@"\n' \
		"$libs/ld-linux-x86-64.so.2" "$libs:$1/usr/lib" "$1/usr/bin/rustc" >"$1/rustc"
	chmod +x "$1/rustc"
}

oldest_rustc() {
	once "$CACHE/oldest-rustc" unpack_oldest_rustc
	echo "$CACHE/oldest-rustc/rustc"
}

# The compilers, as variables of kbuild.
COMPILERS=(LLVM=1)

use_oldest_tools() {
	COMPILERS=("RUSTC=$(oldest_rustc)")
}

# kbuild ARCH ARGS...: the kernel's make, free of the variables of our own Makefile.
kbuild() {
	local arch=${1/ppc64le/powerpc}
	shift
	env -u MAKEFLAGS -u MAKELEVEL -u CONFIG -u DESTDIR KBUILD_BUILD_USER=rmenu KBUILD_BUILD_HOST=rmenu \
		make --no-print-directory -j"$(nproc)" "${COMPILERS[@]}" ARCH="$arch" "$@"
}
