# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Usage: kernel.sh TRACE...
# Plays each trace under each governor while recording it. Writes a tar archive with
# the kernel's counters in TRACE.GOVERNOR.json, and the recording in TRACE.GOVERNOR.csv.

set -e
insmod /rmenu.ko
insmod /idle_testdrv.ko table=power10
mkdir /tmp/results
cd /tmp/results
for trace; do
	for governor in menu teo rmenu; do
		rmenuctl record --cpu 1 -o "$trace.$governor.csv" -- \
			rmenuctl wakeup --json --waker 0 --wakee 1 --governors $governor \
			--trace "/traces/$trace.csv.gz" --count 3000 \
			>"$trace.$governor.json" 2>/tmp/log || { cat /tmp/log >&2 && false; }
	done
done
tar -cz .
