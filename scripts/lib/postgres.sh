# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Debian's PostgreSQL and a pgbench database, as files for the x86 guest.

# Keeps in DIR/root the programs and the libraries that they load, and drops the other packages.
unpack_postgres() (
	local all=$1/postgresql kept=$1/root libs=lib/x86_64-linux-gnu packages program
	local loader=ld-linux-x86-64.so.2
	guest_apt x86_64
	packages=$(needed_packages postgresql)
	# shellcheck disable=SC2086 # one word for each package
	unpack_packages "$all" $packages
	mkdir -p "$kept/$libs" "$kept/lib64"
	cd "$all" || return
	cp -R --parents usr/{lib,share}/postgresql "$kept"
	rm -rf "$kept"/usr/lib/postgresql/*/lib/{bitcode,llvmjit*} "$kept"/usr/share/postgresql/*/man
	find . -type f -name $loader -exec cp {} "$kept/lib64" \;
	for program in usr/lib/postgresql/*/bin/{initdb,pg_ctl,pgbench,postgres}; do
		"$kept/lib64/$loader" --library-path "$libs:usr/$libs" --list "$program"
	done | awk '$2 == "=>" && $1 ~ /^lib/ { print $3 }' | sort -u | xargs cp -t "$kept/$libs"
	rm -r "$all"
)

# In a guest, since initdb refuses root and the host's user may be root.
create_database() {
	local parts=("$1"/root/*)
	"$ROOT/scripts/vm" --arch x86_64 --add "$ROOT/rust/xtask/guest" "${parts[@]/#/--add=}" -- \
		'set -e; . /guest/postgres.sh; create_database' >"$1/database.tar.gz"
	mkdir "$1/root/database"
	tar -xmzf "$1/database.tar.gz" --no-same-owner -C "$1/root/database"
}

prepare_postgres() {
	rm -rf "${1:?}"/*
	unpack_postgres "$1"
	logged "Creating the pgbench database" create_database "$1"
}

# Prepares it if need be, and prints the directories to add to a guest.
postgres_files() {
	once "$CACHE/postgres" prepare_postgres
	printf '%s\n' "$CACHE"/postgres/root/*
}
