# SPDX-License-Identifier: GPL-2.0
# Turns samples/tables/*.csv into initialisers of idle_testdrv.c's struct table.

BEGIN { FS = "," }

FNR == 1 {
	if (NR > 1)
		print "} },"
	name = FILENAME
	gsub(/.*\/|\.csv$/, "", name)
	sub(/^# poll_timeout: /, "")
	printf "{ \"%s\", TIMEOUT_%s, {\n", name, toupper($0)
}

FNR > 2 { printf "\t{ \"%s\", %d, %d, %d },\n", $1, $2, $3, $4 }

END { print "} }," }
