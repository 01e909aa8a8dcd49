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
		libelf-dev libssl-dev cpio kmod xz-utils ca-certificates
	use_toolchain
	once "$BINDGEN_DIR" build_bindgen
}

# kbuild ARCH ARGS...: the kernel's make, free of the variables of our own Makefile.
kbuild() {
	local arch=${1/ppc64le/powerpc}
	shift
	env -u MAKEFLAGS -u MAKELEVEL -u CONFIG -u DESTDIR KBUILD_BUILD_USER=rmenu KBUILD_BUILD_HOST=rmenu \
		make --no-print-directory -j"$(nproc)" LLVM=1 ARCH="$arch" "$@"
}
