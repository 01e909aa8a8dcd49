# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Configuring and building kernels.

CONFIGS=$ROOT/scripts/configs

# unmet_options CONFIG FRAGMENT...: prints the fragments' lines that kconfig overruled.
unmet_options() {
	local config=$1 name
	shift
	grep -h '^CONFIG_' "$@" | grep -vxFf "$config" || true
	sed -n 's/^# \(CONFIG_.*\) is not set$/\1/p' "$@" | while read -r name; do
		! grep -q "^$name=" "$config" || echo "$name=n"
	done
}

# merge_options ARCH SOURCE BUILD FRAGMENT...: adds the fragments to BUILD/.config.
merge_options() {
	local arch=$1 source=$2 build=$3
	shift 3
	env -C "$build" "$source/scripts/kconfig/merge_config.sh" -m .config "$@" >/dev/null
	logged "Configuring the $arch kernel" kbuild "$arch" -C "$source" O="$build" olddefconfig
}

# kernel_image ARCH: the file that QEMU boots, as a path in the build tree.
kernel_image() {
	case $1 in
	ppc64le) echo vmlinux ;;
	x86_64) echo arch/x86/boot/bzImage ;;
	esac
}

build_guest_kernel() {
	local build=$1 arch=$2 source=$3 unmet image
	shift 3
	image=$(kernel_image "$arch")
	logged "Starting from tinyconfig" kbuild "$arch" -C "$source" O="$build" tinyconfig
	merge_options "$arch" "$source" "$build" "$@"
	unmet=$(unmet_options "$build/.config" "$@" | xargs)
	[ -z "$unmet" ] || die "kconfig refused $unmet"
	logged "Building the $arch kernel (about 10 minutes on 2 cores)" \
		kbuild "$arch" -C "$build" "${image##*/}" modules
}

# guest_kernel ARCH [debug]: builds it if need be, and prints its build tree.
guest_kernel() {
	local arch=$1 source key build
	local fragments=("$CONFIGS"/{required,guest,"$arch"}.config ${2:+"$CONFIGS/debug.config"})
	source=$(source_tree)
	key=$({ echo "${source##*/}" && rustc -V && clang -dumpversion &&
		grep -h CONFIG_ "${fragments[@]}"; } | digest)
	build=$CACHE/kernel/$arch${2:+-debug}-$key
	once "$build" build_guest_kernel "$arch" "$source" "${fragments[@]}"
	echo "$build"
}
