# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Fits a user's kernel configuration for rmenu, and says what that took.

# read_config FILE: prints it, plain or compressed.
read_config() {
	case $1 in
	*.gz) gzip -dc -- "$1" ;;
	*.xz) xz -dc -- "$1" ;;
	*) cat -- "$1" ;;
	esac | tr -d '\r'
}

# change WHY LINE...: prints lines of a fragment, and tells the user.
change() {
	say "$1"
	shift
	printf '%s\n' "$@"
}

# A name of its own installs the kernel beside the old one, which stays bootable.
name_release() {
	local suffix
	suffix=$(option "$1" LOCALVERSION)
	echo "CONFIG_LOCALVERSION=\"${suffix%-rmenu}-rmenu\""
	echo "# CONFIG_LOCALVERSION_AUTO is not set"
}

# What CONFIG_RUST cannot be combined with.
make_way_for_rust() {
	if enabled "$1" MODVERSIONS && ! enabled "$1" GENDWARFKSYMS; then
		change "Turning MODVERSIONS off: genksyms cannot read Rust" "# CONFIG_MODVERSIONS is not set"
	fi
	if enabled "$1" RANDSTRUCT; then
		change "Turning RANDSTRUCT off: Rust cannot follow shuffled structures" \
			CONFIG_RANDSTRUCT_NONE=y "# CONFIG_RANDSTRUCT_"{FULL,PERFORMANCE}" is not set"
	fi
	if enabled "$1" LTO && enabled "$1" DEBUG_INFO_BTF; then
		change "Turning LTO off: Rust allows it or BTF, not both" \
			CONFIG_LTO_NONE=y "# CONFIG_LTO_CLANG_"{FULL,THIN}" is not set"
	fi
}

# Options of required.config that have no prompt, and follow from others.
select_hidden_options() {
	enabled "$1" NO_HZ_COMMON || change "Turning NO_HZ_IDLE on: rmenu decides when to stop the tick" \
		CONFIG_NO_HZ_IDLE=y "# CONFIG_HZ_PERIODIC is not set"
	enabled "$1" EVENT_TRACING || echo CONFIG_ENABLE_DEFAULT_TRACERS=y
}

# replace_keys CONFIG SOURCE: a distribution's keys stay on its build machines.
replace_keys() {
	local config=$1 source=$2 name file default
	for name in MODULE_SIG_KEY SYSTEM_TRUSTED_KEYS SYSTEM_REVOCATION_KEYS \
		SYSTEM_BLACKLIST_HASH_LIST EFI_SBAT_FILE; do
		file=$(option "$config" "$name") default=
		[ "$name" != MODULE_SIG_KEY ] || default=certs/signing_key.pem
		[[ -n $file && $file != "$default" && $file != pkcs11:* ]] || continue
		env -C "$source" test -r "$file" ||
			change "Setting $name to \"$default\": $file is not here" "CONFIG_$name=\"$default\""
	done
	if enabled "$config" MODULE_SIG && ! enabled "$config" MODULE_SIG_ALL; then
		change "Turning MODULE_SIG_ALL on: nothing else will sign the modules" CONFIG_MODULE_SIG_ALL=y
	fi
}

# fit_config ARCH SOURCE BUILD CONFIG [OPTION]: writes BUILD/.config.
fit_config() {
	local arch=$1 source=$2 build=$3 config=$4 unmet
	{ cat "$CONFIGS/required.config" && echo "${5:-}"; } >"$build/required.config"
	{
		name_release "$config"
		make_way_for_rust "$config"
		select_hidden_options "$config"
		replace_keys "$config" "$source"
	} >"$build/rmenu.config"
	cp "$config" "$build/.config"
	merge_options "$arch" "$source" "$build" "$build/required.config" "$build/rmenu.config"
	unmet=$(unmet_options "$build/.config" "$build/required.config" | xargs)
	[ -z "$unmet" ] || die "this configuration rules out $unmet: see 'depends on' in its Kconfig entry"
	if enabled "$config" DEBUG_INFO_BTF && ! enabled "$build/.config" DEBUG_INFO_BTF; then
		say "kconfig turned DEBUG_INFO_BTF off: BPF programs that need BTF will not load"
	elif enabled "$config" DEBUG_INFO_BTF && [ "$(option "$build/.config" PAHOLE_VERSION)" -lt 126 ]; then
		say "pahole is older than the 1.26 that Linux asks for: some BPF programs may not load"
	fi
}
