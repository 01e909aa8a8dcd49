# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# PostgreSQL inside a guest, with its data in /tmp/data.

PATH=$PATH:$(echo /usr/lib/postgresql/*/bin)
export PGDATA=/tmp/data PGHOST=/tmp PGUSER=postgres TZ=GMT
mkdir -p /etc
echo 'postgres:x:100:100::/tmp:/bin/sh' >/etc/passwd

as_postgres() {
	su postgres -c "PATH=$PATH $1" >&2
}

# start_postgres CPUS: the server and all that it forks stay on those.
start_postgres() {
	as_postgres "taskset -c $1 pg_ctl --silent --log /tmp/postgres.log --timeout 600 start" ||
		{ cat /tmp/postgres.log >&2 && false; }
}

stop_postgres() {
	as_postgres "pg_ctl --silent stop"
}

# Writes a new pgbench database of scale 1, as a tar archive.
create_database() {
	as_postgres "initdb --no-sync --no-locale --auth trust --wal-segsize 1"
	cat >>"$PGDATA/postgresql.conf" <<-EOF
		listen_addresses = ''
		unix_socket_directories = '$PGHOST'
		jit = off
		# A vacuum would fall on one governor's run and not on another's.
		autovacuum = off
		min_wal_size = 2MB
	EOF
	start_postgres 0
	pgbench --initialize --init-steps dtGvp
	stop_postgres
	tar -cz -C "$PGDATA" .
}

restore_database() {
	mkdir "$PGDATA"
	cp -R /database/. "$PGDATA"
	chown -R 100:100 "$PGDATA"
	chmod 700 "$PGDATA"
}
