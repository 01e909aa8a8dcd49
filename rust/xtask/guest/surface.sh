# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Prints what users' programs can depend on, as sections that each begin with "@ KIND NAME".

set -e
cd /tmp

# json NAME ARGUMENT...
json() {
	echo "@ json $1"
	shift
	rmenuctl --json "$@" 2>log || { cat log >&2 && false; }
}

for command in '' wakeup record import stat compare explain tune calibrate report doctor \
	generate 'generate man' 'generate completions'; do
	echo "@ flags rmenuctl $command"
	# shellcheck disable=SC2086 # a word for each level
	rmenuctl $command --help
done

insmod /idle_testdrv.ko table=power10 real_latency_us=0,60 reject_every=0
insmod /timer_governor.ko
insmod /rmenu.ko
echo "@ words governors"
cat /sys/devices/system/cpu/cpuidle/available_governors
echo "@ words parameters"
tr '\0' '\n' </rmenu.ko | sed -n 's/.*parmtype=\(.*\):.*/\1/p'

echo rmenu >/sys/devices/system/cpu/cpuidle/current_governor
json wakeup wakeup --mode pipe,timer --count 20 --warmup 0 --governors timer,rmenu
json "wakeup --trace" wakeup --trace /released/recorded.csv --count 5 --warmup 0
json stat stat --per-cpu -- sleep 0.1
json "stat --governors" stat --governors menu,rmenu --repeat 2 --metric 'n=([0-9]+)' -- echo 1
json tune tune --cpu 1 latency_weight=5
json calibrate calibrate --count 5
json report report --count 5
json doctor doctor
json "generate man" generate man man
json "generate completions" generate completions fish
json import import -o imported.csv /released/tracefs.txt
json compare compare --table /released/table.csv /released/recorded.csv
json explain explain --top 3 /released/recorded.csv
echo "@ json record"
rmenuctl record --json --duration 0.1 -o recorded.csv 2>&1

cd /sys/kernel/debug/rmenu
echo "@ words debugfs"
find . -type f
for table in stats cpus histogram predictor; do
	echo "@ columns $table"
	head -n 1 $table
done
echo "@ words rmenu_select"
sed -n 's/.*field:.* \([a-z_]*\);.offset.*/\1/p' /sys/kernel/tracing/events/rmenu/rmenu_select/format
