# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Usage: instructions.sh TRACE...
# Plays each trace under the meter, and prints a line of JSON for each table and governor.

set -e
insmod /rmenu.ko
for table in power10 skx; do
	insmod /idle_testdrv.ko table=$table
	for trace; do
		for governor in menu teo rmenu; do
			insmod /bench_meter.ko governor=$governor cpu=1
			taskset -c 0 rmenuctl wakeup --waker 0 --wakee 1 --governors meter \
				--trace "/traces/$trace.csv.gz" --count 1500 >/dev/null
			printf '{"table":"%s","trace":"%s","governor":"%s","meter":%s}\n' \
				$table "$trace" $governor "$(cat /sys/kernel/debug/meter)"
			rmmod bench_meter
		done
	done
	rmmod idle_testdrv
done
