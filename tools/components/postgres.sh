# shellcheck shell=bash
# PostgreSQL: finds or unpacks it, and runs one server for the tests. Sourced by tools/test.

postgres_version=15
postgres_bin=usr/lib/postgresql/$postgres_version/bin
postgres_scratch=

# Sets `postgres` to the folder of the server's programs.
install_postgres() {
    for postgres in "/$postgres_bin" {/opt/homebrew,/usr/local}/opt/postgresql@$postgres_version/bin \
        "$tools/postgres/$postgres_bin"; do
        [[ -x $postgres/initdb ]] && return
    done
    say "unpacking Debian's PostgreSQL $postgres_version in .tools/postgres"
    # LLVM is large, and serves only the JIT, which is turned off.
    unpack_debian postgres "postgresql-$postgres_version" 'llvm|z3|perl' >&2 && return
    local install="install it, which needs root (\`sudo apt-get install postgresql-$postgres_version\`)"
    fail "PostgreSQL $postgres_version is not installed, and cannot be downloaded with apt" \
        "$install, or set FLIGHTDECK_TEST_POSTGRES_URL to a superuser's URL."
}

# Runs one of the server's programs. They refuse to run as root.
run_postgres() {
    local command=(env LC_ALL=C ${postgres_libraries:+"LD_LIBRARY_PATH=$postgres_libraries"} "$postgres/$1" "${@:2}")
    (cd "$postgres_scratch" && exec_unprivileged "${command[@]}") >>"$postgres_scratch/setup.log" 2>&1
}

postgres_failed() {
    tail -n 20 "$postgres_scratch"/*.log >&2
    fail "PostgreSQL did not start" "see its log above, or set FLIGHTDECK_TEST_POSTGRES_URL to a superuser's URL."
}

start_postgres() {
    local password port
    # Not under TMPDIR, which may be closed to other users.
    postgres_scratch=$(mktemp -d /tmp/flightdeck-postgres.XXXXXX)
    if [[ $postgres == "$tools"/* ]]; then
        # A copy, because the checkout may be closed to other users too.
        cp -R "$tools/postgres" "$postgres_scratch/tree"
        postgres=$postgres_scratch/tree/$postgres_bin
        postgres_libraries=$(find "$postgres_scratch/tree" -type d -path '*/lib/*-linux-*' -prune | paste -sd: -)
    fi
    password=$(random_password)
    echo "$password" >"$postgres_scratch/password"
    ((EUID != 0)) || chown -R nobody "$postgres_scratch"
    run_postgres initdb --pgdata=data --username=postgres --auth=password --pwfile=password --encoding=UTF8 --no-sync ||
        postgres_failed
    cat >>"$postgres_scratch/data/postgresql.conf" <<'SETTINGS'
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
max_connections = 320
jit = off
SETTINGS
    echo "fsync = ${postgres_fsync:-off}" >>"$postgres_scratch/data/postgresql.conf"
    for _ in 1 2 3 4 5; do
        port=$(random_port)
        if run_postgres pg_ctl start --pgdata=data --wait --log=server.log --options="-p $port"; then
            export FLIGHTDECK_TEST_POSTGRES_URL=postgres://postgres:$password@127.0.0.1:$port/postgres
            export FLIGHTDECK_TEST_POSTGRES_PROGRAMS=$postgres FLIGHTDECK_TEST_POSTGRES_LIBRARIES=${postgres_libraries-}
            return
        fi
    done
    postgres_failed
}

stop_postgres() {
    [[ -n $postgres_scratch ]] || return 0
    run_postgres pg_ctl stop --pgdata=data --wait --mode=immediate || true
    rm -rf "$postgres_scratch"
}
