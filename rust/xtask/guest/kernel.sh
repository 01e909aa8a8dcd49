# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Plays each trace under each governor while recording it. Writes a tar archive with the
# kernel's counters in played.json, and the recordings in recordings/TRACE.GOVERNOR.csv.

set -e
insmod /rmenu.ko
insmod /idle_testdrv.ko table=power10
mkdir -p /tmp/results/recordings
cd /tmp/results
for trace in /traces/*.csv.gz; do
	for governor in menu teo rmenu; do
		rmenuctl record --cpu 1 -o "recordings/$(basename "$trace" .csv.gz).$governor.csv" -- \
			rmenuctl wakeup --json --waker 0 --wakee 1 --governors $governor \
			--trace "$trace" --count 3000 \
			>>played.json 2>/tmp/log || { cat /tmp/log >&2 && false; }
	done
done
tar -cz .
