# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Runs tests in guests, and joins their results into one KTAP document. Whatever is not a plain
# pass is "not ok": a skip, a missing result, a changed machine, a kernel fault or a hang.
# A check about loading is no result at all in a guest that has rmenu built in.

# shellcheck source=scripts/lib/ktap.sh
. "$ROOT/scripts/lib/ktap.sh"

# boot LABEL [VM OPTION]... -- TEST...: each TEST is a path under scripts/, and its arguments.
boot() {
	local label=$1 options=() start=$SECONDS
	shift
	while [ "$1" != -- ]; do
		options+=("$1")
		shift
	done
	shift
	judge "$label" "$@" < <(
		status=0
		"$ROOT/scripts/vm" --add "$ROOT/scripts/selftests" "${options[@]}" -- \
			sh /selftests/each "$@" || status=$?
		printf '\n@exit %s\n' "$status"
	)
	echo "# $label: the boot took $((SECONDS - start)) s"
}

test_name() {
	basename "${1%% *}" .sh
}

# judge LABEL TEST...: reads what scripts/selftests/each printed, and then "@exit STATUS".
judge() {
	local label=$1 line name plan seen failed_before start status=unknown test
	shift
	while IFS= read -r line; do
		case $line in
		"@begin "*)
			name="$label $(test_name "$1")" plan=none seen=0 failed_before=$KTAP_CNT_FAIL start=$SECONDS
			;;
		"@end "*)
			if [[ $seen != "$plan" || $seen = 0 ]]; then
				ktap_test_fail "$name: gave $seen results, and planned $plan"
			elif [[ $line != "@end 0" && $KTAP_CNT_FAIL = "$failed_before" ]]; then
				ktap_test_fail "$name: exited with ${line#* }"
			fi
			echo "# $name took $((SECONDS - start)) s"
			shift
			;;
		@changed) ktap_test_fail "$name: did not leave the machine as it found it" ;;
		"@exit "*) status=${line#* } ;;
		"1.."*" # SKIP "*) plan=0 && echo "# skipped: ${line#* # SKIP }" ;;
		"1.."*) plan=${line#1..} ;;
		"ok "* | "not ok "*)
			seen=$((seen + 1))
			if [[ $label = *--built-in* && $line = ok*": rmenu is built in # SKIP" ]]; then
				echo "# $name: left out: ${line#ok * }"
				continue
			fi
			case $line in
			ok*" # SKIP"*) line=${line/ # SKIP/, skipped:} && ktap_test_fail "$name: ${line#ok * }" ;;
			ok*) ktap_test_pass "$name: ${line#ok * }" ;;
			*) ktap_test_fail "$name: ${line#not ok * }" ;;
			esac
			;;
		"" | "TAP version 13" | "# Totals: "*) ;;
		*) echo "# ${line#"# "}" ;;
		esac
	done
	for test; do
		ktap_test_fail "$label $(test_name "$test"): did not finish"
	done
	case $status in
	0) ;;
	124) ktap_test_fail "$label: the guest hung" ;;
	125) ktap_test_fail "$label: the guest's kernel faulted or stopped" ;;
	*) ktap_test_fail "$label: scripts/vm exited with $status" ;;
	esac
}
