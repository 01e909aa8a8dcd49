# SPDX-License-Identifier: GPL-2.0
# Turns samples/tables/*.csv into initialisers of idle_testdrv.c's struct table.

BEGIN { FS = "," }

sub(/^# poll_timeout: /, "") { timeout = toupper($0); next }

/^#/ { next }

$1 == "name" {
	if (tables++)
		print "} },"
	name = FILENAME
	gsub(/.*\/|\.csv$/, "", name)
	printf "{ \"%s\", TIMEOUT_%s, {\n", name, timeout
	next
}

{ printf "\t{ \"%s\", %d, %d, %d },\n", $1, $2, $3, $4 }

END { print "} }," }
